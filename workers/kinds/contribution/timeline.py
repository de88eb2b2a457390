"""Each row's period, and the period that is paid."""

import numpy as np

from ....shared.errors import Answer, Question, UserError, did_you_mean
from ....shared.questions import ask
from ....shared.specs.contribution import ContributionSpec
from ....shared.table import Column, Periods, Table, fold
from ....shared.table.periods import fiscal_periods, in_years, numbered_periods, year_number
from ...people.vocabulary import CALENDAR
from ...report.wording import counted, listed
from .tree import Calendar

_PERIODS_A_YEAR = {"month": 12, "quarter": 4, "half": 2}


def read_periods(table: Table, spec: ContributionSpec) -> tuple[Periods, str | None]:
    """The periods, and the column of years if they needed one."""
    if not spec.period:
        _check_row_order(table)
        rows = np.arange(len(table))
        labels = [table.name_rows([row]) for row in range(len(table))]
        return numbered_periods(rows, rows.astype(float), labels), None
    column = table[spec.period]
    years = [table[spec.year]] if spec.year else _year_columns(table, spec)
    periods = None
    for year in years:
        if periods := in_years(column.text().tolist(), year.text().tolist()):
            if len(years) > 1:
                answers = [Answer(each.name, {"year": each.name}) for each in years]
                ask(
                    Question(column.name, f"Which column has the year of {column.name!r}?", answers)
                )
            break
    if spec.year and not periods:
        raise UserError(
            f"{spec.year!r} must have a year in every row, and {spec.period!r} a part of one, "
            "such as Jan, 1, Q1, P01 or W01"
        )
    year_name = years[0].name if periods else None
    periods = periods or column.periods()
    if not periods.dated and not year_name:  # to learn the length of their year
        periods = fiscal_periods(periods.codes, periods.labels) or periods
    if (periods.codes < 0).any():
        rows = table.name_rows(periods.codes < 0)
        raise UserError(f"column {spec.period!r} has no period in {rows}")
    return periods, year_name


def _year_columns(table: Table, spec: ContributionSpec) -> list[Column]:
    """Columns of years in which the period column's labels come round again."""
    period = table[spec.period or ""]
    if period.kind in ("date", "period"):
        return []
    used = table.resolve([*spec.levels, *spec.kpis, *filter(None, [spec.target, spec.weight])])
    found = []
    for column in table.columns:
        if column is period or column.name in used or column.problem:
            continue
        if not 2 <= column.distinct <= len(table) / 2:
            continue
        years = [year_number(label) for label in column.groups().labels]
        # A store's opening year is fixed for each store, but the year itself runs for them all.
        if None not in years and _runs_within_units(table, spec, column):
            found.append(column)
    return found


def _runs_within_units(table: Table, spec: ContributionSpec, year: Column) -> bool:
    keys = [table[name].groups().codes for name in [*table.resolve(spec.levels), spec.period or ""]]
    without, within = (
        np.unique(each, axis=1).shape[1] for each in (keys, [*keys, year.groups().codes])
    )
    return within > without


def _check_row_order(table: Table) -> None:
    """A file that is saved newest first would have its oldest period paid."""
    for column in table.columns:
        is_count = column.kind == "number" and CALENDAR.make_up(column.name)
        if (is_count or column.kind in ("date", "period")) and not column.problem:
            places = column.positions()
            moves = np.diff(places[~np.isnan(places)])
            # A month's number falls once a year, but rises more often.
            if (moves < 0).sum() > ((moves > 0).sum() if is_count else 0):
                raise UserError(
                    f"the rows are not in the order of {column.name!r}; sort them oldest first, or "
                    "give --period if that is their period, or --categorical if it is not"
                )


def make_calendar(
    table: Table, spec: ContributionSpec, periods: Periods, kpis: list[str]
) -> Calendar:
    """The periods up to the one paid. `kpis` are the columns below the target."""
    count = _count_through(periods.labels, spec.last_period)
    if not spec.last_period:
        count = _count_with_results(table, spec, periods, kpis)
    if count < 2:
        raise UserError(f"{table.label} has only one period, and shares need a history")
    steps = periods.steps[:count].astype(np.int64)
    fitted = count if spec.pool is None else count - 1
    half_life = spec.half_life or float(steps[fitted - 1] + 1) / 3
    cycle = periods.cycle
    if periods.dated and periods.unit in _PERIODS_A_YEAR and periods.stride == 1:
        cycle = _PERIODS_A_YEAR[periods.unit]
    elif periods.unit == "year":
        cycle = 1
    return Calendar(periods.labels[:count], steps, fitted, half_life, cycle)


def _count_through(labels: list[str], last: str | None) -> int:
    if last is None:
        return len(labels)
    folded = [fold(label) for label in labels]
    if fold(last) not in folded:
        hint = did_you_mean(last, labels) or f"; they run from {labels[0]!r} to {labels[-1]!r}"
        raise UserError(f"`last_period` is {last!r}, which is not one of the periods{hint}")
    return folded.index(fold(last)) + 1


def _count_with_results(
    table: Table, spec: ContributionSpec, periods: Periods, kpis: list[str]
) -> int:
    """A sheet that is laid out for the whole year has zeros or blanks in the months to come."""
    labels = periods.labels

    def any_in_period(cells: np.ndarray) -> np.ndarray:
        return np.bincount(periods.codes, cells, len(labels)) > 0

    def has_result(names: list[str]) -> np.ndarray:
        numbers = [np.nan_to_num(table[name].numbers()) for name in names]
        return any_in_period(np.any(numbers, axis=0))

    target = [table[spec.target].name] if spec.target else []
    is_empty = ~has_result(kpis or target)
    if target:
        is_empty |= any_in_period(~table[target[0]].missing) & ~has_result(target)
    count = len(np.trim_zeros(~is_empty, "b"))
    # Where whole periods of zeros have come before, as with accidents, they are results.
    longest_run = np.diff(np.flatnonzero([True, *~is_empty[:count]])).max(initial=1) - 1
    if count < 2 or len(labels) - count <= longest_run:
        return len(labels)
    has_zeros = any(
        (~table[name].missing & (periods.codes >= count)).any() for name in [*target, *kpis]
    )
    if spec.pool is not None or has_zeros:
        text = (
            f"All results are zero or blank in the last {counted(len(labels) - count, 'period')}"
            f" ({listed(labels[count:])}). Which is the last period that has happened?"
        )
        answers = [
            Answer(label, {"last_period": label}) for label in (labels[count - 1], labels[-1])
        ]
        ask(Question(spec.period or "last_period", text, answers))
    return count
