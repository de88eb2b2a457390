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
_ENCODER = record(
    "ordered marked states shares unknown", interactions=list[list[int]], cells=list[ndarray]
)
_PREDICTOR = {"form": str, "encoder": _ENCODER, "centre": float, "scale": float}
_NETWORK = record(weights=record("first second cells first_bias second_bias"), **_PREDICTOR)
_TRANSMISSION = record(
    target=_TARGET,
    codings=list_of(_CODING),
    model=_NETWORK,
    record=READING,
    id=TEXT,
    event=TEXT,
    by=NAMES,
    protected=NAMES,
    selection_ratio=float,
    quality=str,
)

_COEFFICIENTS = record("dense cells intercept")
_KEY = record(coefficients=_COEFFICIENTS, **_PREDICTOR)
_TREES = record(
    "intercept",
    nodes=list_of(record("feature value left missing_left")),
    rounds=int,
    key=_COEFFICIENTS | None,
    **_PREDICTOR,
)
_NORMS: Any = record("quantiles shares") | None
_TRANSMISSION_2 = create_model(
    "Record",
    __base__=_TRANSMISSION,
    target=create_model("Record", __base__=_TARGET, is_direction_given=(bool, False)),
    model=_NETWORK | _KEY | _TREES,
    norms=(_NORMS, None),
)
SCHEMAS = {1: _TRANSMISSION, 2: _TRANSMISSION_2}


def to_fields(model: SelectionModel) -> dict[str, Any]:
    fields = dict(vars(model))
    if not model.target.is_direction_given:
        fields["target"] = dict(vars(model.target))
        del fields["target"]["is_direction_given"]
    if model.norms is None:
        del fields["norms"]
    return fields


def from_fields(fields: dict[str, Any]) -> SelectionModel:
    """From a file of any format."""
    return as_type(SelectionModel, fields)
