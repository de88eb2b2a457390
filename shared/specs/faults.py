"""What is wrong with an option's value, in Muster's words and not in pydantic's."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from ..errors import UserError
from ..text import without_password

# By pydantic's type of error, to be filled in from its context.
_NEEDS = {
    "greater_than": "it must be above {gt}",
    "greater_than_equal": "it must be at least {ge}",
    "less_than": "it must be below {lt}",
    "less_than_equal": "it must be at most {le}",
    "literal_error": "it must be {expected}",
    "string_too_short": "it must not be blank",
    "extra_forbidden": "there is no such option",
    "value_error": "{error}",
}
# By the first word of the type, for a value of the wrong sort.
_SORTS = {
    "int": "a whole number",
    "float": "a number",
    "finite": "a number",
    "bool": "true or false",
    "date": "a date such as 2024-12-31",
    "string": "one piece of text",
    "path": "the name of a file",
    "list": "a list",
    "dict": "names, each with a value",
    "model": "names, each with a value",
}


class OptionFaults(UserError):
    """A terminal shows the first, and a form shows them all."""

    def __init__(self, message: str = "", by_option: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.by_option = dict(by_option or {})  # under "" is that of several options together


def faults_in(error: ValidationError, whose: str) -> OptionFaults:
    """Each option's first. `whose` is the kind, or whatever else has these options."""
    by_option: dict[str, str] = {}
    for fault in error.errors():
        by_option.setdefault(str(fault["loc"][0]) if fault["loc"] else "", _worded(fault, whose))
    return OptionFaults(explained(error, whose), by_option)


def explained(error: ValidationError, whose: str) -> str:
    return _worded(error.errors()[0], whose)


def _worded(fault: Mapping[str, Any], whose: str) -> str:
    if not fault["loc"]:
        return _what_it_needs(fault)
    key, given = fault["loc"][0], fault["input"]
    if fault["type"] == "missing":
        return f"{whose} needs a value for `{key}`"
    shown = (
        repr(without_password(given)) if isinstance(given, str) else without_password(repr(given))
    )
    return f"`{key}` cannot be {shown}: {_what_it_needs(fault)}"


def _what_it_needs(fault: Mapping[str, Any]) -> str:
    if wording := _NEEDS.get(fault["type"]):
        return wording.format_map({key: _plain(each) for key, each in fault.get("ctx", {}).items()})
    if sort := _SORTS.get(fault["type"].partition("_")[0]):
        return f"it must be {sort}"
    return fault["msg"][:1].lower() + fault["msg"][1:]  # a check that only an outside kind has


def _plain(value: object) -> object:
    return f"{value:,.15g}" if isinstance(value, int | float) else value
