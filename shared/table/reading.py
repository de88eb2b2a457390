"""From a job's input to a `Table`: a file of any format, a folder or a query, with its joins."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import UserError
from ..specs.reading import ReadOptions
from ..store.parts import MARK, Form, StoredTable, unpack_tables
from .building import build_table, treatments_in
from .cells import RawTable, Wanted
from .formats import read_file
from .frames import read_frame
from .joins import as_in_join, join_tables, require_joins, require_one_row_each
from .leavers import ReadTable, with_leavers_added
from .namesakes import as_in_header
from .per_file import LAYOUT_OPTIONS, PerFile, asking_about
from .snapshots import FILE_DATE, read_folder
from .stacking import stack_cells
from .table import Table

if TYPE_CHECKING:
    import pandas as pd


def read_table(
    path: Path | str,
    options: ReadOptions | None = None,
    *,
    named: Iterable[str | None] = (),
    ids: Iterable[str | None] = (),
    exact: Iterable[str | None] = (),
    label: str | None = None,
    like: Mapping[str, Any] | None = None,
    over_time: bool = False,
) -> Table:
    """Reads a file, telling its format from its content.

    The three lists take names, globs and `COLUMN=VALUE`; None, and names that the file lacks, are
    passed over. `named` are the columns that the job names, which pick the sheet and the header.
    `ids` stay text exactly as written. `exact` keep 64 bits even in a table of over 50 million
    cells, where other fractions get 32. `label` is the user's name for the file, for messages.

    `like` is an earlier table's `record()`. Its columns get the same kinds, and its date order and
    decimal mark hold unless this file or the options show otherwise.

    A stored input may be a folder or a query, and have tables to join by the first of `ids`. Those
    may have several rows a person only if the caller places them `over_time`, from `Table.joins`.
    """
    path = Path(path)
    label = label or path.name
    like = like or {}
    options = _with_record(options or ReadOptions.model_validate({}), like)
    id_names, exact_names = [*filter(None, ids), *like.get("ids", [])], [*filter(None, exact)]
    given = [name for name in named if name]
    whole = [*exact_names, *(name.partition("=")[0] for name in given if "=" in name)]
    per_file = PerFile(options)
    with _opened(path, label) as stored:
        per_file.check_names({n for each in stored for n in [each.label, *each.files]})
        sources = []
        for place, each in enumerate(stored):
            own, record = options, like
            if place:
                own = options.model_copy(update=dict.fromkeys(LAYOUT_OPTIONS))
                record = as_in_join(like, each.label)
            own = per_file.applied_to(own, each.label)
            own_id = per_file.get(each.label, "id") if place else None
            own_ids = [own_id] if own_id else id_names
            wanted = _wanted(own, record, given, own_ids, exact_names)
            raw = _read_stored(each, own, wanted, is_joined=place > 0)
            sources.append(ReadTable(each.label, raw, own, wanted, own_ids, record))
    if over_time:
        sources = with_leavers_added(sources)
    tables = [
        build_table(
            each.raw,
            each.options,
            ids=each.ids,
            whole=whole,
            label=each.label,
            like=each.like,
            is_joined=place > 0,
        )
        for place, each in enumerate(sources)
    ]
    table, *others = tables
    if others and like and not id_names:
        raise UserError("the model's job had no --id, so there is nothing to --join by")
    if others and id_names:
        table = join_tables(table, others, id_names[0], treatments_in(like), per_file)
    if not over_time:
        require_one_row_each(table.joins, "this kind of job has no periods to place them in")
    require_joins(
        table,
        treatments_in(like),
        without=getattr(options, "without", []),
        may_do_without=over_time,
    )
    return _with_names_checked(table, options)


def table_from_frame(
    frame: "pd.DataFrame",
    options: ReadOptions | None = None,
    *,
    ids: Iterable[str | None] = (),
    like: Mapping[str, Any] | None = None,
) -> Table:
    """As `read_table`, for a frame. Every row is kept, and the index is ignored."""
    like = like or {}
    options = _with_record(options or ReadOptions.model_validate({}), like)
    id_names = [*filter(None, ids), *like.get("ids", [])]
    raw, label = read_frame(frame), "the data frame"
    table = build_table(raw, options, ids=id_names, whole=(), label=label, like=like)
    return _with_names_checked(table, options)


def _with_record(options: ReadOptions, like: Mapping[str, Any]) -> ReadOptions:
    words = dict.fromkeys([*options.missing_values, *like.get("missing_values", [])])
    return options.model_copy(update={"missing_values": list(words)})


def _with_names_checked(table: Table, options: ReadOptions) -> Table:
    named = options.categorical + options.multi_select + options.ignore_units
    for name in named + options.partial_dates:
        for each in [*(join.table for join in table.joins), table]:
            with nullcontext() if each is table else suppress(UserError):
                each.resolve([name])
                break
    return table


def _wanted(
    options: ReadOptions,
    like: Mapping[str, Any],
    given: list[str],
    ids: list[str],
    exact: list[str],
) -> Wanted:
    kinds = {
        each.option_of[0] if each.option_of else name: each
        for name, each in treatments_in(like).items()
    }
    as_text = [name for name, each in kinds.items() if each.kind == "category" or each.option_of]
    as_text += getattr(options, "carry", [])
    return Wanted(
        named=as_in_header([*given, *ids, *exact, *kinds]),
        text=as_in_header([*ids, *options.categorical, *options.multi_select, *as_text]),
        exact=as_in_header(exact),
        id=next(iter(ids), None),
    )


@contextmanager
def _opened(path: Path, label: str) -> Iterator[list[StoredTable]]:
    """DATA, and then its joins."""
    start = b""
    with suppress(OSError), path.open("rb") as file:  # the file's reader says what is wrong
        start = file.read(len(MARK))
    if start != MARK:
        yield [StoredTable(Form.FILE, label, {label: path})]
        return
    with tempfile.TemporaryDirectory(prefix="muster-") as folder:
        yield unpack_tables(path, Path(folder))


def _read_stored(
    stored: StoredTable, options: ReadOptions, wanted: Wanted, *, is_joined: bool
) -> RawTable:
    try:
        if stored.form is Form.FOLDER:
            own = replace(
                wanted, named=[n for n in wanted.named if n != FILE_DATE], are_rosters=False
            )
            return read_folder(stored, options, own if is_joined else wanted, read_file)
        if stored.form is Form.QUERY:
            return _read_batches(stored, options, wanted)
        with asking_about(stored.label) if is_joined else nullcontext():
            raw = read_file(stored.files[stored.label], options, wanted)
        if FILE_DATE in wanted.named and FILE_DATE not in raw.names and not is_joined:
            return read_folder(stored, options, wanted, read_file)  # one more snapshot, alone
        return raw
    except UserError as error:
        if error.questions:
            raise
        hint = ""
        if is_joined and stored.form is Form.FILE:
            hint = f" (an option for it is written --per-file '{stored.label}:OPTION=VALUE')"
        raise UserError(f"cannot read {stored.label}: {error}{hint}") from None


def _read_batches(stored: StoredTable, options: ReadOptions, wanted: Wanted) -> RawTable:
    batches = [read_file(path, options, wanted) for path in stored.files.values()]
    sizes = [len(batch.columns[0]) for batch in batches]
    columns = [
        stack_cells(parts, sizes, is_id=False, respells=False)
        for parts in zip(*(batch.columns for batch in batches), strict=True)
    ]
    return RawTable(batches[0].names, columns, ["Read from a database."], "point")
