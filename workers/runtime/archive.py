"""The files that a finished job gives its user, as one zip archive."""

import io
import json
import math
import platform
import sys
import zipfile
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from ...shared import VERSION
from ...shared.bundle import frame_to_arrow
from ...shared.specs.predict import MODEL_FILE
from ...shared.store import StoredJob
from ...shared.table.writing import write_csv
from ..kind import Results
from ..report.page import render
from ..report.workbook import WORKBOOK_FILE, write_workbook
from .context import StoredContext

_LIBRARIES = ("numpy", "pandas", "scipy", "numba", "scikit-learn", "lightgbm", "torch")


def archive(stored: StoredJob, job: StoredContext, results: Results) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zipped:
        for name, content in _files(stored, job, results):
            zipped.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


def _files(stored: StoredJob, job: StoredContext, results: Results) -> Iterator[tuple[str, bytes]]:
    """One at a time, so that a large table is not held in every form at once."""
    names = [f"{name}.csv" for name in results.tables]
    yield from zip(names, map(write_csv, results.tables.values()), strict=True)
    if results.model is not None:
        names.append(MODEL_FILE)
        yield MODEL_FILE, results.model
    summary = _plain({**_summarise(stored, job, results), "files": names})
    # A file's name need not be valid Unicode.
    yield "report.html", render(results.report, summary, type(job.spec)).encode(errors="replace")
    yield WORKBOOK_FILE, write_workbook(results, summary, type(job.spec))
    # The Python client reads these, since a CSV file has no types and its labels are escaped.
    for name, table in results.tables.items():
        yield f"frames/{name}", frame_to_arrow(table)
    text = json.dumps(summary, indent=2, ensure_ascii=False) + "\n"
    yield "summary.json", text.encode(errors="backslashreplace")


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
