"""Periods such as `Nov 2020` and `2020-Q3`, and where a column's periods lie on the calendar."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import NamedTuple

import numpy as np

from ..errors import UserError
from .dates import (
    MONTHS,
    as_datetimes,
    dates_from_numbers,
    day_number,
    full_year,
    latest_year,
    parse_dates,
)
from .labels import fold, number_text
from .parsed import Parsed

_MONTHS_IN = {"year": 12, "half": 6, "quarter": 3, "month": 1}
_YEAR = r"(?:fy ?|cy ?|')?(?P<year>(?:19|20)\d\d|\d\d)"
_LONG_YEAR = r"(?:fy ?)?(?P<year>(?:19|20)\d\d)"
_GAP = r"[-/_., ]*"
_PARTS = {
    "quarter": r"(?:q|qtr|quarter) ?(?P<part>[1-4])",
    "half": r"h(?P<part>[12])",
    "week": r"(?:w|wk|week|kw) ?(?P<part>\d\d?)",
}
_FORMS = [
    (unit, re.compile(pattern))
    for unit, pattern in [
        *[(unit, rf"{_YEAR}{_GAP}{part}") for unit, part in _PARTS.items()],
        *[(unit, rf"{part}[-/_., ]+{_YEAR}") for unit, part in _PARTS.items()],
        ("quarter", rf"q(?P<part>[1-4]){_YEAR}"),
        ("quarter", rf"(?P<part>[1-4])q{_GAP}{_YEAR}"),
        ("month", rf"(?P<part>[^\W\d_]{{3,10}}){_GAP}{_YEAR}"),
        ("month", rf"{_LONG_YEAR}{_GAP}(?P<part>[^\W\d_]{{3,10}})"),
        ("month", rf"{_LONG_YEAR}(?:[-/_ ]|{_GAP}[mp])(?P<part>\d\d?)"),
        ("month", rf"(?P<part>\d\d?)[-/]{_LONG_YEAR}"),
        ("month", rf"[mp](?P<part>\d\d?)[-/_., ]+{_LONG_YEAR}"),
        ("month", rf"{_LONG_YEAR}年 ?(?P<part>\d\d?)月"),
        ("year", r"[fc]y ?'?(?P<year>(?:19|20)\d\d|\d\d)(?P<part>)"),
    ]
]
_PACKED = {"month": 100, "week": 100, "quarter": 10}
_SEASON = re.compile(rf"{_LONG_YEAR}[-/–](?:19|20)?(?P<next>\d\d)")
_FISCAL_YEAR = r"(?P<fy>fy|gj)? ?'?(?P<year>(?:19|20)\d\d|\d\d)(?:[-/–](?P<next>(?:19|20)?\d\d))?"
_PART = r"(?P<letters>[^\W\d_]*)\.? ?(?P<number>\d\d?)?"
_FISCAL_FORMS = [
    re.compile(rf"{_FISCAL_YEAR}{_GAP}(?=[^\W\d_]){_PART}"),
    re.compile(rf"{_PART}[-/_., ]+{_FISCAL_YEAR}"),
]
# How many of each part a year usually has, and how many it can have.
_PARTS_A_YEAR = {
    **dict.fromkeys(["q", "qtr", "quarter", "t"], (4, 4)),
    **dict.fromkeys(["p", "per", "period", "m", "month"], (12, 13)),
    **dict.fromkeys(["w", "wk", "week", "kw"], (52, 53)),
    "h": (2, 2),
    "": (1, 53),
}
_COUNTED = re.compile(r"([^\W\d_]+)[-_. #]*(\d{1,6})")


@dataclass(frozen=True, eq=False)
class Periods:
    """A column's periods in time order: row i is in `labels[codes[i]]`, or in none where -1.

    `steps` places each one on a regular calendar, from 0: a jump in it is a period that no row has.
    One step is `stride` units, where `unit` is `year`, `half`, `quarter`, `month`, `week`, `day`
    or, for plain numbers, `period`. `positions` are comparable between files: days since 1970 if
    `dated`, else the numbers themselves.
    """

    codes: np.ndarray
    labels: list[str]
    steps: np.ndarray
    positions: np.ndarray
    unit: str
    stride: int
    dated: bool
    cycle: int | None = None  # periods in a year, where they are counted within years


def _first_day(unit: str, year: int, part: str) -> float:
    number = int(part) if part.isdecimal() else MONTHS.get(part, 0) if part else 1
    if unit != "week":
        return day_number(year, (number - 1) * _MONTHS_IN[unit] + 1, 1)
    try:
        return day_number(*date.fromisocalendar(year, number, 1).timetuple()[:3])
    except ValueError:
        return math.nan


def parse_periods(texts: Sequence[str], name: str, now: int) -> Parsed:
    """The first day of each period. Those of another length than the commonest do not parse."""
    folded = [fold(text) for text in texts]
    if _is_fiscal(folded):  # these have an order, but no dates
        return Parsed({"": np.full(len(texts), np.nan)})
    latest = latest_year(name, now)
    by_unit: dict[str, np.ndarray] = {}
    seasons = np.full(len(texts), np.nan)
    for index, text in enumerate(folded):
        found = _SEASON.fullmatch(text)
        if found and (int(found["year"]) + 1) % 100 == int(found["next"]):
            seasons[index] = day_number(int(found["year"]), 1, 1)
        for unit, form in _FORMS:
            if found := form.fullmatch(text):
                day = _first_day(unit, full_year(found["year"], latest), found["part"])
                if not math.isnan(day):
                    if unit not in by_unit:
                        by_unit[unit] = np.full(len(texts), np.nan)
                    by_unit[unit][index] = day
                    break
    # `2010-11` is a month, unless all the column's periods are such pairs of years.
    candidates = [*by_unit.items(), ("year", seasons)]
    candidates.sort(key=lambda item: item[1] is not seasons or np.isfinite(seasons).sum() < 2)
    unit, days = max(candidates, key=lambda item: np.isfinite(item[1]).sum())
    return Parsed({"": days}, unit=unit)


def counted_periods(texts: Sequence[str]) -> np.ndarray | None:
    """Numbers for `Wave 1` and so on, fiscal periods, or month names with no year."""
    if fiscal := fiscal_periods(np.arange(len(texts)), texts):
        return fiscal.positions[fiscal.codes]
    folded = [fold(text) for text in texts]
    if all(text in MONTHS for text in folded):
        # A year may start in any month, so the file's own order has to be the calendar's.
        months = np.array([MONTHS[text] for text in folded])
        numbers = (months - months[0]) % 12
        first_seen = list(dict.fromkeys(numbers.tolist()))
        return numbers + float(months[0]) if first_seen == sorted(first_seen) else None
    found = [match for text in folded if (match := _COUNTED.fullmatch(text))]
    if len(found) < len(folded) or len({match[1] for match in found}) > 1:
        return None
    return np.array([float(match[2]) for match in found])


class _YearPart(NamedTuple):
    year: int
    letters: str  # "month name", or what stands before the number
    number: int
    is_split: bool = False  # of a year such as 2023/24
    is_marked: bool = False  # with FY


def year_number(text: str) -> int | None:
    """The year of `2024`, `FY24` or `2023/24`. A split year goes by its first."""
    found = re.fullmatch(_FISCAL_YEAR, fold(text))
    return _year_of(found) if found else None


def _year_of(found: re.Match[str]) -> int | None:
    year = int(found["year"])
    if found["next"] and (year + 1) % 100 != int(found["next"]) % 100:
        return None
    if year < 100 and not (found["fy"] or found["next"]):
        return None
    return year if year >= 100 else full_year(found["year"], 2069)


def _part_of(found: re.Match[str]) -> tuple[str, int] | None:
    letters, number = found["letters"], found["number"]
    if number is None:
        return ("month name", MONTHS[letters]) if letters in MONTHS else None
    most = _PARTS_A_YEAR.get(letters, (0, 0))[1]
    return (letters, int(number)) if 1 <= int(number) <= most else None


def _year_part(folded: str) -> _YearPart | None:
    for form in _FISCAL_FORMS:
        if not (found := form.fullmatch(folded)):
            continue
        part, year = _part_of(found), _year_of(found)
        if part and year and (part[0] or found["fy"]):
            return _YearPart(year, *part, bool(found["next"]), bool(found["fy"]))
    return None


def _is_fiscal(folded: Sequence[str]) -> bool:
    """Whether these are parts of years that the calendar's months and quarters would misplace."""
    parts = []
    for text in filter(None, folded):
        if not (part := _year_part(text)):
            return False
        parts.append(part)
    if any(part.letters in ("p", "per", "period") and part.number == 13 for part in parts):
        return True
    named = [part for part in parts if part.letters == "month name"]
    return any(part.is_split or part.is_marked for part in named)


