"""Submitting, finding and pruning jobs, for the command line and for Python alike."""

import pkgutil
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..shared.entry_points import PREVIEW
from ..shared.errors import DamagedObject, StoreUnavailable, UserError
from ..shared.scratch import scratch_folder
from ..shared.store import Store
from ..shared.store.inputs import Awaited, Source, read_chunks
from ..shared.work import State
from .connection import Connection
from .frames import Frames
from .job import Job
from .results import Results
from .status import JobStatus, Overview
from .sweep import Sweep, combinations

if TYPE_CHECKING:
    from ..shared.specs.base import Input, Spec
    from .frames import Data

_TABLE_OPTIONS = ("hires", "target", "applicants")  # a file, or here a DataFrame


class Client(Connection):
    """Runs jobs on the cluster if there is one, and otherwise in a local process pool.

    >>> results = Client().run("survival", frame, id="employee", period="year")
    >>> results["forecast"]

    `data` may also be a path, a SQLAlchemy URL or engine with `query`, or snapshots as a dict from
    each one's date to its frame. `join` takes frames and paths: one, a list, or a dict by name.

    `home`, `store` and `broker` stand in for `MUSTER_HOME`, `MUSTER_STORE` and `MUSTER_BROKER`.
    `slots` is how many units run at once with no cluster.
    """

    def run(self, kind: str, data: "Data | None" = None, **options: Any) -> Results:
        """Submit a job, wait for it and return its results."""
        return self.submit(kind, data, **options).wait().results()

    def submit(self, kind: str, data: "Data | None" = None, **options: Any) -> Job:
        """Store a job and return at once. The options are the keys of the kind's job file."""
        if "each" in options:
            raise UserError("each makes several jobs, so it goes with Client.sweep")
        return self.sweep(kind, data, each={}, **options).jobs[0]

    def sweep(
        self,
        kind: str,
        data: "Data | None" = None,
        *,
        each: Mapping[str, Iterable[Any]],
        **options: Any,
    ) -> Sweep:
        """Store a job for each combination of values, as in `each={"order": [2, 3]}`."""
        from ..shared.specs.parsing import parse_spec

        if both := each.keys() & options.keys():
            raise UserError(f"{min(both)} is given both on its own and in each; drop one")
        if "model" in options:
            options["model"] = _job_id(options["model"])
        if isinstance(models := each.get("model"), list | tuple):
            each = {**each, "model": [_job_id(model) for model in models]}
        with Frames() as frames:
            if data is not None:
                options["data"] = frames.data(data)
            if options.get("join") is not None:
                options["join"] = frames.joins(options["join"])
            for name in _TABLE_OPTIONS:
                if hasattr(options.get(name), "columns"):
                    options[name] = frames.table(options[name], name)
            specs = [parse_spec(kind, one) for one in combinations(options, each)]
            frames.write()
            return Sweep(self.submit_specs(specs), each)

    def submit_spec(self, spec: "Spec") -> Job:
        return self.submit_specs([spec])[0]

    def submit_specs(
        self, specs: Sequence["Spec"], *, recorded_as: Sequence["Spec"] | None = None
    ) -> list[Job]:
        """Store all of these jobs or none. A file that several of them read is stored once.

        `recorded_as` are the same specs with other paths, for files that lie in a passing place.
        """
        inputs = self._open_inputs(specs)
        self.require_same_cluster()
        stored = self.store.submit_all(list(zip(recorded_as or specs, inputs, strict=True)))
        for job in stored:
            self.notify(job.id)
        return [Job(self, job) for job in stored]

    def preview(self, spec: "Spec") -> dict[str, Any]:
        """Read and check the data in this process, and say how; nothing is kept or queued."""
        (inputs,) = self._open_inputs([spec])
        for name, source in inputs.items():
            if isinstance(source, Awaited):
                raise UserError(
                    f"job {source.job} has no {name} yet; first: muster wait {source.job}"
                )
        with scratch_folder() as folder:
            settings = replace(self.settings, home=folder, store=str(folder / "store"))
            return pkgutil.resolve_name(PREVIEW)(Store(settings).submit(spec, inputs))

    def job(self, name: str) -> Job:
        """The job with this id, unique prefix or unique name, or for `last` the newest."""
        return Job(self, self.store.find(name))

    def overview(self) -> Overview:
        return self.monitor.overview(self.broker)

    def prune(self, older_than: timedelta, *, dry_run: bool = False) -> list[JobStatus]:
        """Delete the jobs that ended longer ago than this, and return them.

        An open job stays, as do a job whose results it awaits and one that cannot be read.
        """
        if older_than < timedelta(0):
            raise UserError("older_than cannot be negative")
        entries, cutoff = self.store.all_entries(), time.time() - older_than.total_seconds()
        awaited = set()
        for entry in entries:
            with suppress(DamagedObject, FileNotFoundError, StoreUnavailable):
                if not entry.has_ended:
                    awaited.add(self.store.job(entry.run.job).awaits())
        old = []
        for entry in [each for each in entries if each.has_ended and each.run.job not in awaited]:
            stored = self.store.job(entry.run.job)
            try:
                status, now = self.monitor.job(entry, None), stored.entry()
            except StoreUnavailable:
                continue
            is_retried = now is not None and (now.run != entry.run or not now.has_ended)
            if status.submitted + status.seconds <= cutoff and not is_retried:
                old.append(status)
                if not dry_run:
                    stored.delete()
        if not dry_run and self.store.exists():
            self.store.sweep()
        return old

    def _open_inputs(self, specs: Sequence["Spec"]) -> list[dict[str, Source]]:
        """Each job's inputs by name. What several jobs read is opened once."""
        wanted = [spec.inputs() for spec in specs]
        names = {source: name for inputs in wanted for name, source in inputs.items()}
        opened = {source: self._open(name, source) for source, name in names.items()}
        return [{name: opened[source] for name, source in inputs.items()} for inputs in wanted]

    def _open(self, name: str, source: "Input") -> Source:
        from ..shared.specs.sources import TableSet
        from ..shared.store.parts import pack_tables

        if isinstance(source, TableSet):
            return pack_tables(source)
        if isinstance(source, Path):
            return read_chunks(source)
        job = self.job(source.job)
        if not (state := job.status().state).is_final:
            return Awaited(job.id, source.file)
        if state is not State.DONE:
            raise UserError(f"job {job.id} has no {name}: it is {state}")
        if source.file not in (results := job.results()).files:
            raise UserError(f"job {job.id} ({results.summary['kind']}) saved no {name}")
        return [results.read(source.file)]


def _job_id(model: Any) -> Any:
    if isinstance(model, Results):
        return model.summary["id"]
    return model.id if isinstance(model, Job) else model
