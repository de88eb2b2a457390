"""One pass that gives each column its role, and so chooses those that a model may use."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...shared.errors import UserError
from ...shared.specs.base import PeopleSpec
from ...shared.table import Column, Groups, Table
from .findings import Finding, Role, first_finding
from .groups import breakdown, merge_small
from .identity import identifier
from .protection import protected_columns, protected_groups
from .vocabulary import AGE_ATTRIBUTE

# A protected number with more values is a share, and not groups to audit, unless it is an age.
_MOST_GROUPS = 50


Rule = Callable[[Column], Finding | None]


@dataclass(frozen=True)
class Roles:
    """Names are as the table has them."""

    findings: dict[str, Finding]  # for every column, in the file's order
    by: list[str]
    protected: list[str]  # to audit by: those given, then those protected for their name or values
    has_repeats: bool = False  # then a value on many rows may still be one person's

    def having(self, *roles: Role) -> list[str]:
        return [name for name, finding in self.findings.items() if finding.role in roles]

    @property
    def features(self) -> list[str]:
        return self.having(Role.FEATURE)

    @property
    def left_out(self) -> dict[str, str]:
        kept = (Role.FEATURE, Role.RESERVED, Role.NOT_ASKED_FOR)
        return {
            name: each.sentence for name, each in self.findings.items() if each.role not in kept
        }

    @property
    def protected_features(self) -> list[str]:
        """Those that `include` has brought back."""
        return [name for name in self.features if name in self.protected]

    def protected_groups(self, table: Table, rows: np.ndarray) -> dict[str, Groups]:
        """The groups of `rows` to audit by, with a set of dummies as one attribute."""
        return protected_groups(table, self.protected, rows)

    def without(self, names: Iterable[str], finding: Finding) -> "Roles":
        return replace(self, findings=self.findings | dict.fromkeys(names, finding))

    def describe(self, table: Table) -> dict[str, Any]:
        """`Table.describe`, with each column's role and its evidence. Only features show values."""
        reading = table.describe(shown=[] if self.has_repeats else self.features)
        for column in reading["columns"]:
            finding = self.findings[column["name"]]
            column |= {
                "role": finding.role.value,
                "rule": finding.rule,
                "evidence": finding.evidence,
            }
        return reading


def assign_roles(
    table: Table,
    spec: PeopleSpec,
    *,
    reserved: Iterable[str | None] = (),
    people: np.ndarray | None = None,
    rules: Sequence[Rule] = (),
    protect_age: bool = False,
) -> Roles:
    """Applies `features`, `exclude`, `include`, `by` and `protected`.

    `reserved` are the columns that options name (target, id, event or `COLUMN=VALUE`). `people` is
    each row's code for its person, in a panel. `rules` are the kind's own grounds to leave out a
    column that would otherwise be modelled. `protect_age` is for kinds that choose among people.

    `include` overrides those rules and Muster's, as does naming a column in `features` without a
    glob, except that a protected column needs `include`, and is still audited. Nothing brings back
    a column that is excluded, given as `protected`, empty or constant. A `by` column is a feature.
    """
    taken = {table.flag_column(name).name for name in reserved if name}
    by, given_protected = table.resolve(spec.by), table.resolve(spec.protected)
    excluded, included = set(table.resolve(spec.exclude)), set(table.resolve(spec.include))
    named = asked_for_by_name(table, spec)
    wanted = named | set(table.resolve(spec.features) or table.names)

    def only_identifies(column: Column) -> Finding | None:
        return identifier(column, people)

    def judge(column: Column, protection: Finding | None) -> Finding:
        if column.name in given_protected:
            return Finding(Role.PROTECTED)
        if column.name not in wanted:
            return Finding(Role.NOT_ASKED_FOR)
        if column.name in excluded:
            return Finding(Role.EXCLUDED)
        if protection and column.name not in included:
            return protection
        is_insisted_on = column.name in included or column.name in named
        grounds = [] if is_insisted_on else [only_identifies, *rules]
        if found := first_finding([says_nothing, *grounds], column):
            return found
        _settle(column)
        return Finding(Role.FEATURE)

    findings = dict.fromkeys(table.names, Finding(Role.RESERVED))
    protected = list(given_protected)
    protections = protected_columns(table, with_age=protect_age, people=people)
    for column in table.columns:
        if column.name in taken:
            continue
        protection = protections.get(column.name)
        finding = findings[column.name] = judge(column, protection)
        if not protection or column.name in excluded or column.name in protected:
            continue
        if finding.role is Role.FEATURE or _has_groups(column, protection):
            protected.append(column.name)
    has_repeats = people is not None and len(np.unique(people)) < len(people)
    return Roles(findings, by, protected, has_repeats)


def _settle(column: Column) -> None:
    """Ask about a feature that is in doubt, or refuse one that no answer settles."""
    if not column.problem:
        return
    try:
        column.check()
    except UserError as error:
        hint = "(or leave it out with --exclude)"
        raise UserError(f"{error} {hint}", questions=error.questions) from None


def _has_groups(column: Column, protection: Finding) -> bool:
    if says_nothing(column):
        return False
    is_age = protection.evidence["attribute"] == AGE_ATTRIBUTE
    if is_age and column.kind == "number":
        column.check()  # or one stray word would spoil the audit unnoticed
    if column.distinct <= _MOST_GROUPS:
        return True
    if column.kind == "category":
        pooled = merge_small(breakdown(column, np.flatnonzero(~column.missing)))
        return 2 < len(pooled.labels) <= _MOST_GROUPS
    return is_age and column.is_ordered


def asked_for_by_name(table: Table, spec: PeopleSpec) -> set[str]:
    """The columns that `features` or `include` gives without a glob."""
    return {table[name].name for name in [*spec.features, *spec.include] if name in table}


def ruled_on(table: Table, spec: PeopleSpec) -> set[str]:
    """The columns that the user has put in or out, whatever they look like."""
    return asked_for_by_name(table, spec) | set(table.resolve([*spec.exclude, *spec.include]))


def says_nothing(column: Column) -> Finding | None:
    """One value beside blanks is kept: a tick box says something by being empty."""
    missing = column.missing
    if missing.all():
        return Finding(Role.EMPTY)
    return Finding(Role.CONSTANT) if not missing.any() and column.distinct == 1 else None
