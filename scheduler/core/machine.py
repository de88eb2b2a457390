"""The scheduler as a pure state machine: events in, instructions out, and no clock of its own.

A run moves through its stages as

    Opened -> Locate -> Located -> Send ... Report -> Send the planner -> Locate -> ... -> End

and a unit that goes missing from both the queues and the leases as

    Census -> Check -> Checked -> Send again, unless it had committed.

`sharing` says which job gets a slot that frees, and `placement` which host has room for a unit.
`devices` says what goes to a GPU.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from ...shared.resources import in_gigabytes
from ...shared.work import (
    CPU,
    GPU,
    LEASE_SECONDS,
    STORE_PAUSE_SECONDS,
    Census,
    Position,
    Progress,
    Run,
    State,
    Task,
    TaskOutcome,
    TaskReport,
)
from .devices import queues_for_gpu_units
from .events import (
    Check,
    Checked,
    Closed,
    End,
    Event,
    Instruction,
    Locate,
    Located,
    Note,
    Opened,
    Purge,
    Reconnected,
    Send,
    Stop,
)
from .placement import Fleet
from .progress import progress_of
from .run_state import MISSING_SECONDS, MOST_UNITS_A_SLOT, Flight, RunState
from .sharing import fill_slots, flight_of

# Both limits count from a unit's last checkpoint. Hosts come and go, so the second is lenient.
MOST_CRASHES = 3
MOST_LOST_WORKERS = 10
# A new job may work this long before it takes turns, so a small one is not drawn out.
HEAD_START_SECONDS = 30.0
STALE_SECONDS = 90.0  # NFS may go on calling a new file missing for a minute
RETURN_SECONDS = 60.0  # for the only worker with memory enough to come back
_LISTING_SECONDS = 1.2  # by then a live worker's lease lists a task that it took

Instructions = Iterator[Instruction]


class _Sighting(NamedTuple):
    queue: str
    holder: str | None = None
    addressee: str | None = None


class Machine:
    def __init__(self) -> None:
        self.runs: dict[Run, RunState] = {}
        self.fleet = Fleet()
        self._largest: dict[str, tuple[int, float]] = {}  # by queue: memory, and when last seen
        self._worker_lost_at = self._worker_draining_at = -math.inf
        self._retired: frozenset[str] = frozenset()
        self._fair_clock = 0.0
        self._no_resends_until = 0.0

    def handle(self, event: Event, now: float) -> list[Instruction]:
        match event:
            case Opened():
                return list(self._opened(event))
            case Located(run, position) if run in self.runs:
                return list(self._located(self.runs[run], position, now))
            case TaskReport(task) if task.run in self.runs:
                return list(self._reported(self.runs[task.run], event, now))
            case Checked(task) if task.run in self.runs:
                return list(self._checked(self.runs[task.run], event, now))
            case Closed(run) if run in self.runs:
                return list(self._close(run))
            case Census():
                return list(self._counted(event, now))
            case Reconnected():
                self._no_resends_until = now + LEASE_SECONDS
                for state in self.runs.values():  # nor could a unit say that it was getting on
                    for flight in state.flights.values():
                        flight.advanced_at = now
        return []

    def dispatch(self, now: float) -> list[Send]:
        """Fill the free slots. Drivers call this once the events at hand are all handled."""
        sends = fill_slots(self.runs.values(), self.fleet, now)
        for send in sends:
            self._fair_clock = max(self._fair_clock, self.runs[send.task.run].served)
        return sends

    @property
    def is_well_ahead(self) -> bool:
        """Whether the queues hold enough short units for the workers to do without an answer."""
        in_flight = sum(len(state.flights) for state in self.runs.values())
        return in_flight > self.fleet.slots.total() * MOST_UNITS_A_SLOT / 2

    def progress(self) -> dict[str, Progress]:
        return {
            run.job: progress_of(state, self.fleet.slots)
            for run, state in self.runs.items()
            if state.position
        }

    def _opened(self, event: Opened) -> Instructions:
        if event.run not in self.runs:
            served = self._fair_clock - HEAD_START_SECONDS
            self.runs[event.run] = RunState(
                event.run, event.priority, event.deadline, served, event.input_bytes
            )
            yield Locate(event.run)

    def _located(self, state: RunState, position: Position, now: float) -> Instructions:
        if position.is_complete:
            yield from self._end(state, State.DONE)
            return
        is_unseen = position == state.position and position.outline is None
        if is_unseen and state.planned_at is not None and now - state.planned_at < STALE_SECONDS:
            state.look_again_at = now + _LISTING_SECONDS  # planning it again would not help
            return
        state.begin(position)
        if outline := position.outline:
            yield Note(state.run, f"stage {outline.name!r}: {len(state.unfinished):,} to run")
            yield from self._refuse_what_fits_nowhere(state, now)

    def _refuse_what_fits_nowhere(self, state: RunState, now: float) -> Instructions:
        known = [memory for memory, _ in self._largest.values()]
        if state.most_memory <= min(known, default=math.inf) or now < self._no_resends_until:
            return
        waiting = state.unfinished - state.flights.keys()
        if queues_for_gpu_units(state, self.fleet) != (CPU,):  # then a GPU's host has the room
            waiting -= state.gpu_units
        for index in sorted(waiting):
            need = state.stated_memory(index)
            if self.fleet.slots[CPU] and need > (largest := self._largest[CPU][0]):
                error = (
                    f"{state.describe(index)} needs {in_gigabytes(need)} of memory, and the largest"
                    f" cpu worker has {in_gigabytes(largest)}; retry it where there is more"
                )
                yield from self._end(state, State.FAILED, error)
                return

    def _reported(self, state: RunState, report: TaskReport, now: float) -> Instructions:
        state.served += report.seconds
        if report.outcome is TaskOutcome.FAILED:  # the worker has written the ending
            yield from self._close(state.run)
        if report.outcome is TaskOutcome.FAILED or not state.awaits(report.task):
            return
        index = report.task.index
        flight = state.flights.get(index)
        match report.outcome:
            case TaskOutcome.COMMITTED:
                state.timings.add(report.seconds)
                if flight and index in state.gpu_units:
                    state.gpu_timings[flight.queue].add(report.seconds)
                state.peak_bytes = max(state.peak_bytes, report.peak_bytes)
                yield from self._committed(state, index, now)
            case TaskOutcome.CRASHED if flight and flight.queue == GPU:
                state.has_left_gpu = True
                state.put_back(index)
                note = f"{state.describe(index)} failed on a GPU; the job goes on with CPUs alone"
                yield Note(state.run, note, is_retry=True)
            case TaskOutcome.CRASHED:
                state.crashes[index] += 1
                cause = f"its process died ({report.detail})"
                if report.is_out_of_memory:
                    state.kills[index] += 1
                    cause += ", most likely for lack of memory"
                    if flight and flight.is_alone:
                        cause += f" though it had {in_gigabytes(flight.memory)} to itself"
                yield from self._again(state, index, cause, state.crashes[index], MOST_CRASHES)
            case TaskOutcome.POSTPONED:
                state.postponed_at = now
                state.postponements += 1
                state.postponed_for = f"{report.detail} (worker {report.worker})"
                state.put_back(index)
            case TaskOutcome.HANDED_BACK:
                state.put_back(index)
            case TaskOutcome.ADVANCED | TaskOutcome.CHECKPOINTED:
                if index in state.flights:
                    state.flights[index].advanced_at = now
                if report.outcome is TaskOutcome.CHECKPOINTED:
                    del state.crashes[index], state.lost_workers[index]
                    state.postponements = 0

    def _committed(self, state: RunState, index: int, now: float) -> Instructions:
        state.unfinished.remove(index)
        state.flights.pop(index, None)
        state.postponements = 0
        if state.unfinished or (position := state.position) is None:
            return
        if position.outline is None:
            state.planned_at = now
            yield Locate(state.run, position.stage, position.earlier_units)
        elif position.outline.is_last:
            yield from self._end(state, State.DONE)
        else:  # Looking for the next plan before it is made would teach NFS that it is missing.
            earlier_units = position.earlier_units + position.outline.size
            state.begin(Position(position.stage + 1, None, earlier_units=earlier_units))

    def _counted(self, census: Census, now: float) -> Instructions:
        self._meet(census, now)
        seen: dict[Task, _Sighting] = {}
        for queue, tasks in census.waiting.items():
            if queue == GPU and tasks and not self.fleet.slots[GPU]:
                yield Purge(GPU)
                self._take_back(tasks)
            else:
                seen.update(dict.fromkeys(tasks, _Sighting(queue)))
        for lease in census.leases:
            tasks = census.addressed.get(lease.name, [])
            if tasks and not lease.slots:
                yield Purge(lease.queue, lease.name)
                self._take_back(tasks)
            else:
                seen.update(dict.fromkeys(tasks, _Sighting(lease.queue, addressee=lease.name)))
        for lease in census.leases:
            seen.update(dict.fromkeys(lease.tasks, _Sighting(lease.queue, holder=lease.name)))
        for task, where in seen.items():  # adopt what an earlier scheduler sent
            state = self.runs.get(task.run)
            if state and state.awaits(task) and task.index not in state.flights:
                need = self.fleet.need(state, task.index, where.queue)
                state.flights[task.index] = flight_of(state, where.queue, need, where.addressee)
        for state in list(self.runs.values()):
            yield from self._review(state, seen, now)

    def _meet(self, census: Census, now: float) -> None:
        fleet = Fleet(census.leases)
        gone = self.fleet.leases.keys() - fleet.leases.keys()
        if gone - census.retired:
            self._worker_lost_at = now
        if gone & census.retired or any(not lease.slots for lease in census.leases):
            self._worker_draining_at = now
        self.fleet, self._retired = fleet, census.retired
        for queue, memory in fleet.largest.items():
            known, seen_at = self._largest.get(queue, (0, now))
            if memory >= known or now - seen_at > RETURN_SECONDS:
                self._largest[queue] = memory, now

    def _review(self, state: RunState, seen: dict[Task, _Sighting], now: float) -> Instructions:
        is_trying = state.flights or not state.postponements
        if is_trying and now > state.postponed_at + 2 * STORE_PAUSE_SECONDS:  # that try went well
            state.postponed_for = ""
        if state.position and state.look_again_at is not None and now >= state.look_again_at:
            state.look_again_at = None
            yield Locate(state.run, state.position.stage, state.position.earlier_units)
        for index, flight in state.flights.items():
            if (task := state.task(index)) not in seen:
                yield from self._missing(state, index, now)
            elif _is_overdue(flight, seen[task].holder, state.deadline, now):
                cause = f"made no progress in {state.deadline:g} s (the option `deadline`)"
                yield from self._end(state, State.FAILED, f"{state.describe(index)} {cause}")
                return
        yield from self._refuse_what_fits_nowhere(state, now)

    def _take_back(self, tasks: list[Task]) -> None:
        for task in tasks:
            if (state := self.runs.get(task.run)) and state.awaits(task):
                state.put_back(task.index)

    def _missing(self, state: RunState, index: int, now: float) -> Instructions:
        flight = state.flights[index]
        if flight.missing_since is None:
            flight.missing_since = now
        worker = flight.holder or flight.addressee
        has_lapsed = worker is not None and worker not in self.fleet.leases
        # A worker that died may have taken it, and had no time to say so.
        is_suspect = worker is None and self._worker_lost_at >= flight.missing_since
        # One that is asked to stop may take a last message, and never start on it.
        is_dropped = not is_suspect and self._worker_draining_at >= flight.missing_since
        patience = _LISTING_SECONDS if is_suspect else MISSING_SECONDS
        is_lost = has_lapsed or now - flight.missing_since >= patience
        if is_lost and now >= self._no_resends_until and not flight.is_being_checked:
            flight.is_being_checked = True
            flight.was_left = worker in self._retired if has_lapsed else is_dropped
            if has_lapsed and not flight.was_left:
                state.lost_workers[index] += 1
                if state.lost_workers[index] > 1:  # a container that runs out is killed whole
                    state.kills[index] += 1
            if has_lapsed and flight.addressee:
                yield Purge(flight.queue, flight.addressee)
            outline = state.position.outline if state.position else None
            yield Check(state.task(index), is_last=outline is not None and outline.is_last)

    def _checked(self, state: RunState, event: Checked, now: float) -> Instructions:
        if not state.awaits(event.task):
            return
        index = event.task.index
        if event.is_committed:
            yield from self._committed(state, index, now)
        elif (flight := state.flights.get(index)) and flight.was_left:
            state.put_back(index)
            yield Note(state.run, f"{state.describe(index)}: its worker was stopped; sent again")
        else:
            losses = state.lost_workers[index]
            cause = "its worker was lost"
            if losses > 1:
                cause += ", perhaps for lack of memory"
            yield from self._again(state, index, cause, losses, MOST_LOST_WORKERS)

    def _again(
        self, state: RunState, index: int, cause: str, times: int, most: int
    ) -> Instructions:
        unit = state.describe(index)
        if times >= most:
            yield from self._end(state, State.FAILED, f"{unit}: {cause}, {times} times")
        else:
            state.put_back(index)
            yield Note(state.run, f"{unit}: {cause}; running it again", is_retry=True)

    def _end(self, state: RunState, ending: State, error: str = "") -> Instructions:
        yield End(state.run, ending, error)
        yield from self._close(state.run)

    def _close(self, run: Run) -> Instructions:
        del self.runs[run]
        yield Stop(run)


def _is_overdue(flight: Flight, holder: str | None, deadline: float, now: float) -> bool:
    """Note where a task was seen, and say whether it has run too long with no progress."""
    if holder != flight.holder or flight.advanced_at is None:
        flight.advanced_at = now
    flight.holder, flight.missing_since = holder, None
    return holder is not None and now - flight.advanced_at > deadline
