"""Reads the table, sets rows aside, codes the columns and sizes the search."""

from dataclasses import replace

import numpy as np

from ....shared.errors import UserError
from ....shared.specs.transmission import TransmissionSpec
from ....shared.table import Column, Table, read_table
from ....shared.table.labels import first_few
from ...kind import Prepared
from ...models.selection.coding import CodedRows, Coding, learn_coding, read_answers
from ...models.selection.scorecard import list_answers
from ...people.blanks import without_telling_blanks
from ...people.findings import Finding, Role
from ...people.groups import breakdown
from ...people.identity import People, identify
from ...people.leaks import KnownOutcome
from ...people.resampling import one_row_each
from ...people.roles import Roles, assign_roles, ruled_on
from .applicants import check_correctable, read_applicants
from .estimate import search_seconds
from .kernel import Dataset
from .outcome import ClassifiedRows, Outcomes, code_target, read_outcomes
from .plan import SearchPlan, make_plan, subset_count
from .scores import score
from .study import FEW_HELD_OUT, TransmissionJob, TransmissionStudy

_FEWEST_HELD_OUT, _FEWEST_TO_TRAIN = 10, 30
_SMALL_SAMPLE = 1000  # people
_CV_REPEATS = 2
_SWAMPING_ROWS, _SWAMPING_VARIANCE = 0.02, 0.8  # shares: at most, and at least
_FEWEST_TO_SWAMP = 50
_MOST_TERMS, _MOST_INPUT_CELLS = 6000, 5 * 10**8


def prepare(job: TransmissionJob) -> Prepared:
    spec = job.spec
    named = [spec.target, spec.event, spec.hired_on, *spec.features, *spec.by, *spec.protected]
    table = read_table(
        job.input(), spec, label=spec.data.name, named=named, ids=[spec.id], exact=[spec.target]
    )
    outcomes = read_outcomes(table, spec, job.rng("unfinished"))
    check_correctable(spec, outcomes.form)
    notes = list(outcomes.notes)
    reserved = [table.flag_column(name).name for name in (spec.target, spec.event) if name]
    people = identify(
        table, spec.id, ignored={*reserved, *ruled_on(table, spec)}, outcomes=reserved
    )
    if (copies := people.copies).any():
        outcomes = replace(outcomes, values=np.where(copies, np.nan, outcomes.values))
        notes.append(f"Rows dropped as copies of an earlier row: {copies.sum():,}.")
    usable = np.flatnonzero(~np.isnan(outcomes.values))
    who = _repeated(people, usable, notes)
    searched, held_out = _split(job, outcomes, people.codes, notes)
    searched_people = None if who is None else who[searched]
    coded = code_target(table, spec, outcomes, searched, searched_people)
    once = searched[one_row_each(people.codes[searched], job.rng("leaks"))]
    roles = _assign_roles(table, spec, outcomes, coded, once, people)
    codings, roles = _code_features(table, roles, searched, spec.bins, searched_people)
    if len(held_out):
        _check_model_size(codings, len(searched))
    answers = read_answers(table, codings)
    rows = CodedRows(
        answers.codes, answers.values, coded.classes, coded.outcome, np.arange(len(table)), who
    )
    data = Dataset(answers.codes[searched], coded.classes[searched])
    plan = make_plan(data, spec)
    everyone = np.concatenate([searched, held_out])
    id = people.column.name if people.column and people.is_sure else None
    study = TransmissionStudy(
        codings=codings,
        target=coded.target,
        plan=plan,
        searched=rows.take(searched),
        held_out=rows.take(held_out),
        groups=_feature_groups(table, spec, codings),
        by={name: breakdown(table[name], everyone) for name in roles.by},
        protected=roles.protected_groups(table, everyone),
        id=id,
        leaks=roles.having(Role.LEAK),
        record=table.record(coding.name for coding in codings),
        protected_columns=roles.protected,
        applicants=read_applicants(job, table, everyone, codings, roles.protected, id),
        swamping_row=_swamping_row(table, outcomes, usable),
        cv_repeats=_cv_repeats(spec, people.codes[searched], people.codes[held_out]),
        listed_answers=[list_answers(table[each.name], each, everyone) for each in codings],
        unfinished=outcomes.unfinished,
    )
    notes += _plan_notes(study, spec)
    return Prepared(study, _work(data, study, spec), roles.describe(table), roles.left_out, notes)


