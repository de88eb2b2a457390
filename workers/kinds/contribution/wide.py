"""A table with a row for each period and a column for each KPI."""

import difflib
import re
from graphlib import CycleError, TopologicalSorter

import numpy as np

from ....shared.errors import Answer, Question, UserError
from ....shared.questions import as_pattern, ask
from ....shared.table import Column, fold, name_words
from ...people.vocabulary import CALENDAR, ID
from .columns import Columns
from .goals import is_goal_of_another
from .tree import Node

_FIGURE = re.compile(r"\D{0,8}\d.{0,24}")
_FEWEST_FIGURES = 3  # different cells, for a column of text to look like a KPI


def read_wide(columns: Columns) -> Node:
    repeats = np.bincount(columns.period[columns.rows])
    if repeats.max() > 1:
        raise UserError(
            f"period {columns.calendar.labels[repeats.argmax()]} has {repeats.max()} rows; if "
            "each is a unit, name the unit columns with --levels. "
            f"{columns.how_to_total()}"
        )
    tree = _given_tree(columns) if columns.spec.tree else _one_level(columns)
    names = [_root_of(tree), *(child for children in tree.values() for child in children)]
    columns.check_roles(names, columns.goal_columns)
    nodes = {
        name: columns.node(name, name, columns.rows) if name in columns.table else Node(name)
        for name in names
    }
    for parent, children in tree.items():
        nodes[parent].children = [nodes[child] for child in children]
    return nodes[names[0]]


def _one_level(columns: Columns) -> dict[str, list[str]]:
    table, spec = columns.table, columns.spec
    target = table[spec.target or ""].name
    taken = {target, *columns.goal_columns, table[spec.period].name if spec.period else ""}
    if spec.kpis:
        kpis = [name for name in table.resolve(spec.kpis) if name != target]
    else:
        others = [column for column in table.columns if column.name not in {*taken, columns.year}]
        reasons = {column.name: _why_no_kpi(column, columns) for column in others}
        columns.left_out |= {name: reason for name, reason in reasons.items() if reason}
        kpis = [name for name, reason in reasons.items() if not reason]
        if spec.pool is not None:
            _check_unread([column for column in others if _looks_like_figures(column)], kpis)
    if not kpis:
        raise UserError(f"there is no numeric column but {target!r} to give a share to")
    return {target: kpis}


def _looks_like_figures(column: Column) -> bool:
    """Text that is mostly digits with some mark or unit, such as `3 of 5` or `~52`."""
    if column.kind != "category" or ID.end(column.name) or CALENDAR.make_up(column.name):
        return False
    labels = column.groups().labels
    figures = [label for label in labels if _FIGURE.fullmatch(label)]
    return len(figures) >= max(_FEWEST_FIGURES, len(labels) / 2)


def _check_unread(unread: list[Column], kpis: list[str]) -> None:
    """A KPI that could not be read would have its money go to the others."""
    for column in unread:
        evidence = (
            f"{column.name!r} looks like a KPI, but {column.groups().labels[0][:30]!r} cannot be "
            "read as a number"
        )
        if not kpis:
            raise UserError(f"{evidence}; write it in plain numbers")
        text = f"{evidence}. Unless you write it in plain numbers, what should be done?"
        answer = Answer("Pay on the other KPIs alone", {"kpis": [as_pattern(kpi) for kpi in kpis]})
        ask(Question(column.name, text, [answer]))


def _why_no_kpi(column: Column, columns: Columns) -> str:
    if column.kind != "number":
        return "it is empty" if column.kind == "empty" else "it does not hold numbers"
    if ID.end(column.name) or CALENDAR.make_up(column.name):
        return "it names the rows; give it in kpis if it is a KPI"
    if is_goal_of_another(column.name, columns.table):
        return "it looks like a goal; give it as `goal`, or in `kpis` if it is a KPI"
    history = column.numbers()[np.argsort(columns.period)][: columns.calendar.fitted]
    if len(history) > 3 and (np.diff(history) == 1).all():
        return "it counts the rows; give it in kpis if it is a KPI"
    return ""


def _given_tree(columns: Columns) -> dict[str, list[str]]:
    """The spec's tree in the table's own spellings, with its globs filled in."""
    table, given = columns.table, columns.spec.tree
    parents = {fold(name): table[name].name if name in table else name for name in given}
    tree: dict[str, list[str]] = {}
    for key, patterns in given.items():
        parent = parents[fold(key)]
        children = tree.get(parent, [])
        for pattern in patterns:
            if fold(pattern) in parents:
                children.append(parents[fold(pattern)])
            else:
                children += [name for name in table.resolve([pattern]) if name != parent]
        tree[parent] = list(dict.fromkeys(children))
    used = {*tree, *columns.goal_columns, *(name for names in tree.values() for name in names)}
    spare = {
        fold(column.name): column.name
        for column in table.columns
        if column.kind == "number" and column.name not in used
    }
    for parent in tree:
        # A misspelt parent would pass for one with no KPI, and its children would share equally.
        near = difflib.get_close_matches(fold(parent), spare, n=1, cutoff=0.75)
        near += [name for name in spare if fold(parent) in name_words(spare[name])]
        if parent not in table and near:
            raise UserError(
                f"{table.label} has no column {parent!r}; did you mean {spare[near[0]]!r}? "
                "A parent with no KPI of its own needs a name unlike the other columns'"
            )
    return tree


def _root_of(tree: dict[str, list[str]]) -> str:
    """The one parent that is nobody's child. Whatever is not a tree is refused."""
    try:
        TopologicalSorter(tree).prepare()
    except CycleError as error:
        raise UserError(f"the tree has a cycle: {' > '.join(error.args[1][::-1])}") from None
    parent_of: dict[str, str] = {}
    for parent, children in tree.items():
        if not children:
            raise UserError(f"{parent!r} has no children in the tree")
        for child in children:
            if parent_of.setdefault(child, parent) != parent:
                raise UserError(
                    f"{child!r} has two parents in the tree, {parent_of[child]!r} and "
                    f"{parent!r}, and would be paid twice"
                )
    roots = [parent for parent in tree if parent not in parent_of]
    if len(roots) > 1:
        raise UserError(
            f"the tree has more than one top, {roots[0]!r} and {roots[1]!r}; give them a parent"
        )
    return roots[0]
