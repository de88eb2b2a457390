"""Next period's leavers on four public panels, from each of their last origins, against peers.

    python -m benchmarks.survival_ahead --data FOLDER [--fife PYTHON] [--cache FOLDER]

Every rival gets the same rows and columns, cut at the origin. The folder holds the panels of
`survival_accuracy` and MFG10YearTerminationData.xlsx. With `--cache`, the peers run only once.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from tests.harness import run_in_process

PANELS = ["nba", "congress", "payroll", "mfg"]
_MFG_KEYS = ["EmployeeID", "STATUS_YEAR"]
_MFG_LEAKS = ["STATUS", "termreason_desc", "termtype_desc", "recorddate_key", "terminationdate_key"]
_TUNING_PERIODS = 2
_LEAVES, _LEAF_ROWS, _PENALTIES = (4, 12, 31), (20, 100), (1.0, 30.0)


def read_panel(folder: Path, name: str) -> pd.DataFrame:
    """The first column is the person, and the second the period."""
    if name != "mfg":
        return pd.read_csv(folder / f"panel_{name}.csv.gz")
    rows = pd.read_excel(folder / "MFG10YearTerminationData.xlsx", engine="calamine")
    rows = rows.query("STATUS == 'ACTIVE'").drop(columns=_MFG_LEAKS).drop_duplicates(_MFG_KEYS)
    return rows.set_index(_MFG_KEYS).reset_index()


def leaves_next(panel: pd.DataFrame) -> np.ndarray:
    keys = pd.MultiIndex.from_frame(panel.iloc[:, :2])
    return ~pd.MultiIndex.from_arrays([panel.iloc[:, 0], panel.iloc[:, 1] + 1]).isin(keys)


def tuned_lightgbm(known: pd.DataFrame) -> pd.Series:
    """The best of twelve settings, stopped on the last periods with an outcome, and refitted."""
    x, period = known.iloc[:, 1:].copy(), known.iloc[:, 1]
    for name in x.select_dtypes(exclude="number"):
        dates = pd.to_datetime(x[name], format="ISO8601", errors="coerce")
        is_date = dates.notna().all()
        x[name] = (dates - dates.min()).dt.days if is_date else x[name].astype("category")
    y, is_now = leaves_next(known), period == period.max()
    is_recent = ~is_now & (period >= period.max() - _TUNING_PERIODS)

    def rows(marked: pd.Series) -> lightgbm.Dataset:
        return lightgbm.Dataset(x[marked], y[marked])

    trials = []
    for leaves, leaf_rows, penalty in product(_LEAVES, _LEAF_ROWS, _PENALTIES):
        settings = {"num_leaves": leaves, "min_data_in_leaf": leaf_rows, "lambda_l2": penalty}
        settings |= {"objective": "binary", "learning_rate": 0.05, "feature_fraction": 0.8}
        settings |= {"num_threads": 1, "verbosity": -1, "seed": 0}
        stop = lightgbm.early_stopping(30, verbose=False)
        training = rows(~is_now & ~is_recent)
        model = lightgbm.train(settings, training, 1000, [rows(is_recent)], callbacks=[stop])
        loss = model.best_score["valid_0"]["binary_logloss"]
        trials.append((loss, model.best_iteration, settings))
    _, rounds, settings = min(trials, key=lambda trial: trial[0])
    risk = lightgbm.train(settings, rows(~is_now), rounds).predict(x[is_now])
    return pd.Series(np.asarray(risk), known.iloc[:, 0][is_now])


def fife(python: str, known: pd.DataFrame) -> pd.Series:
    with tempfile.TemporaryDirectory() as folder:
        data, out = Path(folder, "panel.csv"), Path(folder, "risk.csv")
        known.to_csv(data, index=False)
        script = Path(__file__).with_name("survival_fife_ahead.py")
        subprocess.run([python, "-I", script, data, out], check=True, capture_output=True)
        return pd.read_csv(out, index_col="id")["risk"]


def cached(path: Path, peer: Callable[[pd.DataFrame], pd.Series], known: pd.DataFrame) -> pd.Series:
    if not path.exists():
        peer(known).rename("risk").rename_axis("id").to_csv(path)
    return pd.read_csv(path, index_col="id")["risk"]


def muster(known: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Each current person's risk, and the first row of headcount.csv."""
    person, period = known.columns[:2]
    with tempfile.TemporaryDirectory() as home:
        results = run_in_process(home, "survival", known, id=person, period=period, include="*")
        forecast, total = results["forecast"], results["headcount"].iloc[0]
    return pd.Series(1 - forecast["stay_1"].to_numpy(), known[person].iloc[forecast["row"]]), total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder of the four files")
    parser.add_argument("--fife", metavar="PYTHON", help="the interpreter of FIFE's environment")
    parser.add_argument("--cache", type=Path, help="folder that keeps the peers' forecasts")
    parser.add_argument("--origins", type=int, default=6)
    parser.add_argument("--only", nargs="+", choices=PANELS, default=PANELS)
    given = parser.parse_args()
    peers = {"LightGBM": tuned_lightgbm} | (
        {"FIFE": partial(fife, given.fife)} if given.fife else {}
    )
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in given.only:
            panel = read_panel(given.data, name)
            period, leaves = panel.iloc[:, 1], leaves_next(panel)
            for origin in range(period.max() - given.origins, period.max()):
                known = panel.loc[period <= origin].reset_index(drop=True)
                left = pd.Series(leaves, panel.iloc[:, 0])[(period == origin).to_numpy()]
                own, total = muster(known)
                risks = {"Muster": own} | {
                    peer: cached(
                        Path(given.cache or scratch, f"{name}-{origin}-{peer}"), run, known
                    )
                    for peer, run in peers.items()
                }
                row = {"panel": name, "origin": origin, "actual": left.sum()}
                row |= {"expected": total.leavers, "low": total.current - total.high}
                row |= {"high": total.current - total.low}
                row |= {"last rate": leaves[period == origin - 1].mean() * len(left)}
                rows.append(row | {k: roc_auc_score(left, v[left.index]) for k, v in risks.items()})
                print(*(f"{key} {value}" for key, value in rows[-1].items()), sep=", ", flush=True)
    _summarise(pd.DataFrame(rows), ["Muster", *peers])


def _summarise(found: pd.DataFrame, models: list[str]) -> None:
    actual = found["actual"]
    found = found.assign(
        miss=(found["expected"] / actual - 1).abs(),
        last_rate_miss=(found["last rate"] / actual - 1).abs(),
        held=actual.between(found["low"], found["high"]),
        width=(found["high"] - found["low"]) / actual,
    )
    how = dict.fromkeys([*models, "miss", "last_rate_miss"], "mean")
    both = pd.concat([found, found.assign(panel="all")]).groupby("panel", sort=False)
    print(both.agg(how | {"held": "sum", "width": "median"}).round(3).to_string())


if __name__ == "__main__":
    main()
