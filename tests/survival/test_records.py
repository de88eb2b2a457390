import datetime

import numpy as np
import pandas as pd
import pytest

from muster.shared.errors import UserError
from muster.shared.specs.parsing import parse_spec
from muster.workers.histories.timeline import Timeline
from muster.workers.models.retention.encoding import own_values
from tests.survival.cases import (
    DATES,
    DURATIONS,
    PANEL,
    WITH_EXITS,
    dated,
    histories,
    panel,
    prepared,
    timed,
    with_exit_rows,
)


def tiny(text):
    """`a1 a2 b1x` is a panel of people and periods, in which x marks an exit row."""
    rows = [(cell[0], int(cell[1]), "Left" if "x" in cell else "In") for cell in text.split()]
    return pd.DataFrame(rows, columns=["employee", "year", "status"])


def outcomes(found):
    spells = found.spells
    cells = zip(spells.row, spells.time, spells.exited, strict=True)
    return {row: (time - exited, exited) for row, time, exited in cells}


def test_a_gap_ends_a_spell_and_the_last_period_censors():
    found = histories(tiny("a4 a1 a2 b2 b3 b4 c1"), **PANEL)
    assert outcomes(found) == {
        1: (1, True),
        2: (0, True),
        0: (0, False),
        3: (2, False),
        4: (1, False),
        5: (0, False),
        6: (0, True),
    }
    assert sorted(found.spells.row[found.spells.current]) == [0, 5]


def test_exit_rows_give_outcomes_only():
    found = histories(tiny("a1 a2 a3x b1 b2 b2x c1 d1 d2x d3"), **WITH_EXITS)
    assert outcomes(found) == {
        0: (1, True),
        1: (0, True),
        3: (0, True),
        6: (0, True),  # c stops with no exit row
        7: (0, True),
        9: (0, False),
    }
    assert list(found.spells.row[found.spells.current]) == [9]


def test_a_period_that_nobody_has_is_no_exit():
    found = histories(tiny("a1 a2 a4 a5 b1 b2 c1"), **PANEL)
    assert [row for row, (_, exited) in outcomes(found).items() if exited] == [6]
    assert "between 2 and 4" in found.notes[0]


def test_as_of_hides_later_periods():
    found = histories(tiny("a1 a2 a3 b1 b2"), **PANEL, as_of="2")
    assert outcomes(found) == {0: (1, False), 1: (0, False), 3: (1, False), 4: (0, False)}


def test_repeats_are_dropped_merged_or_named():
    frame = panel()
    clean = prepared(frame, **PANEL).data.features.numbers
    copies = prepared(pd.concat([frame, frame.head(9)]), **PANEL)
    np.testing.assert_array_equal(copies.data.features.numbers, clean)

    halves = pd.concat([frame, frame.head(9).assign(commute_km=0.25)], ignore_index=True)
    halves.loc[:8, "commute_km"] -= 0.25
    with pytest.raises(UserError, match="same 'employee' and 'year' but differ"):
        prepared(halves, **PANEL)
    merged = prepared(halves, **PANEL, repeats="sum").data.features.numbers
    np.testing.assert_allclose(merged, clean, atol=1e-5)


def test_dates_censor_at_as_of_and_count_rehires_anew():
    frame = pd.DataFrame(
        [
            ("a", "2020-01-01", "2020-01-11"),
            ("a", "2020-01-21", None),
            ("b", "2020-01-01", "2020-03-01"),
            ("c", "2020-02-15", None),
            ("d", "2019-12-02", "2019-12-20"),
            ("e", "2019-12-22", None),
        ],
        columns=["who", "hired", "gone"],
    )
    window = {"as_of": datetime.date(2020, 1, 31), "observed_from": datetime.date(2020, 1, 1)}
    spells = histories(frame, **DATES, id="who", step="day", **window).spells
    columns = (spells.row, spells.entry, spells.time, spells.exited, spells.current)
    assert list(zip(*columns, strict=True)) == [
        (0, 0, 10, True, False),
        (1, 0, 10, False, True),
        (2, 0, 30, False, True),
        (5, 10, 40, False, True),
    ]


