"""Whole jobs, on tables as users have them."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import nnls

from muster.shared.errors import UserError
from muster.workers.kinds.contribution import example
from tests.contribution.histories import IDLE, SHARES, as_table, noise, planted


@pytest.fixture
def table():
    return as_table(planted(np.random.default_rng(0), 48, error=0.1))


@pytest.fixture
def teams():
    """Two departments whose teams are both numbered from 1."""
    rng = np.random.default_rng(0)
    units = [("east", 1), ("east", 2), ("west", 1), ("west", 2), ("west", 3)]
    rows = [(week, *unit) for week in range(1, 41) for unit in units]
    table = pd.DataFrame(rows, columns=["week", "department", "team"])
    table["speed"], table["faults"] = rng.normal(50, 5, 200), rng.normal(4, 0.4, 200)
    table["output"] = 100 + 1.5 * (table["speed"] - 50) - 6.25 * (table["faults"] - 4)
    return table.assign(
        output=table["output"] + rng.normal(0, 0.3, 200), heads=[5, 15, 10, 10, 40] * 40
    )


LONG = {"period": "week", "levels": "department,team", "target": "output"}


def by_child(results, column="share"):
    return results["shares"].set_index("child")[column].to_dict()


def test_weights_are_recency_weighted_nnls_across_missing_periods(run_job, table):
    table["b"] = 0.2 - table["b"]
    table["e"] = 3 - table["y"] / 100 + noise(np.random.default_rng(1), 48, 1)[:, 0] / 10
    table["month"] = pd.period_range("2020-01", periods=48, freq="M").astype(str)
    table = table.drop([7, 30, 31, 32])
    table.loc[20, "c"] = table.loc[40, "y"] = np.nan
    options = {"period": "month", "target": "y", "lower_is_better": "b", "half_life": 9}
    results = run_job("contribution", table[::-1], **options)

    kpis = table[list("abcdey")]
    scaled = (kpis / kpis.mean() * [1, -1, 1, 1, 1, 1]).dropna()
    recency = 0.5 ** ((47 - scaled.index.to_numpy()) / 9)
    rows = (scaled.to_numpy() - np.average(scaled, 0, recency)) * np.sqrt(recency)[:, None]
    expected, shares = nnls(rows[:, :5], rows[:, 5])[0], results["shares"]
    assert shares["weight"].to_numpy() == pytest.approx(expected, abs=1e-9)
    assert shares["share"].to_numpy() == pytest.approx([*SHARES, 0], abs=0.03)
    assert shares["supported"].all() and shares["payout"].isna().all()
    assert (shares["low"] <= shares["share"]).all() and (shares["share"] <= shares["high"]).all()


def test_a_change_in_the_shares_is_followed(run_job):
    rng = np.random.default_rng(2)
    children = noise(rng, 120, 4)
    true = np.where(np.arange(120)[:, None] < 60, SHARES, SHARES[::-1])
    table = as_table(np.column_stack([children, np.vecdot(children, true)]))
    results = run_job("contribution", table, target="y", half_life=8)
    assert results["shares"]["share"].to_numpy() == pytest.approx(SHARES[::-1], abs=0.02)
    history = results["history"].groupby("period")["share"].agg(list)
    assert history["row 58"] == pytest.approx(SHARES, abs=0.02)
    then = run_job("contribution", table[:72], target="y", half_life=8)["shares"]["share"]
    assert history["row 71"] == pytest.approx(then.tolist(), abs=1e-6)


def test_a_kpi_that_works_against_its_direction_is_named(run_job, table):
    results = run_job("contribution", table.assign(b=0.2 - table["b"]), target="y")
    assert by_child(results)["b"] == 0
    assert results.summary["against_direction"] == ["b"]
    assert "against the stated direction" in results.summary["headline"][-1]


def test_a_parent_can_be_lower_is_better(run_job, table):
    results = run_job(
        "contribution", table.assign(y=200 - table["y"]), target="y", lower_is_better="y"
    )
    assert results["shares"]["share"].to_numpy() == pytest.approx(SHARES, abs=0.03)


def test_constant_and_identical_kpis_and_columns_that_are_none(run_job, table):
    table = table.assign(flat=7.0, zero=0.0, twin=table["a"] * 3, year=2020, n=range(48), who="x")
    results = run_job("contribution", table, target="y")
    shares = by_child(results)
    assert shares["flat"] == shares["zero"] == 0
    assert shares["twin"] == shares["a"] == pytest.approx(0.2, abs=0.02)
    assert by_child(results, "note")["flat"] == "does not vary"
    assert set(results.summary["left_out"]) == {"year", "n", "who"}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda table: table[:4], "too few periods: 4 for 4 shares"),
        (lambda table: table.assign(y=5), "does not vary"),
        (lambda table: table.assign(y=table["y"].to_numpy()[::-1]), "no better than chance"),
    ],
)
def test_without_support_children_share_equally(run_job, table, change, reason):
    results = run_job("contribution", change(table), target="y")
    assert results["shares"]["share"].tolist() == [0.25] * 4
    assert not results["shares"]["supported"].any()
    assert reason in results.summary["headline"][0]


def test_derived_shares_are_what_a_fit_on_the_weighted_mean_finds(run_job, teams):
    results = run_job("contribution", teams, weight="heads", **LONG)
    made = teams.assign(made=teams["output"] * teams["heads"]).groupby(["department", "team"])[
        "made"
    ]
    leaves = results["shares"].query("leaf")
    assert leaves["child"].tolist()[:2] == ["east / 1", "east / 2"]
    assert leaves["overall_share"].tolist() == pytest.approx(
        (made.sum() / made.sum().sum()).tolist()
    )
    assert "need no test" in " ".join(results.summary["trust"])

    west = teams.query("department == 'west'")
    own = (west["output"] * west["heads"]).groupby(west["week"]).sum() / 60
    own = own.rename("output").reset_index().assign(department="west")
    fitted = run_job("contribution", pd.concat([teams, own]), weight="heads", **LONG)
    assert by_child(fitted, "basis")["west / 3"] == "fitted"
    assert by_child(fitted) == pytest.approx(by_child(results))


def test_kpis_under_each_unit(run_job, teams):
    teams.loc[(teams["department"] == "east") & (teams["team"] == 1), "faults"] = np.nan
    results = run_job("contribution", teams, kpis="speed,faults", lower_is_better="faults", **LONG)
    shares = by_child(results)
    assert shares["west / 2 / faults"] == pytest.approx(0.25, abs=0.02)
    assert shares["east / 1 / speed"] == 1
    assert results["shares"].query("leaf")["overall_share"].sum() == pytest.approx(1)


def test_a_company_figure_repeated_on_every_row_is_the_top(run_job, teams):
    part = teams["speed"] * np.where(teams["department"] == "east", 0.7 / 2, 0.3 / 3)
    teams["output"] = part.groupby(teams["week"]).transform("sum")
    shares = by_child(run_job("contribution", teams, kpis="speed", **LONG))
    assert shares["east"] == pytest.approx(0.7, abs=0.02)
    teams.loc[199, "output"] = 1
    with pytest.raises(UserError, match="but has both 1 and"):
        run_job("contribution", teams, kpis="speed", pool=100, **LONG)


def test_goals_come_from_a_column_and_absent_or_new_units_are_named(run_job, teams):
    new = teams[-1:].assign(team=4)
    table = pd.concat([teams[:-1], new]).assign(aim=80.0)
    results = run_job("contribution", table, goal="aim", pool=100, **LONG)
    assert by_child(results, "attainment")["west / 2"] == pytest.approx(teams["output"][198] / 80)
    assert by_child(results, "payout")["west / 3"] == 0 < by_child(results, "payout")["west / 4"]
    assert results.summary["no_value_in_period_paid"] == ["west / 3"]
    assert results.summary["new_in_period_paid"] == ["west / 4"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs a `target`"),
        ({"tree": {"y": ["a"], "a": ["b"], "b": ["y"]}}, "cycle: y > a > b > y"),
        ({"tree": {"y": ["a"], "A": ["Y"]}}, "cycle: y > a > y"),
        ({"tree": {"y": ["a"], "b": ["c"]}}, "more than one top"),
        ({"tree": {"y": ["a", "b"], "a": ["b"]}}, "two parents"),
        ({"tree": {"y": ["a", "missing"]}}, "no column 'missing'"),
        ({"tree": {"proft": ["a", "b"]}}, "did you mean 'profit'"),
        ({"target": "y", "tree": {"y": ["a"]}}, "leave out `target`"),
        ({"target": "y", "kpis": "a,swing"}, "'swing' has a mean of zero"),
        ({"target": "y", "kpis": "a,b", "lower_is_better": "c"}, "not one of the KPIs"),
        ({"target": "y", "kpis": "a,b", "goal": {"c": 1}}, "goal names 'c'"),
        ({"target": "y", "kpis": "a,b", "goal": "inf"}, "no column 'inf'"),
        ({"target": "y", "kpis": "a,c", "goal": 1}, "one goal of 1 does not suit 'a'"),
        ({"target": "y", "kpis": "a,b", "goal": {"b": 10}}, "goal of 'b' is 10, far from"),
        ({"target": "y", "kpis": "slow", "pool": 5}, "Which is the last period that has happened"),
        ({"target": "y", "pool": 0.001}, "whole number of cents"),
        ({"target": "y", "pool": "12.500"}, "write 12500 or 12.50"),
        ({"target": "y", "half_life": 0}, "`half_life` cannot be 0"),
        ({"target": "y", "weight": "a"}, "needs `levels`"),
    ],
)
def test_faults_in_wide_tables_are_named(run_job, table, options, message):
    table = table.assign(profit=table["y"], swing=[-1, 1] * 24, slow=table["a"][:-1])
    with pytest.raises(UserError, match=message):
        run_job("contribution", table, **options)


@pytest.mark.parametrize(
    ("cell", "options", "message"),
    [
        (None, {"levels": []}, "name the unit columns with --levels"),
        (None, {"levels": "department"}, "'east' has 2 rows for 1.*total them.*'department'"),
        (("team", np.nan), {}, "row 7 has no 'team'"),
        (("department", None), {}, "row 7 has no 'department'"),
        (("week", np.nan), {}, "no period in row 7"),
        (("heads", -1), {"weight": "heads"}, "negative size in row 7"),
    ],
)
def test_faults_in_long_tables_are_named(run_job, teams, cell, options, message):
    if cell:
        teams[cell[0]] = teams[cell[0]].mask(teams.index == 7, cell[1])
    with pytest.raises(UserError, match=message):
        run_job("contribution", teams, **LONG | options)


def test_rows_saved_newest_first_are_not_taken_for_time_order(run_job):
    with pytest.raises(UserError, match="not in the order of 'month'"):
        run_job("contribution", example.data()[::-1], target="profit")


def test_numbered_months_must_run_forwards(run_job, table):
    table = table.assign(month=table.index % 12 + 1)
    assert run_job("contribution", table, target="y")["shares"]["supported"].all()
    with pytest.raises(UserError, match="not in the order of 'month'"):
        run_job("contribution", table[::-1], target="y")


def test_one_goal_holds_for_like_kpis_and_else_for_the_target_alone(run_job, table):
    plain = run_job("contribution", table, target="y", pool=100)
    planned = run_job("contribution", table.assign(plan=105), target="y", pool=100, goal="plan")
    assert by_child(planned, "payout") == by_child(plain, "payout")
    assert "The goal suits only y" in planned.read("report.html").decode()
    scores = table / table.mean() * 0.8
    alike = run_job("contribution", scores, target="y", goal="90%")
    assert alike["shares"]["attainment"].tolist() == pytest.approx(list(scores.iloc[-1, :4] / 0.9))


def test_a_child_that_only_trends_is_named_and_not_paid(run_job):
    table = as_table(IDLE["only trends"](np.random.default_rng(0), 36), "abcdey")
    results = run_job("contribution", table, target="y", pool=1000)
    assert results["shares"].iloc[-1][["payout", "low", "high"]].tolist() == [0, 0, 1]
    assert results["parents"]["detrended"].all()
    assert results.summary["headline"][-1].endswith("earns no share: e.")


def test_a_trees_names_match_as_columns_do(run_job, table):
    tree = {"Y": ["Group", "C"], "group": ["a", "B"], "c": ["win_rate"]}
    table = table.rename(columns={"d": "win rate"})
    shares = run_job("contribution", table, tree=tree, goal={"Win_Rate": 8})["shares"]
    assert shares["parent"].tolist() == ["y", "y", "group", "group", "c"]
    assert shares["attainment"].iloc[-1] == pytest.approx(table["win rate"].iloc[-1] / 8)


def test_the_seed_moves_intervals_and_nobodys_pay(run_job, table):
    first, second = (run_job("contribution", table, target="y", pool=500, seed=s) for s in (0, 1))
    same = ["weight", "share", "supported", "payout"]
    assert first["shares"][same].equals(second["shares"][same])
    assert not first["shares"]["low"].equals(second["shares"]["low"])


def test_the_example_through_the_command_is_right_and_repeatable(muster, run_job):
    muster("example", "contribution", "--out", "example")
    assert "no split of service" in muster(
        "run", "example/job.toml", "--out", "out"
    ).stdout.replace("\n", " ")
    shares = pd.read_csv(muster.folder / "out/shares.csv")
    for row in shares.query("supported").itertuples():
        assert row.share == pytest.approx(abs(example.WEIGHTS[row.parent][row.child]), abs=0.05)
    options = tomllib.loads(example.JOB) | {"data": muster.folder / "example/data.csv"}
    again = run_job(**options)
    for name in ("shares.csv", "parents.csv", "history.csv", "results.xlsx"):
        assert again.read(name) == (muster.folder / "out" / name).read_bytes()
    assert "90% interval" in (muster.folder / "out/report.html").read_text()


def test_swiss_importance_is_relaimpos(run_job, outside):
    results = run_job("contribution", outside / "swiss.csv", target="Fertility")
    expected = [0.05709122, 0.17117303, 0.26013468, 0.10557015, 0.11276592]
    assert results["shares"]["importance"].tolist() == pytest.approx(expected, abs=1e-6)
    assert by_child(results)["Education"] == 0


def test_garments_as_published(run_job, outside):
    options = {"period": "date", "levels": "department,team", "target": "actual_productivity"}
    options |= {"weight": "no_of_workers", "goal": "targeted_productivity", "pool": 10_000}
    results = run_job("contribution", outside / "garments.csv", **options)
    assert results["parents"]["children"].tolist() == [2, 12, 12]
    assert results.summary["period_paid"] == "2015-03-11"
    assert round(results["shares"].query("leaf")["payout"].sum(), 2) == 10_000
