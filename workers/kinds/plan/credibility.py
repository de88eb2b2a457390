"""Each group's exit rate, brought back to its own record as far as that record is credible.

The hazard models are tuned for one person at a time, and so pull every group towards the average.
A plan adds people up by group, where that pull shows as a bias.
"""

from dataclasses import replace

import numpy as np

from ...models.hazards import Features
from ...models.retention.calendar_counts import PastPeriods, offsets_of
from ...models.retention.calendar_model import CalendarAxis
from ...models.retention.hazard_model import HazardModel
from ...stats.arrays import subsample
from .preparation import PlanStudy
from .prospects import Ratings
from .roster import Roster

_STAYERS = 30_000  # rows that stand for all those without an exit
_LEAST_PRIOR = 30  # exits: however far apart the groups are, the model has found most of it


def group_levels(
    study: PlanStudy,
    roster: Roster,
    features: Features,
    hazards: HazardModel,
    rng: np.random.Generator,
) -> np.ndarray:
    """A factor on each group's rates, from the exits seen over those that the model expects."""
    if roster.groups == 1 or not study.models_its_groups:
        return np.ones(roster.groups)
    spells, grid = roster.spells, hazards.grid
    intervals = 1 if study.is_panel else grid.intervals  # A panel's exit counts once.
    exposure = grid.exposure(spells.time, spells.exited, spells.entry)
    leaves = exposure.exited & (exposure.time <= intervals)
    stayers = np.flatnonzero(~leaves & (exposure.time > exposure.entry))
    some = subsample(stayers, _STAYERS, rng)
    rows = np.append(np.flatnonzero(leaves), some)
    cells = exposure.take(rows).cells(intervals)
    stands_for = np.where(leaves[rows], 1, len(stayers) / max(len(some), 1))
    cells = replace(cells, weight=cells.weight * stands_for[cells.row])
    if study.plan.has_offsets:
        axis = CalendarAxis.of(study.histories)
        factor = PastPeriods(spells, axis, roster.now).offsets(grid, rng)
        if offsets := offsets_of(factor, spells, grid, axis, roster.now):
            cells = replace(cells, offset=offsets.at(rows[cells.row], cells.interval))

    def by_group(values: np.ndarray) -> np.ndarray:
        group = roster.group[rows][cells.row]
        return np.bincount(group, cells.weight * values, roster.groups)[: roster.groups]

    modelled = hazards.ensemble.hazards(features.take(rows))[cells.row, cells.interval]
    average = cells.baseline(intervals)[cells.interval]
    return credible_factors(
        by_group(cells.exit), *(by_group(cells.in_their_time(h)) for h in (modelled, average))
    )


def credible_factors(seen: np.ndarray, modelled: np.ndarray, average: np.ndarray) -> np.ndarray:
    """Bühlmann and Straub's, from each group's exits, the model's and those at average rates.

    Where the groups differ by no more than chance, their records get no weight.
    """
    has_record = average > 0
    if has_record.sum() < 2 or not seen.any():
        return np.ones(len(seen))
    total = seen.sum()
    modelled, average = (each * total / each.sum() for each in (modelled, average))
    chi_square = ((seen - average)[has_record] ** 2 / average[has_record]).sum()
    between = (chi_square - (has_record.sum() - 1)) / (total - average @ average / total)
    if between <= 0:
        return np.ones(len(seen))
    prior = max(1 / between, _LEAST_PRIOR)
    return (seen + prior) / (modelled + prior)


def at_levels(people: Ratings, levels: np.ndarray) -> Ratings:
    return replace(people, rates=people.rates * levels[people.group, None].astype(np.float32))


def shared_out(staff: Ratings, levels: np.ndarray, factors: np.ndarray) -> Ratings:
    """At these levels, but with as many staying in all, under the calendar's `factors`."""
    if (levels == 1).all():
        return staff
    moved = at_levels(staff, levels)
    wanted, staying = np.ones((2, len(staff.group)))
    for step, factor in enumerate(factors):
        wanted *= np.exp(-factor * staff.rates[:, step])
        rates = factor * moved.rates[:, step]
        scale = scale_to_keep(staying, rates, wanted.mean())
        moved.rates[:, step] *= scale
        staying *= np.exp(-scale * rates)
    return moved


def scale_to_keep(staying: np.ndarray, rates: np.ndarray, share: float) -> float:
    """The factor on a step's `rates` that leaves `staying` with a mean of `share`."""
    scale = 1.0
    for _ in range(3):  # Newton's method
        after = staying * np.exp(-scale * rates)
        scale += (after.mean() - share) / max((after * rates).mean(), 1e-30)
        scale = float(np.clip(scale, 0.5, 2))
    return scale
