"""The plan's tables. Counts are means over the futures, so they add up as each future's do."""

import numpy as np
import pandas as pd

from .grouping import TOTAL
from .habits import MovingHabit
from .needs import target_paths, with_total
from .outcomes import Futures

FLOWS = ["hires", "moves_in", "moves_out", "exits"]
_TAILS = (0.05, 0.95)
_DECIMALS = 9  # enough that the counts still add up
_STANDARD_ERRORS = 3  # by which a mean must pass its target, beside half a person


def by_group_and_step(labels: list[str], columns: dict[str, np.ndarray]) -> pd.DataFrame:
    """From arrays of steps x groups with the total last. The table has the total first."""
    steps = len(next(iter(columns.values())))
    order = [-1] if labels == [TOTAL] else [-1, *range(len(labels))]
    names = np.array([*labels, TOTAL], object)[order]
    keys = {
        "group": np.repeat(names, steps),
        "horizon": np.tile(np.arange(1, steps + 1), len(order)),
    }
    return pd.DataFrame(keys | {name: each[:, order].T.ravel() for name, each in columns.items()})


def count_interval(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Over the first axis. It holds the mean, even where nearly every future is the same."""
    low, high = np.quantile(counts, _TAILS, axis=0, method="nearest")
    mean = counts.mean(axis=0)
    low, high = (
        np.where(mean < low, np.floor(mean), low),
        np.where(mean > high, np.ceil(mean), high),
    )
    return low.astype(np.int64), high.astype(np.int64)


def _cost_interval(costs: np.ndarray, mean: np.ndarray) -> dict[str, np.ndarray]:
    """It too holds the mean, which a rare exit can put beyond nine futures in ten."""
    low, high = np.quantile(costs, _TAILS, axis=0).round(2)
    return {"cost_low": np.minimum(low, mean), "cost_high": np.maximum(high, mean)}


def plan_columns(futures: Futures, sizes: np.ndarray, amounts: list[str]) -> dict[str, np.ndarray]:
    """`amounts` are those of FTE and the costs that were asked for."""
    count, each = len(futures.closing), with_total(futures.closing)
    means = {name: with_total(sums) / count for name, sums in futures.sums.items()}
    closing = each.sum(axis=0) / count
    counts = {"opening": np.vstack([with_total(sizes), closing[:-1]])}
    counts |= {name: means[name] for name in FLOWS} | {"closing": closing}
    columns = {name: values.round(_DECIMALS) for name, values in counts.items()}
    columns["low"], columns["high"] = count_interval(each)
    columns |= {name: means[name].round(4) for name in amounts}
    if len(futures.cost):
        columns["cost"] = (means["payroll"] + means["replacement_cost"]).round(4)
        columns |= _cost_interval(with_total(futures.cost), columns["cost"])
    return columns


def difference_columns(futures: Futures, base: Futures) -> dict[str, np.ndarray]:
    """Future by future. All but `closing` and its difference run from today to the horizon."""
    count, change = len(base.closing), with_total(futures.closing - base.closing)
    columns = {
        "closing": with_total(futures.closing).mean(axis=0).round(_DECIMALS),
        "difference": change.mean(axis=0).round(_DECIMALS),
    }
    columns["low"], columns["high"] = count_interval(change)
    for name in ("hires", "exits"):
        so_far = np.cumsum(with_total(futures.sums[name] - base.sums[name]), axis=0)
        columns[f"{name}_difference"] = (so_far / count).round(_DECIMALS)
    if len(base.cost):
        cost = np.cumsum(with_total(futures.cost - base.cost), axis=1)
        columns["cost_difference"] = cost.mean(axis=0).round(2)
        columns |= _cost_interval(cost, columns["cost_difference"])
    return columns


def needed_columns(
    futures: Futures, target: np.ndarray, sizes: np.ndarray, more_to_be_sure: np.ndarray
) -> dict[str, np.ndarray]:
    """`excess` is how far a stated target is overshot, if by more than the futures' noise."""
    each, paths = with_total(futures.closing), target_paths(target, sizes)
    if np.isnan(paths[:, -1]).all():
        paths[:, -1] = paths[:, :-1].sum(axis=1)
    hires, closing = with_total(futures.sums["hires"]) / len(each), each.mean(axis=0)
    noise = 0.5 + _STANDARD_ERRORS * each.std(axis=0) / len(each) ** 0.5
    excess = np.where(closing - target > noise, closing - target, 0)
    # A target that leaves too many people is reached by coming down to it, as is the line there.
    stated = pd.DataFrame(np.where(np.isnan(target), np.nan, excess)).bfill().ffill().to_numpy()
    is_cut = stated > 0
    if np.isnan(target[:, -1]).all():  # Its line is then the sum of the groups'.
        is_cut[:, -1] = is_cut.any(axis=1) & (closing - paths > noise)[:, -1]
    reached = np.where(is_cut, each <= paths, each >= paths)
    return {
        "target": paths.round(4),
        "is_stated": ~np.isnan(target),
        "hires": hires.round(_DECIMALS),
        "hires_sure": (hires + with_total(more_to_be_sure)).clip(min=0).round(4),
        "closing": closing.round(_DECIMALS),
        "chance": np.where(np.isnan(paths), np.nan, reached.mean(axis=0).round(4)),
        "excess": excess.round(4),
    }


def moves_table(moving: MovingHabit | None, labels: list[str]) -> pd.DataFrame:
    """`rate` is the share of a group's people who were in the other group one period later."""
    counts, watched = (moving.counts, moving.watched) if moving else (np.zeros((0, 0)), np.zeros(0))
    origin, destination = np.nonzero(counts)
    names, moves = np.array(labels, object), counts[origin, destination]
    return pd.DataFrame(
        {
            "from": names[origin],
            "to": names[destination],
            "rate": (moves / watched[origin]).round(7),
            "moves": moves.astype(np.int64),
            "person_periods": watched[origin].astype(np.int64),
        }
    )
