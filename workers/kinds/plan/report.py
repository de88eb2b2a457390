"""The plan's report: the answer, the chart and the table, then targets, scenarios and moves."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...report import Block, Grid, Report, Section
from ...report.wording import counted, part_shown
from . import headline
from .charts import HeadcountCharts
from .findings import ASSOCIATION, PlanFindings
from .grouping import TOTAL

Blocks = list[Block]
_LARGEST_MATRIX, _MOST_LISTED = 10, 20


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


def _plan(found: PlanFindings) -> Blocks:
    study, charts = found.study, HeadcountCharts.of(found.study, found.tables["plan"])
    blocks: Blocks = [charts.total()]
    for horizon in sorted({found.year, study.horizons}) if study.labels != [TOTAL] else []:
        caption = (
            "Low and high bound the closing. Rounded so that rows and columns add up; plan.csv "
            "has each group in each period."
        )
        title = f"The first {found.span(horizon).removeprefix('1 ')}"
        blocks.append(replace(found.statement.by_group(horizon, caption), title=title))
    blocks.append(found.statement.by_period("Everyone, by period."))
    if len(study.labels) > 1:
        blocks.append(charts.groups())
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
        title, formats = f"{name}, over {found.span(last)}", dict.fromkeys(frame.columns, ",.1f")
        blocks.append(Grid(frame, "needed.csv has each period.", formats, title))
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
        caption += part_shown(len(frame), len(moves), "pairs, the commonest", "moves.csv")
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
