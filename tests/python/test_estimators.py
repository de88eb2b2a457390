import pickle
import tempfile

import numpy as np
import pandas as pd
import psutil
import pytest
from lifelines.utils import concordance_index
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from muster.scheduler import JobFailed, RetentionModel, TransmissionSelector, UserError
from muster.shared.specs import spec_class
from tests.python.people import applicants, staff

QUICK = {"order": 2, "max_order": 2, "keep": 5, "permutations": 19}
OUTCOME = ["months", "left"]


def split(frame, outcome):
    return frame.drop(columns=outcome), frame[outcome]


@pytest.mark.parametrize("estimator", [TransmissionSelector(), RetentionModel()], ids=repr)
def test_defaults_are_the_jobs(estimator):
    fields, own = spec_class(estimator._kind).model_fields, estimator.get_params()
    own["seed"] = own.pop("random_state")
    del own["n_jobs"]
    assert {name: value or None for name, value in own.items()} == {
        name: fields[name].default or None for name in own
    }


@pytest.mark.parametrize("options", [{"max_order": 3}, {"holdout": 0, "exclude": "psy_*"}])
def test_the_selector_selects_what_the_job_does(run_job, tmp_path, options):
    frame, options = applicants(), QUICK | options
    frame.to_csv(tmp_path / "data.csv", index=False)
    job = run_job("transmission", tmp_path / "data.csv", target="tenure", seed=3, **options)
    selector = TransmissionSelector(random_state=3, n_jobs=3, **options)
    selector.fit(*split(frame, "tenure"))
    assert set(selector.get_feature_names_out()) == set(job.summary["selected"]) != set()
    for name in ("subsets", "findings", "features"):
        pd.testing.assert_frame_equal(getattr(selector, f"{name}_"), job[name], check_exact=True)
    assert selector.left_out_ == job.summary["left_out"]
    assert {"gender", "weeks_paid"} <= set(selector.left_out_)


def test_a_long_search_gives_the_same_in_other_processes(monkeypatch):
    X, y = split(applicants(), "tenure")
    selector = TransmissionSelector(**QUICK | {"max_order": 4, "holdout": 0, "n_jobs": 2})
    here = selector.fit(X, y).subsets_
    monkeypatch.setattr("muster.workers.estimators.selector._WORTH_PROCESSES", 0)
    pd.testing.assert_frame_equal(selector.fit(X, y).subsets_, here, check_exact=True)
    monkeypatch.setattr("muster.shared.pool.SLOT", "no_such_module")
    with pytest.raises(JobFailed, match="died"):
        selector.fit(X, y)


def test_the_selector_counts_unfinished_tenure_as_the_job_does(run_job):
    options = QUICK | {"horizon": 12, "holdout": 0}
    job = run_job("transmission", staff(), target="months", event="left", **options)
    selector = TransmissionSelector(**options).fit(*split(staff(), OUTCOME))
    pd.testing.assert_frame_equal(selector.subsets_, job["subsets"])
    assert selector.notes_ == job.summary["notes"]


def test_the_selector_feeds_labels_to_a_pipeline_in_a_grid_search():
    X, y = split(applicants().dropna(), "tenure")
    X = X.rename(columns="{} ".format).set_axis(np.arange(len(X))[::-1])
    pipeline = make_pipeline(TransmissionSelector(**QUICK), OneHotEncoder(), Ridge())
    search = GridSearchCV(pipeline, {"transmissionselector__sizes": np.array([1, 3])}, cv=2)
    selector = search.fit(X, y).best_estimator_[0]
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert selector.get_support().sum() == selector.sizes
    assert "gender " in selector.left_out_
    pd.testing.assert_frame_equal(selector.transform(X), X[selector.get_feature_names_out()])


def test_an_array_finds_a_pair_that_has_no_effect_alone():
    X = np.random.default_rng(0).integers(2, size=(300, 6)).astype(float)
    y = np.where((X[:, 1] == X[:, 4]) ^ (np.arange(300) % 8 == 0), "stays", "leaves")
    X[:10, 1] = np.nan
    selector = TransmissionSelector(**QUICK).fit(X, y)
    assert selector.get_feature_names_out().tolist() == ["x1", "x4"]
    np.testing.assert_array_equal(selector.transform(X), X[:, [1, 4]])


@pytest.mark.parametrize("model", ["auto", "network"])
def test_the_model_forecasts_what_the_job_does(run_job, tmp_path, model):
    frame = staff()
    frame.to_csv(tmp_path / "data.csv", index=False)
    options = {"model": model, "step": 6, "horizons": 4}
    job = run_job("survival", tmp_path / "data.csv", duration="months", event="left", **options)
    X, y = split(frame, OUTCOME)
    before = set(psutil.Process().children())
    fitted = RetentionModel(n_jobs=3 if model == "auto" else 1, **options).fit(X, y)
    assert set(psutil.Process().children()) <= before
    forecast = job["forecast"]
    current, served = X.iloc[forecast["row"]], y["months"].iloc[forecast["row"]]
    stay = fitted.predict_stay(current, served=served)
    np.testing.assert_array_equal(stay, forecast.filter(regex=r"^stay_\d"))
    np.testing.assert_array_equal(fitted.predict(current, served=served), 6 * forecast["rmst"])
    assert fitted.times_.tolist() == [6, 12, 18, 24]
    assert fitted.blend_ == job.summary["blend"]
    assert fitted.left_out_ == job.summary["left_out"]
    assert set(fitted.left_out_) == {"gender", "exit_reason"}


