"""Boosted trees and a random forest, grown by LightGBM on one line for each cell at risk.

The interval is a feature, so one model serves all horizons and they share what they have in common.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .sample import TINY, Cells, Features, Sample, expit, logit
from .traversal import flatten, tree_sums

_MAX_ENTRIES = 16_000_000  # of the matrix of cells
_FEW_STATES = 12
_PRIOR_EXITS = 10.0  # pulls a category's risk towards the average
_COMMON = {
    "deterministic": True,
    "force_col_wise": True,
    "max_bin": 63,
    "max_depth": 24,
    "bin_construct_sample_cnt": 30_000,
    "num_threads": 1,
    "verbosity": -1,
}

Trees = dict[str, Any]


def fit_trees(
    sample: Sample,
    training: np.ndarray,
    validation: np.ndarray,
    *,
    forest: bool,
    rng: np.random.Generator,
    rounds: int | None = None,
    on_round: Callable[[], None] = lambda: None,
) -> Trees:
    """Unless `rounds` is given, boosting stops when the validation loss no longer falls."""
    import lightgbm

    features, cells = sample.features.take(training), sample.cells(training)
    baseline = cells.baseline(sample.intervals)
    model: Trees = {"forest": forest, "baseline": baseline}
    model["risks"], x = _fit_risks(features, cells, baseline, sample.people[training])
    limit = _MAX_ENTRIES // max(x.shape[1], 32)
    settings = _forest(cells) if forest else _boosting(cells)
    settings |= {**_COMMON, "seed": int(rng.integers(2**31))}

    def dataset(x: np.ndarray, cells: Cells, reference: Any = None) -> Any:
        lines = np.empty((len(cells), x.shape[1] + 1), np.float32)
        lines[:, :-1], lines[:, -1] = x[cells.row], cells.interval
        usual = baseline[cells.interval]
        if forest:  # A leaf's mean is then its ratio of exits seen to exits expected.
            return lightgbm.Dataset(lines, cells.exit / usual, weight=cells.weight * usual)
        return lightgbm.Dataset(
            lines, cells.exit, weight=cells.weight, init_score=logit(usual), reference=reference
        )

    lines = dataset(x, cells.at_most(limit, rng))
    callbacks: list[Any] = [lambda _: on_round()]
    checks = []
    if not forest and rounds is None:
        held = _matrix(model, sample.features.take(validation))
        checks = [dataset(held, sample.cells(validation).at_most(limit // 4, rng), lines)]
        patience = round(1.2 / settings["learning_rate"])
        callbacks.append(lightgbm.early_stopping(patience, verbose=False))
    most = settings.pop("rounds")
    booster = lightgbm.train(settings, lines, rounds or most, checks, callbacks=callbacks)
    trees = booster.dump_model()["tree_info"]
    return {**model, "nodes": flatten(trees, interval_feature=x.shape[1]), "tuned": len(trees)}


def predict_trees(model: Trees, features: Features) -> np.ndarray:
    baseline = model["baseline"]
    sums = tree_sums(model["nodes"], model["tuned"], _matrix(model, features), len(baseline))
    if model["forest"]:
        # The floor keeps a run of leaves with no exit from promising that nobody leaves.
        return np.clip(baseline * np.maximum(sums / model["tuned"], 0.02), TINY, 0.99)
    return expit(logit(baseline) + sums)


def _boosting(cells: Cells) -> dict[str, Any]:
    exits = int(cells.exit.sum())
    return {
        "objective": "binary",
        "rounds": 800 if exits < 30_000 else 200,
        "learning_rate": 0.05 if exits < 30_000 else 0.15,
        "num_leaves": int(np.clip(exits**0.5 / 4, 4, 31)),
        "min_data_in_leaf": int(np.clip(len(cells) / 200, 10, 200)),
        "lambda_l2": 10.0,
        "feature_fraction": 0.5,
        "extra_trees": exits < 30_000,
    }


def _forest(cells: Cells) -> dict[str, Any]:
    cells_an_exit = len(cells) / max(int(cells.exit.sum()), 1)
    return {
        "objective": "regression",
        "boosting": "rf",
        "rounds": 100,
        "num_leaves": 127,
        "min_data_in_leaf": max(int(3 * cells_an_exit), 5),
        "bagging_fraction": 0.632,
        "bagging_freq": 1,
        "feature_fraction_bynode": 0.35,
        "extra_trees": True,
    }


def _fit_risks(
    features: Features, cells: Cells, baseline: np.ndarray, people: np.ndarray
) -> tuple[list[np.ndarray], np.ndarray]:
    """Each category's ratio of exits seen to exits expected, and the rows with those for codes.

    Among many categories a row gets the ratio of other people, or trees would read its own exit.
    """
    seen = np.bincount(cells.row, cells.exit, len(features))
    expected = np.bincount(cells.row, cells.weight * baseline[cells.interval], len(features))
    count = features.numbers.shape[1]
    x = np.empty((len(features), count + len(features.states)), np.float32)
    x[:, :count] = features.numbers
    prior = _PRIOR_EXITS * len(people) / len(np.unique(people))
    risks, part = [], people % 5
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
    risks = [risk[codes] for risk, codes in zip(model["risks"], features.codes.T, strict=True)]
    return np.column_stack([features.numbers, *risks])
