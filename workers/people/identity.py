"""Who is a person. One person on several rows would flatter every test and score."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ...shared.table import Column, Table
from ..stats.arrays import are_whole
from . import vocabulary
from .findings import Finding, Role
from .keys import could_be_a_key, keys_of, may_be_free_text, names_no_one
from .linkage import LEAST_REPEATED, Records, components, joined

_FEWEST_PEOPLE = 12  # among fewer, any column may differ for everyone
_NEAR, _FEWEST_TIES = 10, 9  # where so many ties are due, none occur once in 8,000 times
_DIGITS_OF_A_CODE = 9
_NEARLY_ALL = 0.9
_ALIKE_WITHIN_A_KEY = 0.5  # kappa, between rows that share a value of a column of any name
_MOST_CHANCE_PAIRS = 0.001  # of rows alike, were the columns independent
_FEW_ALIKE = 0.1  # of the rows; too few to flatter a score
_MOST_CODES = 20  # a column named as an id but with no more values than this may be a code


@dataclass(frozen=True)
class People:
    """Rows are one person's if they share an id, or are too alike to be different people's."""

    table: Table
    column: Column | None  # of ids
    is_sure: bool  # false for a column that only may name people: a name, or a first `…_id`
    outcomes: Collection[str] = ()  # columns that are no evidence of who is who
    is_given: bool = False  # whether the user named the column

    @cached_property
    def _originals(self) -> np.ndarray:
        """For each row, the first that it repeats but for an id; mostly itself.

        Copies count only where they are over 1% of the rows and chance is ruled out, since in a
        narrow table different people often answer alike.
        """
        rows = len(self.table)
        same, chance_pairs = np.zeros(rows, np.int64), float(math.comb(rows, 2))
        for column in self.table.columns:
            if column.problem:
                continue
            values = column.groups().codes if column.kind == "category" else column.positions()
            if column.distinct == rows and are_whole(values):
                continue
            codes = pd.factorize(values, use_na_sentinel=False)[0]
            same = pd.factorize(same * rows + codes)[0]
            if same.max() + 1 >= (1 - LEAST_REPEATED) * rows:
                return np.arange(rows)
            chance_pairs *= np.square(np.bincount(codes) / rows).sum()
        if chance_pairs >= _MOST_CHANCE_PAIRS:
            return np.arange(rows)
        return np.unique(same, return_index=True)[1][same]

    @property
    def copies(self) -> np.ndarray:
        """The rows that say again just what an earlier row of the same person says."""
        rows = np.arange(len(self.table))
        if not self.are_repeated:
            return np.zeros(len(rows), bool)
        return pd.Series(self._originals * len(rows) + self.codes).duplicated().to_numpy()

    @property
    def are_repeated(self) -> bool:
        """Whether some person is on several rows, by any evidence."""
        return bool(np.bincount(self.codes).max(initial=0) > 1)

    @property
    def has_repeats(self) -> bool:
        """Whether some id is on several rows."""
        if self.column is None or not _repeats(self.column):
            return False
        return bool(np.bincount(self._keys + 1)[1:].max(initial=0) > 1)

    @cached_property
    def _keys(self) -> np.ndarray:
        assert self.column is not None
        return keys_of(self.column, is_given=self.is_given)

    @cached_property
    def codes(self) -> np.ndarray:
        """Each row's person, as the number of that person's first row."""
        if self.column is not None and self.has_repeats and self.is_sure:
            return _by_key(self._keys)
        rows = len(self.table)
        columns = [
            column
            for column in self.table.columns
            if column.name not in self.outcomes
            and not column.problem
            and 1 < column.distinct <= (1 - LEAST_REPEATED) * rows
        ]
        records = Records.of(columns, rows)
        ties = [records.link()]
        # Rows may differ in much, and still be tied by an id of any name.
        keys = [
            column
            for place, column in enumerate(columns)
            if could_be_a_key(column) and records.agreement_within(place) >= _ALIKE_WITHIN_A_KEY
        ]
        if self.column is not None and self.has_repeats:
            keys = [self.column]
        if keys:
            ties.append(_by_key(keys_of(max(keys, key=lambda each: each.distinct))))
        people = joined(ties)
        # The user's word stands, unless that column plainly numbers responses and not people.
        if self.is_given and np.mean(people != np.arange(rows)) < _FEW_ALIKE:
            return np.arange(rows)
        return people

    @cached_property
    def codes_by_name(self) -> np.ndarray:
        """As `codes`, but rows whose names have no word in common are different people.

        Colleagues who were hired together may be alike in all else. Whole copies stay one person.
        """
        linked = np.flatnonzero(np.bincount(self.codes)[self.codes] > 1)
        if not linked.size or (self.has_repeats and self.is_sure):
            return self.codes
        found = [(each, identifier(each)) for each in self.table.columns]
        names = [each.text()[linked] for each, role in found if role and role.role is Role.NAME]
        words = [
            re.findall(r"\w{2,}", " ".join(own).casefold()) for own in zip(*names, strict=True)
        ]
        if not words:
            return self.codes
        own = pd.Series(words, index=linked).explode()
        rows, person = own.index.to_numpy(), self.codes[own.index]
        # A row with no name could be any of them, so it tells nobody apart.
        word = pd.factorize(own.mask(np.isin(person, person[own.isna()]), ""))[0]
        first = pd.Series(rows).groupby([person, word]).transform("first").to_numpy()
        is_copy = self.codes[self._originals] == self.codes
        ties = np.append(rows, np.flatnonzero(is_copy)), np.append(first, self._originals[is_copy])
        by_words = components(*ties, len(self.codes))
        if self.column is None or not self.has_repeats:
            return by_words
        return joined([by_words, _by_key(self._keys)])


def _by_key(keys: np.ndarray) -> np.ndarray:
    """A row with no key, which is -1, is a person of its own."""
    _, first, place = np.unique(keys, return_index=True, return_inverse=True)
    return np.where(keys < 0, np.arange(len(keys)), first[place])


def identify(
    table: Table, id: str | None, *, ignored: Collection[str] = (), outcomes: Collection[str] = ()
) -> People:
    """By the `id` that the user gave, or else by a column that plainly names people.

    Of several, one that repeats some people comes first, and then the one that tells most apart.
    No `ignored` column is taken for an id. Rows are also compared, on all but the `outcomes`.
    """
    if id:
        return People(table, table[id], is_sure=True, outcomes=outcomes, is_given=True)
    columns = [each for each in table.columns if each.name not in ignored]
    found = [(column, finding.role) for column in columns if (finding := identifier(column))]
    ids = [column for column, role in found if role is Role.ID and column.distinct > 1]
    ids = [each for each in ids if not (_repeats(each) and may_be_free_text(each))]
    hints = [] if ids else [column for column, role in found if role is Role.NAME]
    hints = [each for each in hints if not vocabulary.PART_OF_A_NAME.occur_in(each.name)]
    if columns[:1] == table.columns[:1] and vocabulary.ID.occur_in(columns[0].name):
        hints = columns[:1]
    hints = [each for each in hints if could_be_a_key(each)]
    void = [each for each in [*ids, *hints] if _repeats(each) and names_no_one(table, each)]
    ids, hints = ([each for each in listed if each not in void] for listed in (ids, hints))
    if repeating := [each for each in [*ids, *hints] if _repeats(each)]:
        column = max(repeating, key=lambda each: each.distinct)
        return People(table, column, is_sure=column in ids, outcomes=outcomes)
    return People(table, ids[0] if ids else None, is_sure=bool(ids), outcomes=outcomes)


def _repeats(column: Column) -> bool:
    return column.distinct < int((~column.missing).sum())


def identifier(column: Column, people: np.ndarray | None = None) -> Finding | None:
    """Whether the column only tells people or rows apart. `people` has each row's, in a panel."""
    name = column.name
    is_named = vocabulary.NAME_OF_PERSON.spell(name) or vocabulary.PART_OF_A_NAME.begin(name)
    if column.kind == "category" and is_named:
        return Finding(Role.NAME)
    if column.kind not in ("category", "number"):
        return None
    known = ~column.missing
    rows = int(known.sum())
    if column.kind == "number":
        if not column.problem:
            numbers = column.numbers()[known]
            if not are_whole(numbers[:100]):
                return None
            if _is_serial(name, numbers, column.distinct):
                return Finding(Role.ID, "id-like: it numbers the rows")
        # Pay is whole and different for everyone too, so a number needs the name of an id.
        if not (vocabulary.ID_OF_PERSON.spell(name) or vocabulary.KEYS.end(name)):
            return None
    persons = rows if people is None else int(np.count_nonzero(np.bincount(people[known])))
    evidence: dict[str, float | str] = {"values": column.distinct, "people": persons}
    if vocabulary.ID_OF_PERSON.spell(name) and column.distinct > min(persons / 2, _MOST_CODES):
        return Finding(Role.ID, evidence=evidence)
    if persons < _FEWEST_PEOPLE or column.distinct < _NEARLY_ALL * persons:
        return None
    if column.distinct < _NEARLY_ALL * rows and people is not None:
        # In a panel an id repeats, but no two people share one.
        pairs = people[known].astype(np.int64) * column.distinct + column.groups().codes[known]
        if column.distinct < _NEARLY_ALL * len(np.unique(pairs)):
            return None
    return Finding(Role.NAME if vocabulary.NAME.occur_in(name) else Role.ID, evidence=evidence)


def _is_serial(name: str, numbers: np.ndarray, distinct: int) -> bool:
    """Whether each row has its own number, as codes do and measurements would not."""
    rows = len(numbers)
    if rows < _FEWEST_PEOPLE or distinct < rows or not are_whole(numbers):
        return False
    if vocabulary.RANK.occur_in(name):
        return False
    ordered = np.sort(numbers)
    # Measurements tie half as often as they differ by 1, or by any other small amount.
    near = np.searchsorted(ordered, ordered + _NEAR, side="right") - np.arange(1, rows + 1)
    if near.sum() / (2 * _NEAR) >= _FEWEST_TIES or (np.diff(numbers) == 1).all():
        return True
    least, most = (len(f"{each:.0f}") for each in ordered[[0, -1]])
    is_long_code = ordered[0] > 0 and least == most >= _DIGITS_OF_A_CODE
    return bool(is_long_code and not vocabulary.AMOUNTS.occur_in(name))
