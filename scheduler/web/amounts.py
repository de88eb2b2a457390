"""Numbers as people type them into a form: `1,000`, `$15,000`, `2,5` or `30%`.

The table reader says what a text can mean. The option settles which is meant, or nothing does.
"""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypedDict

from pydantic import TypeAdapter, ValidationError

from ...shared.errors import UserError
from ...shared.specs.parsing import shapes, split_commas
from .controls import Control, Holds

_PLAIN = re.compile(r"-?[0-9]*\.?[0-9]+")
_THREE_DECIMALS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")  # or else thousands
_BETWEEN_ITEMS = re.compile(r";|,\s")
_LEADING_ZERO = re.compile(r"0[0-9]")


class Readings(TypedDict):
    values: list[float]  # none, one, or two with the smaller first
    has_currency: bool


Read = Callable[[str], Readings]


def plain_number(text: str) -> float | None:
    """If it can be read in only one way, whatever the option."""
    if not _PLAIN.fullmatch(text) or _THREE_DECIMALS.fullmatch(text):
        return None
    with suppress(ValueError):
        return int(text)
    return float(text)


def as_typed(value: Any) -> Any:
    """1.125 as 1.1250, which nobody can take for thousands."""
    if isinstance(value, list):
        return [as_typed(each) for each in value]
    if isinstance(value, float) and _THREE_DECIMALS.fullmatch(str(value)):
        return f"{value}0"
    return value


def with_amounts(value: Any, control: Control, read: Read) -> Any:
    """The value with its texts as numbers, however deep they are. Other texts stay, for the spec.

    An error's message is to follow the option's name.
    """
    if isinstance(value, Mapping):
        members = {each.name: each for each in control.members}
        return {
            name: with_amounts(each, inner, read)
            if (inner := control.item or members.get(name))
            else each
            for name, each in value.items()
        }
    if control.holds not in (Holds.NUMBER, Holds.FILE_OR_NUMBER):
        return value
    if not control.is_list:
        return _amount(value.strip(), control, read) if isinstance(value, str) else value
    if not isinstance(value, str):
        return value
    parts = [part.strip(" ,") for part in _BETWEEN_ITEMS.split(value)]
    return [item for part in parts if part for item in _items(part, control, read)]


def _items(text: str, control: Control, read: Read) -> list[Any]:
    """A comma with no space after it may be within a number, or between two."""
    if "," not in text:
        return [_amount(text, control, read)]
    parts = split_commas(text)
    one, several = _amount(text, control, read), [_amount(each, control, read) for each in parts]
    if not _is_allowed(one, control):
        return [one] if any(map(_LEADING_ZERO.match, parts)) else several
    if any(map(_LEADING_ZERO.match, parts)) or not all(_is_allowed(n, control) for n in several):
        return [one]
    raise UserError(
        f"has {text!r}, which can be read in two ways; write {one} for one number, "
        f"or {', '.join(parts)} with spaces for several"
    )


def _amount(text: str, control: Control, read: Read) -> Any:
    if (plain := plain_number(text)) is not None:
        return plain
    if text.endswith("%"):
        return _percentage(text, control, read)
    found = read(text)
    values = [int(each) if each.is_integer() else each for each in found["values"]]
    if not values:
        return text
    least_money, smaller, larger = control.money_above, values[0], values[-1]
    if found["has_currency"] and least_money and 0 < larger <= least_money:
        raise UserError(f"cannot be {text!r}: a sum of money must be above {least_money:g}")
    # Neither a count nor money is written with three decimals.
    is_money = found["has_currency"] or (least_money is not None and smaller > least_money)
    if len(values) == 1 or is_money or float not in shapes(control.annotation):
        return larger
    allowed = [each for each in values if _is_allowed(each, control)]
    if len(allowed) > 1:
        raise UserError(
            f"is {text!r}, which can be read in two ways; write {larger} or {as_typed(smaller)}"
        )
    return allowed[0] if allowed else text


def _percentage(text: str, control: Control, read: Read) -> Any:
    """Only a share takes one from here. Any other option that does so knows what it is of."""
    if not (values := read(text[:-1].strip())["values"]):
        return text
    if _is_allowed(0.5, control) and not _is_allowed(2, control):
        return float(f"{values[0]:.15f}e-2")
    return f"{values[0]:.15g}%"


def _is_allowed(value: Any, control: Control) -> bool:
    with suppress(ValidationError):
        TypeAdapter(control.annotation).validate_python(value)
        return not isinstance(value, str)
    return False
