"""Fisher's exact test of two proportions."""

import numpy as np
from scipy.special import gammaln

_TIED = 1e-7  # tables whose log chances differ by less are equally likely, but for rounding


def fisher_exact(hits: int, size: int, other_hits: int, other_size: int) -> float:
    """The two-sided p: the chance, given both margins, of a table no likelier than this one."""
    total = hits + other_hits
    possible = np.arange(max(0, total - other_size), min(size, total) + 1)
    cells = [possible, size - possible, total - possible, other_size - total + possible]
    logs = -gammaln(np.array(cells) + 1).sum(axis=0)
    chances = np.exp(logs - logs.max())
    is_as_extreme = logs <= logs[hits - possible[0]] + _TIED
    return float(chances[is_as_extreme].sum() / chances.sum())
