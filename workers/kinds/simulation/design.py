"""A job's factors and their levels, and how its work is cut into units."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

from ....shared.specs.simulation import SimulationSpec, share_of
from ...report.wording import counted
from .network import SIDE_BY_SIDE, training_memory

# Each validity and size is drawn apart; a replication of one covers every level of the others.
STRATUM = ("validity", "sample_size")
WITHIN_FORM = ("split", "base_rate", "selection_ratio", "hidden", "iterations")
FACTORS = ("form", *STRATUM, *WITHIN_FORM)
REGRESSIONS = ("ols", "logistic", "quadratic")
# With one predictor these rank as OLS does, so only the user's applicants get them.
OF_MANY_PREDICTORS = ("ridge", "unit_weights")
OWN_FORM = "applicants"

# A unit's length: short where that is what lets many workers share a job.
_SHORTEST_NANOSECONDS, _LONGEST_NANOSECONDS = 1e8, 7e8
_ENOUGH_UNITS = 250
_LAST_SHARE = 0.11  # of the work, in units a third as long
_SMALL_BATCH_VALUES, _BATCH_VALUES = 4_000_000, 24_000_000
_VALUES_AT_ONCE = 250_000


@dataclass(frozen=True)
class Design:
    spec: SimulationSpec
    base_rates: list[float]  # with the user's applicants, those that their target allows
    predictors: int = 1
    groups: int = 0  # over all the columns that results are broken down by

    @property
    def is_generated(self) -> bool:
        return self.spec.data is None

    @property
    def levels(self) -> dict[str, list[Any]]:
        spec = self.spec
        return {
            "form": list(spec.forms) if self.is_generated else [OWN_FORM],
            "validity": spec.validities if self.is_generated else [math.nan],
            "sample_size": spec.sample_sizes,
            "split": spec.splits,
            "base_rate": self.base_rates,
            "selection_ratio": spec.selection_ratios,
            "hidden": spec.hidden,
            "iterations": spec.iterations,
        }

    def shape(self, *factors: str) -> tuple[int, ...]:
        return tuple(len(self.levels[factor]) for factor in factors)

    @property
    def cells(self) -> int:
        return math.prod(self.shape(*FACTORS))

    @property
    def regressions(self) -> tuple[str, ...]:
        return REGRESSIONS if self.is_generated else (*REGRESSIONS, *OF_MANY_PREDICTORS)

    @property
    def rivals(self) -> tuple[str, ...]:
        """What the network is set beside."""
        return (*REGRESSIONS, "ceiling") if self.is_generated else self.regressions

    @property
    def models(self) -> tuple[str, ...]:
        return ("ols", "network", *self.rivals[1:])

    @property
    def is_the_papers(self) -> bool:
        paper = SimulationSpec.model_validate({})
        theirs = Design(paper, paper.base_rates).levels
        return all(set(levels) == set(theirs[name]) for name, levels in self.levels.items())

    def describe(self) -> str:
        networks = self.cells // len(self.spec.selection_ratios) * self.spec.replications
        updates = networks * sum(self.spec.iterations) // len(self.spec.iterations)
        return (
            f"{counted(self.cells, 'cell')} × {counted(self.spec.replications, 'replication')}: "
            f"{counted(networks, 'network')} and {counted(updates, 'update')}."
        )

    def batch(self, size: int) -> int:
        """How many replications to hold at once: enough to fill the lanes, if memory allows.

        Small samples fill them several times over, which spreads the cost of each call.
        """
        full = self._filling * max(1, _SMALL_BATCH_VALUES // (self._filling * self._values(size)))
        return max(1, min(full, _BATCH_VALUES // self._values(size)))

    @property
    def _filling(self) -> int:
        """The fewest replications whose networks leave no lane empty."""
        return SIDE_BY_SIDE // math.gcd(SIDE_BY_SIDE, math.prod(self.shape("form", "base_rate")))

    def memory(self, size: int) -> int:
        """Bytes at a unit's peak: a batch, and what either training or judging adds to it."""
        spec, predictors, rates = self.spec, self.predictors, len(self.base_rates)
        samples = min(self.batch(size), spec.replications) * len(self.levels["form"])
        weights = len(spec.iterations) * sum(spec.hidden) * (predictors + 2)
        cells = math.prod(self.shape(*WITHIN_FORM)) * (400 + 30 * self.groups)
        held = size * (22 * predictors + rates + 70) + 24 * rates * weights + 12 * cells
        cases = share_of(max(spec.splits), size)
        training = training_memory(samples * rates, predictors, max(spec.hidden), cases)
        rows = 56 * predictors + rates * (48 + 4 * len(spec.selection_ratios))
        judging = size * rows + (8 * rates + 96) * (predictors + 1) ** 2  # and the fits' matrices
        return samples * held + max(training, min(samples, self.judged_at_once(size)) * judging)

    def judged_at_once(self, size: int) -> int:
        """Samples are judged a few at a time, to stay in the processor's cache."""
        rates, terms = len(self.base_rates), self.predictors + 1
        return max(1, _VALUES_AT_ONCE // (size * (rates + terms) + rates * terms**2))

    def units(self) -> Iterator[dict[str, int]]:
        """Each unit's arguments. The last are short, so that all workers finish together."""
        spec, validities = self.spec, range(len(self.levels["validity"]))
        start, end = spec.first_replication, spec.first_replication + spec.replications
        work = sum(map(self._nanoseconds, spec.sample_sizes)) * len(validities) * spec.replications
        length = min(max(work / _ENOUGH_UNITS, _SHORTEST_NANOSECONDS), _LONGEST_NANOSECONDS)
        left = work
        for size, validity in product(sorted(spec.sample_sizes, reverse=True), validities):
            own = spec.replications * self._nanoseconds(size)
            batch = min(self.batch(size), self._filling)
            pieces = math.ceil(own / (length / 3 if left < _LAST_SHARE * work else length))
            step = batch * math.ceil(spec.replications / batch / pieces)
            left -= own
            for first in range(start, end, step):
                stop = min(first + step, end)
                yield {"validity": validity, "size": size, "start": first, "stop": stop}

    def _values(self, size: int) -> int:
        """About how many numbers one replication holds."""
        forms, rates = self.shape("form", "base_rate")
        cells = math.prod(self.shape("form", *WITHIN_FORM))
        return forms * size * (2 * self.predictors + rates + 4) + cells * (400 + 30 * self.groups)

    def _nanoseconds(self, size: int) -> float:
        """A rough cost of one replication of one validity and size."""
        spec, width = self.spec, self.predictors + 2
        training = sum(spec.iterations) * sum(0.25 + 0.07 * width * each for each in spec.hidden)
        scoring = len(spec.iterations) * sum(4 + width * each / 4 for each in spec.hidden)
        fitting = sum(share_of(split, size) for split in spec.splits) * width**2 / 4
        each_split = training + size * (scoring + 14) + 15_000
        return math.prod(self.shape("form", "base_rate")) * (
            each_split * len(spec.splits) + fitting
        )
