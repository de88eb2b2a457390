"""Small pieces of sentences."""

from collections.abc import Sequence


def listed(names: Sequence[str], limit: int = 6) -> str:
    """`a, b and c`, or past the limit `a, b and 7 more`."""
    shown = [*names[:limit], *[f"{len(names) - limit:,} more"] * (len(names) > limit)]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
