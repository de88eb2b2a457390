"""scikit-learn's own checks of its conventions."""

import numpy as np
import pytest
from sklearn.utils import estimator_checks

from muster.scheduler import RetentionModel, TransmissionSelector
from muster.workers.models.retention.fitting import preparation


class RetentionOfLeavers(RetentionModel):
    """The checks know no survival outcome, so their y stands for finished tenures."""

    def fit(self, X, y):
        return super().fit(X, finished(y))

    def score(self, X, y):
        return super().score(X, finished(y))


def finished(y):
    if y is None:
        return None
    tenure = np.asarray(y).real.astype(float)
    return np.column_stack([tenure - tenure.min(initial=0) + 1, np.ones(len(tenure))])


ESTIMATORS = [
    # In several checks every column settles y, and by default all would be left out as leaks.
    TransmissionSelector(order=1, max_order=1, permutations=19, holdout=0, include="*"),
    RetentionOfLeavers(model="cox"),
]


@pytest.fixture(autouse=True)
def _allow_the_checks_few_rows(monkeypatch):
    """The checks fit on 10 to 21 rows, and a survival job wants 30."""
    monkeypatch.setattr(preparation, "_MIN_PEOPLE", 10)


@pytest.mark.filterwarnings("ignore:No features were selected")
@estimator_checks.parametrize_with_checks(ESTIMATORS)
def test_conventions(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:No features were selected", "ignore:X .* feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
    ],
)
def test_the_selectors_column_names(check):
    check("TransmissionSelector", ESTIMATORS[0])


def test_the_models_column_names():
    estimator_checks.check_dataframe_column_names_consistency("RetentionModel", ESTIMATORS[1])
