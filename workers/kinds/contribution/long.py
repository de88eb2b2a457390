"""A table with a row for each unit and period.

A row that leaves its lower levels blank belongs to the unit above them, so a department or the
whole company can have a KPI of its own.
"""

import numpy as np

from ....shared.errors import UserError
from ...report.wording import listed
from .columns import Columns
from .moves import Path, follow_moves
from .tree import Node

ROOT = "all"
_LOWEST = -1  # as a level: units with none below them are peers, however deep they lie


def read_long(columns: Columns) -> Node:
    table, spec = columns.table, columns.spec
    if not spec.period:
        raise UserError("a long table needs `period`, the column that dates its rows")
    levels = table.resolve(spec.levels)
    target = table[spec.target].name if spec.target else None
    kpis = [name for name in table.resolve(spec.kpis) if name != target]
    columns.check_roles({*kpis, *filter(None, [target])}, [*levels, *columns.goal_columns])
    if table[spec.period].name in levels:
        raise UserError(f"{spec.period!r} cannot be both the period and a level")

    rows_of = _rows_by_unit(columns, levels)
    owners = _owners(columns, target, rows_of, len(levels)) if target and kpis else rows_of
    # A group with a KPI of its own is fitted on the units that it had at the time.
    if owners is rows_of and all(len(path) == len(levels) for path in rows_of):
        owners = rows_of = follow_moves(columns, levels, rows_of)
    paths = sorted({path[:depth] for path in rows_of for depth in range(len(path) + 1)})
    names = _names(paths, [table[level].groups().labels for level in levels])
    for path, rows in rows_of.items():
        _check_one_row_a_period(columns, names[path], rows)
    parents = {path[:-1] for path in paths[1:]}
    if owners is not rows_of:
        owner = levels[len(next(iter(owners))) - 1] if () not in owners else "period"
        columns.notes.append(f"{target} has one value for each {owner}, and is shared out from it.")

    nodes: dict[Path, Node] = {}
    for path in paths:
        name, is_lowest = names[path], path not in parents
        if is_lowest:
            node = _lowest(columns, name, rows_of[path], target if path in owners else None, kpis)
        elif target and path in owners and not np.isnan(columns.series(target, owners[path])).all():
            node = columns.node(name, target, owners[path])
            _check_own_rows(columns, node, levels[len(path)], owners[path])
        else:
            node = Node(name)
        if spec.weight and path in rows_of:
            node.sizes = _sizes(columns, name, rows_of[path], is_needed=is_lowest)
        if is_lowest:
            _describe_lowest(node, columns.period[rows_of[path]], len(columns.calendar.labels))
        else:
            node.is_group = node.values is None
            node.is_compared = not node.is_group
            node.peers = None if node.is_group else (node.kpi, len(path))
            node.present = np.zeros(len(columns.calendar.labels), bool)
        node.is_unit = True
        nodes[path] = node
        if path:
            nodes[path[:-1]].children.append(node)
    for path in reversed(paths[1:]):
        above, below = nodes[path[:-1]].present, nodes[path].present
        assert above is not None and below is not None
        above |= below
    columns.notes += [
        f"{kpi} has no history for {listed(lacking)}, and is left out there."
        for kpi in kpis
        if (lacking := [names[p] for p in paths if p not in parents and _lacks(nodes[p], kpi)])
    ]
    return nodes[()]


def _lowest(
    columns: Columns, name: str, rows: np.ndarray, target: str | None, kpis: list[str]
) -> Node:
    """A unit with none below it, over those of its KPIs that apply to it.

    Which apply is read from the history alone, so the period paid cannot change the tree.
    """
    history = rows[columns.period[rows] < columns.calendar.fitted]
    held = [kpi for kpi in kpis if not np.isnan(columns.numbers(kpi)[history]).all()]
    if not history.size and not target:  # a newcomer is held to them all
        held = kpis
    if not held or (not target and len(kpis) == 1):
        return columns.node(name, target or kpis[0], rows)
    has_own = target and not np.isnan(columns.numbers(target)[history]).all()
    node = columns.node(name, target, rows) if target and has_own else Node(name)
    node.children = [columns.node(f"{name} / {kpi}", kpi, rows, is_main=not target) for kpi in held]
    return node


def _describe_lowest(unit: Node, periods: np.ndarray, count: int) -> None:
    """Its KPIs are compared with other units' only where it has no result of its own."""
    present = np.isin(np.arange(count), periods)
    for node in [unit, *unit.children]:
        node.present, node.sizes = present, unit.sizes
        if node.values is not None:
            node.peers = (node.kpi, _LOWEST)
            node.is_compared = node is unit or unit.values is None


def _lacks(unit: Node, kpi: str) -> bool:
    return all(node.kpi != kpi for node in [unit, *unit.children])


