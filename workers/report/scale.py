"""Where values fall along an axis, and which of them are ticked."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .charts import Axis
from .wording import formatted

_MARGIN = 0.04  # of the data's range, at an end that is not fixed
_MOST_STEPS = 8
_GAP = 2  # characters between two labels
_LONG_LABEL = 6  # characters; centred on the end of an axis, a longer one would leave the page


class Tick(NamedTuple):
    place: float
    label: str

    @property
    def anchor(self) -> str:
        if len(self.label) <= _LONG_LABEL or 10 < self.place < 90:
            return "middle"
        return "start" if self.place <= 10 else "end"


@dataclass(frozen=True)
class AxisScale:
    axis: Axis
    low: float
    high: float

    @staticmethod
    def of(axis: Axis, values: Iterable[Any]) -> "AxisScale":
        """`values` are the arrays that must fit. None among them is passed over."""
        given = [*values, axis.rule, axis.low, axis.high]
        found = np.concatenate([np.ravel(np.asarray(each, float)) for each in given])
        found = found[np.isfinite(found)]
        low, high = (float(found.min()), float(found.max())) if len(found) else (0.0, 1.0)
        margin = _MARGIN * (high - low)
        if math.isclose(low, high):
            margin = _MARGIN * abs(high) or 1
        low = low - margin if axis.low is None else axis.low
        high = high + margin if axis.high is None else axis.high
        return AxisScale(axis, low, high if high > low else low + 1)

    def place(self, values: Any) -> np.ndarray:
        """In percent of the axis. What is not finite has no place."""
        values = np.asarray(values, float)
        values = np.where(np.isfinite(values), values, np.nan)
        return np.round(100 * (values - self.low) / (self.high - self.low), 2)

    def ticks(self, most: int) -> list[Tick]:
        """At round values, with no more than `most` steps between the ends."""
        if labels := self.axis.labels:
            step = math.ceil(len(labels) / (most + 1))
            places = range((len(labels) - 1) % step, len(labels), step)
            return [Tick(float(self.place(each)), labels[each]) for each in places]
        rough = (self.high - self.low) / most
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(each * power for each in (1, 2, 5, 10) if each * power >= rough)
        if self.axis.is_whole:
            step = max(step, 1)
        counts = range(math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9) + 1)
        return [Tick(float(self.place(n * step)), self._label(n * step)) for n in counts]

    def ticks_within(self, characters: int) -> list[Tick]:
        """As many as can stand side by side on a line of that length."""
        choices = [self.ticks(most) for most in range(_MOST_STEPS, 0, -1)]
        choices = [each for each in choices if len(each) > 1] or choices[:1]  # One gives no scale.
        if labels := self.axis.labels:
            places = sorted({0, len(labels) - 1})
            choices.append([Tick(float(self.place(at)), labels[at]) for at in places])
        else:
            choices += [[each[0], each[-1]] for each in reversed(choices) if len(each) > 1]
        fitting = (each for each in choices if _are_apart(each, characters))
        return next(fitting, choices[-1][-1:] if labels else choices[-1])

    def _label(self, value: float) -> str:
        if self.axis.format == "%":
            return formatted(100 * value, ",.10g") + "%"
        return formatted(value, self.axis.format)


def _are_apart(ticks: list[Tick], characters: int) -> bool:
    end = -math.inf
    for tick in ticks:
        before = {"start": 0, "middle": 0.5, "end": 1}[tick.anchor] * len(tick.label)
        start = tick.place / 100 * characters - before
        if start < end + _GAP:
            return False
        end = start + len(tick.label)
    return True
