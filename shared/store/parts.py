"""Several tables, or a table of several files, as one input: a tar archive, written as a stream.

After the empty member `MARK`, each is called `TABLE/FORM/LABEL/NAME`. Table 0 is DATA, and the
rest are its joins. The same files always give the same bytes.
"""

import os
import shutil
import tarfile
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import chain
from pathlib import Path

from ..errors import UserError
from ..specs.sources import Query, TableSet
from .inputs import read_chunks

MARK = b"muster-parts\0"
TABLE_SUFFIXES = {".csv", ".tsv", ".gz", ".xlsx", ".xls", ".ods", ".parquet", ".sav", ".dta"}
_ALSO_IN_FOLDERS = {".xlsm", ".xlsb", ".zip", ".pq", ".zsav"}
# Notes have these too, so such a file counts only with a digit in its name.
_PLAIN_TEXT = {".txt", ".tab", ".dat"}
_MOST_FILES = 10_000


class Form(StrEnum):
    FILE = "file"
    FOLDER = "folder"
    QUERY = "query"  # its rows in batches, as Parquet
    SKIPPED = "skipped"  # a file in a folder that is no table; only its name is kept


@dataclass
class StoredTable:
    form: Form
    label: str
    files: dict[str, Path] = field(default_factory=dict)  # by the user's name for each
    skipped: list[str] = field(default_factory=list)


def pack_tables(tables: TableSet) -> Iterator[bytes]:
    """Looks at every path now, so that a wrong one is refused before anything is stored."""
    parts = [_member(MARK.decode().rstrip("\0"), 0, [])]
    for number, source in enumerate([tables.data, *tables.joins]):
        if isinstance(source, Query):
            parts.append(_query(f"{number}/{Form.QUERY}/{source.database.name}", source))
        elif source.is_dir():
            parts += _folder(number, source, {join.resolve() for join in tables.joins})
        else:
            parts.append(_file(f"{number}/{Form.FILE}/{source.name}/{source.name}", source))
    return chain(*parts, [bytes(2 * tarfile.BLOCKSIZE)])


def unpack_tables(path: Path, folder: Path) -> list[StoredTable]:
    """Copies the files into `folder`, under numbers, and gives DATA and then its joins."""
    tables: dict[str, StoredTable] = {}
    try:
        with tarfile.open(path, "r:") as archive:
            for place, member in enumerate(archive.getmembers()[1:]):
                number, form, label, name = member.name.split("/", 3)
                content = archive.extractfile(member)
                if content is None or member.issparse():
                    raise ValueError(name)
                own = Form.FOLDER if form == Form.SKIPPED else Form(form)
                table = tables.setdefault(number, StoredTable(own, label))
                if form == Form.SKIPPED:
                    table.skipped.append(name)
                    continue
                table.files[name] = folder / str(place)
                with table.files[name].open("wb") as copy:
                    shutil.copyfileobj(content, copy, 1 << 20)
    except (tarfile.TarError, ValueError, KeyError):
        tables.clear()
    if not tables:
        raise UserError(f"cannot read {path.name}: it is cut short or damaged")
    return list(tables.values())


def _member(name: str, size: int, chunks: Iterable[bytes]) -> Iterator[bytes]:
    header = tarfile.TarInfo(name)
    header.size = size
    yield header.tobuf(tarfile.PAX_FORMAT)
    written = 0
    for chunk in chunks:
        written += len(chunk)
        yield chunk
    if written != size:
        raise UserError(
            f"{name.rpartition('/')[2]} changed while it was being read; submit the job again "
            "once it is complete"
        )
    yield bytes(-size % tarfile.BLOCKSIZE)


def _file(name: str, path: Path) -> Iterator[bytes]:
    if not (path.is_file() and os.access(path, os.R_OK)):
        content = b"".join(read_chunks(path))  # a pipe has no size until it has been read
        return _member(name, len(content), [content])

    def when_due() -> Iterator[bytes]:  # so that only one file is open at a time
        yield from read_chunks(path)

    return _member(name, path.stat().st_size, when_due())


def _query(name: str, query: Query) -> Iterator[bytes]:
    from .queries import batches_of

    for number, batch in enumerate(batches_of(query)):
        yield from _member(f"{name}/{number}", len(batch), [batch])


def _folder(number: int, folder: Path, joins: Collection[Path]) -> list[Iterator[bytes]]:
    members, count = [], 0
    for path in _files_below(folder):
        name = f"{folder.resolve().name}/{path.relative_to(folder).as_posix()}"
        if any(each in joins for each in _between(folder, path)):
            continue
        if len(members) == _MOST_FILES:
            raise UserError(f"{folder} has more than the limit of {_MOST_FILES:,} files")
        if _is_table(path):
            members.append(_file(f"{number}/{Form.FOLDER}/{name}", path))
            count += 1
        else:
            members.append(_member(f"{number}/{Form.SKIPPED}/{name}", 0, []))
    if not count:
        raise UserError(f"the folder {folder} has no CSV, workbook, Parquet, SPSS or Stata file")
    return members


def _between(folder: Path, path: Path) -> list[Path]:
    """The file, and the folders that hold it within `folder`."""
    return [each.resolve() for each in (path, *path.parents) if folder in each.parents]


def _files_below(folder: Path) -> Iterator[Path]:
    """In order of name, less hidden files, Office's locks, and the results of earlier jobs."""
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise UserError(f"cannot read {folder}: {(error.strerror or '').lower()}") from None
    for path in paths:
        if path.name.startswith((".", "~$", "__MACOSX")):
            continue
        if not path.is_dir() or path.is_symlink():
            yield path
        elif not (path / "summary.json").exists():
            yield from _files_below(path)


def _is_table(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix in _PLAIN_TEXT:
        return any(character.isdigit() for character in path.name)
    return suffix in TABLE_SUFFIXES | _ALSO_IN_FOLDERS
