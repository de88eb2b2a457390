"""A scoring key: points for each answer, each unit of a number and each interaction's cell."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from ...people.target import Form
from .coding import CodedRows, Coding
from .elastic_net import Coefficients, ElasticNet
from .fitted import Predictor, standardised
from .inputs import Architecture, InputEncoder
from .network import Inputs

# Mostly a ridge, since selection data hold many small effects, and features are chosen elsewhere.
KEY_L1_RATIO = 0.1
_STRONGEST_LASSO, _PENALTY_RATIO, _PENALTY_COUNT = 0.3, 0.55, 14
_INDICATOR_SCALE = 1.4  # so that two even labels are shrunk as one standardised number is
_CURVED_P = 0.01


@dataclass(frozen=True)
class FittedKey(Predictor):
    coefficients: Coefficients

    def outputs(self, inputs: Inputs) -> np.ndarray:
        return self.coefficients.outputs(inputs)

    def outputs_without(
        self, inputs: Inputs, dropped: list[tuple[np.ndarray, np.ndarray]]
    ) -> Iterator[np.ndarray]:
        whole, own = self.outputs(inputs), self.coefficients
        for columns, interactions in dropped:
            dense = inputs.dense[:, columns] @ own.dense[columns]
            yield whole - dense - own.cells[inputs.cells[interactions]].sum(axis=0)


def key_encoder(
    codings: Sequence[Coding], design: Architecture, sample: CodedRows, is_curved: dict[int, bool]
) -> InputEncoder:
    """A number gets a slope, and points for its bands only if it clearly needs them.

    `is_curved` has what is known of this sample's features, and is added to.
    """
    straight = set(design.features)
    if not design.is_straight:
        untested = [each for each in design.features if each not in is_curved]
        is_curved |= dict.fromkeys(untested, False)
        is_curved |= dict.fromkeys(_curved(codings, sample, untested), True)
        straight = {each for each in straight if not is_curved[each]}
    return InputEncoder.learn(codings, design, sample.codes, straight=straight)


def key_path(
    encoder: InputEncoder, form: Form, sample: CodedRows, l1_ratio: float = KEY_L1_RATIO
) -> Iterator[tuple[float, FittedKey]]:
    """Each penalty and its key, from the strongest down."""
    outcome, centre, scale = standardised(sample, form)
    inputs = encoder.inputs(sample)
    inputs.dense[:, len(encoder.ordered) :] *= _INDICATOR_SCALE
    regression = ElasticNet(inputs, outcome, form, l1_ratio)
    penalties = _STRONGEST_LASSO / l1_ratio * _PENALTY_RATIO ** np.arange(_PENALTY_COUNT)
    waiting = []
    for penalty in penalties.tolist():
        found = regression.solve(penalty)
        waiting.append(penalty)
        # A key with no points ranks nobody, so the first that has some stands in for it.
        if found.dense.any() or encoder.interactions or penalty == penalties[-1]:
            dense = found.dense.copy()
            dense[len(encoder.ordered) :] *= _INDICATOR_SCALE
            key = FittedKey(form, encoder, centre, scale, replace(found, dense=dense))
            yield from ((each, key) for each in waiting)
            waiting = []


def _curved(codings: Sequence[Coding], sample: CodedRows, features: list[int]) -> list[int]:
    """The ordered features whose bands clearly explain more than a straight line does."""
    ordered = [each for each in features if codings[each].is_ordered]
    bands = np.array([len(codings[each].labels) - codings[each].has_missing for each in ordered])
    if not ordered:
        return []
    # Sums over each feature's bands, as features × bands. The last band gathers the blanks.
    codes, width = sample.codes.take(ordered, axis=1), bands.max() + 1
    places = (np.where(codes < bands, codes, width - 1) + width * np.arange(len(ordered))).ravel()
    x = sample.values.take(ordered, axis=1).astype(float)  # unlike an index, it keeps rows whole

    def sums(values: np.ndarray | None) -> np.ndarray:
        flat = None if values is None else np.broadcast_to(values, x.shape).ravel()
        return np.bincount(places, flat, width * len(ordered)).reshape(-1, width)[:, :-1]

    n, sx, sxx = sums(None), sums(x), sums(x * x)
    statistic = np.zeros(len(ordered))
    for column in sample.outcome.T:
        y = (column[:, None] - column.mean()) / (column.std() or 1)
        by_band = np.stack([n, sx, sxx, sums(y), sums(x * y)])
        statistic += _explained(by_band) - _explained(by_band.sum(axis=2, keepdims=True))
    df = np.maximum(bands - 1, 1) * sample.outcome.shape[1]
    is_curved = chdtrc(df, np.maximum(statistic, 0)) < _CURVED_P
    return np.array(ordered)[is_curved].tolist()


def _explained(sums: np.ndarray) -> np.ndarray:
    """For each feature, the sum of squares that one slope and a level for each band explain."""
    n, sx, sxx, sy, sxy = sums
    n = np.maximum(n, 1)
    spread, cross = (sxx - sx * sx / n).sum(axis=1), (sxy - sx * sy / n).sum(axis=1)
    return (sy * sy / n).sum(axis=1) + cross**2 / np.maximum(spread, 1e-6)
