"""Ways to run Muster from a test."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil

from muster.scheduler import Client
from muster.shared.work import PLANNER, Run, State, Task

ROOT = Path(__file__).parents[1]
_PATIENCE = 900 if sys.platform == "win32" else 90  # seconds; processes start slowly under Wine


def run_in_process(home, kind, data=None, **options):
    client = Client(home=home)
    job = client.submit(kind, data, **options)
    drive_in_process(client, job)
    return job.results()


def drive_in_process(client, job):
    from muster.workers.runtime.context import Host
    from muster.workers.runtime.execute import Executor

    run, stored = Run(job.id, 1), client.store.job(job.id)
    executor = Executor(client.store, Host("test", lambda report: None))
    while stored.is_open(run):
        position = stored.work.position()
        if position.is_complete:
            stored.end(run, State.DONE)
        else:
            for index in range(position.outline.size) if position.outline else [PLANNER]:
                executor.execute(Task(run, position.stage, index))
    print(*(entry.message for entry in job.log()), sep="\n")  # pytest shows it on failure


def eventually(condition, seconds=_PATIENCE):
    """Wait for something to come true, and return it. The limit only keeps a failure finite."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Muster:
    """Calls the installed command in a folder of its own, and ends all that it started."""

    def __init__(self, folder, **environment):
        self.folder = Path(folder)
        self.home = self.folder / "home"
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("MUSTER_", "AWS_"))}
        self.environment = {
            **inherited,
            "MUSTER_HOME": str(self.home),
            "MUSTER_KINDS": "probe=tests.probe:ProbeSpec",
            "PYTHONPATH": str(ROOT),
            **environment,
        }
        self._started = []

    def __call__(self, *arguments, status=0, **environment):
        done = subprocess.run(
            self._command(arguments),
            env=self.environment | environment,
            cwd=self.folder,
            capture_output=True,
            encoding="utf-8",
        )
        assert status is None or done.returncode == status, done.stdout + done.stderr
        return done

    def start(self, *arguments, **environment):
        """Start a command in the background. Its output goes to the file `process.log`."""
        return self.start_program(self._command(arguments), **environment)

    def start_program(self, command, **environment):
        log = self.folder / f"{len(self._started)}.log"
        with log.open("wb") as output:
            process = psutil.Popen(
                [str(part) for part in command],
                env=self.environment | environment,
                cwd=self.folder,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        process.log = log
        self._started.append(process)
        return process

    def submit(self, *arguments):
        return self("submit", *arguments).stdout.strip()

    def status(self, *job):
        return json.loads(self("status", *job, "--json").stdout)

    def client(self):
        found = self.environment.get
        return Client(home=self.home, store=found("MUSTER_STORE"), broker=found("MUSTER_BROKER"))

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for process in reversed(self._started):
            if process.poll() is None:
                process.kill()
                process.wait()
        if (self.home / "cluster" / "pids").exists():
            self("down")

    @staticmethod
    def _command(arguments):
        return [str(Path(sys.executable).with_name("muster")), *map(str, arguments)]
