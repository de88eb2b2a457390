"""The report's charts."""

import numpy as np
import pandas as pd

from ...report import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, Axis, LineChart, LinePanel, Trace
from .conclusions import NAMES, Conclusions

_COLOURS = {
    "ceiling": GREY,
    "logistic": PURPLE,
    "quadratic": GREEN,
    "ridge": RED,
    "unit_weights": GREY,
    "ols": ORANGE,
    "network": BLUE,
}
_RIVALS = {"ols": ("over OLS", ORANGE, -0.03), "best": ("over the best regression", GREEN, 0.03)}


def gain_chart(conclusions: Conclusions) -> LineChart:
    panels = []
    for form in conclusions.design.levels["form"]:
        rows, traces = conclusions.gains.loc[conclusions.gains["form"] == form], []
        for rival, (name, colour, nudge) in _RIVALS.items():
            gain, low = (100 * rows[f"gain_over_{rival}{end}"] for end in ("", "_low"))
            places = np.arange(len(rows)) + nudge
            traces.append(Trace(places, gain, name, colour, "joined", low, 2 * gain - low))
        sizes = level_axis("Sample size", rows["sample_size"])
        gains = Axis("More successes per 100 hires", rule=0)
        panels.append(LinePanel(traces, sizes, gains, form.capitalize()))
    caption = "The network's gain in success ratio, with 90% Monte Carlo intervals."
    return LineChart(caption, panels)


def factor_charts(conclusions: Conclusions) -> list[LineChart]:
    """One for each form, with a panel for each factor that varies."""
    design, table = conclusions.design, conclusions.tables["factors"]
    factors = [name for name in table["factor"].unique() if len(design.levels[name]) > 1]
    # With one predictor, logistic regression ranks as OLS does.
    models = [
        m for m in _COLOURS if m in design.models and (m != "logistic" or design.predictors > 1)
    ]
    shown = table.loc[table["factor"].isin(factors)].sort_values("level", kind="stable")
    charts = []
    for form in design.levels["form"] if factors else []:
        own = shown.loc[shown["form"] == form]
        rates = own[[f"hit_rate_{model}" for model in models]].to_numpy()
        title = f"Hit rate, {form}" if design.is_generated else "Hit rate"
        up = Axis(title, "%", np.nanmin(rates) - 0.01, np.nanmax(rates) + 0.01)
        panels = []
        for factor in factors:
            part = own.loc[own["factor"] == factor]
            across = level_axis(factor.replace("_", " ").capitalize(), part["level"])
            panels.append(LinePanel([_hit_rates(part, model) for model in models], across, up))
        caption = "The share of right decisions at each level, averaged over the other factors."
        if design.is_generated:
            caption += " The ceiling ranks by the true chance of success."
        charts.append(LineChart(caption + " factors.csv has the errors.", panels))
    return charts


def _hit_rates(rows: pd.DataFrame, model: str) -> Trace:
    mark = "dashes" if model == "ceiling" else "joined"
    return Trace(range(len(rows)), rows[f"hit_rate_{model}"], NAMES[model], _COLOURS[model], mark)


def level_axis(title: str, levels: pd.Series) -> Axis:
    """Levels stand evenly apart, whatever their values."""
    labels = [f"{level:.3g}" if 0 < level < 1 else f"{level:,.10g}" for level in levels]
    return Axis(title, low=-0.3, high=len(labels) - 0.7, labels=labels)
