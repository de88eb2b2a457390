"""What a job read, as its report and its workbook name it."""

from pathlib import PurePath
from typing import Any

from ...shared.text import is_url


def data_name(summary: dict[str, Any]) -> str:
    """Empty if the job has no data."""
    spec = summary["spec"]
    if not spec.get("data"):
        return ""
    joins = ", ".join(map(_name, spec.get("join", [])))
    return f"{_name(spec['data'])}, joined to {joins}" if joins else _name(spec["data"])


def other_inputs(summary: dict[str, Any]) -> dict[str, str]:
    """Such as a saved model, by the option that gave it."""
    given = {option: summary["spec"].get(option) for option in summary["input_sha256"]}
    return {
        option: _name(source)
        for option, source in given.items()
        if option != "data" and isinstance(source, str)
    }


def without_folders(summary: dict[str, Any]) -> dict[str, Any]:
    """The options, with files by name alone: a report is handed on, and a path names its owner."""
    named: dict[str, Any] = summary["spec"] | other_inputs(summary)
    if isinstance(named.get("data"), str):
        named["data"] = _name(named["data"])
    if named.get("join"):
        named["join"] = [_name(each) for each in named["join"]]
    return named


def _name(source: str) -> str:
    return source if is_url(source) else PurePath(source).name
