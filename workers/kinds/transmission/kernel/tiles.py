"""A tile of 4 × 32 integers that Numba keeps in vector registers, and the operations on it.

A tile holds 32-bit integers, halves (of 16 bits) or words. A word has a bit for each of 16 rows
where the processor counts the bits of halves in one step. Elsewhere it is a byte, which AVX2 and
Arm count fastest, and a tile of words takes a quarter of their few registers.

Everything is generic LLVM vector code, which LLVM splits to fit the processor, but for a short cut
in `common_bits` with AVX2. Arrays are contiguous and nothing checks their bounds. Offsets count
elements from an array's start, and `shift` is added to each. Arithmetic wraps.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from .vectors import (
    AVX2,
    BYTE,
    INT,
    SEGMENT,
    WIDE_BIT_COUNTS,
    call,
    cut,
    each,
    filled,
    join,
    pick,
    read,
    shuffle,
    splat,
    write,
)

HEIGHT = 4
WIDTH = 32
BYTE_WORDS = not WIDE_BIT_COUNTS
WORD_ROWS = 8 if BYTE_WORDS else 16
LEFT_WIDTH = WIDTH if BYTE_WORDS else HEIGHT
"""How many lanes lie side by side among the left words of `common_bits`."""
FIRST_ENTRIES = SEGMENT if BYTE_WORDS else 32
"""How many of a table's entries one instruction chooses among."""

_WORD = ir.IntType(WORD_ROWS)
TILE = ir.VectorType(INT, HEIGHT * WIDTH)
HALVES = ir.VectorType(ir.IntType(16), HEIGHT * WIDTH)
_WORDS = ir.VectorType(_WORD, HEIGHT * WIDTH)
_FLAGS = ir.VectorType(ir.IntType(1), HEIGHT * WIDTH)
_COMMON_NIBBLES = bytes(
    (byte >> at & nibble).bit_count()
    for byte in range(256)
    for at in (0, 4)
    for nibble in range(16)
)

Tile = Any


class _TileType(types.Type):
    def __init__(self, bits: int) -> None:
        super().__init__(f"Tile{bits}")
        self.bits = bits


tile_type, _halves, _words = _TileType(32), _TileType(16), _TileType(WORD_ROWS)


@register_model(_TileType)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        vector = ir.VectorType(ir.IntType(numba_type.bits), TILE.count)
        super().__init__(manager, numba_type, vector)


def operation(returns: Any = None) -> Callable[[Callable[..., Any]], Any]:
    """Make a Numba intrinsic of a function that takes an IR builder and LLVM values.

    By default it returns the type of its first argument.
    """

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
                result = emit(builder, *values)
                return context.get_dummy_value() if result is None else result

            return (returns or arguments[0])(types.StarArgTuple.from_types(arguments)), generate

        typer.__name__ = emit.__name__
        return intrinsic(typer)

    return decorate


def _rows(builder: Any, tile: Any) -> list[Any]:
    return cut(builder, tile, WIDTH)


def _places(builder: Any, array: Any, offsets: Any, shift: Any) -> list[Any]:
    array = builder.gep(array, [shift])
    return [builder.gep(array, [offset]) for offset in cgutils.unpack_tuple(builder, offsets)]


@operation(types.void)
def align_stack(builder: Any) -> None:
    """Make the tiles that the caller spills start on cache lines."""
    slot = cgutils.alloca_once(builder, INT)
    slot.align = 64
    builder.asm(ir.FunctionType(ir.VoidType(), [slot.type]), "", "r", [slot], side_effect=True)


@operation(tile_type)
def zeros(builder: Any) -> Tile:
    return TILE(None)


@operation(_words)
def zero_words(builder: Any) -> Tile:
    return _WORDS(None)


@operation(_halves)
def zero_halves(builder: Any) -> Tile:
    return HALVES(None)


@operation(tile_type)
def widen(builder: Any, words: Tile) -> Tile:
    return builder.zext(words, TILE)


@operation(_words)
def to_words(builder: Any, tile: Tile) -> Tile:
    return builder.trunc(tile, _WORDS)


@operation()
def plus(builder: Any, left: Tile, right: Tile) -> Tile:
    return builder.add(left, right)


@operation(tile_type)
def minus(builder: Any, left: Tile, right: Tile) -> Tile:
    return builder.sub(left, right)


