"""From a column to a few states, learned on some rows and applied to any."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ....shared.errors import UserError
from ....shared.table import Column, Table, fold
from ...people.groups import MISSING, SMALLEST_GROUP, head_counts, learn_bands, told_apart

_BATCH_ROWS = 16_384

OTHER = "(other)"
_UNLISTED = ""  # the key in `states` for any label that has none; no label is empty
MOST_LABELS = 32
_FEWEST_ROWS, _LEAST_SHARE = 5, 0.005  # a rarer label merges
_LARGEST = 1e100
# Between words, or a word and a number. Those of `1-2`, `-1` and `A-` carry meaning.
_SEPARATORS = re.compile(r"(?<=[^\W_])[\s_\u2010-\u2015-]+(?=[^\W\d_])|(?<=[^\W\d_])[\s_]+(?=\d)")
_SPAN_ROUNDING = 0.1  # the coarsest, as a share of its width


@dataclass(frozen=True)
class Coding:
    """How one column's cells become states. What fits no state gets the code `len(labels)`."""

    name: str
    labels: list[str]
    has_missing: bool  # then the last state is the missing one
    # Ordered columns: a value above cut i - 1 and up to cut i is in state i.
    cuts: list[float] | None = None
    # Their values are clipped to `span`, then centred and scaled, for the models.
    span: tuple[float, float] = (0.0, 0.0)
    centre: float = 0.0
    scale: float = 1.0
    # Other columns: the state of each folded label that five people or more have.
    states: dict[str, int] | None = None

    @property
    def is_ordered(self) -> bool:
        return self.cuts is not None

    @property
    def dummy_states(self) -> range:
        """Those that get a column in a regression: every label but the first, or the blank."""
        count = len(self.labels)
        if not self.is_ordered:
            return range(1, count)
        return range(count - 1 if self.has_missing else count, count)

    @property
    def rare_state(self) -> int | None:
        """That of labels too rare to be listed, and so of new ones, if there were any."""
        return (self.states or {}).get(_UNLISTED)

    @property
    def blank_code(self) -> int:
        return len(self.labels) - 1 if self.has_missing else len(self.labels)

    def is_far_outside(self, positions: np.ndarray) -> np.ndarray:
        """Beyond the span by more than half its width."""
        low, high = self.span
        return np.maximum(low - positions, positions - high) > (high - low) / 2

    def is_unanswered(self, codes: np.ndarray) -> np.ndarray:
        """A blank, or a label that fits no state. The blank of a tick box is an answer."""
        count = len(self.labels)
        is_tick_box = count == 2
        return codes >= (count - 1 if self.has_missing and not is_tick_box else count)

    def match(self, labels: list[str]) -> list[int | None]:
        """Each label's state, if known. `inner city` is `inner-city`, unless two labels fit it."""
        states, loose = self.states or {}, {}
        for label, state in states.items():
            key = _SEPARATORS.sub("", label)
            loose[key] = state if loose.get(key, state) == state else None
        return [
            states[label] if label in states else loose.get(_SEPARATORS.sub("", label))
            for label in map(fold, labels)
        ]

    def codes(self, column: Column) -> np.ndarray:
        unknown = len(self.labels)
        if self.cuts is not None:
            codes = np.searchsorted(self.cuts, column.positions())
        else:
            groups, unlisted = column.groups(), (self.states or {}).get(_UNLISTED, unknown)
            of_label = [unlisted if each is None else each for each in self.match(groups.labels)]
            codes = np.array([*of_label, unknown])[groups.codes]
        return np.where(column.missing, self.blank_code, codes).astype(np.uint8)

    def values(self, column: Column) -> np.ndarray:
        """The standardised value, or 0 where there is none."""
        if self.cuts is None:
            return np.zeros(len(column.missing), np.float32)
        return self.standardised(column.positions())

    def standardised(self, positions: np.ndarray) -> np.ndarray:
        values = (np.clip(positions, *self.span) - self.centre) / self.scale
        return np.nan_to_num(values).astype(np.float32)


