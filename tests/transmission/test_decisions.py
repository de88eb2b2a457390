"""What `predict` decides for each applicant."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import percentileofscore

from muster.shared.errors import UserError


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"test": rng.normal(50, 10, 1000).round(1), "grade": rng.integers(1, 6, 1000)}
    )
    risk = (50 - frame["test"]) / 6 - frame["grade"] / 5
    return frame.assign(attrition=rng.random(1000) < expit(risk))


@pytest.fixture(scope="module")
def predict(run_job, frame, tmp_path_factory):
    results = run_job("transmission", frame, target="attrition", model="key", permutations=0)
    model = results.save(tmp_path_factory.mktemp("model")).parent
    return lambda people, **options: run_job("predict", people, model=model, **options)["forecast"]


def test_an_applicants_result_owes_nothing_to_the_others(predict, frame):
    options = {"cut": 0.3, "lower_is_better": True}
    whole = predict(frame, **options)
    assert whole["passes"].tolist() == (whole["prediction"] <= 0.3).tolist()
    assert whole["prediction"].tolist() == pytest.approx(expit(whole["points"]).tolist())
    expected = percentileofscore(whole["prediction"], whole["prediction"], kind="mean")
    assert whole["percentile"].tolist() == pytest.approx(expected, abs=0.3)

    best = whole.nsmallest(20, "prediction").reset_index(drop=True)
    apart, columns = predict(frame.loc[best["row"]], **options), ["percentile", "passes", "reasons"]
    pd.testing.assert_frame_equal(apart[columns], best[columns])
    among = predict(frame.loc[best["row"]], percentile_among="file")
    assert among["percentile"].mean() == pytest.approx(50) and among["passes"].isna().all()


def test_blanks_are_marked_and_a_weighty_one_withholds_the_pass(predict):
    people = pd.DataFrame({"test": [None, 70, 70], "grade": [5, None, 5], "name": list("ABC")})
    options = {"cut": 0.5, "lower_is_better": True}
    forecast = predict(people, carry=["name"], **options).set_index("name")
    assert forecast["blanks"].tolist() == [1, 1, 0]
    assert forecast["blank_answers"].fillna("").tolist() == ["test", "grade", ""]
    assert forecast["withheld"].tolist() == [True, False, False]
    assert pd.isna(forecast.loc["A", "passes"]) and forecast.loc[["B", "C"], "passes"].all()
    assert predict(people.head(1), max_missing=1, **options)["passes"].tolist() == [True]


def test_a_cut_needs_its_side_where_less_may_be_better_and_must_be_a_chance(predict, frame):
    with pytest.raises(UserError) as raised:
        predict(frame.head(3), cut=0.3)
    answers = [answer.options for answer in raised.value.questions[0].answers]
    assert answers == [{"lower_is_better": True}, {"lower_is_better": False}]
    with pytest.raises(UserError, match="from 0 to 1"):
        predict(frame.head(3), cut=70, lower_is_better=False)


def test_a_code_for_no_answer_is_asked_about_and_never_scored_as_an_extreme(predict):
    people = pd.DataFrame({"test": [-999, 66], "grade": [3, 3]})
    with pytest.raises(UserError) as raised:
        predict(people)
    (question,) = raised.value.questions
    dropped, kept = (predict(people, **answer.options) for answer in question.answers)
    assert dropped["withheld"].tolist() == [True, False] and not kept["blanks"].any()
    assert dropped["prediction"][0] < kept["prediction"][0]
