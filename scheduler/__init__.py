"""Which unit runs next and where; the client; the local cluster; the monitor."""

from ..shared.errors import JobFailed, MusterError, UserError
from .client import Client, Job
from .results import Results

__all__ = ["Client", "Job", "JobFailed", "MusterError", "Results", "UserError"]
