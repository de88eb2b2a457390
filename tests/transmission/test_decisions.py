"""What `predict` decides for each applicant."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import fisher_exact, percentileofscore

from muster.shared.errors import UserError
from muster.workers.models.selection.coding import Coding


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"test": rng.normal(50, 10, 1000).round(1), "grade": rng.integers(1, 6, 1000)}
    )
    risk = (50 - frame["test"]) / 6 - frame["grade"] / 5
    frame["attrition"] = rng.random(1000) < expit(risk)
    # The sexes are alike at the middle, but more men are at the top.
    is_man = rng.random(1000) < np.where(abs(frame["test"] - 50) > 10, 0.75, 0.4)
    return frame.assign(sex=np.where(is_man, "M", "F"), age=rng.integers(20, 30, 1000))


@pytest.fixture(scope="module")
def model(run_job, frame, tmp_path_factory):
    results = run_job("transmission", frame, target="attrition", model="key", permutations=0)
    return results.save(tmp_path_factory.mktemp("model")).parent


@pytest.fixture(scope="module")
def predict(run_job, model):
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


def test_the_audit_of_a_cut_is_of_those_who_passed_it(run_job, model, frame):
    people = frame.assign(test=frame["test"].mask(frame.index < 30))
    results = run_job("predict", people, model=model, cut=0.08, lower_is_better=True)
    passes = results["forecast"]["passes"].dropna().astype(bool)
    counts = pd.crosstab(people["sex"], passes)
    rates = counts[True] / counts.sum(axis=1)
    impact = results["impact"].query("column == 'sex'").set_index("group")
    assert impact["n"].sum() == len(passes) == 970
    assert impact["selection_rate"].to_dict() == pytest.approx(rates.to_dict())
    assert impact.loc["F", "p_value"] == pytest.approx(fisher_exact(counts).pvalue)
    headline = " ".join(results.summary["headline"])
    assert "below the cut of 0.08 would fail the four-fifths rule for sex = F" in headline
    assert "nothing to compare, for age (under 40)" in headline and "too few" not in headline


def test_a_reason_gives_the_applicants_own_number(predict):
    forecast = predict(pd.DataFrame({"test": [83.5, 19], "grade": [3, 3]}))
    assert forecast["reasons_against"][0].startswith("test = 83.5")
    assert forecast["reasons"][1].startswith("test = 19")


def test_labels_match_whatever_parts_their_words_unless_that_has_a_meaning():
    known = ["inner-city", "level 1", "a-", "1-2", "re-sign", "resign"]
    coding = Coding("site", known, False, states={label: at for at, label in enumerate(known)})
    labels = ["Inner City", "inner_city", "level1", "a", "12", "level -1", "re sign", "resign"]
    assert coding.match(labels) == [0, 0, 1, None, None, None, None, 5]


def test_whoever_answered_nothing_has_no_score_and_moves_no_one(run_job, model, predict, frame):
    people = frame.head(40).assign(name="A")
    empty = pd.DataFrame({"name": ["B"], "sex": ["F"], "age": [25]})
    both = pd.concat([people, empty], ignore_index=True)
    alone, beside = (
        run_job("predict", each, model=model, percentile_among="file") for each in (people, both)
    )
    last = beside["forecast"].iloc[-1]
    assert last[["prediction", "percentile", "points", "reasons"]].isna().all() and last["withheld"]
    assert (
        beside["forecast"]["percentile"][:-1].tolist() == alone["forecast"]["percentile"].tolist()
    )
    pd.testing.assert_frame_equal(beside["impact"], alone["impact"])
    assert predict(both.tail(1))["prediction"].isna().all()
    assert predict(both.tail(1), max_missing=1)["prediction"].notna().all()


def test_a_carried_column_is_as_written(predict):
    written = {"name": ["cornhill", "Cornhill", "Cornhill."], "phone": ["+4411", "1.10", "N/A"]}
    people = pd.DataFrame({"test": 50, "grade": 3, **written})
    assert predict(people, carry=list(written))[list(written)].to_dict("list") == written
