"""What the names of a job's markers say, without opening any."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from ..work import Run

SUBMITTED = "submitted-"


@dataclass(frozen=True)
class Entry:
    run: Run  # the latest
    submitted: float  # seconds since the epoch
    has_ended: bool


def read_ledger(keys: Iterable[str]) -> list[Entry]:
    """One entry a job, oldest first, from keys of the form `JOB/MARKER`."""
    markers: dict[str, set[str]] = defaultdict(set)
    for key in keys:
        job, _, marker = key.partition("/")
        markers[job].add(marker)
    entries = []
    for job, names in markers.items():
        stamp = next((name for name in names if name.startswith(SUBMITTED)), None)
        if stamp is not None:
            number = 1 + sum(name.endswith(".retry") for name in names)
            submitted = int(stamp.removeprefix(SUBMITTED)) / 1e9
            entries.append(Entry(Run(job, number), submitted, f"{number}.end" in names))
    return sorted(entries, key=lambda entry: entry.submitted)
