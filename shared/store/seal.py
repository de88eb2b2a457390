"""A checksum at the end of an object, so that damage is noticed when it is read."""

import json
from typing import Any

from isal import isal_zlib

from ..errors import DamagedObject

_LENGTH = len(b"\ncrc32 00000000\n")


def seal(*payload: bytes | memoryview) -> list[bytes | memoryview]:
    """The payload may come in pieces, which are not joined."""
    return [*payload, _trailer(*payload)]


def seal_json(value: Any) -> list[bytes | memoryview]:
    return seal(json.dumps(value).encode())


def unseal(sealed: bytes | memoryview, name: str) -> memoryview:
    view = memoryview(sealed)
    payload = view[:-_LENGTH]
    if view[-_LENGTH:] != _trailer(payload):
        raise DamagedObject(f"the stored object {name} is damaged")
    return payload


def unseal_json(sealed: bytes, name: str) -> Any:
    return json.loads(bytes(unseal(sealed, name)))


def _trailer(*payload: bytes | memoryview) -> bytes:
    checksum = 0
    for piece in payload:
        checksum = isal_zlib.crc32(piece, checksum)
    return b"\ncrc32 %08x\n" % checksum
