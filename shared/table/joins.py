"""Further tables, matched to DATA by id. Each keeps its own conventions and row numbers."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import Answer, Question, UserError
from ..questions import as_pattern, ask, unanswered
from .column import Column
from .ids import match_ids
from .labels import NameIndex, first_few, fold
from .per_file import PerFile, file_answer
from .record import Treatment
from .table import Join, Table

_FEW_IDS, _MOST_OFFERED = 20, 3


def join_tables(
    data: Table,
    others: Sequence[Table],
    id_name: str,
    like: Mapping[str, Treatment],
    per_file: PerFile,
) -> Table:
    """Each person gets their last row of each table. `Table.joins` has all their rows."""
    people, joins, notes = data[id_name].groups(), [], []
    ids = [_id_column(table, per_file.get(table.label, "id"), data[id_name]) for table in others]
    names = _names(data, others, ids)
    for table, column, own in zip(others, ids, names, strict=True):
        theirs = column.groups()
        places = match_ids(theirs.labels, people.labels)
        person = np.append(places, np.int32(-1))[theirs.codes]
        is_unmatched = (person < 0) & (theirs.codes >= 0)
        recorded = [like[name] for name in own.values() if name in like]
        was_dated = any(each.is_dated for each in recorded) if recorded else None
        date, unmatched = (per_file.get(table.label, option) for option in ("date", "unmatched"))
        joins.append(Join(table, person, is_unmatched, own, was_dated, date, unmatched == "drop"))
        rows = "1 row" if len(table) == 1 else f"{len(table):,} rows"
        note = (
            f"Joined {table.label} by {column.name!r}: in {rows} it has "
            f"{np.count_nonzero(places >= 0):,} of the {len(people.labels):,} people."
        )
        if count := np.count_nonzero(places < 0):
            verb = "matches" if count == 1 else "match"
            note += f" {count:,} of its ids {verb} nothing ({table.name_rows(is_unmatched)})."
        if (blank := theirs.codes < 0).any():
            note += f" There is no id in {table.name_rows(blank)}."
        # A few exits may well miss the team that a model is applied to.
        if (places < 0).all() and (not like or count > _FEW_IDS):
            raise UserError(
                f"none of the ids in {table.label} is in {data.label}; write them alike, or leave "
                "out that --join"
            )
        notes += [note, *(f"{table.label}: {each}" for each in table.notes)]
    added = [c for join in joins for c in join.columns_at(join.last_row_of(people.codes))]
    return data.joined(joins, added, notes)


def require_one_row_each(joins: Iterable[Join], why: str) -> None:
    for join in joins:
        if len(rows := join.repeats):
            first = rows[join.person[rows] == join.person[rows[0]]]
            raise UserError(
                f"{join.label} has several rows for one id, such as {join.table.name_rows(first)}, "
                f"and {why}; keep one row a person"
            )


def require_joins(
    table: Table, like: Mapping[str, Treatment], *, without: Sequence[str], may_do_without: bool
) -> None:
    """A model's columns that came from a joined table must be in this one, joined or not."""
    lacking: dict[str, list[str]] = {}
    for name, each in like.items():
        if each.joined_from and name not in table and as_pattern(name) not in without:
            lacking.setdefault(each.joined_from, []).append(name)
    for label, names in lacking.items():
        text = (
            f"{first_few([repr(name) for name in names], 8)}, which its own job had from {label}; "
            "give such a table with --join"
        )
        if not may_do_without:
            raise UserError(f"the model needs {text}")
        answer = Answer("Yes, do without", {"without": [as_pattern(name) for name in names]})
        question = f"The model needs {text}. If there is none, should the forecasts do without?"
        raise unanswered([Question("join", question, [answer])])


def as_in_join(like: Mapping[str, Any], label: str) -> dict[str, Any]:
    """A model's record for a joined table, in which a name lacks what told it from a namesake."""
    kinds = dict(like.get("kinds", {}))
    for name, text in like.get("kinds", {}).items():
        for suffix in _suffixes(label):
            if name.endswith(f" ({suffix})"):
                kinds[name.removesuffix(f" ({suffix})")] = text
    return {**like, "kinds": kinds, "date_order": None, "decimal_mark": None}


def _id_column(table: Table, given: str | None, ids: Column) -> Column:
    """Small numbers match ids that count from 1, so a column of another name is only offered."""
    if given or ids.name in table:
        return table[table.resolve([given])[0] if given else ids.name]
    known = ids.groups().labels
    counts = {
        column.name: np.count_nonzero(match_ids(column.groups().labels, known) >= 0)
        for column in table.columns
    }
    fault = f"{table.label} has no column {ids.name!r}, by which to join it"
    likely = sorted(filter(counts.get, counts), key=lambda name: -counts[name])[:_MOST_OFFERED]
    if not likely:
        raise UserError(f"{fault}, and no other has those ids")
    answers = [
        file_answer(
            f"{name!r}, with {counts[name]:,} of them", {table.label: as_pattern(name)}, "id"
        )
        for name in likely
    ]
    ask(Question(ids.name, f"{fault}. Which has the ids?", answers))
    return table[likely[0]]


def _names(data: Table, others: Sequence[Table], ids: Sequence[Column]) -> list[dict[str, str]]:
    """A name that another table has too gets its file's, as in `score (survey)`."""
    own = [
        [name for name in table.names if name != column.name]
        for table, column in zip(others, ids, strict=True)
    ]
    counts = Counter(fold(name) for names in own for name in names)
    taken = NameIndex(data.names)
    choices = [[*_suffixes(each.label), f"join {n}"] for n, each in enumerate(others, 1)]
    suffixes = next(each for each in zip(*choices, strict=True) if len(set(each)) == len(others))
    return [
        {
            name: f"{name} ({suffix})" if counts[fold(name)] > 1 or taken.find(name) else name
            for name in names
        }
        for names, suffix in zip(own, suffixes, strict=True)
    ]


def _suffixes(label: str) -> list[str]:
    """First without digits, so that next year's file gives the same names."""
    stem = re.sub(r"(\.[A-Za-z]\w*)+$", "", label).replace(",", " ")
    return [re.sub(r"[\W\d_]+", " ", stem).strip() or stem, stem]
