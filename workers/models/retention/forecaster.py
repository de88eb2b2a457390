"""The model that a survival job saves: how it reads a newer file, and what it forecasts."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ....shared.errors import Answer, Question, UserError
from ....shared.questions import as_pattern, ask
from ....shared.specs.predict import PredictSpec
from ....shared.specs.reading import ReadOptions
from ....shared.specs.survival import RecordOptions
from ....shared.table import Column, Groups, Table, fold, read_table
from ....shared.table.record import Treatment
from ...histories import Histories, Layout, Spells, read_histories, with_joins
from ...histories.calendar import as_steps
from ...histories.labels import has_few_labels, new_status
from ...histories.repeats import with_people_found
from ...histories.tenure import in_steps
from ...people.groups import breakdown, taken
from ...people.vocabulary import (
    NAMES_A_STATUS,
    OF_OTHERS,
    may_be_about_exits,
    protected_attribute,
    says_gone,
)
from ...report.wording import listed
from ..saved import Drift, DriftCause, Explanation, SavedModel
from .drift import Profile, drift, usual_value
from .encoding import OTHER, Past, numbers_in_labels, own_values
from .hazard_model import DECIMALS, HazardModel, Staff
from .headcount import RateError
from .issued import IssuedForecast

_FEWEST_KNOWN = 0.2  # of a newer file's ids; with fewer, they are likely written another way
_AS_RARE = 2  # times the share
_MAX_GROUPS = 2000


@dataclass(frozen=True)
class Forecast:
    stay: np.ndarray  # people x horizons
    leave_by_cause: np.ndarray  # causes x people x horizons
    reasons: list[str]
    reasons_to_stay: list[str]

    @staticmethod
    def join(parts: list["Forecast"]) -> "Forecast":
        return Forecast(
            np.concatenate([part.stay for part in parts]),
            np.concatenate([part.leave_by_cause for part in parts], axis=1),
            [text for part in parts for text in part.reasons],
            [text for part in parts for text in part.reasons_to_stay],
        )


@dataclass(frozen=True)
class CurrentStaff(Staff):
    """Those who are there at the end of a newer file."""

    histories: Histories
    by: dict[str, Groups]
    mended: list[str]  # the columns that were unfinished in the last period
    everyone: Spells  # leavers too


@dataclass(frozen=True)
class RetentionForecaster(SavedModel[Staff]):
    kind = "survival"

    hazards: HazardModel
    layout: Layout
    reading: dict[str, Any]  # `Table.record`
    columns: list[str]  # those that varied in the model's own file
    step: str
    dated: bool
    as_of: str
    causes: list[str]
    by: list[str]
    error: RateError
    profile: Profile  # of those who were current
    concordance: float | None
    # A panel's people and their rows, from which a newer file's rows get their history.
    ids: list[str] | None
    past: Past | None
    carry: list[str] = field(default_factory=list)  # columns that go to forecast.csv unmodelled
    issued: IssuedForecast | None = None
    is_unranked: bool = False  # whether its tests failed to show that it picks out leavers

    def read_table(self, path: Path, options: ReadOptions, label: str) -> Table:
        exact = [self.layout.duration, self.layout.period]
        table = read_table(
            path, options, label=label, like=self.reading, exact=exact, over_time=True
        )
        numeric = [each.name for each in self.hazards.encoder.sources if each.form == "number"]
        unread = [name for name in numeric if name in table and table[name].problem]
        if not unread:
            return table

        def with_labels(names: list[str]) -> Table:
            kinds = self.reading["kinds"] | dict.fromkeys(names, Treatment("category").to_text())
            like = self.reading | {"kinds": kinds}
            return read_table(path, options, label=label, like=like, exact=exact, over_time=True)

        # Grade 3 may have become `Grade 3`.
        again = with_labels(unread)
        worded = [name for name in unread if numbers_in_labels(again[name].groups().labels)]
        if worded == unread:
            return again
        return with_labels(worded) if worded else table

    def read(
        self, table: Table, as_of: str | None, answers: PredictSpec | None = None
    ) -> CurrentStaff:
        absent = _absent(table, self.hazards.encoder.columns, answers.without if answers else [])
        layout = _layout_for(table, self, as_of, answers)
        table, histories = with_joins(table, _read(table, layout, self))
        if layout.shape == "durations":
            histories = in_steps(histories, self.step_length)
        spells, notes = histories.spells, histories.notes
        if (self.layout.event or layout.end) and not (
            histories.layout.event or (layout.end and layout.end in table)
        ):
            notes.append("The file has no column of exits, so all in it count as still employed.")
        if not spells.current.any():
            raise UserError(f"everyone in {table.label} has left, so there is nobody to forecast")
        past = _past(self, histories) if layout.shape == "panel" else None
        encoder = self.hazards.encoder
        usual = {s.name: usual_value(s, self.profile) for s in encoder.sources if s.name in absent}
        if usual:
            notes.append(f"The file lacks {listed(usual)}, so everyone is given the usual value.")
        encoded = encoder.encode(table, layout, spells, past, usual)
        notes += encoded.mended.values()
        by = read_groups(table, [table[name].name for name in self.by if name in table], spells)
        rows = np.flatnonzero(spells.current)
        return CurrentStaff(
            elapsed=self.error_at(histories).elapsed,
            features=encoded.features.take(rows),
            served=spells.take(rows).served(panel=self.hazards.panel),
            histories=replace(histories, spells=spells.take(rows), step=self.step),
            by=taken(by, rows),
            mended=list(encoded.mended),
            everyone=spells,
        )

    def error_at(self, histories: Histories) -> RateError:
        """For a forecast from the end of these records, which may be later than the model's."""
        calendar = self.hazards.calendar
        return self.error.after(calendar.axis.elapsed(histories)) if calendar else self.error

    def read_serving(self, table: Table, served: np.ndarray) -> Staff:
        """For a model of durations: every row, having `served` so far in the durations' unit."""
        rows = np.arange(len(table))
        spells = Spells.undated(rows, rows, served, np.zeros(len(rows), bool))
        encoded = self.hazards.encoder.encode(table, self.layout, spells)
        return Staff(encoded.features, as_steps(served, self.step_length))

    @property
    def step_length(self) -> float:
        """For a model of durations, in their unit."""
        return float(self.layout.step or 1)

    def predict(self, cases: Staff) -> np.ndarray:
        """People × horizons: the chance to be there still."""
        return np.concatenate([self.hazards.stay(each) for each in cases.blocks()]).round(DECIMALS)

    def explain(self, cases: Staff) -> Explanation:
        return self.hazards.explain(cases)

    def drift(self, cases: Staff) -> list[Drift]:
        encoder, features = self.hazards.encoder, cases.features
        shifted = drift(encoder, self.profile, features)
        found = [Drift(name, DriftCause.SHIFTED, index) for name, index in shifted.items()]
        if isinstance(cases, CurrentStaff):
            found += [Drift(name, DriftCause.UNFINISHED, 1) for name in cases.mended]
        for source in encoder.sources:
            if source.code is not None and (count := (own_values(source, features) == OTHER).sum()):
                found.append(Drift(source.name, DriftCause.NEW_LABELS, int(count)))
        return found

    def forecast(self, staff: Staff, advance: Callable[[], None]) -> Forecast:
        parts = []
        for block in staff.blocks():
            advance()
            explained = self.explain(block)
            reasons = explained.reasons(raising=True), explained.reasons(raising=False)
            parts.append(
                Forecast(self.predict(block), self.hazards.leave_by_cause(block), *reasons)
            )
        return Forecast.join(parts)


