"""The process that reads dropped files: a request a line on standard input, and its reply out.

A file may take minutes or all memory to read, and neither may befall a scheduler.
"""

import json
import math
import os
import pkgutil
import queue
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...shared.entry_points import WRITE_EXAMPLE
from ...shared.errors import MusterError, UserError
from ...shared.questions import asking
from ...shared.specs import spec_class
from ...shared.specs.parsing import parse_spec, read_job_file
from ...shared.specs.reading import ReadOptions
from ...shared.specs.sources import TableSet
from ...shared.table import Column
from ...shared.table.durations import seconds
from ...shared.table.numerals import parse_numbers
from ..client import Client
from ..columns import read_alone

_MOST_LABELS = 60  # of a column whose values can be ticked
_LARGEST_JOB_FILE = 1 << 20


def columns(path: str, options: dict[str, Any]) -> dict[str, Any]:
    """How a file or folder reads before any job is chosen, with the questions that it leaves."""
    found: dict[str, Any] = {"notes": [], "columns": []}
    try:
        with asking(options):
            source = TableSet(Path(path), ()) if Path(path).is_dir() else Path(path)
            table = read_alone(source, ReadOptions.model_validate(options), Path(path).name)
            found = table.describe(table.names)
            for described, column in zip(found["columns"], table.columns, strict=True):
                described["labels"] = _labels(column)
    except UserError as error:
        if not error.questions:
            raise
        found["questions"] = [question.as_json() for question in error.questions]
    return found


def preview(kind: str, options: dict[str, Any], folder: str) -> dict[str, Any]:
    found = Client().preview(parse_spec(kind, options, folder=Path(folder), is_confined=True))
    return found | {"questions": [question.as_json() for question in found["questions"]]}


def job_file(path: str) -> dict[str, Any]:
    if Path(path).stat().st_size > _LARGEST_JOB_FILE:
        raise UserError(f"{path} is too large to be a job file")
    kind, options = read_job_file(Path(path))
    return {"kind": kind, "options": options}


def example(kind: str, folder: str) -> dict[str, Any]:
    return {"job_file": pkgutil.resolve_name(WRITE_EXAMPLE)(spec_class(kind), Path(folder)).name}


def number(text: str) -> dict[str, Any]:
    """What a cell with this text could mean. Nothing, if it is a percentage or a length of time."""
    parsed = parse_numbers([text])
    values = {float(each[0]) for each in parsed.by_convention.values() if not math.isnan(each[0])}
    if seconds(text) in values or "%" in text:
        values = set()
    has_currency = bool(values and parsed.remarks)  # they are its units, and no other is left
    return {"values": sorted(values, key=abs), "has_currency": has_currency}


def _labels(column: Column) -> list[str]:
    with suppress(UserError), asking({}):  # a column in doubt is asked about if a job uses it
        if not column.is_id and column.distinct <= _MOST_LABELS:
            return list(column.groups().labels)
    return []


def _reply(request: dict[str, Any]) -> dict[str, Any]:
    calls = {each.__name__: each for each in (columns, preview, job_file, example, number)}
    call = calls[request["call"]]
    try:
        return call(**request["arguments"])
    except (MusterError, OSError) as error:
        return {"error": str(error)}
    except MemoryError:
        return {"error": "there is too little memory here to read it"}
    except Exception as error:
        traceback.print_exc()
        return {"error": f"Muster itself failed: {type(error).__name__}: {error}"}


def main() -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # what a library prints must not land among the replies
    requests: queue.SimpleQueue[str] = queue.SimpleQueue()

    def listen() -> None:
        for line in sys.stdin:
            requests.put(line)
        os._exit(0)  # the server is gone, so stop even in mid-file

    threading.Thread(target=listen, daemon=True).start()
    while True:
        print(json.dumps(_reply(json.loads(requests.get())), default=str), file=replies)


if __name__ == "__main__":
    main()
