"""An age at which nearly everyone leaves, or everyone in a group, learnt from records with dates.

The hazard models know it only to within an interval of service, which may be years long. So they
spread each retirement over the years around it, and a forecast for next year misses both ways.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...histories import Spells
from ...histories.calendar import DAYS_A_YEAR
from ...stats.arrays import subsample
from ..hazards import Ageing, Ensemble, Features, TimeGrid
from ..hazards.grid import rates_of
from .encoding import FIRST_LABEL

RECENT_YEARS = 5  # Rules change.
_WINDOW = 35 / DAYS_A_YEAR  # People leave on the birthday, or at the end of its month.
_LEAST_SHARE = 0.8  # of those who reach the age; with fewer, the models tell better who goes
_FEWEST_DAYS = 5  # on which someone retired, so that one layoff makes no rule
_LATEST, _LEAST_OF_LATEST = 10, 0.5  # A rule has ended if fewer of the last to reach it left.
_WINDOWS_BEFORE = 3  # must have fewer exits between them, or it is only the oldest who have gone
_STRAYS = 0.02  # the share of exits in the window that may precede the age itself
_USUAL_CHANCE = 0.01  # to leave in the window, without a rule
_RULE_COST = 8  # in log likelihood, since its age and its group were searched for
_MOST_GROUPS = 40
_BANDS = np.array([-8, -4, -2, -1, -0.5, 0, _WINDOW, 0.5, 1, 2])  # edges, in years from the age
_WINDOW_BAND = int(np.searchsorted(_BANDS, _WINDOW))
_MOST_ROWS = 50_000


@dataclass(frozen=True)
class RuleScope:
    """Whom a rule is for, and by which date."""

    column: int  # of `Features.numbers`: the age at hire
    years_a_step: float
    category: int | None = None  # of `Features.codes`; None for everyone
    code: int = 0

    def ages(self, features: Features, times: np.ndarray) -> np.ndarray:
        """Rows × times, which are in steps from the hire. NaN for those whom it is not for."""
        ages = features.numbers[:, [self.column]] + times * self.years_a_step
        if self.category is None:
            return ages
        return np.where(features.codes[:, [self.category]] == self.code, ages, np.nan)


@dataclass(frozen=True)
class RetirementRule:
    scope: RuleScope
    age: float
    share: float  # of those who reach the age, that leave then
    kinds: np.ndarray  # each kind of exit's share of those exits
    factors: np.ndarray  # on the models' rates, in each band of age

    def is_due(self, features: Features, served: np.ndarray, steps: int) -> np.ndarray:
        """People × steps. Someone who is just past the age today is serving out the month."""
        ages = self.scope.ages(features, served[:, None] + np.arange(steps + 1))
        has_reached = (ages[:, 1:] >= self.age) & (ages[:, :1] < self.age + _WINDOW)
        return np.diff(has_reached, axis=1, prepend=False)

    def rates(self, features: Features, served: np.ndarray, steps: int) -> np.ndarray:
        """People × steps: of leaving by the rule."""
        return np.where(self.is_due(features, served, steps), -np.log1p(-self.share), 0)

    def other_exits(self, features: Features, served: np.ndarray, steps: int) -> np.ndarray:
        """People × steps: the factors that take its blur out of the models' rates."""
        ages = self.scope.ages(features, served[:, None] + np.arange(steps) + 0.5)
        return np.where(np.isnan(ages), 1, self.factors[np.searchsorted(self.age + _BANDS, ages)])


@dataclass(frozen=True)
class RecentRows:
    """Those that were watched in the last years. Times are in steps."""

    features: Features
    watched: np.ndarray  # rows × 2: from and until when, since the hire
    hired: np.ndarray  # on the calendar
    exited: np.ndarray
    kind: np.ndarray  # of the exit


@dataclass(frozen=True)
class _Spike:
    scope: RuleScope
    age: float
    leavers: np.ndarray  # places among the recent rows
    stayed: int
    reached: np.ndarray  # when each of the leavers, and then of the stayers, came to the age

    @property
    def share(self) -> float:
        return float(_share(len(self.leavers), self.stayed))

    def evidence(self, others: float) -> float:
        """Against a chance to leave in the window of `others`."""
        usual = np.clip(others, _USUAL_CHANCE, self.share)
        left = len(self.leavers) * np.log(self.share / usual)
        return float(left + self.stayed * np.log((1 - self.share) / (1 - usual))) - _RULE_COST


