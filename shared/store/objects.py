"""Write-once objects under string keys, in a directory or (see `bucket`) in a cloud's bucket."""

import os
import shutil
import stat
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from ..errors import StoreUnavailable
from ..system import name_if_absent, sync_folder, when_free, with_room_below


class StoreRefused(StoreUnavailable):
    """The server will give the same answer until its keys, rights or settings are changed."""


class Objects(Protocol):
    """A missing key raises FileNotFoundError; any other fault, StoreUnavailable."""

    def create(self) -> None:
        """Make the place ready for objects, or refuse one that cannot keep them safely."""
        ...

    def put(self, key: str, chunks: Iterable[bytes | memoryview]) -> bool:
        """Create the object whole and durably. Return False, changing nothing, if it exists."""
        ...

    def get(self, key: str) -> bytes: ...

    def path(self, key: str) -> Path:
        """A local file with the object's bytes."""
        ...

    def exists(self, key: str) -> bool: ...

    def keys(self, folder: str) -> list[str]:
        """Every key below `folder`, relative to it."""
        ...

    def subfolders(self, folder: str) -> list[str]: ...

    def size_below(self, folder: str) -> int:
        """In bytes."""
        ...

    def first_bytes(self, key: str, count: int) -> bytes: ...

    def delete(self, key: str) -> None:
        """Remove the object, or all below the folder, if there is any."""
        ...


class Directory:
    """Objects as files, on a local disk or NFS.

    While the key `anchor` is missing the directory counts as out of reach, as an empty mount point
    is: its objects are not taken to be gone, and none is written.
    """

    def __init__(self, root: Path, anchor: str = "") -> None:
        self.root = with_room_below(root)
        self.anchor = self.root / anchor

    def put(self, key: str, chunks: Iterable[bytes | memoryview]) -> bool:
        target = self.root / key
        draft = target.with_name(f".{uuid.uuid4().hex}")
        with self._reachable(may_be_missing=False):  # its folder may be deleted meanwhile
            mode = self._make_folder(target.parent)
            try:
                descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
                with os.fdopen(descriptor, "wb") as file:
                    if hasattr(os, "fchmod"):  # On Windows a file has the rights of its folder.
                        os.fchmod(descriptor, mode & 0o666)
                    file.writelines(chunks)
                    file.flush()
                    os.fsync(descriptor)
                name_if_absent(draft, target)
            except FileExistsError:
                return False
            finally:
                _remove_file(draft)
            sync_folder(target.parent)
        return True

    def get(self, key: str) -> bytes:
        with self._reachable():
            return when_free((self.root / key).read_bytes)

    def path(self, key: str) -> Path:
        with self._reachable():
            when_free((self.root / key).stat)
        return self.root / key

    def exists(self, key: str) -> bool:
        try:
            self.path(key)
        except FileNotFoundError:
            return False
        return True

    def keys(self, folder: str) -> list[str]:
        try:
            with self._reachable():
                return when_free(lambda: list(_walk(str(self.root / folder), "")))
        except FileNotFoundError:
            return []

    def subfolders(self, folder: str) -> list[str]:
        with suppress(FileNotFoundError), self._reachable():
            return [entry.name for entry in os.scandir(self.root / folder) if entry.is_dir()]
        return []

    def size_below(self, folder: str) -> int:
        total = 0
        for parent, _, names in os.walk(self.root / folder):
            for name in names:
                with suppress(OSError):  # deleted meanwhile
                    total += os.lstat(f"{parent}{os.sep}{name}").st_size
        return total

    def first_bytes(self, key: str, count: int) -> bytes:
        with self._reachable(), when_free(lambda: (self.root / key).open("rb")) as file:
            return file.read(count)

    def delete(self, key: str) -> None:
        target = self.root / key
        with self._reachable():
            if when_free(target.is_dir):
                when_free(lambda: _remove_tree(target))
            else:
                _remove_file(target)

    def create(self) -> None:
        with self._reachable():
            self.root.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.root.mkdir(mode=0o700, exist_ok=True)

    def _make_folder(self, folder: Path) -> int:
        """Make the folder, private unless the root is a group's (setgid), and return its mode."""
        self.anchor.stat()
        mode = 0o2770 if self.root.stat().st_mode & stat.S_ISGID else 0o700
        if not folder.is_dir():
            self._make_folder(folder.parent)
            folder.mkdir(mode=0o700, exist_ok=True)
            folder.chmod(mode)
            sync_folder(folder.parent)
        return mode

    @contextmanager
    def _reachable(self, *, may_be_missing: bool = True) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if may_be_missing and isinstance(error, FileNotFoundError) and self.anchor.exists():
                raise
            raise StoreUnavailable(f"cannot use the store {self.root}: {error.strerror}") from error


def _walk(folder: str, prefix: str) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith("."):
                continue
            if not entry.is_dir():
                yield prefix + entry.name
                continue
            try:
                yield from _walk(entry.path, f"{prefix}{entry.name}/")
            except FileNotFoundError:  # deleted meanwhile
                continue


def _remove_file(path: Path) -> None:
    when_free(lambda: path.unlink(missing_ok=True))


def _remove_tree(folder: Path) -> None:
    for _ in range(20):  # a running unit may be adding to it, or removing it too
        shutil.rmtree(folder, ignore_errors=True)
        if not folder.exists():
            return
    shutil.rmtree(folder)
