"""What a saved model remembers of its study, so that no applicant's result depends on another's."""

from dataclasses import dataclass

import numpy as np

from .coding import Answers
from .fitted import Predictor

_QUANTILES = 500
_ROWS_FOR_SHARES = 2000
_TIE = 1e-5  # of the predictions' range. Rounding differs with a row's place in a product.


@dataclass(frozen=True)
class Norms:
    quantiles: np.ndarray  # of the study's predictions, evenly spaced; none for a target of labels
    shares: np.ndarray  # each feature's share of the model's weight

    @classmethod
    def of(cls, model: Predictor, answers: Answers, predicted: np.ndarray) -> "Norms":
        """A feature's weight is the standard deviation of its effect among these `answers`."""
        every = slice(None, None, len(answers.codes) // _ROWS_FOR_SHARES + 1)
        spreads = model.effects(Answers(answers.codes[every], answers.values[every])).std(axis=0)
        shares = spreads / spreads.sum() if spreads.any() else even_shares(len(spreads))
        if model.form == "labels":
            return cls(np.empty(0), shares)
        middles = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
        return cls(np.quantile(predicted[:, 0], middles), shares)


def even_shares(features: int) -> np.ndarray:
    return np.full(features, 1 / features)


def tolerance(reference: np.ndarray) -> float:
    """Predictions that are closer than this are the same."""
    return _TIE * float(np.ptp(reference))


def percentiles(predictions: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The percentage of `reference` below each prediction, with ties counting half."""
    ordered, margin = np.sort(reference), tolerance(reference)
    below = np.searchsorted(ordered, predictions - margin, "left")
    up_to = np.searchsorted(ordered, predictions + margin, "right")
    return 100 * (below + up_to) / (2 * len(ordered))
