"""Turns batches of Arrow text or numbers into compact cells, without holding the whole file."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from . import limits
from .cells import Cells, NumberCells, TextCells, code_type
from .labels import means_no_number, tidy
from .serials import other_than_serials, pc

_SLAB_BATCHES = 8
# Splitting rows is serial, and more threads than this only wait for it.
_MOST_THREADS = 3
_SAMPLE_ROWS = 4096
_FEW_VALUES = 256
# A number whose mark cannot be one of thousands.
_PLAIN_DECIMAL = re.compile(r" *-?(?:0[.,]\d+|\d+[.,](?:\d\d?|\d{4,})|\d{4,}[.,]\d+) *")
_NUMERAL = r"^[-+]?[0-9.]*[0-9][0-9.eE+-]*$"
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
        texts, worded = merged.dictionary.to_pylist(), other_than_serials(merged.dictionary)
        raw = [texts[place] or "" for place in worded]
        for place, text in zip(worded, raw, strict=True):
            # Exports write ="007" to keep a spreadsheet from dropping the zeros.
            is_formula = text.startswith('="') and text.endswith('"')
            texts[place] = tidy(text[2:-1] if is_formula else text)
        renumber = to_numpy(merged.indices, np.int32, null=0).astype(code_type(len(texts)))
        starts = np.cumsum([0, *map(len, self._dictionaries)])
        parts = [
            renumber[start:].take(slab) for start, slab in zip(starts, self._slabs, strict=False)
        ]
        self._slabs.clear()
        multiline = [text for text in raw if "\n" in text or "\r" in text]
        return TextCells(np.concatenate(parts), texts, multiline, worded)


class NumberGatherer:
    """Parses a column of plain numbers in Arrow, and gives up at the first cell in doubt."""

    def __init__(self, decimal_mark: str | None, *, exact: bool) -> None:
        self._decimal_mark = decimal_mark
        self._exact = exact
        self._slabs: list[np.ndarray] | None = []
        self._compacted = 0

    def add(self, strings: pa.Array, *, narrow: bool = False) -> None:
        if self._slabs is None:
            return
        values = _parse_plain(strings, self._decimal_mark)
        if values is None:
            self._slabs = None
            return
        self._slabs.append(values)
        if narrow and not self._exact:
            self._slabs[self._compacted :] = map(compact, self._slabs[self._compacted :])
            self._compacted = len(self._slabs)

    def finish(self) -> NumberCells | None:
        slabs, self._slabs = self._slabs, None
        return None if slabs is None else NumberCells(np.concatenate(slabs), self._decimal_mark)


def _parse_plain(strings: pa.Array, decimal_mark: str | None) -> np.ndarray | None:
    """The numbers, if every cell is one with this decimal mark and no other mark, or is missing."""
    if strings.null_count == len(strings):
        return np.full(len(strings), np.nan)
    validity, offset_buffer, data_buffer = strings.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32)[strings.offset :][: len(strings) + 1]
    data = np.frombuffer(data_buffer, np.uint8)[: offsets[-1]]
    if data.min(initial=255) == ord(" "):
        trimmed = pc.ascii_trim_whitespace(strings)
        if not trimmed.equals(strings):
            return _parse_plain(trimmed, decimal_mark)
    # Unless a cell has shown the point to be decimal, `1.234` may be a thousand and more.
    if decimal_mark != "point" and (data == ord(".")).any():
        return None
    if decimal_mark is None and (data[offsets[:-1][np.diff(offsets) > 1]] == ord("0")).any():
        return None
    if decimal_mark == "comma":
        pointed = pa.py_buffer(np.where(data == ord(","), np.uint8(ord(".")), data))
        buffers = [validity, offset_buffer, pointed]
        strings = pa.Array.from_buffers(strings.type, len(strings), buffers, offset=strings.offset)
    values = _cast(strings)
    if values is None:
        numerals = pc.match_substring_regex(strings, _NUMERAL)
        words = pc.unique(strings.filter(pc.invert(numerals)))
        if len(words) > 20 or not all(means_no_number(tidy(word)) for word in words.to_pylist()):
            return None
        values = _cast(pc.if_else(numerals, strings, pa.nulls(len(strings), strings.type)))
    if values is None:
        return None
    largest = np.fmax.reduce(np.abs(values), initial=0)
    return values if largest < (np.inf if decimal_mark else LONGEST_NUMBER) else None


def _cast(strings: pa.Array) -> np.ndarray | None:
    try:
        return to_numpy(pc.cast(strings, pa.float64()), np.float64, null=np.nan)
    except pa.ArrowInvalid:
        return None


def _choose_gatherer(strings: pa.Array, *, exact: bool) -> TextGatherer | NumberGatherer:
    """Few distinct values are smaller and quicker as codes; many are quicker parsed at once."""
    rows = np.arange(0, len(strings), len(strings) // _SAMPLE_ROWS + 1, dtype=np.int64)
    spread = strings.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows)]))
    sample = pc.unique(spread).drop_null()
    if len(sample) > _FEW_VALUES:
        proof = next(filter(_PLAIN_DECIMAL.fullmatch, sample[:_FEW_VALUES].to_pylist()), None)
        decimal_mark = proof and ("comma" if "," in proof else "point")
        if _parse_plain(sample, decimal_mark) is not None:
            return NumberGatherer(decimal_mark, exact=exact)
    return TextGatherer()


def _slabs(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Batches joined until the cost of a call for each column no longer shows."""
    filled = (batch for batch in batches if batch.num_rows)
    while slab := list(islice(filled, _SLAB_BATCHES)):
        yield pa.Table.from_batches(slab)


def gather(
    batches: Iterator[pa.RecordBatch], *, as_text: Sequence[bool], exact: Sequence[bool]
) -> list[Cells | None]:
    """Cells for each column of strings; None for one that has to be read again as text."""
    width = len(as_text)
    gatherers: dict[int, TextGatherer | NumberGatherer] = {}

    def add(slab: pa.Table, indices: range, *, narrow: bool) -> None:
        for index in indices:
            strings = slab.column(index).combine_chunks()
            if index not in gatherers:
                gatherers[index] = (
                    TextGatherer()
                    if as_text[index]
                    else _choose_gatherer(strings, exact=exact[index])
                )
            gatherers[index].add(strings, narrow=narrow)

    rows = 0
    threads = min(pa.cpu_count(), _MOST_THREADS)
    # One slab is coded while the next is split.
    with ThreadPoolExecutor(threads) as pool:
        coding: list[Future[None]] = []
        for slab in _slabs(batches):
            rows += slab.num_rows
            limits.check_shape(rows, width)
            narrow = rows * width > limits.COMPACT_CELLS
            for future in coding:
                future.result()
            coding = [
                pool.submit(add, slab, range(first, width, threads), narrow=narrow)
                for first in range(threads)
            ]
        for future in coding:
            future.result()
    return [gatherers[index].finish() if rows else TextCells.of([]) for index in range(width)]
