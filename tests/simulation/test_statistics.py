"""Regressions, selection, tests, theory and moments, each against an independent reference."""

import itertools

import numpy as np
import pytest
from scipy import integrate, special, stats

from muster.workers.kinds.simulation import network, regression, selection, theory
from muster.workers.kinds.simulation.logistic import LOGISTIC_RIDGE, logistic
from muster.workers.kinds.simulation.moments import Moments


def problem(predictors, cases, strength=1.0):
    rng = np.random.default_rng(predictors)
    x = rng.normal(size=(predictors, cases))
    return x, (strength * x[0] + rng.logistic(size=cases) > 1).astype(float)


@pytest.mark.parametrize(("predictors", "cases"), [(1, 20), (3, 500), (25, 400)])
def test_least_squares_matches_numpy(predictors, cases):
    x, y = problem(predictors, cases)
    samples, outcomes = np.array([x, x**2]), np.array([[y, 1 - y], [y[::-1], y]])
    design = regression.with_intercept(samples)
    fitted = regression.least_squares(design, outcomes)
    expected = [np.linalg.lstsq(a.T, b.T)[0].T for a, b in zip(design, outcomes, strict=True)]
    np.testing.assert_allclose(fitted, expected, atol=1e-7)
    np.testing.assert_allclose(regression.affine(fitted, samples), expected @ design, atol=1e-6)


def test_more_predictors_than_cases_gives_the_minimum_norm_fit():
    x, y = problem(30, 12)
    x[1] = x[0]
    x -= x.mean(axis=1, keepdims=True)
    fitted = regression.least_squares(regression.with_intercept(x[None]), y[None, None])[0, 0]
    np.testing.assert_allclose(fitted, [*np.linalg.pinv(x.T) @ y, y.mean()], atol=1e-5)


@pytest.mark.parametrize(
    ("predictors", "cases", "strength"), [(1, 50, 1), (4, 900, 2), (1, 30, 1e3), (30, 40, 1)]
)
def test_logistic_matches_scikit_learn_even_when_classes_separate(predictors, cases, strength):
    from sklearn.linear_model import LogisticRegression

    x, y = problem(predictors, cases, strength)
    options = {"C": 1 / LOGISTIC_RIDGE, "solver": "newton-cholesky", "tol": 1e-12}
    samples, outcomes = np.array([x, -x]), np.array([[y, 0 * y], [y[::-1], 1 - y]])
    fitted = logistic(regression.with_intercept(samples), outcomes)
    for sample, outcome in [(0, 0), (1, 0), (1, 1)]:
        peer = LogisticRegression(**options).fit(samples[sample].T, outcomes[sample, outcome])
        expected = [*peer.coef_[0], *peer.intercept_]
        np.testing.assert_allclose(fitted[sample, outcome], expected, atol=1e-4)
    assert not fitted[0, 1].any()


def test_sigmoid():
    # One sigmoid node whose weights are 1, under an output that passes it on.
    def sigmoid(x):
        weights = np.array([[[1.0, 0, 1, 0]]])
        return network.log_odds(weights, x[None, None], network.PRESETS["period"])[0, 0]

    x = np.linspace(-50, 50, 2001)
    np.testing.assert_allclose(sigmoid(x), special.expit(x), rtol=1e-11)
    np.testing.assert_allclose(sigmoid(np.array([-1e300, 1e300])), [0, 1], atol=1e-20)


