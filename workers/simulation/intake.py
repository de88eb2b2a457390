"""From the user's table to a population of applicants."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...shared.errors import UserError
from ...shared.specs.simulation import SimulationSpec
from ...shared.table import Column, Table, name_words, read_table
from ..kind import Prepared
from ..people.columns import choose_columns
from .applicants import MISSING, Applicants, Group
from .design import Design, counted

MIN_PEOPLE = 20
MAX_LABELS = 50  # of a predictor, or of a column that results are broken down by
MAX_PREDICTORS = 500
MAX_SAMPLE_VALUES = 2_000_000
MAX_GROUP_ROWS = 1_000_000

_GIVES_AWAY = 0.9  # share of the target's variance that one column explains


@dataclass(frozen=True)
class _Target:
    name: str
    values: np.ndarray  # more is better; NaN where missing
    meaning: str | None  # of success, where the column has only two outcomes


def read_applicants(path: Path, spec: SimulationSpec) -> Prepared:
    assert spec.data and spec.target
    named = [spec.target, spec.id, *spec.features, *spec.by, *spec.protected]
    table = read_table(path, spec, label=spec.data.name, named=named, ids=[spec.id])
    target = _read_target(table, spec.target, lower_is_better=spec.lower_is_better)
    known = ~np.isnan(target.values)
    person = table[spec.id] if spec.id else _repeated_id(table, spec, target.name)
    people = _people(person, len(table))
    chosen = choose_columns(
        table,
        spec,
        reserved=[spec.target, person and person.name],
        reasons=lambda column: _unusable(column, target.values),
    )
    rows = np.flatnonzero(known)[np.argsort(people[known], kind="stable")]
    sizes = np.unique(people[rows], return_counts=True)[1]
    if len(sizes) < MIN_PEOPLE:
        raise UserError(
            f"{table.label} has a {target.name!r} for {len(sizes)} people, "
            f"and a population needs at least {MIN_PEOPLE}"
        )

    predictors = _predictors(table, chosen.features, rows, max(spec.sample_sizes))
    values, weights = target.values[rows], np.repeat(1 / sizes, sizes) / len(sizes)
    cuts = _cuts(spec, target, values, weights)
    mean = weights @ values
    spread = np.sqrt(weights @ (values - mean) ** 2)
    notes = [_describe_success(target, cuts, lower_is_better=spec.lower_is_better)]
    if not known.all():
        notes.append(f"Left out for having no {target.name}: {counted((~known).sum(), 'row')}.")
    if person is None:
        notes.append("Each row is taken as a different person. If some have several, give id.")
    elif len(sizes) < len(rows):
        notes.append(
            f"By {person.name}, {len(rows):,} rows are of {len(sizes):,} people. "
            "A sample takes one row of a person, at random."
        )

    breakdown = list(dict.fromkeys([*chosen.by, *chosen.protected]))
    codes, groups = _groups(table, breakdown, rows)
    design = Design(spec, list(cuts), len(predictors), len(groups))
    if design.cells * len(design.models) * len(groups) > MAX_GROUP_ROWS:
        raise UserError(
            f"{design.cells:,} cells for each of {len(groups):,} groups would make over "
            f"{MAX_GROUP_ROWS:,} rows; use a smaller design or fewer by and protected columns"
        )
    applicants = Applicants(
        predictors=predictors,
        curved=np.array([len(np.unique(row[~np.isnan(row)])) > 2 for row in predictors]),
        criterion=(values - mean) / spread,
        cuts=(np.array(list(cuts.values())) - mean) / spread,
        groups=codes,
        first_rows=np.concatenate([[0], np.cumsum(sizes)]),
    )
    data = {
        "applicants": applicants,
        "base_rates": design.base_rates,
        "features": chosen.features,
        "groups": groups,
        "protected": chosen.protected,
        "success": notes[0],
    }
    return Prepared(data, design.describe(), table.describe(), chosen.left_out, notes)


def _read_target(table: Table, expression: str, *, lower_is_better: bool) -> _Target:
    column = table.flag_column(expression)
    if expression in table and column.kind in ("number", "empty"):
        column.check()
        values, meaning = column.numbers(), None
    else:
        flags = table.flags(expression)
        values = np.where(flags.known, flags.yes, np.nan)
        value = "yes" if expression in table else expression.partition("=")[2].strip()
        meaning = f"{column.name} is {'not ' * lower_is_better}{value}"
    if len(np.unique(values[~np.isnan(values)])) < 2:
        raise UserError(f"the target {expression!r} does not vary, so there is nothing to predict")
    return _Target(column.name, -values if lower_is_better else values, meaning)


def _repeated_id(table: Table, spec: SimulationSpec, target: str) -> Column | None:
    """A column that plainly names people and repeats some, who must not be in both samples."""
    everything = spec.model_copy(update={"features": [], "exclude": [], "include": []})
    left_out = choose_columns(table, everything, reserved=[target], reasons=lambda _: "-").left_out
    ids = [table[name] for name, reason in left_out.items() if reason.startswith("id-like")]
    first = table.columns[0]
    if first.name != target and name_words(first.name)[-1:] == ["id"]:
        ids.append(first)
    return next((c for c in ids if MIN_PEOPLE <= c.distinct < (~c.missing).sum()), None)


def _people(person: Column | None, rows: int) -> np.ndarray:
    """Each row's person. A row with no id is a person of its own."""
    alone = np.arange(rows)
    if person is None:
        return alone
    codes = person.groups().codes
    return np.where(codes < 0, rows + alone, codes)


