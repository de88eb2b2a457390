"""A report as one HTML file that works offline."""

import numbers
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from . import Grid, Plot, Report
from .plots import to_svg


def render(report: Report, summary: dict[str, Any]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["plot"] = lambda block: isinstance(block, Plot)
    environment.filters.update(svg=to_svg, columns=_columns, rows=_rows)
    return environment.get_template("page.html").render(report=report, summary=summary)


def _columns(grid: Grid) -> list[tuple[str, bool]]:
    """Each column's name, and whether it holds numbers."""
    types = pd.api.types
    return [
        (str(name), types.is_numeric_dtype(dtype) and not types.is_bool_dtype(dtype))
        for name, dtype in grid.frame.dtypes.items()
    ]


def _rows(grid: Grid) -> list[list[str]]:
    formats = [grid.formats.get(name) for name in grid.frame.columns]
    return [
        [_show(value, form) for value, form in zip(row, formats, strict=True)]
        for row in grid.frame.itertuples(index=False, name=None)
    ]


def _show(value: Any, form: str | None) -> str:
    if pd.isna(value):
        return ""
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if not isinstance(value, numbers.Real):
        return str(value)
    is_round = isinstance(value, numbers.Integral) or abs(float(value)) >= 1000
    return format(value, form or (",.0f" if is_round else ".3g"))
