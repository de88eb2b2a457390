"""How often the leak rules drop an honest column or pass a leak, on generated workforces.

    python -m benchmarks.leaks [--seeds 30]

Each workforce is written as dates, as durations, as a yearly panel, as a job history, and as
durations with only two years' leavers. The rules are called directly on three quarters of its
people. docs/leaks.md gives the method and the results.
"""

import argparse
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from muster.shared.errors import UserError
from muster.shared.specs.parsing import parse_spec
from muster.shared.table import table_from_frame
from muster.workers.histories import Layout, read_histories
from muster.workers.histories.leaks import LeakSample

SIZES = (250, 1000, 5000)
FIRST_SEED = 100  # The thresholds were chosen on lower ones.
SHAPES = {
    "dates": {"start": "hired", "end": "gone"},
    "durations": {"duration": "years", "event": "exit"},
    "panel": {"id": "employee", "period": "year"},
    "jobs": {"id": "employee", "start": "since", "end": "until", "step": "quarter"},
    "window": {"duration": "years", "event": "exit", "window": "2"},
}
NOW, PANEL_YEARS = pd.Timestamp("2024-12-31"), 10
Columns = dict[str, Any]


def workforce(size: int, seed: int) -> tuple[pd.DataFrame, Columns, Columns]:
    """People, with years since the hire and of service; their honest columns; and their leaks."""
    rng = np.random.default_rng([size, seed])
    span, rate, shape = rng.uniform(10, 20), rng.uniform(0.05, 0.15), rng.uniform(0.8, 1.2)
    since = span * rng.random(size) ** rng.uniform(1, 1.5)

    def some(share: float) -> np.ndarray:
        return rng.random(size) < share

    def labels(names: str) -> np.ndarray:
        return rng.choice(list(names), size)

    def noise(spread: float) -> np.ndarray:
        return rng.normal(0, spread, size)

    score, is_on_nights, pay, age = noise(1), some(0.2), noise(0.15), rng.uniform(20, 50, size)
    is_new, is_seasonal = (since < 2.5) & some(0.5), some(0.08)
    is_at_closed = (since > 4) & some(0.2)
    risk = np.exp(0.8 * score - 2 * pay + np.log(3) * is_on_nights + np.log(4) * is_new)
    lasts = (rng.exponential(1, size) / risk) ** (1 / shape) / rate
    lasts = np.where(is_seasonal, rng.uniform(0.2, 0.5, size), lasts)
    lasts = np.where(is_at_closed, np.minimum(lasts, since - 4 + rng.uniform(0, 0.1, size)), lasts)
    left, served = lasts < since, np.minimum(lasts, since)
    honest = {
        "noise": noise(1),
        "team, of 30": rng.integers(30, size=size).astype(str).astype(object) + "t",
        "strong score": score,
        "night shift, 3 times the rate": is_on_nights,
        "seasonal contract": is_seasonal,
        "young department, 4 times the rate": np.where(is_new, "n", labels("abc")),
        "young department, usual rate": np.where((since < 3) & some(0.5), "n", labels("abc")),
        "closed site": np.where(is_at_closed, "z", labels("abc")),
        "site that stopped hiring": np.where((since > 5) & some(0.4), "z", labels("abc")),
        "hire cohort": np.array(list("abcdefg"))[(since // 3).astype(int)],
        "age at hire, drifting": (age - 0.5 * since).round(),
        "pay at hire, drifting": (40_000 * np.exp(pay - 0.03 * since)).round(),
        "year of birth": (NOW.year - since - age).round(),
    }
    units = (since // 2 * 3 + np.arange(size) % 30).astype(int).astype(str).astype(object) + "u"
    leaks = {
        "reason, for leavers only": np.where(left, labels("pqr"), None),
        "rehire flag, on 1 leaver in 4": left & some(0.25),
        "rehire flag, on rehires too": np.where(left, some(0.6), some(0.03)),
        "department, changed on exit": np.where(left & some(0.4), "z", labels("abc")),
        "field wiped on exit": np.where(np.where(left, some(0.9), some(0.05)), np.nan, noise(1)),
        "tenure band": np.array(list("wxyz"))[np.digitize(served, [1, 3, 8])],
        "probation flag": served < 0.5,
        "grade": 1 + rng.integers(2, size=size) + rng.poisson(served / 4),
        "age at the end": (age + served).round(),
        "leave balance": (served * rng.uniform(0, 4, size)).round(1),
        "pay at the end": (40_000 * np.exp(pay - 0.03 * since + 0.04 * served)).round(),
        "unit, of 60, after training": np.where(served < 0.5, "t", units),
    }
    return pd.DataFrame({"since": since, "served": served, "left": left}), honest, leaks


def written(people: pd.DataFrame, shape: str) -> pd.DataFrame:
    """The columns that say who was there when. The index is each row's person."""
    since, served, left = people["since"], people["served"], people["left"]
    if shape == "durations":
        return pd.DataFrame({"years": served.round(2), "exit": left})
    if shape == "window":
        return written(people, "durations")[since - served < float(SHAPES[shape]["window"])]
    if shape == "jobs":
        return _job_history(people)
    if shape == "dates":
        hired, gone = (
            NOW - pd.to_timedelta((ago * 365.25).round(), "D") for ago in (since, since - served)
        )
        return pd.DataFrame({"hired": hired, "gone": gone.where(left)})
    ago = np.arange(PANEL_YEARS)
    is_there = (since.to_numpy()[:, None] >= ago) & ((since - served).to_numpy()[:, None] <= ago)
    person, back = np.nonzero(is_there)
    return pd.DataFrame({"employee": person, "year": NOW.year - back}, index=person)


def _job_history(people: pd.DataFrame) -> pd.DataFrame:
    """A job lasts two years on average."""
    lengths = np.random.default_rng(len(people)).gamma(2, 1, (len(people), 30)) + 0.1
    ends, served = lengths.cumsum(axis=1), people["served"].to_numpy()[:, None]
    person, job = np.nonzero(ends - lengths < served)
    since, until = (
        NOW - pd.to_timedelta((365.25 * (people["since"].to_numpy()[person] - at)).round(), "D")
        for at in ((ends - lengths)[person, job], np.minimum(ends, served)[person, job])
    )
    has_ended = (ends < served)[person, job] | people["left"].to_numpy()[person]
    columns = {"employee": person, "since": since, "until": until.where(has_ended)}
    return pd.DataFrame(columns).set_axis(person)


def job_columns(people: pd.DataFrame) -> tuple[Columns, Columns]:
    """Honest columns and leaks that differ from row to row of a job history."""
    jobs, rng = _job_history(people), np.random.default_rng(len(people))
    size, number = len(jobs), jobs.groupby("employee").cumcount().to_numpy()
    is_last = ~jobs["employee"].duplicated(keep="last").to_numpy()
    is_exit, is_open = is_last & jobs["until"].notna().to_numpy(), jobs["until"].isna().to_numpy()
    years = ((jobs["until"].fillna(NOW) - jobs["since"]).dt.days / 365.25).to_numpy()
    own = rng.normal(0, 1, len(people))[jobs.index]
    honest = {
        "grade in the job": number + 1,
        "pay in the job": (40_000 * np.exp(0.1 * own + 0.06 * number)).round(),
        "why the job began": np.where(number, rng.choice(list("pq"), size), "h"),
        "date on which the job began": jobs["since"].to_numpy(),
        "team in the job": rng.choice(list("abcdef"), size),
    }
    leaks = {
        "why the job ended": np.where(is_open, None, np.where(is_exit, "x", "p")),
        "status, on the last row": np.where(is_exit, "t", "a"),
        "rehire flag, on 1 last row in 3": is_exit & (rng.random(size) < 1 / 3),
        "years in the job, at its end": years.round(1),
        "pay earned over the job": (years * 40_000 * np.exp(0.2 * own)).round(),
        "date of the row's last change": (jobs["until"].fillna(NOW)).to_numpy()
        - pd.to_timedelta(rng.integers(0, 60, size), "D"),
        "whether a later job follows": ~is_last,
        "jobs held in all": jobs.groupby("employee")["since"].transform("size").to_numpy(),
    }
    return honest, leaks


def verdicts(people: pd.DataFrame, columns: Columns, shape: str) -> dict[str, str]:
    """Whether each column is kept, dropped or asked about. The rules see no telling name."""
    frame = written(people, shape)
    person = frame.index.to_numpy()
    blind = {
        f"c{place}": values[person] if len(values) == len(people) else values
        for place, values in enumerate(columns.values())
    }
    spec = parse_spec("survival", {"data": "data.csv", **SHAPES[shape]})
    table = table_from_frame(frame.reset_index(drop=True).assign(**blind), ids=[spec.id])
    histories = read_histories(table, Layout.of(spec), settled=set(blind))
    sample = LeakSample(table, histories, np.flatnonzero(person[histories.spells.row] % 4))
    found = {}
    for name, blank in zip(columns, blind, strict=True):
        try:
            found[name] = (
                "dropped" if blank in histories.markers or sample.leak(table[blank]) else "kept"
            )
        except UserError as error:
            if not error.questions:
                raise
            found[name] = "asked"
    return found


def errors(
    sizes: Iterable[int], seeds: int, shapes: Iterable[str] = SHAPES, first: int = FIRST_SEED
) -> Counter:
    """Counts by truth (honest or leak), column, shape, size and verdict."""
    counts = Counter()
    for size in sizes:
        for seed in range(first, first + seeds):
            people, honest, leaks = workforce(size, seed)
            for shape in shapes:
                also_honest, more = job_columns(people) if shape == "jobs" else ({}, {})
                columns = honest | also_honest | leaks | more
                for name, verdict in verdicts(people, columns, shape).items():
                    truth = "leak" if name in leaks | more else "honest"
                    counts[truth, name, shape, size, verdict] += 1
    return counts


def print_table(counts: Counter, rows: list[str], across: str) -> None:
    """The percentage wrong and, in brackets, the percentage asked about."""
    keys = ["truth", "column", "shape", "people", "verdict"]
    frame = pd.DataFrame(list(counts.elements()), columns=keys)
    frame["wrong"] = frame["verdict"] == frame["truth"].map({"honest": "dropped", "leak": "kept"})
    frame["asked"] = frame["verdict"] == "asked"
    shares = 100 * frame.groupby([*rows, across], sort=False)[["wrong", "asked"]].mean()
    cells = shares["wrong"].map("{:.1f}".format)
    cells += shares["asked"].map(lambda share: f" ({share:.1f})" if share else "")
    print(cells.unstack().reindex(cells.index.droplevel(-1).unique()).to_string(), end="\n\n")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.leaks", description=__doc__)
    parser.add_argument("--seeds", type=int, default=30, help="workforces of each size")
    given = parser.parse_args()
    counts = errors(SIZES, given.seeds)
    print_table(counts, ["truth", "shape"], "people")
    print_table(counts, ["truth", "column"], "shape")


if __name__ == "__main__":
    main()
