"""One way to fit and apply every family of model, and their blend."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol, assert_never

import numpy as np

from .network import Checkpoints
from .sample import Cells, Features, HazardSample, expit, logit

ModelFamily = Literal["logistic", "cox", "boosted", "forest", "network", "paper"]
Member = dict[str, Any]

_BLOCK = 32_768  # rows predicted at once
_VOTES = 10
_LAST_STEP = 0.001  # of Newton's method, which leaves an error of about its square


class FitHost(Checkpoints, Protocol):
    """What a long fit reports to. A unit's `Job` is one."""

    device: str

    def advance(self) -> None: ...


def fit(
    family: ModelFamily,
    sample: HazardSample,
    training: np.ndarray,
    validation: np.ndarray,
    *,
    seed: int | np.random.Generator,
    tuned: float | None = None,
    host: FitHost | None = None,
    alone: bool = False,
) -> Member:
    """Fits on the `training` rows, and tunes or stops on the `validation` rows.

    Given an earlier member's `tuned` (a penalty, or a count of trees), only networks need those.
    With `alone`, a network trains by itself, to be averaged with others.
    """
    rng = np.random.default_rng(seed)
    if family in ("logistic", "cox"):
        from .linear import fit_linear

        model = fit_linear(
            sample, training, validation, proportional=family == "cox", rng=rng, penalty=tuned
        )
    elif family in ("boosted", "forest"):
        from .trees import fit_trees

        model = fit_trees(
            sample,
            training,
            validation,
            forest=family == "forest",
            rng=rng,
            rounds=round(tuned) if tuned else None,
            on_round=host.advance if host else lambda: None,
        )
    elif family in ("network", "paper"):
        from .neural import fit_neural

        model = fit_neural(
            sample,
            training,
            validation,
            paper=family == "paper",
            alone=alone,
            rng=rng,
            device=host.device if host else "cpu",
            checkpoints=host,
        )
    else:
        assert_never(family)
    member = {**model, "family": family, "shift": np.zeros(sample.intervals)}
    if family not in ("logistic", "cox", "boosted"):
        # These do not match the exits of each interval of their own accord.
        rows = sample.of_some_people(training, 40_000)
        cells = sample.cells(rows)
        scores = logits(member, sample.features.take(rows))[cells.row, cells.interval]
        member["shift"] = shifts(cells, scores, cells.interval, sample.intervals, spread=0.5)
    return member


def warm_ups(*, with_trees: bool) -> list[Callable[[], object]]:
    """A call of each family of kernels, the slowest to compile first."""
    from . import linear, scaling, trees

    return [
        *(trees.compilers() if with_trees else []),
        linear.compile_kernels,
        scaling.compile_kernel,
    ]


def predict(member: Member, features: Features) -> np.ndarray:
    """Rows x intervals: the chance to leave in each interval, having stayed until it."""
    return expit(logits(member, features))


def logits(member: Member, features: Features) -> np.ndarray:
    if member["family"] in ("logistic", "cox"):
        from .linear import predict_linear as hazards
    elif member["family"] in ("boosted", "forest"):
        from .trees import predict_trees as hazards
    else:
        from .neural import predict_neural as hazards
    scores = np.empty((len(features), len(member["shift"])), np.float32)
    for start in range(0, len(features), _BLOCK):
        block = slice(start, start + _BLOCK)
        scores[block] = logit(hazards(member, features.take(block))) + member["shift"]
    return scores


@dataclass(frozen=True)
class Ensemble:
    """A weighted mean of its members' log odds, plus a shift."""

    members: list[Member]
    weights: list[float]
    shift: float = 0.0
    # The first intervals may have weights of their own, and members that know no others.
    near_weights: list[float] | None = None
    near_intervals: int = 0

    def logits(self, features: Features) -> np.ndarray:
        intervals, near = max(len(member["shift"]) for member in self.members), self.near_intervals
        total = np.full((len(features), intervals), self.shift, np.float64)
        weights = zip(self.weights, self.near_weights or self.weights, strict=True)
        for member, (weight, near_weight) in zip(self.members, weights, strict=True):
            scores = logits(member, features)
            total[:, :near] += near_weight * scores[:, :near]
            if weight:
                total[:, near:] += weight * scores[:, near:]
        return total

    def hazards(self, features: Features) -> np.ndarray:
        return expit(self.logits(features))

    def shifted(self, by_interval: np.ndarray) -> "Ensemble":
        members = [
            {**member, "shift": member["shift"] + by_interval[: len(member["shift"])]}
            for member in self.members
        ]
        return replace(self, members=members)


def blend_weights(cells: Cells, scores: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """Weights for the families' validation log odds, families x cells, that add up to 1.

    There are ten votes. Each family that gains nearly as much over the `baseline` hazards as the
    best one gets one, since validation cannot rank close rivals. Each of the rest goes to the
    family that then gives the lowest loss (Caruana et al. 2004).
    """
    weight, sign = cells.weight, np.where(cells.exit, -1, 1).astype(np.float32)
    # As the log odds against what happened. Float32 is fine for a vote, and much the quicker.
    scores = cells.with_offset(scores).astype(np.float32) * sign

    def loss(against: np.ndarray) -> float:
        return float(weight @ np.log(1 + np.exp(against.clip(-13, 13))))

    gains = cells.loss(baseline) - np.array([loss(each) for each in scores])
    votes = (gains >= gains.max() - 0.2 * abs(gains.max())).astype(float)
    total = votes.astype(np.float32) @ scores
    for cast in range(int(votes.sum()) + 1, _VOTES + 1):
        best = np.argmin([loss((total + each) / cast) for each in scores])
        votes[best] += 1
        total += scores[best]
    return votes / votes.sum()


def shifts(
    cells: Cells, scores: np.ndarray, group: np.ndarray, groups: int, *, spread: float
) -> np.ndarray:
    """For each group of cells, the likeliest shift of log odds under a normal prior."""
    shift, scores = np.zeros(groups), cells.with_offset(scores)
    for _ in range(8):
        hazard = expit(scores + shift[group])
        slope = np.bincount(group, cells.weight * (cells.exit - hazard), groups)
        curvature = np.bincount(group, cells.weight * hazard * (1 - hazard), groups)
        step = np.clip((slope - shift / spread**2) / (curvature + 1 / spread**2), -1, 1)
        shift += step
        if np.abs(step).max(initial=0) < _LAST_STEP:
            break
    return shift
