"""Rules that find a column which was filled in, changed or wiped when people left."""

import math
from collections.abc import Iterator

import numpy as np

from ..people.findings import Finding
from ..stats.association import group_means
from ..stats.bands import band_codes
from .leak_suspects import JudgedRows, Suspect, ask_when_known, leak_found

_PURE, _FEWEST_IN_LEVEL = 0.95, 5  # the share of a level's rows that are leavers'
# Stayers among marked rows, as a share of those expected. Rehires keep an old exit's mark.
_FEW_STAYERS, _NO_STAYERS, _PURE_SPLIT = 0.25, 0.1, 0.97
_FEW_BY_ODDS = 0.1  # the same, where those expected go by the marked leavers
# The share of the unexpected exits that marked rows must hold, by how they were singled out.
_SHARE_IN_SPLIT, _SHARE_IN_LABELS, _SHARE_IN_BANDS = 0.1, 0.15, 0.8
_SHARE_IN_DOUBT = 0.5  # below which, with no calendar, one label may be a closed site
_STRONG, _FAIR = 12, 8  # log-likelihood ratios, that so few should stay
_SHORT_TERM, _USUAL_TERM = 0.25, 0.7  # of other leavers' service
_FEW_DUE = 4  # people, who might all be absent by chance
_RUSH, _RUSH_SHARE, _RUSH_Z = 0.02, 0.15, 4  # of the calendar, and of a label's leavers
_FEWEST_EXITS, _BLANKS_CONTRAST = 10, 0.7


def marks_leavers(suspect: Suspect) -> Finding | None:
    """Blanks, all but the commonest value, or some labels are hardly ever a stayer's.

    Exits count by how unexpected they are in their period, since in a long panel nearly all of the
    first periods' people leave in the end.
    """
    sample = suspect.sample
    for leaves, usual in zip(sample.exits, sample.usual, strict=True):
        is_eventual = sample.is_panel and leaves is sample.exits[0]
        unexpected = leaves * (1 - usual)
        for split, share in _splits(suspect, leaves, is_eventual=is_eventual):
            marked, marked_now = np.split(split, [len(leaves)])
            stayers, due = np.count_nonzero(marked & ~leaves), marked @ (1 - usual)
            are_few = stayers < _FEW_STAYERS * due
            if sample.layout.window and leaves.any():  # So few have left that odds say more.
                at_usual_odds = np.count_nonzero(marked & leaves) * (1 / leaves.mean() - 1)
                are_few |= stayers < _FEW_BY_ODDS * at_usual_odds
            if not are_few or marked @ unexpected < share * unexpected.sum():
                continue
            size = int(np.count_nonzero(marked))
            evidence = _log_likelihood_ratio(leaves[marked], usual[marked])
            if is_eventual:
                evidence *= len(np.unique(suspect.spells.person[marked])) / size
            term = _relative_service(sample, marked)
            # What truly drives people out shortens their service. A mark made at the exit does not.
            is_plain = stayers <= min(_NO_STAYERS * due, (1 - _PURE_SPLIT) * size)
            is_late = term > _USUAL_TERM and suspect.is_one_value_a_person
            if not (is_plain and evidence > _STRONG) and not (is_late and evidence > _FAIR):
                continue
            if _were_closed(suspect, marked) or _died_out(sample, marked):
                continue
            if term < _SHORT_TERM:  # Seasonal staff all leave too, but some are here.
                here, is_rare = np.count_nonzero(marked_now), _few_due_now(sample, marked)
                if here >= (1 if is_rare else 2):
                    continue
                if is_rare:
                    ask_when_known(suspect.column, _about_gone(suspect, marked, "A short contract"))
            elif _may_be_closed(suspect, marked):
                ask_when_known(suspect.column, _about_gone(suspect, marked, "A site that closed"))
            return leak_found("some of its values occur only for leavers", rows=size)
    return None


def blanks_follow_exits(suspect: Suspect) -> Finding | None:
    """A field that is wiped on exit has a few blanks among stayers too."""
    blank = suspect.codes == 0
    if not blank.any():
        return None
    for leaves, usual in zip(suspect.sample.exits, suspect.sample.usual, strict=True):
        most, contrast = leaves @ (1 - usual), abs(blank @ (leaves - usual))
        if most > _FEWEST_EXITS and contrast > _BLANKS_CONTRAST * most:
            return leak_found(
                "its blanks all but separate leavers from stayers", contrast=contrast / most
            )
    return None


