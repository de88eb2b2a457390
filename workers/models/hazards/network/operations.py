"""The operations that stock torch does slowly or unrepeatably, as a few whole-array kernels."""

import math
from functools import reduce
from typing import Any, cast

import torch
from torch import Tensor


def has_bfloat16(device: str) -> bool:
    """Whether the hardware multiplies bfloat16 itself. Emulated, it is slower than float32."""
    if device != "cpu":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if torch.backends.cpu.get_cpu_capability() != "AVX512":
        return False
    from llvmlite.binding import get_host_cpu_features

    return get_host_cpu_features().get("avx512bf16", False)


def dropout(x: Tensor, share: float) -> Tensor:
    """Dropout that draws one random byte for each value, eight to a word."""
    dropped = round(256 * share)
    if not dropped:
        return x
    words = torch.empty(math.ceil(x.numel() / 8), dtype=torch.int64, device=x.device)
    draws = words.random_(-(2**63), None).view(torch.uint8)[: x.numel()].view(x.shape)
    return x * draws.to(x.dtype).ge_(dropped).mul_(256 / (256 - dropped))


class _AffineInNumPy(torch.autograd.Function):
    """NumPy's float32 products are quicker on AMD processors than those of torch's MKL."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, matrix: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, matrix)
        return _product(x, matrix).add_(bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        (x, matrix), (gradient,) = ctx.saved_tensors, gradients
        of_x = _product(gradient, matrix.mT) if ctx.needs_input_grad[0] else None
        return of_x, _product(x.mT, gradient), gradient.sum(1, keepdim=True)


def _product(left: Tensor, right: Tensor) -> Tensor:
    return torch.from_numpy(left.detach().numpy() @ right.detach().numpy())


def affine(x: Tensor, matrix: Tensor, bias: Tensor) -> Tensor:
    """`x @ matrix + bias`, for each member."""
    if x.is_cpu and x.dtype == torch.float32:
        return cast(Tensor, _AffineInNumPy.apply(x, matrix, bias))
    return torch.baddbmm(bias, x, matrix)


class _LookUpInAnyOrder(torch.autograd.Function):
    """A GPU adds up each entry's gradients in no fixed order, which in floats changes the sum.

    So they are added as whole multiples of a unit far below float32's precision.
    """

    @staticmethod
    def forward(ctx: Any, table: Tensor, places: Tensor) -> Tensor:
        ctx.save_for_backward(places)
        ctx.entries = len(table)
        return table.index_select(0, places)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        (places,), gradient = ctx.saved_tensors, gradients[0].double()
        unit = gradient.abs().amax().clamp_(min=1e-200) * 2.0 ** (len(places).bit_length() - 62)
        sums = places.new_zeros(ctx.entries, dtype=torch.int64)
        sums.index_add_(0, places, (gradient / unit).round_().long())
        return (sums.double() * unit).float(), None


def look_up(table: Tensor, places: Tensor) -> Tensor:
    """`table[places]`, with a gradient that is the same on every run."""
    if table.is_cpu or not len(places):
        return table.index_select(0, places)
    return cast(Tensor, _LookUpInAnyOrder.apply(table, places))


class _Maxout(torch.autograd.Function):
    """`amax` over pieces, whose own backward pass goes slowly through a mask of booleans."""

    @staticmethod
    def forward(ctx: Any, pieces: Tensor) -> Tensor:
        largest = pieces.amax(-2)
        ctx.save_for_backward(pieces, largest)
        return largest

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        pieces, largest = ctx.saved_tensors
        won = torch.eq(pieces, largest.unsqueeze(-2), out=torch.empty_like(pieces))
        winners = reduce(torch.add, won.unbind(-2))
        return won.mul_((gradients[0] / winners).unsqueeze(-2))


def maxout(x: Tensor, pieces: int) -> Tensor:
    """The largest of `pieces` equal blocks of the last axis. Tied pieces share the gradient."""
    return cast(Tensor, _Maxout.apply(x.unflatten(-1, (pieces, -1))))
