"""What follows a move: further moves, another risk of leaving, and other pay."""

from dataclasses import dataclass

import numpy as np

from .careers import CLOSED, CareerPaths

_PRIOR_EVENTS = 10.0  # pull a ratio of seen to expected events towards the wider one
_SERVICE_BANDS = np.array([1, 2, 4, 8])  # in years


@dataclass(frozen=True)
class Aftermath:
    odds: np.ndarray  # by group: of moving on in a step, for someone who has moved there
    shares: np.ndarray  # from x to: where they go
    risk: np.ndarray  # from x to: a mover's exit rate, over that of their like who stayed put
    pay: np.ndarray  # from x to: the factor on their pay, which `Progression` finds

    @staticmethod
    def none(groups: int) -> "Aftermath":
        ones = np.ones((groups, groups))
        return Aftermath(np.zeros(groups), ones / groups, ones, ones)


def fit_aftermath(
    careers: CareerPaths,
    rates: np.ndarray,
    shares: np.ndarray,
    horizons: int,
    a_year: float,
) -> Aftermath:
    """`rates` and `shares` are everyone's, by group."""
    recent = careers.recent_movers(horizons)
    seen = careers.totals(recent * careers.moves)
    expected = careers.totals(recent * careers.at_risk) * rates
    onward = (rates * _ratios(seen, expected)).clip(max=0.99)
    counts = careers.move_counts(recent) + _PRIOR_EVENTS * shares
    return Aftermath(
        odds=onward / (1 - onward),
        shares=counts / counts.sum(axis=1, keepdims=True),
        risk=_risk_ratios(careers, recent, a_year),
        pay=np.ones_like(shares),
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