def read_groups(table: Table, names: list[str], spells: Spells) -> dict[str, Groups]:
    by = {name: breakdown(table[name], spells.row) for name in names}
    for name, groups in by.items():
        if (count := len(np.unique(groups.codes[spells.current]))) > _MAX_GROUPS:
            raise UserError(f"--by {name} gives {count:,} groups; the limit is {_MAX_GROUPS:,}")
    return by


def _absent(table: Table, columns: list[str], allowed: list[str]) -> list[str]:
    absent = [name for name in columns if name not in table]
    if any(name not in allowed and as_pattern(name) not in allowed for name in absent):
        text = (
            f"{table.label} lacks columns that the model needs: {listed(map(repr, absent), 30)}. "
            "Unless you add them, should the forecasts do without?"
        )
        options = {"without": [as_pattern(name) for name in absent]}
        ask(Question(absent[0], text, [Answer("Yes, give everyone the usual value", options)]))
    return absent


def _layout_for(
    table: Table, model: RetentionForecaster, as_of: str | None, answers: PredictSpec | None
) -> Layout:
    """A plain list of current employees needs no column of exits."""
    trained = model.layout
    if trained.present:  # A label that is new in this file may mean either.
        staying = (*trained.staying, *trained.present.partition("=")[2].split(","))
        trained = replace(trained, present=None, staying=staying)
    if answers:
        names = {*RecordOptions.model_fields, "repeats"} & vars(trained).keys()
        trained = replace(trained, **answers.model_dump(include=names, exclude_none=True))
        for marks in filter(None, [answers.event, answers.present]):
            table.flags(marks)
        if answers.event:
            trained = replace(trained, staying=(), undated_exits=trained.undated_exits or "left")
    needed = [trained.id, trained.period, trained.start, trained.duration]
    event = trained.event
    marks = [trained.end, event if event is None or event in table else event.partition("=")[0]]
    others = set(table.names) - {
        table[name].name
        for name in needed + marks + model.hazards.encoder.columns
        if name and name in table
    }
    if missing := [repr(name) for name in needed if name and name not in table]:
        raise UserError(f"{table.label} lacks columns that the model needs: {listed(missing, 30)}")
    missing = [repr(name) for name in marks if name and name not in table]
    is_answered = answers is not None and (answers.event or answers.present)
    hints = [
        name
        for name in sorted(others)
        if may_be_about_exits(name) and not (OF_OTHERS.occur_in(name) or protected_attribute(name))
    ]
    # This file speaks of leavers, so it must say who they are. A status gets a question instead.
    if missing and not is_answered and not all(has_few_labels(table[name]) for name in hints):
        raise UserError(
            f"{table.label} lacks columns that the model needs: {listed(missing)}; rename "
            f"{listed(map(repr, hints))} to match, or remove it if nobody in the file has left"
        )
    if as_of and trained.shape == "durations":
        raise UserError(
            "the model's data were durations, which have no calendar; leave out --as-of"
        )
    # A job history keeps the model's, since periods on record are counted from it.
    observed_from = trained.observed_from if trained.start else None
    if trained.shape == "dates":
        observed_from = "0001"
    return replace(
        trained,
        event=event if marks[1] and marks[1] in table else None,
        reason=None,
        as_of=as_of,
        observed_from=observed_from,
        window=None,
        is_fixed=True,
    )


