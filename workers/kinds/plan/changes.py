"""A scenario's changes to columns, as in `pay * 1.05 where team = Sales`. They are only parsed."""

import operator
import re
from dataclasses import dataclass

import numpy as np

from ....shared.errors import UserError
from ....shared.table import Column, Table
from ...models.hazards import Features
from ...models.retention.encoding import BLANK, OTHER, Encoder, Source, own_values
from ...people.groups import SMALLEST_GROUP

_CHANGE = re.compile(r"[-+*/×]?=|[-+*/×−]")
_TEST = re.compile(r"!=|<=|>=|==?|[<>≠≤≥]")
_WHERE, _AND = (re.compile(rf"\s+{word}\s+", re.IGNORECASE) for word in ("where", "and"))
_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?)\s*(%?)", re.IGNORECASE)
_SIGNS = {"×": "*", "−": "-", "==": "=", "≠": "!=", "≤": "<=", "≥": ">="}
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_MOST_BEYOND = 0.1  # of the people changed; any rise takes the best paid past all that was seen
_LONGEST = 2000


@dataclass(frozen=True)
class Statement:
    column: Column
    sign: str
    value: str

    def applied(self, values: np.ndarray) -> np.ndarray:
        """For a column of numbers."""
        if not (found := _NUMBER.fullmatch(self.value)):
            raise UserError(f"{self.value!r} is not a number such as 1.05, 500 or 5%")
        number = float(found[1]) / (100 if found[2] else 1)
        if self.sign == "=":
            return np.full(len(values), number)
        if self.sign == "/" and not number:
            raise UserError("it divides by 0")
        is_relative = bool(found[2]) and self.sign in "+-"
        return _ARITHMETIC[self.sign](values, values * number if is_relative else number)

    def holds(self) -> np.ndarray:
        """For each row of the file. A blank meets no condition."""
        if self.sign in _ORDERS:
            numbers = self.column.numbers()
            bound = Statement(self.column, "=", self.value).applied(numbers)
            return _ORDERS[self.sign](numbers, bound)
        flags = self.column.flags(self.value)
        return flags.yes if self.sign == "=" else flags.known & ~flags.yes


@dataclass(frozen=True)
class Change:
    """New values of one modelled column, for today's people and then those whom hires resemble."""

    column: str
    values: np.ndarray


def parse_change(text: str, table: Table) -> tuple[Statement, list[Statement]]:
    """The change, and the conditions that follow its `where`."""
    if len(text) > _LONGEST:
        raise UserError(f"it is longer than {_LONGEST:,} characters")
    change, *rest = _WHERE.split(text, maxsplit=1)
    found = _statement(change, _CHANGE, table, "a change, such as 'pay * 1.05' or 'overtime = No'")
    again = _split(found.value, _CHANGE, table) if found.sign == "=" else None
    if again and again.column is found.column:  # pay = pay * 1.05
        found = again
    sign = _SIGNS.get(found.sign[0], found.sign[0])  # `*=` is `*`
    conditions = [each for part in rest for each in parse_conditions(part, table)]
    return Statement(found.column, sign, found.value), conditions


def parse_conditions(text: str, table: Table) -> list[Statement]:
    """An `and` parts conditions only before a column, so `Research and Development` is whole."""
    text = text[:_LONGEST]
    for joint in _AND.finditer(text):
        before, after = text[: joint.start()], text[joint.end() :]
        if _split(before, _TEST, table) and _split(after, _TEST, table):
            return [*parse_conditions(before, table), *parse_conditions(after, table)]
    return [_statement(text, _TEST, table, "a condition, such as 'team = Sales' or 'grade >= 3'")]


def _statement(text: str, signs: re.Pattern[str], table: Table, wanted: str) -> Statement:
    if found := _split(text, signs, table):
        return found
    if (sign := signs.search(text)) and (name := _bare(text[: sign.start()])):
        table[name]  # says what the file has instead
    raise UserError(f"it is not {wanted}")


def _split(text: str, signs: re.Pattern[str], table: Table) -> Statement | None:
    """At the last sign that follows a column's name, since a name may hold signs of its own."""
    for sign in reversed(list(signs.finditer(text))):
        name, value = _bare(text[: sign.start()]), _bare(text[sign.end() :])
        if name and value and name in table:
            return Statement(table[name], _SIGNS.get(sign[0], sign[0]), value)
    return None


def _bare(text: str) -> str:
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"`" else text


def changed_values(
    change: Statement,
    source: Source,
    seen: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    chosen: np.ndarray,
) -> np.ndarray:
    """`values` with the `chosen` changed. `seen` are the model's values on the file's `rows`."""
    column = change.column
    if source.form not in ("number", "category"):
        raise UserError(f"{column.name!r} holds dates, which a scenario cannot change")
    if change.sign == "=" and (source.form == "category" or not _NUMBER.fullmatch(change.value)):
        having = np.unique(seen[column.flags(change.value).yes[rows]])
        if len(having) > 1:
            raise UserError(f"it sets {column.name!r} to several values; give one")
        if not len(having) or (source.form == "category" and having[0] in (OTHER, BLANK)):
            raise UserError(f"the model has seen too few people with {change.value!r}")
        return np.where(chosen, having[0], values)
    if source.form == "category":
        raise UserError(f"{column.name!r} is modelled as labels; set it to one of them with =")
    new = change.applied(values.astype(np.float64)).astype(np.float32)
    low, high = np.nanmin(seen), np.nanmax(seen)
    beyond = chosen & ((new < low) | (new > high))
    if beyond.sum() > _MOST_BEYOND * chosen.sum():
        # The extremes are single people's own values.
        ordered = np.sort(seen[~np.isnan(seen)])
        inner = ordered[[SMALLEST_GROUP - 1, -SMALLEST_GROUP]] if len(ordered) > 9 else (low, high)
        span = " to ".join(f"{float(f'{each:.3g}'):,g}" for each in inner)
        raise UserError(
            f"it takes {beyond.sum() / chosen.sum():.0%} of those people outside the values of "
            f"{column.name!r} that the model has seen, about {span}; make the change smaller, or "
            "narrow it with where"
        )
    return np.where(chosen, new.clip(low, high), values)


def with_changes(
    features: Features, encoder: Encoder, changes: list[Change], places: slice
) -> Features:
    """As if each value had been so all along: its mean moves with it, and no rise is recorded."""
    if not changes:
        return features
    changed = Features(features.numbers.copy(), features.codes.copy(), features.states)
    sources = {source.name: source for source in encoder.sources}
    for change in changes:
        source, values = sources[change.column], change.values[places]
        own = own_values(source, changed)
        if source.code is None and source.has_history:
            changed.numbers[:, source.numbers[2]] += np.nan_to_num(values - own)
        if source.is_age:
            changed.numbers[:, source.numbers[1]] += values - own
        own[:] = values
    return changed
