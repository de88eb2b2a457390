"""How jobs, queues and workers stand: from the store, with the scheduler's live view if any."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..shared.errors import DamagedObject
from ..shared.locks import is_locked, job_lock
from ..shared.settings import Settings
from ..shared.store import Entry, Store
from ..shared.work import CPU, GPU, QUEUES, Lease, Progress, Run, State

if TYPE_CHECKING:
    from ..shared.broker import Broker


@dataclass(frozen=True, kw_only=True)
class JobStatus(Progress):
    id: str
    kind: str
    state: State
    run: int
    submitted: float  # seconds since the epoch
    seconds: float = 0.0  # from submission to its end, or to now
    error: str = ""
    is_user_error: bool = False


@dataclass(frozen=True)
class Usage:
    cpu_seconds: float
    peak_memory_bytes: int  # of one unit's process
    retries: int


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


@dataclass(frozen=True)
class _Live:
    jobs: dict[str, Progress] = field(default_factory=dict)
    leases: list[Lease] = field(default_factory=list)
    problem: str = ""


class Monitor:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings = settings
        self._store = store
        self._ended: dict[Run, JobStatus] = {}

    def job(self, entry: Entry, broker: "Broker | None") -> JobStatus:
        return self._job(entry, _Live() if entry.has_ended else _look(broker))

    def usage(self, job_id: str) -> Usage:
        log = self._store.job(job_id).log_entries()
        return Usage(
            sum(entry.cpu_seconds for entry in log),
            max((entry.peak_bytes for entry in log), default=0),
            sum(entry.retries for entry in log),
        )

    def overview(self, broker: "Broker | None") -> Overview:
        live = _look(broker)
        entries = self._store.entries() if self._store.identity() else []
        if self._store.cache is None:
            jobs = [self._job(entry, live) for entry in entries]
        else:  # S3 answers slowly, but many requests at once
            with ThreadPoolExecutor(32) as threads:
                jobs = list(threads.map(lambda entry: self._job(entry, live), entries))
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
        return Overview(jobs, _queues(jobs, workers), workers, live.problem)

    def _job(self, entry: Entry, live: _Live) -> JobStatus:
        if entry.run in self._ended:
            return self._ended[entry.run]
        stored, kind = self._store.job(entry.run.job), "unknown"
        try:
            kind = stored.record.kind
            fields = self._ending(entry) if entry.has_ended else self._progress(entry, live)
        except (DamagedObject, FileNotFoundError) as error:
            cause = str(error) if isinstance(error, DamagedObject) else "part of it is missing"
            fields = {"state": State.FAILED, "error": cause, "units_done": 0, "units_total": 0}
        status = JobStatus(
            id=stored.id, kind=kind, run=entry.run.number, submitted=entry.submitted, **fields
        )
        if entry.has_ended:
            self._ended[entry.run] = status
        return status

    def _ending(self, entry: Entry) -> dict:
        fields = dict(vars(self._store.job(entry.run.job).ending(entry.run)))
        fields["seconds"] = fields.pop("time") - entry.submitted
        return fields

    def _progress(self, entry: Entry, live: _Live) -> dict:
        job_id = entry.run.job
        if (progress := live.jobs.get(job_id)) is not None:
            is_running = progress.running > 0 or progress.units_done > 0
            fields = vars(progress)
        else:
            is_running = is_locked(job_lock(self._settings, job_id))
            progress = self._store.job(job_id).progress()
            fields = {**vars(progress), "waiting_for": "" if is_running else live.problem}
        state = State.RUNNING if is_running else State.QUEUED
        return {**fields, "state": state, "seconds": time.time() - entry.submitted}


def _look(broker: "Broker | None") -> _Live:
    if broker is None:
        return _Live(problem="no cluster is up; `muster wait` or `muster up` runs queued jobs")
    import redis

    with suppress(redis.RedisError):
        jobs, leases = broker.snapshot(), broker.census().leases
        return _Live(jobs or {}, leases, "no scheduler is running" if jobs is None else "")
    return _Live(problem="the broker is out of reach")


def _queues(jobs: list[JobStatus], workers: list[WorkerStatus]) -> list[QueueStatus]:
    unfinished = [job for job in jobs if not job.state.is_final]
    total = sum(max(1, job.stage_total - job.stage_done) for job in unfinished)
    has_gpu = any(GPU in worker.queues for worker in workers)
    for_gpu = sum(job.gpu_units_left for job in unfinished) if has_gpu else 0
    backlog = {CPU: total - for_gpu, GPU: for_gpu}
    running = {
        queue: sum(worker.running for worker in workers if queue in worker.queues)
        for queue in QUEUES
    }
    return [
        QueueStatus(queue, max(0, backlog[queue] - running[queue]), running[queue])
        for queue in QUEUES
    ]
