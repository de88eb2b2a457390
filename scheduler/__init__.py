"""Which unit runs next and where; the client; the local cluster; the monitor."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..shared.errors import JobFailed, MusterError, UserError
from .client import Client, Job
from .results import Results

if TYPE_CHECKING:
    from .estimators import RetentionModel, TransmissionSelector

__all__ = [
    "Client",
    "Job",
    "JobFailed",
    "MusterError",
    "Results",
    "RetentionModel",
    "TransmissionSelector",
    "UserError",
]


def __getattr__(name: str) -> Any:
    """The estimators load on first use, so that the client alone imports no numerics."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".estimators", __name__), name)
