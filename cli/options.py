"""A spec's fields as click options."""

import re
import typing
from typing import Any

import click
from pydantic.fields import FieldInfo

from ..shared.errors import UserError, did_you_mean
from ..shared.specs.base import Spec
from ..shared.specs.parsing import shapes, split_commas, split_for
from ..shared.text import is_url

_METAVARS = {dict: "NAME=VALUE", list: "A,B", float: "NUMBER", int: "N"}
_BETWEEN_PAIRS = re.compile(r",(?![0-9][^,=]*(?:,|$))")


def options_of(spec: type[Spec]) -> list[click.Option]:
    return [_option(name, field) for name, field in spec.own_fields_first() if name != "data"]


def given_options(spec: type[Spec], values: dict[str, Any]) -> dict[str, Any]:
    """What the user gave, shaped as a job file would give it."""
    given = {name: value for name, value in values.items() if value not in (None, ())}
    return {
        name: _gather(name, spec.model_fields[name], value) if isinstance(value, tuple) else value
        for name, value in given.items()
    }


def swept_options(spec: type[Spec], texts: tuple[str, ...]) -> dict[str, list[Any]]:
    """From `--each KEY=A,B`, each option's values, shaped as a job file would give them."""
    words: dict[str, list[str]] = {}
    for text in texts:
        key, _, values = text.partition("=")
        name = key.strip().lstrip("-").replace("-", "_")
        if not split_commas(values):
            raise UserError(f"--each takes KEY=A,B, not {text!r}")
        if name not in spec.model_fields:
            hint = did_you_mean(name, spec.model_fields)
            raise UserError(f"{spec.kind} has no option {name!r}{hint}")
        # A password may have a comma.
        parts = re.split(r",(?=[\w+]+://)", values) if is_url(values) else split_commas(values)
        words.setdefault(name, []).extend(parts)

    def shaped(name: str, word: str) -> Any:
        field = spec.model_fields[name]
        return _gather(name, field, (word,)) if dict in shapes(field.annotation) else word

    return {name: [shaped(name, word) for word in dict.fromkeys(words[name])] for name in words}


def with_switch_values(args: list[str], params: list[click.Parameter]) -> list[str]:
    """Take `--switch false`, as a job file spells it, for `--no-switch`."""
    opposites = {each.opts[0]: each.secondary_opts[0] for each in params if each.secondary_opts}
    rewritten: list[str] = []
    for arg in args:
        name, equals, value = arg.partition("=")
        for word in (name, value) if equals and name in opposites else (arg,):
            if rewritten and rewritten[-1] in opposites and word.lower() in ("true", "false"):
                switch = rewritten.pop()
                word = switch if word.lower() == "true" else opposites[switch]
            rewritten.append(word)
    return rewritten


def _option(name: str, field: FieldInfo) -> click.Option:
    flag = name.replace("_", "-")
    kinds = shapes(field.annotation)
    text = field.description or ""
    if field.is_required():
        text += "  [required]"
    elif default := Spec.shown_default(field):
        text += f"  [default: {default}]"
    if bool in kinds:
        return click.Option([f"--{flag}/--no-{flag}", name], default=None, help=text)
    choices = _choices(field.annotation)
    metavar = next((_METAVARS[kind] for kind in _METAVARS if kind in kinds), "TEXT")
    if name == "join":
        metavar = "FILE"
    return click.Option(
        [f"--{flag}", name],
        multiple=list in kinds or dict in kinds,
        metavar="|".join(choices) or metavar,
        help=text,
        shell_complete=lambda _, __, start: [each for each in choices if each.startswith(start)],
    )


def _choices(annotation: Any) -> list[str]:
    if typing.get_origin(annotation) is typing.Literal:
        return [str(choice) for choice in typing.get_args(annotation)]
    return [choice for inner in typing.get_args(annotation) for choice in _choices(inner)]


def _pairs_in(text: str) -> list[str]:
    """A comma within a number, as in `sales=1,000`, ends no pair."""
    return [part.strip() for part in _BETWEEN_PAIRS.split(text) if part.strip()]


def _gather(name: str, field: FieldInfo, texts: tuple[str, ...]) -> Any:
    if dict not in shapes(field.annotation):
        return [part for text in texts for part in split_for(field.annotation, text)]
    if len(texts) == 1 and "=" not in texts[0]:
        return texts[0]
    holds_lists = "list" in str(field.annotation)
    pairs = texts if holds_lists else [part for text in texts for part in _pairs_in(text)]
    table = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise UserError(f"--{name.replace('_', '-')} takes NAME=VALUE, not {pair!r}")
        table[key.strip()] = split_commas(value) if holds_lists else value.strip()
    return table
