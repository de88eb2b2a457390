"""The report's plots."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...report import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, Plot
from .conclusions import NAMES, Conclusions

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STYLES: dict[str, dict[str, Any]] = {
    "ceiling": {"color": GREY, "linestyle": "--", "linewidth": 1.2},
    "logistic": {"color": PURPLE, "linewidth": 1.2, "marker": "."},
    "quadratic": {"color": GREEN, "linewidth": 1.2, "marker": "."},
    "ridge": {"color": RED, "linewidth": 1.2, "marker": "."},
    "unit_weights": {"color": GREY, "linewidth": 1.2, "marker": "."},
    "ols": {"color": ORANGE, "marker": "s"},
    "network": {"color": BLUE, "marker": "o"},
}
_MOST_TICKS = 5
_GUTTER = 0.14  # of the width that a factor has


def gain_plot(conclusions: Conclusions) -> Plot:
    forms = conclusions.design.levels["form"]

    def draw(figure: "Figure") -> None:
        layout = _fixed_margins(figure, top=0.55) | {"wspace": 0.16}
        panels = figure.subplots(1, len(forms), squeeze=False, gridspec_kw=layout)[0]
        for axes, form in zip(panels, forms, strict=True):
            rows = conclusions.gains.loc[conclusions.gains["form"] == form]
            axes.axhline(0, color=GREY, linewidth=1)
            rivals = (("ols", "OLS", ORANGE, -0.03), ("best", "the best regression", GREEN, 0.03))
            for rival, name, colour, nudge in rivals:
                gain, low = (100 * rows[f"gain_over_{rival}{end}"] for end in ("", "_low"))
                places = np.arange(len(rows)) + nudge
                style = {"color": colour, "marker": "o", "label": f"over {name}"}
                axes.errorbar(places, gain, (gain - low).fillna(0), **style)
            label_levels(axes, rows["sample_size"], most=2 * _MOST_TICKS // len(forms))
            axes.set(title=form.capitalize(), xlabel="Sample size")
        panels[0].set_ylabel("More successes per 100 hires")
        figure.legend(*panels[0].get_legend_handles_labels(), loc="upper right", ncols=2)

    return Plot(draw, "The network's gain in success ratio, with 90% Monte Carlo intervals.")


def factor_plot(conclusions: Conclusions) -> Plot | None:
    design, table = conclusions.design, conclusions.tables["factors"]
    forms = design.levels["form"]
    factors = [name for name in table["factor"].unique() if len(design.levels[name]) > 1]
    # With one predictor, logistic regression ranks as OLS does.
    models = [
        m for m in _STYLES if m in design.models and (m != "logistic" or design.predictors > 1)
    ]
    if not factors:
        return None

    def draw(figure: "Figure") -> None:
        # A form's factors share one pair of axes, since axes and ticks are what take the time.
        layout = _fixed_margins(figure, top=0.35) | {"hspace": 0.12}
        panels = figure.subplots(len(forms), squeeze=False, gridspec_kw=layout)[:, 0]
        shown = table.loc[table["factor"].isin(factors)].sort_values("level", kind="stable")
        for axes, form in zip(panels, forms, strict=True):
            own = shown.loc[shown["form"] == form]
            parts = [own.loc[own["factor"] == factor] for factor in factors]
            places = [
                start + np.linspace(_GUTTER, 1 - _GUTTER, len(part))
                for start, part in enumerate(parts)
            ]
            for model in models:
                rates = _with_gaps([part[f"hit_rate_{model}"].to_numpy() for part in parts])
                axes.plot(_with_gaps(places), rates, label=NAMES[model], **_STYLES[model])
            for border in range(1, len(factors)):
                axes.axvline(border, color=GREY, linewidth=0.4)
            axes.set(xlim=(0, len(factors)), xticks=[])
            axes.set_ylabel(f"Hit rate, {form}" if design.is_generated else "Hit rate")
            axes.locator_params(axis="y", nbins=5)
            if form == forms[-1]:
                _label_factors(axes, parts, places)
        handles, labels = panels[0].get_legend_handles_labels()
        figure.legend(handles[::-1], labels[::-1], loc="upper right", ncols=len(models))

    caption = "The share of right decisions at each level, averaged over the other factors."
    if design.is_generated:
        caption += " The ceiling ranks by the true chance of success."
    return Plot(draw, caption + " factors.csv has the errors.", height=0.9 + 1.9 * len(forms))


def _with_gaps(pieces: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.append(piece, np.nan) for piece in pieces])


def _label_factors(axes: Any, parts: list[pd.DataFrame], places: list[np.ndarray]) -> None:
    style = {"transform": axes.get_xaxis_transform(), "ha": "center", "va": "top"}
    most = max(3, 5 * _MOST_TICKS // len(parts))
    for part, own in zip(parts, places, strict=True):
        step = -(-len(part) // most)
        for place, level in zip(own[::step], part["level"].iloc[::step], strict=True):
            axes.text(place, -0.04, _short(level), **style)
        axes.text(own.mean(), -0.15, part["factor"].iloc[0].replace("_", " ").capitalize(), **style)


def _fixed_margins(figure: "Figure", *, top: float) -> dict[str, float]:
    """Laying out panels by measurement takes longer than drawing them. `top` is in inches."""
    figure.set_layout_engine("none")
    height = figure.get_figheight()
    return {"left": 0.085, "right": 0.99, "bottom": 0.5 / height, "top": 1 - top / height}


def label_levels(axes: Any, levels: pd.Series, *, most: int) -> None:
    """Levels stand evenly apart, whatever their values."""
    places = range(0, len(levels), -(-len(levels) // most))
    axes.set_xticks(places, [_short(levels.iloc[place]) for place in places])
    axes.set_xlim(-0.4, len(levels) - 0.6)


def _short(level: float) -> str:
    if level >= 10_000:
        return f"{level / 1e6:g}M" if level >= 1e6 else f"{level / 1e3:g}k"
    return f"{level:,.0f}" if level >= 1 else f"{level:.3g}".replace("0.", ".", 1)
