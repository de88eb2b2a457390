"""One process of the embedded pool: task ids in on standard input, reports out as JSON lines."""

import gc
import json
import os
import queue
import sys
import threading
from collections.abc import Iterable

from ...shared.startup import collector_paused


def serve(name: str, device: str) -> None:
    reports = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # what a library prints must not land among the reports
    # On Windows a read that waits on a pipe blocks every library that asks what standard input is.
    pipe = os.fdopen(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    orders: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(pipe, orders), daemon=True).start()

    with collector_paused():
        from ...shared.pool import WARM_UP
        from ...shared.settings import Settings
        from ...shared.store import Store
        from ...shared.work import Run, Task, TaskReport
        from .context import Host
        from .execute import Executor

        gc.freeze()

    def tell(report: TaskReport) -> None:
        print(json.dumps(report.encode()), file=reports)

    executor = None
    while True:
        order, *run = orders.get().split()
        # Not sooner: a process that is started ahead must leave it to the driver to refuse a store.
        executor = executor or Executor(Store(Settings.load()), Host(name, tell, device))
        if order == WARM_UP:
            executor.warm_up(Run(run[0], int(run[1])))
            print(file=reports)
        else:
            executor.execute(Task.parse(order))


def _listen(pipe: Iterable[str], orders: "queue.SimpleQueue[str]") -> None:
    for line in pipe:
        orders.put(line)
    os._exit(0)  # the driver is gone, so stop even in mid-unit


if __name__ == "__main__":
    serve(sys.argv[1], sys.argv[2])
