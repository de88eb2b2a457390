"""How jobs, queues and workers stand: from the store, with the scheduler's live view if any."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING

from ..shared.errors import DamagedObject, StoreUnavailable
from ..shared.locks import is_locked, job_lock, suspended_holder
from ..shared.settings import Settings
from ..shared.store import Entry, Store
from ..shared.system import IS_WINDOWS
from ..shared.text import is_url
from ..shared.work import (
    CPU,
    GPU,
    LEASE_SECONDS,
    QUEUES,
    Lease,
    LostWorker,
    Progress,
    Run,
    StageFigures,
    State,
)

if TYPE_CHECKING:
    from ..shared.broker import Broker

_SILENT_SECONDS = LEASE_SECONDS / 2  # by then a scheduler has lost its lock


@dataclass(frozen=True, kw_only=True)
class JobStatus(Progress):
    id: str
    kind: str
    state: State
    run: int
    name: str = ""
    file: str = ""  # the name of DATA
    submitted: float  # seconds since the epoch
    seconds: float = 0.0  # from submission to its end, or to now
    error: str = ""
    is_user_error: bool = False


@dataclass(frozen=True)
class Usage:
    cpu_seconds: float
    peak_memory_bytes: int  # of one unit's process
    retries: int
    stages: list[StageFigures]
    usable_workers: int  # one-core workers that its widest stage so far keeps busy
    most_speedup: float  # over one such worker: each stage takes as long as its longest unit


@dataclass(frozen=True)
class QueueStatus:
    name: str
    waiting: int  # units of the jobs' present stages; Redis itself holds only a few of them
    running: int


@dataclass(frozen=True)
class WorkerStatus:
    name: str
    host: str
    pid: int
    queues: list[str]
    slots: int
    running: int
    cpu_percent: float
    memory_bytes: int


@dataclass(frozen=True)
class Overview:
    jobs: list[JobStatus]  # oldest first
    queues: list[QueueStatus]
    workers: list[WorkerStatus]
    problem: str = ""  # why nothing is being scheduled
    store_bytes: int = 0
    lost_workers: list[LostWorker] = field(default_factory=list)


@dataclass(frozen=True)
class _Live:
    jobs: dict[str, Progress] = field(default_factory=dict)
    leases: list[Lease] = field(default_factory=list)
    problem: str = ""
    lost_workers: list[LostWorker] = field(default_factory=list)


class Monitor:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings = settings
        self._store = store
        self._ended: dict[Run, JobStatus] = {}

    def job(self, entry: Entry, broker: "Broker | None") -> JobStatus:
        return self._job(entry, _Live() if entry.has_ended else _look(broker))

    def usage(self, status: JobStatus) -> Usage:
        stored = self._store.job(status.id)
        log, stages = stored.log_entries(), stored.work.stage_figures()
        shortest = sum(stage.longest_seconds for stage in stages)
        return Usage(
            sum(entry.cpu_seconds for entry in log),
            max((entry.peak_bytes for entry in log), default=0),
            sum(entry.retries for entry in log),
            stages,
            max([status.stage_total - status.stage_done, *map(_width, stages)]),
            sum(stage.cpu_seconds for stage in stages) / shortest if shortest else 1.0,
        )

    def overview(self, broker: "Broker | None") -> Overview:
        live = _look(broker)
        entries = self._store.all_entries()
        jobs = self._store.map(lambda entry: self._listed(entry, live), entries)
        workers = [
            WorkerStatus(
                lease.name,
                lease.host,
                lease.pid,
                [lease.queue],
                lease.slots,
                len(lease.tasks),
                lease.cpu_percent,
                lease.memory_bytes,
            )
            for lease in live.leases
        ]
        size = self._store.size(entries) if entries else 0
        return Overview(
            jobs, _queues(jobs, workers), workers, live.problem, size, live.lost_workers
        )

    def _listed(self, entry: Entry, live: _Live) -> JobStatus:
        """One job that cannot be read must not hide the others."""
        try:
            return self._job(entry, live)
        except StoreUnavailable as error:
            self._store.exists()  # raises if the whole store is at fault
            state = State.FAILED if entry.has_ended else State.QUEUED
            return _status(entry, _without_progress(state, f"it cannot be read: {error}"))

    def _job(self, entry: Entry, live: _Live) -> JobStatus:
        if entry.run in self._ended and entry.has_ended:
            return self._ended[entry.run]
        stored, fields = self._store.job(entry.run.job), {}
        try:
            options = stored.record.options
            fields = {"kind": stored.record.kind, "name": options.get("name") or ""}
            fields["file"] = file_name(options.get("data") or "")
            fields |= self._ending(entry) if entry.has_ended else self._progress(entry, live)
        except (DamagedObject, FileNotFoundError) as error:
            cause = str(error) if isinstance(error, DamagedObject) else "part of it is missing"
            if entry.is_lost:
                cause = "its entry in the ledger is lost"
            # Results are written last and have their own checksum, so they stand by themselves.
            state = State.DONE if stored.work.is_done() else State.FAILED
            fields |= _without_progress(state, cause)
            with suppress(DamagedObject, FileNotFoundError):
                fields["seconds"] = self._ending(entry)["seconds"]
            return _status(entry, fields)
        status = _status(entry, fields)
        if entry.has_ended:
            self._ended[entry.run] = status
        return status

    def _ending(self, entry: Entry) -> dict:
        fields = dict(vars(self._store.job(entry.run.job).ending(entry.run)))
        fields["seconds"] = fields.pop("time") - entry.submitted
        return fields

    def _progress(self, entry: Entry, live: _Live) -> dict:
        stored = self._store.job(entry.run.job)
        if (progress := live.jobs.get(stored.id)) is not None:
            is_running = progress.running > 0 or progress.units_done > 0
            fields = vars(progress)
        else:
            lock = job_lock(self._settings, stored.id)
            is_running, waiting_for = is_locked(lock), ""
            if not is_running:
                waiting_for = live.problem
            elif pid := suspended_holder(lock):
                waiting_for = f"its process is suspended; to go on: kill -CONT {pid}"
            fields = {**vars(stored.progress()), "waiting_for": waiting_for}
        if not is_running and (awaited := stored.awaits()):
            why = filter(None, [f"the results of job {awaited}", live.problem])
            fields = {**fields, "waiting_for": "; ".join(why)}
        state = State.RUNNING if is_running else State.QUEUED
        return {**fields, "state": state, "seconds": time.time() - entry.submitted}


def file_name(source: str) -> str:
    """Without its folder, whichever system wrote it. A database is not named."""
    return "a database" if is_url(source) else PureWindowsPath(source).name


def _status(entry: Entry, fields: dict) -> JobStatus:
    known = {"id": entry.run.job, "run": entry.run.number, "submitted": entry.submitted}
    return JobStatus(**{"kind": "unknown", **known, **fields})


def _without_progress(state: State, error: str) -> dict:
    return {"state": state, "error": error, "units_done": 0, "units_total": 0}


def _width(stage: StageFigures) -> int:
    """More workers than this would only wait for the stage's longest unit."""
    if not stage.longest_seconds:
        return stage.units
    return min(stage.units, math.ceil(stage.cpu_seconds / stage.longest_seconds))


