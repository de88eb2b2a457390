"""`model.safetensors`: a bundle of a model's kind, format, checksum and content.

Each kind's `stored` module has its schemas, against which a file is checked when it is written and
when it is read.
"""

import zlib
from importlib import import_module
from typing import Any

from ...shared.bundle import pack, unpack
from ...shared.errors import UserError
from .saved import SavedModel

FORMAT = 2
_FOLDERS = {"survival": "retention", "transmission": "selection"}


def _stored(kind: str) -> Any:
    """Imported on use, since each brings all of its kind's models."""
    return import_module(f".{_FOLDERS[kind]}.stored", __package__)


def write_model(model: SavedModel[Any]) -> bytes:
    packed = pack(_stored(model.kind).to_fields(model))
    _stored(model.kind).SCHEMAS[FORMAT].model_validate(unpack(packed))
    return pack(
        {"format": FORMAT, "kind": model.kind, "crc32": zlib.crc32(packed), "content": packed}
    )


def read_model(file: bytes) -> SavedModel[Any]:
    try:
        saved = unpack(file)
        if saved["format"] > FORMAT:
            raise UserError("the model was saved by a newer version of Muster")
        if zlib.crc32(saved["content"]) != saved["crc32"]:
            raise ValueError("the checksum differs")
        if (kind := saved["kind"]) not in _FOLDERS:
            raise UserError(f"predict cannot apply a model of the kind {kind!r}")
        fields = unpack(saved["content"])
        _stored(kind).SCHEMAS[saved["format"]].model_validate(fields)
    except UserError:
        raise
    except (ValueError, KeyError, TypeError):
        raise UserError("the model file is damaged, or is not one of Muster's") from None
    return _stored(kind).from_fields(fields)