def fiscal_periods(codes: np.ndarray, texts: Sequence[str]) -> Periods | None:
    """Periods such as `Apr FY26`, `FY24 P13` and `Q1 2023/24`, spelt as they are written.

    Row i has `texts[codes[i]]`, and the texts are in the file's order.
    """
    parts = [part for text in texts if (part := _year_part(fold(text)))]
    return (
        _counted_in_years(codes, parts, texts, is_fiscal=True) if len(parts) == len(texts) else None
    )


def in_years(parts: Sequence[str], years: Sequence[str]) -> Periods | None:
    """Periods from two columns, such as `Jan` beside `2024`. None if they are not that."""
    index: dict[tuple[str, str], int] = {}
    codes = [index.setdefault(pair, len(index)) for pair in zip(parts, years, strict=True)]
    found = []
    for part_text, year_text in index:
        written, year = re.fullmatch(_PART, fold(part_text)), year_number(year_text)
        if not (written and year and (part := _part_of(written))):
            return None
        found.append(_YearPart(year, *part))
    labels = [
        f"{year}-{part:0>2}" if part.isdecimal() else f"{part} {year}" for part, year in index
    ]
    is_fiscal = not all(year.isdecimal() for _, year in index)
    return _counted_in_years(np.array(codes), found, labels, is_fiscal=is_fiscal)


