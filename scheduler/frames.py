"""The Python client's DataFrames, as private files that a spec can name."""

import os
import re
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..shared.errors import UserError
from ..shared.scratch import scratch_folder

if TYPE_CHECKING:
    import pandas as pd
    from sqlalchemy import URL, Engine

    Data = pd.DataFrame | Mapping[Any, pd.DataFrame] | str | Path | URL | Engine


class Frames(ExitStack):
    """Gives each frame a path at once, and writes them only when the options have been checked."""

    def __init__(self) -> None:
        super().__init__()
        self._frames: dict[Path, Any] = {}

    def data(self, data: Any) -> Any:
        if type(data).__module__.startswith("sqlalchemy."):
            return _url_text(data)
        return self.table(data, "DataFrame")

    def joins(self, joins: Any) -> list[Any]:
        if isinstance(joins, Mapping):
            return [self.table(table, _file_name(name)) for name, table in joins.items()]
        tables = joins if isinstance(joins, list | tuple) else [joins]
        return [self.table(table, f"join{number}") for number, table in enumerate(tables, 1)]

    def write(self) -> None:
        for path, frame in self._frames.items():
            from ..shared.table.writing import write_frame

            path.parent.mkdir(parents=True, exist_ok=True)
            write_frame(frame, path)

    @cached_property
    def _folder(self) -> Path:
        return self.enter_context(scratch_folder())

    def table(self, table: Any, name: str) -> Any:
        if isinstance(table, str | os.PathLike):
            return table
        if not isinstance(table, Mapping):
            return self._add(self._folder / name, table)
        if not table:
            raise UserError("the dict of snapshots is empty")
        for date, frame in table.items():
            self._add(self._folder / name / f"{_file_name(date)}.parquet", frame)
        return self._folder / name

    def _add(self, path: Path, frame: Any) -> Path:
        if path in self._frames:
            raise UserError(f"two DataFrames are called {path.stem!r}; give each its own key")
        self._frames[path] = frame
        return path


def _file_name(key: Any) -> str:
    """A timestamp goes by its day."""
    text = key.strftime("%Y-%m-%d") if hasattr(key, "isoformat") else str(key)
    return re.sub(r"^[.~]|[/\\\0]", "-", text) or "-"


def _url_text(source: Any) -> str:
    """From a URL, an engine or a connection. Muster makes a connection of its own."""
    url = source.engine.url if hasattr(source, "engine") else source
    if not hasattr(url, "render_as_string"):
        raise UserError(f"data cannot be a {type(source).__name__}; give the engine or its URL")
    return url.render_as_string(hide_password=False)
