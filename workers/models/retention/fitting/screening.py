"""Ranks columns by what each says about exits, to keep wide tables quick."""

import numpy as np

from .....shared.specs.survival import SurvivalSpec
from .....shared.table import Table
from ....histories.spells import Spells
from ....people.findings import Finding, Role
from ....people.roles import Roles, asked_for_by_name
from ....stats.arrays import bounded, golden_ratio_hash, starts_of_runs
from ....stats.bands import band_codes
from ...hazards import TimeGrid

_ENOUGH_ROWS = 100_000
_MOST_CELLS, _LEAVERS_A_COLUMN, _COLUMNS = 18_750_000, 10, (64, 400)
_SOME_SIGN = 1.5  # a strength
_BANDS = 16


def screen_columns(
    table: Table, spec: SurvivalSpec, roles: Roles, known: Spells, grid: TimeGrid, *, panel: bool
) -> tuple[list[str], Roles]:
    """The features to model, best first, and the roles with the others left out."""
    strengths = _strengths(table, roles.features, known, grid, panel=panel)
    asked_for = asked_for_by_name(table, spec)
    names = sorted(strengths, key=lambda name: name not in asked_for)
    most = spec.max_features
    if most is None:
        most = (
            len(names) if spec.preset == "paper" else max(_room(known, strengths), len(asked_for))
        )
    wording = "not among the {most} columns that say most about exits; see --max-features"
    return names[:most], roles.without(
        names[most:], Finding(Role.UNUSABLE, wording, {"most": most})
    )


def _room(known: Spells, strengths: dict[str, float]) -> int:
    """All columns if they fit. If not, as many as show any sign of mattering, within bounds."""
    affordable = min(_MOST_CELLS // len(known), known.leavers // _LEAVERS_A_COLUMN)
    room = int(np.clip(affordable, *_COLUMNS))
    if len(strengths) <= room:
        return room
    return int(np.clip(sum(each > _SOME_SIGN for each in strengths.values()), room // 2, room))


def _strengths(
    table: Table,
    names: list[str],
    spells: Spells,
    grid: TimeGrid,
    *,
    panel: bool,
) -> dict[str, float]:
    """Each name's strength, best first, by log-rank tests on the training people's rows.

    A number is tested for a trend, in bands and, in a panel, by its change since the row before.
    The strength is the largest chi-square, as standard deviations above its mean.
    """
    kept = np.flatnonzero(golden_ratio_hash(spells.person) * len(spells) < _ENOUGH_ROWS)
    spells, intervals = spells.take(kept), grid.intervals
    # A panel's rows share their later periods, so those count for less.
    credit = 1 / np.arange(1, intervals + 1) if panel else np.ones(intervals)
    residual = grid.exposure(spells.time, spells.exited, spells.entry).residuals(credit)
    residual = (residual - residual.mean()) / max(residual.std(), 1e-12)
    is_first = starts_of_runs(spells.person)

    def strength(codes: np.ndarray, *, ordered: bool) -> float:
        codes = codes.astype(np.intp) + 1
        counts, sums = np.bincount(codes), np.bincount(codes, residual)
        # A value that a person keeps for years is one piece of evidence, not several.
        runs = np.add.reduceat(residual, np.flatnonzero(is_first | starts_of_runs(codes)))
        sums /= max(runs @ runs / len(codes), 1e-12) ** 0.5
        freedom = max(np.count_nonzero(counts) - 1, 1)
        apart = ((sums**2 / np.maximum(counts, 1)).sum() - freedom) / (2 * freedom) ** 0.5
        level = np.arange(len(counts)) - np.arange(len(counts)) @ counts / len(codes)
        trend = (level @ sums) ** 2 / max(level**2 @ counts, 1e-12)
        return max(apart, (trend - 1) / 2**0.5) if ordered else apart

    def score(name: str) -> float:
        column = table[name]
        if not column.is_ordered:
            return strength(column.groups().codes[spells.row], ordered=False)
        values = bounded(column.positions()[spells.row])
        found = strength(band_codes(values, _BANDS, rough=True), ordered=True)
        if panel:
            change = np.diff(values, prepend=values[:1])
            change[is_first] = 0
            direction = np.sign(np.nan_to_num(change))
            chi_square = (direction @ residual) ** 2 / max(np.count_nonzero(direction), 1)
            found = max(found, (chi_square - 1) / 2**0.5)
        return found

    return dict(sorted(((name, score(name)) for name in names), key=lambda item: -item[1]))
