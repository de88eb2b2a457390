"""Times the preparing of a job history with two joins, against the same reshaping in pandas.

    python -m benchmarks.records                    300,000 people and 3 million rows
    python -m benchmarks.records --people 30000

Each side runs in a process of its own, from CSV files, and imports are not timed. Reshaping gives a
row for each person and period, with the job then in force, the latest rating and survey, and the
time until the exit; the two sides must agree on those. A whole `prepare` also stores the input,
judges every column, encodes the features with their histories, and stores the study.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from muster.shared.specs.base import Spec
from muster.shared.specs.parsing import parse_spec
from muster.shared.store.parts import pack_tables
from muster.workers.histories import histories_of, read_export, with_joins

from .measure import Row, print_table, timed
from .reading import Cost, compared

TODAY, YEARS, STEP, JOBS_A_YEAR = np.datetime64("2024-12-31"), 10, "quarter", 2.75
OPTIONS = {"id": "employee", "start": "from", "end": "to", "step": STEP, "leave": "none"}
JOINS = {"ratings.csv": "rated", "surveys.csv": "answered"}


def write_records(folder: Path, people: int) -> None:
    rng = np.random.default_rng(0)
    hired = rng.integers(1, 365 * YEARS, people)  # days before the day after TODAY
    served = np.minimum(30 + rng.exponential(365 / 0.15, people), hired).astype(int)
    ids = np.char.add("E", np.char.zfill(rng.permutation(people).astype(str), 7))

    def events(a_year: float) -> pd.DataFrame:
        """On distinct days within each person's service, in order."""
        person = np.repeat(np.arange(people), rng.poisson(served * a_year / 365))
        day = rng.integers(served[person].clip(1))
        return pd.DataFrame({"person": person, "day": day}).drop_duplicates()

    def dated(frame: pd.DataFrame) -> np.ndarray:
        return TODAY + 1 - hired[frame["person"]] + frame["day"].to_numpy()

    firsts = pd.DataFrame({"person": np.arange(people), "day": 0})
    jobs = pd.concat([firsts, events(JOBS_A_YEAR)]).drop_duplicates().sort_values(["person", "day"])
    person, size = jobs["person"].to_numpy(), len(jobs)
    is_last = np.append(person[1:] != person[:-1], True)
    ends = TODAY + 1 - hired[person] + np.where(is_last, served[person], np.roll(jobs["day"], -1))
    history = {
        "employee": ids[person],
        "from": dated(jobs),
        "to": np.where(is_last & (served == hired)[person], np.datetime64("NaT"), ends),
        "department": np.char.add("unit ", rng.integers(40, size=size).astype(str)),
        "site": rng.choice(["north", "south", "east", "west"], people)[person],
        "grade": rng.integers(1, 6, people)[person] + jobs["day"].to_numpy() // 900,
        "pay": (rng.lognormal(10.7, 0.3, people)[person] + 3 * jobs["day"].to_numpy()).round(),
        "hours": rng.choice([20, 32, 40], size),
    }
    pd.DataFrame(history).to_csv(folder / "history.csv", index=False)
    for (name, date), a_year in zip(JOINS.items(), (1, 0.7), strict=True):
        rows = events(a_year)
        scores = ["rating"] if name == "ratings.csv" else ["engagement", "workload"]
        columns = {score: rng.integers(1, 6, len(rows)) for score in scores}
        frame = pd.DataFrame({"employee": ids[rows["person"]], date: dated(rows), **columns})
        frame.to_csv(folder / name, index=False)
    with (folder / "input").open("wb") as file:  # as submission stores them
        file.writelines(pack_tables(_spec(folder).inputs()["data"]))
    print(json.dumps(size))


