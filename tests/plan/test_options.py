"""What a plan makes of its tables, changes, groups and pay, before anything is trained."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from muster.shared.errors import UserError
from muster.shared.specs.parsing import parse_spec
from muster.shared.table import table_from_frame
from muster.workers.histories import histories_of
from muster.workers.kinds.plan.changes import changed_values, parse_change
from muster.workers.kinds.plan.grouping import plan_groups, recorded_groups
from muster.workers.kinds.plan.policy import read_policy
from muster.workers.kinds.plan.roster import Roster
from muster.workers.kinds.plan.schedules import PlanFrame, read_schedule
from muster.workers.kinds.plan.wages import read_wages
from muster.workers.models.retention.encoding import Source
from tests.plan.workforces import PANEL, Firm

MONTHS = ["2025-11-30", "2025-12-31", "2026-01-31", "2026-02-28"]
MONTHLY = PlanFrame(["grade"], ["A", "B", "C"], None, "2025-10-31", MONTHS, True)
YEARLY = PlanFrame(["grade"], ["A", "B", "C"], "year", "2024", ["2025", "2026"], True)
NUMBERED = PlanFrame(["grade"], ["A", "B", "C"], "wave", "2", ["3", "4", "5"], False)
RECORDS = Firm().scaled(0.2).panel(3, seed=0)


def spec_of(**options):
    return parse_spec("plan", {"data": "data.csv", **PANEL, **options})


def read(frame=RECORDS, reopened=(), **options):
    spec, table = spec_of(**options), table_from_frame(frame, ids=["person"])
    histories = histories_of(table, spec)
    recorded = recorded_groups(table, spec.group, histories)
    groups = plan_groups(recorded, set(reopened), spec.group)
    codes = groups.of_recorded[recorded.codes]
    roster = Roster(histories.spells, codes, len(groups), histories.now, "panel")
    return SimpleNamespace(**locals())


def schedule(rows, frame=MONTHLY, option="hires"):
    cells = pd.DataFrame(rows, columns=["group", "period", "count"]).astype(str)
    return read_schedule(table_from_frame(cells), option, frame)


@pytest.mark.parametrize(
    ("frame", "period", "steps"),
    [
        (MONTHLY, 2, (1, 1)),
        (MONTHLY, "2026-01", (2, 2)),
        (MONTHLY, "Feb 2026", (3, 3)),
        (MONTHLY, "2025-12-01", (1, 1)),
        (MONTHLY, "2025-Q4", (0, 1)),
        (YEARLY, 2026, (1, 1)),
        (YEARLY, "2025-06-15", (0, 0)),
        (YEARLY, 1, (0, 0)),
        (NUMBERED, 3, (0, 0)),
        (NUMBERED, 1, (0, 0)),
    ],
)
def test_a_period_may_be_written_in_any_way(frame, period, steps):
    found = schedule([(" a", period, 5)], frame)
    assert (found.group[0], found.first[0], found.last[0]) == (0, *steps)


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        (("D", "2026-01", 1), "unknown group"),
        (("B", "2026-03", 1), "unknown period"),
        (("B", "2025-10", 1), "unknown period"),
        (("B", "2026-01", -1), "negative"),
        (("B", "2026-01", ""), "empty"),
        (("A", "2025-12", 1), "twice"),
    ],
)
def test_a_faulty_row_is_refused_by_its_number(row, fault):
    rows = [("A", "2025-11", 1), ("A", "2025-12", 1), row]
    number = table_from_frame(pd.DataFrame(rows).rename(columns=str)).name_rows([2]).split()[-1]
    with pytest.raises(UserError, match=f"{fault}.* rows? (.* and )?{number}\\b"):
        schedule(rows)


def test_a_table_holds_for_its_groups_and_hiring_for_the_others():
    def policy(rows, option, **options):
        found = read(**{option: "t.csv"}, **options)
        schedules = {(option, getattr(found.spec, option)): schedule(rows, YEARLY, option)}
        return read_policy(found.spec, schedules, found.recorded, found.groups, found.histories, 2)

    alone = policy([("A", 2025, 6), ("all", 2025, 6), ("all", 2026, 4)], "hires")
    assert alone.fixed.tolist() == [[6, 0, 0, 0], [0, 0, 0, 4]]
    assert policy([("A", 2025, 6)], "hires", backfill_after=1).delays.tolist() == [1, 1, 1]
    assert policy([("A", 2025, 6)], "hires", hiring="as-before").as_before.tolist() == [0, 1, 1]
    assert policy([("B", 2026, 90)], "target").as_before.tolist() == [True, False, True]
    with pytest.raises(UserError, match="not the sum"):
        policy([("A", 2025, 6), ("all", 2025, 7)], "hires")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scenarios": {"x": {"chnage": "a = 1"}}}, "did you mean 'change'"),
        ({"scenarios": {"Base": {}}}, "another name"),
        ({"target": -3}, "whole number"),
        ({"replacement_cost": "50%"}, "give --pay"),
        ({"hiring": "none", "backfill_after": 2}, "is for backfill"),
    ],
)
def test_options_that_cannot_hold_are_refused(options, message):
    with pytest.raises(UserError, match=message):
        spec_of(**options)


STAFF = table_from_frame(
    pd.DataFrame({"base-pay": [100, 200, 300], "team": ["Sales", "Sales", "Research and Design"]})
)


@pytest.mark.parametrize(
    ("text", "pay", "chosen"),
    [
        ("base-pay × 1.05 where team = sales", 105, [1, 1, 0]),
        ("base-pay = base-pay * 2 where team != Sales", 200, [0, 0, 1]),
        ("base-pay -= 10% WHERE team = Research and Design and base-pay >= 200", 90, [0, 0, 1]),
        ("'base-pay' + 5 where base-pay < 150", 105, [1, 0, 0]),
    ],
)
def test_a_change_is_parsed(text, pay, chosen):
    change, conditions = parse_change(text, STAFF)
    assert change.applied(np.array([100.0])) == pytest.approx(pay)
    assert np.all([each.holds() for each in conditions], axis=0).tolist() == chosen


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("base-pay * (1 + 1)", "not a number"),
        ("base-pay = len(team)", "never has the value"),
        ("base-pay / 0", "divides by 0"),
        ("base-pay * 3", "outside the values"),
        ("base-pay = 99", "outside the values"),
        ("teem = Sales", "did you mean 'team'"),
        ("more pay", "not a change"),
    ],
)
def test_a_change_that_is_code_or_beyond_the_data_is_refused(text, message):
    values = np.array([100, 200, 300], np.float32)
    with pytest.raises(UserError, match=message):
        change, source = parse_change(text, STAFF)[0], Source("base-pay", "number")
        changed_values(change, source, values, np.arange(3), values, np.ones(3, bool))


def test_small_groups_are_pooled_and_blanks_closures_and_openings_are_no_moves():
    frame = RECORDS.assign(grade="A")
    stayers = frame.groupby("person").filter(lambda rows: len(rows) == 3)["person"].unique()
    careers = ["AAX", "AAX", "YYY", "YYY", "ZZZ", "A A", *["OOA"] * 6, *["ANN"] * 7]
    for person, grades in zip(stayers, careers, strict=False):
        frame.loc[frame["person"] == person, "grade"] = list(grades)
    found = read(frame)
    assert dict(zip(found.groups.labels[1:], found.roster.sizes[1:], strict=True)) == {
        "N": 7,
        "(small groups)": 5,
    }
    assert found.roster.careers().moves.sum() == 2
    assert read(frame, reopened=[found.recorded.labels.index("O")]).groups.labels[-1] == "O"


def test_a_large_group_that_takes_in_a_few_people_keeps_its_name():
    frame = RECORDS.assign(grade=RECORDS["grade"].replace("C", "B"))
    frame.loc[frame["person"] == frame["person"].iloc[-1], "grade"] = "Chief"
    groups = read(frame).groups
    assert groups.labels == ["B", "A + (small groups)"]
    assert groups.pool == 1


FTE = np.where(RECORDS["person"].str[-1].isin(["1", "2"]), 0.5, 1)
SALARY = 41_600 + 10_400 * (RECORDS["grade"] == "C").to_numpy()
IS_HOURLY = RECORDS["person"].str[-1].isin(["2", "3"]).to_numpy()


@pytest.mark.parametrize(
    ("pay", "fte", "answers"),
    [
        (SALARY, FTE, {}),
        (SALARY * FTE, 100 * FTE, {}),
        (SALARY / 12, FTE, {"pay_per": "month"}),
        (SALARY / 2080, FTE, {"pay_per": "hour"}),
        (np.where(IS_HOURLY, SALARY / 2080, SALARY), FTE, {"pay_per": "hour-or-year"}),
        (SALARY, 37.5 * FTE, {"full_time": 37.5}),
    ],
)
def test_pay_in_any_unit_gives_one_payroll_or_a_question_that_does(pay, fte, answers):
    def wages(**options):
        found = read(RECORDS.assign(pay=pay, fte=fte), pay="pay", fte="fte", **options)
        wages = read_wages(found.table, found.spec, found.histories, found.roster)
        return [each.sum() for each in wages.of(found.roster.current)]

    if answers:
        with pytest.raises(UserError) as raised:
            wages()
        assert answers in [each.options for each in raised.value.questions[0].answers]
    today = RECORDS["year"] == 2012
    assert wages(**answers) == pytest.approx([FTE[today].sum(), (SALARY * FTE)[today].sum()])
