"""The target as the search and the models see it."""

from dataclasses import dataclass, field

import numpy as np

from ....shared.errors import UserError
from ....shared.specs.transmission import TransmissionSpec
from ....shared.table import Table
from ...models.selection.coding import learn_coding
from ...models.selection.model import CodedOutcome
from ...people.target import Form, read_target
from ...stats.bands import entropy_edges
from ...stats.life_tables import LifeTable


@dataclass(frozen=True)
class Outcomes:
    """One entry for each row of the file."""

    name: str
    form: Form
    values: np.ndarray  # NaN where unknown; a label's code for labels
    notes: list[str]
    seems_unwanted: bool = False
    left: np.ndarray | None = None  # with `event`: those who have left
    unfinished: list[int] = field(default_factory=list)  # rows that only stand in for stayers


@dataclass(frozen=True)
class ClassifiedRows:
    target: CodedOutcome
    classes: np.ndarray
    outcome: np.ndarray  # rows × 1, or for labels a 0/1 column a class


def read_outcomes(table: Table, spec: TransmissionSpec, rng: np.random.Generator) -> Outcomes:
    target = read_target(table, spec.target)
    blank = int(target.column.missing.sum())
    notes = [f"Rows dropped for having no {target.column.name}: {blank:,}."] if blank else []
    if spec.horizon is None:
        return Outcomes(target.name, target.form, target.values, notes, target.seems_unwanted)
    if target.is_given or target.column.kind != "number":
        raise UserError(f"with a horizon the target must be a number, unlike {spec.target!r}")
    return _reached(table, spec, spec.horizon, notes, rng)


def code_target(
    table: Table,
    spec: TransmissionSpec,
    outcomes: Outcomes,
    searched: np.ndarray,
    people: np.ndarray | None,
) -> ClassifiedRows:
    """Find the target's classes from the `searched` rows alone, whose `people` these are."""
    column = table.flag_column(spec.target)
    values = outcomes.values
    if len(np.unique(values[searched])) < 2:
        raise UserError(
            f"the target ({outcomes.name}) is the same in all {len(searched):,} rows to search, "
            "so there is nothing to predict"
        )
    if outcomes.form == "yes/no":
        labels, classes = ["No", "Yes"], (values == 1).astype(np.uint8)
    else:
        coding = learn_coding(
            column, searched, spec.target_bins, most_labels=spec.target_bins, people=people
        )
        labels, classes = coding.labels, coding.codes(column)
    if len(labels) < 2:
        raise UserError(
            f"the target {column.name!r} has {column.distinct:,} labels and none is common; "
            "give a number, a yes/no column or a few classes"
        )
    lower_is_better = (
        outcomes.seems_unwanted if spec.lower_is_better is None else spec.lower_is_better
    )
    parts = 3 if outcomes.form == "number" else len(labels)
    widths = np.diff(entropy_edges(np.bincount(classes[searched]), parts))
    coarse = np.repeat(np.arange(len(widths)), widths).tolist()
    target = CodedOutcome(
        outcomes.name,
        outcomes.form,
        labels,
        coarse,
        lower_is_better,
        is_direction_given=spec.lower_is_better is not None,
    )
    if outcomes.form == "labels":
        return ClassifiedRows(
            target, classes, np.equal.outer(classes, range(len(labels))).astype(float)
        )
    return ClassifiedRows(target, classes, values[:, None])


def _reached(
    table: Table, spec: TransmissionSpec, horizon: float, notes: list[str], rng: np.random.Generator
) -> Outcomes:
    column = table[spec.target]
    tenure = column.numbers()
    if (tenure < 0).any():
        row = int((tenure < 0).argmax())
        raise UserError(f"column {column.name!r} has a tenure below 0 in {column.name_row(row)}")
    if not (tenure >= horizon).any():
        raise UserError(f"no one's {column.name} reaches the horizon of {horizon:g}")
    name = f"{column.name} of {horizon:g} or more"
    reached = np.where(np.isnan(tenure), np.nan, tenure >= horizon)
    if spec.event is None:
        note = "With no event, every tenure counts as finished."
        return Outcomes(name, "yes/no", reached, [*notes, note])
    left = table.flags(spec.event).yes
    short = np.flatnonzero((tenure < horizon) & ~left)
    kept = short[_stand_ins(tenure, left, short, horizon, rng)]
    reached[short], reached[kept] = np.nan, 1
    note = (
        f"Rows of unfinished tenure short of the horizon: {len(short):,}. Of them {len(kept):,} "
        "count as reaching it, to balance the recent hires who have left, and the rest are dropped."
    )
    return Outcomes(name, "yes/no", reached, [*notes, note], left=left, unfinished=kept.tolist())


def _stand_ins(
    tenure: np.ndarray,
    left: np.ndarray,
    short: np.ndarray,
    horizon: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Which of the `short` rows, still employed and short of the horizon, count as reaching it.

    Of recent hires only the leavers have a known outcome, so by those alone any mark of a recent
    hire looks harmful. Each stayer is kept with a chance: the odds of leaving by their tenure, over
    the odds of leaving by the horizon. Every cohort of hires then has its true odds, and so has any
    group whose odds are a constant multiple of everyone's, as in a proportional odds model.
    """
    is_known = ~np.isnan(tenure)
    table = LifeTable.of(tenure[is_known], left[is_known])
    odds_by_horizon = 1 / table.survival_before(horizon) - 1
    if not odds_by_horizon:
        return np.zeros(len(short), bool)
    odds_so_far = 1 / table.survival_before(np.nextafter(tenure[short], np.inf)) - 1
    # A systematic sample along tenure keeps each cohort's count within one of its due.
    order = np.lexsort((rng.random(len(short)), tenure[short]))
    steps = np.floor(rng.random() + np.cumsum(odds_so_far[order] / odds_by_horizon))
    return (np.diff(steps, prepend=0) > 0)[np.argsort(order)]
