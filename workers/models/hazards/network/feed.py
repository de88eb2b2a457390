"""The examples as tensors. On the CPU they are the caller's own arrays; a GPU gets one copy."""

import warnings
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from .examples import Examples


@dataclass(frozen=True)
class Batch:
    codes: Tensor  # int32
    numbers: Tensor  # float32
    at_risk: Tensor  # rows x horizons, 0 or 1
    leaves: Tensor  # likewise
    offsets: Tensor | None


class Feed:
    def __init__(self, examples: Examples, spans: np.ndarray, horizons: int, device: str) -> None:
        # Torch has few operations on wide unsigned types, so codes travel as signed ones.
        size = examples.codes.itemsize
        self._code_bits = min(256**size, 2**31) - 1
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The given NumPy array is not writable")
            self._codes, self._numbers, self._spans = (
                torch.from_numpy(array).to(device)
                for array in (examples.codes.view(f"i{size}"), examples.numbers, spans)
            )
            offsets = examples.offsets
            self._offsets = None if offsets is None else torch.from_numpy(offsets).to(device)
        self._horizons = torch.arange(horizons, dtype=torch.int32, device=device)

    def take(self, rows: Tensor) -> Batch:
        first, end, leaves = self._spans.index_select(0, rows).split(1, dim=1)
        return Batch(
            codes=self._codes.index_select(0, rows).int().bitwise_and_(self._code_bits),
            numbers=self._numbers.index_select(0, rows).float(),
            at_risk=((first <= self._horizons) & (self._horizons < end)).float(),
            leaves=(self._horizons == leaves).float(),
            offsets=None if self._offsets is None else self._offsets.index_select(0, rows),
        )
