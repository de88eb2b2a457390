"""Kernels are compiled once, and their cache is never stale."""

import importlib
import os
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest
from numba import int64
from numba.core import config

from muster.shared import kernel_cache, kernels, startup
from muster.shared.locks import try_lock
from muster.shared.work import Run
from muster.workers.runtime.context import Host
from muster.workers.runtime.execute import Executor

SOURCES = {
    "__init__.py": "",
    "rates.py": "RATE = 3\n",
    "inner.py": """
from muster.shared.kernels import kernel
from .rates import (
    RATE,
)
@kernel
def scaled(x):
    return RATE * x
""",
    "outer.py": """
from muster.shared.kernels import kernel
from . import inner
@kernel
def total(x):
    return inner.scaled(x) + 1
""",
    "unrelated.py": "",
}


@pytest.fixture
def install(tmp_path, monkeypatch):
    """A small package. `load()` imports its kernel afresh, as a new process would."""
    folder = tmp_path / "sums"
    folder.mkdir()
    for name, text in SOURCES.items():
        (folder / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(config, "CACHE_DIR", "")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *_, **__: tmp_path / "user")

    def forget():
        kernel_cache.source_stamp.cache_clear()
        kernel_cache._read.cache_clear()
        for name in [name for name in sys.modules if name.partition(".")[0] == "sums"]:
            del sys.modules[name]

    def load():
        forget()
        return importlib.import_module("sums.outer").total

    yield SimpleNamespace(folder=folder, cache=folder / "__pycache__", load=load)
    forget()
    startup.offer_warm_ups([])


def call(total):
    """The result, and whether it took compiling."""
    return total(2), bool(total._cache_misses)


def test_an_edit_to_anything_that_a_kernel_reaches_compiles_it_again(install):
    assert call(install.load()) == (7, True)
    files = len(list(install.cache.iterdir()))
    (install.folder / "unrelated.py").write_text("RATE = 4\n")
    assert call(install.load()) == (7, False)
    (install.folder / "rates.py").write_text("RATE = 5\n")
    assert call(install.load()) == (11, True)
    assert len(list(install.cache.iterdir())) == files


def test_a_process_from_before_an_upgrade_leaves_no_old_code_for_the_new(install):
    old = install.load()
    (install.folder / "rates.py").write_text("RATE = 5\n")
    assert call(old) == (7, True)
    assert call(install.load()) == (11, True)


def test_a_file_that_was_cut_short_is_replaced(install):
    call(install.load())
    for suffix in ("nbc", "nbi"):
        for path in install.cache.glob(f"outer.*.{suffix}"):
            path.write_bytes(path.read_bytes()[:40])
        assert call(install.load()) == (7, True)
        assert call(install.load()) == (7, False)


def test_a_read_only_install_is_read_and_what_it_lacks_is_kept_elsewhere(install, monkeypatch):
    call(install.load())
    before, make = set(install.cache.iterdir()), kernel_cache.tempfile.TemporaryFile

    def refuse(dir):  # as its rights would, to anyone but root
        if dir == install.cache:
            raise PermissionError
        return make(dir=dir)

    monkeypatch.setattr(kernel_cache.tempfile, "TemporaryFile", refuse)
    assert call(install.load()) == (7, False)
    assert install.load()(0.5) == 2.5
    again = install.load()
    assert (again(0.5), again._cache_misses) == (2.5, {})
    assert set(install.cache.iterdir()) == before


def held(total):
    lock = try_lock(total._cache.lock_path((int64,), total.targetctx.codegen()))
    assert lock
    return lock


def test_a_process_compiles_other_kernels_while_it_waits_and_then_takes_what_is_there(
    install, tmp_path
):
    call(install.load())
    install.cache.rename(tmp_path / "compiled")
    total, done = install.load(), []
    lock = held(total)

    def finish_compiling():
        for path in (tmp_path / "compiled").iterdir():
            path.rename(install.cache / path.name)
        lock.close()

    other = threading.Timer(0.1, finish_compiling)
    startup.offer_warm_ups([lambda: 1 / 0, lambda: done.append("other kernel"), other.start])
    assert call(total) == (7, False)
    assert done == ["other kernel"]


def test_a_suspended_process_does_not_hold_up_the_others(install, monkeypatch):
    monkeypatch.setattr(kernels, "PATIENCE_SECONDS", 0.05)
    total = install.load()
    with held(total):
        assert call(total) == (7, True)


def test_a_cached_kernel_runs_without_what_compiling_needs(install, monkeypatch):
    call(install.load())
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))  # a cache is for one Numba alone
    code = "import sys, sums.outer; print(sums.outer.total(2), 'numba.np.linalg' in sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code])
    assert printed.split() == [b"7", b"False"]


def test_an_idle_process_runs_a_kinds_warm_ups_and_goes_on_past_one_that_fails(muster, monkeypatch):
    done = []

    def warm_ups(spec):
        return [lambda: 1 / 0, lambda: done.append(spec.units)]

    monkeypatch.setattr("tests.probe.warm_ups", warm_ups, raising=False)
    monkeypatch.setenv("MUSTER_KINDS", muster.environment["MUSTER_KINDS"])
    client = muster.client()
    job = client.submit("probe", units=3)
    Executor(client.store, Host("test", print)).warm_up(Run(job.id, 1))
    assert done == [3]
    assert job.status().state == "queued"
