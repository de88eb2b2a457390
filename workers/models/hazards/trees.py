"""Boosted trees and a random forest, over the cells in which rows are at risk.

The interval is a feature, so one model serves all horizons and they share what they have in common.
So is the value that each ageing number has reached by then.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ...stats.arrays import distinct_codes, golden_ratio_hash, starts_of_runs, subsample
from .growing import GrownTree, Growth, TreeGrower
from .sample import MAX_TREE_CELLS, TINY, Ageing, Cells, Features, HazardSample, expit, logit
from .traversal import INTERVAL, LEAF, tree_sums

_MAX_ENTRIES = 10_000_000  # cells times features
_FEW_ROWS = 3000  # which gain from short steps, each on half of them
_MANY_ROWS = 40_000  # of which half are enough for a step
_ROUNDS_A_CHECK = 3
_PATIENCE = 1.8  # rounds without a lower validation loss, times the rate
_FEW_STATES = 12
_PRIOR_EXITS = 10.0  # pulls a category's risk towards the average

Trees = dict[str, Any]


def fit_trees(
    sample: HazardSample,
    training: np.ndarray,
    validation: np.ndarray,
    *,
    forest: bool,
    rng: np.random.Generator,
    rounds: int | None = None,
    on_round: Callable[[], None] = lambda: None,
) -> Trees:
    """Unless `rounds` is given, boosting stops when the validation loss no longer falls."""
    training = subsample(training, MAX_TREE_CELLS // sample.intervals, rng)
    features, cells = sample.features.take(training), sample.cells(training)
    baseline, people = cells.baseline(sample.intervals), sample.people[training]
    model: Trees = {"forest": forest, "baseline": baseline}
    model["risks"], x = _fit_risks(features, cells, baseline, people)
    if sample.ageing and sample.intervals > 1:
        model |= {"aged": sample.ageing.columns, "gains": sample.ageing.gains}
    width = x.shape[1]
    limit = _MAX_ENTRIES // max(width, 32)
    entries = min(len(cells), limit) * width
    growth = _forest(cells, width) if forest else _boosting(cells, people, entries)
    cells = cells.subsample(limit, rng)
    if len(people) >= _MANY_ROWS:
        cells = cells.shortest_rows_first()
    learnt, is_stopped = len(cells), not forest and rounds is None
    if is_stopped:
        held = sample.cells(validation).subsample(limit // 4, rng)
        cells = cells.followed_by(replace(held, row=held.row + len(x)))
        x = np.vstack([x, _matrix(model, sample.features.take(validation))])
    grower = _grower(model, x, cells, learnt, growth)

    weight, exits = cells.weight[learnt:], np.flatnonzero(cells.exit[learnt:])
    trees, best, best_loss = [], 0, np.inf
    for count in range(1, (rounds or growth.rounds) + 1):
        trees.append(grower.grow(rng))
        on_round()
        if is_stopped and (count - 1) % _ROUNDS_A_CHECK == 0:
            odds = grower.odds[learnt:]
            loss = weight @ np.log1p(odds) - weight[exits] @ np.log(odds[exits])
            if loss < best_loss:
                best, best_loss = count, loss
            elif (count - best) * growth.rate >= _PATIENCE:
                break
    trees = trees[:best] if is_stopped else trees
    return {**model, "nodes": _flat(trees, width), "tuned": len(trees)}


def predict_trees(model: Trees, features: Features) -> np.ndarray:
    baseline = model["baseline"]
    ageing = Ageing(model["aged"], model["gains"]) if "aged" in model else None
    x = _matrix(model, features)
    sums = tree_sums(model["nodes"], model["tuned"], x, len(baseline), ageing)
    if model["forest"]:
        # The floor keeps a run of leaves with no exit from promising that nobody leaves.
        return np.clip(baseline * np.maximum(sums / model["tuned"], 0.02), TINY, 0.99)
    return expit(logit(baseline) + sums)


def compilers() -> list[Callable[[], object]]:
    """A call of the kernels that grow trees, and of the one that walks them."""
    x, none = np.zeros((1, 1), np.float32), np.zeros(1, np.int32)
    cells, growth = Cells(none, none, none > 0, np.ones(1)), Growth(1, 2, 1.0, rate=1.0)
    nodes = _flat([GrownTree(none, np.zeros(1), none, none > 0)], 1)
    return [
        lambda: _grower({"baseline": np.full(1, 0.5)}, x, cells, 1, growth).grow(
            np.random.default_rng(0)
        ),
        lambda: tree_sums(nodes, 1, x, 1),
    ]


def _boosting(cells: Cells, people: np.ndarray, entries: int) -> Growth:
    """The more `entries` there are, the fewer and longer the steps."""
    exits, rounds = int(cells.exit.sum()), int(np.clip(1e9 / max(entries, 1), 100, 800))
    is_few, leavers = len(people) < _FEW_ROWS, len(distinct_codes(people[cells.row[cells.exit]]))
    return Growth(
        rounds=rounds if is_few else min(rounds, 500),
        leaves=int(np.clip(exits**0.5 / 6, 4, 31)),
        least=float(np.clip(len(cells) / 200, 10, 200)) * exits / max(len(cells), 1),
        penalty=30.0,
        rate=max(22 / rounds, 0.06 if is_few else 0.1),
        rows_a_tree=0.5 if is_few or len(people) >= _MANY_ROWS else 1.0,
        columns_a_tree=0.6,
        # In a panel all of a leaver's rows have their exit at one attained value, and boosting
        # would take that for many exits there.
        aged_credit=(max(leavers, 1) / max(exits, 1)) ** 0.5,
    )


def _forest(cells: Cells, width: int) -> Growth:
    bag = 0.632
    return Growth(
        rounds=60,
        leaves=127,
        least=float(np.clip(cells.exit.sum() ** 0.5 / 4, 3, 20)) / bag,
        rows_a_tree=bag,
        columns_a_node=float(np.clip(4 / (width + 1), 0.35, 0.7)),
    )


def _grower(model: Trees, x: np.ndarray, cells: Cells, learnt: int, growth: Growth) -> TreeGrower:
    """Over the rows that have a cell."""
    by_cell = [cells.interval]
    for column, gains in zip(model.get("aged", []), model.get("gains", []), strict=True):
        by_cell.append(x[cells.row, column] + gains[cells.interval])
    usual = cells.in_their_time(model["baseline"][cells.interval])
    firsts = np.flatnonzero(starts_of_runs(cells.row))
    return TreeGrower(x[cells.row[firsts]].T, by_cell, firsts, cells, usual, learnt, growth)


def _flat(trees: list[GrownTree], width: int) -> dict[str, np.ndarray]:
    """As `tree_sums` takes them: the roots, and then each tree's other nodes."""
    column, value, left, missing_left = map(np.concatenate, zip(*trees, strict=True))
    sizes = np.array([len(tree.left) for tree in trees])
    roots = np.cumsum(sizes) - sizes
    order = np.append(roots, np.delete(np.arange(len(left)), roots))
    children = np.argsort(order)[np.repeat(roots, sizes) + left]
    feature = np.where(column < width, column, INTERVAL - (column - width))
    return {
        "feature": np.where(left > 0, feature, LEAF)[order].astype(np.int32),
        "value": value[order],
        "left": np.where(left > 0, children, 0)[order].astype(np.int32),
        "missing_left": missing_left[order],
    }


