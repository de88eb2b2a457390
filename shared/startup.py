"""What shortens the start of a process. It imports nothing heavy itself."""

import gc
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module

WarmUp = Callable[[], object]

_warm_ups: Iterator[WarmUp] = iter(())


@contextmanager
def collector_paused() -> Iterator[None]:
    """For work that makes many objects and little garbage, as importing and compiling do."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def import_for_good(name: str) -> None:
    """Import a module, and spare the garbage collector from ever looking at what that made.

    Only for Muster's own processes: whatever else is alive is spared too.
    """
    if name not in sys.modules:
        with collector_paused():
            gc.collect(1)
            import_module(name)
            gc.freeze()


def offer_warm_ups(warm_ups: Iterable[WarmUp]) -> None:
    """Say what this process can usefully do while it has to wait, in place of any earlier offer."""
    global _warm_ups
    _warm_ups = iter(warm_ups)


def run_a_warm_up() -> bool:
    """Say whether any was left. If it fails, the unit that needs its kernels reports the cause."""
    warm_up = None
    with suppress(Exception):
        if warm_up := next(_warm_ups, None):
            warm_up()
    return warm_up is not None
