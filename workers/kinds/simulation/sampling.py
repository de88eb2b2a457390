"""Drawing from the paper's population or the user's, and matching a sample's two parts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Protocol

import numpy as np

from ....shared.errors import UserError
from ....shared.kernels import kernel
from ....shared.specs.simulation import share_of

VALIDITY_TOLERANCE = 0.001
# The hardest design that the spec allows takes about 1,000 tries, so this is only a backstop.
MAX_REDRAWS = 200_000
_TRIES = 200  # at a time

Streams = Callable[..., np.random.Generator]  # from an identity to its random stream


@dataclass(frozen=True)
class Draw:
    """Different people, in random order. The last axis of each array is the person."""

    predictors: np.ndarray  # NaN where missing
    criterion: np.ndarray  # in standard deviations; more is better
    ranking: np.ndarray  # people from the lowest criterion up
    success: np.ndarray  # a row for each base rate
    truth: np.ndarray | None = None  # rises with the true chance of success
    groups: np.ndarray | None = None  # a row of codes for each column to break results down by


class Population(Protocol):
    @property
    def curved(self) -> np.ndarray:
        """Which predictors have a square that is worth fitting."""
        ...

    def draw(self, streams: Streams, size: int) -> list[Draw]:
        """One draw for each form, of `size` people or as many as there are."""
        ...


@dataclass(frozen=True)
class Generated:
    """A standard normal predictor, and a criterion that is a line or a curve of it plus noise."""

    forms: Sequence[str]
    validity: float
    base_rates: Sequence[float]
    is_exact: bool

    @property
    def curved(self) -> np.ndarray:
        return np.ones(1, bool)

    def draw(self, streams: Streams, size: int) -> list[Draw]:
        rng = streams("draw")
        x, linear = self._linear_sample(rng, size)
        curve = -4 / 9 * x**2 + 2
        curvilinear = curve + self._noise * rng.standard_normal(size)
        by_form = {"linear": (linear, self.validity * x), "curvilinear": (curvilinear, curve)}
        return [self._cut(x, *by_form[form]) for form in self.forms]

    @property
    def _noise(self) -> float:
        return (1 - self.validity**2) ** 0.5

    def _linear_sample(self, rng: np.random.Generator, size: int) -> np.ndarray:
        x, error = rng.standard_normal((2, size))
        if self.is_exact:
            lengths = self._lengths_that_fit(rng, size)
            along = _direction(x)
            across = _direction(error - (error @ along) * along)
            x = x.mean() + lengths[0] * along
            error = error.mean() + lengths[1] * along + lengths[2] * across
        return np.array([x, self.validity * x + self._noise * error])

    def _lengths_that_fit(self, rng: np.random.Generator, size: int) -> np.ndarray:
        """Redraw until the correlation is the validity, but redraw only what settles it.

        That is three lengths about the means: the predictor's, and the error's along and across it.
        Means and directions are independent of them, so this is the same as redrawing every case.
        """
        for _ in range(0, MAX_REDRAWS, _TRIES):
            spread, across = (np.sqrt(rng.chisquare(size - lost, _TRIES)) for lost in (1, 2))
            along = rng.standard_normal(_TRIES)
            shared = self.validity * spread + self._noise * along
            correlation = shared / np.hypot(shared, self._noise * across)
            if (fits := np.abs(correlation - self.validity) <= VALIDITY_TOLERANCE).any():
                return np.array([spread, along, across])[:, fits.argmax()]
        raise UserError(
            f"no sample of {size} came within {VALIDITY_TOLERANCE} of a validity of "
            f"{self.validity} in {MAX_REDRAWS:,} tries; give --no-exact-validity"
        )

    def _cut(self, x: np.ndarray, criterion: np.ndarray, truth: np.ndarray) -> Draw:
        ranking = np.argsort(criterion)
        success = np.zeros((len(self.base_rates), len(x)), bool)
        for row, rate in zip(success, self.base_rates, strict=True):
            row[ranking[-count_of(rate, len(x)) :]] = True
        return Draw(x[None], criterion / criterion.std(), ranking, success, truth)


count_of = cache(share_of)


def _direction(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean()
    return centred / np.sqrt(centred @ centred)


def matched_split(rng: np.random.Generator, ranking: np.ndarray, share: float) -> np.ndarray:
    """A mask of those who develop the models, drawn at random within small groups of like rank.

    As in the paper, 50/50 takes one of each two, 20/80 one of five, and 60/40 three of five.
    """
    people = len(ranking)
    wanted = min(max(count_of(share, people), 1), people - 1)
    return _choose_in_groups(rng.random(people), ranking, _group_size(share), wanted)


@cache
def _group_size(share: float) -> int:
    return max(Fraction(share).limit_denominator(20).denominator, round(1 / min(share, 1 - share)))


@kernel
def _choose_in_groups(luck: np.ndarray, ranking: np.ndarray, size: int, wanted: int) -> np.ndarray:
    people = len(ranking)
    chosen, taken = np.empty(people, np.bool_), 0
    for start in range(0, people, size):
        stop = min(start + size, people)
        due = int(wanted * stop / people + 0.5)
        for rank in range(start, stop):
            is_taken = luck[rank] * (stop - rank) < due - taken
            chosen[ranking[rank]] = is_taken
            taken += is_taken
    return chosen


@dataclass(frozen=True)
class SplitSample:
    """A draw's cases in one row: the development sample, then the evaluation sample.

    Where the draw has too few people, each part repeats its own, so nobody is in both.
    """

    draw: Draw
    people: np.ndarray  # each case's place in the draw
    develop: int  # how many cases come first
    different: int  # how many evaluation cases come before the first repeat
    standard: np.ndarray  # predictors, as z-scores of the development sample

    @classmethod
    def split(cls, rng: np.random.Generator, draw: Draw, size: int, share: float) -> "SplitSample":
        develops = matched_split(rng, draw.ranking, share)
        first, second = np.flatnonzero(develops), np.flatnonzero(~develops)
        develop, different = count_of(share, size), len(second)
        if len(develops) < size:
            first, second = np.resize(first, develop), np.resize(second, size - develop)
        people = np.concatenate([first, second])
        standard = _standardise(draw.predictors.take(people, axis=1), develop)
        return cls(draw, people, develop, min(different, size - develop), standard)


@kernel
def _standardise(predictors: np.ndarray, develop: int) -> np.ndarray:
    """A missing value gets the mean. A predictor that development shows constant is all zeros."""
    standard = np.zeros(predictors.shape)
    for row in range(len(predictors)):
        values = predictors[row]
        known, origin, total, squares = 0, 0.0, 0.0, 0.0
        for value in values[:develop]:
            if not np.isnan(value):
                origin = origin if known else value
                known, total = known + 1, total + (value - origin)
                squares += (value - origin) ** 2
        if squares > 0:
            mean, scale = origin + total / known, (squares / known - (total / known) ** 2) ** -0.5
            for case in range(len(values)):
                standard[row, case] = 0 if np.isnan(values[case]) else (values[case] - mean) * scale
    return standard


@dataclass(frozen=True)
class Applicants:
    """The last axis of each array is the row, and a person's rows lie together."""

    predictors: np.ndarray
    curved: np.ndarray
    criterion: np.ndarray
    cuts: np.ndarray  # for each base rate, the lowest criterion that is a success
    groups: np.ndarray
    first_rows: np.ndarray  # of each person, and then the number of rows

    @property
    def people(self) -> int:
        return len(self.first_rows) - 1

    def draw(self, streams: Streams, size: int) -> list[Draw]:
        """People without replacement, each standing for one of their rows, chosen at random."""
        rng = streams("draw")
        people = rng.choice(self.people, min(size, self.people), replace=False)
        rows = rng.integers(self.first_rows[people], self.first_rows[people + 1])
        criterion = self.criterion[rows]
        draw = Draw(
            predictors=self.predictors.take(rows, axis=1),
            criterion=criterion,
            ranking=np.argsort(criterion, kind="stable"),
            success=criterion >= self.cuts[:, None],
            groups=self.groups.take(rows, axis=1) if len(self.groups) else None,
        )
        return [draw]


@dataclass(frozen=True)
class Group:
    by: str
    group: str
    share: float


@dataclass(frozen=True)
class ApplicantFile:
    """What `prepare` makes of the user's table."""

    applicants: Applicants
    base_rates: list[float]
    features: list[str]
    groups: list[Group]
    protected: list[str]
    success: str  # what it means, in a sentence