def _look(broker: "Broker | None") -> _Live:
    if broker is None:
        commands = "`muster wait`" if IS_WINDOWS else "`muster wait` or `muster up`"
        return _Live(problem=f"no cluster is up; {commands} runs queued jobs")
    import redis

    with suppress(redis.RedisError):
        jobs, leases = broker.snapshot(), broker.census().leases
        if jobs is None:
            return _Live({}, leases, broker.why_idle())
        if broker.snapshot_age() > _SILENT_SECONDS:
            return _Live({}, leases, "the scheduler has stopped answering")
        return _Live(jobs, leases, lost_workers=broker.lost_workers())
    return _Live(problem="the broker is out of reach")


def _queues(jobs: list[JobStatus], workers: list[WorkerStatus]) -> list[QueueStatus]:
    unfinished = [job for job in jobs if not job.state.is_final]
    total = sum(max(1, job.stage_total - job.stage_done) for job in unfinished)
    has_gpu = any(GPU in worker.queues for worker in workers)
    for_gpu = sum(job.gpu_units_left for job in unfinished) if has_gpu else 0
    running = {
        queue: sum(worker.running for worker in workers if queue in worker.queues)
        for queue in QUEUES
    }
    # CPU workers share the units that suit a GPU.
    backlog = {CPU: total - min(for_gpu, running[GPU]), GPU: for_gpu}
    return [
        QueueStatus(queue, max(0, backlog[queue] - running[queue]), running[queue])
        for queue in QUEUES
    ]
