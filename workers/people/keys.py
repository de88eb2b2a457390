"""Whether a column's values can name people, whatever the column is called."""

import re

import numpy as np
import pandas as pd

from ...shared.table import Column, Table
from ..stats.arrays import are_whole
from ..stats.association import midranks
from . import vocabulary
from .linkage import MOST_ROWS_A_PERSON, neighbours

_FEWEST_VALUES = 20  # in a column that only may name people
_LEAST_FILLED, _MOST_WORDS = 0.8, 4  # likewise; a comment is left blank, or is long
_WORDS_OF_A_CODE = 1.2
_WORD = re.compile(r"(?<!\S)[^\s\d]+(?!\S)")
_FILLER = re.compile(r"0+|-1|-?9{2,}")
_FEWEST_ROWS = 10  # under a value that is no one's
# Such a value has this many times the rows that nine values in ten stay within.
_TIMES_FOR_A_FILLER, _TIMES_FOR_ANY = 3, 10
_NOTABLE_SHARE, _LARGE_SHARE = 0.05, 0.25  # of the rows
_FEWEST_PAIRS, _SAMPLED_PAIRS = 100, 4000
_BEYOND_CHANCE = 3.0  # a normal deviate


def keys_of(column: Column, *, is_given: bool = False) -> np.ndarray:
    """Each row's code for its id, or -1 for a blank or a placeholder such as 0 or `unknown`.

    Unless the user gave the column, a value on far too many rows is a placeholder too.
    """
    groups = column.groups()
    counts = np.bincount(groups.codes + 1, minlength=len(groups.labels) + 1)[1:]
    if counts.max(initial=0) <= 1:
        return groups.codes
    usual, rows = np.quantile(counts, 0.9, method="lower"), len(groups.codes)
    is_void = np.zeros(len(counts) + 1, bool)
    if not is_given:
        most = min(max(_TIMES_FOR_ANY * usual, _NOTABLE_SHARE * rows), _LARGE_SHARE * rows)
        is_void[:-1] = counts > max(most, _FEWEST_ROWS)
    for code in np.flatnonzero(counts > usual):
        label = groups.labels[code]
        is_common = counts[code] >= max(_FEWEST_ROWS, _TIMES_FOR_A_FILLER * usual)
        if (is_common and _FILLER.fullmatch(label)) or vocabulary.NO_ID.spell(label):
            is_void[code] = True
    return np.where(is_void[groups.codes], -1, groups.codes)


def could_be_a_key(column: Column) -> bool:
    """For a column that is not plainly named as an id."""
    known = ~column.missing
    if column.distinct < max(_FEWEST_VALUES, len(known) / MOST_ROWS_A_PERSON):
        return False
    if known.mean() < _LEAST_FILLED:
        return False
    if column.kind == "number" and not column.problem:
        return are_whole(column.numbers()[known])
    return column.kind == "category" and _mean_words(column) <= _MOST_WORDS


def may_be_free_text(column: Column) -> bool:
    """Comments differ for nearly everyone, as ids do, but a few people write the same."""
    name = column.name
    if column.kind != "category" or vocabulary.ID_OF_PERSON.spell(name):
        return False
    if vocabulary.KEYS.end(name) or vocabulary.ID.occur_in(name):
        return False
    return column.missing.mean() > 1 - _LEAST_FILLED or _mean_words(column) > _WORDS_OF_A_CODE


def _mean_words(column: Column) -> float:
    """Words with a digit, as in `EMP 0042`, are not counted."""
    labels = column.groups().labels[:_SAMPLED_PAIRS]
    return float(np.mean([len(_WORD.findall(label)) for label in labels]))


def names_no_one(table: Table, column: Column) -> bool:
    """Whether it is mostly placeholders, or rows that share a value are alike in nothing."""
    keys = keys_of(column)
    if (keys >= 0).sum() < (~column.missing).sum() / 2:
        return True
    rows = np.flatnonzero(keys >= 0)
    first, second = (rows[each] for each in neighbours(keys[rows]))
    if len(first) < _FEWEST_PAIRS:
        return False
    step = 1 + len(first) // _SAMPLED_PAIRS
    others = [each for each in table.columns if each is not column and not each.problem]
    return not any(_go_together(each, first[::step], second[::step]) for each in others)


def _go_together(column: Column, first: np.ndarray, second: np.ndarray) -> bool:
    """Whether the column's values in these pairs of rows depend on each other."""
    values = column.positions() if column.is_ordered else column.groups().codes
    both = np.concatenate([values[first], values[second]])
    ones, others = pd.factorize(both, use_na_sentinel=False)[0].reshape(2, -1)
    pairs, width = len(first), len(both)
    chance = np.bincount(ones, minlength=width) @ np.bincount(others, minlength=width) / pairs**2
    excess = abs((ones == others).mean() - chance)
    if excess > _BEYOND_CHANCE * np.sqrt(chance * (1 - chance) / pairs):
        return True
    if not column.is_ordered:
        return False
    ranks = midranks(np.nan_to_num(both, nan=-np.inf))
    ones, others = (ranks - ranks.mean()).reshape(2, -1)
    return bool(abs(ones @ others) > _BEYOND_CHANCE * ranks.var() * np.sqrt(pairs))
