"""Columns such as a name or a manager, which are copied to a list of people and never modelled."""

from collections.abc import Iterable

import numpy as np

from ...shared.table import Table


def carried_columns(
    table: Table, patterns: Iterable[str], rows: np.ndarray
) -> dict[str, list[str]]:
    """Each column's cells on these rows, as written. A list of ticked options stays one cell."""
    names = [
        name
        for pattern in patterns
        for name in ([table[pattern].name] if pattern in table else table.resolve([pattern]))
    ]
    return {name: table[name].written()[rows].tolist() for name in names}
