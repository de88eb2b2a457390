"""The validation study's statistics, against SciPy, statsmodels and simulated selection."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import expit

from muster.shared.table import Groups
from muster.workers.kinds.transmission.cases import Cases
from muster.workers.kinds.transmission.composites import Composites
from muster.workers.kinds.transmission.corrections import (
    Restriction,
    among_applicants,
    validity_table,
)
from muster.workers.kinds.transmission.cuts import cuts_table, expectancy_table
from muster.workers.kinds.transmission.fairness import fairness_table
from muster.workers.kinds.transmission.frontier import on_frontier
from muster.workers.kinds.transmission.proxies import _mann_whitney
from muster.workers.models.selection.audit import ImpactAudit, ScoreEnd
from muster.workers.models.selection.coding import CodedRows, Coding
from muster.workers.models.selection.model import CodedOutcome
from muster.workers.people.impact import attribute_verdict, cut_scores, judged_impact
from muster.workers.stats.exact import fisher_exact

ENDS = ScoreEnd("highest", ""), ScoreEnd("lowest", "_reversed")
AUDIT = ImpactAudit(CodedOutcome("y", "number", [], [], False, is_direction_given=True), 0.5)


def passing(**counts):
    """From each group's (passed, all)."""
    codes = np.repeat(np.arange(len(counts)), [n for _, n in counts.values()])
    passed = np.concatenate([np.arange(n) < hits for hits, n in counts.values()])
    return {"g": Groups(codes, list(counts))}, passed.astype(float)


def test_fishers_test_is_scipys():
    rng = np.random.default_rng(0)
    sizes = [*rng.integers(1, 30, (60, 2)), (10, 10), (40_000, 3000)]
    for one, other in sizes:
        a, b = rng.binomial([one, other], rng.random())
        expected = stats.fisher_exact([[a, one - a], [b, other - b]]).pvalue
        assert fisher_exact(a, one, b, other) == pytest.approx(expected, rel=1e-6)


def test_the_counts_of_ricci_v_destefano():
    table = judged_impact(*passing(White=(41, 68), other=(15, 50))).iloc[1]
    assert table["impact_ratio"] == pytest.approx(0.498, abs=5e-4)
    assert table["p_value"] == pytest.approx(stats.fisher_exact([[41, 27], [15, 35]]).pvalue)
    assert table["verdict"] == "fails"


def test_the_pass_mark_of_ricci_v_destefano(outside):
    exam = pd.read_csv(outside / "ricci.csv")
    race = Groups((exam["Race"] == "White").to_numpy().astype(int), ["other", "White"])
    cases = Cases(exam["Combine"].to_numpy(), exam["Oral"].to_numpy(), False, {"race": race})
    table = cuts_table(cases, [(exam["Combine"] >= 70).mean()], ENDS)
    assert table["selected"].tolist() == [56, 15, 41]
    assert table["impact_ratio"][1] == pytest.approx(0.498, abs=5e-4)


@pytest.mark.parametrize(
    ("counts", "verdict"),
    [
        ({"a": (500, 1000), "b": (400, 1000)}, "passes"),
        ({"a": (350, 500), "b": (280, 500)}, "passes"),  # four fifths, but for the last bit
        ({"a": (500, 1000), "b": (399, 1000)}, "fails"),
        ({"a": (5, 8), "b": (2, 7)}, "too few to say"),
        ({"a": (4, 8), "b": (4, 8)}, "too few to say"),
        ({"a": (50, 100)}, "too few to say"),
        ({"a": (550, 1000), "b": (200, 500), "lucky": (18, 32)}, "fails"),
        ({"a": (500, 1000), "b": (480, 1000), "tiny": (3, 6)}, "passes"),
        ({"a": (500, 1000), "b": (480, 1000), "tiny": (1, 6)}, "too few to say"),
        ({"M": (300, 500), "F": (100, 400), "X": (1, 2)}, "fails"),
    ],
)
def test_verdicts(counts, verdict):
    table = judged_impact(*passing(**counts))
    assert attribute_verdict(table) == verdict
    assert table["n"].min() >= 5


def test_a_ratio_just_under_four_fifths_is_not_shown_as_reaching_them():
    protected, passed = passing(a=(5556, 10_000), b=(4444, 10_000))
    impact = AUDIT.table(protected, passed[:, None])
    assert impact["impact_ratio"][1] == pytest.approx(0.79985, abs=1e-5)
    assert "fail the four-fifths rule for g = b (0.79)" in AUDIT.sentences(impact)[0]
    assert AUDIT.grids(impact)[0].frame["impact ratio"][1] == 0.79


