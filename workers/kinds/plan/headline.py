"""The plan's answer in sentences, and how far to trust it."""

import calendar

import numpy as np
import pandas as pd
from scipy.special import bdtr

from ....shared.specs.plan import BASE
from ...histories.periods_ahead import steps_a_year
from ...models.retention.departure import departure_warning
from ...models.retention.misses import counts_hold
from ...models.retention.recent_past import last_year
from ...models.retention.scheduled import known_horizons
from ...people.groups import SMALLEST_GROUP
from ...report.wording import counted, listed
from .findings import ASSOCIATION, PlanFindings
from .grouping import TOTAL
from .preparation import Scenario

_POOR_COVERAGE, _UNLIKELY = 0.75, 0.02  # a share that held; the chance of so few, were 90% right
_NO_RISE, _FAR_FROM_TODAY = 0.0005, 0.05


def answer(found: PlanFindings) -> list[str]:
    study = found.study
    base, *others = study.scenarios
    sentences = [_headcount(found), *_warnings(found), *_exits(found)]
    sentences += [*_target(found, base), *_cost(found)]
    for scenario in others:
        sentences.append(_difference(found, scenario))
        if not np.array_equal(scenario.policy.target, base.policy.target, equal_nan=True):
            sentences += _target(found, scenario)
    if not found.habits.moving and study.labels != [TOTAL]:
        why = "show none between these groups" if study.is_panel else "have no history of groups"
        sentences.append(f"The plan has no moves: the records {why}.")
    return sentences + study.histories.assumed


def _headcount(found: PlanFindings) -> str:
    study, steps = found.study, found.study.horizons
    near, far = found.statement.total(found.year), found.statement.total(steps)
    today = f"as of {study.histories.now_label}" if study.histories.now_label else "today"
    sentence = (
        f"With {study.scenarios[0].policy.words}, expect {near.closing:,} people "
        f"{found.when(found.year)}, with a 90% interval of {near.low:,} to {near.high:,}: "
        f"{near.opening:,} {today}, plus {counted(near.hires, 'hire')}, less "
        f"{counted(near.exits, 'exit')}."
    )
    if found.year < steps:
        interval = f"{far.low:,} to {far.high:,}"
        sentence += f" After {found.span(steps)}, expect {far.closing:,} ({interval})."
    return sentence


def _exits(found: PlanFindings) -> list[str]:
    """Past years count only those who were there at their start, so shares are what compare."""
    ahead, recent = found.leavers.ahead, found.leavers.recent
    exits = counted(found.statement.total(ahead.steps).exits, "exit")
    sentences = [
        f"The plan has {exits} within {found.span(ahead.steps)}, counting any new hires who "
        f"leave, and expects {ahead.share:.1%} of today's people to go.",
        *last_year(recent, found.study.histories, ahead.steps),
    ]
    for warning in departure_warning(ahead, recent):
        sentences.append(f"{warning} The whole plan rests on it; muster run survival names them.")
    return sentences


def _target(found: PlanFindings, scenario: Scenario) -> list[str]:
    if not scenario.policy.has_target:
        return []
    rows, last = found.needed(scenario.name)
    total = rows.loc[rows["group"] == TOTAL]
    is_whole_firm = total["target"].notna().all()
    aimed = total if is_whole_firm else rows.loc[rows["target"].notna()]
    hires = round(aimed["hires"].sum())
    if is_whole_firm and scenario.name == BASE:
        hires = found.statement.total(last).hires  # as the first sentence has rounded it
    sure = max(int(np.ceil(round(aimed["hires_sure"].sum(), 1))), hires)
    whose = "The target" if scenario.name == BASE else f"The target of {scenario.name!r}"
    sentences = []
    if sure:
        where = "" if is_whole_firm else " in its groups"
        each = "it" if total["is_stated"].any() else "each group's"
        sentences.append(
            f"{whose} takes {counted(hires, 'hire')}{where} over {found.span(last)}, allowing for "
            f"those who leave again, or {sure:,} to be 90% sure of reaching {each}."
        )
    over = rows.loc[rows["excess"] > 0].sort_values("excess", ascending=False, kind="stable")
    misses = [
        f"{'the total' if row.group == TOTAL else row.group} is {row.excess:,.0f} over its "
        f"{row.target:,.0f} {found.when(row.horizon)}"
        for _, row in over.drop_duplicates("group").iterrows()
    ]
    if misses:
        sentences.append(
            f"{whose} cannot be reached by attrition alone: with no more hires for it, "
            f"{listed(misses, 3)}."
        )
    return sentences or [f"{whose} takes no hires."]


