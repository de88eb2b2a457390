"""The application: who may ask for what, and what every page has."""

import hmac
import ipaddress
from contextlib import suppress
from datetime import UTC, datetime
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlsplit

from flask import Flask, Response, abort, render_template, request, send_from_directory
from werkzeug.exceptions import HTTPException

from ...shared.errors import MusterError, UserError
from ...shared.text import in_words, printable, size
from ..bars import duration, remark
from . import dashboard, job_pages, new_job
from .amounts import as_typed
from .filled import as_list
from .site import Site, link, site
from .wording import labelled, sentence

_HERE = Path(__file__).parent
_POLICY = (
    "default-src 'none'; style-src 'self' 'unsafe-inline'; img-src data:; script-src 'self';"
    " connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_READING = ("GET", "HEAD", "OPTIONS")
_MOST_FORM_BYTES = 4 << 20


def create_app(state: Site) -> Flask:
    app = Flask(__name__, root_path=str(_HERE), template_folder=".", static_folder=None)
    app.extensions["muster"] = state
    app.config["MAX_FORM_MEMORY_SIZE"] = _MOST_FORM_BYTES
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.globals.update(
        link=link,
        as_list=as_list,
        pairs=lambda names: [(name, name) for name in names],
        can_change=state.workshop is not None,
        seconds_between=1 if state.client.store.cache is None else 5,  # S3 charges by the request
    )
    app.jinja_env.filters.update(
        duration=duration,
        remark=remark,
        size=size,
        count="{:,}".format,
        moment=lambda seconds: datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds"),
        sentence=sentence,
        in_words=in_words,
        as_typed=as_typed,
        labelled=labelled,
        without_paths=state.without_paths,
    )
    # A file's name need not be valid Unicode.
    app.jinja_env.finalize = _encodable
    app.add_url_rule(
        "/<any('dashboard.js', 'forms.js', 'upload.js', 'muster.css'):name>", "static", _static
    )
    app.register_blueprint(dashboard.pages)
    app.register_blueprint(job_pages.pages)
    if state.workshop:
        app.register_blueprint(job_pages.actions)
        app.register_blueprint(new_job.pages)
    app.before_request(_guard)
    app.after_request(_with_headers)
    for kind in (HTTPException, MusterError, OSError):
        app.register_error_handler(kind, _problem)
    return app


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _static(name: str) -> Response:
    # Windows's registry may give a script any type.
    kind = "text/css" if name.endswith(".css") else "text/javascript"
    return send_from_directory(_HERE, name, mimetype=kind)


def _guard() -> None:
    if request.endpoint == "static":
        return
    if not _is_allowed(site().token):
        abort(HTTPStatus.UNAUTHORIZED, "Add ?token=... to the address, as Muster printed it.")
    if request.method in _READING:
        return
    if site().workshop is None:
        abort(HTTPStatus.FORBIDDEN, "This dashboard is read-only.")
    if not _is_same_origin():
        abort(HTTPStatus.FORBIDDEN, "Only Muster's own pages can change anything.")


def _is_allowed(token: str | None) -> bool:
    if token is None:
        # A web page can point its own host name at loopback, but cannot hide that name.
        return is_loopback(urlsplit(f"//{request.host}").hostname or "")
    bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
    offered = [bearer, *request.args.getlist("token")]
    return any(hmac.compare_digest(each.encode(), token.encode()) for each in offered)


def _is_same_origin() -> bool:
    """The browser's own word comes first, since a proxy may have changed the host."""
    if fetched_from := request.headers.get("Sec-Fetch-Site"):
        return fetched_from == "same-origin"
    return (request.origin or "").partition("://")[2] == request.headers.get("Host")


def _with_headers(response: Response) -> Response:
    response.headers.setdefault("Content-Security-Policy", _POLICY)
    response.headers["Cache-Control"] = "no-store"
    response.headers["Referrer-Policy"] = "same-origin"
    response.headers["X-Content-Type-Options"] = "nosniff"
    return response


def _problem(error: Exception) -> Response:
    """A page for a browser's window, and one line for a script."""
    if isinstance(error, HTTPException):
        status, message = error.code or HTTPStatus.BAD_REQUEST, error.description or ""
    elif isinstance(error, UserError):
        status, message = HTTPStatus.BAD_REQUEST, str(error)
    elif isinstance(error, OSError):
        status, message = HTTPStatus.SERVICE_UNAVAILABLE, error.strerror or str(error)
    else:
        status, message = HTTPStatus.SERVICE_UNAVAILABLE, str(error)
    message = sentence(site().without_paths(printable(message)))
    if "text/html" in request.headers.get("Accept", ""):
        return Response(render_template("problem.html", message=message, status=status), status)
    return Response(f"{message}\n", status, mimetype="text/plain")


def _encodable(value: object) -> object:
    return value.encode(errors="replace").decode() if type(value) is str else value
