"""The steps between a draft's files and its job. Whatever reads a file is asked of the reader."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, cast

from pydantic import ValidationError

from ...shared.errors import Answer, UserError, did_you_mean
from ...shared.questions import as_pattern
from ...shared.specs.faults import faults_in
from ...shared.specs.parsing import parse_spec
from ...shared.specs.reading import ReadOptions
from ..job import Job
from ..status import file_name
from .amounts import Readings
from .carrying import carried_over
from .checking import checked_options
from .controls import MODEL, Holds, KindForm, form_of
from .drafts import Draft, safe_name
from .filled import as_list, with_files_renamed
from .site import site, workshop

# The options that can be set beside one file, before any job is chosen.
FILE_OPTIONS = ("sheet", "header_row", "separator", "encoding", "date_order", "decimal_mark")
# A job's record, report and summary name this folder in place of the server's own.
_SHOWN_FOLDER = Path("/uploads")
_MOST_REPLIES = 50


def columns_of(draft: Draft, file: str, given: Mapping[str, Any] | None = None) -> dict[str, Any]:
    options = {**draft.reading.get(file, {}), **(given or {})}
    _check_reading(options)
    return _ask(draft, "columns", path=draft.path(file), options=options)


def first_readable(draft: Draft, files: list[str]) -> str | None:
    for file in files:
        with suppress(UserError):
            columns_of(draft, file)
            return file
    return None


def set_reading(draft: Draft, file: str, options: dict[str, Any]) -> None:
    _check_reading(options)
    draft.path(file)
    draft.reading[file] = options
    for given in draft.options.values():  # the later word holds
        if given.get("data") == file:
            for name in options.keys() & FILE_OPTIONS:
                given.pop(name, None)


def move_beside_file(draft: Draft, kind: str) -> str | None:
    """Make a job's way of reading its main table that of the file, and return the file's name."""
    options = draft.options[kind]
    if (file := options.get("data")) in draft.names():
        draft.reading[file] = {name: options.pop(name) for name in FILE_OPTIONS if name in options}
    return file


def load_job_file(draft: Draft, name: str) -> str:
    """Take its options, and return its kind. A path in it means the dropped file of that name."""
    found = workshop().reader.ask("job_file", path=draft.path(name))
    form = form_of(found["kind"])
    if "query" in found["options"]:
        raise UserError(f"{name} reads a database, which only the command line can")
    for key in found["options"].keys() - form.controls.keys():
        raise UserError(f"{form.kind} has no option {key!r}{did_you_mean(key, form.controls)}")
    options = _by_name(found["options"], form)
    # Options within options have shorthands that only the spec knows, and no form could show.
    if nested := {key for key in options if form.controls[key].has_members}:
        with_data = {"data": "data"} | options if "data" in form.controls else options
        spec = parse_spec(form.kind, with_data, folder=draft.folder, is_confined=True)
        options |= _by_name(spec.model_dump(mode="json", include=nested, exclude_unset=True), form)
    draft.options[form.kind] = options
    return form.kind


def starting_options(draft: Draft, form: KindForm, file: str | None) -> dict[str, Any]:
    """`file` is the one that the user last looked at."""
    options = dict(draft.options.get(form.kind, {}))
    tables, data = draft.tables(), form.controls.get("data")
    if data and tables and "data" not in options:
        if data.is_required or form.kind not in draft.options:
            options["data"] = file if file in tables else tables[0]
    elif data and len(tables) == 1 and tables[0] not in _files_named(options, form):
        options["data"] = tables[0]  # a newer export, dropped in place of the old
    if form.kind not in draft.options and "data" in options:
        for kind, given in draft.options.items():  # the later word holds
            if given.get("data") == options["data"]:
                options |= carried_over(given, form_of(kind), form)
    return options


def choices_of(draft: Draft, form: KindForm, options: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The columns of the files that the options name: DATA and its joins, or else any other."""
    files = [
        file
        for name, control in form.controls.items()
        if control.holds is Holds.FILE and name != MODEL
        if "data" not in options or name in ("data", "join")
        for file in as_list(options.get(name), control)
    ]
    found: dict[str, dict[str, Any]] = {}
    for place, file in enumerate(files):
        given = {name: options[name] for name in FILE_OPTIONS if name in options and not place}
        with suppress(UserError):  # its own page says why, and so will the check
            for column in columns_of(draft, file, given)["columns"]:
                found.setdefault(column["name"], column)
    return list(found.values())


