"""Keeping the worker's lease, from its main process.

A unit can hold the GIL of its own process for minutes, so the lease is not renewed from there. It
is renewed only while the main event loop ticks, so that a wedged worker loses its units.
"""

import logging
import os
import signal
import threading
import time
from contextlib import suppress
from dataclasses import replace

import psutil
import redis
from celery.worker import state

from ....shared.broker import Broker, explain
from ....shared.errors import StoreUnavailable, UserError
from ....shared.store import Store
from ....shared.work import LEASE_SECONDS, Lease, Task
from .slots import Slots

logger = logging.getLogger("muster.worker")

_RENEW_SECONDS = 0.5


class LeaseKeeper(threading.Thread):
    def __init__(self, offer: Lease, broker: Broker, store: Store, slots: Slots) -> None:
        super().__init__(name=offer.name, daemon=True)
        self.offer = offer  # the lease of this worker when idle
        self.broker, self.store, self.slots = broker, store, slots
        self.refusal: UserError | None = None
        self._store_identity = store.identity()
        self._ticked_at = time.monotonic()
        self._processes: dict[int, psutil.Process] = {}
        self._released = threading.Event()

    def tick(self) -> None:
        self._ticked_at = time.monotonic()

    def release(self) -> None:
        self._released.set()
        if self.is_alive():
            self.join()
        with suppress(redis.RedisError):
            self.broker.release(self.name, has_drained=self.slots.is_draining())

    def run(self) -> None:
        while not self._released.is_set():
            try:
                self._renew()
            except (redis.RedisError, StoreUnavailable, psutil.Error, OSError) as error:
                logger.warning("cannot renew the lease: %s", explain(error))
            except UserError as refusal:
                self.refusal = refusal
                os.kill(os.getpid(), signal.SIGTERM)
                return
            self._released.wait(_RENEW_SECONDS)

    def _renew(self) -> None:
        is_draining = self.slots.is_draining()  # the event loop stops while units finish
        if not is_draining and time.monotonic() - self._ticked_at > LEASE_SECONDS / 2:
            return
        self._store_identity = self._store_identity or self.store.identity()
        self.broker.require_same_cluster(self._store_identity)
        held = {Task.parse(each.id): each.worker_pid for each in state.requests.copy().values()}
        cpu_percent, memory_bytes = self._load()
        self.broker.renew(
            replace(
                self.offer,
                slots=0 if is_draining else self.offer.slots,
                tasks=tuple(held),
                cpu_percent=cpu_percent,
                memory_bytes=memory_bytes,
            )
        )
        for task in self.broker.stopped(held):
            if (child := held[task]) is not None:
                self.slots.kill(task, child)
        if self.store.cache and (open_jobs := self.broker.snapshot()) is not None:
            self.store.trim_cache(keep={*open_jobs, *(task.run.job for task in held)})

    def _load(self) -> tuple[float, int]:
        """The CPU percentage and resident bytes of this process and its children."""
        family = [psutil.Process(), *psutil.Process().children()]
        # A percentage is measured since the last call on the same object.
        self._processes = {each.pid: self._processes.get(each.pid, each) for each in family}
        cpu_percent, memory_bytes = 0.0, 0
        for process in self._processes.values():
            with suppress(psutil.Error):
                cpu_percent += process.cpu_percent()
                memory_bytes += process.memory_info().rss
        return cpu_percent, memory_bytes
