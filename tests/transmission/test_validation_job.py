"""The validation study in whole jobs."""

import numpy as np
import pandas as pd
import pytest

from muster.shared.errors import UserError

QUICK = {"permutations": 0, "order": 1, "max_order": 1, "holdout": 0.5}


def applicants(n):
    """`errors` falls with skill. `district` tells a little of skill, and much of race."""
    rng = np.random.default_rng(0)
    skill, is_minority = rng.normal(size=n), rng.random(n) < 0.3
    frame = pd.DataFrame({"test": skill + rng.normal(0, 0.6, n)})
    frame["district"] = rng.normal(size=n) - 2 * is_minority
    frame["race"] = np.where(is_minority, "Black", "White")
    frame["sex"] = rng.choice(["F", "M"], n)
    frame["errors"] = 20 - skill - 0.13 * frame["district"] + rng.normal(size=n)
    return frame.round(3).assign(person=np.arange(n) * 7 + 1000)


@pytest.fixture(scope="module")
def study(run_job):
    frame = applicants(3000)
    frame = pd.concat([frame, frame[:300].assign(errors=frame["errors"][:300] + 0.5)])
    options = {"target": "errors", "id": "person", "lower_is_better": True, "sizes": [2]}
    options["selection_ratio"] = 0.2
    return run_job("transmission", frame, **options, **QUICK), frame.reset_index(drop=True)


def test_cuts_and_fairness_are_of_held_out_people_counted_once(study):
    results, frame = study
    held_out = results["holdout"].query("row < 3000").join(frame["race"], on="row")
    for _, row in results["cuts"].query("column == 'race'").iterrows():
        own = held_out.loc[held_out["race"] == row["group"], "prediction"]
        assert (row["n"], row["selected"]) == (len(own), (own <= row["cut"]).sum())
    means = held_out.groupby("race")[["prediction", "actual"]].mean().to_numpy()
    fairness = results["fairness"].query("column == 'race'")
    assert fairness[["predicted", "actual"]].to_numpy() == pytest.approx(means)
    assert results["expectancy"]["n"].sum() == len(held_out)


def test_the_stand_in_is_found_and_a_form_without_it_is_confirmed(study):
    results, _ = study
    found = results["proxies"].query("stands_in")
    assert found[["feature", "column"]].to_numpy().tolist() == [["district", "race"]]
    forms = results["alternatives"]
    chosen = forms.query("confirmed").iloc[0]
    assert (chosen["features"], chosen["on_frontier"]) == ("test", True)
    assert (forms["chosen"] != "").tolist() == forms["confirmed"].tolist()
    assert forms["n"][0] == results["expectancy"]["n"].sum()
    assert forms["impact_low"][0] < forms["impact_ratio"][0] < forms["impact_high"][0]
    assert forms["impact_ratio"][0] < 0.8 < chosen["impact_ratio"]
    headline = " ".join(results.summary["headline"])
    assert "fail the four-fifths rule for race = Black" in headline
    assert "passes for sex" in headline
    assert "without district" in headline
    assert "1607.15B" in results.read("report.html").decode()


@pytest.mark.parametrize("hired_on", [None, "test"])
def test_a_file_of_applicants_gives_back_their_validity(run_job, tmp_path, hired_on):
    everyone = applicants(6000).drop(columns=["district", "sex"])
    hired = everyone[everyone["test"] > 0.4].drop(columns="race")
    pd.concat([everyone, everyone[:500]]).drop(columns="errors").to_csv(
        tmp_path / "all.csv", index=False
    )
    options = {"applicants": tmp_path / "all.csv", "hired_on": hired_on, "id": "person"}
    results = run_job("transmission", hired, target="errors", **options, **QUICK)
    plain, corrected = results["validity"]["validity"]
    truth = -everyone["test"].corr(everyone["errors"])
    assert plain < truth - 0.12
    assert corrected == pytest.approx(truth, abs=0.06)
    assert results["applicant_impact"]["n"].sum() == len(everyone)


@pytest.mark.parametrize(
    ("change", "target", "message"),
    [
        (lambda frame: frame.drop(columns="test"), "errors", "no values of 'test'"),
        (lambda frame: frame.assign(test=frame["test"] + 100), "errors", "same scale"),
        (lambda frame: frame[:10], "errors", "10 applicants"),
        (lambda frame: frame, "team", "team=VALUE"),
    ],
)
def test_applicants_that_cannot_serve_are_refused(run_job, tmp_path, change, target, message):
    frame = applicants(200).assign(team=np.resize(["oak", "elm", "ash"], 200))
    change(frame).to_csv(tmp_path / "all.csv", index=False)
    with pytest.raises(UserError, match=message):
        run_job("transmission", frame, target=target, applicants=tmp_path / "all.csv", **QUICK)