def whole_options(draft: Draft, kind: str) -> dict[str, Any]:
    """The form's options, with what was said beside each file."""
    options = checked_options(draft, kind, partial(_readings, draft))
    controls = form_of(kind).controls
    data = options.get("data")
    beside = dict(draft.reading.get(data, {})) if isinstance(data, str) else {}
    for file in as_list(options["join"], controls["join"]) if "join" in options else []:
        own = draft.reading.get(file, {})
        entries = [f"{as_pattern(file)}:{key}={own[key]}" for key in FILE_OPTIONS if key in own]
        if entries:
            beside = Answer("", {"per_file": entries}).applied_to(beside)
    return Answer("", options).applied_to(beside)


def unused_tables(draft: Draft, form: KindForm) -> list[str]:
    used = _files_named(draft.options.get(form.kind, {}), form)
    return [name for name in draft.tables() if name not in used]


def preview_of(draft: Draft, kind: str) -> dict[str, Any]:
    options = whole_options(draft, kind)
    draft.spec(kind, options)
    return _ask(draft, "preview", kind=kind, options=options, folder=draft.folder)


def by_stamp(questions: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """A form names each question by its content, so that a stale page answers no other."""
    return {hashlib.sha256(json.dumps(each).encode()).hexdigest()[:12]: each for each in questions}


def answered(
    options: Mapping[str, Any], questions: list[dict[str, Any]], chosen: Mapping[str, str]
) -> dict[str, Any]:
    """A page sends only each answer's number. Its options are those that the reader gave."""
    merged = dict(options)
    for stamp, question in by_stamp(questions).items():
        for number, answer in enumerate(question["answers"]):
            if chosen.get(stamp) == str(number):
                merged = Answer(answer["text"], answer["options"]).applied_to(merged)
    return {name: value for name, value in merged.items() if value is not None}


def take_answers(draft: Draft, kind: str, chosen: Mapping[str, str]) -> None:
    if questions := preview_of(draft, kind)["questions"]:
        options = answered(draft.options.get(kind, {}), questions, chosen)
        draft.options[kind] = _by_name(options, form_of(kind))


def submit(draft: Draft, kind: str) -> Job:
    options = whole_options(draft, kind)
    spec = draft.spec(kind, options)
    recorded = parse_spec(kind, options, folder=_SHOWN_FOLDER, is_confined=True)
    return site().client.submit_specs([spec], recorded_as=[recorded])[0]


def _readings(draft: Draft, text: str) -> Readings:
    if text in draft.names():
        return {"values": [], "has_currency": False}
    return cast(Readings, _ask(draft, "number", text=text))


def _files_named(options: Mapping[str, Any], form: KindForm) -> list[str]:
    named = []

    def note(file: str) -> str:
        named.append(file)
        return file

    with_files_renamed(options, form.controls, note)
    return named


def _by_name(options: Mapping[str, Any], form: KindForm) -> dict[str, Any]:
    return with_files_renamed(options, form.controls, lambda path: safe_name(file_name(path)))


def _check_reading(options: Mapping[str, Any]) -> None:
    try:
        ReadOptions.model_validate(options)
    except ValidationError as error:
        raise faults_in(error, "the file") from None


def _ask(draft: Draft, call: str, **arguments: Any) -> dict[str, Any]:
    """Each reply is kept until the files change, so that no page waits for it twice."""
    key = json.dumps([call, arguments], default=str, sort_keys=True)
    if (reply := draft.replies.get(key)) is None:
        if len(draft.replies) >= _MOST_REPLIES:
            draft.replies.clear()
        kept = draft.replies  # if a file changes meanwhile, the draft has dropped these
        reply = kept[key] = workshop().reader.ask(call, **arguments)
    return reply
