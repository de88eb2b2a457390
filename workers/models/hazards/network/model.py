"""The network in torch: a function of a few flat tensors, which one kernel casts or updates."""

import math
from dataclasses import asdict

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .feed import Batch
from .inference import Weights
from .operations import affine, dropout, has_bfloat16, look_up, maxout
from .ramps import Ramps
from .settings import Hyperparameters

# "table" holds the embeddings, "hidden" the maxout layers, and "fine" what is never rounded to
# bfloat16: the output layer and batch norm. "running" holds batch norm's means and variances.
Parameters = dict[str, Tensor]

_EPSILON = 1e-5  # batch norm's


def survival_loss(logits: Tensor, batch: Batch) -> Tensor:
    """The negative log-likelihood of Gensheimer and Narasimhan (2019), summed over all rows."""
    if batch.offsets is not None:
        logits = logits + batch.offsets
    return functional.binary_cross_entropy_with_logits(
        logits, batch.leaves.expand_as(logits), batch.at_risk, reduction="sum"
    )


class MaxoutNetwork:
    def __init__(
        self,
        settings: Hyperparameters,
        states: np.ndarray,
        ramps: Ramps,
        baseline: np.ndarray,
        device: str,
    ) -> None:
        """`baseline` holds each horizon's logit before any feature is seen."""
        self.settings, self.device = settings, device
        precision = settings.precision
        is_halved = has_bfloat16(device) if precision == "auto" else precision == "bfloat16"
        self.dtype = torch.bfloat16 if is_halved else torch.float32

        columns = np.tile(np.arange(len(states)), settings.embedding_size)
        sizes = states[columns]
        offsets = (np.cumsum(sizes) - sizes).astype(np.int32)
        self._inputs = {
            "states": states,
            "columns": columns,
            "offsets": offsets,
            "ramps": asdict(ramps),
        }
        self._offsets = self._tensor(offsets.reshape(settings.embedding_size, len(states)))
        self._ramps = {name: self._tensor(array) for name, array in asdict(ramps).items()}
        self._baseline = self._tensor(baseline.astype(np.float32))
        horizons = len(baseline)
        mixing = _smoothing(horizons) if settings.smooth_horizons else np.eye(horizons)
        self._mixing = self._tensor(mixing.astype(np.float32))
        penalty = settings.embedding_penalty + settings.penalty_per_state * np.repeat(sizes, sizes)
        self.penalty = self._tensor(penalty.astype(np.float32))  # on each entry of the table

        members, outputs = settings.members, settings.width * settings.pieces
        widths = [len(columns) + len(ramps.columns)] + [settings.width] * len(settings.dropout)
        norms = [(width,) for width in widths for _ in range(2)] if settings.batch_norm else []
        self._shapes: dict[str, list[tuple[int, ...]]] = {
            "table": [(len(penalty),)],
            "hidden": [(members, rows, outputs) for width in widths[:-1] for rows in (width, 1)],
            "fine": [(members, widths[-1], horizons), (members, 1, horizons), *norms],
            "running": norms,
        }

    def initial(self, rng: np.random.Generator) -> Parameters:
        """Parameters that give the baseline for every row. A state never seen stays at zero."""
        parameters = {
            name: torch.zeros(sum(map(math.prod, shapes)), device=self.device)
            for name, shapes in self._shapes.items()
        }
        for matrix in self.parts("hidden", parameters["hidden"])[::2]:
            reach = math.sqrt(3 / max(matrix.shape[1], 1))
            matrix.copy_(torch.from_numpy(rng.uniform(-reach, reach, matrix.shape)))
        for _, variance, scale, _ in self._norms(parameters):
            variance.fill_(1)
            scale.fill_(1)
        return parameters

    def parts(self, name: str, flat: Tensor) -> list[Tensor]:
        """Views of one flat tensor: matrix and bias, scale and shift, or mean and variance."""
        shapes = self._shapes[name]
        pieces = flat.split([math.prod(shape) for shape in shapes]) if shapes else []
        return [piece.view(shape) for piece, shape in zip(pieces, shapes, strict=True)]

    def logits(
        self, parameters: Parameters, batch: Batch, *, training: bool, momentum: float = 0.1
    ) -> Tensor:
        """Members x rows x horizons. Training moves batch norm's statistics by `momentum`."""
        settings = self.settings
        hidden = self.parts("hidden", parameters["hidden"].to(self.dtype))
        matrix, bias, *_ = self.parts("fine", parameters["fine"])
        norms = self._norms(parameters)

        def normalised(x: Tensor, layer: int) -> Tensor:
            if not norms or not x.numel():
                return x
            rows = functional.batch_norm(x.squeeze(0), *norms[layer], training, momentum, _EPSILON)
            return rows.unsqueeze(0)

        x = normalised(self._encoded(parameters["table"], batch).unsqueeze(0), 0).to(self.dtype)
        x = dropout(x.expand(settings.members, -1, -1), training * settings.input_dropout)
        for layer, share in enumerate(settings.dropout):
            x = maxout(affine(x, *hidden[2 * layer : 2 * layer + 2]), settings.pieces)
            x = normalised(dropout(x, training * share), layer + 1)
        return torch.baddbmm(bias, x.float(), matrix) @ self._mixing + self._baseline

    def export(self, parameters: Parameters) -> Weights:
        """The weights that `predict` takes."""
        matrix, bias, *_ = self.parts("fine", parameters["fine"])
        output = [matrix @ self._mixing, bias @ self._mixing + self._baseline]
        linear = [*self.parts("hidden", parameters["hidden"]), *output]
        for layer, (mean, variance, scale, shift) in enumerate(self._norms(parameters)):
            gain = scale / (variance + _EPSILON).sqrt()
            matrix, bias = linear[2 * layer : 2 * layer + 2]
            linear[2 * layer] = gain[:, None] * matrix
            linear[2 * layer + 1] = bias + (shift - gain * mean)[None] @ matrix
        pieces = [self.settings.pieces] * len(self.settings.dropout) + [1]
        layers = [
            {"matrix": as_array(matrix), "bias": as_array(bias), "pieces": count}
            for matrix, bias, count in zip(linear[::2], linear[1::2], pieces, strict=True)
        ]
        return {**self._inputs, "table": as_array(parameters["table"]), "layers": layers}

    def _encoded(self, table: Tensor, batch: Batch) -> Tensor:
        places = (batch.codes.unsqueeze(1) + self._offsets).flatten(1)
        embedded = look_up(table, places.flatten()).view(places.shape)
        numbers, ramps = batch.numbers, self._ramps
        if self.settings.ramps:
            numbers = numbers.index_select(1, ramps["columns"]).clamp_(ramps["low"], ramps["high"])
            numbers.sub_(ramps["centre"]).mul_(ramps["gain"])
        return torch.cat([embedded, numbers], dim=1)

    def _norms(self, parameters: Parameters) -> list[tuple[Tensor, Tensor, Tensor, Tensor]]:
        """For each layer: the mean, variance, scale and shift of its input's batch norm."""
        running = self.parts("running", parameters["running"])
        learnt = self.parts("fine", parameters["fine"])[2:]
        return list(zip(running[::2], running[1::2], learnt[::2], learnt[1::2], strict=True))

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self.device)


def as_array(tensor: Tensor) -> np.ndarray:
    """A copy, which later steps leave alone."""
    return tensor.detach().to("cpu", copy=True).numpy()


def _smoothing(horizons: int) -> np.ndarray:
    """Mixes the outputs so that an effect is learnt first for all horizons, then for near ones.

    It is the square root of a covariance with a common, a smooth and an independent part, so
    any pattern over horizons can still be learnt, given the data.
    """
    place = np.log1p(np.arange(horizons)) / math.log(max(horizons, 2))
    near = np.exp(-4 * (place[:, None] - place) ** 2)
    values, vectors = np.linalg.eigh(1 + 0.5 * near + 0.25 * np.eye(horizons))
    return (vectors * np.sqrt(values)) @ vectors.T