def _counted_in_years(
    codes: np.ndarray, parts: Sequence[_YearPart], labels: Sequence[str], *, is_fiscal: bool
) -> Periods | None:
    kinds = {_PARTS_A_YEAR.get(part.letters, (12, 12)) for part in parts}
    if len(kinds) != 1:
        return None
    years, numbers = np.array([(part.year, part.number) for part in parts]).T
    per_year = max(kinds.pop()[0], int(numbers.max()))
    start = 1
    if per_year == 12 and parts[0].letters in ("month name", ""):
        start = _first_month(years, numbers, is_fiscal=is_fiscal and bool(parts[0].letters))
    counts, firsts, ranks = np.unique(
        years * per_year + (numbers - start) % per_year, return_index=True, return_inverse=True
    )
    spelt = [labels[first] for first in map(int, firsts)]
    periods = numbered_periods(np.append(ranks, -1)[codes], counts.astype(float), spelt)
    return replace(periods, unit="period", cycle=per_year if periods.stride == 1 else None)


def _first_month(years: np.ndarray, months: np.ndarray, *, is_fiscal: bool) -> int:
    """The month that starts the year: the one under which the months run on, as they first come.

    Failing that, the one that leaves the fewest gaps, which a year that is not whole can show.
    """
    counts = {start: years * 12 + (months - start) % 12 for start in range(1, 13)}
    in_order = [
        start
        for start, each in counts.items()
        if (np.diff(each) >= 0).all() or (np.diff(each) <= 0).all()
    ]
    if not is_fiscal and (1 in in_order or not in_order):
        return 1
    spans = {start: np.ptp(counts[start]) for start in in_order or counts}
    best = [start for start, span in spans.items() if span == min(spans.values())]
    if len({np.argsort(counts[start], kind="stable").tobytes() for start in best}) > 1:
        raise UserError(
            "the periods are months of fiscal years, and nothing shows which month starts one; "
            "sort the rows oldest first, or write them as calendar months such as 2025-04"
        )
    return best[0]


def names_a_period(text: str) -> bool:
    """Whether a heading is a date, a period, a month's name or a year."""
    folded = fold(text)
    if folded in MONTHS or _year_part(folded) or year_number(folded):
        return True
    return any(parse([text], "", 2000).understood[0] for parse in (parse_periods, parse_dates))