def _unusable(column: Column, target: np.ndarray) -> str | None:
    if column.problem:
        return None
    if column.kind in ("date", "period"):
        return "a date, which may be later than the hiring decision"
    if column.kind == "category" and column.distinct > MAX_LABELS:
        return f"over {MAX_LABELS} labels"
    known = ~np.isnan(target)
    if known.sum() >= MIN_PEOPLE and _explained(column, target, known) > _GIVES_AWAY:
        return "gives the outcome away"
    return None


def _explained(column: Column, target: np.ndarray, known: np.ndarray) -> float:
    """The most of the target's variance that the column's groups, blanks or line account for."""
    deviations = target[known] - target[known].mean()
    total, rows = deviations @ deviations, len(deviations)
    is_few = column.distinct <= min(MAX_LABELS, rows / 4)
    codes = (column.groups().codes + 1 if is_few else column.missing.astype(int))[known]
    sizes = np.bincount(codes)
    between = (np.bincount(codes, deviations) ** 2 / np.maximum(sizes, 1)).sum()
    explained = 1 - (1 - between / total) * (rows - 1) / (rows - np.count_nonzero(sizes))
    if column.kind == "number" and (given := ~column.missing[known]).any():
        numbers = column.numbers()[known][given]
        numbers -= numbers.mean()
        if numbers.any():
            return max(explained, (numbers @ deviations[given]) ** 2 / (numbers @ numbers) / total)
    return explained


def _predictors(table: Table, features: list[str], rows: np.ndarray, largest: int) -> np.ndarray:
    """Numbers as they are; labels as 0/1 columns, for all but the commonest. Blank is a label."""
    if not features:
        raise UserError(f"{table.label} has no column left to predict from; see features, include")
    columns = [table[name] for name in features]
    are_labels = [column.kind == "category" or column.distinct == 1 for column in columns]
    width = sum(
        column.distinct - 1 + column.missing.any() if is_labels else 1
        for column, is_labels in zip(columns, are_labels, strict=True)
    )
    if width > MAX_PREDICTORS:
        raise UserError(
            f"the columns make {width:,} predictors, counting each label, and the limit is "
            f"{MAX_PREDICTORS}; choose some with features"
        )
    if width * largest > MAX_SAMPLE_VALUES:
        raise UserError(
            f"with {width:,} predictors the largest sample size is "
            f"{MAX_SAMPLE_VALUES // width:,}, not {largest:,}"
        )
    predictors: list[np.ndarray] = []
    for column, is_labels in zip(columns, are_labels, strict=True):
        if is_labels:
            codes = column.groups().codes[rows]
            labels, sizes = np.unique(codes, return_counts=True)
            predictors += [codes == label for label in np.delete(labels, sizes.argmax())]
        else:
            predictors.append(column.positions()[rows])
    if not predictors:
        raise UserError(f"no predictor varies among the rows of {table.label} that have a target")
    return np.array(predictors, float)


def _cuts(
    spec: SimulationSpec, target: _Target, values: np.ndarray, weights: np.ndarray
) -> dict[float, float]:
    """From base rate to the lowest value that succeeds. Equal values stay on one side of a cut."""
    levels, codes = np.unique(values, return_inverse=True)
    shares = np.cumsum(np.bincount(codes, weights)[::-1])[::-1][1:]
    if len(levels) == 2 and spec.is_changed("base_rates"):
        raise UserError(
            f"{target.name!r} has two outcomes, which fix the base rate at {shares[0]:.3g}; "
            "leave base_rates out"
        )
    cuts: dict[float, float] = {}
    for rate in spec.base_rates:
        nearest = int(np.abs(shares - rate).argmin())
        share, cut = float(shares[nearest]), float(levels[1 + nearest])
        is_met = len(levels) > 2 and abs(share - rate) <= weights.max() / 2 + 1e-12
        if cut not in cuts.values():
            cuts[rate if is_met else round(share, 7)] = cut
    return cuts


def _describe_success(target: _Target, cuts: dict[float, float], *, lower_is_better: bool) -> str:
    if target.meaning:
        return f"Success means that {target.meaning} (base rate {next(iter(cuts)):.3g})."
    sign, side = (-1, "at most") if lower_is_better else (1, "at least")
    each = ", ".join(f"{sign * cut + 0:.6g} (base rate {rate:.3g})" for rate, cut in cuts.items())
    return f"Success means that {target.name} is {side} {each}."


def _groups(table: Table, names: list[str], rows: np.ndarray) -> tuple[np.ndarray, list[Group]]:
    """Codes that run on from one column to the next, and what each stands for."""
    codes, groups = np.empty((len(names), len(rows)), np.int32), []
    for own, name in zip(codes, names, strict=True):
        column = table[name]
        found = column.groups()
        coded, labels = found.codes[rows], found.labels
        if len(labels) > MAX_LABELS:
            if column.kind == "category" or column.problem:
                raise UserError(
                    f"{name!r} has {len(labels):,} labels, and results can be broken down by at "
                    f"most {MAX_LABELS}; use exclude to leave a column out altogether"
                )
            coded, labels = _fifths(coded, labels)
        present, own[:] = np.unique(np.where(coded < 0, len(labels), coded), return_inverse=True)
        shares = np.bincount(own) / len(rows)
        own += len(groups)
        groups += [
            Group(name, [*labels, MISSING][code], share)
            for code, share in zip(present, shares, strict=True)
        ]
    return codes, groups


def _fifths(codes: np.ndarray, labels: list[str]) -> tuple[np.ndarray, list[str]]:
    """Ordered values in five bands of about as many rows each."""
    given = codes[codes >= 0]
    if not len(given):
        return codes, labels
    lows = np.unique(np.quantile(given, np.arange(5) / 5, method="lower"))
    highs = [given[given < low].max() for low in lows[1:]] + [given.max()]
    bands = [f"{labels[low]} to {labels[high]}" for low, high in zip(lows, highs, strict=True)]
    return np.searchsorted(lows, codes, side="right") - 1, bands
