"""A report as one HTML file, with no script, that works offline, on a phone and on paper."""

from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from ...shared.specs.base import Spec
from ...shared.specs.mentions import labels_of, with_labels
from ...shared.text import in_words
from . import Block, Grid, LineChart, Plot, Report, RowChart
from .drawing import draw_lines, draw_rows
from .grids import LaidGrid, lay_out
from .options import NamedOptions
from .sources import data_name, other_inputs, without_folders

_RUNNING_HEAD = 90  # characters

# Compiled on import, which a worker does while it waits for its first unit.
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_PAGE, _STYLE, _BLOCKS = map(_TEMPLATES.get_template, ["page.html", "style.html", "blocks.html"])


def render(report: Report, summary: dict[str, Any], spec: type[Spec] = Spec) -> str:
    sections = [(each.title, [_laid(block) for block in each.blocks]) for each in report.sections]
    appendix = {
        name: lay_out(Grid(frame)) for name, frame in _appendix(report, summary, spec).items()
    }
    blocks = [*(block for _, own in sections for _, block in own), *appendix.values()]
    data, named = data_name(summary), NamedOptions(spec)
    return _PAGE.render(
        style=_STYLE,
        blocks=_BLOCKS.make_module({"say": named.linked}),
        say=named.linked,
        named=named,
        report=report,
        summary=summary,
        sections=sections,
        appendix=appendix,
        widths=sorted({block.width for block in blocks if isinstance(block, LaidGrid)}),
        data=data,
        inputs=other_inputs(summary),
        running_head=_css_string(" · ".join(filter(None, [data, report.title]))),
    )


def _laid(block: Block) -> tuple[str, Any]:
    """The macro of blocks.html that sets it down, and what that takes."""
    if isinstance(block, Grid):
        return "table", lay_out(block)
    if isinstance(block, LineChart):
        return "lines", draw_lines(block)
    if isinstance(block, RowChart):
        return "rows", draw_rows(block)
    if isinstance(block, Plot):
        from .pictures import picture

        return "picture", (picture(block), block.caption)
    return "paragraph", block


def _appendix(report: Report, summary: dict[str, Any], spec: type[Spec]) -> dict[str, pd.DataFrame]:
    by_reason: dict[str, list[str]] = {}
    for column, reason in summary["left_out"].items():
        by_reason.setdefault(with_labels(reason, spec), []).append(column)
    left_out = [(", ".join(names), reason) for reason, names in sorted(by_reason.items())]
    columns = [
        (each["name"], each["kind"], each["missing"], with_labels(each["detail"], spec))
        for each in (summary["reading"] or {}).get("columns", [])
    ]
    options = [
        (labels_of(spec).get(name, name), name, in_words(value))
        for name, value in without_folders(summary).items()
        if value not in (None, [], {}) and name not in report.unused_options
    ]
    return {
        "left_out": pd.DataFrame(left_out, columns=pd.Index(["Columns", "Why"])),
        "columns": pd.DataFrame(
            columns, columns=pd.Index(["Column", "Read as", "Missing", "Detail"])
        ),
        "options": pd.DataFrame(options, columns=pd.Index(["Option", "In a job file", "Value"])),
    }


def _css_string(text: str) -> str:
    """Every character by its code, since a style sheet knows nothing of HTML's escapes."""
    if len(text) > _RUNNING_HEAD:
        text = text[:_RUNNING_HEAD] + "…"
    return "".join(f"\\{ord(character):06x}" for character in text)
