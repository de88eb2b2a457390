"""Cuts ordered values into bands that are as even as their ties allow: of greatest entropy."""

import numpy as np

_GRID = 256  # quantiles, at which cuts are sought among many values
_ROUGH_SAMPLE = 4000


def band_cuts(values: np.ndarray, bands: int, *, rough: bool = False) -> np.ndarray:
    """Under `bands` rising cuts, each halfway between two of a vector's values. NaN is skipped.

    `rough` is for tests of association over many columns: it takes a sample, and few quantiles.
    """
    if rough:
        values = values[:: len(values) // _ROUGH_SAMPLE + 1]
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    edges = entropy_edges(counts, bands, grid=bands if rough else _GRID)[1:-1]
    below, above = distinct[edges - 1], distinct[edges]
    halfway = below / 2 + above / 2
    return np.where(halfway < above, halfway, below)


def band_codes(values: np.ndarray, bands: int, *, rough: bool = False) -> np.ndarray:
    """Each value's band, rising from 0, and -1 for NaN."""
    codes = np.zeros(len(values), np.int16)
    for cut in band_cuts(values, bands, rough=rough):  # quicker than a binary search for so few
        codes += values > cut
    codes[np.isnan(values)] = -1
    return codes


def entropy_edges(counts: np.ndarray, bins: int, *, grid: int = _GRID) -> np.ndarray:
    """Cut a row of counts into at most `bins` runs of greatest entropy; run i is edges[i:i + 2].

    Found by dynamic programming. Among many counts, edges are sought only on either side of a
    `grid` of quantiles, which holds the cuts into equal parts.
    """
    if len(counts) <= bins:
        return np.arange(len(counts) + 1)
    below = np.concatenate([[0], np.cumsum(counts)])
    places = np.arange(len(below))
    if len(counts) > 2 * grid:
        quantiles = np.linspace(0, below[-1], bins * -(-grid // bins) + 1)
        after = np.searchsorted(below, quantiles)
        evenly = np.linspace(0, len(counts), bins + 1).astype(int)
        places = np.unique(np.concatenate([after, np.maximum(after - 1, 0), evenly]))
    size = (below[places][:, None] - below[places]).astype(float)  # of a run: its end x its start
    cost = np.where(size > 0, size * np.log(np.maximum(size, 1)), np.inf)
    best, steps, ends = cost[:, 0], [], np.arange(len(places))
    for _ in range(bins - 1):
        # Rounded, so that the last bit of a logarithm never settles a tie; the earlier cut wins.
        totals = (best + cost).round(6)
        steps.append(totals.argmin(axis=1))
        best = totals[ends, steps[-1]]
    path = [len(places) - 1]
    for step in reversed(steps):
        path.append(step[path[-1]])
    return places[[0, *reversed(path)]]
