"""Trains any network in torch, on a CPU or a GPU."""

import numpy as np
import torch

from .examples import Examples
from .feed import Feed
from .layout import FlatArrays, ParameterLayout
from .model import MaxoutNetwork, as_array, survival_loss
from .stepper import Stepper


class TorchLearner:
    def __init__(
        self, layout: ParameterLayout, examples: Examples, spans: np.ndarray, device: str
    ) -> None:
        self._model, self._device = MaxoutNetwork(layout, device), device
        self._feed = Feed(examples, spans, len(layout.baseline), device)

    def settled(self, start: FlatArrays, rows: np.ndarray, seed: int) -> FlatArrays:
        parameters, batch = self._model.tensors(start), self._feed.take(self._rows(rows))
        torch.manual_seed(seed)
        self._model.logits(parameters, batch, training=True, momentum=1.0)
        return {name: as_array(tensor) for name, tensor in parameters.items()}

    def begin(self, start: FlatArrays, *, batch: int, frozen: bool) -> None:
        tensors = self._model.tensors(start)
        self._stepper = Stepper(self._model, self._feed, tensors, batch=batch, frozen=frozen)

    def steps(self, batches: np.ndarray, seed: int) -> None:
        torch.manual_seed(seed)
        for rows in self._rows(batches):
            self._stepper.step(rows)

    def take_loss(self) -> float:
        loss = self._stepper.loss.item()
        self._stepper.loss.zero_()
        return loss

    def average(self) -> FlatArrays:
        return {name: as_array(tensor) for name, tensor in self._stepper.average.items()}

    def validation_loss(self, rows: np.ndarray) -> float:
        total = torch.zeros((), dtype=torch.float64, device=self._device)
        for some in self._rows(rows).split(1024 if self._device == "cpu" else 32_768):
            batch = self._feed.take(some)
            logits = self._model.logits(self._stepper.average, batch, training=False)
            total += survival_loss(logits.mean(0), batch)
        return total.item() / len(rows)

    def state(self) -> FlatArrays:
        return self._stepper.state()

    def restore(self, state: FlatArrays) -> None:
        self._stepper.restore(state)

    def _rows(self, rows: np.ndarray) -> torch.Tensor:
        return torch.tensor(rows, dtype=torch.int64, device=self._device)
