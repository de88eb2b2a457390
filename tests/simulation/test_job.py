"""Whole jobs on generated applicants."""

import shlex
import tomllib
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from muster.shared.specs.parsing import parse_spec, read_job_file
from muster.shared.specs.simulation import SimulationSpec
from muster.workers.kinds.simulation import design, example, payoff
from muster.workers.kinds.simulation.design import FACTORS, Design
from muster.workers.kinds.simulation.measures import DECISIONS, measure
from muster.workers.kinds.simulation.sampling import Generated
from muster.workers.kinds.simulation.splitting import matched_split
from muster.workers.kinds.simulation.trial import Trial
from tests.harness import ROOT

SMALL = {
    "validities": [0.25, 0.75],
    "sample_sizes": [60, 200],
    "splits": [0.5, 0.2],
    "base_rates": [0.25, 0.5],
    "selection_ratios": [0.1, 0.75],
    "hidden": [2, 3],
    "iterations": [500, 2000],
}


@pytest.fixture(scope="module")
def paper(run_job):
    return run_job("simulation", replications=24)


@pytest.fixture
def quick(run_job):
    return partial(run_job, "simulation")


def test_the_default_is_the_papers_design(paper):
    cells = paper["cells"]
    assert len(cells.drop_duplicates(list(FACTORS))) == len(cells) == 1440
    assert ", ".join(cells.columns[:18]) == (
        "form, validity, sample_size, split, base_rate, selection_ratio, hidden, iterations, "
        "replications, hit_rate_ols, hit_rate_network, hit_rate_ceiling, correlation_ols, "
        "correlation_network, difference, difference_se, network_wins, ols_wins"
    )
    assert cells.drop(columns=["taylor_russell", "utility_theory"]).notna().all(axis=None)
    assert "The paper found 62" in paper.summary["headline"][-1]
    assert paper.read("report.html").count(b'<figure class="chart">') == 3


def test_the_papers_findings_hold(paper):
    wins = paper["cells"].groupby(["form", "sample_size"])[["network_wins", "ols_wins"]].sum()
    linear, curve = wins.loc["linear"] / 24, wins.loc["curvilinear"] / 24
    assert linear.sum().sum() < 1
    assert curve["network_wins"][100] < 3 < curve["network_wins"][500] < 56
    assert curve["network_wins"][5000] > 56
    assert curve["ols_wins"].sum() < 0.01 * curve["network_wins"].sum()
    assert wins.equals(paper["replications"].groupby(["form", "sample_size"])[wins.columns].sum())
    assert paper.summary["pays_from"] == {
        "linear": {"ols": None, "best": None},
        "curvilinear": {"ols": 100, "best": None},
    }


def test_large_linear_cells_agree_with_bivariate_normal_theory(paper):
    cells = paper["cells"].query("form == 'linear' and sample_size == 5000 and validity >= .25")
    rate, ratio = cells["base_rate"], cells["selection_ratio"]
    both = np.array(
        [
            stats.multivariate_normal.cdf(stats.norm.ppf([b, s]), cov=[[1, r], [r, 1]])
            for b, s, r in zip(rate, ratio, cells["validity"], strict=True)
        ]
    )
    np.testing.assert_allclose(cells["taylor_russell"], both / ratio, atol=1e-3)
    biserial = cells["validity"] * stats.norm.pdf(stats.norm.ppf(rate)) / np.sqrt(rate * (1 - rate))
    expectations = {
        "hit_rate_ols": 1 - rate - ratio + 2 * both,
        "hit_rate_ceiling": 1 - rate - ratio + 2 * both,
        "success_ratio_ols": cells["taylor_russell"],
        "utility_ols": cells["utility_theory"],
        "correlation_ols": biserial,
    }
    for name, expected in expectations.items():
        gap = cells[name] - expected
        assert (gap.abs() < 4.5 * cells[f"{name}_se"] + 0.001).all(), name
        assert abs(gap.mean()) < 0.003, name


def test_the_curve_reports_the_validity_it_achieved(paper):
    cells = paper["cells"].query("sample_size == 5000").groupby(["form", "validity"]).first()
    assert cells["achieved_validity"]["curvilinear", 0.05] == pytest.approx(0.533, abs=0.01)
    assert cells["predictor_correlation"]["curvilinear", 0.9] == pytest.approx(0, abs=0.03)
    assert cells["achieved_validity"]["linear", 0.05] == pytest.approx(0.05, abs=0.001)


