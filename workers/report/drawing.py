"""A chart's geometry, in percent of its box, for blocks.html to set down."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .charts import COLOURS, ChartRow, LineChart, LinePanel, RowChart, Trace
from .scale import AxisScale, Tick
from .wording import formatted

# The characters that fit along the narrowest panel, a wide one, and the track of a row.
_NARROW, _WIDE, _TRACK = 28, 64, 17
_STEPS_UP = 6
_MOST_JOINED_DOTS = 40


class LegendKey(NamedTuple):
    name: str
    colour: int  # its place in COLOURS, which names a style
    mark: str


@dataclass(frozen=True)
class DrawnTrace:
    key: LegendKey
    line: str  # SVG paths
    band: str
    whiskers: str
    dots: list[tuple[float, float, str]]  # with their labels


@dataclass(frozen=True)
class DrawnPanel:
    panel: LinePanel
    traces: list[DrawnTrace]
    rules: str
    across: dict[str, list[Tick]]  # for a narrow and a wide panel
    up: list[Tick]

    @property
    def legend(self) -> list[LegendKey]:
        return [trace.key for trace in self.traces if trace.key.name]


@dataclass(frozen=True)
class DrawnLines:
    caption: str
    panels: list[DrawnPanel]

    @property
    def shared_legend(self) -> list[LegendKey]:
        legends = [panel.legend for panel in self.panels]
        return legends[0] if legends and all(each == legends[0] for each in legends) else []


@dataclass(frozen=True)
class DrawnRow:
    row: ChartRow
    colour: int
    figure: str
    place: float | None
    interval: tuple[float, float] | None
    interval_words: str


@dataclass(frozen=True)
class DrawnRows:
    chart: RowChart
    panels: dict[str, list[DrawnRow]]
    ticks: list[Tick]
    zero: float
    rule: float | None
    legend: list[LegendKey]


def draw_lines(chart: LineChart) -> DrawnLines:
    return DrawnLines(chart.caption, [_panel(panel) for panel in chart.panels])


def _panel(panel: LinePanel) -> DrawnPanel:
    traces = panel.traces
    x = AxisScale.of(panel.x, [trace.x for trace in traces])
    y = AxisScale.of(panel.y, [each for t in traces for each in (t.y, t.low, t.high)])
    rules = ""
    if panel.x.rule is not None:
        rules += f"M{x.place(panel.x.rule):g} 0V100"
    if panel.y.rule is not None:
        rules += f"M0 {100 - y.place(panel.y.rule):g}H100"
    drawn = [_trace(trace, turn, x, y) for turn, trace in enumerate(traces)]
    across = {"narrow": x.ticks_within(_NARROW), "wide": x.ticks_within(_WIDE)}
    return DrawnPanel(panel, drawn, rules, across, y.ticks(_STEPS_UP))


def _trace(trace: Trace, turn: int, x: AxisScale, y: AxisScale) -> DrawnTrace:
    def down(values: Any) -> np.ndarray:
        return (100 - y.place(values)).round(2)

    xs, ys = x.place(trace.x), down(trace.y)
    is_known = ~np.isnan(xs + ys)
    line = band = whiskers = ""
    if trace.mark == "steps":
        line = _path(xs.repeat(2)[1:], ys.repeat(2)[:-1])
    elif trace.mark != "dots":
        line = _path(xs, ys)
    if trace.low is not None and trace.high is not None:
        ends = np.array([xs, down(trace.low), down(trace.high)])
        at, low, high = ends[:, ~np.isnan(ends).any(axis=0)]
        if trace.mark in ("dots", "joined"):
            whiskers = "".join(f"M{a:g} {b:g}V{c:g}" for a, b, c in zip(at, low, high, strict=True))
        else:
            band = _path(np.append(at, at[::-1]), np.append(low, high[::-1]))
    has_dot = is_known
    if trace.mark != "dots" and (trace.mark != "joined" or len(xs) > _MOST_JOINED_DOTS):
        beside = np.pad(is_known, 1)
        has_dot = is_known & ~beside[:-2] & ~beside[2:]  # A line would not show a lone point.
    has_dot = has_dot & (ys >= 0) & (ys <= 100)
    labels = trace.labels or [""] * len(xs)
    dots = [(float(xs[at]), float(ys[at]), labels[at]) for at in np.flatnonzero(has_dot).tolist()]
    colour = COLOURS.index(trace.colour) if trace.colour else turn % len(COLOURS)
    return DrawnTrace(LegendKey(trace.name, colour, trace.mark), line, band, whiskers, dots)


def _path(xs: np.ndarray, ys: np.ndarray) -> str:
    parts, command = [], "M"
    for x, y in zip(xs.tolist(), ys.tolist(), strict=True):
        if math.isnan(x + y):
            command = "M"
        else:
            parts.append(f"{command}{x:g} {y:g}")
            command = "L"
    return "".join(parts)


def draw_rows(chart: RowChart) -> DrawnRows:
    rows = [row for own in chart.panels.values() for row in own]
    values = [(row.value, row.low, row.high) for row in rows]
    scale = AxisScale.of(chart.axis, [values, 0 if chart.has_bars else None])
    panels = {
        title: [_row(row, scale, chart.format) for row in own]
        for title, own in chart.panels.items()
    }
    used = {row.colour for row in rows}
    legend = [
        LegendKey(name, COLOURS.index(colour), "dots")
        for colour, name in chart.legend.items()
        if colour in used
    ]
    rule = None if chart.axis.rule is None else float(scale.place(chart.axis.rule))
    return DrawnRows(chart, panels, scale.ticks_within(_TRACK), float(scale.place(0)), rule, legend)


def _row(row: ChartRow, scale: AxisScale, form: str) -> DrawnRow:
    place, low, high = scale.place([row.value, row.low, row.high]).clip(0, 100).tolist()
    colour = COLOURS.index(row.colour)
    if np.isnan(place):
        return DrawnRow(row, colour, "", None, None, "")
    figure = formatted(row.value, form)
    if np.isnan(low + high):
        return DrawnRow(row, colour, figure, place, None, "")
    words = f"{formatted(row.low, form)} to {formatted(row.high, form)}"
    return DrawnRow(row, colour, figure, place, (low, high), words)