def _read(table: Table, layout: Layout, model: RetentionForecaster) -> Histories:
    has_ends = layout.end and layout.end in table and not table[layout.end].missing.all()
    notes = []
    is_marked = layout.event or layout.present or has_ends
    if not is_marked and (
        event := new_status(table, _familiar(table, layout, model), layout.status)
    ):
        layout = replace(layout, event=event, undated_exits="left", staying=())
        notes.append(f"People whose {table.flag_column(event).name!r} says so have left.")
    settled = set(table.names)
    histories = read_histories(table, layout, settled=settled)
    # One team's latest hire may be years old, and its people have served since.
    if layout.start and not layout.as_of and histories.now_label < model.as_of:
        histories = read_histories(table, replace(layout, as_of=model.as_of), settled=settled)
    histories.notes.extend(notes)
    if layout.id:
        return histories
    return with_people_found(table, histories, ignored=model.hazards.encoder.columns)


def _familiar(table: Table, layout: Layout, model: RetentionForecaster) -> set[str]:
    """The columns that cannot be a status: the model saw them vary, and staff had such labels."""
    names = {table[name].name for name in [*model.columns, *layout.columns] if name in table}
    for source in model.hazards.encoder.sources:
        if source.form == "category" and source.name in table:
            column = table[source.name]
            new = set(map(fold, column.groups().labels)) - set(map(fold, source.labels))
            is_named = NAMES_A_STATUS.occur_in(column.name)
            if any(map(says_gone, new)) or (is_named and not _are_as_rare(column, new, model)):
                names.discard(column.name)
    return names - {layout.status}


def _are_as_rare(column: Column, labels: set[str], model: RetentionForecaster) -> bool:
    """Whether these may be the labels that the model's own staff had too seldom for it to keep."""
    groups = column.groups()
    codes = [code for code, label in enumerate(groups.labels) if fold(label) in labels]
    counts = model.profile.get(column.name, {}).get("counts", np.zeros(1))
    usual = counts[OTHER] / max(counts.sum(), 1)
    return bool(np.isin(groups.codes, codes).mean() <= _AS_RARE * usual)


def _past(model: RetentionForecaster, histories: Histories) -> Past:
    """The model's own rows from before this file's first period, under this file's person codes."""
    spells, past = histories.spells, model.past
    assert past is not None
    if histories.now and histories.step != model.step:
        raise UserError(
            f"the model's periods are a {model.step} apart, and this file's a {histories.step}"
        )
    if histories.dated != model.dated:
        raise UserError("this file's periods are not written as the model's were")
    spacing = np.diff(np.unique(past.anchor)).min()
    first = spells.anchor.min()
    if first - past.anchor.max() > 1.5 * spacing:
        histories.notes.append(
            "Periods are missing between the model's data and this file, so each change since a "
            "person's last row spans that gap."
        )
    ids = [model.ids or [], histories.ids or []]
    bare = [[label.lstrip("0") for label in each] for each in ids]  # as a spreadsheet saves them
    old_ids, new_ids = bare if all(len(set(each)) == len(each) for each in bare) else ids
    code_of = {label: code for code, label in enumerate(new_ids)}
    # People who are not in this file stay too, as they show which periods there were.
    people = np.array([code_of.get(label, -1 - old) for old, label in enumerate(old_ids)])
    kept = past.anchor < first - spacing / 2
    known = np.isin(spells.person[spells.current], people)
    if kept.any() and known.mean() < _FEWEST_KNOWN:
        histories.notes.append(
            f"Only {int(known.sum()):,} of {len(known):,} ids are in the model's data, so the rest "
            "have no history from before this file. Check that ids are written the same way."
        )
    values = {name: each[kept] for name, each in past.values.items()}
    return Past(people[past.person[kept]], past.anchor[kept], values)
