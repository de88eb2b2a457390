"""The columns have blank names, so that only their behaviour can give them away."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.leaks import SHAPES, errors, workforce, written
from muster.shared.errors import UserError
from muster.workers.people.vocabulary import is_named_for_exit
from tests.survival.cases import (
    DATES,
    DURATIONS,
    PANEL,
    WITH_EXITS,
    careers,
    dated,
    panel,
    prepared,
    timed,
    with_exit_rows,
)


def test_a_training_unit_is_found_among_many_that_open_and_close():
    for seed in range(4):
        people, _, leaks = workforce(3000, seed)
        units = leaks["unit, of 60, after training"]
        frame = written(people, "dates").assign(unit=units)
        assert prepared(frame, **DATES).data.leaks == ["unit"]


def test_leaks_in_a_panel():
    frame, rng = panel(), np.random.default_rng(0)
    last = frame.groupby("employee")["year"].transform("max")
    leaves = last < 2024
    leaks = {
        "a": last.where(leaves),
        "b": leaves.map({True: "x", False: "y"}),
        "c": frame.groupby("employee")["year"].transform("size"),
        "d": last - frame["year"] + rng.normal(0, 0.2, len(frame)),
        "e": np.where(leaves & (frame["employee"].str[-1] < "3"), 1.5, np.nan),
        "f": np.where(leaves & (last == frame["year"]), rng.uniform(1, 9, len(frame)), 0),
    }
    left_out = prepared(frame.assign(**leaks), **PANEL).left_out
    assert set(left_out) == {*leaks, "gender"}
    assert "a" not in prepared(frame.assign(**leaks), **PANEL, include="a").left_out


@pytest.mark.parametrize("shape", [DATES, DURATIONS])
def test_leaks_in_one_row_a_person(shape):
    frame, rng = careers(1200), np.random.default_rng(0)
    left, size = frame["exit"], len(frame)
    leaks = {
        "a": np.where(left, rng.choice(["p", "q", "r"], size), "s"),
        "b": np.where(left & (rng.random(size) < 0.3), rng.random(size), np.nan),
        "c": left + rng.normal(0, 0.2, size),
        "d": frame["months"] * rng.random(size),
        "e": 25 + frame["months"] / 12 + rng.normal(0, 8, size),
        "f": pd.cut(
            frame["months"] + rng.normal(0, 20, size), [-99, 30, 90, 999], labels=list("uvw")
        ),
        "g": frame["hired"] + pd.to_timedelta((frame["months"] * 29).round(), "D"),
    }
    frame = frame[["x", "team", *shape.values()]].assign(**leaks)
    assert set(prepared(frame, **shape).left_out) == set(leaks)


@pytest.mark.parametrize("seed", range(5))
def test_strong_honest_predictors_stay(seed):
    frame = timed(2000, seed)
    frame = frame.assign(band=pd.qcut(frame["x"], 4, labels=list("klmn")), calm=-frame["x"])
    assert prepared(frame, **DURATIONS).left_out == {}
    assert set(prepared(panel(seed=seed), **PANEL).left_out) == {"gender"}


def test_a_study_of_fixed_length_keeps_its_predictors():
    frame = timed(2000).query("exit or months > 24")
    frame = frame.assign(exit=frame["exit"] & (frame["months"] <= 24))
    frame = frame.assign(months=np.ceil(frame["months"].clip(upper=24) / 12), calm=-frame["x"])
    assert prepared(frame, **DURATIONS).left_out == {}


def test_a_status_is_found_whatever_it_is_called():
    frame = with_exit_rows().drop(columns="exit_reason")
    frame["zustand"] = frame.pop("status").map({"Active": "A", "Left": "B"})
    with pytest.raises(UserError, match="--event zustand=B"):
        prepared(frame, **PANEL)
    assert prepared(frame, **PANEL, exclude="zustand").left_out["zustand"] == "excluded"


def test_a_column_that_varies_only_on_exit_rows_is_named():
    frame = with_exit_rows().rename(columns={"exit_reason": "why"})
    assert "outcome" in prepared(frame, **WITH_EXITS).left_out["why"]


def test_names():
    named = ["TermReason", "Termd", "date_of_termination", "Eligible for rehire", "ExitDate"]
    innocent = ["contract_term", "turnover_intention", "team_attrition_rate", "leave_days"]
    assert all(map(is_named_for_exit, named))
    assert not any(map(is_named_for_exit, innocent))


def test_a_panel_joined_to_the_last_record_of_each_person():
    frame, rng = panel(500), np.random.default_rng(0)
    person = frame["employee"].factorize()[0]
    last = frame.groupby("employee")["year"].transform("max")
    born = rng.uniform(1960, 1995, len(frame))[person]
    frame = frame[["employee", "year"]].assign(
        honest=frame["year"] - born,
        a=last - born,
        b=np.where((last < 2024) & (person % 5 < 2), "z", np.array(list("pqrs"))[person % 4]),
    )
    assert set(prepared(frame, **PANEL).left_out) == {"a", "b"}


def test_a_closed_site_is_no_leak():
    frame = panel(500)
    site = np.array(list("pqr"))[frame["employee"].factorize()[0] % 3]
    frame = frame.assign(site=site).query("site != 'p' or year < 2020")
    assert "site" not in prepared(frame, **PANEL).left_out


def test_a_field_that_is_mostly_wiped_on_exit():
    frame, rng = dated(1200), np.random.default_rng(0)
    wiped = rng.random(len(frame)) < np.where(frame["gone"].notna(), 0.85, 0.06)
    assert set(prepared(frame.assign(a=frame["team"].mask(wiped)), **DATES).left_out) == {"a"}


def test_exits_after_as_of_show_a_leak_too():
    frame, rng = dated(1200), np.random.default_rng(0)
    frame["a"] = np.where(frame["gone"].notna(), rng.integers(1, 6, len(frame)), np.nan)
    assert set(prepared(frame, **DATES, as_of="2016").left_out) == {"a"}
    frame = panel()
    frame["a"] = frame.groupby("employee")["year"].transform("max") < 2024
    assert "a" in prepared(frame, **PANEL, as_of="2020").left_out


def test_short_contracts_are_no_leak():
    frame = dated(2000)
    is_seasonal = frame.index % 5 == 0
    due = frame["hired"] + pd.Timedelta(days=90)
    frame["gone"] = frame["gone"].mask(is_seasonal, due.where(due <= "2024-12-31"))
    for as_of in (None, "2020"):
        assert prepared(frame.assign(seasonal=is_seasonal), **DATES, as_of=as_of).left_out == {}
    interns = pd.DataFrame({"employee": [f"i{n}" for n in range(160)], "intern": True})
    interns["year"] = 2017 + interns.index % 8
    frame = pd.concat([panel()[["employee", "year"]].assign(intern=False), interns])
    assert prepared(frame, **PANEL).left_out == {}


def test_service_as_of_the_exit_with_no_hire_date_beside_it():
    frame = panel(500)[["employee", "year"]]
    years = frame.groupby("employee")["year"]
    before = (years.transform("min") == 2017) * (frame["employee"].factorize()[0] % 25)
    assert "a" in prepared(frame.assign(a=before + years.transform("size")), **PANEL).left_out


def test_leavers_who_are_censored_or_serving_notice_show_a_leak_too():
    frame, rng = dated(1200), np.random.default_rng(0)
    frame.loc[frame.index[frame["gone"].isna()][:60], "gone"] = pd.Timestamp("2025-01-31")
    frame["a"] = np.where(frame["gone"].notna() & (rng.random(len(frame)) < 0.4), 1.5, np.nan)
    frame[["hired", "gone"]] += pd.Timestamp.today().normalize() - pd.Timestamp("2025-01-01")
    assert set(prepared(frame, **DATES).left_out) == {"a"}
    frame["chose"] = frame["gone"].notna() & (rng.random(len(frame)) < 0.6)
    assert set(prepared(frame, **DATES, event="chose").left_out) == {"a"}
    frame = with_exit_rows()
    person = frame["employee"].factorize()[0]
    has_left = frame["status"].eq("Left").groupby(person).transform("any")
    frame["a"] = np.where(has_left & (person % 2 == 0), 1.5, np.nan)
    frame.loc[frame["status"].eq("Left") & (person % 3 == 0), "status"] = "Retired"
    assert "a" in prepared(frame, **WITH_EXITS).left_out


def test_both_kinds_of_error_on_generated_workforces():
    counts = errors([1500], seeds=2)
    faint = {"age at the end", "pay at the end"}
    drifting = {"hire cohort", "pay at hire, drifting"}
    for truth, name, shape, _, verdict in counts:
        if verdict == "asked":
            assert shape != "dates", name
        elif truth == "honest":
            # In a window, service all but gives the hire date, and nothing tells drift from growth.
            assert verdict == "kept" or (shape == "window" and name in drifting), (name, shape)
        elif shape == "window" and name == "unit, of 60, after training":
            continue  # Without hire dates, it is a unit that opened lately.
        elif shape == "dates" or name not in faint:
            assert verdict == "dropped", (name, shape)


def _generated(size, seed, shape, **chosen):
    people, honest, leaks = workforce(size, seed)
    frame = written(people, shape)
    columns = {name: (honest | leaks)[what][frame.index] for name, what in chosen.items()}
    return frame.assign(**columns).reset_index(drop=True)


def test_age_as_of_the_exit_with_no_birth_date_beside_it():
    frame = _generated(4000, 0, "panel", a="age at the end", b="age at hire, drifting")
    assert set(prepared(frame, **SHAPES["panel"]).left_out) == {"a"}


@pytest.mark.parametrize("shape", ["dates", "durations", "panel", "jobs"])
def test_a_bland_rehire_flag_in_a_small_roster(shape):
    frame = _generated(250, 0, shape, a="rehire flag, on rehires too", b="strong score")
    assert set(prepared(frame, **SHAPES[shape]).left_out) == {"a"}


def test_a_closed_site_is_asked_about_only_where_no_dates_show_it():
    assert prepared(_generated(1000, 0, "dates", a="closed site"), **DATES).left_out == {}
    frame, shape = _generated(1000, 0, "durations", a="closed site"), SHAPES["durations"]
    with pytest.raises(UserError) as raised:
        prepared(frame, **shape)
    use, drop = (answer.options for answer in raised.value.questions[0].answers)
    assert prepared(frame, **shape, **use).left_out == {}
    assert prepared(frame, **shape, **drop).left_out == {"a": "excluded"}


def test_a_new_department_with_high_turnover_stays():
    frame = _generated(1000, 0, "dates", a="young department, 4 times the rate")
    assert prepared(frame, **DATES).left_out == {}


def test_a_name_turns_faint_growth_into_a_question_and_settles_nothing():
    frame = _generated(250, 4, "panel", a="age at the end")
    assert prepared(frame, **PANEL).left_out == {}
    with pytest.raises(UserError, match="--exclude age"):
        prepared(frame.rename(columns={"a": "age"}), **PANEL)


def a_century(size=900):
    """Terms of 5 to 35 years, so that nobody is left of the first decades' hires."""
    rng, now = np.random.default_rng(0), pd.Timestamp("2024-12-31")
    hired = now - pd.to_timedelta(rng.integers(1, 140 * 365, size), "D")
    gone = hired + pd.to_timedelta(rng.integers(5 * 365, 35 * 365, size), "D")
    return pd.DataFrame(
        {"hired": hired, "gone": gone.where(gone < now), "x": rng.normal(size=size)}
    )


