"""The report's plots. Each draws on an empty figure."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ...report import BLUE, COLOURS, GREY
from ...report.wording import shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_PANELS, PANELS_A_ROW = 9, 3


@dataclass(frozen=True)
class Trajectory:
    """Steps from today, and their names."""

    steps: np.ndarray  # of the past, up to 0
    past: dict[str, np.ndarray]  # each group's headcount then
    names: dict[int, str]


def headcount(figure: "Figure", trajectory: Trajectory, totals: pd.DataFrame) -> None:
    axes, lines, names = figure.subplots(), [], []
    for place, (name, rows) in enumerate(totals.groupby("scenario", sort=False)):
        if place:
            planned = np.append(rows["opening"].iloc[0], rows["closing"])
            colour, style = COLOURS[1:-1][(place - 1) % 4], ("--", ":")[(place - 1) // 4 % 2]
            lines += axes.plot(planned, style, color=colour)
        else:
            _draw(axes, trajectory, rows, ticks=8)
            lines.append(axes.lines[-1])
        names.append(shortened(str(name)))
    axes.set_ylabel("people")
    if len(names) > 1:
        axes.legend(lines, names, loc="upper left", bbox_to_anchor=(1, 1))


def groups(figure: "Figure", trajectory: Trajectory, plans: list[pd.DataFrame]) -> None:
    columns = min(len(plans), PANELS_A_ROW)
    for place, rows in enumerate(plans):
        axes = figure.add_subplot(-(-len(plans) // columns), columns, place + 1)
        _draw(axes, trajectory, rows, ticks=3)
        axes.set_title(shortened(rows["group"].iloc[0]))


def _draw(axes: "Axes", trajectory: Trajectory, rows: pd.DataFrame, *, ticks: int) -> None:
    low, high, closing = (
        np.append(rows["opening"].iloc[0], rows[n]) for n in ("low", "high", "closing")
    )
    axes.plot(trajectory.steps, trajectory.past[rows["group"].iloc[0]], color=GREY)
    axes.fill_between(np.arange(len(low)), low, high, color=BLUE, alpha=0.15, linewidth=0)
    axes.plot(closing, color=BLUE)
    every = -(-len(trajectory.names) // ticks)
    marked = [step for step in trajectory.names if step % every == 0]
    axes.set_xticks(marked, [trajectory.names[step] for step in marked])
    axes.yaxis.set_major_formatter(lambda count, _: f"{count:,.10g}")
    axes.locator_params(axis="y", integer=True)
