"""Workers, queues and a store in simulated time, around the real state machine."""

import heapq
import itertools
from collections import Counter, defaultdict, deque

from muster.scheduler.core import events
from muster.scheduler.core.machine import MOST_CRASHES, Machine
from muster.shared.resources import PROCESS_BYTES
from muster.shared.work import (
    CPU,
    GPU,
    PLANNER,
    Census,
    GpuPath,
    Lease,
    Outline,
    Position,
    Run,
    TaskOutcome,
    TaskReport,
)


def check_invariants(machine):
    for run, state in machine.runs.items():
        assert state.run == run
        assert state.flights.keys() <= state.unfinished
        listed = {index for pending in state.pending.values() for index in pending}
        assert state.unfinished <= listed | state.flights.keys(), "a unit is forgotten"
        if state.position is None:
            assert not state.unfinished
            continue
        outline = state.position.outline
        assert all(0 <= i < outline.size if outline else i == PLANNER for i in state.unfinished)
        assert state.unfinished.isdisjoint(state.position.committed)
        assert state.look_again_at is None or not state.unfinished
        assert max(state.crashes.values(), default=0) < MOST_CRASHES
        for index, flight in state.flights.items():
            assert 0 < flight.weight <= 1
            assert flight.queue == CPU or index in state.gpu_units
            assert flight.memory >= state.stated_memory(index)