@pytest.mark.parametrize("cases", [101, 3001])
@pytest.mark.parametrize("levels", [1, 3, 4000, 10**9])
def test_ties_go_to_the_earlier_case(levels, cases):
    scores = np.random.default_rng(0).integers(levels, size=(30, cases)).astype(float)
    scores[::3] **= 20  # far from evenly spread
    counts = np.array([1, 25, cases // 2, cases - 1])
    places = np.argsort(np.argsort(-scores, kind="stable"))
    assert (selection.select(scores[None], counts) == (places[:, None] < counts[:, None])).all()


@pytest.mark.parametrize("levels", [3, 10**9])
def test_lines_need_no_sort_of_their_own(levels):
    x = np.random.default_rng(0).integers(levels, size=(2, 1, 101)).astype(float)
    lines, counts = np.array([[[2, 1], [-0.3, 1], [0, 1], [1e-18, 1]]] * 2), np.array([1, 25, 100])
    scores = regression.affine(lines, x)
    cuts = selection.cuts_of_lines(lines, selection.ends_of(x, counts))
    assert (selection.select(scores, counts, cuts) == selection.select(scores, counts)).all()


def test_discordant_cases_are_counted_up_to_the_first_repeat():
    rng = np.random.default_rng(0)
    (ours, theirs), success = rng.random((2, 2, 3, 4, 90)) < 0.4, rng.random((2, 3, 90)) < 0.5
    we, they = ((each == success[:, :, None])[..., :70] for each in (ours, theirs))
    expected = np.stack([(we & ~they).sum(axis=3), (they & ~we).sum(axis=3)], axis=3)
    assert (selection.right_alone(ours, theirs, success, 70) == expected).all()


@pytest.mark.parametrize(
    ("ratio", "applicants", "count"),
    [(0.05, 50, 3), (0.29, 50, 15), (0.25, 41, 10), (0.001, 40, 1), (0.999, 40, 39)],
)
def test_how_many_are_selected(ratio, applicants, count):
    assert selection.selected_count(ratio, applicants) == count


def test_p_values_are_binomial_below_ten_and_mcnemar_from_ten():
    first, second = np.array(list(itertools.product(range(25), repeat=2)), float).T
    for a, b, p_value in zip(first, second, selection.paired_p_values(first, second), strict=True):
        if a + b >= 10:
            expected = stats.chi2.sf(max(abs(a - b) - 1, 0) ** 2 / (a + b), 1)
        else:
            expected = stats.binomtest(int(a), int(a + b)).pvalue if a + b else 1
        assert p_value == pytest.approx(expected, rel=1e-9)


def test_correlation_is_pearsons_and_zero_for_a_constant():
    a, b = np.random.default_rng(0).normal(size=(2, 333))

    def correlation(a, b, **options):
        return selection.correlation(a[None, None], b[None, None], **options).item()

    assert correlation(1e6 + a, a + b) == pytest.approx(np.corrcoef(a, a + b)[0, 1])
    expected = np.corrcoef(special.expit(a), a + b)[0, 1]
    assert correlation(a, a + b, is_log_odds=True) == pytest.approx(expected)
    assert correlation(np.full(333, 0.1), b) == 0
    assert correlation(np.full(333, 0.1), b, is_log_odds=True) == 0


@pytest.mark.parametrize(
    ("base_rate", "ratio", "validity", "published", "digits"),
    [(0.5, 0.2, 0.35, 0.696552, 6), (0.6, 0.1, 0.55, 0.92, 2), (0.05, 0.05, 0.15, 0.09, 2)],
)
def test_published_taylor_russell_values(base_rate, ratio, validity, published, digits):
    assert round(theory.taylor_russell(validity, base_rate, ratio), digits) == published


@pytest.mark.parametrize("validity", [0, 0.3, 0.9, 0.999])
@pytest.mark.parametrize(("base_rate", "ratio"), [(0.05, 0.9), (0.95, 0.05), (0.25, 0.26)])
def test_theory_matches_direct_integration(validity, base_rate, ratio):
    normal, noise = stats.norm, (1 - validity**2) ** 0.5
    cut, start = normal.isf(base_rate), normal.isf(ratio)
    x = np.linspace(start, 9, 40_001)
    both = integrate.simpson(normal.pdf(x) * normal.sf((cut - validity * x) / noise), x=x)
    gain = integrate.simpson(normal.pdf(x) * validity * x, x=x)
    assert theory.taylor_russell(validity, base_rate, ratio) == pytest.approx(both / ratio)
    assert theory.criterion_gain(validity, ratio) == pytest.approx(gain / ratio)


def test_merged_moments_are_those_of_the_whole():
    values = 1e6 + np.random.default_rng(0).normal(size=(50, 4))
    values[:30, 1] = values[1:, 2] = values[:, 3] = np.nan
    merged = Moments.of(values[:1]) + Moments.of(values[1:20]) + Moments.of(values[20:])
    expected = [*np.nanmean(values[:, :3], axis=0), np.nan]
    np.testing.assert_allclose(merged.estimate, expected, rtol=1e-14)
    errors = [stats.sem(values[:, 0]), stats.sem(values[30:, 1]), np.nan, np.nan]
    np.testing.assert_allclose(np.sqrt(merged.error_variance), errors)
