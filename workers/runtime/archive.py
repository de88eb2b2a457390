"""The files that a finished job gives its user, as one zip archive."""

import json
import math
import platform
import sys
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...shared import VERSION
from ...shared.bundle import frame_to_arrow
from ...shared.specs.predict import MODEL_FILE
from ...shared.store import StoredJob
from ...shared.table.writing import MANY_TEXTS, write_csv
from ..kind import Results
from ..report.page import render
from ..report.workbook import WORKBOOK_FILE, write_workbook
from .context import StoredContext

_LIBRARIES = ("numpy", "pandas", "scipy", "numba", "scikit-learn", "lightgbm", "torch")


class _Pieces(list[bytes]):
    """A file that keeps what it is given uncopied."""

    def write(self, piece: bytes, /) -> int:
        self.append(piece)
        return len(piece)

    def flush(self) -> None: ...

    def close(self) -> None: ...


def archive(stored: StoredJob, job: StoredContext, results: Results) -> list[bytes]:
    pieces = _Pieces()
    with zipfile.ZipFile(pieces, "w") as zipped:
        for name, content in _files(stored, job, results):
            zipped.writestr(zipfile.ZipInfo(name), content)
    return pieces


def _files(stored: StoredJob, job: StoredContext, results: Results) -> Iterator[tuple[str, bytes]]:
    tables = {}
    for name, frame in results.tables.items():
        # The Python client reads these, since a CSV file has no types and its labels are escaped.
        yield f"frames/{name}", (packed := frame_to_arrow(frame))
        tables[name] = _with_arrow_texts(frame, packed)
    results = replace(results, tables=tables)
    names = [f"{name}.csv" for name in tables]
    yield from zip(names, map(write_csv, tables.values()), strict=True)
    if results.model is not None:
        names.append(MODEL_FILE)
        yield MODEL_FILE, results.model
    summary = _plain({**_summarise(stored, job, results), "files": names})
    # A file's name need not be valid Unicode.
    yield "report.html", render(results.report, summary, type(job.spec)).encode(errors="replace")
    yield WORKBOOK_FILE, write_workbook(results, summary, type(job.spec))
    text = json.dumps(summary, indent=2, ensure_ascii=False) + "\n"
    yield "summary.json", text.encode(errors="backslashreplace")


def _with_arrow_texts(frame: pd.DataFrame, packed: bytes) -> pd.DataFrame:
    """So that a long table's texts are taken from Python once, and not for each file."""
    if len(frame) < MANY_TEXTS:
        return frame
    frame = frame.copy(deep=False)
    for place, column in enumerate(pa.ipc.open_stream(packed).read_all().columns):
        if column.type == pa.string():
            frame.isetitem(place, pd.arrays.ArrowExtensionArray(column))
    return frame


def _summarise(stored: StoredJob, job: StoredContext, results: Results) -> dict[str, Any]:
    return {
        "id": stored.id,
        "kind": job.spec.kind,
        "headline": results.report.headline,
        "answer": results.report.answer,
        "trust": results.report.trust,
        "method": results.report.method,
        **results.figures,
        "left_out": job.preparation.left_out,
        "notes": job.preparation.notes,
        "reading": job.preparation.reading,
        "spec": job.spec.model_dump(mode="json"),
        "input_sha256": stored.record.input_hashes,
        "versions": _versions(),
    }


@cache
def _versions() -> dict[str, str]:
    from importlib.metadata import version

    libraries = {name: version(name) for name in _LIBRARIES}
    python = sys.version.split()[0]
    return {"muster": VERSION, "python": python, "processor": platform.machine(), **libraries}


def _plain(value: Any) -> Any:
    """Strict JSON: NumPy values as Python's, and null for what is not a finite number."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
