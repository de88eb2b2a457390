"""A hint to the processor, for kernels that know what they will read next."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_READ, _KEEP_NEAR, _DATA = (ir.IntType(32)(flag) for flag in (0, 3, 1))


def _prefetch(_: Any, vector: Any, place: Any) -> Any:
    """Starts to bring `vector[place]` into the cache. No address makes it fail.

    A contiguous array of more dimensions counts as flat.
    """

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        start = context.make_array(vector)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(start, arguments[1:]), ir.IntType(8).as_pointer())
        given = [address, _READ, _KEEP_NEAR, _DATA]
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in given])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind), given)

    return types.void(vector, types.intp), generate


prefetch: Any = intrinsic(_prefetch)
