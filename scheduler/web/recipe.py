"""The command and the job file that do what a form does."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import tomli_w

from ...shared.errors import Answer
from ...shared.text import command_line

_OUT = ["--out", "results"]


class Recipe(NamedTuple):
    command: str
    job_file: str


def recipe_of(kind: str, options: Mapping[str, Any]) -> Recipe:
    """Files are named with no folder, so both work from the folder that has them."""
    given = _without_none(options)
    job_file = tomli_w.dumps({"kind": kind, **given}, multiline_strings=True)
    if not all(map(_fits_a_flag, given.values())):
        return Recipe(command_line(["muster", "run", "job.toml", *_OUT]), job_file)
    data = [str(given.pop("data"))] if "data" in given else []
    words = ["muster", "run", kind, *data, *Answer("", given).flags, *_OUT]
    return Recipe(command_line(words), job_file)


def _without_none(options: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: _without_none(value) if isinstance(value, dict) else value
        for name, value in options.items()
        if value is not None
    }


def _fits_a_flag(value: Any, *, is_inside: bool = False) -> bool:
    """A flag splits its items at commas, and has no way to write a table in a table."""
    if isinstance(value, dict):
        has_plain_names = not any("=" in name or "," in name for name in value)
        return not is_inside and has_plain_names and _fits_a_flag(list(value.values()))
    if isinstance(value, list):
        return all(_fits_a_flag(each, is_inside=True) for each in value)
    return "\n" not in str(value) and not (is_inside and "," in str(value))