def _rows_by_unit(columns: Columns, levels: list[str]) -> dict[Path, np.ndarray]:
    codes = np.array([columns.table[level].groups().codes for level in levels])
    for level, upper, lower in zip(levels, codes, [*codes[1:], None], strict=True):
        if (upper < 0).all():
            raise UserError(f"column {level!r} is empty")
        if lower is not None and (orphans := (upper < 0) & (lower >= 0)).any():
            raise UserError(
                f"{columns.table.name_rows([orphans.argmax()])} has no {level!r}, "
                "but has a unit below it"
            )
    order = columns.rows[np.lexsort(codes[::-1, columns.rows])]
    starts = np.flatnonzero(np.diff(codes[:, order], axis=1).any(axis=0)) + 1
    return {
        tuple(code for code in codes[:, rows[0]].tolist() if code >= 0): rows
        for rows in np.split(order, starts)
    }


def _names(paths: list[Path], labels: list[list[str]]) -> dict[Path, str]:
    """A level's own labels where they tell its units apart, and else `department / team`."""
    names: dict[Path, str] = {(): ROOT}
    for depth, level_labels in enumerate(labels, 1):
        own = {path: level_labels[path[-1]] for path in paths if len(path) == depth}
        if len({*own.values(), *names.values()}) < len(own) + len(names):
            own = {path: f"{names[path[:-1]]} / {label}" for path, label in own.items()}
        names |= own
    return names


def _check_one_row_a_period(columns: Columns, name: str, rows: np.ndarray) -> None:
    repeats = np.bincount(columns.period[rows])
    if repeats.max() > 1:
        same = columns.table.name_rows(rows[columns.period[rows] == repeats.argmax()])
        raise UserError(
            f"{name!r} has {repeats.max()} rows for {columns.calendar.labels[repeats.argmax()]} "
            f"({same}), and a unit needs one row a period. If another column tells them apart, "
            f"add it to --levels. {columns.how_to_total()}"
        )


def _owners(
    columns: Columns, target: str, rows_of: dict[Path, np.ndarray], depth: int
) -> dict[Path, np.ndarray]:
    """The rows of each unit that the target belongs to.

    Exports often repeat a company's figure on the row of every team. Such a target belongs to the
    highest level within which it is always the same.
    """
    values, fitted = columns.numbers(target), columns.calendar.fitted
    for level in range(depth):
        merged: dict[Path, list[np.ndarray]] = {}
        for path, rows in rows_of.items():
            merged.setdefault(path[:level], []).append(rows)
        owners = {path: np.concatenate(parts) for path, parts in merged.items()}
        repeats = 0
        for rows in owners.values():
            rows = rows[~np.isnan(values[rows]) & (columns.period[rows] < fitted)]
            series = columns.series(target, rows)
            if (series[columns.period[rows]] != values[rows]).any() or len(set(values[rows])) < 2:
                break
            repeats += len(rows) - len(np.unique(columns.period[rows]))
        else:
            if repeats:
                for rows in owners.values():
                    _check_agreement(columns, target, rows[columns.period[rows] >= fitted])
                return owners
    return rows_of


def _check_agreement(columns: Columns, target: str, rows: np.ndarray) -> None:
    values = columns.numbers(target)[rows]
    if len(found := np.unique(values[~np.isnan(values)])) > 1:
        raise UserError(
            f"{target!r} is one figure for a whole parent in every earlier period, but has both "
            f"{found[0]:g} and {found[-1]:g} in {columns.calendar.labels[-1]}"
        )


def _check_own_rows(columns: Columns, node: Node, level: str, rows: np.ndarray) -> None:
    """A few blank cells are a slip, and must not pass for the parent's own KPI."""
    assert node.values is not None
    fitted = columns.calendar.fitted
    count = int((~np.isnan(node.values[:fitted])).sum())
    if 2 * count < fitted:
        raise UserError(
            f"{columns.table.name_rows(rows[:1])} has no {level!r}, which makes it the own KPI of "
            f"{node.name!r}, but only {count} of {fitted} periods have such a row; "
            "fill the cell in or remove the row"
        )


def _sizes(columns: Columns, name: str, rows: np.ndarray, *, is_needed: bool) -> np.ndarray | None:
    weight = columns.table[columns.spec.weight or ""].name
    given = columns.numbers(weight)[rows]
    if (given < 0).any():
        where = columns.table.name_rows(rows[given < 0])
        raise UserError(f"column {weight!r} has a negative size in {where}")
    earlier = given[columns.period[rows] < columns.calendar.fitted]
    if np.isnan(earlier).all():
        if is_needed and (earlier.size or np.isnan(given).all()):
            raise UserError(f"{name!r} has no size in column {weight!r}")
        if not is_needed:
            return None
    return columns.series(weight, rows)
