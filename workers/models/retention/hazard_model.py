"""From features to each person's chance of staying, and the reasons for it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from ...histories.calendar import day_label
from ...report.wording import listed, rounded
from ..hazards import Ensemble, Features, Member, TimeGrid, predict
from ..hazards.grid import cumulative_incidence
from ..saved import Explanation
from .calendar_model import CalendarModel
from .encoding import Encoder, Source, level_labels, own_values, with_values
from .retirement import RECENT_YEARS, RetirementRule

DECIMALS = 7  # of chances in the tables
_LEAST_REASON = 0.002  # in the mean chance to stay
AGAINST_OTHERS = ("falling behind others", "gaining on others")  # in a number that inflates
_RULES_NAMED = 4
BLOCK = 2560  # people at once


@dataclass(frozen=True)
class Typical:
    """A few rows of usual values for one source. Its other columns are not read."""

    feature: str
    numbers: np.ndarray
    codes: np.ndarray


@dataclass(frozen=True)
class Staff:
    features: Features
    served: np.ndarray  # in steps: where in the models' time each one's forecast begins
    elapsed: float = field(default=0.0, kw_only=True)  # steps since the model's records ended

    def blocks(self) -> Iterator["Staff"]:
        for start in range(0, max(len(self.served), 1), BLOCK):
            rows = slice(start, start + BLOCK)
            yield Staff(self.features.take(rows), self.served[rows], elapsed=self.elapsed)


@dataclass(frozen=True)
class HazardModel:
    encoder: Encoder
    grid: TimeGrid
    horizons: int
    ensemble: Ensemble
    causes: list[Member]  # for each kind of exit, the chance that an exit is of that kind
    typical: list[Typical]  # the main drivers, against whose usual values reasons are measured
    panel: bool
    is_last_unmarked: bool = False  # whether the last cause is the exits that `event` leaves out
    calendar: CalendarModel | None = None  # Durations have none.
    retirement: list[RetirementRule] = field(default_factory=list)

    def stay(self, staff: Staff) -> np.ndarray:
        """People × horizons: the chance to be there still."""
        return self._stay(self.ensemble.hazards(staff.features), staff)

    def rates(self, staff: Staff) -> np.ndarray:
        """People × horizons: each step's exit rate, before the calendar's factor."""
        return self._rates(self.ensemble.hazards(staff.features), staff)

    def leave_by_cause(self, staff: Staff, hazards: np.ndarray | None = None) -> np.ndarray:
        """Causes × people × horizons: the chance to have left each way."""
        if not self.causes:
            return np.empty((0, len(staff.served), self.horizons))
        hazards = self.ensemble.hazards(staff.features) if hazards is None else hazards
        shares = self._shares(staff.features)
        rates = self.grid.rates_by_cause(hazards, shares, self._ahead, staff.served)
        for rule in self.retirement:
            rates = self._by_rule(rule, rates, staff, rule.kinds[:, None, None])
        return cumulative_incidence(rates * self._factors(staff))

    def marked_hazards(self, features: Features) -> np.ndarray:
        """Of the exits that the user asked about, which drivers and reasons explain."""
        hazards = self.ensemble.hazards(features)
        if not self.is_last_unmarked:
            return hazards
        shares = self._shares(features)
        return 1 - (1 - hazards) ** (1 - shares[-1])

    def explain(self, staff: Staff) -> Explanation:
        """An effect is the fall in the mean chance to stay, against the driver's usual values."""
        sources = {source.name: source for source in self.encoder.sources}
        # A rule is about all exits, and would be no reason for those that `event` marks.
        model = replace(self, retirement=[]) if self.is_last_unmarked else self

        def stay_with(features: Features) -> np.ndarray:
            # Each keeps their own group's rule, or the group with the later age would be a reason.
            ruled = replace(staff, features=replace(features, codes=staff.features.codes))
            return model._stay(self.marked_hazards(features), ruled)

        stay, texts = stay_with(staff.features), []
        since = staff.elapsed * self.calendar.axis.step if self.calendar else 0.0
        added_risk = np.zeros((len(stay), len(self.typical)))
        for place, usual in enumerate(self.typical):
            source, donors = sources[usual.feature], Features(usual.numbers, usual.codes, [])
            for donor in range(len(donors)):
                changed = with_values(staff.features, source, donors, [donor])
                added_risk[:, place] += (stay_with(changed) - stay).mean(1)
            added_risk[:, place] /= len(donors)
            texts.append(_describe(source, staff.features, since, panel=self.panel))
            for rule in model.retirement:
                if rule.scope.column in source.numbers:
                    is_due = rule.is_due(staff.features, staff.served, self.horizons).any(axis=1)
                    words = _reaching(rule, source, "reaches")
                    texts[place] = np.where(is_due, words, texts[place]).tolist()
                    added_risk[is_due, place] = rule.share  # however late in the horizons
        return Explanation(added_risk, texts, _LEAST_REASON)

    def _shares(self, features: Features) -> np.ndarray:
        """Causes × people × intervals: the chance that an exit is of each kind."""
        shares = np.array([predict(member, features) for member in self.causes], np.float64)
        return shares / shares.sum(axis=0)

    def _stay(self, hazards: np.ndarray, staff: Staff) -> np.ndarray:
        return np.exp(-np.cumsum(self._rates(hazards, staff) * self._factors(staff), axis=1))

    def _rates(self, hazards: np.ndarray, staff: Staff) -> np.ndarray:
        rates = self.grid.rates(hazards, self._ahead, staff.served)
        for rule in self.retirement:
            rates = self._by_rule(rule, rates, staff)
        return rates

    def _by_rule(
        self, rule: RetirementRule, rates: np.ndarray, staff: Staff, shares: np.ndarray | float = 1
    ) -> np.ndarray:
        """A rule holds whatever the times, so the calendar's factors are undone beforehand."""
        people = staff.features, staff.served, self.horizons
        return rates * rule.other_exits(*people) + shares * rule.rates(*people) / self._factors(
            staff
        )

    def _factors(self, staff: Staff) -> np.ndarray | float:
        return self.calendar.factors(self.horizons, staff.elapsed) if self.calendar else 1.0

    @property
    def _ahead(self) -> np.ndarray:
        return np.arange(1.0, self.horizons + 1)


