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
_TREES = {
    "family": Literal["boosted", "forest"],
    "forest": bool,
    "risks": list[ndarray],
    "nodes": record("feature value left missing_left"),
    "tuned": int,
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
    | record("shift baseline", **_TREES)
    | record("shift", family=Literal["network"], scaling=_SCALING, **_NETWORK)
    | record("shift range", family=Literal["paper"], **_NETWORK)
)
_SOURCE = record(
    name=str, form=str, labels=NAMES, has_history=bool, numbers=list[int], code=int | None
)
_ENSEMBLE = record(members=list_of(_MEMBER), weights=list[float], shift=float)
_FORECASTER = record(
    encoder=record(sources=list_of(_SOURCE), settled_period=float | None),
    clock=record("knots"),
    horizons=int,
    ensemble=_ENSEMBLE,
    causes=list_of(_MEMBER),
    typical=list_of(record("numbers codes", feature=str)),
    panel=bool,
)
_OPTIONS = ["id", "period", "start", "end", "duration", "event", "reason", "step", "as_of"]
_LAYOUT = record(shape=str, repeats=str, observed_from=TEXT, **dict.fromkeys(_OPTIONS, TEXT))
_ERROR = record("drift", leavers=int, leavers_by=dict[str, dict[str, int]])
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
    error=_ERROR,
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
_NEW_IN_MODEL: dict[str, Any] = {
    "carry": (NAMES, []),
    "issued": (issued.SCHEMA, None),
    "is_unranked": (bool, False),
}
_CALENDAR = record(
    axis=record(today=float, step=float, a_year=float, is_monthly=bool),
    posterior=record("level walk jump_rate shock outlier_rate"),
    season=record("factor error"),
)
_SCOPE = record(column=int, years_a_step=float, category=int | None, code=int)
_RETIREMENT = record("kinds factors", scope=_SCOPE, age=float, share=float)
_NEW_IN_HAZARDS: dict[str, Any] = {
    "is_last_unmarked": (bool, False),
    "calendar": (_CALENDAR, None),
    "retirement": (list_of(_RETIREMENT), []),
}
_NEW_IN_ENSEMBLE: dict[str, Any] = {"near_weights": (list[float], None), "near_intervals": (int, 0)}
_MEMBERS_2 = list_of(_MEMBER | record("shift baseline aged gains", **_TREES))
_ENSEMBLE_2 = create_model("Record", __base__=_ENSEMBLE, members=_MEMBERS_2, **_NEW_IN_ENSEMBLE)
_NEW_IN_SOURCE: dict[str, Any] = {
    "growth": (float, 0.0),
    "base": (float, 0.0),
    "is_age": (bool, False),
}
_SOURCE_2 = create_model("Record", __base__=_SOURCE, **_NEW_IN_SOURCE)
_ENCODER_2 = record(sources=list_of(_SOURCE_2), settled_period=float | None)
_FORECASTER_2 = create_model(
    "Record",
    __base__=_FORECASTER,
    encoder=_ENCODER_2,
    ensemble=_ENSEMBLE_2,
    causes=_MEMBERS_2,
    **_NEW_IN_HAZARDS,
)
_SURVIVAL_2 = create_model(
    "Record", __base__=_SURVIVAL, layout=_LAYOUT_2, forecaster=_FORECASTER_2, **_NEW_IN_MODEL
)
SCHEMAS = {1: _SURVIVAL, 2: _SURVIVAL_2}


def to_fields(model: RetentionForecaster) -> dict[str, Any]:
    fields = _in_use(model, _NEW_IN_MODEL)
    hazards = _in_use(fields.pop("hazards"), _NEW_IN_HAZARDS)
    hazards["ensemble"] = _in_use(hazards["ensemble"], _NEW_IN_ENSEMBLE)
    sources = [_in_use(source, _NEW_IN_SOURCE) for source in model.hazards.encoder.sources]
    hazards["encoder"] = vars(model.hazards.encoder) | {"sources": sources}
    hazards["clock"] = hazards.pop("grid")
    fields["error"] = {name: vars(model.error)[name] for name in _ERROR.model_fields}
    fields["forecaster"] = hazards
    fields["layout"] = {
        name: value
        for name, value in vars(model.layout).items()
        if name in _LAYOUT.model_fields or (name in _NEW_IN_LAYOUT and value)
    }
    return fields


def _in_use(part: object, new: dict[str, Any]) -> dict[str, Any]:
    """Its fields, less those new to format 2 that it does without."""
    return {name: each for name, each in vars(part).items() if name not in new or each}


def from_fields(fields: dict[str, Any]) -> RetentionForecaster:
    """From a file of any format."""
    fields["hazards"] = fields.pop("forecaster")
    fields["hazards"]["grid"] = fields["hazards"].pop("clock")
    fields["error"]["calendar"] = fields["hazards"].get("calendar")
    return as_type(RetentionForecaster, fields)
