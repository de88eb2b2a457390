"""Which columns tell a protected attribute, by name or by values, and their groups for an audit."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping

import numpy as np

from ...shared.table import Column, Groups, Table, name_words
from ..report.wording import listed
from . import vocabulary
from .dummies import as_one, further_members, is_dummy, keeps_apart
from .findings import Finding, Role
from .groups import breakdown, in_bands

NOT_TICKED = "(not ticked)"
_MOST_LABELS = 250
_LEAST_COVERED = 0.5  # of the rows that have a telling label
# For a column that excludes a set of dummies: to protect it, over all that are tried, and to audit
# one that is protected already as a group of that set.
_LEVEL_TO_PROTECT, _LEVEL_TO_JOIN = 0.01, 0.05
_ASKED_IN_ONE = ("sex", "disability", "veteran status")  # one yes/no column can tell these whole
_FEWEST_AGE_BANDS = 3
_FIRST_WORKING_AGES, _LAST_WORKING_AGES = range(14, 26), range(50, 76)
_YEARS = 1900, 2100
_LAST_BIRTH_YEAR = 2010  # that of the youngest at work, if no column shows the file's present
_YOUNGEST, _OLDEST, _LEAST_SPAN = 16, 90, 8  # years


def protected_columns(
    table: Table, *, with_age: bool, people: np.ndarray | None = None
) -> dict[str, Finding]:
    """A wrong guess here only costs a feature, so names and values each suffice.

    `people` has each row's person, if some have several.
    """
    in_sets = _named_as_a_set(table)
    births = _birth_years(table) if with_age else []
    found = {}
    for column in table.columns:
        attribute = vocabulary.protected_attribute(column.name) or in_sets.get(column.name)
        wording = "protected: named for {attribute}"
        if attribute is None and vocabulary.is_named_for_age(column.name):
            attribute = vocabulary.AGE_ATTRIBUTE
        if attribute is None:
            attribute, wording = _told_by_values(column), "protected: its values tell {attribute}"
        if attribute is None and column.name in births:
            attribute = vocabulary.AGE_ATTRIBUTE
        if attribute and (with_age or attribute != vocabulary.AGE_ATTRIBUTE):
            found[column.name] = Finding(Role.PROTECTED, wording, {"attribute": attribute})
    return found | _told_by_exclusion(
        table, _sets_of_dummies(table, found, in_sets)[0], found, people
    )


def _told_by_exclusion(
    table: Table, sets: dict[str, list[Column]], known: Container[str], people: np.ndarray | None
) -> dict[str, Finding]:
    """A yes/no column that is never ticked with an attribute's dummies is one of them."""
    if not sets:
        return {}
    others = [column for column in table.columns if column.name not in known and is_dummy(column)]
    once = slice(None) if people is None else np.unique(people, return_index=True)[1]
    level, found = _LEVEL_TO_PROTECT / max(len(others) * len(sets), 1), {}
    wording = "protected: it excludes {dummies}, so it tells {attribute}"
    for attribute, dummies in sets.items():
        names = listed([each.name for each in dummies])
        finding = Finding(Role.PROTECTED, wording, {"attribute": attribute, "dummies": names})
        for column in further_members(dummies, others, level, once):
            found.setdefault(column.name, finding)
    return found


def _sets_of_dummies(
    table: Table, names: Iterable[str], in_sets: Mapping[str, str]
) -> tuple[dict[str, list[Column]], list[Column]]:
    """The dummies among these of each attribute that their names tell, and those that tell none."""
    sets: dict[str, list[Column]] = defaultdict(list)
    unnamed = []
    for column in filter(is_dummy, map(table.__getitem__, names)):
        attribute = vocabulary.protected_attribute(column.name) or in_sets.get(column.name)
        if attribute and keeps_apart(column, sets[attribute]):
            sets[attribute].append(column)
        elif not attribute and not vocabulary.is_named_for_age(column.name):
            unnamed.append(column)
    return sets, unnamed


def _birth_years(table: Table) -> list[str]:
    """Years that end a childhood before the file's other years and dates do, unlike a hire's."""
    spans = {
        column.name: span
        for column in table.columns
        if not vocabulary.is_named_for_age(column.name) and (span := _span_of_years(column))
    }
    present = _LAST_BIRTH_YEAR + _YOUNGEST
    if len(spans) > 1:
        present = max(last for _, last in spans.values())
    return [
        name
        for name, (first, last) in spans.items()
        if table[name].kind == "number"
        and present - _OLDEST <= first <= last - _LEAST_SPAN
        and last <= present - _YOUNGEST
        and not vocabulary.NOT_BIRTHS.occur_in(name)
    ]


def _span_of_years(column: Column) -> tuple[float, float] | None:
    """That of the middle nine in ten, if the column holds years or dates."""
    if column.problem or column.kind not in ("number", "date") or column.missing.all():
        return None
    values = column.positions()[~column.missing]
    if column.kind == "date":
        values = values.astype("datetime64[D]").astype("datetime64[Y]").astype(int) + 1970
    elif (
        values.max() < _YEARS[0]
        or not _YEARS[0] <= np.median(values[:100]) <= _YEARS[1]
        or (values % 1).any()
    ):
        return None
    first, last = np.quantile(values, [0.05, 0.95]).tolist()
    return (first, last) if _YEARS[0] <= first and last <= _YEARS[1] else None


