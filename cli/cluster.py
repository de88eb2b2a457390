"""The commands that start and stop clusters."""

import logging
import os
import pkgutil
import signal
from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from ..shared.entry_points import SERVE
from ..shared.errors import MusterError, UserError
from ..shared.system import require_unix

if TYPE_CHECKING:
    from ..scheduler.local import LocalCluster
    from ..shared.settings import Settings

_WORKERS = click.IntRange(0, 256)


def _local() -> "LocalCluster":
    from ..scheduler.local import LocalCluster
    from ..shared.settings import Settings

    return LocalCluster(Settings.load())


def _as_service() -> "Settings":
    """Log to standard error, and return settings that name a broker."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    logging.getLogger("muster").setLevel(logging.INFO)
    local = _local()
    broker = local.settings.broker or local.broker_url()
    if broker is None:
        raise UserError("set MUSTER_BROKER to a Redis URL, or start a local cluster: muster up")
    return replace(local.settings, broker=broker)


def _require_lease(queue: str) -> None:
    import socket

    import redis

    from ..shared.broker import Broker

    try:
        leases = Broker(_as_service().broker or "").census().leases
    except redis.RedisError:  # a restart would not mend Redis, and would kill running units
        return
    host = socket.gethostname()
    if not any(lease.host == host and lease.queue == queue for lease in leases):
        raise MusterError(f"no {queue} worker on {host} holds a lease")


@click.command()
@click.option("--workers", type=_WORKERS, metavar="N", help="Default: one a core.")
def up(workers: int | None) -> None:
    """Start Redis, a scheduler and workers in the background."""
    require_unix("a cluster")
    from ..shared.resources import usable_cores

    local = _local()
    if workers is None:
        workers = local.read("workers", usable_cores()) if local.is_up else usable_cores()
    local.up(workers)
    click.echo(f"The cluster is up with {workers} worker(s). Dashboard: {local.dashboard_url()}")


@click.command()
@click.argument("workers", type=_WORKERS, metavar="N")
def scale(workers: int) -> None:
    """Change the number of local workers."""
    require_unix("a cluster")
    _local().scale(workers)
    click.echo(f"The cluster has {workers} worker(s).")


@click.command()
def down() -> None:
    """Stop the local cluster. Open jobs stay in the store."""
    click.echo("The cluster is down." if _local().down() else "No local cluster was up.")


@click.command()
@click.option("--http", metavar="HOST:PORT", help="Serve the dashboard and /metrics here.")
@click.option("--http-writable", is_flag=True, help="Let that page submit, cancel and delete jobs.")
def scheduler(http: str | None, http_writable: bool) -> None:
    """Run a scheduler in the foreground; a second one stands by."""
    require_unix("a cluster")
    from ..scheduler.core.cluster import Scheduler
    from ..scheduler.web.serving import dashboard_of

    if http_writable and not http:
        raise UserError("--http-writable needs --http")
    service = Scheduler(_as_service())
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: service.stopping.set())
    token = os.environ.get("MUSTER_TOKEN") or None
    with dashboard_of(service, http, token, is_writable=http_writable) if http else nullcontext():
        service.serve()


@click.command()
@click.option("--queue", type=click.Choice(["cpu", "gpu"]), default="cpu", show_default=True)
@click.option("--concurrency", type=click.IntRange(1), metavar="N", help="Default: one a core.")
@click.option("--check", is_flag=True, help="Start none; exit 1 if this host's has frozen or gone.")
def worker(queue: str, concurrency: int | None, check: bool) -> None:
    """Run a worker in the foreground. SIGTERM drains it."""
    require_unix("a cluster")
    if check:
        _require_lease(queue)
        return
    pkgutil.resolve_name(SERVE)(_as_service(), queue, concurrency)


COMMANDS = [up, scale, down, scheduler, worker]
