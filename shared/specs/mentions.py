"""Options, as a message names them, and as a page or a report does.

A message marks an option in one of two ways: as its flag, `--as-of`, which a value may follow, or
as its key in backticks. That is markup, like a link in Markdown. A terminal shows it as it stands,
and a page shows the label of the option's control. The words around it are never looked at.
"""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Literal, NamedTuple

from .base import Spec
from .hints import hints_of
from .parsing import arguments_of, shapes

# Within quotes or a word, it is the user's own text.
_MARK = re.compile(r"(?<![^\s(])(?:--(?P<flag>[a-z][a-z-]*)(?![\w=])|`(?P<key>[a-z_]+)`)")
_VALUE = re.compile(r" (?:'(?P<quoted>[^']*)'|(?P<word>\S+?)(?=[.,;:)]*(?:\s|$)))")
_WORDS_FOR_NOTHING = ("none",)  # which an option of free text may take


class Piece(NamedTuple):
    text: str
    option: str = ""  # if the text stands for one


@cache
def labels_of(spec: type[Spec]) -> Mapping[str, str]:
    hints = hints_of(spec)
    return {name: hints.label(name) for name in spec.model_fields}


def pieces(message: str, spec: type[Spec]) -> Iterator[Piece]:
    """The message, with a label in place of each of this kind's options that it marks."""
    labels, done = labels_of(spec), 0
    for mark in _MARK.finditer(message):
        name, value, end = mark["key"] or mark["flag"].replace("-", "_"), "", mark.end()
        if name not in labels and name.startswith("no_"):
            name, value = name.removeprefix("no_"), "no"
        if name not in labels or mark.start() < done:
            continue
        after = _VALUE.match(message, end) if mark["flag"] and not value else None
        if after and (after["quoted"] or _is_value(after["word"] or "", spec, name)):
            value, end = after["quoted"] or after["word"], after.end()
        yield Piece(message[done : mark.start()])
        yield Piece(f"“{labels[name]}: {value}”" if value else f"“{labels[name]}”", name)
        done = end
    yield Piece(message[done:])


def with_labels(message: str, spec: type[Spec]) -> str:
    return "".join(piece.text for piece in pieces(message, spec))


def _is_value(word: str, spec: type[Spec], name: str) -> bool:
    annotation = spec.model_fields[name].annotation
    if bool in shapes(annotation):
        return False
    choices = [each for found in arguments_of(annotation, Literal) for each in found]
    return word in (*choices, *_WORDS_FOR_NOTHING) or "=" in word or word[:1].isdigit()
