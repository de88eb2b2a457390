"""What a job's inputs come from, and how they get into the store."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..errors import BACKSLASH_HINT, UserError
from .objects import Objects


@dataclass(frozen=True)
class Awaited:
    """A file among the results that another job has yet to give."""

    job: str
    file: str


Source = Iterable[bytes] | Awaited


def put_hashed(objects: Objects, key: str, chunks: Iterable[bytes]) -> str:
    """Store an input, and return the hash of the very bytes that were stored."""
    digest = hashlib.sha256()

    def hashed() -> Iterator[bytes]:
        for chunk in chunks:
            digest.update(chunk)
            yield chunk

    objects.put(key, hashed())
    return digest.hexdigest()


def read_chunks(path: Path) -> Iterator[bytes]:
    """Open the file now, so that a wrong path is refused before anything is stored."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise _unreadable(path, error) from None
    before = os.fstat(file.fileno())

    def chunks() -> Iterator[bytes]:
        with file:
            try:
                for chunk in iter(partial(file.read, 1 << 22), b""):
                    _require_unchanged(path, before, os.fstat(file.fileno()))
                    yield chunk
                _require_unchanged(path, before, os.fstat(file.fileno()))
            except OSError as error:
                raise _unreadable(path, error) from None

    return chunks()


def _require_unchanged(path: Path, before: os.stat_result, now: os.stat_result) -> None:
    if not stat.S_ISREG(before.st_mode):  # a pipe is meant to be written while it is read
        return
    if (before.st_size, before.st_mtime_ns) != (now.st_size, now.st_mtime_ns):
        raise UserError(
            f"{path} changed while it was being read; submit the job again once it is complete"
        )


def _unreadable(path: Path, error: OSError) -> UserError:
    hint = ""
    if not os.path.lexists(path) and {*"*?"} & {*path.name}:
        hint = "; wildcards are not expanded, so give the folder that holds the files"
    elif {*"\b\t\n\f\r"} & {*str(path)}:  # what TOML makes of a backslash and a letter
        hint = f"; {BACKSLASH_HINT}"
    return UserError(f"cannot read {path}: {(error.strerror or '').lower()}{hint}")
