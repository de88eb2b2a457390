"""The LLVM vector code that tiles are made of."""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from .....shared.processor import AVX2

SEGMENT = 16
"""How many bytes `pick` chooses among."""
PICKS = 32 if AVX2 else 16
"""How many it chooses at once."""

BYTE, INT = ir.IntType(8), ir.IntType(32)


def call(builder: Any, name: str, returns: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def each(builder: Any, name: str, *vectors: Any) -> Any:
    """Apply one of LLVM's element-wise intrinsics."""
    kind = vectors[0].type
    return call(builder, f"llvm.{name}.v{kind.count}{kind.element}", kind, *vectors)


def read(builder: Any, array: Any, offset: Any, kind: Any) -> Any:
    return builder.load(builder.bitcast(builder.gep(array, [offset]), kind.as_pointer()), align=1)


def write(builder: Any, value: Any, place: Any) -> None:
    builder.store(value, builder.bitcast(place, value.type.as_pointer()), align=4)


def shuffle(builder: Any, first: Any, second: Any, picks: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(INT, len(picks))(list(picks)))


def splat(builder: Any, value: Any, count: int) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, 1)(None), value, INT(0))
    return shuffle(builder, one, one, [0] * count)


def filled(like: Any, value: int) -> Any:
    return like.type([value] * like.type.count)


def join(builder: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        both = range(2 * parts[0].type.count)
        parts = [shuffle(builder, *parts[at : at + 2], both) for at in range(0, len(parts), 2)]
    return parts[0]


def cut(builder: Any, whole: Any, count: int) -> list[Any]:
    starts = range(0, whole.type.count, count)
    return [shuffle(builder, whole, whole, range(at, at + count)) for at in starts]


def has_bits(builder: Any, part: Any, bits: int) -> Any:
    return builder.icmp_unsigned("!=", builder.and_(part, filled(part, bits)), part.type(None))


def pick(builder: Any, array: Any, offset: int, indices: Any) -> Any:
    """Look each index up, modulo 16, in the bytes at `offset`; an index from 128 up gives 0."""
    segment = read(builder, array, INT(offset), ir.VectorType(BYTE, SEGMENT))
    if builder.module.triple.startswith(("aarch64", "arm64")):
        marked = builder.and_(indices, filled(indices, 128 + SEGMENT - 1))
        return call(builder, "llvm.aarch64.neon.tbl1.v16i8", indices.type, segment, marked)
    if AVX2:
        twice = join(builder, [segment, segment])
        return call(builder, "llvm.x86.avx2.pshuf.b", indices.type, twice, indices)
    picked, within = segment, builder.and_(indices, filled(indices, SEGMENT - 1))
    for place in map(INT, range(SEGMENT)):
        byte = builder.extract_element(segment, builder.extract_element(within, place))
        picked = builder.insert_element(picked, byte, place)
    return builder.select(has_bits(builder, indices, -128), indices.type(None), picked)
