"""A folder for personal data that must not outlast the work in hand."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .system import DETACHED

# Its input ends when the folder's owner does, however that comes about. The owner's slots may
# go on for a moment, and on Windows their open files cannot be removed.
_SWEEPER = """
import sys
sys.stdin.read()
import os, shutil, time
for _ in range(100):
    shutil.rmtree(sys.argv[1], ignore_errors=True)
    if not os.path.lexists(sys.argv[1]):
        break
    time.sleep(0.1)
"""


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Private, and removed even if this process is killed."""
    with tempfile.TemporaryDirectory(prefix="muster-", ignore_cleanup_errors=True) as folder:
        command = [sys.executable, "-I", "-S", "-c", _SWEEPER, folder]
        with subprocess.Popen(command, stdin=subprocess.PIPE, **DETACHED):
            yield Path(folder)
