"""A plan in whole people, for the page, that still adds up across and down."""

from typing import Any

import numpy as np
import pandas as pd

_SIGNS = {"hires": 1, "moves_in": 1, "moves_out": -1, "exits": -1, "closing": -1}
_FAR, _FROM_NOTHING = 3.0, 30.0  # the costs of passing a value's neighbours, and of leaving a 0


def whole_periods(total: pd.DataFrame) -> pd.DataFrame:
    """The whole firm's rows. Each closing is the nearest, and no rounding of hires piles up."""
    rows, opening, hired = [], round(total["opening"].iloc[0]), 0
    moves = np.diff(np.cumsum(total["moves_in"].to_numpy()).round(), prepend=0).astype(int)
    for closing, so_far, moved in zip(
        total["closing"].round(), total["hires"].cumsum(), moves, strict=True
    ):
        hires = int(max(round(so_far) - hired, closing - opening, 0))
        rows.append((opening, hires, moved, moved, int(opening + hires - closing), int(closing)))
        opening, hired = int(closing), hired + hires
    names = ["opening", *_SIGNS]
    return total.assign(**dict(zip(names, np.array(rows).T, strict=True)))


def whole_groups(groups: pd.DataFrame, total: pd.Series) -> pd.DataFrame:
    """Controlled rounding: the nearest whole numbers that keep each row's identity and `total`."""
    from scipy import sparse
    from scipy.optimize import Bounds, LinearConstraint, milp

    values = groups[list(_SIGNS)].to_numpy().round(6).ravel()
    floor, count = np.floor(values), len(groups)
    across = sparse.kron(sparse.eye_array(count), np.array([list(_SIGNS.values())]))
    down = sparse.kron(np.ones((1, count)), sparse.eye_array(len(_SIGNS)))
    sums = sparse.vstack([across, down])
    wanted: Any = (
        np.append(-groups["opening"].to_numpy(), [total[name] for name in _SIGNS]) - sums @ floor
    )
    # Each value is its floor, plus a step up, plus further steps up, less steps down.
    far = np.where(values > 0, _FAR, _FROM_NOTHING)
    most: Any = np.concatenate([np.ones(len(floor)), np.full(len(floor), np.inf), floor])
    found = milp(
        np.concatenate([np.where(values > 0, 1 - 2 * (values - floor), far), far, far]),
        constraints=LinearConstraint(sparse.hstack([sums, sums, -sums]), wanted, wanted),
        integrality=1,
        bounds=Bounds(0, most),
    )
    first, further, back = found.x.round().reshape(3, -1)
    whole = (floor + first + further - back).astype(np.int64).reshape(count, -1)
    return groups.assign(
        opening=groups["opening"].astype(np.int64), **dict(zip(_SIGNS, whole.T, strict=True))
    )


def with_sum(values: np.ndarray, total: float) -> np.ndarray:
    """Whole numbers near the values that add up to `total`, by the largest remainders."""
    whole = np.floor(values)
    short = int(total - whole.sum())
    whole += short // len(values)
    whole[np.argsort(whole - values, kind="stable")[: short % len(values)]] += 1
    return whole
