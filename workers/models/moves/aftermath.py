"""What follows a move: further moves, another risk of leaving, and other pay."""

from dataclasses import dataclass

import numpy as np

from .careers import CLOSED, CareerPaths

_PRIOR_EVENTS = 10.0  # pull a ratio of seen to expected events towards the wider one
_PRIOR_RAISES = 5.0
_SERVICE_BANDS = np.array([1, 2, 4, 8])  # in years
_LARGEST_CHANGE = np.log(3)  # in pay; past it, the unit or the part of the year has changed


@dataclass(frozen=True)
class Aftermath:
    odds: np.ndarray  # by group: of moving on in a step, for someone who has moved there
    shares: np.ndarray  # from x to: where they go
    risk: np.ndarray  # from x to: a mover's exit rate, over that of their like who stayed put
    pay: np.ndarray  # from x to: the factor on their pay

    @staticmethod
    def none(groups: int) -> "Aftermath":
        ones = np.ones((groups, groups))
        return Aftermath(np.zeros(groups), ones / groups, ones, ones)


def fit_aftermath(
    careers: CareerPaths,
    rates: np.ndarray,
    shares: np.ndarray,
    pay: np.ndarray | None,
    horizons: int,
    a_year: float,
) -> Aftermath:
    """`rates` and `shares` are everyone's, by group. `pay` is each row's full-time rate."""
    recent = careers.recent_movers(horizons)
    seen = careers.totals(recent * careers.moves)
    expected = careers.totals(recent * careers.at_risk) * rates
    onward = (rates * _ratios(seen, expected)).clip(max=0.99)
    counts = careers.move_counts(recent) + _PRIOR_EVENTS * shares
    return Aftermath(
        odds=onward / (1 - onward),
        shares=counts / counts.sum(axis=1, keepdims=True),
        risk=_risk_ratios(careers, recent, a_year),
        pay=np.ones_like(shares) if pay is None else _raises(careers, pay),
    )


def _ratios(seen: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Gamma-Poisson shrinkage: each group's towards that of all, and that towards 1."""
    overall = (seen.sum() + _PRIOR_EVENTS) / (expected.sum() + _PRIOR_EVENTS)
    return (seen + _PRIOR_EVENTS) / (expected + _PRIOR_EVENTS / overall)


def _risk_ratios(careers: CareerPaths, recent: np.ndarray, a_year: float) -> np.ndarray:
    """A Poisson model of exits by group, length of service and having moved, fitted in turn."""
    watched = (careers.continues | careers.leaves) & (careers.group != CLOSED)
    band = np.searchsorted(_SERVICE_BANDS * a_year, careers.service, side="right")
    exits = careers.leaves & watched
    settled, moved = np.ones(careers.groups), np.ones(careers.groups)
    for _ in range(6):
        mixed = (1 - recent) * settled[careers.group] + recent * moved[careers.group]
        by_band = (np.bincount(band, exits) + 0.5) / (np.bincount(band, mixed * watched) + 0.5)
        usual = by_band[band] * watched
        settled = _ratios(*(careers.totals((1 - recent) * each) for each in (exits, usual)))
        expected = careers.totals(recent * usual) * settled
        moved = settled * _ratios(careers.totals(recent * exits), expected)
    return moved / settled[:, None]


def _raises(careers: CareerPaths, pay: np.ndarray) -> np.ndarray:
    """Beyond what those who stayed put got in the same period."""
    with np.errstate(divide="ignore", invalid="ignore"):
        change = np.log(np.roll(pay, -1) / pay)
    known = careers.at_risk & (np.abs(change) < _LARGEST_CHANGE)
    change = np.where(known, change, 0)
    stayed = known & ~careers.moves
    usual = np.bincount(careers.period, change * stayed)
    usual /= np.bincount(careers.period, stayed).clip(min=1)
    sums = careers.move_counts(known * (change - usual[careers.period]))
    counts = careers.move_counts(known)
    overall = sums.sum() / (counts.sum() + _PRIOR_RAISES)
    return np.exp((sums + _PRIOR_RAISES * overall) / (counts + _PRIOR_RAISES))
