"""The date or period in each name of a folder's files. The names are read as a set."""

import math
import re
from collections.abc import Mapping, Sequence
from datetime import date
from typing import NamedTuple

import numpy as np

from ..errors import Answer, Question, UserError
from ..questions import ask
from ..specs.reading import ReadOptions
from .dates import MONTHS, day_number, full_year
from .labels import first_few, fold
from .per_file import PerFile, file_answer
from .periods import dated_periods, last_days, parse_periods, period_labels

_UNITS = ("day", "week", "month", "quarter", "half", "year")
_ORDERS = ("year-first", "day-first", "month-first")
_SUFFIXES = re.compile(r"(?: ?\(\d+\))?(?:\.[a-z][a-z0-9]{1,6})*$")  # and the number of a copy
_TOKEN = re.compile(r"[^\W\d_]+|\d+")
_FILLERS = {"st", "nd", "rd", "th", "of", "de", "年", "月", "日"}
# Letters that may touch a short number which is part of a date, unlike those of `v2`.
_PERIOD_LETTERS = {"q", "h", "w", "wk", "kw", "m", "p", "fy", "cy", "t"}
_YEARS = range(1950, 2100)
_LONGEST_SPAN = 4  # tokens, as in FY 24 Q 1


class FileDate(NamedTuple):
    day: float  # its first, counted from 1970
    unit: str

    @property
    def label(self) -> str:
        return period_labels(np.array([self.day]), self.unit)[0]

    @property
    def last_day(self) -> "FileDate":
        return FileDate(float(last_days(np.array([self.day]), self.unit)[0]), "day")


Dating = dict[str, FileDate]


def date_files(names: Sequence[str], options: ReadOptions) -> Dating:
    """Each file's date, all in one unit. A file whose name has none is left out."""
    per_file, year = PerFile(options), (options.today or date.today()).year
    given = {}
    for name in names:
        if text := per_file.get(name, "date"):
            if not (found := dates_in(text, "year-first", year)):
                raise UserError(f"the date of {name} must be like 2024-03-31, not {text!r}")
            given[name] = found[0]
    others = [name for name in names if name not in given]
    by_order = {order: _dates_of(others, order, year) for order in _ORDERS}
    found = _choose_order(by_order, options, per_file)
    return _in_one_unit(_choose_among_several(found, per_file) | given)


def dates_in(name: str, order: str, year: int) -> list[FileDate]:
    """Those that do not overlap, from left to right. The longest are taken first.

    `order` says how to read 01-02-03, 010203 and 01-02-2003.
    """
    tokens = _tokens(name)
    found = []
    for first in range(len(tokens)):
        for stop in range(first + 1, min(first + _LONGEST_SPAN, len(tokens)) + 1):
            span = tokens[first:stop]
            if each := _day(span, order, year) or _period(span, year):
                has_year = any(len(token) >= 4 and token.isdecimal() for token in span)
                rank = (not has_year, first - stop, _UNITS.index(each.unit), not _is_year(span[0]))
                found.append((rank, first, stop, each))
    taken: dict[int, FileDate] = {}
    covered: set[int] = set()
    for (is_short, *_), first, stop, each in sorted(found):
        # Beside a date, three short numbers are the time of day.
        if covered.isdisjoint(range(first, stop)) and not (is_short and taken):
            covered.update(range(first, stop))
            taken[first] = each
    return [taken[place] for place in sorted(taken)]


def _tokens(name: str) -> list[str]:
    text, tokens = _SUFFIXES.sub("", fold(name)), []
    for found in _TOKEN.finditer(text):
        token = found[0]
        if token in _FILLERS or token in ("year", "month", "day"):
            continue
        is_glued = text[: found.start()][-1:].isalpha() and token.isdecimal() and len(token) < 4
        if is_glued and tokens and tokens[-1].isalpha() and not _is_of_dates(tokens[-1]):
            tokens[-1] += token
        elif token.isdecimal() and len(token) in (12, 14):  # a day and a time
            tokens.append(token[:8])
        else:
            tokens.append(token)
    return tokens


def _is_of_dates(word: str) -> bool:
    return word in _PERIOD_LETTERS or word in MONTHS


def _is_year(token: str) -> bool:
    return len(token) == 4 and token.isdecimal() and int(token) in _YEARS


def _day(span: list[str], order: str, now: int) -> FileDate | None:
    if len(span) == 1 and (digits := span[0]).isdecimal() and len(digits) in (6, 8):
        if _packed_month(digits):
            return None
        cuts = (4, 6) if len(digits) == 8 and _packed_month(digits[:6]) else (2, 4)
        span = [digits[: cuts[0]], digits[cuts[0] : cuts[1]], digits[cuts[1] :]]
    if len(span) != 3:
        return None
    if _is_year(span[0]) or (order == "year-first" and all(map(str.isdecimal, span))):
        year, month, day = span
    elif span[0] in MONTHS or (order == "month-first" and span[1] not in MONTHS):
        month, day, year = span
    else:
        day, month, year = span
    number = MONTHS.get(month) or (int(month) if month.isdecimal() and len(month) < 3 else 0)
    is_written_so = day.isdecimal() and len(day) < 3 and year.isdecimal() and len(year) in (2, 4)
    if not is_written_so or full_year(year, now + 1) not in _YEARS:
        return None
    found = day_number(full_year(year, now + 1), number, int(day))
    return None if math.isnan(found) else FileDate(found, "day")


