"""A finished job's files and tables."""

import io
import json
import zipfile
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..shared.errors import did_you_mean
from .out_folder import check_writable, write_results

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
        """Write every file into the folder, or none, and return the report's path."""
        folder = Path(folder).expanduser()
        check_writable(folder)
        write_results(folder, {name: self.read(name) for name in self.files}, self.summary)
        return folder / "report.html"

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

        # Without a base, the report's links to its own sections would load the notebook's page.
        page = self.read("report.html").decode()
        page = escape(page.replace("<head>", '<head><base href="about:srcdoc">', 1))
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:40rem;border:0"></iframe>'
