"""One true workforce, and the ways in which HR systems write it out."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

TODAY = pd.Timestamp("2024-12-31")
MONTH_ENDS = pd.date_range("2019-01-31", TODAY, freq="ME")
YEARLY_RATE = 0.15
STATUSES = [("Active", "Terminated"), ("aktiv", "ausgetreten"), ("töissä", "eronnut"), ("A", "T")]


def days(count):
    return pd.to_timedelta(count, "D")


def true_spells(size=300, seed=0):
    """Every spell spans a month's end. A few people come back once, over a year after leaving."""
    rng = np.random.default_rng(seed)
    rows = [("P0", TODAY, pd.NaT)]
    for person in range(1, size):
        start = TODAY - days(rng.integers(1, 2150))
        for _ in range(2):
            end = start + days(40 + int(rng.exponential(365 / YEARLY_RATE)))
            rows.append((f"P{person}", start, end if end < TODAY else pd.NaT))
            start = end + days(rng.integers(420, 600))
            if start >= TODAY or rng.random() > 0.25:
                break
    spells = pd.DataFrame(rows, columns=["who", "start", "end"])
    return spells.assign(team=rng.choice(["a", "b", "c"], len(spells)))


@dataclass
class Export:
    frame: pd.DataFrame
    options: dict
    truths: dict = field(default_factory=dict)  # the right answers, should there be questions
    slack: int = 0  # exits that the export leaves in doubt
    joins: dict = field(default_factory=dict)  # further frames, by the name of each one's file


def with_status(frame, rng):
    there, gone = STATUSES[rng.integers(len(STATUSES))]
    return frame.assign(tila=np.where(frame["end"].isna(), there, gone)), there, gone


def written(frame, rng):
    """Shuffled, with dates in one of several forms, and one of several ways to say "no end"."""
    form = str(rng.choice(["%Y-%m-%d", "%d.%m.%Y", "%Y-%m-%d-08:00", "%d %b %Y"]))
    frame = frame.sample(frac=1, random_state=rng).reset_index(drop=True)
    if "end" in frame and rng.random() < 0.5:
        frame["end"] = frame["end"].fillna(
            pd.Timestamp(str(rng.choice(["1970-01-01", "1900-01-01"])))
        )
    dates = frame.select_dtypes("datetime")
    return frame.assign(**{name: dates[name].dt.strftime(form) for name in dates})


def spell_rows(spells, rng):
    frame, there, _ = with_status(spells, rng)
    truths = {"undated_exits": "left", "old_ends": "rehired", "rehire_date": "back"}
    is_back = frame.duplicated("who") & frame["end"].isna()
    back, first = frame.index[is_back], frame.index[is_back] - 1
    once = frame[~frame.duplicated("who", keep=False)]
    match rng.integers(4):
        case 1:
            frame.loc[back, "start"] = frame.loc[first, "start"].to_numpy()
        case 2:
            frame.loc[first, "tila"] = there
            frame = frame.drop(back)
        case 3:
            frame["back"] = pd.Series(frame.loc[back, "start"].to_numpy(), first)
            frame.loc[first, "tila"] = there
            frame = frame.drop(back)
    if rng.random() < 0.5:
        frame.loc[once.dropna().index[:5], "end"] = pd.NaT
    if rng.random() < 0.5:  # a second system took over some people, a month before the first let go
        moved = once[once["end"].isna() & (once["start"] < "2022")].index[:8]
        newer = frame.loc[moved].assign(start=pd.Timestamp("2023-06-01"))
        frame.loc[moved, "end"] = pd.Timestamp("2023-06-30")
        frame = pd.concat([frame, newer])
    return Export(written(frame, rng), {"start": "start", "end": "end"}, truths)


def true_jobs(spells, rng):
    """Each grade lasts one to two years."""
    rows = []
    for who, start, end, team in spells.itertuples(index=False):
        grade, stop = 1, TODAY if pd.isna(end) else end
        while (change := start + days(rng.integers(365, 730))) < stop - days(90):
            rows.append((who, start, change, team, grade, False))
            start, grade = change, grade + 1
        rows.append((who, start, end, team, grade, True))
    return pd.DataFrame(rows, columns=["who", "start", "end", "team", "grade", "is_last"])


def ratings(spells, rng):
    """Each December, of those who have been there for three months."""
    rated = rosters(spells, pd.date_range("2019-12-15", TODAY, freq=pd.DateOffset(years=1)))
    rated = rated[rated["date"] > rated["start"] + days(90)]
    on = rated["date"] - days(rng.integers(0, 30, len(rated)))
    frame = pd.DataFrame({"who": rated["who"], "on": on, "rating": rng.integers(1, 6, len(on))})
    return frame.reset_index(drop=True)


def from_and_to(spells, rng):
    jobs = true_jobs(spells, rng)
    gap = rng.choice([0, 1, 3], len(jobs))
    if rng.random() < 0.5:
        gap[::10] = 60  # leave
    jobs["end"] -= days(np.where(jobs.pop("is_last"), 0, gap))
    return Export(written(jobs, rng), {"start": "start", "end": "end"}, slack=2 * (60 in gap))


