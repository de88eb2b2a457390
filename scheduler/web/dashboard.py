"""The first page, of jobs and the cluster, and the same for programs."""

import json
import time
from collections import Counter, defaultdict
from dataclasses import replace
from typing import NamedTuple

from flask import Blueprint, Response, render_template, request
from prometheus_client import CONTENT_TYPE_LATEST

from ...shared.errors import StoreUnavailable
from ..core.activity import SHOWN_SECONDS, Activity, Span
from ..local import LocalCluster
from ..status import JobStatus, Overview
from .controls import all_forms
from .metrics import exposition
from .site import site

pages = Blueprint("dashboard", __name__)

_ENDED_JOBS_SHOWN = 30
_COLOURS = 8  # as many as the style sheet has
_SHORTEST_TIMELINE = 30  # seconds
_OVERLAP_SECONDS = 0.6  # a lease may list a unit this long after its end


class WorkerLanes(NamedTuple):
    start: float
    seconds: float
    lanes: dict[str, list[list[Span]]]  # by worker


@pages.get("/")
def home() -> str:
    state, overview = site(), _overview()
    wanted = request.args.get("find", "").strip()
    found = [job for job in overview.jobs if _matches(job, wanted)]
    shown = _latest(found, request.args.get("ended", _ENDED_JOBS_SHOWN, type=int))
    spans = state.activity.spans() if state.activity else []
    has_cluster = state.client.broker is not None
    return render_template(
        "dashboard.html",
        overview=overview,
        jobs=[state.as_shown(job) for job in reversed(shown)],
        hidden=len(found) - len(shown),
        ended=sum(job.state.is_final for job in shown),
        wanted=wanted,
        has_cluster=has_cluster,
        timeline=_timeline(spans) if state.activity else None,
        colours=_colours(spans),
        drafts=state.workshop.drafts.unsubmitted() if state.workshop else [],
        forms=all_forms() if state.workshop else [],
        elsewhere=None if state.activity else LocalCluster(state.client.settings).dashboard_url(),
    )


@pages.get("/status.json")
def status() -> Response:
    overview, activity = _overview(), site().activity
    shown = _latest(overview.jobs, request.args.get("ended", _ENDED_JOBS_SHOWN, type=int))
    unfinished = [job for job in shown if not job.state.is_final]
    ended = [job for job in reversed(shown) if job.state.is_final]
    fields = {
        **vars(replace(overview, jobs=unfinished + ended)),
        "hidden_jobs": len(overview.jobs) - len(shown),
        "spans": [span._asdict() for span in activity.spans()] if activity else [],
        "now": time.time(),
        "shown_seconds": SHOWN_SECONDS,
    }
    return Response(json.dumps(fields, default=vars), mimetype="application/json")


@pages.get("/metrics")
def metrics() -> Response:
    text = exposition(_overview(), site().activity or Activity())
    return Response(text, content_type=CONTENT_TYPE_LATEST)


def _overview() -> Overview:
    """No figures are better than zeros, on which an autoscaler would stop every worker."""
    client = site().client
    overview = client.overview()
    if not overview.jobs and client.store.identity() is None:
        raise StoreUnavailable("the store is gone; is it still mounted?")
    return overview


def _matches(job: JobStatus, wanted: str) -> bool:
    text = " ".join([job.id, job.name, job.file, job.kind, job.state]).casefold()
    return all(word in text for word in wanted.casefold().split())


def _latest(jobs: list[JobStatus], most_ended: int) -> list[JobStatus]:
    """The open jobs and the last to end, in order of submission, so that none moves as it ends."""
    ended = [job for job in jobs if job.state.is_final]
    ended.sort(key=lambda job: job.submitted + job.seconds, reverse=True)
    hidden = {job.id for job in ended[max(0, most_ended) :]}
    return [job for job in jobs if job.id not in hidden]


def _colours(spans: list[Span]) -> dict[str, int]:
    """A job keeps its colour while it is on the timeline. A new one gets the least used."""
    state, jobs = site(), dict.fromkeys(span.job for span in spans)
    colours = {job: colour for job, colour in state.colours.items() if job in jobs}
    uses = Counter(colours.values())
    for job in jobs:
        if job not in colours:
            colours[job] = min(range(_COLOURS), key=lambda colour: uses[colour])
            uses[colours[job]] += 1
    state.colours = colours
    return colours


def _timeline(spans: list[Span]) -> WorkerLanes:
    """A worker with several slots gets a lane for each unit that ran at the same time."""
    now, by_worker = time.time(), defaultdict[str, list[list[Span]]](list)
    earliest = min([now - _SHORTEST_TIMELINE, *(span.start for span in spans)])
    for span in sorted(spans, key=lambda span: span.start):
        lanes = by_worker[span.worker]
        free = next((lane for lane in lanes if lane[-1].end <= span.start + _OVERLAP_SECONDS), None)
        if free is None:
            lanes.append([span])
        else:
            free.append(span)
    seconds = min(SHOWN_SECONDS, now - earliest)
    return WorkerLanes(now - seconds, seconds, dict(sorted(by_worker.items())))