def _packed_month(digits: str) -> FileDate | None:
    for year, month in ((digits[:4], digits[4:]), (digits[2:], digits[:2])):
        if len(digits) == 6 and _is_year(year) and 1 <= int(month) <= 12:
            return FileDate(day_number(int(year), int(month), 1), "month")
    return None


def _period(span: list[str], now: int) -> FileDate | None:
    if len(span) == 1:
        if _is_year(span[0]):
            return FileDate(day_number(int(span[0]), 1, 1), "year")
        return _packed_month(span[0]) if span[0].isdecimal() else None
    if span[0] == "fy" and len(span) > 2 and span[2] in MONTHS:
        return None  # nothing says in which calendar year that month is
    text = "-".join(span) if all(map(str.isdecimal, span)) else " ".join(span)
    parsed = parse_periods([text.replace(" m ", " m").replace(" p ", " p")], "", now)
    return None if math.isnan(parsed.values[0]) else FileDate(float(parsed.values[0]), parsed.unit)


def _dates_of(names: Sequence[str], order: str, year: int) -> dict[str, list[FileDate]]:
    """From a file's own name or, where that has none, from its path, as in 2024/03.csv."""
    found = {
        name: dates_in(name.rpartition("/")[2], order, year) or dates_in(name, order, year)
        for name in names
    }
    return {name: dates for name, dates in found.items() if dates}


def _choose_order(
    by_order: Mapping[str, dict[str, list[FileDate]]], options: ReadOptions, per_file: PerFile
) -> dict[str, list[FileDate]]:
    """The order under which most names have a day, and then the one that spaces them evenly."""
    names = {name for dates in by_order.values() for name in dates}
    if names and (given := per_file.get(min(names), "name_order")):
        return by_order[given]

    def fit(dates: dict[str, list[FileDate]]) -> tuple[int, int]:
        return len(dates), sum(each.unit == "day" for found in dates.values() for each in found)

    best = max(map(fit, by_order.values()))
    readings: dict[str, dict[str, list[FileDate]]] = {}
    for order, dates in by_order.items():
        if fit(dates) == best and dates not in readings.values():
            readings[order] = dates
    even = {order: dates for order, dates in readings.items() if _are_even(dates)}
    if len(readings) == 1 or len(even) == 1:
        return next(iter((even or readings).values()))
    if options.date_order in readings:
        return readings[options.date_order]
    first, *others = readings.values()
    name = next(name for name in first if any(each.get(name) != first[name] for each in others))
    answers = [
        file_answer(f"It is {dates[name][0].label}", {"*": order}, "name_order")
        for order, dates in readings.items()
        if name in dates
    ]
    text = (
        f"The dates in the files' names can be read in more than one way. What is that of {name}?"
    )
    ask(Question("file_date", text, answers))
    return max(
        readings.values(), key=lambda dates: np.ptp([each[0].day for each in dates.values()])
    )


def _are_even(dates: dict[str, list[FileDate]]) -> bool:
    days = np.unique([found[-1].day for found in dates.values()])
    if len(days) < 3:
        return True
    return bool(dated_periods(np.arange(len(days)), days, "day").steps[-1] == len(days) - 1)


def _choose_among_several(found: dict[str, list[FileDate]], per_file: PerFile) -> Dating:
    """A date that all the names share, such as that of the export, tells no file from another."""
    shared = set.intersection(*map(set, found.values())) if len(found) > 1 else set()
    own = {name: [d for d in dates if d not in shared] or dates for name, dates in found.items()}
    own = {name: list(dict.fromkeys(dates)) for name, dates in own.items()}
    unsettled = [n for n, dates in own.items() if dates[1:] and not per_file.get(n, "name_date")]
    if unsettled:
        name = unsettled[0]
        answers = [
            file_answer(f"The {word}, {own[name][place].label}", {"*": word}, "name_date")
            for word, place in (("first", 0), ("last", -1))
        ]
        text = f"The name of {name} has more than one date. On which were its people there?"
        ask(Question("file_date", text, answers))
    return {
        name: dates[-1] if per_file.get(name, "name_date") == "last" else dates[0]
        for name, dates in own.items()
    }


def _in_one_unit(dating: Dating) -> Dating:
    units = {each.unit for each in dating.values()}
    if len(units) < 2:
        return dating
    if units == {"day", "month"}:
        days = np.array([each.day for each in dating.values()])
        starts = days.astype("datetime64[D]").astype("datetime64[M]").astype("datetime64[D]")
        months = [FileDate(day, "month") for day in starts.astype(float).tolist()]
        if len(set(months)) == len(set(dating.values())):
            return dict(zip(dating, months, strict=True))
    vague = {name: each for name, each in dating.items() if each.unit != "day"}
    firsts = {name: FileDate(each.day, "day") for name, each in vague.items()}
    lasts = {name: each.last_day for name, each in vague.items()}

    def answer(text: str, dates: Dating) -> Answer:
        return file_answer(text, {name: each.label for name, each in dates.items()}, "date")

    text = (
        f"The files are named for periods of different lengths: {' and '.join(sorted(units))}. "
        f"On which day were the people of {first_few(list(vague), 3)} there?"
    )
    answers = [answer("The period's last", lasts), answer("The period's first", firsts)]
    ask(Question("file_date", text, answers))
    return dating | lasts
