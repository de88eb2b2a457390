"""Many draws, each split into matched development and evaluation parts."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

import numpy as np

from ....shared.kernels import kernel
from .sampling import Draw, count_of


@dataclass(frozen=True)
class SamplePart:
    """One part of each sample. Arrays are samples × rows × cases."""

    standard: np.ndarray  # predictors, as z-scores of the development part
    criterion: np.ndarray  # one row
    success: np.ndarray  # a row for each base rate
    different: int  # how many cases come before the first repeat
    truth: np.ndarray | None
    groups: np.ndarray | None

    def __getitem__(self, samples: slice) -> "SamplePart":
        arrays = {name: each for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        return dataclasses.replace(self, **{name: each[samples] for name, each in arrays.items()})


class DrawBatch:
    """Draws of one size, side by side."""

    def __init__(self, draws: Sequence[Draw]) -> None:
        def rows(arrays: list[np.ndarray | None]) -> np.ndarray | None:
            return None if arrays[0] is None else np.array(arrays).reshape(len(draws), -1, people)

        people = len(draws[0].ranking)
        self.predictors = np.array([draw.predictors for draw in draws])
        self.criterion = np.array([draw.criterion for draw in draws])[:, None]
        self.truth = rows([draw.truth for draw in draws])
        self._groups = rows([draw.groups for draw in draws])
        self._rankings = np.array([draw.ranking for draw in draws])
        self._cuts = np.array([draw.cuts for draw in draws])[..., None]

    def split(
        self, rngs: Sequence[np.random.Generator], size: int, share: float
    ) -> tuple[SamplePart, SamplePart]:
        """Where a draw has too few people, each part repeats its own, so nobody is in both."""
        first, second = matched_split(rngs, self._rankings, share)
        develop = count_of(share, size)
        seen, unseen = _places(first, develop), _places(second, size - develop)
        standard = _standardise(_take(self.predictors, seen), _take(self.predictors, unseen))
        criteria = _take(self.criterion, seen), _take(self.criterion, unseen)
        successes = [criterion >= self._cuts for criterion in criteria]
        # Only the evaluation part is judged by these.
        truth, groups = (
            None if each is None else _take(each, unseen) for each in (self.truth, self._groups)
        )
        different = min(first.shape[1], develop), min(second.shape[1], size - develop)
        return (
            SamplePart(standard[0], criteria[0], successes[0], different[0], None, None),
            SamplePart(standard[1], criteria[1], successes[1], different[1], truth, groups),
        )


def _places(people: np.ndarray, cases: int) -> np.ndarray:
    if people.shape[1] == cases:
        return people
    return people.take(np.arange(cases), axis=1, mode="wrap")


def _take(values: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Each sample's own people, from samples × rows × people."""
    taken = np.empty((*values.shape[:2], people.shape[1]), values.dtype)
    for own, places, out in zip(values, people, taken, strict=True):
        own.take(places, axis=1, out=out, mode="clip")  # the mode that needs no buffer
    return taken


def matched_split(
    rngs: Sequence[np.random.Generator], rankings: np.ndarray, share: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each ranking, those who develop the models and the rest, each in the order of the draw.

    They are drawn at random within small groups of like rank. As in the paper, 50/50 takes one of
    each two, 20/80 one of five, and 60/40 three of five.
    """
    people = rankings.shape[1]
    wanted = min(max(count_of(share, people), 1), people - 1)
    luck, places = np.empty(rankings.shape), np.empty(rankings.shape, np.intp)
    for rng, row in zip(rngs, luck, strict=True):
        rng.random(out=row)
    _choose_in_groups(luck, rankings, _group_size(share), wanted, np.empty(people, bool), places)
    return places[:, :wanted], places[:, wanted:]


@cache
def _group_size(share: float) -> int:
    return max(Fraction(share).limit_denominator(20).denominator, round(1 / min(share, 1 - share)))


@kernel(error_model="numpy", _nrt=False)
def _choose_in_groups(
    luck: np.ndarray,
    rankings: np.ndarray,
    size: int,
    wanted: int,
    chosen: np.ndarray,
    places: np.ndarray,
) -> None:
    """Fill each row of `places` with the chosen, and then the others."""
    samples, people = rankings.shape
    for sample in range(samples):
        filled = 0
        for start in range(0, people, size):
            stop = start + size if start + size < people else people
            due = int(wanted * stop / people + 0.5)
            left, filled = due - filled, due
            for rank in range(start, stop):
                is_taken = int(luck[sample, rank] * (stop - rank)) < left
                chosen[rankings[sample, rank]] = is_taken
                left -= is_taken
        taken = 0
        for person in range(people):
            places[sample, taken if chosen[person] else wanted + person - taken] = person
            taken += chosen[person]


def _standardise(seen: np.ndarray, unseen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Overwrite both with z-scores of `seen`.

    A missing value gets the mean. A predictor that `seen` shows constant is all zeros.
    """
    blanks = [np.isnan(seen), np.isnan(unseen)]
    has_blanks = any(blank.any() for blank in blanks)

    def shift(by: np.ndarray) -> None:
        for values, blank in zip((seen, unseen), blanks, strict=True):
            values -= by
            if has_blanks:
                np.copyto(values, 0, where=blank)

    known = np.maximum(seen.shape[2] - blanks[0].sum(axis=2, keepdims=True), 1)
    # First from one of its own values, so that a constant gives exact zeros.
    shift(np.nan_to_num(np.take_along_axis(seen, blanks[0].argmin(axis=2, keepdims=True), axis=2)))
    shift(seen.sum(axis=2, keepdims=True) / known)
    spread = np.sqrt(np.vecdot(seen, seen)[..., None] / known)
    scale = 1 / np.where(spread > 0, spread, np.inf)
    seen *= scale
    unseen *= scale
    return seen, unseen
