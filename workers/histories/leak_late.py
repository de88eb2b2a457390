"""The rule that finds a value which was filled in later, and so only for those who stayed.

Starting pay that is entered at the first raise is one. In the past only early leavers lack it, but
today every newcomer does, and a model would forecast them all to leave.
"""

import numpy as np
from scipy.special import pdtrc, rel_entr

from ..people.findings import Finding
from ..stats.association import group_means
from .leak_suspects import JudgedRows, Suspect, leak_found

_ODDS_RATIO, _LEAST_EXCESS = 4, 0.15  # of blanks today, beside earlier ones at the same service
_EVIDENCE = 8  # a log-likelihood ratio, that today's share of blanks is another
_RATE_RATIO, _BY_CHANCE = 2, 0.01  # of exits with a blank, over those with a value
_NEARLY_ALL, _FEWEST_LEAVERS = 0.95, 10
_IN_USE = 0.5  # of the highest share with a value: a period with less is before the column's time


def filled_in_later(suspect: Suspect) -> Finding | None:
    column = suspect.column
    blank = column.missing
    if not column.is_dated and not blank[suspect.sample.current_rows].any():
        return None
    sample = suspect.sample.whole_people
    if column.joined_from:
        own = column.joined_rows[sample.rows]
        if found := _lacking_today(own < 0, sample):
            return found
        # A review that is written in spring, for the year before, leaves the old one standing.
        is_stale = (own == column.joined_rows[sample.rows_before]) & (sample.all_served > 0)
        if column.is_dated and (found := _lacking_today((own < 0) | is_stale, sample, new=True)):
            return found
    return _lacking_today(blank[sample.rows], sample)


def blank_in_short_records(suspect: Suspect) -> Finding | None:
    """With one row a person: those who have served least lack it, leavers too, and no others do."""
    spells, blank = suspect.spells, suspect.codes == 0
    if min(np.count_nonzero(blank & spells.exited), np.count_nonzero(~blank)) < _FEWEST_LEAVERS:
        return None
    is_short = spells.time <= np.quantile(spells.time[blank], _NEARLY_ALL)
    if blank[is_short & spells.exited].mean() < _NEARLY_ALL or blank[is_short].mean() < _NEARLY_ALL:
        return None
    return leak_found("it is filled in later for those who stay, so only short records lack it")


def _lacking_today(
    is_blank: np.ndarray, sample: JudgedRows, *, new: bool = False
) -> Finding | None:
    """Blanks are far commoner today than earlier at the same service, and went with exits then.

    With `new`, a blank is the lack of a new row, which only the same season can be judged by.
    """
    count = len(sample.spells)
    blank, blank_now = np.split(is_blank, [count])
    band, band_now = np.split(sample.service_bands, [count])
    if not blank_now.any():
        return None
    lately = min(blank[sample.period == sample.period.max()].mean(), blank_now.mean())
    if lately > _NEARLY_ALL and not new:
        return None  # The column has stopped, for newcomers and others alike.
    if blank.all():
        return None
    # Late periods are still waiting for their values too, so the earlier half is the measure.
    filled = group_means(sample.period, ~blank)
    first = sample.period[filled >= _IN_USE * filled.max()].min()
    is_early = (sample.period >= first) & (sample.period <= (first + sample.now) / 2)
    if new:
        is_early &= (sample.now - sample.period) % sample.steps_a_year == 0
    blank, band, leaves = blank[is_early], band[is_early], sample.exits[-1][is_early]

    size = sample.service_bands.max() + 1
    earlier, today = (np.bincount(each, minlength=size) for each in (band, band_now))
    then = (np.bincount(band, blank, size) + 0.5) / (earlier + 1)
    now = np.bincount(band_now, blank_now, size) / np.maximum(today, 1)
    is_odd = (now > then + _LEAST_EXCESS) & (now * (1 - then) > _ODDS_RATIO * then * (1 - now))
    is_odd &= earlier > 0
    divergence = rel_entr(now, then) + rel_entr(1 - now, 1 - then)
    if today[is_odd] @ divergence[is_odd] < _EVIDENCE:
        return None

    # One exit is added among those with a value, of whom none may have been able to leave.
    with_value = np.bincount(band, ~blank, size)[is_odd].sum()
    rate = (np.count_nonzero(leaves & ~blank & is_odd[band]) + 1) / (with_value + 1)
    without = blank & is_odd[band]
    exits, due = np.count_nonzero(leaves & without), rate * without.sum()
    if exits <= _RATE_RATIO * due or pdtrc(exits - 1, due) > _BY_CHANCE:
        return None
    return leak_found(
        "it is filled in later for those who stay, so today's people lack it as only leavers did",
        blank_today=np.average(now[is_odd], weights=today[is_odd]),
        blank_earlier=np.average(then[is_odd], weights=today[is_odd]),
    )
