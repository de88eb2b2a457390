"""The saved model against an elastic net, LightGBM and a random forest, on real data.

    python -m benchmarks.transmission_models FOLDER

Each data set is split here. Muster's job gets the first part, and `predict` scores the second. The
peers are fitted to the same rows and to the columns that the job searched, and their scores are
kept in the folder. docs/transmission-model.md says where the files come from.
"""

import argparse
import json
import tempfile
import time
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .transmission_study import run  # first, since it sets the number of threads

# isort: split
import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import ElasticNetCV, LogisticRegressionCV
from sklearn.metrics import roc_auc_score

_SMALL, _MOST_TO_TRAIN, _SHARE_TO_TRAIN = 500, 3000, 0.75
# The shuffles have no say in the model, and nor do these sets' higher orders.
_SEARCH: dict[str, Any] = {"permutations": 0, "order": 3}


@dataclass(frozen=True)
class RealSet:
    file: str
    target: str
    yes: Any = None  # for a yes/no outcome
    dropped: list[str] = field(default_factory=list)  # ids, and columns that follow the outcome
    is_set_aside: bool = False  # no choice of method or constant has looked at it


SETS = [
    RealSet("law.csv.gz", "pass_bar", 1),
    RealSet("student_grades.csv", "G2"),
    RealSet("managers.csv", "performance_group", "Top", ["employee_id"]),
    RealSet("spi.csv", "health"),
    RealSet("saudi_attrition.csv", "Attrition", "Yes", ["ID"]),
    RealSet("ibm_emp_attrition.csv", "Attrition", "Yes", ["EmployeeNumber"]),
    RealSet("credit_data.csv", "Status", "bad"),
    RealSet("wage2.csv", "lwage", dropped=["wage"]),
    RealSet("gpa2.csv", "colgpa", is_set_aside=True),
    RealSet("CollegeDistance.csv", "education", is_set_aside=True),
    RealSet("HMDA.csv", "deny", "yes", is_set_aside=True),
    RealSet("bfi.csv", "education", is_set_aside=True),
    RealSet("mlc_churn.csv", "churn", "yes", is_set_aside=True),
]


def read(folder: Path, real: RealSet) -> pd.DataFrame:
    """With the target as the number `y`."""
    frame = pd.read_csv(folder / real.file, skipinitialspace=True).drop(columns=real.dropped)
    frame = frame.rename(columns=str.strip).dropna(subset=real.target)
    frame = frame.map(lambda cell: cell.strip() if isinstance(cell, str) else cell)
    target = frame.pop(real.target)
    return frame.assign(y=target if real.yes is None else (target == real.yes).astype(int))


def split(frame: pd.DataFrame, rows: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    shuffled = frame.sample(frac=1, random_state=seed).reset_index(drop=True)
    return shuffled.iloc[:rows], shuffled.iloc[rows:]


def training_sizes(count: int) -> list[int]:
    most = min(round(_SHARE_TO_TRAIN * count), _MOST_TO_TRAIN)
    return [_SMALL, most] if most > 2 * _SMALL else [min(most, _SMALL)]


def measure(actual: Any, predicted: Any) -> float:
    if actual.nunique() == 2:
        return float(roc_auc_score(actual, predicted))
    return float(np.corrcoef(actual, predicted)[0, 1])


def peers(training: pd.DataFrame, test: pd.DataFrame, columns: list[str]) -> dict[str, float]:
    both = pd.concat([training, test]).loc[:, columns]
    blanks = both.loc[:, both.isna().any()].isna().add_prefix("no ")
    table = pd.get_dummies(both).join(blanks).astype(float)
    seen = table.iloc[: len(training)]
    x = ((table - seen.mean()) / seen.std().replace(0, 1)).fillna(0).to_numpy()
    is_yes_no = training["y"].nunique() == 2
    boosting: dict[str, Any] = {"n_estimators": 200, "learning_rate": 0.03, "num_leaves": 15}
    boosting |= {"colsample_bytree": 0.7, "n_jobs": 1, "verbose": -1}
    forest: dict[str, Any] = {"n_estimators": 200, "min_samples_leaf": 5, "random_state": 0}
    if is_yes_no:
        net: dict[str, Any] = {"solver": "saga", "l1_ratios": [0.5], "scoring": "neg_log_loss"}
        net |= {"Cs": np.logspace(-2, 0.5, 6), "tol": 1e-3, "random_state": 0}
        models = {
            "elastic net": LogisticRegressionCV(**net),
            "LightGBM": LGBMClassifier(**boosting),
            "forest": RandomForestClassifier(**forest),
        }
    else:
        models = {
            "elastic net": ElasticNetCV(l1_ratio=0.5, alphas=30),
            "LightGBM": LGBMRegressor(**boosting),
            "forest": RandomForestRegressor(max_features=1 / 3, **forest),
        }
    scores, rest = {}, x[len(training) :]
    for name, model in models.items():
        with warnings.catch_warnings(action="ignore"):
            model.fit(x[: len(training)], training["y"])
            predicted = model.predict_proba(rest)[:, 1] if is_yes_no else model.predict(rest)
        scores[name] = measure(test["y"], predicted)
    return scores


def compare(folder: Path, real: RealSet, repeats: int) -> list[dict[str, Any]]:
    frame, rows = read(folder, real), []
    kept = folder / "peers.json"
    known = json.loads(kept.read_text()) if kept.exists() else {}
    for size in training_sizes(len(frame)):
        for seed in range(repeats):
            training, test = split(frame, size, seed)
            start = time.process_time()
            job = run(training, target="y", seed=seed, **_SEARCH)
            seconds = time.process_time() - start
            with tempfile.TemporaryDirectory() as saved:
                job.save(Path(saved))
                forecast = run(test.drop(columns="y"), kind="predict", model=saved)["forecast"]
            columns = [each for each in frame if each in set(job["features"]["feature"])]
            name = json.dumps([real.file, size, seed, columns])
            if name not in known:
                known[name] = peers(training, test, columns)
                kept.write_text(json.dumps(known))
            row = {"set aside": real.is_set_aside, "file": real.file, "rows": size}
            row |= {"Muster": measure(test["y"], forecast["prediction"]), **known[name]}
            rows.append(row | {"reported": job.summary["holdout_score"], "seconds": seconds})
            print(seed, job.summary.get("model"), rows[-1], flush=True)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--files", nargs="+", default=[real.file for real in SETS])
    given = parser.parse_args()
    chosen = [real for real in SETS if real.file in given.files]
    frame = pd.DataFrame(
        [row for real in chosen for row in compare(given.folder, real, given.repeats)]
    )
    means = frame.groupby(["set aside", "file", "rows"]).mean()
    for table in (means, means.groupby("set aside").mean(), means.mean()):
        print(pd.DataFrame(table).round(4).to_string(), end="\n\n")


if __name__ == "__main__":
    main()
