"""What wide and long tables have in common: periods, KPI columns, directions and goals."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from ....shared.errors import UserError, did_you_mean
from ....shared.specs.contribution import ContributionSpec
from ....shared.table import Table, fold
from ...people.vocabulary import CALENDAR, ID
from ...report.wording import listed
from .goals import is_goal_of_another, settle_typed_goal, typed_numbers
from .timeline import make_calendar, read_periods
from .tree import Node

_LARGEST = 1e100  # squares of it still fit in a float


class Columns:
    """Turns a table's rows and columns into nodes, as the spec says."""

    def __init__(self, table: Table, spec: ContributionSpec) -> None:
        self.table, self.spec = table, spec
        self.notes: list[str] = []
        self.left_out: dict[str, str] = {}
        self._numbers: dict[str, np.ndarray] = {}
        self._lower = table.resolve(spec.lower_is_better)
        self._goals = spec.goal if isinstance(spec.goal, dict) else {}
        self._goal_keys = {
            fold(table[name].name if name in table else name): name for name in self._goals
        }
        self._kpi_of: dict[str, str] = {}  # from each node with a KPI of its own
        self.with_common_goal: list[Node] = []
        self._in_doubt: dict[tuple[str, str | None], list[Node]] = {}  # by a goal's text and name
        periods, self.year = read_periods(table, spec)
        self.period = periods.codes
        self.calendar = make_calendar(table, spec, periods, self._likely_kpis())
        self.rows = np.flatnonzero(self.period < len(self.calendar.labels))
        if later := periods.labels[len(self.calendar.labels) :]:
            self.notes.append(f"The periods from {later[0]} on are left out.")

    def _likely_kpis(self) -> list[str]:
        """The columns of results below the target, before the tree is known."""
        table, spec = self.table, self.spec
        names = [*spec.kpis, *(name for names in spec.tree.values() for name in names)]
        if names or spec.levels:
            parents = set(map(fold, spec.tree))
            return table.resolve(n for n in names if n in table or fold(n) not in parents)
        taken = {*self.goal_columns, *table.resolve(filter(None, [spec.period, spec.target]))}
        return [
            column.name
            for column in table.columns
            if column.kind == "number"
            and column.name not in {*taken, self.year}
            and not (ID.end(column.name) or CALENDAR.make_up(column.name))
            and not is_goal_of_another(column.name, table)
        ]

    @property
    def goal_columns(self) -> list[str]:
        goals = [self.spec.goal] if isinstance(self.spec.goal, str) else self._goals.values()
        return [self.table[goal].name for goal in goals if goal in self.table]

    def numbers(self, name: str) -> np.ndarray:
        if name not in self._numbers:
            values = self.table[name].numbers()
            if np.isnan(values).all():
                raise UserError(f"column {name!r} is empty")
            if (huge := np.abs(values) > _LARGEST).any():
                row = self.table[name].name_row(int(huge.argmax()))
                raise UserError(f"column {name!r} has {values[huge][0]:g} in {row}: too large")
            self._numbers[name] = values
        return self._numbers[name]

    def series(self, name: str, rows: np.ndarray) -> np.ndarray:
        """The column's value in each period, from these rows."""
        values = self.numbers(name)[rows]
        series = np.full(len(self.calendar.labels), np.nan)
        series[self.period[rows[~np.isnan(values)]]] = values[~np.isnan(values)]
        return series

    def node(self, name: str, kpi: str, rows: np.ndarray, *, is_main: bool = True) -> Node:
        """A goal that is given for no KPI by name holds for the main ones."""
        values = self.series(kpi, rows)
        self._kpi_of[name] = kpi
        keys = [self._goal_keys[key] for key in (fold(name), fold(kpi)) if key in self._goal_keys]
        common = self.spec.goal if is_main and isinstance(self.spec.goal, str) else None
        given = self._goals[keys[0]] if keys else common
        node = Node(name, values, kpi, sign=-1 if kpi in self._lower else 1)
        if given is None:
            return node
        if given in self.table or not (readings := typed_numbers(given)):
            node.goal_column = self.table[given].name
            node.goals = self.series(node.goal_column, rows)
        else:
            node.goals = np.full(len(values), readings[0])
            if len(readings) > 1:
                self._in_doubt.setdefault((given, keys[0] if keys else None), []).append(node)
        if math.isnan(node.goal) and not np.isnan(values[-1]):
            raise UserError(f"{name!r} has no goal in {given!r} for {self.calendar.labels[-1]}")
        if not keys:
            self.with_common_goal.append(node)
        return node

    def settle_typed_goals(self) -> None:
        """Once all the nodes are made, so that one text is one number for them all."""
        for (text, key), nodes in self._in_doubt.items():
            self.notes += settle_typed_goal(text, key, nodes)

    def how_to_total(self) -> str:
        """Only the user knows which KPIs add up, and whether no row means zero or not there."""
        keys = self.table.resolve([*filter(None, [self.spec.period]), *self.spec.levels])
        return (
            "If they are single sales or the like, total them first, as with a pivot table: make "
            f"one row for each {listed([repr(key) for key in keys])}, with the sum of each amount, "
            "the mean of each price or rating, and 0 where nothing was sold. Then use that file"
        )

    def check_all_used(self) -> None:
        """An option that names no KPI of the job would otherwise do nothing, unseen."""
        kpis = set(self._kpi_of.values())
        for first, second in (("lower_is_better", "higher_is_better"), ("totals", "rates")):
            patterns = {option: getattr(self.spec, option) for option in (first, second)}
            for option, given in patterns.items():
                for pattern in given:
                    if kpis.isdisjoint(self.table.resolve([pattern])):
                        raise UserError(f"{option} names {pattern!r}, which is not one of the KPIs")
            for name in set.intersection(*(set(self.table.resolve(p)) for p in patterns.values())):
                raise UserError(f"{name!r} is in both {first} and {second}")
        names = {*kpis, *self._kpi_of}
        for key in self._goal_keys.keys() - set(map(fold, names)):
            raise UserError(
                f"goal names {self._goal_keys[key]!r}, which is neither a KPI nor a unit with "
                f"one of its own{did_you_mean(key, names)}"
            )

    def check_roles(self, kpis: Collection[str], others: Sequence[str | None]) -> None:
        for name in filter(None, [self.spec.period, *others]):
            if self.table[name].name in kpis:
                raise UserError(f"{name!r} cannot be one of the KPIs as well; leave it out of them")
