"""Whole jobs on the user's own applicants."""

import numpy as np
import pandas as pd
import pytest

from muster.shared.errors import MusterError, UserError

DESIGN = {"splits": [0.5], "selection_ratios": [0.25], "iterations": [5000], "replications": 20}


@pytest.fixture
def simulate(run_job, tmp_path):
    def run(data, **options):
        if isinstance(data, pd.DataFrame):
            data.to_csv(path := tmp_path / "applicants.csv", index=False)
            data = path
        return run_job("simulation", data, **{**DESIGN, "sample_sizes": [200], **options})

    return run


def applicants(count=2000, predictors="ab"):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.normal(size=count) for name in predictors})
    return frame.assign(y=rng.normal(size=count))


def test_the_network_pays_where_only_it_can_see_an_interaction(simulate):
    frame = applicants().eval("y = a * b + y / 2")
    options = {"base_rates": [0.5], "hidden": [6], "iterations": [30_000]}
    results = simulate(frame, target="y", sample_sizes=[8, 1000], **options)
    assert results.summary["pays_from"] == {"applicants": {"ols": 1000, "best": 1000}}
    cell = results["cells"].iloc[-1]
    assert cell["success_ratio_network"] > 0.85 and cell["success_ratio_quadratic"] < 0.6
    assert np.isnan(cell["hit_rate_ceiling"])


def test_with_few_cases_ridge_and_unit_weights_beat_ols(simulate):
    frame = applicants(4000, "abcdefghijkl")
    frame[:] = frame.to_numpy() + np.random.default_rng(1).normal(size=(4000, 1))
    frame["a"] *= -1
    results = simulate(frame, target="y", base_rates=[0.5], sample_sizes=[60])
    cell = results["cells"].iloc[0]
    for model in ("ridge", "unit_weights"):
        assert cell[f"correlation_{model}"] > cell["correlation_ols"] + 0.1
    assert results["gains"]["best_regression"].item() in ("ridge", "unit_weights")


def test_a_correlation_matrix_is_not_taken_for_applicants(simulate):
    matrix = applicants(50, "abcdefghijklmnopqrstuv").corr().reset_index()
    with pytest.raises(UserError, match="--correlations"):
        simulate(matrix, target="y")


def test_normal_applicants_agree_with_taylor_russell(simulate):
    frame = applicants(40_000).eval("y = 0.35 * (0.6 * a + 0.8 * b) + 0.93675 * y")
    frame["a"] *= 1e200
    options = {"base_rates": [0.5], "selection_ratios": [0.2], "sample_sizes": [4000]}
    cell = simulate(frame, target="y", **options)["cells"].iloc[0]
    assert cell["base_rate"] == 0.5
    assert cell["success_ratio_ols"] == pytest.approx(0.696552, abs=0.02)


@pytest.mark.parametrize("person", ["EmployeeID", "player_id", "who", None])
def test_repeated_people_cannot_be_memorised(simulate, person):
    frame = applicants(120, "abcdefghijklmnop")
    if person:
        frame.insert(0, person, [f"p{number}" for number in range(120)])
    frame = pd.concat([frame] * 8)
    given = {"id": person} if person == "who" else {}
    options = {"sample_sizes": [2000], "base_rates": [0.5], "hidden": [12], **given}
    results = simulate(frame, target="y", **options)
    cell = results["cells"].iloc[0]
    assert cell["development_correlation_network"] > 0.9
    assert abs(cell["correlation_network"]) < 0.15
    assert cell["network_alone_right"] + cell["ols_alone_right"] <= 30
    assert "120 people" in str(results.summary["notes"])
    assert "repeat people" in str(results.summary["trust"])


def test_a_target_of_few_values_is_cut_between_them(simulate):
    frame = applicants(1000).assign(y=np.repeat([1, 2, 3, 4], [100, 400, 300, 200]))
    results = simulate(frame, target="y")
    assert list(results["cells"]["base_rate"]) == [0.2, 0.5, 0.9]
    np.testing.assert_allclose(results["cells"]["achieved_base_rate"], [0.2, 0.5, 0.9], atol=0.03)
    lower = simulate(frame, target="y", lower_is_better=True, base_rates=[0.1])
    assert "y is 1 (10% of people)" in lower.summary["notes"][0]


def test_leaving_is_no_success_unless_the_user_says_so(simulate):
    frame = applicants(1000).drop(columns="y").assign(Attrition=["Yes", "No", "No", "No"] * 250)

    def base_rate(**options):
        return simulate(frame, replications=2, **options)["cells"]["base_rate"].item()

    assert base_rate(target="Attrition") == 0.75
    assert base_rate(target="Attrition=Yes") == 0.25
    assert base_rate(target="Attrition", lower_is_better=False) == 0.25


