"""How far an open run has come, and why it waits."""

from collections import Counter
from dataclasses import replace

from ...shared.resources import in_gigabytes
from ...shared.work import CPU, GPU, Progress
from .run_state import RunState


def progress_of(state: RunState, slots: Counter[str]) -> Progress:
    assert state.position is not None
    outline = state.position.outline
    done = outline.size - len(state.unfinished) if outline else 0
    width = min(len(state.flights), slots.total())
    mean = state.timings.mean if state.timings.seconds >= 1 else None  # else a wild guess
    return replace(
        Progress.at(state.position, done),
        running=width,
        gpu_units_left=0 if state.has_left_gpu else len(state.gpu_units & state.unfinished),
        seconds_left=mean * len(state.unfinished) / width if mean and width else None,
        waiting_for=_reason_to_wait(state, slots),
    )


def _reason_to_wait(state: RunState, slots: Counter[str]) -> str:
    if not slots[CPU] and not any(slots[f.queue] for f in state.flights.values()):
        return "no worker serves cpu"
    if state.postponed_for:
        return state.postponed_for
    if state.look_again_at is not None:
        return "the store does not show the stage's plan yet"
    if state.flights or not state.unfinished:
        return ""
    if state.lacks_room:
        return f"no worker has {in_gigabytes(state.lacks_room)} of memory free"
    if slots[GPU] and not state.has_pending(CPU):
        return "every gpu worker is busy"
    return "every worker is busy"