def test_a_future_end_does_not_move_the_forecast_date():
    frame = dated()
    frame.loc[frame["gone"].isna().idxmax(), "gone"] = pd.Timestamp("2090-01-01")
    found = histories(frame, **DATES)
    assert found.now_label.startswith("2024-12")
    assert found.spells.current.sum() == dated()["gone"].isna().sum()


def test_dropped_early_leavers_move_the_start_of_observation():
    frame = dated(3000)
    assert histories(frame, **DATES).notes == []
    is_early = frame["gone"] < "2018-01-01"
    strays = frame[is_early].head(2)
    found = histories(pd.concat([frame[~is_early], strays]), **DATES)
    assert found.facts["observed_from"] == "2018-01-01"
    assert "lack its early leavers" in found.notes[0]


def test_history_uses_a_persons_own_past_alone():
    timeline = Timeline(np.array([0, 0, 0, 1, 1, 1]), np.array([1, 2, 4, 2, 3, 4]))
    change, mean, _ = timeline.of_number(np.array([1, 3, 8, np.nan, 5, 7]))
    np.testing.assert_array_equal(change, [np.nan, 2, 5, np.nan, np.nan, 2])
    np.testing.assert_array_equal(mean, [1, 2, 4, np.nan, 5, 6])
    np.testing.assert_array_equal(timeline.service(), [[1, 2, 1, 1, 2, 3], [0, 0, 2, 0, 0, 0]])
    since = timeline.of_category(np.array([4, 5, 5, 5, 5, 4]))[0]
    np.testing.assert_array_equal(since, [np.nan, 0, 1, np.nan, np.nan, 0])


def test_later_rows_change_no_earlier_features():
    frame = panel()
    changed = frame.assign(
        engagement=frame["engagement"].where(frame["year"] < 2022, 10 - frame["engagement"])
    )
    one, other = (prepared(each, **PANEL).data.features.numbers for each in (frame, changed))
    early = (frame["year"] < 2022).to_numpy()
    np.testing.assert_array_equal(one[early], other[early])
    assert not np.array_equal(one[~early], other[~early], equal_nan=True)


def current_values(found, name):
    source = next(source for source in found.data.encoder.sources if source.name == name)
    return own_values(source, found.data.features)[found.data.histories.spells.current]


def test_an_unfinished_last_period_is_mended():
    frame = panel()
    frame["pay"] = (900 * frame["age"] + 500 * frame["engagement"]).round()
    is_last = frame["year"] == 2024
    whole = prepared(frame, **PANEL)
    assert whole.notes == []
    to_date = prepared(frame.assign(pay=frame["pay"].where(~is_last, frame["pay"] / 3)), **PANEL)
    assert current_values(to_date, "pay") == pytest.approx(current_values(whole, "pay"), 0.01)
    unrated = prepared(frame.assign(engagement=frame["engagement"].where(~is_last)), **PANEL)
    assert np.isnan(current_values(unrated, "engagement")).mean() < 0.2
    assert "gone blank" in unrated.notes[0]


def test_wide_tables_keep_the_columns_that_matter():
    frame = panel(600)
    noise = np.random.default_rng(0).integers(0, 40, (frame["employee"].nunique(), 60))
    noise = pd.DataFrame(noise[pd.factorize(frame["employee"])[0]]).add_prefix("n").astype(str)
    found = prepared(pd.concat([frame, "k" + noise], axis=1), **PANEL, max_features=4)
    assert found.data.encoder.columns == ["department", "age", "overtime", "engagement"]
    assert "--max-features" in found.left_out["n0"]


def test_a_horizon_past_the_data_is_cut_and_said():
    found = prepared(panel(), **PANEL, horizons=30)
    assert found.data.horizons == 7
    assert "--horizons 30 is past the data" in found.notes[0]


def changed(frame, row, **values):
    frame = frame.copy()
    for name, value in values.items():
        frame.loc[row, name] = value
    return frame


