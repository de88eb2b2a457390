"""Reads the table of all applicants, by which a validity is corrected for restriction of range."""

from dataclasses import dataclass, replace

import numpy as np

from ....shared.errors import UserError
from ....shared.specs.transmission import TransmissionSpec
from ....shared.table import Column, Groups, Table, read_table
from ...kind import JobContext
from ...models.selection.coding import Answers, Coding, read_answers
from ...people.identity import identify
from ...people.impact import first_rows
from ...people.protection import protected_columns, protected_groups
from ...people.target import Form
from ...report.wording import listed

_FEWEST = 30
_LEAST_FAMILIAR = 0.01  # of applicants' answers, which must be such as those hired gave
_TAIL = 0.005  # at each end, clipped as it is in a model's own inputs


@dataclass(frozen=True)
class HiringScore:
    """The column by which people were hired."""

    name: str
    hired: np.ndarray  # for each row of `study.everyone`; NaN where blank
    applicants: np.ndarray  # with no blanks


@dataclass(frozen=True)
class ApplicantPool:
    """An entry a person."""

    count: int
    answers: Answers | None  # None if `hired_on` stands in for features that the table lacks
    # How far each value lies outside the range that a model reads, in the units of `answers`.
    beyond: np.ndarray | None
    protected: dict[str, Groups]
    hired_on: HiringScore | None


def check_correctable(spec: TransmissionSpec, form: Form) -> None:
    if spec.corrects_validity and form == "labels":
        raise UserError(
            f"the target {spec.target!r} is labels in no order, so it has no correlation to "
            f"correct; name one, as in --target {spec.target}=VALUE"
        )


def read_applicants(
    job: JobContext[TransmissionSpec],
    hired: Table,
    rows: np.ndarray,
    codings: list[Coding],
    protected: list[str],
    id: str | None,
) -> ApplicantPool | None:
    """`rows` are those of `hired` that the study has, in its order."""
    spec = job.spec
    if spec.applicants is None:
        return None
    names = [coding.name for coding in codings]
    like = hired.record([*names, *filter(None, [spec.hired_on])])
    table = read_table(job.input("applicants"), label=spec.applicants.name, like=like, ids=[id])
    once = np.arange(len(table))
    if id and id in table:
        once = first_rows(identify(table, id).codes, once)
    if len(once) < _FEWEST:
        raise UserError(
            f"{table.label} has {len(once)} applicants, and a correction needs {_FEWEST}; "
            "leave out --applicants"
        )
    found = ApplicantPool(len(once), None, None, {}, None)
    if spec.hired_on:
        found = replace(found, hired_on=_hiring_score(spec.hired_on, hired, rows, table, once))
    if lacking := [name for name in names if name not in table or table[name].missing.all()]:
        if spec.hired_on:
            return found
        raise UserError(
            f"{table.label} has no values of {listed(map(repr, lacking))}. A feature must be known "
            "for applicants: add it there, or leave it out with --exclude"
        )
    for coding in codings:
        _check_alike(table, coding)
    answers = read_answers(table, codings)
    audited = [table[name].name for name in protected if name in table]
    audited += protected_columns(table, with_age=True)
    return replace(
        found,
        answers=Answers(answers.codes[once], answers.values[once]),
        beyond=np.column_stack([_beyond(table[each.name], each)[once] for each in codings]),
        protected=protected_groups(table, dict.fromkeys(audited), once),
    )


def _hiring_score(
    name: str, hired: Table, rows: np.ndarray, table: Table, once: np.ndarray
) -> HiringScore:
    own, everyone = hired[name].numbers()[rows], table[name].numbers()[once]
    for label, values in ((hired.label, own), (table.label, everyone)):
        known = values[~np.isnan(values)]
        if len(known) < max(_FEWEST, len(values) / 2) or not np.ptp(known):
            raise UserError(
                f"in {label}, {name!r} is mostly blank or does not vary, so it cannot show how "
                "hiring narrowed the range; give another --hired-on, or none"
            )
    everyone = everyone[~np.isnan(everyone)]
    if np.mean((everyone >= np.nanmin(own)) & (everyone <= np.nanmax(own))) < _LEAST_FAMILIAR:
        raise _unlike(table, name)
    return HiringScore(hired[name].name, own, everyone)


def _check_alike(table: Table, coding: Coding) -> None:
    """Most applicants may lie outside the range of those hired, but some must lie inside."""
    column = table[coding.name]
    column.check()
    if coding.is_ordered:
        values = column.positions()
        is_familiar = (values >= coding.span[0]) & (values <= coding.span[1])
    else:
        groups = column.groups()
        is_known = [state is not None for state in coding.match(groups.labels)]
        is_familiar = np.array([*is_known, False])[groups.codes]
    if is_familiar[~column.missing].mean() < _LEAST_FAMILIAR:
        raise _unlike(table, coding.name)


def _unlike(table: Table, name: str) -> UserError:
    return UserError(
        f"in {table.label}, next to no value of {name!r} is like those of the people hired; "
        "give it the same scale or labels in both tables"
    )


def _beyond(column: Column, coding: Coding) -> np.ndarray:
    if not coding.is_ordered:
        return np.zeros(len(column.missing), np.float32)
    values, (least, most) = column.positions(), coding.span
    low, high = np.nanquantile(values, [_TAIL, 1 - _TAIL])
    excess = values.clip(min(low, least), max(high, most)) - values.clip(least, most)
    return np.nan_to_num(excess / coding.scale).astype(np.float32)
