"""How the firm has hired and moved people: how many, in which groups, and in which season."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...models.hazards import Features
from ...models.moves.careers import is_being_founded
from ...models.moves.model import MoveModel, fit_moves, group_rates
from ...models.retention.calendar_model import CalendarAxis, CalendarModel
from ...stats.seasonality import seasonal_effects
from .roster import Roster
from .rounds import find_rounds, fit_counts

_RECENT_YEARS, _RECENT_PERIODS = 2, 3  # over which the groups' shares of the hires are taken
_PRIOR_HIRES = 2.0  # pull a group's share of the hires towards its share of the people
_HIRES_MISSED = 5.0  # A group that had none where this many were due fills its posts from within.
_HIRES_FOR_A_SEASON, _GROUPS_WITH_A_SEASON = 60, 12
_EVEN_PERIODS, _EVEN_DISPERSION = 6, 0.25  # so many periods that vary so little are a set intake


@dataclass(frozen=True)
class HiringHabit:
    calendar: CalendarModel  # its factor times `usual` is a step's hires
    usual: float
    shares: np.ndarray  # by group
    evidence: np.ndarray  # by group: the hires on which its share rests
    seasons: np.ndarray  # seasons x groups: each group's own, beside the calendar's
    dispersion: float  # of the hires, as a share of a Poisson count's

    def draw(self, steps: int, futures: int, rng: np.random.Generator) -> np.ndarray:
        """Futures x steps x groups."""
        spread = rng.gamma(self.evidence, 1 / self.evidence, (futures, len(self.shares)))
        shares = self.shares * spread
        shares /= shares.sum(axis=1, keepdims=True)
        axis = self.calendar.axis
        periods, parts = axis.shares(steps, 0.0)
        season = parts.T @ self.seasons[axis.season(periods, len(self.seasons))]
        total = self.usual * self.calendar.paths(steps, futures, rng)
        mean = total[:, :, None] * season * shares[:, None]
        if self.dispersion == 1:
            return rng.poisson(mean)
        wanted = self.usual * self.calendar.factors(steps) * (season @ self.shares)
        drawn = rng.poisson(mean).sum(axis=2)
        counts = wanted + (drawn - wanted) * self.dispersion**0.5 + rng.random(drawn.shape)
        return rng.multinomial(counts.astype(np.int64), mean / mean.sum(axis=2, keepdims=True))


@dataclass(frozen=True)
class MovingHabit:
    model: MoveModel
    calendar: CalendarModel
    counts: np.ndarray  # from x to
    watched: np.ndarray  # by group: the steps in which someone could have been seen to move


def fit_hiring(roster: Roster, axis: CalendarAxis) -> HiringHabit | None:
    """None if no group that is still there has ever hired.

    The hires that opened a group, and those of groups that have closed, will not come again.
    """
    periods = axis.past(roster.now)
    edges = axis.time_at(np.append(periods, periods[-1] + 1))
    edges, lengths = edges.clip(-roster.now, 0), np.diff(edges)
    there = roster.headcount(edges)
    is_open = (there[:-1, :-1] > 0) & (roster.sizes > 0) & there[1:].any(axis=1, keepdims=True)
    is_open &= ~is_being_founded(there, max(round(axis.a_year), 1))[:-1, :-1]
    hires = roster.hires(edges)[:, :-1] * is_open
    if not hires.any():
        return None
    exposure = is_open * (np.diff(edges) / lengths)[:, None]
    recent = slice(-max(round(_RECENT_YEARS * axis.a_year), _RECENT_PERIODS), None)
    shares, evidence = _shares(hires[recent], exposure[recent], roster.sizes)
    if not shares.any():
        shares, evidence = _shares(hires, exposure, roster.sizes)
    observed, covered = hires.sum(axis=1), exposure @ shares
    usual = float(observed.sum() / covered.sum())
    calendar, hindsight = fit_counts(axis, roster.now, observed, usual * covered)
    expected = usual * hindsight[:, None] * exposure * shares
    return HiringHabit(
        calendar=calendar,
        usual=usual * axis.periods_a_step,
        shares=shares,
        evidence=evidence,
        seasons=_seasons(hires, expected, axis, periods),
        dispersion=_dispersion(observed, usual * covered),
    )


def _shares(
    hires: np.ndarray, exposure: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A group that opened lately is judged by the periods since, and the newest by its size."""
    by_size, seen = sizes / sizes.sum(), hires.sum(axis=0)
    usual = hires.sum() / max((exposure @ by_size).sum(), 1e-9)
    due = usual * exposure.sum(axis=0) * by_size
    ratios = (seen + _PRIOR_HIRES * by_size) / (due + _PRIOR_HIRES * by_size).clip(min=1e-12)
    shares = np.where((seen == 0) & (due >= _HIRES_MISSED), 0, ratios * by_size)
    return shares / max(shares.sum(), 1e-12), seen + 1.0


def _seasons(
    hires: np.ndarray, expected: np.ndarray, axis: CalendarAxis, periods: np.ndarray
) -> np.ndarray:
    """Where the evidence is strong, as when shops hire for Christmas and the office does not."""
    seasons, totals = np.ones((axis.seasons, hires.shape[1])), hires.sum(axis=0)
    if axis.seasons == 1 or np.count_nonzero(totals) < 2:
        return seasons
    season = axis.season(periods, axis.seasons)
    for group in np.argsort(-totals, kind="stable")[:_GROUPS_WITH_A_SEASON]:
        own = expected[:, group]
        if totals[group] < _HIRES_FOR_A_SEASON or not own.any():
            continue
        counts, cycle = hires[:, group], (season, axis.seasons, axis.a_year)
        factor = find_rounds(counts, own, *cycle)
        is_long = np.count_nonzero(own) >= 2 * axis.a_year - 1
        if is_long and (found := seasonal_effects(counts, own * factor[season], *cycle)):
            factor = factor * found.factor
        seasons[:, group] = factor / np.average(factor[season], weights=own)
    return seasons


def _dispersion(observed: np.ndarray, expected: np.ndarray) -> float:
    is_known = expected > 0
    if is_known.sum() < _EVEN_PERIODS:
        return 1.0
    squares = (observed - expected)[is_known] ** 2 / expected[is_known]
    found = float(squares.sum() / (len(squares) - 1))
    return found if found < _EVEN_DISPERSION else 1.0


def fit_moving(
    roster: Roster,
    features: Features,
    axis: CalendarAxis,
    horizons: int,
    rng: np.random.Generator,
    advance: Callable[[], None],
) -> MovingHabit | None:
    """None unless the records show someone changing group."""
    if (careers := roster.careers()) is None:
        return None
    now = int(careers.period.max())
    count = len(axis.past(now))
    chances = careers.at_risk * group_rates(careers)[careers.group]
    observed, expected = (
        np.bincount(careers.period, each)[now - count : now] for each in (careers.moves, chances)
    )
    calendar, hindsight = fit_counts(axis, now, observed, expected)
    factors = np.append(np.ones(now - count), hindsight)
    model = fit_moves(
        careers,
        features,
        horizons,
        rng,
        a_year=axis.a_year,
        factors=factors,
        advance=advance,
    )
    watched = careers.totals(careers.at_risk | careers.leaves)
    return MovingHabit(model, calendar, careers.move_counts(careers.moves), watched)
