"""Dropped files and half-filled forms. They go with the server, or after a day unused."""

import os
import re
import secrets
import shutil
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from ...shared.errors import UserError
from ...shared.resources import LARGEST_FILE_BYTES
from ...shared.specs.base import Spec
from ...shared.specs.parsing import parse_spec
from ...shared.specs.sources import Input, ResultOf, TableSet
from ...shared.system import IS_WINDOWS, when_free
from ...shared.text import printable, size

JOB_FILE, MODEL_SUFFIX = ".toml", ".safetensors"
_UNUSED_SECONDS = 24 * 3600
_SWEEP_SECONDS = 600
_LONGEST_NAME = 120 if IS_WINDOWS else 200  # bytes
_MOST_FOLDERS_DEEP = 8
# What some system does not allow in a name, or takes for a device.
_FORBIDDEN = re.compile(r'[<>:"/\\|?*]')
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d|conin\$|conout\$) *(\.|$)", re.IGNORECASE)


@dataclass
class Draft:
    id: str
    root: Path
    options: dict[str, dict[str, Any]] = field(default_factory=dict)  # by kind
    reading: dict[str, dict[str, Any]] = field(default_factory=dict)  # by file
    replies: dict[str, dict[str, Any]] = field(default_factory=dict)  # the reader's, by request
    remarks: list[str] = field(default_factory=list)  # about where its options came from
    problems: dict[str, list[str]] = field(default_factory=dict)  # by the page that shows them next
    job: str = ""  # once it is submitted
    used_at: float = field(default_factory=time.monotonic)

    @property
    def folder(self) -> Path:
        return self.root / "files"

    def names(self) -> list[str]:
        """Its files and folders."""
        return sorted((path.name for path in self.folder.iterdir()), key=str.casefold)

    def tables(self) -> list[str]:
        return [n for n in self.names() if not n.lower().endswith((JOB_FILE, MODEL_SUFFIX))]

    def path(self, name: str) -> Path:
        if name not in self.names():
            raise UserError(f"no file called {name!r} has been dropped")
        return self.folder / name

    def place(self, name: str) -> Path:
        """Where a file of this name goes. Slashes give it a folder."""
        parts = [safe_name(part) for part in name.split("/")]
        if len(parts) > _MOST_FOLDERS_DEEP:
            raise UserError(f"{name} is more than {_MOST_FOLDERS_DEEP} folders deep")
        path = self.folder.joinpath(*parts)
        if path.is_dir() or any(parent.is_file() for parent in path.parents):
            raise UserError(f"a file and a folder cannot both be called {parts[0]}; remove one")
        path.parent.mkdir(parents=True, exist_ok=True)
        self.replies = {}
        return path

    def receive(self, name: str, piece: IO[bytes], offset: int, total: int) -> None:
        """Take a file piece by piece. It is among the draft's files only once it is whole."""
        if total > LARGEST_FILE_BYTES:
            raise UserError(f"{name} is past the limit of {LARGEST_FILE_BYTES >> 30} GiB")
        partial = self.root / "arriving" / safe_name(name)
        partial.parent.mkdir(exist_ok=True)
        if offset == 0 and total > (free := shutil.disk_usage(self.root).free):
            raise UserError(f"{name} takes {size(total)}, and the disk has {size(free)} free")
        if offset and not (partial.exists() and partial.stat().st_size == offset):
            raise UserError(f"part of {name} went missing; drop it again")
        with partial.open("ab" if offset else "wb") as file:
            shutil.copyfileobj(piece, file)
            received = file.tell()
        if received > total:
            partial.unlink()
            raise UserError(f"{name} changed while it was being sent; drop it again")
        if received == total:
            when_free(lambda: partial.replace(self.place(name)))
            self.remarks = []

    def remove(self, name: str) -> None:
        path = self.path(name)
        when_free(lambda: shutil.rmtree(path) if path.is_dir() else path.unlink())
        self.reading.pop(name, None)
        self.replies = {}

    def stack(self, names: Iterable[str]) -> str:
        """Move these into a folder, as snapshots of one table, and return its name."""
        paths = [self.path(name) for name in dict.fromkeys(names)]
        if len(paths) < 2:
            raise UserError("tick two files or more to stack")
        folder = self.folder / "snapshots"
        while folder.exists():
            folder = folder.with_name(f"more {folder.name}")
        folder.mkdir()
        for path in paths:
            when_free(lambda path=path: path.rename(folder / path.name))
        self.replies = {}
        return folder.name

    def spec(self, kind: str, options: Mapping[str, Any]) -> Spec:
        """Checked, and reading nothing but this draft's files and earlier jobs' results."""
        spec = parse_spec(kind, options, folder=self.folder, is_confined=True)
        for source in spec.inputs().values():
            for path in _paths(source):
                # A kind from elsewhere may take a path that never passes through `locate`.
                if not isinstance(path, Path) or not self._holds(path):
                    raise UserError("a job from this page can read only the files dropped on it")
                if not path.exists():
                    raise UserError(f"no file called {path.name!r} has been dropped")
        return spec

    def _holds(self, path: Path) -> bool:
        return self.folder in Path(os.path.normpath(path)).parents


class Drafts:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._drafts: dict[str, Draft] = {}

    def new(self) -> Draft:
        draft_id = secrets.token_hex(6)
        draft = self._drafts[draft_id] = Draft(draft_id, self._folder / draft_id)
        draft.folder.mkdir(parents=True)
        return draft

    def get(self, draft_id: str) -> Draft | None:
        if draft := self._drafts.get(draft_id):
            draft.used_at = time.monotonic()
        return draft

    def unsubmitted(self) -> list[Draft]:
        return [draft for draft in list(self._drafts.values()) if not draft.job and draft.names()]

    def close(self, draft: Draft, job: str = "") -> None:
        """Remove its files. One that became a job is remembered, so that Back can say so."""
        draft.job = job
        draft.replies = {}
        if not job:
            self._drafts.pop(draft.id, None)
        shutil.rmtree(draft.root, ignore_errors=True)

    def sweep_for_ever(self) -> None:
        while True:
            time.sleep(_SWEEP_SECONDS)
            for draft in list(self._drafts.values()):
                if time.monotonic() - draft.used_at > _UNUSED_SECONDS:
                    self.close(draft)


def safe_name(name: str) -> str:
    """As near to the user's name as every system allows, and never a path or a flag."""
    safe = _FORBIDDEN.sub("_", printable(name)).lstrip(".~- ").rstrip(". ") or "file"
    if len(safe.encode()) > _LONGEST_NAME:
        raise UserError(f"the name {safe[:40]}… is too long; rename the file")
    return f"_{safe}" if _DEVICE.match(safe) else safe


def _paths(source: Input) -> list[object]:
    if isinstance(source, ResultOf):
        return []
    return [source.data, *source.joins] if isinstance(source, TableSet) else [source]
