# Each target sets up what it needs: .venv from the pinned versions, and Redis if there is none.
PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH):$(CURDIR)/.tools/bin

.PHONY: demo test test-lowest test-triton test-windows test-arm lint docs golden bench setup pins

demo: setup
	examples/demo.sh

# Tests start hundreds of processes, which may be told not to save bytecode. The order is that of
# collection, so that the cluster tests, which mostly wait, do not come last.
test: setup
	.venv/bin/python -m compileall -q cli scheduler shared workers
	.venv/bin/pytest -q -n 4 --dist loadfile --no-loadscope-reorder

# Tests the lowest version that pyproject.toml allows of each direct dependency, in an environment
# of its own. TESTS picks the tests, and INSTEAD replaces pins, as in INSTEAD=torch==2.13.0.
LOWEST ?= .tools/lowest
TESTS ?= -n 4 --dist loadfile --no-loadscope-reorder
test-lowest: setup
	test -x $(LOWEST)/bin/pip || $(PYTHON) -m venv $(LOWEST)
	.venv/bin/python deploy/lowest.py $(INSTEAD) > $(LOWEST)/pins.txt
	$(LOWEST)/bin/pip install --quiet --requirement $(LOWEST)/pins.txt --editable '.[dev]'
	$(LOWEST)/bin/pytest -q $(TESTS)

# Runs the GPU's kernel under Triton's interpreter, and compiles it. Triton is 1 GB, and needs no GPU.
TRITON ?= .tools/triton
test-triton: .venv/installed
	test -d $(TRITON)/triton || .venv/bin/pip install --quiet --no-deps --target $(TRITON) triton==3.9.0
	PYTHONPATH=$(TRITON) .venv/bin/pytest -q tests/transmission/test_kernel_triton.py

# Windows' Python under Wine, and Arm's under qemu. Each script says what it needs.
WINDOWS_TESTS ?= $(patsubst %,tests/spine/test_%.py,systems windows embedded) tests/test_golden.py
test-windows: .venv/installed
	deploy/test-windows.sh $(WINDOWS_TESTS)

# qemu alone cannot start a second Python, as the two tests that are left out do.
ARM_TESTS ?= tests/transmission/test_kernel.py tests/transmission/test_kernel_screens.py \
	tests/simulation/test_network.py -k 'not lesser_processors and not import_torch'
test-arm: .venv/installed
	deploy/test-arm.sh $(ARM_TESTS)

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/pyright

# Rewrites the manual's option tables from the specs.
docs: .venv/installed
	.venv/bin/python -m docs.option_tables

# Rewrites the golden tables, and lists those that moved. One thread, as on a worker.
golden: .venv/installed
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 .venv/bin/python -m tests.test_golden

bench: setup
	.venv/bin/python -m benchmarks

setup: .venv/installed
	@deploy/install-redis.sh

# pip would compile on one core, and the libraries' own tests too. Some files are for other Pythons.
.venv/installed: pyproject.toml constraints.txt
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	.venv/bin/python -m compileall -qq -j 0 -x 'site-packages/.*/tests/' .venv/lib || true
	touch $@

# Pins what is installed now.
pins:
	.venv/bin/pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt
