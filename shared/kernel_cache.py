"""Where compiled kernels are kept, and when they are out of date.

Numba's own cache reads only from a folder that it can write to, and misses a change to anything
that a kernel takes from another file. This one keeps Numba's files, under names that say which
sources and which processor they were compiled for.
"""

import hashlib
import inspect
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import config
from numba.core.caching import IndexDataCacheFile, NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime.nrt import rtsys
from numba.core.serialize import dumps

from .settings import home_folder

_RELATIVE_IMPORT = re.compile(rb"^from (\.+)([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


class KernelCache(NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._source = Path(inspect.getfile(function))
        name = function.__qualname__.replace("<locals>.", "")
        self._name = f"{self._source.stem}.{name}-{sys.implementation.cache_tag}"
        # Taken now: by the first call, an upgrade may have replaced the files that were imported.
        self._stamp = source_stamp(self._source)

    def holds(self, sig: Any, codegen: Any) -> bool:
        name = f"{self._entry(sig, codegen)}.1.nbc"
        for folder in _folders(self._source.parent):
            with suppress(OSError):  # as in another user's folder
                if (folder / name).exists():
                    return True
        return False

    def lock_path(self, sig: Any, codegen: Any) -> Path | None:
        folder = _writable_folder(self._source.parent)
        return folder / f"{self._entry(sig, codegen)}.lock" if folder else None

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        for folder in _folders(self._source.parent):
            try:
                saved = self._files(folder, sig, target_context.codegen()).load(sig)
            except Exception:  # unreadable, or cut short by a crash: unpickling raises anything
                continue
            if saved is not None:
                # Numba would first load its whole library, and SciPy's, which only compiling needs.
                rtsys.initialize(target_context)
                return CompileResult._rebuild(target_context, *saved)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        folder = _writable_folder(self._source.parent)
        if folder is None or cres.library.has_dynamic_globals:
            return
        with suppress(OSError):  # a full disk is no reason to stop
            files = self._files(folder, sig, cres.codegen)
            files.flush()
            files.save(sig, cres._reduce())
            for path in folder.glob(f"{self._name}-*.nb[ic]"):
                if self._stamp not in path.name:
                    path.unlink()

    def _files(self, folder: Path, sig: Any, codegen: Any) -> IndexDataCacheFile:
        return IndexDataCacheFile(str(folder), self._entry(sig, codegen), self._stamp)

    def _entry(self, sig: Any, codegen: Any) -> str:
        enclosed = [cell.cell_contents for cell in self._function.__closure__ or ()]
        checks_bounds = vars(config)["BOUNDSCHECK"]
        key = repr((str(sig), codegen.magic_tuple(), checks_bounds)).encode() + dumps(enclosed)
        return f"{self._name}-{self._stamp}-{_digest(key)}"


@cache
def source_stamp(source: Path) -> str:
    """A digest of a module, and of all that it reaches by relative imports at the top level."""
    reached, waiting = {source}, [source]
    while waiting:
        new = _read(waiting.pop())[1] - reached
        reached |= new
        waiting += new
    digests = [_read(path)[0] for path in sorted(reached)]
    return _digest(" ".join([numba.__version__, *digests]).encode())


@cache
def _read(source: Path) -> tuple[str, set[Path]]:
    """A module's digest, and the files that it imports. Parsing would take 20 times as long."""
    text, imported = source.read_bytes(), set()
    for dots, module, names in _RELATIVE_IMPORT.findall(text):
        place = source.parents[len(dots) - 1].joinpath(*module.decode().split("."))
        places = [place]
        if place.is_dir():
            places += [place / name.decode() for name in re.findall(rb"\w+", names)]
        files = [file for at in places for file in (at.with_suffix(".py"), at / "__init__.py")]
        imported.update(filter(Path.is_file, files))
    return _digest(text), imported


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


def _folders(package: Path) -> Iterator[Path]:
    """Every one is read, and the first that can be written to is."""
    own = f"{package.name}-{_digest(bytes(package))}"  # installations keep out of each other's way
    chosen = vars(config)["CACHE_DIR"]
    yield Path(chosen, own) if chosen else package / "__pycache__"
    with suppress(RuntimeError):  # a user with no home folder
        yield platformdirs.user_cache_path("muster", appauthor=False) / own
    if home_folder().is_dir():  # It is private, and not ours to make.
        yield home_folder() / "kernels" / own


def _writable_folder(package: Path) -> Path | None:
    for folder in _folders(package):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None
