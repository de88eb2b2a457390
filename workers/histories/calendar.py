"""Dates, periods and steps as users type them in options."""

import re

import numpy as np

from ...shared.errors import UserError
from ...shared.table import Periods, Table, fold

DAYS_A_YEAR = 365.25
_DAYS = {"day": 1, "week": 7, "month": 365.25 / 12, "quarter": 365.25 / 4, "year": DAYS_A_YEAR}
_STEP = re.compile(r"([1-9]\d{0,3})? ?(day|dai|week|month|quarter|year)(?:s|ly)?")
_KEYS_APART = float(1 << 23)  # days; the years 1 to 9999 fit well within
_ROUND = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15)


def day_of(text: str, option: str) -> float:
    """Days since 1970. A year or month means its last day for `as-of`, and otherwise its first."""
    try:
        if not re.fullmatch(r"\d{4}(-\d\d(-\d\d([ T].*)?)?)?", text := text.strip()):
            raise ValueError(text)
        moment = np.datetime64(text[:10])
    except ValueError:
        raise UserError(f"--{option} must be a date such as 2024-12-31, not {text!r}") from None
    if option == "as-of":
        moment = (moment + 1).astype("datetime64[D]") - 1
    return float(moment.astype("datetime64[D]").astype(np.int64))


def day_label(day: float) -> str:
    return str(np.datetime64(round(day), "D"))


def days_in(table: Table, name: str) -> np.ndarray:
    """A column's dates as days since 1970; NaN where it has none."""
    if table[name].kind == "date":
        return table[name].positions()
    dates = table[name].dates()
    return np.where(np.isnat(dates), np.nan, dates.astype(np.int64))


def person_day_keys(person: np.ndarray, days: np.ndarray | float) -> np.ndarray:
    """Numbers that sort by person and then by day. A blank day comes first, and no end last."""
    return person * _KEYS_APART + np.fmin(np.fmax(days, -_KEYS_APART / 4), _KEYS_APART * 0.7)


def days_back(last: float, first: float, step: str) -> np.ndarray:
    """Days a step apart that end with `last`."""
    days = _steps_from(last, np.arange(-int((last - first) / step_days(step)) - 1, 1), step)
    return days[days >= first]


def days_ahead(day: float, count: int, step: str) -> np.ndarray:
    """The days of the first `count` horizons after `day`."""
    return _steps_from(day, np.arange(1, count + 1), step)


def _steps_from(day: float, counts: np.ndarray, step: str) -> np.ndarray:
    """Months keep the day of the month, or their end."""
    length = step_days(step)
    if length % _DAYS["month"]:
        return day + counts * length
    month = np.datetime64(round(day), "D").astype("datetime64[M]")
    months = month + np.append(0, counts) * round(length / _DAYS["month"])
    starts, ends = ((months + n).astype("datetime64[D]").astype(float) - n for n in (0, 1))
    return (ends if day == ends[0] else np.minimum(starts + day - starts[0], ends))[1:]


def period_of(text: str, periods: Periods, option: str) -> int:
    """The code of the period of this label, or else of the last one that begins by this date."""
    labels = [fold(label) for label in periods.labels]
    if fold(text) in labels:
        return labels.index(fold(text))
    if periods.dated or periods.unit == "year":
        day = day_of(text, option)
        if option == "as-of":
            code = int(np.searchsorted(days_of(periods), day, side="right")) - 1
        else:
            code = int(np.searchsorted(days_of(periods), day))
        if 0 <= code < len(labels):
            return code
    span = f"{periods.labels[0]} to {periods.labels[-1]}"
    raise UserError(f"--{option} {text} is not among the periods, which run from {span}")


def days_of(periods: Periods) -> np.ndarray:
    """Where the periods lie: in days since 1970, unless they are plain numbers other than years."""
    if periods.dated or periods.unit != "year":
        return periods.positions
    return np.round((periods.positions - 1970) * DAYS_A_YEAR)


def step_days(text: str) -> float:
    if not (found := _STEP.fullmatch(fold(text))):
        raise UserError(f"with dates, --step is like month, quarter or '6 months', not {text!r}")
    return int(found[1] or 1) * _DAYS[found[2].replace("dai", "day")]


def step_words(text: str) -> str:
    found = _STEP.fullmatch(fold(text))
    assert found
    return count_of(int(found[1] or 1), found[2].replace("dai", "day")).removeprefix("1 ")


def count_of(count: float, step: str) -> str:
    """A length of time in words: 3 steps of `month` are `3 months`, and of `8 units`, 24."""
    size, _, unit = step.partition(" ")
    if size[0].isdigit():
        count, step = count * float(size), re.sub(r"s\b", "", unit, count=1)
    head, space, rest = step.partition(" ")
    return f"{count:g} {head}{'' if count == 1 else 's'}{space}{rest}"


def round_step(durations: np.ndarray, horizons: int) -> float:
    """The largest round number of which `horizons` fit in the follow-up, outliers aside."""
    longest = np.sort(durations)[-min(3, len(durations))] / horizons
    if not longest > 0:
        return 1.0
    power = int(np.floor(np.log10(longest)))
    sizes = [float(f"{size}e{exponent}") for size in _ROUND for exponent in (power - 1, power)]
    step = max(size for size in sizes if size <= longest)
    return step if (durations % 1).any() else max(float(np.floor(step)), 1.0)


def as_steps(durations: np.ndarray, step: float) -> np.ndarray:
    """Rounded, so that 0.3 is three steps of 0.1."""
    return np.round(durations / step, 9)
