"""The cluster of `muster up`, as its users see it. `supervisor` keeps it running.

Its folder in `MUSTER_HOME` holds

    lock       held by the supervisor for as long as it lives
    turn       held by an `up` or a `down`, so that they take turns
    address    the broker's URL, the dashboard's, the store's place and Muster's version
    dashboard  its port and token, which outlast `down`
    workers    how many are wanted
    pids       its processes by name, for people and their tools; Muster uses `processes`
    *.log      their output
"""

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from ...shared import VERSION
from ...shared.errors import MusterError, UserError
from ...shared.locks import cluster_lock, is_locked, locked
from ...shared.settings import Settings
from ...shared.store import Store

T = TypeVar("T")

_START_SECONDS = 120
_STOP_SECONDS = 30


class LocalCluster:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.folder = settings.home / "cluster"

    @property
    def is_up(self) -> bool:
        return is_locked(cluster_lock(self.settings))

    def broker_url(self) -> str | None:
        return self.read("address", {}).get("broker") if self.is_up else None

    def dashboard_url(self) -> str | None:
        return self.read("address", {}).get("dashboard") if self.is_up else None

    def up(self, workers: int) -> None:
        """Start the cluster, or scale the one that is up, and wait for its workers."""
        if self.settings.broker:
            raise UserError("MUSTER_BROKER names another cluster; unset it to use a local one")
        with locked(self.settings.folder("cluster") / "turn"):
            if not self.is_up:
                self._start(workers)
                return
            if (store := self._address().get("store")) != self.settings.store:
                raise UserError(f"the cluster is up on another store ({store}); first: muster down")
            self.scale(workers)

    def scale(self, workers: int) -> None:
        """Set the number of workers. Those that go finish or checkpoint their units first."""
        if not self.is_up:
            raise UserError("no local cluster is up; start one with: muster up")
        # Replacing it unasked would throw away the work of its open jobs.
        if (version := self._address().get("version", "of an earlier version")) != VERSION:
            raise UserError(
                f"the cluster that is up runs Muster {version}, and this is {VERSION}; to replace"
                " it: muster down && muster up (its open jobs start again from their input)"
            )
        Store(self.settings).exists()  # Workers with no store to write to are of no use.
        self.write("workers", workers)
        self._await(lambda: self._is_serving(workers))

    def down(self) -> bool:
        """Stop the cluster, and say whether any of it ran. Its open jobs stay in the store."""
        if not self.folder.exists():
            return False
        with locked(self.folder / "turn"):
            return self._stop()

    def _start(self, workers: int) -> None:
        redis_server()
        Store(self.settings).create()
        self._stop()  # whatever a killed supervisor left running
        self.write("workers", workers)
        with (self.folder / "supervisor.log").open("wb") as log:
            supervisor = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.supervisor"],
                env=replace(self.settings, broker=None).environment(),
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._await(lambda: self.is_up or supervisor.poll() is not None)
        self._await(lambda: self._is_serving(workers))

    def _stop(self) -> bool:
        import psutil

        from .processes import find_processes

        before = find_processes(self.folder)
        for supervisor in before.supervisors:
            with suppress(psutil.Error):
                supervisor.terminate()
                supervisor.resume()  # a suspended one would not hear
        if before.supervisors:
            self._await_unlock()
        after = find_processes(self.folder)
        for process in after.supervisors + after.others + before.others:
            with suppress(psutil.Error):
                process.kill()
        self._await_unlock()
        if self.is_up:
            raise MusterError(f"another user's or host's process runs the cluster in {self.folder}")
        if sockets := self.read("address", {}).get("sockets"):
            shutil.rmtree(sockets, ignore_errors=True)
        for name in ("address", "pids"):
            (self.folder / name).unlink(missing_ok=True)
        return bool(before.supervisors or before.others)

    def read(self, name: str, default: T) -> T:
        """The file's value, or the default if it is missing or damaged."""
        try:
            value = json.loads((self.folder / name).read_bytes())
        except (FileNotFoundError, ValueError):
            return default
        return value if isinstance(value, type(default)) else default

    def write(self, name: str, value: Any) -> None:
        draft = self.folder / f".{name}"
        draft.write_text(json.dumps(value))
        draft.replace(self.folder / name)

    def _address(self) -> dict[str, str]:
        """The supervisor writes it as it starts, and again if it is damaged."""

        def look() -> dict[str, str]:
            self._require_up()
            return self.read("address", {})

        return self._await(look)

    def _require_up(self) -> None:
        if not self.is_up:
            raise MusterError(f"the cluster stopped as it started; see the logs in {self.folder}")

    def _is_serving(self, workers: int) -> bool:
        import redis

        from ...shared.broker import Broker
        from .processes import find_processes

        self._require_up()
        if (url := self.broker_url()) is None:
            return False
        with suppress(redis.RedisError):
            broker = Broker(url)
            if broker.snapshot() is None:
                return False
            ours = {process.pid for process in find_processes(self.folder).others}
            leases = broker.census().leases
            return sum(lease.slots for lease in leases if lease.pid in ours) == workers
        return False

    def _await_unlock(self) -> None:
        deadline = time.monotonic() + _STOP_SECONDS
        while self.is_up and time.monotonic() < deadline:
            time.sleep(0.02)

    def _await(self, condition: Callable[[], T]) -> T:
        deadline = time.monotonic() + _START_SECONDS
        while not (found := condition()):
            if time.monotonic() > deadline:
                raise MusterError(f"the cluster is not ready; see the logs in {self.folder}")
            time.sleep(0.05)
        return found


def redis_server() -> str:
    found = shutil.which("redis-server") or shutil.which("valkey-server")
    if found is None:
        raise UserError(
            "a cluster needs redis-server or valkey-server on the PATH (from apt, brew or"
            " conda-forge); `muster run` works without one"
        )
    return found
