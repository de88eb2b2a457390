"""From a file's cells to a `Table` of named columns, as the options or an earlier file say."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np

from ..errors import Answer, UserError
from ..questions import as_pattern
from ..specs.reading import ReadOptions
from .cells import Cells, NumberCells, RawTable
from .choices import (
    Choices,
    codes_ascend,
    could_be_decimals,
    find_choices,
    list_choices,
    tick_columns,
)
from .column import Column
from .conventions import Conventions
from .kinds import ALL_UNREAD, Doubt, Interpreter
from .labels import NameIndex
from .namesakes import Namesakes, name_columns
from .numerals import parse_numbers
from .record import Treatment
from .settling import FileContext
from .table import Table

Source = Interpreter | NumberCells


def treatments_in(like: Mapping[str, Any]) -> dict[str, Treatment]:
    return {name: Treatment.from_text(text) for name, text in like.get("kinds", {}).items()}


def build_table(
    raw: RawTable,
    options: ReadOptions,
    *,
    ids: Sequence[str],
    whole: Sequence[str],
    label: str,
    like: Mapping[str, Any],
    is_joined: bool = False,
) -> Table:
    """`whole` are the columns whose own values the job needs: a target, a duration, an event."""
    if not raw.columns or not len(raw.columns[0]):
        raise UserError(f"cannot read {label}: it has a header but no rows")
    recorded = treatments_in(like)
    sources_recorded = [each.option_of[0] for each in recorded.values() if each.option_of]
    by_name, shared = name_columns(raw, {*recorded, *sources_recorded})
    namesakes = Namesakes(shared, options)
    today = options.today or date.today()  # A job's options always have it.
    index = NameIndex(list(by_name))
    id_names, whole_names = index.match_all(ids), index.match_all(whole)
    treatments = {found: each for name, each in recorded.items() if (found := index.find(name))}
    as_labels = id_names | index.match_all(options.categorical)
    treatments |= dict.fromkeys(as_labels, Treatment("category"))
    missing = _missing_by_column(options.missing_values, index, namesakes, list(by_name))
    unitless = index.match_all(options.ignore_units)
    partial = index.match_all(options.partial_dates)

    def source_of(name: str, cells: Cells, treatment: Treatment | None) -> Source:
        words = missing.get(name, [])
        is_numeric = not treatment or (treatment.kind in ("number", "date") and not treatment.scale)
        ignores_units = name in unitless or bool(treatment and treatment.ignores_units)
        is_partial = name in partial or bool(treatment and treatment.has_partial_dates)
        if isinstance(cells, NumberCells) and is_numeric and not (ignores_units or is_partial):
            return _blank_out(cells, words)
        scale = treatment.scale if treatment else None
        return Interpreter(
            name,
            cells.as_text(),
            words,
            today.year,
            raw.row_numbers,
            scale=scale,
            finds_scale=not treatment,
            # A place keeps the order, but is not the value that a mean or a duration needs.
            places_bounds=name not in whole_names,
            ignores_units=ignores_units,
            has_partial_dates=is_partial,
        )

    sources: dict[str, Source] = {}
    doubts: dict[str, Doubt] = {}
    split: dict[str, Source] = {}
    given = index.match_all(options.multi_select)
    for name, cells in by_name.items():
        source = source_of(name, cells, treatments.get(name))
        parts = {
            part: each.option_of[1]
            for part, each in recorded.items()
            if each.option_of and index.find(each.option_of[0]) == name
        }
        if not parts and name not in treatments and name not in whole_names:
            found = list_choices(cells.as_text()) if name in given else _choices_in(source, options)
            if isinstance(found, Doubt):
                doubts[name] = found
            elif found:
                parts = found.by_name(name)
        if not parts or any(index.find(part) for part in parts):
            sources[name] = source
            continue
        treatments[name] = Treatment("category")
        split[name] = answers = source_of(name, cells, treatments[name])
        assert isinstance(answers, Interpreter)
        for part, ticks in zip(
            parts, tick_columns(list(parts.values()), answers.cells, answers.blank), strict=True
        ):
            treatments[part] = Treatment("yes/no", option_of=(name, parts[part]))
            sources[part] = source_of(part, ticks, treatments[part])

    silent = {name for name, each in treatments.items() if each.kind == "category"} | doubts.keys()
    conventions = Conventions.over(
        [source for name, source in sources.items() if name not in silent],
        given={"decimal_mark": options.decimal_mark, "date_order": options.date_order},
        fallback={
            "decimal_mark": like.get("decimal_mark") or raw.usual_decimal_mark,
            "date_order": like.get("date_order"),
        },
    )
    context = FileContext(conventions, raw.row_numbers, raw.day_shift, options.missing_codes)
    context.joined_file = label if is_joined else None
    columns = [
        Column(
            name,
            source,
            context,
            treatment=treatments.get(name),
            is_id=name in id_names,
            may_be_labels=name not in whole_names,
            doubt=doubts.get(name),
        )
        for name, source in (sources | split).items()
    ]
    context.columns += columns
    return Table(
        columns[: len(sources)],
        split=columns[len(sources) :],
        rows=len(raw.columns[0]),
        label=label,
        notes=raw.notes,
        options=options,
        today=today,
        context=context,
        namesakes=namesakes,
    )


def _choices_in(source: Source, options: ReadOptions) -> Choices | Doubt | None:
    if isinstance(source, NumberCells) or not (choices := find_choices(source.cells)):
        return None
    if source.scale:
        return None
    if not could_be_decimals(source.cells):
        return choices
    if options.decimal_mark == "comma":
        return None
    if codes_ascend(source.cells):
        return choices
    pair = source.first(np.array(["," in text for text in source.cells.texts]))
    return Doubt(
        f"has {pair}, which may be a number or two ticked options",
        "Which is it?",
        [
            Answer("Ticked options", {"multi_select": [as_pattern(source.name)]}),
            Answer("A number with a decimal comma", {"decimal_mark": "comma"}),
        ],
    )


def _missing_by_column(
    entries: Sequence[str], index: NameIndex, namesakes: Namesakes, names: Sequence[str]
) -> dict[str, list[str]]:
    """An entry holds for every column, unless it is `COLUMN=VALUE` for some column."""
    words: dict[str, list[str]] = {name: [] for name in names}
    for entry in entries:
        pattern, _, value = entry.rpartition("=")
        matched = (index.match(pattern) or namesakes.all_called(pattern)) if pattern else []
        word = entry
        if matched:
            word = ALL_UNREAD if value == "*" else value
        for name in matched or names:
            words[name].append(word)
    return words


def _blank_out(cells: NumberCells, words: Sequence[str]) -> NumberCells:
    if not words:
        return cells
    missing = np.isin(cells.values, parse_numbers(words).values.astype(cells.values.dtype))
    return NumberCells(np.where(missing, np.nan, cells.values), cells.decimal_mark)
