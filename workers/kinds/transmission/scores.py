"""How well predictions match outcomes, with 90% intervals from each person's influence."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...people.groups import head_counts
from ...people.target import Form
from ...stats.association import placements
from ...stats.intervals import Z_90, Estimate, wilson

_CV_WIDENING = 1.2  # in simulation the spread of errors was 1.0 to 1.25 times the plain formula's

METHODS = {
    "transmission": "transmission",
    "all": "all features",
    "forward": "forward stepwise",
    "backward": "backward stepwise",
    "genetic": "genetic search",
    "elastic_net": "an elastic net",
    "unit_weights": "unit weights",
    "boosted": "boosted trees",
}


@dataclass(frozen=True)
class Score(Estimate):
    influence: np.ndarray  # the estimate's error is about the mean of these

    def less(self, other: "Score") -> Estimate:
        """The difference from another model's score on the same rows."""
        difference = self.value - other.value
        half = Z_90 * _standard_error(self.influence - other.influence)
        return Estimate(difference, difference - half, difference + half)


def cross_validated(repeats: Sequence[Score], form: Form) -> Score:
    """The mean over repeats on the same people, which add no new ones.

    Each person also trains the others' models, so the error is more than a hold-out's would be.
    """
    value, low, high = np.mean([(each.value, each.low, each.high) for each in repeats], axis=0)
    low, high = (value + _CV_WIDENING * (end - value) for end in (low, high))
    influence = _CV_WIDENING * np.mean([each.influence for each in repeats], axis=0)
    least = -1.0 if form == "number" else 0.0
    return Score(float(value), max(float(low), least), min(float(high), 1.0), influence)


def standard_error_of_mean(values: np.ndarray, people: np.ndarray | None) -> float:
    if people is None:
        return _standard_error(values)
    person = np.unique(people, return_inverse=True)[1]
    return _standard_error(_by_person(values - values.mean(), person))


def score_name(form: Form) -> str:
    return {"number": "correlation", "yes/no": "AUROC", "labels": "mean AUROC"}[form]


def score(
    predicted: np.ndarray, outcome: np.ndarray, form: Form, people: np.ndarray | None = None
) -> Score | None:
    """Score rows × outputs; higher is better. None if the outcome does not vary enough to tell.

    A number gets Pearson's correlation, with its interval on Fisher's scale. Yes/no gets the AUROC,
    ties counting half, with DeLong's variance on the logit scale. Labels get the mean of each
    class's AUROC against the rest. `people` has each row's person, if some have several.
    """
    person = (
        np.arange(len(outcome)) if people is None else np.unique(people, return_inverse=True)[1]
    )
    if form == "number":
        can_tell = person.max(initial=0) >= 3 and np.ptp(outcome) > 0
        return _correlation(predicted[:, 0], outcome[:, 0], person) if can_tell else None
    rarer = np.array([head_counts(own.astype(int), 2, people).min() for own in outcome.T])
    usable = np.flatnonzero(rarer >= 2)
    if not len(usable):
        return None
    parts = [_auroc(predicted[:, each], outcome[:, each] == 1) for each in usable]
    value = float(np.mean([part.value for part in parts]))
    influence = _by_person(np.mean([part.influence for part in parts], axis=0), person)
    error = _standard_error(influence)
    if error < 1e-12 or not 0 < value < 1:
        low, high = wilson(np.array(value), rarer[usable].min())
    else:
        half = Z_90 * error / (value * (1 - value))
        low, high = (1 / (1 + (1 / value - 1) * math.exp(end)) for end in (half, -half))
    return Score(value, float(low), float(high), influence)


def _correlation(predicted: np.ndarray, outcome: np.ndarray, person: np.ndarray) -> Score:
    x, y = ((each - each.mean()) / (each.std() or 1) for each in (predicted, outcome))
    value = float(np.clip(np.mean(x * y), -1, 1)) if np.ptp(predicted) else 0.0
    influence = _by_person(x * y - value * (x * x + y * y) / 2, person)
    bounded = min(max(value, -1 + 1e-12), 1 - 1e-12)
    # Few rows understate their own error, so it is never taken as less than normal theory's.
    error = max(_standard_error(influence) / (1 - bounded**2), 1 / math.sqrt(len(influence) - 3))
    low, high = (math.tanh(math.atanh(bounded) + end * error) for end in (-Z_90, Z_90))
    return Score(value, min(low, value), max(high, value), influence)


def _auroc(predicted: np.ndarray, yes: np.ndarray) -> Score:
    placed = placements(predicted, yes)
    assert placed is not None
    value = float(placed[yes].mean())
    influence = (placed - value) / np.where(yes, yes.mean(), 1 - yes.mean())
    return Score(value, math.nan, math.nan, influence)


def _by_person(influence: np.ndarray, person: np.ndarray) -> np.ndarray:
    """Summed within people, who are independent where their rows are not."""
    totals = np.bincount(person, influence)
    return totals * (len(totals) / len(influence))


def _standard_error(influence: np.ndarray) -> float:
    return float(influence.std(ddof=1)) / math.sqrt(len(influence))


def interval(estimate: Estimate) -> str:
    return f"{estimate.value:.2f} (90% interval {estimate.low:.2f} to {estimate.high:.2f})"
