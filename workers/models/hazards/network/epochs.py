"""Epochs, phases, early stopping and checkpoints.

The order of rows and the dropout masks are functions of the seed and the count of steps taken,
so that count is all the random state that a checkpoint needs.
"""

import math
from dataclasses import asdict, dataclass
from typing import Any, Protocol

import numpy as np

from .....shared.bundle import as_type
from ..sample import expit, logit
from .examples import Checkpoints, Epoch, Examples, Trained
from .inference import Weights, predict
from .layout import FlatArrays, ParameterLayout
from .plain_learner import PlainLearner, can_train
from .ramps import Ramps
from .settings import Hyperparameters

_FIRMNESS = 25  # one horizon's own shift has a prior variance of 1 / 25

_LEG = 32  # steps between chances to checkpoint
_RAMP_SAMPLE = 20_000  # rows from which quantiles are taken
_CALIBRATION_SAMPLE = 50_000
_START, _SAMPLE, _ORDER, _DROPOUT = range(4)  # the random streams


class StepTaker(Protocol):
    """The parameters, their moving average and the optimiser."""

    def settled(self, start: FlatArrays, rows: np.ndarray, seed: int) -> FlatArrays:
        """With batch norm's statistics taken from these rows."""
        ...

    def begin(self, start: FlatArrays, *, batch: int, frozen: bool) -> None:
        """Start a phase."""

    def steps(self, batches: np.ndarray, seed: int) -> None: ...

    def take_loss(self) -> float:
        """The sum over the steps since it was last taken."""
        ...

    def average(self) -> FlatArrays: ...

    def validation_loss(self, rows: np.ndarray) -> float: ...

    def state(self) -> FlatArrays: ...

    def restore(self, state: FlatArrays) -> None: ...


@dataclass
class _Position:
    phase: int = 1
    epochs: int = 0  # finished in this phase
    steps: int = 0  # taken in all
    waited: int = 0  # epochs since the best
    best_loss: float = math.inf


