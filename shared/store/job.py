"""One job in the store: its record, inputs, runs, log and results."""

import hashlib
import io
import json
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from ..errors import DamagedObject, Question, StoreUnavailable, UserError
from ..work import Progress, Run, State
from .common import CommonInputs
from .inputs import Awaited, put_hashed
from .ledger import Entry, read_ledger
from .names import dated_name
from .objects import Objects
from .seal import seal_json, unseal, unseal_json
from .work import Work

AWAITED = ""  # in a record, for the hash of an input that another job has yet to make
_LOG_NAME = re.compile(r"[0-9]{1,20}-[0-9a-f]+")
_LONGEST_HEADER = 100_000_000  # bytes; the limit of the safetensors format

T = TypeVar("T")


@dataclass(frozen=True)
class JobRecord:
    kind: str
    options: dict[str, Any]  # those that the user gave
    input_hashes: dict[str, str]  # SHA-256, by the input's name
    priority: int
    deadline: float
    version: str  # of the Muster that submitted it


@dataclass(frozen=True)
class Ending:
    state: State
    units_done: int
    units_total: int
    error: str = ""
    is_user_error: bool = False
    time: float = field(default_factory=time.time)


@dataclass(frozen=True)
class LogEntry:
    """A line for the user, the resources used since the last such entry, or both."""

    message: str = ""
    cpu_seconds: float = 0.0
    peak_bytes: int = 0
    retries: int = 0
    time: float = field(default_factory=time.time)


