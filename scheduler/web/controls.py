"""A spec's options as the controls of a form.

Types give each control's shape, and `FormHints` say which name columns and which are rare. An
option names a file if the spec itself, when confined, refuses a path for it.
"""

import inspect
import typing
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from ...shared.entry_points import KIND_CODE
from ...shared.specs import kinds, spec_class
from ...shared.specs.base import Spec, TableSpec
from ...shared.specs.hints import FormHints, hints_of
from ...shared.specs.parsing import arguments_of, shapes
from ...shared.specs.reading import ReadOptions
from ...shared.specs.sources import OutsideFolder

MODEL = "model"  # an option of this name that takes a file takes an earlier job too
_FIRST = ("data", "join", "name")
# The specs' own words for these are about paths, databases and commands.
_HELP = {
    "data": "",
    "join": "About the same people, with the same id column: exits, pay or ratings, say.",
    "name": "To find it by, in the list of jobs.",
}
_NOT_OFFERED = {"query"}  # it needs a database
_SHOWN_WITHOUT_HINTS = 8


class Holds(StrEnum):
    TEXT = "text"
    NUMBER = "number"
    DATE = "date"
    SWITCH = "switch"
    CHOICE = "choice"
    COLUMN = "column"
    MARK = "mark"  # a column, or COLUMN=VALUE
    FILE = "file"
    FILE_OR_NUMBER = "file-or-number"
    ENTRIES = "entries"  # a table by name, each of whose values is an `item`
    OPTIONS = "options"  # a table of the `members`


@dataclass(frozen=True)
class Control:
    name: str
    label: str
    holds: Holds
    help: str = ""
    default: str = ""
    is_list: bool = False
    is_required: bool = False
    choices: tuple[str, ...] = ()
    item: "Control | None" = None
    may_be_bare: bool = False  # entries may be one value with no name
    members: tuple["Control", ...] = ()
    annotation: Any = None  # of one value, with its bounds
    money_above: float | None = None

    @property
    def has_members(self) -> bool:
        return bool(self.members) or (self.item is not None and self.item.has_members)


@dataclass(frozen=True)
class FormSection:
    heading: str
    controls: list[Control]
    guidance: str = ""
    is_folded: bool = False


@dataclass(frozen=True)
class KindForm:
    kind: str
    title: str
    summary: str
    place: int
    sections: list[FormSection]

    @property
    def controls(self) -> dict[str, Control]:
        return {each.name: each for section in self.sections for each in section.controls}

    @property
    def has_example(self) -> bool:
        return self.kind in KIND_CODE and not self.takes_a_model

    @property
    def other_starts(self) -> list[Control]:
        """The files that it can start from in place of a table, such as a matrix."""
        if "data" in self.controls and self.controls["data"].is_required:
            return []
        others = [each for each in self.controls.values() if each.name not in _FIRST]
        return [each for each in others if each.holds is Holds.FILE]

    @property
    def takes_a_model(self) -> bool:
        return MODEL in self.controls and self.controls[MODEL].holds is Holds.FILE


def all_forms() -> list[KindForm]:
    return sorted(map(form_of, kinds()), key=lambda form: form.place)


@cache
def form_of(kind: str) -> KindForm:
    spec = spec_class(kind)
    hints = hints_of(spec)
    controls = _controls_of(spec, dict(spec.own_fields_first()), hints)
    own = [name for name in controls if name not in {*Spec.model_fields, *ReadOptions.model_fields}]
    first = "Your data" if "data" in controls else "This job"
    shown: dict[str, Iterable[str]] = {first: _FIRST, **hints.sections}
    if not hints.sections:
        shown["Options"] = own[:_SHOWN_WITHOUT_HINTS]
    shown["Also needed"] = [name for name in controls if controls[name].is_required]

    def take(names: Iterable[str]) -> list[Control]:
        return [controls.pop(name) for name in names if name in controls]

    sections = [
        FormSection(heading, take(names), hints.guidance.get(heading, ""))
        for heading, names in shown.items()
    ]
    folded = {
        "More options": own,
        "How to read the files": ReadOptions.model_fields,
        "Seed and scheduling": Spec.model_fields,
    }
    for heading, names in folded.items():
        sections.append(FormSection(heading, take(names), is_folded=True))
    about = " ".join(inspect.cleandoc(spec.__doc__ or "").partition("\n\n")[0].split())
    summary = hints.summary or about
    title = hints.title or kind.capitalize()
    return KindForm(kind, title, summary, hints.place, [each for each in sections if each.controls])


@cache
def reading_controls(names: tuple[str, ...]) -> list[Control]:
    fields = {name: ReadOptions.model_fields[name] for name in names}
    return list(_controls_of(ReadOptions, fields, hints_of(TableSpec)).values())


def _controls_of(
    model: type[BaseModel], fields: Mapping[str, FieldInfo], hints: FormHints
) -> dict[str, Control]:
    named = {
        **dict.fromkeys(hints.columns.split(), Holds.COLUMN),
        **dict.fromkeys(hints.marks.split(), Holds.MARK),
        **dict.fromkeys(_file_options(model), Holds.FILE),
    }
    helps = {**_HELP, **hints.help}
    return {
        name: replace(
            _control(name, info.rebuild_annotation(), named.get(name)),
            money_above=hints.money.get(name),
            label=hints.label(name),
            help=helps.get(name, info.description or ""),
            default=Spec.shown_default(info),
            is_required=info.is_required(),
        )
        for name, info in fields.items()
        if name not in _NOT_OFFERED
    }


def _control(name: str, annotation: Any, named: Holds | None) -> Control:
    outer = shapes(annotation)
    control = Control(name, name.capitalize(), Holds.TEXT)
    if dict in outer:
        item = _control("value", next(arguments_of(annotation, dict))[1], named)
        return replace(control, holds=Holds.ENTRIES, item=item, may_be_bare=str in outer)
    if list in outer:
        return replace(_control(name, next(arguments_of(annotation, list))[0], named), is_list=True)
    if models := [each for each in outer if inspect.isclass(each) and issubclass(each, BaseModel)]:
        members = _controls_of(models[0], models[0].model_fields, hints_of(models[0]))
        return replace(control, holds=Holds.OPTIONS, members=tuple(members.values()))
    if set(outer) <= {typing.Literal, type(None)}:
        choices = [
            str(each) for found in arguments_of(annotation, typing.Literal) for each in found
        ]
        return replace(control, holds=Holds.CHOICE, choices=tuple(choices))
    return replace(control, holds=_plain(outer, named), annotation=annotation)


def _plain(outer: Collection[Any], named: Holds | None) -> Holds:
    is_number = int in outer or float in outer
    if Path in outer or named is Holds.FILE:
        return Holds.FILE_OR_NUMBER if is_number else Holds.FILE
    if bool in outer:
        return Holds.SWITCH
    if str in outer:
        return named or Holds.TEXT
    if date in outer:
        return Holds.DATE
    return Holds.NUMBER if is_number else Holds.TEXT


def _file_options(model: type[BaseModel]) -> set[str]:
    """This finds those too whose type is text, such as a job's id or else a model's path."""
    paths = {
        name: ["a/b"] if list in shapes(info.annotation) else "a/b"
        for name, info in model.model_fields.items()
    }
    try:
        model.model_validate(paths, context={"is_confined": True})
    except ValidationError as error:
        return {
            str(each["loc"][0])
            for each in error.errors()
            if each["loc"] and isinstance(each.get("ctx", {}).get("error"), OutsideFolder)
        }
    return set()
