"""From scikit-learn's X, y and parameters to a job's table and spec."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import validate_data

from ...shared.entry_points import FIT
from ...shared.errors import UserError
from ...shared.resources import usable_cores
from ...shared.specs.parsing import parse_spec
from ...shared.table.labels import fold, tidy
from ...shared.work import Outline
from ..kind import FitResults

Names = str | Sequence[str] | None
RandomState = int | np.random.RandomState | None


@dataclass(kw_only=True, eq=False, repr=False)
class JobEstimator(BaseEstimator, ABC):
    """Its parameters, but for `random_state` and `n_jobs`, are options of its kind of job."""

    _kind: ClassVar[str]

    id: str | None = None
    features: Names = None
    exclude: Names = None
    include: Names = None
    protected: Names = None
    categorical: Names = None
    missing_values: Sequence[str | float] | None = None
    missing_codes: Literal["drop", "keep"] | None = None
    multi_select: Names = None
    ignore_units: Names = None
    partial_dates: Names = None
    date_order: Literal["day-first", "month-first"] | None = None
    decimal_mark: Literal["point", "comma"] | None = None
    random_state: RandomState = 0
    n_jobs: int | None = -1
    n_features_in_: int = field(init=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _frame(self, X: Any, *, reset: bool) -> pd.DataFrame:
        """X under the names that `fit` saw. Its index is never a feature."""
        if isinstance(X, pd.DataFrame) and X.size:
            self._check_columns(X, reset=reset)
            frame = X.reset_index(drop=True)
        else:
            rows: Any = np.array(X, object) if isinstance(X, list) else X  # keeps NaN from text
            options: dict[str, Any] = {"dtype": None, "ensure_all_finite": False}
            options["ensure_min_samples"] = 2 if reset else 1
            frame = pd.DataFrame(validate_data(self, rows, reset=reset, **options)).infer_objects()
        return frame.set_axis(self._names, axis=1)

    def _check_columns(self, X: Any, *, reset: bool) -> None:
        validate_data(self, X, reset=reset, skip_check_array=True)

    @property
    def _names(self) -> list[str]:
        numbered = [f"x{place}" for place in range(self.n_features_in_)]
        return list(getattr(self, "feature_names_in_", numbered))

    def _name_in_x(self, read: str) -> str:
        """X's name for a column of the table reader's, which may be one option: `worries: Pay`."""
        names = {tidy(name) or f"column {n}": name for n, name in enumerate(self._names, 1)}
        while read and read not in names:
            read = read.rpartition(": ")[0]
        return names[read]

    def _fit(self, frame: pd.DataFrame, outcome: dict[str, pd.Series]) -> FitResults:
        """Run the job. `outcome` has y's columns, by the options that name them."""
        options = {
            name: value.tolist() if isinstance(value, np.generic | np.ndarray | pd.Index) else value
            for name, value in self.get_params().items()
            if value is not None and name not in ("random_state", "n_jobs")
        }
        self._outcome_names: dict[str, str] = {}
        for option, column in outcome.items():
            name = tidy(column.name) if isinstance(column.name, str) else ""
            name = name or option
            while fold(name) in map(fold, [*frame.columns, *self._outcome_names.values()]):
                name += " (y)"
            self._outcome_names[option] = name
        seed = self.random_state
        seed = seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31)
        options |= {**self._outcome_names, "data": "X", "seed": seed}
        spec = parse_spec(self._kind, options)
        # A job's outcome is never its feature, so neither is one that was left in X.
        own = [column.reset_index(drop=True) for column in outcome.values()]
        copies = [str(name) for name, column in frame.items() if any(map(column.equals, own))]
        spec = spec.model_copy(update={"exclude": [*spec.model_dump()["exclude"], *copies]})
        prepared, found = pkgutil.resolve_name(FIT)(
            spec, self._with_outcome(frame, outcome), cores_of(self.n_jobs), self._needs_process
        )
        self.left_out_ = {self._name_in_x(name): why for name, why in prepared.left_out.items()}
        self.left_out_ |= dict.fromkeys(copies, "gives the outcome away: it is a copy of y")
        self.notes_ = prepared.notes
        return found

    def _with_outcome(self, frame: pd.DataFrame, outcome: dict[str, pd.Series]) -> pd.DataFrame:
        columns = []
        for option, column in outcome.items():
            if len(column) != len(frame):
                raise UserError(f"X has {len(frame):,} rows, but y has {len(column):,}")
            columns.append(column.reset_index(drop=True).rename(self._outcome_names[option]))
        return pd.concat([frame, *columns], axis=1)

    @abstractmethod
    def _needs_process(self, stage: Outline, unit: int) -> bool:
        """Whether a unit of the fit cannot run on a thread of this process."""


def columns_of(y: Any) -> list[pd.Series]:
    """The columns of a vector, a table or a structured array."""
    if y is None:
        raise UserError("this estimator requires y to be passed, but the target y is None")
    if not isinstance(y, pd.Series | pd.DataFrame):
        y = np.array(y, object) if isinstance(y, list) else np.asarray(y)
    if y.ndim not in (1, 2):
        raise UserError(f"y must have a row for each person, not the shape {y.shape}")
    return [column.infer_objects() for _, column in pd.DataFrame(y).items()]


def duration_and_event(columns: list[pd.Series]) -> dict[str, pd.Series]:
    """The event is the second column, unless the first is more plainly a yes or no."""
    if len(columns) != 2:
        raise UserError(
            "y must have two columns or fields, each person's length of service and whether they "
            f"left, and it has {len(columns)}"
        )

    def plainness(column: pd.Series) -> int:
        if pd.api.types.is_timedelta64_dtype(column):
            return 0
        numbers = pd.Series(pd.to_numeric(column.dropna(), errors="coerce"))
        if pd.api.types.is_bool_dtype(numbers) or numbers.isna().all():
            return 2
        return int(numbers.isin([0, 1]).to_numpy().all())

    return dict(zip(("duration", "event"), sorted(columns, key=plainness), strict=True))


def cores_of(n_jobs: int | None) -> int:
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise UserError(f"n_jobs cannot be {n_jobs!r}: give a number of cores, or -1 for all")
    return n_jobs if n_jobs > 0 else max(usable_cores() + 1 + n_jobs, 1)
