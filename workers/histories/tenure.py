"""One row a person, with a length of service, as spells that run from the hire."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ...shared.errors import Answer, Question, UserError
from ...shared.questions import ask
from ...shared.table import Column, Table, fold, name_words
from ..people.vocabulary import TIME_UNITS, UNITS_OF_SERVICE
from ..report.wording import counted
from ..stats.arrays import golden_ratio_hash, starts_of_runs
from .calendar import as_steps, count_of, step_days
from .labels import blanks_are_staff, gone_otherwise
from .spells import Histories, Layout, Spells, read_people, refuse, usable_rows

_MEND = "correct or remove those rows"
_AMOUNT = re.compile(
    r"(\d+(?:[.,]\d+)?) ?([^\W\d_]+)(?:\(\w+\))?[.,;]? ?(?:(?:and|und|et|en|y|e|&) )?"
)


def read_durations(table: Table, layout: Layout) -> Histories:
    """Times are in the file's own unit until `in_steps`. Whoever has not left is there now."""
    assert layout.duration
    words = {word.removesuffix("s") for word in name_words(layout.duration)}
    unit = min(words.intersection(TIME_UNITS), default=f"unit of {layout.duration}")
    if (days := _written_days(table[layout.duration])) is None:
        time = table[layout.duration].numbers()
    else:
        unit = unit if unit in TIME_UNITS else "month"
        time = np.round(days / step_days(unit), 9)
    refuse(table, time < 0, f"{layout.duration!r} is negative", _MEND)
    refuse(table, np.isinf(time), f"{layout.duration!r} is infinite", _MEND)
    notes: list[str] = []
    rows = usable_rows(table, ~np.isnan(time), layout.duration, notes)
    exited = np.zeros(len(table), bool)
    if layout.event:
        flags = table.flags(layout.event, must_occur=False)
        exited = flags.yes | gone_otherwise(table, layout, notes)
        column = table.flag_column(layout.event)
        # Where only exits are filled in, a blank is "no".
        if (flags.known & ~exited).any() and not blanks_are_staff(column):
            usable = usable_rows(table, flags.known, column.name, notes)
            rows = np.intersect1d(rows, usable, assume_unique=True)
    people = read_people(table, layout)
    if layout.id:
        rows = rows[np.lexsort((exited[rows], time[rows], people.codes[rows]))]
        repeats = repeated_records(people.codes[rows], time[rows], exited[rows])
        if layout.repeats == "stop" and repeats.earlier.any():
            ask(_about_records(table, layout.id, rows[repeats.earlier]))
        if (extra := repeats.copies | repeats.earlier).any():
            notes.append(
                f"A person's spell is repeated in {counted(int(extra.sum()), 'row')}, and the one "
                "with the longest service stands for it."
            )
        rows = rows[~extra]
    spells = Spells.undated(rows, people.codes[rows], time[rows], exited[rows])
    assumed = (
        "This assumes that the file holds everyone who has left since its longest-serving people "
        "were hired. If it holds only recent leavers, such as one year's, the true rate is higher: "
        "give --window."
    )
    if layout.window:
        window = _window(layout.window, unit)
        # A leaver was watched from the window's start until some unknown time within it.
        watched = window * np.where(spells.current, 1, golden_ratio_hash(rows + 1))
        spells = replace(spells, entry=np.maximum(spells.time - watched, 0))
        span = count_of(window, unit)
        if unit not in TIME_UNITS:
            span = f"{window:g} (in the unit of {layout.duration!r})"
        assumed = (
            f"This assumes that the file holds the leavers of the last {span}, "
            "and that they left evenly over that time."
        )
    ids = people.labels or None
    return Histories(layout, spells, ids, unit, 0.0, "", [], False, notes, {}, assumed=[assumed])


def _window(text: str, unit: str) -> float:
    """In the unit of the durations."""
    with suppress(ValueError):
        if 0 < float(text) < np.inf:
            return float(text)
    with suppress(UserError):
        return step_days(text) / step_days(unit)
    or_length = ", or a length such as '1 year'" if unit in TIME_UNITS else ""
    raise UserError(
        f"--window must be a positive number in the durations' unit{or_length}, not {text!r}"
    )


def _written_days(column: Column) -> np.ndarray | None:
    """Lengths such as `3 years 2 months`, if all the column's cells are written so."""
    if column.kind != "category":
        return None
    groups, days = column.groups(), []
    for label in map(fold, groups.labels):
        if _AMOUNT.sub("", label):
            return None
        total = 0.0
        for amount, word in _AMOUNT.findall(label):
            units = [unit for unit, words in UNITS_OF_SERVICE.items() if words.spell(word)]
            if not units:
                return None
            total += float(amount.replace(",", ".")) * step_days(units[0])
        days.append(total)
    return np.array([*days, np.nan])[groups.codes]


@dataclass(frozen=True)
class RepeatedRecords:
    copies: np.ndarray  # rows that the next repeats in length of service and outcome
    earlier: np.ndarray  # other rows that were taken before the spell's last record


def repeated_records(person: np.ndarray, time: np.ndarray, exited: np.ndarray) -> RepeatedRecords:
    """For durations in order of person, time and outcome. Nobody is in two open spells at once.

    So one with several rows and no exit was recorded again and again, and the longest row stands.
    Where that is common, one open row before a longer one is such a record too, and not a rehire.
    """
    copies = np.append(~starts_of_runs(person, time, exited)[1:], False)
    is_open = ~exited & ~copies
    is_longest = np.append(starts_of_runs(person)[1:], True)
    is_recorded_again = np.bincount(person, is_open)[person] > 1
    has_several = np.bincount(person, ~copies)[person] > 1
    earlier = is_open & ~is_longest
    if is_recorded_again.sum() <= has_several.sum() / 2:
        earlier &= is_recorded_again
    return RepeatedRecords(copies, earlier)


def _about_records(table: Table, id: str, rows: np.ndarray) -> Question:
    text = (
        f"One {id!r} has several lengths of service with no exit, as in {table.name_rows(rows)}. "
        "Are they records of one spell? If they are different people, leave out --id."
    )
    return Question(id, text, [Answer("Yes, the longest stands for it", {"repeats": "last"})])


def in_steps(histories: Histories, step: float) -> Histories:
    spells = histories.spells
    spells = replace(spells, time=as_steps(spells.time, step), entry=as_steps(spells.entry, step))
    words = count_of(step, histories.step).removeprefix("1 ")
    layout = replace(histories.layout, step=repr(step))
    return replace(histories, layout=layout, spells=spells, step=words)
