"""Which worker ran what lately, for the dashboard, and counts of it for the metrics."""

import time
from collections import Counter, deque
from typing import NamedTuple

from ...shared.work import Census, Lease, LostWorker, Task, TaskOutcome, TaskReport

SHOWN_SECONDS = 300
# What a span may end in, besides a `TaskOutcome`.
RUNNING = "running"
LOST = "lost"  # with its worker
CANCELLED = "cancelled"  # its job was cancelled or deleted
STOPPED = "stopped"  # its job had ended in another way

_MOST_SPANS = 2000
_LOSS_SECONDS = 3600  # for which a lost worker stays listed
_MOST_LOSSES = 50


class Span(NamedTuple):
    worker: str
    job: str
    start: float
    end: float
    outcome: str


class Activity:
    def __init__(self) -> None:
        self.outcomes: Counter[str] = Counter()
        self.cpu_seconds = 0.0
        self.workers_lost = 0
        self.lost: list[LostWorker] = []
        self._ended: deque[Span] = deque(maxlen=_MOST_SPANS)
        self._running: dict[tuple[str, Task], float] = {}
        self._committed: set[tuple[str, Task]] = set()  # a lease lists these a little longer
        self._leases: dict[str, Lease] = {}

    def see(self, census: Census) -> list[LostWorker]:
        """Take note of a census, and return the workers that it shows to be lost."""
        now, leases = time.time(), {lease.name: lease for lease in census.leases}
        gone = self._leases.keys() - leases.keys() - census.retired
        newly_lost = [self._lose(self._leases[name], now) for name in sorted(gone)]
        earlier = [
            each
            for each in self.lost
            if each.name not in leases and now - each.time < _LOSS_SECONDS
        ]
        self.lost = [*earlier, *newly_lost][-_MOST_LOSSES:]
        held = {(lease.name, task) for lease in census.leases for task in lease.tasks}
        self._committed &= held
        self._running = {key: self._running.get(key, now) for key in held - self._committed}
        self._leases = leases
        return newly_lost

    def misses_a_worker(self, census: Census) -> bool:
        return bool(self._leases.keys() - {lease.name for lease in census.leases})

    def forget_workers(self) -> None:
        """After a time out of touch, a missing lease proves nothing."""
        self._leases, self._running = {}, {}

    def record(self, report: TaskReport, outcome: str) -> None:
        if report.outcome.is_interim:
            return
        self.outcomes[outcome] += 1
        self.cpu_seconds += report.cpu_seconds
        now, key = time.time(), (report.worker, report.task)
        start, first_seen = now - report.seconds, self._running.pop(key, now)
        if report.outcome is TaskOutcome.CRASHED:  # a dead process cannot say how long it ran
            start = first_seen
        if report.outcome is TaskOutcome.COMMITTED:
            self._committed.add(key)
        self._ended.append(Span(report.worker, report.task.run.job, start, now, outcome))

    def spans(self) -> list[Span]:
        now = time.time()
        running = [
            Span(worker, task.run.job, start, now, RUNNING)
            for (worker, task), start in self._running.copy().items()
        ]
        return [span for span in self._ended.copy() if now - span.end < SHOWN_SECONDS] + running

    def _lose(self, lease: Lease, now: float) -> LostWorker:
        spans = [
            Span(worker, task.run.job, start, now, LOST)
            for (worker, task), start in self._running.items()
            if worker == lease.name
        ]
        self._ended.extend(spans)
        self.outcomes[LOST] += len(spans)
        self.workers_lost += 1
        return LostWorker(lease.name, lease.queue, len(spans), now)