def test_a_person_with_many_rows_counts_once():
    protected, passed = passing(a=(12, 20), b=(8, 20))
    rows = np.append(np.arange(40), [20] * 50)
    repeated = {"g": Groups(protected["g"].codes[rows], ["a", "b"])}
    again = AUDIT.table(repeated, passed[rows, None], rows)
    assert again.equals(AUDIT.table(protected, passed[:, None]))


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_a_cut_takes_its_share_and_all_who_tie(scale):
    scores = scale * np.array([9, 5, 5, 5 + 1e-9, 1, 0, -1, -2, -3, -3])
    cuts = cut_scores(scores, [0.01, 0.1, 0.2, 0.5, 0.9])
    assert [(scores >= cut).sum() for cut in cuts] == [1, 1, 4, 5, 10]
    assert cut_scores(np.full(3, scale), [0.5])[0] <= scale


def sample(*, is_yes_no, shift=0.0, tilt=0.0, n=600):
    rng = np.random.default_rng(1)
    codes = rng.choice(3, n, p=[0.2, 0.5, 0.3])
    x = rng.normal(size=n) - 0.6 * (codes == 0)
    mean = x + (shift + tilt * x) * (codes == 0)
    protected = {"g": Groups(codes, ["a", "b", "c"])}
    if is_yes_no:
        return Cases(expit(x), 1.0 * (rng.random(n) < expit(mean)), True, protected)
    return Cases(x, mean + rng.normal(size=n), False, protected)


def test_cuts_are_counted_and_tested_as_by_hand():
    cases = sample(is_yes_no=False)
    codes, table = cases.protected["g"].codes, cuts_table(cases, [0.1, 0.7], ENDS)
    for end in ENDS:
        for ratio, rows in table.query("column == 'g'").groupby("selection_ratio"):
            passes = end.sign * cases.predicted >= end.sign * rows[f"cut{end.suffix}"].iloc[0]
            assert passes.mean() == pytest.approx(ratio)
            assert rows[f"outcome{end.suffix}"].iloc[0] == cases.actual[passes].mean()
            counts = pd.crosstab(codes, ~passes).to_numpy()
            rates = counts[:, 0] / counts.sum(axis=1)
            lead = rates.argmax()
            p = [stats.fisher_exact(counts[[each, lead]]).pvalue for each in range(3)]
            assert rows[f"selected{end.suffix}"].tolist() == counts[:, 0].tolist()
            assert rows[f"impact_ratio{end.suffix}"].tolist() == pytest.approx(rates / rates[lead])
            assert rows[f"p_value{end.suffix}"].fillna(1).tolist() == pytest.approx(p)


def test_the_expectancy_table_has_fifths_and_no_band_of_under_five():
    cases = sample(is_yes_no=True)
    fifths = pd.Series(cases.actual).groupby(pd.qcut(-cases.predicted, 5, labels=False)).mean()
    assert expectancy_table(cases)["actual"].tolist() == pytest.approx(fifths.tolist())
    few = Cases(np.arange(13.0), np.arange(13.0), False, {})
    assert expectancy_table(few)["n"].tolist() == [5, 8]
    assert np.isnan(cuts_table(few, [0.2, 0.8], ENDS)["outcome"]).all()


@pytest.mark.parametrize("is_yes_no", [False, True])
@pytest.mark.parametrize(("shift", "tilt"), [(0, 0), (-1, 0), (0, -0.9)])
def test_differential_prediction_is_statsmodels(is_yes_no, shift, tilt):
    cases = sample(is_yes_no=is_yes_no, shift=shift, tilt=tilt)
    row, codes = fairness_table(cases).iloc[0], cases.protected["g"].codes
    x, y, member = cases.linear[codes < 2], cases.actual[codes < 2], codes[codes < 2] == 0
    terms = np.column_stack([np.ones(len(x)), x, member, x * member])
    for name, last in (("intercept_p", 2), ("slope_p", 3)):
        if is_yes_no:
            without = sm.GLM(y, terms[:, :last], sm.families.Binomial()).fit()
            expected = np.ravel(without.score_test(exog_extra=terms[:, [last]])[1])[0]
        else:
            expected = sm.OLS(y, terms[:, : last + 1]).fit().pvalues[-1]
        assert row[name] == pytest.approx(expected, rel=1e-4)
    assert (row["slope_p"] < 0.05) == bool(tilt)
    assert not shift or (row["intercept_p"] < 0.05 and row["gap"] < 0)
    own, other = cases.predicted[codes == 0], cases.predicted[codes == 1]
    t = stats.ttest_ind(own, other).statistic
    assert row["d"] == pytest.approx(t * np.sqrt(1 / len(own) + 1 / len(other)))


