"""Fitting units into the memory of the workers' hosts.

A unit that needs no more than a slot's even share of any host can run anywhere, so it goes on the
shared queue. While a larger one waits or runs, every unit is addressed to a worker that has room.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ...shared.resources import room_for_units
from ...shared.work import GPU, Lease
from .run_state import Flight, RunState

_UNLIMITED = 1 << 62  # for a worker that does not say what it has
_KILLS_BEFORE_ALONE = 2


class MemoryNeed(NamedTuple):
    size: int
    is_large: bool = False  # more than a slot's share
    is_alone: bool = False


class Fleet:
    """The workers of one census. Those that draw on the same memory are one host."""

    def __init__(self, leases: Iterable[Lease] = ()) -> None:
        self.leases = {lease.name: lease for lease in leases}
        self.slots: Counter[str] = Counter()  # by queue
        self.memory: dict[str, int] = {}  # by host
        host_slots: Counter[str] = Counter()
        for lease in self.leases.values():
            host, limit = host_of(lease), lease.memory_limit or _UNLIMITED
            self.slots[lease.queue] += lease.slots
            host_slots[host] += lease.slots
            self.memory[host] = min(limit, self.memory.get(host, limit))
        self.room = {
            host: room_for_units(memory, host_slots[host]) for host, memory in self.memory.items()
        }
        self.serving: dict[str, list[Lease]] = defaultdict(list)  # by queue, as are the next two
        self.largest: dict[str, int] = {}
        self._share: dict[str, int] = {}
        for lease in self.leases.values():
            if lease.slots:
                host, queue = host_of(lease), lease.queue
                share = self.room[host] // host_slots[host]
                self.serving[queue].append(lease)
                self.largest[queue] = max(self.memory[host], self.largest.get(queue, 0))
                self._share[queue] = min(share, self._share.get(queue, share))
        gpus = [lease.speedups for lease in self.serving[GPU]]
        self.is_on_trial = None in gpus
        self.speedups: dict[str, float] = defaultdict(float)  # by path: the mean of the GPUs
        for speedups in filter(None, gpus):
            for path, speedup in speedups.items():
                self.speedups[path] += speedup / len(gpus)

    def need(self, state: RunState, index: int, queue: str) -> MemoryNeed:
        """What a unit says that it needs; twice that once it has been killed, and then a host."""
        stated, kills = state.stated_memory(index), state.kills[index]
        largest, share = self.largest.get(queue, _UNLIMITED), self._share.get(queue, _UNLIMITED)
        likely = max(stated, state.likely_memory)
        if kills:
            likely = largest if kills >= _KILLS_BEFORE_ALONE else 2 * max(likely, share)
        size = max(stated, min(likely, largest))  # a guess keeps no unit from being tried
        is_alone = kills >= _KILLS_BEFORE_ALONE
        return MemoryNeed(size, is_alone or size > share, is_alone)


class Packing:
    """What each host and worker has taken on, for one round of sending."""

    def __init__(self, fleet: Fleet, flights: Iterable[Flight]) -> None:
        self._fleet = fleet
        self._used: Counter[str] = Counter()  # bytes, by host
        self._units: Counter[str] = Counter()  # by host
        self._closed: set[str] = set()  # hosts that take nothing more
        self._load: dict[str, float] = defaultdict(float)  # slots, by worker
        for flight in flights:
            self.add(flight)

    def add(self, flight: Flight) -> None:
        if (name := flight.holder or flight.addressee) is None:
            workers = self._fleet.serving[flight.queue]  # any of them may have taken it
        else:
            workers = [self._fleet.leases[name]] if name in self._fleet.leases else []
        for worker in workers:
            self._load[worker.name] += flight.weight
        for host in set(map(host_of, workers)):
            self._used[host] += flight.memory
            self._units[host] += 1
            if flight.is_alone:
                self._closed.add(host)

    def find_worker(self, need: MemoryNeed, queue: str) -> str | None:
        """The worker with a free slot whose host has the most room, if that is enough."""
        workers = [
            each
            for each in self._fleet.serving[queue]
            if each.slots - self._load[each.name] > 1e-9 and self._fits(need, host_of(each))
        ]
        return max(workers, key=lambda each: self._free(host_of(each))).name if workers else None

    def reserve(self, need: MemoryNeed, queue: str) -> None:
        """Let one host empty, or smaller units would keep a large one waiting for ever."""
        hosts = [host_of(each) for each in self._fleet.serving[queue]]
        if hosts := [host for host in hosts if need.size <= self._fleet.memory[host]]:
            self._closed.add(min(hosts, key=lambda host: (self._units[host], host)))

    def _fits(self, need: MemoryNeed, host: str) -> bool:
        if host in self._closed or need.size > self._fleet.memory[host]:
            return False
        if need.is_alone:
            return not self._units[host]
        return not need.size or not self._used[host] or need.size <= self._free(host)

    def _free(self, host: str) -> int:
        return self._fleet.room[host] - self._used[host]


def host_of(lease: Lease) -> str:
    return lease.memory_id or lease.name
