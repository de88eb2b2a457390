"""Trains a small network in NumPy, which is done before torch would have been imported.

It takes the steps of `Stepper`, for two pieces a unit and no batch norm. Activations are
members x units x rows, so that a piece is one block of memory.
"""

import math

import numpy as np

from .examples import Examples
from .inference import embedded_places, logits, network_inputs
from .layout import FlatArrays, ParameterLayout
from .settings import BETAS, EPSILON, MOMENTS, Hyperparameters

_LOGIT_LIMIT = 30  # keeps an exponential finite


def can_train(settings: Hyperparameters) -> bool:
    return settings.pieces == 2 and not settings.batch_norm


class PlainLearner:
    def __init__(self, layout: ParameterLayout, examples: Examples, spans: np.ndarray) -> None:
        self._layout, self._examples, self._spans = layout, examples, spans
        self._horizons = np.arange(len(layout.baseline), dtype=np.int32)[:, None]

    def settled(self, start: FlatArrays, rows: np.ndarray, seed: int) -> FlatArrays:
        return start

    def begin(self, start: FlatArrays, *, batch: int, frozen: bool) -> None:
        self._names = list(start)
        self._learnt = ["hidden", "fine"] if frozen else ["hidden", "fine", "table"]
        self._state = {"loss": np.zeros(()), "steps": np.zeros((), np.int64)}
        for name, array in start.items():
            self._state |= {name: array.copy(), f"{name} average": array.copy()}
            self._state |= {f"{name} {kind}": np.zeros_like(array) for kind in MOMENTS}

    def steps(self, batches: np.ndarray, seed: int) -> None:
        rng = np.random.default_rng(seed)
        for rows in batches:
            self._update(self.gradients(rows, rng))

    def take_loss(self) -> float:
        loss = float(self._state["loss"])
        self._state["loss"][()] = 0
        return loss

    def average(self) -> FlatArrays:
        return {name: self._state[f"{name} average"].copy() for name in self._names}

    def validation_loss(self, rows: np.ndarray) -> float:
        examples, weights = self._examples, self._layout.export(self.average())
        scores = logits(weights, examples.codes[rows], examples.numbers[rows])
        return self._loss(scores.T, rows)[0] / len(rows)

    def state(self) -> FlatArrays:
        return {name: array.copy() for name, array in self._state.items()}

    def restore(self, state: FlatArrays) -> None:
        for name, array in self._state.items():
            array[...] = state[name]

    def gradients(self, rows: np.ndarray, rng: np.random.Generator) -> FlatArrays:
        """Of the mean loss over these rows and the members, with the embeddings' penalty."""
        layout, state, settings = self._layout, self._state, self._layout.settings
        found = {name: np.empty_like(state[name]) for name in ("hidden", "fine")}
        hidden, of_hidden = layout.parts(state, "hidden"), layout.parts(found, "hidden")
        matrix, bias = (each @ layout.mixing for each in layout.parts(state, "fine"))

        places = embedded_places(layout.inputs, self._examples.codes[rows])
        x = network_inputs(layout.inputs, state["table"], places, self._examples.numbers[rows])
        shares, width = (settings.input_dropout, *settings.dropout), settings.width
        inputs, kept, firsts = [], [], []
        for layer, share in enumerate(shares):
            if layer:
                pieces = hidden[2 * layer - 2].mT @ inputs[-1]
                pieces += hidden[2 * layer - 1].mT
                firsts.append(pieces[:, :width] >= pieces[:, width:])
                x = np.maximum(pieces[:, :width], pieces[:, width:])
            kept.append(_dropout_factors((settings.members, *x.shape[-2:]), share, rng))
            inputs.append(x * kept[-1])
        scores = matrix.mT @ inputs[-1]
        scores += (bias + layout.baseline).mT
        loss, slope = self._loss(scores, rows)
        slope *= 1 / (settings.members * len(rows))
        state["loss"] += loss / (settings.members * len(rows))

        ones = np.ones(len(rows), np.float32)
        of_matrix, of_bias = layout.parts(found, "fine")
        of_matrix[:] = inputs[-1] @ slope.mT @ layout.mixing.T
        of_bias[:, 0] = slope @ ones @ layout.mixing.T
        for layer in reversed(range(len(firsts))):
            upstream = matrix @ slope
            upstream *= kept[layer + 1]
            slope = np.empty((settings.members, 2 * width, len(rows)), np.float32)
            np.multiply(upstream, firsts[layer], out=slope[:, :width])
            np.subtract(upstream, slope[:, :width], out=slope[:, width:])
            matrix = hidden[2 * layer]
            np.matmul(inputs[layer], slope.mT, out=of_hidden[2 * layer])
            of_hidden[2 * layer + 1][:, 0] = slope @ ones
        upstream = (matrix[:, : len(places)] @ slope * kept[0][:, : len(places)]).sum(axis=0)
        sums = np.bincount(places.ravel(), upstream.ravel(), len(state["table"]))
        found["table"] = sums.astype(np.float32) + 2 * layout.penalty * state["table"]
        return found

    def _loss(self, scores: np.ndarray, rows: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log-likelihood of horizons x rows, and its slope. It spoils `scores`."""
        first, end, exits = self._spans[rows].T.copy()
        at_risk = ((first <= self._horizons) & (self._horizons < end)).astype(np.float32)
        if self._examples.offsets is not None:
            scores += self._examples.offsets[rows].T
        leaves = ..., exits[exits >= first], np.flatnonzero(exits >= first)
        odds = np.exp(scores.clip(-_LOGIT_LIMIT, _LOGIT_LIMIT, out=scores))
        inverse = 1 + odds  # of the chance to stay
        odds /= inverse
        odds *= at_risk
        odds[leaves] -= 1
        np.log(inverse, out=inverse)
        inverse *= at_risk
        return float(inverse.sum()) - float(scores[leaves].sum()), odds

    def _update(self, gradients: FlatArrays) -> None:
        """AMSGrad with decoupled weight decay, and then the moving average."""
        settings, state = self._layout.settings, self._state
        state["steps"] += 1
        steps = int(state["steps"])
        unbiased = [1 - beta**steps for beta in BETAS]
        # At first the average follows closely, so that it soon forgets the random start.
        share = max(3 / (steps + 2), 1 / settings.averaged_steps)
        for name in self._learnt:
            gradient, own, average = gradients[name], state[name], state[f"{name} average"]
            mean, square, peak = (state[f"{name} {kind}"] for kind in MOMENTS)
            rate = settings.embedding_rate if name == "table" else settings.learning_rate
            if name != "table":
                own *= 1 - rate * settings.weight_decay
            mean += (1 - BETAS[0]) * (gradient - mean)
            square += (1 - BETAS[1]) * (gradient * gradient - square)
            np.maximum(peak, square, out=peak)
            root = math.sqrt(unbiased[1])
            own -= rate * root / unbiased[0] * mean / (np.sqrt(peak) + EPSILON * root)
            average += share * (own - average)


def _dropout_factors(shape: tuple[int, ...], share: float, rng: np.random.Generator) -> np.ndarray:
    """From one random byte for each value, eight to a word."""
    dropped, size = round(256 * share), math.prod(shape)
    draws = rng.bit_generator.random_raw(math.ceil(size / 8)).view(np.uint8)[:size]
    factors = (draws >= dropped).view(np.uint8).astype(np.float32)
    factors *= 256 / (256 - dropped)
    return factors.reshape(shape)
