"""What happened, as the report tells it."""

import math

import numpy as np
import pandas as pd

from ...histories import Histories
from ...histories.calendar import count_of
from ...histories.periods_ahead import size_and_unit, steps_a_year
from ...kind import Results
from ...models.retention.fitting.workforce import Workforce
from ...models.retention.outlook import headline_horizon
from ...models.retention.recent_past import last_year
from ...models.retention.stints import has_snapshots
from ...people.label_order import in_reading_order
from ...report import Block, Grid, Report, Section
from ...report.wording import counted, listed, part_shown
from . import plots
from .curves import COHORT
from .hazard_ratios import MOST_ROWS, ONE_MORE, AdjustedRatios
from .past import WhatHappened

Blocks = list[Block]

_GROUPS_SHOWN, _COLUMNS_PLOTTED = 10, 2
_RATIOS_SHOWN, _LEVELS_SHOWN = 25, 4
_MOST_STEPS = 365


def results_without_model(workforce: Workforce, past: WhatHappened) -> Results:
    histories = workforce.histories
    spells = histories.spells
    people, current = len(set(spells.person.tolist())), int(spells.current.sum())
    when = f" as of {histories.now_label}" if histories.now_label else ""
    answer = [
        f"Of the {counted(people, 'person', 'people')} on record, {current:,} are there{when}.",
        *last_year(past.movements.recent, histories, headline_horizon(histories.step, _MOST_STEPS)),
        *histories.assumed,
        f"There is no forecast, since {workforce.for_report.shortfall}.",
    ]
    trust = ["With so few leavers, one more or less moves every rate a good deal."]
    marked = [histories.layout.event or ""] if workforce.for_report.unmarked.any() else []
    parts = {
        "What happened": past_blocks(past, histories, marked),
        "With other things equal": ratio_blocks(past.ratios, histories),
    }
    sections = [Section(title, blocks) for title, blocks in parts.items() if blocks]
    figures = {"concordance": None, "shape": histories.layout.shape, "people": people}
    figures |= histories.facts | {"step": histories.step, "current": current} | past.figures
    return Results(past.tables, Report("Turnover", answer, trust, sections), figures)


def past_blocks(past: WhatHappened, histories: Histories, marked: list[str]) -> Blocks:
    """`marked` are the kinds of exit that `event` marks, if there are others too."""
    tables = past.tables
    blocks: Blocks = []
    if "turnover" in tables:
        blocks += _turnover(tables["turnover"], histories)
    if marked:
        blocks.append(
            f"From here on, this section counts only exits by {' or '.join(marked)}, as if nobody "
            "left in other ways."
        )
    blocks += _curves(tables["curves"], histories)
    blocks += _early(tables["early_attrition"], histories)
    return blocks


def _turnover(turnover: pd.DataFrame, histories: Histories) -> Blocks:
    total = turnover.loc[_is_total(turnover)]
    per_year = steps_a_year(histories.step)
    window = min(max(round(per_year or 1), 1), len(total))
    per = "a year" if per_year else f"a {histories.step}"
    caption = f"Exits {per}, as a share of the average headcount."
    if has_snapshots(histories):
        caption = f"Exits {per}, as a share of those there at the start of each period."
    caption += " It counts new hires' exits too. turnover.csv has every period and group."
    blocks: Blocks = [plots.turnover(caption, total, window)]

    periods = list(total["period"].iloc[-window:])
    lately = turnover.loc[turnover["period"].isin(periods)]
    sums = lately.groupby(["by", "group"], sort=False)[["hires", "exits", "lost", "person_years"]]
    sums = sums.sum().reset_index()
    closing = lately.loc[lately["period"] == periods[-1], ["by", "group", "closing"]]
    sums = sums.merge(closing).query("closing > 0")
    count = len(sums)
    sums = sums.sort_values("exits", kind="stable").groupby("by").tail(_GROUPS_SHOWN).sort_index()
    rate = (sums["exits"] - sums["lost"]) / sums["person_years"].where(sums["person_years"] > 0)
    frame = sums.loc[:, ["by", "group", "hires", "exits", "closing"]].assign(turnover=rate)
    headings = {"by": "column", "closing": "there now"}
    span = " to ".join(dict.fromkeys([periods[0], periods[-1]]))
    caption = f"In {span}."
    caption += part_shown(len(sums), count, "groups, those with most exits", "turnover.csv")
    frame = in_reading_order(frame, "group", "by")
    return [*blocks, Grid(frame.rename(columns=headings), caption, {"turnover": ".1%"})]


