"""The survival report: the answer, how far to trust it, and the evidence."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...models.retention.fitting.study import SurvivalStudy
from ...models.retention.outlook import Outlook, plot_headcount
from ...people.impact import FOUR_FIFTHS
from ...report import Grid, Plot, Report, Section
from ...report.wording import listed
from ...stats.concordance import Concordance
from . import plots
from .past import WhatHappened
from .past_report import last_year, past_sections, ratios_section

Tables = dict[str, pd.DataFrame]
Blocks = list[str | Plot | Grid]

_DRIVERS_SHOWN = 12
_FEW_LEAVERS, _FEWEST_FOR_AUROC = 50, 10
_FEWEST_TO_SUSPECT, _SUSPECT_AUROC = 20, 0.95


@dataclass(frozen=True)
class Evidence:
    concordance: Concordance | None
    backtest: Concordance | None
    people: int
    test_people: int
    test_leavers: int
    judged_at: int  # the horizon at which groups and bands are compared


def write_report(
    study: SurvivalStudy, outlook: Outlook, evidence: Evidence, past: WhatHappened, tables: Tables
) -> Report:
    sections = {
        "What goes with leaving": _drivers(study, outlook, tables),
        "Accuracy on held-out people": _accuracy(study, outlook, tables),
        "Backtest": _backtest(study, outlook, tables),
        "Groups": _groups(study, outlook, evidence, tables),
        "The model": _model(study, tables),
    }
    return Report(
        title="Retention forecast",
        answer=[
            *outlook.answer(),
            *last_year(past, outlook.histories),
            *study.histories.assumed,
            *accuracy_ahead(outlook, evidence, tables),
            *_main_drivers(evidence, tables["drivers"]),
            *_protected_in_use(study),
        ],
        trust=[*_trust(study, outlook, evidence, tables), *study.histories.notes],
        sections=[
            outlook.section(),
            *past_sections(past, outlook.histories),
            *ratios_section(past.ratios, outlook.histories),
            *(Section(t, blocks) for t, blocks in sections.items() if blocks),
        ],
    )


def accuracy_ahead(outlook: Outlook, evidence: Evidence, tables: Tables) -> list[str]:
    """The headline's word on how far to rely on the forecast. The saved model keeps it."""
    return [_ranking(evidence)]


def _ranking(evidence: Evidence) -> str:
    c = evidence.concordance
    if c is None:
        return "No held-out person left, so the model could not be tested."
    figure = f"concordance {c.c:.3f}, 90% interval {c.low:.3f} to {c.high:.3f}"
    if c.low <= 0.5:
        return (
            f"On held-out people the model did not tell who leaves first clearly better than a "
            f"coin ({figure}). Use the headcount, but do not rank people by these forecasts."
        )
    return (
        f"Given two people it had never seen, the model picks the one who leaves first "
        f"{c.c:.0%} of the time ({figure}); a coin gets 50%."
    )


def _main_drivers(evidence: Evidence, drivers: pd.DataFrame) -> list[str]:
    main = drivers.loc[drivers["supported"].astype(bool)].head(3)
    if evidence.concordance is None or evidence.concordance.low <= 0.5 or main.empty:
        return []
    named = (
        f"{name} ({way})" for name, way in zip(main["feature"], main["direction"], strict=True)
    )
    return [f"The forecasts rest most on {listed(named)}."]


def _protected_in_use(study: SurvivalStudy) -> list[str]:
    if not study.protected_features:
        return []
    return [
        f"The model uses protected data, because --include asks for it: "
        f"{listed(study.protected_features)}. Acting on its forecasts of people may be unlawful."
    ]


def _trust(study: SurvivalStudy, outlook: Outlook, evidence: Evidence, tables: Tables) -> list[str]:
    sentence = (
        f"Accuracy comes from {evidence.test_people:,} of the {evidence.people:,} people, who took "
        f"no part in training or tuning; {evidence.test_leavers:,} of them left."
    )
    if evidence.test_leavers < _FEW_LEAVERS:
        sentence += " That is few, so the figures are rough."
    trust = [sentence]
    metrics = tables["metrics"]
    if len(metrics):
        row = metrics.loc[metrics["horizon"] == evidence.judged_at].iloc[0]
        trust.append(
            f"The model expected {1 - row.predicted:.1%} of them to leave within "
            f"{outlook.after(evidence.judged_at)}, and {1 - row.actual:.1%} did "
            f"({1 - row.high:.1%} to {1 - row.low:.1%})."
        )
    trust.append(_backtest_verdict(study, outlook, evidence, tables))
    if (
        len(metrics)
        and _leavers(metrics).iloc[0] >= _FEWEST_TO_SUSPECT
        and metrics["auroc"].iloc[0] > _SUSPECT_AUROC
    ):
        trust.append(
            f"The AUROC at the first horizon is {metrics['auroc'].iloc[0]:.2f}, which is rare. "
            "Check that the main drivers are known before someone leaves: part-year pay, for one, "
            "is not."
        )
    if leaks := study.leaks:
        trust.append(
            f"Left out, because they give the answer away: {listed(leaks, 12)}. The include "
            "option brings a column back."
        )
    if not study.is_panel:
        trust.append(
            "With one row a person, each column is taken to have held since the hire. A panel of "
            "yearly or monthly records would show what was known at the time."
        )
        longest = study.spells.time.max()
        beyond = study.spells.current & (study.spells.time + study.horizons > longest)
        if beyond.sum() > 0.1 * study.spells.current.sum():
            trust.append(
                f"For {int(beyond.sum()):,} people the last horizon lies past the longest service "
                "in the file, where the last exit rate seen is carried on."
            )
    return trust


