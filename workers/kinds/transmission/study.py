"""What `prepare` hands to every later unit: coded rows, split into searched and held out."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ....shared.specs.transmission import TransmissionSpec
from ....shared.table import Groups
from ...kind import JobContext
from ...models.selection.coding import CodedRows, Coding
from ...models.selection.model import CodedOutcome
from ...models.selection.scorecard import ListedAnswer
from ...people.resampling import block_permutation
from .applicants import ApplicantPool
from .kernel import Dataset
from .plan import SearchPlan

TransmissionJob = JobContext[TransmissionSpec]
FEW_HELD_OUT = 200  # people; a score on fewer is rough


@dataclass(frozen=True)
class TransmissionStudy:
    is_shared: ClassVar = True  # no unit changes it, so a process decodes it once

    codings: list[Coding]
    target: CodedOutcome
    plan: SearchPlan
    searched: CodedRows
    held_out: CodedRows  # only scoring may read this
    groups: dict[str, list[int]]
    # For each row of `everyone`:
    by: dict[str, Groups]
    protected: dict[str, Groups]
    id: str | None
    leaks: list[str]  # the columns that were left out for giving the outcome away
    record: dict[str, Any]  # how the table was read, for `predict`
    protected_columns: list[str] = field(default_factory=list)  # from which `protected` is made
    swamping_row: str = ""  # named for the user, if one value makes most of the target's variance
    applicants: ApplicantPool | None = None
    cv_repeats: int = 0  # if any, the model is fitted to everyone and scored by cross-validation
    # For each feature, the answers that a key lists one by one. None for a number with many values.
    listed_answers: list[list[ListedAnswer] | None] = field(default_factory=list)
    unfinished: list[int] = field(default_factory=list)  # rows that only stand in for stayers

    @cached_property
    def data(self) -> Dataset:
        return Dataset(self.searched.codes, self.searched.classes)

    @cached_property
    def everyone(self) -> CodedRows:
        """The searched rows, then the held-out ones."""
        parts = self.searched.arrays, self.held_out.arrays
        return CodedRows(
            **{name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        )

    @property
    def protected_features(self) -> list[str]:
        return [each.name for each in self.codings if each.name in self.protected_columns]

    def shuffled_classes(self, rng: np.random.Generator) -> np.ndarray:
        """The searched rows' classes, as they might be if no feature mattered."""
        if self.searched.people is None:
            return rng.permutation(self.searched.classes)
        return self.searched.classes[block_permutation(self.searched.people, rng)]

    def name(self, subset: Any) -> str:
        return " + ".join(self.codings[feature].name for feature in subset)
