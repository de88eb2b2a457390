"""Drawing from the paper's population or the user's."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import numpy as np

from ....shared.errors import UserError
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
    cuts: np.ndarray  # for each base rate, the lowest criterion that is a success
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
            x = _mean(x) + lengths[0] * along
            error = _mean(error) + lengths[1] * along + lengths[2] * across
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
        centred = criterion - _mean(criterion)
        criterion = criterion / math.sqrt(centred @ centred / len(x))
        lowest = ranking.take([-count_of(rate, len(x)) for rate in self.base_rates])
        return Draw(x[None], criterion, ranking, criterion[lowest], truth)


count_of = cache(share_of)


def _mean(values: np.ndarray) -> float:
    """On a small sample `mean` takes three times as long."""
    return np.add.reduce(values) / len(values)


def _direction(values: np.ndarray) -> np.ndarray:
    centred = values - _mean(values)
    return centred / np.sqrt(centred @ centred)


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
            cuts=self.cuts,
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
