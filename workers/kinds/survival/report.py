"""The survival report's sections: the evidence for what `headline` says."""

import numpy as np
import pandas as pd

from ...models.retention.fitting.study import SurvivalStudy
from ...models.retention.outlook import Outlook, headcount_chart
from ...people.impact import FOUR_FIFTHS
from ...people.label_order import in_reading_order
from ...report import Block, Grid, Report, Section
from ...report.wording import listed, part_shown
from . import plots
from .drivers import riskiest_words
from .headline import Evidence, answer, leavers_scored, named_drivers, trust
from .past import WhatHappened
from .past_report import past_blocks, ratio_blocks

Tables = dict[str, pd.DataFrame]
Blocks = list[Block]

_DRIVERS_SHOWN, _LEVELS_SHOWN = 12, 6
_FEWEST_FOR_AUROC = 10
_ORIGINS_SHOWN, _GROUPS_SHOWN = 12, 10


def write_report(
    study: SurvivalStudy, outlook: Outlook, evidence: Evidence, past: WhatHappened, tables: Tables
) -> Report:
    """What a manager reads comes first, and the statistics after it."""
    histories = study.histories
    sections = [
        outlook.section(),
        Section("What happened", past_blocks(past, histories, outlook.marked)),
        Section(
            "Track record", _track_record(outlook, evidence) + _backtest(study, outlook, tables)
        ),
        Section("What goes with leaving", _drivers(study, outlook, tables)),
        Section("With other things equal", ratio_blocks(past.ratios, histories)),
        Section("Accuracy on held-out people", _accuracy(study, outlook, evidence, tables)),
        Section("Groups", _groups(study, outlook, evidence, tables)),
        Section("The model", _model(study, tables)),
    ]
    return Report(
        title="Retention forecast",
        answer=answer(study, outlook, evidence, past, tables),
        trust=trust(study, evidence, tables),
        sections=[section for section in sections if section.blocks],
    )


def _track_record(outlook: Outlook, evidence: Evidence) -> Blocks:
    if (record := evidence.record) is None:
        return []
    headings = {"origin": "as of", "current": "there then", "expected": "expected to leave"}
    headings |= {name: name for name in ("low", "high")}
    headings |= {"last_rate": "at last year's rate", "actual": "left", "held": "held"}
    headings |= {"auroc": "AUROC"}
    tried = record.table.loc[record.table["horizon"] == record.horizon]
    rows = tried.tail(_ORIGINS_SHOWN)
    formats = {"AUROC": ".3f"} | dict.fromkeys(["expected to leave", "at last year's rate"], ",.1f")
    caption = (
        f"Leavers within {outlook.after(record.horizon)}, forecast from what was known at each "
        f"date. AUROC is the chance that a leaver{outlook.marked_words} had a higher risk than "
        "someone else. track_record.csv has every horizon."
    ) + part_shown(len(rows), len(tried), "dates", "it")
    return [Grid(rows.loc[:, list(headings)].rename(columns=headings), caption, formats)]


def _drivers(study: SurvivalStudy, outlook: Outlook, tables: Tables) -> Blocks:
    """The main drivers come first, so that all that the headline names is shown."""
    drivers = tables["drivers"].sort_values("main", ascending=False, kind="stable")
    drivers = drivers.head(_DRIVERS_SHOWN)
    if drivers.empty:
        return []
    headings = {"feature": "column", "supported": "helps on held-out people", "main": "in reasons"}
    blocks: Blocks = [
        "These are associations. Changing one need not change who leaves.",
        Grid(
            drivers.rename(columns=headings),
            "Importance is how far a person's chance to stay moves, on average, when the column "
            "and its history are shuffled among people. A column is in people's reasons if it "
            "helps on held-out people, matters for those here now, and repeats no column above it."
            + part_shown(len(drivers), len(tables["drivers"]), "columns", "drivers.csv"),
            {"importance": ".1%"},
        ),
    ]
    effects = tables["effects"]
    main = named_drivers(drivers)
    shown = []
    for name, direction in zip(main["feature"], main["direction"], strict=True):
        own = effects.loc[effects["feature"] == name]
        is_named = own["level"].map(riskiest_words) == direction
        commonest = own.index.isin(own["n"].nlargest(_LEVELS_SHOWN).index)
        shown.append(own.loc[is_named | commonest])
    if shown:
        within = outlook.after(1 if study.is_panel else outlook.headline)
        levels = in_reading_order(pd.concat(shown), "level", "feature")
        count = effects["feature"].isin(main["feature"]).sum()
        blocks.append(
            Grid(
                levels.rename(
                    columns={
                        "feature": "column",
                        "outcome": "left",
                        "n": "rows" if study.is_panel else "people",
                    }
                ),
                f"The share who left within {within}, at the commonest and the riskiest levels of "
                "the main columns, with nothing else held equal."
                + part_shown(len(levels), count, "levels", "effects.csv"),
                dict.fromkeys(["left", "low", "high"], ".1%"),
            )
        )
    return blocks


