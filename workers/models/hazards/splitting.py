"""Grows one tree from histograms, best leaf first, reading each row once and not once a cell.

A node holds stretches: a row, and a run of its cells. Running sums over the cells give a stretch's
gradient in one subtraction. A sum is one integer, with the slope in its high half and the
curvature in its low half, so a bin takes one addition and no order of additions changes a tree.
"""

import numpy as np

from ....shared.kernels import kernel
from ....shared.prefetching import prefetch

# The fields of a node. `LEFT` is 0 in a leaf, and the right child comes straight after the left.
COLUMN, BIN, MISSING_LEFT, LEFT, SUM, _BEGIN, _END, _SLOT, _DEPTH = range(9)
FIELDS = 9
MISSING = 0  # a bin
HALF, LOW = 32, 2**32 - 1
MOST_DEPTH = 24
_AHEAD = 12  # stretches, since a deep node's lie far apart
_BLOCK = 2048  # values, which stay in the processor's cache

_PLAIN = {"_nrt": False, "nogil": True, "error_model": "numpy"}


@kernel(**_PLAIN)
def find_bins(values: np.ndarray, cuts: np.ndarray, bins: np.ndarray) -> None:
    """1 and the count of cuts below each value. Vectors count sooner than a search can halve."""
    for start in range(0, len(values), _BLOCK):
        own, found = values[start : start + _BLOCK], bins[start : start + _BLOCK]
        for place in range(len(own)):
            found[place] = own[place] == own[place]  # or else `MISSING`
        for cut in cuts:
            for place in range(len(own)):
                found[place] += cut < own[place]


@kernel(**_PLAIN)
def start_tree(
    firsts: np.ndarray,
    odds: np.ndarray,
    exits: np.ndarray,
    weights: np.ndarray,
    row_weights: np.ndarray,
    is_logistic: bool,
    running: np.ndarray,
    stretches: np.ndarray,
) -> int:
    """Sums the gradients of the rows that have a weight, lists those first, and counts them.

    Weights are in the integers' units. The likelihood is logistic, or else Poisson.
    """
    bagged, others, total = 0, len(row_weights), 0
    slopes = curvatures = 0.0  # Only their sums are rounded, or rare exits would be misjudged.
    for row in range(len(row_weights)):
        begin, end = firsts[row], firsts[row + 1]
        if row_weights[row] > 0:
            place = bagged
            bagged += 1
            running[begin] = total
            for cell in range(np.uint64(begin), np.uint64(end)):
                stay = 1 / (1 + odds[cell])
                weight, hazard = weights[cell] * row_weights[row], 1 - stay
                slopes += weight * (hazard - exits[cell])
                curvatures += weight * (hazard * stay if is_logistic else hazard)
                total = (np.int64(slopes) << HALF) + np.int64(curvatures)
                running[cell + np.uint64(1)] = total
        else:
            others -= 1
            place = others
        stretches[place, 0], stretches[place, 1], stretches[place, 2] = row, begin, end
    return bagged


