"""How many of today's people to expect, with intervals for both chance and the model's error."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ....shared.table import Groups, fold
from ....shared.table.writing import frame_of
from ...histories import Spells
from ...people.groups import AND_SMALL_GROUPS, members_of
from ..hazards import TimeGrid
from ..hazards.sample import TINY
from .calendar_model import CalendarModel
from .hazard_model import HazardModel

_DRAWS = 2000
_UNKNOWN_DRIFT = 0.15  # of the log of the exit rate, where there is no calendar to show it
_MODEL_VARIANCE = 1.5  # times that of a plain rate
_PRIOR_LEAVERS = 10
_TENURES = 200  # quantiles that stand for those of all current people
_GRID = np.linspace(-3.5, 3.5, 9)  # in standard deviations
_SHARES = np.array([0, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99, 1])  # likewise, as quantiles


@dataclass(frozen=True)
class RateError:
    """How far the true exit rate may be from the model's. Variances are of its logarithm."""

    drift: np.ndarray  # by horizon: a variance beside that of a plain rate and of `calendar`
    leavers: int  # that the model learnt from
    leavers_by: dict[str, dict[str, int]]  # by column and folded group
    calendar: CalendarModel | None = None
    elapsed: float = 0.0  # steps from the end of the model's records to the forecast

    def after(self, elapsed: float) -> "RateError":
        return replace(self, elapsed=elapsed)

    def factors(self, steps: int) -> np.ndarray:
        """What to expect the calendar to multiply `HazardModel.rates` by, in each step."""
        return self.calendar.factors(steps, self.elapsed) if self.calendar else np.ones(steps)

    def paths(self, steps: int, count: int, rng: np.random.Generator) -> np.ndarray:
        """Count x steps: joint futures of that factor, with the model's own error."""
        spread = self.spread(None, "all")
        spread = spread[np.minimum(np.arange(steps), len(spread) - 1)]
        own = np.exp(spread * rng.standard_normal((count, 1)) - spread**2 / 2)
        return own * self.calendar.paths(steps, count, rng, self.elapsed) if self.calendar else own

    def spread(self, by: str | None, group: str) -> np.ndarray:
        """By horizon, the standard deviation of all that the calendar's paths do not hold."""
        plain = 1 if self.calendar else 0  # A plain rate's error is in the calendar's level.
        variance = self.drift + (_MODEL_VARIANCE - plain) / self.leavers
        if by is not None:  # A group's own effect is known from its leavers, or else only roughly.
            leavers = self.leavers_by.get(by, {}).get(fold(group.removesuffix(AND_SMALL_GROUPS)), 0)
            variance = variance + 1 / (leavers + _PRIOR_LEAVERS)
        return np.sqrt(variance)

    def surprises(self, stay: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
        """Horizons x draws: the log of the rate up to each horizon, over the forecast's."""
        if self.calendar is None or not len(stay):
            return None
        steps = stay.shape[1]
        if (is_open := stay[:, -1] > 0).any():  # Known ends are no part of the rate.
            stay = stay[is_open]
        ratios = self.calendar.paths(steps, _DRAWS, rng, self.elapsed) / self.factors(steps)
        rate = np.diff(-np.log(stay.mean(axis=0).clip(min=TINY)), prepend=0).clip(min=TINY)
        return np.log(np.cumsum(ratios * rate, axis=1) / np.cumsum(rate)).T


def rate_error(spells: Spells, model: HazardModel, by: dict[str, Groups]) -> RateError:
    """`spells` are those that the model learnt from."""
    leaves = spells.exited & ((spells.time == 1) | (not model.panel))
    counts = {
        name: {fold(label): int(leaves[rows].sum()) for label, rows in members_of(groups).items()}
        for name, groups in by.items()
    }
    drift = np.full(model.horizons, 0.0 if model.calendar else _UNKNOWN_DRIFT**2)
    if model.calendar and not model.panel and spells.current.any():
        drift = _tenure_variance(spells, model.grid, model.horizons)
    return RateError(drift, max(int(leaves.sum()), 1), counts, model.calendar)


def _tenure_variance(spells: Spells, grid: TimeGrid, horizons: int) -> np.ndarray:
    """What is added where many people are at lengths of service that few leavers have shown.

    Each interval's rate is known from its own exits, and counts by its share of the forecast.
    """
    knots = np.append(grid.knots[:-1], np.inf)

    def time_in(begin: np.ndarray, end: np.ndarray) -> np.ndarray:
        return np.diff([(end.clip(max=knot) - begin).clip(min=0).sum() for knot in knots])

    exits = np.histogram(spells.time[spells.exited], knots + TINY)[0] + 1
    worked = time_in(spells.entry, spells.time)
    rate = exits / (worked + worked.sum() / exits.sum())
    served = np.quantile(spells.time[spells.current], np.linspace(0, 1, _TENURES))
    expected = np.array([rate * time_in(served, served + h) for h in range(1, horizons + 1)])
    shares = expected / expected.sum(axis=1, keepdims=True)
    return (shares**2 @ (1 / exits) - 1 / exits.sum()).clip(min=0)


def headcount_table(
    stay: np.ndarray,
    by: dict[str, Groups],
    error: RateError,
    rng: np.random.Generator,
    *,
    groups_at: int | None = None,
) -> pd.DataFrame:
    """New hires are not counted. `low` and `high` bound a 90% interval for those who stay.

    With `groups_at`, groups have a row for that horizon alone.
    """
    parts: list[tuple[str | None, str, np.ndarray]] = [(None, "all", np.arange(len(stay)))]
    for name, groups in by.items():
        parts += [(name, label, rows) for label, rows in members_of(groups).items()]
    rows, surprises = [], error.surprises(stay, rng)
    for name, label, members in parts:
        spread = error.spread(name, label)
        for horizon, chances in enumerate(stay[members].T, 1):
            if name is not None and groups_at not in (None, horizon):
                continue
            expected, current = round(float(chances.sum()), 6), len(members)
            surprise = None if surprises is None else surprises[horizon - 1]
            stayers = _draw_stayers(chances, spread[horizon - 1], surprise, rng)
            low, high = np.quantile(stayers, [0.05, 0.95], method="nearest")
            bounds = min(low, int(expected)), max(high, int(np.ceil(expected)))
            counts = current, round(current - expected, 6), expected, *bounds
            rows.append((name or "all", label, horizon, *counts))
    return frame_of(rows, "by group horizon current leavers expected low high")


def _draw_stayers(
    stay: np.ndarray, spread: float, surprise: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """Everyone's exit rate is scaled by one factor, and then each leaves by chance.

    The factor is log-normal, times the calendar's `surprise`. The count of leavers is drawn from
    the binomial with the mean and variance of that sum.
    """
    stay = stay[stay > 0]  # A known end is certain, whatever the times.
    if not len(stay):
        return np.zeros(1, np.int64)
    factor, grid = spread * rng.standard_normal(_DRAWS), spread * _GRID
    if surprise is not None:
        factor += surprise
        grid = np.quantile(factor, _SHARES)
    leave = -np.expm1(np.exp(grid)[:, None] * np.log(stay.clip(1e-12, 1 - 1e-12)))
    mean, squares = (np.exp(np.interp(factor, grid, np.log(v.sum(1)))) for v in (leave, leave**2))
    trials = np.clip(np.ceil(mean**2 / squares - 1e-9), 1, len(stay)).astype(np.int64)
    return len(stay) - rng.binomial(trials, np.minimum(mean / trials, 1))
