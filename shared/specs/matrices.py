"""An option that is a matrix: a file's path, or the matrix itself as text of several lines."""

import csv
import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ValidationInfo

from .base import locate


def is_inline(matrix: str) -> bool:
    return "\n" in matrix


def _path_or_text(value: Any, info: ValidationInfo) -> Any:
    """A DataFrame, an array, rows, or a table of rows by name all become tab-separated text."""
    if isinstance(value, str) and is_inline(value):
        return value
    if isinstance(value, str | os.PathLike):
        return str(locate(Path(value), info))
    if hasattr(value, "to_csv"):
        # An index that only counts the rows names nothing.
        return value.to_csv(sep="\t", index=list(value.index) != list(range(len(value))))
    try:
        rows = _named_rows(value) if isinstance(value, Mapping) else [list(row) for row in value]
    except TypeError:
        raise ValueError("it must be a file, or the rows of a matrix") from None
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(rows)
    return text.getvalue() or "\n"


def _named_rows(table: Mapping[Any, Any]) -> list[list[Any]]:
    """Each row is a list, or a table by the other variable's name."""
    if not all(isinstance(row, Mapping) for row in table.values()):
        return [[name, *row] for name, row in table.items()]
    names = list(dict.fromkeys([*table, *(other for row in table.values() for other in row)]))
    rows = [[name, *(table.get(name, {}).get(other) for other in names)] for name in names]
    return [["", *names], *rows]


MatrixOption = Annotated[str, BeforeValidator(_path_or_text)]
