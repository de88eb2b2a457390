"""Each column's hazard ratios with the others held equal, from one Cox model of everyone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ....shared.table import Groups
from ....shared.table.writing import frame_of
from ...histories import Histories, Spells
from ...histories.calendar import DAYS_A_YEAR
from ...histories.leak_births import OLDEST, YOUNGEST
from ...models.hazards import Features
from ...models.retention.encoding import Encoder, Source, own_values
from ...people.groups import MISSING, SMALLEST_GROUP, head_counts
from ...stats.arrays import distinct_codes, golden_ratio_hash
from ...stats.cox import fit_cox
from ...stats.intervals import Z_90
from .tables import levels_of

MOST_ROWS, MOST_TERMS = 100_000, 60
_LEAVERS_A_TERM = 5
_LEAST_NEW = 0.1  # of a column's variance in any direction; a variance inflation factor of 10
_LEAST_WITHIN = 0.001  # of a direction's variance, that is within periods and not between them
_WIDEST_ERROR = 5.0  # of a term's log ratio; with more, nobody left on one side of it
_SHARE_OF_AGES = 0.95  # of the years since a date, for it to be a birth
_COLUMNS = "feature level hazard_ratio low high against"
ONE_MORE = "one more"


@dataclass(frozen=True)
class AdjustedRatios:
    table: pd.DataFrame
    spreads: dict[str, float]  # each number's standard deviation, in the unit of its ratio
    repeating: list[str]  # columns left out, as those in the table already say the same
    crowded_out: list[str]  # those for which there were too few leavers, or no more room
    is_sample: bool


@dataclass(frozen=True)
class _Terms:
    """One column's part of the design."""

    feature: str
    x: np.ndarray  # rows × levels
    levels: list[str]
    reference: str | None  # the level that the others are compared with; None for a number
    spread: float  # by which a number was divided
    blanks: np.ndarray  # rows × 0 or 1: marks the rows with no value, where a term must


