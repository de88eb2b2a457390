"""Boosted trees and a random forest, grown by LightGBM on one line for each cell at risk.

The interval is a feature, so one model serves all horizons and they share what they have in common.
So is the value that each ageing number has reached by then.
"""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from ...stats.arrays import golden_ratio_hash, subsample
from .sample import TINY, Ageing, Cells, Features, HazardSample, expit, logit
from .traversal import flatten, tree_sums

_MAX_ENTRIES = 10_000_000  # of the matrix of cells
_MAX_CELLS = 8_000_000  # before they are thinned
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
    lightgbm = import_lightgbm()
    training = subsample(training, _MAX_CELLS // sample.intervals, rng)
    features, cells = sample.features.take(training), sample.cells(training)
    baseline = cells.baseline(sample.intervals)
    model: Trees = {"forest": forest, "baseline": baseline}
    model["risks"], x = _fit_risks(features, cells, baseline, sample.people[training])
    if sample.ageing and sample.intervals > 1:
        model |= {"aged": sample.ageing.columns, "gains": sample.ageing.gains}
    limit = _MAX_ENTRIES // max(x.shape[1], 32)
    settings = (
        _forest(cells, x.shape[1])
        if forest
        else _boosting(cells, min(len(cells), limit) * x.shape[1])
    )
    settings |= {**_COMMON, "seed": int(rng.integers(2**31))}

    def dataset(x: np.ndarray, cells: Cells, reference: Any = None) -> Any:
        width, aged = x.shape[1], model.get("aged", [])
        lines = np.empty((len(cells), width + 1 + len(aged)), np.float32)
        lines[:, :width], lines[:, width] = x[cells.row], cells.interval
        if len(aged):
            lines[:, width + 1 :] = lines[:, aged] + model["gains"].T[cells.interval]
        usual = cells.in_their_time(baseline[cells.interval])
        if forest:  # A leaf's mean is then its ratio of exits seen to exits expected.
            return lightgbm.Dataset(lines, cells.exit / usual, weight=cells.weight * usual)
        return lightgbm.Dataset(
            lines, cells.exit, weight=cells.weight, init_score=logit(usual), reference=reference
        )

    lines = dataset(x, cells.subsample(limit, rng))
    callbacks: list[Any] = [lambda _: on_round()]
    checks = []
    if not forest and rounds is None:
        held = _matrix(model, sample.features.take(validation))
        checks = [dataset(held, sample.cells(validation).subsample(limit // 4, rng), lines)]
        patience = round(1.2 / settings["learning_rate"])
        callbacks.append(lightgbm.early_stopping(patience, verbose=False))
    most = settings.pop("rounds")
    booster = lightgbm.train(settings, lines, rounds or most, checks, callbacks=callbacks)
    trees = booster.dump_model()["tree_info"]
    return {**model, "nodes": flatten(trees, interval_feature=x.shape[1]), "tuned": len(trees)}


def predict_trees(model: Trees, features: Features) -> np.ndarray:
    baseline = model["baseline"]
    ageing = Ageing(model["aged"], model["gains"]) if "aged" in model else None
    x = _matrix(model, features)
    sums = tree_sums(model["nodes"], model["tuned"], x, len(baseline), ageing)
    if model["forest"]:
        # The floor keeps a run of leaves with no exit from promising that nobody leaves.
        return np.clip(baseline * np.maximum(sums / model["tuned"], 0.02), TINY, 0.99)
    return expit(logit(baseline) + sums)


def import_lightgbm() -> ModuleType:
    """Without scikit-learn, which it would load for wrappers that are not used here."""
    sys.modules.setdefault("sklearn", None)  # pyright: ignore[reportArgumentType]
    try:
        import lightgbm
    finally:
        if sys.modules.get("sklearn", sys) is None:
            del sys.modules["sklearn"]
    return lightgbm


def _boosting(cells: Cells, entries: int) -> dict[str, Any]:
    """The more `entries` a round must read, the fewer and longer the steps."""
    exits, rounds = int(cells.exit.sum()), int(np.clip(1e9 / max(entries, 1), 100, 800))
    return {
        "objective": "binary",
        "rounds": rounds,
        "learning_rate": max(22 / rounds, 0.06),
        "num_leaves": int(np.clip(exits**0.5 / 6, 4, 31)),
        "min_data_in_leaf": int(np.clip(len(cells) / 200, 10, 200)),
        "lambda_l2": 30.0,
        "feature_fraction": 0.6,
    }


def _forest(cells: Cells, width: int) -> dict[str, Any]:
    exits = max(int(cells.exit.sum()), 1)
    exits_a_leaf = np.clip(exits**0.5 / 4, 3, 20)
    return {
        "objective": "regression",
        "boosting": "rf",
        "rounds": 60,
        "num_leaves": 127,
        "min_data_in_leaf": int(exits_a_leaf * len(cells) / exits),
        "bagging_fraction": 0.632,
        "bagging_freq": 1,
        "feature_fraction_bynode": float(np.clip(4 / (width + 1), 0.35, 0.7)),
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
    prior = _PRIOR_EXITS * len(people) / len(np.unique(people))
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
    risks = [risk[codes] for risk, codes in zip(model["risks"], features.codes.T, strict=True)]
    return np.column_stack([features.numbers, *risks])
