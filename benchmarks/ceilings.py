"""The most that many workers could gain on each job, from the CPU time of its every unit.

Each job runs in this process, after a small one of its kind has imported and compiled everything.
A stage takes as long as its busiest slot, when each unit in turn goes to the first that is free.
Stages follow each other, and so do their planning units, `prepare` and the report. The ceiling is
all the CPU time over that sum. The same times are then played through the real state machine in
the simulated cluster, which adds the time that messages take.
"""

import argparse
import heapq
import os
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from muster.shared.settings import SINGLE_THREADED

os.environ.update(SINGLE_THREADED)  # as on a worker; set before any numerics are imported

import numpy as np
import pandas as pd

from muster.scheduler import Client
from muster.shared.work import PLANNER, Run, State, Task, TaskOutcome, TaskReport
from muster.workers.kinds.transmission.example import applications
from muster.workers.runtime.context import Host
from muster.workers.runtime.execute import Executor
from tests.spine.simulated import World

_LEAST_AGREEMENT = 0.9  # of the simulated gain with the ceiling


def _employees(rows: int, features: int = 20) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, features))
    risk = 0.5 * x[:, 0] - 0.4 * x[:, 1] + 0.4 * x[:, 2] * x[:, 3]
    stay, watched = rng.exponential(48 * np.exp(-risk)), rng.uniform(1, 72, rows)
    frame = pd.DataFrame(x.round(3)).add_prefix("x")
    return frame.assign(months=np.ceil(np.minimum(stay, watched)), left=stay <= watched)


@dataclass(frozen=True)
class CeilingCase:
    title: str
    kind: str
    workers: int
    target: float
    data: Callable[[], pd.DataFrame | None] = lambda: None
    options: dict[str, Any] = field(default_factory=dict)


_DURATIONS = {"duration": "months", "event": "left"}
CASES = {
    "survival": CeilingCase(
        "Survival, 100,000 rows × 20", "survival", 16, 5, lambda: _employees(100_000), _DURATIONS
    ),
    "transmission": CeilingCase(
        "Transmission, 1,500 × 240",
        "transmission",
        16,
        10,
        lambda: applications(1500, 240).frame,
        {"target": "tenure"},
    ),
    "order-4": CeilingCase(
        "Order 4 with no permutations, 2,084 × 160",
        "transmission",
        16,
        8,
        lambda: applications(2084, 160).frame,
        {"target": "tenure", "order": 4, "permutations": 0},
    ),
    "wide-order-4": CeilingCase(
        "Order 4 with no permutations, 1,500 × 240",
        "transmission",
        16,
        8,
        lambda: applications(1500, 240).frame,
        {"target": "tenure", "order": 4, "permutations": 0},
    ),
    "simulation": CeilingCase(
        "Simulation, 200 replications", "simulation", 16, 11, options={"replications": 200}
    ),
    "long-simulation": CeilingCase(
        "Simulation, 1,000 replications", "simulation", 64, 40, options={"replications": 1000}
    ),
}
_WARM_UPS: dict[str, Callable[[], list[tuple[pd.DataFrame | None, dict[str, Any]]]]] = {
    # On so few rows `auto` fits no network, and would leave torch for a timed unit to import.
    "survival": lambda: [
        (_employees(2000, 6), _DURATIONS | {"model": model}) for model in ("auto", "network")
    ],
    "transmission": lambda: [(applications(2000, 40).frame, {"target": "tenure", "order": 3})],
    "simulation": lambda: [(None, {"replications": 2})],
}


@dataclass(frozen=True)
class TimedStage:
    name: str
    planning: float  # CPU seconds
    units: list[float]

    def makespan(self, slots: int) -> float:
        ends = [0.0] * slots
        for seconds in self.units:
            heapq.heapreplace(ends, ends[0] + seconds)
        return self.planning + max(ends)


def time_units(
    home: Path, kind: str, data: pd.DataFrame | None, options: dict[str, Any]
) -> list[TimedStage]:
    client, reports = Client(home=home), list[TaskReport]()
    job = client.submit(kind, data, **options)
    run, stored = Run(job.id, 1), client.store.job(job.id)
    executor = Executor(client.store, Host("benchmark", reports.append))

    def seconds(stage: int, index: int) -> float:
        executor.execute(Task(run, stage, index))
        if reports[-1].outcome is not TaskOutcome.COMMITTED:
            raise RuntimeError(f"the {kind} job failed: {stored.ending(run).error}")
        return reports[-1].cpu_seconds

    stages, planning = [], 0.0
    while not (position := stored.work.position()).is_complete:
        if position.outline is None:
            planning += seconds(position.stage, PLANNER)
        else:
            units = [seconds(position.stage, index) for index in range(position.outline.size)]
            stages.append(TimedStage(position.outline.name, planning, units))
            planning = 0.0
    stored.end(run, State.DONE)
    return stages


def span(stages: Iterable[TimedStage], slots: int) -> float:
    return sum(stage.makespan(slots) for stage in stages)


class ReplayedWorld(World):
    """A simulated cluster in which each unit takes the time that it was measured to."""

    def __init__(self, stages: list[TimedStage], workers: int) -> None:
        self._timed = stages
        super().__init__(cpu=workers)

    def job_seconds(self) -> float:
        self.submit("job", [len(stage.units) for stage in self._timed[1:-1]])
        while "job" not in self.endings:
            self.run(1)
        return self.endings["job"][2]

    def _at(self, delay: float, action: Callable[..., Any], *arguments: Any) -> None:
        if action == self._finish:
            worker, task, _ = arguments
            stage = self._timed[task.stage]
            delay = stage.planning if task.index == PLANNER else stage.units[task.index]
            arguments = (worker, task, delay)
        super()._at(delay, action, *arguments)


def _row(case: CeilingCase, stages: list[TimedStage]) -> str:
    total = span(stages, 1)
    ceiling = total / span(stages, case.workers)
    simulated = total / ReplayedWorld(stages, case.workers).job_seconds()
    cells = [
        case.title,
        f"{total:.1f} s",
        f"{sum(len(stage.units) for stage in stages):,}",
        f"{case.workers}",
        f"{ceiling:.1f}×" if ceiling >= case.target else f"**{ceiling:.1f}×**",
        f"{simulated:.1f}×" + ("" if simulated >= _LEAST_AGREEMENT * ceiling else " (disagrees)"),
        f"{case.target}×",
    ]
    return f"| {' | '.join(cells)} |"


def _print_stages(stages: list[TimedStage], workers: int) -> None:
    for stage in stages:
        print(
            f"    {stage.name:14}{len(stage.units):6} units {sum(stage.units):7.2f} s, "
            f"longest {max(stage.units):.3f}, planning {stage.planning:.3f}, "
            f"on {workers} workers {stage.makespan(workers):.3f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ceilings", description=__doc__)
    parser.add_argument(
        "--jobs", nargs="+", choices=list(CASES), default=list(CASES), help="run only these"
    )
    parser.add_argument("--stages", action="store_true", help="print each stage's times too")
    given = parser.parse_args()
    cases = [CASES[name] for name in given.jobs]
    print("| Job | CPU time | Units | Workers | Ceiling | Simulated cluster | Target |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        for kind in dict.fromkeys(case.kind for case in cases):
            for data, options in _WARM_UPS[kind]():
                time_units(Path(folder), kind, data, options)
        for case in cases:
            stages = time_units(Path(folder), case.kind, case.data(), case.options)
            print(_row(case, stages), flush=True)
            if given.stages:
                _print_stages(stages, case.workers)


if __name__ == "__main__":
    main()
