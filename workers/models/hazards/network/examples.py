"""What training takes, saves on its way, and returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from .inference import Weights


@dataclass(frozen=True, kw_only=True)
class Examples:
    """Features and outcomes, row by row. The arrays may be read-only and memory-mapped.

    Either block of features may have no columns. Horizons count from 0 here: a row is at risk
    from horizon `entered`, stays through those below `survived`, and, if it `exited`, leaves
    at horizon `survived`.
    """

    codes: np.ndarray  # rows x categorical features, unsigned, each below its count of states
    states: Sequence[int] | np.ndarray  # a state that no training row has is read as neutral
    numbers: np.ndarray  # rows x numeric features, float32 or float16, finite
    survived: np.ndarray  # how many consecutive later periods the row's person was seen
    exited: np.ndarray  # whether an exit followed those periods
    entered: np.ndarray | None = None  # the first horizon at risk, for delayed entry
    offsets: np.ndarray | None = None  # rows x horizons, float32: added to logits in the loss

    def check(self) -> None:
        """Refuse what would otherwise read another category's embedding, or train on NaN."""
        if (self.codes.max(axis=0, initial=0) >= np.asarray(self.states)).any():
            raise ValueError("a code is past its category's count of states")
        if not np.isfinite([self.numbers.min(initial=0), self.numbers.max(initial=0)]).all():
            raise ValueError("numbers must be finite")

    def spans(self, horizons: int) -> np.ndarray:
        """For each row: its first horizon at risk, the one past its last, and its exit or -1."""
        survived = np.minimum(self.survived, horizons).astype(np.int32)
        exited = np.asarray(self.exited, bool) & (survived < horizons)
        first = np.zeros_like(survived) if self.entered is None else self.entered
        columns = [np.minimum(first, horizons), survived + exited, np.where(exited, survived, -1)]
        return np.stack(columns, axis=1).astype(np.int32)


class Checkpoints(Protocol):
    """Where training keeps its state, which is a bundle. A unit's `Job` is one."""

    @property
    def checkpoint_is_due(self) -> bool: ...

    def checkpoint(self, state: Any) -> None: ...

    def last_checkpoint(self) -> Any | None: ...


@dataclass(frozen=True)
class Epoch:
    """Losses are negative log-likelihoods a row, without the embeddings' penalty."""

    epoch: int  # from 1, through both phases
    phase: int  # 1, or 2 once the embeddings are frozen
    training: float  # the mean over the epoch's batches, dropout and all
    validation: float | None  # None without validation rows


@dataclass(frozen=True)
class Trained:
    weights: Weights  # those of the epoch with the lowest validation loss
    losses: list[Epoch]
