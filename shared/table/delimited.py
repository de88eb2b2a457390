"""Reads CSV and its kin, plain or gzipped."""

import codecs
import csv
import gzip
import io
import os
import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, cast

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from ..errors import UserError
from ..specs.reading import ReadOptions
from . import limits
from .cells import Cells, RawTable, TextCells, Wanted
from .gathering import gather
from .header import HEAD_ROWS, read_header
from .labels import tidy
from .numbering import RowNumbers
from .rows import blank_rows, is_comment, starts_like_comments
from .totals import is_total_label

_SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "pipe": "|"}
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
_BLOCK_BYTES = 4 << 20
_HEAD_CHARACTERS = _BLOCK_BYTES * 5 // 4
_TOO_LONG = f"a row is over the limit of {_BLOCK_BYTES >> 20} MiB; look for an unclosed quote"


def _is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def _open(path: Path) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path)) if _is_gzip(path) else path.open("rb")


def _first_block_past_ascii(path: Path) -> bytes:
    """Empty if all of the file is ASCII. Checks the unpacked size on the way."""
    size = path.stat().st_size
    limits.check_unpacked(size, packed=size, limit=limits.MAX_TEXT_BYTES)
    first, size = b"", 0
    with _open(path) as file:
        while block := file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES):
            size += len(block)
            packed = os.lseek(file.fileno(), 0, os.SEEK_CUR)
            limits.check_unpacked(size, packed=packed, limit=limits.MAX_TEXT_BYTES)
            if not first and not block.isascii():
                first = block
    return first


def choose_encoding(path: Path, given: str | None) -> str:
    block = _first_block_past_ascii(path)
    if block and given is None:
        import chardet

        given = chardet.detect(block, max_bytes=len(block), include_encodings=_ENCODINGS)[
            "encoding"
        ]
        if given is None:
            raise UserError("it is not UTF-8, UTF-16 or Windows-1252 text; give --encoding")
    given = "utf-8" if given is None else given
    try:
        "".encode(given)
    except LookupError:
        raise UserError(f"--encoding {given!r} is not a known text encoding") from None
    return codecs.lookup(given).name.removesuffix("-sig")


@dataclass(frozen=True)
class _Head:
    """A file's first rows, split on one separator, and the line that each ends on."""

    separator: str
    rows: list[list[str]]
    last_lines: list[int]
    spaced_quotes: bool
    # Whether the text ran out within a row, which was left off.
    is_cut: bool = False

    @classmethod
    def split(cls, lines: Sequence[str], separator: str, count: int) -> "_Head":
        reader = csv.reader(lines, delimiter=_SEPARATORS[separator], skipinitialspace=True)
        spaced = re.compile(rf'{re.escape(_SEPARATORS[separator])} +"')
        head = cls(separator, [], [], any(map(spaced.search, lines)))
        for row in islice(reader, count):
            head.rows.append([tidy(cell) for cell in row])
            head.last_lines.append(reader.line_num)
        return head

    def evenness(self) -> tuple[int, bool, int]:
        """Ranks separators: rows of the commonest width, then no decimal comma split in two."""
        widths = Counter(len(row) for row in self.rows if any(row))
        width, count = max(widths.items(), key=lambda item: item[::-1], default=(1, 0))
        if width == 1:
            return (0, False, 0)
        return (count, self.separator in ("tab", "semicolon"), width)


def _read_head(path: Path, encoding: str, options: ReadOptions) -> _Head:
    with io.TextIOWrapper(_open(path), encoding, newline="") as file:
        text = file.read(_HEAD_CHARACTERS).removeprefix("\ufeff")
        has_more = bool(file.read(1))
    csv.field_size_limit(max(csv.field_size_limit(), _HEAD_CHARACTERS))
    if text.count("\0") > len(text) / 4:
        raise UserError("it is in no format that Muster reads; if it is text, give --encoding")
    count = HEAD_ROWS + (options.header_row or 0)
    lines = list(islice(io.StringIO(text, newline=""), 10 * count))
    separators = [options.separator] if options.separator else list(_SEPARATORS)
    heads = [_Head.split(lines, separator, count) for separator in separators]
    head = max(heads, key=_Head.evenness)
    if head.evenness()[0] == 0 and not options.separator:
        head = heads[separators.index("comma")]
    if head.rows and re.fullmatch(r'"?sep=.?"?\s*', lines[0]):
        head.rows[0].clear()
    if has_more and len(head.rows) < count:
        head = replace(head, rows=head.rows[:-1], is_cut=True)
    if any(sum(map(len, row)) > _BLOCK_BYTES for row in head.rows) or (
        head.is_cut and not head.rows
    ):
        raise UserError(_TOO_LONG)
    return head


