"""The rule that finds a column which a panel no longer has, and so cannot serve a forecast."""

from dataclasses import dataclass

import numpy as np

from ...shared.table import Column
from ..people.findings import Finding, Role
from .spells import Histories

_HARDLY_ANY = 0.05  # of the highest share of a period's people who had a value
_FEWEST_DUE = 10  # people who would have one today, at the share of the periods that have it


@dataclass(frozen=True)
class Discontinuations:
    histories: Histories

    def discontinued(self, column: Column) -> Finding | None:
        """One that only the last period lacks is mended. One that comes and goes is seasonal."""
        histories, spells = self.histories, self.histories.spells
        if histories.layout.shape != "panel":
            return None
        has_value = ~column.missing
        today = has_value[spells.row[spells.current]]
        if not today.size or today.mean() > _HARDLY_ANY:
            return None
        periods, code, sizes = np.unique(spells.origin, return_inverse=True, return_counts=True)
        shares = np.bincount(code, has_value[spells.row]) / sizes
        having = np.flatnonzero(shares > _HARDLY_ANY * shares.max())
        if not having.size or shares[having].mean() * len(today) < _FEWEST_DUE:
            return None
        lacking = len(periods) - 1 - having[-1]
        if lacking <= 1 or lacking < np.diff(having).max(initial=0):
            return None
        last = histories.calendar[int(periods[having[-1]])]
        return Finding(
            Role.UNUSABLE, "today's people lack it; it stops after {last}", {"last": last}
        )
