"""Where the network's parameters lie in a few flat arrays, and how they start and are saved."""

import math
from dataclasses import asdict

import numpy as np

from .inference import Weights
from .ramps import Ramps
from .settings import Hyperparameters

# "table" holds the embeddings, "hidden" the maxout layers, and "fine" what is never rounded to
# bfloat16: the output layer and batch norm. "running" holds batch norm's means and variances.
FlatArrays = dict[str, np.ndarray]

NORM_EPSILON = 1e-5


class ParameterLayout:
    def __init__(
        self, settings: Hyperparameters, states: np.ndarray, ramps: Ramps, baseline: np.ndarray
    ) -> None:
        """`baseline` holds each horizon's logit before any feature is seen."""
        self.settings, self.baseline = settings, baseline.astype(np.float32)
        columns = np.tile(np.arange(len(states)), settings.embedding_size)
        sizes = states[columns]
        self.inputs: Weights = {
            "states": states,
            "columns": columns,
            "offsets": (np.cumsum(sizes) - sizes).astype(np.int32),
            "ramps": asdict(ramps),
        }
        horizons = len(baseline)
        mixing = _smoothing(horizons) if settings.smooth_horizons else np.eye(horizons)
        self.mixing = mixing.astype(np.float32)
        penalty = settings.embedding_penalty + settings.penalty_per_state * np.repeat(sizes, sizes)
        self.penalty = penalty.astype(np.float32)  # on each entry of the table

        members, outputs = settings.members, settings.width * settings.pieces
        widths = [len(columns) + len(ramps.columns)] + [settings.width] * len(settings.dropout)
        norms = [(width,) for width in widths for _ in range(2)] if settings.batch_norm else []
        self.shapes: dict[str, list[tuple[int, ...]]] = {
            "table": [(len(penalty),)],
            "hidden": [(members, rows, outputs) for width in widths[:-1] for rows in (width, 1)],
            "fine": [(members, widths[-1], horizons), (members, 1, horizons), *norms],
            "running": norms,
        }

    def initial(self, rng: np.random.Generator) -> FlatArrays:
        """Parameters that give the baseline for every row. A state never seen stays at zero."""
        parameters = {
            name: np.zeros(sum(map(math.prod, shapes)), np.float32)
            for name, shapes in self.shapes.items()
        }
        for matrix in self.parts(parameters, "hidden")[::2]:
            reach = math.sqrt(3 / max(matrix.shape[1], 1))
            matrix[:] = rng.uniform(-reach, reach, matrix.shape)
        for _, variance, scale, _ in self._norms(parameters):
            variance[:] = scale[:] = 1
        return parameters

    def parts(self, parameters: FlatArrays, name: str) -> list[np.ndarray]:
        """Views of one flat array: matrix and bias, scale and shift, or mean and variance."""
        views, start = [], 0
        for shape in self.shapes[name]:
            views.append(parameters[name][start : start + math.prod(shape)].reshape(shape))
            start += math.prod(shape)
        return views

    def export(self, parameters: FlatArrays) -> Weights:
        """The weights that `predict` takes."""
        matrix, bias, *_ = self.parts(parameters, "fine")
        output = [matrix @ self.mixing, bias @ self.mixing + self.baseline]
        linear = [*self.parts(parameters, "hidden"), *output]
        for layer, (mean, variance, scale, shift) in enumerate(self._norms(parameters)):
            gain = scale / np.sqrt(variance + NORM_EPSILON)
            matrix, bias = linear[2 * layer : 2 * layer + 2]
            linear[2 * layer] = gain[:, None] * matrix
            linear[2 * layer + 1] = bias + (shift - gain * mean)[None] @ matrix
        pieces = [self.settings.pieces] * len(self.settings.dropout) + [1]
        layers = [
            {"matrix": matrix, "bias": bias, "pieces": count}
            for matrix, bias, count in zip(linear[::2], linear[1::2], pieces, strict=True)
        ]
        return {**self.inputs, "table": parameters["table"], "layers": layers}

    def _norms(self, parameters: FlatArrays) -> list[tuple[np.ndarray, ...]]:
        """For each layer: the mean, variance, scale and shift of its input's batch norm."""
        running, learnt = self.parts(parameters, "running"), self.parts(parameters, "fine")[2:]
        return list(zip(running[::2], running[1::2], learnt[::2], learnt[1::2], strict=True))


def _smoothing(horizons: int) -> np.ndarray:
    """Mixes the outputs so that an effect is learnt first for all horizons, then for near ones.

    It is the square root of a covariance with a common, a smooth and an independent part, so
    any pattern over horizons can still be learnt, given the data.
    """
    place = np.log1p(np.arange(horizons)) / math.log(max(horizons, 2))
    near = np.exp(-4 * (place[:, None] - place) ** 2)
    values, vectors = np.linalg.eigh(1 + 0.5 * near + 0.25 * np.eye(horizons))
    return (vectors * np.sqrt(values)) @ vectors.T
