"""What a kind puts in its report. `page` gives all of them one look.

Every string is text and is escaped, in plots too, so a user's label needs no care.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

# Plots take these in turn. They stay apart for colour-blind readers.
BLUE, ORANGE, GREEN, PURPLE, RED, GREY = COLOURS = (
    "#1f5fa8",
    "#e08214",
    "#1b9e77",
    "#8c6bb1",
    "#c23b3b",
    "#7a828c",
)


@dataclass(frozen=True)
class Plot:
    """`draw` gets an empty, styled figure as wide as the page, and calls `figure.subplots()`."""

    draw: Callable[["Figure"], None]
    caption: str
    height: float = 3.0  # inches; the width is 8


@dataclass(frozen=True)
class Grid:
    """A short table for people. `formats` maps a column to a format such as `.1%`."""

    frame: "pd.DataFrame"
    caption: str = ""
    formats: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[str | Plot | Grid]  # a string is a paragraph


@dataclass(frozen=True)
class Report:
    title: str
    answer: list[str]  # a few plain sentences; the terminal shows them too
    trust: list[str]  # how far to trust the answer
    sections: Sequence[Section] = ()
