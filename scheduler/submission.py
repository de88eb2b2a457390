"""Putting a job into the store."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from ..shared import VERSION
from ..shared.errors import UserError
from ..shared.specs.base import Spec
from ..shared.store import JobRecord, LogEntry, Store, StoredJob


def store_job(store: Store, spec: Spec, inputs: dict[str, Iterable[bytes]]) -> StoredJob:
    store.create()
    with store.new_job() as job:
        hashes = {name: job.write_input(name, chunks) for name, chunks in inputs.items()}
        options = spec.model_dump(mode="json", exclude_unset=True)
        job.write_record(
            JobRecord(spec.kind, options, hashes, spec.priority, spec.deadline, VERSION)
        )
        job.log(LogEntry(f"submitted as a {spec.kind} job"))
    return job


def read_chunks(path: Path) -> Iterator[bytes]:
    """Open the file now, so that a wrong path is refused before anything is stored."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise UserError(f"cannot read {path}: {(error.strerror or '').lower()}") from None

    def chunks() -> Iterator[bytes]:
        with file:
            yield from iter(partial(file.read, 1 << 22), b"")

    return chunks()
