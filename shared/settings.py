"""Where things are: the home folder, the store and the broker."""

import os
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from .errors import UserError
from .resources import PROCESS_BYTES, Memory, usable_cores, usable_memory

__all__ = ["SINGLE_THREADED", "Settings", "usable_cores"]

# One thread a unit: the pool supplies the parallelism, and sums come out the same on any host.
SINGLE_THREADED = {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA", "NUMEXPR")
} | {"VECLIB_MAXIMUM_THREADS": "1"}
# glibc hands a freed array back to the system, and the next one faults its pages in again. These
# are the limits that it would reach by itself, but only after it had freed an array of 32 MB.
_KEEP_FREED = {"MALLOC_MMAP_THRESHOLD_": str(32 * 2**20), "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20)}


@dataclass(frozen=True)
class Settings:
    home: Path
    store: str
    broker: str | None = None
    slots: int | None = None  # units at once with no cluster; None for one a usable core
    memory_limit: int | None = None  # bytes
    uses_gpu: bool = True

    @classmethod
    def load(
        cls,
        *,
        home: str | Path | None = None,
        store: str | Path | None = None,
        broker: str | None = None,
        slots: int | None = None,
    ) -> "Settings":
        """Take what is not given from `MUSTER_HOME`, `MUSTER_STORE` and the like."""
        home = home_folder(home)
        store = str(store or os.environ.get("MUSTER_STORE") or home / "store")
        if "://" not in store:
            store = str(Path(store).expanduser().absolute())
        broker = broker or os.environ.get("MUSTER_BROKER") or None
        return cls(home, store, broker, _checked_slots(slots), _checked_memory(), _checked_gpu())

    def memory(self) -> Memory:
        """What units may use here: the host's or the container's, or `MUSTER_MEMORY` if less."""
        found, limit = usable_memory(), self.memory_limit
        return Memory(limit, f"{found.id}-{limit}") if limit and limit < found.limit else found

    def folder(self, name: str) -> Path:
        """A private folder in the home folder, made if need be."""
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.home / name).mkdir(mode=0o700, exist_ok=True)
        return self.home / name

    def environment(self) -> dict[str, str]:
        """The environment that gives a child process these settings."""
        return {
            **_KEEP_FREED,
            **os.environ,
            **SINGLE_THREADED,
            "PYDANTIC_DISABLE_PLUGINS": "1",  # to look for them takes longer than many a unit
            "MUSTER_HOME": str(self.home),
            "MUSTER_STORE": self.store,
            "MUSTER_BROKER": self.broker or "",
        }


def home_folder(given: str | Path | None = None) -> Path:
    home = given or os.environ.get("MUSTER_HOME")
    home = home or platformdirs.user_data_dir("muster", appauthor=False)
    return Path(home).expanduser().absolute()


def _checked_slots(slots: int | None) -> int | None:
    name, given = "slots", slots
    if slots is None:
        name, given = "MUSTER_SLOTS", os.environ.get("MUSTER_SLOTS", "").strip() or None
    if given is None:
        return None
    if not str(given).isdecimal() or int(given) < 1:
        raise UserError(f"{name} must be a whole number of 1 or more, not {given!r}")
    return int(given)


def _checked_memory() -> int | None:
    if not (given := os.environ.get("MUSTER_MEMORY", "").strip()):
        return None
    from pydantic import ByteSize, TypeAdapter

    try:
        limit = int(TypeAdapter(ByteSize).validate_python(given))
    except ValueError:
        limit = 0
    if limit < PROCESS_BYTES:
        raise UserError(f"MUSTER_MEMORY must be a size of 200MB or more, as 8GB, not {given!r}")
    return limit


def _checked_gpu() -> bool:
    given = os.environ.get("MUSTER_GPU", "").strip().lower() or "auto"
    if given not in ("auto", "off"):
        raise UserError(f"MUSTER_GPU must be auto or off, not {given!r}")
    return given == "auto"
