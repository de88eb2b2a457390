"""The network in torch: a function of a few flat tensors, which one kernel casts or updates."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .feed import Batch
from .layout import NORM_EPSILON, FlatArrays, ParameterLayout
from .operations import affine, dropout, has_bfloat16, look_up, maxout

Parameters = dict[str, Tensor]  # as `FlatArrays`


def survival_loss(logits: Tensor, batch: Batch) -> Tensor:
    """The negative log-likelihood of Gensheimer and Narasimhan (2019), summed over all rows."""
    if batch.offsets is not None:
        logits = logits + batch.offsets
    return functional.binary_cross_entropy_with_logits(
        logits, batch.leaves.expand_as(logits), batch.at_risk, reduction="sum"
    )


class MaxoutNetwork:
    def __init__(self, layout: ParameterLayout, device: str) -> None:
        self.settings = settings = layout.settings
        self.device, self._shapes = device, layout.shapes
        precision = settings.precision
        is_halved = has_bfloat16(device) if precision == "auto" else precision == "bfloat16"
        self.dtype = torch.bfloat16 if is_halved else torch.float32

        inputs = layout.inputs
        shape = settings.embedding_size, len(inputs["states"])
        self._offsets = self._tensor(inputs["offsets"].reshape(shape))
        self._ramps = self.tensors(inputs["ramps"])
        self._baseline, self._mixing = self._tensor(layout.baseline), self._tensor(layout.mixing)
        self.penalty = self._tensor(layout.penalty)

    def tensors(self, arrays: FlatArrays) -> Parameters:
        return {name: self._tensor(array) for name, array in arrays.items()}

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
            rows = functional.batch_norm(
                x.squeeze(0), *norms[layer], training, momentum, NORM_EPSILON
            )
            return rows.unsqueeze(0)

        x = normalised(self._encoded(parameters["table"], batch).unsqueeze(0), 0).to(self.dtype)
        x = dropout(x.expand(settings.members, -1, -1), training * settings.input_dropout)
        for layer, share in enumerate(settings.dropout):
            x = maxout(affine(x, *hidden[2 * layer : 2 * layer + 2]), settings.pieces)
            x = normalised(dropout(x, training * share), layer + 1)
        return torch.baddbmm(bias, x.float(), matrix) @ self._mixing + self._baseline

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
