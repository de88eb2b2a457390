"""Whole jobs as a user waits for them, beside an earlier checkout if one is given.

    python -m benchmarks.whole_jobs [--earlier CHECKOUT] [--data FOLDER] [--only PART ...]

A figure is the median of the runs, for which the checkouts take turns. The earlier checkout's first
jobs are timed once, as are the sizes. It needs a quiet machine.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from . import whole_jobs_sizes
from .measure import Timed, timed, whole_machine

PARTS = ("simulation", "first", "panels", "sizes")
KINDS = ("simulation", "transmission", "survival", "plan", "contribution")
PANELS = ("panel_payroll.csv.gz", "panel_nba.csv.gz", "panel_congress.csv.gz")
_TOPS = ("cli", "scheduler", "shared", "workers")


class Checkout:
    """The `muster` of a source tree, on this environment's libraries."""

    def __init__(self, source: Path, folder: Path) -> None:
        self.folder, self._source = folder, source.resolve()
        (folder / "muster").mkdir(parents=True)
        for top in _TOPS:
            (folder / "muster" / top).symlink_to((self._source / top).resolve(strict=True))
        self._environment = whole_machine(folder / "home")
        paths = [str(folder), *filter(None, [os.environ.get("PYTHONPATH")])]
        self._environment["PYTHONPATH"] = os.pathsep.join(paths)
        self._environment.pop("PYTHONDONTWRITEBYTECODE", None)
        # An installed package has its bytecode.
        self._python("-m", "compileall", "-q", *(f"muster/{top}/" for top in _TOPS))
        self._kernels = folder / "kernels"

    def has(self, kind: str) -> bool:
        return (self._source / "shared" / "specs" / f"{kind}.py").exists()

    def run(self, *arguments: object) -> Timed:
        command = ["-m", "muster.cli", "run", *arguments, "--out", "out"]
        return timed(lambda: self._python(*command, NUMBA_CACHE_DIR=str(self._kernels)))

    def run_example(self, kind: str, *, is_first: bool = False) -> Timed:
        if not (self.folder / kind).exists():
            self._python("-m", "muster.cli", "example", kind, "--out", kind)
        if is_first:
            self._kernels = Path(tempfile.mkdtemp(dir=self.folder))
        return self.run(f"{kind}/job.toml")

    def _python(self, *arguments: object, **environment: str) -> None:
        done = subprocess.run(
            [sys.executable, *map(str, arguments)],
            env=self._environment | environment,
            cwd=self.folder,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise SystemExit(f"{self._source}: {arguments} failed:\n{done.stderr}")


def medians(works: Sequence[Callable[[], Timed]], runs: int) -> list[Timed]:
    rounds = [[work() for work in works] for _ in range(runs)]
    return [
        Timed(
            None,
            statistics.median(each.seconds for each in own),
            statistics.median(each.cpu_seconds for each in own),
        )
        for own in zip(*rounds, strict=True)
    ]


def both(spent: Timed) -> str:
    return f"{spent.seconds:.1f} s ({spent.cpu_seconds:.1f})"


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def compare(what: str, arguments: list[object], checkouts: list[Checkout], runs: int) -> None:
    today, *others = medians([partial(each.run, *arguments) for each in checkouts], runs)
    cells = ["", ""]
    for earlier in others:
        shares = today.seconds / earlier.seconds, today.cpu_seconds / earlier.cpu_seconds
        cells = [both(earlier), "{:.2f} ({:.2f})".format(*shares)]
    print_row(what, both(today), *cells)


def compare_simulation(checkouts: list[Checkout], runs: int) -> None:
    for each in checkouts:
        each.run("simulation", "--replications", 1)  # compiles
    compare("The default simulation", ["simulation"], checkouts, runs)


def compare_panels(checkouts: list[Checkout], runs: int, data: Path) -> None:
    for each in checkouts:
        each.run_example("survival")  # compiles
    for name in PANELS:
        table = pd.read_csv(data / name)
        person, period = table.columns[:2]
        arguments = ["survival", (data / name).resolve(), "--id", person, "--period", period]
        compare(f"Survival on {name}, {len(table):,} rows", arguments, checkouts, runs)


def first_and_second(checkout: Checkout, kind: str, runs: int) -> list[str]:
    if not checkout.has(kind):
        return ["", "", ""]
    second = partial(checkout.run_example, kind)
    cold, warm = medians([partial(second, is_first=True), second], runs)
    return [both(cold), both(warm), f"{cold.seconds - warm.seconds:.1f} s"]


def compare_first_jobs(checkouts: list[Checkout], runs: int, kinds: Sequence[str]) -> None:
    today, *others = checkouts
    earlier = ["Earlier first", "Second", "More"] if others else []
    print_heading("Example, by the clock (CPU)", "First job", "Second", "More", *earlier)
    for kind in kinds:
        cells = first_and_second(today, kind, runs)
        for other in others:
            cells += first_and_second(other, kind, runs=1)
        print_row(kind, *cells)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.whole_jobs", description=__doc__)
    parser.add_argument("--earlier", type=Path, metavar="CHECKOUT", help="with cli/, workers/, ...")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="with the three panels")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS, help="of first, sizes")
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()
    sources = filter(None, [Path(__file__).parents[1], given.earlier])
    with tempfile.TemporaryDirectory() as folder:
        checkouts = [Checkout(each, Path(folder, str(n))) for n, each in enumerate(sources)]
        if {"simulation", "panels"} & {*given.only}:
            print_heading("Job, by the clock (CPU)", "Today", "Earlier", "Share of earlier")
        if "simulation" in given.only:
            compare_simulation(checkouts, given.runs)
        if "panels" in given.only and given.data:
            compare_panels(checkouts, given.runs, given.data)
        elif "panels" in given.only:
            print("\nThe panels are skipped, as there is no --data.")
        if "first" in given.only:
            compare_first_jobs(checkouts, given.runs, given.kinds)
    if "sizes" in given.only:
        whole_jobs_sizes.print_tables(given.kinds)


if __name__ == "__main__":
    main()
