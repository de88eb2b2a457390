"""Columns as features. All that is learnt here is learnt from training people."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from ....shared.table import Column, Table, fold
from ...histories.calendar import DAYS_A_YEAR
from ...histories.periods_ahead import size_and_unit, steps_a_year
from ...histories.spells import Histories, Layout, Spells, count_people
from ...histories.timeline import Timeline
from ...histories.unfinished import mend
from ...people.groups import MISSING, SMALLEST_GROUP
from ...people.vocabulary import LABELS, is_named_for_age
from ...stats.arrays import LARGEST, golden_ratio_hash, starts_of_runs
from ..hazards import Features
from .hiring_age import age_at_hire, is_age_today
from .inflation import inflation_of, real_history

OTHER, BLANK, FIRST_LABEL = 0, 1, 2  # a category's codes; OTHER is for rare and unseen labels
# How many numeric features a source gives, without and with a history.
_WIDTHS = {"number": (1, 4), "category": (0, 1), "service": (2, 2)}
_NUMBERED = re.compile(r"([^\W\d_]*)(?:(?<=\w)[-_. ]+)?(\d+)")
_MAX_LABELS = 1024
_ROWS_FOR_INFLATION = 20_000
_HISTORY_CELLS, _HISTORY_COLUMNS = 2_250_000, (6, 24)  # bound the columns that get a history
_ROUNDING = 1e-6  # of a float32 that has been scaled and scaled back
_LEAST_CHANGING = 0.01  # the share of rows that must change for a history to tell anything


@dataclass(frozen=True)
class Source:
    """A column, or service in a panel, and the features made from it."""

    name: str
    form: Literal["number", "date", "years before", "category", "service"]
    labels: list[str] = field(default_factory=list)  # of a category, from FIRST_LABEL on
    has_history: bool = False
    numbers: list[int] = field(default_factory=list)  # its columns; a number's own comes first
    code: int | None = None  # its column among the codes
    growth: float = 0.0  # of a number's log for each unit of `Spells.anchor`, if it inflates
    base: float = 0.0  # the anchor at whose level its values are then restated
    is_age: bool = False  # today's, beside dates of hire; its second column is the age at hire

    def deflator(self, anchor: np.ndarray) -> np.ndarray:
        return np.exp(self.growth * (self.base - anchor))


@dataclass(frozen=True)
class Encoder:
    sources: list[Source]
    # A panel's period is its last feature, held at this value from then on. Forecasts therefore
    # carry on the level of the latest few periods, and not the luck of the very last.
    settled_period: float | None

    @property
    def columns(self) -> list[str]:
        return [source.name for source in self.sources if source.form != "service"]

    def encode(
        self,
        table: Table,
        layout: Layout,
        spells: Spells,
        past: "Past | None" = None,
        usual: Mapping[str, float] | None = None,
    ) -> "Encoded":
        """`past` holds earlier rows of the same people, to which `spells.person` is matched.

        `usual` has a value or code for each column that the table lacks.
        """
        width = sum(len(source.numbers) for source in self.sources)
        if self.settled_period is not None:
            width += 1
        coded = [source for source in self.sources if source.code is not None]
        states = [FIRST_LABEL + len(source.labels) for source in coded]
        # Filled by columns, which is much the quicker, and then turned.
        numbers = np.empty((width, len(spells)), np.float32)
        codes = np.empty((len(coded), len(spells)), np.min_scalar_type(max(states, default=1)))
        past = past or Past(spells.person[:0], spells.anchor[:0], {})
        person = np.append(past.person, spells.person)
        anchor = np.append(past.anchor, spells.anchor)
        order = np.lexsort((anchor, person))
        timeline = Timeline(person[order], anchor[order])
        own = np.argsort(order)[len(past.person) :] if len(past.person) else slice(None)
        mended = {}
        for source in self.sources:
            if source.form == "service":
                numbers[source.numbers] = [each[own] for each in timeline.service()]
                continue
            is_absent, history = source.name in (usual or {}), []
            if usual and is_absent:
                values = np.full(len(spells), usual[source.name], np.float32)
                if source.growth:  # It is at the model's level already.
                    values /= source.deflator(spells.anchor.max())
            else:
                values = read_source(source, table, layout, spells)
            if layout.shape == "panel" and (source.has_history or not len(past.person)):
                if len(past.person):
                    earlier = past.values[source.name]
                    if is_absent:
                        earlier = np.full(len(earlier), values[0])
                    values = np.append(earlier, values)[order]
                blank = np.isnan(values) if source.code is None else values == BLANK
                if found := mend(source.name, values, blank, timeline):
                    values, mended[source.name] = found.values, found.note
                if source.has_history and source.growth:
                    history = [each[own] for each in real_history(values, timeline)]
                elif source.has_history:
                    of_form = timeline.of_number if source.code is None else timeline.of_category
                    history = [each[own] for each in of_form(values)]
                values = values[own]
            if source.code is not None:
                codes[source.code] = values
            made = [values, *history] if source.code is None else history
            if source.is_age:
                made.append(age_at_hire(values, layout, spells))
            if source.growth:
                least, deflator = _ROUNDING * np.abs(values), source.deflator(spells.anchor)
                made = [np.where(np.abs(each) < least, 0, each) * deflator for each in made]
            for column, values in zip(source.numbers, made, strict=True):
                numbers[column] = values
        if self.settled_period is not None:
            numbers[-1] = np.minimum(spells.anchor, self.settled_period)
        return Encoded(Features(_transposed(numbers), _transposed(codes), states), mended)

    def in_latest_period(self, features: Features) -> Features:
        """These rows, as if all were of the latest period among them."""
        if self.settled_period is None:
            return features
        numbers = features.numbers.copy()
        numbers[:, -1] = numbers[:, -1].max()
        return replace(features, numbers=numbers)

    def past(self, spells: Spells, features: Features) -> "Past":
        values = {}
        for source in self.sources:
            if source.has_history:
                own = own_values(source, features)
                if source.growth:
                    own = (own / source.deflator(spells.anchor)).astype(np.float32)
                values[source.name] = own
        return Past(spells.person, spells.anchor, values)


@dataclass(frozen=True)
class Encoded:
    features: Features
    mended: dict[str, str]  # what was done to each column that is unfinished in the last period


@dataclass(frozen=True)
class Past:
    """A panel's rows, with those columns from which history features are made."""

    person: np.ndarray
    anchor: np.ndarray
    values: dict[str, np.ndarray]