@kernel(**_PLAIN)
def grow_tree(
    by_row: np.ndarray,
    by_column: np.ndarray,
    by_cell: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    steady: np.ndarray,
    varied: np.ndarray,
    runs: np.ndarray,
    credit: np.ndarray,
    row_weights: np.ndarray,
    running: np.ndarray,
    stretches: np.ndarray,
    rows: int,
    penalty: float,
    least: int,
    histograms: np.ndarray,
    nodes: np.ndarray,
    gains: np.ndarray,
) -> int:
    """Splits the first `rows` stretches until `nodes` is full or none gains. Counts the nodes.

    `columns` counts through `by_row`'s and on through `by_cell`'s, in order. `starts` has their
    places in a histogram, and `credit` the share of each one's gain that counts in each node. A
    leaf's curvature is `least` or more. `by_column` is `by_row` transposed.

    `steady` and `varied` share out the chosen columns of `by_row`, each as a column and its start.
    Rows with the same number in `runs` have the same bins in the steady ones.
    """
    count, new, free, parents_slot = 1, 0, rows, 0
    nodes[0, _BEGIN], nodes[0, _END], nodes[0, _SLOT], nodes[0, _DEPTH] = 0, rows, 0, 0
    smaller = 0
    while True:
        own = histograms[count // 2]
        listed = stretches[nodes[smaller, _BEGIN] : nodes[smaller, _END]]
        for place in range(starts[-1]):
            own[place] = 0
        _fill(
            own,
            by_row,
            by_cell,
            columns,
            starts,
            steady,
            varied,
            runs,
            row_weights,
            running,
            listed,
        )
        if new:  # The larger child has what is left of its parent's.
            rest = histograms[parents_slot]
            for place in range(starts[-1]):
                rest[place] -= own[place]
        for node in range(new, count):
            nodes[node, _SLOT] = count // 2 if node == smaller else parents_slot
            histogram = histograms[nodes[node, _SLOT]]
            gain = _best_split(
                histogram, columns, starts, credit[node], penalty, least, nodes[node]
            )
            gains[node] = gain if nodes[node, _DEPTH] < MOST_DEPTH else 0.0

        best = 0
        for node in range(count):
            if gains[node] > gains[best]:
                best = node
        parent = nodes[best]
        has_room = free + parent[_END] - parent[_BEGIN] <= len(stretches)
        if gains[best] <= 0 or count + 2 > len(nodes) or not has_room:
            return count
        lefts, rights = _divide(parent, by_column, by_cell, stretches, free)
        new, parents_slot = count, parent[_SLOT]
        parent[LEFT], gains[best] = new, 0.0
        nodes[new, _BEGIN], nodes[new, _END] = parent[_BEGIN], parent[_BEGIN] + lefts
        nodes[new + 1, _BEGIN], nodes[new + 1, _END] = free, free + rights
        nodes[new, _DEPTH] = nodes[new + 1, _DEPTH] = parent[_DEPTH] + 1
        smaller = new if lefts <= rights else new + 1
        count, free = count + 2, free + rights


@kernel(**_PLAIN)
def apply_tree(
    nodes: np.ndarray, factors: np.ndarray, stretches: np.ndarray, odds: np.ndarray
) -> None:
    """Multiplies each cell's odds by its leaf's factor."""
    for node in range(len(nodes)):
        if nodes[node, LEFT] == 0:
            factor = factors[node]
            for place in range(nodes[node, _BEGIN], nodes[node, _END]):
                for cell in range(np.uint64(stretches[place, 1]), np.uint64(stretches[place, 2])):
                    odds[cell] *= factor


@kernel(**_PLAIN, no_cpython_wrapper=True)
def _fill(
    histogram: np.ndarray,
    by_row: np.ndarray,
    by_cell: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    steady: np.ndarray,
    varied: np.ndarray,
    runs: np.ndarray,
    row_weights: np.ndarray,
    running: np.ndarray,
    stretches: np.ndarray,
) -> None:
    width, last, of_run = by_row.shape[1], len(stretches) - 1, 0
    for place in range(len(stretches)):
        row, begin, end = stretches[place, 0], stretches[place, 1], stretches[place, 2]
        if row_weights[row] == 0:  # Nor has any that follows.
            return
        ahead = min(place + _AHEAD, last)
        prefetch(by_row[stretches[ahead, 0]], 0)
        prefetch(running, stretches[ahead, 1])
        prefetch(running, stretches[ahead, 2])
        total = running[end] - running[begin]
        for each in range(len(varied)):
            histogram[varied[each, 1] + by_row[row, varied[each, 0]]] += total
        if len(steady):
            of_run += total
            following = stretches[min(place + 1, last), 0]
            if place == last or runs[following] != runs[row] or row_weights[following] == 0:
                for each in range(len(steady)):
                    histogram[steady[each, 1] + by_row[row, steady[each, 0]]] += of_run
                of_run = 0
        for each in range(len(steady) + len(varied), len(columns)):
            start, column = starts[each], np.uint64(columns[each] - width)
            for cell in range(np.uint64(begin), np.uint64(end)):
                own = running[cell + np.uint64(1)] - running[cell]
                histogram[start + by_cell[column, cell]] += own


@kernel(**_PLAIN, no_cpython_wrapper=True)
def _best_split(
    histogram: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    credit: np.ndarray,
    penalty: float,
    least: int,
    node: np.ndarray,
) -> float:
    """Writes it into `node`, and returns its gain."""
    total = 0
    for place in range(starts[0], starts[1]):
        total += histogram[place]
    node[SUM], node[LEFT] = total, 0
    found, unsplit = 0.0, float(total >> HALF) ** 2 / ((total & LOW) + penalty)
    if total & LOW < 2 * least:
        return 0.0
    for each in range(len(columns)):
        if credit[each] == 0:
            continue
        best = unsplit + found / credit[each]
        start, missing = np.uint64(starts[each]), histogram[starts[each] + MISSING]
        for missing_left in range(2 if missing else 1):
            left = missing if missing_left else 0
            for place in range(start + np.uint64(1), np.uint64(starts[each + 1])):
                left += histogram[place]
                right = total - left
                if left & LOW < least:
                    continue
                if right & LOW < least:
                    break
                low, high = (left & LOW) + penalty, (right & LOW) + penalty
                gain = float(left >> HALF) ** 2 * high + float(right >> HALF) ** 2 * low
                if gain > best * (low * high):
                    best = gain / (low * high) * (1 + 1e-12)  # The first of equals stands.
                    found = (best - unsplit) * credit[each]
                    node[COLUMN], node[BIN] = columns[each], place - start
                    # A value that was never missing here goes with the majority.
                    node[MISSING_LEFT] = missing_left > 0 if missing else low >= high
    return found


@kernel(**_PLAIN, no_cpython_wrapper=True)
def _divide(
    node: np.ndarray, by_column: np.ndarray, by_cell: np.ndarray, stretches: np.ndarray, free: int
) -> tuple[np.int64, np.int64]:
    """The left child's stretches take its parent's place, and the right's go from `free` on."""
    column, width = np.uint64(node[COLUMN]), np.uint64(len(by_column))
    # As unsigned, `MISSING` less 1 is past every bin.
    lowest = np.uint64(0 if node[MISSING_LEFT] else 1)
    reach = np.uint64(node[BIN]) - lowest
    left, right = np.uint64(node[_BEGIN]), np.uint64(free)
    for place in range(left, np.uint64(node[_END])):
        row, begin, end = stretches[place, 0], stretches[place, 1], stretches[place, 2]
        cut = np.uint64(begin)
        if column < width:
            cut += np.uint64(by_column[column, row] - lowest <= reach) * (end - begin)
        else:
            for cell in range(np.uint64(begin), np.uint64(end)):
                cut += np.uint64(by_cell[column - width, cell] - lowest <= reach)
        stretches[left, 0], stretches[left, 1], stretches[left, 2] = row, begin, cut
        stretches[right, 0], stretches[right, 1], stretches[right, 2] = row, cut, end
        left += np.uint64(cut > begin)
        right += np.uint64(cut < end)
    return np.int64(left) - node[_BEGIN], np.int64(right) - free
