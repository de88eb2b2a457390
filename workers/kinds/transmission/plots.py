"""The report's charts."""

import itertools
import math

import numpy as np
import pandas as pd

from ...people.groups import SMALLEST_GROUP, head_counts
from ...people.impact import FOUR_FIFTHS
from ...people.label_order import in_reading_order, reading_order
from ...people.target import Form
from ...report import (
    BLUE,
    COLOURS,
    GREY,
    ORANGE,
    Axis,
    ChartRow,
    Grid,
    LineChart,
    LinePanel,
    RowChart,
    Trace,
)
from ...report.wording import part_shown
from .study import TransmissionStudy

_MOST_LEVELS, _LINES = 15, 3
_MOST_MAPPED_ROWS, _MOST_MAPPED_COLUMNS = 25, 8


def scores(caption: str, models: pd.DataFrame, names: list[str], form: Form) -> RowChart:
    """The first of `models` is the saved one."""
    figures = models.loc[:, ["holdout_score", "low", "high"]].to_numpy().tolist()
    rows = [
        ChartRow(name, score, low, high, GREY if place else BLUE)
        for place, (name, (score, low, high)) in enumerate(zip(names, figures, strict=True))
    ]
    return RowChart(caption, {"": rows}, Axis(rule=0 if form == "number" else 0.5), ".2f")


def effects(caption: str, features: list[pd.DataFrame], form: str) -> RowChart:
    """Each of `features` has its rows of `effects.csv`."""
    panels = {}
    for levels in features:
        levels = in_reading_order(levels, "level", "feature")
        title = levels["feature"].iloc[0]
        if len(levels) > _MOST_LEVELS:
            title += f": the {_MOST_LEVELS} commonest of {len(levels):,}"
            levels = levels.loc[levels.index.isin(levels.nlargest(_MOST_LEVELS, "n").index)]
        figures = levels.loc[:, ["level", "outcome", "low", "high"]]
        panels[title] = [ChartRow(*row) for row in figures.itertuples(index=False)]
    return RowChart(caption, panels, Axis(format="%") if form.endswith("%") else Axis(), form)


def can_map(study: TransmissionStudy, subset: list[int]) -> bool:
    *others, last = (len(study.codings[feature].labels) for feature in subset)
    return bool(others) and math.prod(others) <= _MOST_MAPPED_ROWS and last <= _MOST_MAPPED_COLUMNS


def interaction(caption: str, study: TransmissionStudy, subset: list[int], form: str) -> Grid:
    """A map of the subset's cells: its last feature across, and the others down."""
    *down, across = codings = [study.codings[feature] for feature in subset]
    shape = [len(coding.labels) for coding in codings]
    codes, outcome = study.everyone.codes[:, subset], study.everyone.outcome[:, 0]
    known = np.flatnonzero((codes < shape).all(axis=1))
    cell = np.asarray(np.ravel_multi_index(tuple(codes[known].T), shape))
    n = np.bincount(cell, minlength=math.prod(shape))
    mean = np.bincount(cell, outcome[known], len(n)) / np.maximum(n, 1)
    heads = head_counts(cell, len(n), study.everyone.take(known).people)
    mean = np.where(heads >= SMALLEST_GROUP, mean, np.nan).reshape(shape)

    orders = [reading_order(coding.labels) for coding in codings]
    mean = mean[np.ix_(*orders)].reshape(-1, shape[-1])
    *sides, tops = (
        [coding.labels[state] for state in order]
        for coding, order in zip(codings, orders, strict=True)
    )
    rows = pd.DataFrame(itertools.product(*sides), columns=pd.Index([each.name for each in down]))
    frame = pd.concat([rows, pd.DataFrame(mean, columns=pd.Index(tops))], axis=1)
    excess = np.nan_to_num(mean - outcome.mean())
    shades = np.hstack([np.zeros(rows.shape), excess / (np.abs(excess).max() or 1)])
    title = f"{' + '.join(coding.name for coding in codings)}, with {across.name} across"
    return Grid(frame, caption, dict.fromkeys(tops, form), title, shades=shades)


def impact_by_cut(ends: dict[str, pd.DataFrame]) -> LineChart:
    """Each end has its rows of `cuts.csv`."""
    panels, colours, count = [], {}, 0
    for title, cuts in ends.items():
        groups = cuts.groupby(cuts["column"] + " = " + cuts["group"], sort=False)
        judged = {str(name): rows for name, rows in groups if (rows["verdict"] != "").any()}
        count, traces = max(count, len(judged)), []
        for name in sorted(judged, key=lambda name: judged[name]["impact_ratio"].mean())[:_LINES]:
            colour = colours.setdefault(name, COLOURS[len(colours) % len(COLOURS)])
            rows = judged[name]
            traces.append(
                Trace(rows["selection_ratio"], rows["impact_ratio"], name, colour, "joined")
            )
        ratios = Axis("impact ratio", low=0, high=1.05, rule=FOUR_FIFTHS)
        panels.append(LinePanel(traces, Axis("selection ratio", "%"), ratios, title))
    caption = (
        "The impact ratio at each cut, for the groups that fare worst. Below the dashed line it is "
        "under four fifths."
    )
    return LineChart(caption + part_shown(_LINES, count, "groups", "cuts.csv"), panels)


def frontier(ends: dict[str, pd.DataFrame], score_name: str) -> LineChart:
    """Each end has the rows of `alternatives.csv`, of which the first is the saved model."""
    panels = []
    for title, forms in ends.items():
        best = forms.loc[forms["on_frontier"]].sort_values("impact_ratio")
        rest, saved = forms.loc[~forms["on_frontier"]], forms.iloc[:1]
        numbers = [str(place + 1) for place in best.index]
        traces = [
            Trace(rest["impact_ratio"], rest["score"], "other forms", GREY, "dots"),
            Trace(best["impact_ratio"], best["score"], "frontier", BLUE, "joined", labels=numbers),
            Trace(saved["impact_ratio"], saved["score"], "saved model", ORANGE, "dots"),
        ]
        ratios = Axis("lowest impact ratio", rule=FOUR_FIFTHS)
        panels.append(LinePanel(traces, ratios, Axis(f"held-out {score_name}"), title))
    caption = (
        "Every form. On the frontier, which is numbered as in the tables, no other form is as good "
        "on both figures. The dashed line is four fifths."
    )
    return LineChart(caption, panels)
