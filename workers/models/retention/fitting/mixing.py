"""The weight of each family of model, by how it fared in years that it had not seen."""

from dataclasses import dataclass, replace

import numpy as np

from ...hazards import Ensemble, Member
from ...hazards.ensemble import blend_weights, shifts
from ...hazards.sample import Cells

# Boosted trees that learn a panel's next year alone, since later years dilute what foretells it.
NEXT_YEAR = "next_year"
_MOST_FORWARD_WEIGHT = 3.0  # of a cell, or a few leavers would decide


@dataclass(frozen=True)
class ScoredCells:
    """Cells that no family trained on, and each one's log odds for them."""

    cells: Cells
    scores: dict[str, np.ndarray]

    @staticmethod
    def of(cells: Cells, logits: dict[str, np.ndarray]) -> "ScoredCells":
        """From rows × intervals. After its year, `NEXT_YEAR` has the boosted trees' log odds."""
        if NEXT_YEAR in logits:
            own = logits[NEXT_YEAR]
            logits = logits | {NEXT_YEAR: np.hstack([own, logits["boosted"][:, own.shape[1] :]])}
        at = cells.row, cells.interval
        return ScoredCells(
            cells, {name: each[at].astype(np.float64) for name, each in logits.items()}
        )

    def within(self, intervals: int) -> "ScoredCells":
        kept = self.cells.interval < intervals
        return ScoredCells(
            self.cells.take(kept), {name: each[kept] for name, each in self.scores.items()}
        )

    def levelled(self) -> "ScoredCells":
        """With each family's level put right, since a forecast takes that from the calendar."""
        together = np.zeros(len(self.cells), np.intp)
        scores = {
            name: self.cells.with_offset(each + shifts(self.cells, each, together, 1, spread=1.0))
            for name, each in self.scores.items()
        }
        return ScoredCells(replace(self.cells, offset=None), scores)

    def weights(self, intervals: int, names: list[str]) -> dict[str, float]:
        baseline = self.cells.baseline(intervals)[self.cells.interval]
        found = blend_weights(self.cells, np.array([self.scores[n] for n in names]), baseline)
        return {name: weight for name, weight in zip(names, found.tolist(), strict=True) if weight}


@dataclass(frozen=True)
class Mix:
    """Weights by family, of which none is 0."""

    weights: dict[str, float]
    near: dict[str, float]  # in their place, in the first `near_intervals`
    near_intervals: int

    @property
    def families(self) -> list[str]:
        return list(self.weights | self.near)

    def scores(self, trial: ScoredCells) -> np.ndarray:
        near, far = (
            np.sum([weight * trial.scores[name] for name, weight in weights.items()], axis=0)
            for weights in (self.near, self.weights)
        )
        return np.where(trial.cells.interval < self.near_intervals, near, far)

    def ensemble(self, by_family: dict[str, list[Member]], shift: float) -> Ensemble:
        """A family's members share its weight equally."""
        families = [name for name in self.families for _ in by_family[name]]
        members = [member for name in self.families for member in by_family[name]]
        near, far = (
            [weights.get(name, 0.0) / len(by_family[name]) for name in families]
            for weights in (self.near, self.weights)
        )
        if near == far:
            return Ensemble(members, far, shift)
        return Ensemble(members, far, shift, near, self.near_intervals)


def choose_mix(
    validation: ScoredCells, forward: list[ScoredCells], intervals: int, near: int
) -> Mix:
    """`forward` has the year after each earlier origin, which lies in the first `near` intervals.

    Together those count as much as the validation people, who are other people in the past.
    """
    names = list(validation.scores)
    trial = validation.within(near)
    if exits := sum(each.cells.exit.sum() for each in forward):
        weight = float(np.clip(trial.cells.exit.sum() / exits, 1, _MOST_FORWARD_WEIGHT))
        trial = _joined([trial, *forward], [1.0, *[weight] * len(forward)])
    soon = trial.weights(near, names)
    if near == intervals:
        return Mix(soon, soon, near)
    return Mix(validation.weights(intervals, [n for n in names if n != NEXT_YEAR]), soon, near)


def _joined(trials: list[ScoredCells], weights: list[float]) -> ScoredCells:
    trials = [each.levelled() for each in trials]
    parts = [
        (each.cells.row, each.cells.interval, each.cells.exit, each.cells.weight * weight)
        for each, weight in zip(trials, weights, strict=True)
    ]
    scores = {n: np.concatenate([each.scores[n] for each in trials]) for n in trials[0].scores}
    return ScoredCells(Cells(*map(np.concatenate, zip(*parts, strict=True))), scores)
