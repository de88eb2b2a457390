"""The units' summaries merged into one grid, from which any table can be cut."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from .design import FACTORS, STRATUM, WITHIN_FORM, Design
from .measures import Summary
from .moments import Moments, merge


class Estimates:
    def __init__(self, design: Design, summaries: Iterable[Summary]) -> None:
        """`summaries` are in the order of the design's units."""
        spec = design.spec
        self.design = design
        # Replication × form × size × (the network's, OLS's): how many cells were significant.
        self.wins = np.zeros((spec.replications, *design.shape("form", "sample_size"), 2), int)
        measures: dict[tuple[int, int], Moments] = {}
        groups: dict[tuple[int, int], Moments] = {}
        for unit, summary in zip(design.units(), summaries, strict=True):
            size = spec.sample_sizes.index(unit["size"])
            stratum = (unit["validity"], size)
            measures[stratum] = merge(measures.get(stratum), summary.measures)
            groups[stratum] = merge(groups.get(stratum), summary.groups)
            start = unit["start"] - spec.first_replication
            self.wins[start : start + len(summary.wins), :, size] += summary.wins
            self._names: list[str] = summary.names
        self._mean = self._grid([measures[key].estimate for key in sorted(measures)])
        self._variance = self._grid([measures[key].error_variance for key in sorted(measures)])
        self.group_rates = self._grid([groups[key].estimate for key in sorted(groups)])
        self.group_variances = self._grid([groups[key].error_variance for key in sorted(groups)])

    def table(self, by: Sequence[str], names: Sequence[str]) -> pd.DataFrame:
        """A row for each form and level of `by`, averaged over the other factors.

        Each name is a column, with its standard error beside it. One never measured is empty.
        """
        by = [factor for factor in FACTORS if factor == "form" or factor in by]
        return pd.DataFrame(self.key_columns(by) | self.columns(by, names))

    def columns(self, by: Sequence[str], names: Sequence[str]) -> dict[str, np.ndarray]:
        """The figures of `table`. Frames are slow to join, so larger ones are made from these."""
        levels = self.design.levels
        place = tuple(
            slice(-1, None) if name in WITHIN_FORM and name not in by else slice(len(levels[name]))
            for name in FACTORS
        )
        # Strata are drawn independently, so their errors' variances add.
        across = tuple(FACTORS.index(name) for name in STRATUM if name not in by)
        strata = math.prod(self._mean.shape[axis] for axis in across)
        columns, blank = {}, np.full(self._mean[place][..., 0].size // strata, np.nan)
        for name in names:
            mean = error = blank
            if name in self._names:
                index = (*place, self._names.index(name))
                mean = self._mean[index].mean(axis=across).ravel()
                error = np.sqrt(self._variance[index].sum(axis=across)).ravel() / strata
            columns |= {name: mean, f"{name}_se": error}
        return columns

    def keys(self, by: Sequence[str]) -> pd.DataFrame:
        return pd.DataFrame(self.key_columns(by))

    def key_columns(self, by: Sequence[str], repeats: int = 1) -> dict[str, np.ndarray]:
        """Each combination of these factors' levels, so many times in a row."""
        levels, shape = self.design.levels, (*self.design.shape(*by), repeats)
        places = np.indices(shape).reshape(len(shape), -1)
        return {name: np.take(levels[name], place) for name, place in zip(by, places, strict=False)}

    def _grid(self, by_stratum: list[np.ndarray]) -> np.ndarray:
        """With the axes in the order of `FACTORS`."""
        shape = (*self.design.shape(*STRATUM), *by_stratum[0].shape)
        return np.moveaxis(np.reshape(by_stratum, shape), len(STRATUM), 0)
