"""Boosted trees, grown by LightGBM, alone or averaged with a key."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from types import ModuleType

import numpy as np

from ...people.target import Form
from ..hazards.traversal import flatten, tree_sums
from .coding import Answers, CodedRows
from .elastic_net import Coefficients
from .fitted import Predictor, standardised
from .inputs import InputEncoder
from .network import Inputs, base_rates

_ROUNDS_A_CHECK, _MOST_ROUNDS = 15, 600
_OBJECTIVES = {"number": "l2", "yes/no": "binary", "labels": "multiclass"}
_SETTINGS = {
    # Random thresholds give smoother effects, which suits a few thousand noisy rows.
    "extra_trees": True,
    "learning_rate": 0.1,
    "feature_fraction": 0.5,
    "bagging_fraction": 0.7,
    "bagging_freq": 1,
    "min_data_in_leaf": 5,
    "max_bin": 63,
    "max_depth": 24,
    "feature_pre_filter": False,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}


@dataclass(frozen=True)
class FittedTrees(Predictor):
    nodes: list[dict[str, np.ndarray]]  # for each output, as `flatten` gives them
    rounds: int
    intercept: np.ndarray
    # Averaged with the trees. It has the trends and the cells, which they learn slowly.
    key: Coefficients | None = None

    def outputs(self, inputs: Inputs) -> np.ndarray:
        x = _matrix(self.encoder, inputs)
        raw = self.intercept + np.hstack([tree_sums(own, self.rounds, x, 1) for own in self.nodes])
        return raw if self.key is None else (raw + self.key.outputs(inputs)) / 2


class Booster:
    """Trees that grow a few rounds at a time."""

    def __init__(
        self, encoder: InputEncoder, form: Form, sample: CodedRows, rng: np.random.Generator
    ) -> None:
        lightgbm = _import_lightgbm()
        outcome, centre, scale = standardised(sample, form)
        self._start = FittedTrees(form, encoder, centre, scale, [], 0, base_rates(outcome, form))
        settings = _SETTINGS | {
            "objective": _OBJECTIVES[form],
            "num_class": outcome.shape[1],
            "num_leaves": int(np.clip(len(sample) ** 0.5 / 3, 8, 31)),
            "lambda_l2": 10 * float(outcome.var(axis=0).mean()),
            "seed": int(rng.integers(2**31)),
        }
        lines = lightgbm.Dataset(
            _matrix(encoder, encoder.inputs(sample)),
            outcome.argmax(axis=1) if form == "labels" else outcome[:, 0],
            init_score=np.repeat(self._start.intercept, len(sample)),
            params=settings,
        )
        self._booster = lightgbm.Booster(settings, lines)

    def grow(self) -> None:
        self._booster.update()

    def totals(self, answers: Answers) -> np.ndarray:
        start = self._start
        raw = start.intercept + self._sums(_matrix(start.encoder, start.encoder.inputs(answers)), 0)
        return start.centre + start.scale * raw

    def path(self, validation: Answers) -> Iterator[tuple[float, np.ndarray]]:
        """Ever more rounds, and the totals that they give these rows."""
        start = self._start
        x, raw = _matrix(start.encoder, start.encoder.inputs(validation)), start.intercept
        for rounds in range(_ROUNDS_A_CHECK, _MOST_ROUNDS + 1, _ROUNDS_A_CHECK):
            kept = self._booster.current_iteration()  # a round that finds no split adds no tree
            for _ in range(_ROUNDS_A_CHECK):
                self.grow()
            raw = raw + self._sums(x, kept)
            yield rounds, start.centre + start.scale * raw

    def _sums(self, x: np.ndarray, first: int) -> np.ndarray:
        """Rows × outputs, from the trees of this round on."""
        if self._booster.current_iteration() == first:
            return np.zeros((len(x), len(self._start.intercept)))
        sums = self._booster.predict(x, start_iteration=first, raw_score=True, num_threads=1)
        return sums.reshape(len(x), -1)

    def fitted(self) -> FittedTrees:
        trees, count = self._booster.dump_model()["tree_info"], len(self._start.intercept)
        nodes = [flatten(trees[output::count], interval_feature=-1) for output in range(count)]
        return replace(self._start, nodes=nodes, rounds=len(trees) // count)


def _matrix(encoder: InputEncoder, inputs: Inputs) -> np.ndarray:
    """Indicators become 1 or 2, so that an unknown answer, in between, goes with the majority."""
    return inputs.dense + np.append(np.zeros(len(encoder.ordered), np.float32), encoder.shares + 1)


def _import_lightgbm() -> ModuleType:
    """Without scikit-learn, which it would load for wrappers that are not used here."""
    sys.modules.setdefault("sklearn", None)  # pyright: ignore[reportArgumentType]
    try:
        import lightgbm
    finally:
        if sys.modules.get("sklearn", sys) is None:
            del sys.modules["sklearn"]
    return lightgbm
