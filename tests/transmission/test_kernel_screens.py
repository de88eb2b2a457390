"""A screen's bounds must never fall below the exact scores, and must lie close above them."""

import heapq
import itertools
import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from llvmlite import binding
from numba import njit

from muster.workers.kinds.transmission.kernel import (
    STEPS_PER_SECOND,
    Dataset,
    lookup,
    search,
    tiles,
)
from muster.workers.kinds.transmission.kernel.bounds import JOINT, SLOPE, RoundedTables
from muster.workers.kinds.transmission.kernel.cost import suits_gpu
from muster.workers.kinds.transmission.kernel.exact import measure_against
from muster.workers.kinds.transmission.kernel.lanes import LONG
from muster.workers.kinds.transmission.kernel.screen import BitScreen
from muster.workers.kinds.transmission.kernel.searches import search_with
from muster.workers.kinds.transmission.plan import tapered

# Between them: every size of look-up, long and short groups, several batches, strips and blocks,
# rows with a cell to themselves, a feature that spans strips, and classes that are nearly even.
SHAPES = {
    "wide": {"rows": 1500, "features": 80, "states": [2, 3, 5], "classes": 2, "order": 2},
    "long": {"rows": 12_000, "features": 12, "states": [1, 2, 4], "classes": 3, "order": 3},
    "mixed": {"rows": 2000, "features": 14, "states": [2, 6, 70], "classes": 5, "order": 3},
    "paper": {"rows": 2048, "features": 13, "states": [4], "classes": 10, "order": 4},
    "sparse": {"rows": 1800, "features": 10, "states": [3, 7], "classes": 4, "order": 7},
    "even": {"rows": 900, "features": 9, "states": [5], "classes": 2, "order": 4, "even": True},
    "single": {"rows": 300, "features": 40, "states": [2, 9], "classes": 30, "order": 1},
}
MARGINS = {"standardised": 0.6, "transmission": 0.012}


