"""Money: it adds up, and doing worse never earns more of it."""

import math

import numpy as np
import pandas as pd
import pytest

from muster.workers.kinds.contribution.payouts import apportion, attainment
from muster.workers.runtime import archive
from tests.contribution.histories import as_table, planted


@pytest.fixture(autouse=True)
def _no_page(monkeypatch):
    """Drawing the report is most of a small job's time, and other tests read it."""
    monkeypatch.setattr(archive, "render", lambda *_: "")


def cent_by_cent(cents, claims):
    given = [0] * len(claims)
    for _ in range(cents):
        given[max(range(len(claims)), key=lambda i: claims[i] / (2 * given[i] + 1))] += 1
    return given


def test_rounding_is_sainte_lague_and_monotone_in_claim_and_pool():
    rng = np.random.default_rng(0)
    for _ in range(300):
        claims = [1, *rng.integers(0, 12, rng.integers(0, 7)).tolist()]
        cents = int(rng.integers(1, 80))
        given = apportion(cents, claims)
        assert given == cent_by_cent(cents, claims)
        assert np.less_equal(apportion(cents - 1, claims), given).all()
        assert apportion(cents, [0.99, *claims[1:]])[0] <= given[0]


def test_a_huge_pool_adds_up():
    assert sum(apportion(10**15 - 1, [1 / 3, 1e-300, 0.0, 2 / 7])) == 10**15 - 1


@pytest.mark.parametrize(
    ("values", "sign", "goal", "expected"),
    [
        ([10, 30, 22], 1, math.nan, 1.1),
        ([10, 30, 22], -1, math.nan, 0.9),
        ([10, 30, 22], 1, 11, 2),
        ([10, 30, 90], -1, math.nan, 0),
        ([-10, -30, -18], 1, math.nan, 1.1),
        ([10, 30, 5], -1, 0, 0.75),
        ([0, 0, 0], -1, math.nan, 1),
        ([0, 0, 1], -1, math.nan, 0),
    ],
)
def test_attainment(values, sign, goal, expected):
    mean = np.mean(values[:-1], keepdims=True)
    goals = mean if math.isnan(goal) else np.array([goal], float)
    reached = attainment(np.array(values[-1:], float), np.array([sign]), goals, mean)
    assert reached.clip(0) == pytest.approx([expected])


def test_payouts_are_share_times_attainment_with_shares_from_earlier_periods(run_job):
    table = as_table(planted(np.random.default_rng(0), 37))
    options = {"target": "y", "half_life": 12}
    before = run_job("contribution", table[:-1], **options)["shares"]
    goals = {"a": 0.011, "B": 0.09}
    paid = run_job("contribution", table, pool=9999.99, goal=goals, **options)["shares"]
    assert paid["share"].tolist() == before["share"].tolist()
    against = table[:-1].mean().to_numpy(copy=True)[:4]
    against[:2] = list(goals.values())
    claims = before["share"].to_numpy() * table.iloc[-1].to_numpy()[:4] / against
    assert paid["payout"].to_numpy() == pytest.approx(9999.99 * claims / claims.sum(), abs=0.015)


def wide_case(rng):
    """A fitted top over a fitted, an unsupported and a derived parent."""
    table = pd.DataFrame(rng.normal(100, 8, (25, 8)), columns=list("abcdefgs"))
    table["p"] = 100 + table["a"] - 0.5 * table["b"] + 0.2 * table["g"] + rng.normal(0, 1, 25)
    table["top"] = 300 + table["p"] + table["s"] + table["e"] - table["f"] + rng.normal(0, 1, 25)
    tree = {"top": ["p", "s", "m"], "p": ["a", "b", "g"], "s": ["c", "d"], "m": ["e", "f"]}
    cells = {name: (24, name) for name in "abcdefgps"}
    return table, {"tree": tree, "lower_is_better": ["b", "d", "f"]}, cells


def long_case(rng):
    """Derived departments over teams of changing size, with days missing."""
    teams = [("x", "x1"), ("x", "x2"), ("x", "x3"), ("y", "y1"), ("y", "y2"), ("z", "z1")]
    rows = [(day, *team) for day in range(12) for team in teams if day == 11 or rng.random() < 0.8]
    table = pd.DataFrame(rows, columns=["day", "department", "team"])
    table["kpi"] = rng.lognormal(0, 0.4, len(table))
    table["size"] = rng.integers(1, 40, len(table))
    options = {"period": "day", "levels": "department,team", "target": "kpi", "weight": "size"}
    options["rates"] = "kpi"
    options["lower_is_better"] = ["kpi"] if rng.random() < 0.5 else []
    return table, options, {table["team"][row]: (row, "kpi") for row in table.index[-6:]}


def checked_cents(run_job, table, options):
    shares = run_job("contribution", table, resamples=100, **options)["shares"]
    cents = (shares.set_index("child")["payout"] * 100).round().astype(int)
    assert (cents >= 0).all()
    assert (cents / 100).tolist() == shares["payout"].tolist()
    for parent, children in shares.groupby("parent")["child"]:
        assert cents[children].sum() == cents.get(parent, round(options["pool"] * 100))
    assert cents[shares["leaf"].to_numpy()].sum() == round(options["pool"] * 100)
    return cents, dict(zip(shares["child"], shares["parent"], strict=True))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("case", [wide_case, long_case])
def test_doing_worse_in_the_period_paid_never_pays_more(run_job, case, seed):
    """One after another, every unit slips, collapses or goes missing, until all are at zero."""
    rng = np.random.default_rng(seed)
    table, options, cells = case(rng)
    options["last_period"] = str(table["day"].max()) if "day" in table else None
    options["pool"] = [0.07, 1.01, 33.33, 1234567.89][seed]
    units = rng.permutation(list(cells)).tolist()
    moves = [(unit, rng.choice([1e-9, 0.02, 0.4])) for unit in units[:4]]
    moves += [(unit, math.nan if place % 2 else 50) for place, unit in enumerate(units)]
    before, parent_of = checked_cents(run_job, table, options)
    first = before
    for unit, slip in moves:
        worse = 1 if cells[unit][1] in options["lower_is_better"] else -1
        table.loc[cells[unit]] *= 1 + worse * slip
        after, _ = checked_cents(run_job, table, options)
        while unit in parent_of:
            assert after[unit] <= before[unit], (unit, slip)
            unit = parent_of[unit]
        before = after
    assert seed < 2 or not before.equals(first)


def test_when_everyone_is_at_zero_the_pool_goes_by_share(run_job):
    table = as_table(planted(np.random.default_rng(1), 30))
    table.iloc[-1] = 0.0
    shares = run_job("contribution", table, target="y", pool=1000, last_period="row 29")["shares"]
    assert shares["payout"].to_numpy() == pytest.approx(1000 * shares["share"], abs=0.015)


def test_a_history_of_more_defects_earns_no_larger_share(run_job):
    table = pd.DataFrame({"day": np.repeat(range(6), 2), "team": ["a", "b"] * 6, "bad": [1, 5] * 6})
    options = {"period": "day", "levels": "team", "target": "bad", "lower_is_better": "bad"}
    assert run_job("contribution", table, **options)["shares"]["share"].tolist() == [0.5, 0.5]
