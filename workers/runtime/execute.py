"""Running one task and committing its result, for the Celery pool and the embedded pool alike."""

import itertools
import math
import os
import pkgutil
import time
import traceback
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NoReturn

from ...shared.entry_points import ARCHIVE
from ...shared.errors import DamagedObject, MusterError, StoreUnavailable, UserError
from ...shared.gpu_trial import path_on_trial, report_of
from ...shared.questions import asking
from ...shared.resources import peak_memory, reset_peak_memory
from ...shared.specs import spec_class
from ...shared.specs.base import Spec
from ...shared.startup import WarmUp, import_for_good, offer_warm_ups, run_a_warm_up
from ...shared.store import LogEntry, Store, StoredJob
from ...shared.store.objects import StoreRefused
from ...shared.store.work import FINISH, StagePlan
from ...shared.work import (
    PLANNER,
    STORE_PAUSE_SECONDS,
    GpuPath,
    Outline,
    Run,
    State,
    Task,
    TaskOutcome,
    TaskReport,
)
from ..kind import Prepared, Stage
from .context import HandedBack, Host, OpenJob, StoredContext, name_of

_IDLE_SECONDS = 5
_MANY_CELLS = 500_000  # in a job's tables, from which units share the writing


class Executor:
    def __init__(self, store: Store, host: Host) -> None:
        self.store = store
        self.host = host
        # By run, so that a retry forgets what it read from objects since repaired.
        self._open = lru_cache(maxsize=4)(self._open_job)
        self._idle_since = math.inf

    def forget_when_idle(self) -> None:
        """Let go of mapped results, which keep a deleted job's data on disk. Never returns."""
        while True:
            time.sleep(1)
            if time.monotonic() - self._idle_since > _IDLE_SECONDS:
                self._open.cache_clear()

    def warm_up(self, run: Run) -> None:
        """Load and compile what the job will need. A unit that needs it reports any failure."""
        with suppress(Exception):
            self._open(run)
            while run_a_warm_up():
                pass
            import_for_good(ARCHIVE)

    def execute(self, task: Task) -> None:
        """Run the task and tell the scheduler how it went. Nothing that a unit raises escapes."""
        if path := path_on_trial(task):
            from .proof import prove

            self.host.tell(report_of(prove(path, self.host.device)))
            return
        started, cpu_started = time.perf_counter(), time.process_time()
        reset_peak_memory()
        detail, self._idle_since = "", math.inf
        try:
            outcome = self._attempt(task)
        except MemoryError:
            outcome, detail = TaskOutcome.CRASHED, "MemoryError"
        except HandedBack:
            outcome = TaskOutcome.HANDED_BACK
        except StoreUnavailable as error:
            outcome, detail = TaskOutcome.POSTPONED, str(error)
            time.sleep(STORE_PAUSE_SECONDS)  # here, so that workers that reach the store go on
        seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
        self._idle_since = time.monotonic()
        used = seconds, cpu_seconds, peak_memory()
        is_out_of_memory = outcome is TaskOutcome.CRASHED
        self.host.tell(TaskReport(task, outcome, self.host.name, *used, detail, is_out_of_memory))

    def _open_job(self, run: Run) -> OpenJob:
        stored = self.store.job(run.job)
        import_for_good(spec_class(stored.record.kind).code)
        opened = OpenJob(stored)
        offer_warm_ups(_warm_ups(opened.kind, opened.spec))
        return opened

    def _attempt(self, task: Task) -> TaskOutcome:
        stored = self.store.job(task.run.job)
        if not stored.is_open(task.run):
            return TaskOutcome.FAILED
        try:
            run_task(self._open(task.run), task, self.host)
        except Exception as error:
            if self.host.device != "cpu" and not isinstance(error, MusterError):
                _leave_the_gpu(stored, task, error)
            may_pass = isinstance(error, StoreUnavailable) and not isinstance(error, StoreRefused)
            if may_pass or isinstance(error, MemoryError):
                raise
            _fail(stored, task, error)
            return TaskOutcome.FAILED
        finally:
            stored.finish_deletion()
        return TaskOutcome.COMMITTED


def _warm_ups(kind: Any, spec: Spec) -> Iterator[WarmUp]:
    """A generator, so that a process that never waits does not even list them."""
    if hasattr(kind, "warm_ups"):
        yield from kind.warm_ups(spec)


