"""The job as far as subsets.csv."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency
from sklearn.metrics import mutual_info_score

from muster.shared.errors import UserError
from muster.shared.specs.parsing import parse_spec
from muster.workers.kinds.transmission import plan, shuffles, sifting
from muster.workers.kinds.transmission import search as searching
from muster.workers.kinds.transmission.kernel import Dataset, cost, shortlist


def noise(rows, features, states=3, classes=3, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.integers(states, size=(rows, features))).add_prefix("q")
    return frame.assign(y=rng.integers(classes, size=rows))


def first(subsets, order):
    return subsets[(subsets["order"] == order) & (subsets["rank"] == 1)].iloc[0]


@pytest.fixture
def search(run_job):
    def search(data, **options):
        options = {"target": "y", "holdout": 0, "permutations": 0, **options}
        return run_job("transmission", data, **options)["subsets"]

    return search


def test_the_papers_xor_table(search):
    xor = pd.DataFrame({"A": [0, 0, 1, 1], "B": [0, 1, 0, 1], "y": [0, 1, 1, 0]})
    subsets = search(xor, holdout=0.2)
    assert subsets["features"].tolist() == ["A", "B", "A + B"]
    assert subsets["transmission"].tolist() == pytest.approx([0, 0, 1])
    assert subsets["percent_entropy"].tolist() == pytest.approx([0, 0, 100])


def test_the_papers_degrees_of_freedom_and_its_rule_of_five(search):
    frame = noise(2048, 5, states=4).assign(y=np.random.default_rng(1).permutation(2048))
    subsets = search(frame, order=3, max_order=3)
    assert subsets.groupby("order")["df"].unique().explode().tolist() == [27, 135, 567]
    assert (subsets["p_value"].isna() == (subsets["order"] == 3)).all()
    assert abs(subsets["synergy"].mean()) < 0.005 < 0.05 < first(subsets, 3)["transmission"]
    assert search(frame, cell_rule=True)["order"].max() == 2


def test_search_and_growth_follow_the_paper_by_brute_force(search):
    frame = noise(300, 8)
    subsets = search(frame, order=2, keep=5, rank_by="transmission")

    def cells(subset):
        return frame.groupby([f"q{each}" for each in subset]).ngroup()

    def bits(subset):
        return mutual_info_score(cells(subset), frame["y"]) / math.log(2)

    best = sorted(itertools.combinations(range(8), 2), key=bits, reverse=True)[:5]
    g, p, df, _ = chi2_contingency(pd.crosstab(cells(best[0]), frame["y"]), lambda_=0)
    assert first(subsets, 2)[["g", "p_value", "df"]].tolist() == pytest.approx([g, p, df])
    for order in (2, 3, 4):
        found = subsets[subsets["order"] == order]
        assert found["features"].tolist() == [" + ".join(f"q{n}" for n in each) for each in best]
        assert found["transmission"].tolist() == pytest.approx(list(map(bits, best)), abs=1e-9)
        grown = {
            max((tuple(sorted({*base, n})) for n in range(8) if n not in base), key=bits)
            for base in best
        }
        best = sorted(grown, key=bits, reverse=True)


def test_many_states_of_noise_do_not_outrank_a_signal(search):
    rng = np.random.default_rng(0)
    frame = noise(400, 1, states=2).assign(town=[f"t{n}" for n in rng.integers(30, size=400)])
    frame["y"] = rng.random(400) < 0.4 + 0.2 * frame["q0"]
    assert first(search(frame), 1)["features"] == "q0"
    assert first(search(frame, rank_by="transmission"), 1)["features"] == "town"


@pytest.mark.parametrize("long_unit", [5000, 10**9])
def test_tables_do_not_depend_on_how_the_work_is_cut(search, monkeypatch, long_unit):
    options = {"order": 2, "keep": 6, "permutations": 19}
    whole = search(noise(150, 7), **options)
    monkeypatch.setattr(plan, "_SHORT_UNIT_STEPS", 5000)
    monkeypatch.setattr(plan, "_MOST_UNITS", 3)
    monkeypatch.setattr(shuffles, "UNIT_STEPS", 5000)
    monkeypatch.setattr(shuffles, "LONG_UNIT_STEPS", long_unit)
    monkeypatch.setattr(plan, "LONG_UNIT_STEPS", long_unit)
    monkeypatch.setattr(shuffles, "_SHUFFLES_A_CUT_SEARCH", 10)
    pd.testing.assert_frame_equal(search(noise(150, 7), **options), whole, check_exact=True)
    assert whole["p_familywise"].between(1 / 20, 1).all()


def test_nor_do_they_when_growth_is_cut(search, monkeypatch):
    whole = search(noise(150, 7), order=2, keep=6)
    monkeypatch.setattr(searching, "growth_cost", lambda *_, **__: 3 * plan.UNIT_STEPS)
    pd.testing.assert_frame_equal(search(noise(150, 7), order=2, keep=6), whole, check_exact=True)
    assert whole["order"].max() == 4


def test_nor_do_they_when_sifting_is_cut(run_job, monkeypatch):
    rng = np.random.default_rng(0)
    frame = noise(600, 24, states=2)
    hidden = frame["q7"] ^ frame["q8"] ^ frame["q9"]
    frame["y"] = 3 * frame["q0"] + 2 * frame["q1"] + hidden + rng.normal(0, 0.7, 600)
    options = {"target": "y", "order": 3, "max_order": 3, "permutations": 0, "sizes": [2, 5]}
    options["cv_repeats"] = 0
    whole = dict(run_job("transmission", frame, **options))
    assert "q7 + q8 + q9" in whole["findings"]["features"].tolist()

    # Shortlists answer every search without some features, or are too short to answer any.
    monkeypatch.setattr(sifting, "_is_long", lambda data, order: order == 3)
    monkeypatch.setattr(plan, "_SHORT_UNIT_STEPS", 5000)
    monkeypatch.setattr(plan, "_MOST_UNITS", 3)
    monkeypatch.setattr(cost, "_SCREEN_SET_UP", 0)
    peeled, view_of = [], sifting.Dataset

    def note(codes, classes):
        peeled.append(codes.shape[1] < 24)
        return view_of(codes, classes)

    monkeypatch.setattr(sifting, "Dataset", note)
    for lucky, is_searched_again in ((1000, False), (1e-9, True)):
        monkeypatch.setattr(shortlist, "_LUCKY", lucky)
        for name, table in dict(run_job("transmission", frame, **options)).items():
            pd.testing.assert_frame_equal(table, whole[name], check_exact=True)
        assert any(peeled) == is_searched_again


def test_a_search_of_many_parts_ends_with_shorter_ones_and_has_each_rank_once():
    frame = noise(1200, 240, states=4, classes=10)
    runs = plan.rank_runs(Dataset(frame.iloc[:, :-1], frame["y"]), 4, 240)
    starts, stops = np.array(sorted(runs)).T
    assert [*starts, math.comb(240, 4)] == [0, *stops]
    lengths = np.diff(runs).ravel()
    assert lengths[-1] == pytest.approx(lengths[0] / 2, abs=1)


def test_default_permutations_stop_at_the_budget_and_say_so(run_job, monkeypatch):
    monkeypatch.setattr(plan, "PERMUTATION_BUDGET", 0)
    options = {"target": "y", "order": 2, "holdout": 0, "keep": 3}
    results = run_job("transmission", noise(100, 5), **options)
    subsets = results["subsets"]
    assert (subsets["p_familywise"].isna() == (subsets["order"] > 1)).all()
    assert any("covers orders up to 1" in note for note in results.summary["notes"])
    asked = run_job("transmission", noise(100, 5), permutations=199, **options)
    assert asked["subsets"]["p_familywise"].notna().all()


def test_the_budget_counts_permutations_and_refuses_the_impossible():
    frame = noise(1667, 160, states=4, classes=10)
    data = Dataset(frame.iloc[:, :-1].to_numpy(), frame["y"].to_numpy())

    def planned(**options):
        return plan.make_plan(
            data, parse_spec("transmission", {"data": "x", "target": "y", **options})
        )

    assert planned() == plan.SearchPlan(order=3, max_order=5, permutations=199, tested_order=5)
    assert planned(permutations=0).order == 4
    assert planned(max_order=2).order == 2
    with pytest.raises(UserError, match="too many to search"):
        planned(order=10)


@pytest.mark.parametrize(
    ("file", "target", "answer", "bits"),
    [
        ("gametes_2way_h04", "target", "P1 + P2", 0.3841),
        ("gametes_3way", "target", "P1 + P2 + P3", 0.2045),
        ("gametes_missing", "Class", "M0P0 + M0P1", 0.367),
        ("parity", "target", "Bit 2 + Bit 3 + Bit 4 + Bit 6 + Bit 8", 0.9999),
        ("monk1", "target", "Head shape + Body shape + Jacket color", 1),
    ],
)
def test_known_answers_come_first(search, outside, file, target, answer, bits):
    order, path = answer.count("+") + 1, outside / f"{file}.csv"
    best = first(search(path, target=target), order)
    assert best["features"] == answer
    assert round(best["transmission"], max(3, len(str(bits)) - 2)) == bits
    default = search(path, target=target, holdout=0.2, sizes=[order], model="key", cv_repeats=0)
    assert first(default, order)["features"] == answer


def test_occams_printed_figures(search, outside):
    best = first(search(outside / "occam_manual_abc.csv", target="C"), 2)
    assert (round(best["g"], 4), best["df"], round(best["p_value"], 4)) == (10.6122, 3, 0.0140)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"y": 1}, {}, "nothing to predict"),
        ({"y": None}, {}, "fewer than 2 rows"),
        ({"y": [f"n{n}" for n in range(100)]}, {}, "none is common"),
        ({"y": pd.date_range("2020-01-01", periods=100)}, {}, "holds dates"),
        ({"q0": 1, "q1": None}, {}, "no column is left"),
        ({}, {"target": "yy"}, "did you mean 'y'"),
        ({}, {"order": 3, "max_order": 2}, "cannot be below `order`"),
        ({}, {"event": "q0"}, "`event` needs a `horizon`"),
        ({}, {"horizon": 9}, "reaches the horizon"),
        ({}, {"holdout": 1}, "`holdout` cannot be 1"),
        ({}, {"holdout": 0.2, "groups": {"a": ["y"]}}, "none of the columns in the group"),
    ],
)
def test_what_cannot_be_searched_is_refused(search, change, options, message):
    with pytest.raises(UserError, match=message):
        search(noise(100, 2).assign(**change), **options)
