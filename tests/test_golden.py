"""Whole jobs give the tables in `golden.zip`, within what holds across processors.

`make golden` rewrites the file and lists what moved. Do that only for a change that is meant, and
say why in its commit.
"""

import io
import os
import tempfile
import tomllib
import zipfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from muster.scheduler import RetentionModel, TransmissionSelector
from muster.shared.specs import spec_class
from muster.workers.runtime.examples import write_example
from tests.harness import run_in_process
from tests.python.people import applicants, staff
from tests.survival import cases

GOLDEN = Path(__file__).with_name("golden.zip")
# Shares of a column's largest value, or of 1. Iterative fits in float32 move the most.
EXACT, SIMULATED, HAZARDS, NETWORK = 1e-8, 1e-3, 0.01, 0.05
TOLERANCES = {
    **dict.fromkeys(["contribution", "selector"], EXACT),
    **dict.fromkeys(["simulation", "applicants"], SIMULATED),
    **dict.fromkeys(["transmission", "tenure_reached", "predict_transmission"], NETWORK),
}
COUNTED = {"subsets", "findings", "features", "effects"}  # tables that rest on no fit
# Near ties decide these, so only most of their cells must agree.
RANKED = {"reasons", "reasons_to_stay", "reasons_against"}
LEAST_AGREEMENT = 0.8


class Cases:
    """Each public method gives one case's tables."""

    def __init__(self, folder):
        self._folder = folder
        self._run = partial(run_in_process, folder / "home")
        self._example = cache(self._run_example)

    def _run_example(self, kind):
        file = write_example(spec_class(kind), self._folder / kind)
        options = tomllib.loads(file.read_text())
        data = file.with_name(options.pop("data")) if "data" in options else None
        return self._run(options.pop("kind"), data, **options)

    def simulation(self):
        return self._example("simulation")

    def transmission(self):
        return self._example("transmission")

    def contribution(self):
        return self._example("contribution")

    def plan(self):
        return {name: self._example("plan")[name] for name in ("plan", "scenarios", "moves")}

    def panel(self):
        return self._example("survival")

    def dates(self):
        return self._run("survival", cases.dated(), by=["team"], **cases.DATES)

    def durations(self):
        return self._run("survival", staff(500), duration="months", event="left", by=["team"])

    def applicants(self):
        design = {"sample_sizes": [100, 300], "splits": [0.5], "selection_ratios": [0.25]}
        return self._run("simulation", applicants(), target="tenure", replications=20, **design)

    def tenure_reached(self):
        options = {"event": "left", "horizon": 24, "order": 2, "permutations": 39}
        return self._run("transmission", staff(800), target="months", **options)

    def predict_panel(self):
        later = cases.with_exit_rows(450, 9, seed=0).query("year >= 2023")
        return self._run("predict", later, model=self.panel())

    def predict_transmission(self):
        model = self.transmission()
        data = pd.read_csv(self._folder / "transmission" / "data.csv")
        return self._run("predict", data.drop(columns="tenure").head(300), model=model)

    def selector(self):
        frame = applicants()
        fitted = TransmissionSelector(order=2, holdout=0, n_jobs=1)
        fitted.fit(frame.drop(columns="tenure"), frame["tenure"])
        return {"subsets": fitted.subsets_, "features": fitted.features_}

    def retention_model(self):
        X, y = staff().drop(columns=["months", "left"]), staff()[["months", "left"]]
        stay = RetentionModel(n_jobs=1).fit(X, y).predict_stay(X, served=y["months"])
        return {"stay": pd.DataFrame(stay).add_prefix("stay_")}


NAMES = [name for name in vars(Cases) if not name.startswith("_")]


def as_files(jobs, name):
    results = getattr(jobs, name)()
    tables = dict(results)
    if left_out := getattr(results, "summary", {}).get("left_out"):
        tables["left_out"] = pd.DataFrame(left_out.items(), columns=["column", "why"])
    return {
        f"{name}/{table}.csv": frame.to_csv(index=False, float_format="%.10g")
        for table, frame in tables.items()
    }


def stored(name):
    with zipfile.ZipFile(GOLDEN) as golden:
        files = [file for file in golden.namelist() if file.startswith(f"{name}/")]
        return {file: golden.read(file).decode() for file in files}


def differences(file, found, expected):
    """For each column that differs: the gap, and the most that is allowed."""
    found, expected = (pd.read_csv(io.StringIO(text)) for text in (found, expected))
    if found.shape != expected.shape or list(found) != list(expected):
        return {"shape": (1, 0)}
    case, table = file.removesuffix(".csv").split("/")
    tolerance = EXACT if table in COUNTED else TOLERANCES.get(case, HAZARDS)
    gaps = {}
    for name, column in expected.items():
        is_same = (found[name] == column) | (found[name].isna() & column.isna())
        if is_same.all():
            continue
        if pd.api.types.is_any_real_numeric_dtype(column):
            gap = (found[name] - column).abs().where(~is_same, 0).fillna(np.inf).max()
            gaps[name] = (gap / max(column.abs().max(), 1), tolerance)
        else:
            is_ranked = name in RANKED and tolerance >= HAZARDS
            gaps[name] = (1 - is_same.mean(), 1 - LEAST_AGREEMENT if is_ranked else 0)
    return gaps


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    return Cases(tmp_path_factory.mktemp("golden"))


@pytest.mark.parametrize("name", NAMES)
def test_the_tables_are_the_golden_ones(jobs, name):
    found, expected = as_files(jobs, name), stored(name)
    assert set(found) == set(expected)
    beyond = {
        (file, column): gap
        for file in expected
        for column, (gap, allowed) in differences(file, found[file], expected[file]).items()
        if gap > allowed
    }
    assert not beyond


def rewrite():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MUSTER_HOME"] = folder
        jobs = Cases(Path(folder))
        files = {file: text for name in NAMES for file, text in as_files(jobs, name).items()}
    before = {file: text for name in NAMES for file, text in stored(name).items()}
    for file in sorted(files.keys() | before.keys()):
        if file not in files or file not in before:
            print("changed:", file, "is new" if file in files else "is gone")
        elif gaps := differences(file, files[file], before[file]):
            print("changed:", file, {name: f"{gap:.2g}" for name, (gap, _) in gaps.items()})
    with zipfile.ZipFile(GOLDEN, "w") as golden:
        for file, text in files.items():
            golden.writestr(zipfile.ZipInfo(file), text, zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    rewrite()
