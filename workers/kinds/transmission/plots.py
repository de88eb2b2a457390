"""The report's plots. Each has one or two axes, since axes are what drawing time goes on."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ...people.groups import SMALLEST_GROUP, head_counts
from ...people.impact import FOUR_FIFTHS
from ...people.target import Form
from ...report import BLUE, COLOURS, GREY, ORANGE
from ...report.wording import shortened
from .study import TransmissionStudy

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_LEVELS, _LINES = 10, 3
_MOST_MAPPED_ROWS, _MOST_MAPPED_COLUMNS = 25, 8


def scores(figure: "Figure", models: pd.DataFrame, names: list[str], form: Form) -> None:
    axes = figure.subplots()
    places = np.arange(len(models))
    colours = [BLUE] + [GREY] * (len(models) - 1)
    axes.hlines(places, models["low"], models["high"], colors=colours)
    axes.scatter(models["holdout_score"], places, c=colours, s=30, zorder=3)
    axes.axvline(0 if form == "number" else 0.5, color=GREY, linestyle="--", linewidth=0.8)
    axes.set_yticks(places, [shortened(name, 40) for name in names])
    axes.set_ylim(len(models) - 0.5, -0.5)
    axes.grid(False, axis="y")


def effects_height(panels: list[pd.DataFrame]) -> float:
    return 0.5 + 0.19 * max(_lines(column) for column in _columns(panels))


def effects(figure: "Figure", panels: list[pd.DataFrame], *, is_share: bool) -> None:
    """Each feature's name, and under it a line for each of its commonest levels."""
    columns = _columns(panels)
    for axes, column in zip(
        figure.subplots(1, len(columns), sharex=True, squeeze=False)[0], columns, strict=True
    ):
        line = 0
        for panel in column:
            panel = panel.nlargest(_MOST_LEVELS, "n").sort_index()
            _label(axes, line, panel["feature"].iloc[0], weight="bold")
            places = line + 1 + np.arange(len(panel))
            axes.hlines(places, panel["low"], panel["high"], colors=BLUE, linewidth=1.2)
            axes.plot(panel["outcome"], places, "o", color=BLUE)
            for place, level in zip(places.tolist(), panel["level"], strict=True):
                _label(axes, place, level)
            line += 1 + len(panel)
        axes.set_ylim(max(map(_lines, columns)) - 0.3, -0.6)
        axes.set_yticks([])
        axes.locator_params(axis="x", nbins=5)
        if is_share:
            axes.xaxis.set_major_formatter("{x:.0%}")


def can_map(study: TransmissionStudy, subset: list[int]) -> bool:
    *others, last = (len(study.codings[feature].labels) for feature in subset)
    return bool(others) and math.prod(others) <= _MOST_MAPPED_ROWS and last <= _MOST_MAPPED_COLUMNS


