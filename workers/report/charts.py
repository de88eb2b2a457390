"""Charts, as data. The browser lays them out, so their text is full size on any screen."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from ..kind import Chart

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

# Traces take these in turn. They stay apart for colour-blind readers.
BLUE, ORANGE, GREEN, PURPLE, RED, GREY = COLOURS = (
    "#1f5fa8",
    "#e08214",
    "#1b9e77",
    "#8c6bb1",
    "#c23b3b",
    "#7a828c",
)


@dataclass(frozen=True)
class Axis:
    title: str = ""
    format: str = ",.10g"  # of a tick; "%" gives percentages with the decimals that they need
    low: float | None = None  # None follows the data
    high: float | None = None
    labels: Sequence[str] = ()  # for periods or levels, which stand at 0, 1, 2 and so on
    is_whole: bool = False  # ticks fall on whole numbers
    rule: float | None = None  # where a dashed line crosses the chart


@dataclass(frozen=True)
class Trace:
    """NaN leaves a gap. `low` and `high` give dots whiskers, and any other mark a band."""

    x: "ArrayLike"
    y: "ArrayLike"
    name: str = ""  # for the legend
    colour: str | None = None  # one of COLOURS
    mark: Literal["line", "thin", "dashes", "steps", "dots", "joined"] = "line"
    low: "ArrayLike | None" = None
    high: "ArrayLike | None" = None
    labels: Sequence[str] = ()  # a few characters beside each point


@dataclass(frozen=True)
class LinePanel:
    traces: Sequence[Trace]
    x: Axis = Axis()
    y: Axis = Axis()
    title: str = ""


@dataclass(frozen=True)
class LineChart(Chart):
    """Panels stand side by side where there is room."""

    panels: Sequence[LinePanel]


@dataclass(frozen=True)
class ChartRow:
    label: str
    value: float
    low: float = math.nan
    high: float = math.nan
    colour: str = BLUE
    path: Sequence[str] = ()  # in a tree, what the row lies under, from the top down


@dataclass(frozen=True)
class RowChart(Chart):
    """A dot or a bar for each label, with its interval and its figure. Panels share one scale."""

    panels: Mapping[str, Sequence[ChartRow]]  # by title, which may be empty
    axis: Axis = Axis()
    format: str = ".3g"  # of the figure
    has_bars: bool = False
    legend: Mapping[str, str] = field(default_factory=dict)  # from a colour to its meaning