def own_values(source: Source, features: Features) -> np.ndarray:
    if source.code is None:
        return features.numbers[:, source.numbers[0]]
    return features.codes[:, source.code]


def fit_encoder(
    table: Table,
    histories: Histories,
    training: np.ndarray,
    names: list[str],
    *,
    paper: bool,
) -> Encoder:
    """`names` come best first, and the first few that change over time get history features."""
    spells, layout = histories.spells.take(training), histories.layout
    has_past = layout.shape == "panel" and not paper
    room = int(np.clip(_HISTORY_CELLS // len(spells), *_HISTORY_COLUMNS)) if has_past else 0
    timeline = Timeline(spells.person, spells.anchor)
    sampled = np.flatnonzero(golden_ratio_hash(spells.person) * len(spells) < _ROWS_FOR_INFLATION)
    some = spells.take(sampled)
    some_timeline = Timeline(some.person, some.anchor)
    sources: dict[str, Source] = {}
    for name in names:
        source = _fit_source(table[name], spells, relative=histories.dated, paper=paper)
        if room and source.form in ("number", "category"):
            change = timeline.change(read_source(source, table, layout, spells).astype(np.float32))
            change = change[~np.isnan(change)]
            # Age changes for everyone alike, which tells nothing.
            if (
                change.size
                and (np.abs(change - np.median(change[:999])) > 0).mean() > _LEAST_CHANGING
            ):
                source, room = replace(source, has_history=True), room - 1
        if has_past and source.form == "number":
            values = read_source(source, table, layout, some)
            if growth := inflation_of(values, some.anchor, some_timeline):
                source = replace(source, growth=growth, base=float(histories.spells.anchor.max()))
        if layout.shape == "dates" and source.form == "number" and is_named_for_age(name):
            ages = read_source(source, table, layout, spells)
            source = replace(source, is_age=is_age_today(ages, layout, spells))
        sources[name] = source

    ordered = [sources[name] for name in table.names if name in sources]
    if has_past:
        name = _service_name(histories.step)
        ordered.append(Source(f"{name} (derived)" if name in table else name, "service"))
    placed, numbers, codes = [], 0, 0
    for source in ordered:
        is_coded = source.form == "category"
        count = _WIDTHS.get(source.form, _WIDTHS["number"])[source.has_history]
        if source.is_age:
            count += 1
        columns = list(range(numbers, numbers + count))
        placed.append(replace(source, numbers=columns, code=codes if is_coded else None))
        numbers, codes = numbers + count, codes + int(is_coded)
    return Encoder(placed, settled_period(histories.spells, histories.now) if has_past else None)


def _service_name(step: str) -> str:
    """It counts steps, and none from before the records begin."""
    size, unit = size_and_unit(step)
    return f"{unit if size == 1 and steps_a_year(step) else 'period'}s of service on record"


def settled_period(spells: Spells, now: float) -> float:
    """The first of the last fifth of the periods with an outcome, or of the last three."""
    periods = np.unique(spells.anchor[spells.origin < now])
    return float(periods[max(len(periods) - max(len(periods) // 5, 3), 0)])


def read_source(source: Source, table: Table, layout: Layout, spells: Spells) -> np.ndarray:
    """A column's numbers as float32, or its codes."""
    column = table[source.name]
    if source.form == "category":
        groups = column.groups()
        known = {fold(label): FIRST_LABEL + code for code, label in enumerate(source.labels)}
        codes = [*(known.get(fold(label), OTHER) for label in groups.labels), BLANK]
        if set(codes) == {OTHER, BLANK}:  # `G3` may have become `Grade 3`
            old, new = numbers_in_labels(source.labels), numbers_in_labels(groups.labels)
            if old and new:
                codes = [*(FIRST_LABEL + old.index(n) if n in old else OTHER for n in new), BLANK]
        return np.array(codes, np.uint16)[groups.codes[spells.row]]
    if column.kind == "category" and (numbers := numbers_in_labels(column.groups().labels)):
        values = np.array([*numbers, np.nan])[column.groups().codes]
    else:
        values = column.positions()
    if layout.repeats == "sum" and layout.period and source.form == "number":
        return _with_repeats(values, table, layout)[spells.row].astype(np.float32)
    values = values[spells.row]
    if source.form == "years before":
        values = (spells.anchor - values) / DAYS_A_YEAR
    return np.where(np.abs(values) < LARGEST, values, np.nan).astype(np.float32)


def numbers_in_labels(labels: list[str]) -> list[float] | None:
    """The numbers, if the labels are whole numbers after the same word, as `Grade 3` is."""
    found = [match for label in labels if (match := _NUMBERED.fullmatch(fold(label)))]
    if len(found) < len(labels) or len({match[1] for match in found} - {""}) > 1:
        return None
    return [float(match[2]) for match in found]


def _transposed(columns: np.ndarray) -> np.ndarray:
    rows = np.empty(columns.shape[::-1], columns.dtype)
    for start in range(0, len(rows), 1024):  # in blocks that stay in the cache
        rows[start : start + 1024] = columns[:, start : start + 1024].T
    return rows


def _fit_source(column: Column, spells: Spells, *, relative: bool, paper: bool) -> Source:
    if column.is_ordered and column.kind != "number":
        return Source(column.name, "years before" if relative and not paper else "date")
    if column.is_ordered:
        is_code = LABELS.end(column.name)
        if not (paper or is_code) or len(np.unique(column.numbers()[spells.row])) > _MAX_LABELS:
            return Source(column.name, "number")
    groups = column.groups()
    codes = groups.codes[spells.row]
    changes = starts_of_runs(spells.person, codes)
    people = count_people(codes[changes] + 1, spells.person[changes])[1:]
    commonest = np.argsort(-people, kind="stable")[:_MAX_LABELS]
    # A rarer label would point to the people who have it, in every copy of the saved model.
    kept = np.sort(commonest[people[commonest] >= SMALLEST_GROUP])
    return Source(column.name, "category", [groups.labels[code] for code in kept])


def _with_repeats(values: np.ndarray, table: Table, layout: Layout) -> np.ndarray:
    """Gives the rows of one person and period their sum, unless they all have the same value."""
    assert layout.id and layout.period
    person, period = table[layout.id].groups().codes, table[layout.period].periods().codes
    order = np.lexsort((period, person))
    starts = starts_of_runs(person[order], period[order])
    ordered, firsts, run = values[order], np.flatnonzero(starts), np.cumsum(starts) - 1
    highest = np.fmax.reduceat(ordered, firsts)
    differ = np.fmin.reduceat(ordered, firsts) < highest
    merged = np.empty_like(values)
    merged[order] = np.where(differ, np.add.reduceat(np.nan_to_num(ordered), firsts), highest)[run]
    return merged


def with_values(
    features: Features, source: Source, donors: Features, rows: np.ndarray | list[int]
) -> Features:
    """The features, with this source's taken from those rows of the donors."""
    numbers, codes = features.numbers, features.codes
    if source.numbers:
        numbers = numbers.copy()
        numbers[:, source.numbers] = donors.numbers[:, source.numbers][rows]
    if source.code is not None:
        codes = codes.copy()
        codes[:, source.code] = donors.codes[rows, source.code]
    return Features(numbers, codes, features.states)


def level_labels(source: Source) -> list[str]:
    """By code."""
    return ["(rare or new)", MISSING, *source.labels]
