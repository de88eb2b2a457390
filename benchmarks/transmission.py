"""The transmission search beside its peers, in subsets a CPU-second on one core.

Each peer's best 100 subsets by T must be Muster's before a time counts. Muster is timed on every
subset with its default score, which takes more work than the plain T that the peers compute. The
slow peers get the first ranks alone, where their runs of last features are longest. Times leave out
reading and compiling, and each is the least of a few runs.
"""

import argparse
import itertools
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from llvmlite import binding
from scipy.optimize import OptimizeResult, minimize
from threadpoolctl import threadpool_limits

from muster.workers.kinds.transmission import kernel
from muster.workers.kinds.transmission.example import applications
from muster.workers.models.selection.network import Inputs, Problem, conjugate_gradient

from . import transmission_peers as peers
from .measure import Row, Timed, least_cpu_seconds, print_table, taking_turns
from .transmission_peers import KEEP, Found
from .whole_jobs import Checkout, medians

# Rows, order and features: enough of the last for fiuncho to take about a second.
YES_NO = [
    (2048, 2, 4000),
    (2048, 3, 350),
    (2048, 4, 100),
    (20_000, 2, 3000),
    (20_000, 3, 250),
    (20_000, 4, 80),
]
NETWORKS = [(400, 20), (1600, 80), (1600, 320), (16_000, 320)]  # rows and inputs
PERMUTATIONS = 199


class Table:
    """Generated noise: the time of a search does not depend on what it finds."""

    def __init__(self, rows: int, features: int, states: int, classes: int) -> None:
        rng = np.random.default_rng([rows, features])
        self.codes = rng.integers(0, states, (rows, features), np.uint8)
        self.target = rng.integers(0, classes, rows, np.uint8)
        self.data = kernel.Dataset(self.codes, self.target)
        target = "yes/no" if classes == 2 else f"{classes} classes"
        self.name = f"{rows:,} × {features:,}, {states} states, {target}"

    def rate(self, order: int) -> float:
        seconds = least_cpu_seconds(partial(kernel.search, self.data, order, keep=KEEP))
        return math.comb(self.data.features, order) / seconds

    def peers_rate(self, peer: Callable[..., Found], order: int, tolerance: float) -> float:
        found = min((peer(self.codes, self.target, order) for _ in range(2)), key=_seconds)
        ranks = range(found.searched)
        ours = kernel.search(self.data, order, keep=KEEP, rank_by="transmission", ranks=ranks)
        # Near ties may change places in a peer's rounding, so compare the scores rank by rank.
        for bits in (found.bits, kernel.measure(self.data, found.subsets).transmission):
            np.testing.assert_allclose(bits, ours.scores, rtol=0, atol=tolerance)
        return found.searched / found.seconds


def _seconds(found: Found) -> float:
    return found.seconds


def _row(what: str, peer: str, theirs: float | None, ours: float, target: str = "") -> Row:
    def millions(rate: float) -> str:
        return f"{rate / 1e6:.3g}M/s" if rate >= 1e5 else f"{rate / 1e3:.3g}k/s"

    if theirs is None:
        return Row(what, peer, "skipped: no path given", millions(ours), None, target)
    return Row(what, peer, millions(theirs), millions(ours), ours / theirs, target)


def _papers_table() -> Table:
    return Table(2048, 160, states=4, classes=10)


def papers_rates() -> list[float]:
    """Return the plain loop's rate and then Muster's."""
    table = _papers_table()
    return [table.peers_rate(partial(peers.plain, about=1_000_000), 4, 1e-9), table.rate(4)]


