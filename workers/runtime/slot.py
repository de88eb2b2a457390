"""One process of the embedded pool: task ids in on standard input, reports out as JSON lines."""

import json
import os
import queue
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module

from ...shared.settings import Settings
from ...shared.store import Store
from ...shared.work import Task, TaskReport


def serve(name: str, device: str, preload: list[str]) -> None:
    reports = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # what a library prints must not land among the reports
    # On Windows a read that waits on a pipe blocks every library that asks what standard input is.
    orders = os.fdopen(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    tasks: queue.SimpleQueue[Task] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(orders, tasks), daemon=True).start()

    from .context import Host
    from .execute import Executor

    def tell(report: TaskReport) -> None:
        print(json.dumps(report.encode()), file=reports)

    executor = Executor(Store(Settings.load()), Host(name, tell, device))
    while True:
        if preload and tasks.empty():
            with suppress(Exception):  # the unit that needs it reports the cause
                import_module(preload.pop(0))
        else:
            executor.execute(tasks.get())


def _listen(orders: Iterable[str], tasks: "queue.SimpleQueue[Task]") -> None:
    for line in orders:
        tasks.put(Task.parse(line.strip()))
    os._exit(0)  # the driver is gone, so stop even in mid-unit


if __name__ == "__main__":
    serve(sys.argv[1], sys.argv[2], sys.argv[3:])
