"""From the user's table to a population of applicants."""

from pathlib import Path

import numpy as np

from ....shared.errors import Answer, Question, UserError
from ....shared.questions import ask
from ....shared.specs.simulation import SimulationSpec
from ....shared.table import Table, read_table
from ...kind import Prepared
from ...people.blanks import without_telling_blanks
from ...people.groups import SMALLEST_GROUP, breakdown
from ...people.identity import identify
from ...people.impact import use_of_protected
from ...people.leaks import KnownOutcome
from ...people.roles import assign_roles
from ...people.target import Target, read_target
from ...people.vocabulary import leaves_direction_in_doubt
from ...report.wording import counted
from ...stats.arrays import unit_scaled
from ...stats.bands import band_codes
from . import coding
from .design import Design
from .sampling import ApplicantFile, Applicants, Group

MIN_PEOPLE = 20

_GIVES_AWAY = 0.9  # share of the target's variance that one column explains
_CLASSES = 10  # of the target, for the leak rules

MAX_GROUP_ROWS = 1_000_000


def read_applicants(path: Path, spec: SimulationSpec) -> Prepared:
    assert spec.data and spec.target
    named = [spec.target, spec.id, *spec.features, *spec.by, *spec.protected]
    table = read_table(path, spec, label=spec.data.name, named=named, ids=[spec.id])
    _refuse_a_matrix(table)
    target = read_target(table, spec.target)
    if target.column.kind == "category" and not target.is_given:
        target.column.flags()  # refuses, and says how to name the label that is success
    known = ~np.isnan(target.values)
    if len(np.unique(target.values[known])) < 2:
        raise UserError(f"the target {spec.target!r} does not vary, so there is nothing to predict")
    lower_is_better = _is_lower_better(target, spec.lower_is_better)
    own = [target.column.name]
    identity = identify(table, spec.id, ignored=own, outcomes=own)
    people = identity.codes
    # An id that tells nothing more than the rows do is a column like any other.
    person = identity.column if spec.id or identity.has_repeats else None
    rows = np.flatnonzero(known)[np.argsort(people[known], kind="stable")]
    values = -target.values[rows] if lower_is_better else target.values[rows]
    outcome = KnownOutcome(rows, band_codes(values, _CLASSES), values, _GIVES_AWAY)
    roles = assign_roles(
        table,
        spec,
        reserved=[spec.target, person and person.name],
        people=people,
        rules=[coding.cannot_predict, outcome.leak],
        protect_age=True,
    )
    roles = without_telling_blanks(table, spec, roles, outcome)
    sizes = np.unique(people[rows], return_counts=True)[1]
    if len(sizes) < MIN_PEOPLE:
        raise UserError(
            f"{table.label} has a {target.column.name!r} for {len(sizes)} people, "
            f"and a population needs at least {MIN_PEOPLE}"
        )

    predictors = coding.code_predictors(table, roles.features, rows, max(spec.sample_sizes))
    weights = np.repeat(1 / sizes, sizes) / len(sizes)
    cuts = _cuts(spec, target, values, weights)
    criterion = unit_scaled(values)
    criterion -= weights @ criterion
    criterion /= np.sqrt(weights @ criterion**2)
    notes = [_describe_success(target, cuts, len(sizes), lower_is_better=lower_is_better)]
    if not known.all():
        notes.append(
            f"Left out for having no {target.column.name}: {counted(int((~known).sum()), 'row')}."
        )
    if not identity.has_repeats and len(sizes) < len(rows):
        notes.append(
            f"Rows too alike for chance are one person, which leaves {len(sizes):,} people."
        )
    elif person is None:
        notes.append("Each row is taken as a different person. If some have several, give `id`.")
    elif len(sizes) < len(rows):
        notes.append(
            f"By {person.name}, {len(rows):,} rows are of {len(sizes):,} people. "
            "A sample takes one row of a person, at random."
        )

    codes, groups = [], []
    protected = roles.protected_groups(table, rows)
    by = {name: breakdown(table[name], rows) for name in roles.by if name not in protected}
    for name, members in (protected | by).items():
        found = coding.code_groups(name, members, people[rows])
        codes.append(found.codes + len(groups))
        shares = np.bincount(found.codes, weights).tolist()
        groups += [Group(name, *each) for each in zip(found.labels, shares, strict=True)]
    design = Design(spec, list(cuts), len(predictors), len(groups))
    if design.cells * len(design.models) * len(groups) > MAX_GROUP_ROWS:
        raise UserError(
            f"{design.cells:,} cells for each of {len(groups):,} groups would make over "
            f"{MAX_GROUP_ROWS:,} rows; use a smaller design or fewer by and protected columns"
        )
    applicants = Applicants(
        predictors=predictors,
        curved=np.array([len(np.unique(row[~np.isnan(row)])) > 2 for row in predictors]),
        criterion=criterion,
        cuts=np.array([criterion[values == cut][0] for cut in cuts.values()]),
        groups=np.array(codes, np.int32).reshape(-1, len(rows)),
        first_rows=np.concatenate([[0], np.cumsum(sizes)]),
    )
    headline = " ".join([notes[0], *use_of_protected(roles.protected_features)])
    data = ApplicantFile(
        applicants, design.base_rates, roles.features, groups, list(protected), headline
    )
    return Prepared(data, design.describe(), roles.describe(table), roles.left_out, notes)


