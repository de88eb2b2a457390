"""Opening a store, and finding, adding and removing its jobs."""

import hashlib
import os
import re
import secrets
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from .. import VERSION
from ..errors import DamagedObject, StoreUnavailable, UserError
from ..locks import locked, try_lock
from ..settings import Settings
from .common import CommonInputs
from .inputs import Awaited, Source, put_hashed, read_chunks
from .job import JobRecord, LogEntry, StoredJob
from .ledger import JOB_ID, Entry, read_ledger
from .objects import Directory, Objects
from .seal import seal_json, unseal_json

if TYPE_CHECKING:
    from ..specs.base import Spec

__all__ = ["Store", "read_chunks"]

FORMAT = 1
_ABANDONED_AFTER = 24 * 3600  # seconds; no upload or unit takes this long
_DRAFT = re.compile(rf"({JOB_ID.pattern})-([0-9]{{1,20}})")

T = TypeVar("T")
U = TypeVar("U")


class Store:
    def __init__(self, settings: Settings) -> None:
        self.location = settings.store
        self.cache: Directory | None = None
        self.objects: Objects
        if "://" in self.location:
            from .bucket import Bucket

            self.cache = Directory(settings.folder("cache"))
            self.objects = self._unanchored = Bucket(self.location, self.cache)
        else:
            self.objects = Directory(Path(self.location), anchor="format")
            self._unanchored = Directory(Path(self.location))
        self._settings = settings
        self._common = CommonInputs(self.objects)

    def create(self) -> None:
        """Make the store, unless it is there."""
        is_new = not self.exists()
        self._unanchored.create()
        if is_new:
            self._unanchored.put("format", seal_json({"format": FORMAT, "id": uuid.uuid4().hex}))
            self.exists()

    def exists(self) -> bool:
        """False for a store not yet made. One that this home has seen, and is gone, is an error."""
        name = hashlib.sha256(os.fsencode(self.location)).hexdigest()[:16]
        note = self._settings.home / "stores" / name
        was_seen = os.path.lexists(note)  # first, since another process may be making the store
        if self.identity() is not None:
            if not was_seen:
                with suppress(OSError):  # a home may be full or read-only
                    (self._settings.folder("stores") / name).touch(0o600)
            return True
        if was_seen:
            raise StoreUnavailable(
                f"the store {self.location} has gone; is it mounted? "
                f"To start an empty one there instead, remove the file {note}"
            )
        return False

    def identity(self) -> str | None:
        """The same for every host that shares this store; None where there is no store yet."""
        if isinstance(self.objects, Directory) and not os.path.lexists(self.location):
            return None
        try:
            found = unseal_json(self._unanchored.get("format"), "format")
        except FileNotFoundError:
            return None
        if found["format"] > FORMAT:
            raise UserError(f"the store {self.location} needs a newer version of Muster")
        return found["id"]

    def job(self, job_id: str) -> StoredJob:
        return StoredJob(self.objects, job_id)

    @contextmanager
    def new_job(self) -> Iterator[StoredJob]:
        with self._new_jobs(1) as (job,):
            yield job

    def submit(self, spec: "Spec", inputs: Mapping[str, Source]) -> StoredJob:
        return self.submit_all([(spec, inputs)])[0]

    def submit_all(self, wanted: Sequence[tuple["Spec", Mapping[str, Source]]]) -> list[StoredJob]:
        """Store every job or none. A source that several are given is stored once."""
        self.create()
        with self._new_jobs(len(wanted)) as jobs:
            hashes = self._write_inputs(jobs, [inputs for _, inputs in wanted])
            for job, (spec, inputs) in zip(jobs, wanted, strict=True):
                options = spec.model_dump(mode="json", exclude_unset=True)
                if inputs and "today" in type(spec).model_fields:
                    options["today"] = options.get("today") or date.today().isoformat()
                own = {name: hashes[job.id, name] for name in inputs}
                job.write_record(
                    JobRecord(spec.kind, options, own, spec.priority, spec.deadline, VERSION)
                )
                job.log(LogEntry(f"submitted as a {spec.kind} job"))
        return jobs

    def entries(self) -> list[Entry]:
        """Every job in the ledger, oldest first."""
        try:
            return read_ledger(self.objects.keys("ledger"))
        except StoreUnavailable:
            if not isinstance(self.objects, Directory):
                raise
        entries = []
        for job_id in self.objects.subfolders("ledger"):
            with suppress(StoreUnavailable):  # one job's folder must not hide the others
                entries.append(self.job(job_id).entry())
        self.objects.path("format")  # raises if the whole store is at fault
        return sorted(filter(None, entries), key=lambda entry: entry.place)

    def all_entries(self) -> list[Entry]:
        """With the jobs whose markers are lost, which nothing runs but a user can delete."""
        if not self.exists():
            return []
        # In the order in which a job passes through them, so that none on its way looks lost.
        unlisted = set(filter(JOB_ID.fullmatch, self.objects.subfolders("jobs")))
        unlisted -= {draft.partition("-")[0] for draft in self.objects.keys("drafts")}
        entries = self.entries()
        for job_id in unlisted - {entry.run.job for entry in entries}:
            if (job := self.job(job_id)).is_lost():
                entries.append(job.lost_entry())
        return sorted(entries, key=lambda entry: entry.place)

    def find(self, name: str) -> StoredJob:
        """The job with this id, unique prefix or unique name, or for `last` the newest."""
        ids = [entry.run.job for entry in self.all_entries()]
        if name == "last":
            matches = ids[-1:]
        elif name in ids:
            matches = [name]
        else:
            named = list(zip(ids, self.map(self._name_of, ids), strict=True))
            matches = [id for id, own in named if name and (id.startswith(name) or own == name)]
            swept = [f"{id} ({own})" for id, own in named if own and own.startswith(f"{name} ")]
            if swept and not matches:
                raise UserError(f"{name!r} could be any of {', '.join(swept[-5:])}; give the id")
        if not matches:
            raise UserError(f"there is no job {name!r} in the store {self.location}")
        if len(matches) > 1:
            raise UserError(f"{name!r} could be any of {', '.join(matches[-5:])}; give the id")
        return self.job(matches[0])

    def map(self, look: Callable[[T], U], items: Iterable[T]) -> list[U]:
        if self.cache is None:
            return [look(item) for item in items]
        with ThreadPoolExecutor(32) as threads:  # S3 answers slowly, but many requests at once
            return list(threads.map(look, items))

    def size(self, entries: Sequence[Entry]) -> int:
        """The bytes that these jobs take. Only those that the ledger has no size for are walked."""
        unmeasured = [self.job(entry.run.job) for entry in entries if entry.size is None]
        measured = sum(entry.size or 0 for entry in entries)
        return measured + sum(self.map(StoredJob.size, unmeasured)) + self._common.size()

    def sweep(self) -> None:
        """Remove the data that submissions and deletions left behind when they were killed."""
        for job_id in filter(JOB_ID.fullmatch, self.objects.keys("deleted")):
            # Another sweep may be quicker, and one job's trouble is no other's.
            with suppress(FileNotFoundError, StoreUnavailable):
                self._sweep_deleted(self.job(job_id))
        for draft in filter(None, map(_DRAFT.fullmatch, self.objects.keys("drafts"))):
            if time.time() - int(draft[2]) > _ABANDONED_AFTER:
                with suppress(StoreUnavailable):
                    if (job := self.job(draft[1])).entry() is None:
                        job.delete()
                    self.objects.delete(f"drafts/{draft[0]}")
        with suppress(StoreUnavailable):
            self._common.drop_unheld()

    def trim_cache(self, keep: Collection[str] = ()) -> None:
        """Drop this host's copies of the S3 objects of ended jobs, but for those in `keep`."""

        def is_in_use(job_id: str) -> bool:
            if job_id in keep:
                return True
            return (entry := self.job(job_id).entry()) is not None and not entry.has_ended

        if self.cache is not None:
            for job_id in self.cache.subfolders("jobs"):
                if not is_in_use(job_id):
                    self.cache.delete(f"jobs/{job_id}")
            for input_id in self.cache.subfolders("common"):
                if not any(map(is_in_use, self._common.holders(input_id))):
                    self.cache.delete(f"common/{input_id}")

    @contextmanager
    def using_cache(self) -> Iterator[None]:
        """All that run units from one home share its cache, and the last to leave empties it."""
        if self.cache is None:
            yield
            return
        try:
            with locked(self.cache.root / "lock", shared=True):
                yield
        finally:
            if alone := try_lock(self.cache.root / "lock"):
                with alone:
                    self.cache.delete("jobs")
                    self.cache.delete("common")

    @contextmanager
    def _new_jobs(self, count: int) -> Iterator[list[StoredJob]]:
        """Yield empty jobs to fill. They exist once the block ends, and not at all before."""
        # A leading letter keeps an id from being taken for a number.
        jobs = [self.job(secrets.choice("abcdef") + secrets.token_hex(6)[1:]) for _ in range(count)]
        drafts = [f"drafts/{job.id}-{int(time.time())}" for job in jobs]
        remove = StoredJob.erase
        try:
            for draft in drafts:
                self.objects.put(draft, [])
            yield jobs
            remove = StoredJob.delete  # from here on, a scheduler may start their units
            self._enter(jobs)
        except BaseException:
            for job, draft in zip(jobs, drafts, strict=True):
                remove(job)
                self.objects.delete(draft)
            raise
        for draft in drafts:
            self.objects.delete(draft)

    def _enter(self, jobs: list[StoredJob]) -> None:
        marks = [name for name in self.objects.keys("newest") if name.isdecimal()]
        places = map(int, marks) if marks else (entry.place for entry in self.entries())
        now = time.time_ns()
        first = max(now, max(places, default=0) + 1)
        self.objects.put(f"newest/{first + len(jobs) - 1}", [])
        for number, job in enumerate(jobs):
            if first > now:  # this clock is behind an earlier submitter's
                self.objects.put(f"{job.markers}/place-{first + number}", [])
            self.objects.put(f"{job.markers}/submitted-{now + number}", [])
        for mark in marks:
            self.objects.delete(f"newest/{mark}")

    def _write_inputs(
        self, jobs: list[StoredJob], inputs: list[Mapping[str, Source]]
    ) -> dict[tuple[str, str], str]:
        """Return each input's hash, by its job's id and its name."""
        hashes, sources, holders = {}, {}, defaultdict(list)
        for job, named in zip(jobs, inputs, strict=True):
            for name, source in named.items():
                if isinstance(source, Awaited):
                    hashes[job.id, name] = job.await_input(name, source)
                else:
                    sources[id(source)] = source
                    holders[id(source)].append((job.id, name))
        for identity, chunks in sources.items():
            (job_id, name), *others = held = holders[identity]
            if others:
                digest = put_hashed(self.objects, self._common.reserve(held), chunks)
            else:
                digest = self.job(job_id).write_input(name, chunks)
            hashes |= dict.fromkeys(held, digest)
        return hashes

    def _name_of(self, job_id: str) -> str | None:
        with suppress(DamagedObject, FileNotFoundError, StoreUnavailable):
            return self.job(job_id).record.options.get("name")
        return None

    def _sweep_deleted(self, job: StoredJob) -> None:
        tombstone = f"deleted/{job.id}"
        stamp = self.objects.get(tombstone)
        # One with no time in it is damaged or a stray, and no reason to remove a listed job.
        if stamp.isdigit() or job.entry() is None:
            job.erase()
        if not stamp.isdigit() or time.time() - float(stamp) > _ABANDONED_AFTER:
            self.objects.delete(tombstone)
