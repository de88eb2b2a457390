"""Times the survival job's parts against plain torch and lifelines, and the whole against FIFE.

    python -m benchmarks.survival
    python -m benchmarks.survival --fife PYTHON [--fife-network] [--rows 345000 15000]

PYTHON belongs to an environment with `fife==1.6.2 lightgbm==4.5.0`, and for FIFE's network also
`tensorflow-cpu==2.15.1 'pandas<2.3' shap==0.44.1`. The parts are timed in CPU seconds on one
thread. Whole runs have every core, and go from starting Python to the written forecasts. On a small
panel they take turns, and a figure is the median of five.
"""

import os

from muster.shared.settings import SINGLE_THREADED

from .measure import taking_turns

os.environ.update(SINGLE_THREADED)  # as on a worker; set before any numerics are imported

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import lightgbm
import numpy as np
import torch
from lifelines.utils import concordance_index

from muster.workers.models.hazards.network import PAPER, train
from muster.workers.models.hazards.network.operations import has_bfloat16
from muster.workers.models.hazards.traversal import flatten, tree_sums
from muster.workers.stats.concordance import concordance

from .measure import Row, print_table
from .survival_jobs import Contest, median_run
from .survival_panel import PERIODS, generate
from .survival_plain import HORIZONS, PlainNetwork, check_gradients

_MANY_ROWS = 100_000  # from which one run is long enough to even out a busy spell


def network_rows() -> Iterator[Row]:
    """Muster's time is that of a whole call to `train`; the peer's is of its steps alone."""
    panel = generate(55_000)
    examples = panel.examples
    rows = np.random.default_rng(0).permutation(np.flatnonzero(panel.period < PERIODS - 1))
    batches = rows[: 100 * PAPER.batch].reshape(-1, PAPER.batch)
    plain = PlainNetwork(examples, HORIZONS, PAPER)
    optimiser = torch.optim.Adam(plain.parameters(), PAPER.learning_rate, amsgrad=True)

    def plain_steps() -> None:
        for batch in batches[:20]:
            optimiser.zero_grad()
            plain.loss(batch).backward()
            optimiser.step()

    for precision, target in [("bfloat16", "4×"), ("float32", "2×")][not has_bfloat16("cpu") :]:
        settings = replace(PAPER, precision=precision, max_epochs=1, frozen_phase=False)
        check_gradients(examples, batches[0], settings, "cpu")
        split = {"training": batches.ravel(), "validation": rows[:0]}
        epoch = partial(train, examples, **split, horizons=HORIZONS, settings=settings, seed=0)
        slow, quick = taking_turns(plain_steps, epoch)
        theirs, ours = batches[:20].size / slow, batches.size / quick
        what = f"The paper's network in {precision}, rows a CPU-second"
        yield Row(
            what, "plain torch, float32", f"{theirs:,.0f}", f"{ours:,.0f}", ours / theirs, target
        )


def concordance_rows(rows: int = 320_000) -> Iterator[Row]:
    """Muster's time includes the interval, which lifelines does not give."""
    rng = np.random.default_rng(0)
    scores = rng.normal(size=rows).round(6)
    served, followed = rng.geometric(1 / (1 + np.exp(1.5 + scores))) - 1, rng.integers(1, 19, rows)
    arguments = np.minimum(served, followed), scores, served < followed
    ours = partial(concordance, *arguments, people=np.arange(rows) // 6)
    theirs = partial(concordance_index, *arguments)
    if abs(ours().c - theirs()) > 1e-9:
        raise RuntimeError("Harrell's c differs from lifelines'")
    slow, quick = taking_turns(theirs, ours)
    what = f"Harrell's c, {rows:,} rows"
    yield Row(what, "lifelines", f"{slow:.2f} s", f"{quick:.3f} s", slow / quick, "10×")


def tree_rows(rows: int = 20_000, intervals: int = 10) -> Iterator[Row]:
    """LightGBM takes a line for each row and interval, where Muster walks all intervals at once."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 20)).astype(np.float32)
    lines = np.column_stack(
        [x.repeat(intervals, 0), np.tile(np.arange(intervals, dtype="f4"), rows)]
    )
    left = (
        rng.logistic(size=len(lines)) < lines[:, 0] * lines[:, 1] + lines[:, 2] - lines[:, -1] / 5
    )
    booster = lightgbm.train(
        {"objective": "binary", "verbosity": -1}, lightgbm.Dataset(lines, left)
    )
    nodes = flatten(booster.dump_model()["tree_info"], interval_feature=x.shape[1])
    theirs = partial(booster.predict, lines, raw_score=True, num_threads=1)
    ours = partial(tree_sums, nodes, booster.num_trees(), x, intervals)
    np.testing.assert_allclose(ours().ravel(), theirs(), atol=1e-9)
    slow, quick = taking_turns(theirs, ours)
    what = f"100 trees' hazards, {rows:,} rows × {intervals} intervals"
    yield Row(what, "LightGBM's predict", f"{slow:.2f} s", f"{quick:.3f} s", slow / quick, "2×")


def fife_rows(python: str, models: list[str], rows: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        contest = Contest(generate(rows), Path(folder))
        turns = [
            [*(contest.fife(python, model) for model in models), contest.muster()]
            for _ in range(5 if rows < _MANY_ROWS else 1)
        ]
    *peers, ours = map(median_run, zip(*turns, strict=True))
    best, fastest = max(peers, key=lambda run: run.c), min(peers, key=lambda run: run.seconds)
    size = f"{rows:,} rows × 368 features"
    yield Row(f"Held-out c, {size}", best.name, f"{best.c:.3f}", f"{ours.c:.3f}", None, "no lower")
    for what, field, unit, target in [
        ("Time to that c", "seconds", "s", "2×"),
        ("The same, CPU time", "cpu_seconds", "s", "2×"),
        ("The same, peak memory", "gigabytes", "GB", "2×"),
    ]:
        theirs, mine = getattr(fastest, field), getattr(ours, field)
        ratio = theirs / mine if ours.c >= best.c else None  # Sooner and worse is no win.
        yield Row(what, fastest.name, f"{theirs:.1f} {unit}", f"{mine:.1f} {unit}", ratio, target)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the survival job against its peers.")
    parser.add_argument("--fife", metavar="PYTHON", help="the interpreter of FIFE's environment")
    parser.add_argument("--fife-network", action="store_true", help="run its network too")
    parser.add_argument(
        "--rows", type=int, nargs="+", default=[345_000, 15_000], help="of the panels for FIFE"
    )
    arguments = parser.parse_args()
    parts = [network_rows(), concordance_rows(), tree_rows()]
    if arguments.fife:
        models = ["trees", "network"] if arguments.fife_network else ["trees"]
        parts += [fife_rows(arguments.fife, models, rows) for rows in arguments.rows]
    print_table(chain(*parts))


if __name__ == "__main__":
    main()
