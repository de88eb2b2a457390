"""How pay grows with service, net of the general rise, so that a steady workforce costs the same.

Payroll is a sum, so every fit matches sums of pay, and none takes a mean of logarithms.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from .careers import CLOSED, CareerPaths

_BANDS = np.array([0, 1, 2, 3, 4, 5, 6, 8, 10, 15, 20])  # years of service, in a panel
_TOP_BAND = 2 / 3  # of a panel's length; the last band must have periods left to be seen in
_LARGEST_CHANGE = 30  # in one step; past it, the unit has changed or a cell is wrong
_PRIOR_YEARS, _PRIOR_GROUP_YEARS, _PRIOR_MOVES = 5.0, 50.0, 5.0  # of one person's pay
_FEWEST_PERIODS = 3  # to show how much a period's progression varies
_KNOTS = np.array([0, 1, 2, 4, 7, 11, 16, 25, 40])  # years of service, in a cross-section
_SPREADS = (0.005, 0.015, 0.05, 0.15, 0.4)  # priors for the first year's slope
_LEAST_EVIDENCE = 1.0  # a log-likelihood ratio, that there is any slope
_FEWEST_FOR_A_CURVE, _NEWTON_STEPS = 20, 8


@dataclass(frozen=True)
class Progression:
    """Log pay is piecewise linear in steps of service, and level after the last knot."""

    knots: np.ndarray
    slopes: np.ndarray  # groups x segments
    moves: np.ndarray  # from x to: the factor that a move brings besides
    spread: float = 0.0  # of the whole payroll's progression in one step
    periods: int = 1  # in which that was seen

    def growth(self, group: np.ndarray, served: np.ndarray, ahead: np.ndarray) -> np.ndarray:
        """People x `ahead`: the factor on their pay after that many more steps."""
        growth = np.ones((len(group), len(ahead)), np.float32)
        for code in np.unique(group):
            own = served[group == code, None]
            curve = np.append(0, np.cumsum(self.slopes[code] * np.diff(self.knots)))
            before, after = (np.interp(each, self.knots, curve) for each in (own, own + ahead))
            growth[group == code] = np.exp(after - before)
        return growth

    def since_hire(self, group: np.ndarray, served: np.ndarray) -> np.ndarray:
        return np.exp((_segments(served, self.knots) * self.slopes[group]).sum(axis=1))

    def frozen(self) -> "Progression":
        return replace(self, slopes=np.zeros_like(self.slopes), spread=0.0)

    def errors(self, futures: int, steps: int, rng: np.random.Generator) -> np.ndarray:
        """Futures x steps: factors on payroll, for each period's luck and the error of the fit."""
        drift = rng.normal(size=(futures, 1)) / self.periods**0.5
        shocks = self.spread * (rng.normal(size=(futures, steps)) + drift)
        factors = np.exp(np.cumsum(shocks, axis=1) - shocks / 2)
        return factors / factors.mean(axis=0)


def general_level(careers: CareerPaths, pay: np.ndarray, a_year: float) -> np.ndarray:
    """By period, with 1 in the last: a chained index of pay for the same group and service.

    Those there when the records begin have served at least since then, so two periods are compared
    in the bands that the earlier one can tell apart.
    """
    edges, rows = _BANDS * a_year, np.flatnonzero(pay > 0)
    rows = rows[np.argsort(careers.period[rows], kind="stable")]
    periods = np.split(rows, np.searchsorted(careers.period[rows], np.unique(careers.period))[1:])
    links, size = np.ones(careers.period.max() + 1), (careers.groups + 1) * len(edges)
    for pair in pairwise(each for each in periods if len(each)):
        counts, sums = [], []
        for own in pair:
            band = _band(np.minimum(careers.service[own], careers.period[pair[0][0]]), edges)
            cell = (careers.group[own].astype(np.intp) - CLOSED) * len(edges) + band
            counts.append(np.bincount(cell, None, size))
            sums.append(np.bincount(cell, pay[own], size))
        if (weights := np.minimum(*counts)).any():
            before, after = (weights @ (sums[i] / counts[i].clip(min=1)) for i in (0, 1))
            links[careers.period[pair[1][0]]] = after / before
    level = np.cumprod(links)
    return level / level[-1]


