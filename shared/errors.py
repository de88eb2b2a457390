"""The failures that Muster explains in one line instead of a traceback, and its questions."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from .text import command_line

BACKSLASH_HINT = "in a job file, write a Windows path in single quotes, or with /"


@dataclass(frozen=True)
class Answer:
    text: str
    options: dict[str, Any]  # as a job file has them

    @property
    def flags(self) -> list[str]:
        """The same, to append to the command."""
        flags = []
        for name, value in self.options.items():
            flag = name.replace("_", "-")
            if isinstance(value, bool):
                flags.append(f"--{flag}" if value else f"--no-{flag}")
                continue
            if isinstance(value, dict):
                value = [f"{key}={_joined(item)}" for key, item in value.items()]
            for item in value if isinstance(value, list) else [value]:
                flags += [f"--{flag}", str(item)]
        return flags

    def applied_to(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """These options with this answer's. Lists and tables are added to, and not replaced."""
        merged = dict(options)
        for name, value in self.options.items():
            given = options.get(name)
            if isinstance(value, list) and isinstance(given, list):
                value = list(dict.fromkeys([*given, *value]))
            elif isinstance(value, dict) and isinstance(given, dict):
                value = given | value
            merged[name] = value
        return merged


@dataclass(frozen=True)
class Question:
    about: str  # a column, or else an option
    text: str  # the evidence, and then what is asked
    answers: list[Answer]

    def as_json(self) -> dict[str, Any]:
        answers = [{**vars(answer), "flags": answer.flags} for answer in self.answers]
        return {"about": self.about, "text": self.text, "answers": answers}

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Question":
        answers = [Answer(each["text"], each["options"]) for each in fields["answers"]]
        return cls(fields["about"], fields["text"], answers)

    def lines(self) -> list[str]:
        return [self.text, *(f"  {each.text}: {command_line(each.flags)}" for each in self.answers)]


def _joined(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)


class MusterError(Exception):
    """A failure whose message is written for the user."""

    exit_status = 1


class UserError(MusterError, ValueError):
    """The call, the spec or the data is wrong."""

    exit_status = 2

    def __init__(self, message: str = "", *, questions: Iterable[Question] = ()) -> None:
        super().__init__(message)
        self.questions = list(questions)  # those that are open, if that is what is wrong


class JobFailed(MusterError):
    """The job failed or was cancelled."""


class StoreUnavailable(MusterError):
    """The store is full or out of reach; the same call may work later."""


class DamagedObject(MusterError):
    """A stored object does not match its checksum."""


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """Return `; did you mean 'x'?` for the nearest choice, or nothing when none is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.6)
    return f"; did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
