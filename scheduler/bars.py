"""Progress on standard error: a bar a stage in a terminal or notebook, and lines elsewhere."""

import pkgutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..shared.text import printable
from ..shared.work import Progress

# Called with None once the job is done.
Show = Callable[[Progress | None], None]

_QUIET_SECONDS = 1.0  # a wait is not worth a word until it has lasted this long
_LINE_SECONDS = 10.0
_REDRAW_SECONDS = 0.25  # in a notebook


@contextmanager
def progress_bars(*, enabled: bool) -> Iterator[Show]:
    if not enabled:
        yield lambda _: None
    elif sys.stderr.isatty() or "ipykernel" in sys.modules:
        bars = _Bars()
        with _in_notebook(bars) if bars.display.console.is_jupyter else _in_terminal(bars) as show:
            yield show
    else:
        yield _Lines().show


def with_estimate(show: Show, estimate: Callable[[], str | None]) -> Show:
    """Also say how much work the job is, as soon as its first stage has found that out."""
    has_asked = False

    def show_after_estimate(progress: Progress | None) -> None:
        nonlocal has_asked
        if not has_asked and progress is not None and progress.units_done:
            has_asked = True
            if sentence := estimate():
                say(sentence)
        show(progress)

    return show_after_estimate


def say(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def remark(progress: Progress) -> str:
    if progress.waiting_for:
        return f"waiting: {progress.waiting_for}"
    return f"{duration(progress.seconds_left)} left in this stage" if progress.seconds_left else ""


class _Bars:
    def __init__(self) -> None:
        from rich import progress as rich
        from rich.console import Console

        self.display = rich.Progress(
            rich.TextColumn("{task.description:<16}", markup=False),
            rich.BarColumn(30),
            rich.MofNCompleteColumn(),
            rich.TimeElapsedColumn(),
            rich.TextColumn("{task.fields[remark]}", style="dim", markup=False),
            console=Console(stderr=True),
            refresh_per_second=8,
        )
        self._stage = ""
        self._bar: Any = None
        self._total = 0

    def show(self, progress: Progress | None) -> None:
        is_new = progress is not None and progress.stage_total and progress.stage != self._stage
        if self._bar is not None and (progress is None or is_new):
            self.display.update(self._bar, completed=self._total, remark="")
        if progress is None:
            return
        if is_new:
            self._stage, self._total = progress.stage, progress.stage_total
            self._bar = self.display.add_task(self._stage, total=self._total, remark="")
        if self._bar is not None:
            done = progress.stage_done if progress.stage_total else None
            self.display.update(self._bar, completed=done, remark=remark(progress))


@contextmanager
def _in_terminal(bars: _Bars) -> Iterator[Show]:
    with bars.display:
        yield bars.show


@contextmanager
def _in_notebook(bars: _Bars) -> Iterator[Show]:
    """Redraws one output of the cell, since rich's own live display needs ipywidgets."""
    output = pkgutil.resolve_name("IPython.display:display")(bars.display, display_id=True)
    drawn_at = 0.0

    def show(progress: Progress | None) -> None:
        nonlocal drawn_at
        bars.show(progress)
        if progress is None or time.monotonic() - drawn_at > _REDRAW_SECONDS:
            output.update(bars.display)
            drawn_at = time.monotonic()

    yield show


class _Lines:
    def __init__(self) -> None:
        self._said: tuple[str, str] | None = None
        self._said_at = self._moved_at = time.monotonic()

    def show(self, progress: Progress | None) -> None:
        now = time.monotonic()
        if progress is None or not (progress.stage_total or progress.waiting_for):
            return
        if not progress.waiting_for:
            self._moved_at = now
        elif now - self._moved_at < _QUIET_SECONDS:
            return
        state = (progress.stage, progress.waiting_for)
        if state != self._said or now - self._said_at > _LINE_SECONDS:
            self._said, self._said_at = state, now
            if progress.stage != "prepare" or now - self._moved_at >= _QUIET_SECONDS:
                counts = f"{progress.stage} {progress.stage_done:,}/{progress.stage_total:,}"
                line = f"{counts}  {remark(progress)}" if progress.stage else remark(progress)
                say(line.strip())
