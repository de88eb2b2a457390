"""A tile of 4 × 32 integers that Numba keeps in vector registers, and the operations on it.

Everything is generic LLVM vector code, which LLVM splits to fit the processor, but for short cuts
in `look_up` on x86. Arrays are contiguous int32 and nothing checks their bounds. Offsets count
elements from an array's start, and `shift` is added to each. Arithmetic wraps.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

HEIGHT = 4
WIDTH = 32
SHORTEST_TABLE = 128
"""`look_up` may read this many entries, whatever the indices."""

# Permuting a table that fits in registers is many times faster than a gather. By processor flag:
# the integers in a register, and the table lengths to try.
_PERMUTES = {"+avx512f": (16, (32, SHORTEST_TABLE)), "+avx2": (8, (8, 32))}

_INT = ir.IntType(32)
_ROW = ir.VectorType(_INT, WIDTH)
_TILE = ir.VectorType(_INT, HEIGHT * WIDTH)
_FLAGS = ir.VectorType(ir.IntType(1), HEIGHT * WIDTH)

Tile = Any


class _TileType(types.Type):
    pass


_tile = _TileType("Tile")


@register_model(_TileType)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _TILE)


def _operation(returns: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a Numba intrinsic of a function that takes an IR builder and LLVM values."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def typer(_: Any, *arguments: Any) -> Any:
            def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
                values = [
                    context.make_array(kind)(context, builder, value).data
                    if isinstance(kind, types.Array)
                    else value
                    for kind, value in zip(
                        signature.args[0], cgutils.unpack_tuple(builder, packed[0]), strict=True
                    )
                ]
                builder.cpu_features = context.codegen().magic_tuple()[2]
                result = emit(builder, *values)
                return context.get_dummy_value() if result is None else result

            return returns(types.StarArgTuple.from_types(arguments)), generate

        typer.__name__ = emit.__name__
        return intrinsic(typer)

    return decorate


def _call(builder: Any, name: str, returns: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _shuffle(builder: Any, first: Any, second: Any, picks: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT, len(picks))(list(picks)))


def _splat(builder: Any, value: Any, count: int) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, 1)(None), value, _INT(0))
    return _shuffle(builder, one, one, [0] * count)


def _join(builder: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        both = range(2 * parts[0].type.count)
        parts = [_shuffle(builder, *parts[at : at + 2], both) for at in range(0, len(parts), 2)]
    return parts[0]


def _cut(builder: Any, tile: Any, count: int) -> list[Any]:
    return [
        _shuffle(builder, tile, tile, range(at, at + count)) for at in range(0, _TILE.count, count)
    ]


def _rows(builder: Any, tile: Any) -> list[Any]:
    return _cut(builder, tile, WIDTH)


def _places(builder: Any, array: Any, offsets: Any, shift: Any) -> list[Any]:
    array = builder.gep(array, [shift])
    return [builder.gep(array, [offset]) for offset in cgutils.unpack_tuple(builder, offsets)]


def _store(builder: Any, value: Any, place: Any) -> None:
    builder.store(value, builder.bitcast(place, value.type.as_pointer()), align=4)


def _load(builder: Any, array: Any, offset: Any, kind: Any) -> Any:
    return builder.load(builder.bitcast(builder.gep(array, [offset]), kind.as_pointer()), align=4)


@_operation(types.void)
def align_stack(builder: Any) -> None:
    """Make the tiles that the caller spills start on cache lines."""
    slot = cgutils.alloca_once(builder, _INT)
    slot.align = 64
    builder.asm(ir.FunctionType(ir.VoidType(), [slot.type]), "", "r", [slot], side_effect=True)


@_operation(_tile)
def zeros(builder: Any) -> Tile:
    return _TILE(None)


@_operation(_tile)
def plus(builder: Any, left: Tile, right: Tile) -> Tile:
    return builder.add(left, right)


@_operation(_tile)
def minus(builder: Any, left: Tile, right: Tile) -> Tile:
    return builder.sub(left, right)


@_operation(_tile)
def load(builder: Any, array: Any, offset: Any) -> Tile:
    return _load(builder, array, offset, _TILE)


@_operation(types.void)
def store_rows(builder: Any, array: Any, offsets: Any, shift: Any, tile: Tile) -> None:
    for place, row in zip(
        _places(builder, array, offsets, shift), _rows(builder, tile), strict=True
    ):
        _store(builder, row, place)


@_operation(types.void)
def add_rows(builder: Any, array: Any, offsets: Any, shift: Any, tile: Tile) -> None:
    """Add each row to what is at its offset; offsets may repeat."""
    for place, row in zip(
        _places(builder, array, offsets, shift), _rows(builder, tile), strict=True
    ):
        _store(builder, builder.add(_load(builder, place, _INT(0), _ROW), row), place)


@_operation(_tile)
def common_bits(builder: Any, array: Any, down: Any, across: Any, shift: Any) -> Tile:
    """Count the bits that each of the 4 words at `down` shares with each of the 32 at `across`."""
    row = _load(builder, array, builder.add(across, shift), _ROW)
    words = [builder.load(place) for place in _places(builder, array, down, shift)]
    both = [builder.and_(row, _splat(builder, word, WIDTH)) for word in words]
    return _join(builder, [_call(builder, f"llvm.ctpop.v{WIDTH}i32", _ROW, one) for one in both])


@_operation(_tile)
def spread_bits(builder: Any, tile: Tile, array: Any, offset: Any, bit: Any) -> Tile:
    """Deal the 128 bits at `offset` to the tile's elements, as their bit number `bit`."""
    value = _splat(builder, builder.shl(_INT(1), builder.trunc(bit, _INT)), _TILE.count)
    return builder.select(_load(builder, array, offset, _FLAGS), builder.or_(tile, value), tile)