def _fit_risks(
    features: Features, cells: Cells, baseline: np.ndarray, people: np.ndarray
) -> tuple[list[np.ndarray], np.ndarray]:
    """Each category's ratio of exits seen to exits expected, and the rows with those for codes.

    Among many categories a row gets the ratio of other people, or trees would read its own exit.
    """
    seen = np.bincount(cells.row, cells.exit, len(features))
    usual = cells.in_their_time(baseline[cells.interval])
    expected = np.bincount(cells.row, cells.weight * usual, len(features))
    count = features.numbers.shape[1]
    x = np.empty((len(features), count + len(features.states)), np.float32)
    x[:, :count] = features.numbers
    prior = _PRIOR_EXITS * len(people) / len(distinct_codes(people))
    risks, part = [], (5 * golden_ratio_hash(people)).astype(np.intp)
    for column, states in enumerate(features.states):
        codes = features.codes[:, column].astype(np.intp)
        parts = np.array([np.bincount(5 * codes + part, v, 5 * states) for v in (seen, expected)])
        parts = parts.reshape(2, states, 5)
        totals = parts.sum(axis=2, keepdims=True) + prior
        risks.append((totals[0, :, 0] / totals[1, :, 0]).astype(np.float32))
        others = np.divide(*(totals - parts))
        x[:, count + column] = risks[-1][codes] if states <= _FEW_STATES else others[codes, part]
    return risks, x


def _matrix(model: Trees, features: Features) -> np.ndarray:
    if list(map(len, model["risks"])) != list(features.states):
        raise ValueError("the risks are of other categories")
    risks = np.concatenate([np.zeros(0, np.float32), *model["risks"]])
    starts = np.cumsum([0, *features.states])[:-1]
    return np.hstack([features.numbers, risks.take(features.codes + starts)])