def fit_retirement(
    spells: Spells,
    now: float,
    features: Features,
    ageing: Ageing,
    grid: TimeGrid,
    ensemble: Ensemble,
    kind: np.ndarray,
    rng: np.random.Generator,
) -> list[RetirementRule]:
    """One for everyone, or one for each of some groups, whichever the recent exits fit best."""
    pace = float(ageing.gains[0, -1] / grid.knots[-2:].mean())
    entry = np.maximum(spells.entry, now - RECENT_YEARS / pace - spells.origin)
    rows = subsample(np.flatnonzero(spells.time > entry), _MOST_ROWS, rng)
    watched = np.column_stack([entry, spells.time])[rows]
    recent = RecentRows(
        features.take(rows), watched, spells.origin[rows], spells.exited[rows], kind[rows]
    )
    choices = []
    for column in ageing.columns.tolist():
        choices.append([RuleScope(column, pace)])
        for category, states in enumerate(features.states):
            if states <= _MOST_GROUPS:
                codes = range(FIRST_LABEL, states)
                choices.append([RuleScope(column, pace, category, code) for code in codes])
    found = ([spike for scope in each if (spike := _spike(scope, recent))] for each in choices)
    best = max(found, key=lambda spikes: _evidence(spikes, recent))
    # Small groups would be slow to show, each by itself, that a rule has ended for all.
    if not best or _has_ended(best):
        return []
    rates = rates_of(ensemble.hazards(recent.features))
    # The level of all exits is the calendar's.
    rates = rates * recent.exited.sum() / np.diff(grid.accrued(rates, watched)).sum()
    kinds = int(kind.max()) + 1
    return [_rule(spike, recent, grid, rates, kinds) for spike in best if not _has_ended([spike])]


def _evidence(spikes: list[_Spike], recent: RecentRows) -> float:
    """A group has an age of its own only if those with no rule mostly stay at that age."""
    if not spikes:
        return 0.0
    is_free = np.ones(len(recent.exited), bool)
    for spike in spikes:
        is_free &= np.isnan(spike.scope.ages(recent.features, np.zeros(1))[:, 0])
    anyone = replace(spikes[0].scope, category=None)
    first, last = anyone.ages(recent.features, recent.watched)[is_free].T
    total = 0.0
    for spike in spikes:
        end = spike.age + _WINDOW
        left = recent.exited[is_free] & (last >= spike.age) & (last < end)
        stayed = (first < end) & (last >= end)
        total += spike.evidence(float(_share(left.sum(), stayed.sum())))
    return total


def _has_ended(spikes: list[_Spike]) -> bool:
    left = np.concatenate([np.arange(len(each.reached)) < len(each.leavers) for each in spikes])
    order = np.argsort(np.concatenate([each.reached for each in spikes]))
    return bool(left[order[-_LATEST:]].mean() < _LEAST_OF_LATEST)


def _share(left: np.ndarray | int, stayed: np.ndarray | int) -> np.ndarray:
    return np.divide(left, left + stayed + 0.5)


def _spike(scope: RuleScope, recent: RecentRows) -> _Spike | None:
    """The window of ages with most exits, among those that nearly nobody outlasted."""
    first, last = scope.ages(recent.features, recent.watched).T
    is_known = ~np.isnan(last)
    leavers = np.flatnonzero(recent.exited & is_known)
    leavers = leavers[np.argsort(last[leavers])]
    ends = last[leavers] + _WINDOW
    left = np.searchsorted(last[leavers], ends) - np.arange(len(leavers))
    began, ended = (np.searchsorted(np.sort(ages[is_known]), ends) for ages in (first, last))
    earlier = np.searchsorted(last[leavers], last[leavers] - _WINDOWS_BEFORE * _WINDOW)
    stands_out = left > np.arange(len(leavers)) - earlier
    left[~stands_out | (_share(left, began - ended) < _LEAST_SHARE)] = 0
    if not left.any():
        return None
    best = left.argmax()
    leavers = leavers[best : best + left[best]]
    stayers = np.flatnonzero((first < ends[best]) & (last >= ends[best]))
    until = (recent.hired + recent.watched[:, 1]) * scope.years_a_step
    if len(np.unique((until[leavers] * DAYS_A_YEAR).round())) < _FEWEST_DAYS:
        return None
    age = float(np.quantile(last[leavers], _STRAYS, method="higher"))
    reached = (until - last + age)[np.append(leavers, stayers)]
    return _Spike(scope, age, leavers, len(stayers), reached)


def _rule(
    spike: _Spike, recent: RecentRows, grid: TimeGrid, rates: np.ndarray, kinds: int
) -> RetirementRule:
    at_hire = spike.scope.ages(recent.features, np.zeros(1))
    own = ~np.isnan(at_hire[:, 0])
    edges = np.concatenate([[-np.inf], spike.age + _BANDS, [np.inf]])
    times = (edges - at_hire[own]) / spike.scope.years_a_step
    begin, end = np.hsplit(recent.watched[own], 2)
    seen = np.diff(times > end, axis=1)[recent.exited[own]].sum(axis=0)
    expected = np.diff(grid.accrued(rates[own], times.clip(begin, end)), axis=1).sum(axis=0)
    factors = (seen + 1) / (expected + 1)
    factors[_WINDOW_BAND] = 0  # Those exits are the rule's own.
    shares = np.bincount(recent.kind[spike.leavers], minlength=kinds) / len(spike.leavers)
    return RetirementRule(spike.scope, spike.age, spike.share, shares, factors)
