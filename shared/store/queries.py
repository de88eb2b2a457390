"""Runs a user's query, read-only, and gives its rows in batches."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import pyarrow as pa
import pyarrow.parquet as parquet
from sqlalchemy import URL, Connection, NullPool, create_engine, make_url
from sqlalchemy.exc import ArgumentError, NoSuchModuleError

from ..errors import UserError
from ..specs.sources import Database, Query
from ..table import limits

_BATCH_CELLS = 500_000
_QUOTED = re.compile(
    r"""--[^\n]*|/\*.*?\*/|'[^']*'|"[^"]*"|`[^`]*`|(\$\w*\$).*?\1""", flags=re.DOTALL
)
_ONLY_READS = re.compile(r"[\s(]*(select|with|values|table)\b[^;]*[;\s]*", flags=re.IGNORECASE)
_READ_ONLY = {
    "sqlite": "PRAGMA query_only = ON",
    "postgresql": "SET TRANSACTION READ ONLY",
    "oracle": "SET TRANSACTION READ ONLY",
    "mysql": "START TRANSACTION READ ONLY",
    "mariadb": "START TRANSACTION READ ONLY",
}
_OPTION = re.compile(r"/.*\?\w+=")
_NAMES_A_SECRET = re.compile(r"pass|pwd|secret|token|key|odbc_connect", flags=re.IGNORECASE)


def batches_of(query: Query) -> Iterator[bytes]:
    """Each batch is a Parquet file with types of its own, since SQLite's vary from row to row."""
    if not _ONLY_READS.fullmatch(_QUOTED.sub(" ", query.text)):
        raise UserError("the query must be one SELECT statement")
    url, count = _url_of(query.database), 0
    try:
        with _connected(url) as connection:
            streaming = connection.execution_options(stream_results=True, no_parameters=True)
            with streaming.exec_driver_sql(query.text.strip().rstrip(";")) as result:
                names = list(result.keys())
                while rows := result.fetchmany(_BATCH_CELLS // len(names)):
                    count += len(rows)
                    limits.check_shape(count, len(names))
                    yield _as_parquet(names, rows)
    except NoSuchModuleError:
        fault = f"SQLAlchemy knows no {url.drivername!r}; correct it, or install its dialect"
    except ImportError as error:
        fault = f"its driver is missing; install the package that provides {error.name!r}"
    except Exception as error:  # A driver may raise anything, and may quote the URL.
        fault = _scrubbed(str(getattr(error, "orig", None) or error), url)
    else:
        if count:
            return
        fault = "the query gives no rows"
    # Raised out here, so that the error holds no reference to the driver's.
    raise UserError(f"cannot read {query.database}: {fault}")


def _url_of(database: Database) -> URL:
    url = None
    with suppress(ArgumentError, ValueError):
        url = make_url(database.url)
    if url is None or _is_split_at_the_wrong_at(url, database.url):
        raise UserError(
            "DATA is not a URL like postgresql://user:password@host:5432/database; "
            "an @ in the password or after it must be written %40"
        )
    if url.drivername in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database and "uri" not in url.query:
        if not Path(url.database).is_file():
            raise UserError(f"cannot read {url.database}: no such file")
        url = url.set(database=f"file:{quote(url.database)}")
        return url.update_query_dict({"uri": "true", "mode": "ro"})
    return url


def _is_split_at_the_wrong_at(url: URL, text: str) -> bool:
    """Part of a password would then be taken for the host, and be looked up and quoted."""
    if url.password is None:
        return False
    return text.count("@") > 1 + (url.username or "").count("@") or bool(
        _OPTION.search(url.password)
    )


@contextmanager
def _connected(url: URL) -> Iterator[Connection]:
    """Whatever the database, the transaction is rolled back at the end."""
    with create_engine(url, poolclass=NullPool).connect() as connection:
        if statement := _READ_ONLY.get(connection.dialect.name):
            connection.exec_driver_sql(statement)
        yield connection


def _scrubbed(message: str, url: URL) -> str:
    secrets = [url.password or ""]
    for name, values in url.normalized_query.items():
        if _NAMES_A_SECRET.search(name):
            secrets += [*values, *re.findall(r"(?i)(?:pwd|password)=\{?([^;}]*)", ";".join(values))]
    spellings = {each for secret in secrets for each in (secret, quote(secret), unquote(secret))}
    for secret in sorted(filter(None, spellings), key=len, reverse=True):
        message = message.replace(secret, "***")
    return message.strip().partition("\n")[0]


def _as_parquet(names: list[str], rows: Sequence[Sequence[Any]]) -> bytes:
    columns = [_as_array(values) for values in zip(*rows, strict=True)]
    sink = pa.BufferOutputStream()
    parquet.write_table(pa.Table.from_arrays(columns, _told_apart(names)), sink)
    return sink.getvalue().to_pybytes()


def _told_apart(names: list[str]) -> list[str]:
    """`SELECT *` over a join repeats names. The reader ignores the spaces, and compares them."""
    return [name + " " * names[:place].count(name) for place, name in enumerate(names)]


def _as_array(values: Sequence[Any]) -> pa.Array:
    try:
        array = pa.array(values)
    except (pa.ArrowException, OverflowError, TypeError):
        array = None
    if (
        array is None
        or pa.types.is_nested(array.type)
        or isinstance(array.type, pa.BaseExtensionType)
    ):
        return pa.array([None if value is None else str(value) for value in values], pa.string())
    return array