def packed_periods(numbers: np.ndarray, day_shift: int) -> Parsed | None:
    """First days for ascending numbers like 202011, 202047, 20203, 20201130, 11.2020 or 112020.

    The last two forms put the year last, so their days do not ascend.
    """
    dates = dates_from_numbers(numbers, day_shift)
    are_dates = (np.diff(dates.values, prepend=-np.inf) > 0).all()
    forms = [(unit, *np.divmod(numbers, size)) for unit, size in _PACKED.items()]
    for digits in [] if are_dates else [numbers, (numbers.clip(0, 100) * 10_000).round(2)]:
        forms += [(unit, digits % 10_000, digits // 10_000) for unit in ("month", "week")]
    for unit, years, parts in forms:
        if years.min() >= 1900 and years.max() < 2100 and not (years % 1 + parts % 1).any():
            pairs = zip(years.astype(int).tolist(), parts.astype(int).tolist(), strict=True)
            days = np.array([_first_day(unit, year, str(part)) for year, part in pairs], float)
            if not np.isnan(days).any():
                return Parsed({"": days}, unit=unit)
    return dates if are_dates else None


def period_labels(days: np.ndarray, unit: str) -> list[str]:
    """One spelling for each period, whatever the file's was: 2020-11-05, 2020-11, 2020-Q4, 2020."""
    forms = {
        "day": date.isoformat,
        "week": lambda day: "{}-W{:02}".format(*day.isocalendar()),
        "month": lambda day: f"{day.year}-{day.month:02}",
        "quarter": lambda day: f"{day.year}-Q{(day.month + 2) // 3}",
        "half": lambda day: f"{day.year}-H{(day.month + 5) // 6}",
        "year": lambda day: str(day.year),
    }
    return [forms[unit](day) for day in as_datetimes(days).tolist()]


def last_days(days: np.ndarray, unit: str) -> np.ndarray:
    """The last day of each period, from its first."""
    if unit not in _MONTHS_IN:
        return days + 6 if unit == "week" else days
    following = as_datetimes(days).astype("datetime64[M]") + _MONTHS_IN[unit]
    return following.astype("datetime64[D]").astype(float) - 1


def _regular(counts: np.ndarray, default: int = 1) -> int:
    return int(np.gcd.reduce(counts - counts[0])) or default


def _month_counts(days: np.ndarray, shift: int = 0) -> np.ndarray:
    return as_datetimes(days + shift).astype("datetime64[M]").astype(np.int64)


def _snapshot_months(days: np.ndarray) -> np.ndarray | None:
    """Month counts for dates a month or more apart, whichever day of the month each falls on."""
    gaps = np.diff(days)
    if gaps.min(initial=28) < 25 or (len(gaps) > 1 and (gaps == 28).all()):
        return None
    # Counted from mid-month where snapshots straddle a month's end, as 31 Dec and 2 Jan do.
    counts = [_month_counts(days, shift) for shift in (0, 15)]
    apart = [months for months in counts if np.diff(months).all()]
    return min(apart, key=lambda months: len(set(np.diff(months))), default=None)


def _evened(days: np.ndarray) -> np.ndarray:
    """Evens out paydays that fall twice a month, or that move for a holiday."""
    gaps = np.diff(days)
    if gaps.min(initial=5) < 5 or _regular(days) >= 5 or len(days) < 3:
        return days
    usual = int(np.median(gaps))
    steps = np.round(gaps / usual).astype(np.int64)
    if (np.abs(gaps / usual - steps) > 0.3).any() or not steps.all():
        return days
    return np.cumsum([0, *steps]) * usual


def dated_periods(codes: np.ndarray, days: np.ndarray, written_unit: str) -> Periods:
    """Periods for ascending first days, written as days, weeks, months or longer."""
    if written_unit in _MONTHS_IN:
        counts, unit, size = _month_counts(days), written_unit, _MONTHS_IN[written_unit]
    elif written_unit == "day" and (months := _snapshot_months(days)) is not None:
        counts = months
        unit, size = next(item for item in _MONTHS_IN.items() if _regular(months) % item[1] == 0)
    else:
        counts = _evened(days.astype(np.int64))
        unit, size = ("week", 7) if _regular(counts, 7) % 7 == 0 else ("day", 1)
    stride = _regular(counts, size)
    steps = (counts - counts[0]) // stride
    return Periods(
        codes, period_labels(days, written_unit), steps, days, unit, stride // size, True
    )


def numbered_periods(codes: np.ndarray, numbers: np.ndarray, labels: list[str] | None) -> Periods:
    labels = labels or [number_text(number) for number in numbers.tolist()]
    if (numbers % 1).any() or np.abs(numbers).max() > 2**53:
        return Periods(codes, labels, np.arange(len(numbers)), numbers, "period", 1, False)
    whole = numbers.astype(np.int64)
    unit = "year" if whole[0] >= 1900 and whole[-1] < 2100 else "period"
    stride = _regular(whole)
    return Periods(codes, labels, (whole - whole[0]) // stride, numbers, unit, stride, False)
