"""The GPU's kernel under Triton's interpreter, and through its compiler: `make test-triton`."""

import math
import os
import subprocess
import sys
from functools import partial
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from muster.workers.kinds.transmission.kernel import Dataset, search, searches
from muster.workers.kinds.transmission.kernel.screen import BitScreen
from muster.workers.kinds.transmission.kernel.searches import search_with

from .test_kernel_screens import check_bounds, check_chunks, make

pytestmark = pytest.mark.skipif(not find_spec("triton"), reason="`make test-triton` has Triton")

KERNEL = "muster.workers.kinds.transmission.kernel"

# Between them: every shape of tile, several tiles each way, a feature that spans tiles, empty
# cells, counts past float16's integers, and classes that are nearly even.
SHAPES = {
    "wide": (1, {"rows": 150, "features": 70, "states": [2, 3, 5], "classes": 2, "order": 2}),
    "long": (2, {"rows": 7000, "features": 5, "states": [1, 2], "classes": 2, "order": 2}),
    "mixed": (5, {"rows": 250, "features": 7, "states": [2, 6, 40], "classes": 3, "order": 3}),
    "deep": (3, {"rows": 60, "features": 7, "states": [2, 3], "classes": 2, "order": 5}),
    "yes or no": (19, {"rows": 100, "features": 8, "states": [2], "classes": 2, "order": 3}),
    "even": (
        1,
        {"rows": 200, "features": 7, "states": [3], "classes": 2, "order": 4, "even": True},
    ),
}


@pytest.fixture
def new_screen(monkeypatch):
    from muster.workers.kinds.transmission.kernel.device_screen import DeviceScreen

    monkeypatch.setenv("TRITON_INTERPRET", "1")
    return partial(DeviceScreen, device="cpu", targets=1, keep=1)


@pytest.mark.parametrize(
    ("shape", "rank_by"),
    [*((shape, "standardised") for shape in SHAPES), ("yes or no", "transmission")],
)
def test_bounds_lie_just_above_the_exact_scores(new_screen, shape, rank_by):
    count, sizes = SHAPES[shape]
    data, _, order = make(**sizes)
    targets = np.random.default_rng(0).permuted(np.tile(data.target, (count, 1)), axis=1)
    targets[0] = data.target
    margin = 0.05 if rank_by == "standardised" else 1e-4
    check_bounds(new_screen(data, rank_by), data, targets, order, rank_by, margin)


def test_the_bounds_are_those_of_the_cpu_but_for_its_coarser_entries(new_screen):
    data, targets, order = make(rows=120, features=7, states=[2, 4], classes=3, order=3)
    ranks = range(6, 31)
    found = new_screen(data, "transmission").bounds(targets, order, ranks).numpy()
    on_cpu = BitScreen(data, "transmission").bounds(targets, order, ranks)
    for bounds, coarser in zip(found, on_cpu, strict=True):
        assert ((bounds <= coarser) & (coarser < bounds + 0.04)).all()


def test_every_chunk_and_launch_gives_the_same_bits(new_screen, monkeypatch):
    monkeypatch.setattr(f"{KERNEL}.device_screen._MOST_SORTED", 120)
    check_chunks(new_screen, rows=60, features=7)


def test_ties_that_reach_past_the_short_list_go_to_the_first_subset(new_screen):
    column = np.arange(60) % 3
    data = Dataset(np.tile(column[:, None], 30), column % 2)
    options = {"keep": 5, "rank_by": "standardised", "ranks": range(math.comb(30, 2))}
    (found,) = search_with(new_screen(data, "standardised"), data, data.target[None], 2, **options)
    assert found.subsets.tolist() == search(data, 2, **options).subsets.tolist()


def test_the_trial_passes_the_kernel_and_fails_one_that_skips_tiles(new_screen, monkeypatch):
    from muster.workers.kinds.transmission.kernel import device_screen, trial

    assert trial.try_search("cpu", rows=40, features=5) > 0
    launch = device_screen._launch

    def all_but_one(grid, *arguments, **shape):
        launch((grid[0] - 1, grid[1]), *arguments, **shape)

    monkeypatch.setattr(device_screen, "_launch", all_but_one)
    with pytest.raises(ArithmeticError, match="differ from the CPU's"):
        trial.try_search("cpu", rows=200, features=9)


def test_a_jobs_tables_are_the_same_through_the_gpus_screen(
    new_screen, run_job, monkeypatch, tmp_path
):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 2, (100, 5))).add_prefix("item_")
    frame["rating"] = (frame["item_0"] + frame["item_1"]) % 2 + rng.integers(0, 2, len(frame))
    frame.to_csv(tmp_path / "data.csv", index=False)
    options = {"target": "rating", "order": 3, "permutations": 19, "keep": 5}
    expected = run_job("transmission", tmp_path / "data.csv", **options)

    counts = []

    def on_the_interpreter(data, rank_by, device, **sizes):
        counts.append(data.features)
        return new_screen(data, rank_by, **sizes)

    search_on_cpu = searches._search
    monkeypatch.setattr(searches, "_search", lambda *given: search_on_cpu(*given[:-1], "cuda"))
    monkeypatch.setattr(searches, "suits_gpu", lambda data, order, *_: order > 1)
    monkeypatch.setattr(f"{KERNEL}.device_screen.DeviceScreen", on_the_interpreter)
    found = run_job("transmission", tmp_path / "data.csv", **options)
    assert counts
    tables = []
    for name, results in {"cpu": expected, "gpu": found}.items():
        results.save(tmp_path / name)
        tables.append({file.name: file.read_bytes() for file in (tmp_path / name).glob("*.csv")})
    assert "subsets.csv" in tables[0]
    assert tables[0] == tables[1]


def compile_every_shape(capability):
    """The screen's own launches, through Triton's own binding of arguments, as far as the cubin."""
    import triton
    from triton.backends.compiler import GPUTarget

    from muster.workers.kinds.transmission.kernel import device_screen
    from muster.workers.kinds.transmission.kernel.fused import sum_tiles

    driver = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: GPUTarget("cuda", capability, 32),
    )
    triton.runtime.driver.set_active(driver)
    kernels = set()
    device_screen._launch = lambda grid, *arguments, **shape: kernels.add(
        sum_tiles.warmup(*arguments, grid=grid, **shape)
    )
    for count, sizes in SHAPES.values():
        data, _, order = make(**sizes)
        screen = device_screen.DeviceScreen(data, "standardised", "cpu", targets=count, keep=1)
        screen.bounds(np.tile(data.target, (count, 1)), order, range(1, 10))
    assert len(kernels) == 3  # whatever the sizes
    for kernel in kernels:
        assert "cp.async" in kernel.asm["ptx"]  # lanes are loaded 16 bytes at a time
        assert kernel.asm["cubin"]
        assert ("wgmma" if capability == 90 else "mma.sync") in kernel.asm["ptx"]
        assert kernel.metadata.shared <= 99 * 1024  # what the smallest of these GPUs has


@pytest.mark.parametrize("capability", [80, 90])
def test_it_compiles_for_tensor_cores(capability, tmp_path):
    # A process either interprets Triton or compiles it.
    settings = {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    subprocess.run(
        [sys.executable, "-c", f"import {__name__} as t; t.compile_every_shape({capability})"],
        env=os.environ | settings | {"PYTHONPATH": os.pathsep.join(sys.path)},
        check=True,
    )
