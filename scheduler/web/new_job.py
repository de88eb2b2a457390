"""From dropped files to a job: the files, the form, the questions, and the submission."""

import threading
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from flask import Blueprint, abort, jsonify, make_response, redirect, render_template, request
from flask.typing import ResponseReturnValue

from ...shared.errors import DamagedObject, UserError
from ...shared.specs import kinds
from ...shared.specs.faults import OptionFaults
from ...shared.specs.predict import MODEL_FILE
from ...shared.work import Run, State
from ..status import JobStatus
from . import drafting
from .controls import Control, KindForm, all_forms, form_of, reading_controls
from .drafts import JOB_FILE, Draft, safe_name
from .filled import options_from
from .recipe import recipe_of
from .site import link, site, workshop

pages = Blueprint("new_job", __name__, url_prefix="/new")

_JOBS_SEARCHED_FOR_MODELS = 50
_FILES = ""  # among a draft's problems, where a form's are under its kind
_submitting = threading.Lock()  # a double click must not make two jobs


@pages.post("")
def begin() -> ResponseReturnValue:
    draft = workshop().drafts.new()
    if kind := request.form.get("example"):
        made = workshop().reader.ask("example", kind=_form(kind).kind, folder=draft.folder)
        drafting.load_job_file(draft, made["job_file"])
        draft.options[kind].setdefault("name", "Example")
        draft.remove(made["job_file"])
        return _to("form", draft, kind=kind)
    workshop().reader.warm_up()
    if "empty" in request.form:
        return _to("files", draft)
    return jsonify(draft=draft.id)


@pages.put("/<draft>/files")
def receive(draft: str) -> ResponseReturnValue:
    offset, total = (request.args.get(key, -1, type=int) for key in ("offset", "size"))
    if min(offset, total) < 0:
        abort(HTTPStatus.BAD_REQUEST, "A piece of a file needs its offset, and the file's size.")
    _open(draft).receive(request.args["name"], request.stream, offset, total)
    return "", HTTPStatus.NO_CONTENT


@pages.get("/<draft>")
def files(draft: str) -> ResponseReturnValue:
    return _files_page(_open(draft))


@pages.post("/<draft>")
def change_files(draft: str) -> ResponseReturnValue:
    found, form = _open(draft), request.form
    file = request.args.get("file")
    try:
        if "discard" in form:
            workshop().drafts.close(found)
            return redirect(link("dashboard.home"), HTTPStatus.SEE_OTHER)
        if "use" in form:
            return _to("form", found, kind=drafting.load_job_file(found, form["use"]))
        if "remove" in form:
            found.remove(form["remove"])
        elif "stack" in form:
            file = found.stack(form.getlist("snapshot"))
        elif "answer" in form and file:
            questions = drafting.columns_of(found, file).get("questions", [])
            given = drafting.answered(found.reading.get(file, {}), questions, form)
            drafting.set_reading(found, file, given)
        elif file:
            given = options_from(form, _reading_controls(found, file))
            drafting.set_reading(found, file, given)
    except UserError as error:
        found.problems[_FILES] = _messages(error)
    return _to("files", found, file=file)


@pages.get("/<draft>/<kind>")
def form(draft: str, kind: str) -> ResponseReturnValue:
    return _form_page(_open(draft), _form(kind))


@pages.post("/<draft>/<kind>")
def fill(draft: str, kind: str) -> ResponseReturnValue:
    found, kind_form = _open(draft), _form(kind)
    found.options.pop(kind, None)  # so that the latest is last
    found.options[kind] = options_from(request.form, kind_form.controls.values())
    if "back" in request.form:
        return _to("files", found)
    # A table of exits that was dropped and then not joined would change the answer unseen.
    pauses = bool(drafting.unused_tables(found, kind_form))
    return _go_on(found, kind_form, runs="run" in request.form and not pauses)


@pages.post("/<draft>/<kind>/columns")
def columns(draft: str, kind: str) -> ResponseReturnValue:
    """For the form's lists, when it is given other files."""
    found, kind_form = _open(draft), _form(kind)
    plain = [control for control in kind_form.controls.values() if control.item is None]
    return jsonify(drafting.choices_of(found, kind_form, options_from(request.form, plain)))


@pages.get("/<draft>/<kind>/check")
def check(draft: str, kind: str) -> ResponseReturnValue:
    found, kind_form = _open(draft), _form(kind)
    try:
        preview = drafting.preview_of(found, kind)
    except UserError as error:
        found.problems[kind] = _messages(error)
        return _form_page(found, kind_form), HTTPStatus.BAD_REQUEST
    return render_template(
        "check.html",
        draft=found,
        form=kind_form,
        preview=preview,
        questions=drafting.by_stamp(preview["questions"]),
        recipe=recipe_of(kind, drafting.whole_options(found, kind)),
        unused=drafting.unused_tables(found, kind_form),
        runs="run" in request.args,
    )


