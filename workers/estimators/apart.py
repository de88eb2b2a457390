"""Processes for units that train a network, since torch has one random stream a process.

A request and its answer are bundles, sent over a socket pair.
"""

import os
import pkgutil
import subprocess
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import TYPE_CHECKING, Any

from ...shared.errors import JobFailed
from ...shared.settings import SINGLE_THREADED
from ...shared.specs import spec_class
from ..bundle import pack, unpack
from ..kind import Unit

if TYPE_CHECKING:
    from .memory import MemoryJob


class Processes:
    """Starts one for each unit that finds the others busy."""

    def __init__(self) -> None:
        self._started: list[subprocess.Popen[bytes]] = []
        self._idle: list[Connection] = []
        self._lock = threading.Lock()

    def run(self, job: "MemoryJob[Any]", unit: Unit) -> bytes:
        with self._lock:
            job.advance()  # None may start after `close`.
            connection = self._idle.pop() if self._idle else self._start()
        request = {
            "kind": job.spec.kind,
            "options": job.spec.model_dump(mode="json", exclude_unset=True),
            "function": f"{unit.function.__module__}:{unit.function.__qualname__}",
            "arguments": unit.arguments,
            "sizes": {stage: len(results) for stage, results in job.done.items()},
        }
        try:
            connection.send_bytes(pack(request))
            for results in job.done.values():
                for result in results:
                    connection.send_bytes(result)
            answer = connection.recv_bytes()
        except (EOFError, OSError):
            raise JobFailed(
                "the process that trained a network died; standard error has any cause it gave"
            ) from None
        self._idle.append(connection)
        return answer

    def close(self) -> None:
        with self._lock:
            for process in self._started:
                process.kill()
                process.wait()

    def _start(self) -> Connection:
        ours, theirs = Pipe()
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=theirs.fileno(),
                env=os.environ | SINGLE_THREADED,
                process_group=0,  # Ctrl-C is for the caller alone
            )
        self._started.append(process)
        return ours


def _serve(connection: Connection) -> None:
    from .memory import MemoryJob

    class Served(MemoryJob[Any]):
        def advance(self) -> None:
            if connection.poll():  # Nothing is sent in mid-unit, so the caller is gone.
                raise EOFError

    while True:
        request = unpack(connection.recv_bytes())
        done = {
            stage: [connection.recv_bytes() for _ in range(size)]
            for stage, size in request["sizes"].items()
        }
        job = Served(spec_class(request["kind"]).model_validate(request["options"]), done)
        function = pkgutil.resolve_name(request["function"])
        connection.send_bytes(pack(function(job, **request["arguments"])))


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        _serve(Connection(sys.stdin.fileno()))