def adjusted_ratios(
    histories: Histories, encoder: Encoder, features: Features, ranked: list[str]
) -> AdjustedRatios:
    """Columns enter in the order of `ranked`, while there are five leavers a term.

    Time is the tenure. In a panel, where that may be unknown, it is the calendar, so that people
    are compared with others of the same period.
    """
    spells, panel = histories.spells, histories.layout.shape == "panel"
    usable = np.flatnonzero(_is_watched(spells, panel=panel))
    rows = usable[golden_ratio_hash(spells.person[usable]) * len(usable) < MOST_ROWS]
    spells = spells.take(rows)
    entry, time, exited = np.where(spells.entry > 0, spells.entry, -1.0), spells.time, spells.exited
    period = np.zeros(len(rows), np.intp)
    if panel:
        entry, time, exited = spells.origin, spells.origin + 1, exited & (spells.time == 1)
        period = np.unique(entry, return_inverse=True)[1]

    order = {name: place for place, name in enumerate(ranked)}
    room = min(len(distinct_codes(spells.person[exited])) // _LEAVERS_A_TERM, MOST_TERMS)
    design, chosen, repeating, crowded_out = _CoxDesign(period), [], [], []
    for source in sorted(encoder.sources, key=lambda each: order.get(each.name, len(order))):
        if design.width >= room:
            crowded_out.append(source.name)
        elif terms := _terms(source, own_values(source, features)[rows], spells, exited, panel):
            if design.width + len(terms.levels) > room:
                crowded_out.append(source.name)
            elif design.is_new(terms.x):
                chosen.append((terms, design.width))
                design.add(terms.x)
                if design.is_new(terms.blanks):
                    design.add(terms.blanks)
            else:
                repeating.append(source.name)

    found = []
    if chosen:
        fit = fit_cox(np.hstack(design.parts), entry, time, exited)
        for terms, place in chosen:
            found += _ratios(terms, fit.coefficients[place:], fit.standard_errors[place:])
    spreads = {terms.feature: terms.spread for terms, _ in chosen if terms.reference is None}
    table = frame_of(found, _COLUMNS)
    return AdjustedRatios(table, spreads, repeating, crowded_out, len(rows) < len(usable))


def _is_watched(spells: Spells, *, panel: bool) -> np.ndarray:
    return spells.time > 0 if panel else (spells.time > spells.entry) | (spells.entry == 0)


class _CoxDesign:
    """The terms so far, with an orthonormal basis of them.

    Only differences within a period tell, so in a panel a birth date repeats an age.
    """

    def __init__(self, period: np.ndarray) -> None:
        self.parts: list[np.ndarray] = []
        self.width = 0
        self._period, self._sizes = period, np.bincount(period)
        self._basis = np.empty((2 * MOST_TERMS, len(period)))

    def is_new(self, x: np.ndarray) -> bool:
        if not x.shape[1]:
            return False
        within = self._centred(np.linalg.qr(x - x.mean(axis=0))[0])
        shares, axes = np.linalg.eigh(within.T @ within)
        if not (tells := shares >= _LEAST_WITHIN).any():
            return False
        own = within @ axes[:, tells] / np.sqrt(shares[tells])
        shared = self._basis[: self.width] @ own
        return not self.width or 1 - float(np.linalg.norm(shared, 2)) ** 2 >= _LEAST_NEW

    def add(self, x: np.ndarray) -> None:
        basis, centred = self._basis[: self.width], self._centred(x)
        new = np.linalg.qr(centred - basis.T @ (basis @ centred))[0]
        self._basis[self.width : self.width + x.shape[1]] = new.T
        self.parts.append(centred)
        self.width += x.shape[1]

    def _centred(self, x: np.ndarray) -> np.ndarray:
        means = np.column_stack([np.bincount(self._period, term) / self._sizes for term in x.T])
        return x - means[self._period]


def _terms(
    source: Source, values: np.ndarray, spells: Spells, exited: np.ndarray, panel: bool
) -> _Terms | None:
    """None for a column in which under five people differ from the rest."""
    if source.code is not None:
        return _of_labels(source.name, levels_of(source, values, spells.person), exited)
    values = values.astype(float) / (DAYS_A_YEAR if source.form == "date" else 1)
    is_blank = np.isnan(values)
    if is_blank.all():
        return None
    differs = ~is_blank & (values != np.median(values[~is_blank]))
    if head_counts(differs.astype(int), 2, spells.person)[1] < SMALLEST_GROUP:
        return None
    spread = float(np.nanstd(values))
    x = np.where(is_blank, 0, (values - np.nanmean(values)) / spread)[:, None]
    blanks = is_blank[:, None].astype(float) if is_blank.any() else x[:, :0]
    return _Terms(
        source.name, x, [_unit(source, values[~is_blank], panel=panel)], None, spread, blanks
    )


def _unit(source: Source, values: np.ndarray, *, panel: bool) -> str:
    if source.form != "years before":
        return "a year later" if source.form == "date" else ONE_MORE
    if np.mean((values >= YOUNGEST) & (values <= OLDEST)) > _SHARE_OF_AGES:
        return "a year older" if panel else "a year older at the hire"
    return "a year longer ago" if panel else "a year longer before the hire"


def _of_labels(name: str, groups: Groups, exited: np.ndarray) -> _Terms | None:
    """The reference is the commonest level that anyone has left."""
    sizes = np.bincount(groups.codes)
    reference = int(np.where(np.bincount(groups.codes, exited) > 0, sizes, 0).argmax())
    others = [code for code in np.flatnonzero(sizes).tolist() if code != reference]
    # Several columns are often blank for the same people. A tick box has only its blanks to tell.
    blanks = [code for code in others if groups.labels[code] == MISSING and len(others) > 1]
    others = [code for code in others if code not in blanks]
    if not others:
        return None
    x, marks = ((groups.codes[:, None] == codes).astype(float) for codes in (others, blanks))
    levels = [groups.labels[code] for code in others]
    return _Terms(name, x, levels, groups.labels[reference], 1.0, marks)


def _ratios(terms: _Terms, coefficients: np.ndarray, errors: np.ndarray) -> list[tuple]:
    rows = []
    for level, coefficient, error in zip(terms.levels, coefficients, errors, strict=False):
        with np.errstate(over="ignore", invalid="ignore"):
            ratios = np.exp((coefficient + np.array([0, -Z_90, Z_90]) * error) / terms.spread)
        if error < _WIDEST_ERROR and np.isfinite(ratios).all():
            against = terms.reference or "any value"
            rows.append((terms.feature, level, *ratios, against))
    if rows and terms.reference:
        rows.insert(0, (terms.feature, terms.reference, 1.0, 1.0, 1.0, terms.reference))
    return rows