def test_the_decisions_add_up(paper):
    table = paper["decisions"].merge(paper["cells"], on=list(FACTORS)).query("model == 'network'")
    np.testing.assert_allclose(table[list(DECISIONS)].sum(axis=1), table["applicants"])
    accepted = table["correct_acceptances"] + table["erroneous_acceptances"]
    np.testing.assert_allclose(accepted, table["selected"])
    right = table["correct_acceptances"] + table["correct_rejections"]
    np.testing.assert_allclose(right / table["applicants"], table["hit_rate_network"])
    alone = table["network_alone_right"] - table["ols_alone_right"]
    np.testing.assert_allclose(alone / table["applicants"], table["difference"], atol=1e-10)


def test_a_replication_matches_a_plain_recount():
    from sklearn.linear_model import LogisticRegression

    options = {"forms": ["curvilinear"], "splits": [0.6], "base_rates": [0.25], "iterations": [9]}
    spec = parse_spec("simulation", {**options, "sd_y": 1000, "tenure": 2, "cost": 30})
    plan, population = Design(spec, [0.25]), Generated(spec.forms, 0.5, [0.25], is_exact=True)

    def streams(*identity):
        return np.random.default_rng(len(identity))

    trial = Trial(plan, population, 500, streams)
    found = measure(plan, trial, trial.run([0]))
    (draw,) = population.draw(partial(streams, 0), 500)
    parts = matched_split([streams(0, "curvilinear", 0.6, "split")], draw.ranking[None], 0.6)
    success = draw.criterion >= np.sort(draw.criterion)[-125]
    (x, new_x), (y, new_y), (_, criterion) = (
        [each[people[0]] for people in parts]
        for each in (*draw.predictors, success, draw.criterion)
    )
    predictions = {
        "ols": np.polyval(np.polyfit(x, y, 1), new_x),
        "quadratic": np.polyval(np.polyfit(x, y, 2), new_x),
        "logistic": LogisticRegression(C=1e3, tol=1e-9)
        .fit(x[:, None], y)
        .predict_proba(new_x[:, None])[:, 1],
        "ceiling": -np.abs(new_x),
    }
    for model, predicted in predictions.items():
        for level, ratio in enumerate(spec.selection_ratios):
            chosen = stats.rankdata(-predicted) <= round(200 * ratio)
            expected = {
                "hit_rate": (chosen == new_y).mean(),
                "success_ratio": new_y[chosen].mean(),
                "erroneous_rejections": new_y[~chosen].sum(),
                "utility": 2000 * (criterion[chosen].mean() - criterion.mean()) - 30 / ratio,
            }
            for name, value in expected.items():
                assert found[f"{name}_{model}"].ravel()[level] == pytest.approx(value)
        if model != "ceiling":
            correlation = np.corrcoef(predicted, new_y)[0, 1]
            assert found[f"correlation_{model}"].item() == pytest.approx(correlation, abs=1e-6)


def test_replications_replayed_alone_give_the_same_means_and_errors(quick, monkeypatch):
    monkeypatch.setattr(design, "_BATCH_VALUES", 60_000)
    monkeypatch.setattr(design, "_LONGEST_NANOSECONDS", 1e6)
    whole = quick(**SMALL, replications=3, first_replication=36)
    monkeypatch.setattr(design, "_BATCH_VALUES", 10**7)
    alone = [quick(**SMALL, replications=1, first_replication=number) for number in (36, 37, 38)]
    for table, name in [
        ("cells", "correlation_network"),
        ("cells", "difference"),
        ("decisions", "correct_rejections"),
    ]:
        values = [each[table][name] for each in alone]
        np.testing.assert_allclose(whole[table][name], np.mean(values, axis=0), atol=1e-11)
        np.testing.assert_allclose(whole[table][f"{name}_se"], stats.sem(values), atol=1e-11)
    assert alone[0]["cells"]["difference_se"].isna().all()

    # An average's error comes from each replication's average, as its cells are not independent.
    cells = pd.concat([each["cells"].assign(number=n) for n, each in enumerate(alone)])
    strata = ["form", "validity", "sample_size"]
    averages = cells.groupby([*strata, "split", "number"])["hit_rate_network"].mean()
    errors = averages.groupby([*strata, "split"]).sem()
    expected = (errors**2).groupby(["form", "split"]).sum() ** 0.5 / 4
    factors = whole["factors"].query("factor == 'split'").sort_values(["form", "level"])
    np.testing.assert_allclose(factors["hit_rate_network_se"], expected, atol=1e-11)
    expected = averages.groupby(["form", "split"]).mean()
    np.testing.assert_allclose(factors["hit_rate_network"], expected, atol=1e-11)


