"""A port and token that last from one start to the next, so that an open tab finds its way back."""

import json
import secrets
import socket
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

LOOPBACK = "127.0.0.1"


class PageAddress(NamedTuple):
    port: int
    token: str

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}/?token={self.token}"


def kept_address(file: Path) -> PageAddress | None:
    with suppress(OSError, ValueError, TypeError):
        address = PageAddress(**json.loads(file.read_bytes()))
        if 0 < address.port < 1 << 16 and isinstance(address.token, str) and address.token:
            return address
    return None


def keep_address(file: Path, address: PageAddress) -> None:
    with suppress(OSError):  # on a full disk, the next start has a new one
        file.touch(0o600)
        file.write_text(json.dumps(address._asdict()), encoding="utf-8")


def lasting_address(file: Path) -> PageAddress:
    """The last one, unless another program has its port, and so may have been sent the token."""
    if kept := kept_address(file):
        with suppress(OSError), socket.create_server((LOOPBACK, kept.port)):
            return kept
    with socket.create_server((LOOPBACK, 0)) as probe:
        address = PageAddress(probe.getsockname()[1], secrets.token_urlsafe(16))
    keep_address(file, address)
    return address
