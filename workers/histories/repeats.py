"""Dates or durations with no `id`, in which one person may yet be on several rows."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from ...shared.errors import Answer, Question
from ...shared.questions import ask
from ...shared.table import Column, Table
from ..people.identity import People, identify
from ..stats.arrays import starts_of_runs
from .spells import Histories, ScheduledEnds, Spells
from .tenure import RepeatedRecords, repeated_records

_MOST_CHANCE_REPEATS = 0.02  # of the rows; so few may be namesakes
_MOST_UNASKED = 0.2  # of the rows; more may be teams whose members share most columns


def with_people_found(table: Table, histories: Histories, ignored: Collection[str]) -> Histories:
    """Gives a person's rows one code, so that they share a split and a fold.

    A spell that is on several rows counts once, and so does a person among those there now.
    """
    repeats = histories.layout.repeats
    if repeats == "keep":  # A shared id is then no evidence, but rows that are alike could leak.
        people = People(table, None, is_sure=False)
    else:
        people = identify(table, None, ignored=ignored)
    _, person = np.unique(people.codes_by_name[histories.spells.row], return_inverse=True)
    if person.max(initial=-1) + 1 == len(person):
        return histories
    spells = replace(histories.spells, person=person)
    order = np.lexsort((spells.exited, spells.time, spells.anchor, person))
    spells, ids = (
        spells.take(order),
        people.column if people.is_sure and people.has_repeats else None,
    )
    if histories.dated:
        found = _repeated_hires(spells)
        if ids is None:
            spells, found = _told_apart(spells, found.earlier), _copies_alone(found)
    else:
        found = repeated_records(spells.person, spells.time, spells.exited)
    extra = found.copies | found.earlier
    # A column that shows it may mean something else, and so may a likeness that is this common.
    is_in_doubt = extra.any() if people.has_repeats else found.earlier.mean() > _MOST_UNASKED
    # Short of these shares, likeness keeps rows together, but only a whole copy is left out.
    most_kept = _MOST_CHANCE_REPEATS if people.has_repeats else _MOST_UNASKED
    if repeats == "keep":
        extra = np.zeros(len(spells), bool)
    elif repeats == "stop" and ids is None and extra.mean() <= most_kept:
        extra = found.copies & np.isin(spells.person, spells.person[people.copies[spells.row]])
    elif repeats == "stop" and is_in_doubt:
        ask(_about_people(table, ids, spells.row[extra], dated=histories.dated))
    note = (
        f"The {len(spells):,} rows seem to be of {int(spells.person.max()) + 1:,} people, and each "
        "person's rows are kept together."
    )
    if repeats == "keep":
        note = "Every row counts. Rows that are very alike are tested or learnt from together."
    if extra.any():
        note += (
            f" A spell counts once, which leaves out {table.name_rows(spells.row[extra])}; "
            "--repeats keep counts every row."
        )
    if (kept := (found.copies | found.earlier) & ~extra).any() and repeats == "stop":
        note += f" --repeats last would also leave out {table.name_rows(spells.row[kept])}."
    if scheduled := histories.scheduled:
        spells = _told_apart(spells, found.earlier)
        is_there = spells.current & ~extra
        day, horizon = np.full((2, spells.person.max() + 1), np.inf)
        now, before = spells.person[is_there], histories.spells.person[order][is_there]
        day[now], horizon[now] = scheduled.day[before], scheduled.horizon[before]
        histories = replace(histories, scheduled=ScheduledEnds(day, horizon))
    return replace(histories, spells=spells.take(~extra), notes=[*histories.notes, note])


def _told_apart(spells: Spells, others: np.ndarray) -> Spells:
    """The marked rows become people of their own."""
    person = np.where(others, spells.person.max() + np.cumsum(others), spells.person)
    return replace(spells, person=person)


def _copies_alone(found: RepeatedRecords) -> RepeatedRecords:
    """Two who are there now, with different hire dates, are two people however alike they are."""
    return RepeatedRecords(found.copies, np.zeros_like(found.earlier))


def _repeated_hires(spells: Spells) -> RepeatedRecords:
    """A person's spell has one hire date, and only the latest spell can still be open."""
    # A record from before the exit runs on to the end of the file, so one with an exit stands.
    order = np.lexsort((spells.exited, spells.anchor, spells.person))
    copies, earlier = np.zeros(len(spells), bool), np.zeros(len(spells), bool)
    copies[order[:-1]] = ~starts_of_runs(spells.person[order], spells.anchor[order])[1:]
    current = np.flatnonzero(spells.current & ~copies)
    earlier[current[:-1]] = ~starts_of_runs(spells.person[current])[1:]
    return RepeatedRecords(copies, earlier)


def _about_people(table: Table, ids: Column | None, rows: np.ndarray, *, dated: bool) -> Question:
    evidence = "are very like other rows" if ids is None else f"repeat another row's {ids.name!r}"
    text = (
        f"Some rows {evidence}, and would put one person in two spells at once: "
        f"{table.name_rows(rows)}. Are these the same people again?"
    )
    once = {"repeats": "last"}
    if ids is not None and not ids.missing.any():
        once = {"id": ids.name} if dated else {"id": ids.name, **once}
    answers = [
        Answer("Yes, count each spell once", once),
        Answer("No, count every row", {"repeats": "keep"}),
    ]
    return Question("repeats" if ids is None else ids.name, text, answers)
