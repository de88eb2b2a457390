"""Runs in sorted rows, and samples of rows."""

import numpy as np

LARGEST = 1e30


def starts_of_runs(*keys: np.ndarray) -> np.ndarray:
    """Marks each entry that differs from the one before in any key, and the first."""
    starts = np.arange(len(keys[0])) == 0
    for key in keys:
        starts[1:] |= key[1:] != key[:-1]
    return starts


def distinct_codes(codes: np.ndarray) -> np.ndarray:
    """As `np.unique`, which hashes whole numbers and takes ten times as long as this sort."""
    ordered = np.sort(codes)
    return ordered[starts_of_runs(ordered)]


def are_whole(values: np.ndarray) -> bool:
    """Ten times as quick as a remainder."""
    return bool((np.isfinite(values) & (np.floor(values) == values)).all())


def last_of_run(starts: np.ndarray) -> np.ndarray:
    """For each entry, the place of the last in its run."""
    return np.flatnonzero(np.append(starts[1:], True))[np.cumsum(starts) - 1]


def first_of_run(starts: np.ndarray) -> np.ndarray:
    return np.flatnonzero(starts)[np.cumsum(starts) - 1]


def golden_ratio_hash(people: np.ndarray) -> np.ndarray:
    """A number from 0 to 1 for each person's code, evenly spread whatever their pattern."""
    turns = people * (5**0.5 - 1) / 2
    return turns - np.floor(turns)


def subsample(rows: np.ndarray, limit: int, rng: np.random.Generator) -> np.ndarray:
    """A random choice of the rows, in their order."""
    return rows if len(rows) <= limit else np.sort(rng.choice(rows, limit, replace=False))


def unit_scaled(values: np.ndarray) -> np.ndarray:
    """Scaled by a power of two, which loses nothing, so that no square overflows."""
    return np.ldexp(values, -np.frexp(np.nanmax(np.abs(values), initial=0))[1])


def bounded(values: np.ndarray) -> np.ndarray:
    """Clipped to `LARGEST`, so that float32 holds them and their squares fit in a float64."""
    return values.clip(-LARGEST, LARGEST)
