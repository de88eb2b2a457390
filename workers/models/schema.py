"""The parts from which the schemas of saved models are made."""

from typing import Any

from numpy import ndarray
from pydantic import ConfigDict, create_model

_EXACTLY = ConfigDict(extra="forbid", arbitrary_types_allowed=True, defer_build=True)


def record(arrays: str = "", /, **others: Any) -> Any:
    """An object with just these keys. Those that `arrays` lists hold arrays."""
    fields: dict[str, Any] = dict.fromkeys(arrays.split(), ndarray) | others
    return create_model("Record", __config__=_EXACTLY, **fields)


def list_of(item: Any) -> Any:
    return list[item]


def by_name(item: Any) -> Any:
    return dict[str, item]


TEXT, NAMES = str | None, list[str]
READING = record(
    kinds=dict[str, str], ids=NAMES, date_order=TEXT, decimal_mark=TEXT, missing_values=NAMES
)
