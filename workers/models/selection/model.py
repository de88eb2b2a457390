"""The model that a transmission job saves: how it reads a new file, and what it predicts."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ....shared.errors import UserError
from ....shared.specs.reading import ReadOptions
from ....shared.table import Column, Groups, Table, read_table
from ...people.groups import MISSING, breakdown, taken
from ...people.identity import identify
from ...people.protection import protected_groups
from ...people.target import Form
from ..saved import Drift, DriftCause, Explanation, SavedModel
from .boosting import FittedTrees
from .coding import OTHER, Answers, Coding, read_answers
from .fitted import FittedNetwork
from .key import FittedKey
from .norms import Norms

UNFAMILIAR = {
    DriftCause.OUT_OF_RANGE: "values outside the model's range",
    DriftCause.NEW_LABELS: "labels that the model never saw",
    DriftCause.BLANK: "no value",
}
_FEWEST_TO_REFUSE = 10
_USUAL_BEYOND = 0.1  # one in a hundred lie just outside in any file; this many suggest a new scale
_LEAST_REASON = 0.02  # of the target's standard deviation, or of a chance

FittedModel = FittedKey | FittedNetwork | FittedTrees


@dataclass(frozen=True)
class CodedOutcome:
    name: str  # as a sentence has it: `tenure`, `Status = Left`, `tenure of 90 or more`
    form: Form
    classes: list[str]
    # For a number, which third of the range each class is in. A shift in the mean shows there
    # with most of its strength on far fewer degrees of freedom. Otherwise, each class's own code.
    coarse: list[int]
    lower_is_better: bool
    # Log odds that a format 1 model adds, having learnt from a surplus of early leavers.
    correction: float = 0.0
    is_direction_given: bool = False  # if not, `lower_is_better` only says which end comes first

    def coarsen(self, classes: np.ndarray) -> np.ndarray:
        return np.array([*self.coarse, len(self.coarse)], np.uint8)[classes]

    def views(self, classes: np.ndarray) -> list[np.ndarray]:
        """The classes, and then their thirds if those differ."""
        if len(set(self.coarse)) < len(self.coarse):
            return [classes, self.coarsen(classes)]
        return [classes]


def corrected(share: np.ndarray, target: CodedOutcome) -> np.ndarray:
    """A share among known outcomes, as a share among everyone."""
    if not target.correction:
        return share
    weighted = share * np.exp(target.correction)
    return weighted / (weighted + 1 - share)


def prediction_columns(target: CodedOutcome, predicted: np.ndarray) -> dict[str, np.ndarray]:
    """`prediction`: the number, the chance of yes, or the likeliest label; then their chances."""
    if target.form != "labels":
        return {"prediction": corrected(predicted[:, 0], target)}
    chances = zip(target.classes, predicted.T, strict=True)
    likeliest = np.array(target.classes, object)[predicted.argmax(axis=1)]
    return {"prediction": likeliest, **{f"chance_{label}": each for label, each in chances}}


@dataclass(frozen=True)
class ScoredRows(Answers):
    """The people in a new file who have not left."""

    rows: np.ndarray
    ids: list[str] | None
    by_labels: dict[str, list[str]]
    by: dict[str, Groups]
    protected: dict[str, Groups]
    unfamiliar: list[Drift]
    notes: list[str]
    people: np.ndarray | None = None  # each row's, if some have several
    carried: dict[str, list[str]] = field(default_factory=dict)  # columns to copy to the forecast
    numbers: dict[str, Groups] = field(default_factory=dict)  # the ordered features, as answered


@dataclass(frozen=True)
class SelectionModel(SavedModel[ScoredRows]):
    """It holds no row of the data."""

    kind = "transmission"

    target: CodedOutcome
    codings: list[Coding]
    model: FittedModel
    record: dict[str, Any]  # `Table.record`
    id: str | None
    event: str | None
    by: list[str]
    protected: list[str]
    selection_ratio: float
    quality: str
    norms: Norms | None = None  # format 1 has none

    @property
    def protected_features(self) -> list[str]:
        return [coding.name for coding in self.codings if coding.name in self.protected]

    def read_table(self, path: Path, options: ReadOptions, label: str) -> Table:
        return read_table(path, options, label=label, ids=[self.id], like=self.record)

    def read(self, table: Table, as_of: str | None) -> ScoredRows:
        if as_of:
            raise UserError("`as_of` is for survival models; a transmission model has no dates")
        rows, notes = np.arange(len(table)), []
        if self.event and (self.event in table or self.event.partition("=")[0] in table):
            rows = rows[~table.flags(self.event, must_occur=False).yes]
            notes.append(f"Rows skipped for having left: {len(table) - len(rows):,}.")
        if not len(rows):
            raise UserError(f"{table.label} has no one to score; all have left")
        unfamiliar = [
            each
            for feature, coding in enumerate(self.codings)
            for each in _unfamiliar(table[coding.name], coding, rows, self._rare_share(feature))
        ]
        answers = read_answers(table, self.codings)
        by = [name for name in self.by if name in table]
        people = identify(table, self.id if self.id and self.id in table else None)
        return ScoredRows(
            codes=answers.codes[rows],
            values=answers.values[rows],
            rows=rows,
            ids=table[self.id].text()[rows].tolist() if self.id and self.id in table else None,
            by_labels={name: table[name].text()[rows].tolist() for name in by},
            by={name: breakdown(table[name], rows) for name in by},
            protected=protected_groups(table, filter(table.__contains__, self.protected), rows),
            unfamiliar=unfamiliar,
            notes=notes,
            people=people.codes[rows] if people.are_repeated else None,
            numbers=taken(
                {each.name: table[each.name].groups() for each in self.codings if each.is_ordered},
                rows,
            ),
        )

    def _rare_share(self, feature: int) -> float:
        """Of the rows that it was fitted on, those in the state of rare labels."""
        encoder, state = self.model.encoder, self.codings[feature].rare_state
        if state is None:
            return 0.0
        return float(encoder.shares[(encoder.marked == feature) & (encoder.states == state)].sum())

    def predict(self, cases: ScoredRows) -> np.ndarray:
        """People × outputs: the number, the chance of yes, or the chance of each label."""
        return self.model.predict(cases)

    def explain(self, cases: ScoredRows) -> Explanation:
        texts = [
            _in_words(coding, codes, cases.numbers.get(coding.name))
            for coding, codes in zip(self.codings, cases.codes.T, strict=True)
        ]
        return Explanation(self.model.effects(cases), texts, _LEAST_REASON * self.model.scale)

    def missing(self, cases: Answers) -> np.ndarray:
        """People × features: the blanks, and the labels that it must read as average."""
        codes = zip(self.codings, cases.codes.T, strict=True)
        return np.column_stack([coding.is_unanswered(own) for coding, own in codes])

    def drift(self, cases: ScoredRows) -> list[Drift]:
        return cases.unfamiliar


def _in_words(coding: Coding, codes: np.ndarray, numbers: Groups | None) -> list[str]:
    """A number is given as it was answered, since a band's label covers only the study's."""
    labels = [*coding.labels, OTHER]
    if numbers is not None:
        labels = [*numbers.labels, MISSING]
        codes = np.where(codes == coding.blank_code, -1, numbers.codes)
    return np.array([f"{coding.name} = {label}" for label in labels], object)[codes].tolist()


def _unfamiliar(column: Column, coding: Coding, rows: np.ndarray, rare_share: float) -> list[Drift]:
    """What this column has that the model never saw. If that is most of it, refuse.

    As many labels may be new as were rare, since a model cannot tell the two apart.
    """
    column.check()
    missing = column.missing[rows]
    if coding.is_ordered:
        values, (low, high) = column.positions()[rows], coding.span
        beyond = np.maximum(low - values, values - high)
        foreign = coding.is_far_outside(values)
        strange = beyond > 0 if np.mean(beyond > 0) > _USUAL_BEYOND else foreign
        cause = DriftCause.OUT_OF_RANGE
    else:
        groups = column.groups()
        is_new = np.array([*(state is None for state in coding.match(groups.labels)), False])
        strange = foreign = is_new[groups.codes[rows]]
        cause = DriftCause.NEW_LABELS
    blank = missing & (not coding.has_missing)
    if len(rows) >= _FEWEST_TO_REFUSE and (blank.all() or foreign.mean() > (1 + rare_share) / 2):
        example = f"mostly {UNFAMILIAR[cause]}, as in {column.name_row(rows[foreign.argmax()])}"
        raise UserError(
            f"column {column.name!r} has {'no values' if blank.all() else example}; "
            f"the model knows {', '.join(map(repr, coding.labels[:4]))}"
        )
    counts = {cause: int(strange.sum()), DriftCause.BLANK: int(blank.sum())}
    return [Drift(column.name, cause, count) for cause, count in counts.items() if count]
