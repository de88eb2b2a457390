"""Tells a file's format from its content, and calls the reader for it."""

import gzip
import lzma
import re
import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from ..errors import Answer, Question, UserError
from ..questions import ask
from ..specs.reading import ReadOptions
from ..store.parts import TABLE_SUFFIXES
from . import limits
from .cells import RawTable, Wanted
from .delimited import read_delimited
from .frames import read_parquet
from .margins import drop_side_blocks
from .rows import drop_non_data

_XLS, _ZIP = b"\xd0\xcf\x11\xe0", b"PK\x03\x04"
# Before version 13, Stata wrote only its format's number, the byte order and a 1.
_LABELLED = {"SPSS": rb"\$FL[23]", "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01"}
_MOST_FILES_OFFERED = 20
_OTHER_FORMATS = {
    b"%PDF-": "a PDF",
    b"<?xml": "XML",
    b"<html": "a web page",
    b"<!DOCTYPE": "a web page",
    b'{"': "JSON",
    b"[{": "JSON",
    b"\xfd7zXZ": "packed with xz",
    b"\x28\xb5\x2f\xfd": "packed with zstd",
    b"BZh91AY": "packed with bzip2",
    b"7z\xbc\xaf": "packed with 7-Zip",
    b"Rar!\x1a": "packed with RAR",
    b"{\\rtf": "a text document",
    **dict.fromkeys(
        [b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*"], "a picture"
    ),
}


def read_file(path: Path, options: ReadOptions, wanted: Wanted) -> RawTable:
    """An error's message is to follow `cannot read FILE: `."""
    try:
        return _read_raw(path, options, wanted)
    except UnicodeError:
        raise UserError("its text is not in one encoding; give --encoding") from None
    except (EOFError, gzip.BadGzipFile, zlib.error, zipfile.BadZipFile):
        raise UserError("it is cut short or damaged") from None
    except OSError as error:
        raise UserError(str(error.strerror or error)) from None


def _read_raw(
    path: Path, options: ReadOptions, wanted: Wanted, *, is_unpacked: bool = False
) -> RawTable:
    with path.open("rb") as file:
        start = file.read(16)
    for magic, what in _OTHER_FORMATS.items():
        if start.startswith(magic):
            raise UserError(f"it is {what}; save it as CSV, Parquet or xlsx")
    if start.startswith(b"PAR1\x15"):
        # Programs write these, so every row is data, and `row` lines up with the user's frame.
        return read_parquet(path, wanted)
    for program, magic in _LABELLED.items():
        if re.match(magic, start):
            from .labelled import read_labelled

            return read_labelled(path, program)
    if start.startswith(_ZIP) and not _is_workbook(path):
        if is_unpacked:
            raise UserError("it is a zip within a zip; unpack it first")
        return _read_zipped(path, options, wanted)
    if start.startswith((_ZIP, _XLS)):
        from .workbook import read_workbook

        raw = read_workbook(path, options, wanted)
    else:
        raw = read_delimited(path, options, wanted)
    drop_side_blocks(raw, wanted)
    drop_non_data(raw, options.total_rows)
    return raw


def _is_workbook(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return any(name.startswith("xl/") or name == "content.xml" for name in archive.namelist())


def _read_zipped(path: Path, options: ReadOptions, wanted: Wanted) -> RawTable:
    with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory(prefix="muster-") as folder:
        member = _choose_member(archive, options.sheet)
        if member.filename == options.sheet:
            options = options.model_copy(update={"sheet": None})
        # The reader of zips stops at the stated size, so that can be trusted.
        limits.check_unpacked(
            member.file_size, packed=path.stat().st_size, limit=limits.MAX_TEXT_BYTES
        )
        unpacked = Path(folder, "table")
        try:
            with archive.open(member) as source, unpacked.open("wb") as copy:
                shutil.copyfileobj(source, copy)
        except (RuntimeError, lzma.LZMAError):
            raise UserError("it has a password or an unknown packing; unpack it first") from None
        raw = _read_raw(unpacked, options, wanted, is_unpacked=True)
    raw.notes.insert(0, f"Read {member.filename!r} from the zip.")
    return raw


def _choose_member(archive: zipfile.ZipFile, given: str | None) -> zipfile.ZipInfo:
    """Beside one table there may be a README, and the hidden files that macOS adds."""
    files = {
        member.filename: member
        for member in archive.infolist()
        if not member.is_dir() and not PurePosixPath(member.filename).name.startswith(".")
    }
    if given in files:
        return files[given]
    tables = [name for name in files if PurePosixPath(name).suffix.lower() in TABLE_SUFFIXES]
    tables = sorted(tables or files, key=lambda name: -files[name].file_size)
    if not tables:
        raise UserError("it is a zip with no file in it")
    if len(tables) > 1:
        answers = [Answer(name, {"sheet": name}) for name in tables[:_MOST_FILES_OFFERED]]
        ask(Question("sheet", f"The zip has {len(tables):,} files. Which is the table?", answers))
    return files[tables[0]]