def _repeated(people: People, rows: np.ndarray, notes: list[str]) -> np.ndarray | None:
    """Each row's person, if some person is on several of these rows."""
    count = len(np.unique(people.codes[rows]))
    if count == len(rows):
        return None
    evidence = "their like answers"
    if people.column is not None and people.has_repeats:
        evidence = people.column.name
    notes.append(
        f"By {evidence}, {len(rows):,} rows are of {count:,} people. Each person's rows are held "
        "out, shuffled and counted together."
    )
    return people.codes


def _split(
    job: TransmissionJob, outcomes: Outcomes, people: np.ndarray, notes: list[str]
) -> list[np.ndarray]:
    """The rows to search and those to hold out, by person. Outcomes have no say in it."""
    usable = np.flatnonzero(~np.isnan(outcomes.values))
    if len(usable) < 2:
        raise UserError(f"fewer than 2 rows have a known target ({outcomes.name})")
    everyone = np.unique(people[usable])
    count = round(job.spec.holdout * len(everyone))
    is_held_out = np.isin(people[usable], job.rng("holdout").permutation(everyone)[:count])
    held_out, searched = usable[is_held_out], usable[~is_held_out]
    if not job.spec.holdout:
        return [searched, held_out]
    if count >= _FEWEST_HELD_OUT and len(everyone) - count >= _FEWEST_TO_TRAIN:
        if all(_can_score(outcomes, rows, people) for rows in (searched, held_out)):
            return [searched, held_out]
        why = "The target varies too little"
    else:
        why = "There are too few people"
    notes.append(f"{why} to hold some out, so all are searched and no model is fitted.")
    return [usable, usable[:0]]


def _cv_repeats(spec: TransmissionSpec, searched: np.ndarray, held_out: np.ndarray) -> int:
    """The arrays have each row's person."""
    if not len(held_out):
        return 0
    if spec.cv_repeats is not None:
        return spec.cv_repeats
    scored, trained = len(np.unique(held_out)), len(np.unique(searched))
    return _CV_REPEATS if scored < FEW_HELD_OUT and scored + trained < _SMALL_SAMPLE else 0


def _can_score(outcomes: Outcomes, rows: np.ndarray, people: np.ndarray) -> bool:
    values = outcomes.values[rows, None]
    if outcomes.form == "labels":
        values = (values == np.bincount(values[:, 0].astype(int)).argmax()).astype(float)
    return score(values, values, outcomes.form, people[rows]) is not None


def _assign_roles(
    table: Table,
    spec: TransmissionSpec,
    outcomes: Outcomes,
    coded: ClassifiedRows,
    rows: np.ndarray,
    people: People,
) -> Roles:
    """Leaks are judged on `rows`, which are of different people."""
    numbers = outcomes.values[rows] if outcomes.form == "number" else None
    if spec.horizon is not None:
        numbers = table[spec.target].numbers()[rows]
    outcome = KnownOutcome(rows, coded.classes[rows], numbers)
    rules = [is_a_date, outcome.leak]
    if outcomes.left is not None:
        rules.append(KnownOutcome(rows, outcomes.left[rows].astype(int)).leak)
    roles = assign_roles(
        table,
        spec,
        reserved=[spec.target, spec.event, spec.id],
        people=people.codes,
        rules=rules,
        protect_age=True,
    )
    return without_telling_blanks(table, spec, roles, outcome)


def is_a_date(column: Column) -> Finding | None:
    if column.kind in ("date", "period"):
        return Finding(Role.UNUSABLE, "a date, which does not carry over to new people")
    return None


