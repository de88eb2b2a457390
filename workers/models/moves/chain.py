"""The forward equations: each person's chance to be in each group after each step.

In a step someone may leave, and otherwise may move. Until their first move they go by their own
odds, and after it by the `Aftermath` of moves.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .aftermath import Aftermath

_NEWTON_STEPS = 2
_SMALL = 1e-30


@dataclass(frozen=True)
class ChainStep:
    chances: np.ndarray  # people x groups, at the step's end
    unmoved_rate: np.ndarray  # the exit rate of someone who is still in their own group


def forward(
    group: np.ndarray,
    rates: np.ndarray,
    odds: np.ndarray,
    destinations: np.ndarray,
    aftermath: Aftermath,
    move_factors: np.ndarray,
) -> Iterator[ChainStep]:
    """`rates` and `odds` are people x steps, of leaving and of a first move.

    The exit rates already allow for the moves that such people make. So a move changes how the
    risk is shared between someone's possible careers, and their chance to stay is left as it is.
    """
    people, risk = np.arange(len(group)), aftermath.risk[group]
    unmoved, moved = np.ones(len(group)), np.zeros(risk.shape)
    for rate, first, factor in zip(rates.T, odds.T, move_factors, strict=True):
        own = _unmoved_rate(rate, unmoved, moved, risk)
        unmoved = unmoved * np.exp(-own)
        moved = moved * np.exp(-own[:, None] * risk)
        setting_out = unmoved * _chance(first * factor)
        moving_on = moved * _chance(aftermath.odds * factor)
        unmoved = unmoved - setting_out
        moved += moving_on @ aftermath.shares - moving_on + setting_out[:, None] * destinations
        chances = moved.copy()
        chances[people, group] += unmoved
        yield ChainStep(chances, own)


def _unmoved_rate(
    rate: np.ndarray, unmoved: np.ndarray, moved: np.ndarray, risk: np.ndarray
) -> np.ndarray:
    """The one at which a person's chance to stay, over all their careers, falls at `rate`."""
    there = unmoved + moved.sum(axis=1) + _SMALL
    own = rate * there / (unmoved + (moved * risk).sum(axis=1) + _SMALL)
    for _ in range(_NEWTON_STEPS):
        still, others = (unmoved + _SMALL) * np.exp(-own), moved * np.exp(-own[:, None] * risk)
        staying = still + others.sum(axis=1)
        mean_risk = (still + (others * risk).sum(axis=1)) / staying
        own = (own + (np.log(staying / there) + rate) / mean_risk).clip(min=0)
    return own


def _chance(odds: np.ndarray) -> np.ndarray:
    return odds / (1 + odds)
