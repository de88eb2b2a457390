"""The commands that follow and steer stored jobs."""

import json
import textwrap
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .text import printable

if TYPE_CHECKING:
    from ..scheduler import Job

_job_argument = click.argument("name", metavar="JOB")


def _find(name: str) -> "Job":
    from ..scheduler import Client

    return Client().job(name)


def follow(job: "Job", then: str = "") -> None:
    try:
        job.wait()
    except KeyboardInterrupt:
        commands = " && ".join(filter(None, (f"muster wait {job.id}", then)))
        click.echo(f"\nJob {job.id} is stored and has lost nothing. To go on: {commands}", err=True)
        click.echo(f"To stop it for good: muster cancel {job.id}", err=True)
        raise SystemExit(130) from None


def deliver(job: "Job", out: Path) -> None:
    results = job.results()
    report = results.save(out)
    for sentence in results.summary["headline"]:
        click.echo(textwrap.fill(printable(sentence), 100, break_on_hyphens=False))
    click.echo(f"Report: {click.format_filename(report)} (job {job.id})")


@click.command()
@click.argument("name", metavar="[JOB]", required=False)
@click.option("--watch", is_flag=True, help="Keep it up to date, until Ctrl-C or the job's end.")
@click.option(
    "--json", "as_json", is_flag=True, help="For programs; with --watch, a line a second."
)
def status(name: str | None, watch: bool, as_json: bool) -> None:
    """Show jobs, queues and workers, or one job in detail."""
    from ..scheduler import Client

    client = Client()
    job = client.job(name) if name else None
    if not as_json:
        from .display import job_view, overview_view, show

        show(lambda: job_view(job) if job else overview_view(client), watch=watch, job=job)
        return
    while True:
        found = vars(job.status()) | vars(job.usage()) if job else vars(client.overview())
        click.echo(json.dumps(found, default=vars))
        if not watch or (job and found["state"].is_final):
            return
        time.sleep(1)


@click.command()
@_job_argument
def wait(name: str) -> None:
    """Wait for a job; with no cluster, run it here."""
    follow(_find(name))


@click.command()
@_job_argument
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", required=True)
def results(name: str, out: Path) -> None:
    """Write a finished job's results into a folder."""
    deliver(_find(name), out)


@click.command()
@_job_argument
def logs(name: str) -> None:
    """Show a job's stages, retries and errors."""
    for entry in _find(name).log():
        stamp = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(entry.time))
        click.echo(f"{stamp}  " + "\n".join(map(printable, entry.message.splitlines())))


@click.command()
@_job_argument
def cancel(name: str) -> None:
    """Stop a job, keeping its finished units."""
    job = _find(name)
    job.cancel()
    click.echo(f"Cancelled. To go on from here: muster retry {job.id}", err=True)


@click.command()
@_job_argument
def retry(name: str) -> None:
    """Go on with a failed or cancelled job, and wait for it."""
    follow(_find(name).retry())


@click.command()
@_job_argument
def delete(name: str) -> None:
    """Remove a job, with its data and results, from the store."""
    job = _find(name)
    job.delete()
    click.echo(f"Deleted job {job.id}.", err=True)


COMMANDS = [status, wait, results, logs, cancel, retry, delete]
