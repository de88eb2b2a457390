"""From options or a job file to a checked spec, with one clear line for what is wrong."""

import re
import tomllib
import types
import typing
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..errors import BACKSLASH_HINT, UserError, did_you_mean
from . import spec_class
from .base import Spec
from .faults import OptionFaults, faults_in
from .hints import hints_of

_THOUSANDS_OR_DECIMALS = re.compile(r"\+?([1-9][0-9]{0,2})[.,]([0-9]{3})")


def parse_spec(
    kind: str, options: Mapping[str, Any], *, folder: Path = Path(), is_confined: bool = False
) -> Spec:
    """Check the options. Relative paths are taken from `folder`.

    A confined spec can name what is directly in that folder, and no other path or database.
    """
    model = spec_class(kind)
    fields = model.model_fields
    for key in options:
        if key not in fields:
            raise UserError(f"{kind} has no option {key!r}{did_you_mean(key, fields)}")
    for key in hints_of(model).money:
        _refuse_two_readings(key, options.get(key))
    values = {
        key: _as_list(value, fields[key].annotation)
        if list in shapes(fields[key].annotation)
        else value
        for key, value in options.items()
    }
    try:
        return model.model_validate(values, context={"folder": folder, "is_confined": is_confined})
    except ValidationError as error:
        raise faults_in(error, kind) from None


def _refuse_two_readings(key: str, amount: object) -> None:
    if isinstance(amount, str) and (found := _THOUSANDS_OR_DECIMALS.fullmatch(amount.strip())):
        whole, rest = found.groups()
        decimals = rest[:2] if rest.endswith("0") else f"{rest}0"
        fault = (
            f"`{key}` cannot be {amount!r}: it can be read in two ways; write {whole}{rest} or "
            f"{whole}.{decimals}"
        )
        raise OptionFaults(fault, {key: fault})


def read_job_file(path: Path) -> tuple[str, dict[str, Any]]:
    """The file's kind and its options, not yet checked."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except ValueError:
        raise UserError(f"{path} is not a TOML file in UTF-8; save it as UTF-8") from None
    try:
        options = tomllib.loads(text)
    except ValueError as error:
        hint = f"; {BACKSLASH_HINT}" if "\\" in text else ""
        raise UserError(f"{path} is not a TOML file: {error}{hint}") from None
    if "kind" not in options:
        raise UserError(f'{path} needs a line such as kind = "survival"')
    return str(options.pop("kind")), options


def shapes(annotation: Any) -> list[Any]:
    """The outer types that a field takes: `list[int] | None` gives `list` and `NoneType`."""
    origin = typing.get_origin(annotation)
    if origin in (types.UnionType, typing.Union):
        return [shape for member in typing.get_args(annotation) for shape in shapes(member)]
    if origin is typing.Annotated:
        return shapes(typing.get_args(annotation)[0])
    return [origin or annotation]


def arguments_of(annotation: Any, origin: Any) -> Iterator[tuple[Any, ...]]:
    """Those of each `origin[...]` in a type, however it is wrapped."""
    if typing.get_origin(annotation) is origin:
        yield typing.get_args(annotation)
        return
    for inner in typing.get_args(annotation):
        yield from arguments_of(inner, origin)


def split_commas(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def split_for(annotation: Any, text: str) -> list[str]:
    """The items that one text gives a list. A path may have a comma, and so is one item."""
    holds_paths = any(Path in shapes(item) for item in typing.get_args(annotation))
    return [text] if holds_paths else split_commas(text)


def _as_list(value: Any, annotation: Any) -> Any:
    if isinstance(value, str):
        return split_for(annotation, value)
    return [value] if isinstance(value, int | float | Path) else value