class StoredJob:
    def __init__(self, objects: Objects, job_id: str) -> None:
        self.id = job_id
        self.objects = objects
        self.folder = f"jobs/{job_id}"
        self.markers = f"ledger/{job_id}"
        self.work = Work(objects, self.folder)
        self._common = CommonInputs(objects)

    @cached_property
    def record(self) -> JobRecord:
        record = self._read_as(JobRecord, f"{self.folder}/record")
        if AWAITED in record.input_hashes.values():
            with suppress(FileNotFoundError):
                record.input_hashes.update(self._read(f"{self.folder}/taken"))
        return record

    def write_record(self, record: JobRecord) -> None:
        self.objects.put(f"{self.folder}/record", seal_json(asdict(record)))

    def write_input(self, name: str, chunks: Iterable[bytes]) -> str:
        return put_hashed(self.objects, f"{self.folder}/inputs/{name}", chunks)

    def input(self, name: str) -> Path:
        key = self._input_key(name)
        path = self.objects.path(key)
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != self.record.input_hashes[name]:
                raise DamagedObject(f"the stored input {key} is damaged; submit the job again")
        return path

    def input_bytes(self) -> int:
        common = [key.rpartition("/")[0] for key in self._common.held_by(self.id).values()]
        return sum(self.objects.size_below(each) for each in (f"{self.folder}/inputs", *common))

    def lacks_input(self) -> bool:
        names = [name for name, digest in self.record.input_hashes.items() if digest != AWAITED]
        return not all(self.objects.exists(self._input_key(name)) for name in names)

    def await_input(self, name: str, source: Awaited) -> str:
        self.objects.put(f"{self.folder}/awaits", seal_json({"input": name, **asdict(source)}))
        return AWAITED

    def awaits(self) -> str | None:
        """The id of the job whose results this one still needs."""
        if AWAITED not in self.record.input_hashes.values():
            return None
        if self.objects.exists(f"{self.folder}/taken"):  # by another process
            del self.record
            return None
        return self._read(f"{self.folder}/awaits")["job"]

    def take_awaited(self) -> bool:
        """Copy the awaited input in if its job is done, and say whether this job can start.

        Raises UserError if that job failed, was cancelled or is gone.
        """
        import zipfile

        if self.awaits() is None:
            return True
        wanted = self._read(f"{self.folder}/awaits")
        source, name = StoredJob(self.objects, wanted["job"]), wanted["input"]
        whose = f"job {source.id}, whose {name} it needs,"
        if (entry := source.entry()) is None:
            raise UserError(f"{whose} was deleted")
        try:
            if not entry.has_ended:
                _ = source.record  # without it, that job would never run
                return False
            if (state := source.ending(entry.run).state) is not State.DONE:
                how = "failed" if state is State.FAILED else "was cancelled"
                raise UserError(f"{whose} {how}")
            content = zipfile.ZipFile(io.BytesIO(source.results())).read(wanted["file"])
        except (DamagedObject, FileNotFoundError):
            raise UserError(f"{whose} is damaged") from None
        except KeyError:
            raise UserError(f"{whose} saved none") from None
        self.write_input(name, [content])
        # A copy that was there already stands, and may be damaged.
        digest = hashlib.sha256(self.objects.get(f"{self.folder}/inputs/{name}")).hexdigest()
        if digest != hashlib.sha256(content).hexdigest():
            self.objects.delete(f"{self.folder}/inputs/{name}")
            return False
        self.objects.put(f"{self.folder}/taken", seal_json({name: digest}))
        del self.record
        self.finish_deletion()
        return True

    def entry(self) -> Entry | None:
        """The job's latest run, or None once it is deleted."""
        entries = read_ledger(f"{self.id}/{key}" for key in self.objects.keys(self.markers))
        return entries[0] if entries else None

    def is_lost(self) -> bool:
        """For a job that the ledger lacks: whether its data are still there, by no one's wish."""
        return not self.is_deleted() and self.size() > 0

    def lost_entry(self) -> Entry:
        """What stands in for markers that are lost. The log's first line dates the job."""
        stamp = 0
        with suppress(StoreUnavailable):
            stamp = min(map(_nanoseconds, self._log_names()), default=0)
        return Entry(Run(self.id, 1), stamp / 1e9, has_ended=True, place=stamp, is_lost=True)

    def is_open(self, run: Run) -> bool:
        entry = self.entry()
        return entry is not None and entry.run == run and not entry.has_ended

    def ending(self, run: Run) -> Ending:
        ending = self._read_as(Ending, f"{self.markers}/{run.number}.end")
        return replace(ending, state=State(ending.state))

    def end(self, run: Run, state: State, error: str = "", *, is_user_error: bool = False) -> bool:
        """Close the run. The first ending stands, so a cancel and a finish cannot both win."""
        if not self.is_open(run):
            return False
        try:
            progress = self.progress()
        except (DamagedObject, StoreUnavailable):  # its work alone may be unreadable
            progress = Progress(0, 0)
        ending = Ending(state, progress.units_done, progress.units_total, error, is_user_error)
        if not self.objects.put(f"{self.markers}/{run.number}.end", seal_json(asdict(ending))):
            return False
        with suppress(StoreUnavailable):  # the run has ended all the same
            self._drop_spent(ending)
            self.objects.put(f"{self.markers}/{run.number}.size-{self.size()}", [])
        return True

    def refuse(self, run: Run, error: UserError) -> None:
        """End the run. The error may quote a cell, so it is only for one who waits for the job."""
        if not self.is_open(run):
            return
        if self._is_waiting():  # nothing is wrong with its own data, and a retry may yet work
            self.end(run, State.FAILED, str(error))
            return
        fields = {"message": str(error), "questions": [each.as_json() for each in error.questions]}
        self.objects.put(f"{self.folder}/refusals/{run.number}", seal_json(fields))
        why = "it has open questions" if error.questions else "its data or options were refused"
        self.end(run, State.FAILED, f"{why}; see: muster wait {self.id}", is_user_error=True)

    def refusal(self, run: Run) -> UserError:
        try:
            fields = self._read(f"{self.folder}/refusals/{run.number}")
        except FileNotFoundError:  # Version 0.1 kept it in the ending.
            return UserError(self.ending(run).error)
        return UserError(fields["message"], questions=map(Question.from_json, fields["questions"]))

    def reopen(self, run: Run) -> None:
        self.objects.put(f"{self.markers}/{run.number}.retry", [])

    def progress(self) -> Progress:
        position = self.work.position()
        return Progress.at(position, len(position.committed))

    def estimate(self) -> str | None:
        """How much work `prepare` said the job is. Only the JSON header of its bundle is read."""
        key = f"{self.work.folder}/units/0/0"
        with suppress(FileNotFoundError, StoreUnavailable, ValueError, KeyError, TypeError):
            length = int.from_bytes(self.objects.first_bytes(key, 8), "little")
            header = self.objects.first_bytes(key, 8 + min(length, _LONGEST_HEADER))[8:]
            return json.loads(json.loads(header)["__metadata__"]["tree"])["work"]
        return None

    def size(self) -> int:
        """Bytes in the store, less the inputs that it has in common with other jobs."""
        return self.objects.size_below(self.folder)

    def log(self, entry: LogEntry) -> None:
        self.objects.put(f"{self.folder}/log/{dated_name()}", seal_json(asdict(entry)))

    def log_entries(self) -> list[LogEntry]:
        entries = []
        for name in self._log_names():
            try:
                entries.append(self._read_as(LogEntry, f"{self.folder}/log/{name}"))
            except DamagedObject as error:
                entries.append(LogEntry(str(error), time=_nanoseconds(name) / 1e9))
            except FileNotFoundError:  # the job is being deleted
                continue
        return entries

    def results(self) -> bytes:
        """The zip archive of a finished job."""
        key = self.work.results_key
        return bytes(unseal(self.objects.get(key), key))

    def delete(self) -> None:
        tombstone = f"deleted/{self.id}", [b"%d" % time.time()]
        try:
            self.objects.put(*tombstone)
        except StoreUnavailable:  # deleting is how a full store is emptied, so make room first
            self._drop_data()
            self.objects.put(*tombstone)
        self.erase()

    def erase(self) -> None:
        """Remove the job with no tombstone, which only units that still run would need."""
        # The data go before the markers, so a deletion cut short is still listed and can be rerun.
        self._drop_data()
        self.objects.delete(self.markers)
        self.objects.delete(self.folder)  # what a unit wrote while the markers showed it open

    def is_deleted(self) -> bool:
        with suppress(FileNotFoundError):  # one with no time in it is damaged, or a stray
            return self.objects.get(f"deleted/{self.id}").isdigit()
        return False

    def finish_deletion(self) -> None:
        """Remove what units wrote after the job was deleted, done or refused."""
        entry = self.entry()
        if entry is not None and not entry.has_ended:
            return
        if self.is_deleted():
            self.erase()
        elif entry is not None:
            with suppress(DamagedObject, FileNotFoundError):
                self._drop_spent(self.ending(entry.run))

    def _drop_spent(self, ending: Ending) -> None:
        """Work holds personal data. A done job keeps its input, to mend damaged results from."""
        if ending.state is State.DONE or ending.is_user_error:
            self.objects.delete(f"{self.folder}/work")
        if ending.is_user_error:
            self.objects.delete(f"{self.folder}/inputs")
            self._common.release(self.id)

    def _drop_data(self) -> None:
        self.objects.delete(self.folder)
        self._common.release(self.id)

    def _is_waiting(self) -> bool:
        return self.objects.exists(f"{self.folder}/awaits") and self.awaits() is not None

    def _input_key(self, name: str) -> str:
        own = f"{self.folder}/inputs/{name}"
        return self._common.held_by(self.id).get(name, own)

    def _log_names(self) -> list[str]:
        return sorted(filter(_LOG_NAME.fullmatch, self.objects.keys(f"{self.folder}/log")))

    def _read(self, key: str) -> Any:
        return unseal_json(self.objects.get(key), key)

    def _read_as(self, kind: type[T], key: str) -> T:
        try:
            return kind(**self._read(key))
        except TypeError:  # another object was copied over it
            raise DamagedObject(f"the stored object {key} is damaged") from None


def _nanoseconds(log_name: str) -> int:
    return int(log_name.partition("-")[0])
