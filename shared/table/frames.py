"""Reads typed tables: Parquet files and pandas frames."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from ..errors import UserError
from . import limits
from .cells import Cells, NumberCells, RawTable, TextCells, Wanted
from .gathering import LONGEST_NUMBER, TextGatherer, compact, to_numpy
from .labels import tidy

if TYPE_CHECKING:
    import pandas as pd
    from pyarrow.parquet import ParquetFile

_CELLS_AT_ONCE = 10**6  # Each read has its set-up, and all at once would double the memory.


def typed_cells(name: str, column: pa.ChunkedArray | pa.Array, *, narrow: bool) -> Cells:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    kind = column.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        array = _whole(column.cast(pa.float64(), safe=False))
        values = to_numpy(array, np.float64, null=np.nan)
        largest = np.fmax.reduce(np.abs(values), initial=0)
        if largest < (LONGEST_NUMBER if pa.types.is_integer(kind) else np.inf):
            return NumberCells(compact(values) if narrow else values)
    elif pa.types.is_decimal(kind) and kind.scale > 0:
        return typed_cells(name, column.cast(pa.string()).cast(pa.float64()), narrow=narrow)
    elif pa.types.is_timestamp(kind):
        if kind.tz:  # On Windows, Arrow may have no database of time zones.
            column = pa.array(column.to_pandas().dt.tz_localize(None))
        column = column.cast(pa.date32(), safe=False)
    elif pa.types.is_duration(kind):
        ticks_a_day = np.timedelta64(1, "D") / np.timedelta64(1, kind.unit)
        ticks = _whole(column.cast(pa.int64()).cast(pa.float64(), safe=False))
        return NumberCells(to_numpy(ticks, np.float64, null=np.nan) / ticks_a_day)
    elif isinstance(kind, pa.BaseExtensionType):
        # A pandas period is stored as a count, which its type turns back into `2020Q3`.
        return _series_text(pa.table({name: column}).to_pandas()[name])
    try:
        strings = _whole(column.cast(pa.large_string()))
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return TextCells.of("" if value is None else str(value) for value in column.to_pylist())
    gatherer = TextGatherer()
    gatherer.add(strings)
    return gatherer.finish()


def _whole(column: pa.ChunkedArray | pa.Array) -> pa.Array:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def _series_text(series: "pd.Series") -> TextCells:
    cells = zip(series, series.isna(), strict=True)
    return TextCells.of("" if missing else str(value) for value, missing in cells)


def read_parquet(path: Path, wanted: Wanted) -> RawTable:
    import pyarrow.parquet as parquet

    try:
        # In nanoseconds, the old INT96 times would overflow at 9999-12-31.
        open_file = partial(parquet.ParquetFile, path, coerce_int96_timestamp_unit="ms")
        file = open_file()
        if b"pandas.period" in file.schema_arrow.serialize().to_pybytes():
            _register_pandas_types()
            file = open_file()
        stored = file.schema_arrow.names
        rows = file.metadata.num_rows
        limits.check_shape(rows, len(stored))
        groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
        if sum(group.total_byte_size for group in groups) > limits.MAX_TEXT_BYTES:
            raise UserError(f"it holds more than the limit of {limits.MAX_TEXT_BYTES >> 30} GiB")
        # What pandas calls an index that has no name.
        stored = [name for name in dict.fromkeys(stored) if not name.startswith("__index_level_")]
        large = rows * len(stored) > limits.COMPACT_CELLS
        exact = wanted.mask([*wanted.exact, *wanted.text], stored)
        raw = RawTable([], [], ["Read as Parquet."], "point")
        columns = _stored_columns(file, stored, at_once=1 + _CELLS_AT_ONCE // max(rows, 1))
        is_exact = dict(zip(stored, exact, strict=True))
        for name, column in columns:
            raw.names.append(tidy(name))
            raw.columns.append(typed_cells(name, column, narrow=large and not is_exact[name]))
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"it is a damaged Parquet file: {str(error).splitlines()[0]}") from None
    return raw


def _stored_columns(
    file: "ParquetFile", names: list[str], at_once: int
) -> Iterator[tuple[str, pa.ChunkedArray]]:
    for start in range(0, len(names), at_once):
        some = names[start : start + at_once]
        part = file.read(some, use_threads=False)
        schema = part.schema
        for name in some:
            for index in schema.get_all_field_indices(name):
                yield name, part.column(index)


def _register_pandas_types() -> None:
    import pandas as pd

    pa.array(pd.PeriodIndex([], freq="M"))


def read_frame(frame: "pd.DataFrame") -> RawTable:
    limits.check_shape(*frame.shape)
    raw = RawTable([], [], [], "point")
    for name, series in frame.items():
        raw.names.append(tidy(str(name)))
        try:
            raw.columns.append(
                typed_cells(str(name), pa.array(series, from_pandas=True), narrow=False)
            )
        except (pa.ArrowException, OverflowError):
            raw.columns.append(_series_text(series))
    return raw
