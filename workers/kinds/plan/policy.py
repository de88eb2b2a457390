"""A scenario's rule for hiring, group by group, from its options and tables."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ....shared.errors import UserError
from ....shared.specs.plan import MOST_PEOPLE, HiringOptions, PlanSpec
from ...histories import Histories
from ...histories.calendar import count_of
from ...people.groups import SMALL_GROUPS
from .grouping import PlanGroups, RecordedGroups
from .schedules import EVERYONE, POOL, Schedule
from .simulator import NO_BACKFILL

ScheduleOf = dict[tuple[str, Path], Schedule]  # by option and file


@dataclass(frozen=True)
class Policy:
    """`fixed` and `target` are steps x groups, with one more column for the whole firm."""

    as_before: np.ndarray  # by group
    delays: np.ndarray  # by group: of its backfill
    fixed: np.ndarray
    target: np.ndarray  # NaN where there is none
    words: str  # as in `With ...`

    @property
    def has_target(self) -> bool:
        return not np.isnan(self.target).all()


def scenario_options(spec: PlanSpec, own: HiringOptions) -> HiringOptions:
    """A scenario that says anything about hiring replaces the base's whole policy."""
    return own if any(getattr(own, key) is not None for key in HiringOptions.model_fields) else spec


def read_policy(
    options: HiringOptions,
    schedules: ScheduleOf,
    recorded: RecordedGroups,
    groups: PlanGroups,
    histories: Histories,
    steps: int,
) -> Policy:
    shape, words = (steps, len(groups) + 1), []
    fixed, target = np.zeros(shape), np.full(shape, np.nan)
    is_named = np.zeros(shape[1], bool)
    if options.hires:
        schedule = _without_closed(schedules["hires", options.hires], groups)
        fixed = _hires(schedule, _columns(schedule, groups), shape)
        is_named[_columns(schedule, groups)] = True
        words.append(f"the hires in the table {options.hires.name!r}")
    if isinstance(options.target, Path):
        schedule = _without_closed(schedules["target", options.target], groups)
        target = _target(schedule, recorded, groups, shape)
        words.append(f"hiring for the targets in the table {options.target.name!r}")
    elif options.target is not None:
        target[-1, -1] = options.target
        words.append(f"hiring for a target of {options.target:,}")

    hiring = options.hiring or _default_hiring(options, histories)
    if hiring == "backfill":  # The table's hires are then new posts.
        is_named[:] = False
    is_named |= ~np.isnan(target).all(axis=0)
    is_free = ~is_named[:-1] & ~is_named[-1]
    if hiring == "as-before" and histories.layout.shape == "durations":
        raise UserError(
            "durations do not show when people were hired; give --hiring backfill or none, "
            "--hires or --target"
        )
    if is_free.any() and (hiring != "none" or not words):
        rule = _in_words(hiring, options.backfill_after, histories.step)
        words.append(f"elsewhere {rule}" if is_named.any() else rule)
    delays = np.where(is_free & (hiring == "backfill"), options.backfill_after or 0, NO_BACKFILL)
    return Policy(is_free & (hiring == "as-before"), delays, fixed, target, " and ".join(words))


def _default_hiring(options: HiringOptions, histories: Histories) -> str:
    if options.backfill_after is not None:
        return "backfill"
    if options.hires:
        return "none"
    return "backfill" if histories.layout.shape == "durations" else "as-before"


def _in_words(hiring: str, delay: int | None, step: str) -> str:
    if hiring != "backfill":
        return "no hiring" if hiring == "none" else "hiring as before"
    return "each leaver replaced " + (f"after {count_of(delay, step)}" if delay else "at once")


def _without_closed(schedule: Schedule, groups: PlanGroups) -> Schedule:
    """A group that only ever has 0 in the tables stays closed."""
    is_closed = groups.of_recorded[schedule.group.clip(min=0)] == len(groups)
    return schedule.take((schedule.group < 0) | ~is_closed)


def _columns(schedule: Schedule, groups: PlanGroups) -> np.ndarray:
    """Each row's column among the plan's groups. The whole firm's is the last."""
    is_pool = schedule.group == POOL
    columns = groups.of_recorded[schedule.group.clip(min=0)]
    if groups.pool is not None:
        columns = np.where(is_pool, groups.pool, columns)
    else:
        schedule.refuse(is_pool, f"{SMALL_GROUPS} is named", "this plan pools no groups")
    return np.where(schedule.group == EVERYONE, len(groups), columns)


def _hires(schedule: Schedule, columns: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """A period that spans several steps has its hires evenly in them."""
    hires, is_given = np.zeros(shape), np.zeros(shape, bool)
    for column, first, last, count in zip(
        columns, schedule.first, schedule.last, schedule.count, strict=True
    ):
        hires[first : last + 1, column] += count / (last - first + 1)
        is_given[first : last + 1, column] = True
    # A total beside its groups' rows is no further hires.
    is_itemised = is_given[:, :-1].any(axis=1)
    differs = is_itemised & is_given[:, -1] & ~np.isclose(hires[:, :-1].sum(axis=1), hires[:, -1])
    _refuse_totals(schedule, differs)
    hires[is_itemised, -1] = 0
    if hires.sum() > MOST_PEOPLE:
        raise UserError(
            f"{schedule.table.label} has {hires.sum():,.0f} hires; the limit is {MOST_PEOPLE:,}"
        )
    return hires


def _target(
    schedule: Schedule, recorded: RecordedGroups, groups: PlanGroups, shape: tuple[int, int]
) -> np.ndarray:
    """Those of a pool's groups that have no row keep their size."""
    columns = _columns(schedule, groups)
    sizes = np.bincount(groups.of_recorded, recorded.sizes, shape[1])
    today = np.where(
        schedule.group >= 0, recorded.sizes[schedule.group.clip(min=0)], sizes[columns]
    )
    growth, is_given = np.zeros(shape), np.zeros(shape, bool)
    np.add.at(growth, (schedule.last, columns), schedule.count - today)
    is_given[schedule.last, columns] = True
    target = np.where(is_given, sizes + growth, np.nan)
    if is_given[:, :-1].any(axis=0).all():  # No group is left to make up a total.
        _refuse_totals(
            schedule, is_given[:, -1] & ~np.isclose(target[:, :-1].sum(axis=1), target[:, -1])
        )
        target[:, -1] = np.nan
    return target


def _refuse_totals(schedule: Schedule, differs: np.ndarray) -> None:
    faulty = (schedule.group == EVERYONE) & differs[schedule.last]
    if differs.any() and not faulty.any():
        faulty = schedule.group == EVERYONE
    advice = "correct it, or give either the groups or the total"
    schedule.refuse(faulty, "all is not the sum of its groups", advice)
