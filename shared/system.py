"""Where Windows differs from Linux and macOS, so that the rest of Muster has one path."""

import io
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypedDict, TypeVar

from .errors import UserError

T = TypeVar("T")

IS_WINDOWS = sys.platform == "win32"
# Windows will not delete or move a file that is open, as a virus scanner keeps each new one for a
# moment. Nor will it open a file that is being deleted or moved.
BUSY_SECONDS = 5.0 if IS_WINDOWS else 0.0
_BUSY_PAUSE = 0.02  # seconds
_LONG_ROOT = 130  # characters: half of the 260 that Windows allows a plain path
_OPEN_FOLDER = 0x2000  # _O_OBTAIN_DIR of the C runtime, which `os` does not name


class _Launch(TypedDict, total=False):
    """Arguments of `Popen`."""

    creationflags: int
    start_new_session: bool


# A child in its own group does not get the terminal's Ctrl-C. A detached one outlives the terminal.
OWN_GROUP: _Launch
DETACHED: _Launch
if sys.platform == "win32":
    OWN_GROUP = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    DETACHED = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
else:
    OWN_GROUP = DETACHED = {"start_new_session": True}


def require_unix(what: str) -> None:
    if IS_WINDOWS:
        raise UserError(
            f"{what} needs Linux or macOS, so on Windows run it under WSL (wsl --install). "
            "muster run and muster ui need no cluster, and use every core of this machine"
        )


def refuse_stray_quote(path: str) -> None:
    """Windows reads a backslash and a quote as a quote, and so takes the next options for path."""
    if IS_WINDOWS and '"' in path:
        raise UserError(f"{path} is no path; leave out the backslash before its closing quote")


def write_utf8() -> None:
    """Into a file or a pipe, Windows' default is a code page that lacks most characters."""
    if IS_WINDOWS:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def when_free(action: Callable[[], T]) -> T:
    """Do something to a file, waiting a while if another process is in the way."""
    deadline = time.monotonic() + BUSY_SECONDS
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            return action()
        time.sleep(_BUSY_PAUSE)
    return action()


def name_if_absent(draft: Path, target: Path) -> None:
    """Give a file this name at once, or raise FileExistsError. The old name may remain."""
    if IS_WINDOWS:
        when_free(lambda: draft.rename(target))  # never replaces there, and works on FAT too
    else:
        os.link(draft, target)  # unlike a rename, a link never replaces


def sync_folder(folder: Path) -> None:
    """Make the folder's names outlast a loss of power."""
    if IS_WINDOWS:
        with suppress(OSError):  # not every file system there can
            _sync(folder, os.O_RDWR | _OPEN_FOLDER)
    else:
        _sync(folder, os.O_RDONLY)


def with_room_below(folder: Path) -> Path:
    """The same folder, spelled so that paths in it may pass Windows' limit on their length."""
    if not IS_WINDOWS or len(str(folder)) < _LONG_ROOT or str(folder).startswith("\\\\?\\"):
        return folder
    full = str(folder.resolve())  # This spelling takes no `..`.
    return Path(f"\\\\?\\UNC{full[1:]}" if full.startswith("\\\\") else f"\\\\?\\{full}")


def _sync(folder: Path, flags: int) -> None:
    descriptor = os.open(folder, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