class TrainingLoop:
    def __init__(
        self,
        examples: Examples,
        *,
        training: np.ndarray,
        validation: np.ndarray,
        horizons: int,
        settings: Hyperparameters,
        seed: int,
        device: str,
    ) -> None:
        self._settings, self._seed = settings, seed
        examples.check()
        self._examples = examples
        self._spans = spans = examples.spans(horizons)
        is_at_risk = spans[:, 0] < spans[:, 1]
        self._training = training[is_at_risk[training]].astype(np.int64)
        if not len(self._training):
            raise ValueError("no training row is at risk at any horizon")
        validation = validation[is_at_risk[validation]]
        self._validation = self._at_most(settings.validation_rows, validation)

        ramps = Ramps.unchanged(examples.numbers.shape[1])
        if settings.ramps:
            sample = examples.numbers[self._at_most(_RAMP_SAMPLE, self._training)]
            ramps = Ramps.fitted(sample, settings.ramps)
        states = np.array(examples.states, np.int64)
        baseline = life_table_logits(spans[self._training], horizons)
        self._layout = ParameterLayout(settings, states, ramps, baseline)
        self._learner: StepTaker
        if device == "cpu" and can_train(settings):
            self._learner = PlainLearner(self._layout, examples, spans)
        else:
            from .torch_learner import TorchLearner

            self._learner = TorchLearner(self._layout, examples, spans, device)

        self._batch = max(2, min(settings.batch, len(self._training)))  # Batch norm needs two.
        self._pass_steps = math.ceil(len(self._training) / self._batch)
        self._epoch_steps = min(self._pass_steps, settings.epoch_steps or self._pass_steps)
        self._order, self._order_of_pass = np.empty(0), -1
        self._at = _Position()
        self._losses: list[Epoch] = []
        self._best = self._layout.initial(self._rng(_START))
        if settings.batch_norm:
            # From variances of 1, its statistics would lag for longer than a small run's patience.
            rows = np.resize(self._at_most(self._batch, self._training), self._batch)
            self._best = self._learner.settled(self._best, rows, seed)

    def run(self, checkpoints: Checkpoints | None) -> Trained:
        saved = checkpoints.last_checkpoint() if checkpoints else None
        if saved:
            self._at = as_type(_Position, saved["position"])
            self._losses = as_type(list[Epoch], saved["losses"])
            self._best = saved["best"]
        at, settings = self._at, self._settings
        while at.phase <= 1 + settings.frozen_phase:
            self._learner.begin(self._best, batch=self._batch, frozen=at.phase == 2)
            if saved:
                self._learner.restore(saved["stepper"])
                saved = None
            while at.epochs < settings.max_epochs and at.waited < settings.patience:
                self._take_leg()
                if at.steps % self._epoch_steps == 0:
                    self._end_epoch()
                if checkpoints and checkpoints.checkpoint_is_due:
                    checkpoints.checkpoint(self._state())
            at.phase, at.epochs, at.waited = at.phase + 1, 0, 0
        return Trained(self._weights(), self._losses)

    def _weights(self) -> Weights:
        weights = self._layout.export(self._best)
        if self._settings.recalibrate:
            rows = self._at_most(_CALIBRATION_SAMPLE, self._training)
            hazards = predict(weights, self._examples.codes[rows], self._examples.numbers[rows])
            if self._examples.offsets is not None:
                hazards = expit(logit(hazards) + self._examples.offsets[rows])
            weights["layers"][-1]["bias"] += calibrating_shifts(hazards, self._spans[rows])
        return weights

    def _take_leg(self) -> None:
        at, batches = self._at, []
        seed = int(self._rng(_DROPOUT, at.steps).integers(2**63))
        for _ in range(min(_LEG, self._epoch_steps - at.steps % self._epoch_steps)):
            number, place = divmod(at.steps, self._pass_steps)
            if number != self._order_of_pass:
                # Batches have one size, so the last of a pass is filled from the first.
                rows = self._rng(_ORDER, number).permutation(self._training)
                self._order = np.resize(rows, (self._pass_steps, self._batch))
                self._order_of_pass = number
            batches.append(self._order[place])
            at.steps += 1
        self._learner.steps(np.array(batches), seed)

    def _end_epoch(self) -> None:
        at, learner = self._at, self._learner
        training = learner.take_loss() / self._epoch_steps
        if not math.isfinite(training):
            raise FloatingPointError("the network's loss is no longer finite")
        validation = learner.validation_loss(self._validation) if len(self._validation) else None
        self._losses.append(Epoch(len(self._losses) + 1, at.phase, training, validation))
        at.epochs += 1
        at.waited += 1
        if validation is None or validation < at.best_loss:
            at.waited, at.best_loss = 0, math.inf if validation is None else validation
            self._best = learner.average()

    def _state(self) -> dict[str, Any]:
        return {
            "position": asdict(self._at),
            "losses": [asdict(epoch) for epoch in self._losses],
            "best": self._best,
            "stepper": self._learner.state(),
        }

    def _at_most(self, limit: int | None, rows: np.ndarray) -> np.ndarray:
        if limit is None or len(rows) <= limit:
            return rows
        return np.sort(self._rng(_SAMPLE).choice(rows, limit, replace=False))

    def _rng(self, stream: int, number: int = 0) -> np.random.Generator:
        return np.random.default_rng([self._seed, stream, number])


def life_table_logits(spans: np.ndarray, horizons: int) -> np.ndarray:
    """Each horizon's share of exits, drawn a little towards the share over all of them."""
    first, end, leaves = spans.T
    entering, ending = (np.bincount(edge, minlength=horizons + 1) for edge in (first, end))
    at_risk = np.cumsum(entering - ending)[:horizons]
    exits = np.bincount(leaves[leaves >= 0], minlength=horizons)
    overall = (exits.sum() + 0.5) / (at_risk.sum() + 1)
    hazards = (exits + 2 * overall) / (at_risk + 2)
    return np.log(hazards / (1 - hazards))


def calibrating_shifts(hazards: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """What to add to each horizon's logits for these rows to expect as many exits as they had.

    Logits are noisy under dropout and steady without it, and since the sigmoid curves upwards
    at small hazards, the steady ones expect too few exits.
    """
    first, end, leaves = spans.T[..., None]
    horizon = np.arange(hazards.shape[1])
    odds = hazards / (1 - hazards) * ((first <= horizon) & (horizon < end))
    exits = (horizon == leaves).sum(axis=0)
    common, own = 0.0, np.zeros(len(horizon))
    for _ in range(6):  # Newton's method, with each horizon's own shift eliminated
        shifted = odds * np.exp(common + own).astype(np.float32)
        shifted /= 1 + shifted
        slope = exits - shifted.sum(axis=0, dtype=float)
        curvature = (shifted * (1 - shifted)).sum(axis=0, dtype=float)
        own_slope, own_share = slope - _FIRMNESS * own, curvature / (curvature + _FIRMNESS)
        step = (slope.sum() - common - own_share @ own_slope) / (_FIRMNESS * own_share.sum() + 1)
        common += np.clip(step, -1, 1)
        own += np.clip((own_slope - curvature * step) / (curvature + _FIRMNESS), -1, 1)
    return (common + own).astype(np.float32)