@pages.post("/<draft>/<kind>/check")
def answer(draft: str, kind: str) -> ResponseReturnValue:
    found, kind_form = _open(draft), _form(kind)
    with suppress(UserError):  # the next step meets the same, and shows it beside the form
        drafting.take_answers(found, kind, request.form)
    return _go_on(found, kind_form, runs="run" in request.form)


def _go_on(draft: Draft, form: KindForm, *, runs: bool) -> ResponseReturnValue:
    try:
        if drafting.preview_of(draft, form.kind)["questions"] or not runs:
            return _to("check", draft, kind=form.kind, run=1 if runs else None)
        with _submitting:
            if not draft.job:
                job = drafting.submit(draft, form.kind)
                workshop().drafts.close(draft, job.id)
                site().start(job)
    except UserError as error:
        if not draft.job:
            # By a redirect, since a browser cannot go Back to the reply to a POST.
            draft.problems[form.kind] = _messages(error)
            return _to("form", draft, kind=form.kind)
    return redirect(link("jobs.page", name=draft.job), HTTPStatus.SEE_OTHER)


def _messages(error: UserError) -> list[str]:
    return list(error.by_option.values()) if isinstance(error, OptionFaults) else [str(error)]


def _files_page(draft: Draft) -> str:
    tables = draft.tables()
    shown: dict[str, Any] = {}
    file = safe_name(request.args.get("file", ""))
    file = file if file in tables else next(iter(tables), None)
    if file is not None:
        try:
            shown = drafting.columns_of(draft, file)
        except UserError as error:
            shown["error"] = str(error)
    return render_template(
        "files.html",
        draft=draft,
        problems=draft.problems.pop(_FILES, []),
        entries=[draft.folder / name for name in draft.names()],
        tables=tables,
        job_files=[name for name in draft.names() if name.lower().endswith(JOB_FILE)],
        file=file,
        shown=shown,
        readable=drafting.first_readable(draft, tables) if "error" in shown else file,
        questions=drafting.by_stamp(shown.get("questions", [])),
        controls=_reading_controls(draft, file),
        forms=sorted(all_forms(), key=lambda each: each.kind not in draft.options),
    )


def _reading_controls(draft: Draft, file: str | None) -> list[Control]:
    is_folder = file is not None and draft.path(file).is_dir()
    names = (*drafting.FILE_OPTIONS, "per_file") if is_folder else drafting.FILE_OPTIONS
    return reading_controls(names)


def _form_page(draft: Draft, form: KindForm) -> str:
    options = drafting.starting_options(draft, form, request.args.get("file"))
    return render_template(
        "form.html",
        draft=draft,
        form=form,
        options=options,
        problems=draft.problems.pop(form.kind, []),
        choices=drafting.choices_of(draft, form, options),
        tables=draft.tables(),
        layout_options=drafting.FILE_OPTIONS,
        models=_models(draft) if form.takes_a_model else None,
    )


def _models(draft: Draft) -> list[tuple[str, str]]:
    """What each is called in an option, and in the list."""
    done = [job for job in site().client.overview().jobs if job.state is State.DONE]
    jobs = [job for job in reversed(done[-_JOBS_SEARCHED_FOR_MODELS:]) if _saved_a_model(job)]
    files = [name for name in draft.names() if name not in draft.tables()]
    return [
        *((name, name) for name in files if not name.lower().endswith(JOB_FILE)),
        *((job.id, f"{job.name or job.file} ({job.kind} job {job.id})") for job in jobs),
    ]


def _saved_a_model(job: JobStatus) -> bool:
    with suppress(DamagedObject, FileNotFoundError):
        return MODEL_FILE in site().digest(Run(job.id, job.run)).files
    return False


def _open(draft_id: str) -> Draft:
    if (draft := workshop().drafts.get(draft_id)) is None:
        abort(HTTPStatus.NOT_FOUND, "These files are no longer here. Drop them again.")
    if draft.job and request.method == "GET":  # as after Back, which a redirect would undo
        abort(make_response(render_template("submitted.html", job=draft.job)))
    if draft.job:
        abort(redirect(link("jobs.page", name=draft.job), HTTPStatus.SEE_OTHER))
    return draft


def _form(kind: str) -> KindForm:
    if kind not in kinds():
        abort(HTTPStatus.NOT_FOUND, "There is no such kind of job.")
    return form_of(kind)


def _to(page: str, draft: Draft, **values: Any) -> ResponseReturnValue:
    return redirect(link(f"new_job.{page}", draft=draft.id, **values), HTTPStatus.SEE_OTHER)
