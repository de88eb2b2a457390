"""Locks between processes on one host. The kernel frees them when their holder dies."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from .settings import Settings
from .system import when_free


def try_lock(path: Path) -> IO[bytes] | None:
    """Return the locked file, which unlocks when closed, or None if another process holds it."""
    return _try(path, "ab", shared=False)


@contextmanager
def locked(path: Path, *, shared: bool = False) -> Iterator[None]:
    """Wait for the lock, and hold it."""
    with path.open("a+b") as file:
        _lock(file, shared=shared, wait=True)
        yield


def is_locked(path: Path) -> bool:
    try:
        file = _try(path, "rb", shared=True)
    except FileNotFoundError:
        return False
    if file is not None:
        file.close()
    return file is None


def sign(lock: IO[bytes]) -> None:
    """Write this process's id into a lock that it holds."""
    with suppress(OSError):  # a full disk is no reason to stop
        os.ftruncate(lock.fileno(), 0)
        os.write(lock.fileno(), b"%d" % os.getpid())


def discard(lock: IO[bytes]) -> None:
    """Let go of a lock that is needed no more, and remove its file."""
    path = Path(lock.name)
    try:
        with lock:
            path.unlink(missing_ok=True)  # first, or it might be the next holder's
    except PermissionError:  # Windows removes no open file, so never the next holder's
        with suppress(OSError):
            path.unlink()


def suspended_holder(path: Path) -> int | None:
    """The id of the process that signed this held lock, if it is stopped, as by Ctrl-Z."""
    import psutil

    with suppress(OSError, ValueError, psutil.Error):
        holder = psutil.Process(int(path.read_bytes()))
        if holder.status() in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP):
            return holder.pid
    return None


def job_lock(settings: Settings, job_id: str) -> Path:
    """Held by the process that drives the job without a cluster."""
    return settings.folder("locks") / job_id


def cluster_lock(settings: Settings) -> Path:
    """Held by the supervisor of `muster up` for as long as it lives."""
    return settings.home / "cluster" / "lock"


def _try(path: Path, mode: str, *, shared: bool) -> IO[bytes] | None:
    file = when_free(lambda: path.open(mode))
    try:
        _lock(file, shared=shared, wait=False)
    except BlockingIOError:
        file.close()
        return None
    return file


def _lock(file: IO[bytes], *, shared: bool, wait: bool) -> None:
    # portalocker would call `flock` too, but its import would add 0.1 s to every job and `status`.
    if sys.platform == "win32":
        from portalocker import AlreadyLocked, LockFlags
        from portalocker.portalocker import Win32Locker

        kind = LockFlags.SHARED if shared else LockFlags.EXCLUSIVE
        try:
            Win32Locker().lock(file, kind if wait else kind | LockFlags.NON_BLOCKING)
        except AlreadyLocked:
            raise BlockingIOError from None
    else:
        import fcntl

        kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        fcntl.flock(file, kind if wait else kind | fcntl.LOCK_NB)
