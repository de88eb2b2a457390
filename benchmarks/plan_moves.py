"""The log loss of future groups: states.csv against a Markov chain and FIFE, on two public panels.

Each method sees the records up to an origin, and is scored on the three years after it.
"""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from tests.harness import run_in_process

from .measure import Row

HORIZONS = 3
_FLOOR = 1e-4  # on every method's chances, since none can foresee a group that is yet to open
_MOST_GROUPS, _FEWEST_PEOPLE = 20, 5
_MFG = "EmployeeID STATUS_YEAR age length_of_service city_name department_name job_title"
# The group columns and the origins.
CASES = {
    "payroll": (["bargaining_group_title", "position_title", "position_type"], [2015, 2018, 2021]),
    "MFG": (["department_name"], [2010, 2012]),
}


def read_panel(name: str, folder: Path) -> pd.DataFrame:
    if name == "payroll":
        return pd.read_csv(folder / "panel_payroll.csv.gz")
    rows = pd.read_excel(folder / "MFG10YearTerminationData.xlsx", engine="calamine")
    return rows.loc[rows["STATUS"] == "ACTIVE", _MFG.split()].drop_duplicates(_MFG.split()[:2])


def markov_chain(known: pd.DataFrame) -> pd.DataFrame:
    """Powers of the matrix of one-year transitions, of which leaving is one."""
    person, period = known.columns[:2]
    wide = known.pivot(index=person, columns=period, values="group")
    pairs = pd.DataFrame({"a": wide.values[:, :-1].ravel(), "b": wide.values[:, 1:].ravel()})
    pairs, labels = pairs.dropna(subset="a"), sorted(known["group"].unique())
    counts = pd.crosstab(pairs["a"], pairs["b"]).reindex(index=labels, columns=labels).fillna(0)
    watched = pairs["a"].value_counts().reindex(labels, fill_value=0).to_numpy()[:, None]
    matrix = np.where(watched > 0, counts / watched.clip(min=1), np.eye(len(labels)))
    today, frames = wide.iloc[:, -1].dropna(), []
    for horizon in range(1, HORIZONS + 1):
        ahead = pd.DataFrame(np.linalg.matrix_power(matrix, horizon), labels, labels).loc[today]
        ahead = ahead.assign(id=today.index, horizon=horizon)
        frames.append(ahead.melt(["id", "horizon"], var_name="group", value_name="chance"))
    return pd.concat(frames)


def losses(states: pd.DataFrame, truth: pd.DataFrame) -> tuple[float, float]:
    """Of the group given that the person stayed, and of the group with `gone` as one more."""
    states, truth = (  # Muster closes up double spaces.
        each.astype({"id": str}).replace({"group": r"\s+"}, " ", regex=True)
        for each in (states, truth)
    )
    stay = states.groupby(["id", "horizon"])["chance"].sum().rename("stay").reset_index()
    scored = truth.merge(stay, how="left").merge(states, how="left").fillna({"chance": 0})
    there = scored["group"].notna()
    given = (scored["chance"] / scored["stay"])[there].fillna(0)
    either = scored["chance"].where(there, 1 - scored["stay"])
    return tuple(float(-np.log(each.clip(_FLOOR, 1)).mean()) for each in (given, either))


def contest(panel: pd.DataFrame, column: str, origin: int, fife: str | None, cached: Path) -> dict:
    person, period = panel.columns[:2]
    sizes = panel.loc[panel[period] == origin, column].value_counts()
    kept = sizes.index[sizes >= _FEWEST_PEOPLE][: _MOST_GROUPS - 1]
    if 0 < sizes.drop(kept).sum() + panel.loc[panel[period] == origin, column].isna().sum() < 5:
        kept = kept[:-1]  # or the plan would pool `other` under a name of its own
    panel = panel.assign(group=panel[column].where(panel[column].isin(kept), "other"))
    known = panel.loc[panel[period] <= origin]
    wide = panel.pivot(index=person, columns=period, values="group").dropna(subset=origin)
    ahead = wide.loc[:, origin + 1 : origin + HORIZONS].set_axis(range(1, HORIZONS + 1), axis=1)
    ahead = ahead.where(ahead.notna().cummin(axis=1))  # Whoever has once gone has left.
    truth = ahead.reset_index(names="id").melt("id", var_name="horizon", value_name="group")
    truth = truth.astype({"horizon": int})

    with tempfile.TemporaryDirectory() as folder:
        options = {"id": person, "period": period, "group": "group", "horizons": HORIZONS}
        plan = run_in_process(Path(folder), "plan", known, **options, futures=20, leave="none")
        found = {"Muster": plan["states"], "Markov chain": markov_chain(known)}
        if fife and not cached.exists():
            known.to_csv(path := Path(folder, "known.csv"), index=False)
            command = [
                fife,
                Path(__file__).with_name("plan_fife.py"),
                path,
                "group",
                HORIZONS,
                cached,
            ]
            subprocess.run(list(map(str, command)), check=True, capture_output=True)
    if cached.exists():
        found["FIFE"] = pd.read_csv(cached)
    return {name: losses(states, truth) for name, states in found.items()}


def moves_rows(data: Path, fife: str | None, cache: Path) -> Iterator[Row]:
    for name, (columns, origins) in CASES.items():
        panel = read_panel(name, data)
        for column in columns:
            found = [
                contest(panel, column, origin, fife, cache / f"fife-{column}-{origin}.csv")
                for origin in origins
            ]
            means = {
                method: np.mean([each[method] for each in found], axis=0) for method in found[0]
            }
            ours = means.pop("Muster")
            for place, what in enumerate(["given staying", "with leaving"]):
                for peer, theirs in means.items():
                    ratio = theirs[place] / ours[place] if ours[place] > 1e-6 else None
                    figures = f"{theirs[place]:.4f}", f"{ours[place]:.4f}"
                    yield Row(f"{name}, {column}, {what}", peer, *figures, ratio, "above 1×")
