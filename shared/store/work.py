"""A job's plans, unit results and checkpoints, below `jobs/JOB/work/VERSION`.

    plans/STAGE                    the stage's outline, and each unit's function and arguments
    units/STAGE/INDEX              a unit's result; the last stage's one unit writes `results`
    checkpoints/STAGE-INDEX/N      an unfinished unit's state

Each version of Muster keeps its own work, so a job resumed after an upgrade starts again from its
input and never mixes the numbers of two versions.

The stages' figures outlast the work, in `jobs/JOB/figures`.
"""

import mmap
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from .. import VERSION
from ..errors import DamagedObject
from ..system import IS_WINDOWS, when_free
from ..work import PLANNER, Outline, Position, StageFigures
from .names import dated_name
from .objects import Objects
from .seal import seal, seal_json, unseal, unseal_json

_NUMBER = re.compile("0|[1-9][0-9]*")
_MAP_FROM = 1 << 20  # bytes; smaller objects are not worth a file descriptor


@dataclass(frozen=True)
class StagePlan:
    outline: Outline
    calls: list[tuple[str, dict[str, Any]]]  # a unit's function, as `module:name`, and arguments


PREPARE = StagePlan(Outline("prepare", 1), [("", {})])
FINISH = StagePlan(Outline("report", 1, is_last=True), [("", {})])


class Work:
    def __init__(self, objects: Objects, job_folder: str) -> None:
        self.objects = objects
        self._versions = f"{job_folder}/work"
        self.folder = f"{self._versions}/{VERSION}"
        self.results_key = f"{job_folder}/results"
        self._figures = f"{job_folder}/figures"

    def plan(self, stage: int) -> StagePlan:
        if stage == 0:
            return PREPARE
        key = self._key(stage, PLANNER)
        fields = unseal_json(self.objects.get(key), key)
        return StagePlan(Outline(**fields["outline"]), fields["calls"])

    def commit_plan(self, stage: int, plan: StagePlan) -> None:
        fields = {"outline": asdict(plan.outline), "calls": plan.calls}
        self.objects.put(self._key(stage, PLANNER), seal_json(fields))

    def commit(self, stage: int, index: int, payload: bytes) -> None:
        self.objects.put(self._key(stage, index), seal(payload))

    def commit_results(self, *archive: bytes | memoryview) -> None:
        self.objects.put(self.results_key, seal(*archive))

    def result(self, stage: int, index: int) -> memoryview:
        return self._open(self._key(stage, index))

    def position(self, stage: int = 0, earlier_units: int = 0) -> Position:
        """The first unfinished stage, looking from one before which all is known to be done."""
        while True:
            try:
                outline = self.plan(stage).outline
            except FileNotFoundError:
                return Position(stage, None, earlier_units=earlier_units)
            if outline.is_last:
                committed = [0] if self.is_done() else []
            else:
                found = self._numbers(f"{self.folder}/units/{stage}")
                committed = [index for index in found if index < outline.size]
            position = Position(stage, outline, frozenset(committed), earlier_units)
            if outline.is_last or not position.is_complete:
                return position
            stage, earlier_units = stage + 1, earlier_units + outline.size

    def replaces_version(self) -> str | None:
        """The version whose work this one is about to do again, if there is one."""
        others = set(self.objects.subfolders(self._versions)) - {VERSION}
        return max(others) if others and not self.objects.exists(self._key(0, 0)) else None

    def is_done(self) -> bool:
        return self.objects.exists(self.results_key)

    def is_committed(self, stage: int, index: int, *, is_last: bool) -> bool:
        return self.is_done() if is_last else self.objects.exists(self._key(stage, index))

    def checkpoint(self, stage: int, index: int, payload: bytes) -> None:
        folder, earlier = self._checkpoints(stage, index)
        self.objects.put(f"{folder}/{max(earlier, default=0) + 1}", seal(payload))
        for number in earlier:
            self.objects.delete(f"{folder}/{number}")

    def last_checkpoint(self, stage: int, index: int) -> memoryview | None:
        folder, numbers = self._checkpoints(stage, index)
        try:
            return self._open(f"{folder}/{max(numbers)}") if numbers else None
        except FileNotFoundError:  # another copy of the unit has just replaced it
            return self.last_checkpoint(stage, index)

    def drop_checkpoints(self, stage: int, index: int) -> None:
        for_unit, numbers = self._checkpoints(stage, index)
        for number in numbers:
            self.objects.delete(f"{for_unit}/{number}")

    def add_figures(self, stages: Iterable[StageFigures]) -> None:
        """Record what the stages have used since the last call."""
        fields = {"version": VERSION, "stages": [asdict(stage) for stage in stages]}
        key = f"{self._figures}/{dated_name()}"
        self.objects.put(key, seal_json(fields))

    def stage_figures(self) -> list[StageFigures]:
        """The stages that have begun, in order, under the last version that worked on the job."""
        version, stages = None, dict[str, StageFigures]()
        for name in sorted(self.objects.keys(self._figures)):
            key = f"{self._figures}/{name}"
            with suppress(DamagedObject, FileNotFoundError):
                fields = unseal_json(self.objects.get(key), key)
                if fields["version"] != version:
                    version, stages = fields["version"], {}
                for more in (StageFigures(**each) for each in fields["stages"]):
                    stages[more.name] = (
                        stages[more.name].plus(more) if more.name in stages else more
                    )
        return list(stages.values())

    def remove_damaged(self) -> list[str]:
        """Delete each object that fails its checksum, so that it is computed again."""
        keys = [f"{self.folder}/{key}" for key in self.objects.keys(self.folder)]
        if self.is_done():
            keys.append(self.results_key)
        damaged = []
        for key in keys:
            try:
                unseal(self.objects.get(key), key)
            except DamagedObject:
                self.objects.delete(key)
                damaged.append(key)
            except FileNotFoundError:  # a unit that still runs has replaced its checkpoint
                continue
        return damaged

    def _key(self, stage: int, index: int) -> str:
        if index == PLANNER:
            return f"{self.folder}/plans/{stage}"
        return f"{self.folder}/units/{stage}/{index}"

    def _checkpoints(self, stage: int, index: int) -> tuple[str, list[int]]:
        folder = f"{self.folder}/checkpoints/{stage}-{index}"
        return folder, self._numbers(folder)

    def _numbers(self, folder: str) -> list[int]:
        """The objects in a folder, less what other programs left there, such as `Thumbs.db`."""
        return [int(name) for name in self.objects.keys(folder) if _NUMBER.fullmatch(name)]

    def _open(self, key: str) -> memoryview:
        path = self.objects.path(key)
        # Windows deletes no mapped file, and a job's work must go as soon as it is done.
        if IS_WINDOWS or path.stat().st_size < _MAP_FROM:
            return unseal(when_free(path.read_bytes), key)
        with path.open("rb") as file:
            return unseal(memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)), key)
