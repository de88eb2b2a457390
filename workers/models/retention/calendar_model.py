"""What the calendar does to everyone's exit rate: a level that can move, and perhaps a season."""

from dataclasses import dataclass, replace

import numpy as np

from ...histories import Histories
from ...histories.calendar import DAYS_A_YEAR, step_days
from ...stats.local_level import LevelPosterior, LocalLevel
from ...stats.seasonality import SeasonalEffects, seasonal_effects

_MONTHS = 12
_MOST_PERIODS = 480  # earlier ones say nothing more about the future
_FEWEST_WHOLE_MONTHS = 6
_YEARS_FOR_A_SEASON = 1.9
_NEARLY = 1e-6


@dataclass(frozen=True)
class CalendarAxis:
    """The calendar's periods about `today`: a panel's own, or with dates the months.

    Period k runs from position k to k + 1. Times are in steps from today, as `Spells` counts them.
    """

    today: float  # in the unit of `Spells.anchor`
    step: float  # likewise
    a_year: float  # periods; one that has no date counts as a year
    is_monthly: bool

    @staticmethod
    def of(histories: Histories) -> "CalendarAxis":
        spells = histories.spells
        first, last = spells.origin.argmin(), spells.origin.argmax()
        is_monthly, a_year = histories.layout.shape == "dates", float(_MONTHS)
        if is_monthly:
            step = step_days(histories.layout.step or "month")
        else:
            span = spells.origin[last] - spells.origin[first]
            step = (spells.anchor[last] - spells.anchor[first]) / span if span else 1.0
            a_year = DAYS_A_YEAR / step if histories.dated and span else 1.0
            if 1 <= round(a_year) <= _MONTHS and abs(a_year / round(a_year) - 1) < 0.09:
                a_year = round(a_year)  # Months and quarters differ in length.
        today = _today(histories, step)
        return CalendarAxis(today, float(step), float(a_year), is_monthly)

    def elapsed(self, histories: Histories) -> float:
        """Steps from today to the end of another file's records."""
        position = self._position(_today(histories, self.step))
        return float((position - self.position) / self.periods_a_step)

    def moved(self, time: float) -> "CalendarAxis":
        return replace(self, today=round(self.today + time * self.step, 6))

    @property
    def position(self) -> float:
        if self.is_monthly:
            return self._position(self.today)
        return float(np.floor((self.today + self.step / 2) / DAYS_A_YEAR * self.a_year))

    @property
    def periods_a_step(self) -> float:
        return self.step * _MONTHS / DAYS_A_YEAR if self.is_monthly else 1.0

    @property
    def seasons(self) -> int:
        return (
            min(int(self.a_year), _MONTHS) if self.a_year % 1 == 0 or self.a_year > _MONTHS else 1
        )

    def season(self, periods: np.ndarray, seasons: int) -> np.ndarray:
        return ((periods + 0.5) * seasons // self.a_year).astype(np.intp) % seasons

    def time_at(self, positions: np.ndarray) -> np.ndarray:
        if not self.is_monthly:
            return positions - self.position
        months = np.floor(positions)
        begin, end = _day_before(months), _day_before(months + 1)
        return (begin + (positions - months) * (end - begin) - self.today) / self.step

    def time_after(self, steps: np.ndarray) -> np.ndarray:
        """When so many whole steps from today end. Six months from a month's end is another."""
        if self.periods_a_step < 1 - _NEARLY:
            return steps
        return self.time_at(self.position + steps * self.periods_a_step)

    def past(self, length: float) -> np.ndarray:
        """The periods in the `length` steps before today, in part or whole."""
        last = np.ceil(self.position - _NEARLY)
        first = np.floor(self._position(self.today - length * self.step) + _NEARLY)
        return np.arange(min(max(first, last - _MOST_PERIODS), last - 1), last)

    def shares(self, steps: int, elapsed: float) -> tuple[np.ndarray, np.ndarray]:
        """The periods that the next steps span, and periods x steps: each one's share of each."""
        ends = self.position + (elapsed + np.arange(steps + 1)) * self.periods_a_step
        periods = np.arange(np.floor(ends[0] + _NEARLY), np.ceil(ends[-1] - _NEARLY))
        spans = np.diff((ends - periods[:, None]).clip(0, 1), axis=1)
        return periods, spans / spans.sum(axis=0)

    def _position(self, day: float) -> float:
        if not self.is_monthly:
            return self.position + round((day - self.today) / self.step)
        month = np.datetime64(int(np.ceil(day)), "D").astype("datetime64[M]").astype(float)
        begin, end = _day_before(np.array([month, month + 1]))
        return float(month + (day - begin) / (end - begin))


@dataclass(frozen=True)
class CalendarModel:
    """Factors on the rates of a hazard model that knows nothing of the calendar."""

    axis: CalendarAxis
    posterior: LevelPosterior
    season: SeasonalEffects

    @property
    def level(self) -> float:
        """Today's rate over the hazard model's, which is the average of its records."""
        return self.posterior.mean

    @property
    def peak_month(self) -> int | None:
        """From 1 to 12, if there is a season by months."""
        factor = self.season.factor
        return int(factor.argmax()) + 1 if len(factor) == _MONTHS else None

    def factors(self, steps: int, elapsed: float = 0.0) -> np.ndarray:
        """The factor to expect in each of the steps that begin `elapsed` steps after today."""
        periods, shares = self.axis.shares(steps, elapsed)
        return self.level * self.season.factor[self._season(periods)] @ shares

    def paths(
        self, steps: int, count: int, rng: np.random.Generator, elapsed: float = 0.0
    ) -> np.ndarray:
        """Count x steps: joint futures, whose mean is `factors`."""
        periods, shares = self.axis.shares(steps, elapsed)
        gaps = np.ones(len(periods))
        gaps[0] += abs(periods[0] - np.floor(self.axis.position + _NEARLY))
        levels = self.posterior.paths(gaps, self.axis.a_year, count, rng)
        return levels * self.season.draw(count, rng)[:, self._season(periods)] @ shares

    def _season(self, periods: np.ndarray) -> np.ndarray:
        return self.axis.season(periods, len(self.season.factor))


class CalendarFit:
    """From the counts in each of `axis.past(length)`."""

    def __init__(
        self, axis: CalendarAxis, length: float, observed: np.ndarray, expected: np.ndarray
    ) -> None:
        periods = axis.past(length)
        edges = axis.time_at(np.append(periods, periods[-1] + 1))
        # Many exits fall on a month's last day, so part of a month is no fair sample of it.
        self._counts = np.where(expected > 0, observed, 0), expected
        is_whole = (edges[:-1] > -length - _NEARLY) & (edges[1:] < _NEARLY)
        if observed[is_whole].sum() and is_whole.sum() >= _FEWEST_WHOLE_MONTHS:
            expected = np.where(is_whole, expected, 0)
        self._observed = observed = np.where(expected > 0, observed, 0)
        self._axis, self._season = axis, SeasonalEffects.none()
        self._level = LocalLevel(observed, expected, axis.a_year)
        if axis.seasons > 1 and np.count_nonzero(expected) >= _YEARS_FOR_A_SEASON * axis.a_year:
            season = axis.season(periods, axis.seasons)
            for _ in range(2):  # The first level is rough, having been fitted without the season.
                usual = expected * np.exp(self._level.smoothed()[0])
                found = seasonal_effects(observed, usual, season, axis.seasons, axis.a_year)
                if found is None:
                    break
                self._season = found
                self._level = LocalLevel(observed, expected * found.factor[season], axis.a_year)
        self._seasonal = self._season.factor[axis.season(periods, len(self._season.factor))]

    def model(self) -> CalendarModel:
        return CalendarModel(self._axis, self._level.posterior(), self._season)

    def hindsight(self) -> np.ndarray:
        """Each past period's factor, with its season and its own shock."""
        observed, expected = self._counts
        level = self._level
        if observed.sum() > self._observed.sum():  # A part of a month may hold a layoff.
            level = LocalLevel(observed, expected * self._seasonal, self._axis.a_year)
        return self._seasonal * np.exp(level.smoothed()[1])


def _today(histories: Histories, step: float) -> float:
    spells = histories.spells
    last = spells.origin.argmax()
    return round(float(spells.anchor[last] + (histories.now - spells.origin[last]) * step), 6)


def _day_before(months: np.ndarray) -> np.ndarray:
    """The day before each month since 1970 begins."""
    return months.astype(np.int64).astype("datetime64[M]").astype("datetime64[D]").astype(float) - 1