def _cost(found: PlanFindings) -> list[str]:
    spec, total, parts = found.spec, found.statement.total(found.year), []
    if spec.pay:
        parts.append(f"payroll comes to {total.payroll:,.0f} {_rates(spec.pay_rise)}")
    if spec.replacement_cost is not None:
        parts.append(f"replacing leavers costs {total.replacement_cost:,.0f}")
    if spec.fte:
        parts.append(f"FTE ends at {total.fte:,.1f}")
    if not parts:
        return []
    sentence = f"Over {found.span(found.year)}, {listed(parts)}."
    if not spec.pay:
        return [sentence]
    return [f"{sentence} {found.study.pay_assumed}. {_progression(found)}", *_pay_a_head(found)]


def _rates(rise: float) -> str:
    return f"with all pay changing by {100 * rise:+g}% a year" if rise else "at today's rates"


def _progression(found: PlanFindings) -> str:
    study = found.study
    if found.spec.pay_progression == "none" or study.pay_paths is None:
        return "Nobody's pay progresses with service."
    paths, group = study.pay_paths, study.group[study.current_rows]
    pay = study.scenarios[0].pay[: len(group)]
    growth = paths.progression.growth(group, paths.served, np.array([study.a_year]))[:, 0]
    rise = pay @ (growth - 1) / max(pay.sum(), 1e-9)
    source = "people's own changes show" if study.is_panel else "today's pay shows"
    if abs(rise) < _NO_RISE:
        return "The records show no growth of pay with service, beyond any general rise."
    span = "a year" if steps_a_year(study.histories.step) else "a period"
    return (
        f"Pay progresses with service as {source}, by {rise:+.1%} in {span} for today's people, "
        "net of any general rise."
    )


def _pay_a_head(found: PlanFindings) -> list[str]:
    study, steps = found.study, found.study.horizons
    last = found.rows("plan", BASE).iloc[steps - 1]
    today = study.scenarios[0].pay[: len(study.current_rows)].mean()
    people = (last.opening + last.closing) / 2
    if people < SMALLEST_GROUP or not today:
        return []
    general = (1 + found.spec.pay_rise) ** ((steps - 0.5) / study.a_year)
    change = last.payroll * study.a_year / people / general / today - 1
    if abs(change) < _FAR_FROM_TODAY:
        return []
    side = "above" if change > 0 else "below"
    return [
        f"In the last period pay per head is {abs(change):.0%} {side} today's, before any general "
        "rise, as the mix of new and long-serving people changes."
    ]


def _more(difference: float, one: str, many: str) -> str:
    if not (count := round(difference)):
        return f"as many {many}"
    side = "more" if count > 0 else "fewer"
    return counted(abs(count), f"{side} {one}", f"{side} {many}")


def _span_of_change(low: int, high: int) -> str:
    if high < 0:
        return f"{-high:,} to {-low:,} fewer"
    return f"{-low:,} fewer to {high:,} more" if low < 0 else f"{low:,} to {high:,} more"


def _difference(found: PlanFindings, scenario: Scenario) -> str:
    row = found.rows("scenarios", scenario.name).iloc[found.study.horizons - 1]
    sentence = (
        f"Scenario {scenario.name!r}, against the base after {found.span(row.horizon)}: "
        f"{_more(row.difference, 'person', 'people')} "
        f"(90% interval {_span_of_change(row.low, row.high)}), "
        f"{_more(row.hires_difference, 'hire', 'hires')} and "
        f"{_more(row.exits_difference, 'exit', 'exits')}"
    )
    if "cost_difference" in row:
        verb = "saves" if row.cost_difference < 0 else "costs a further"
        sentence += f". It {verb} {abs(row.cost_difference):,.0f}"
    if scenario.changes:
        return f"{sentence}. This is {ASSOCIATION}."
    if scenario.described:
        return f"{sentence}. The model does not use that column, so it alters costs alone."
    return f"{sentence}."


