"""DataFrames out: as CSV that is repeatable and safe in a spreadsheet, and as a job's input."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import UserError
from .serials import pc

_FORMULA = re.compile(r"\s*[-+=@＝＋－＠]|[\t\r]")
_NUMBER = re.compile(r"[-+](?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
# Also the separators of other locales, whose spreadsheets would start a new cell there.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_BATCH_ROWS = 65_536
MANY_TEXTS = 200  # from which Arrow is the quicker
_MANY_NUMBERS = 2000
_LEAST_PLAIN = 1e-6  # A smaller number is written with an exponent.


def _field(text: str) -> str:
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _fields(texts: pa.Array) -> pa.Array:
    """`_field` of each. Only those that start with no letter or digit can be formulas."""
    escaped = pc.replace_substring(texts, '"', '""') if b'"' in bytes(end_to_end(texts)) else texts
    quoted = pc.binary_join_element_wise('"', escaped, '"', "")
    fields = pc.if_else(pc.match_substring_regex(texts, _NEEDS_QUOTES.pattern), quoted, texts)
    is_doubtful = pc.invert(pc.utf8_is_alnum(pc.utf8_slice_codeunits(texts, 0, 1)))
    doubtful = pa.array(map(_field, texts.filter(is_doubtful).to_pylist()), pa.string())
    return pc.replace_with_mask(fields, is_doubtful, doubtful) if len(doubtful) else fields


def end_to_end(texts: pa.Array) -> pa.Buffer:
    """The bytes of an array of texts, uncopied."""
    _, offsets, characters = texts.buffers()
    ends = np.frombuffer(offsets, np.int32)[texts.offset :]
    return characters[ends[0] : ends[len(texts)]]


def _cell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        return pa.scalar(value).cast(pa.string()).as_py()
    return _field(str(value))


def arrow_numbers(series: pd.Series) -> pa.Array:
    """With nulls for NaN. Arrow takes several times as long to find the array in a Series."""
    is_plain = isinstance(series.dtype, np.dtype)
    return pa.array(series.to_numpy() if is_plain else series, from_pandas=True)


def arrow_texts(texts: pd.Series | list[str]) -> pa.Array:
    found = pa.array(texts, pa.string(), from_pandas=True)
    return found.combine_chunks() if isinstance(found, pa.ChunkedArray) else found


def number_texts(numbers: pa.Array) -> pa.Array:
    """As a cast to text. A forecast's rounded chances are looked up, which is thrice as quick."""
    if numbers.type != pa.float64() or len(numbers) < _MANY_NUMBERS:
        return numbers.cast(pa.string())
    values = numbers.to_numpy(zero_copy_only=False)
    is_plain = ((values >= _LEAST_PLAIN) & (values < 10)) | (values.view(np.int64) == 0)  # not -0
    if not is_plain.all() or ((units := np.rint(values * 1e7)) / 1e7 != values).any():
        return numbers.cast(pa.string())
    whole, rest = np.divmod(units.astype(np.uint32), np.uint32(10_000_000))
    head, tail = np.divmod(rest, np.uint32(10_000))
    heads, tails = _digits()
    padded = np.empty(len(values), "u1,u4,u4")
    padded["f0"], padded["f1"], padded["f2"] = whole + ord("0"), heads.take(head), tails.take(tail)
    buffers = [None, pa.py_buffer(padded)]
    texts = pa.Array.from_buffers(pa.binary(padded.itemsize), len(padded), buffers)
    texts = pc.ascii_rtrim(texts.cast(pa.binary()).view(pa.string()), "0.")
    return texts if values.all() else pc.if_else(values == 0, "0", texts)


@cache
def _digits() -> tuple[np.ndarray, np.ndarray]:
    """.000 to .999, and 0000 to 9999, each as one word."""
    heads = b"".join(b".%03d" % number for number in range(1000))
    tails = b"".join(b"%04d" % number for number in range(10_000))
    return np.frombuffer(heads, np.uint32), np.frombuffer(tails, np.uint32)


def _strings(series: pd.Series) -> pa.Array:
    if pd.api.types.is_datetime64_any_dtype(series.dtype):
        times = series.dropna()
        series = series.dt.date if (times == times.dt.normalize()).all() else series
    elif pd.api.types.is_numeric_dtype(series.dtype):
        return number_texts(arrow_numbers(series))
    if series.dtype == object and pd.api.types.infer_dtype(series) != "string":
        # Coding would take True, 1 and 1.0 for one value.
        cells = zip(series, series.isna(), strict=True)
        return pa.array(["" if missing else _cell(value) for value, missing in cells], pa.string())
    if len(series) >= MANY_TEXTS and pd.api.types.infer_dtype(series) == "string":
        return _fields(arrow_texts(series).fill_null(""))
    codes, values = pd.factorize(series)
    texts = pa.array([*map(_cell, values), ""], pa.string())
    return texts.take(np.where(codes < 0, len(values), codes))


def write_csv(frame: pd.DataFrame) -> bytes:
    """The frame, without its index, as UTF-8 with line feeds.

    Numbers are the shortest text that reads back the same, NaN is empty, and booleans are true and
    false. Text that a spreadsheet would take for a formula gets a leading apostrophe.
    """
    header = ",".join(_field(str(name)) for name in frame.columns)
    parts: list[bytes | pa.Buffer] = [header.encode() + b"\n"]
    for start in range(0, len(frame) if len(frame.columns) else 0, _BATCH_ROWS):
        columns = [
            _strings(series) for _, series in frame.iloc[start : start + _BATCH_ROWS].items()
        ]
        last = columns.pop().fill_null("")
        if not columns:  # A row of one empty cell must not look like a blank line.
            last = pc.if_else(pc.equal(last, ""), '""', last)
        last = pc.binary_join_element_wise(last, "", "\n")
        lines = pc.binary_join_element_wise(*columns, last, ",", null_handling="replace")
        parts.append(end_to_end(lines))
    return b"".join(parts)


def frame_of(rows: list, names: str) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=pd.Index(names.split()))


def write_frame(frame: pd.DataFrame, path: Path) -> None:
    """Save as Parquet. A named index becomes columns, and mixed columns go as text to be read."""
    if not isinstance(frame, pd.DataFrame):
        raise UserError(f"data must be a pandas DataFrame or a path, not {type(frame).__name__}")
    named_levels = [name for name in frame.index.names if name not in (None, *frame.columns)]
    frame = (frame.reset_index(named_levels) if named_levels else frame).rename(columns=str)
    if len(repeated := frame.columns[frame.columns.duplicated()]):
        raise UserError(f"the DataFrame has two columns called {repeated[0]!r}")
    as_text = {name: "string" for name, column in frame.items() if _needs_text(column)}
    try:
        frame.astype(as_text).to_parquet(path, index=False, compression=None)
    except (TypeError, ValueError, OverflowError, NotImplementedError) as error:
        raise UserError(f"Parquet cannot hold the DataFrame: {error.args[-1]}") from None


def _needs_text(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _needs_text(pd.Series(column.cat.categories))
    return pd.api.types.infer_dtype(column) in ("mixed", "mixed-integer", "period", "interval")
