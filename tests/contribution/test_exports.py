"""One true KPI history, written out in every way: each pays the same, or asks and then does."""

import datetime

import numpy as np
import pandas as pd
import pytest

from muster.shared.errors import UserError
from muster.workers.runtime import archive

MONTHS = pd.period_range("2021-04", periods=36, freq="M")
FISCAL_YEARS = 22 + np.arange(36) // 12
WIDE = {"period": "month", "target": "revenue", "pool": 10_000, "resamples": 100}
LONG = {"period": "month", "levels": "team", "target": "sales", "pool": 70_000}


@pytest.fixture(autouse=True)
def _no_page(monkeypatch):
    monkeypatch.setattr(archive, "render", lambda *_: "")


def paid(results):
    return results["shares"].query("leaf").set_index("child")["payout"].to_dict()


def answered(run_job, data, choice=0, **options):
    """The results once the one question has this answer."""
    with pytest.raises(UserError) as refusal:
        run_job("contribution", data, **options)
    [question] = refusal.value.questions
    return run_job("contribution", data, **question.answers[choice].applied_to(options))


def true_history():
    rng = np.random.default_rng(0)
    calls, talk, leads = rng.integers(300, 500, (3, 36))
    revenue = 100 * calls + 60 * talk + 30 * leads + rng.integers(0, 900, 36)
    kpis = {"revenue": revenue, "calls": calls, "talk": talk, "pipeline": 100 * leads}
    return pd.DataFrame({"month": MONTHS.astype(str), **kpis})


def _months(labels):
    labels = list(labels)
    return lambda table: table.assign(month=labels)


def _cells(column, write):
    return lambda table: table.assign(**{column: table[column].map(write)})


PERIODS = {
    "calendar": lambda table: table,
    "fiscal names": _months(MONTHS.strftime("%b FY") + FISCAL_YEARS.astype(str)),
    "P01": _months(f"FY{22 + i // 12} P{i % 12 + 1:02}" for i in range(36)),
    "split years": _months(f"M{i % 12 + 1} {2021 + i // 12}/{22 + i // 12}" for i in range(36)),
    "two columns": lambda table: table.assign(month=MONTHS.strftime("%B"), jahr=MONTHS.year),
    "fiscal columns": lambda table: table.assign(month=MONTHS.month, fy=2000 + FISCAL_YEARS),
}
QUIRKS = [
    _cells("talk", lambda seconds: f"00:{seconds // 60:02}:{seconds % 60:02}"),
    _cells("talk", lambda seconds: f"{seconds} s"),
    _cells("talk", lambda seconds: f"{seconds // 60}m {seconds % 60}s"),
    lambda table: table,
]


@pytest.fixture(scope="module")
def truth(run_job):
    return paid(run_job("contribution", true_history(), **WIDE))


@pytest.mark.parametrize("seed", range(10))
def test_every_export_pays_the_same(run_job, truth, tmp_path, seed):
    rng, way = np.random.default_rng(seed), list(PERIODS)[seed % len(PERIODS)]
    table = rng.choice(QUIRKS)(PERIODS[way](true_history()))
    if rng.random() < 0.5:
        table["pipeline"] = [f"{value / 1000:g}k" for value in table["pipeline"]]
    if rng.random() < 0.5:
        table["commission"] = table["revenue"] / 20
    table = table[:: rng.choice([1, -1])]
    if seed >= len(PERIODS):
        table = table.set_index("month").T.reset_index(names="KPI")
    table.to_csv(tmp_path / "kpis.csv", index=False)
    assert paid(run_job("contribution", tmp_path / "kpis.csv", **WIDE)) == truth


def test_a_spreadsheets_duration_cells_are_read(run_job, truth, tmp_path):
    openpyxl = pytest.importorskip("openpyxl")
    book, table = openpyxl.Workbook(), true_history()
    book.active.append(list(table))
    for month, revenue, calls, talk, pipeline in table.itertuples(index=False):
        book.active.append([month, revenue, calls, datetime.timedelta(seconds=talk), pipeline])
    book.save(tmp_path / "kpis.xlsx")
    assert paid(run_job("contribution", tmp_path / "kpis.xlsx", **WIDE)) == truth


