"""Looking a tile of counts up in the screening tables.

Choosing among entries held in registers is many times faster than gathering them from memory, and
the narrower they are the more are chosen at once. So each table's first entries are rounded again,
to 16 bits. Their sums are kept in 16 bits too, until one more entry might not fit.
"""

import math
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from .bounds import EXPECTED, JOINT, SLOPE, RoundedTables
from .lanes import ROOM, Int32s, aligned_zeros
from .null import Integers
from .tiles import BYTE_WORDS, FIRST_ENTRIES, HALVES, TILE, Tile, operation, tile_type, widened
from .vectors import (
    INT,
    PICKS,
    SEGMENT,
    call,
    cut,
    each,
    filled,
    has_bits,
    join,
    pick,
    read,
    shuffle,
    splat,
)

NARROW_ENTRIES = 128
"""How many of a table's entries may be rounded to 16 bits."""
_PERMUTED = 32  # entries in one of AVX-512's registers
_SLACK = 0.3  # what the rounding of a subset's entries should come to, in null spreads
_COARSEST = 2.0**-5  # nats
_SUMMED_AT_LEAST = 32  # of the variance's entries, or the slope's, before room runs out


class LookUps(NamedTuple):
    """A row for each kind of sum."""

    wide: Int32s
    narrow: NDArray[np.uint16]
    """Laid out for `add_narrow`."""
    shifts: Int32s
    """How many low bits of a wide entry its narrow one lacks."""
    limit: int
    """Counts below this have narrow entries. It is at least `FIRST_ENTRIES`."""
    joint_most: Integers
    """The largest narrow JOINT entry for a count up to each of `NARROW_ENTRIES`."""
    size_most: Integers
    """The same over the other tables."""