class World:
    """Each worker has one slot. A message takes `latency` seconds each way.

    A host whose units take more than its memory kills the last to start. For `stale` seconds the
    store goes on calling a plan missing that it once found missing, as NFS does.
    """

    def __init__(self, cpu=0, gpu=0, latency=0.002, memory=0, stale=0):
        self.memory, self.stale = memory, stale
        self.is_checked = cpu < 100  # the invariants cost as much as there are units
        self.hosts, self.needs, self.missed = {}, {}, {}
        self.addressed, self.kills = defaultdict(deque), 0
        self.machine, self.now, self.latency = Machine(), 0.0, latency
        self.workers = {}  # name -> [queue, task or None]
        self.queues = {CPU: deque(), GPU: deque()}
        self.stages, self.seconds, self.committed = {}, {}, set()
        self.endings, self.notes, self.starts = {}, [], []
        self.busy_seconds, self.retired = 0.0, frozenset()
        self.speedup, self.proved = 1, dict.fromkeys(GpuPath, 100.0)  # a GPU's, and its claim
        self.outcome_of = lambda task: TaskOutcome.COMMITTED
        self._agenda, self._order, self._names = [], itertools.count(), itertools.count()
        for queue in [CPU] * cpu + [GPU] * gpu:
            self.add_worker(queue)
        self._at(0, self._census)

    def add_worker(self, queue=CPU, host="host", memory=None):
        name = f"w{next(self._names)}"
        self.hosts[name] = host, memory or self.memory
        self.workers[name] = [queue, None]
        self._pull()
        return name

    def submit(
        self, job, sizes, seconds=1.0, gpu=False, priority=0, deadline=3600, need=0, stated=None
    ):
        stated = need if stated is None else stated
        self.needs[job] = need
        middle = [
            Outline(
                f"s{n}",
                size,
                list(range(size)) if gpu else [],
                memory=[stated] * size if stated else [],
                gpu_path=gpu or GpuPath.OTHER,
            )
            for n, size in enumerate(sizes)
        ]
        self.stages[job] = [Outline("prepare", 1), *middle, Outline("report", 1, is_last=True)]
        self.seconds[job] = seconds
        self.feed(events.Opened(Run(job, 1), priority, deadline))

    def run(self, seconds):
        until = self.now + seconds
        while self._agenda[0][0] <= until:
            self.now, _, action, arguments = heapq.heappop(self._agenda)
            action(*arguments)
        self.now = until

    def running(self):
        return Counter(task.run.job for _, task in self.workers.values() if task)

    def times_started(self, job):
        return Counter(task[1:] for _, _, task in self.starts if task.run.job == job)

    def feed(self, event):
        due = deque(self._handle(event))
        while due:
            if answer := self._carry_out(due.popleft()):
                due.extend(self._handle(answer))
        for send in self.machine.dispatch(self.now):
            queue = self.addressed[send.worker] if send.worker else self.queues[send.queue]
            queue.append(send.task)
            self._at(self.latency, self._pull)
        if self.is_checked:
            check_invariants(self.machine)

    def _handle(self, event):
        instructions = self.machine.handle(event, self.now)
        if self.is_checked:
            check_invariants(self.machine)
        return instructions

    def _carry_out(self, instruction):
        match instruction:
            case events.Locate(run, stage, earlier):
                return events.Located(run, self._position(run.job, stage, earlier))
            case events.Check(task):
                return events.Checked(task, (task.run.job, *task[1:]) in self.committed)
            case events.End(run, state, error):
                self.endings.setdefault(run.job, (state, error, self.now))
            case events.Purge(queue, worker):
                (self.addressed[worker] if worker else self.queues[queue]).clear()
            case events.Note(_, message):
                self.notes.append(message)
        return None

    def _position(self, job, stage, earlier):
        is_stale = self.now < self.missed.get((job, stage), 0)
        if stage and (is_stale or (job, stage, PLANNER) not in self.committed):
            if not is_stale:
                self.missed[job, stage] = self.now + self.stale
            return Position(stage, None, earlier_units=earlier)
        outline = self.stages[job][stage]
        done = frozenset(i for i in range(outline.size) if (job, stage, i) in self.committed)
        position = Position(stage, outline, done, earlier)
        if position.is_complete and not outline.is_last:
            return self._position(job, stage + 1, earlier + outline.size)
        return position

    def _pull(self):
        for name, worker in self.workers.items():
            if worker[1] is None and (queue := self.addressed.get(name) or self.queues[worker[0]]):
                task = worker[1] = queue.popleft()
                self.starts.append((self.now, worker[0], task))
                if self._overflows(name):
                    worker[1] = None
                    self.kills += 1
                    report = TaskReport(task, TaskOutcome.CRASHED, name, is_out_of_memory=True)
                    self._at(0.1, self.feed, report)
                    self._at(0.1, self._pull)
                    continue
                seconds = self.seconds[task.run.job] if self._is_work(task) else 0.01
                seconds /= self.speedup if worker[0] == GPU else 1
                self._at(seconds, self._finish, name, task, seconds)

    def _is_work(self, task):
        return task.index != PLANNER and self.stages[task.run.job][task.stage].name[0] == "s"

    def _need(self, task):
        return self.needs[task.run.job] if task and self._is_work(task) else 0

    def _overflows(self, name):
        host = _, memory = self.hosts[name]
        beside = (task for each, (_, task) in self.workers.items() if self.hosts[each] == host)
        return memory > 0 and sum(map(self._need, beside)) > memory

    def _finish(self, name, task, seconds):
        if name not in self.workers:
            return
        self.workers[name][1] = None
        self.busy_seconds += seconds
        outcome = self.outcome_of(task)
        if outcome in (TaskOutcome.COMMITTED, None):  # None: it commits, but its report is lost
            self.committed.add((task.run.job, *task[1:]))
        if outcome:
            peak = PROCESS_BYTES + self._need(task)
            self._at(self.latency, self.feed, TaskReport(task, outcome, name, seconds, 0, peak))
        self._pull()

    def _census(self):
        leases = [
            Lease(
                name,
                queue,
                1,
                (task,) if task else (),
                memory_id=self.hosts[name][0],
                memory_limit=self.hosts[name][1],
                speedups=self.proved if queue == GPU else {},
            )
            for name, (queue, task) in self.workers.items()
        ]
        waiting = {queue: list(tasks) for queue, tasks in self.queues.items()}
        addressed = {name: list(self.addressed[name]) for name in self.workers}
        self.feed(Census(waiting, leases, addressed, self.retired))
        self._at(0.2, self._census)

    def _at(self, delay, action, *arguments):
        heapq.heappush(self._agenda, (self.now + delay, next(self._order), action, arguments))
