"""Columns such as a name or a manager, which are copied to a list of people and never modelled."""

from collections.abc import Iterable

import numpy as np

from ...shared.table import Table


def carried_columns(
    table: Table, patterns: Iterable[str], rows: np.ndarray
) -> dict[str, list[str]]:
    """Each column's text on these rows."""
    return {name: table[name].text()[rows].tolist() for name in table.resolve(patterns)}