def _told_by_values(column: Column) -> str | None:
    if column.kind != "category" or column.problem or not 1 < column.distinct <= _MOST_LABELS:
        return None
    groups = column.groups()
    counts = np.bincount(groups.codes + 1, minlength=len(groups.labels) + 1)[1:]
    if _are_age_bands(groups.labels) and not vocabulary.NOT_AGES.occur_in(column.name):
        return vocabulary.AGE_ATTRIBUTE
    return _told_by_labels(dict(zip(groups.labels, counts.tolist(), strict=True)))


def _told_by_labels(counts: Mapping[str, int]) -> str | None:
    """Two groups of one attribute must be named. White and Black beside Green are belts."""
    telling = [label for label in counts if not vocabulary.NO_GROUP.begin(label)]
    for attribute, (plain, ambiguous) in vocabulary.GROUPS.items():
        sure = [label for label in telling if plain.occur_in(label)]
        named = [label for label in telling if label in sure or ambiguous.make_up(label)]
        if len(named) < 2 or (not sure and len(named) < len(telling)):
            continue
        if sum(map(counts.__getitem__, named)) >= _LEAST_COVERED * sum(
            map(counts.__getitem__, telling)
        ):
            return attribute
    return None


def _are_age_bands(labels: list[str]) -> bool:
    """Such as 18-24, 25-34, 35-49 and 50+: they span a working life."""
    bands = [re.findall(r"\d+", label) for label in labels if not vocabulary.NO_GROUP.begin(label)]
    if len(bands) < _FEWEST_AGE_BANDS or not all(bands) or max(map(len, bands)) != 2:
        return False
    ends = [float(end) for band in bands for end in band]
    has_unit = any(re.search(r"[%$€£k]", label) for label in labels)
    return min(ends) in _FIRST_WORKING_AGES and max(ends) in _LAST_WORKING_AGES and not has_unit


def _named_as_a_set(table: Table) -> dict[str, str]:
    """Dummies such as `Q7_White`, `Q7_Asian` and `Q7_Other`, whose endings are labels."""
    sets: dict[str, dict[str, str]] = defaultdict(dict)
    for column in table.columns:
        words = name_words(column.name)
        for length in range(1, len(words)):
            if not words[length].isdigit():
                sets[" ".join(words[:length])][column.name] = " ".join(words[length:])
    found = {}
    for endings in sets.values():
        if 1 < len(endings) <= _MOST_LABELS and _told_by_labels(dict.fromkeys(endings.values(), 1)):
            dummies = {name: end for name, end in endings.items() if is_dummy(table[name])}
            if attribute := _told_by_labels(dict.fromkeys(dummies.values(), 1)):
                found |= dict.fromkeys(dummies, attribute)
    return found


def protected_groups(table: Table, names: Iterable[str], rows: np.ndarray) -> dict[str, Groups]:
    """The groups of `rows` in each of these columns. A set of dummies gives one attribute.

    Taken alone, `black` would be compared with all others, which hides a gap to the leading group.
    """
    names = list(names)
    sets, unnamed = _sets_of_dummies(table, names, _named_as_a_set(table))
    for attribute, dummies in sets.items():
        # What only women do, say, is no third sex.
        if len(dummies) > 1 or attribute not in _ASKED_IN_ONE:
            dummies += further_members(dummies, unnamed, _LEVEL_TO_JOIN)
            dummies.sort(key=lambda column: table.names.index(column.name))
            joined = {column.name for column in dummies}
            unnamed = [column for column in unnamed if column.name not in joined]
    groups = {}
    for attribute, dummies in sets.items():
        if len(dummies) > 1:
            own = [column.name for column in dummies]
            title = f"{attribute} ({', '.join(own)})" if attribute in table else attribute
            groups[title] = as_one(dummies, rows)
            names = [name for name in names if name not in own]
    return {name: _groups_of(table[name], rows) for name in names} | groups


def _groups_of(column: Column, rows: np.ndarray) -> Groups:
    if column.kind == "number" and _span_of_years(column) and not column.missing[rows].all():
        return in_bands(column, rows)
    groups = breakdown(column, rows)
    if column.kind == "category":
        groups = _synonyms_as_one(groups)
    telling = [label for label in groups.labels if not vocabulary.NO_GROUP.begin(label)]
    is_tick_box = len(telling) == 1 if column.kind == "category" else column.distinct == 1
    if is_tick_box and (groups.codes < 0).any():
        # Its blank is an answer, and the only group that those who ticked can be compared with.
        codes = np.where(groups.codes < 0, len(groups.labels), groups.codes)
        return Groups(codes, [*groups.labels, NOT_TICKED])
    return groups


def _synonyms_as_one(groups: Groups) -> Groups:
    """`M`, `Male` and `man` are one group, under the commonest of those labels."""
    meanings: list[object] = [
        next((each for each in vocabulary.SYNONYMS if each.spell(label)), place)
        for place, label in enumerate(groups.labels)
    ]
    if vocabulary.MALE in meanings or vocabulary.FEMALE in meanings:
        spelt = ["".join(name_words(label)) for label in groups.labels]
        initials = {"f": vocabulary.FEMALE, "w": vocabulary.FEMALE, "h": vocabulary.MALE}
        if "h" not in spelt and ("f" in spelt or not {"mujer", "mulher"} & set(spelt)):
            initials["m"] = vocabulary.MALE  # otherwise it may be for mujer
        meanings = [initials.get(*each) for each in zip(spelt, meanings, strict=True)]
    counts = np.bincount(groups.codes + 1, minlength=len(meanings) + 1)[1:]
    commonest = {meanings[place]: place for place in np.argsort(counts, kind="stable")}
    kept, merged = np.unique([commonest[each] for each in meanings], return_inverse=True)
    codes = np.append(merged, -1)[groups.codes].astype(np.int32)
    return Groups(codes, [groups.labels[place] for place in kept])
