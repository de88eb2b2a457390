"""What is wrong with an option's value, in Muster's words and not in pydantic's."""

from pydantic import ValidationError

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


def explained(error: ValidationError, whose: str) -> str:
    """Its first fault. `whose` is the kind, or whatever else has these options."""
    first = error.errors()[0]
    if not first["loc"]:
        return what_it_needs(error)
    key, given = first["loc"][0], first["input"]
    if first["type"] == "missing":
        return f"{whose} needs a value for `{key}`"
    shown = (
        repr(without_password(given)) if isinstance(given, str) else without_password(repr(given))
    )
    return f"`{key}` cannot be {shown}: {what_it_needs(error)}"


def what_it_needs(error: ValidationError) -> str:
    first = error.errors()[0]
    if wording := _NEEDS.get(first["type"]):
        return wording.format_map({key: _plain(each) for key, each in first.get("ctx", {}).items()})
    if sort := _SORTS.get(first["type"].partition("_")[0]):
        return f"it must be {sort}"
    return first["msg"][:1].lower() + first["msg"][1:]  # a check that only an outside kind has


def _plain(value: object) -> object:
    return f"{value:,.15g}" if isinstance(value, int | float) else value
