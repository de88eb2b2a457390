"""The report's plots. Each draws on an empty figure."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...histories.calendar import count_of
from ...models.retention.outlook import horizon_axis
from ...people.groups import SMALL_GROUPS
from ...report import BLUE, GREY, ORANGE
from ...report.wording import shortened
from .curves import COHORT

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CURVES, _TICKS = 6, 8


def turnover(figure: "Figure", total: pd.DataFrame, window: int) -> None:
    """`window` periods make a year."""
    axes, places = figure.subplots(), np.arange(len(total))
    if window > 1:
        exits = (total["exits"] - total["lost"]).rolling(window).sum()
        yearly = exits / total["person_years"].rolling(window).sum()
        axes.plot(places, total["annual_rate"], color=GREY, linewidth=0.6, label="each period")
        axes.plot(places, yearly, color=BLUE, label=f"the last {window} together")
        axes.legend(loc="upper left", ncols=2)
        # One exit among the first few hires must not flatten all that follows.
        top = max(total["annual_rate"].quantile(0.97), yearly.fillna(0).max())
    else:
        axes.plot(places, total["annual_rate"], "o-", color=BLUE)
        top = total["annual_rate"].max()
    ticks = places[:: -max(-(-len(places) // _TICKS), 1)][::-1]
    axes.set_xticks(ticks, list(total["period"].iloc[ticks]))
    axes.set(ylabel="turnover", ylim=(0, 1.2 * top or 1))
    _in_percent(axes.yaxis)


def curves(figure: "Figure", frame: pd.DataFrame, names: list[str], unit: str) -> None:
    panels = figure.subplots(1, len(names), sharey=True, squeeze=False)[0]
    for axes, name in zip(panels, names, strict=True):
        own = frame.loc[frame["by"] == name]
        if own["group"].nunique() > _CURVES:
            own = own.loc[own["group"] != SMALL_GROUPS]
        groups = own.groupby("group", sort=False)
        sizes = groups["at_risk"].max()
        shown = sizes.tail(_CURVES) if name == COHORT else sizes.nlargest(_CURVES)
        lines = []
        for label in shown.index:
            curve = groups.get_group(label)
            lines += axes.step(curve["tenure"], curve["staying"], where="post", linewidth=1.4)
        if name != "all":
            axes.legend(lines, [shortened(str(label)) for label in shown.index], fontsize=8)
        axes.set(title="Everyone" if name == "all" else shortened(f"By {name}"), ylim=(0, 1.02))
        axes.set_xlabel(shortened(unit))
    _in_percent(panels[0].yaxis)


def accuracy(figure: "Figure", metrics: pd.DataFrame, calibration: pd.DataFrame, step: str) -> None:
    left, middle, right = figure.subplots(1, 3)
    horizons = metrics["horizon"]
    left.axhline(0.5, color=GREY, linewidth=1, linestyle="--")
    left.plot(horizons, metrics["auroc"], "o-")
    left.set(title="AUROC by horizon", ylim=(min(0.45, metrics["auroc"].min() - 0.03), 1.01))

    middle.fill_between(horizons, metrics["low"], metrics["high"], color=ORANGE, alpha=0.15, lw=0)
    middle.plot(horizons, metrics["predicted"], color=BLUE, label="predicted")
    middle.plot(horizons, metrics["actual"], "o", color=ORANGE, label="actual")
    middle.set_title("Share still there")
    middle.legend(loc="lower left")
    _in_percent(middle.yaxis)
    for axes in (left, middle):
        horizon_axis(axes, int(horizons.to_numpy().max()), step)

    horizon = int(calibration["horizon"].iloc[0])
    bands = calibration.loc[calibration["horizon"] == horizon]
    predicted, actual, high, low = (1 - bands[n] for n in ("predicted", "actual", "low", "high"))
    right.plot(*[[0, max(predicted.max(), high.max())]] * 2, "--", color=GREY, linewidth=1)
    right.vlines(predicted, low, high, color=ORANGE, linewidth=1)
    right.plot(predicted, actual, "o", color=ORANGE)
    right.set(title=f"Left within {count_of(horizon, step)}", xlabel="predicted", ylabel="actual")
    _in_percent(right.xaxis)
    _in_percent(right.yaxis)


def losses(figure: "Figure", epochs: pd.DataFrame) -> None:
    axes = figure.subplots()
    for name in ("training", "validation"):
        axes.plot(epochs["epoch"], epochs[name], "o-", label=f"{name} people")
    if (frozen := epochs.loc[epochs["phase"] == 2, "epoch"]).size:
        axes.axvline(frozen.iloc[0] - 0.5, color=GREY, linewidth=1, label="embeddings frozen")
    axes.set(xlabel="epoch", ylabel="loss")
    axes.locator_params(axis="x", integer=True)
    axes.legend(loc="upper right")


def _in_percent(axis: Any) -> None:
    axis.get_major_locator().set_params(nbins=4)
    axis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
