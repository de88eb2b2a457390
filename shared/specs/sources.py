"""Where a job's tables come from: a file, a folder of snapshots, or a database."""

import os
import re
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, PlainSerializer, PlainValidator, ValidationInfo

from ..system import refuse_stray_quote
from ..text import is_url, without_password

_SQLITE_FILE = re.compile(r"(sqlite(?:\+\w+)?:///)([^?]+)(.*)", re.DOTALL)


class Database:
    """A SQLAlchemy URL. As text, and so wherever a spec is stored or shown, it has no password."""

    name = "the query's result"  # in messages, where a file has its name

    def __init__(self, url: str) -> None:
        self.url = url  # Of a dataclass, pydantic would dump this field.

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Database) and self.url == other.url

    def __hash__(self) -> int:
        return hash(self.url)

    def __str__(self) -> str:
        return without_password(self.url)

    def __repr__(self) -> str:
        return f"Database({str(self)!r})"


class Query(NamedTuple):
    database: Database
    text: str


class TableSet(NamedTuple):
    """An input that is more than one plain file: DATA, and the tables to join to it."""

    data: Path | Query
    joins: tuple[Path, ...]


class ResultOf(NamedTuple):
    """An input that is a file among an earlier job's results."""

    job: str
    file: str


Input = Path | TableSet | ResultOf


class OutsideFolder(ValueError):
    """An option of a confined spec is more than the name of something in its folder."""


def locate(path: Path, info: ValidationInfo) -> Path:
    """Make a path absolute, from the job file's folder if it came from one."""
    _check_confinement(str(path), info)
    return (_folder(info) / path.expanduser()).absolute()


def path_or_database(given: str, folder: Path) -> Path | Database:
    """A relative path is taken from `folder`, as is that of a SQLite file."""
    if not is_url(given):
        refuse_stray_quote(given)
        return (folder / Path(given).expanduser()).absolute()
    if (found := _SQLITE_FILE.fullmatch(given)) and not found[2].startswith(("file:", ":")):
        return Database(f"{found[1]}{path_or_database(found[2], folder)}{found[3]}")
    return Database(given)


def _folder(info: ValidationInfo) -> Path:
    return (info.context or {}).get("folder", Path())


def _check_confinement(given: str, info: ValidationInfo) -> None:
    if not (info.context or {}).get("is_confined"):
        return
    # Windows's rules are the stricter: both slashes part folders, and a drive is a root.
    if not given or PureWindowsPath(given).name != given or given.startswith((".", "~")):
        raise OutsideFolder("it must be one of the files that were dropped on the page")


def _path(given: Any, info: ValidationInfo) -> Path:
    _check_confinement(str(given), info)
    if is_url(str(given)):
        raise ValueError("it must be a file or a folder; only DATA can be a database")
    if not isinstance(given, str | os.PathLike):
        raise ValueError("it must be a path")
    return locate(Path(given), info)


def _source(given: Any, info: ValidationInfo) -> Path | Database:
    _check_confinement(str(given), info)
    if isinstance(given, Database):
        return given
    return path_or_database(given, _folder(info)) if isinstance(given, str) else _path(given, info)


_AS_TEXT = PlainSerializer(str, when_used="json")
InputPath = Annotated[Path, AfterValidator(locate)]
JoinPath = Annotated[Path, PlainValidator(_path), _AS_TEXT]
DataSource = Annotated[Path | Database, PlainValidator(_source), _AS_TEXT]