@pytest.mark.parametrize(
    "name",
    [
        *("no_show", "injuries", "handle_time", "complaints_resolved"),
        *("did_not_quit", "sales_turnover", "error_free_rate"),
    ],
)
def test_a_doubtful_name_gets_a_question_that_either_answer_settles(simulate, name):
    frame = applicants(200).rename(columns={"y": name})
    with pytest.raises(UserError) as raised:
        simulate(frame, target=name)
    (question,) = raised.value.questions
    for answer, end in zip(question.answers, ["higher", "lower"], strict=True):
        results = simulate(frame, target=name, replications=1, iterations=[10], **answer.options)
        assert f"{end} is taken as better" in str(results.summary["headline"])


def test_labels_gaps_and_leaks(simulate):
    frame = applicants()
    stays = frame["a"] + frame.pop("y") > -1
    frame = frame.assign(
        status=np.where(stays, "Active", "Gone"),
        reason=np.where(stays, None, "moved"),
        exit_type=np.where(stays & (frame["b"] < 0.5), "none", "voluntary"),
        hired="2020-01-" + pd.Series(np.arange(2000) % 18 + 11).astype(str),
        a=pd.qcut(frame["a"], 4, labels=["low", "fair", "good", "top"]),
        b=frame["b"].where(frame.index % 5 > 0),
    )
    frame.loc[:9, "status"] = None
    results = simulate(frame, target="status=Active", sample_sizes=[1000])
    assert results.summary["features"] == ["a", "b"]
    assert set(results.summary["left_out"]) == {"reason", "exit_type", "hired"}
    assert "10 rows" in str(results.summary["notes"])
    cell = results["cells"].iloc[0]
    assert cell["base_rate"] == pytest.approx(stays[10:].mean())
    assert 0.4 < cell["correlation_ols"] < 0.6


def test_protected_columns_are_audited_and_never_modelled(simulate):
    frame = applicants().assign(sex=["F", "M"] * 1000, site=["<b>x"] * 1990 + [*"abcdefghij"])
    frame["a"] += 0.6745 * (frame["sex"] == "M")
    frame["y"] += 2 * frame["a"]
    options = {"base_rates": [0.5], "sample_sizes": [1000], "by": ["site", "b"]}
    results = simulate(frame, target="y", features=["a", "sex"], **options)
    assert results.summary["features"] == ["a"]
    groups = results["groups"].query("model == 'ols'").set_index(["by", "group"])
    actual = (frame["a"] > frame["a"].quantile(0.75)).groupby(frame["sex"]).mean()
    np.testing.assert_allclose(groups.loc["sex", "selection_rate"], actual, atol=0.015)
    impact = groups.loc["sex", "impact_ratio"]
    np.testing.assert_allclose(impact, actual / actual["M"], atol=0.05)
    assert list(groups.loc["site"].index) == ["<b>x", "(small groups)"]
    assert len(groups.loc["b"]) == 5
    assert "four-fifths" in results.summary["headline"][-2]
    assert b"<b>x" not in results.read("report.html")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda f: f.head(19), {}, "needs at least 20"),
        (lambda f: f.assign(y=1), {}, "does not vary"),
        (lambda f: f.assign(y=None), {}, "does not vary"),
        (lambda f: f.assign(y=[*"abcd"] * 50), {}, "say which value is yes"),
        (lambda f: f.assign(y=f["y"] > 0), {"base_rates": [0.3]}, "leave `base_rates` out"),
        (lambda f: f, {"exclude": ["a", "b"]}, "no column left"),
        (lambda f: f.assign(c=f.y % 1, d=f.a**2, e=f.b**2), {"sample_sizes": [500_000]}, "400,000"),
    ],
)
def test_unusable_files_are_explained(simulate, change, options, message):
    with pytest.raises(MusterError, match=message):
        simulate(change(applicants(200)), target="y", **options)


def test_an_hr_export_loses_the_columns_that_give_it_away(simulate, outside):
    results = simulate(outside / "HRDataset_v14.csv", target="Termd=0", replications=5)
    leaks = {"TermReason", "EmploymentStatus", "EmpStatusID", "LastPerformanceReview_Date"}
    assert leaks <= set(results.summary["left_out"])
    assert results["cells"]["base_rate"].item() == pytest.approx(207 / 311)
    assert results["cells"]["correlation_logistic"].item() < 0.5