def interactions(
    figure: "Figure", study: TransmissionStudy, subsets: list[list[int]], outcome: np.ndarray
) -> None:
    """A map of each subset's cells: its last feature across, and the others down."""
    from matplotlib.colors import LinearSegmentedColormap

    colours = LinearSegmentedColormap.from_list("signed", [ORANGE, "#ffffff", BLUE])
    form = ".0%" if study.target.form != "number" else ",.0f" if outcome.std() > 30 else ".3g"
    for axes, subset in zip(
        figure.subplots(1, len(subsets), squeeze=False)[0], subsets, strict=True
    ):
        codings = [study.codings[feature] for feature in subset]
        shape = [len(coding.labels) for coding in codings]
        codes = study.everyone.codes[:, subset]
        known = np.flatnonzero((codes < shape).all(axis=1))
        cell = np.asarray(np.ravel_multi_index(tuple(codes[known].T), shape))
        n = np.bincount(cell, minlength=math.prod(shape))
        mean = np.bincount(cell, outcome[known], len(n)) / np.maximum(n, 1)
        heads = head_counts(cell, len(n), study.everyone.take(known).people)
        mean = np.where(heads >= SMALLEST_GROUP, mean, np.nan).reshape(-1, shape[-1])
        excess = np.nan_to_num(mean - outcome.mean())
        reach = 1.6 * np.abs(excess).max() or 1
        axes.pcolormesh(excess, cmap=colours, vmin=-reach, vmax=reach)
        for (row, column), value in np.ndenumerate(mean):
            if not np.isnan(value):
                place = (column + 0.5, row + 0.5)
                axes.text(
                    *place, format(value, form), size=7, ha="center", va="center", in_layout=False
                )
        rows = [
            ", ".join(
                shortened(coding.labels[state], 12)
                for coding, state in zip(codings, states, strict=False)
            )
            for states in np.ndindex(*shape[:-1])
        ]
        across = [shortened(label, 44 // shape[-1]) for label in codings[-1].labels]
        axes.set_xticks(np.arange(len(across)) + 0.5, across, size=7)
        axes.set_yticks(np.arange(len(rows)) + 0.5, rows, size=7)
        axes.set_xlabel(shortened(codings[-1].name))
        axes.set_ylabel(shortened(", ".join(coding.name for coding in codings[:-1]), 48))
        axes.invert_yaxis()
        axes.grid(False)


def _columns(panels: list[pd.DataFrame]) -> list[list[pd.DataFrame]]:
    half = math.ceil(len(panels) / 2)
    return [column for column in (panels[:half], panels[half:]) if column]


def _lines(column: list[pd.DataFrame]) -> int:
    return sum(1 + min(len(panel), _MOST_LEVELS) for panel in column)


def _label(axes: "Axes", line: float, text: str, weight: str = "normal") -> None:
    where = axes.get_yaxis_transform()
    axes.text(
        -0.02,
        line,
        shortened(text),
        transform=where,
        ha="right",
        va="center",
        size=8,
        weight=weight,
    )


def impact_by_cut(figure: "Figure", panels: dict[str, pd.DataFrame]) -> None:
    """Each panel has rows of `cuts.csv`."""
    colours: dict[str, str] = {}
    for axes, (title, cuts) in zip(_side_by_side(figure, len(panels)), panels.items(), strict=True):
        groups = cuts.groupby(cuts["column"] + " = " + cuts["group"], sort=False)
        judged = {str(name): rows for name, rows in groups if (rows["verdict"] != "").any()}
        for name in sorted(judged, key=lambda name: judged[name]["impact_ratio"].mean())[:_LINES]:
            colour = colours.setdefault(name, COLOURS[len(colours) % len(COLOURS)])
            ratios = judged[name]["selection_ratio"], judged[name]["impact_ratio"]
            axes.plot(*ratios, "o-", color=colour, label=f" {shortened(name, 36)}")
        axes.axhline(FOUR_FIFTHS, color=GREY, linestyle="--", linewidth=0.8)
        axes.set(title=title, xlabel="selection ratio", ylim=(0, 1.05))
        axes.xaxis.set_major_formatter("{x:.0%}")
        axes.legend(fontsize=8, loc="lower right")


def frontier(figure: "Figure", panels: dict[str, pd.DataFrame], score_name: str) -> None:
    """Each panel has the rows of `alternatives.csv`."""
    for axes, (title, forms) in zip(
        _side_by_side(figure, len(panels)), panels.items(), strict=True
    ):
        ratios, scores = forms["impact_ratio"], forms["score"]
        best = forms.loc[forms["on_frontier"]].sort_values("impact_ratio")
        axes.plot(best["impact_ratio"], best["score"], color=BLUE, linewidth=1)
        colours = [ORANGE, *np.where(forms["on_frontier"], BLUE, GREY)[1:]]
        axes.scatter(ratios[::-1], scores[::-1], c=colours[::-1], s=22, zorder=3)
        for place in best.index:
            point = ratios[place], scores[place]
            axes.annotate(str(place + 1), point, (3, 3), textcoords="offset points", size=7)
        axes.axvline(FOUR_FIFTHS, color=GREY, linestyle="--", linewidth=0.8)
        axes.set(title=title, xlabel="lowest impact ratio")
    figure.axes[0].set_ylabel(f"held-out {score_name}")


def _side_by_side(figure: "Figure", count: int) -> list["Axes"]:
    return list(figure.subplots(1, count, sharey=True, squeeze=False)[0])
