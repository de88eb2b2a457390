"""Studies planned from a correlation matrix, against closed forms and independent references."""

import tomllib

import numpy as np
import pytest
from scipy import optimize, stats
from sklearn.linear_model import Ridge

from muster.shared.errors import UserError
from muster.shared.specs.parsing import parse_spec
from muster.workers.kinds.simulation import planning, regression
from muster.workers.kinds.simulation.battery_intake import battery_of
from muster.workers.kinds.simulation.matrix_cells import rows_of_text
from muster.workers.kinds.simulation.matrix_layout import read_layout
from muster.workers.kinds.simulation.nearest import Requirement, nearest_possible
from tests.harness import ROOT

NAMES = ["a", "b", "c", "y"]
MATRIX = np.array([[1, 0.3, 0.3, 0.4], [0.3, 1, 0.3, 0.2], [0.3, 0.3, 1, 0.3], [0.4, 0.2, 0.3, 1]])
D = {"a": 1.0, "b": 0.1, "c": 0.4}
GROUPS = {"group_differences": D, "minority_share": 0.2}
RELIABILITIES = {"a": 0.9, "b": 0.7, "c": 0.8, "y": 0.6}
IMPOSSIBLE = np.array(
    [[1, 0.9, 0.9, 0.2], [0.9, 1, -0.3, 0.2], [0.9, -0.3, 1, 0.2], [0.2] * 3 + [1]]
)


def named(matrix):
    return [NAMES, *matrix]


def population(matrix=MATRIX, **options):
    text = matrix if isinstance(matrix, str) else named(matrix)
    spec = parse_spec("simulation", {"correlations": text, "target": "y"} | options)
    return battery_of(read_layout(rows_of_text(spec.correlations), spec), spec).data.battery


@pytest.fixture(scope="module")
def study(run_job):
    return run_job(
        "simulation",
        correlations=named(MATRIX),
        target="y",
        matrix_is="within-groups",
        scores="observed",
        reliabilities={"y": 0.64},
        sample_sizes=[40, 150],
        selection_ratios=[0.3],
        iterations=2000,
        replications=192,
        **GROUPS,
    )


def test_ols_cross_validates_as_brownes_formula_says(study):
    rho = study.summary["multiple_correlation"] ** 2
    for row in study["validity"].query("model == 'ols'").itertuples():
        n, k = row.sample_size, 3
        expected = ((n - k - 3) * rho**2 + rho) / ((n - 2 * k - 2) * rho + k)
        assert row.squared_validity == pytest.approx(expected, abs=3 * row.squared_validity_se)
        assert row.squared_validity_se < 0.003
        assert row.validity_theory == pytest.approx(expected**0.5)


def test_unit_weights_have_the_composites_d_impact_and_utility(study):
    d = sum(D.values()) / np.sqrt(3 + 3 * 2 * 0.3)
    scores = study["validity"].query("model == 'unit_weights'").iloc[0]
    assert scores["d_theory"] == pytest.approx(d)
    assert scores["d"] == pytest.approx(d, abs=0.008)

    def rates(cut):
        return stats.norm.sf([cut + d, cut])

    cut = optimize.brentq(lambda cut: rates(cut) @ [0.2, 0.8] - 0.3, -5, 5)
    row = study["selection"].query("model == 'unit_weights'").iloc[0]
    assert row["impact_ratio"] == pytest.approx(np.divide(*rates(cut)), abs=0.007)
    brogden = scores["operational_validity"] * stats.norm.pdf(stats.norm.isf(0.3)) / 0.3
    assert row["utility"] == pytest.approx(brogden, rel=0.025)
    # The groups' difference adds true variance to the criterion.
    reliability = 1 - 0.36 / (1 + 0.16 * study["population"]["d_second"].iloc[-1] ** 2)
    assert scores["validity"] == pytest.approx(scores["operational_validity"] * reliability**0.5)


def test_the_sample_needed_is_the_same_by_formula_and_by_simulation(study):
    sizes = study["sample_size"].query("goal == 'validity_goal' and subject == 'ols'")
    formula, simulated = sizes["sample_size"]
    assert simulated == pytest.approx(formula, rel=0.25)
    assert formula == study.summary["sample_size_needed"]


