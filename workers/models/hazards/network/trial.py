"""The training by which a GPU proves itself."""

from dataclasses import replace

import numpy as np

from .....shared.bundle import pack
from .....shared.timing import timed
from . import PAPER, Examples, Hyperparameters, Trained, sized_to, train

_HORIZONS = 8
_FEATURES = 10  # of each type
_STATES = 6
_LOSS_TOLERANCE = 0.05  # as a share; other dropout masks move the loss by far less


def try_training(device: str, rows: int = 10_000) -> float:
    """Return the speed-up over one core, the lower of the two networks'.

    Raise unless each trains to the same bits twice, and to about the CPU's validation loss.
    """
    examples = _examples(rows)
    ours = replace(sized_to(100_000, 2 * _FEATURES), max_epochs=10, patience=10)
    papers = replace(PAPER, max_epochs=3, frozen_phase=False)

    def fit(settings: Hyperparameters, where: str) -> Trained:
        validation, training = np.split(np.arange(rows), [rows // 5])
        return train(
            examples, training=training, validation=validation, horizons=_HORIZONS,
            settings=settings, seed=0, device=where,
        )  # fmt: skip

    speedups = []
    for settings in (ours, papers):
        first = fit(settings, device)
        second, seconds = timed(fit, settings, device)
        expected, cpu_seconds = timed(fit, settings, "cpu")
        if pack(first) != pack(second):
            raise ArithmeticError("training twice gives different weights")
        if not abs(_best_loss(first) / _best_loss(expected) - 1) < _LOSS_TOLERANCE:
            raise ArithmeticError("training does not reach the CPU's loss")
        speedups.append(cpu_seconds / seconds)
    return min(speedups)


def _best_loss(trained: Trained) -> float:
    return min(epoch.validation or np.inf for epoch in trained.losses)


def _examples(rows: int) -> Examples:
    """One category and one number drive exits, strongly enough that missing either shows."""
    rng = np.random.default_rng(0)
    codes = rng.integers(0, _STATES, (rows, _FEATURES), np.uint8)
    numbers = rng.standard_normal((rows, _FEATURES), np.float32)
    log_odds = 3.0 * (codes[:, 0] % 2) + 1.5 * numbers[:, 0] - 3
    survived = rng.geometric(1 / (1 + np.exp(-log_odds))) - 1
    return Examples(
        codes=codes,
        states=[_STATES] * _FEATURES,
        numbers=numbers,
        survived=np.minimum(survived, _HORIZONS),
        exited=survived < _HORIZONS,
    )