def _papers_shape(rscript: str | None) -> Iterator[Row]:
    table = _papers_table()
    what = f"{table.name}, order 4"
    plain, ours = papers_rates()
    yield _row(what, "plain loop", plain, ours, "4×")
    praznik = None
    if rscript:
        praznik = table.peers_rate(partial(peers.praznik, rscript, about=30_000), 4, 1e-9)
    yield _row(what, "praznik", praznik, ours, "2×")
    if binding.get_host_cpu_features().get("avx2"):
        # Numba chooses its processor once, on import.
        printed = subprocess.check_output(
            [sys.executable, "-c", "import benchmarks.transmission as b; print(*b.papers_rates())"],
            env=os.environ | {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2"},
            cwd=Path(__file__).parents[1],
        )
        plain, ours = map(float, printed.split())
        yield _row(f"{what}, both compiled for AVX2", "plain loop", plain, ours, "5×")


def _whole_job() -> Iterator[Row]:
    """The paper's search as a job, beside the plain loop on as many rows as the job searches.

    The job searches the target's tenths and its thirds. The loop, on one core, searches tenths.
    """
    rows, features = 2084, 160
    table = Table(round(0.8 * rows), features, states=4, classes=10)

    def plain() -> Timed:
        rate = table.peers_rate(partial(peers.plain, about=1_000_000), 4, 1e-9)
        return Timed(None, *2 * [math.comb(features, 4) / rate])

    with tempfile.TemporaryDirectory() as name:
        checkout, data = Checkout(Path(__file__).parents[1], Path(name)), Path(name, "data.csv")
        applications(rows, features).frame.to_csv(data, index=False)
        command = ["transmission", data, "--target", "tenure", "--order", 4, "--permutations", 0]
        checkout.run(*command)  # compiles
        theirs, ours = medians([plain, partial(checkout.run, *command)], runs=5)
    for how, seconds in [("by the clock", ours.seconds), ("in CPU time", ours.cpu_seconds)]:
        what = f"The whole job, {rows:,} × {features}, order 4, {how}"
        figures = f"{theirs.seconds:.1f} s", f"{seconds:.1f} s"
        yield Row(what, "plain loop's one search", *figures, theirs.seconds / seconds, "7×")


def _yes_no(fiuncho: str | None) -> Iterator[Row]:
    for rows, order, features in YES_NO:
        table = Table(rows, features, states=3, classes=2)
        # fiuncho works in float32.
        theirs = table.peers_rate(partial(peers.fiuncho, fiuncho), order, 5e-6) if fiuncho else None
        yield _row(f"{table.name}, order {order}", "fiuncho", theirs, table.rate(order), "2×")


def _questionnaire() -> Iterator[Row]:
    table = Table(3000, 135, states=6, classes=5)
    data, rng = table.data, np.random.default_rng(0)
    plain = {k: table.peers_rate(partial(peers.plain, about=200_000), k, 1e-9) for k in (3, 4)}
    seconds = least_cpu_seconds(partial(kernel.search, data, 4, keep=KEEP), runs=1)
    yield _row(f"{table.name}, order 4", "plain loop", plain[4], math.comb(135, 4) / seconds)
    targets = [rng.permutation(table.target) for _ in range(PERMUTATIONS)]
    seconds = least_cpu_seconds(
        partial(kernel.search_permuted, data, targets, 3, keep=KEEP), runs=1
    )
    what = f"{table.name}, order 3, {PERMUTATIONS} permutations"
    yield _row(what, "plain loop", plain[3], PERMUTATIONS * math.comb(135, 3) / seconds)


def _training(rows: int, width: int) -> Row:
    """The network's conjugate gradient, beside SciPy's run to within 0.1% of the same loss."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, width)).astype(np.float32)
    y = (x[:, :1] * x[:, 1:2] + x[:, 2:3] + rng.normal(size=(rows, 1))) / 3**0.5
    inputs = Inputs(x, np.zeros((0, rows), np.intp), 1)
    problem = Problem(inputs, y, "number", hidden=40, decay=0.12)
    start = problem.start(rng)
    enough = 1.001 * problem(conjugate_gradient(problem, start))[0]

    def stop(intermediate_result: OptimizeResult) -> None:
        if intermediate_result.fun <= enough:
            raise StopIteration

    scipys = partial(
        minimize,
        lambda flat: problem(flat.astype(np.float32)),
        start,
        jac=True,
        method="CG",
        callback=stop,
    )
    with threadpool_limits(1), np.errstate(over="ignore"):
        theirs, ours = taking_turns(scipys, partial(conjugate_gradient, problem, start))
        peer = "SciPy's CG" if scipys().fun <= enough else "SciPy's CG, which stops short"
    what = f"Training the network, {rows:,} rows × {width} inputs"
    return Row(what, peer, f"{theirs:.3f} s", f"{ours:.3f} s", theirs / ours)


def main() -> None:
    def program(path: str) -> str:
        return str(Path(path).absolute()) if Path(path).exists() else path

    parser = argparse.ArgumentParser(prog="python -m benchmarks.transmission", description=__doc__)
    parser.add_argument("--rscript", type=program, help="an Rscript that has praznik")
    parser.add_argument("--fiuncho", type=program, help="a built fiuncho")
    given = parser.parse_args()
    parts = (
        _whole_job(),
        _papers_shape(given.rscript),
        _yes_no(given.fiuncho),
        _questionnaire(),
        itertools.starmap(_training, NETWORKS),
    )
    print_table(row for part in parts for row in part)


if __name__ == "__main__":
    main()
