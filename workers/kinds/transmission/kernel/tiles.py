"""A tile of 4 × 32 integers that Numba keeps in vector registers, and the operations on it.

A tile holds 32-bit integers, halves (of 16 bits) or words. A word has a bit for each of 16 rows
where the processor counts the bits of halves in one step. Elsewhere it is a byte, which AVX2 and
Arm count fastest, and a tile of words takes a quarter of their few registers. Long groups are
counted in long words, which are two halves or still one byte.

Everything is generic LLVM vector code, which LLVM splits to fit the processor, but for a short cut
in counting with AVX2. Arrays are contiguous and nothing checks their bounds. Offsets count
elements from an array's start, and `shift` is added to each. Arithmetic wraps.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from .....shared.processor import AVX2, WIDE_BIT_COUNTS
from .vectors import (
    BYTE,
    INT,
    SEGMENT,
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
LONG_WORD = 1 if BYTE_WORDS else 2
"""How many words make a long word, which is what a long group is counted in."""
FIRST_ENTRIES = SEGMENT if BYTE_WORDS else 32
"""How many of a table's entries one instruction chooses among."""

_WORD = ir.IntType(WORD_ROWS)
TILE = ir.VectorType(INT, HEIGHT * WIDTH)
HALVES = ir.VectorType(ir.IntType(16), HEIGHT * WIDTH)
_LONG_WORD = ir.IntType(LONG_WORD * WORD_ROWS)
_WORDS = ir.VectorType(_WORD, HEIGHT * WIDTH)
_FLAGS = ir.VectorType(ir.IntType(1), HEIGHT * WIDTH)
# The place in the tile of each of `common_bits`' counts.
_PLACES = [
    at if BYTE_WORDS else (row & -2 | lane & 1) * WIDTH + (lane ^ row & 1)
    for at, (row, lane) in enumerate(product(range(HEIGHT), range(WIDTH)))
]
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
_long_words = _TileType(_LONG_WORD.width)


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


@operation(_long_words)
def zero_long_words(builder: Any) -> Tile:
    return ir.VectorType(_LONG_WORD, TILE.count)(None)


def widened(builder: Any, counts: Tile) -> Tile:
    """Words or halves in the order of `common_bits`, as integers in the tile's order."""
    order = sorted(range(TILE.count), key=_PLACES.__getitem__)
    return builder.zext(shuffle(builder, counts, counts, order), TILE)


@operation(tile_type)
def widen(builder: Any, counts: Tile) -> Tile:
    return counts if counts.type == TILE else widened(builder, counts)


@operation(_words)
def to_words(builder: Any, tile: Tile) -> Tile:
    words = builder.trunc(tile, _WORDS)
    return shuffle(builder, words, words, _PLACES)


@operation(tile_type)
def side_by_side(builder: Any, low: Tile, high: Tile) -> Tile:
    """Long words of two words each."""
    low, high = (builder.zext(words, TILE) for words in (low, high))
    return builder.or_(low, builder.shl(high, filled(high, WORD_ROWS)))


@operation()
def plus(builder: Any, left: Tile, right: Tile) -> Tile:
    return builder.add(left, right)


@operation(tile_type)
def minus(builder: Any, left: Tile, right: Tile) -> Tile:
    return builder.sub(left, right)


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
def common_bits(builder: Any, array: Any, down: Any, across: Any, shift: Any) -> Tile:
    """Count the bits that each of the 4 words from `down` shares with each of the 32 at `across`.

    AVX-512 spreads two halves as it loads them, but not one. So each pair meets the 32 as they are
    and with neighbours swapped, and the counts stay in that order until they are widened.
    """
    row = read(builder, array, builder.add(across, shift), ir.VectorType(_WORD, WIDTH))
    first = builder.gep(array, [builder.add(down, shift)])
    words = [read(builder, first, INT(at), _LONG_WORD) for at in range(0, HEIGHT, LONG_WORD)]
    if BYTE_WORDS:
        return _common_bits(builder, [row], words)
    swapped = shuffle(builder, row, row, [lane ^ 1 for lane in range(WIDTH)])
    return _common_bits(builder, [row, swapped], words)


@operation(_long_words)
def common_long_bits(builder: Any, array: Any, down: Any, across: Any, shift: Any) -> Tile:
    """The same for long words, of which `down` has 4 offsets. The counts are in order."""
    row = read(builder, array, builder.add(across, shift), ir.VectorType(_LONG_WORD, WIDTH))
    places = _places(builder, array, down, shift)
    return _common_bits(builder, [row], [read(builder, at, INT(0), _LONG_WORD) for at in places])


def _common_bits(builder: Any, rows: list[Any], long_words: list[Any]) -> Tile:
    found = []
    for word, row in product(long_words, rows):
        if BYTE_WORDS and AVX2:
            found.append(_common_nibbles(builder, row, word))
        else:
            copies = WIDTH * row.type.element.width // word.type.width
            spread = builder.bitcast(splat(builder, word, copies), row.type)
            found.append(each(builder, "ctpop", builder.and_(row, spread)))
    return join(builder, found)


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
