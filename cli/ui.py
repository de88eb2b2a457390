"""`muster ui`."""

import click

from .jobs import SLOTS


@click.command(params=[SLOTS])
@click.option(
    "--port", type=click.IntRange(0, 65535), metavar="N", help="Default: as last time, if free."
)
@click.option("--browser/--no-browser", default=True, help="Whether to open the page.")
def ui(slots: int | None, port: int | None, browser: bool) -> None:
    """Open Muster in your browser: drop in a file, and choose a job."""
    from ..scheduler import Client
    from ..scheduler.web.serving import serve_ui

    serve_ui(Client(slots=slots), port, opens_browser=browser, say=click.echo)
