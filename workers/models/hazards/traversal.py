"""Trees as flat arrays, summed for all intervals in one walk."""

from typing import Any

import numpy as np

from ....shared.kernels import kernel
from .sample import Ageing

# In place of a node's feature. Counting down from AGED come the ageing numbers, as attained.
LEAF, INTERVAL, AGED = -1, -2, -3
_MOST_WAITING = 80  # nodes: one for each level of a tree, and three for each halving of a range
_BLOCK = 1024  # rows
_NONE = np.uint64(0)  # Numba checks a signed index for a count from the end, at every use.


def flatten(trees: list[dict[str, Any]], *, interval_feature: int) -> dict[str, np.ndarray]:
    """From LightGBM's `dump_model`. A node's right child comes straight after its left.

    Any features after the interval are ageing numbers.
    """
    nodes = [tree["tree_structure"] for tree in trees]
    feature, value, left, missing_left = [], [], [], []
    for node in nodes:  # which grows as it goes
        if "leaf_value" in node:
            feature.append(LEAF)
            value.append(node["leaf_value"])
            left.append(0)
            missing_left.append(False)
            continue
        children = [node["left_child"], node["right_child"]]
        sizes = [child.get("internal_count", child.get("leaf_count")) for child in children]
        split = node["split_feature"]
        is_timed = 0 <= interval_feature <= split
        feature.append(INTERVAL - (split - interval_feature) if is_timed else split)
        value.append(node["threshold"])
        left.append(len(nodes))
        # A value that was never missing in training goes with the majority.
        was_missing = node["missing_type"] == "NaN"
        missing_left.append(node["default_left"] if was_missing else sizes[0] >= sizes[1])
        nodes += children
    return {
        "feature": np.array(feature, np.int32),
        "value": np.array(value, np.float64),
        "left": np.array(left, np.int32),
        "missing_left": np.array(missing_left, bool),
    }


def tree_sums(
    nodes: dict[str, np.ndarray],
    trees: int,
    x: np.ndarray,
    intervals: int,
    ageing: Ageing | None = None,
) -> np.ndarray:
    """Rows x intervals: the sum of the leaves that each row reaches in each interval."""
    steps = np.zeros((len(x), intervals + 1))
    # Copies, so that stored and fresh arrays share one compiled function.
    arrays = {name: array.copy() for name, array in nodes.items()}
    ageing = ageing or Ageing(np.zeros(0), np.zeros((0, intervals)))
    arrays["aged"] = np.array(ageing.columns, np.int32)
    arrays["gains"] = np.array(ageing.gains, np.float32, order="C")
    arrays["order"] = np.empty((_MOST_WAITING, _BLOCK), np.uint32)  # each waiting node's rows
    arrays["waiting"] = np.empty((_MOST_WAITING, 4), np.int64)  # its node, count and range
    _walk(**arrays, trees=trees, x=np.require(x, np.float32, ["C", "W"]), steps=steps)
    return np.cumsum(steps[:, :-1], axis=1)


@kernel(_nrt=False, nogil=True)
def _walk(
    feature: np.ndarray,
    value: np.ndarray,
    left: np.ndarray,
    missing_left: np.ndarray,
    aged: np.ndarray,
    gains: np.ndarray,
    order: np.ndarray,
    waiting: np.ndarray,
    trees: int,
    x: np.ndarray,
    steps: np.ndarray,
) -> None:
    """A block of rows goes down a tree together, which leaves no branch to mispredict.

    A split on a feature divides the rows, and a split on the interval the range of intervals. A
    leaf adds its value to `steps` where its range begins, and takes it off where the range ends.
    Rows that age past a split within the range come back to it for each half of the range.
    """
    for start in range(0, len(x), _BLOCK):
        size = _BLOCK if start + _BLOCK < len(x) else len(x) - start
        for tree in range(trees):
            for place in range(size):
                order[0, place] = start + place
            waiting[0, 0], waiting[0, 1] = tree, size
            waiting[0, 2], waiting[0, 3] = 0, steps.shape[1] - 1
            top = 0
            while top >= 0:
                node, count = waiting[top, 0], np.uint64(waiting[top, 1])
                begin, end = waiting[top, 2], waiting[top, 3]
                split, threshold, blanks_left = feature[node], value[node], missing_left[node]
                if split == LEAF or count == 0 or begin == end:
                    for place in range(count if split == LEAF else _NONE):
                        row = order[top, place]
                        steps[row, np.uint64(begin)] += threshold
                        steps[row, np.uint64(end)] -= threshold
                    top -= 1
                    continue
                lefts, rights, passing, left_end, right_begin = _NONE, _NONE, _NONE, end, begin
                if split == INTERVAL:
                    cut = np.int64(threshold) + 1
                    left_end = right_begin = begin if cut < begin else end if cut > end else cut
                    lefts = rights = count
                    for place in range(count):
                        order[top + 1, place] = order[top, place]
                elif split <= AGED:
                    column = np.uint64(aged[AGED - split])
                    first, last = gains[AGED - split, begin], gains[AGED - split, end - 1]
                    for place in range(count):
                        row = order[top, place]
                        cell = x[row, column]
                        is_missing_left = blanks_left & (cell != cell)
                        starts_left = (cell + first <= threshold) | is_missing_left
                        ends_left = (cell + last <= threshold) | is_missing_left
                        order[top, lefts] = order[top + 1, rights] = row
                        order[top + 2, passing] = order[top + 3, passing] = row
                        lefts += np.uint64(starts_left & ends_left)
                        rights += np.uint64(not (starts_left | ends_left))
                        passing += np.uint64(starts_left != ends_left)
                else:
                    for place in range(count):
                        row = order[top, place]
                        cell = x[row, np.uint64(split)]
                        goes_left = not cell > threshold if blanks_left else cell <= threshold
                        order[top, lefts] = order[top + 1, place - lefts] = row
                        lefts += np.uint64(goes_left)
                    rights = count - lefts
                waiting[top, 0], waiting[top, 1], waiting[top, 3] = left[node], lefts, left_end
                top += 1
                waiting[top, 0], waiting[top, 1] = left[node] + 1, rights
                waiting[top, 2], waiting[top, 3] = right_begin, end
                if passing:
                    middle = (begin + end) // 2
                    for half_begin, half_end in ((begin, middle), (middle, end)):
                        top += 1
                        waiting[top, 0], waiting[top, 1] = node, passing
                        waiting[top, 2], waiting[top, 3] = half_begin, half_end
