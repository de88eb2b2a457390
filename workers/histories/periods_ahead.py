"""How long a step is, and the dates of a forecast's horizons as the records write theirs."""

import re

import numpy as np

from ...shared.table.labels import number_text
from ...shared.table.periods import period_labels
from .calendar import DAYS_A_YEAR, day_label, day_of, days_ahead
from .spells import Histories

_A_YEAR: dict[str, float] = {"year": 1, "half-year": 2, "quarter": 4, "month": 12}
_A_YEAR |= {"week": DAYS_A_YEAR / 7, "day": DAYS_A_YEAR}
# The table reader gives a period one of these spellings, whatever the file's was.
_UNITS = {
    r"\d{4}-W\d\d": "week",
    r"\d{4}-\d\d": "month",
    r"\d{4}-Q\d": "quarter",
    r"\d{4}-H\d": "half",
    r"\d{4}": "year",
}


def size_and_unit(step: str) -> tuple[float, str]:
    """6 and `month` for `6 months`."""
    size, _, unit = step.partition(" ")
    return (float(size), re.sub(r"s\b", "", unit, count=1)) if size[0].isdigit() else (1.0, step)


def steps_a_year(step: str) -> float | None:
    """None where the step is no known length of time."""
    size, unit = size_and_unit(step)
    return _A_YEAR[unit] / size if unit in _A_YEAR else None


def dates_ahead(histories: Histories, horizons: int) -> list[str]:
    """Periods such as `Wave 3` have no known sequel, and theirs are written `Wave 3 + 1`."""
    now, ahead = histories.facts["as_of"], np.arange(1, horizons + 1)
    if not histories.dated:
        numbers = np.unique(histories.spells.anchor)
        if len(numbers) > 1 and now == number_text(float(numbers[-1])) and not (numbers % 1).any():
            return list(map(number_text, (numbers[-1] + np.diff(numbers).min() * ahead).tolist()))
        return [f"{now} + {count}" for count in ahead]
    size, unit = size_and_unit(histories.step)
    step = f"{6 * size:g} months" if unit == "half-year" else histories.step
    written = next((name for form, name in _UNITS.items() if re.fullmatch(form, now)), None)
    if written is None:
        return [day_label(day) for day in days_ahead(day_of(now, "as-of"), horizons, step)]
    # From a few days into the period, as a year that is a plain number lies only roughly.
    first = histories.spells.anchor.max() + 2
    return period_labels(days_ahead(first, horizons, step), written)