def from_changes(careers: CareerPaths, pay: np.ndarray, a_year: float) -> Progression:
    """From each person's own changes. `pay` is each row's full-time rate at today's level."""
    groups, last = careers.groups, careers.period.max()
    edges = _BANDS * a_year
    edges = edges[edges <= np.ceil(_TOP_BAND * max(last - 1, 0))]
    knots = np.append(edges, edges[-1] + 100 * a_year)
    after = np.roll(pay, -1)
    is_plain = (after < _LARGEST_CHANGE * pay) & (pay < _LARGEST_CHANGE * after)
    rows = np.flatnonzero(careers.at_risk & is_plain)
    if not len(rows):
        return Progression(knots, np.zeros((groups, len(edges))), np.ones((groups, groups)))
    group, period, moved = careers.group[rows], careers.period[rows], careers.moves[rows]
    before, after, band = pay[rows], after[rows], _band(careers.service[rows], edges)
    # Someone who was there from the start may have served any longer.
    is_banded = (careers.service[rows] < period) | (band == len(edges) - 1)

    def ratios(
        codes: np.ndarray, count: int, kept: np.ndarray, expected: np.ndarray, prior: float
    ) -> np.ndarray:
        """Each code's pay over the expected, drawn towards that of all by `prior` rows."""
        seen, due = (np.bincount(codes[kept], each[kept], count) for each in (after, expected))
        weight = prior * before.mean()
        overall = (seen.sum() + before.mean()) / (due.sum() + before.mean())
        return (seen + weight * overall) / (due + weight)

    stayed = is_banded & ~moved
    by_band = ratios(band, len(edges), stayed, before, _PRIOR_YEARS * a_year)
    by_group = ratios(group, groups, stayed, before * by_band[band], _PRIOR_GROUP_YEARS * a_year)
    expected = before * by_band[band] * by_group[group]
    # For the others, what those who stayed put got in that period.
    usual = ratios(period, last, ~is_banded & ~moved, before, _PRIOR_YEARS)
    expected = np.where(is_banded, expected, before * usual[period])
    pairs = group.astype(np.intp) * groups + careers.destination[rows]
    moves = ratios(pairs, groups**2, moved, expected, _PRIOR_MOVES)
    expected *= np.where(moved, moves[pairs], 1)
    seen, due = (np.bincount(period, each * is_banded) for each in (after, expected))
    is_seen, spread = due > 0, 0.0
    if is_seen.sum() >= _FEWEST_PERIODS:
        misses = np.log(seen[is_seen] / due[is_seen])
        spread = float(np.sqrt(np.cov(misses, aweights=due[is_seen])))
    slopes = np.log(np.outer(by_group, by_band))
    return Progression(knots, slopes, moves.reshape(groups, groups), spread, int(is_seen.sum()))


def from_cross_section(
    group: np.ndarray, served: np.ndarray, pay: np.ndarray, groups: int, a_year: float
) -> Progression:
    """From today's pay within groups: one curve for all, and each group's departure from it."""
    is_known = pay > 0
    group, years, pay = group[is_known], served[is_known] / a_year, pay[is_known]
    longest = years.max(initial=1e-3)
    knots = np.append(_KNOTS[longest > _KNOTS], longest)
    design = _segments(years, knots)
    common = _slopes(
        design, np.unique(group, return_inverse=True)[1], pay, np.ones(len(pay)), knots
    )
    slopes, offset = np.tile(common, (groups, 1)), np.exp(design @ common)
    for code in np.unique(group):
        own = group == code
        slopes[code] += _slopes(
            design[own], np.zeros_like(group[own]), pay[own], offset[own], knots
        )
    return Progression(knots * a_year, slopes / a_year, np.ones((groups, groups)))


def _slopes(
    design: np.ndarray, group: np.ndarray, pay: np.ndarray, offset: np.ndarray, knots: np.ndarray
) -> np.ndarray:
    """Quasi-Poisson regression with a level for each group, and a smooth Gaussian prior whose
    scale is chosen by marginal likelihood."""
    places = np.arange(design.shape[1])
    slopes, scale = np.zeros(len(places)), (1 + knots[:-1]) ** -0.5
    if len(pay) < _FEWEST_FOR_A_CURVE:
        return slopes
    prior = 0.8 ** np.abs(places - places[:, None]) * np.outer(scale, scale)
    for _ in range(_NEWTON_STEPS):
        mean = offset * np.exp(design @ slopes)
        mean *= (np.bincount(group, pay) / np.bincount(group, mean))[group]
        centres = np.array([np.bincount(group, mean * column) for column in design.T])
        centred = design - (centres / np.bincount(group, mean)).T[group]
        dispersion = max(np.mean((pay - mean) ** 2 / mean), 1e-6 * pay.mean())
        information = (centred.T * mean) @ centred / dispersion
        score = centred.T @ (pay - mean) / dispersion + information @ slopes
        slopes, best = np.zeros(len(places)), _LEAST_EVIDENCE
        for spread in _SPREADS:
            system = np.eye(len(places)) + spread**2 * prior @ information
            found = np.linalg.solve(system, spread**2 * prior @ score)
            if (evidence := (score @ found - np.linalg.slogdet(system)[1]) / 2) > best:
                slopes, best = found, evidence
    return slopes


def _segments(served: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """People x segments: how much of each they have served."""
    return (served[:, None] - knots[:-1]).clip(0, np.diff(knots))


def _band(served: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return np.searchsorted(edges, served, side="right") - 1