def with_pandas(folder: Path) -> list[float]:
    """As an analyst who knows pandas well would: no loop over people, and ids coded once."""
    jobs = pd.read_csv(folder / "history.csv", parse_dates=["from", "to"])
    jobs["person"], ids = pd.factorize(jobs["employee"])
    jobs = jobs.sort_values(["person", "from"], ignore_index=True)
    is_new = ~(jobs["from"] <= jobs.groupby("person")["to"].shift() + pd.Timedelta(days=4))
    spell = is_new.cumsum()
    jobs["exit"] = jobs["to"].fillna(pd.Timestamp("2200-01-01")).groupby(spell).transform("last")

    periods = pd.date_range(jobs["from"].min(), str(TODAY), freq="QE")
    first = periods.searchsorted(jobs["from"])
    count = periods.searchsorted(jobs["to"].fillna(pd.Timestamp("2200-01-01"))) - first
    panel = jobs.assign(period=first).loc[jobs.index.repeat(count)]
    panel["period"] += panel.groupby(level=0).cumcount()
    panel["date"] = periods[panel["period"]]
    gone = periods.searchsorted(panel["exit"])
    panel["exited"] = gone < len(periods)
    panel["time"] = gone.clip(max=len(periods) - 1) - panel["period"]

    panel = panel.sort_values("date", kind="stable")
    for name, date in JOINS.items():
        table = pd.read_csv(folder / name, parse_dates=[date])
        table["person"] = ids.get_indexer(table.pop("employee"))
        table = table.sort_values(date)
        panel = pd.merge_asof(panel, table, left_on="date", right_on=date, by="person")
    panel = panel.sort_values(["person", "date"], ignore_index=True)
    return [len(panel), *(panel[name].sum() for name in ("exited", "time", *_CHECKED))]


_CHECKED = ("pay", "grade", "hours", "rating", "engagement", "workload")


def with_muster(folder: Path) -> list[float]:
    spec = _spec(folder)
    table = read_export(folder / "input", spec)
    table, histories = with_joins(table, histories_of(table, spec))
    spells = histories.spells
    panel = {name: table[name].numbers()[spells.row] for name in _CHECKED}
    panel |= {name: table[name].groups().codes[spells.row] for name in ("department", "site")}
    sums = [np.nansum(panel[name]) for name in _CHECKED]
    return [len(spells), spells.exited.sum(), spells.time.sum(), *sums]


def whole_prepare(folder: Path) -> list[float]:
    from muster.scheduler import Client
    from muster.shared.work import Run, Task
    from muster.workers.runtime.context import Host
    from muster.workers.runtime.execute import Executor

    client = Client(home=folder / "home")
    job = client.submit_spec(_spec(folder))
    Executor(client.store, Host("local", lambda _: None)).execute(Task(Run(job.id, 1), 0, 0))
    if client.store.job(job.id).work.position().stage == 0:
        raise RuntimeError(f"prepare did not finish: {job.status().error}")
    job.delete()
    return []


def _spec(folder: Path) -> Spec:
    options = {"data": "history.csv", "join": list(JOINS), "observed_from": "2000", **OPTIONS}
    return parse_spec("survival", options, folder=folder)


SIDES = {"pandas": with_pandas, "muster": with_muster, "prepare": whole_prepare}


def child(side: str, folder: Path) -> None:
    sums, *seconds = timed(lambda: SIDES[side](folder))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6
    print(json.dumps({"sums": list(map(float, sums)), "cost": [*seconds, megabytes]}))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.records", description=__doc__)
    parser.add_argument("--people", type=int, default=300_000)
    parser.add_argument("--runs", type=int, default=1, help="the best of so many counts")
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.child:
        side, folder = given.child[0], Path(given.child[1])
        return write_records(folder, given.people) if side == "write" else child(side, folder)

    with tempfile.TemporaryDirectory() as folder:

        def run(side: str) -> Any:
            command = ["-m", "benchmarks.records", f"--people={given.people}", "--child", side]
            return json.loads(subprocess.check_output([sys.executable, *command, folder]))

        rows = run("write")
        rounds = [{side: run(side) for side in SIDES} for _ in range(given.runs)]
    if rounds[0]["pandas"]["sums"] != rounds[0]["muster"]["sums"]:
        raise RuntimeError(f"the two sides disagree: {rounds[0]}")
    theirs, ours, whole = (
        Cost(*map(min, zip(*(each[side]["cost"] for each in rounds), strict=True)))
        for side in SIDES
    )
    periods = int(rounds[0]["muster"]["sums"][0])
    what = f"Reshape {given.people:,} people's {rows:,} rows and two joins into {periods:,}"
    spent = f"{whole.seconds:.1f} s ({whole.cpu_seconds:.1f} s of CPU), {whole.megabytes:,.0f} MB"
    return print_table(
        [
            compared(what, "pandas", theirs.seconds, ours.seconds, "s", "2×"),
            compared("The same, CPU time", "pandas", theirs.cpu_seconds, ours.cpu_seconds, "s", ""),
            compared("The same, peak memory", "pandas", theirs.megabytes, ours.megabytes, "MB", ""),
            Row("The whole of prepare", "", "", spent, None, "30 s, 4 GB"),
        ]
    )


if __name__ == "__main__":
    main()
