"""A key as a table, from which anyone can work out its scores by hand."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ....shared.table import Column, fold
from ...people.groups import MISSING
from ...stats.arrays import are_whole
from .coding import OTHER, Coding, cell_keys
from .key import FittedKey

CONSTANT, PER_UNIT = "(constant)", "per unit"
_WIDEST_LISTED = 12  # from a scale's lowest point to its highest


@dataclass(frozen=True)
class ListedAnswer:
    text: str
    code: int
    value: float = 0.0  # as `Coding.values` has it


def list_answers(column: Column, coding: Coding, rows: np.ndarray) -> list[ListedAnswer] | None:
    """Each label that five people have, or each point of a scale. None for any other number."""
    if coding.cuts is None:
        states = coding.states or {}
        labels = [label for label in column.groups().labels if fold(label) in states]
        return [ListedAnswer(label, states[fold(label)]) for label in labels]
    rows = rows[~column.missing[rows]]
    positions = column.positions()[rows]
    if np.ptp(positions) > _WIDEST_LISTED or not are_whole(positions):
        return None
    points = np.arange(positions.min(), positions.max() + 1)
    holding = np.full(len(points), -1)
    holding[(positions - points[0]).astype(int)] = rows
    is_seen = holding >= 0
    texts = dict(zip(points[is_seen].tolist(), column.texts_at(holding[is_seen]), strict=True))
    codes, values = np.searchsorted(coding.cuts, points), coding.standardised(points)
    return [
        ListedAnswer(texts.get(point, f"{point:.0f}"), code, value)
        for point, code, value in zip(points.tolist(), codes.tolist(), values.tolist(), strict=True)
    ]


def key_table(
    key: FittedKey,
    codings: Sequence[Coding],
    listed: Sequence[list[ListedAnswer] | None],
    classes: list[str],
    codes: np.ndarray,
) -> pd.DataFrame:
    """`key.csv`. A person's total is the constant and the points of every line that fits them.

    `codes` has the rows that the key was fitted to, and may have more.
    """
    card = _Scorecard(key, codings, listed)
    lines = [line for feature in np.unique(key.encoder.owners) for line in card.lines(feature)]
    lines += card.cell_lines(codes)
    lines.insert(0, _KeyLine(CONSTANT, "everyone", card.constant()))
    frame = pd.DataFrame(map(vars, lines))
    frames = [frame.assign(points=each) for each in np.array([line.points for line in lines]).T]
    if key.form != "labels":
        return frames[0]
    named = zip(classes, frames, strict=True)
    return pd.concat([each.assign(**{"class": name}) for name, each in named], ignore_index=True)


@dataclass(frozen=True)
class _KeyLine:
    feature: str
    level: str
    points: np.ndarray  # for each output
    # For a line of points per unit: the limits to which the number is held first.
    at_least: float = np.nan
    at_most: float = np.nan


@dataclass(frozen=True)
class _Scorecard:
    key: FittedKey
    codings: Sequence[Coding]
    listed: Sequence[list[ListedAnswer] | None]

    def constant(self) -> np.ndarray:
        """Points per unit count from 0, where the model counts from the mean."""
        total = self.key.centre + self.key.scale * self.key.coefficients.intercept
        ordered = self.key.encoder.ordered
        return total + sum(self._any_number(each) - self._at_the_mean(each) for each in ordered)

    def lines(self, feature: int) -> Iterator[_KeyLine]:
        coding, slope = self.codings[feature], self._slope(feature)
        answers = self.listed[feature]
        if answers is None:
            yield _KeyLine(coding.name, PER_UNIT, slope / coding.scale, *coding.span)
            answers = [] if self._is_only_a_slope(feature) else _bands(coding)
        for answer in answers:
            points = self._state_points(feature, answer.code) + slope * answer.value
            yield _KeyLine(coding.name, answer.text, points)
        moved = self._at_the_mean(feature) - self._any_number(feature)
        for answer in _no_answers(coding):
            yield _KeyLine(
                coding.name, answer.text, self._state_points(feature, answer.code) + moved
            )

    def cell_lines(self, codes: np.ndarray) -> Iterator[_KeyLine]:
        """A combination of answers that has no line gets no points."""
        encoder, start = self.key.encoder, 1
        for subset, seen in zip(encoder.interactions, encoder.cells, strict=True):
            name = " + ".join(self.codings[feature].name for feature in subset)
            points = self.key.scale * self.key.coefficients.cells[start : start + len(seen)]
            start += len(seen)
            keys, first = np.unique(cell_keys(codes, subset), return_index=True)
            cells = codes[first[np.searchsorted(keys, seen)]][:, subset].tolist()
            for states, own in zip(cells, points, strict=True):
                texts = [self._texts(*each) for each in zip(subset, states, strict=True)]
                for combination in itertools.product(*texts):
                    yield _KeyLine(name, " + ".join(combination), own)

    def _texts(self, feature: int, state: int) -> list[str]:
        coding, answers = self.codings[feature], self.listed[feature]
        answers = [*(_bands(coding) if answers is None else answers), *_no_answers(coding)]
        return [each.text for each in answers if each.code == state]

    def _slope(self, feature: int) -> np.ndarray:
        """For each standard deviation; 0 for labels."""
        ordered = self.key.encoder.ordered
        own = self.key.coefficients.dense[: len(ordered)][ordered == feature]
        return self.key.scale * own.sum(axis=0)

    def _at_the_mean(self, feature: int) -> np.ndarray:
        """What the points per unit come to for an average number; 0 where there are none."""
        coding = self.codings[feature]
        units = coding.centre if self.listed[feature] is None else 0.0
        return self._slope(feature) / coding.scale * units

    def _is_only_a_slope(self, feature: int) -> bool:
        indicators = np.sum(self.key.encoder.marked == feature)
        return self.listed[feature] is None and indicators <= len(
            self.codings[feature].dummy_states
        )

    def _any_number(self, feature: int) -> np.ndarray | float:
        """The points for not being blank, which go into the constant if no line has them."""
        return self._state_points(feature, 0) if self._is_only_a_slope(feature) else 0.0

    def _state_points(self, feature: int, code: int) -> np.ndarray:
        encoder = self.key.encoder
        indicators = (encoder.states == code) - encoder.shares
        counts = (encoder.marked == feature) & (encoder.unknown != code)
        weights = self.key.coefficients.dense[len(encoder.ordered) :]
        return self.key.scale * (indicators[counts] @ weights[counts])


def _bands(coding: Coding) -> list[ListedAnswer]:
    """With their exact edges, where a coding's own labels are rounded."""
    cuts = [f"{cut:.12g}" for cut in coding.cuts or []]
    if not cuts:
        return [ListedAnswer("any number", 0)]
    inner = [f"over {low} and up to {high}" for low, high in itertools.pairwise(cuts)]
    texts = [f"up to {cuts[0]}", *inner, f"over {cuts[-1]}"]
    return [ListedAnswer(text, code) for code, text in enumerate(texts)]


def _no_answers(coding: Coding) -> list[ListedAnswer]:
    """A blank, and for labels any that is not listed."""
    unknown = len(coding.labels)
    blank = ListedAnswer(MISSING, coding.blank_code)
    if coding.is_ordered:
        return [blank]
    return [blank, ListedAnswer(OTHER, unknown if coding.rare_state is None else coding.rare_state)]