@pytest.mark.parametrize(("effect", "tested", "terms"), [(0.25, 4, 4), (0.5, 1, 1), (0.4, 1, 5)])
def test_sizes_for_power_have_it_in_simulated_studies(effect, tested, terms):
    size = planning.size_for_power(effect, tested, terms, 0.8)
    rng = np.random.default_rng(0)
    x = rng.standard_normal((20_000, size, terms + 1))
    x[..., -1] += np.sqrt(effect) * x[..., -2]
    x -= x.mean(axis=1, keepdims=True)
    # The last row of the factor splits the criterion's sum of squares among the terms, in order.
    squares = np.linalg.cholesky(x.transpose(0, 2, 1) @ x)[:, -1] ** 2
    freedom = size - terms - 1
    f = squares[:, -1 - tested : -1].mean(axis=1) / (squares[:, -1] / freedom)
    below, power = (planning.power_of(effect, tested, terms, n) for n in (size - 1, size))
    assert below < 0.8 <= power
    assert np.mean(f > stats.f.isf(0.05, tested, freedom)) == pytest.approx(power, abs=0.008)
    assert planning.size_for_power(0, 1, 1, 0.8) is None


@pytest.mark.parametrize("matrix_is", ["within-groups", "overall"])
def test_applicants_have_what_was_stated(matrix_is):
    differences, interactions = D | {"y": 0.3}, {"a:b": 0.2, "a*a": -0.1}
    options = {"group_differences": differences, "interactions": interactions}
    options |= {"reliabilities": RELIABILITIES, "scores": "observed", "minority_share": 0.3}
    battery = population(matrix_is=matrix_is, **options)
    minority = np.arange(400_000) < 120_000
    draw = battery.draw(np.random.default_rng(0), minority)
    scores = np.vstack([draw.predictors, draw.observed])
    means = np.array([scores[:, ~minority].mean(axis=1), scores[:, minority].mean(axis=1)])
    within = scores - means[minority.astype(int)].T
    stated = scores if matrix_is == "overall" else within
    np.testing.assert_allclose(np.corrcoef(stated), MATRIX, atol=0.006)
    d = (means[0] - means[1]) / within.std(axis=1)
    np.testing.assert_allclose(d, list(differences.values()), atol=0.012)
    np.testing.assert_allclose(scores.std(axis=1), 1, atol=0.005)
    error = (draw.observed - draw.true).var()
    assert 1 - error / stated[-1].var() == pytest.approx(0.6, abs=0.005)
    a, b = scores[:2]
    terms = np.column_stack([a * b, a * a, *scores[:3], minority, ~minority])
    weights = np.linalg.lstsq(terms, draw.observed, rcond=None)[0]
    np.testing.assert_allclose(weights[:2], [0.2, -0.1], atol=0.006)


def test_unreliability_is_counted_once():
    root = np.sqrt(list(RELIABILITIES.values()))
    for scores, factor in (
        ("true", root),
        ("operational", [1, 1, 1, root[3]]),
        ("observed", [1] * 4),
    ):
        corrected = MATRIX / np.outer(factor, factor)
        np.fill_diagonal(corrected, 1)
        battery = population(corrected, reliabilities=RELIABILITIES, scores=scores)
        np.testing.assert_allclose(battery.overall, MATRIX)
        assert battery.criterion_error == pytest.approx(0.4)


def test_a_criterion_of_which_less_is_better_is_turned_round():
    turned = MATRIX * np.outer([1, 1, 1, -1], [1, 1, 1, -1])
    options = GROUPS | {"matrix_is": "overall"}
    battery, same = population(turned, lower_is_better=True, **options), population(**options)
    for name in ("within", "gaps", "unit_weights"):
        np.testing.assert_allclose(getattr(battery, name), getattr(same, name))


def test_what_the_matrix_cannot_say_is_asked_at_once_and_settled(run_job, tmp_path):
    halves = MATRIX + np.triu(np.full((4, 4), 0.1), 1)
    np.savetxt(tmp_path / "m.csv", halves, delimiter=";", header="a;b;c;y", comments="")
    options = {"correlations": tmp_path / "m.csv", "reliabilities": RELIABILITIES, **GROUPS}
    with pytest.raises(UserError) as caught:
        run_job("simulation", **options)
    questions = caught.value.questions
    assert [each.about for each in questions] == ["target", "triangle", "scores", "matrix_is"]
    for question in questions:
        options = question.answers[0].applied_to(options)
    del options["correlations"]
    np.testing.assert_allclose(population(halves, **options).within[0, 1] * 1.16**0.5, 0.3, 0.002)


def test_the_nearest_matrix_is_highams():
    given = np.array([[1.0, 1, 0], [1, 1, 1], [0, 1, 1]])
    nearest = nearest_possible(given, [Requirement(np.arange(3), np.zeros((3, 3)))])

    def matrix(x):
        return np.array([[1, x[0], x[1]], [x[0], 1, x[2]], [x[1], x[2], 1]])

    best = optimize.minimize(
        lambda x: np.square(matrix(x) - given).sum(),
        np.zeros(3),
        constraints={"type": "ineq", "fun": lambda x: np.linalg.eigvalsh(matrix(x))[0]},
    )
    np.testing.assert_allclose(nearest, matrix(best.x), atol=5e-4)