def make(rows, features, states, classes, order, *, even=False):
    rng = np.random.default_rng(rows)
    *codes, target = (
        rng.choice(count, rows, p=rng.dirichlet(np.full(count, 2)))
        for count in [*rng.choice(states, features), classes]
    )
    if even:
        target = rng.permutation(rows) % classes
        target[: rows // 100] = 0
    codes[1] = np.where(rng.random(rows) < 0.2, target % 2, codes[1])
    data = Dataset(np.column_stack(codes), target)
    return data, np.stack([data.target, rng.permutation(data.target)]), order


def check_bounds(screen, data, targets, order, rank_by, margin):
    """Draw on each pool just above and at the exact scores, from the highest down."""
    everything = np.array(list(itertools.combinations(range(data.features), order)), np.int32)
    ranks = range(3, len(everything) - 2)
    for target, pool in zip(targets, screen.pools(targets, order, ranks), strict=True):
        found = measure_against(data, target, everything[ranks.start : ranks.stop])
        scores = np.maximum(getattr(found, rank_by), 0)
        taken = np.zeros(len(ranks), bool)
        for floor in np.unique(scores)[::-1].tolist():
            places = pool.take(len(ranks), floor)
            taken[places] = True
            assert taken[scores >= floor].all()
            assert (scores[places] >= floor - margin).all()


def check_bit_screen(shape, rank_by):
    data, targets, order = make(**SHAPES[shape])
    check_bounds(BitScreen(data, rank_by), data, targets, order, rank_by, MARGINS[rank_by])


@pytest.mark.parametrize("rank_by", ["standardised", "transmission"])
@pytest.mark.parametrize("shape", SHAPES)
def test_bit_counts_bound_scores_closely(shape, rank_by):
    check_bit_screen(shape, rank_by)


@pytest.mark.parametrize("terms", [1, 5000, 10**7])
def test_look_ups_find_every_entry_rounded_its_own_way(terms):
    data, _, _ = make(**SHAPES["paper"])
    tables = lookup.new_look_ups(RoundedTables(data, "standardised"), terms)
    assert tables.limit >= 32
    rng, found = np.random.default_rng(0), np.empty(128, np.int32)
    for kind, highest in itertools.product(range(4), range(tables.limit)):
        indices = rng.integers(0, highest + 1, 128, np.int32)
        indices[highest % 128] = highest
        assert look_up(tables.narrow, kind, tables.shifts[kind], indices, found) == highest
        error = (found - tables.wide[kind, indices].clip(0)) * (1 if kind in (JOINT, SLOPE) else -1)
        assert ((error >= 0) & (error < 1 << tables.shifts[kind])).all()


@njit
def look_up(narrow, kind, shift, indices, found):
    words = tiles.to_words(tiles.load(indices, 0))
    highest = lookup.highest_of(words)
    total = lookup.add_narrow(tiles.zero_halves(), narrow, kind * narrow.shape[1], words, highest)
    tiles.store(found, 0, lookup.widen_sums(total, shift))
    return highest


def test_counts_as_high_as_their_groups_do_not_overflow():
    shapes = [
        (15, 40),
        (16, 2),
        (31, 40),
        (32, 2),
        (60, 40),
        (100, 9),
        (127, 2),
        (128, 2),
        (255, 2),
        (256, 5),
        (511, 2),
        (512, 5),
    ]
    for rows, classes in shapes:
        # Nearly all of a class's rows, or all of them, share each feature's state.
        target = np.repeat(np.arange(classes), [rows] * (classes - 1) + [rows + 9])
        copies = [target, target % 2, target % 2, target * 0, target * 0, target // 7]
        data = Dataset(np.column_stack([*copies, np.roll(target, 1) % 3]), target)
        for order, rank_by in itertools.product((2, 3), MARGINS):
            screen = BitScreen(data, rank_by)
            check_bounds(screen, data, data.target[None], order, rank_by, 2 * MARGINS[rank_by])


@pytest.mark.parametrize("largest", [LONG - 1, LONG])
def test_the_smallest_long_group_is_counted(largest):
    target = np.repeat([0, 1], [largest, 90])
    data = Dataset(np.random.default_rng(0).integers(3, size=(len(target), 8)), target)
    screen = BitScreen(data, "standardised")
    check_bounds(screen, data, data.target[None], 2, "standardised", MARGINS["standardised"])


@pytest.mark.parametrize(("name", "features"), [("generic", ""), ("haswell", "+avx2")])
def test_bit_counts_on_lesser_processors(name, features):
    if features and not binding.get_host_cpu_features().get(features[1:]):
        pytest.skip(f"this processor cannot run code for {name}")
    code = (
        "import tests.transmission.test_kernel_screens as here\n"
        "for shape in here.SHAPES: here.check_bit_screen(shape, 'standardised')\n"
        "here.test_look_ups_find_every_entry_rounded_its_own_way(1)\n"
        "here.test_counts_as_high_as_their_groups_do_not_overflow()"
    )
    environment = os.environ | {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    subprocess.run(
        [sys.executable, "-c", code], env=environment, cwd=Path(__file__).parents[2], check=True
    )


def check_chunks(new_screen, rows, features):
    data, targets, order = make(rows, features, states=[2, 3, 4], classes=3, order=4)
    screen = new_screen(data, "standardised")
    screen.chunk = math.comb(features, 4) // 3
    options = {"keep": 20, "rank_by": "standardised", "ranks": range(math.comb(features, 4))}
    found, _ = search_with(screen, data, targets, order, **options)
    expected = search(data, order, **options)
    assert found.subsets.tolist() == expected.subsets.tolist()
    assert found.scores.tobytes() == expected.scores.tobytes()


def test_every_chunk_gives_the_same_bits():
    check_chunks(BitScreen, rows=300, features=14)


@pytest.mark.parametrize(
    ("rows", "features", "states", "order", "targets", "is_suited"),
    [
        (2000, 60, 5, 3, 64, True),
        (2000, 160, 4, 4, 1, True),
        (2000, 60, 5, 1, 64, False),
        (200, 8, 3, 3, 1, False),  # over before a GPU had begun
        (200, 30, 6, 6, 1, False),  # more cells than rows
        (2000, 60, 250, 2, 64, False),  # most products would be of empty cells
    ],
)
def test_a_gpu_takes_the_searches_that_suit_it(rows, features, states, order, targets, is_suited):
    rng = np.random.default_rng(0)
    data = Dataset(rng.integers(0, states, (rows, features)), rng.integers(0, 5, rows))
    assert suits_gpu(data, order, math.comb(features, order), targets) == is_suited


def test_the_gpus_screen_keeps_every_tensor_on_its_device(monkeypatch):
    from torch import Tensor
    from torch._subclasses import FakeTensorMode

    from muster.workers.kinds.transmission.kernel import device_screen

    sent = []
    monkeypatch.setattr(device_screen, "_launch", lambda *arguments, **_: sent.extend(arguments))
    data, targets, order = make(**SHAPES["mixed"])
    with FakeTensorMode(allow_non_fake_inputs=True):
        screen = device_screen.DeviceScreen(data, "standardised", "meta", targets=2, keep=1)
        bounds = screen.bounds(targets, order, range(5, 300))
    tensors = [each for each in [*sent, bounds] if isinstance(each, Tensor)]
    assert {(each.device.type, each.is_contiguous()) for each in tensors} == {("meta", True)}
    assert len(tensors) > 1
    assert bounds.shape == (2, 295)


def test_a_search_on_the_cpu_does_not_import_torch():
    code = (
        "import sys; from muster.workers.kinds.transmission.kernel import Dataset, search\n"
        "search(Dataset([[0, 1], [1, 0]], [0, 1]), 2, keep=1); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("seconds", [0.5, 100, 1000, 100_000])
def test_a_long_search_is_cut_into_units_that_shrink_and_still_keep_cores_busy(seconds):
    runs = tapered(10**9, int(seconds * STEPS_PER_SECOND))
    assert [run.start for run in runs] == [0, *(run.stop for run in runs[:-1])]
    assert runs[-1].stop == 10**9
    lengths = [len(run) / 10**9 * seconds for run in runs]
    assert lengths[0] == pytest.approx({0.5: 0.5, 100: 1, 1000: 7, 100_000: 15}[seconds], 1e-3)
    for cores in (2, 16, 128):
        ends = [0.0] * cores
        for length in lengths:
            heapq.heapreplace(ends, ends[0] + length)
        assert max(ends) <= seconds / cores + lengths[-1] + 1e-3