@pytest.fixture(scope="module")
def fitted():
    return RetentionModel(model="cox").fit(*split(staff(), OUTCOME))


def test_the_score_is_harrells_c_on_new_people(fitted):
    X, y = split(staff(seed=1), OUTCOME)
    expected = concordance_index(y["months"], fitted.predict(X), y["left"])
    assert fitted.score(X, y) == pytest.approx(expected, abs=1e-12)
    assert expected > 0.68
    assert cross_val_score(RetentionModel(model="cox"), X, y, cv=2).min() > 0.65


@pytest.mark.parametrize(
    "form",
    [
        lambda y: y[["left", "months"]].to_records(index=False),
        lambda y: y.to_numpy(float),
        lambda y: y[["left", "months"]].to_numpy(float).tolist(),
        lambda y: y.assign(left=y["left"].map({True: "Yes", False: "No"})).iloc[:, ::-1],
        lambda y: y.set_axis(y.index[::-1]).set_axis(["team", "Team"], axis=1),
    ],
)
def test_every_form_of_y_gives_the_same_model(fitted, form):
    X, y = split(staff(), OUTCOME)
    again = RetentionModel(model="cox").fit(X, form(y))
    np.testing.assert_array_equal(again.predict(X), fitted.predict(X))
    assert again.score(X, form(y)) == fitted.score(X, y)


def test_an_outcome_left_in_x_is_not_modelled():
    frame = staff().query("left")[["team", "engagement", *OUTCOME]]
    model = RetentionModel(model="cox").fit(frame, frame[OUTCOME])
    assert "copy of y" in model.left_out_["months"]
    np.testing.assert_array_equal(model.predict(frame.assign(months=1.0)), model.predict(frame))


def test_one_person_with_gaps_or_a_new_label_gets_a_forecast(fitted):
    X, _ = split(staff(), OUTCOME)
    X.loc[0, ["team", "engagement"]] = None, np.nan
    X.loc[1, "team"] = "Robotics"
    alone = [fitted.predict(X.iloc[[row]])[0] for row in range(3)]
    np.testing.assert_allclose(alone, fitted.predict(X)[:3], rtol=1e-5)


def test_zero_may_mean_no_answer():
    X, y = split(staff().query("months > 0").dropna(subset="engagement"), OUTCOME)
    coded, blank = (X.assign(engagement=X["engagement"].mask(X.index < 30, v)) for v in (0, np.nan))
    model = RetentionModel(model="cox", missing_values=[0]).fit(coded, y)
    expected = RetentionModel(model="cox").fit(blank, y).predict(blank)
    np.testing.assert_array_equal(model.predict(coded), expected)


def test_no_rows_stay_on_disk_or_in_the_model(tmp_path, monkeypatch):
    for name in ("TMPDIR", "MUSTER_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.chdir(tmp_path)
    X, y = split(staff(2000), OUTCOME)
    X["badge"] = [f"secret{row}" for row in range(len(X))]
    files = psutil.Process().num_fds()
    model = RetentionModel(model="cox", id="badge").fit(X, y)
    saved = pickle.dumps(model)
    np.testing.assert_array_equal(pickle.loads(saved).predict(X), model.predict(X))
    assert b"secret" not in saved and len(saved) < X["engagement"].nbytes
    assert not list(tmp_path.iterdir()) and psutil.Process().num_fds() <= files


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y, _: RetentionModel().fit(X, y["months"]), "two columns"),
        (lambda X, y, _: RetentionModel().fit(X, y[1:]), "300 rows, but y has 299"),
        (lambda X, y, _: RetentionModel().fit(X, y.assign(left=y["months"] + 1)), "'left'"),
        (lambda X, y, _: RetentionModel().fit(X[:20], y[:20]), "at least 30 people"),
        (lambda X, y, _: RetentionModel(model="tree").fit(X, y), "`model` cannot be 'tree'"),
        (lambda X, y, _: RetentionModel(n_jobs=0).fit(X, y), "n_jobs cannot be 0"),
        (lambda X, y, _: RetentionModel(exclude="teem").fit(X, y), "did you mean 'team'"),
        (lambda X, y, _: TransmissionSelector().fit(X, y), "need a horizon"),
        (lambda X, y, fitted: fitted.predict(X, served=[1, 2]), "served must be"),
        (lambda X, y, fitted: fitted.predict(X, served=-1), "negative"),
        (lambda X, y, fitted: fitted.predict(X.assign(engagement="high")), "'engagement'"),
        (lambda X, y, fitted: fitted.score(X, y.assign(left=False)), "no pair"),
    ],
)
def test_a_wrong_call_names_its_fault(fitted, call, message):
    with pytest.raises(UserError, match=message):
        call(*split(staff(), OUTCOME), fitted)
