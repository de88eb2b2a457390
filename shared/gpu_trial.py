"""Having a GPU prove itself, in a process of a pool, before it is given work.

A trial is a task that belongs to no job. The process runs one path on a small problem, checks the
result against the CPU's, and times both. So a crash or a hang fails the trial and nothing else, and
a process that passes has everything loaded for its first unit.
"""

import json
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .settings import Settings
from .work import GpuPath, Run, Task, TaskOutcome, TaskReport

TRIAL_SECONDS = 180  # time enough to compile
LEAST_SPEEDUP = 1.5
_DRIFT = 2  # how far a timing may stray before the remembered one is replaced
_RECENT_SECONDS = 24 * 3600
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


class _Timing(NamedTuple):
    device: str
    speedup: float
    time: float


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


def recent_speedup(path: GpuPath, settings: Settings) -> float | None:
    """What a trial on this host found within the last day."""
    earlier = _recall(path, settings)
    return earlier.speedup if earlier and time.time() - earlier.time < _RECENT_SECONDS else None


def _steadied(verdict: GpuVerdict, settings: Settings) -> GpuVerdict:
    """Keep to an earlier timing that is near, so that noise does not move work between devices."""
    earlier = _recall(verdict.path, settings)
    known = earlier.speedup if earlier and earlier.device == verdict.device else 0
    if known / _DRIFT < verdict.speedup < known * _DRIFT:
        verdict = verdict._replace(speedup=known)
    with suppress(OSError):
        timing = _Timing(verdict.device, verdict.speedup, time.time())
        _file(verdict.path, settings).write_text(json.dumps(timing), encoding="utf-8")
    return verdict


def _recall(path: GpuPath, settings: Settings) -> _Timing | None:
    with suppress(OSError, ValueError, TypeError):
        return _Timing(*json.loads(_file(path, settings).read_bytes()))
    return None


def _file(path: GpuPath, settings: Settings) -> Path:
    return settings.folder("gpu") / f"{socket.gethostname()}-{path}.json"
