"""The transmission job's error rate on noise, and its power where interactions matter.

    python -m benchmarks.transmission_study noise
    python -m benchmarks.transmission_study planted
    python -m benchmarks.transmission_study madelon --data FILE

Madelon's file has its 2,600 labelled rows, with the class in the column `y`.
"""

import argparse
import contextlib
import io
import os
import tempfile
from pathlib import Path
from typing import Any

from muster.shared.settings import SINGLE_THREADED

os.environ.update(SINGLE_THREADED)  # as on a worker; set before any numerics are imported

import numpy as np
import pandas as pd

from muster.scheduler.results import Results
from muster.workers.kinds.transmission.example import applications
from tests.harness import run_in_process


def run(data: pd.DataFrame | Path, kind: str = "transmission", **options: Any) -> Results:
    with tempfile.TemporaryDirectory() as home, contextlib.redirect_stdout(io.StringIO()):
        return run_in_process(Path(home), kind, data, **options)


def noise(tables: int) -> None:
    """Related features of 2 to 8 skewed states, and a target that has nothing to do with them."""
    survives = supported = 0
    for seed in range(tables):
        rng = np.random.default_rng(seed)
        answers = rng.normal(size=(400, 1)) + rng.normal(size=(400, 12))
        columns = [
            np.digitize(each, np.sort(rng.normal(size=1 + n % 7)))
            for n, each in enumerate(answers.T)
        ]
        frame = pd.DataFrame(np.column_stack(columns)).add_prefix("q")
        frame["y"] = rng.exponential(size=400) if seed % 2 else rng.random(400) < 0.3
        results = run(
            frame, target="y", order=2, keep=10, bins=8, sizes=[2], cv_repeats=0, seed=seed
        )
        survives += results.summary["surviving_subsets"] > 0
        supported += bool(results.summary["findings"])
    print(f"Of {tables} noise tables, {survives} have a subset with p_familywise ≤ .05,")
    print(f"and {supported} have a supported finding.")


def planted(tables: int) -> None:
    scores = []
    for seed in range(tables):
        made = applications(seed=seed)
        results = run(made.frame, target="tenure")
        truth = {" + ".join(each) for each in made.interactions}
        found = {each for each in results.summary["findings"] if " + " in each}
        counts = {"planted": len(truth), "found": len(truth & found), "false": len(found - truth)}
        scores.append({**counts, **_scores(results)})
    _show(scores)


def madelon(file: Path, splits: int) -> None:
    _show([_scores(run(file, target="y", seed=seed)) for seed in range(splits)])


def _scores(results: Results) -> dict[str, float]:
    models = results["models"].set_index("method")
    return {"size": models["features"].iloc[0], **models["holdout_score"].to_dict()}


def _show(rows: list[dict[str, float]]) -> None:
    frame = pd.DataFrame(rows)
    frame.loc["mean"] = frame.mean()
    print(frame.round(3).to_string(), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["noise", "planted", "madelon"])
    parser.add_argument("--data", type=Path, default=Path())
    parser.add_argument("--repeats", type=int, help="default: 200 for noise, else 5")
    arguments = parser.parse_args()
    if arguments.study == "noise":
        noise(arguments.repeats or 200)
    elif arguments.study == "planted":
        planted(arguments.repeats or 5)
    else:
        madelon(arguments.data, arguments.repeats or 5)
