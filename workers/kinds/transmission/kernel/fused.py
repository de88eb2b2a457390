"""The GPU's one kernel, in Triton: it counts by matrix products, and stores only sums.

It follows `pairs`. The rows are sorted by their cell of a prefix, and each state of each feature
has a lane of zeros and ones. Within a cell and a class, the product of two blocks of lanes is the
count for every pair of states. Several targets are stacked on the left block, so they share the
sort, the loads and the product. Counts stay in registers, and go at once through a table.

Products of zeros and ones are exact in float16, and so are their sums in float32, below 2²⁴. All
later sums are of integers, so no result depends on the order in which programs run.
"""

# pyright: reportMissingImports=false

import triton
import triton.language as tl

_IS_INTERPRETED = tl.constexpr(triton.knobs.runtime.interpret)
# These change with every unit, and must not each cause a compilation.
_VARYING = ["sums", "rows", "features", "cells", "classes", "targets", "places"]


@triton.jit
def _gather(pointers: tl.tensor) -> tl.tensor:
    """`tl.load`, which when compiled would first move the whole tile through shared memory."""
    if _IS_INTERPRETED:
        return tl.load(pointers)
    addresses = [pointers.to(tl.int64)]
    return tl.inline_asm_elementwise(
        "ld.global.nc.b32 $0, [$1];", "=r,l", addresses, tl.int32, is_pure=True, pack=1
    )


@triton.jit(do_not_specialize=_VARYING, do_not_specialize_on_alignment=_VARYING)
def sum_tiles(
    lanes: tl.tensor,  # rows × width, float16
    owners: tl.tensor,  # each lane's feature; `features` for padding
    labels: tl.tensor,  # rows × targets, each row's class
    sorted_rows: tl.tensor,  # prefixes × rows
    edges: tl.tensor,  # prefixes × (cells + 1), where each cell starts in `sorted_rows`
    tiles: tl.tensor,  # tiles × 5, as read below
    table: tl.tensor,  # what a count adds to its subset's sum
    sums: tl.tensor,  # targets × places
    width: int,
    rows: int,
    features: int,
    cells: int,
    classes: int,
    targets: int,
    places: int,
    STACK: tl.constexpr,
    LEFT: tl.constexpr,
    RIGHT: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    """One program takes `LEFT` × `RIGHT` lanes of one prefix, for `STACK` targets."""
    tile = tiles + 5 * tl.program_id(0)
    prefix, origin, first_feature = tl.load(tile), tl.load(tile + 1), tl.load(tile + 2)
    first_left = tl.multiple_of(tl.load(tile + 3).to(tl.int32), 8)
    first_right = tl.multiple_of(tl.load(tile + 4).to(tl.int32), 8)
    first_target = tl.program_id(1) * STACK
    left, right = first_left + tl.arange(0, LEFT), first_right + tl.arange(0, RIGHT)
    stack = tl.minimum(first_target + tl.arange(0, STACK), targets - 1)
    sorted_rows += prefix * rows
    edges += prefix * (cells + 1)

    total = tl.zeros((STACK * LEFT, RIGHT), tl.int32)
    for cell in range(cells):
        start, end = tl.load(edges + cell), tl.load(edges + cell + 1)
        for label in range(tl.where(start < end, classes, 0)):
            counts = tl.zeros((STACK * LEFT, RIGHT), tl.float32)
            for block in range(start, end, DEPTH):
                at = block + tl.arange(0, DEPTH)
                is_in_cell = at < end
                row = tl.load(sorted_rows + at, is_in_cell, 0)[:, None]
                is_in_class = is_in_cell[:, None] & (
                    tl.load(labels + row * targets + stack) == label
                )
                lefts = tl.load(lanes + row * width + left)
                stacked = is_in_class.to(tl.float16)[:, :, None] * lefts[:, None, :]
                stacked = tl.trans(tl.reshape(stacked, (DEPTH, STACK * LEFT)))
                counts = tl.dot(stacked, tl.load(lanes + row * width + right), counts)
            total += _gather(table + counts.to(tl.int32))

    down = tl.arange(0, STACK * LEFT)[:, None]
    target = first_target + down // LEFT
    one, other = tl.load(owners + first_left + down % LEFT), tl.load(owners + right)[None, :]
    # `origin` plus the rank of the pair among all pairs of features.
    wide = one.to(tl.int64)
    place = (origin + wide * (2 * features - wide - 3) // 2 - 1) + other
    is_subset = (first_feature <= one) & (one < other) & (other < features)
    is_wanted = is_subset & (target < targets) & (place >= 0) & (place < places)
    tl.atomic_add(sums + target * places + place.to(tl.int32), total, is_wanted, sem="relaxed")
