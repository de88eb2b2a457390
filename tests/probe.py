"""A kind of job that exercises the spine: its units sleep, checkpoint, raise or crash on demand."""

import os
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from muster.shared.errors import Answer, Question
from muster.shared.questions import ask
from muster.shared.specs.base import Spec
from muster.workers.kind import Prepared, Report, Results, Stage, Unit


class Start(NamedTuple):
    """A line of the trace."""

    round: int
    index: int
    step: int
    pid: int
    worker_pid: int
    time: float


def read_trace(path):
    lines = path.read_text().splitlines() if path.exists() else []
    return [Start(*map(int, line.split()[:-1]), float(line.split()[-1])) for line in lines]


class ProbeSpec(Spec):
    """Draw a random number in each unit, and add them up."""

    kind = "probe"
    code = __name__

    units: int = 4
    rounds: int = 1
    seconds: float = 0.0
    steps: int = 0  # checkpoints in each unit
    gpu: bool = False
    megabytes: int = 0  # that each unit takes
    stated_megabytes: int = 0  # that it says it needs
    fault: str = ""  # what unit 2 does: raise, crash, hang or overflow
    fault_while: str = ""  # only while this file exists
    asks: int = 0  # questions, each of which `answers` settles
    answers: list[str] = []  # noqa: RUF012
    trace: str = ""  # a file that gets a line whenever a unit or a step starts


def prepare(job):
    for about in (f"q{number}" for number in range(job.spec.asks)):
        ways = [Answer(way, {"answers": [f"{about}-{way}"]}) for way in ("up", "down")]
        if not any(given.startswith(about) for given in job.spec.answers):
            ask(Question(about, f"Which way is {about}, whose cell says Ada?", ways))
    return Prepared({}, work=f"{job.spec.units * job.spec.rounds} units.")


def stages(job):
    for number in range(job.spec.rounds):
        arguments = [{"round": number, "index": index} for index in range(job.spec.units)]
        memory = job.spec.stated_megabytes * 10**6
        units = [Unit(draw, each, job.spec.gpu, memory) for each in arguments]
        yield Stage(f"round {number}", units)


def draw(job, round, index):
    spec = job.spec
    if job.device == "cuda":
        raise RuntimeError("CUDA error: the probe has no kernel")
    state = (spec.steps and job.last_checkpoint()) or {"step": 0, "total": 0.0}
    if index == 2 and spec.fault and (not spec.fault_while or Path(spec.fault_while).exists()):
        if spec.fault_while:
            Path(spec.fault_while).write_text("reached")
        _misbehave(spec.fault)
    _ballast = b"x" * (spec.megabytes * 10**6)
    for step in range(state["step"], max(1, spec.steps)):
        if spec.trace:
            with Path(spec.trace).open("a") as trace:
                parent = psutil.Process().ppid()  # `os.getppid` crashes Wine
                trace.write(f"{round} {index} {step} {os.getpid()} {parent} {time.time()}\n")
        if spec.seconds:
            time.sleep(spec.seconds)
            state["total"] += job.rng(round, index, step).random()
        if spec.steps:
            job.checkpoint({"step": step + 1, "total": state["total"]})
    return state["total"] + index + spec.seed


def _misbehave(fault):
    if fault == "crash":
        psutil.Process().kill()
    if fault == "overflow":
        raise MemoryError
    if fault == "hang":
        time.sleep(600)
    raise RuntimeError("the probe was told to raise")


def finish(job):
    import pandas as pd  # here, since every command that names the probe imports this file

    values = [value for n in range(job.spec.rounds) for value in job.results(f"round {n}")]
    report = Report("Probe", [f"The sum is {sum(values)}."], [])
    return Results({"values": pd.DataFrame({"value": values})}, report, {"sum": sum(values)})
