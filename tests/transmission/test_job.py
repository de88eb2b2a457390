"""The whole job, and `predict` with its model."""

import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter

from muster.shared.errors import UserError
from muster.workers.kinds.transmission.example import applications

PLANTED = applications(1200, 14, pairs=1, triples=1)
QUICK = {"permutations": 39, "order": 3, "max_order": 4, "keep": 10, "cv_repeats": 1}
ONE_SPLIT = {"permutations": 0, "cv_repeats": 0}
OPTIONS = {
    **QUICK,
    "cv_repeats": None,
    "target": "tenure",
    "by": ["site"],
    "groups": {"biodata": ["bio_*"]},
}


@pytest.fixture(scope="module")
def frame():
    frame, rng = PLANTED.frame.copy(), np.random.default_rng(0)
    # Sex goes with an item that predicts, so the model has an impact without seeing it.
    frame["sex"] = np.where(frame[PLANTED.singles[0]] > 2, "F", "M")
    frame["site"] = rng.choice(["North", "<b>South</b>"], len(frame))
    frame["months"] = frame["tenure"] // 10
    frame["applicant_id"] = [f"0{number}" for number in rng.permutation(len(frame))]
    return frame


@pytest.fixture(scope="module")
def results(run_job, frame):
    return run_job("transmission", frame, selection_ratio=0.2, **OPTIONS)


@pytest.fixture(scope="module")
def model(results, tmp_path_factory):
    return results.save(tmp_path_factory.mktemp("model")).parent


def test_planted_interactions_are_found_and_nothing_else(results):
    findings = results["findings"]
    found = findings[findings["supported"] & (findings["order"] > 1)]
    assert set(found["features"]) == {" + ".join(each) for each in PLANTED.interactions}
    assert (found["synergy"] > 0.05).all()
    selected = results["features"].query("selected")["feature"]
    assert set(selected) >= {name for each in PLANTED.interactions for name in each}
    assert set(results["effects"]["feature"]) >= set(selected)


def test_the_model_beats_its_rivals_by_the_score_of_its_own_predictions(results, frame):
    models, held_out = results["models"].set_index("method"), results["holdout"]
    rivals = ["all", "forward", "backward", "genetic", "elastic_net", "unit_weights", "boosted"]
    rivals += ["group: biodata"]
    assert models.index.tolist() == ["transmission", *rivals]
    assert (models.loc[rivals, "lead_low"] > 0).all()
    assert models.loc[rivals[1:4], "features"].eq(results["features"]["selected"].sum()).all()
    correlation = np.corrcoef(held_out["prediction"], frame["tenure"][held_out["row"]])[0, 1]
    assert models.loc["transmission", "holdout_score"] == pytest.approx(correlation)
    assert correlation > 0.65


def test_nothing_sees_the_held_out_rows_before_scoring(run_job, results, frame):
    rows, changed = results["holdout"]["row"], frame.copy()
    changed.loc[rows, "tenure"] = np.random.default_rng(0).integers(5000, size=len(rows))
    changed.loc[rows[:120], [*PLANTED.singles, *PLANTED.interactions[0]]] = 9
    again = run_job("transmission", changed, missing_codes="keep", **OPTIONS)
    tests = ["gain", "p_gain"]
    assert again["subsets"].drop(columns=tests).equals(results["subsets"].drop(columns=tests))
    assert again.read("features.csv") == results.read("features.csv")
    assert again.read("sizes.csv") == results.read("sizes.csv")
    assert again["holdout"]["prediction"][120:].equals(results["holdout"]["prediction"][120:])


def test_effects_and_groups_are_plain_means(results, frame):
    item = PLANTED.singles[0]
    effects = results["effects"].query("feature == @item")
    assert effects["outcome"].tolist() == pytest.approx(
        frame.groupby(item)["tenure"].mean().tolist()
    )
    by = results["by"].set_index("group")["outcome"].to_dict()
    assert by == pytest.approx(frame.groupby("site")["tenure"].mean().to_dict())


def test_what_is_left_out_is_named_and_impact_is_audited(results):
    assert set(results.summary["left_out"]) == {"sex", "months", "applicant_id"}
    assert results["impact"].set_index("group").loc["M", "high"] < 0.8
    headline = " ".join(results.summary["headline"])
    assert "four-fifths rule for sex = M" in headline
    assert "giving the outcome away: months" in headline
    assert "<b>South" not in results.read("report.html").decode()


def test_predict_gives_the_held_out_predictions_again(run_job, results, model, frame):
    held_out = results["holdout"]
    applicants = frame.loc[held_out["row"], frame.columns[::-1]].drop(columns="tenure")
    scored = run_job("predict", applicants, model=model)
    forecast = scored["forecast"]
    assert forecast["prediction"].tolist() == pytest.approx(held_out["prediction"].tolist(), 1e-5)
    assert forecast["id"].tolist() == applicants["applicant_id"].tolist()
    assert forecast["site"].tolist() == applicants["site"].tolist()
    assert scored["impact"]["n"].sum() == len(applicants)


