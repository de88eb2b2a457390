"""What the people of neighbouring snapshots show. A roster has a code for each row's person."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from .cells import Cells, NumberCells

_MOST_IN_TWO_PARTS = 0.1  # of the smallest part's people, who may have moved that day
_SHORTEST_CUT = 5  # rows
_CUT_TO_USUAL = 2  # times the share who usually leave
_BY_CHANCE = 1e-6
_FEWEST_COMPARED = 20


def shares_people(rosters: Sequence[np.ndarray]) -> bool:
    people = [np.unique(roster[roster >= 0]) for roster in rosters]
    repeated = sum(map(len, people)) - len(np.unique(np.concatenate(people)))
    return repeated > _MOST_IN_TWO_PARTS * min(map(len, people))


def cut_short(rosters: Sequence[np.ndarray]) -> dict[int, int]:
    """By place, the rosters that lack a run of the one before, and that run's length.

    A report that lists its leavers together loses a run every time, which is then usual.
    """
    gone = [~np.isin(before[before >= 0], after) for before, after in pairwise(rosters)]
    shares = np.array([each.sum() / max(len(each), 1) for each in gone])
    found = {}
    for place, missing in enumerate(gone):
        edges = np.flatnonzero(np.diff(missing, prepend=False, append=False))
        run = int(np.diff(edges)[::2].max(initial=0))
        if run < _SHORTEST_CUT or run == len(missing):
            continue
        usual = np.median(np.delete(shares, place)) if len(gone) > 1 else 0
        elsewhere = max(missing.sum() - run, 1) / (len(missing) - run + 1)
        is_odd = len(missing) * elsewhere**run < _BY_CHANCE
        is_last = missing[-run:].all()  # There a cut is likelier, however short.
        if is_odd and (run > _CUT_TO_USUAL * usual * len(missing) or (is_last and _is_rare(gone))):
            found[place + 1] = run
    return found


def agreement(cells: Cells, rows: np.ndarray, others: np.ndarray) -> float:
    """Cohen's kappa between the values in these pairs of rows, where neither is blank."""
    known = ~cells.blank(rows) & ~cells.blank(others)
    if known.sum() < _FEWEST_COMPARED:
        return 0.0
    values = cells.values if isinstance(cells, NumberCells) else cells.codes
    labels, codes = np.unique(values[np.append(rows[known], others[known])], return_inverse=True)
    one, other = np.split(codes, 2)
    counts = [np.bincount(each, minlength=len(labels)) / len(each) for each in (one, other)]
    chance = counts[0] @ counts[1]
    return float(((one == other).mean() - chance) / (1 - chance)) if chance < 1 else 0.0


def _is_rare(gone: Sequence[np.ndarray]) -> bool:
    """Whether most rosters keep the last rows of the one before."""
    return sum(bool(each[-_SHORTEST_CUT:].all()) for each in gone) < len(gone) / 2