def retirement_words(model: HazardModel, as_of: str) -> list[str]:
    """`as_of` is when the model's records ended."""
    cases, sources = [], model.encoder.sources
    for rule in model.retirement:
        date = next(each for each in sources if rule.scope.column in each.numbers)
        case = f"{rule.share:.0%} of those who {_reaching(rule, date, 'reached')}"
        if rule.scope.category is not None:
            group = next(each for each in sources if each.code == rule.scope.category)
            case += f" where {group.name} is {level_labels(group)[rule.scope.code]}"
        cases.append(case)
    if not cases:
        return []
    return [
        f"In the {RECENT_YEARS} years to {as_of}, {listed(cases, _RULES_NAMED)} left within about "
        "a month. The forecast takes that to go on."
    ]


def _reaching(rule: RetirementRule, date: Source, verb: str) -> str:
    return f"{verb} {round(rule.age, 1):g} years by {date.name}"


def rmst_of(stay: np.ndarray) -> np.ndarray:
    """The expected count of further periods, restricted to the horizons."""
    return stay.sum(axis=1).round(DECIMALS)


def _describe(source: Source, features: Features, since: float, *, panel: bool) -> list[str]:
    """`since` is the time from the model's records to these, in the unit of `Spells.anchor`."""

    def word(value: float) -> str:
        if source.code is not None:
            return labels[int(value)]
        if np.isnan(value):
            return labels[1]
        if source.form == "years before":
            when = ("ago", "ahead") if panel else ("before hire", "after hire")
            return f"{abs(value):.1f} years {when[value < 0]}"
        if source.form == "date":
            return day_label(value)
        return rounded(value * float(np.exp(source.growth * since)))

    labels = level_labels(source)
    distinct, places = np.unique(own_values(source, features), return_inverse=True)
    texts = np.array([f"{source.name} = {word(value)}" for value in distinct.tolist()], object)
    texts = texts[places]
    if source.has_history and source.code is None:
        change = features.numbers[:, source.numbers[1]]
        down, up = AGAINST_OTHERS if source.growth else ("down", "up")
        texts[change > 0] += f" ({up})"
        texts[change < 0] += f" ({down})"
    elif source.has_history:
        texts[features.numbers[:, source.numbers[0]] == 0] += " (new)"
    return texts.tolist()