def _checks(found: PlanFindings) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The backtest a year on: the total's rows, and the groups'."""
    rows = found.checks(found.year)
    return rows.loc[rows["group"] == TOTAL], rows.loc[rows["group"] != TOTAL]


def _miss(rows: pd.DataFrame) -> int:
    return round((rows["expected"] - rows["actual"]).abs().mean())


def _warnings(found: PlanFindings) -> list[str]:
    if "backtest" not in found.tables:
        return []
    (totals, groups), tried, sentences = _checks(found), found.leavers_tried, []
    if not counts_hold(totals):
        sentences.append(
            f"{_headcount_record(totals)} That is a bad record: do not rely on the headcount, or "
            "on the hires and costs that follow from it."
        )
    elif len(tried) and not counts_hold(tried):
        sentences.append(
            f"{_leavers_record(found)} That is a bad record: do not rely on the number of exits, "
            "or on the headcount, hires and costs that follow from it."
        )
    return sentences + _weak_groups(groups)


def _weak_groups(rows: pd.DataFrame) -> list[str]:
    held = rows["held"]
    if held.mean() < _POOR_COVERAGE and bdtr(held.sum(), len(held), 0.9) < _UNLIKELY:
        return [f"Do not rely on the groups' intervals: in the past {held.mean():.0%} held."]
    missed = {name: _miss(own) for name, own in rows.groupby("group") if not counts_hold(own)}
    named = [
        f"{name} (off by {counted(miss, 'person', 'people')} at earlier dates)"
        for name, miss in sorted(missed.items(), key=lambda each: -each[1])
    ]
    return [f"Do not rely on the headcount or hires for {listed(named, 3)}."] if named else []


def trust(found: PlanFindings) -> list[str]:
    study = found.study
    points = [
        _record(found),
        f"A 90% interval is the range that held nine in ten of {found.spec.futures:,} simulated "
        "futures. It allows for chance, for error in the rates and for times changing as much as "
        "they have before.",
    ]
    if study.roster.shape == "durations":
        points.append(
            "Lengths of service do not show when people were hired, so there is no hiring as "
            "before, and new hires resemble those with the shortest service."
        )
    elif study.scenarios[0].policy.as_before.any():
        points.append(_as_before(found))
    known = known_horizons(study.histories, study.spells.take(study.current_rows))
    if count := int((known <= study.horizons).sum()):
        points.append(f"The exits include {counted(count, 'end date')} already on record.")
    points += found.leavers.retirement
    if study.protected_features:
        points.append(f"The models use protected columns: {listed(study.protected_features)}.")
    if found.states_note:
        points.append(f"To bound its length, {found.states_note}.")
    return points


def _record(found: PlanFindings) -> str:
    if "backtest" not in found.tables:
        return "The records have too little dated past to try the plan on, so it is untested."
    totals, groups = _checks(found)
    sentence = _headcount_record(totals)
    if len(held := groups["held"]):
        sentence += f" Those of single groups held {held.sum():,} of {len(held):,} times."
    if len(found.leavers_tried):
        sentence += f" {_leavers_record(found)}"
    return sentence


def _headcount_record(totals: pd.DataFrame) -> str:
    return (
        f"Made at {counted(len(totals), 'earlier date')} with the hires that really came, the "
        f"plan missed the total by {counted(_miss(totals), 'person', 'people')} on average, and "
        f"its interval held {totals['held'].sum()} of {len(totals)} times."
    )


def _leavers_record(found: PlanFindings) -> str:
    tried = found.leavers_tried
    return (
        f"Among those there at {counted(len(tried), 'earlier date')}, the exits expected within "
        f"{found.span(found.study.plan.record_horizon)} were off by {_miss(tried):,} of about "
        f"{tried['actual'].mean():,.0f} on average, and their interval held "
        f"{tried['held'].sum()} of {len(tried)} times."
    )


def _as_before(found: PlanFindings) -> str:
    if (hiring := found.habits.hiring) is None:
        return "The records show no hires, so hiring as before is none."
    sentence = (
        f"Hiring as before is about {hiring.usual * hiring.calendar.level:,.1f} people in "
        f"{found.span(1)}, however many leave"
    )
    if month := hiring.calendar.peak_month:
        sentence += f", with a season that peaks in {calendar.month_name[month]}"
    return f"{sentence}."