def _accuracy(study: SurvivalStudy, outlook: Outlook, evidence: Evidence, tables: Tables) -> Blocks:
    metrics, calibration, step = tables["metrics"], tables["calibration"], study.histories.step
    if metrics.empty:
        return []
    since = "each row's period" if study.is_panel else "the hire"
    if study.spells.entry.any():
        since += ", or the start of the records if that is later"
    shown = metrics.iloc[np.unique(np.linspace(0, len(metrics) - 1, 5).round().astype(int))]
    shown = shown.loc[:, ["horizon", "auroc", "brier", "brier_no_features", "predicted", "actual"]]
    shown["horizon"] = [outlook.after(horizon) for horizon in shown["horizon"]]
    headings = ["after", "AUROC", "Brier", "Brier with no model", "predicted to stay", "stayed"]
    formats = dict.fromkeys(headings[1:4], ".3f") | dict.fromkeys(headings[4:], ".1%")
    caption = "A lower Brier score is better."
    caption += part_shown(len(shown), len(metrics), "horizons", "metrics.csv")
    if (leavers := leavers_scored(metrics).max()) < _FEWEST_FOR_AUROC:
        caption += f" Only {leavers:.0f} left so soon, so the AUROCs mean little."
    if len(metrics) < study.horizons:
        caption += " Horizons by which no held-out person left, or none stayed, cannot be scored."
    row = metrics.loc[metrics["horizon"] == evidence.judged_at].iloc[0]
    summary = (
        "These people took no part in training or tuning, but lived through the same times as "
        f"those who did. The model expected {1 - row.predicted:.1%} of them to leave within "
        f"{outlook.after(evidence.judged_at)}, and {1 - row.actual:.1%} did "
        f"({1 - row.high:.1%} to {1 - row.low:.1%})."
    )
    if c := evidence.concordance:
        summary += (
            f" Concordance, the share of pairs in which it picks who leaves first, is {c.c:.3f} "
            f"(90% interval {c.low:.3f} to {c.high:.3f})."
        )
    if evidence.backtest:
        summary += f" Forecasting from an earlier date, it was {evidence.backtest.c:.3f}."
    blocks: Blocks = [
        summary,
        plots.accuracy(
            f"Time runs from {since}. AUROC is the chance that a leaver had a higher risk than a "
            "stayer. In the last panel, people are in bands by forecast, and honest chances lie "
            "on the dashed line.",
            metrics,
            calibration,
            step,
        ),
        Grid(shown.set_axis(headings, axis=1), caption, formats),
    ]
    if len(exits := tables.get("exit_metrics", pd.DataFrame())):
        last = exits.loc[exits["horizon"] == exits["horizon"].max()]
        blocks.append(
            Grid(
                last.drop(columns="horizon").rename(
                    columns={"reason": "kind of exit", "auroc": "AUROC"}
                ),
                f"The share who left each way within {outlook.after(last['horizon'].iloc[0])}.",
                {"AUROC": ".3f", "predicted": ".1%", "actual": ".1%"},
            )
        )
    return blocks


def _backtest(study: SurvivalStudy, outlook: Outlook, tables: Tables) -> Blocks:
    if (backtest := tables.get("backtest")) is None or backtest.empty:
        return []
    models = "The boosted trees alone" if study.plan.backtests_trees_alone else "The same models"
    caption = (
        f"{models}, trained only on what was known {outlook.after(len(backtest))} before "
        "the records end, against what followed."
    )
    return [headcount_chart(caption, backtest, outlook.histories.step)]


def _groups(study: SurvivalStudy, outlook: Outlook, evidence: Evidence, tables: Tables) -> Blocks:
    blocks: Blocks = []
    if len(groups := tables.get("groups", pd.DataFrame())):
        groups = groups.sort_values("people", kind="stable")
        shown = groups.groupby("by").tail(_GROUPS_SHOWN).sort_index().drop(columns="horizon")
        shown = in_reading_order(shown, "group", "by")
        blocks.append(
            Grid(
                shown.rename(
                    columns={"by": "column", "predicted": "predicted to stay", "actual": "stayed"}
                ),
                f"Held-out people, after {outlook.after(evidence.judged_at)}. Groups of under five "
                "are merged, and a group with no leaver cannot be scored."
                + part_shown(len(shown), len(groups), "groups, the largest", "groups.csv"),
                dict.fromkeys(["concordance", "low", "high"], ".2f")
                | dict.fromkeys(["predicted to stay", "stayed"], ".1%"),
            )
        )
    if len(impact := tables.get("impact", pd.DataFrame())):
        if uneven := list(impact.loc[impact["high"] < FOUR_FIFTHS, "column"].unique()):
            though = "" if study.protected_features else ", though no protected column is modelled"
            blocks.append(
                f"The highest risks fall unevenly by {listed(uneven)}{though}. Weigh that before "
                "acting on a list of them."
            )
        blocks.append(
            Grid(
                in_reading_order(impact, "group", "column").rename(
                    columns={"n": "people", "selection_rate": "flagged", "impact_ratio": "ratio"}
                ),
                "How often each protected group is among the fifth of current people with the "
                "highest risk, and its ratio to the group flagged most.",
                {"flagged": ".0%"} | dict.fromkeys(["ratio", "low", "high"], ".2f"),
            )
        )
    return blocks


def _model(study: SurvivalStudy, tables: Tables) -> Blocks:
    refit = "For the forecast of current people they were then fitted again, on everyone."
    if not study.plan.refits:
        refit = "With this many rows, the tested models also make the forecast."
    blocks: Blocks = [
        f"Models were tuned and weighed on validation people, never on held-out ones. {refit}",
        Grid(
            tables["models"].rename(columns=lambda name: name.replace("_", " ")),
            "The loss is the negative log-likelihood of a row; lower is better.",
            {"weight": ".0%", "weight next year": ".0%", "validation loss": ".4f"},
        ),
    ]
    if (epochs := tables.get("losses")) is not None:
        blocks.append(plots.losses(epochs))
    return blocks
