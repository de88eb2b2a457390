"""The survival job as a scikit-learn estimator."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from ...shared.errors import UserError
from ...shared.specs.survival import ModelChoice
from ...shared.table import table_from_frame
from ...shared.work import Outline
from ..histories import read_histories
from ..models.files import read_model
from ..models.retention.forecaster import RetentionForecaster
from ..models.retention.hazard_model import rmst_of
from ..stats.concordance import concordance
from .base import JobEstimator, columns_of, duration_and_event


@dataclass(kw_only=True, eq=False, repr=False)
class RetentionModel(JobEstimator):
    """Forecasts how long people stay, as `muster run survival --duration --event` does.

    X has one row a person, and may hold numbers, labels and gaps. y has each person's length of
    service and whether they left, as two columns or as a structured array like scikit-survival's.
    `random_state` is the job's seed, `n_jobs` the cores to use, and the other parameters are the
    job's options.

    Attributes
    ----------
    times_ : how far ahead each horizon is, in the unit of y; the first is the step
    blend_ : the weight of each family of model
    left_out_ : from column name to the reason that it was not modelled
    notes_ : what was decided or dropped, in sentences
    """

    _kind = "survival"
    __module__ = "muster.scheduler"  # the public name, which a pickle then holds

    model: ModelChoice = "auto"
    preset: Literal["muster", "paper"] = "muster"
    horizons: int | None = None
    step: float | None = None
    max_features: int | None = None
    repeats: Literal["stop", "last", "keep"] = "stop"

    def fit(self, X: Any, y: Any) -> Self:
        outcome = duration_and_event(columns_of(y))
        found = self._fit(self._frame(X, reset=True), outcome)
        self._model = found.model
        model = self._saved_model()
        self.times_: np.ndarray = model.step_length * np.arange(1, model.hazards.horizons + 1)
        self.blend_: dict[str, float] = found.figures["blend"]
        return self

    def predict(self, X: Any, *, served: ArrayLike = 0) -> np.ndarray:
        """Restricted mean survival time up to the last horizon, in the unit of y.

        It is the job's `rmst`, which counts whole steps, times the step. Higher is a longer stay,
        the reverse of scikit-survival's risk scores. It runs from hire, or from the service that
        each person has `served` so far.
        """
        return rmst_of(self._stay(X, served)) * self.times_[0]

    def predict_stay(self, X: Any, *, served: ArrayLike = 0) -> np.ndarray:
        """People × horizons: the chance to be there still, each of `times_` after `served`."""
        return self._stay(X, served)

    def score(self, X: Any, y: Any) -> float:
        """Harrell's c of `predict` from hire, by the tie rules of lifelines: 0.5 is chance."""
        check_is_fitted(self, "times_")
        model, outcome = self._saved_model(), duration_and_event(columns_of(y))
        frame = self._with_outcome(self._frame(X, reset=False), outcome)
        table = table_from_frame(
            frame.filter(items=list(self._outcome_names.values())), like=model.reading
        )
        spells = read_histories(table, replace(model.layout, id=None), settled=set()).spells
        found = concordance(spells.time, self.predict(X)[spells.row], spells.exited)
        if found is None:
            raise UserError(
                "no pair of people can be compared: nobody left before another's last day"
            )
        return found.c

    def _stay(self, X: Any, served: Any) -> np.ndarray:
        check_is_fitted(self, "times_")
        frame = self._frame(X, reset=False)
        served = np.asarray(served)
        if served.dtype.kind == "m":  # in days, as the table reader has them
            served = served / np.timedelta64(1, "D")
        if served.dtype.kind not in "iuf" or served.shape not in ((), (len(frame),)):
            raise UserError("served must be one number, or one for every row of X")
        if not (np.isfinite(served) & (served >= 0)).all():
            raise UserError("served cannot be missing, negative or infinite")
        model = self._saved_model()
        table = table_from_frame(frame, like=model.reading)
        staff = model.read_serving(table, np.broadcast_to(served, len(frame)).astype(float))
        with threadpool_limits(1, user_api="blas"):  # as on a worker, so that sums are the same
            return model.predict(staff)

    def _saved_model(self) -> RetentionForecaster:
        assert self._model is not None
        return cast(RetentionForecaster, read_model(self._model))

    def _needs_process(self, stage: Outline, unit: int) -> bool:
        return unit in stage.process_units
