"""Status columns in a panel: which rows record an exit instead of someone at work."""

import numpy as np

from ...shared.errors import Answer, Question, UserError
from ...shared.questions import as_pattern, ask
from ...shared.table import Table
from ..people.vocabulary import GONE, STATUS
from ..report.wording import listed
from ..stats.arrays import last_of_run, starts_of_runs
from .labels import gone_otherwise, has_few_labels
from .spells import Layout, refuse

_NEARLY_ALWAYS = 0.9  # of a closing label's rows are a person's last
_SHARE_IF_NAMED, _FEWEST_MARKED = 0.2, 3  # of the exits that such labels must mark
_MOST_REOPENED = 0.2  # of the runs of a closing label
_ENOUGH_ROWS = 20_000


def exit_rows(
    table: Table, layout: Layout, people: np.ndarray, periods: np.ndarray, notes: list[str]
) -> np.ndarray:
    """The rows that `event` marks, and those whose status shows that the person went otherwise."""
    if (event := layout.event) is None:
        return np.zeros(len(table), bool)
    flags, column = table.flags(event, must_occur=False), table.flag_column(event)
    staying, going = _labels_shown(column.groups().codes, people, periods)
    gone = gone_otherwise(table, layout, notes, staying=staying, going=going)
    if flags.yes.any() and (flags.known & ~flags.yes & ~gone).any():
        # Where only exits are filled in, a blank is plainly "no". Here it could be either.
        is_last = periods == _latest(people, periods)
        refuse(
            table, ~flags.known & is_last, f"{column.name!r} is empty", "fill in whether they left"
        )
    marked, rows = np.bincount(people, flags.yes), np.bincount(people)
    marked, rows = marked[rows > 1], rows[rows > 1]
    if np.count_nonzero(marked == rows) > np.count_nonzero(marked) / 2:
        raise UserError(
            f"{event!r} marks all the rows of people who left in the end, not their exits; "
            "leave out --event, and each exit is taken from where the person's rows stop"
        )
    return flags.yes | gone


def ask_about_status(
    table: Table,
    layout: Layout,
    rows: np.ndarray,
    person: np.ndarray,
    period: np.ndarray,
    settled: set[str],
) -> str | None:
    """Asks if a column seems to mark the rows of people who have left, and gives it as an `event`.

    Such a column has labels that are almost never followed by another row. It also has the name or
    the labels of a status, or else it marks nearly every exit. `settled` columns are passed over.
    `rows` are the file's, in order of `person` and `period`.
    """
    following = np.minimum(last_of_run(starts_of_runs(person, period)) + 1, len(rows) - 1)
    is_final = (person[following] != person) | (period[following] != period + 1)
    latest = rows[period == period.max()]
    sample = np.flatnonzero(period < period.max())[:: len(rows) // _ENOUGH_ROWS + 1]
    # A gap may be leave, which no status marks.
    leavers = np.count_nonzero((period == period[last_of_run(starts_of_runs(person))])[sample])
    rows, is_final = rows[sample], is_final[sample]
    roles = {table.flag_column(name).name for name in (layout.id, layout.period) if name}
    found: list[tuple[bool, bool, int, str, str]] = []
    for column in table.columns:
        if column.name in settled | roles or not has_few_labels(column):
            continue
        groups = column.groups()
        codes = groups.codes[rows] + 1
        counts = np.bincount(codes, minlength=len(groups.labels) + 1)[1:]
        finals = np.bincount(codes, is_final, len(counts) + 1)[1:]
        closing = np.flatnonzero((finals >= _NEARLY_ALWAYS * counts) & (counts > 0))
        labels = [groups.labels[code] for code in closing]
        is_named = STATUS.occur_in(column.name)
        says_so = any(GONE.occur_in(label) for label in labels)
        needed = _SHARE_IF_NAMED if is_named or says_so else _NEARLY_ALWAYS
        if finals[closing].sum() < max(needed * leavers, _FEWEST_MARKED):
            continue
        is_reason = layout.reason is not None and column.name == table[layout.reason].name
        if is_reason and not np.isin(groups.codes[latest], closing).any():
            continue
        found.append(
            (
                not (is_named and says_so),
                not (is_named or says_so),
                len(labels),
                column.name,
                ",".join(labels),
            )
        )
    if not found:
        return None
    *_, name, marks = min(found)
    event = f"{name}={marks}"
    text = (
        f"Rows with {event} are almost never followed by another row of the same person. Had those "
        "people already left?"
    )
    # Any other such column would only raise the same question again.
    suspects = [as_pattern(each) for *_, each, _ in found]
    answers = [
        Answer("Yes, these rows record exits", {"event": event}),
        Answer(
            f"No, they were still employed; leave out {listed(suspects)}", {"exclude": suspects}
        ),
    ]
    ask(Question(name, text, answers))
    return event


def _latest(people: np.ndarray, periods: np.ndarray) -> np.ndarray:
    latest = np.zeros(people.max() + 1, periods.dtype)
    np.maximum.at(latest, people, periods)
    return latest[people]


def _labels_shown(
    codes: np.ndarray, people: np.ndarray, periods: np.ndarray
) -> tuple[list[int], list[int]]:
    """The codes of labels that the records show to be those of staff, and those of leavers.

    A leaver's label may be repeated in later periods, but seldom gives way to another.
    """
    order = np.lexsort((periods, people))
    codes, people, periods = codes[order] + 1, people[order], periods[order]
    goes_on = np.append(~starts_of_runs(people)[1:], False)
    changes = goes_on & (np.roll(codes, -1) != codes)
    runs = np.bincount(codes, starts_of_runs(people, codes))
    opens = np.bincount(codes, starts_of_runs(people))
    rows, followed = np.bincount(codes, periods < periods.max()), np.bincount(codes, goes_on)
    is_reopened = np.bincount(codes, changes) > _MOST_REOPENED * runs
    staying = is_reopened | ((opens > runs / 2) & (followed > rows / 2))
    going = (rows >= _FEWEST_MARKED) & (followed <= _MOST_REOPENED * rows)
    return np.flatnonzero(staying[1:]).tolist(), np.flatnonzero(going[1:]).tolist()
