"""Listening for a browser: in a scheduler's background, or as `muster ui`."""

import logging
import socket
import threading
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from waitress.server import create_server

from ...shared.errors import UserError
from ...shared.locks import try_lock
from ...shared.scratch import scratch_folder
from ..client import Client
from ..local.address import LOOPBACK, PageAddress, keep_address, kept_address, lasting_address
from .app import create_app, is_loopback
from .site import Site, Workshop

if TYPE_CHECKING:
    from ..core.cluster import Scheduler

logger = logging.getLogger("muster.scheduler")

# The server takes in a whole request before any token is checked, so a file comes in pieces.
_LARGEST_REQUEST = 16 << 20
_THREADS = 16


@contextmanager
def dashboard_of(
    scheduler: "Scheduler", address: str, token: str | None, *, is_writable: bool = False
) -> Iterator[None]:
    """Serve in the background. `address` is `HOST:PORT`, or a port on loopback."""
    host, _, port = address.rpartition(":")
    host = host.strip("[]") or LOOPBACK
    if not port.isdecimal() or int(port) > 65535:
        raise UserError(f"--http takes HOST:PORT, not {address!r}")
    if token is None and not is_loopback(host):
        raise UserError(f"reports hold personal data, so serving on {host} needs MUSTER_TOKEN set")
    if token is None and is_writable:
        raise UserError("--http-writable lets a page delete jobs, so it needs MUSTER_TOKEN set")
    settings = scheduler.settings
    client = Client(home=settings.home, store=settings.store, broker=settings.broker)
    with ExitStack() as stack:
        workshop = (
            Workshop(settings, stack.enter_context(scratch_folder())) if is_writable else None
        )
        server = _server(Site(client, token, workshop, scheduler.activity), host, int(port))
        threading.Thread(target=server.run, daemon=True).start()
        logger.info("the dashboard is at http://%s:%s/", host, server.effective_port)
        yield


def serve_ui(
    client: Client, port: int | None, *, opens_browser: bool, say: Callable[[str], None]
) -> None:
    """Serve until Ctrl-C. If this home's page is up already, only lead to it."""
    folder = client.settings.folder("ui")
    lock = try_lock(folder / "lock")
    if lock is None:
        if (address := kept_address(folder / "address")) is None:
            raise UserError("another `muster ui` is starting; try again in a moment")
        say(f"Muster is open already, at {address.url}")
        if opens_browser:
            _open(address, folder)
        return
    client.store.create()
    with lock, scratch_folder() as drafts:
        address = lasting_address(folder / "address")
        address = address._replace(port=address.port if port is None else port)
        state = Site(client, address.token, Workshop(client.settings, drafts))
        server = _server(state, LOOPBACK, address.port)
        address = address._replace(port=int(server.effective_port))
        keep_address(folder / "address", address)
        say(f"Muster is at {address.url}")
        say("Leave this running while you work. Ctrl-C stops it, and loses no job.")
        if opens_browser:  # some browsers return only when they are closed
            threading.Thread(target=_open, args=(address, folder), daemon=True).start()
        server.run()


def _server(state: Site, host: str, port: int) -> Any:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise UserError(f"cannot serve on {host}:{port}: {error.strerror}") from None
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    return create_server(
        create_app(state),
        sockets=[listener],
        threads=_THREADS,
        max_request_body_size=_LARGEST_REQUEST,
        ident="Muster",
    )


def _open(address: PageAddress, folder: Path) -> None:
    """Through a private file, since other users can see the browser's command line."""
    page = folder / "open.html"
    with suppress(OSError, webbrowser.Error):
        page.touch(0o600)
        redirect = f'<meta http-equiv="refresh" content="0;url={escape(address.url)}">'
        page.write_text(redirect, encoding="utf-8")
        webbrowser.open(page.as_uri())
