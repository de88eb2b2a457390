"""A selection model's fields in each file format. Format 1 is released, and never changes."""

from typing import Any

from numpy import ndarray
from pydantic import create_model

from ....shared.bundle import as_type
from ..schema import NAMES, READING, TEXT, list_of, record
from .model import SelectionModel

_CODING = record(
    name=str,
    labels=NAMES,
    has_missing=bool,
    cuts=list[float] | None,
    span=list[float],
    centre=float,
    scale=float,
    states=dict[str, int] | None,
)
_TARGET = record(
    name=str, form=str, classes=NAMES, coarse=list[int], lower_is_better=bool, correction=float
)
_TRANSMISSION = record(
    target=_TARGET,
    codings=list_of(_CODING),
    model=record(
        form=str,
        encoder=record(
            "ordered marked states shares unknown",
            interactions=list[list[int]],
            cells=list[ndarray],
        ),
        weights=record("first second cells first_bias second_bias"),
        centre=float,
        scale=float,
    ),
    record=READING,
    id=TEXT,
    event=TEXT,
    by=NAMES,
    protected=NAMES,
    selection_ratio=float,
    quality=str,
)
_TARGET_2 = create_model("Record", __base__=_TARGET, is_direction_given=(bool, False))
_TRANSMISSION_2 = create_model("Record", __base__=_TRANSMISSION, target=_TARGET_2)
SCHEMAS = {1: _TRANSMISSION, 2: _TRANSMISSION_2}


def to_fields(model: SelectionModel) -> dict[str, Any]:
    fields = dict(vars(model))
    if not model.target.is_direction_given:
        fields["target"] = dict(vars(model.target))
        del fields["target"]["is_direction_given"]
    return fields


def from_fields(fields: dict[str, Any]) -> SelectionModel:
    """From a file of any format."""
    return as_type(SelectionModel, fields)