def run_task(opened: OpenJob, task: Task, host: Host) -> None:
    job = StoredContext(opened, task, host)
    if task.index == PLANNER:
        opened.stored.work.commit_plan(task.stage, plan_stage(opened, job, task.stage))
    elif task.stage == 0:
        with asking(opened.stored.record.options):
            prepared = opened.kind.prepare(job)
        job.commit(prepared)
    elif (plan := opened.plan(task.stage)).outline.is_last:
        import_for_good(ARCHIVE)
        from .archive import archive

        opened.stored.work.commit_results(*archive(job))
    else:
        function, arguments = plan.calls[task.index]
        job.commit(pkgutil.resolve_name(function)(job, **arguments))


def plan_stage(
    opened: OpenJob, job: StoredContext, number: int, *, report: bool = True
) -> StagePlan:
    stage = next(itertools.islice(_stages(job, report=report), number - 1, None), None)
    if stage is None:
        return FINISH
    if any(opened.plan(earlier).outline.name == stage.name for earlier in range(number)):
        raise ValueError(f"two stages are called {stage.name!r}")
    units = [unit for unit in stage.units if report or not unit.for_report]
    gpu_units = [index for index, unit in enumerate(units) if unit.gpu]
    calls = [(name_of(unit.function), unit.arguments) for unit in units]
    memory = [int(unit.memory) for unit in units] if any(unit.memory for unit in units) else []
    paths = {GpuPath.OTHER if unit.gpu is True else unit.gpu for unit in units if unit.gpu}
    if len(paths) > 1:
        raise ValueError(f"the stage {stage.name!r} has units for more than one path of a GPU")
    outline = Outline(
        stage.name,
        len(calls),
        gpu_units,
        memory=memory,
        gpu_path=next(iter(paths), GpuPath.OTHER),
        process_units=[index for index, unit in enumerate(units) if unit.needs_process],
    )
    return StagePlan(outline, calls)


def _stages(job: StoredContext, *, report: bool) -> Iterator[Stage]:
    kind: Any = job.kind
    yield from kind.stages(job)
    if report and hasattr(kind, "table_cells") and (cells := kind.table_cells(job)) >= _MANY_CELLS:
        import_for_good(ARCHIVE)
        from .archive import writing_stages

        yield from writing_stages(job, cells)


def preview(stored: StoredJob) -> dict[str, Any]:
    """Run `prepare` alone, for `--dry-run`: what it found, less its data, and its `questions`."""
    opened = OpenJob(stored)
    job = StoredContext(opened, Task(Run(stored.id, 1), 0, 0), Host("local", lambda _: None))
    prepared, questions = Prepared(None, ""), []
    try:
        with asking(stored.record.options):
            prepared = opened.kind.prepare(job)
    except UserError as error:
        if not error.questions:
            raise
        # The notes and the work rest on a reading that is in doubt.
        reading = prepared.reading or _plain_reading(job)
        prepared, questions = Prepared(None, "", reading, prepared.left_out), error.questions
    found = {name: value for name, value in vars(prepared).items() if name != "data"}
    return found | {"questions": questions}


def _plain_reading(job: StoredContext) -> dict[str, Any] | None:
    from ...shared.table import read_table

    reading = None
    with suppress(UserError, FileNotFoundError), asking({}):  # a kind may have no data
        reading = read_table(job.input(), job.spec, label=job.spec.data.name).describe()
    return reading


def _leave_the_gpu(stored: StoredJob, task: Task, error: Exception) -> NoReturn:
    """End the process, which CUDA may have spoilt for good. The scheduler then tries a CPU.

    Any error counts. One that is no fault of the GPU's is raised there again, and fails the job.
    """
    _log_traceback(stored, task, error)
    os._exit(1)


def _log_traceback(stored: StoredJob, task: Task, error: Exception) -> None:
    with suppress(StoreUnavailable):
        stored.log(LogEntry(f"unit {task} raised:\n{''.join(traceback.format_exception(error))}"))


def _fail(stored: StoredJob, task: Task, error: Exception) -> None:
    if isinstance(error, UserError):
        stored.refuse(task.run, error)
        return
    if isinstance(error, MusterError):
        cause = str(error)
    else:
        cause = traceback.format_exception_only(error)[0].strip()
        _log_traceback(stored, task, error)
    if isinstance(error, DamagedObject) and "input" not in cause:
        cause += "; a retry computes it again"
    stored.end(task.run, State.FAILED, cause)
