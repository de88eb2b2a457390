"""The contribution job: fit each parent, resample the fits that hold, and pay."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ....shared.errors import UserError
from ....shared.specs.contribution import ContributionSpec
from ....shared.table import fold
from ...kind import JobContext, Prepared, Results, Stage, Unit
from ...report.wording import counted, listed
from .across import read_history
from .allocation import Allocation, Family, Wording
from .columns import Columns
from .family import Fit, derive, fit
from .goals import check_goals, settle_common_goal, unused_goals
from .importance import EXACT_UP_TO, Importance, importance
from .intervals import bounds
from .long import read_long
from .meanings import check_directions, drop_copies, totals_to_rates
from .report import write_report
from .tree import Calendar, Node, Tree, build_tree
from .wide import read_wide

_RESAMPLES_A_UNIT = 250
_SECONDS_A_UNIT = 1.0
ContributionJob = JobContext[ContributionSpec]


@dataclass(frozen=True)
class Hierarchy:
    tree: Tree
    calendar: Calendar
    batches: list[list[int]]  # the parents that each unit takes
    wording: Wording


def prepare(job: ContributionJob) -> Prepared:
    table, spec = read_history(job.input(), job.spec)
    columns = Columns(table, spec)
    root = read_long(columns) if spec.levels else read_wide(columns)
    columns.check_all_used()
    columns.settle_typed_goals()
    wording = _settle_meanings(root, columns)
    calendar = columns.calendar
    tree = build_tree(root, calendar)
    if spec.pool is not None and np.isnan(tree.results[1:, -1]).all():
        raise UserError(
            f"the last period, {calendar.labels[-1]}, has no values to pay on; give an earlier one "
            "as --last-period"
        )
    work = (
        f"{counted(len(tree.names) - 1, 'share')} of {counted(len(tree.families), 'parent')} "
        f"({tree.derived.sum():,} with no KPI of their own), from "
        f"{counted(calendar.fitted, 'period')} with a half-life of {calendar.half_life:.3g}."
    )
    data = Hierarchy(tree, calendar, _batches(tree), wording)
    return Prepared(data, work, table.describe(), columns.left_out, columns.notes)


def _settle_meanings(root: Node, columns: Columns) -> Wording:
    """Ask or decide what each KPI and goal is, and change the nodes to suit."""
    table, spec, fitted = columns.table, columns.spec, columns.calendar.fitted
    copies = drop_copies(root, spec, fitted)
    columns.left_out |= copies
    remarks = [f"{kpi} has no share, as {reason}." for kpi, reason in copies.items()]
    stated = table.resolve([*spec.lower_is_better, *spec.higher_is_better])
    check_directions(root, set(stated), fitted)
    nodes = [root, *root.below()]
    common = [node for node in columns.with_common_goal if node.kpi not in copies]
    columns.notes += settle_common_goal(root, common)
    check_goals(root, spec)
    totals = totals_to_rates(root, table, spec, fitted) if spec.weight else []
    if totals:
        remarks.append(
            f"Taken as a unit's total, and so divided by {spec.weight}: {listed(totals)}."
        )
    used = {*columns.goal_columns, *(node.kpi for node in nodes)}
    if spec.pool is not None and (unused := unused_goals(table, used)):
        remarks.append(
            f"Looking like a goal, but not used: {listed(unused)}. Give it as --goal to pay on it."
        )
    return Wording(table.resolve(spec.levels), totals, remarks)


def _batches(tree: Tree) -> list[list[int]]:
    """The parents, in runs of about a second's work."""
    batches: list[list[int]] = []
    periods, seconds = tree.change.shape[1], np.inf
    for parent, children in tree.families.items():
        if seconds >= _SECONDS_A_UNIT:
            batches.append([])
            seconds = 0.0
        batches[-1].append(parent)
        seconds += 0.3 if len(children) >= EXACT_UP_TO else 0.001
        seconds += 0 if tree.derived[parent] else 0.01 + 4e-5 * periods
    return batches


def stages(job: ContributionJob) -> Iterator[Stage]:
    batches = range(len(job.prepared_as(Hierarchy).batches))
    yield Stage(
        "fit",
        [Unit(work, {"batch": batch}) for work in (fit_shares, rank_children) for batch in batches],
    )
    units = [
        Unit(resample, {"batch": batch, "first": first})
        for batch, fits in enumerate(job.results_of(fit_shares))
        if any(fitted.resampler for fitted in fits)
        for first in range(0, job.spec.resamples, _RESAMPLES_A_UNIT)
    ]
    if units:
        yield Stage("bootstrap", units)


def fit_shares(job: ContributionJob, batch: int) -> list[Fit]:
    hierarchy = job.prepared_as(Hierarchy)
    tree, calendar, fits = hierarchy.tree, hierarchy.calendar, []
    for parent in hierarchy.batches[batch]:
        children = tree.families[parent]
        means = tree.means[children]
        if tree.derived[parent]:
            fits.append(derive(tree.stakes[children], ~np.isnan(means[:, -1]), calendar))
        else:
            fits.append(fit(tree.change[children].T, tree.change[parent], means.T, calendar))
    return fits


def rank_children(job: ContributionJob, batch: int) -> list[Importance]:
    hierarchy = job.prepared_as(Hierarchy)
    tree = hierarchy.tree
    return [
        importance(
            tree.change[tree.families[parent]].T,
            tree.change[parent],
            job.rng("orders", fold(tree.names[parent])),
        )
        for parent in hierarchy.batches[batch]
    ]


def resample(job: ContributionJob, batch: int, first: int) -> list[np.ndarray | None]:
    """Resamples × children for each parent of the batch, or None where nothing was fitted."""
    hierarchy = job.prepared_as(Hierarchy)
    count = min(_RESAMPLES_A_UNIT, job.spec.resamples - first)
    names = [fold(hierarchy.tree.names[parent]) for parent in hierarchy.batches[batch]]
    return [
        fitted.resampler and fitted.resampler.shares(count, job.rng("resample", name, first))
        for name, fitted in zip(names, job.result_of(fit_shares, batch=batch), strict=True)
    ]


def finish(job: ContributionJob) -> Results:
    hierarchy = job.prepared_as(Hierarchy)
    tree, families = hierarchy.tree, []
    by_batch = zip(job.results_of(fit_shares), job.results_of(rank_children), strict=True)
    for batch, (fits, ranks) in enumerate(by_batch):
        parts = list(job.results_of(resample, batch=batch))
        for parent, fitted, ranked, *draws in zip(
            hierarchy.batches[batch], fits, ranks, *parts, strict=True
        ):
            drawn = [each for each in draws if each is not None]
            interval = bounds(np.concatenate(drawn), fitted.shares) if drawn else None
            families.append(Family(parent, tree.families[parent], fitted, ranked, interval))
    allocation = Allocation(tree, hierarchy.calendar, families, job.spec, hierarchy.wording)
    tables = {
        "shares": allocation.shares,
        "parents": allocation.parents,
        "history": allocation.history,
    }
    if job.spec.pool is not None:
        tables |= {"payouts": allocation.payouts, "earlier_payouts": allocation.earlier_payouts}
    return Results(tables, write_report(allocation, job.spec), allocation.figures)
