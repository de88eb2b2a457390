"""The files that a finished job gives its user, as one zip archive.

It is made in three steps: a draft, the tables' rows in stretches, and the archive of both. The last
unit of a job takes them all, unless the tables are so long that each step has a stage.
"""

import itertools
import json
import math
import platform
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...shared import VERSION
from ...shared.bundle import frame_to_arrow
from ...shared.specs.predict import MODEL_FILE
from ...shared.table.writing import MANY_TEXTS, write_csv
from ..kind import Results, Stage, Unit
from ..report.page import render
from ..report.workbook import (
    WORKBOOK_FILE,
    WorkbookPlan,
    join_workbook,
    plan_workbook,
    write_stretch,
)
from ..report.zipping import ZipMember, ZipPiece, as_it_is, write_zip
from .context import StoredContext

_LIBRARIES = ("numpy", "pandas", "scipy", "numba", "scikit-learn", "lightgbm", "torch")
_STRETCH_CELLS, _MOST_STRETCHES = 200_000, 64  # of a table
_BYTES_A_UNIT, _BYTES_A_CELL = 50 * 2**20, 110

Stretch = tuple[str, int, int]  # a table, and the start and stop of some of its rows


@dataclass(frozen=True)
class ArchiveDraft:
    """All but the rows of the CSV files and of the sheets."""

    # The Python client reads these, since a CSV file has no types and its labels are escaped.
    frames: dict[str, ZipPiece]
    shapes: dict[str, tuple[int, int]]
    files: dict[str, ZipPiece]
    workbook: WorkbookPlan


@dataclass(frozen=True)
class WrittenStretch:
    table: str
    csv: ZipPiece
    sheet: ZipPiece | None


def archive(job: StoredContext) -> list[bytes | memoryview]:
    if draft := next(job.results_of(draft_results), None):
        return _joined(draft, [each for unit in job.results_of(write_tables) for each in unit])
    draft, tables = _drafted(job)
    stretches = itertools.chain.from_iterable(_stretches(draft).values())
    return _joined(draft, _written(draft, tables, stretches))


def writing_stages(job: StoredContext, cells: int) -> Iterator[Stage]:
    """For tables that have about so many cells in all."""
    yield Stage("results", [Unit(draft_results, memory=_memory(cells))])
    draft = job.result_of(draft_results)
    tables = _stretches(draft).values()
    # The short tables share a unit.
    shares = [[own[0] for own in tables if len(own) == 1]]
    shares += [[stretch] for own in tables if len(own) > 1 for stretch in own]
    units = []
    for share in filter(None, shares):
        cells = sum((stop - start) * draft.shapes[name][1] for name, start, stop in share)
        units.append(Unit(write_tables, {"stretches": share}, memory=_memory(cells)))
    yield Stage("tables", units)


def _memory(cells: int) -> int:
    return _BYTES_A_UNIT + cells * _BYTES_A_CELL


def draft_results(job: StoredContext) -> ArchiveDraft:
    return _drafted(job)[0]


def write_tables(job: StoredContext, stretches: list[Stretch]) -> list[WrittenStretch]:
    draft, texts = job.result_of(draft_results), {pa.string(): pd.ArrowDtype(pa.string())}
    tables = {
        # Uncopied, since the unit has only some of a long table's rows to write.
        name: _read(draft.frames[name]).to_pandas(
            split_blocks=True, types_mapper=texts.get, use_threads=False
        )
        for name, _, _ in stretches
    }
    return _written(draft, tables, stretches)


def _drafted(job: StoredContext) -> tuple[ArchiveDraft, dict[str, pd.DataFrame]]:
    results = job.kind.finish(job)
    frames = {name: as_it_is(frame_to_arrow(table)) for name, table in results.tables.items()}
    tables = {name: _with_arrow_texts(results.tables[name], frames[name]) for name in frames}
    results = replace(results, tables=tables)
    files = {} if results.model is None else {MODEL_FILE: results.model}
    names = [*(f"{name}.csv" for name in tables), *files]
    summary = _plain({**_summarise(job, results), "files": names})
    # A file's name need not be valid Unicode.
    files["report.html"] = render(results.report, summary, type(job.spec)).encode(errors="replace")
    text = json.dumps(summary, indent=2, ensure_ascii=False) + "\n"
    files["summary.json"] = text.encode(errors="backslashreplace")
    draft = ArchiveDraft(
        frames,
        {name: table.shape for name, table in tables.items()},
        {name: as_it_is(content) for name, content in files.items()},
        plan_workbook(results, summary, type(job.spec)),
    )
    return draft, tables


def _stretches(draft: ArchiveDraft) -> dict[str, list[Stretch]]:
    found = {}
    for name, (rows, columns) in draft.shapes.items():
        count = max(min(math.ceil(rows * columns / _STRETCH_CELLS), _MOST_STRETCHES, rows), 1)
        found[name] = [(name, rows * n // count, rows * (n + 1) // count) for n in range(count)]
    return found


def _written(
    draft: ArchiveDraft, tables: dict[str, pd.DataFrame], stretches: Iterable[Stretch]
) -> list[WrittenStretch]:
    written = []
    for name, start, stop in stretches:
        table, plan = tables[name], draft.workbook.sheets.get(name)
        csv = memoryview(write_csv(table.iloc[start:stop]))
        if start:  # Only the first has the header.
            csv = csv[len(write_csv(table.iloc[:0])) :]
        sheet = write_stretch(plan, table, start, stop) if plan else None
        written.append(WrittenStretch(name, as_it_is(csv), sheet))
    return written


def _joined(draft: ArchiveDraft, written: list[WrittenStretch]) -> list[bytes | memoryview]:
    by_table = {name: [each for each in written if each.table == name] for name in draft.frames}
    sheets = {name: [each.sheet for each in own if each.sheet] for name, own in by_table.items()}
    files = {f"frames/{name}": [frame] for name, frame in draft.frames.items()}
    files |= {f"{name}.csv": [each.csv for each in own] for name, own in by_table.items()}
    files |= {name: [content] for name, content in draft.files.items()}
    files[WORKBOOK_FILE] = list(map(as_it_is, join_workbook(draft.workbook, sheets)))
    return write_zip([ZipMember(name, pieces) for name, pieces in files.items()])


def _read(frame: ZipPiece) -> pa.Table:
    return pa.ipc.open_stream(frame.data.data).read_all()


def _with_arrow_texts(frame: pd.DataFrame, packed: ZipPiece) -> pd.DataFrame:
    """So that a long table's texts are taken from Python once, and not for each file."""
    if len(frame) < MANY_TEXTS:
        return frame
    frame = frame.copy(deep=False)
    for place, column in enumerate(_read(packed).columns):
        if column.type == pa.string():
            frame.isetitem(place, pd.arrays.ArrowExtensionArray(column))
    return frame


def _summarise(job: StoredContext, results: Results) -> dict[str, Any]:
    return {
        "id": job.stored.id,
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
        "input_sha256": job.stored.record.input_hashes,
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
