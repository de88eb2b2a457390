"""The transmission job as a scikit-learn feature selector."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from ...shared.errors import UserError
from ...shared.work import Outline
from .base import JobEstimator, columns_of, cores_of, duration_and_event

_WORTH_PROCESSES = 16  # units, most of them short; a process takes about a second to start


@dataclass(kw_only=True, eq=False, repr=False)
class TransmissionSelector(SelectorMixin, JobEstimator):
    """Selects the columns that predict y, alone or together, as `muster run transmission` does.

    X may hold numbers, labels and gaps; an array's columns are called x0, x1 and so on. y is a
    number, a yes/no or a label. With `horizon` it is a tenure, alone or with whether each person
    left. `random_state` is the job's seed, `n_jobs` the cores to use, and the other parameters are
    the job's options.

    Attributes
    ----------
    support_ : whether each column is selected
    subsets_, findings_, features_ : the job's subsets.csv, findings.csv and features.csv
    left_out_ : from column name to the reason that it was not searched
    notes_ : what was decided or dropped, in sentences
    """

    _kind = "transmission"
    __module__ = "muster.scheduler"  # the public name, which a pickle then holds

    order: int | None = None
    max_order: int | None = None
    cell_rule: bool = False
    keep: int = 100
    bins: int = 4
    target_bins: int = 10
    rank_by: Literal["standardised", "transmission"] = "standardised"
    permutations: int | None = None
    holdout: float = 0.2
    sizes: int | Sequence[int] | None = None
    horizon: float | None = None
    model: Literal["auto", "network", "key", "boosted"] = "auto"
    cv_repeats: int | None = None

    def fit(self, X: Any, y: Any) -> Self:
        columns = columns_of(y)
        if len(columns) == 1:
            outcome = {"target": columns[0]}
        elif self.horizon is None:
            raise UserError("y must be one column; a length of service and an event need a horizon")
        else:
            outcome = duration_and_event(columns)
            outcome["target"] = outcome.pop("duration")
        tables = self._fit(self._frame(X, reset=True), outcome).tables
        self.subsets_: pd.DataFrame = tables["subsets"]
        self.findings_: pd.DataFrame = tables["findings"]
        self.features_: pd.DataFrame = tables["features"]
        chosen = self.features_.loc[self.features_["selected"], "feature"]
        selected = {self._name_in_x(name) for name in chosen}
        self.support_ = np.array([name in selected for name in self._names])
        return self

    def transform(self, X: Any) -> Any:
        """The selected columns. A DataFrame stays one, so that its labels and dates keep."""
        support = self._get_support_mask()
        if not (isinstance(X, pd.DataFrame) and hasattr(self, "feature_names_in_")):
            return super().transform(X)
        self._check_columns(X, reset=False)
        return X.loc[:, support]

    def _get_support_mask(self) -> Any:
        check_is_fitted(self, "support_")
        return self.support_

    def _needs_process(self, stage: Outline, unit: int) -> bool:
        """The search holds the GIL, so threads gain nothing on it."""
        return stage.size > _WORTH_PROCESSES and cores_of(self.n_jobs) > 1
