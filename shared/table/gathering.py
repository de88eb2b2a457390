"""Turns batches of Arrow text or numbers into compact cells, without holding the whole file."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute

from . import limits
from .cells import Cells, NumberCells, TextCells, code_type
from .labels import tidy

# Its functions are generated on import, so a type checker cannot see them.
pc: Any = pyarrow.compute

_SLAB_CELLS = 12_000_000
_SAMPLE_ROWS = 512
_FEW_VALUES = 128
_PLAIN_DECIMAL = re.compile(r"-?(?:0\.\d+|\d+\.(?:\d\d?|\d{4,})|\d{4,}\.\d+)")
_NULL_WORD = r"^(?:NA|N/A|#N/A|NULL|null)$"
# Whole numbers this large are ids, which a float could merge.
LONGEST_NUMBER = 1e15


def to_numpy(array: pa.Array, dtype: Any, *, null: float) -> np.ndarray:
    """As `Array.to_numpy`, which would spend a fifth of a second importing pandas."""
    if not len(array):
        return np.empty(0, dtype)
    validity, data = array.buffers()[:2]
    stop = array.offset + len(array)
    values = np.frombuffer(data, dtype, stop)[array.offset :]
    if not array.null_count:
        return values
    valid = np.unpackbits(np.frombuffer(validity, np.uint8), count=stop, bitorder="little")
    return np.where(valid[array.offset :].view(bool), values, null)


def compact(values: np.ndarray) -> np.ndarray:
    """The values in 32 bits, unless they are whole numbers that would change, or out of range."""
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32)
    largest = np.fmax.reduce(np.abs(narrow), initial=0)
    if 1e-30 < largest < 1 << 24 or largest == 0 == np.fmax.reduce(np.abs(values), initial=0):
        return narrow
    fractional = (values % 1 > 0).any()
    return narrow if fractional and 1e-30 < largest < np.inf else values


class TextGatherer:
    """Codes a column of Arrow strings, a slab at a time."""

    def __init__(self) -> None:
        self._slabs: list[np.ndarray] = []
        self._dictionaries: list[pa.Array] = []

    def add(self, strings: pa.Array, *, narrow: bool = False) -> None:
        coded = pc.dictionary_encode(strings, null_encoding="encode")
        codes = to_numpy(coded.indices, np.int32, null=0)
        self._slabs.append(codes.astype(code_type(len(coded.dictionary))))
        self._dictionaries.append(coded.dictionary)

    def finish(self) -> TextCells:
        merged = pc.dictionary_encode(pa.concat_arrays(self._dictionaries), null_encoding="encode")
        raw = [text or "" for text in merged.dictionary.to_pylist()]
        texts = [tidy(text) for text in raw]
        renumber = to_numpy(merged.indices, np.int32, null=0).astype(code_type(len(texts)))
        starts = np.cumsum([0, *map(len, self._dictionaries)])
        parts = [
            renumber[start:].take(slab) for start, slab in zip(starts, self._slabs, strict=False)
        ]
        self._slabs.clear()
        return TextCells(np.concatenate(parts), texts, [t for t in raw if "\n" in t or "\r" in t])


class NumberGatherer:
    """Parses a column of plain numbers in Arrow, and gives up at the first cell in doubt."""

    def __init__(self, *, shows_point: bool, exact: bool) -> None:
        self._shows_point = shows_point
        self._exact = exact
        self._slabs: list[np.ndarray] | None = []

    def add(self, strings: pa.Array, *, narrow: bool = False) -> None:
        if self._slabs is None:
            return
        values = self._parse(strings)
        if values is None:
            self._slabs = None
            return
        self._slabs.append(values)
        if narrow and not self._exact:
            self._slabs = [s if s.dtype == np.float32 else compact(s) for s in self._slabs]

    def finish(self) -> NumberCells | None:
        slabs, self._slabs = self._slabs, None
        return None if slabs is None else NumberCells(np.concatenate(slabs), self._shows_point)

    def _parse(self, strings: pa.Array) -> np.ndarray | None:
        if strings.null_count == len(strings):
            return np.full(len(strings), np.nan)
        _, offset_buffer, data_buffer = strings.buffers()
        offsets = np.frombuffer(offset_buffer, np.int32)[strings.offset :][: len(strings) + 1]
        data = np.frombuffer(data_buffer, np.uint8)[: offsets[-1]]
        # Without a cell that shows the point to be decimal, `1.234` may be a thousand and more.
        if not self._shows_point and ((data == ord(".")).any() or _zero_padded(data, offsets)):
            return None
        if len(data) and data.max() > ord("9"):
            words = pc.match_substring_regex(strings, _NULL_WORD)
            strings = pc.if_else(words, pa.nulls(len(strings), pa.string()), strings)
        try:
            values = to_numpy(pc.cast(strings, pa.float64()), np.float64, null=np.nan)
        except pa.ArrowInvalid:
            return None
        largest = np.fmax.reduce(np.abs(values), initial=0)
        return values if largest < (np.inf if self._shows_point else LONGEST_NUMBER) else None


def _zero_padded(data: np.ndarray, offsets: np.ndarray) -> bool:
    return bool((data[offsets[:-1][np.diff(offsets) > 1]] == ord("0")).any())


def _choose_gatherer(strings: pa.Array, *, exact: bool) -> TextGatherer | NumberGatherer:
    """Few distinct values are smaller and quicker as codes; many are quicker parsed at once."""
    sample = pc.unique(strings.drop_null()[:_SAMPLE_ROWS])
    if len(sample) > _FEW_VALUES:
        shows_point = any(map(_PLAIN_DECIMAL.fullmatch, sample.to_pylist()))
        if NumberGatherer(shows_point=shows_point, exact=exact)._parse(sample) is not None:
            return NumberGatherer(shows_point=shows_point, exact=exact)
    return TextGatherer()


def _slabs(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Batches joined until the cost of a call for each column no longer shows."""
    pending: list[pa.RecordBatch] = []
    for batch in batches:
        if batch.num_rows:
            pending.append(batch)
        if sum(part.num_rows for part in pending) * batch.num_columns >= _SLAB_CELLS:
            yield pa.Table.from_batches(pending)
            pending = []
    if pending:
        yield pa.Table.from_batches(pending)


def gather(
    batches: Iterable[pa.RecordBatch], *, as_text: Sequence[bool], exact: Sequence[bool]
) -> list[Cells | None]:
    """Cells for each column of strings; None for one that has to be read again as text."""
    gatherers: list[TextGatherer | NumberGatherer] = []

    def add(slab: pa.Table, *, narrow: bool) -> None:
        for index, column in enumerate(slab.columns):
            strings = column.combine_chunks()
            if index == len(gatherers):
                gatherers.append(
                    TextGatherer()
                    if as_text[index]
                    else _choose_gatherer(strings, exact=exact[index])
                )
            gatherers[index].add(strings, narrow=narrow)

    rows = 0
    # One slab is coded while the next is split.
    with ThreadPoolExecutor(1) as pool:
        coding: deque[Future[None]] = deque()
        for slab in _slabs(batches):
            rows += slab.num_rows
            limits.check_shape(rows, len(as_text))
            if coding:
                coding.popleft().result()
            coding.append(pool.submit(add, slab, narrow=rows * len(as_text) > limits.COMPACT_CELLS))
        for future in coding:
            future.result()
    return [gatherer.finish() for gatherer in gatherers] or [TextCells.of([]) for _ in as_text]
