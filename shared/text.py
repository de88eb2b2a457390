"""Small things that the terminal shows."""

import re
import shlex
import sys
from collections.abc import Iterable

_SCHEME = r"[A-Za-z][\w+.-]+://"


def printable(text: str) -> str:
    """One line with no control codes: a label from a file must not steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]+", " ", text)


def command_line(words: Iterable[str]) -> str:
    """The words, quoted so that they can be pasted into this system's shell."""
    return " ".join(map(_windows_word if sys.platform == "win32" else shlex.quote, words))


def is_url(text: str) -> bool:
    return re.match(_SCHEME, text) is not None


def without_password(word: str) -> str:
    """A URL in it loses its password, and its options, which may hold one."""
    if not (found := re.search(_SCHEME, word)):
        return word
    start, rest = word[: found.end()], word[found.end() :]
    login, at, place = rest.rpartition("@")
    if "?" in login:  # It could be in the password, or begin options that have an @.
        return f"{start}***"
    user, colon, _ = login.partition(":")
    place, mark, _ = place.partition("?")
    return "".join([start, user, ":***" if colon else "", at, place, "?***" if mark else ""])


def in_words(value: object) -> str:
    """An option's value."""
    if isinstance(value, dict):
        return "; ".join(f"{name}: {in_words(each)}" for name, each in value.items())
    if isinstance(value, list):
        return ", ".join(map(in_words, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def size(count: int) -> str:
    if count < 1e6:
        return f"{count / 1e3:.0f} kB"
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


def _windows_word(word: str) -> str:
    """cmd and PowerShell agree on double quotes. What they would expand there is PowerShell's."""
    if re.fullmatch(r"[\w+=:./\\-]+", word):
        return word
    if not re.search(r'[$`%"“”„]|\\$', word):
        return f'"{word}"'
    return "'" + re.sub("(['‘’‚‛])", r"\1\1", word) + "'"
