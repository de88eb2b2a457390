"""The failures that Muster explains in one line instead of a traceback."""

import difflib
from collections.abc import Iterable


class MusterError(Exception):
    """A failure whose message is written for the user."""

    exit_status = 1


class UserError(MusterError, ValueError):
    """The call, the spec or the data is wrong."""

    exit_status = 2


class JobFailed(MusterError):
    """The job failed or was cancelled."""


class StoreUnavailable(MusterError):
    """The store is full or out of reach; the same call may work later."""


class DamagedObject(MusterError):
    """A stored object does not match its checksum."""


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """Return `; did you mean 'x'?` for the nearest choice, or nothing when none is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.6)
    return f"; did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
