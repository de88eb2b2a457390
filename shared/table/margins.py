"""Drops what stands beside the table in a sheet: a block of totals, a legend, a few remarks."""

from itertools import takewhile

import numpy as np

from .cells import RawTable, TextCells, Wanted
from .header import count_named
from .totals import mentions_a_total

_TALLEST = 50  # rows, and at most half of the table's


def drop_side_blocks(raw: RawTable, wanted: Wanted) -> None:
    """A short block at either edge, set off by an empty column or labelled as totals.

    One with a column that the job names is data.
    """
    named = [name for name in (*wanted.named, *wanted.text) if name != "*"]
    for is_right in (True, False):
        block = _side_block(raw, is_right=is_right)
        filled = [place for place in block if not raw.columns[place].blank().all()]
        if not filled or count_named([raw.names[place] for place in block], named):
            continue
        first, last = min(filled) + 1, max(filled) + 1
        where = f"column {first}" if first == last else f"columns {first} to {last}"
        raw.notes.append(f"Skipped a few cells that stand beside the table, in {where}.")
        kept = [place for place in range(len(raw.names)) if place not in block]
        raw.names, raw.columns = [raw.names[i] for i in kept], [raw.columns[i] for i in kept]


def _side_block(raw: RawTable, *, is_right: bool) -> list[int]:
    places = range(len(raw.columns))
    inwards = reversed(places) if is_right else places
    tallest = min(_TALLEST, len(raw.columns[0]) / 2)

    def is_short(place: int) -> bool:
        rows = np.flatnonzero(~raw.columns[place].blank())
        return not rows.size or rows[-1] - rows[0] < tallest

    def begins_block(place: int) -> bool:
        cells = raw.columns[place]
        if cells.blank().all():
            return not raw.names[place]
        texts = list(filter(None, cells.texts)) if isinstance(cells, TextCells) else []
        return is_right and sum(map(mentions_a_total, texts)) > len(texts) / 2

    short = list(takewhile(is_short, inwards))
    if len(short) == len(places):
        return []
    return short[
        : max((at + 1 for at, place in enumerate(short) if begins_block(place)), default=0)
    ]