def test_years_of_thirteen_periods_are_in_order(run_job):
    table = true_history().assign(month=[f"{2021 + i // 13} P{i % 13 + 1}" for i in range(36)])
    results = run_job("contribution", table.sample(frac=1, random_state=0), **WIDE)
    assert results.summary["period_paid"] == "2023 P10"


def test_months_to_come_are_asked_about(run_job, truth):
    ahead = pd.DataFrame({"month": ["2024-04", "2024-05"]})
    assert paid(answered(run_job, pd.concat([true_history(), ahead]).fillna(0), **WIDE)) == truth


def test_no_pool_is_shared_past_a_kpi_that_cannot_be_read(run_job, truth):
    table = true_history().assign(score=[f"{i % 9} of 10" for i in range(36)])
    assert paid(answered(run_job, table, **WIDE)) == truth


def teams(means, seed=0, spread=0.05):
    rng = np.random.default_rng(seed)
    rows = [
        (str(month), team, mean * rng.lognormal(0, spread))
        for month in MONTHS[:12]
        for team, mean in means.items()
    ]
    return pd.DataFrame(rows, columns=["month", "team", "sales"])


@pytest.mark.parametrize(
    "options", [{}, {"lower_is_better": "sales"}, {"target": None, "kpis": "sales,calls"}]
)
def test_regrouping_relabelling_and_reordering_change_no_payout(run_job, options):
    rng = np.random.default_rng(1)
    table = teams(dict(zip("ABCDEFG", rng.uniform(500, 1500, 7), strict=True)))[6:]
    table = table[(table["team"] != "A") | (table["month"] == "2022-03")]
    table = table.assign(calls=rng.uniform(50, 70, len(table)))
    flat = run_job("contribution", table, **LONG | options)["payouts"].query("level == 'team'")
    assert round(flat["payout"].sum(), 2) == 70_000
    names = dict(zip("ABCDEFG", rng.permutation(list("tuvwxyz")), strict=True))
    regions = table["team"].map(dict(zip("ABCDEFG", "NSSSSWW", strict=True)))
    table = table.assign(region=regions, team=table["team"].map(names)).sample(
        frac=1, random_state=0
    )
    rows = run_job("contribution", table, **LONG | options | {"levels": "region,team"})["payouts"]
    grouped = rows.set_index("name")["payout"]
    assert grouped[flat["name"].map(names)].tolist() == flat["payout"].tolist()
    by_hand = rows["money"] * rows["share"] * rows["attainment"] * rows["rescaling"]
    assert by_hand.to_numpy() == pytest.approx(rows["payout"], abs=0.04)


def with_a_move(table, month):
    in_north = (table["team"] == "A") | ((table["team"] == "C") & (table["month"] >= month))
    return table.assign(region=np.where(in_north, "N", "S"))


@pytest.mark.parametrize("month", [5, 11])
def test_a_unit_that_moves_keeps_its_pay(run_job, month):
    table = teams({"A": 100, "B": 110, "C": 900})
    moved = with_a_move(table, table["month"].unique()[month])
    grouped = run_job("contribution", moved, **LONG | {"levels": "region,team"})
    assert paid(grouped) == paid(run_job("contribution", table, **LONG))
    assert grouped["shares"].set_index("child")["parent"]["C"] == "N"


def test_a_label_that_comes_back_elsewhere_is_asked_about(run_job):
    table = teams({"A": 100, "B": 110, "C": 900})
    table = table[(table["team"] != "C") | (table["month"] != table["month"].unique()[5])]
    moved, options = with_a_move(table, table["month"].unique()[5]), {"levels": "region,team"}
    same = answered(run_job, moved, **LONG | options)
    assert paid(same) == paid(run_job("contribution", table, **LONG))
    assert paid(answered(run_job, moved, 1, **LONG | options))["S / C"] == 0


def test_a_unit_cannot_hold_back_its_size(run_job):
    table = teams({"A": 100, "B": 110, "C": 90}).assign(heads=np.arange(10.0, 46))
    options = LONG | {"weight": "heads", "totals": "sales"}
    table.loc[35, "heads"] = np.nan
    with pytest.raises(UserError, match="'C' has no size in 'heads' for the period paid"):
        run_job("contribution", table, **options)
    table.loc[33:, "heads"] = np.nan
    assert sum(paid(run_job("contribution", table, **options)).values()) == pytest.approx(70_000)


