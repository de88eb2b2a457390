"""The embedded driver's worker processes.

They are plain subprocesses, not `multiprocessing` children, so a user's script needs no
`if __name__ == "__main__"` guard and a unit's crash is told apart from its neighbours'.
"""

import io
import json
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue

from .entry_points import SLOT
from .resources import usable_cores
from .settings import Settings
from .system import IS_WINDOWS, OWN_GROUP
from .work import CPU, GPU, QUEUES, Census, Lease, Run, Task, TaskOutcome, TaskReport

# The kernel's SIGKILL, or on Windows STATUS_NO_MEMORY and STATUS_COMMITMENT_LIMIT.
_OUT_OF_MEMORY = (0xC0000017, 0xC000012D) if IS_WINDOWS else (-signal.SIGKILL,)
_EXIT_SECONDS = 1
_FIRST_SLOTS = 2  # start at once; the others, when there are units for them

WARM_UP = "warm-up"  # an order, followed by a run and answered with an empty line

_Line = tuple[subprocess.Popen[bytes], bytes]  # empty once the process has ended


@dataclass
class _Slot:
    queue: str
    process: subprocess.Popen[bytes]
    reader: threading.Thread
    task: Task | None = None
    is_warming_up: bool = False


_started_ahead: list[subprocess.Popen[bytes]] = []


@contextmanager
def starting_ahead(settings: Settings) -> Iterator[None]:
    """Start the first processes of the next pool, which import while its job is being submitted."""
    slots = min(_FIRST_SLOTS, settings.slots or usable_cores())
    _started_ahead.extend(_launch(settings, CPU) for _ in range(slots))
    try:
        yield
    finally:
        while _started_ahead:
            with _started_ahead.pop() as process:
                process.kill()


class ProcessPool:
    def __init__(self, settings: Settings, cpu_slots: int) -> None:
        self.size = {CPU: cpu_slots, GPU: 0}
        self._settings = settings
        self._memory = settings.memory()
        self._slots: list[_Slot] = []
        self._waiting: dict[str, deque[Task]] = {queue: deque() for queue in QUEUES}
        self._lines: SimpleQueue[_Line] = SimpleQueue()
        for _ in range(min(_FIRST_SLOTS, cpu_slots)):
            self._start(CPU)

    def warm_up(self, run: Run) -> None:
        """Have one process load and compile what the job needs, while another reads its data."""
        if self.size[CPU] > 1 and (slot := self._free_slot(CPU)):
            slot.is_warming_up = True
            _order(slot, f"{WARM_UP} {run.job} {run.number}")

    def send(self, task: Task, queue: str) -> None:
        self._waiting[queue].append(task)
        self._hand_out()

    def receive(self, seconds: float) -> list[TaskReport]:
        lines = []
        with suppress(Empty):
            lines.append(self._lines.get(timeout=seconds))
            lines += [self._lines.get() for _ in range(self._lines.qsize())]
        reports = [report for line in lines if (report := self._read(*line))]
        self._hand_out()
        return reports

    def census(self) -> Census:
        leases = [
            Lease(
                queue,
                queue,
                size,
                tuple(s.task for s in self._slots if s.task and s.queue == queue),
                memory_limit=self._memory.limit,
                memory_id=self._memory.id,
            )
            for queue, size in self.size.items()
        ]
        return Census({queue: list(tasks) for queue, tasks in self._waiting.items()}, leases)

    def retire(self, queue: str) -> None:
        """Kill this queue's processes, and offer it no more."""
        self.size[queue] = 0
        self._waiting[queue].clear()
        for slot in [slot for slot in self._slots if slot.queue == queue]:
            self._remove(slot)

    def close(self) -> None:
        """Kill every process. Commits are atomic, so nothing finished is lost."""
        for slot in self._slots:  # all at once, since each takes a while to go
            slot.process.kill()
        for slot in list(self._slots):
            self._remove(slot)
        for tasks in self._waiting.values():
            tasks.clear()

    def _hand_out(self) -> None:
        for queue, tasks in self._waiting.items():
            while tasks and (slot := self._free_slot(queue)):
                slot.task = tasks.popleft()
                _order(slot, str(slot.task))

    def _free_slot(self, queue: str) -> _Slot | None:
        slots = [slot for slot in self._slots if slot.queue == queue]
        idle = next((slot for slot in slots if slot.task is None and not slot.is_warming_up), None)
        return idle or (self._start(queue) if len(slots) < self.size[queue] else None)

    def _start(self, queue: str) -> _Slot:
        is_started = queue == CPU and _started_ahead
        process = _started_ahead.pop() if is_started else _launch(self._settings, queue)
        # A thread, since Windows cannot wait on several pipes at once.
        reader = threading.Thread(target=_pass_on, args=(process, self._lines), daemon=True)
        reader.start()
        slot = _Slot(queue, process, reader)
        self._slots.append(slot)
        return slot

    def _read(self, process: subprocess.Popen[bytes], line: bytes) -> TaskReport | None:
        slot = next((slot for slot in self._slots if slot.process is process), None)
        if slot is None:  # the last words of one that was removed
            return None
        if not line:
            return self._bury(slot)
        if slot.is_warming_up:
            slot.is_warming_up = False
            return None
        report = TaskReport.decode(json.loads(line))
        if not report.outcome.is_interim:
            slot.task = None
        return report

    def _bury(self, slot: _Slot) -> TaskReport | None:
        with suppress(subprocess.TimeoutExpired):  # or the kill below would hide the cause
            slot.process.wait(_EXIT_SECONDS)
        code = self._remove(slot)
        if slot.task is None:
            return None
        detail = f"signal {-code}" if code < 0 else f"exit status {code}"
        return TaskReport(
            slot.task, TaskOutcome.CRASHED, detail=detail, is_out_of_memory=code in _OUT_OF_MEMORY
        )

    def _remove(self, slot: _Slot) -> int:
        assert slot.process.stdin is not None
        self._slots.remove(slot)
        slot.process.kill()
        slot.process.stdin.close()
        # On Windows a venv's python.exe only launches the interpreter, which dies a moment later.
        # Its output ends when it has let go of its files.
        slot.reader.join(_EXIT_SECONDS)
        return slot.process.wait()


def _launch(settings: Settings, queue: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", SLOT, "local", "cuda" if queue == GPU else "cpu"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
        env=settings.environment(),
        **OWN_GROUP,  # Ctrl-C is for the driver alone
    )


def _order(slot: _Slot, line: str) -> None:
    assert slot.process.stdin is not None
    with suppress(OSError):  # `_read` sees the death, and reports it
        slot.process.stdin.write(f"{line}\n".encode())


def _pass_on(process: subprocess.Popen[bytes], lines: SimpleQueue[_Line]) -> None:
    assert isinstance(process.stdout, io.RawIOBase)
    with suppress(OSError), io.BufferedReader(process.stdout) as output:
        for line in output:
            if line.endswith(b"\n"):  # or the process died while it wrote
                lines.put((process, line))
    lines.put((process, b""))
