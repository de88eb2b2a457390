"""A retention model's fields in each file format. Format 1 is released, and never changes."""

from typing import Any, Literal

from numpy import ndarray
from pydantic import create_model

from ....shared.bundle import as_type
from ..schema import NAMES, READING, TEXT, by_name, list_of, record
from . import issued
from .forecaster import RetentionForecaster

_SCALING = record("gaps", values=list[ndarray], scores=list[ndarray])
_NETWORK = {
    "weights": record(
        "table columns offsets states",
        ramps=record("columns low high centre gain"),
        layers=list_of(record("matrix bias", pieces=int)),
    ),
    "losses": list_of(record(epoch=int, phase=int, training=float, validation=float | None)),
}
_MEMBER = (
    record(
        "shift baseline weights",
        family=Literal["logistic", "cox"],
        proportional=bool,
        scaling=_SCALING,
        bent=list[int],
        tuned=float,
    )
    | record(
        "shift baseline",
        family=Literal["boosted", "forest"],
        forest=bool,
        risks=list[ndarray],
        nodes=record("feature value left missing_left"),
        tuned=int,
    )
    | record("shift", family=Literal["network"], scaling=_SCALING, **_NETWORK)
    | record("shift range", family=Literal["paper"], **_NETWORK)
)
_SOURCE = record(
    name=str, form=str, labels=NAMES, has_history=bool, numbers=list[int], code=int | None
)
_FORECASTER = record(
    encoder=record(sources=list_of(_SOURCE), settled_period=float | None),
    clock=record("knots"),
    horizons=int,
    ensemble=record(members=list_of(_MEMBER), weights=list[float], shift=float),
    causes=list_of(_MEMBER),
    typical=list_of(record("numbers codes", feature=str)),
    panel=bool,
)
_OPTIONS = ["id", "period", "start", "end", "duration", "event", "reason", "step", "as_of"]
_LAYOUT = record(shape=str, repeats=str, observed_from=TEXT, **dict.fromkeys(_OPTIONS, TEXT))
_SURVIVAL = record(
    layout=_LAYOUT,
    reading=READING,
    columns=NAMES,
    step=str,
    dated=bool,
    as_of=str,
    forecaster=_FORECASTER,
    causes=NAMES,
    by=NAMES,
    error=record("drift", leavers=int, leavers_by=dict[str, dict[str, int]]),
    profile=by_name(record("edges counts")),
    concordance=float | None,
    ids=NAMES | None,
    past=record("person anchor", values=dict[str, ndarray]) | None,
)
_ANSWERS = ["present", "leave", "window", "rehire_date", "undated_exits", "old_ends", "early_ends"]
_NEW_IN_LAYOUT: dict[str, Any] = {
    **dict.fromkeys([*_ANSWERS, "overlaps", "status"], (TEXT, None)),
    "staying": (NAMES, []),
}
_LAYOUT_2 = create_model("Record", __base__=_LAYOUT, **_NEW_IN_LAYOUT)
_NEW_IN_MODEL: dict[str, Any] = {"carry": (NAMES, []), "issued": (issued.SCHEMA, None)}
_FORECASTER_2 = create_model("Record", __base__=_FORECASTER, is_last_unmarked=(bool, False))
_SURVIVAL_2 = create_model(
    "Record", __base__=_SURVIVAL, layout=_LAYOUT_2, forecaster=_FORECASTER_2, **_NEW_IN_MODEL
)
SCHEMAS = {1: _SURVIVAL, 2: _SURVIVAL_2}


def to_fields(model: RetentionForecaster) -> dict[str, Any]:
    fields = {name: each for name, each in vars(model).items() if name not in _NEW_IN_MODEL or each}
    hazards = dict(vars(fields.pop("hazards")))
    hazards["clock"] = hazards.pop("grid")
    if not model.hazards.is_last_unmarked:
        del hazards["is_last_unmarked"]
    fields["forecaster"] = hazards
    fields["layout"] = {
        name: value
        for name, value in vars(model.layout).items()
        if name in _LAYOUT.model_fields or (name in _NEW_IN_LAYOUT and value)
    }
    return fields


def from_fields(fields: dict[str, Any]) -> RetentionForecaster:
    """From a file of any format."""
    fields["hazards"] = fields.pop("forecaster")
    fields["hazards"]["grid"] = fields["hazards"].pop("clock")
    return as_type(RetentionForecaster, fields)
