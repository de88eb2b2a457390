"""The zip format (PKWARE's APPNOTE), put together from pieces that were encoded apart.

`zipfile` takes no data that is already deflated, and no codec but zlib, which is a third as quick
as ISA-L. Every file is dated 1980.
"""

import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from isal import isal_zlib

_STORED, _DEFLATED = 0, 8
_LAST_BLOCK = b"\x03\x00"  # of a deflate stream: final, and empty
_VERSION, _ZIP64_VERSION = 20, 45
_UTF8_NAME, _FIRST_DAY = 0x800, 0x21
_IN_ZIP64 = 0xFFFF_FFFF  # in place of a size or an offset
_LARGEST_PLAIN = 2**31 - 1  # Some readers take sizes and offsets as signed.


@dataclass(frozen=True)
class ZipPiece:
    """A stretch of a file, as the archive holds it."""

    data: np.ndarray  # bytes, which a bundle gives back uncopied
    size: int  # with the checksum, of the stretch before any deflating
    crc: int


@dataclass(frozen=True)
class ZipMember:
    name: str
    pieces: Sequence[ZipPiece]
    is_deflated: bool = False


def as_it_is(content: Any) -> ZipPiece:
    """Of any buffer."""
    data = np.frombuffer(content, np.uint8)
    return ZipPiece(data, len(data), isal_zlib.crc32(content))


def deflated(chunks: Iterable[Any]) -> ZipPiece:
    """Of texts or buffers. It ends on a whole byte, so that any other piece can follow."""
    compressor, packed = isal_zlib.compressobj(1, wbits=-isal_zlib.MAX_WBITS), []
    size = crc = 0
    for chunk in chunks:
        content = chunk.encode() if isinstance(chunk, str) else chunk
        size, crc = size + len(content), isal_zlib.crc32(content, crc)
        packed.append(compressor.compress(content))
    packed.append(compressor.flush(isal_zlib.Z_FULL_FLUSH))
    return ZipPiece(np.frombuffer(b"".join(packed), np.uint8), size, crc)


def write_zip(members: Sequence[ZipMember]) -> list[bytes | memoryview]:
    """The archive's bytes, in which the members' pieces are not copied."""
    archive, directory, offset = list[bytes | memoryview](), [], 0
    for member in members:
        body = [piece.data.data for piece in member.pieces]
        ending = [_LAST_BLOCK] if member.is_deflated else []
        length = sum(map(len, [*body, *ending]))
        header, entry = _headers(member, length, offset)
        archive += [header, *body, *ending]
        directory.append(entry)
        offset += len(header) + length
    listing = b"".join(directory)
    return [*archive, listing, _end(len(members), len(listing), offset)]


def _headers(member: ZipMember, length: int, offset: int) -> tuple[bytes, bytes]:
    """The one before its data, and its entry in the directory."""
    name, size = member.name.encode(), sum(piece.size for piece in member.pieces)
    crc = reduce(lambda crc, p: isal_zlib.crc32_combine(crc, p.crc, p.size), member.pieces, 0)
    version, extra, entry_extra = _VERSION, b"", b""
    if max(size, length, offset) > _LARGEST_PLAIN:
        version, extra = _ZIP64_VERSION, struct.pack("<2H2Q", 1, 16, size, length)
        entry_extra = struct.pack("<2H3Q", 1, 24, size, length, offset)
        size = length = offset = _IN_ZIP64
    method = _DEFLATED if member.is_deflated else _STORED
    flags = 0 if member.name.isascii() else _UTF8_NAME
    common = struct.pack(
        "<5H3IH", version, flags, method, 0, _FIRST_DAY, crc, length, size, len(name)
    )
    header = b"PK\x03\x04" + common + struct.pack("<H", len(extra))
    entry = b"PK\x01\x02" + struct.pack("<H", version) + common
    entry += struct.pack("<4H2I", len(entry_extra), 0, 0, 0, 0, offset)
    return header + name + extra, entry + name + entry_extra


def _end(count: int, length: int, offset: int) -> bytes:
    """Says where the directory is."""
    zip64 = b""
    if offset > _LARGEST_PLAIN:
        versions = _ZIP64_VERSION, _ZIP64_VERSION
        zip64 = struct.pack(
            "<4sQ2H2I4Q", b"PK\x06\x06", 44, *versions, 0, 0, count, count, length, offset
        )
        zip64 += struct.pack("<4sIQI", b"PK\x06\x07", 0, offset + length, 1)
        offset = _IN_ZIP64
    return zip64 + struct.pack("<4s4H2IH", b"PK\x05\x06", 0, 0, count, count, length, offset, 0)