def _is_total(frame: pd.DataFrame) -> pd.Series:
    return (frame["by"] == "all") & (frame["group"] == "all")


def _curves(curves: pd.DataFrame, histories: Histories) -> Blocks:
    if curves.empty:
        return []
    names = [name for name in curves["by"].unique() if name not in ("all", COHORT)]
    rest = part_shown(_COLUMNS_PLOTTED, len(names), "columns", "it")
    names = names[:_COLUMNS_PLOTTED] or (["all"] if _is_total(curves).any() else [])
    if (curves["by"] == COHORT).any():
        names.append(COHORT)
    caption = "The share who stayed so long."
    if has_snapshots(histories):
        caption += " Service runs from the first period in which a person appears."
    caption += " curves.csv has all these Kaplan-Meier curves, with intervals." + rest
    unit = count_of(2, size_and_unit(histories.step)[1]).removeprefix("2 ") + " of service"
    if histories.layout.duration and not steps_a_year(histories.step):
        unit = histories.layout.duration
    return [plots.curves(caption, curves, names, unit)]


def _early(early: pd.DataFrame, histories: Histories) -> Blocks:
    if early.empty:
        return []
    keys = ["by", "group", "hires"]
    frame = early.loc[:, keys].drop_duplicates()
    for within, own in early.groupby("within", sort=False):
        shares = own.loc[:, [*keys, "left"]].rename(columns={"left": f"left within {within}"})
        frame = frame.merge(shares, how="left")
    # The latest cohorts, and the largest groups.
    order = frame["hires"].where(frame["by"] != COHORT, 0).sort_values(kind="stable").index
    count = len(frame)
    frame = frame.loc[order].groupby("by").tail(_GROUPS_SHOWN // 2).sort_index()
    frame = in_reading_order(frame, "group", "by")
    caption = "Early attrition."
    caption += part_shown(
        len(frame), count, "groups, the largest and the latest", "early_attrition.csv"
    )
    if has_snapshots(histories):
        caption += " Those who came and went between two periods are not counted."
    formats = dict.fromkeys(frame.columns[len(keys) :], ".1%")
    return [Grid(frame.rename(columns={"by": "column"}), caption, formats)]


def ratio_blocks(ratios: AdjustedRatios, histories: Histories) -> Blocks:
    table = ratios.table
    table = table.loc[table["level"] != table["against"]]
    if table.empty:
        return []
    clearest = (
        np.log(table["hazard_ratio"]).abs() / np.log(table["high"] / table["low"])
    ).argsort()
    shown = table.iloc[clearest].groupby("feature").tail(_LEVELS_SHOWN).sort_index()
    shown, rows = in_reading_order(shown, "level", "feature").head(_RATIOS_SHOWN), []
    for feature, level, *found, against in shown.itertuples(index=False):
        if (spread := ratios.spreads.get(feature)) is None:
            rows.append((feature, f"{level}, against {against}", *found))
        else:  # One more dollar of pay would show as 1.00.
            step = 10.0 ** round(math.log10(spread))
            step, words = (step, f"{step:,.10g} more") if level == ONE_MORE else (1, level)
            rows.append((feature, words, *(ratio**step for ratio in found)))
    frame = pd.DataFrame(rows, columns=pd.Index(["column", "for", "ratio", "low", "high"]))
    caption = (
        "Hazard ratios from a Cox model, with 90% intervals: at 2, people leave twice as fast as "
        "others who are alike in the other columns here"
    )
    caption += " and in the period." if histories.layout.shape == "panel" else " and in service."
    caption += " A number's ratio is its average slope, which hides a rise at both ends."
    caption += part_shown(len(shown), len(table), "ratios", "hazard_ratios.csv")
    if ratios.repeating:
        caption += f" Left out, as these already say the same: {listed(ratios.repeating)}."
    if ratios.crowded_out:
        caption += f" Left out for want of leavers or room: {listed(ratios.crowded_out)}."
    if ratios.is_sample:
        caption += f" They rest on a sample of people with about {MOST_ROWS:,} rows."
    formats = dict.fromkeys(["ratio", "low", "high"], ".2f")
    return [Grid(frame, caption, formats)]