@operation(types.void)
def store_lefts(builder: Any, array: Any, offset: Any, stride: Any, words: Tile) -> None:
    """Each word fills both halves of an integer, since AVX-512 spreads those as it loads them."""
    wide = builder.zext(words, TILE)
    for part in cut(builder, builder.or_(wide, builder.shl(wide, filled(wide, 16))), LEFT_WIDTH):
        write(builder, part, builder.gep(array, [offset]))
        offset = builder.add(offset, stride)


@operation(tile_type)
def load(builder: Any, array: Any, offset: Any) -> Tile:
    return read(builder, array, offset, TILE)


@operation(types.void)
def store(builder: Any, array: Any, offset: Any, tile: Tile) -> None:
    write(builder, tile, builder.gep(array, [offset]))


@operation(types.void)
def store_rows(builder: Any, array: Any, offsets: Any, shift: Any, tile: Tile) -> None:
    for place, row in zip(
        _places(builder, array, offsets, shift), _rows(builder, tile), strict=True
    ):
        write(builder, row, place)


@operation(types.void)
def add_rows(builder: Any, array: Any, offsets: Any, shift: Any, tile: Tile) -> None:
    """Add each row to what is at its offset; offsets may repeat."""
    for place, row in zip(
        _places(builder, array, offsets, shift), _rows(builder, tile), strict=True
    ):
        write(builder, builder.add(read(builder, place, INT(0), row.type), row), place)


@operation(_words)
def common_bits(builder: Any, array: Any, lefts: Any, down: Any, across: Any, word: Any) -> Tile:
    """Count the bits that each of the 4 lanes at `down` shares with each of the 32 at `across`."""
    right, shift = (builder.mul(word, word.type(width)) for width in (WIDTH, LEFT_WIDTH))
    row = read(builder, array, builder.add(across, right), ir.VectorType(_WORD, WIDTH))
    words = [builder.load(place) for place in _places(builder, lefts, down, shift)]
    if BYTE_WORDS and AVX2:
        return join(builder, [_common_nibbles(builder, row, word) for word in words])
    copies = WIDTH if BYTE_WORDS else WIDTH // 2
    spread = [builder.bitcast(splat(builder, word, copies), row.type) for word in words]
    both = [builder.and_(row, one) for one in spread]
    return join(builder, [each(builder, "ctpop", one) for one in both])


def _common_nibbles(builder: Any, row: Any, byte: Any) -> Any:
    """AVX2 counts bits by looking nibbles up, and a table for each `byte` saves half the steps."""
    table: Any = builder.module.globals.get("common_nibbles") or cgutils.global_constant(
        builder, "common_nibbles", cgutils.make_bytearray(_COMMON_NIBBLES)
    )
    table.align = 64
    place = builder.gep(table, [INT(0), builder.mul(builder.zext(byte, INT), INT(2 * SEGMENT))])
    nibbles = builder.and_(row, filled(row, 15)), builder.lshr(row, filled(row, 4))
    low, high = (pick(builder, place, SEGMENT * at, nibbles[at]) for at in range(2))
    return builder.add(low, high)


@operation(_words)
def spread_bits(builder: Any, tile: Tile, array: Any, offset: Any, bit: Any) -> Tile:
    """Deal the 128 bits at `offset` to the tile's elements, as their bit number `bit`."""
    value = splat(builder, builder.shl(_WORD(1), builder.trunc(bit, _WORD)), TILE.count)
    if not BYTE_WORDS:
        return builder.select(read(builder, array, offset, _FLAGS), builder.or_(tile, value), tile)
    # Without AVX-512's mask registers, LLVM would take a vector of bits apart one by one.
    packed = read(builder, array, offset, ir.VectorType(BYTE, TILE.count // 8))
    copies = shuffle(builder, packed, packed, [at // 8 for at in range(TILE.count)])
    own = _WORDS([1 << at % 8 for at in range(TILE.count)])
    flags = builder.icmp_unsigned("==", builder.and_(copies, own), own)
    return builder.or_(tile, builder.and_(builder.sext(flags, _WORDS), value))


@operation(types.void)
def prefetch(builder: Any, array: Any, offset: Any) -> None:
    place = builder.gep(array, [offset])
    call(builder, "llvm.prefetch.p0", ir.VoidType(), place, INT(0), INT(3), INT(1))
