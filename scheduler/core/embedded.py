"""Driving one job through a local process pool, with no server."""

import math
import time
from collections.abc import Callable
from contextlib import suppress

from ...shared.errors import StoreUnavailable
from ...shared.gpu_trial import path_on_trial
from ...shared.pool import ProcessPool
from ...shared.settings import Settings
from ...shared.store import LogEntry, Store, StoredJob
from ...shared.store.objects import StoreRefused
from ...shared.work import Progress, Run, TaskOutcome, TaskReport
from .driver import Driver
from .events import Send
from .local_gpu import LocalGpu

_LOOK_SECONDS = 0.1
_BUCKET_SECONDS = 5  # between looks at a bucket's ledger, each of which is billed
_PATIENCE_SECONDS = 60  # with a store that is full or out of reach


class EmbeddedDriver(Driver):
    def __init__(self, settings: Settings, store: Store, job: StoredJob, slots: int) -> None:
        super().__init__(store)
        self.job = job
        self.pool = ProcessPool(settings, slots)
        self._gpu = LocalGpu(settings, self.pool)
        self._stuck_since: float | None = None
        self._followed_at = -math.inf

    def drive(self, show: Callable[[Progress], None]) -> None:
        """Return once the job's run has ended, here or by another process."""
        try:
            self._look(show)
            looked_at = time.monotonic()
            while not self.is_idle:
                for report in self._receive():
                    self.feed(report)
                    if report.outcome is TaskOutcome.POSTPONED:
                        self._be_patient(StoreUnavailable(report.detail))
                    elif report.outcome is TaskOutcome.FAILED:
                        self._followed_at = -math.inf
                    elif report.outcome in (TaskOutcome.COMMITTED, TaskOutcome.CHECKPOINTED):
                        self._stuck_since = None
                if time.monotonic() - looked_at >= _LOOK_SECONDS:
                    self._look(show)
                    looked_at = time.monotonic()
                self.settle()
                if self.store_fault:
                    self._be_patient(self.store_fault)
        finally:
            self.pool.close()
        self.job.finish_deletion()
        self.store.trim_cache()

    def send(self, sends: list[Send]) -> None:
        for each in sends:
            self.pool.send(each.task, each.queue)

    def start(self, run: Run) -> None:
        self.pool.warm_up(run)

    def stop(self, run: Run) -> None:
        self.pool.close()

    def dispatch(self) -> None:
        if any(map(self._gpu.offer_for, self.machine.runs.values())):
            self.feed(self._gpu.census())
        super().dispatch()

    def _receive(self) -> list[TaskReport]:
        """The reports of the job's own units."""
        reports = self.pool.receive(_LOOK_SECONDS)
        if verdict := self._gpu.verdict(reports):
            self.feed(self._gpu.census())
            with suppress(StoreUnavailable):
                self.job.log(LogEntry(str(verdict)))
        return [report for report in reports if not path_on_trial(report.task)]

    def _look(self, show: Callable[[Progress], None]) -> None:
        try:
            if self.store.cache is None or time.monotonic() - self._followed_at > _BUCKET_SECONDS:
                self.follow(self.job.id, self.job.entry())
                self._followed_at = time.monotonic()
        except StoreUnavailable as error:
            self._be_patient(error)
        self.feed(self._gpu.census())
        self.settle()
        for progress in self.progress().values():
            show(progress)

    def _be_patient(self, error: StoreUnavailable) -> None:
        self._stuck_since = self._stuck_since or time.monotonic()
        if (
            isinstance(error, StoreRefused)
            or time.monotonic() - self._stuck_since > _PATIENCE_SECONDS
        ):
            raise StoreUnavailable(f"{error}; once that is mended: muster wait {self.job.id}")
