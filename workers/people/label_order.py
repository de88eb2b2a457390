"""The order in which a reader expects labels. It is for display, and changes no result."""

import calendar
import itertools
import math
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...shared.table.labels import fold, natural_key
from ...shared.table.scale_words import MIDDLE
from ...shared.table.scales import find_scale

# With its groups of three digits, its decimals, and a k for thousands.
_AMOUNT = re.compile(r"(\d+(?:[,.' \u00a0]\d{3}(?!\d))*)(?:[.,](\d+))?(k\b)?")
_POOLED = re.compile(r"^\(| \+ \(")  # `(missing)`, `Legal + (small groups)`
_CYCLES = [calendar.month_name, calendar.month_abbr, calendar.day_name, calendar.day_abbr]
_BETWEEN = MIDDLE | {"sometimes", "maybe", "partly", "somewhat"}


def reading_order(labels: Sequence[str]) -> list[int]:
    """The labels' places, with bands of amounts, months and the steps of a scale in their order.

    Those in brackets, such as (missing), come last. Labels that are not in alphabetical order have
    been given another on purpose, and keep it.
    """
    named = [at for at, label in enumerate(labels) if not _POOLED.search(label)]
    texts = [fold(labels[at]) for at in named]
    if texts != sorted(texts, key=natural_key):
        return list(range(len(labels)))
    ranks = _by_amount(texts) or _by_calendar(texts) or _by_scale(texts) or _by_middle(texts)
    places = dict(zip(named, ranks or named, strict=True))
    return sorted(range(len(labels)), key=lambda at: places.get(at, math.inf))


def in_reading_order(frame: pd.DataFrame, label: str, within: str) -> pd.DataFrame:
    """The rows of each value of `within` together, in the order of their `label`."""
    parts, texts = [], frame[label].astype(str).to_numpy(object)
    groups, distinct = pd.factorize(frame[within], use_na_sentinel=False)
    by_group = np.argsort(groups, kind="stable")
    for rows in np.split(by_group, np.cumsum(np.bincount(groups)))[: len(distinct)]:
        codes, labels = pd.factorize(texts[rows])
        places = np.argsort(reading_order(list(labels)))
        parts.append(rows[places[codes].argsort(kind="stable")])
    return frame.iloc[np.concatenate(parts)] if parts else frame


def _by_amount(texts: list[str]) -> list[float] | None:
    """`Less than 5` is 5 to 5, and so comes before `5 to 10` in any language."""
    amounts = {text: [_amount(*each) for each in _AMOUNT.findall(text)] for text in texts}
    bands = {text: (own[0], own[-1]) for text, own in amounts.items() if own}
    ends = [end for band in sorted(bands.values()) for end in band]
    is_ascending = all(low <= high for low, high in itertools.pairwise(ends))
    sizes = [len(own) for own in amounts.values()]
    if max(sizes, default=0) != 2 or sizes.count(0) > 1 or not is_ascending:
        return None
    # The one label without an amount, such as None, comes first.
    order = sorted(texts, key=lambda text: bands.get(text, (-math.inf, 0)))
    return [order.index(text) for text in texts]


def _amount(whole: str, decimals: str, thousands: str) -> float:
    digits = re.sub(r"\D", "", whole)
    return float(f"{digits}.{decimals or 0}") * (1000 if thousands else 1)


def _by_calendar(texts: list[str]) -> list[float] | None:
    for cycle in _CYCLES:
        names = [name.casefold() for name in cycle]
        if set(texts) <= set(names):
            return [names.index(text) for text in texts]
    return None


def _by_scale(texts: list[str]) -> list[float] | None:
    if (scale := find_scale(texts)) is None:
        return None
    return [math.inf if math.isnan(scale[text]) else scale[text] for text in texts]


def _by_middle(texts: list[str]) -> list[float] | None:
    """`Close, Medium, Far`. Which end is the lower is not known."""
    if len(texts) != 3 or len(_BETWEEN.intersection(texts)) != 1:
        return None
    ends = iter([0, 2])
    return [1 if text in _BETWEEN else next(ends) for text in texts]