def test_predict_doubts_a_few_strange_answers_and_refuses_many(run_job, model, frame):
    item = PLANTED.interactions[0][0]
    gaps = run_job("predict", frame.assign(**{item: frame[item][5:]}), model=model)
    assert f"In 5 rows, {item} has no value" in gaps.summary["trust"][-1]
    assert gaps["forecast"]["prediction"].notna().all()
    from_zero = run_job("predict", frame.assign(**{item: frame[item] - 1}), model=model)
    assert f"{item} has values outside" in from_zero.summary["trust"][-1]
    with pytest.raises(UserError, match="mostly values outside"):
        run_job("predict", frame.assign(**{item: frame[item] * 25}), model=model)
    with pytest.raises(UserError, match=item):
        run_job("predict", frame.drop(columns=item), model=model)


def test_unfinished_tenure_is_not_taken_for_leaving(run_job, tmp_path):
    rng = np.random.default_rng(0)
    item = rng.integers(2, size=3000)
    stay, watched = rng.exponential(100 + 150 * item), rng.uniform(0, 300, 3000)
    frame = pd.DataFrame({"item": item, "days": np.minimum(stay, watched), "left": stay < watched})
    results = run_job("transmission", frame, target="days", event="left", horizon=150, **ONE_SPLIT)
    held_out = results["holdout"].join(frame, on="row")
    assert held_out["unfinished"].equals(~held_out["left"] & (held_out["days"] < 150))
    curves = [KaplanMeierFitter().fit(own["days"], own["left"]) for _, own in frame.groupby("item")]
    reached = [curve.predict(150) for curve in curves]
    assert results["effects"]["outcome"].tolist() == pytest.approx(reached, abs=0.02)
    forecast = run_job("predict", frame, model=results.save(tmp_path).parent)["forecast"]
    assert forecast["row"].tolist() == np.flatnonzero(~frame["left"]).tolist()
    assert sorted(set(forecast["prediction"].round(4))) == pytest.approx(reached, abs=0.04)


def test_a_target_of_labels_gets_a_chance_for_each(run_job):
    rng = np.random.default_rng(0)
    a, b = rng.integers(3, size=(2, 400))
    fate = np.array(["fired", "quit", "stayed"])[np.where(rng.random(400) < 0.9, (a + b) % 3, 0)]
    frame = pd.DataFrame({"a": a, "b": b, "fate": fate})
    results = run_job("transmission", frame, target="fate", cv_repeats=0)
    held_out = results["holdout"]
    assert (held_out["prediction"] == held_out["actual"]).mean() > 0.85
    assert held_out.filter(like="chance_").sum(axis=1).tolist() == pytest.approx([1] * 80)


def test_the_audit_takes_those_least_likely_to_leave(run_job):
    rng = np.random.default_rng(0)
    commute = rng.normal(size=400)
    frame = pd.DataFrame(
        {"commute": commute, "Age": np.where(commute > 0, 45, 20) + np.arange(400) % 9}
    )
    frame["Status"] = np.where(commute + rng.normal(size=400) > 1, "Left", "Active")
    impact = run_job("transmission", frame, target="Status", protected=["Age"], **ONE_SPLIT)[
        "impact"
    ]
    assert impact.set_index("group").loc["40 or over", "impact_ratio"] < 0.2


def scored_by_sex(name, rows=200):
    """Women have the lower scores and outcomes."""
    rng = np.random.default_rng(0)
    item = rng.integers(2, size=rows)
    outcome = item + rng.normal(size=rows)
    return pd.DataFrame({"item": item, "sex": np.where(item, "M", "F"), name: outcome})


@pytest.mark.parametrize("name", ["complaints_resolved", "handle_time"])
def test_the_audit_gives_both_ends_whatever_the_name(run_job, name):
    results = run_job("transmission", scored_by_sex(name), target=name, **ONE_SPLIT)
    women = results["impact"].set_index("group").loc["F"]
    assert women["impact_ratio" if women["end"] == "highest" else "impact_ratio_reversed"] < 0.2
    headline = " ".join(results.summary["headline"])
    assert f"highest predicted {name} would fail the four-fifths rule for sex = F" in headline
    assert f"lowest predicted {name} would fail the four-fifths rule for sex = M" in headline
    assert "best" not in headline


def test_the_users_end_and_protected_features_reach_predict(run_job, tmp_path):
    frame = scored_by_sex("y").drop(columns="item")
    frame = frame.assign(black=np.arange(200) % 3 == 0, asian=np.arange(200) % 3 == 1)
    options = {"include": ["sex"], "lower_is_better": True, **ONE_SPLIT}
    trained = run_job("transmission", frame, target="y", **options)
    for results in (trained, run_job("predict", frame, model=trained.save(tmp_path).parent)):
        headline = " ".join(results.summary["headline"])
        assert "sex is protected, but is used" in headline
        assert "lowest predicted y" in headline and "highest" not in headline
        impact = results["impact"].set_index(["column", "group"])["impact_ratio"]
        assert impact["sex", "M"] < 0.2
        assert set(impact["race"].index) == {"black", "asian", "(none of these)"}


