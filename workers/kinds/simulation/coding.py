"""The user's columns as numbers: what predicts, and which groups there are."""

import numpy as np

from ....shared.errors import UserError
from ....shared.table import Column, Groups, Table
from ...people.findings import Finding, Role
from ...people.groups import merge_small
from ...stats.arrays import unit_scaled

MAX_LABELS = 50  # of a predictor, or of a column that results are broken down by
MAX_PREDICTORS = 500
MAX_SAMPLE_VALUES = 2_000_000


def cannot_predict(column: Column) -> Finding | None:
    if not column.problem and column.kind in ("date", "period"):
        return Finding(Role.UNUSABLE, "a date, which may be later than the hiring decision")
    if not column.problem and column.kind == "category" and column.distinct > MAX_LABELS:
        return Finding(Role.UNUSABLE, "over {most} labels", {"most": MAX_LABELS})
    return None


def code_predictors(
    table: Table, features: list[str], rows: np.ndarray, largest: int
) -> np.ndarray:
    """Numbers as they are; labels as 0/1 columns, for all but the commonest. Blank is a label."""
    if not features:
        raise UserError(
            f"{table.label} has no column left to predict from; see `features`, `include`"
        )
    columns = [table[name] for name in features]
    are_labels = [column.kind == "category" or column.distinct == 1 for column in columns]
    width = sum(
        column.distinct - 1 + column.missing.any() if is_labels else 1
        for column, is_labels in zip(columns, are_labels, strict=True)
    )
    if width > MAX_PREDICTORS:
        raise UserError(
            f"the columns make {width:,} predictors, counting each label, and the limit is "
            f"{MAX_PREDICTORS}; choose some with `features`"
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
            predictors.append(unit_scaled(column.positions()[rows]))
    if not predictors:
        raise UserError(f"no predictor varies among the rows of {table.label} that have a target")
    return np.array(predictors, float)


def code_groups(name: str, groups: Groups, people: np.ndarray) -> Groups:
    """The column's groups, with those of under five people pooled."""
    merged = merge_small(groups, people)
    if len(merged.labels) > MAX_LABELS:
        raise UserError(
            f"{name!r} has {len(merged.labels):,} groups, and results can be broken down "
            f"by at most {MAX_LABELS}; use `exclude` to leave a column out altogether"
        )
    return merged