@dataclass
class _Body:
    """The rows below the header, as batches of Arrow strings."""

    open: Callable[[], pa.NativeFile]
    separator: str
    skipped_lines: int
    header_row: int
    width: int
    total_rows: str | None
    odd_rows: dict[int, str] = field(default_factory=dict)
    fault: str | None = None

    def batches(self, columns: Sequence[int]) -> Iterator[pa.RecordBatch]:
        names = [str(index) for index in range(self.width)]
        read = arrow_csv.ReadOptions(
            column_names=names,
            skip_rows=self.skipped_lines,
            block_size=_BLOCK_BYTES,
            use_threads=False,
        )
        parse = arrow_csv.ParseOptions(
            delimiter=self.separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=self._odd_row,
        )
        convert = arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            include_columns=[names[index] for index in columns],
            null_values=[""],
            strings_can_be_null=True,
        )
        try:
            with self.open() as stream:
                yield from arrow_csv.open_csv(stream, read, parse, convert)
        except pa.ArrowInvalid as error:
            raise UserError(self.fault or _explain(error)) from None

    def _odd_row(self, row: arrow_csv.InvalidRow) -> str:
        """Skips blanks, footnotes and short totals; any other ragged row would shift cells."""
        cells = [cell for part in row.text.split(self.separator) if (cell := tidy(part))]
        total = bool(cells) and is_total_label(cells[0].strip('"')) and self.total_rows != "keep"
        # Arrow counts lines down to the header, and rows from there on.
        number = row.number - self.skipped_lines + self.header_row
        # A comment may hold separators, but one with a row's worth of cells may be a cut row.
        is_lone = row.actual_columns == 1 or (is_comment(row.text) and len(cells) <= self.width / 2)
        if not cells or total or (is_lone and "\n" not in row.text):
            self.odd_rows[number] = "" if total else " ".join(cells)
            return "skip"
        self.fault = _ragged(number, row.text, row.actual_columns, self.width)
        return "error"

    def row_numbers(self) -> RowNumbers:
        return RowNumbers(self.header_row + 1, np.array(sorted(self.odd_rows), np.int64))

    def footnotes(self, columns: Sequence[Cells]) -> list[str]:
        """A lone cell is a note only below the last row, and not if it is an id or a number.

        A comment may be anywhere.
        """
        notes = {number: text for number, text in sorted(self.odd_rows.items()) if text}
        skipped = []
        comments = [number for number, text in notes.items() if is_comment(text)]
        if comments and not starts_like_comments(columns[0]):
            skipped = [f"Skipped as a comment: {RowNumbers().name(comments)}."]
            notes = {number: text for number, text in notes.items() if not is_comment(text)}
        if not notes:
            return skipped
        filled = np.setdiff1d(np.arange(len(columns[0])), blank_rows(columns), assume_unique=True)
        last = self.row_numbers().of(filled[-1:]).max(initial=0)
        for number, text in notes.items():
            if number < last or re.fullmatch(r"\S*\d\S*", text):
                raise UserError(_ragged(number, text, 1, self.width))
        return [*skipped, f"Skipped a note below the table ({RowNumbers().name(list(notes))})."]


