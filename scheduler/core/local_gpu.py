"""The GPU of a job with no cluster: started only for work that repays it, and tried first."""

import shutil
import time
from dataclasses import replace
from functools import cache, partial

from ...shared.gpu_trial import (
    TRIAL_SECONDS,
    GpuVerdict,
    recent_speedup,
    timed_out,
    trial_task,
    verdict_of,
)
from ...shared.pool import ProcessPool
from ...shared.settings import Settings
from ...shared.work import CPU, GPU, Census, GpuPath, TaskReport
from .devices import gpus_are_sooner
from .run_state import RunState

_WORTH_A_TRIAL_SECONDS = 20  # that the CPUs would still take over a stage's search


class LocalGpu:
    def __init__(self, settings: Settings, pool: ProcessPool) -> None:
        self._settings, self._pool = settings, pool
        self._is_usable = settings.uses_gpu and _has_driver()
        self._speedups: dict[str, float] = {}
        self._recent_speedup = cache(partial(recent_speedup, settings=settings))
        self._on_trial: GpuPath | None = None
        self._deadline = 0.0

    def offer_for(self, state: RunState) -> bool:
        """Start or stop the GPU's process as the run needs. Say whether that changed the census."""
        if not self._is_usable or self._on_trial:
            return False
        if state.has_left_gpu:
            self._give_up()
            return True
        if state.gpu_path in self._speedups or not self._repays_a_trial(state):
            return False
        self._on_trial, self._deadline = GpuPath(state.gpu_path), time.monotonic() + TRIAL_SECONDS
        self._pool.size[GPU] = 1
        self._pool.send(trial_task(self._on_trial), GPU)
        return True

    def verdict(self, reports: list[TaskReport]) -> GpuVerdict | None:
        """The trial's, if it is among these reports or overdue."""
        if self._on_trial is None:
            return None
        if own := [report for report in reports if report.task == trial_task(self._on_trial)]:
            verdict = verdict_of(own[0], self._settings)
        elif time.monotonic() > self._deadline:
            verdict = timed_out(self._on_trial)
        else:
            return None
        self._on_trial = None
        if verdict.has_passed:
            self._speedups[verdict.path] = verdict.speedup
        else:
            self._give_up()
        return verdict

    def census(self) -> Census:
        """The pool's, with what the GPU has proved."""
        census, speedups = self._pool.census(), None if self._on_trial else dict(self._speedups)
        leases = [
            replace(lease, speedups=speedups) if lease.queue == GPU else lease
            for lease in census.leases
        ]
        return replace(census, leases=leases)

    def _repays_a_trial(self, state: RunState) -> bool:
        if not state.has_pending(GPU):
            return False
        cores = self._pool.size[CPU]
        if state.gpu_path == GpuPath.SEARCH:
            seconds = (state.gpu_timings[CPU].mean or 0) * len(state.pending[GPU])
            return seconds > _WORTH_A_TRIAL_SECONDS * cores
        # A kind marks other units only if they are long. They would wait for the trial.
        speedup = self._recent_speedup(GpuPath(state.gpu_path))
        return speedup is None or gpus_are_sooner(len(state.gpu_units), speedup, 1, cores)

    def _give_up(self) -> None:
        self._is_usable = False
        self._pool.retire(GPU)


def _has_driver() -> bool:
    """Spares most machines the import of torch."""
    return shutil.which("nvidia-smi") is not None