def test_a_target_of_labels_is_audited_by_the_chance_of_each(run_job):
    frame = scored_by_sex("band")
    frame["band"] = np.array(["oak", "elm", "ash"])[np.digitize(frame["band"], [0, 1])]
    impact = run_job("transmission", frame, target="band", **ONE_SPLIT)["impact"]
    ratios = impact.set_index(["class", "group"])["impact_ratio"]
    assert ratios["ash", "F"] < 0.2 and ratios["oak", "M"] < 0.2


@pytest.mark.parametrize("id_name", ["Matrikel", "employee_id", None])
def test_repeated_people_do_not_make_noise_look_valid(run_job, id_name):
    rng = np.random.default_rng(0)
    who = rng.permutation(np.repeat(np.arange(150), rng.integers(2, 6, 150)))
    frame = pd.DataFrame(rng.integers(1, 6, (150, 7))[who]).add_prefix("q")
    frame["shift"] = rng.integers(3, size=len(who))
    frame["rating"] = rng.normal(size=150)[who] + rng.normal(0, 0.3, len(who))
    if id_name:
        frame[id_name] = 5000 + 7 * who
    results = run_job(
        "transmission", frame, target="rating", sizes=[4], **QUICK | {"cv_repeats": 0}
    )
    own, held_out = results["models"].iloc[0], results["holdout"]["row"]
    assert not set(who[held_out]) & set(np.delete(who, held_out))
    assert own["low"] < 0 < own["high"] and own["high"] - own["low"] > 0.5
    assert not results["findings"]["supported"].any()


def test_an_hr_export_loses_the_columns_that_give_it_away(run_job, outside):
    options = {"target": "Termd", "order": 1, "holdout": 0, "permutations": 0}
    left_out = run_job("transmission", outside / "HRDataset_v14.csv", **options).summary["left_out"]
    leaks = {"TermReason", "EmploymentStatus", "EmpStatusID", "LastPerformanceReview_Date"}
    assert leaks | {"DateofTermination"} <= set(left_out)


def test_predict_says_why_a_folder_has_no_model(run_job, frame, tmp_path):
    with pytest.raises(UserError, match="not a job's results folder"):
        run_job("predict", frame, model=tmp_path)
    searched = run_job("transmission", frame.head(50), target="tenure", holdout=0, order=1)
    with pytest.raises(UserError, match=r"saved no model.*holdout of 0"):
        run_job("predict", frame, model=searched.save(tmp_path).parent)


def test_a_target_value_that_swamps_the_rest_is_named(run_job, results, frame):
    assert "One value" not in str(results.summary["trust"])
    coded = frame.head(200).assign(tenure=frame["tenure"].where(frame.index != 5, 99999))
    trust = run_job("transmission", coded, target="tenure", order=1, holdout=0).summary["trust"]
    assert "One value, in row" in str(trust) and "99,999" not in str(trust)


def test_on_noise_the_report_says_that_nothing_survives(run_job, frame):
    shuffled = PLANTED.frame.assign(tenure=frame["tenure"].to_numpy()[::-1]).head(300)
    headline = run_job("transmission", shuffled, target="tenure", **QUICK).summary["headline"]
    assert headline[0].startswith("No column clearly predicts tenure")
    assert "cannot be told from chance" in headline[1]
    assert headline[2].startswith("Nothing survives")


def test_the_command_gives_the_same_bytes_as_one_process(muster, run_job, frame):
    frame.head(300).to_csv(path := muster.folder / "data.csv", index=False)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in QUICK.items()]
    muster("run", "transmission", path, "--target", "tenure", *flags, "--out", "out")
    results = run_job("transmission", path, target="tenure", **QUICK)
    for name in results.summary["files"]:
        assert (muster.folder / "out" / name).read_bytes() == results.read(name), name


def test_a_target_with_no_noise_selects_only_its_own_features(run_job):
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (400, 6)), columns=list("abcdef"))
    frame["y"] = frame["a"] ^ frame["b"]
    features = run_job("transmission", frame, target="y", **ONE_SPLIT)["features"]
    assert set(features.loc[features["selected"], "feature"]) == {"a", "b"}


def test_the_top_of_the_report_has_no_term_of_statistics(results):
    top = " ".join(results.summary["answer"] + results.summary["trust"]).lower()
    terms = "feature subset interaction shuffle held-out auroc slope binning variance order"
    assert not [term for term in terms.split() if term in top]
    assert "shuffles" in " ".join(results.summary["method"])
