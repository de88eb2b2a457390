"""Options for one file among several, and questions whose answers are for that file alone."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any

from pydantic import ValidationError

from ..errors import Answer, Question, UserError, did_you_mean
from ..questions import as_pattern, ask, asking
from ..specs.faults import explained
from ..specs.reading import ReadOptions

# These describe DATA's own layout, and so do not hold for a joined table.
LAYOUT_OPTIONS = ("sheet", "encoding", "separator", "header_row")
_READING = (*LAYOUT_OPTIONS, "date_order", "decimal_mark", "total_rows")
_CHOICES = {
    "date": (),  # of a snapshot; or the column that dates a joined table's rows, or none
    "use": ("yes", "no"),
    "name_order": ("day-first", "month-first", "year-first"),
    "name_date": ("first", "last"),
    "unmatched": ("drop",),
    "id": (),  # a joined table's name for it
}
_ENTRY = re.compile(r"(.+?):([a-z_-]+)=(.*)", flags=re.DOTALL)


class PerFile:
    """The entries of `per_file`. Of two for one file and option, the later holds."""

    def __init__(self, options: ReadOptions) -> None:
        self._entries = [_parse(entry) for entry in options.per_file]

    def get(self, file: str, option: str) -> str | None:
        found = [value for each, key, value in self._entries if key == option and _fits(file, each)]
        return found[-1] if found else None

    def applied_to(self, options: ReadOptions, file: str) -> ReadOptions:
        own = {key: value for key in _READING if (value := self.get(file, key)) is not None}
        try:
            checked = ReadOptions.model_validate(own)
        except ValidationError as error:
            raise UserError(f"in --per-file for {file}, {explained(error, file)}") from None
        return options.model_copy(update={key: getattr(checked, key) for key in own})

    def check_names(self, files: Collection[str]) -> None:
        for pattern, *_ in self._entries:
            if not any(_fits(file, pattern) for file in files):
                hint = did_you_mean(pattern, files)
                raise UserError(f"--per-file names {pattern!r}, which the job does not read{hint}")


def file_answer(text: str, values: Mapping[str, Any], option: str) -> Answer:
    """An answer that gives each of these files its value of the option."""
    entries = [f"{as_pattern(file)}:{option}={value}" for file, value in values.items()]
    return Answer(text, {"per_file": entries})


def about_file(question: Question, file: str) -> Question:
    def narrowed(answer: Answer) -> Answer:
        options = {key: value for key, value in answer.options.items() if key not in _READING}
        for key in answer.options.keys() - options.keys():
            options = file_answer("", {file: answer.options[key]}, key).applied_to(options)
        return Answer(answer.text, options)

    answers = [narrowed(answer) for answer in question.answers]
    return Question(question.about, f"In {file}: {question.text}", answers)


@contextmanager
def asking_about(file: str) -> Iterator[None]:
    """The block's questions name the file, and their answers hold for it alone."""
    questions, has_ended = [], False
    try:
        with asking({}):
            yield
            has_ended = True
    except UserError as error:
        if not error.questions:
            raise
        questions = error.questions
    for question in questions:
        ask(about_file(question, file))
    if not has_ended:
        raise UserError(f"{file} cannot be read until its questions are answered")


def _parse(entry: str) -> tuple[str, str, str]:
    if not (found := _ENTRY.fullmatch(entry)):
        raise UserError(f"--per-file takes FILE:OPTION=VALUE, not {entry!r}")
    key, value = found[2].replace("-", "_"), found[3]
    if key not in (known := [*_READING, *_CHOICES]):
        raise UserError(f"--per-file has no option {key!r}; it has {', '.join(known)}")
    if _CHOICES.get(key) and value not in _CHOICES[key]:
        raise UserError(f"in --per-file, {key} is {' or '.join(_CHOICES[key])}, not {value!r}")
    return found[1], key, value


def _fits(file: str, pattern: str) -> bool:
    names = (file, PurePosixPath(file).name)
    patterns = (pattern, pattern.replace("\\", "/"))  # as Windows parts folders
    return any(name == each or fnmatchcase(name, each) for name in names for each in patterns)