def test_a_cell_does_not_depend_on_the_others(quick):
    last = {name: levels[-1:] for name, levels in SMALL.items()}
    single = quick(**last, forms=["curvilinear"], replications=1)["cells"]
    among_others = quick(**SMALL, replications=1)["cells"].tail(1).reset_index(drop=True)
    pd.testing.assert_frame_equal(single, among_others, check_exact=True)


def test_the_seed_fixes_every_byte(quick):
    first, again, other = (quick(**SMALL, replications=3, seed=seed) for seed in (1, 1, 2))
    for name in first:
        assert first.read(f"{name}.csv") == again.read(f"{name}.csv")
    assert first.read("cells.csv") != other.read("cells.csv")


def test_exact_validity_makes_the_halves_disagree(quick):
    options = {"forms": ["linear"], "validities": [0.05], "sample_sizes": [100], "splits": [0.5]}
    options |= {"base_rates": [0.5], "selection_ratios": [0.25], "iterations": [1]}
    exact, plain = (
        quick(**options, replications=1500, exact_validity=each) for each in (True, False)
    )
    assert exact["cells"]["hit_rate_ols"].item() < 0.494
    assert plain["cells"]["hit_rate_ols"].item() > 0.498
    assert plain["cells"]["hit_rate_ceiling"].item() == pytest.approx(0.513, abs=0.005)
    assert "flatters" in str(exact.summary["trust"]) and "flatters" not in str(
        plain.summary["trust"]
    )


def test_one_class_and_selecting_nobody_follow_their_rules(quick):
    options = {"validities": [0.9], "sample_sizes": [20], "splits": [0.2], "base_rates": [0.05]}
    options |= {"forms": ["linear"], "selection_ratios": [0.01, 0.99], "iterations": [500]}
    results = quick(**options, replications=400)
    cells = results["cells"]
    assert list(cells["selected"]) == [1, 15]
    assert cells["one_class"][0] == pytest.approx(400 * 0.8, abs=30)
    # The one success is in one sample or the other, so nothing can be both learned and checked.
    assert (cells["correlation_network"] == 0).all() and (cells["difference"] == 0).all()
    assert cells["success_ratio_ols"][0] == pytest.approx(0.05, abs=0.035)
    assert cells.notna().all(axis=None)
    assert "take nobody" in str(results.summary["method"])
    assert "same lottery" in str(results.summary["method"])


def test_the_period_preset_finds_the_curve_less_often(quick, paper):
    options = {"forms": ["curvilinear"], "sample_sizes": [5000], "replications": 4}
    period = quick(**options, preset="period", momentum=0.5).summary
    assert period["training"]["momentum"] == 0.5 and period["training"]["learning_rate"] == 0.9
    modern = paper["replications"].query("form == 'curvilinear' and sample_size == 5000")
    assert 10 < period["network_wins"] < modern["network_wins"].min()


def test_it_pays_from_where_every_larger_size_is_clear_too():
    gains = pd.DataFrame(
        {
            "form": ["a"] * 4 + ["b"] * 4,
            "sample_size": [500, 50, 5000, 100] * 2,
            "best_regression": "ols",
            "clear_of_ols": [each == "y" for each in "yyynyyyy"],
            "clear_of_best": [each == "y" for each in "yynynnyn"],
        }
    )
    found = payoff.pays_from(gains).fillna(0)
    assert found.to_numpy().tolist() == [["a", 500, 0], ["b", 50, 5000]]


def test_the_job_files_run(quick):
    kind, pilot = read_job_file(ROOT / "examples" / "simulation-pilot.toml")
    results = quick(**{**pilot, "sample_sizes": [100], "replications": 2, "hidden": [1, 5]})
    assert kind == "simulation" and len(results["cells"]) == 4 * 2 * 5
    assert b"Network size and training time" in results.read("report.html")
    options = tomllib.loads(example.JOB)
    del options["kind"]
    cells = quick(**options)["cells"].query("form == 'linear' and sample_size == 1000")
    assert cells["success_ratio_ols"].item() == pytest.approx(0.696552, abs=0.012)


def test_the_example_in_the_help_runs(muster):
    muster(*shlex.split(SimulationSpec.__doc__.split("Example: muster")[1]), "--replications", 2)
    assert len(pd.read_csv(muster.folder / "out" / "simulation" / "cells.csv")) == 192
