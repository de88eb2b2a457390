"""The plan's report: the answer, the chart and the table, then targets, scenarios and moves."""

import numpy as np
import pandas as pd

from ....shared.specs.plan import BASE
from ...models.retention.calendar_model import CalendarAxis
from ...report import Grid, Plot, Report, Section
from ...report.wording import counted
from . import headline, plots
from .findings import ASSOCIATION, PlanFindings
from .grouping import TOTAL
from .preparation import PlanStudy

Blocks = list[str | Plot | Grid]
_LARGEST_MATRIX, _MOST_LISTED = 10, 20
_FEWEST_PAST_STEPS = 10


def write_report(found: PlanFindings) -> Report:
    sections = {
        "The plan": _plan(found),
        "Hires needed": _needed(found),
        "Scenarios": _scenarios(found),
        "Who moves where": _moves(found),
        "Backtest": _backtest(found),
    }
    shown = [Section(title, blocks) for title, blocks in sections.items() if blocks]
    return Report("Workforce plan", headline.answer(found), headline.trust(found), shown)


def _trajectory(study: PlanStudy) -> plots.Trajectory:
    roster, most = study.roster, max(2 * study.horizons, _FEWEST_PAST_STEPS)
    steps = -np.flatnonzero([bool(date) for date in study.dates_back[: most + 1]])[::-1]
    counts = roster.sizes[None]
    if roster.shape != "durations":
        counts = roster.headcount(CalendarAxis.of(study.histories).time_after(steps))
    names = {int(step): study.dates_back[-step] for step in steps}
    names |= {step: date or f"+{step}" for step, date in enumerate(study.dates, 1)}
    past = dict(zip(study.labels, counts.T, strict=False)) | {TOTAL: counts.sum(axis=1)}
    return plots.Trajectory(steps, past, names)


def _plan(found: PlanFindings) -> Blocks:
    study, plan = found.study, found.tables["plan"]
    totals, trajectory = plan.loc[plan["group"] == TOTAL], _trajectory(study)
    caption = "Headcount so far (grey) and as planned, with the base's 90% interval."
    blocks: Blocks = [Plot(lambda figure: plots.headcount(figure, trajectory, totals), caption)]
    for horizon in sorted({found.year, study.horizons}) if study.labels != [TOTAL] else []:
        caption = (
            f"The first {found.span(horizon).removeprefix('1 ')}. Low and high bound the closing. "
            "Rounded so that rows and columns add up; plan.csv has each group in each period."
        )
        blocks.append(found.statement.by_group(horizon, caption))
    blocks.append(found.statement.by_period("Everyone, by period."))
    if len(study.labels) > 1:
        largest = np.sort(np.argsort(-study.roster.sizes, kind="stable")[: plots.MOST_PANELS])
        rows = found.rows("plan", BASE)
        plans = [rows.loc[rows["group"] == study.labels[group]] for group in largest]
        caption = "Each group."
        if len(plans) < len(study.labels):
            caption = f"The {len(plans)} largest of {len(study.labels)} groups."
        height = 1.8 * -(-len(plans) // plots.PANELS_A_ROW)
        blocks.append(Plot(lambda figure: plots.groups(figure, trajectory, plans), caption, height))
    return blocks


def _needed(found: PlanFindings) -> Blocks:
    if "needed" not in found.tables:
        return []
    blocks: Blocks = [
        "Hires are set today so that the mean headcount follows a straight line to each target. "
        "That reaches it about half the time, and the larger number nine times in ten."
    ]
    for name in found.tables["needed"]["scenario"].unique():
        rows, last = found.needed(name)
        ways = {"target": "last", "closing": "last", "hires": "sum", "hires_sure": "sum"}
        frame = rows.groupby("group", sort=False).agg(ways).reset_index()
        frame = frame.rename(columns={"hires_sure": "hires to be 90% sure"})
        caption = f"{name}: over {found.span(last)}. needed.csv has each period."
        blocks.append(Grid(frame, caption, dict.fromkeys(frame.columns, ",.1f")))
    return blocks


def _scenarios(found: PlanFindings) -> Blocks:
    if "scenarios" not in found.tables:
        return []
    study, rows = found.study, found.tables["scenarios"]
    last = rows.loc[(rows["group"] == TOTAL) & (rows["horizon"] == study.horizons)]
    frame = last.drop(columns=["group", "horizon", "date", "is_association"])
    frame = frame.rename(columns=lambda name: name.replace("_difference", "").replace("_", " "))
    formats = dict.fromkeys(frame.columns, "+z,.0f") | {"closing": ",.0f"}
    texts = [
        f"{each.name}: {'; '.join([each.policy.words, *each.described])}."
        for each in study.scenarios[1:]
    ]
    texts.append("Each future has the same luck in every scenario, so a difference is not chance.")
    if last["is_association"].any():
        frame["scenario"] += np.where(last["is_association"], f" ({ASSOCIATION})", "")
        texts.append(
            "A changed column shows how people who already have that value differ, and not what "
            "changing it would do. Its interval takes that association as known. New hires get "
            "the change too."
        )
    caption = f"Against the base, {found.when(study.horizons)}. scenarios.csv has each group."
    return [Grid(frame, caption, formats), *texts]


def _moves(found: PlanFindings) -> Blocks:
    if (moving := found.habits.moving) is None:
        return []
    labels, moves = found.study.labels, found.tables["moves"]
    caption = f"The share of a group's people who have been in another {found.span(1)} later."
    if len(labels) <= _LARGEST_MATRIX:
        frame = moves.pivot_table("rate", "from", "to").reindex(index=labels, columns=labels)
        frame = frame.add_prefix("to ").reset_index()
    else:
        frame = moves.nlargest(_MOST_LISTED, "moves").loc[:, ["from", "to", "rate"]]
        caption += f" The {len(frame)} commonest of {len(moves):,}; moves.csv has all."
    basis = "their own features" if moving.model.timing else "their group alone"
    risk = np.average(moving.model.aftermath.risk, weights=moving.counts)
    text = (
        f"The records show {counted(int(moving.counts.sum()), 'move')}. Each person's chance to "
        f"move comes from {basis}. Movers then leave at {risk:.2f} times the rate of those who "
        "stay in their old group. states.csv has each person's chance of each future group."
    )
    return [text, Grid(frame, caption, dict.fromkeys(frame.columns, ".2%"))]


def _backtest(found: PlanFindings) -> Blocks:
    if "backtest" not in found.tables:
        return []
    rows = pd.concat([found.checks(found.year), found.checks(found.study.horizons)])
    rows = rows.loc[rows["group"] == TOTAL].drop_duplicates().sort_index()
    caption = (
        "The total as planned from earlier origins, by models that saw no later exit or move, "
        "given the hires that really came. backtest.csv has each group and horizon."
    )
    return [Grid(rows.drop(columns="group"), caption, {"expected": ",.0f"})]
