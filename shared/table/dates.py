"""Dates as people write them, as days since 1970. A time of day is dropped."""

import math
import re
import statistics
from collections.abc import Sequence
from dataclasses import replace
from datetime import date

import numpy as np

from .labels import fold, name_words
from .parsed import Parsed

_EPOCH = date(1970, 1, 1).toordinal()
_SPREADSHEET_EPOCH = date(1899, 12, 30).toordinal() - _EPOCH
# English, German, French, Spanish, Portuguese, Italian and Dutch. Any start of three letters or
# more stands for a month, if it fits only one.
_MONTH_NAMES = [
    "january januar jänner janvier enero janeiro gennaio januari",
    "february februar février febrero fevereiro febbraio februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maio maggio mei",
    "june juni juin junio junho giugno",
    "july juli juillet julio julho luglio",
    "august août agosto augustus",
    "september septembre septiembre setembro settembre",
    "october oktober octobre octubre outubro ottobre",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dezembro dicembre",
]
MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in range(3, len(name) + 1)
    if name[:length] != "jui"
}

_TIME = re.compile(
    r"(?:t|,? (?:at )?|:)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]\.?m\.?)?"
    r" ?(?:z|utc|gmt|[a-z]{1,3}t)? ?(?:[-+]\d\d(?::?\d\d)?)?$"
)
_ZONE = re.compile(r"(?<=^\d{4}-\d\d-\d\d)(?:z| ?[-+]\d\d:\d\d)$")  # with no time, as XML has it
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_ISO = re.compile(r"([0-9]{4})-([0-9][0-9])-([0-9][0-9])")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年] ?(\d\d?|[^\W\d_]+)[-/.月] ?(\d\d?)日?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er)?"
_MONTH = r"(?P<month>[^\W\d_]{3,10})"
_YEAR = r"'?(?P<year>\d{4}|\d\d)"
_DAY_THEN_NAME = re.compile(rf"{_DAY}[-/. ]*(?:of |de )?{_MONTH}[-/., ]*(?:de )?{_YEAR}")
_NAME_THEN_DAY = re.compile(rf"{_MONTH}[-/. ]*{_DAY}[-/., ]+{_YEAR}")
# A year or a month alone. Databases write the unknown parts as 00 or ??.
_FULL_YEAR, _UNKNOWN = r"(?P<year>(?:18|19|20|21)\d\d)", r"(?:[-/.](?:00|\?\?|xx))"
_ANY_MONTH = r"(?P<month>0?[1-9]|1[0-2]|[^\W\d_]{3,10})"
_PARTIAL = [
    re.compile(rf"{_FULL_YEAR}(?:年|\.0|{_UNKNOWN}{{0,2}})"),
    re.compile(rf"{_FULL_YEAR}[-/. 年]{_ANY_MONTH}(?:月|{_UNKNOWN})?"),
    re.compile(rf"(?:00[-/.])?{_ANY_MONTH}[-/., ]+(?:de )?{_FULL_YEAR}"),
    re.compile(rf"00[-/.]00[-/.]{_FULL_YEAR}"),
]
_BIRTH = re.compile(
    r"birth|born|(?<![a-z])dob|dob$|d\.o\.b|bday|geburt|\bgeb\b|naiss|nacim|nasci|geboorte"
)
_FAR_AHEAD = re.compile(r"retire|pension|expir")
# What databases and spreadsheets store for "none", beside all dates from 2999 on.
_PLACEHOLDERS = {(1900, 1, 1), (1900, 1, 0), (1899, 12, 30), (1899, 12, 31), (1901, 1, 1)}
_PLACEHOLDERS |= {(1753, 1, 1), (1800, 1, 1), (2099, 12, 31), (1, 1, 1), (0, 0, 0)}
# Said of someone who has no end date yet; and a spreadsheet's date 0.
_NOT_YET = {"active", "current", "present", "ongoing", "open", "still employed", "00:00:00"}


def day_number(year: int, month: int, day: int) -> float:
    """Days since 1970, or NaN for a date that does not exist."""
    try:
        return date(year, month, day).toordinal() - _EPOCH
    except ValueError:
        return math.nan


def as_datetimes(days: np.ndarray) -> np.ndarray:
    known = ~np.isnan(days)
    dates = np.full(len(days), np.datetime64("NaT", "D"))
    dates[known] = days[known].astype(np.int64).astype("datetime64[D]")
    return dates


def full_year(year: str, latest: int) -> int:
    """A two-digit year in the century that ends with `latest`."""
    return int(year) if len(year) > 2 else latest - (latest - int(year)) % 100


def latest_year(name: str, now: int, short_years: Sequence[str] = ()) -> int:
    """The last year that two digits can mean in a column of this name, in the year `now`."""
    if not _BIRTH.search(name.casefold()):
        return now + (60 if _FAR_AHEAD.search(name.casefold()) else 20)
    # Among adults, a birth in a recent year is one of a century before.
    years = [full_year(year, now) for year in short_years]
    return now - 14 if years and statistics.median_low(years) < now - 18 else now


def _split(text: str) -> tuple[str, int, int, str] | None:
    """Year, month and day as if the month came first, and the mark if it might not."""
    if found := _ISO.fullmatch(text):  # much the commonest, and quicker alone
        return (found[1], int(found[2]), int(found[3]), "")
    text = _ZONE.sub("", fold(text))
    if ":" in text:
        text = _TIME.sub("", text)
    if found := _YEAR_FIRST.fullmatch(text):
        month = int(found[2]) if found[2].isdecimal() else MONTHS.get(found[2], -1)
        return (found[1], month, int(found[3]), "")
    if found := _YEAR_LAST.fullmatch(text):
        return (found[4], int(found[1]), int(found[3]), found[2])
    text = _WEEKDAY.sub("", text)
    found = _DAY_THEN_NAME.fullmatch(text) or _NAME_THEN_DAY.fullmatch(text)
    if found and found["month"] in MONTHS:
        return (found["year"], MONTHS[found["month"]], int(found["day"]), "")
    return None