def _refuse_a_matrix(table: Table) -> None:
    """Its first column repeats its header, as no table of people does."""
    if len(table) > 1 and len(table) + 1 == len(table.names):
        labels = table[table.names[0]]
        if labels.kind == "category" and list(labels.text()) == list(table.names[1:]):
            raise UserError(
                f"{table.label} is a matrix, not applicants; in place of a table, give it as "
                "--correlations"
            )


def _is_lower_better(target: Target, given: bool | None) -> bool:
    """Success lies at one end, and nothing in the data says which."""
    if given is not None:
        return given
    if target.is_given:  # COLUMN=VALUE has already said what success is
        return False
    name, is_yes_no = target.column.name, target.form == "yes/no"
    if leaves_direction_in_doubt(name, is_yes_no=is_yes_no):
        high, low = (target.yes, target.no) if is_yes_no else ("high", "low")
        ask_for_direction(name, high, low)
    return target.seems_unwanted


def ask_for_direction(name: str, high: str, low: str, evidence: str = "") -> None:
    answers = [
        Answer(f"Success is when {name} is {high}", {"lower_is_better": False}),
        Answer(f"Success is when {name} is {low}", {"lower_is_better": True}),
    ]
    evidence = evidence or f"The name {name!r} leaves it open whether more is better."
    ask(Question(name, f"{evidence} Which end is success?", answers))


def _cuts(
    spec: SimulationSpec, target: Target, values: np.ndarray, weights: np.ndarray
) -> dict[float, float]:
    """From base rate to the lowest value that succeeds. Equal values stay on one side of a cut."""
    levels, codes = np.unique(values, return_inverse=True)
    shares = np.cumsum(np.bincount(codes, weights)[::-1])[::-1][1:]
    if len(levels) == 2 and spec.is_changed("base_rates"):
        raise UserError(
            f"{target.column.name!r} has two outcomes, which fix the base rate at {shares[0]:.3g}; "
            "leave `base_rates` out"
        )
    cuts: dict[float, float] = {}
    for rate in spec.base_rates:
        nearest = int(np.abs(shares - rate).argmin())
        share, cut = float(shares[nearest]), float(levels[1 + nearest])
        is_met = len(levels) > 2 and abs(share - rate) <= weights.max() / 2 + 1e-12
        if cut not in cuts.values():
            cuts[rate if is_met else round(share, 7)] = cut
    return cuts


def _share(rate: float) -> str:
    return f"{100 * rate:.3g}% of people"


def _describe_success(
    target: Target, cuts: dict[float, float], people: int, *, lower_is_better: bool
) -> str:
    means = f"Success means that {target.column.name} is"
    if target.form == "yes/no":
        value = target.no if lower_is_better else target.yes
        return f"{means} {value} ({_share(next(iter(cuts)))})."
    sign, side = (-1, "at most") if lower_is_better else (1, "at least")
    end, best = "lowest" if lower_is_better else "highest", np.nanmax(sign * target.values)

    def bar(rate: float, cut: float) -> str:
        if min(rate, 1 - rate) * people < SMALLEST_GROUP:  # the value would be one person's
            return f"among the {end}"
        return f"{sign * cut + 0:.6g}" if cut == best else f"{side} {sign * cut + 0:.6g}"

    each = ", ".join(f"{bar(rate, cut)} ({_share(rate)})" for rate, cut in cuts.items())
    return f"{means} {each}: {'lower' if lower_is_better else 'higher'} is taken as better."
