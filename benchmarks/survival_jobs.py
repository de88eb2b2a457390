"""Whole runs of Muster and FIFE on one file, scored alike on the same held-out people."""

import compileall
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from muster.workers.stats.concordance import concordance

from .measure import timed, whole_machine
from .survival_panel import FIRST_YEAR, PERIODS, Panel

HORIZONS = 10


@dataclass(frozen=True)
class Run:
    name: str
    seconds: float
    cpu_seconds: float
    gigabytes: float  # the peak of its processes' summed resident memory
    c: float


def median_run(runs: Sequence[Run]) -> Run:
    return Run(runs[0].name, *np.median([astuple(run)[1:] for run in runs], axis=0))


class Contest:
    def __init__(self, panel: Panel, folder: Path) -> None:
        self._folder, self._data = folder, folder / "panel.csv"
        panel.write(self._data)
        rows = np.flatnonzero(panel.is_held_out & (panel.period < PERIODS - 1))
        self._keys = list(zip(panel.person[rows], FIRST_YEAR + panel.period[rows], strict=True))
        self._survived, self._exited = panel.examples.survived[rows], panel.examples.exited[rows]

    def fife(self, python: str, model: str) -> Run:
        script, out = Path(__file__).with_name("survival_fife.py"), self._folder / "fife.csv"
        command = [python, "-P", script, model, self._data, HORIZONS, out]
        return self._run(f"FIFE {model}", command, out, ["person", "year"])

    def muster(self) -> Run:
        _compile_bytecode()
        out = self._folder / "muster"
        command = [sys.executable, "-m", "muster.cli", "run", "survival", self._data, "--out", out]
        command += ["--id", "person", "--period", "year", "--test-column", "held_out"]
        command += ["--horizons", HORIZONS]
        return self._run("Muster", command, out / "test_forecast.csv", ["id", "period"])

    def _run(self, name: str, command: list[object], forecast: Path, keys: list[str]) -> Run:
        environment, log = whole_machine(self._folder / "home"), self._folder / "log.txt"
        with log.open("w") as output:
            root = psutil.Popen(
                list(map(str, command)), env=environment, stdout=output, stderr=subprocess.STDOUT
            )
            peak, seconds, cpu_seconds = timed(lambda: _peak_bytes(root))
        if root.returncode:
            raise RuntimeError(f"{name} failed:\n{log.read_text()[-2000:]}")
        rmst = pd.read_csv(forecast, index_col=keys).rmst.loc[self._keys]
        c = concordance(self._survived, rmst, self._exited).c
        return Run(name, seconds, cpu_seconds, peak / 1e9, c)


def _compile_bytecode() -> None:
    """An installed package has its bytecode, as FIFE has. A checkout may be told to save none."""
    for top in ("cli", "scheduler", "shared", "workers"):
        compileall.compile_dir(Path(__file__).parents[1] / top, quiet=1)


def _peak_bytes(root: psutil.Popen) -> int:
    peak = 0
    while root.poll() is None:
        with suppress(psutil.Error):  # A process may end while it is being read.
            processes = [root, *root.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in processes))
        time.sleep(0.05)
    return peak