FRAME = panel()
STAYERS = FRAME[FRAME.groupby("employee")["year"].transform("max") == 2024]
FAULTS = [
    (
        changed(dated(), 7, gone=pd.Timestamp("1990-01-01")),
        DATES,
        "'gone' is before 'hired' in row 7",
    ),
    (changed(timed(), [3, 9], months=-1), DURATIONS, "'months' is negative in rows 3 and 9"),
    (changed(FRAME, 4, employee=None), PANEL, "'employee' is empty in row 4"),
    (timed().assign(exit=False), DURATIONS, "no exits to learn from"),
    (dated().assign(gone=pd.NaT), DATES, "no exits to learn from"),
    (STAYERS, PANEL, "no exits to learn from"),
    (FRAME.query("year == 2020"), PANEL, "needs two periods in a row"),
    (FRAME.query("year < 2024 or index % 9 == 0"), PANEL, "leave it out: --as-of 2023"),
    (FRAME.query("year != 2021 or index % 9 == 0"), PANEL, "no row in 2021 and most are back"),
    (
        FRAME.assign(e=~FRAME["employee"].isin(STAYERS["employee"])),
        {**PANEL, "event": "e"},
        "all the rows",
    ),
    (with_exit_rows(), PANEL, "--event status=Left"),
    (with_exit_rows(), {**PANEL, "event": "status=Lft"}, "did you mean 'Left'"),
    (
        FRAME.assign(t=FRAME["year"] > 2022),
        {**PANEL, "test_column": "t"},
        "some of a person's rows",
    ),
    (FRAME, {**PANEL, "as_of": "2001"}, "run from 2017 to 2024"),
    (dated(), {**DATES, "as_of": "03/04/2020"}, "such as 2024-12-31"),
    (dated(), {**DATES, "step": "3"}, "like month"),
    (timed(), {**DURATIONS, "step": "5000"}, "shorten --step"),
    (dated().assign(who=np.arange(600) // 2), {**DATES, "id": "who"}, "spells overlap"),
    (pd.concat([dated().assign(emp_id=np.arange(600) * 7 % 601)] * 3), DATES, "--id emp_id"),
]


@pytest.mark.parametrize(("frame", "options", "message"), FAULTS, ids=[f[2] for f in FAULTS])
def test_bad_data_get_a_message(frame, options, message):
    with pytest.raises(UserError, match=message):
        prepared(frame, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "which one shape"),
        ({**PANEL, **DATES}, "which one shape"),
        ({"period": "year"}, "--period needs --id"),
        ({"duration": "months"}, "--duration needs --event"),
        ({**DURATIONS, "as_of": "2020"}, "no calendar"),
    ],
)
def test_options_must_name_one_shape(options, message):
    with pytest.raises(UserError, match=message):
        parse_spec("survival", {"data": "data.csv", **options})


def test_held_out_exits_do_not_decide_when_exits_were_first_recorded():
    frame = dated(2000)
    frame = frame[~(frame["gone"] < "2019-01-01")].assign(held=lambda rows: rows.index % 4 == 0)
    frame["gone"] = frame["gone"].mask(frame["held"], frame["hired"] + pd.Timedelta(days=1))
    found = prepared(frame, **DATES, test_column="held").data.histories
    assert found.facts["observed_from"] == "2019-01-01"


def test_a_wide_table_with_few_leavers_is_screened_and_planned_by_its_size():
    frame = panel(900)
    noise = np.random.default_rng(0).normal(size=(len(frame), 150)).round(2)
    narrow = prepared(frame, **PANEL).data
    wide = prepared(frame.join(pd.DataFrame(noise).add_prefix("q")), **PANEL).data
    assert {"engagement", "overtime"} <= set(wide.encoder.columns)
    assert len(wide.encoder.columns) <= 64
    every = prepared(frame.join(pd.DataFrame(noise).add_prefix("q")), **PANEL, max_features=200)
    assert every.data.plan.folds < narrow.plan.folds
