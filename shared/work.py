"""The words that the scheduler, the store and the workers use for work."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

CPU, GPU = QUEUES = ("cpu", "gpu")

LEASE_SECONDS = 10
STORE_PAUSE_SECONDS = 2.0  # between tries at a store that is full or out of reach

# The index of the unit that plans its stage.
PLANNER = -1


class State(StrEnum):
    QUEUED = "queued"  # stored, and nothing is working on it
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"  # `retry` goes on from the finished units
    CANCELLED = "cancelled"  # likewise

    @property
    def is_final(self) -> bool:
        return self not in (State.QUEUED, State.RUNNING)


class GpuPath(StrEnum):
    """A kind of work, of which a GPU takes none until it has passed its trial."""

    SEARCH = "search"
    TRAINING = "training"
    OTHER = "other work"


class Run(NamedTuple):
    """One try at a job. `retry` starts the next."""

    job: str
    number: int

    def __str__(self) -> str:
        return f"{self.job}.{self.number}"


class Task(NamedTuple):
    """One unit of one run. Its text is the Celery task's id."""

    run: Run
    stage: int
    index: int  # pyright: ignore[reportIncompatibleMethodOverride]

    def __str__(self) -> str:
        return f"{self.run}.{self.stage}.{self.index}"

    @classmethod
    def parse(cls, text: str) -> "Task":
        job, run, stage, index = text.split(".")
        return cls(Run(job, int(run)), int(stage), int(index))


@dataclass(frozen=True)
class Outline:
    """All that the scheduler knows of a stage's plan."""

    name: str
    size: int
    gpu_units: list[int] = field(default_factory=list)
    is_last: bool = False
    memory: list[int] = field(default_factory=list)  # bytes for each unit; empty if all need little
    gpu_path: str = GpuPath.OTHER  # of all of `gpu_units`
    process_units: list[int] = field(default_factory=list)  # those that cannot share a process


@dataclass(frozen=True)
class Position:
    """Where a job stands: its first unfinished stage. With no outline, that is still to plan."""

    stage: int
    outline: Outline | None
    committed: frozenset[int] = frozenset()
    earlier_units: int = 0

    @property
    def is_complete(self) -> bool:
        return self.outline is not None and len(self.committed) == self.outline.size


@dataclass(frozen=True)
class Progress:
    """How far a job has come. Totals grow as later stages are planned."""

    units_done: int
    units_total: int
    stage: str = ""
    stage_done: int = 0
    stage_total: int = 0
    running: int = 0
    gpu_units_left: int = 0
    seconds_left: float | None = None  # of this stage
    waiting_for: str = ""

    @classmethod
    def at(cls, position: Position, stage_done: int) -> "Progress":
        outline = position.outline or Outline("planning", 0)
        earlier = position.earlier_units
        return cls(
            earlier + stage_done, earlier + outline.size, outline.name, stage_done, outline.size
        )


@dataclass(frozen=True)
class StageFigures:
    """The CPU time of a stage's units so far: in all, and of the longest."""

    name: str
    units: int
    cpu_seconds: float = 0.0
    longest_seconds: float = 0.0

    def plus(self, other: "StageFigures") -> "StageFigures":
        longest = max(self.longest_seconds, other.longest_seconds)
        return StageFigures(self.name, self.units, self.cpu_seconds + other.cpu_seconds, longest)


class TaskOutcome(StrEnum):
    COMMITTED = "committed"
    FAILED = "failed"  # it raised; the cause is in the store
    CRASHED = "crashed"  # its process died
    POSTPONED = "postponed"  # the store was full or out of reach
    HANDED_BACK = "handed back"  # it checkpointed, because its worker is draining
    ADVANCED = "advanced"  # still running, and not stuck
    CHECKPOINTED = "checkpointed"  # still running, and its work so far is safe

    @property
    def is_interim(self) -> bool:
        return self in (TaskOutcome.ADVANCED, TaskOutcome.CHECKPOINTED)


@dataclass(frozen=True)
class TaskReport:
    """What a worker tells the scheduler of a task. It never holds the user's data."""

    task: Task
    outcome: TaskOutcome
    worker: str = ""
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    peak_bytes: int = 0
    detail: str = ""
    is_out_of_memory: bool = False  # of a crash: SIGKILL, as the kernel sends, or a MemoryError

    def encode(self) -> dict[str, object]:
        return {**vars(self), "task": str(self.task)}

    @classmethod
    def decode(cls, fields: dict) -> "TaskReport":
        task, outcome = Task.parse(fields["task"]), TaskOutcome(fields["outcome"])
        return cls(**{**fields, "task": task, "outcome": outcome})


@dataclass(frozen=True)
class Lease:
    """A worker's word that it is alive, with every task it holds, reserved or running."""

    name: str
    queue: str
    slots: int  # 0 while it drains
    tasks: tuple[Task, ...] = ()
    host: str = ""
    pid: int = 0
    cpu_percent: float = 0.0
    memory_bytes: int = 0  # in use
    memory_limit: int = 0
    memory_id: str = ""  # workers with the same share that limit
    is_watched: bool = False  # it keeps a connection open, whose closing tells of its death
    # A GPU's speed against one core's, on each path that it has proved. None during a trial.
    speedups: dict[str, float] | None = field(default_factory=dict)


@dataclass(frozen=True)
class LostWorker:
    """One whose lease ended though it had not been asked to stop."""

    name: str
    queue: str
    units: int  # that its last lease listed
    time: float  # seconds since the epoch


@dataclass(frozen=True)
class Census:
    """The queues and the leases at one instant."""

    waiting: dict[str, list[Task]]
    leases: list[Lease]
    addressed: dict[str, list[Task]] = field(default_factory=dict)  # waiting, by worker
    retired: frozenset[str] = frozenset()  # workers that were asked to stop, and lately have
