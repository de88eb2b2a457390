"""The folder of `--out`: private, replaced whole or not at all, and never at the cost of a file
that Muster did not write. Its summary.json has a checksum of each file that Muster did."""

import hashlib
import itertools
import json
import os
import secrets
import shutil
import stat
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ..shared.errors import UserError
from ..shared.system import IS_WINDOWS, refuse_stray_quote, when_free

SUMMARY = "summary.json"
_STAGING = ".muster-saving-"


def check_writable(folder: Path) -> None:
    """Refuse a folder that results could not go into, before any work is spent on them."""
    refuse_stray_quote(str(folder))
    full, refusal = folder.absolute(), f"cannot write results into {folder}"
    existing = next(filter(os.path.lexists, (full, *full.parents)), None)
    if existing is None:
        raise UserError(f"{refusal}: {full.anchor} cannot be reached")
    if not existing.is_dir():
        raise UserError(f"{refusal}: {existing} is not a folder")
    # Only trying shows Windows' access rights, and which names a file system takes.
    trial = existing / f"{_STAGING}{secrets.token_hex(4)}"
    missing = [part for part in full.parts[len(existing.parts) :] if part != ".."]
    try:
        trial.joinpath(*missing).mkdir(parents=True)
    except OSError as error:
        raise UserError(f"{refusal}: {(error.strerror or '').lower()}") from None
    finally:
        shutil.rmtree(trial, ignore_errors=True)


def check_replaceable(folder: Path, names: Iterable[str], summary: dict[str, Any]) -> None:
    """Refuse to write a file over the job's own data, or over one that is not Muster's."""
    ours, data = _earlier_results(folder).digests, summary["spec"].get("data")
    for name in names:
        path = folder / name
        is_input = ours.get(name) in summary["input_sha256"].values()
        if is_input or (data and path.resolve() == Path(data).resolve()):
            raise UserError(f"{path} is the job's own data; choose another folder")
        if os.path.lexists(path) and name not in ours:
            raise UserError(
                f"{path} is not a file that Muster wrote, or has been changed since, so nothing "
                "was written; move it, or choose another folder with: "
                f"muster results {summary['id']} --out DIR"
            )


def write_results(folder: Path, files: dict[str, bytes], summary: dict[str, Any]) -> None:
    """An earlier model or table would pass for this job's, so all go but what this job has read.

    Those of the same kind of job are replaced. Another kind's move into a folder of their own.
    """
    check_replaceable(folder, files, summary)
    earlier = _earlier_results(folder)
    read = summary["input_sha256"].values()
    inputs = {name: digest for name, digest in earlier.digests.items() if digest in read}
    digests = {name: hashlib.sha256(files[name]).hexdigest() for name in files if name != SUMMARY}
    text = json.dumps(summary | {"files_sha256": inputs | digests}, indent=2, ensure_ascii=False)
    files = files | {SUMMARY: f"{text}\n".encode(errors="backslashreplace")}

    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for abandoned in folder.glob(f"{_STAGING}*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=_STAGING, dir=folder) as staging:
        for name, content in files.items():
            _write(Path(staging, name), content, like=folder.stat())
        aside, moves = Path(staging, "earlier"), []
        aside.mkdir()
        if earlier.digests and earlier.kind != summary["kind"]:
            shutil.copymode(folder, aside)
            for name in inputs:
                _write(aside / name, (folder / name).read_bytes(), like=folder.stat())
            kept = _free_path(folder, f"earlier-{earlier.kind}")
            moves.append((aside, kept))
            aside = kept
        # The summaries are last out and first in, so that whatever is there is always on a list.
        old = sorted(earlier.digests.keys() - inputs.keys(), key=lambda name: name == SUMMARY)
        new = sorted(files, key=lambda name: name != SUMMARY)
        moves += [(folder / name, aside / name) for name in old]
        moves += [(Path(staging, name), folder / name) for name in new]
        _move_all(moves, job=summary["id"])


class _Earlier(NamedTuple):
    kind: str
    digests: dict[str, str]  # of the files that are still as the job wrote them


def _earlier_results(folder: Path) -> _Earlier:
    try:
        earlier = json.loads((folder / SUMMARY).read_bytes())
        # Version 0.1 listed its files without checksums.
        listed = earlier.get("files_sha256") or dict.fromkeys([*earlier["files"], "report.html"])
        listed = {**listed, SUMMARY: None}
        if not earlier["kind"].isidentifier():
            return _Earlier("", {})
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return _Earlier("", {})
    found = {}
    for path in folder.iterdir():
        if path.name in listed and path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            if listed[path.name] in (None, digest):
                found[path.name] = digest
    return _Earlier(earlier["kind"], found)


def _free_path(folder: Path, name: str) -> Path:
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(folder / each for each in names if not os.path.lexists(folder / each))


def _write(path: Path, content: bytes, *, like: os.stat_result) -> None:
    """For its owner alone, or also for the group of a folder that was plainly made for one."""
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())  # Some file systems tell of a full disk only now.
    if IS_WINDOWS:  # A file there has the rights of the private folder in which it was made.
        return
    mode = 0o600
    is_closed_to_others = not like.st_mode & stat.S_IRWXO
    if is_closed_to_others or like.st_mode & stat.S_ISGID or like.st_gid != os.getegid():
        with suppress(PermissionError):  # The writer is not of that group.
            os.chown(path, -1, like.st_gid)
            mode |= like.st_mode & (stat.S_IRGRP | stat.S_IWGRP)
    path.chmod(mode)


def _move_all(moves: list[tuple[Path, Path]], *, job: str) -> None:
    with ExitStack() as undo:
        for source, target in moves:
            try:
                when_free(partial(source.rename, target))
            except PermissionError:  # Windows cannot move a file that is open in Excel.
                raise UserError(
                    f"cannot replace {source}; close any program that has it open, or choose "
                    f"another folder with: muster results {job} --out DIR"
                ) from None
            undo.callback(target.rename, source)
        undo.pop_all()
