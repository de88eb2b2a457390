"""The `JobContext` of a unit whose job is in a store."""

import hashlib
import importlib
import math
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, cast, get_type_hints

import numpy as np

from ...shared.bundle import as_type, pack, unpack
from ...shared.errors import StoreUnavailable
from ...shared.specs import spec_class
from ...shared.store import LogEntry, StoredJob
from ...shared.work import GpuPath, Task, TaskOutcome, TaskReport
from ..kind import JobContext, Kind, Prepared, T

_ADVANCE_SECONDS = 1  # between reports that a unit is not stuck
_CHECKPOINT_SECONDS = 5


class HandedBack(BaseException):
    """The unit has checkpointed and stops, because its worker is draining."""


@dataclass(frozen=True)
class Host:
    """The process that runs a unit."""

    name: str
    tell: Callable[[TaskReport], None]
    device: str = "cpu"
    is_draining: Callable[[], bool] = lambda: False
    gpu_paths: Collection[str] = tuple(GpuPath)  # those that its device may be used for


class OpenJob:
    """What a process keeps of a job from one unit to the next."""

    def __init__(self, stored: StoredJob) -> None:
        self.stored = stored
        spec, options = spec_class(stored.record.kind), dict(stored.record.options)
        if stored.record.input_hashes and "today" in spec.model_fields and "today" not in options:
            # A record of version 0.1 has no day, but the ledger has its time.
            entry = stored.entry()
            options["today"] = entry and datetime.fromtimestamp(entry.submitted, UTC).date()
        self.spec = spec.model_validate(options)
        self.kind = cast(Kind, importlib.import_module(self.spec.code))
        self.plan = cache(stored.work.plan)
        self.input = cache(stored.input)
        self.result = lru_cache(maxsize=16)(stored.work.result)
        self.shared: dict[type, Any] = {}


class StoredContext(JobContext[Any]):
    def __init__(self, opened: OpenJob, task: Task, host: Host) -> None:
        self.device = host.device
        # Workers share a queue, so one may draw a unit for which only the others have passed.
        if host.device != "cpu" and opened.plan(task.stage).outline.gpu_path not in host.gpu_paths:
            self.device = "cpu"
        self._opened = opened
        self._work = opened.stored.work
        self._task = task
        self._host = host
        self._typed: dict[type, Any] = {}
        self._told_at = self._saved_at = time.monotonic()
        self._has_checkpoints = False

    @property
    def spec(self) -> Any:
        return self._opened.spec

    @property
    def kind(self) -> Kind:
        return self._opened.kind

    @property
    def stored(self) -> StoredJob:
        return self._opened.stored

    def input(self, name: str = "data") -> Path:
        return self._opened.input(name)

    @cached_property
    def preparation(self) -> Prepared:
        return as_type(Prepared, self.result("prepare"))

    @property
    def prepared(self) -> Any:
        return self.preparation.data

    def prepared_as(self, kind: type[T]) -> T:
        typed = self._opened.shared if getattr(kind, "is_shared", False) else self._typed
        if kind not in typed:
            typed[kind] = as_type(kind, self.prepared)
        return typed[kind]

    def results_of(self, function: Callable[..., T], **arguments: Any) -> Iterator[T]:
        name, kind = name_of(function), get_type_hints(function).get("return", Any)
        for stage in range(1, self._task.stage):
            for index, (called, given) in enumerate(self._opened.plan(stage).calls):
                if called == name and arguments.items() <= given.items():
                    yield as_type(kind, unpack(self._opened.result(stage, index)))

    def result_of(self, function: Callable[..., T], **arguments: Any) -> T:
        for result in self.results_of(function, **arguments):
            return result
        raise KeyError(f"no earlier unit is {function.__name__} with {arguments}")

    def result(self, stage: str, index: int = 0) -> Any:
        return unpack(self._opened.result(self._stage_number(stage), index))

    def results(self, stage: str) -> Iterator[Any]:
        number = self._stage_number(stage)
        for index in range(self._opened.plan(number).outline.size):
            yield unpack(self._opened.result(number, index))

    def rng(self, *identity: str | int | float) -> np.random.Generator:
        digest = hashlib.sha256("\0".join(map(str, identity)).encode()).digest()
        # The 32-bit words that NumPy would cut the seed into: it takes an array four times as fast.
        words = max(1, math.ceil(self.spec.seed.bit_length() / 32))
        entropy = self.spec.seed.to_bytes(4 * words, "little") + digest
        return np.random.default_rng(np.frombuffer(entropy, "<u4"))

    def log(self, message: str) -> None:
        with suppress(StoreUnavailable):  # no unit waits on its log
            self._opened.stored.log(LogEntry(message))

    def advance(self) -> None:
        if time.monotonic() - self._told_at > _ADVANCE_SECONDS:
            self._tell(TaskOutcome.ADVANCED)

    @property
    def checkpoint_is_due(self) -> bool:
        self.advance()
        return self._host.is_draining() or time.monotonic() - self._saved_at > _CHECKPOINT_SECONDS

    def checkpoint(self, state: Any) -> None:
        self._work.checkpoint(self._task.stage, self._task.index, pack(state))
        self._saved_at, self._has_checkpoints = time.monotonic(), True
        self._tell(TaskOutcome.CHECKPOINTED)
        if self._host.is_draining():
            raise HandedBack

    def last_checkpoint(self) -> Any | None:
        packed = self._work.last_checkpoint(self._task.stage, self._task.index)
        self._has_checkpoints = packed is not None
        return None if packed is None else unpack(packed)

    def commit(self, result: Any) -> None:
        self._work.commit(self._task.stage, self._task.index, pack(result))
        if self._has_checkpoints:
            self._work.drop_checkpoints(self._task.stage, self._task.index)

    def _tell(self, outcome: TaskOutcome) -> None:
        self._told_at = time.monotonic()
        self._host.tell(TaskReport(self._task, outcome, self._host.name))

    def _stage_number(self, name: str) -> int:
        for number in range(self._task.stage):
            if self._opened.plan(number).outline.name == name:
                return number
        raise KeyError(f"no earlier stage is called {name!r}")


def name_of(function: Callable[..., Any]) -> str:
    """As a plan has it."""
    return f"{function.__module__}:{function.__qualname__}"
