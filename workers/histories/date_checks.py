"""Dates in an order that cannot be: exits before hires, and hires before births."""

from dataclasses import replace

import numpy as np

from ...shared.errors import Answer, Question
from ...shared.questions import ask
from ...shared.table import Table
from ..report.wording import counted
from .calendar import DAYS_A_YEAR, days_in
from .rehires import EARLY_END_ANSWERS, DatedRows
from .spells import Layout

_YOUNGEST_HIRE, _YOUNGEST_USUAL_HIRE = 14, 18  # years


def with_columns_in_order(table: Table, layout: Layout, records: DatedRows) -> Layout:
    """Asks if most ends are before their starts, and goes on with the two columns swapped."""
    early = np.count_nonzero(records.end < records.start)
    ordered = np.count_nonzero(np.isfinite(records.end) & (records.end > records.start))
    # With no row in order, to drop the others or call them rehires would leave no exit.
    is_answered = layout.early_ends == "swap" or (layout.early_ends and ordered)
    if layout.is_fixed or early <= ordered or is_answered:
        return layout
    assert layout.start and layout.end
    hires, ends = (np.count_nonzero(~table[name].missing) for name in (layout.end, layout.start))
    if hires < ends:  # everyone has a hire date, so these columns are the right way round
        return layout
    swapped = {"start": layout.end, "end": layout.start}
    text = (
        f"{layout.end!r} is before {layout.start!r} in {early:,} of the "
        f"{counted(int(early + ordered), 'row')} where they differ. Are the two columns swapped?"
    )
    answers = [Answer(f"Yes, {layout.end!r} is the hire and {layout.start!r} the exit", swapped)]
    ask(Question(layout.end, text, [*answers, *(EARLY_END_ANSWERS if ordered else [])]))
    return replace(layout, **swapped)


def with_rows_swapped(table: Table, records: DatedRows, notes: list[str]) -> DatedRows:
    if (early := records.end < records.start).any():
        notes.append(f"The start and end were swapped in {table.name_rows(records.row[early])}.")
    start, end = np.minimum(records.start, records.end), np.maximum(records.start, records.end)
    return replace(records, start=start, end=end).in_order()


def notes_on_births(table: Table, layout: Layout, records: DatedRows) -> list[str]:
    """Dates that are mostly a childhood or more before the hire are births, whatever their name."""
    notes = []
    for column in table.columns:
        if column.kind != "date" or column.problem or column.name in layout.columns:
            continue
        age = (records.start - days_in(table, column.name)[records.row]) / DAYS_A_YEAR
        young, unborn = records.row[age < _YOUNGEST_HIRE], records.row[age < 0]
        if not young.size or np.nanmedian(age) < _YOUNGEST_USUAL_HIRE:
            continue
        note = (
            f"If {column.name!r} is the date of birth, {layout.start!r} is before the age of "
            f"{_YOUNGEST_HIRE} in {counted(young.size, 'row')}"
        )
        if unborn.size:
            note += f", and before the birth itself in {unborn.size:,}"
        rows = table.name_rows(np.sort(unborn if unborn.size else young))
        notes.append(f"{note} ({rows}). Those dates are used as written, so check them.")
    return notes
