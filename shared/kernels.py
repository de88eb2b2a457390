"""`@kernel`: Numba's `njit`, compiled once on a host however many processes call for it at once."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from .kernel_cache import KernelCache
from .locks import discard, is_locked, try_lock
from .startup import collector_paused, run_a_warm_up

# A process that has held a kernel's lock for this long is probably suspended.
PATIENCE_SECONDS = 60
_POLL_SECONDS = 0.01
# Nothing calls a kernel through a C pointer.
_DEFAULTS = {"nopython": True, "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile a function at its first call, and cache it. The options are those of `njit`."""
    if function is None:
        return lambda function: kernel(function, **options)
    return Kernel(function, targetoptions=_DEFAULTS | options)


class Kernel(CPUDispatcher):
    def __init__(self, py_func: Callable[..., Any], *arguments: Any, **options: Any) -> None:
        super().__init__(py_func, *arguments, **options)
        self._cache = KernelCache(py_func)

    def compile(self, sig: Any) -> Any:
        codegen = cast(Any, self.targetctx).codegen()
        is_compiled = sig in self.overloads or self._cache.holds(sig, codegen)
        path = None if is_compiled else self._cache.lock_path(sig, codegen)
        # While another process compiles this one, compile others. Not from within a kernel that
        # calls it, whose lock we hold: two processes could then wait for each other.
        with suppress(OSError):
            while path and not global_compiler_lock.is_locked() and is_locked(path):
                if not run_a_warm_up():
                    break
        # Numba looks in the cache again, and so finds what another process has just compiled.
        with global_compiler_lock, _alone(path), collector_paused():
            return super().compile(sig)


@contextmanager
def _alone(path: Path | None) -> Iterator[None]:
    """Hold the lock if it can be had. Without it, work is repeated and no harm is done."""
    lock, deadline = None, time.monotonic() + PATIENCE_SECONDS
    with suppress(OSError):
        while path and not (lock := try_lock(path)) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
    try:
        yield
    finally:
        if lock:
            discard(lock)
