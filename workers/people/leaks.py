"""Rules that find a column which restates the outcome, in a table of one row a person."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...shared.table import Column
from ..stats.arrays import unit_scaled
from ..stats.association import auroc, between_groups, entropy, midranks, pearson
from ..stats.bands import band_codes
from .findings import Finding, Role, first_finding
from .vocabulary import hints_at_leaving

_SHARE_OF_ENTROPY = 0.9
_RANK_CORRELATION = 0.98
_AUROC = 0.995
_MOST_VALUES = 50  # a number with more is taken in that many bands
# In a small table, or with a very rare outcome, a close match may be luck.
_FEWEST_ROWS, _FEWEST_BITS, _FEWEST_OF_A_CLASS = 20, 14, 3
_FEWEST_ROWS_A_GROUP = 4
_SHUFFLES = 8


@dataclass(frozen=True)
class KnownOutcome:
    rows: np.ndarray  # of the table
    classes: np.ndarray  # for each of those, from 0
    numbers: np.ndarray | None = None  # likewise, if the outcome has them
    share_of_variance: float = _RANK_CORRELATION**2  # no honest column explains more

    def leak(self, column: Column) -> Finding | None:
        """Whether the column alone all but settles this outcome."""
        rows = len(self.rows)
        if column.problem or rows < _FEWEST_ROWS or rows * self.bits < _FEWEST_BITS:
            return None
        return first_finding(RULES, Comparison(column, self))

    @cached_property
    def bits(self) -> float:
        return entropy(self.classes)

    @cached_property
    def deviations(self) -> np.ndarray | None:
        """From its mean; labels have none."""
        if self.numbers is not None:
            return _centred(self.numbers)
        return _centred(self.classes.astype(float)) if self.classes.max() == 1 else None

    @cached_property
    def ranks(self) -> np.ndarray | None:
        return None if self.deviations is None else midranks(self.deviations)


class Comparison:
    """One column beside the outcome. `values` are of the `known` rows alone."""

    def __init__(self, column: Column, outcome: KnownOutcome) -> None:
        self.name, self.share_of_variance = column.name, outcome.share_of_variance
        self.classes, self.bits = outcome.classes.astype(np.int64), outcome.bits
        self.is_yes_no = self.classes.max() == 1
        self.deviations, self.ranks = outcome.deviations, outcome.ranks
        is_ordered = column.kind != "category"
        self.known = ~column.missing[outcome.rows]
        values = column.positions() if is_ordered else column.groups().codes
        self.values = values[outcome.rows][self.known]
        distinct, place = np.unique(self.values, return_inverse=True)
        self.has_order = is_ordered and len(distinct) > 1
        self.can_rank = self.has_order and self.known.mean() >= 0.5
        self.codes = np.zeros(len(self.known), np.int64)  # 0 where there is no value
        self.codes[self.known] = 1 + place
        self.bands = self.codes.copy()
        if is_ordered and len(distinct) > _MOST_VALUES:
            self.bands[self.known] = 1 + band_codes(self.values, _MOST_VALUES, rough=True)


def exit_name_settles_commonest(case: Comparison) -> Finding | None:
    """Named for leaving, and all rows with its commonest value (or none) have one outcome."""
    if not hints_at_leaving(case.name):
        return None
    own = case.classes[case.codes == np.bincount(case.codes).argmax()]
    luck = np.mean(case.classes == own[0]) ** len(own)
    if len(own) >= _FEWEST_ROWS and not np.ptp(own) and luck < 2.0**-_FEWEST_BITS:
        return Finding(Role.LEAK, evidence={"rows": len(own)})
    return None


def transmits_nearly_all(case: Comparison) -> Finding | None:
    """Judged against the entropy that a shuffled column leaves, since many states leave little."""
    classes = case.classes
    own, cells = entropy(case.bands), case.bands * (classes.max() + 1)
    left = entropy(cells + classes) - own
    if left > (1 - _SHARE_OF_ENTROPY) * case.bits:
        return None
    rng = np.random.default_rng(0)
    by_luck = np.mean([entropy(cells + rng.permutation(classes)) for _ in range(_SHUFFLES)]) - own
    if by_luck * len(classes) < _FEWEST_BITS:
        return None
    return _leak_from("share_of_entropy", 1 - left / by_luck, _SHARE_OF_ENTROPY)


def groups_explain_variance(case: Comparison) -> Finding | None:
    """By the adjusted R² of the groups' means."""
    if case.deviations is None:
        return None
    rows, groups = len(case.bands), case.bands
    if groups.max() > rows / _FEWEST_ROWS_A_GROUP:
        groups = case.known.astype(np.int64)
    left = 1 - between_groups(groups, case.deviations) / (case.deviations @ case.deviations)
    adjusted = 1 - left * (rows - 1) / (rows - np.count_nonzero(np.bincount(groups)))
    return _leak_from("r_squared", adjusted, case.share_of_variance)


def line_explains_variance(case: Comparison) -> Finding | None:
    if case.deviations is None or not case.has_order:
        return None
    line, deviations = _centred(case.values), case.deviations
    explained = (line @ deviations[case.known]) ** 2 / ((line @ line) * (deviations @ deviations))
    return _leak_from("r_squared", explained, case.share_of_variance)


def separates_yes_from_no(case: Comparison) -> Finding | None:
    if not (case.is_yes_no and case.can_rank):
        return None
    yes = case.classes[case.known] == 1
    if min(yes.sum(), (~yes).sum()) < _FEWEST_OF_A_CLASS or entropy(yes) * len(yes) < _FEWEST_BITS:
        return None
    area = auroc(case.values, yes) or 0.0
    return _leak_from("auroc", max(area, 1 - area), _AUROC)


def ranks_alike(case: Comparison) -> Finding | None:
    if case.ranks is None or not case.can_rank:
        return None
    ranks = case.ranks if case.known.all() else midranks(case.ranks[case.known])
    spearman = pearson(midranks(case.values), ranks)
    return _leak_from("rank_correlation", abs(spearman), _RANK_CORRELATION)


RULES = (
    exit_name_settles_commonest,
    transmits_nearly_all,
    groups_explain_variance,
    line_explains_variance,
    separates_yes_from_no,
    ranks_alike,
)


def _leak_from(measure: str, value: Any, bar: float) -> Finding | None:
    return Finding(Role.LEAK, evidence={measure: round(float(value), 4)}) if value >= bar else None


def _centred(values: np.ndarray) -> np.ndarray:
    scaled = unit_scaled(values)
    return scaled - scaled.mean()
