"""An estimator's fit: a job less its report, in a scratch store.

Units run on threads of the caller's process, which have no start to wait for. Those that cannot
share a process go to the pool that the embedded driver uses.
"""

from collections import deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import replace
from typing import Any, cast

import pandas as pd
from threadpoolctl import threadpool_limits

from ...shared.errors import JobFailed, StoreUnavailable
from ...shared.pool import ProcessPool
from ...shared.resources import room_for_units
from ...shared.scratch import scratch_folder
from ...shared.settings import Settings
from ...shared.specs.base import Spec
from ...shared.store import Store
from ...shared.store.inputs import read_chunks
from ...shared.table.writing import write_frame
from ...shared.work import CPU, PLANNER, Outline, Run, Task, TaskOutcome, TaskReport
from ..kind import FitResults, Prepared
from .context import Host, OpenJob, StoredContext
from .execute import plan_stage, run_task

NeedsProcess = Callable[[Outline, int], bool]  # from a stage and a unit's index
_POLL_SECONDS = 0.01
_WAKE_SECONDS = 0.2


def fit(
    spec: Spec, frame: pd.DataFrame, cores: int, needs_process: NeedsProcess
) -> tuple[Prepared, FitResults]:
    # One thread a matrix product, as on a worker, so that sums come out the same.
    with scratch_folder() as folder, threadpool_limits(1, user_api="blas"):
        settings = Settings(folder, str(folder / "store"))
        write_frame(frame, folder / "frame")
        opened = OpenJob(Store(settings).submit(spec, {"data": read_chunks(folder / "frame")}))
        with closing(_Runner(settings, opened, cores)) as runner:
            stage = 0
            while not (outline := opened.plan(stage).outline).is_last:
                in_pool = [needs_process(outline, unit) for unit in range(outline.size)]
                runner.run_stage(stage, in_pool, max(outline.memory, default=0))
                stage += 1
                job = StoredContext(opened, Task(runner.run, stage, PLANNER), runner.host)
                opened.stored.work.commit_plan(stage, plan_stage(opened, job, stage, report=False))
        job = StoredContext(opened, Task(runner.run, stage, 0), Host("local", lambda _: None))
        return replace(job.preparation, data=None), cast(Any, opened.kind).fit_results(job)


class _Runner:
    def __init__(self, settings: Settings, opened: OpenJob, cores: int) -> None:
        self.run, self.host = Run(opened.stored.id, 1), Host("local", self._stop_if_closed)
        self._settings, self._opened, self._cores = settings, opened, cores
        self._threads = ThreadPoolExecutor(cores)
        self._pool: ProcessPool | None = None
        self._is_closed = False

    def run_stage(self, stage: int, in_pool: list[bool], memory: int) -> None:
        room = room_for_units(self._settings.memory().limit, self._cores)
        width = min(self._cores, max(1, room // max(1, memory)))
        waiting, here, away = deque(enumerate(in_pool)), set[Future[None]](), 0
        was_started = self._pool is not None  # Once they are up, processes are the quicker.
        while waiting or here or away:
            while waiting and len(here) + away < width:
                index, is_in_pool = waiting.popleft()
                task = Task(self.run, stage, index)
                if is_in_pool or (was_started and self._cores > 1):
                    self._pool = self._pool or ProcessPool(self._settings, self._cores)
                    self._pool.send(task, CPU)
                    away += 1
                else:
                    here.add(self._threads.submit(run_task, self._opened, task, self.host))
            if away and self._pool:
                away -= sum(map(self._has_committed, self._pool.receive(_POLL_SECONDS)))
            # On Windows, Ctrl-C does not interrupt a wait.
            done, here = wait(here, 0 if away else _WAKE_SECONDS, FIRST_COMPLETED)
            for future in done:
                future.result()

    def close(self) -> None:
        """After an error or Ctrl-C, running units end early."""
        self._is_closed = True
        if self._pool:
            self._pool.close()
        self._threads.shutdown()

    def _stop_if_closed(self, _: TaskReport) -> None:
        if self._is_closed:
            raise CancelledError

    def _has_committed(self, report: TaskReport) -> bool:
        if report.outcome is TaskOutcome.CRASHED:
            raise JobFailed(
                f"a process of the fit died ({report.detail}); if memory ran out, lower n_jobs"
            )
        if report.outcome is TaskOutcome.POSTPONED:
            raise StoreUnavailable(report.detail)
        if report.outcome is TaskOutcome.FAILED:
            ending = self._opened.stored.ending(self.run)
            if ending.is_user_error:
                raise self._opened.stored.refusal(self.run)
            error = JobFailed(ending.error)
            for entry in self._opened.stored.log_entries()[1:]:
                error.add_note(entry.message)
            raise error
        return report.outcome is TaskOutcome.COMMITTED
