"""A finished job's files: as DataFrames, or written into a folder."""

import io
import json
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..shared.errors import UserError, did_you_mean

if TYPE_CHECKING:
    import pandas as pd

_FRAMES = "frames/"


class Results(Mapping[str, "pd.DataFrame"]):
    """The job's tables by name, as in `results["forecast"]`. A notebook shows its report."""

    def __init__(self, archive: bytes) -> None:
        self._zip = zipfile.ZipFile(io.BytesIO(archive))

    @cached_property
    def summary(self) -> dict[str, Any]:
        return json.loads(self.read("summary.json"))

    @property
    def files(self) -> list[str]:
        return [name for name in self._zip.namelist() if not name.startswith(_FRAMES)]

    def read(self, file: str) -> bytes:
        return self._zip.read(file)

    def save(self, folder: str | Path) -> Path:
        """Write every file into the folder, and return the report's path."""
        folder = Path(folder).expanduser()
        check_writable(folder)
        data = self.summary["spec"].get("data")
        for name in self.files:
            if data and (folder / name).resolve() == Path(data).resolve():
                raise UserError(f"{folder / name} is the job's own data; choose another folder")
        folder.mkdir(parents=True, exist_ok=True)
        self._remove_outdated(folder)
        for name in self.files:
            draft = folder / f".{name}.part"
            draft.write_bytes(self.read(name))
            draft.replace(folder / name)
        return folder / "report.html"

    def _remove_outdated(self, folder: Path) -> None:
        """An earlier run's model or table, left beside this run's, would pass for this run's."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            earlier = json.loads((folder / "summary.json").read_bytes())
            if earlier["kind"] == self.summary["kind"]:
                for path in folder.iterdir():
                    if path.name in earlier["files"] and path.name not in self.files:
                        path.unlink()

    def __getitem__(self, table: str) -> "pd.DataFrame":
        import pyarrow as pa

        if table not in list(self):
            raise KeyError(f"there is no table {table!r}{did_you_mean(str(table), self)}")
        return pa.ipc.open_stream(self.read(_FRAMES + table)).read_pandas()

    def __iter__(self) -> Iterator[str]:
        names = self._zip.namelist()
        return (name.removeprefix(_FRAMES) for name in names if name.startswith(_FRAMES))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"<Results of {self.summary['kind']} job {self.summary['id']}: {', '.join(self)}>"

    def _repr_html_(self) -> str:
        from html import escape

        page = escape(self.read("report.html").decode())
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:40rem;border:0"></iframe>'


def check_writable(folder: Path) -> None:
    """Refuse a folder that results could not go into, before any work is spent on them."""
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not existing.is_dir():
        raise UserError(f"cannot write results into {folder}: {existing} is not a folder")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise UserError(f"cannot write results into {folder}: permission denied")
