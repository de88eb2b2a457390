"""The headline speaks of those who are there now, once a fact, and as the tables do."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd

from muster.workers.kinds.survival.headline import Evidence, accuracy_ahead
from muster.workers.kinds.survival.track_record import Record, TrackRecord
from tests.survival.cases import PANEL, WITH_EXITS, timed


def chain_of_shops():
    """Shop 0 closes in 2020, shop 1 loses many, and people retire from 60."""
    rng, rows = np.random.default_rng(0), []
    for person in range(900):
        shop, born = person % 6, rng.integers(1950, 1995)
        for year in range(rng.integers(2010, 2020 if shop == 0 else 2025), 2025):
            retires = year - born >= 60 and rng.random() < 0.7
            quits = rng.random() < (0.2 if shop == 1 else 0.02) or (shop == 0 and year == 2020)
            why = "Retired" if retires else "Quit" if quits else None
            why = why if rows and rows[-1][0] == person else None
            rows.append((person, year, f"S{shop}", f"T{shop}", year - born, f"{born}-03-01", why))
            if why:
                break
    frame = pd.DataFrame(rows, columns=[*PANEL.values(), "shop", "town", "age", "born", "why"])
    return frame.assign(status=np.where(frame["why"].isna(), "Active", "Left"))


def test_closed_shops_and_second_names_are_left_unsaid(run_job):
    frame = chain_of_shops()
    options = {"reason": "why", "include": ["age", "born"], "model": "boosted", "horizons": 1}
    results = run_job("survival", frame, **WITH_EXITS, **options)
    main = set(results["drivers"].query("main")["feature"])
    assert len(main & {"shop", "town"}) == len(main & {"age", "born"}) == 1
    headline = " ".join(results.summary["headline"])
    assert "riskiest: S1" in headline or "riskiest: T1" in headline
    kinds = results["exits"].set_index("reason")["leavers"]
    assert f"main kind of exit is {kinds.idxmax()}: {kinds.max():.0f} of the" in headline
    there, left = (
        len(frame.query(rows))
        for rows in ("year == 2023 and why != why", "year == 2024 and why == why")
    )
    assert f"Last year, {left} of the {there} people" in headline


def test_the_top_has_no_statisticians_words(run_job):
    frame = timed(200).rename(columns={"months": "stag"})
    summary = run_job("survival", frame, duration="stag", event="exit", model="cox").summary
    top = " ".join(summary["headline"] + summary["trust"]).lower()
    assert not [word for word in ("rmst", "of stag", "auroc", "concordance") if word in top]


def test_a_bad_record_is_said_overall_and_for_groups_that_still_exist():
    good = Record("all", "all", 4, 4, 390.0, 400, 12.0, 31.0, 0.7, 0.45, True, True)
    closed, missed = (replace(good, by="shop", group=name, counts_hold=False) for name in "AB")
    headcount = pd.DataFrame({"by": ["all", "shop"], "group": ["all", "B"]})
    outlook = SimpleNamespace(
        after=lambda steps: f"{steps} months", tables={"headcount": headcount}, marked_words=""
    )

    def said(overall, *groups):
        record = TrackRecord(12, overall, list(groups), pd.DataFrame(), pd.DataFrame())
        return " ".join(accuracy_ahead(outlook, Evidence(None, None, 0, 0, 0, 12, record), {}))

    assert 'off by 12 of about 100 leavers on average, and "same rate as last year" by 31' in said(
        good
    )
    assert "do not" not in said(good, closed).lower()
    assert "Do not rely on the number of leavers for shop = B" in said(good, closed, missed)
    assert "do not rely" in said(replace(good, counts_hold=False))
    assert "Do not rank" in said(replace(good, ranks_hold=False))
