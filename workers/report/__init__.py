"""What a kind puts in its report. `page` gives all of them one look.

Every string is text and is escaped, in charts too, and a long one wraps. So a user's label needs no
care, and is never shortened.
"""

from ..kind import Block, Grid, Plot, Report, Section
from .charts import (
    BLUE,
    COLOURS,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    RED,
    Axis,
    ChartRow,
    LineChart,
    LinePanel,
    RowChart,
    Trace,
)

__all__ = [
    "BLUE",
    "COLOURS",
    "GREEN",
    "GREY",
    "ORANGE",
    "PURPLE",
    "RED",
    "Axis",
    "Block",
    "ChartRow",
    "Grid",
    "LineChart",
    "LinePanel",
    "Plot",
    "Report",
    "RowChart",
    "Section",
    "Trace",
]
