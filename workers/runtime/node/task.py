"""The one Celery task. Every process of a worker imports this, and learns its part from the
environment that `start` sets."""

import os
import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import redis
from celery import shared_task, signals
from celery.worker.request import Request

from ....shared import VERSION
from ....shared.broker import UNIT_TASK, Broker
from ....shared.entry_points import ARCHIVE
from ....shared.errors import StoreUnavailable
from ....shared.settings import Settings
from ....shared.startup import import_for_good
from ....shared.store import Store
from ....shared.work import STORE_PAUSE_SECONDS, Task, TaskOutcome, TaskReport
from .slots import Slots

if TYPE_CHECKING:
    from ..execute import Executor

NAME, DEVICE, SLOTS = "MUSTER_WORKER_NAME", "MUSTER_WORKER_DEVICE", "MUSTER_WORKER_SLOTS"
GPU_PATHS = "MUSTER_WORKER_GPU_PATHS"


class UnitRequest(Request):
    """Lives in the main process, which outlives a child that a unit takes down."""

    def on_failure(self, exc_info: Any, *_: Any, **__: Any) -> Any:
        detail = str(exc_info.exception).partition("prematurely: ")[2].partition(" Job:")[0]
        is_killed = "SIGKILL" in detail  # Celery keeps the signal only in its message
        task, worker = Task.parse(self.id), os.environ[NAME]
        _tell(
            TaskReport(task, TaskOutcome.CRASHED, worker, detail=detail, is_out_of_memory=is_killed)
        )
        # Without `return_ok`, Celery logs a traceback of its own for every cancelled unit.
        return super().on_failure(exc_info, return_ok=True)


@shared_task(name=UNIT_TASK, bind=True, Request=UnitRequest)
def run_unit(self: Any, store_identity: str, version: str) -> None:
    task = Task.parse(self.request.id)
    try:
        if (store_identity, version) != (_store_identity(), VERSION):
            raise StoreUnavailable("another store or version")  # the main process is about to stop
    except StoreUnavailable as error:
        time.sleep(STORE_PAUSE_SECONDS)
        _tell(TaskReport(task, TaskOutcome.POSTPONED, os.environ[NAME], detail=str(error)))
        return
    with _slots().running(task):
        _executor().execute(task)


@signals.worker_process_init.connect
def _warm_up(**_: Any) -> None:
    import_for_good(ARCHIVE)  # what every job needs, while there is none to wait


def _tell(report: TaskReport) -> None:
    with suppress(redis.RedisError):  # the scheduler will find the result in the store
        _broker().report(report)


@cache
def _broker() -> Broker:
    return Broker(Settings.load().broker or "")


@cache
def _slots() -> Slots:
    return Slots(Path(os.environ[SLOTS]))


@cache
def _store_identity() -> str:
    store = _executor().store
    if (identity := store.identity()) is None:
        raise StoreUnavailable(f"there is no store at {store.location}")
    return identity


@cache
def _executor() -> "Executor":
    from ..context import Host
    from ..execute import Executor

    paths = os.environ[GPU_PATHS].split(",")
    host = Host(os.environ[NAME], _tell, os.environ[DEVICE], _slots().is_draining, paths)
    executor = Executor(Store(Settings.load()), host)
    threading.Thread(target=executor.forget_when_idle, daemon=True).start()
    return executor
