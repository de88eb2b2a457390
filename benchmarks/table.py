"""The one table that every benchmark prints."""

from collections.abc import Iterable
from typing import NamedTuple


class Row(NamedTuple):
    what: str
    peer: str
    peers_figure: str
    musters_figure: str
    ratio: float | None  # above 1 where Muster is ahead
    target: str = ""


def print_table(rows: Iterable[Row]) -> None:
    print("| What | Peer | Peer's figure | Muster | Ratio | Target |")
    print("| --- | --- | --- | --- | --- | --- |")
    for row in rows:
        ratio = "" if row.ratio is None else f"{row.ratio:,.{2 if row.ratio < 10 else 0}f}×"
        print("|", " | ".join([*row[:4], ratio, row.target]), "|", flush=True)