def _code_features(
    table: Table, roles: Roles, searched: np.ndarray, bins: int, people: np.ndarray | None
) -> tuple[list[Coding], Roles]:
    codings = [learn_coding(table[name], searched, bins, people=people) for name in roles.features]
    flat = Finding(Role.CONSTANT, "constant, or only rare labels, in the searched rows")
    roles = roles.without([coding.name for coding in codings if len(coding.labels) < 2], flat)
    if not roles.features:
        reasons = "; ".join(f"{name!r}: {why}" for name, why in list(roles.left_out.items())[:3])
        hint = f" ({reasons}); --include can bring one back" if reasons else ""
        raise UserError(f"no column is left to search{hint}")
    return [coding for coding in codings if len(coding.labels) >= 2], roles


def _check_model_size(codings: list[Coding], rows: int) -> None:
    """The rivals start from every feature, so they set the limits."""
    terms = sum(1 + len(each.dummy_states) for each in codings)
    ordered = [each for each in codings if each.is_ordered]
    cells = rows * (len(ordered) + sum(len(each.labels) for each in codings))
    if terms > _MOST_TERMS or cells > _MOST_INPUT_CELLS:
        raise UserError(
            f"{len(codings):,} features on {rows:,} rows are too many to model; "
            "name fewer with --features, or search alone with --holdout 0"
        )


def _swamping_row(table: Table, outcomes: Outcomes, rows: np.ndarray) -> str:
    """The search sees only classes, but one 99999 governs every mean and correlation."""
    if outcomes.form != "number" or len(rows) < _FEWEST_TO_SWAMP:
        return ""
    values = outcomes.values[rows]
    squares = (values - values.mean()) ** 2
    farthest = values == values[squares.argmax()]
    is_rare = farthest.mean() <= _SWAMPING_ROWS
    if is_rare and squares[farthest].sum() >= _SWAMPING_VARIANCE * squares.sum():
        return table.name_rows(rows[farthest])
    return ""


def _feature_groups(
    table: Table, spec: TransmissionSpec, codings: list[Coding]
) -> dict[str, list[int]]:
    groups = {}
    for name, patterns in spec.groups.items():
        members = set(table.resolve(patterns))
        groups[name] = [index for index, coding in enumerate(codings) if coding.name in members]
        if not groups[name]:
            raise UserError(f"none of the columns in the group {name!r} is a feature")
    return groups


def _plan_notes(study: TransmissionStudy, spec: TransmissionSpec) -> list[str]:
    plan, target = study.plan, study.target
    classes = first_few(target.classes, 12)
    notes = [f"The target is {target.name}, in {len(target.classes)} classes: {classes}."]
    if spec.order and spec.order > plan.order:
        notes.append(f"The order is {plan.order}, not {spec.order}: there are no more features.")
    if 0 < plan.tested_order < plan.max_order:
        notes.append(untested_orders(plan))
    return notes


def untested_orders(plan: SearchPlan) -> str:
    return (
        f"Permuting order {plan.tested_order + 1} is past the work budget, so p_familywise covers "
        f"orders up to {plan.tested_order} and is empty above. To cover them all, whatever it "
        f"costs, give --permutations {plan.permutations}."
    )


def _work(data: Dataset, study: TransmissionStudy, spec: TransmissionSpec) -> str:
    plan = study.plan
    work = (
        f"All {subset_count(data, plan.order):,} subsets of up to {plan.order} of "
        f"{data.features:,} features, on {data.rows:,} rows"
    )
    if plan.max_order > plan.order:
        work += f"; the best {spec.keep:,} grown to order {plan.max_order}"
    if plan.permutations:
        work += f"; {plan.permutations:,} permutations up to order {plan.tested_order}"
    views = [data.against(classes) for classes in study.target.views(study.searched.classes)]
    seconds = search_seconds(views, plan, spec.keep)
    cost = f"{seconds / 60:,.0f} minutes" if seconds > 120 else f"{max(seconds, 1):.0f} s"
    work += f": roughly {cost} of one core."
    if study.cv_repeats:
        work += " Then models, scored by cross-validating the search and the choice among them."
    elif len(study.held_out):
        work += f" Then models, scored on {len(study.held_out):,} held-out rows."
    return work
