"""From a stated matrix and the job's options to a population, asking what the matrix cannot say."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ....shared.errors import Answer, Question, UserError, did_you_mean
from ....shared.questions import ask
from ....shared.specs.matrices import is_inline
from ....shared.specs.simulation import SimulationSpec
from ....shared.table.labels import NameIndex
from ...kind import JobContext, Prepared
from ...people.vocabulary import (
    is_named_for_age,
    is_unwanted,
    leaves_direction_in_doubt,
    protected_attribute,
)
from ...report.wording import counted, listed
from .assumptions import Assumptions
from .battery import Battery, StatedBattery
from .battery_reading import GROUPS, PROTECTED, SCORES, how_taken, omissions
from .coding import MAX_SAMPLE_VALUES
from .intake import ask_for_direction
from .matrix_cells import rows_of_file, rows_of_text
from .matrix_layout import StatedMatrix, read_layout
from .nearest import nearest_possible
from .study import describe

MAX_PREDICTORS = 100
SPARE_CASES = 4  # beyond a regression's terms, as Browne's formula needs

_SAME_WHEN_ROUNDED = 0.0051
_NEARLY_ALL = 0.9  # of the criterion's variance


def read_battery(job: JobContext[SimulationSpec]) -> Prepared:
    source = job.spec.correlations
    assert source is not None
    label = "the matrix" if is_inline(source) else Path(source).name
    try:
        if is_inline(source):
            rows = rows_of_text(source, job.spec.separator)
        else:
            rows = rows_of_file(job.input("correlations"), job.spec)
        matrix = read_layout(rows, job.spec)
    except UserError as error:
        if error.questions:
            raise
        raise UserError(f"cannot read {label}: {error}") from None
    return battery_of(matrix, job.spec)


def battery_of(matrix: StatedMatrix, spec: SimulationSpec) -> Prepared:
    criterion = _criterion(matrix, spec.target)
    predictors, left_out = _predictors(matrix, criterion, spec)
    names = [*predictors, criterion]
    correlations = _symmetric(matrix, names, spec.triangle)
    assumed = _assumptions(matrix, names, spec)
    correlations, repair = _possible(correlations, assumed, spec)
    is_reversed = _is_lower_better(criterion, correlations[-1, :-1], spec.lower_is_better)
    interactions = _interactions(matrix, predictors, spec.interactions)
    battery = assumed.battery(correlations, interactions, is_reversed=is_reversed)
    _check_room(battery, spec)
    reading = [*how_taken(assumed, battery, is_reversed=is_reversed), *repair]
    reading += omissions(matrix, left_out, battery)
    notes = [f"The predictors are {listed(predictors, MAX_PREDICTORS)}.", *reading]
    return Prepared(StatedBattery(battery, reading), describe(battery, spec), None, left_out, notes)


def _find(matrix: StatedMatrix, given: str, option: str) -> str:
    """By name, or by number."""
    names = matrix.names
    if (found := NameIndex(names).find(given)) is not None:
        return found
    if given.strip().isdecimal() and int(given) in matrix.numbers:
        return names[matrix.numbers.index(int(given))]
    hint = did_you_mean(given, names) or f"; it has {listed(names, 20)}"
    raise UserError(f"{option} names {given!r}, which is not in the matrix{hint}")


def _criterion(matrix: StatedMatrix, target: str | None) -> str:
    if target is not None:
        return _find(matrix, target, "target")
    answers = [Answer(name, {"target": name}) for name in reversed(matrix.names)]
    ask(Question("target", "Which of the matrix's variables is the criterion?", answers))
    return matrix.names[-1]


def _predictors(
    matrix: StatedMatrix, criterion: str, spec: SimulationSpec
) -> tuple[list[str], dict[str, str]]:
    """Those to use, and why any other is left out."""
    names, index = matrix.names, NameIndex(matrix.names)
    features, excluded, included = (
        {
            name
            for each in getattr(spec, option)
            for name in index.match(each) or [_find(matrix, each, option)]
        }
        for option in ("features", "exclude", "include")
    )
    left_out = {}
    for name in names:
        if name == criterion or name in included:
            continue
        if name in excluded:
            left_out[name] = "named in `exclude`"
        elif features and name not in features:
            left_out[name] = "not among features"
        elif protected_attribute(name) or is_named_for_age(name):
            left_out[name] = PROTECTED
    predictors = [name for name in names if name != criterion and name not in left_out]
    if not predictors:
        raise UserError(
            "the matrix has no variable left to predict from; see `features`, `include`"
        )
    if len(predictors) > MAX_PREDICTORS:
        raise UserError(
            f"the matrix has {len(predictors):,} predictors, and the limit is {MAX_PREDICTORS}; "
            "choose some with `features`"
        )
    return predictors, left_out


def _symmetric(matrix: StatedMatrix, names: list[str], triangle: str | None) -> np.ndarray:
    places = np.array([matrix.names.index(name) for name in names])
    later, earlier = np.maximum.outer(places, places), np.minimum.outer(places, places)
    lower, upper = matrix.values[later, earlier], matrix.values[earlier, later]
    differ = np.abs(lower - upper) > _SAME_WHEN_ROUNDED
    if triangle is None and differ.any():
        row, column = np.argwhere(differ)[0]
        text = (
            f"The matrix's halves differ in {counted(int(differ.sum()) // 2, 'pair')}: "
            f"{names[row]} with {names[column]} is {lower[row, column]:g} below the diagonal and "
            f"{upper[row, column]:g} above it. Which half is meant?"
        )
        answers = [Answer(f"The {half} one", {"triangle": half}) for half in ("lower", "upper")]
        ask(Question("triangle", text, answers))
    correlations = upper if triangle == "upper" else lower
    if triangle is None:
        correlations = np.where(np.isnan(lower), upper, lower)
    np.fill_diagonal(correlations, 1)
    if np.isnan(correlations).any():
        row, column = np.argwhere(np.isnan(correlations))[0]
        where = f"its {triangle} triangle" if triangle else "the matrix"
        raise UserError(
            f"{where} has no correlation of {names[row]} with {names[column]}; "
            "fill it in, or leave a predictor out with `exclude`"
        )
    return correlations


def _by_name(matrix: StatedMatrix, given: Mapping[str, float], option: str) -> dict[str, float]:
    return {_find(matrix, name, option): value for name, value in given.items()}


def _assumptions(matrix: StatedMatrix, names: list[str], spec: SimulationSpec) -> Assumptions:
    stated = matrix.reliabilities | _by_name(matrix, spec.reliabilities, "reliabilities")
    reliabilities = np.array([stated.get(name, 1.0) for name in names])
    for name, reliability in zip(names, reliabilities, strict=True):
        if not 0 < reliability <= 1:
            raise UserError(f"{name} has a reliability of {reliability:g}; it must be from 0 to 1")
    if spec.scores is None and (reliabilities < 1).any():
        each = [f"{name} {stated[name]:g}" for name in names if name in stated]
        text = (
            f"There are reliabilities ({listed(each)}), so it matters whether the correlations "
            "have been corrected for unreliability already. What are they?"
        )
        answers = [Answer(f"Correlations {says}", {"scores": key}) for key, says in SCORES.items()]
        ask(Question("scores", text, answers))

    given = matrix.differences | _by_name(matrix, spec.group_differences, "group_differences")
    if spec.minority_share is None and not spec.group_differences:
        given = {}  # the file's alone make no groups, and the headline says so
    differences = np.array([given.get(name, np.nan) for name in names])
    if given and (lacking := [name for name in names[:-1] if name not in given]):
        raise UserError(
            f"`group_differences` has no d for {listed(lacking)}; give 0 where groups do not differ"
        )
    if given and spec.minority_share is None:
        raise UserError(
            "group differences need `minority_share`, the minority's share of applicants"
        )
    if not given and spec.minority_share is not None:
        raise UserError("`minority_share` needs `group_differences`: a d for each predictor")
    if spec.matrix_is is None and np.count_nonzero(np.nan_to_num(differences)):
        text = (
            "Groups differ in their means, so correlations among all applicants are not those "
            "within a group. Which does the matrix have?"
        )
        answers = [
            Answer(f"Correlations {says}", {"matrix_is": key}) for key, says in GROUPS.items()
        ]
        ask(Question("matrix_is", text, answers))
    return Assumptions(
        names=names,
        reliabilities=reliabilities,
        scores=spec.scores or "observed",
        differences=differences if given else np.zeros(len(names)),
        minority_share=spec.minority_share or 0.0,
        is_overall=spec.matrix_is == "overall",
    )


def _possible(
    correlations: np.ndarray, assumed: Assumptions, spec: SimulationSpec
) -> tuple[np.ndarray, list[str]]:
    """The matrix, or with leave the nearest possible one and a sentence that says so."""
    requirements = assumed.requirements()
    if all(each.is_met(correlations) for each in requirements):
        return correlations, []
    nearest, names = nearest_possible(correlations, requirements), assumed.names
    row, column = np.unravel_index(np.abs(nearest - correlations).argmax(), nearest.shape)
    change = (
        f"The largest change is to {names[row]} with {names[column]}, from "
        f"{correlations[row, column]:g} to {nearest[row, column]:g}."
    )
    battery = assumed.battery(nearest, {}, is_reversed=False)
    if (share := battery.linear_share / (1 - battery.criterion_error)) > _NEARLY_ALL:
        change += (
            f" The predictors then explain {share:.1%} of the true criterion's variance, which no "
            "real battery does, so look for a mistake first."
        )
    if spec.nearest_possible:
        return nearest, [f"Your matrix is impossible, so the nearest possible was used. {change}"]
    raise UserError(
        f"the matrix is impossible: {assumed.why_impossible(correlations)}. The nearest possible "
        f"one follows. {change} Add --nearest-possible to use it, or put it in a job file: "
        f"{_as_option(nearest, assumed)}"
    )


def _as_option(correlations: np.ndarray, assumed: Assumptions) -> str:
    """The lower triangle as one line of a job file, with any reliabilities on its diagonal."""
    rows = []
    for place, (name, reliability) in enumerate(
        zip(assumed.names, assumed.reliabilities, strict=True)
    ):
        diagonal = 1 if reliability == 1 else f"({reliability:g})"
        row = [*(correlations[place, :place] + 0).tolist(), diagonal]
        rows.append(f"{json.dumps(name, ensure_ascii=False)} = {json.dumps(row)}")
    return f"correlations = {{ {', '.join(rows)} }}"


def _is_lower_better(criterion: str, validities: np.ndarray, given: bool | None) -> bool:
    """Predictors are mostly scored so that more is better, which their validities should show."""
    if given is not None:
        return given
    is_reversed = is_unwanted(criterion)
    against = int((validities > 0 if is_reversed else validities < 0).sum())
    if against > np.count_nonzero(validities) / 2:
        sign, end = ("positive", "high") if is_reversed else ("negative", "low")
        evidence = (
            f"The correlation with {criterion} is {sign} for {against} of "
            f"{counted(len(validities), 'predictor')}, as if a {end} value were good."
        )
        ask_for_direction(criterion, "high", "low", evidence)
    elif leaves_direction_in_doubt(criterion, is_yes_no=False):
        ask_for_direction(criterion, "high", "low")
    return is_reversed


def _interactions(
    matrix: StatedMatrix, predictors: list[str], given: Mapping[str, float]
) -> dict[tuple[int, int], float]:
    weights = {}
    for term, weight in given.items():
        parts = re.split(r"[:*×]", term)
        if len(parts) != 2:
            raise UserError(f"an interaction is two predictors, as in A:B, not {term!r}")
        pair = [_find(matrix, part, "interactions") for part in parts]
        if stray := [name for name in pair if name not in predictors]:
            raise UserError(f"the interaction {term!r} has {stray[0]}, which is not a predictor")
        first, second = sorted(map(predictors.index, pair))
        if (first, second) in weights:
            raise UserError(f"the interaction {term!r} is given twice")
        weights[first, second] = weight
    return weights


def _check_room(battery: Battery, spec: SimulationSpec) -> None:
    if battery.unexplained < 0:
        room = battery.unexplained + battery.interaction_share
        scale = np.floor(1000 * np.sqrt(room / battery.interaction_share)) / 1000
        raise UserError(
            f"the interactions would explain {battery.interaction_share:.1%} of the criterion's "
            f"variance, and only {room:.1%} is left; multiply their weights by {scale:g} or less"
        )
    terms = battery.count + len(battery.pairs)
    if min(spec.sample_sizes) < terms + SPARE_CASES:
        raise UserError(
            f"a regression of {counted(terms, 'term')} needs a sample of at least "
            f"{terms + SPARE_CASES}, not {min(spec.sample_sizes)}; change `sample_sizes`"
        )
    if terms * max(spec.sample_sizes) > MAX_SAMPLE_VALUES:
        raise UserError(
            f"with {counted(terms, 'term')} the largest sample size is "
            f"{MAX_SAMPLE_VALUES // terms:,}, not {max(spec.sample_sizes):,}"
        )
