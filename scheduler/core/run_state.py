"""What the state machine remembers of one open run."""

from collections import Counter, deque
from dataclasses import dataclass, field

from ...shared.resources import PROCESS_BYTES
from ...shared.work import CPU, GPU, PLANNER, STORE_PAUSE_SECONDS, GpuPath, Position, Run, Task

# A slot is kept supplied with this many seconds of short units, so it never waits on Redis.
LEAD_SECONDS = 0.05
MOST_UNITS_A_SLOT = 16
MISSING_SECONDS = 3.0
# No kind states the need of `prepare` or the report, which hold the whole table.
MEMORY_PER_INPUT_BYTE = 10
_LONGEST_HOLD_SECONDS = 60


@dataclass
class Flight:
    """A task that was sent and has not come back."""

    queue: str
    weight: float  # the share of a slot that it takes up in the window
    memory: int = 0
    is_large: bool = False
    is_alone: bool = False
    addressee: str | None = None
    holder: str | None = None
    advanced_at: float | None = None  # when it was last known to be getting on
    missing_since: float | None = None
    is_being_checked: bool = False
    was_left: bool = False  # by a worker that was asked to stop


@dataclass
class UnitTimes:
    units: int = 0
    seconds: float = 0.0

    def add(self, seconds: float) -> None:
        self.units += 1
        self.seconds += seconds

    @property
    def mean(self) -> float | None:
        return self.seconds / self.units if self.units else None


@dataclass
class RunState:
    run: Run
    priority: int
    deadline: float
    served: float  # seconds of work received, on the machine's fair-share clock
    input_bytes: int = 0
    position: Position | None = None  # None while the store is being read
    unfinished: set[int] = field(default_factory=set)
    pending: dict[str, deque[int]] = field(default_factory=dict)  # by the queue they prefer
    gpu_units: frozenset[int] = frozenset()
    gpu_path: str = GpuPath.OTHER
    gpu_memory: int = 0  # the most that one of them states
    gpu_timings: dict[str, UnitTimes] = field(default_factory=dict)  # by the queue that ran them
    has_left_gpu: bool = False  # for good, since a unit failed on one
    flights: dict[int, Flight] = field(default_factory=dict)
    crashes: Counter[int] = field(default_factory=Counter)
    lost_workers: Counter[int] = field(default_factory=Counter)
    kills: Counter[int] = field(default_factory=Counter)  # deaths that may be for lack of memory
    most_memory: int = 0  # that a unit of the stage states
    peak_bytes: int = 0  # of the stage's finished units
    lacks_room: int = 0  # the need of its next unit, while no host has that much free
    planned_at: float | None = None  # while the plan is committed, but not yet to be seen
    look_again_at: float | None = None
    postponements: int = 0  # since a unit last got on
    timings: UnitTimes = field(default_factory=UnitTimes)
    postponed_at: float = 0.0
    postponed_for: str = ""

    def begin(self, position: Position) -> None:
        outline = position.outline
        units = [PLANNER] if outline is None else range(outline.size)
        left = [index for index in units if index not in position.committed]
        self.position = position
        self.unfinished = set(left)
        self.gpu_units = frozenset(outline.gpu_units if outline else ())
        self.gpu_path = outline.gpu_path if outline else GpuPath.OTHER
        self.gpu_memory = max(map(self.stated_memory, self.gpu_units), default=0)
        self.gpu_timings = {CPU: UnitTimes(), GPU: UnitTimes()}
        self.pending = {
            CPU: deque(index for index in left if index not in self.gpu_units),
            GPU: deque(index for index in left if index in self.gpu_units),
        }
        self.flights, self.crashes, self.lost_workers = {}, Counter(), Counter()
        self.timings = UnitTimes()
        self.kills, self.peak_bytes, self.lacks_room = Counter(), 0, 0
        self.most_memory = max(outline.memory, default=0) if outline else 0
        self.planned_at = self.look_again_at = None

    def task(self, index: int) -> Task:
        assert self.position is not None
        return Task(self.run, self.position.stage, index)

    def awaits(self, task: Task) -> bool:
        """False for news of an earlier stage, or of a second copy of a finished unit."""
        is_current = self.position is not None and task.stage == self.position.stage
        return is_current and task.index in self.unfinished

    def has_pending(self, preference: str) -> bool:
        pending = self.pending.get(preference)
        # A unit can finish, or be found on a worker, while it is still listed here.
        while pending and (pending[0] not in self.unfinished or pending[0] in self.flights):
            pending.popleft()
        return bool(pending)

    def put_back(self, index: int) -> None:
        self.flights.pop(index, None)
        self.pending[GPU if index in self.gpu_units else CPU].appendleft(index)

    def flights_in_window(self, now: float) -> list[Flight]:
        """Tasks long unseen leave the window, or it could stay shut."""
        return [
            flight
            for flight in self.flights.values()
            if flight.missing_since is None or now - flight.missing_since < MISSING_SECONDS
        ]

    def is_held_back(self, now: float) -> bool:
        """While the store refuses a run's units, it has its turn for one at a time, and seldom."""
        if not self.postponements:
            return False
        pause = min(STORE_PAUSE_SECONDS * self.postponements**2, _LONGEST_HOLD_SECONDS)
        return bool(self.flights) or now < self.postponed_at + pause

    def stated_memory(self, index: int) -> int:
        outline = self.position.outline if self.position else None
        return outline.memory[index] if outline and outline.memory else 0

    @property
    def likely_memory(self) -> int:
        """A guess for any unit of the stage. After a kill, what they state is in doubt."""
        if self.position is None or self.position.outline is None:
            return 0
        if self.position.stage == 0 or self.position.outline.is_last:
            return MEMORY_PER_INPUT_BYTE * self.input_bytes
        return max(0, self.peak_bytes - PROCESS_BYTES) if self.kills else 0

    @property
    def unit_weight(self) -> float:
        mean = self.timings.mean
        return 1.0 if mean is None else min(1.0, max(mean / LEAD_SECONDS, 1 / MOST_UNITS_A_SLOT))

    def describe(self, index: int) -> str:
        outline = self.position.outline if self.position else None
        if outline is None:
            return "planning the next stage"
        return f"unit {index + 1} of {outline.size} in the stage {outline.name!r}"