def _year_first_fault(short_years: Sequence[str], texts: Sequence[str]) -> str | None:
    """Years that run from 01 to 31 and no further are days, of dates that put the year first."""
    years = sorted(set(map(int, short_years)))
    if len(years) < 8 or not (1 <= years[0] <= 5 and 28 <= years[-1] <= 31):
        return None
    sample = next(text for text in texts if text)
    return f"has dates such as {sample!r} that seem to start with the year; write years in full"


def parse_dates(texts: Sequence[str], name: str, now: int) -> Parsed:
    """Reads each text month first and day first. The column's name places two-digit years."""
    parts = [_split(text) for text in texts]
    short_years = [part[0] for part in parts if part and len(part[0]) == 2]
    latest = latest_year(name, now, short_years)
    unborn = now + 2 if _BIRTH.search(name.casefold()) else math.inf
    # Among dates of the 1890s and 1900s, 1900-01-01 is a day like any other.
    historic = any(part and "1880" <= part[0] < "1899" and len(part[0]) == 4 for part in parts)
    month_first = np.full(len(texts), np.nan)
    day_first = month_first.copy()
    placeholders = np.zeros(len(texts), bool)
    proofs: dict[str, str] = {}
    marks = set()
    moved = False
    for index, part in enumerate(parts):
        if part is None:
            continue
        written, month, day, mark = part
        year = full_year(written, latest)
        forms = {(year, month, day), (year, day, month)} if mark else {(year, month, day)}
        listed = forms & _PLACEHOLDERS and not (historic and 1800 <= year < 2000)
        if listed or year >= 2999 or (int(written) == 0 and 0 in (month, day)):
            placeholders[index] = True
            continue
        # A spreadsheet has already put a two-digit year in the wrong century.
        if unborn <= year < 2100:
            year, moved = year - 100, True
        as_written = swapped = day_number(year, month, day)
        if mark:
            marks.add(mark)
            swapped = day_number(year, day, month)
            if math.isnan(swapped) and not math.isnan(as_written):
                swapped = as_written
                proofs.setdefault("month-first", texts[index])
            elif math.isnan(as_written) and not math.isnan(swapped):
                as_written = swapped
                proofs.setdefault("day-first", texts[index])
        if year >= 1000:
            month_first[index], day_first[index] = as_written, swapped
    if not np.isnan(month_first).all():
        placeholders |= [text.casefold() in _NOT_YET for text in texts]
    remarks = [f"two-digit years as {latest - 99} to {latest}"] if short_years else []
    if moved:
        remarks.append("births in the future moved back a century")
    return Parsed(
        {"month-first": month_first, "day-first": day_first},
        proofs,
        customary="day-first" if marks == {"."} else None,
        placeholders=placeholders,
        fault=_year_first_fault(short_years, texts) if marks else None,
        remarks=remarks,
    )


def middle_of(text: str) -> float:
    """The middle day of a year or a month that stands alone; NaN for any other text."""
    found = next(filter(None, (pattern.fullmatch(fold(text)) for pattern in _PARTIAL)), None)
    if found is None:
        return math.nan
    year, month = int(found["year"]), found.groupdict().get("month")
    if month is None:
        return day_number(year, 7, 2)
    return day_number(year, int(month) if month.isdecimal() else MONTHS.get(month, 0), 15)


def with_middles(parsed: Parsed, texts: Sequence[str]) -> Parsed:
    """Also reads the years and months that stand among the dates."""
    middles = np.full(len(texts), np.nan)
    for index in np.flatnonzero(~parsed.understood).tolist():
        middles[index] = middle_of(texts[index])
    if np.isnan(middles).all():
        return parsed
    return replace(
        parsed,
        by_convention={way: np.fmax(days, middles) for way, days in parsed.by_convention.items()},
        remarks=[*parsed.remarks, "a year or month alone as its middle"],
    )


def holds_numbered_dates(name: str, numbers: np.ndarray) -> bool:
    """Whether a column is named for a date and all its numbers could be dates."""
    words = name_words(name)
    if not {"date", "dob", "birthdate", "birthday", "datum"}.intersection(words) or "to" in words:
        return False
    parsed = dates_from_numbers(np.unique(numbers[~np.isnan(numbers)]).astype(float))
    return bool(parsed.understood.all() and not np.isnan(parsed.values).all())


def dates_from_numbers(numbers: np.ndarray, day_shift: int = 0) -> Parsed:
    """Reads 20240131, and a spreadsheet's count of days where that falls from 1927 to 2099."""
    days = np.full(len(numbers), np.nan)
    serial = (numbers >= 10_000) & (numbers < 73_050)
    days[serial] = np.floor(numbers[serial]) + _SPREADSHEET_EPOCH + day_shift
    placeholders = np.isin(numbers, [0, 1, 2, 73_050, 2_958_465, 19000101, 99991231, 99999999])
    packed = (numbers > 18e6) & (numbers < 22e6) & (numbers % 1 == 0) & ~placeholders
    days[packed] = [
        day_number(number // 10_000, number // 100 % 100, number % 100)
        for number in numbers[packed].astype(int).tolist()
    ]
    return Parsed({"": days}, placeholders=placeholders)
