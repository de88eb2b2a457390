"""Timing one call, for a GPU's trials. No unit's result may depend on this."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


def timed(function: Callable[..., T], *arguments: Any) -> tuple[T, float]:
    started = time.perf_counter()
    return function(*arguments), time.perf_counter() - started