def _leavers(metrics: pd.DataFrame) -> pd.Series:
    return ((1 - metrics["actual"]) * metrics["n"]).round()


def _backtest_verdict(
    study: SurvivalStudy, outlook: Outlook, evidence: Evidence, tables: Tables
) -> str:
    if "backtest" not in tables or tables["backtest"].empty:
        why = "durations have no calendar"
        if study.histories.layout.shape != "durations":
            why = "the earlier records hold too few periods or exits"
        return f"There is no backtest, since {why}. The intervals are untested."
    backtest = tables["backtest"]
    last, held = backtest.iloc[-1], int(backtest["held"].sum())
    verdict = (
        f"In a backtest from {outlook.after(study.plan.backtest_steps)} earlier, the model "
        f"expected {last.expected:,.0f} of {last.current:,} people to remain ({last.low:,} to "
        f"{last.high:,}), and {last.actual:,} did. Its intervals held at {held} of "
        f"{len(backtest)} horizons"
    )
    verdict += f", and its concordance was {evidence.backtest.c:.3f}." if evidence.backtest else "."
    if held < len(backtest):
        verdict += " Today's intervals are widened for those misses."
    return verdict


def _drivers(study: SurvivalStudy, outlook: Outlook, tables: Tables) -> Blocks:
    drivers = tables["drivers"].head(_DRIVERS_SHOWN)
    if drivers.empty:
        return []
    headings = {"feature": "column", "supported": "helps on held-out people"}
    blocks: Blocks = [
        "These are associations. Changing one need not change who leaves.",
        Grid(
            drivers.rename(columns=headings),
            "Importance is how far a person's chance to stay moves, on average, when the column "
            "and its history are shuffled among people.",
            {"importance": ".1%"},
        ),
    ]
    effects = tables["effects"]
    effects = effects.loc[
        effects["feature"].isin(list(drivers["feature"])[:3]) & (effects["n"] >= 20)
    ]
    if len(effects):
        largest = effects.sort_values("n", kind="stable").groupby("feature").tail(6).sort_index()
        within = outlook.after(1 if study.is_panel else outlook.headline)
        blocks.append(
            Grid(
                largest.rename(columns={"feature": "column", "outcome": "left"}),
                f"The share who left within {within}, at the commonest levels of the main "
                "columns, with nothing else held equal. effects.csv has the rest.",
                dict.fromkeys(["left", "low", "high"], ".1%"),
            )
        )
    return blocks


def _accuracy(study: SurvivalStudy, outlook: Outlook, tables: Tables) -> Blocks:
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
    if (leavers := _leavers(metrics).max()) < _FEWEST_FOR_AUROC:
        caption += f" Only {leavers:.0f} left so soon, so the AUROCs mean little."
    if len(metrics) < study.horizons:
        caption += " Horizons by which no held-out person left, or none stayed, cannot be scored."
    blocks: Blocks = [
        Plot(
            lambda figure: plots.accuracy(figure, metrics, calibration, step),
            f"Time runs from {since}. AUROC is the chance that a leaver had a higher risk than a "
            "stayer. On the right, people are in bands by forecast, and honest chances lie on the "
            "dashed line.",
            height=2.7,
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
    step = outlook.histories.step
    return [Plot(lambda figure: plot_headcount(figure, backtest, step), caption, height=2.4)]


def _groups(study: SurvivalStudy, outlook: Outlook, evidence: Evidence, tables: Tables) -> Blocks:
    blocks: Blocks = []
    if len(groups := tables.get("groups", pd.DataFrame())):
        groups = groups.sort_values("people", kind="stable")
        shown = groups.groupby("by").tail(10).sort_index().drop(columns="horizon")
        blocks.append(
            Grid(
                shown.rename(
                    columns={"by": "column", "predicted": "predicted to stay", "actual": "stayed"}
                ),
                f"Held-out people, after {outlook.after(evidence.judged_at)}. Groups of under five "
                "are merged, and a group with no leaver cannot be scored.",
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
                impact.rename(columns={"selection_rate": "flagged", "impact_ratio": "ratio"}),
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
            tables["models"].rename(columns={"validation_loss": "validation loss"}),
            "The loss is the negative log-likelihood of a row; lower is better.",
            {"weight": ".0%", "validation loss": ".4f"},
        ),
    ]
    if (epochs := tables.get("losses")) is not None:
        caption = "The network's loss by epoch. The epoch with the lowest validation loss is kept."
        blocks.append(Plot(lambda figure: plots.losses(figure, epochs), caption, height=2.2))
    return blocks
