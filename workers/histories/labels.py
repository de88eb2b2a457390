"""What the labels of a status mean: who has left, and who is still there."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from ...shared.errors import Answer, Question
from ...shared.questions import ask
from ...shared.table import Column, Table, fold
from ..people.groups import SMALLEST_GROUP
from ..people.vocabulary import (
    NAMES_A_STATUS,
    protected_attribute,
    says_gone,
    says_present,
)
from ..report.wording import listed
from ..stats.association import group_means
from ..stats.bands import band_codes
from .spells import Layout, read_people

_FEW_LABELS = 12
_BLANK_FOR_STAFF = 0.2  # of the rows; with so many blanks, only leavers have a label
_LEAST_AGREEMENT = 0.7  # Cohen's kappa, between a status and having an end date
_RESTATES = 0.9  # the same, for a column that only says so again
_USUAL_LABEL, _MOST_UNNAMED_LABELS = 0.7, 4  # a roster's status is the same for most people


def has_few_labels(column: Column) -> bool:
    if column.kind == "number" and not column.problem:
        # The first rows settle it for most numbers, without a sort of them all.
        is_varied = len(np.unique(column.numbers()[:500])) > _FEW_LABELS
        return not is_varied and column.distinct <= _FEW_LABELS
    return column.kind in ("category", "yes/no") and column.distinct <= _FEW_LABELS


def marking(column: Column, labels: Collection[str]) -> str:
    return f"{column.name}={','.join(labels)}"


def with_event_checked(table: Table, layout: Layout) -> Layout:
    """Asks if `event` seems to mark those who stay, as `--event active` does."""
    if not layout.event or layout.present or layout.staying:
        return layout
    column, flags = table.flag_column(layout.event), table.flags(layout.event, must_occur=False)
    groups = column.groups()
    marked, others = (
        [groups.labels[code] for code in np.unique(groups.codes[rows])]
        for rows in (flags.yes, flags.known & ~flags.yes)
    )
    if not marked or not others:
        return layout
    if layout.end and layout.end in table:
        ended = ~np.isnat(table[layout.end].dates())
        person = read_people(table, layout).codes
        is_alone = flags.known & (np.bincount(person)[person] == 1)  # a job's end may be no exit
        agreement = kappa(~flags.yes[is_alone], ended[is_alone])
        is_reversed = agreement >= _LEAST_AGREEMENT and not any(map(says_gone, marked))
    elif layout.event in table:
        is_reversed = says_present(column.name)
    else:
        is_reversed = all(map(says_present, marked))
    if not is_reversed:
        return layout
    event = marking(column, others)
    text = (
        f"--event names those who left, but {layout.event!r} seems to mark those who are still "
        "there. Who has left?"
    )
    answers = [
        Answer(f"Those with {event}", {"event": event}),
        Answer(f"Those with {marking(column, marked)}", {"present": event}),
    ]
    ask(Question(column.name, text, answers))
    return replace(layout, event=event)


def blanks_are_staff(column: Column) -> bool:
    """As in a column of the reasons for exits."""
    if column.kind != "category" or column.missing.mean() < _BLANK_FOR_STAFF:
        return False
    return not any(map(says_present, column.groups().labels))


def gone_otherwise(
    table: Table,
    layout: Layout,
    notes: list[str],
    *,
    staying: Collection[int] = (),
    going: Collection[int] = (),
) -> np.ndarray:
    """The rows of people who have gone in a way that `event` does not mark.

    The records show what the labels with the codes in `staying` and `going` mean.
    """
    assert layout.event
    column, exits = table.flag_column(layout.event), table.flags(layout.event, must_occur=False).yes
    groups = column.groups()
    labels, sizes = groups.labels, np.bincount(groups.codes[~exits] + 1)[1:]
    others = [int(code) for code in np.argsort(-sizes, kind="stable") if sizes[code]]
    if layout.present:
        there = table.flags(layout.present, must_occur=False).yes
        gone = [code for code in others if not there[groups.codes == code].any()]
    else:
        known = {fold(label) for label in layout.staying}
        sure = [c for c in others if c in staying or fold(labels[c]) in known]
        gone = [c for c in others if c not in sure and (c in going or says_gone(labels[c]))]
        sure += [c for c in others if c not in sure + gone and says_present(labels[c])]
        unsure = [code for code in others if code not in sure + gone]
        if blanks_are_staff(column):
            gone += unsure
        elif unsure and len(sure + unsure) > 1:
            ask(_about_labels(column, [labels[c] for c in sure], [labels[c] for c in unsure]))
    if gone:
        names = (labels[c] if sizes[c] >= SMALLEST_GROUP else "a rare label" for c in sorted(gone))
        notes.append(
            f"People whose {column.name!r} is {', '.join(dict.fromkeys(names))} have gone too, "
            "and count as exits of another kind."
        )
    return np.isin(groups.codes, gone)


def _about_labels(column: Column, sure: list[str], unsure: list[str]) -> Question:
    choices = [sure, *([*sure, label] for label in unsure[:_FEW_LABELS]), sure + unsure]
    answers = [
        Answer(f"Those who are {listed(labels)}", {"present": marking(column, labels)})
        for labels in dict.fromkeys(map(tuple, choices))
        if labels
    ]
    text = f"{column.name!r} also has {listed(unsure, _FEW_LABELS)}. Who is still employed?"
    return Question(column.name, text, answers)


def new_status(table: Table, settled: Collection[str], former: str | None) -> str | None:
    """An `event` for a column that a model has not seen vary, and that may say who has left.

    It asks, unless both the name and all the labels are plainly a status's. The `former`
    column was the status in the model's own file.
    """
    found = []
    for column in table.columns:
        if column.name in settled or not has_few_labels(column) or protected_attribute(column.name):
            continue
        groups = column.groups()
        sizes = np.bincount(groups.codes + 1, minlength=len(groups.labels) + 1)
        labels = [groups.labels[code] for code in np.argsort(-sizes[1:], kind="stable")]
        gone = [label for label in labels if says_gone(label)]
        is_named = NAMES_A_STATUS.occur_in(column.name) or column.name == former
        if is_named and gone and all(says_gone(each) or says_present(each) for each in labels):
            return marking(column, gone)
        rest = labels if sizes.argmax() == 0 else labels[1:]
        if any(map(says_present, labels)):
            rest = [label for label in labels if not says_present(label)]
        is_worded = is_named or bool(gone) or any(map(says_present, labels))
        is_lopsided = sizes.max() >= _USUAL_LABEL * len(table)
        if (gone or rest) and (is_worded or (is_lopsided and len(labels) <= _MOST_UNNAMED_LABELS)):
            found.append((not gone, not is_worded, column.name, labels, gone or rest))
    if not found:
        return None
    *_, name, labels, likely = min(found)
    column, answers = table[name], []
    for gone in dict.fromkeys([tuple(likely), *((label,) for label in labels)]):
        options = {"event": marking(column, gone)}
        if there := [label for label in labels if label not in gone]:
            options["present"] = marking(column, there)
        answers.append(Answer(f"Those who are {listed(gone)}", options))
    answers.append(Answer("Nobody", {"present": marking(column, labels)}))
    text = f"{name!r} may be a status, and the model does not know its labels. Who has left?"
    ask(Question(name, text, answers))
    return None


@dataclass(frozen=True)
class Status:
    """What a column says of each row. A row may be neither `gone` nor `there`."""

    name: str
    gone: np.ndarray
    there: np.ndarray


def status_beside(
    table: Table, layout: Layout, rows: np.ndarray, ended: np.ndarray
) -> Status | None:
    """The column that best says who has left, judged by which of these rows have `ended`."""
    found = []
    roles = {
        table[name].name for name in (layout.id, layout.start, layout.end) if name and name in table
    }
    for column in table.columns:
        if column.name in roles or not has_few_labels(column):
            continue
        groups = column.groups()
        codes, labels = groups.codes + 1, ["", *groups.labels]
        sizes = np.bincount(codes[rows], minlength=len(labels))
        is_gone = np.bincount(codes[rows], ended, len(labels)) > sizes / 2
        is_worded = np.array([says_gone(label) for label in labels])
        is_event = bool(layout.event) and column.name == table.flag_column(layout.event or "").name
        is_plain = NAMES_A_STATUS.occur_in(column.name) and bool(is_worded.any())
        agreement = kappa(is_gone[codes[rows]], ended)
        if agreement < _LEAST_AGREEMENT or not is_gone[1:].any():
            if not is_plain:
                continue
            is_gone, is_there = is_worded, np.array([says_present(label) for label in labels])
        elif not (is_plain or is_event) and _follows_hires(
            table, layout, rows, is_gone[codes], agreement
        ):
            continue
        else:
            is_gone |= is_worded & ~is_gone[0] & (is_plain or is_event)
            is_there = ~is_gone
        is_gone[0] = is_there[0] = False  # a blank may only be a gap in the records
        status = Status(column.name, is_gone[codes], is_there[codes])
        found.append(((is_event, is_plain, agreement), status))
    return max(found, key=lambda each: each[0])[1] if found else None


def _follows_hires(
    table: Table, layout: Layout, rows: np.ndarray, gone: np.ndarray, agreement: float
) -> bool:
    """Over many decades all early hires have left, so an intake's label can pass for a status.

    It agrees with the hire date more closely than its `agreement` with the exits.
    """
    if not layout.start:
        return False
    hired = table[layout.start].positions()[rows]
    cohort = band_codes(hired, math.isqrt(len(hired))).astype(np.intp) + 1
    return kappa(group_means(cohort, gone[rows]) > 0.5, gone[rows]) > agreement


def columns_telling_ends(table: Table, rows: np.ndarray, ended: np.ndarray) -> list[str]:
    """In a job history, a flag such as `is_current` says which rows will be the last to hold."""
    names = []
    for column in table.columns:
        codes = column.groups().codes + 1 if has_few_labels(column) else column.missing
        codes = codes[rows].astype(np.intp)
        says_ended = np.bincount(codes, ended) > np.bincount(codes) / 2
        if kappa(says_ended[codes], ended) >= _RESTATES:
            names.append(column.name)
    return names


def kappa(one: np.ndarray, other: np.ndarray) -> float:
    if not len(one):
        return 0.0
    chance = one.mean() * other.mean() + (1 - one.mean()) * (1 - other.mean())
    return float(((one == other).mean() - chance) / (1 - chance)) if chance < 1 else 0.0
