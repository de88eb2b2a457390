"""The report's tables and plots."""

import pandas as pd

from ....shared.specs.transmission import TransmissionSpec
from ...people.label_order import in_reading_order
from ...report import Block, Grid, Section
from ...report.wording import P_VALUE, listed, part_shown
from . import plots
from .model_report import model_section
from .results import Gathered
from .study import TransmissionStudy
from .subset_tables import ALPHA
from .validation_report import ValidationReport

_MOST_ROWS, _MOST_GROUPS = 15, 200
_MOST_PANELS, _MOST_MAPS = 6, 2
_BEST_RANKS = 3
_OVER_ALPHA = 0.051  # a p that is not significant never rounds down to one that is
_NAMES = {
    "transmission": "T (bits)",
    "percent_entropy": "% of entropy",
    "p_value": "plain p",
    "p_familywise": "corrected p",
    "p_gain": "held-out p",
    "holdout_n": "held out",
    "holdout_score": "score",
    "score_low": "score low",
    "score_high": "score high",
    "n": "people",
}
_FORMATS = {
    **dict.fromkeys(["T (bits)", "synergy", "gain"], ".3f"),
    **dict.fromkeys(["plain p", "corrected p", "held-out p"], P_VALUE),
    **dict.fromkeys(["score", "score low", "score high", "low", "high"], ".2f"),
    "% of entropy": ".1f",
}


def sections(study: TransmissionStudy, spec: TransmissionSpec, gathered: Gathered) -> list[Section]:
    tables = gathered.tables
    validation = ValidationReport(study, spec, tables)
    found = [_effects(study, gathered), _findings(study, gathered)]
    if gathered.models:
        found.append(model_section(study, spec, gathered))
        found += validation.sections()
    elif study.protected:
        text = f"{listed(list(study.protected))}: not audited, because there is no model."
        found.append(Section("Adverse impact", [text]))
    if "by" in tables:
        form = ".1%" if study.target.form == "yes/no" else ",.4g"
        caption = "Each group's mean outcome, and the model's score among its held-out people."
        caption += part_shown(_MOST_GROUPS, len(tables["by"]), "groups", "by.csv")
        shown = in_reading_order(tables["by"], "group", "by").head(_MOST_GROUPS)
        grid = _grid(shown, caption, dict.fromkeys(("outcome", "low", "high"), form))
        found.append(Section("By group", [grid]))
    found.append(_best(tables["subsets"]))
    if gathered.models:
        found.append(validation.guidelines())
    return [section for section in found if section.blocks]


def _findings(study: TransmissionStudy, gathered: Gathered) -> Section:
    findings = gathered.tables["findings"]
    columns = ["features", "transmission", "synergy", "p_familywise", "gain", "p_gain", "supported"]
    blocks: list[Block] = []
    together = findings.loc[findings["order"] > 1, columns].dropna(axis=1, how="all")
    if len(together):
        caption = "Subsets that transmit more than their parts. Synergy is the excess, in bits."
        if gathered.models:
            caption += (
                " Gain is what the subset adds to its best smaller part among held-out people, "
                "and its p is corrected for the number of these tests."
            )
        caption += part_shown(_MOST_ROWS, len(together), "subsets", "findings.csv")
        blocks.append(_grid(together.head(_MOST_ROWS), caption))
    alone = findings.loc[findings["order"] == 1, ["features", "transmission", "p_familywise"]]
    alone = alone.dropna(axis=1, how="all")
    if len(alone):
        rest = part_shown(_MOST_ROWS, len(alone), "features", "findings.csv")
        blocks.append(_grid(alone.head(_MOST_ROWS), f"Features that stand out alone.{rest}"))
    return Section("What stands out", blocks)


def _effects(study: TransmissionStudy, gathered: Gathered) -> Section:
    findings, effects, target = (
        gathered.tables["findings"],
        gathered.tables["effects"],
        study.target,
    )
    label = f"mean {target.name}" if target.form == "number" else f"share with {target.name}"
    form = ",.4g" if target.form == "number" else ".0%"
    if target.form == "labels":
        effects = effects.loc[effects["class"] == target.classes[0]]
        label += f" = {target.classes[0]}"
    blocks: list[Block] = []
    alone, drawn = findings.loc[findings["order"] == 1, "features"], set(effects["feature"])
    if names := [name for name in alone if name in drawn]:
        caption = f"The {label} at each level, with 90% intervals."
        caption += part_shown(_MOST_PANELS, len(names), "features", "effects.csv")
        levels = [effects.loc[effects["feature"] == name] for name in names[:_MOST_PANELS]]
        blocks.append(plots.effects(caption, levels, form))
    supported = zip(gathered.findings, findings["supported"], strict=True)
    subsets = [each for each, holds in supported if holds and len(each) > 1]
    mapped = [each for each in subsets if plots.can_map(study, each)][:_MOST_MAPS]
    caption = (
        f"The {label} in each cell: blue is above average and orange below. Cells of under five "
        "people are blank."
    )
    blocks += [plots.interaction(caption, study, each, form) for each in mapped]
    if len(mapped) < len(subsets):
        blocks.append(
            f"Of the {len(subsets):,} interactions, {len(mapped) or 'none'} could be mapped here; "
            "cells.csv has them all."
            if len(subsets) > 1
            else "The interaction has too many cells to map here; cells.csv has them."
        )
    return Section("Which way they point", blocks)


def _best(subsets: pd.DataFrame) -> Section:
    columns = "order features transmission percent_entropy df p_value p_familywise synergy p_gain"
    best = subsets.loc[subsets["rank"] <= _BEST_RANKS, columns.split()].dropna(axis=1, how="all")
    caption = (
        "A strong feature lifts any subset that holds it, so a small corrected p says only that "
        "some part matters. The plain p is chi-square's for one subset named in advance, and is "
        "blank where cells average under five people, or people repeat. These are the best "
        f"{_BEST_RANKS} of each order; subsets.csv has the full lists."
    )
    return Section("The best subsets of each order", [_grid(best, caption)])


def _grid(frame: pd.DataFrame, caption: str, formats: dict[str, str] | None = None) -> Grid:
    for name in frame.columns.intersection(["p_familywise", "p_gain"]):
        is_near = frame[name].between(ALPHA, _OVER_ALPHA, inclusive="neither")
        frame = frame.assign(**{name: frame[name].mask(is_near, _OVER_ALPHA)})
    return Grid(frame.rename(columns=_NAMES), caption, _FORMATS | (formats or {}))