def _splits(
    suspect: Suspect, leaves: np.ndarray, *, is_eventual: bool
) -> Iterator[tuple[np.ndarray, float]]:
    """Masks of rows that might be leavers' alone, each with the share of exits that it needs."""
    codes, values = suspect.all_codes, suspect.all_values
    everyone = np.bincount(codes)
    if everyone[0]:
        yield codes == 0, _SHARE_IN_SPLIT
        yield codes != 0, _SHARE_IN_SPLIT
    unusual = codes != everyone.argmax()
    if values is not None and everyone.argmax():
        common = values[~unusual]
        unusual = values != np.partition(common, len(common) // 2)[len(common) // 2]
    yield unusual, _SHARE_IN_SPLIT
    yield ~unusual, _SHARE_IN_BANDS if suspect.is_measure else _SHARE_IN_LABELS

    counts = np.bincount(suspect.codes, minlength=len(everyone))
    exits = np.bincount(suspect.codes, leaves, len(everyone))
    pure = (exits >= _PURE * counts) & (counts >= _FEWEST_IN_LEVEL)
    if not pure.any() or suspect.predates_hire:
        return
    if suspect.is_measure:
        yield pure[codes], _SHARE_IN_BANDS
        return
    # Among many small levels some are pure by chance, and in a long panel so are all the old ones.
    yield pure[codes], _SHARE_IN_BANDS if is_eventual else _SHARE_IN_DOUBT
    yield codes == np.where(pure, counts, 0).argmax(), _SHARE_IN_LABELS


def _log_likelihood_ratio(leaves: np.ndarray, usual: np.ndarray) -> float:
    """Of these rows' own share of leavers, against the usual chance of each."""
    own = np.where(leaves, leaves.mean(), 1 - leaves.mean())
    return float(np.log(own / np.where(leaves, usual, 1 - usual)).sum())


def _relative_service(sample: JudgedRows, marked: np.ndarray) -> float:
    """How long the marked leavers had served, as a multiple of what other leavers had."""
    lasted, exited = sample.spells.time + sample.served, sample.spells.exited
    own, others = lasted[exited & marked], lasted[exited & ~marked]
    if len(others) < _FEWEST_EXITS or not others.any():
        return 1.0
    return float(own.mean() / others.mean())


def _were_closed(suspect: Suspect, marked: np.ndarray) -> bool:
    """Each label's exits end in a rush, unlike those of a mark that is made whenever one leaves."""
    sample, spells = suspect.sample, suspect.spells
    is_last = spells.exited & np.append(~sample.follows, True)  # so that each leaver counts once
    others = is_last & ~marked
    if not sample.has_calendar or suspect.is_measure or others.sum() < _FEWEST_EXITS:
        return False
    moments = spells.origin + spells.time
    labels, counts = np.unique(suspect.codes[marked], return_counts=True)
    in_closed = 0
    for label in labels[(labels > 0) & (counts >= _FEWEST_IN_LEVEL)]:
        own = moments[(suspect.codes == label) & marked & is_last]
        if not own.size:
            continue
        last = np.quantile(own, _PURE, method="lower")
        in_rush, others_then = (
            np.mean(np.abs(each - last) <= _RUSH * sample.now) for each in (own, moments[others])
        )
        if in_rush == 1 and not _stayers_have_several(suspect):
            continue  # Nobody ever left it in the usual way, so it may as well name the layoff.
        error = np.sqrt(max(others_then, _RUSH) * (1 - others_then) / len(own))
        if in_rush > others_then + max(_RUSH_SHARE, _RUSH_Z * error):
            in_closed += len(own)
    return bool(in_closed > _PURE * np.count_nonzero(marked & is_last))


def _died_out(sample: JudgedRows, marked: np.ndarray) -> bool:
    """The labels are of a time from which hardly anyone is left, whatever their label.

    They stop at a hire date, and their people leave for years after. A mark that was once made
    on leaving stops at an exit date instead, and so has hires up to its last exit.
    """
    if sample.layout.shape != "dates":  # A panel's exits are already judged by their period.
        return False
    spells = sample.spells
    hired, lasted = spells.origin[marked], spells.time[marked]
    if (hired + lasted).max() - hired.max() < np.median(lasted):
        return False
    cohort = band_codes(spells.origin, math.isqrt(len(spells))).astype(np.intp)
    usual = group_means(cohort, spells.exited)
    return _log_likelihood_ratio(spells.exited[marked], usual[marked]) < _FAIR


def _may_be_closed(suspect: Suspect, marked: np.ndarray) -> bool:
    """One label among several that stayers have too, where no dates show when its people left."""
    codes, exited = suspect.codes, suspect.spells.exited
    if suspect.sample.has_calendar or np.ptp(codes[marked]) or not codes[marked].all():
        return False
    return _stayers_have_several(suspect) and bool(marked[exited].mean() < _SHARE_IN_DOUBT)


def _stayers_have_several(suspect: Suspect) -> bool:
    held = np.bincount(suspect.codes[~suspect.spells.exited])
    return bool(np.count_nonzero(held >= _FEWEST_IN_LEVEL) > 1)


def _few_due_now(sample: JudgedRows, marked: np.ndarray) -> bool:
    """By Little's law, if the marked people had been hired at a steady rate."""
    span = sample.now if sample.has_calendar else (sample.spells.time - sample.spells.entry).max()
    return bool(sample.spells.time[marked].sum() < _FEW_DUE * span)


def _about_gone(suspect: Suspect, marked: np.ndarray, honest_cause: str) -> str:
    people = len(np.unique(suspect.spells.person[marked]))
    return (
        f"{suspect.column.name!r} singles out {people:,} people, of whom hardly any are still "
        f"there. {honest_cause} would look so, and so would a value that is given on leaving."
    )
