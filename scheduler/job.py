"""Following and steering one stored job."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..shared.errors import DamagedObject, JobFailed, StoreUnavailable, UserError
from ..shared.locks import discard, job_lock, sign, try_lock
from ..shared.resources import usable_cores
from ..shared.store import Entry, LogEntry, StoredJob
from ..shared.store.objects import StoreRefused
from ..shared.work import Progress, State
from .connection import Connection
from .results import Results
from .status import JobStatus, Usage

# Between looks at a job, `wait` pauses for a share of the time that it has waited so far.
_PAUSE_SHARE = 0.05
_SHORTEST_PAUSE = 0.05  # seconds, and the only pause for a store in a directory
_LONGEST_PAUSE = 10.0  # S3 charges by the request


class Job:
    """A stored job. It goes on without this handle; `Client.job` finds it again."""

    def __init__(self, client: Connection, stored: StoredJob) -> None:
        self.id = stored.id
        self._client = client
        self._stored = stored

    def __repr__(self) -> str:
        return f"<Job {self.id}>"

    def status(self) -> JobStatus:
        return self._client.monitor.job(self._entry(), self._client.broker)

    def usage(self) -> Usage:
        return self._client.monitor.usage(self.status())

    def options(self) -> dict[str, Any] | None:
        """The options that it was given, or None if they can no longer be read."""
        with suppress(DamagedObject, FileNotFoundError):
            return dict(self._stored.record.options)
        return None

    def log(self) -> list[LogEntry]:
        lines = [entry for entry in self._stored.log_entries() if entry.message]
        if (status := self.status()).state.is_final:
            message = ": ".join(filter(None, (status.state, status.error)))
            lines.append(LogEntry(message, time=status.submitted + status.seconds))
        return lines

    def wait(self, *, progress: bool = True) -> "Job":
        """Return when the job is done, driving it here if no cluster is up.

        Raises UserError if its data or options were wrong, and JobFailed if it failed otherwise or
        was cancelled.
        """
        from .bars import progress_bars, with_estimate

        if not self._entry().has_ended:
            self._client.require_same_cluster()
            self._wait_for_awaited(progress=progress)
        began = time.monotonic()
        with progress_bars(enabled=progress) as show:
            if progress:
                show = with_estimate(show, self._stored.estimate)
            while not self._step(show):
                time.sleep(self._pause(time.monotonic() - began))
            with suppress(StoreUnavailable):  # whoever ended it may not have come so far
                self._stored.finish_deletion()
            self._require_done()
            show(None)
        return self

    def results(self) -> Results:
        self._require_done()
        try:
            return Results(self._stored.results())
        except (DamagedObject, FileNotFoundError):
            advice = self._dead_end() or f"to compute them again: muster retry {self.id}"
            raise DamagedObject(f"the stored results are damaged; {advice}") from None

    def cancel(self) -> None:
        """Stop the job, keeping its finished units for `retry`."""
        has_stopped_it = self._stored.end(self._entry().run, State.CANCELLED)
        if not has_stopped_it and (state := self.status().state) is not State.CANCELLED:
            raise UserError(f"job {self.id} has already ended: it is {state}")
        self._client.notify(self.id)

    def retry(self) -> "Job":
        """Let a failed or cancelled job go on from its finished units, less any damaged ones.

        A job whose results it awaits goes on too.
        """
        entry, status = self._entry(), self.status()
        if not status.state.is_final:
            return self
        self._client.require_same_cluster()
        for key in self._stored.work.remove_damaged():
            self._stored.log(LogEntry(f"removed the damaged object {key}"))
        if status.state is State.DONE and self._stored.work.is_done():
            return self
        if dead_end := self._dead_end():
            raise UserError(f"job {self.id} cannot go on: {dead_end}")
        if awaited := self._awaited():
            awaited.retry()
        if entry.has_ended:
            self._stored.log(LogEntry(f"retried; the last run was {status.state} {status.error}"))
            self._stored.reopen(entry.run)
        self._client.notify(self.id)
        return self

    def delete(self) -> None:
        """Stop the job, and remove its data, work and results from the store."""
        with suppress(StoreUnavailable):  # a full store has no room for the marker
            self._stored.end(self._entry().run, State.CANCELLED)
        self._stored.delete()
        self._client.notify(self.id)
        self._client.store.sweep()

    def _pause(self, waited: float) -> float:
        if self._client.store.cache is None:
            return _SHORTEST_PAUSE
        return min(max(_SHORTEST_PAUSE, waited * _PAUSE_SHARE), _LONGEST_PAUSE)

    def _step(self, show: Callable[[Progress], None]) -> bool:
        """Look at the job once, or drive it to its end. Say whether it has ended."""
        try:
            status = self.status()
        except StoreUnavailable as error:
            if self._client.broker is None or isinstance(error, StoreRefused):
                raise
            show(Progress(0, 0, waiting_for=str(error)))
            return False
        if status.state.is_final:
            return True
        settings, store = self._client.settings, self._client.store
        lock = try_lock(job_lock(settings, self.id)) if self._client.broker is None else None
        if lock is None:
            show(status)
            return False
        from .core.embedded import EmbeddedDriver

        with lock, store.using_cache():
            sign(lock)
            self._wait_for_awaited(progress=False)  # in case a cluster had it, and has gone
            slots = settings.slots or usable_cores()
            EmbeddedDriver(settings, store, self._stored, slots).drive(show)
            discard(lock)
        return self._step(show)

    def _wait_for_awaited(self, *, progress: bool) -> None:
        """With no cluster, nothing else may run the job whose results this one needs."""
        from .bars import say

        # Whatever goes wrong here, this job's own driver finds and reports.
        with suppress(JobFailed, UserError, DamagedObject, FileNotFoundError):
            if self._client.broker is None and (awaited := self._stored.awaits()):
                if progress:
                    say(f"First job {awaited}, whose results job {self.id} needs.")
                Job(self._client, self._client.store.job(awaited)).wait(progress=progress)

    def _entry(self) -> Entry:
        if (entry := self._stored.entry()) is not None:
            return entry
        if self._stored.is_lost():
            return self._stored.lost_entry()
        raise JobFailed(f"job {self.id} was deleted")

    def _dead_end(self) -> str:
        """Why no retry could work and what to do instead, or nothing where one might."""
        try:
            if self._entry().is_lost:
                cause = "its entry in the ledger is lost"
            elif self._stored.lacks_input():
                cause = "its input is no longer in the store"
            else:
                return ""
        except (DamagedObject, FileNotFoundError):
            cause = "its record is damaged"
        return f"{cause}, so submit it anew, and remove this one with: muster delete {self.id}"

    def _way_on(self) -> str:
        if dead_end := self._dead_end():
            return dead_end
        if self._stored.awaits() and ((awaited := self._awaited()) is None or awaited._dead_end()):
            return "submit it anew with another model"
        return f"to go on: muster retry {self.id}"

    def _awaited(self) -> "Job | None":
        """The job whose results this one still needs, unless that was deleted."""
        if (awaited := self._stored.awaits()) is None:
            return None
        stored = self._client.store.job(awaited)
        return None if stored.entry() is None else Job(self._client, stored)

    def _require_done(self) -> None:
        status = self.status()
        if status.is_user_error:
            raise self._stored.refusal(self._entry().run)
        if status.state is State.FAILED:
            raise JobFailed(f"job {self.id} failed: {status.error}; {self._way_on()}")
        if status.state is State.CANCELLED:
            raise JobFailed(f"job {self.id} was cancelled; {self._way_on()}")
        if status.state is not State.DONE:
            raise JobFailed(f"job {self.id} is still {status.state}; first: muster wait {self.id}")
