"""Each person's first move, from their features: a hazard for when, and a logit for where."""

from collections.abc import Callable
from dataclasses import dataclass, replace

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
_CELLS_TO_FIT, _CELLS_TO_SHIFT = 600_000, 4_000_000
_FOLDS, _ROWS_FOR_ONE_FOLD = 4, 15_000
_PRIOR_MOVES = 0.25  # keeps a move possible from a group that none has left
# Of the shifts that give each group, and each step ahead, as many moves as it had.
_GROUP_SPREAD, _STEP_SPREAD = 2.0, 0.2


@dataclass(frozen=True)
class MoveModel:
    rates: np.ndarray  # by group: the chance to move in an average step, having stayed on
    timing: Ensemble | None
    weight: float  # of the group's rate, beside those of the ensemble's members
    shifts: np.ndarray  # groups x horizons
    destinations: Destinations
    aftermath: Aftermath

    def odds(self, features: Features, group: np.ndarray) -> np.ndarray:
        """People x horizons: of a first move in each step, before the calendar's factor."""
        scores = (self.weight * logit(self.rates)[:, None] + self.shifts)[group]
        if self.timing:
            scores += self.timing.logits(_with_group(features, group, len(self.rates)))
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
    aftermath = fit_aftermath(careers, rates, destinations.shares, horizons, a_year)
    plain = MoveModel(rates, None, 1.0, np.zeros((groups, horizons)), destinations, aftermath)
    if len(np.unique(careers.person[movers])) < _FEWEST_MOVERS:
        return plain

    def sample_of(cells: int) -> tuple[HazardSample, np.ndarray]:
        rows = subsample(np.flatnonzero(exposure.time > 0), cells // max(horizons, 10), rng)
        group, offsets = careers.group[rows], None
        if factors is not None:
            knots, edges = np.arange(horizons + 1.0), np.arange(len(factors) + 1.0)
            offsets = Offsets(careers.period[rows].astype(float), knots, edges, factors)
        own = _with_group(features.take(rows), group, groups)
        return HazardSample(
            own, exposure.take(rows), careers.person[rows], horizons, offsets
        ), group

    sample, group = sample_of(_CELLS_TO_FIT)
    timing, weight = _fit_timing(sample, logit(rates)[group], rng, advance)
    if timing is None:
        return plain
    sample, group = sample_of(_CELLS_TO_SHIFT)
    cells = sample.cells(np.arange(len(group)))
    scores = timing.logits(sample.features)[cells.row, cells.interval]
    scores += weight * logit(rates)[group[cells.row]]
    by_group = shifts(cells, scores, group[cells.row], groups, spread=_GROUP_SPREAD)
    scores += by_group[group[cells.row]]
    by_step = shifts(cells, scores, cells.interval, horizons, spread=_STEP_SPREAD)
    return replace(plain, timing=timing, weight=weight, shifts=by_group[:, None] + by_step)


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
