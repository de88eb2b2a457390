"""From a form as it was filled in to options, shaped as a job file has them."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from werkzeug.datastructures import MultiDict

from ...shared.specs.parsing import split_commas
from .amounts import plain_number
from .controls import Control, Holds

_NOTHING = (None, "", [], {})


def options_from(
    form: "MultiDict[str, str]", controls: Iterable[Control], prefix: str = ""
) -> dict[str, Any]:
    """What was left blank is not among them."""
    values = {each.name: _value(form, each, prefix + each.name) for each in controls}
    return {name: value for name, value in values.items() if value not in _NOTHING}


def with_files_renamed(
    options: Mapping[str, Any], controls: Mapping[str, Control], rename: Callable[[str], str]
) -> dict[str, Any]:
    """Pass each value that names a file through `rename`, however deep it is."""

    def renamed(value: Any, control: Control | None) -> Any:
        if control is None:
            return value
        if isinstance(value, list):
            return [renamed(each, control) for each in value]
        if isinstance(value, dict) and control.item:
            return {name: renamed(each, control.item) for name, each in value.items()}
        if isinstance(value, dict):
            return with_files_renamed(value, {each.name: each for each in control.members}, rename)
        is_file = control.holds in (Holds.FILE, Holds.FILE_OR_NUMBER) and isinstance(value, str)
        # A matrix may be given itself, as several lines.
        return rename(value) if is_file and "\n" not in value else value

    return {name: renamed(value, controls.get(name)) for name, value in options.items()}


def as_list(value: Any, control: Control) -> list[Any]:
    """A job file may give a list as one text, or as its only item."""
    if isinstance(value, str) and control.holds is not Holds.FILE:
        return split_commas(value)
    if value in _NOTHING:
        return []
    return value if isinstance(value, list) else [value]


def _value(form: "MultiDict[str, str]", control: Control, key: str) -> Any:
    if control.holds is Holds.OPTIONS:
        return options_from(form, control.members, f"{key}.")
    if control.holds is Holds.ENTRIES:
        return _entries(form, control, key)
    text = form.get(key, "").replace("\r\n", "\n")
    if control.holds is Holds.MARK and text and (labels := form.getlist(f"{key}.is")):
        return f"{text}={','.join(labels)}"
    if not control.is_list:
        return _typed(text, control)
    if control.holds is Holds.NUMBER:
        numbers = [plain_number(each) for each in text.strip().split(", ")]
        return text.strip() if None in numbers else numbers
    if control.holds is Holds.TEXT:
        return [line.strip() for line in text.split("\n") if line.strip()]
    return [each for each in form.getlist(key) if each]


def _entries(form: "MultiDict[str, str]", control: Control, key: str) -> Any:
    assert control.item is not None
    entries = {}
    for number in form.getlist(key):
        name = form.get(f"{key}.{number}.name", "").strip()
        value = _value(form, control.item, f"{key}.{number}.value")
        while name in entries and (name or value not in _NOTHING):
            name += " "  # so that the form shows both again, beside `misnamed`'s message
        if name or value not in _NOTHING:
            entries[name] = value
    if control.may_be_bare and list(entries) == [""]:
        return entries[""]
    return entries


def misnamed(control: Control, value: Any) -> str:
    """What is wrong with the names of its entries, if anything."""
    if control.holds is not Holds.ENTRIES or not isinstance(value, dict):
        return ""
    names = [name.strip() for name in value]
    if "" in names:
        return f"each entry of `{control.name}` needs a name"
    for name in names:
        if names.count(name) > 1:
            return f"`{control.name}` has two entries called {name!r}; rename one"
    return ""


def _typed(text: str, control: Control) -> Any:
    """Text that is no plain number stays text, for `amounts` to read."""
    if control.holds is Holds.SWITCH:
        return {"true": True, "false": False}.get(text.lower(), text)
    if control.holds in (Holds.NUMBER, Holds.FILE_OR_NUMBER):
        number = plain_number(text.strip())
        return text.strip() if number is None else number
    return text if control.holds is Holds.FILE else text.strip()
