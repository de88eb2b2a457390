"""Each person's first move, from their features: a hazard for when, and a logit for where."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...stats.arrays import golden_ratio_hash, subsample
from ..hazards import Ensemble, Features, HazardSample, ModelFamily, fit
from ..hazards.ensemble import blend_weights, logits, shifts
from ..hazards.sample import Offsets, expit, logit
from .aftermath import Aftermath, fit_aftermath
from .careers import CareerPaths
from .destinations import Destinations, fit_destinations

_FAMILIES: tuple[ModelFamily, ...] = ("logistic", "boosted")
_FEWEST_MOVERS = 30  # for features to be tried; with fewer, each group has one rate
_MOST_ROWS, _MOST_CELLS = 60_000, 600_000
_FOLDS, _ROWS_FOR_ONE_FOLD = 4, 15_000
_PRIOR_MOVES = 0.25  # keeps a move possible from a group that none has left
_GROUP_SPREAD = 2.0  # of the shift that gives each group as many moves as it had


@dataclass(frozen=True)
class MoveModel:
    rates: np.ndarray  # by group: the chance to move in an average step, having stayed on
    timing: Ensemble | None
    weight: float  # of the group's rate, beside those of the ensemble's members
    shifts: np.ndarray  # by group
    destinations: Destinations
    aftermath: Aftermath

    def odds(self, features: Features, group: np.ndarray, horizons: int) -> np.ndarray:
        """People x horizons: of a first move in each step, before the calendar's factor."""
        scores = (self.weight * logit(self.rates) + self.shifts)[group, None] + np.zeros(horizons)
        if self.timing:
            scores += self.timing.logits(_with_group(features, group, len(self.rates)))[
                :, :horizons
            ]
        return np.exp(scores)


def group_rates(careers: CareerPaths) -> np.ndarray:
    moves, steps = careers.totals(careers.moves), careers.totals(careers.at_risk)
    overall = (moves.sum() + _PRIOR_MOVES) / (steps.sum() + 1)
    return (moves + _PRIOR_MOVES) / (steps + _PRIOR_MOVES / overall)


def fit_moves(
    careers: CareerPaths,
    features: Features,
    horizons: int,
    rng: np.random.Generator,
    *,
    a_year: float = 1.0,
    pay: np.ndarray | None = None,
    factors: np.ndarray | None = None,
    advance: Callable[[], None] = lambda: None,
) -> MoveModel:
    """`factors` are what the calendar did to everyone's odds of moving, in each period from 0."""
    groups, movers = careers.groups, np.flatnonzero(careers.moves)
    exposure = careers.until_move()
    rates = group_rates(careers)
    destinations = fit_destinations(
        features.take(movers),
        careers.group[movers],
        careers.destination[movers],
        careers.person[movers],
        groups,
        rng,
    )
    aftermath = fit_aftermath(careers, rates, destinations.shares, pay, horizons, a_year)
    if len(np.unique(careers.person[movers])) < _FEWEST_MOVERS:
        return MoveModel(rates, None, 1.0, np.zeros(groups), destinations, aftermath)

    most = min(_MOST_ROWS, _MOST_CELLS // horizons)
    rows = subsample(np.flatnonzero(exposure.time > 0), most, rng)
    group, offsets = careers.group[rows], None
    if factors is not None:
        knots, edges = np.arange(horizons + 1.0), np.arange(len(factors) + 1.0)
        offsets = Offsets(careers.period[rows].astype(float), knots, edges, factors)
    sample = HazardSample(
        _with_group(features.take(rows), group, groups),
        exposure.take(rows),
        careers.person[rows],
        horizons,
        offsets,
    )
    timing, weight = _fit_timing(sample, logit(rates)[group], rng, advance)
    if timing is None:
        return MoveModel(rates, None, 1.0, np.zeros(groups), destinations, aftermath)
    cells = sample.cells(np.arange(len(rows)))
    scores = timing.logits(sample.features)[cells.row, cells.interval]
    scores += weight * logit(rates)[group[cells.row]]
    by_group = shifts(cells, scores, group[cells.row], groups, spread=_GROUP_SPREAD)
    return MoveModel(rates, timing, weight, by_group, destinations, aftermath)


def _fit_timing(
    sample: HazardSample, plain: np.ndarray, rng: np.random.Generator, advance: Callable[[], None]
) -> tuple[Ensemble | None, float]:
    """Blends the families with the groups' `plain` log odds, by people who were held out."""
    fold = (_FOLDS * golden_ratio_hash(sample.people)).astype(np.intp)
    folds = range(_FOLDS if len(fold) < _ROWS_FOR_ONE_FOLD else 1)
    held = [np.flatnonzero(fold == each) for each in folds]
    cells = sample.cells(np.concatenate(held))
    members, scores = [], [plain[np.concatenate(held)][cells.row]]
    for family in _FAMILIES:
        own, predicted = [], []
        for each in folds:
            advance()
            own.append(fit(family, sample, np.flatnonzero(fold != each), held[each], seed=rng))
            predicted.append(logits(own[-1], sample.features.take(held[each])))
        members.append(own)
        scores.append(np.concatenate(predicted)[cells.row, cells.interval])
    plain_weight, *weights = blend_weights(cells, np.array(scores), expit(scores[0])).tolist()
    kept = [
        (member, weight / len(own))
        for own, weight in zip(members, weights, strict=True)
        for member in own
        if weight
    ]
    if not kept:
        return None, 1.0
    return Ensemble([member for member, _ in kept], [weight for _, weight in kept]), plain_weight


def _with_group(features: Features, group: np.ndarray, groups: int) -> Features:
    codes = np.column_stack([features.codes, group]).astype(np.uint16)
    return Features(features.numbers, codes, [*features.states, groups])