def learn_coding(
    column: Column,
    rows: np.ndarray,
    bins: int,
    *,
    most_labels: int = 0,
    people: np.ndarray | None = None,
) -> Coding:
    """Code a column from `rows` alone.

    With at most `bins` values it keeps them all. With more, an ordered column is cut into `bins`
    classes of greatest entropy, and in a column of labels the rare ones merge: those on under 5
    rows or 0.5% of them, and all past the `most_labels` commonest. Missing is one more state.
    Labels that under five people have always merge, and are not kept; `people` has each row's.
    """
    missing = column.missing[rows]
    has_missing = bool(missing.any())
    tail = [MISSING] if has_missing else []
    known, people = rows[~missing], None if people is None else people[~missing]
    if column.kind == "category" or missing.all():
        labels, states = _merge_rare(column, known, bins, most_labels or MOST_LABELS, people)
        return Coding(column.name, labels + tail, has_missing, states=states)

    values = column.positions()[known]
    if np.abs(values).max() > _LARGEST:
        raise UserError(f"column {column.name!r} has numbers past {_LARGEST:g}, too large to model")
    bands = learn_bands(column, known, bins, people)
    span = _span(values)
    clipped = np.clip(values, *span)
    centre, scale = float(clipped.mean()), float(clipped.std()) or 1.0
    labels, cuts = bands.labels + tail, bands.cuts.tolist()
    return Coding(column.name, labels, has_missing, cuts, span, centre, scale)


def _span(values: np.ndarray) -> tuple[float, float]:
    """All but the extremes. A key prints it, so it is rounded, and is no one's own value."""
    low, high = np.quantile(values, [0.005, 0.995]).tolist()
    if low == high:
        low, high = float(values.min()), float(values.max())
    places = -math.floor(math.log10(high - low) + math.log10(_SPAN_ROUNDING)) if low < high else 0
    return round(low, places), round(high, places)


def _merge_rare(
    column: Column, rows: np.ndarray, bins: int, most_labels: int, people: np.ndarray | None
) -> tuple[list[str], dict[str, int]]:
    groups = column.groups()
    counts = head_counts(groups.codes[rows], len(groups.labels), people)
    seen = kept = np.flatnonzero(counts)
    if len(seen) > bins:
        commonest = np.argsort(-counts, kind="stable")[: max(most_labels, bins) - 1]
        kept = np.sort(commonest[counts[commonest] >= max(_FEWEST_ROWS, len(rows) * _LEAST_SHARE)])
        if len(kept) == len(seen) - 1 and len(seen) <= most_labels:
            kept = seen
    kept, listed = (codes[counts[codes] >= SMALLEST_GROUP] for codes in (kept, seen))
    states = {fold(groups.labels[code]): len(kept) for code in listed}
    if len(listed) < len(seen):
        states[_UNLISTED] = len(kept)
    states |= {fold(groups.labels[code]): state for state, code in enumerate(kept)}
    labels = [groups.labels[code] for code in kept]
    return told_apart([*labels, OTHER] if len(kept) < len(seen) else labels), states


@dataclass(frozen=True)
class Answers:
    """Rows × features, as `Coding.codes` and `Coding.values` give them."""

    codes: np.ndarray
    values: np.ndarray

    def batches(self) -> Iterator["Answers"]:
        for start in range(0, len(self.codes), _BATCH_ROWS):
            rows = slice(start, start + _BATCH_ROWS)
            yield Answers(self.codes[rows], self.values[rows])


@dataclass(frozen=True)
class CodedRows(Answers):
    classes: np.ndarray
    outcome: np.ndarray  # rows × outputs
    rows: np.ndarray  # in the file, from 0
    people: np.ndarray | None = None  # each row's person, if some have several

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, chosen: np.ndarray) -> "CodedRows":
        return CodedRows(**{name: array[chosen] for name, array in self.arrays.items()})

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {name: array for name, array in vars(self).items() if array is not None}

    @property
    def head_count(self) -> int:
        return len(self) if self.people is None else len(np.unique(self.people))


def read_answers(table: Table, codings: list[Coding]) -> Answers:
    return Answers(
        codes=np.column_stack([coding.codes(table[coding.name]) for coding in codings]),
        values=np.column_stack([coding.values(table[coding.name]) for coding in codings]),
    )


def cell_keys(codes: np.ndarray, features: np.ndarray | list[int]) -> np.ndarray:
    """A number for each row's cell. Up to seven features it is exact, and past that a hash."""
    keys = np.zeros(len(codes), np.uint64)
    for feature in features:
        keys = keys * np.uint64(509) + codes[:, feature]
    return keys
