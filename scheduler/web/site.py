"""What the pages act on."""

import os
import threading
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from flask import current_app, request, url_for

from ...shared.settings import Settings
from ...shared.work import Run, State
from ..client import Client
from ..core.activity import Activity
from ..job import Job
from ..results import Results
from ..status import JobStatus
from .drafts import Drafts
from .reader import FileReader
from .runner import JobRunner

_MOST_REMEMBERED = 200  # jobs whose results were looked into


class ResultsDigest(NamedTuple):
    answer: list[str]
    trust: list[str]
    files: list[str]


class Workshop:
    """What a site needs only if it takes jobs."""

    def __init__(self, settings: Settings, folder: Path) -> None:
        self.folder = folder
        self.drafts, self.reader, self.runner = Drafts(folder), FileReader(settings), JobRunner()
        threading.Thread(target=self.drafts.sweep_for_ever, daemon=True).start()


@dataclass
class Site:
    client: Client
    token: str | None
    workshop: Workshop | None = None  # with none, the site is read-only
    activity: Activity | None = None  # only a scheduler has it
    colours: dict[str, int] = field(default_factory=dict)  # by job

    def __post_init__(self) -> None:
        self.digest = lru_cache(_MOST_REMEMBERED)(self._digest)

    def start(self, job: Job) -> None:
        if self.workshop and self.client.broker is None:
            self.workshop.runner.add(job)

    def as_shown(self, status: JobStatus) -> JobStatus:
        """With no cluster, the store cannot know that this process is about to run a job."""
        if self.workshop is None or status.state is not State.QUEUED or self.client.broker:
            return status
        runner = self.workshop.runner
        if status.id not in (line := list(runner.line)):
            why = runner.faults.get(status.id, "nothing is running it")
        else:
            why = "" if line[0] == status.id else "another job is running"
        return replace(status, waiting_for=why)

    def without_paths(self, message: str) -> str:
        settings = self.client.settings
        if self.workshop:
            for draft in self.workshop.folder.iterdir():
                message = message.replace(f"{draft / 'files'}{os.sep}", "")
        return message.replace(settings.store, "…").replace(str(settings.home), "…")

    def _digest(self, run: Run) -> ResultsDigest:
        results = Results(self.client.store.job(run.job).results())
        summary = results.summary
        answer = summary.get("answer", summary["headline"])  # version 0.1.0 has only the second
        return ResultsDigest(answer, summary["trust"], results.files)


def site() -> Site:
    return current_app.extensions["muster"]


def workshop() -> Workshop:
    found = site().workshop
    assert found is not None  # a read-only site has none of the pages that ask
    return found


def link(endpoint: str, **values: Any) -> str:
    """Relative, so that it works below any prefix of a proxy's, and with the request's token.

    The token is in no cookie, since a browser would send that to every port of the host.
    """
    if endpoint != "static":
        values["token"] = request.args.get("token")
    to_root = "../" * (request.path.count("/") - 1)
    path = url_for(endpoint, **values).removeprefix("/")
    return to_root + path if to_root or path[:1] not in ("", "?") else f"./{path}"
