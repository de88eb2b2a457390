"""Asking another process about dropped files. `reading` is that process."""

import json
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

from ...shared.errors import UserError
from ...shared.settings import Settings
from ...shared.system import OWN_GROUP

_MOST_AT_ONCE = 2
_IDLE_SECONDS = 300  # then a process goes, with the memory that its last file took


class FileReader:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._turns = threading.Semaphore(_MOST_AT_ONCE)
        self._lock = threading.Lock()
        self._idle: dict[subprocess.Popen[str], threading.Timer] = {}

    def warm_up(self) -> None:
        """Begin the imports while the first file is still on its way."""
        if not self._idle:
            self._rest(self._start())

    def ask(self, call: str, **arguments: Any) -> dict[str, Any]:
        request = json.dumps({"call": call, "arguments": arguments}, default=str)
        with self._turns:
            process, line = self._take(), ""
            assert process.stdin is not None and process.stdout is not None
            with suppress(OSError):
                process.stdin.write(f"{request}\n")
                process.stdin.flush()
                line = process.stdout.readline()
            if not line.endswith("\n"):
                _end(process)
                raise UserError("reading stopped short, most likely for lack of memory")
            self._rest(process)
        if "error" in (reply := json.loads(line)):
            raise UserError(reply["error"])
        return reply

    def _start(self) -> subprocess.Popen[str]:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.reading"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="ascii",  # as JSON is written
            env=self._settings.environment(),
            **OWN_GROUP,  # Ctrl-C is for the server alone
        )

    def _take(self) -> subprocess.Popen[str]:
        with self._lock:
            while self._idle:
                process, timer = self._idle.popitem()
                timer.cancel()
                if process.poll() is None:
                    return process
                _end(process)
        return self._start()

    def _rest(self, process: subprocess.Popen[str]) -> None:
        def retire() -> None:
            with self._lock:
                if self._idle.pop(process, None):
                    _end(process)

        timer = threading.Timer(_IDLE_SECONDS, retire)
        timer.daemon = True
        with self._lock:
            self._idle[process] = timer
        timer.start()


def _end(process: subprocess.Popen[str]) -> None:
    with suppress(OSError), process:
        process.kill()