def actions(spells, rng):
    jobs = true_jobs(spells, rng)
    words = [("Hire", "Promotion", "Termination"), ("Alku", "Ylennys", "Loppu")]
    hire, promotion, leaving = words[rng.integers(2)]
    is_last = jobs.pop("is_last")
    exits = jobs[is_last].dropna().assign(start=lambda rows: rows["end"], action=leaving)
    jobs["action"] = np.where(jobs["grade"] == 1, hire, promotion)
    frame = pd.concat([jobs, exits]).sort_values(["who", "start"], ignore_index=True)
    event = {"event": f"action={leaving}"}
    if rng.random() < 0.5:
        options = {str(rng.choice(["start", "period"])): "start", **event}
        return Export(written(frame.drop(columns="end"), rng), options)
    frame["end"] = frame.groupby("who")["start"].shift(-1) - days(1)
    return Export(written(frame, rng), {"start": "start", "end": "end"}, event)


def rosters(spells, dates):
    frame = spells.merge(pd.DataFrame({"date": dates}), how="cross")
    return frame[(frame["start"] <= frame["date"]) & ~(frame["end"] <= frame["date"])]


def monthly(spells, rng):
    frame, truths, slack = rosters(spells, MONTH_ENDS), {}, 0
    if rng.random() < 0.5:
        month = frame.groupby(["who", "start"]).cumcount()
        lasts = frame.groupby(["who", "start"])["date"].transform("size")
        frame = frame[~(month.isin([5, 6]) & (lasts > 9) & frame["who"].str.endswith("7"))]
        slack = 2
    if rng.random() < 0.5:
        there, gone = STATUSES[rng.integers(len(STATUSES))]
        exits = spells.dropna().assign(date=lambda rows: rows["end"] + pd.offsets.MonthEnd(0))
        frame = pd.concat([frame.assign(tila=there), exits.assign(tila=gone)])
        truths, slack = {"event": f"tila={gone}"}, 0
    frame = written(frame.drop(columns=["start", "end"]), rng)
    return Export(frame, {"period": "date"}, truths, slack)


def durations(spells, rng):
    frame, there, gone = with_status(spells, rng)
    months = ((frame["end"].fillna(TODAY) - frame["start"]).dt.days / 30.4375).astype(int)
    frame["months"] = months
    if rng.random() < 0.5:
        frame["months"] = [f"{count // 12} years {count % 12} months" for count in months]
    options, truths = {"duration": "months", "event": f"tila={gone}"}, {}
    if rng.random() < 0.5:
        frame["active"] = (frame.pop("tila") == there).astype(int)
        options["event"], truths = "active", {"event": "active=0"}
    return Export(written(frame.drop(columns=["start", "end"]), rng), options, truths)


def with_exits_apart(spells, rng):
    """A list of hires or of changes, and a table of exits in which some ids match nothing."""
    frame = spells if rng.random() < 0.5 else true_jobs(spells, rng).drop(columns="is_last")
    exits = spells.dropna()[["who", "end"]]
    exits = pd.concat([exits, exits[:3].assign(who=["X1", "X2", "X3"]), exits[:2]])
    if rng.random() < 0.5:
        exits["who"] = exits["who"].str.lower()
    joins = {"exits.csv": written(exits, rng)}
    options = {"start": "start", "end": "end"}
    return Export(written(frame.drop(columns="end"), rng), options, joins=joins)


def as_file(export, folder, rng):
    export.frame.to_csv(folder / "data.csv", sep=str(rng.choice([",", ";", "\t"])), index=False)
    return folder / "data.csv", {}


def as_database(export, folder, rng):
    with closing(sqlite3.connect(folder / "hr.db")) as connection:
        export.frame.to_sql("staff", connection, index=False)
    return f"sqlite:///{folder}/hr.db", {"query": "SELECT * FROM staff"}


def as_folder(export, folder, rng):
    """A monthly export's snapshots, each in a format, order and spelling of its own."""
    (folder := folder / "rosters").mkdir()
    (folder / "Thumbs.db").touch()
    form = str(rng.choice(["staff %Y-%m", "%b %Y", "HC_%d.%m.%Y", "%Y%m%d_export"]))
    dates = pd.to_datetime(export.frame["date"].str[:11].str.rstrip("-"), format="mixed")
    for date, rows in export.frame.drop(columns="date").groupby(dates):
        rows = rows.assign(**{f"note {date.year}": "x"}).sample(frac=1, axis=1, random_state=rng)
        rows = rows.rename(columns=str.upper if date.year < 2022 else str)
        if rng.random() < 0.5:
            rows.to_parquet(folder / f"{date.strftime(form)}.parquet", index=False)
        else:
            rows.to_csv(folder / f"{date.strftime(form)}.csv", index=False)
    return folder, {"period": "file_date"}


SHAPES = [spell_rows, from_and_to, actions, monthly, durations]