@pytest.mark.parametrize(
    ("matrix", "options", "says"),
    [
        (IMPOSSIBLE, {}, "smallest eigenvalue"),
        (MATRIX, {"reliabilities": {"a": 0.3, "y": 0.3}, "scores": "observed"}, "reliabilities"),
        (
            MATRIX,
            {"group_differences": D | {"a": 3, "b": -3}, "minority_share": 0.5}
            | {"matrix_is": "overall"},
            "groups that differ",
        ),
    ],
)
def test_an_impossible_matrix_is_refused_with_one_that_works(matrix, options, says):
    with pytest.raises(UserError, match=says) as caught:
        population(matrix, **options)
    pasted = population(**options, **tomllib.loads(str(caught.value).partition("job file: ")[2]))
    allowed = population(matrix, nearest_possible=True, **options)
    np.testing.assert_allclose(pasted.within, allowed.within)
    assert pasted.unexplained >= 0


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"target": "z"}, "not in the matrix"),
        ({"group_differences": {"a": 1}, "minority_share": 0.2}, "no d for b and c"),
        ({"group_differences": D}, "need `minority_share`"),
        ({"interactions": {"a:y": 0.1}}, "not a predictor"),
        ({"interactions": {"a:b": 0.9}}, "multiply their weights by 0.953"),
        ({"sample_sizes": [6]}, "at least 7"),
        ({"splits": [0.5]}, "cannot go with `correlations`"),
    ],
)
def test_refusals(options, says):
    with pytest.raises(UserError, match=says):
        population(**options)


def test_a_number_means_the_variable_that_the_table_gives_it():
    battery = population(",1,3,4\n1. a,1\n3. b,.1,1\n4. c,.2,.3,1", target="3")
    assert battery.names == ["a", "c", "b"]


def test_a_protected_variable_is_no_predictor_and_needs_no_correlations():
    battery = population(",Age,a,y\nAge,1\na,,1\ny,.1,.3,1")
    assert battery.names == ["a", "y"]


def test_the_headline_says_what_the_file_has_and_the_study_lacks():
    spec = parse_spec("simulation", {"correlations": "\n", "target": "y"})
    rows = rows_of_text(",d,Age,a,y\nAge,0,1\na,.5,.2,1\ny,,.1,.3,1")
    reading = " ".join(battery_of(read_layout(rows, spec), spec).data.reading)
    assert "protected attribute: Age" in reading
    assert "give `minority_share`" in reading


@pytest.mark.parametrize(("name", "sign"), [("y", -1), ("absences", 1)])
def test_validities_against_the_likely_direction_get_a_question(name, sign):
    text = f",a,b,{name}\na,1\nb,.1,1\n{name},{{0}},{{0}},1"
    assert population(text.format(-0.3 * sign), target=name).overall[-1, 0] == 0.3
    with pytest.raises(UserError, match="for 2 of 2 predictors") as caught:
        population(text.format(0.3 * sign), target=name)
    found = [
        population(text.format(0.3 * sign), target=name, **answer.options).overall[-1, 0]
        for answer in caught.value.questions[0].answers
    ]
    assert found == [0.3 * sign, -0.3 * sign]


def test_ridge_is_scikit_learns_at_the_penalty_of_least_generalised_error():
    rng = np.random.default_rng(0)
    x = stats.zscore(rng.standard_normal((30, 8)))
    y = x[:, 0] + x[:, 1] + 2 * rng.standard_normal(30)

    def error(penalty):
        hat = x @ np.linalg.solve(x.T @ x + penalty * np.eye(8), x.T) + 1 / 30
        return np.square(y - hat @ y).sum() / (30 - np.trace(hat)) ** 2

    fit = Ridge(min(30 * np.geomspace(1e-4, 100, 49), key=error)).fit(x, y)
    found = regression.ridge(x.T[None], y[None, None])[0, 0]
    np.testing.assert_allclose(found, [*fit.coef_, fit.intercept_])


def test_the_example_runs_and_its_interaction_is_found(run_job):
    options = tomllib.loads((ROOT / "examples/simulation-battery.toml").read_text())
    options |= {"replications": 4, "sample_sizes": [3200], "iterations": 2000}
    results = run_job(options.pop("kind"), **options)
    validity = results["validity"].set_index("model")["validity"]
    assert validity["ols"] + 0.005 < validity["moderated"] < validity["ceiling"]


@pytest.mark.parametrize("name", ["CWB", "Counterproductive behaviour", "workplace_deviance"])
def test_a_criterion_that_may_have_been_reversed_gets_a_question(name):
    with pytest.raises(UserError, match="Which end is success"):
        population(f",a,{name}\na,1\n{name},.3,1", target=name)
