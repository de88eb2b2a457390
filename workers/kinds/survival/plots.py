"""The report's charts."""

import numpy as np
import pandas as pd

from ...histories.calendar import count_of
from ...models.retention.outlook import horizon_axis
from ...people.groups import SMALL_GROUPS
from ...people.label_order import in_reading_order
from ...report import BLUE, GREY, ORANGE, Axis, LineChart, LinePanel, Trace
from .curves import COHORT

_CURVES = 6


def turnover(caption: str, total: pd.DataFrame, window: int) -> LineChart:
    """`window` periods make a year."""
    places, rates = np.arange(len(total)), total["annual_rate"]
    traces, top = [Trace(places, rates, mark="joined")], rates.max()
    if window > 1:
        exits = (total["exits"] - total["lost"]).rolling(window).sum()
        yearly = exits / total["person_years"].rolling(window).sum()
        traces = [
            Trace(places, rates, "each period", GREY, "thin"),
            Trace(places, yearly, f"the last {window} together", BLUE),
        ]
        # One exit among the first few hires must not flatten all that follows.
        top = max(rates.quantile(0.97), yearly.fillna(0).max())
    top = 1.2 * top if top > 0 else 1
    if rates.max() > top:
        caption += f" Peaks of up to {rates.max():.0%} run off the top."
    periods = Axis(labels=list(total["period"]))
    return LineChart(caption, [LinePanel(traces, periods, Axis("turnover", "%", 0, top))])


def curves(caption: str, frame: pd.DataFrame, names: list[str], unit: str) -> LineChart:
    panels = []
    for name in names:
        own = frame.loc[frame["by"] == name]
        title, count = "Everyone" if name == "all" else f"By {name}", own["group"].nunique()
        if count > _CURVES:
            sizes = (
                own.loc[own["group"] != SMALL_GROUPS].groupby("group", sort=False)["at_risk"].max()
            )
            shown = sizes.tail(_CURVES) if name == COHORT else sizes.nlargest(_CURVES)
            own = own.loc[own["group"].isin(shown.index)]
            title += f": the {_CURVES} {'latest' if name == COHORT else 'largest'} of {count:,}"
        traces = [
            Trace(
                rows["tenure"], rows["staying"], "" if name == "all" else str(label), mark="steps"
            )
            for label, rows in in_reading_order(own, "group", "by").groupby("group", sort=False)
        ]
        panels.append(LinePanel(traces, Axis(unit), Axis("still there", "%", 0, 1.02), title))
    return LineChart(caption, panels)


def accuracy(
    caption: str, metrics: pd.DataFrame, calibration: pd.DataFrame, step: str
) -> LineChart:
    times, ahead = horizon_axis(metrics["horizon"].to_numpy(), step)
    ranking = LinePanel(
        [Trace(times, metrics["auroc"], mark="joined")],
        ahead,
        Axis("AUROC", high=1.01, rule=0.5),
        "Ranking",
    )
    shares = [
        Trace(times, metrics["predicted"], "predicted", BLUE),
        Trace(times, metrics["actual"], "actual", ORANGE, "dots", metrics["low"], metrics["high"]),
    ]
    counting = LinePanel(shares, ahead, Axis("still there", "%"), "Counting")

    horizon = int(calibration["horizon"].iloc[0])
    bands = calibration.loc[calibration["horizon"] == horizon]
    predicted, actual, high, low = (1 - bands[n] for n in ("predicted", "actual", "low", "high"))
    diagonal = [0, max(predicted.max(), high.max())]
    traces = [
        Trace(diagonal, diagonal, colour=GREY, mark="dashes"),
        Trace(predicted, actual, "", ORANGE, "dots", low, high),
    ]
    title = f"Left within {count_of(horizon, step)}"
    honesty = LinePanel(traces, Axis("predicted", "%"), Axis("actual", "%"), title)
    return LineChart(caption, [ranking, counting, honesty])


def losses(epochs: pd.DataFrame) -> LineChart:
    traces = [
        Trace(epochs["epoch"], epochs[name], f"{name} people", mark="joined")
        for name in ("training", "validation")
    ]
    caption = "The network's loss by epoch. The epoch with the lowest validation loss is kept."
    rule = None
    if (frozen := epochs.loc[epochs["phase"] == 2, "epoch"]).size:
        rule = frozen.iloc[0] - 0.5
        caption += " From the dashed line on, the embeddings are frozen."
    across = Axis("epoch", is_whole=True, rule=rule)
    return LineChart(caption, [LinePanel(traces, across, Axis("loss"))])
