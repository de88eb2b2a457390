"""From a table to spells and features."""

from ....shared.table import Table
from .panel import read_panel
from .spells import Layout, Records, Spells
from .tenure import read_dates, read_durations

__all__ = ["Layout", "Records", "Spells", "read_records"]


def read_records(table: Table, layout: Layout, *, settled: set[str]) -> Records:
    """`settled` are columns that the user has ruled on, and so are not taken for a status."""
    if layout.shape == "panel":
        return read_panel(table, layout, settled)
    return read_dates(table, layout) if layout.shape == "dates" else read_durations(table, layout)