@_operation(types.void)
def prefetch(builder: Any, array: Any, offset: Any) -> None:
    place = builder.gep(array, [offset])
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), place, _INT(0), _INT(3), _INT(1))


@_operation(_tile)
def look_up(builder: Any, table: Any, offset: Any, tile: Tile, largest: Any) -> Tile:
    """Replace each element by its entry in the table at `offset`. None may exceed `largest`."""
    table = builder.gep(table, [offset])
    result, done = cgutils.alloca_once(builder, _TILE), builder.append_basic_block()

    def finish(parts: Iterable[Any]) -> None:
        builder.store(_join(builder, list(parts)), result)
        builder.branch(done)

    width, lengths = next(
        (way for flag, way in _PERMUTES.items() if flag in builder.cpu_features), (16, ())
    )
    parts = _cut(builder, tile, width)
    for length in lengths:
        fits, unknown, longer = (builder.append_basic_block() for _ in range(3))
        builder.cbranch(builder.icmp_signed("<", largest, largest.type(length)), fits, unknown)
        builder.position_at_end(unknown)
        builder.cbranch(_all_below(builder, parts, length), fits, longer)
        builder.position_at_end(fits)
        finish(_permute(builder, table, part, 0, length) for part in parts)
        builder.position_at_end(longer)
    finish(_gather(builder, table, part) for part in _cut(builder, tile, 16))
    builder.position_at_end(done)
    return builder.load(result)


def _has_bits(builder: Any, part: Any, bits: int) -> Any:
    masked = builder.and_(part, _splat(builder, _INT(bits), part.type.count))
    return builder.icmp_unsigned("!=", masked, part.type(None))


def _all_below(builder: Any, parts: list[Any], power_of_two: int) -> Any:
    flags = _has_bits(builder, reduce(builder.or_, parts), -power_of_two)
    packed = ir.IntType(flags.type.count)
    return builder.icmp_unsigned("==", builder.bitcast(flags, packed), packed(0))


def _permute(builder: Any, table: Any, part: Any, start: int, length: int) -> Any:
    """Look `part` up, modulo `length`, in the entries from `start`."""
    register, half = part.type, length // 2
    if length == register.count == 8:
        entries = _load(builder, table, _INT(start), register)
        return _call(builder, "llvm.x86.avx2.permd", register, entries, part)
    if half == register.count == 16:
        low, high = (_load(builder, table, _INT(at), register) for at in (start, start + half))
        return _call(builder, "llvm.x86.avx512.vpermi2var.d.512", register, low, part, high)
    low, high = (_permute(builder, table, part, at, half) for at in (start, start + half))
    return builder.select(_has_bits(builder, part, half), high, low)


def _gather(builder: Any, table: Any, part: Any) -> Any:
    places = builder.gep(table, [part], source_etype=_INT)
    places.type = ir.VectorType(table.type, 16)  # llvmlite assumes one pointer
    every = ir.VectorType(ir.IntType(1), 16)([1] * 16)
    name = "llvm.masked.gather.v16i32.v16p0"
    return _call(builder, name, part.type, places, _INT(4), every, part.type(None))
