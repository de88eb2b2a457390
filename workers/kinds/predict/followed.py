"""What a later file shows of the people in a model's own forecast."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...histories import Spells
from ...histories.calendar import days_ahead, step_days
from ...models.retention.forecaster import CurrentStaff, RetentionForecaster
from ...models.retention.issued import IssuedForecast, digests_of, moment_of
from ...stats.arrays import last_of_run, starts_of_runs

_NEARLY_WHOLE = 0.15  # of a step, as months and years differ in length


@dataclass(frozen=True)
class Fates:
    """Arrays have an entry for each person who was forecast. Times are steps since then."""

    elapsed: float
    earliest: np.ndarray  # at which they can have left; infinite if they have not
    latest: np.ndarray  # by which they had left
    is_missing: np.ndarray  # the file has no row of theirs
    place: np.ndarray  # among the file's current staff, or -1
    exit_row: np.ndarray  # the file's row that tells of their exit, or -1


def fates_of(
    model: RetentionForecaster, issued: IssuedForecast, staff: CurrentStaff
) -> Fates | None:
    """None where people cannot be matched, or the file is no later."""
    histories, spells = staff.histories, staff.everyone
    shape = histories.layout.shape
    if len(issued.digests) and histories.ids is not None:
        digests = digests_of(histories.ids, ignore_zeros=issued.ignores_zeros)
        person = _places(digests, issued.digests)
    elif shape == "dates":
        person = _by_hire_date(issued, spells, step_days(model.step))
    else:
        return None
    place = _places(histories.spells.person, person)
    now = moment_of(histories, histories.spells)
    if shape == "panel":
        elapsed, left, spell, known_from = _in_panel(model, issued, spells, person, now)
    elif shape == "dates":
        elapsed, left, spell = _by_dates(model, issued, spells, person, now)
        known_from = elapsed
    else:
        elapsed, left, spell = _by_service(issued, staff, person, place)
        known_from = elapsed
    if not elapsed > 0:
        return None
    is_undated = np.isnan(left)
    return Fates(
        elapsed=elapsed,
        earliest=np.where(is_undated, 0, left),
        latest=np.where(is_undated, known_from, left),
        is_missing=person < 0,
        place=np.where(left == np.inf, place, -1),
        exit_row=np.append(np.where(spells.exited, spells.last_row, -1), -1)[spell],
    )


def _places(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each of `wanted` first is among the keys, or -1."""
    distinct, first = np.unique(keys, return_index=True)
    return np.append(first, -1)[pd.Index(distinct).get_indexer(wanted)]


def _spell_of(spells: Spells, among: np.ndarray, person: np.ndarray) -> np.ndarray:
    """Each person's first spell `among` these, or -1."""
    return np.append(among, -1)[_places(spells.person[among], person)]


def _looked_up(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    return np.append(values, np.nan)[places]


def _by_hire_date(issued: IssuedForecast, spells: Spells, length: float) -> np.ndarray:
    """Without ids, those who were hired on one day stand for each other. That keeps the total."""

    def keys(days: np.ndarray) -> np.ndarray:
        return days.astype(np.int64) * 2**32 + pd.Series(days).groupby(days).cumcount().to_numpy()

    was_there = spells.current | (np.round(spells.anchor + spells.time * length) > issued.moment)
    then = spells.take(was_there)
    places = _places(keys(then.anchor), keys(np.round(issued.moment - issued.served * length)))
    return np.append(then.person, -1)[places]


def _by_dates(
    model: RetentionForecaster,
    issued: IssuedForecast,
    spells: Spells,
    person: np.ndarray,
    now: float,
) -> tuple[float, np.ndarray, np.ndarray]:
    """The steps elapsed, when each left (NaN if unknown), and the spell that shows it (or -1).

    A rehire has left all the same.
    """
    length = step_days(model.step)
    count = max(int((now - issued.moment) / length), 0) + 2
    days = np.append(issued.moment, days_ahead(issued.moment, count, model.step))
    stop = np.round(spells.anchor + spells.time * length)
    left = np.where(spells.current, np.inf, np.interp(stop, days, np.arange(count + 1)))
    begun = np.flatnonzero(spells.anchor <= issued.moment)
    begun = begun[np.argsort(-spells.anchor[begun], kind="stable")]
    elapsed = float(np.interp(now, days, np.arange(count + 1)))
    spell = _spell_of(spells, begun, person)
    return elapsed, _looked_up(left, spell), spell


def _in_panel(
    model: RetentionForecaster,
    issued: IssuedForecast,
    spells: Spells,
    person: np.ndarray,
    now: float,
) -> tuple[float, np.ndarray, np.ndarray, float]:
    """Also the file's first period since then, by which those with no row have left."""
    assert model.past is not None
    gaps = np.diff(np.unique(model.past.anchor))
    spacing = gaps[gaps < 1.5 * gaps.min()].mean()
    steps = (spells.anchor - issued.moment) / spacing
    steps = np.where(np.abs(steps - steps.round()) < _NEARLY_WHOLE, steps.round(), steps)
    elapsed = float(steps.max())
    # A spell that a missing period or a long leave has cut is no exit, if the person is here now.
    last = last_of_run(starts_of_runs(spells.person))
    unmarked = np.where(spells.current[last], np.inf, steps[last] + 1)
    left = np.where(spells.exited, steps + spells.time, unmarked)
    since = np.flatnonzero(steps >= 0)
    first = float(steps[steps > 0].min(initial=np.inf))
    spell = _spell_of(spells, since, person)
    return elapsed, _looked_up(left, spell), spell, min(first, elapsed)


def _by_service(
    issued: IssuedForecast, staff: CurrentStaff, person: np.ndarray, place: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Durations have no calendar, but those who stayed show how long it has been."""
    is_there = place >= 0
    if not is_there.any():
        return 0.0, np.zeros(len(person)), np.full(len(person), -1)
    gained = _looked_up(staff.served, place) - issued.served
    elapsed = float(np.median(gained[is_there]))
    spell = _spell_of(staff.everyone, np.flatnonzero(~staff.everyone.current), person)
    left = _looked_up(staff.everyone.time, spell) - issued.served
    return elapsed, np.where(gained >= 0, np.inf, left.clip(0, max(elapsed, 0))), spell
