"""The tables of people and of levels."""

import itertools

import numpy as np
import pandas as pd

from ....shared.table import Groups
from ....shared.table.writing import frame_of
from ...histories.calendar import day_label, day_of
from ...histories.spells import count_people
from ...models.retention.encoding import Source, level_labels, own_values
from ...models.retention.fitting.study import SurvivalStudy
from ...models.retention.outlook import HIGH_RISK
from ...people.effects import effects_table
from ...people.groups import SMALLEST_GROUP, members_of
from ...people.impact import audited_groups, impact_table, select
from ...report.wording import rounded
from ...stats.arrays import golden_ratio_hash
from ...stats.bands import band_cuts
from ...stats.intervals import poisson_interval

_MOST_LEVELS, _BANDS = 30, 5
_ENOUGH_ROWS = 200_000
_ROUNDING_PARTS = 20  # rounding may move a cut past about one in this many values


def exit_rates_table(study: SurvivalStudy, names: list[str], steps: int) -> pd.DataFrame:
    """`effects.csv`: the share who leave within `steps` at each level, with nothing held equal.

    In a panel it is the share gone one period on. Otherwise it follows from the level's exits and
    its time at risk, at a constant rate.
    """
    rows = _rated_rows(study)
    spells, sources = study.spells.take(rows), {s.name: s for s in study.encoder.sources}
    exited = study.for_report.marked_exits(spells)
    levels = {
        name: levels_of(
            sources[name],
            own_values(sources[name], study.features)[rows],
            spells.person,
            is_panel=study.is_panel,
        )
        for name in names
    }
    if study.is_panel:
        return effects_table(levels, (exited & (spells.time == 1)).astype(float))
    found = []
    for name, groups in levels.items():
        for label, members in members_of(groups).items():
            exits = exited[members].sum()
            at_risk = max((spells.time - spells.entry)[members].sum(), 1e-9)
            counts = np.array([exits, *poisson_interval(exits)])
            found.append((name, label, len(members), *-np.expm1(-steps * counts / at_risk)))
    return frame_of(found, "feature level n outcome low high")


def _rated_rows(study: SurvivalStudy) -> np.ndarray:
    rows = np.flatnonzero(study.spells.time > 0 if study.is_panel else study.spells.reach > 0)
    return rows[golden_ratio_hash(study.spells.person[rows]) * len(rows) < _ENOUGH_ROWS]


def shown_labels(study: SurvivalStudy, source: Source) -> set[str]:
    """The levels of this column that have a row of their own in `effects.csv`."""
    rows = _rated_rows(study)
    levels = levels_of(
        source,
        own_values(source, study.features)[rows],
        study.spells.person[rows],
        is_panel=study.is_panel,
    )
    return {levels.labels[code] for code in np.flatnonzero(np.bincount(levels.codes))}


def levels_of(
    source: Source, values: np.ndarray, person: np.ndarray, *, is_panel: bool = False
) -> Groups:
    """Each has five people or more."""
    if source.code is None:
        return _pooled(_banded(source, values, person, is_panel=is_panel), person)
    people = count_people(values, person)
    is_shown = people >= max(np.sort(people)[-_MOST_LEVELS:][0], SMALLEST_GROUP)
    codes = np.where(is_shown[values], values, 0).astype(np.int32)
    return _pooled(Groups(codes, ["(others)", *level_labels(source)[1:]]), person)


def _pooled(groups: Groups, person: np.ndarray) -> Groups:
    people = count_people(groups.codes + 1, person)
    is_small = (people > 0) & (people < SMALLEST_GROUP)
    return audited_groups(groups, person) if is_small.any() else groups


def flags_table(risk: np.ndarray, protected: dict[str, Groups]) -> pd.DataFrame:
    """`impact.csv`: how often each group is among the fifth with the highest risk."""
    flagged = select(risk, HIGH_RISK) if len(risk) else np.zeros(0)
    # The group that the others are compared with has no interval of its own.
    return impact_table(protected, flagged).fillna({"low": 1.0, "high": 1.0})


def _banded(source: Source, values: np.ndarray, person: np.ndarray, *, is_panel: bool) -> Groups:
    """Bands whose labels give no one's own value. Ends that are not common are round cuts."""
    known = np.flatnonzero(~np.isnan(values))
    distinct, place = np.unique(values[known], return_inverse=True)
    if not len(distinct):
        return Groups(np.full(len(values), -1, np.int32), [])
    is_common = count_people(place, person[known]) >= SMALLEST_GROUP
    is_date = source.form == "date"
    word = day_label if is_date else rounded
    cuts = []
    for cut in band_cuts(values, _BANDS):
        above = int(np.searchsorted(distinct, cut, side="right"))
        if is_common[above]:
            cuts.append(distinct[above])
        else:
            cuts.append(_round_cut(distinct, above, is_date=is_date))
    cuts = np.unique(np.array(cuts, np.float32))
    bands = np.searchsorted(cuts, distinct, side="right")
    labels = []
    for band in range(len(cuts) + 1):
        inside = np.flatnonzero(bands == band)
        if len(inside) and is_common[inside[[0, -1]]].all():
            label = " to ".join(dict.fromkeys(map(word, distinct[inside[[0, -1]]].tolist())))
        elif not len(cuts):
            label = "any value"
        elif band == 0:
            label = f"under {word(float(cuts[0]))}"
        elif band == len(cuts):
            label = f"{word(float(cuts[-1]))} or over"
        else:
            label = f"{word(float(cuts[band - 1]))} to under {word(float(cuts[band]))}"
        labels.append(label)
    if source.form == "years before" and len(cuts):
        labels = _years_labels(cuts.tolist(), is_panel=is_panel)
    codes = np.full(len(values), -1, np.int32)
    codes[known] = bands[place]
    return Groups(codes, labels)


def _years_labels(cuts: list[float], *, is_panel: bool) -> list[str]:
    """For a date held as years before the hire or the period, which are negative after it."""
    before, after = ("ago", "ahead") if is_panel else ("before hire", "after hire")
    places = next((n for n in range(1, 6) if len({round(cut, n) for cut in cuts}) == len(cuts)), 6)

    def years(cut: float) -> str:
        return f"{round(abs(cut), places):g}"

    first, last = cuts[0], cuts[-1]
    labels = [
        f"under {years(first)} years {before}"
        if first > 0
        else f"over {years(first)} years {after}"
    ]
    for low, high in itertools.pairwise(cuts):
        if low >= 0:
            labels.append(f"{years(low)} to {years(high)} years {before}")
        elif high <= 0:
            labels.append(f"{years(high)} to {years(low)} years {after}")
        else:
            labels.append(f"{years(low)} years {after} to {years(high)} {before}")
    if last < 0:
        return [*labels, f"{years(last)} years {after} or earlier"]
    return [*labels, f"{years(last)} or more years {before}"]


def _round_cut(distinct: np.ndarray, above: int, *, is_date: bool) -> float:
    """A round value near a cut, as coarse as the spread of the values about it allows."""
    reach = max(len(distinct) // _ROUNDING_PARTS, SMALLEST_GROUP)
    near = distinct[max(above - reach, 0) : above + reach].astype(float)
    middle = float(near[(len(near) - 1) // 2])
    if is_date:
        return day_of(day_label(middle)[:7], "observed-from")
    unit = 10 ** np.floor(np.log10(np.ptp(near[: (len(near) + 2) * 3 // 4])))
    return float(np.round(middle / unit) * unit)
