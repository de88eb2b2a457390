"""A sweep: one job for each combination of some options' values, and one table of their figures."""

import itertools
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..shared.errors import DamagedObject, JobFailed, MusterError, UserError
from ..shared.text import without_password
from ..shared.work import State
from .job import Job
from .out_folder import check_replaceable, check_writable, write_results

if TYPE_CHECKING:
    import pandas as pd

TABLE_FILE = "sweep.csv"
_MOST_JOBS = 1000
_LONGEST_FOLDER = 60  # characters, of up to four bytes each


def combinations(
    options: Mapping[str, Any], each: Mapping[str, Iterable[Any]]
) -> list[dict[str, Any]]:
    """Each job's options, with a name that tells it from the others. The last key moves fastest."""
    values = {}
    for key, given in each.items():
        is_list = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
        values[key] = list(given) if is_list else []
        if not values[key]:
            raise UserError(f"a sweep needs a list of values for {key!r}")
    if (count := math.prod(map(len, values.values()))) > _MOST_JOBS:
        raise UserError(f"that is {count:,} jobs, and a sweep may have {_MOST_JOBS:,}; split it")
    jobs = []
    for chosen in itertools.product(*values.values()):
        own = dict(zip(values, chosen, strict=True))
        name = " ".join(filter(None, [str(options.get("name") or ""), _label(own)]))
        jobs.append({**options, "name": name, **own} if own else dict(options))
    return jobs


class Sweep:
    """Jobs to compare. `varied` names the options to show, besides all in which they differ."""

    def __init__(self, jobs: Sequence[Job], varied: Iterable[str] = ()) -> None:
        self.jobs = list(jobs)
        self._varied = list(varied)

    def __repr__(self) -> str:
        return f"<Sweep of {', '.join(job.id for job in self.jobs)}>"

    def wait(self, *, progress: bool = True) -> "Sweep":
        """Wait until every job has ended, and then raise the error of the first that failed."""
        from .bars import say

        errors: list[MusterError] = []
        for number, job in enumerate(self.jobs, 1):
            try:
                if progress and len(self.jobs) > 1:
                    say(f"Job {number} of {len(self.jobs)}: {job.status().name or job.id}")
                job.wait(progress=progress)
            except (JobFailed, UserError) as error:
                errors.append(error)
        if errors:
            raise errors[0]
        return self

    def table(self) -> "pd.DataFrame":
        """A row a job: the options that differ, its state, and the figures of its summary."""
        return self._table([_summary(job) for job in self.jobs])

    def save(self, folder: str | Path) -> Path:
        """Write the table, and each done job's results in a folder beside it. Return its path."""
        from ..shared.table.writing import write_csv

        folder = Path(folder).expanduser()
        check_writable(folder)
        summaries = [_summary(job) for job in self.jobs]
        names = [
            name if summary else ""
            for name, summary in zip(self._folder_names(), summaries, strict=True)
        ]
        table = self._table(summaries).assign(folder=names)
        hashes = {
            digest: digest for each in summaries for digest in each.get("input_sha256", {}).values()
        }
        ids = " ".join(job.id for job in self.jobs)
        about = {"kind": "sweep", "id": ids, "files": [TABLE_FILE], "spec": {}}
        done = {folder / name: job for job, name in zip(self.jobs, names, strict=True) if name}
        # One refusal must not leave a new table beside an old job's folder.
        for path, job in done.items():
            results = job.results()
            check_writable(path)
            check_replaceable(path, results.files, results.summary | {"id": ids})
        write_results(folder, {TABLE_FILE: write_csv(table)}, about | {"input_sha256": hashes})
        for path, job in done.items():
            job.results().save(path)
        return folder / TABLE_FILE

    def _table(self, summaries: list[dict[str, Any]]) -> "pd.DataFrame":
        import pandas as pd

        rows = []
        for job, options, summary in zip(self.jobs, self._differences(), summaries, strict=True):
            row = {"job": job.id} | {key: _cell(value) for key, value in options.items()}
            try:
                status = job.status()
                row |= {"state": str(status.state), "error": status.error}
            except JobFailed:
                row |= {"state": "deleted", "error": ""}
            if row["state"] == State.DONE and not summary:
                row["error"] = "its results are damaged"
            for key, value in summary.items():
                if key not in ("id", "kind") and isinstance(value, str | int | float):
                    row[f"{key}_found" if key in row else key] = value
            rows.append(row | {"headline": " ".join(summary.get("headline", [])[:1])})
        table = pd.DataFrame(rows)
        words = ["headline", "error"]
        return table.reindex(columns=[*table.columns.drop(words), *words])

    def _differences(self) -> list[dict[str, Any]]:
        """Each job's values of the options that vary."""
        given = [job.options() for job in self.jobs]
        known = [options for options in given if options is not None]
        keys = [
            key
            for key in dict.fromkeys(itertools.chain(*known))
            if key not in ("name", "today")
            and any(options.get(key) != known[0].get(key) for options in known)
        ]
        keys = list(dict.fromkeys([*self._varied, *keys]))
        return [{key: (options or {}).get(key) for key in keys} for options in given]

    def _folder_names(self) -> list[str]:
        labels = [_label(options).replace(" ", ",") for options in self._differences()]
        names = [re.sub(r"[^\w=,.+-]+", "_", label)[:_LONGEST_FOLDER] for label in labels]
        if len({name.casefold() for name in names if name}) < len(names):
            return [job.id for job in self.jobs]
        return names


def _summary(job: Job) -> dict[str, Any]:
    with suppress(JobFailed, UserError, DamagedObject):
        return job.results().summary
    return {}


def _label(options: Mapping[str, Any]) -> str:
    """Such as `order=2 seed=1`. A path is shown by its last part."""

    def word(value: Any) -> str:
        if isinstance(value, float):
            return str(value).removesuffix(".0")
        return Path(without_password(str(_cell(value)))).name

    return " ".join(f"{key}={word(value)}" for key, value in options.items())


def _cell(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return json.dumps(value, default=str) if isinstance(value, dict) else value
