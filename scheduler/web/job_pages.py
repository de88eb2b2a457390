"""One job: its page, its results, and the buttons that steer it."""

import io
import tempfile
import zipfile
from contextlib import suppress
from http import HTTPStatus
from pathlib import PurePosixPath
from typing import Any

from flask import Blueprint, Response, abort, redirect, render_template, request, send_file
from werkzeug.wrappers import Response as Reply

from ...shared.errors import DamagedObject, UserError
from ...shared.specs.predict import MODEL_FILE
from ...shared.store.ledger import JOB_ID
from ...shared.work import Run, State
from ..job import Job
from ..results import Results
from ..status import JobStatus
from .again import fill_from, plain_options
from .controls import MODEL, all_forms, form_of
from .drafting import move_beside_file
from .drafts import safe_name
from .recipe import recipe_of
from .site import link, site, workshop

pages = Blueprint("jobs", __name__)
actions = Blueprint("actions", __name__)

# A report is made from users' text. Even if some of that were markup, it could do nothing.
_REPORT_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'none';"
    " base-uri 'none'; frame-ancestors 'none'"
)
_LONGEST_CALLED = 60  # bytes of a job's name, in that of a download
_UNREADABLE = (DamagedObject, FileNotFoundError, UserError)  # the last, for an unknown kind


@pages.get("/jobs/<name>")
def page(name: str) -> str:
    state, job = site(), _find(name)
    status, stored = state.as_shown(job.status()), state.client.store.job(job.id)
    found: dict[str, Any] = {}
    with suppress(*_UNREADABLE):
        found["form"] = form_of(status.kind)
        found["options"] = plain_options(stored, status.submitted)
        found["recipe"] = recipe_of(status.kind, found["options"])
    # A refusal may quote a cell, so it is only for those who may submit jobs.
    if status.is_user_error and state.workshop:
        with suppress(*_UNREADABLE):
            found["refusal"] = stored.refusal(Run(job.id, status.run))
    if status.state is State.DONE:
        with suppress(DamagedObject, FileNotFoundError):
            found["results"] = state.digest(Run(job.id, status.run))
    return render_template(
        "job.html",
        job=status,
        usage=state.client.monitor.usage(status),
        log=job.log(),
        work=None if status.state.is_final else stored.estimate(),
        is_stranded=_is_stranded(status),
        offers_files=state.workshop is not None,
        model_file=MODEL_FILE,
        workbook="results.xlsx",
        **found,
    )


@pages.get("/reports/<name>")
def report(name: str) -> Response:
    headers = {"Content-Security-Policy": _REPORT_POLICY}
    return Response(_results(name).read("report.html"), mimetype="text/html", headers=headers)


@pages.get("/jobs/<name>/files/<file>")
def download(name: str, file: str) -> Response:
    _require_workshop()
    if file not in (results := _results(name)).files:
        abort(HTTPStatus.NOT_FOUND, "The job has no such file.")
    content = io.BytesIO(results.read(file))
    called = _download_name(_find(name).status(), file)
    return send_file(content, "application/octet-stream", as_attachment=True, download_name=called)


@pages.get("/jobs/<name>/results.zip")
def download_all(name: str) -> Response:
    _require_workshop()
    results = _results(name)
    packed = tempfile.TemporaryFile()  # noqa: SIM115 - the server closes it once it is sent
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for file in results.files:
            archive.writestr(file, results.read(file))
    packed.seek(0)
    called = _download_name(_find(name).status(), "results.zip")
    return send_file(packed, "application/zip", as_attachment=True, download_name=called)


@actions.post("/jobs/<name>/cancel")
def cancel(name: str) -> Reply:
    job = _find(name)
    with suppress(UserError):  # it ended first, as its page will show
        job.cancel()
    return _to("jobs.page", name=job.id)


@actions.post("/jobs/<name>/retry")
def retry(name: str) -> Reply:
    job = _find(name).retry()
    site().start(job)
    return _to("jobs.page", name=job.id)


@actions.post("/jobs/<name>/delete")
def delete(name: str) -> Reply:
    _find(name).delete()
    site().digest.cache_clear()
    return _to("dashboard.home")


@actions.post("/jobs/<name>/again")
def again(name: str) -> Reply:
    status = _find(name).status()
    draft = workshop().drafts.new()
    fill_from(draft, site().client.store.job(status.id), status.submitted)
    if "files" in request.form:
        return _to("new_job.files", draft=draft.id, file=move_beside_file(draft, status.kind))
    if draft.remarks:
        return _to("new_job.files", draft=draft.id)
    address = link("new_job.form", draft=draft.id, kind=status.kind)
    if (option := request.form.get("option")) in form_of(status.kind).controls:
        address += f"#{option}"
    return redirect(address, HTTPStatus.SEE_OTHER)


@actions.post("/jobs/<name>/apply")
def apply(name: str) -> Reply:
    job, draft = _find(name), workshop().drafts.new()
    draft.options = {form.kind: {MODEL: job.id} for form in all_forms() if form.takes_a_model}
    return _to("new_job.files", draft=draft.id)


def _download_name(job: JobStatus, file: str) -> str:
    """Such as `staff survival 1a2b3c results.xlsx`, so that no two jobs' files share a name."""
    called = (job.name or PurePosixPath(job.file or "").stem).encode(errors="replace")
    short = called[:_LONGEST_CALLED].decode(errors="ignore")
    return safe_name(f"{short} {job.kind} {job.id} {file}")


def _to(endpoint: str, **values: str | None) -> Reply:
    return redirect(link(endpoint, **values), HTTPStatus.SEE_OTHER)


def _find(name: str) -> Job:
    client = site().client
    if JOB_ID.fullmatch(name) and (stored := client.store.job(name)).entry():
        return Job(client, stored)  # with no listing of the store
    try:
        return client.job(name)
    except UserError:
        abort(HTTPStatus.NOT_FOUND, "There is no such job. It may have been deleted.")


def _results(name: str) -> Results:
    if (job := _find(name)).status().state is not State.DONE:
        abort(HTTPStatus.NOT_FOUND, "This job has no results.")
    return job.results()


def _is_stranded(status: JobStatus) -> bool:
    state = site()
    if state.workshop is None or status.state is not State.QUEUED:
        return False
    return state.client.broker is None and status.id not in state.workshop.runner.line


def _require_workshop() -> None:
    """A read-only dashboard's token is shared with monitoring, which must not get people's rows."""
    if site().workshop is None:
        abort(HTTPStatus.FORBIDDEN, "Tables name people, so a read-only dashboard serves none.")