def test_a_group_with_one_outcome_or_one_score_is_still_tested():
    cases = sample(is_yes_no=True)
    own = cases.protected["g"].codes == 0
    none_pass = Cases(cases.predicted, np.where(own, 0, cases.actual), True, cases.protected)
    assert fairness_table(none_pass)["intercept_p"][0] < 1e-6
    flat = Cases(np.where(own, 0.5, cases.predicted), cases.actual, True, cases.protected)
    assert fairness_table(flat).loc[0, ["intercept_p", "slope_p"]].isna().tolist() == [False, True]


@pytest.mark.parametrize("is_yes_no", [False, True])
@pytest.mark.parametrize("is_direct", [True, False])
def test_corrections_recover_the_validity_before_selection(is_yes_no, is_direct):
    rng = np.random.default_rng(0)
    matrix = [[1, 0.5, 0.6], [0.5, 1, 0.45], [0.6, 0.45, 1]]
    x, y, z = rng.multivariate_normal([0, 0, 0], matrix, 100_000).T
    basis = x if is_direct else z
    hired = basis > 0.5
    if is_yes_no:
        predicted, y = expit(x + 1), 1.0 * (y > -0.6)
        seen, reliability, basis = y, 1.0, x + 1 if is_direct else z
    else:
        predicted, seen = x, y + rng.normal(0, 0.7, len(y))
        reliability = y[hired].var() / seen[hired].var()
    cases = Cases(predicted[hired], seen[hired], is_yes_no, {})
    truth = np.corrcoef(predicted, y)[0, 1]
    assert np.corrcoef(cases.predicted, cases.actual)[0, 1] < truth - 0.08
    restriction = Restriction(cases, basis[hired], basis, is_direct)
    assert among_applicants(restriction, reliability, rng) == pytest.approx(truth, abs=0.025)


def test_the_table_of_corrections_has_thorndikes_figure():
    cases, rng = sample(is_yes_no=False), np.random.default_rng(0)
    restriction = Restriction(cases, cases.predicted, 1.5 * cases.predicted, True)
    table = validity_table(cases, 0.81, restriction, rng)
    r = np.corrcoef(cases.predicted, cases.actual)[0, 1] / np.array([1, 0.9])
    expected = [*r, *(1.5 * r / np.sqrt(1 - r**2 + (1.5 * r) ** 2))]
    assert table["validity"].tolist() == pytest.approx(expected)
    assert ((table["low"] < table["validity"]) & (table["validity"] < table["high"])).all()


def test_the_frontier_keeps_ties_and_drops_what_is_bettered():
    scores, ratios = np.array([[0.5, 0.5, 0.4, 0.4, 0.3], [0.6, 0.6, 0.8, 0.7, 0.8]])
    assert on_frontier(scores, ratios).tolist() == [True, True, True, False, False]


def test_a_proxys_auroc_and_p_are_mann_and_whitneys():
    counts = np.array([[30, 20, 10], [5, 9, 8]])
    others, members = (np.repeat(range(3), each) for each in counts)
    test = stats.mannwhitneyu(members, others, alternative="greater", use_continuity=False)
    expected = test.statistic / (60 * 22), test.pvalue
    assert _mann_whitney(np.arange(3), counts) == pytest.approx(expected)


def test_dropping_or_adding_a_feature_is_the_same_as_fitting_again():
    rng = np.random.default_rng(0)
    values, group = rng.normal(size=(300, 4)), rng.integers(2, size=300)
    values[:, 0] += group
    codes, outcome = (values > 0).astype(np.uint8), values.sum(axis=1) + rng.normal(size=300)
    rows = CodedRows(codes, values, group, outcome[:, None], np.arange(300))
    codings = [Coding(str(each), ["low", "high"], False, [0.0]) for each in range(4)]
    composites = Composites(codings, rows, range(4), [[1, 2]], [Groups(group, ["a", "b"])])
    _, without, added = composites.neighbours([0, 1, 2], [3])
    for form in (*without.values(), *added.values(), composites.neighbours([0, 1], [2])[2][2]):
        again = composites.neighbours(form.features)[0]
        assert (form.validity, form.gap) == pytest.approx((again.validity, again.gap))
    assert composites.narrowed([0, 1, 2, 3])[0].features == (1, 2, 3)