def new_look_ups(rounded: RoundedTables, terms: float) -> LookUps:
    """`terms` is about how many entries above 0 make up one subset's sum."""
    # Errors grow with the number of terms, and the null spread only with its root.
    step = min(_COARSEST, _SLACK * math.sqrt(2 / max(terms, 1)))
    wanted = round(math.log2(step / rounded.unit))
    first = rounded.unwrapped[:, :NARROW_ENTRIES].clip(min=0)
    entries = np.zeros((SLOPE + 1, NARROW_ENTRIES), np.int64)
    shifts = np.zeros(SLOPE + 1, np.int32)
    for kind, table in enumerate(first):
        if kind <= EXPECTED:
            shift = max(wanted, int(table[:_PERMUTED].max() // ROOM).bit_length())
        else:
            shift = int(table.max() * _SUMMED_AT_LEAST // ROOM).bit_length()
        entries[kind, : len(table)], shifts[kind] = rounded.coarser(table, kind, shift), shift
    most = np.maximum.accumulate(entries, axis=1)
    limit = int((most <= ROOM).all(axis=0).sum())
    most[:, limit:] = most[:, limit - 1, None]
    narrow = aligned_zeros(len(entries), NARROW_ENTRIES, bits=16).view(np.uint16)
    narrow[:] = _laid_out(entries)
    return LookUps(rounded.tables, narrow, shifts, limit, most[JOINT], most[EXPECTED:].max(axis=0))


def _laid_out(entries: Integers) -> NDArray[np.uint16]:
    """For byte shuffles, each segment less the one before, as its low bytes and then its high."""
    if not BYTE_WORDS:
        return entries.astype(np.uint16)
    steps = np.diff(entries.reshape(len(entries), -1, SEGMENT), axis=1, prepend=0)
    planes = np.stack([steps, steps >> 8], axis=2).astype(np.uint8)
    return planes.reshape(len(entries), -1).view(np.uint16)


@operation(types.boolean)
def are_few(builder: Any, words: Tile) -> Any:
    """Whether every element is below `FIRST_ENTRIES`, as is to be expected."""
    flags = has_bits(builder, reduce(builder.or_, cut(builder, words, 32)), -FIRST_ENTRIES)
    few = builder.icmp_unsigned("==", builder.bitcast(flags, INT), INT(0))
    return call(builder, "llvm.expect.i1", few.type, few, few.type(1))


@operation(types.int64)
def highest_of(builder: Any, tile: Tile) -> Any:
    top, element = reduce(partial(each, builder, "umax"), cut(builder, tile, 32)), tile.type.element
    highest = call(builder, f"llvm.vector.reduce.umax.v32{element}", element, top)
    return builder.zext(highest, ir.IntType(64))


@operation()
def add_narrow(
    builder: Any, total: Tile, tables: Any, offset: Any, words: Tile, highest: Any
) -> Tile:
    """Add each element's entry in the narrow table at `offset`. None may exceed `highest`."""
    table = builder.gep(tables, [offset])
    if BYTE_WORDS:
        # An index below a segment turns negative and picks 0, so the segments' steps add up.
        found = cgutils.alloca_once_value(builder, _from_segment(builder, total, table, words))
        rest, stride = cgutils.alloca_once_value(builder, words), highest.type(SEGMENT)
        stop = builder.add(highest, highest.type(1))
        with cgutils.for_range_slice(builder, stride, stop, stride) as (start, _):
            indices = builder.sub(builder.load(rest), filled(words, SEGMENT))
            segment = builder.gep(table, [start])
            builder.store(_from_segment(builder, builder.load(found), segment, indices), found)
            builder.store(indices, rest)
        return builder.load(found)
    found, parts = cgutils.alloca_once(builder, HALVES), cut(builder, words, _PERMUTED)
    with builder.if_else(builder.icmp_signed("<", highest, highest.type(_PERMUTED))) as branches:
        for branch, length in zip(branches, (_PERMUTED, NARROW_ENTRIES), strict=True):
            with branch:
                entries = [_permute(builder, table, part, 0, length) for part in parts]
                builder.store(join(builder, entries), found)
    return builder.add(total, builder.load(found))


@operation(tile_type)
def widen_sums(builder: Any, total: Tile, shift: Any) -> Tile:
    """Put what `add_narrow` has summed on the scale of the wide tables."""
    if BYTE_WORDS:
        order = np.add.outer(np.arange(0, TILE.count, PICKS), np.concatenate(_unpacked()))
        total = shuffle(builder, total, total, np.argsort(order.ravel()).tolist())
    return builder.shl(widened(builder, total), splat(builder, shift, TILE.count))


@operation(tile_type)
def gather(builder: Any, tables: Any, offset: Any, tile: Tile) -> Tile:
    """Each element's entry in the wide table at `offset`."""
    entries, found = builder.gep(tables, [offset]), []
    every = ir.VectorType(ir.IntType(1), 16)([1] * 16)
    for part in cut(builder, tile, 16):
        places = builder.gep(entries, [part], source_etype=INT)
        places.type = ir.VectorType(entries.type, 16)  # llvmlite assumes one pointer
        name = "llvm.masked.gather.v16i32.v16p0"
        found.append(call(builder, name, part.type, places, INT(4), every, part.type(None)))
    return join(builder, found)


def _permute(builder: Any, entries: Any, part: Any, start: int, length: int) -> Any:
    """Look `part` up, modulo `length`, in the entries from `start`."""
    register, half = part.type, length // 2
    if length == register.count:
        whole = read(builder, entries, INT(start), register)
        return call(builder, "llvm.x86.avx512.permvar.hi.512", register, whole, part)
    if half == register.count:
        low, high = (read(builder, entries, INT(at), register) for at in (start, start + half))
        return call(builder, "llvm.x86.avx512.vpermi2var.hi.512", register, low, part, high)
    low, high = (_permute(builder, entries, part, at, half) for at in (start, start + half))
    return builder.select(has_bits(builder, part, half), high, low)


def _from_segment(builder: Any, total: Any, segment: Any, indices: Any) -> Any:
    found = []
    for part in cut(builder, indices, PICKS):
        low, high = (pick(builder, segment, at, part) for at in (0, SEGMENT // 2))
        for places in _unpacked():
            both = shuffle(builder, low, high, [at + side for at in places for side in (0, PICKS)])
            found.append(builder.bitcast(both, ir.VectorType(HALVES.element, len(places))))
    return builder.add(total, join(builder, found))


def _unpacked() -> list[list[int]]:
    """The bytes that one instruction pairs into halves: the first 8 of each 16, or the last 8."""
    return np.arange(PICKS).reshape(-1, 2, 8).swapaxes(0, 1).reshape(2, -1).tolist()