def _source(path: Path, encoding: str, head: _Head) -> Callable[[], pa.NativeFile]:
    """Opens the file as UTF-8 with no space before an opening quote, which Arrow takes for text.

    Arrow could transcode as it goes, but it calls Python for that on a thread that reads ahead,
    which aborts the process if it exits just after an error.
    """
    if encoding == "utf-8" and not head.spaced_quotes:
        return partial(pa.input_stream, path, compression="gzip" if _is_gzip(path) else None)
    recoded = pa.BufferOutputStream()
    writer = codecs.getwriter("utf-8")(recoded)
    with io.TextIOWrapper(_open(path), encoding, newline="") as file:
        if head.spaced_quotes:
            separator = _SEPARATORS[head.separator]
            rows = csv.reader(file, delimiter=separator, skipinitialspace=True)
            try:
                csv.writer(writer, delimiter=separator).writerows(rows)
            except csv.Error as error:
                raise UserError(
                    f"line {rows.line_num}: {error}; look for an unclosed quote"
                ) from None
        else:
            shutil.copyfileobj(file, writer)
    return partial(pa.BufferReader, recoded.getvalue())


def _ragged(number: int, text: str, cells: int, width: int) -> str:
    cause = "a separator in a cell that has no quotes" if cells > width else "a row cut short"
    count = "1 cell" if cells == 1 else f"{cells} cells"
    advice = f"look for {cause} or an unclosed quote, or give --separator or --header-row"
    if cells == 1:
        advice = f"if it is a remark, remove it or start it with '# '; if not, {advice}"
    return (
        f"row {number}, which starts {text[:60]!r}, has {count} where the header "
        f"has {width}; {advice}"
    )


def _explain(error: pa.ArrowInvalid) -> str:
    if "UTF8" in str(error):
        return "it is not UTF-8 throughout; give --encoding, or save it again as UTF-8"
    if "straddl" in str(error):
        return _TOO_LONG
    return f"it is not a table: {str(error).splitlines()[0]}"


def _check_quotes(name: str, cells: Cells, separator: str, width: int) -> None:
    """An unclosed quote swallows the rows after it into one cell, and may leave no ragged row."""
    if isinstance(cells, TextCells) and width > 1:
        for text in cells.multiline:
            lines = text.splitlines()[1:]
            if sum(line.count(separator) >= width - 1 for line in lines) > len(lines) / 2 and (
                width > 3 or separator != "," or ", " not in text
            ):
                raise UserError(
                    f"column {name!r} has a quote that is not closed, at {text[:40]!r}; "
                    "the rows after it would be lost"
                )


def read_delimited(path: Path, options: ReadOptions, wanted: Wanted) -> RawTable:
    encoding = choose_encoding(path, options.encoding)
    head = _read_head(path, encoding, options)
    found = read_header(head.rows, wanted.named, options.header_row)
    number, header = found.last, found.names
    below = Counter(len(row) for row in head.rows[number + 1 :] if any(row))
    if not below:
        raise UserError(_TOO_LONG if head.is_cut else "it has a header but no rows")
    width = _table_width(header, below.most_common(1)[0][0], head.rows[number + 1 :])
    limits.check_shape(0, width)
    names = [*header, *[""] * width][:width]
    separator = _SEPARATORS[head.separator]
    source = _source(path, encoding, head)
    body = _Body(source, separator, head.last_lines[number], number + 1, width, options.total_rows)

    gathered = gather(
        body.batches(range(width)),
        as_text=wanted.mask(wanted.text, names),
        exact=wanted.mask(wanted.exact, names),
    )
    if again := [index for index, cells in enumerate(gathered) if cells is None]:
        every = [True] * len(again)
        texts = gather(body.batches(again), as_text=every, exact=every)
        for index, cells in zip(again, texts, strict=True):
            gathered[index] = cells
    columns = cast(list[Cells], gathered)
    for name, cells in zip(names, columns, strict=True):
        _check_quotes(name, cells, separator, width)
    notes = [
        f"Read as {encoding.upper()} text with {head.separator}s between cells.",
        *found.notes,
        *body.footnotes(columns),
    ]
    # Where commas separate cells, the decimal mark is by custom a point.
    usual_mark = "point" if separator == "," and width > 1 else None
    return RawTable(names, columns, notes, usual_mark, body.row_numbers())


def _table_width(header: list[str], usual: int, rows: Sequence[list[str]]) -> int:
    """The header's width, give or take a separator that ends only the header or only the rows."""
    extra = header[usual:] + [cell for row in rows for cell in row[len(header) :]]
    return len(header) if any(extra) else usual
