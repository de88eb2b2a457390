"""Having a GPU prove itself, in a process of a pool, before it is given work.

A trial is a task that belongs to no job. The process runs one path on a small problem, checks the
result against the CPU's, and times both. So a crash or a hang fails the trial and nothing else, and
a process that passes has everything loaded for its first unit.
"""

import json
import socket
from contextlib import suppress
from typing import NamedTuple

from .settings import Settings
from .work import GpuPath, Run, Task, TaskOutcome, TaskReport

TRIAL_SECONDS = 180  # time enough to compile
LEAST_SPEEDUP = 1.5
_DRIFT = 2  # how far a timing may stray before the remembered one is replaced
_TRIALS = {Task(Run(f"trial-{path}", 0), 0, 0): path for path in GpuPath}


class GpuVerdict(NamedTuple):
    path: GpuPath
    speedup: float = 0.0  # over one core
    device: str = ""
    fault: str = ""

    @property
    def has_passed(self) -> bool:
        return self.speedup >= LEAST_SPEEDUP

    def __str__(self) -> str:
        found = self.fault or f"the {self.device} is {self.speedup:.1f} times as fast as a core"
        return f"GPU trial of {self.path}: {found}; {'passed' if self.has_passed else 'not used'}"


def trial_task(path: GpuPath) -> Task:
    return next(task for task, its in _TRIALS.items() if its == path)


def path_on_trial(task: Task) -> GpuPath | None:
    return _TRIALS.get(task)


def report_of(verdict: GpuVerdict) -> TaskReport:
    return TaskReport(trial_task(verdict.path), TaskOutcome.COMMITTED, detail=json.dumps(verdict))


def timed_out(path: GpuPath) -> GpuVerdict:
    return GpuVerdict(path, fault=f"no answer in {TRIAL_SECONDS} s")


def verdict_of(report: TaskReport, settings: Settings) -> GpuVerdict:
    path = _TRIALS[report.task]
    if report.outcome is not TaskOutcome.COMMITTED:
        return GpuVerdict(path, fault=f"its process died ({report.detail})")
    verdict = GpuVerdict(path, *json.loads(report.detail)[1:])
    return verdict if verdict.fault else _steadied(verdict, settings)


def _steadied(verdict: GpuVerdict, settings: Settings) -> GpuVerdict:
    """Keep to an earlier timing that is near, so that noise does not move work between devices."""
    with suppress(OSError):
        file = settings.folder("gpu") / f"{socket.gethostname()}-{verdict.path}.json"
        with suppress(FileNotFoundError, ValueError, TypeError):
            device, speedup = json.loads(file.read_text())
            if device == verdict.device and speedup / _DRIFT < verdict.speedup < speedup * _DRIFT:
                return verdict._replace(speedup=speedup)
        file.write_text(json.dumps([verdict.device, verdict.speedup]))
    return verdict
