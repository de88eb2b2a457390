"""Counts, lists and numbers, as a sentence has them."""

from collections.abc import Iterable
from typing import Any

P_VALUE = "p"  # a format
_LEAST_P = 0.0001


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(names: Iterable[str], most: int = 5) -> str:
    """`a, b and c`, or `a, b and 7 more`."""
    names = list(names)
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most:,} more"]
    return " and ".join([", ".join(names[:-1]), names[-1]] if len(names) > 1 else names)


def rounded(number: float) -> str:
    return f"{number:.0f}" if abs(number) >= 1000 else f"{number + 0.0:.4g}"


def formatted(number: Any, form: str) -> str:
    """As `format`, but a large number is written out, and a zero has no minus sign."""
    if form == P_VALUE:
        return f"<{_LEAST_P}" if number < _LEAST_P else f"{number:.2g}"
    text = format(number, form)
    if "e+" in text and abs(number) < 1e15:
        return f"{number:,.0f}"
    return text if text.strip("-0.,%") else text.removeprefix("-")


def part_shown(shown: int, total: int, things: str, file: str) -> str:
    """The end of a caption, where a table or a chart leaves something out."""
    if shown >= total:
        return ""
    return f" This shows {shown:,} of {total:,} {things}; {file} has all."