def test_a_total_and_its_rate_pay_alike(run_job):
    rates = teams({"A": 100, "B": 110, "C": 90})
    rates["heads"] = np.tile([20, 5, 9], 12) + np.random.default_rng(0).integers(0, 2, 36)
    totals = rates.assign(sales=rates["sales"] * rates["heads"])
    first, second = (run_job("contribution", t, weight="heads", **LONG) for t in (rates, totals))
    assert paid(first) == paid(second)
    unclear = teams({"A": 100, "B": 141}).assign(heads=[10, 20] * 12)
    assert paid(answered(run_job, unclear, weight="heads", **LONG))["A"] > 25_000


def test_the_team_with_more_defects_gets_less(run_job):
    table = teams({"Careful": 20, "Sloppy": 180}).rename(columns={"sales": "defects"})
    table.loc[22:, "defects"] = [30, 120]
    results = answered(run_job, table, **LONG | {"target": "defects"})
    assert paid(results)["Careful"] > paid(results)["Sloppy"]
    assert "Lower is better for defects." in results.summary["headline"]


def test_a_slipped_quota_is_asked_about_and_at_worst_capped(run_job):
    table = teams(dict.fromkeys("ABC", 1000), spread=0).assign(quota=[1000] * 35 + [100])
    options = LONG | {"goal": "quota"}
    assert paid(answered(run_job, table, **options))["C"] == pytest.approx(70_000 / 3, abs=0.01)
    assert paid(answered(run_job, table, 1, **options))["C"] == 30_000
    assert "not used: quota" in " ".join(run_job("contribution", table, **LONG).summary["headline"])


@pytest.mark.parametrize(
    ("usual", "typed", "meant"),
    [
        (1000, "1.000", 1000),
        (1000, "1,250", 1250),
        (1, "1.125", 1.125),
        (1, "1,125", 1.125),
        (2e6, "2.100k", 2.1e6),
        (0.02, "2,125 %", 0.02125),
        (-1000, "-1.100 €", -1100),
    ],
)
def test_the_results_settle_a_goal_that_reads_two_ways(run_job, usual, typed, meant):
    table = teams({"A": 900, "B": 1000, "C": 1400}).eval(f"sales = sales * {usual} / 1000")
    table.loc[0, "sales"] = 0  # an idle month does not bring the smaller reading near
    results = run_job("contribution", table, goal=typed, decimal_mark="point", **LONG)
    assert results["payouts"].query("leaf")["goal"].tolist() == pytest.approx([meant] * 3)
    assert f"The goal {typed!r} is read as" in " ".join(results.summary["notes"])


@pytest.mark.parametrize(("choice", "meant"), [(0, 1125), (1, 1.125)])
def test_a_goal_that_the_results_leave_open_is_asked_about(run_job, choice, meant):
    table = teams({"A": 1, "B": 1000})
    with pytest.raises(UserError, match=r"--goal 1125\n.*--goal 1\.1250"):
        run_job("contribution", table, goal="1.125", **LONG)
    table = teams({"A": 35, "B": 30})
    options = LONG | {"goal": {"A": "1.125", "B": 30}, "odd_goals": "keep"}
    goals = answered(run_job, table, choice, **options)["payouts"].set_index("name")["goal"]
    assert (goals["A"], goals["B"]) == (meant, 30)


def test_an_earlier_payout_is_what_that_period_would_have_paid(run_job):
    table = teams({"A": 900, "B": 1000, "C": 1400}).drop(range(2, 20, 3))
    earlier = run_job("contribution", table, **LONG)["earlier_payouts"].query("period == '2021-10'")
    then = paid(run_job("contribution", table, last_period="2021-10", **LONG))
    assert earlier.set_index("name")["payout"].to_dict() == then
    assert then["C"] > 0


def test_teams_down_and_months_across_pay_the_same(run_job, tmp_path):
    table = teams({"A": 900, "B": 1000, "C": 1400}).round()
    table.pivot(index="team", columns="month", values="sales").to_csv(tmp_path / "across.csv")
    results = run_job("contribution", tmp_path / "across.csv", **LONG | {"period": None})
    assert paid(results) == paid(run_job("contribution", table, **LONG))