def test_a_label_of_a_bygone_time_is_no_leak_but_a_bygone_mark_on_leaving_is():
    frame, rng = a_century(), np.random.default_rng(1)
    labels = rng.choice(["p", "q"], len(frame))
    frame = frame.assign(
        party=np.where((frame["hired"] < "1950") & (labels == "p"), "extinct", labels),
        patron=(frame["hired"].dt.year // 12).map("p{}".format),
        a=np.where(frame["gone"] < "1960", "archived", labels),
        b=np.where(frame["gone"].notna() & (labels == "p"), "z", labels),
    )
    assert set(prepared(frame, **DATES).left_out) == {"a", "b"}


def test_colleagues_who_were_hired_together_are_not_taken_for_one_person():
    frame, rng = a_century(), np.random.default_rng(1)
    frame = frame.assign(x=frame["x"].round(2), site=rng.integers(0, 40, len(frame)))
    frame["chief"] = rng.choice([f"c{number}" for number in range(60)], len(frame))
    frame = pd.concat([frame, frame[:70].assign(site=rng.integers(0, 40, 70))], ignore_index=True)
    frame["Name"] = [f"Given{row} Family{row}" for row in range(len(frame))]
    frame.loc[100:110, "Name"] = frame["Name"][200:211].to_numpy()  # namesakes
    assert len(prepared(frame, **DATES).data.spells) == len(frame)
    frame.loc[900:, "Name"] = frame["Name"][:70].to_numpy()
    with pytest.raises(UserError, match="the same people again"):
        prepared(frame, **DATES)


def three_rosters(seed, people=4000):
    """Entrants have only three kinds of record, so service and the hire date fit them alike."""
    rng = np.random.default_rng(seed)
    year = np.where(
        rng.random(people) < 0.5, -rng.integers(20, size=people), rng.integers(1, 3, people)
    )
    first = year.clip(min=0)
    seen = np.minimum(rng.geometric(0.25, people), 3 - first)
    days = pd.to_timedelta(365 * year + rng.integers(360, size=people), "D")
    frame = pd.DataFrame(
        {
            "employee": [f"e{number}" for number in range(people)],
            "year": 2018 + first,
            "a": pd.Timestamp("2018-01-01") + days,
            "b": (year + rng.normal(0, 0.3, people)).round(2),
            "c": (seen + rng.normal(0, 1, people)).round(2),
        }
    ).loc[np.repeat(np.arange(people), seen)]
    return frame.assign(year=frame["year"] + frame.groupby(level=0).cumcount())


@pytest.mark.parametrize("seed", range(6))
def test_rounding_does_not_decide_between_service_and_the_hire_date(seed):
    frame = three_rosters(seed).reset_index(drop=True)
    assert not prepared(frame.drop(columns="c"), **PANEL).left_out
    with pytest.raises(UserError, match=r"'c' goes both with the length of a record and with leav"):
        prepared(frame, **PANEL)
