"""The background process of `muster up`: it starts Redis, a scheduler and the workers, and
restarts whichever dies. Nothing that it cannot write or start ends it, or the others."""

import logging
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

import psutil
import redis

from ...shared import VERSION
from ...shared.broker import Broker
from ...shared.locks import try_lock
from ...shared.settings import Settings
from . import LocalCluster, redis_server
from .address import LOOPBACK, lasting_address
from .watchdog import Watchdog

logger = logging.getLogger("muster.supervisor")

_MUSTER = [sys.executable, "-P", "-m", "muster.cli"]
_RESTART_SECONDS = 1.0  # between starts of one process, so that one that cannot start does not spin
_WATCH_SECONDS = 1.0
_DRAIN_SECONDS = 3.0  # then `down` kills; an unfinished unit only runs again


class Supervisor:
    def __init__(self, cluster: LocalCluster, sockets: Path) -> None:
        self.cluster = cluster
        self.socket = sockets / "redis.sock"
        self.broker = f"unix://{self.socket}"
        # Other users of this machine can reach loopback, so the dashboard has a token even there.
        self.dashboard = lasting_address(cluster.folder / "dashboard")
        self.children: dict[str, psutil.Popen] = {}
        self.draining: list[psutil.Popen] = []
        self._started_at: dict[str, float] = {}
        self._redis_server = redis_server()
        self._workers = 0
        self._heartbeats, self._watchdog = Broker(self.broker), Watchdog()
        self._watch_at = 0.0

    def supervise(self, stopping: threading.Event) -> None:
        try:
            while not stopping.is_set() and self.cluster.folder.exists():
                self._reconcile()
                self._record()
                self._watch_scheduler()
                stopping.wait(0.1)
        finally:
            server = [self.children.pop("redis")] if "redis" in self.children else []
            _stop([*self.children.values(), *self.draining])
            _stop(server)

    def _commands(self) -> dict[str, list[str]]:
        server = [self._redis_server, "--port", "0", "--unixsocket", str(self.socket), "--save", ""]
        commands = {"redis": [*server, "--unixsocketperm", "700"]}
        with suppress(OSError):
            self._workers = self.cluster.read("workers", self._workers)
        if self.socket.exists():
            address = f"{LOOPBACK}:{self.dashboard.port}"
            commands["scheduler"] = [*_MUSTER, "scheduler", "--http", address]
            for number in range(self._workers):
                commands[f"worker-{number + 1}"] = [*_MUSTER, "worker", "--concurrency", "1"]
        return commands

    def _reconcile(self) -> None:
        commands = self._commands()
        self.draining = [child for child in self.draining if child.poll() is None]
        for name, child in list(self.children.items()):
            if child.poll() is not None:
                del self.children[name]
            elif name not in commands:
                child.terminate()
                self.draining.append(self.children.pop(name))
        for name in commands.keys() - self.children.keys():
            if time.monotonic() - self._started_at.get(name, -_RESTART_SECONDS) >= _RESTART_SECONDS:
                self._start(name, commands[name])

    def _record(self) -> None:
        """Write the files that are out of date or damaged, if there is room."""
        address = {
            "broker": self.broker,
            "dashboard": self.dashboard.url,
            "store": self.cluster.settings.store,
            "sockets": str(self.socket.parent),
            "version": VERSION,
        }
        pids = {"supervisor": [os.getpid()]}
        pids |= {name: [child.pid] for name, child in self.children.items()}
        for name, value in (("address", address), ("pids", pids)):
            with suppress(OSError):
                if self.cluster.read(name, {}) != value:
                    self.cluster.write(name, value)

    def _watch_scheduler(self) -> None:
        scheduler = self.children.get("scheduler")
        if scheduler is None or time.monotonic() < self._watch_at:
            return
        try:
            is_beating = self._heartbeats.snapshot() is not None
        except redis.RedisError:
            is_beating = None
        self._watch_at = time.monotonic() + _WATCH_SECONDS
        if self._watchdog.is_frozen(scheduler.pid, is_beating, time.monotonic()):
            logger.warning("the scheduler has stopped answering, and is replaced")
            with suppress(psutil.Error):
                scheduler.kill()

    def _start(self, name: str, command: list[str]) -> None:
        environment = replace(self.cluster.settings, broker=self.broker).environment()
        environment |= {"MUSTER_TOKEN": self.dashboard.token, "TMPDIR": str(self.socket.parent)}
        try:
            # `find_processes` knows the cluster's processes by this standard input.
            with (self.cluster.folder / "lock").open("rb") as mark, self._open_log(name) as log:
                self.children[name] = psutil.Popen(
                    command, env=environment, stdin=mark, stdout=log, stderr=log
                )
        except OSError as error:
            logger.warning("cannot start %s: %s", name, error)
        self._started_at[name] = time.monotonic()

    def _open_log(self, name: str) -> IO[bytes]:
        mode = "ab" if name in self._started_at else "wb"
        try:
            return (self.cluster.folder / f"{name}.log").open(mode)
        except OSError:  # better to run unlogged than not at all
            return Path(os.devnull).open("wb")


def _stop(children: list[psutil.Popen]) -> None:
    for child in children:
        with suppress(psutil.Error):
            child.terminate()
    _, still_running = psutil.wait_procs(children, timeout=_DRAIN_SECONDS)
    for child in still_running:
        with suppress(psutil.Error, subprocess.SubprocessError):
            child.kill()
            child.wait(_DRAIN_SECONDS)


def main() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    cluster = LocalCluster(Settings.load())
    # A client that looks at the lock holds it for an instant, so one try is not enough.
    for _ in range(20):
        if lock := try_lock(cluster.folder / "lock"):
            break
        time.sleep(0.01)
    else:
        return
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    # A socket's path can have only about 100 bytes, which rules out a deep home folder.
    short = None if len(tempfile.gettempdir()) < 60 else "/tmp"
    with lock, tempfile.TemporaryDirectory(prefix="muster-", dir=short) as sockets:
        Supervisor(cluster, Path(sockets)).supervise(stopping)


if __name__ == "__main__":
    main()
