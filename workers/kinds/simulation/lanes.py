"""A Numba value of `WIDTH` float32 lanes, with the arithmetic that training needs.

It is a plain LLVM vector, which the compiler cuts to the registers of any processor. Every lane
gets the same IEEE operations in the same order, so its result cannot depend on its place or its
neighbours. Each operation also takes plain numbers, which stand for the same value in every lane.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from ....shared.processor import AVX512

WIDEST = 32  # a power of two, since LLVM pads other vectors
WIDTH = WIDEST if AVX512 else WIDEST // 2  # With more, AVX2 runs out of registers.

# tanh(x) is TANH_OUT * bend(TANH_IN * x), to within 2e-6. `_bend` says what the rest are.
TANH_IN, TANH_OUT = 0.13787512996922935, 1.6419360331183854
_A, _B, _C = 1.2382410215548822, 0.20727953714684985, 1.5757568575543681
_D, _E = -0.27836529187346865, 0.12195222596054385
# It stops short of ±1, so no gradient is zero and no move decays to a slow denormal.
_LIMIT = 7 * TANH_IN

_LINE = 64  # bytes in a cache line
_INT = ir.IntType(32)
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_LANES = _Lanes()


def zeros(*shape: int) -> np.ndarray:
    """An array of this shape of lanes, placed so that no load straddles two cache lines."""
    size = math.prod(shape) * WIDTH
    spare = np.zeros(size + _LINE // 4, np.float32)
    start = -spare.ctypes.data % _LINE // 4
    return spare[start : start + size].reshape(*shape, WIDTH)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(builder.bitcast(array.data, _VECTOR.as_pointer()), [arguments[1]])


def _load(_: Any, array: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _LANES(array, types.intp), emit


def _store(_: Any, array: Any, row: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.none(array, types.intp, _LANES), emit


def _prefetch(_: Any, array: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        fetch = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        for offset in range(0, 4 * WIDTH, _LINE):
            builder.call(fetch, [builder.gep(start, [_INT(offset)]), _INT(0), _INT(3), _INT(1)])

    return types.none(array, types.intp), emit


def _on_lanes(operands: tuple[Any, ...], operation: Callable[..., Any]) -> Any:
    """An intrinsic's signature and code for `operation(builder, *vectors)`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def spread(value: Any, kind: Any) -> Any:
            if kind == _LANES:
                return value
            number = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(_VECTOR(None), number, _INT(0))
            return builder.shuffle_vector(first, first, ir.VectorType(_INT, WIDTH)(None))

        return operation(builder, *map(spread, arguments, signature.args))

    return _LANES(*operands), emit


def _fused(builder: Any, *vectors: Any) -> Any:
    shape = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
    name = f"llvm.fmuladd.v{WIDTH}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), vectors)


def _bend(builder: Any, x: Any) -> Any:
    """The minimax fit of degree 7 over 6, as a continued fraction, which takes fewest products.

    With s = x² and r = (s + a) s + b, it is x (e + r / ((s + c) r + d - s)).
    """
    a, b, c, d, e = (_VECTOR([each] * WIDTH) for each in (_A, _B, _C, _D, _E))
    for side, limit in ((">", -_LIMIT), ("<", _LIMIT)):
        bound = _VECTOR([limit] * WIDTH)
        x = builder.select(builder.fcmp_ordered(side, x, bound), x, bound)
    s = builder.fmul(x, x)
    r = _fused(builder, builder.fadd(s, a), s, b)
    below = _fused(builder, builder.fadd(s, c), r, builder.fsub(d, s))
    return builder.fmul(x, builder.fadd(builder.fdiv(r, below), e))


def _less_square(builder: Any, a: Any, b: Any) -> Any:
    return _fused(builder, builder.fneg(b), b, a)


def _of_two(operation: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a, b: _on_lanes((a, b), operation))


# Rows count lanes from the start of an array that `zeros` made, whatever its shape.
load: Any = intrinsic(_load)  # (array, row)
store: Any = intrinsic(_store)  # (array, row, value)
prefetch: Any = intrinsic(_prefetch)  # (array, row)
# These are not operators, since Numba would compile a function for each use of one.
plus = _of_two(ir.IRBuilder.fadd)
minus = _of_two(ir.IRBuilder.fsub)
times = _of_two(ir.IRBuilder.fmul)
less_square = _of_two(_less_square)  # a - b * b
fma: Any = intrinsic(lambda _, a, b, c: _on_lanes((a, b, c), _fused))  # a * b + c
bend: Any = intrinsic(lambda _, x: _on_lanes((x,), _bend))
