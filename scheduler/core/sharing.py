"""Giving out the free slots.

Only as much is in flight as the workers have slots for. So each slot that frees is given out anew,
to the job of highest priority, then with the fewest slots, then with the least work so far. A job
that the store keeps refusing comes after all others.
"""

from collections.abc import Collection, Iterator

from ...shared.work import CPU, GPU, QUEUES
from .devices import queues_for_gpu_units
from .events import Send
from .placement import Fleet, MemoryNeed, Packing
from .run_state import Flight, RunState


def fill_slots(states: Collection[RunState], fleet: Fleet, now: float) -> list[Send]:
    flights = [flight for state in states for flight in state.flights_in_window(now)]
    free = {queue: float(fleet.slots[queue]) for queue in QUEUES}
    for flight in flights:
        free[flight.queue] -= flight.weight
    queues = [queue for queue in (GPU, CPU) if free[queue] > 1e-9]  # a GPU has first pick
    packing = None
    if any(flight.is_large for flight in flights) or _has_large_unit_next(states, fleet, queues):
        packing = Packing(fleet, flights)
    return [
        send for queue in queues for send in _fill(states, fleet, packing, queue, free[queue], now)
    ]


def flight_of(state: RunState, queue: str, need: MemoryNeed, addressee: str | None) -> Flight:
    weight = state.unit_weight if addressee is None else 1.0
    return Flight(queue, weight, need.size, need.is_large, need.is_alone, addressee)


def _fill(
    states: Collection[RunState],
    fleet: Fleet,
    packing: Packing | None,
    queue: str,
    free: float,
    now: float,
) -> Iterator[Send]:
    loads = {
        state.run: sum(each.weight for each in state.flights_in_window(now) if each.queue == queue)
        for state in states
    }

    def turn(state: RunState) -> tuple[bool, int, float, float]:
        return state.is_held_back(now), -state.priority, loads[state.run], state.served

    ready = [state for state in states if _next_preference(state, fleet, queue)]
    while free > 1e-9 and ready:
        state = min(ready, key=turn)
        if (preference := _next_preference(state, fleet, queue)) is None:
            ready.remove(state)
            continue
        index = state.pending[preference][0]
        need, worker = fleet.need(state, index, queue), None
        if need.is_large and packing is None:
            packing = Packing(fleet, (f for each in states for f in each.flights_in_window(now)))
        if packing and (worker := packing.find_worker(need, queue)) is None:
            if not state.flights:  # else its own units make room for it as they end
                packing.reserve(need, queue)
            state.lacks_room = need.size
            ready.remove(state)
            continue
        state.pending[preference].popleft()
        flight = state.flights[index] = flight_of(state, queue, need, worker)
        if packing:
            packing.add(flight)
        state.lacks_room = 0
        loads[state.run] += flight.weight
        free -= flight.weight
        yield Send(state.task(index), queue, worker)


def _next_preference(state: RunState, fleet: Fleet, queue: str) -> str | None:
    """Which of the run's units this queue takes next. CPUs help a GPU once their own are sent."""
    queues = queues_for_gpu_units(state, fleet) if state.has_pending(GPU) else ()
    if queue == GPU:
        return GPU if GPU in queues else None
    takes = (CPU,)
    if CPU in queues:
        takes = (CPU, GPU) if GPU in queues else (GPU, CPU)
    return next(filter(state.has_pending, takes), None)


def _has_large_unit_next(states: Collection[RunState], fleet: Fleet, queues: list[str]) -> bool:
    return any(
        fleet.need(state, state.pending[preference][0], queue).is_large
        for queue in queues
        for state in states
        if (preference := _next_preference(state, fleet, queue))
    )
