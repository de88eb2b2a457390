from datetime import date
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from lifelines.utils import concordance_index

from muster.shared.errors import UserError
from muster.workers.kinds.survival.example import workforce
from muster.workers.models.files import read_model
from muster.workers.runtime import archive, context, execute
from tests.survival.cases import (
    DATES,
    DURATIONS,
    PANEL,
    WITH_EXITS,
    dated,
    panel,
    saved,
    timed,
)

STAYS = [f"stay_{horizon}" for horizon in range(1, 5)]


def tables_of(results):
    return {name: results.read(name) for name in results.files if name.endswith(".csv")}


@pytest.fixture(scope="module")
def truth():
    return workforce(1100, 8, seed=3)


@pytest.fixture(scope="module")
def results(run_job, truth, tmp_path_factory):
    data = saved(truth.drop(columns="true_hazard"), tmp_path_factory.mktemp("known"))
    options = {"reason": "exit_reason", "by": "department", "horizons": 4}
    return run_job("survival", data, **WITH_EXITS, **options)


def test_known_hazards_are_recovered_and_calibrated(results, truth):
    assert "network" in set(results["models"]["model"])
    for name in ("test_forecast", "forecast"):
        frame = results[name]
        risk, hazard = 1 - frame["stay_1"], truth["true_hazard"].to_numpy()[frame["row"]]
        assert np.corrcoef(risk, hazard)[0, 1] > 0.9
        assert risk.mean() == pytest.approx(hazard.mean(), abs=0.012)
        assert np.polyfit(risk, hazard, 1)[0] == pytest.approx(1, abs=0.25)
    metrics = results["metrics"]
    assert list(metrics["predicted"]) == pytest.approx(list(metrics["actual"]), abs=0.05)
    assert (metrics["brier"] < metrics["brier_no_features"]).all()


def test_drivers_and_reasons_are_the_true_ones(results, truth):
    drivers = results["drivers"].set_index("feature")
    assert set(drivers.index[:4]) == {"engagement", "age", "department", "overtime"}
    assert drivers["direction"]["engagement"] == "lower is riskier"
    assert drivers["direction"]["department"] == "riskiest: Sales"
    forecast = results["forecast"].join(truth[["age"]], on="row")
    assert forecast.query("age > 62")["reasons"].str.startswith("age = 6").mean() > 0.8
    assert not forecast["reasons"].str.contains("overtime = No").any()
    named = forecast[["reasons", "reasons_to_stay"]].stack().str.findall(r"(?:^|; )(.+?) = ")
    assert set(named.explode().dropna()) <= set(drivers.query("supported").index)


def test_the_tables_agree_with_each_other(results, truth):
    forecast, headcount = results["forecast"], results["headcount"]
    assert set(forecast["row"]) == set(truth.query("year == 2024 and status == 'Active'").index)
    assert list(forecast.columns[:8]) == ["id", "row", "rmst", *STAYS, "department"]
    assert list(forecast["rmst"]) == pytest.approx(list(forecast[STAYS].sum(axis=1)))
    leaves = forecast["leave_Resigned"] + forecast["leave_Retired"]
    assert list(leaves) == pytest.approx(list(1 - forecast["stay_4"]), abs=1e-6)
    sales = headcount.query("group == 'Sales'")
    expected = forecast.query("department == 'Sales'")[STAYS].sum()
    assert list(sales["expected"]) == pytest.approx(list(expected))
    assert (
        (headcount["low"] < headcount["expected"]) & (headcount["expected"] < headcount["high"])
    ).all()
    assert not any(table.isna().any().any() for table in results.values())
    assert set(results["groups"]["by"]) == {"department", "gender"}


def test_retirement_is_told_from_resignation(results):
    metrics = results["exit_metrics"].query("reason == 'Retired'")
    assert (metrics["auroc"] > 0.95).all()
    assert list(metrics["predicted"]) == pytest.approx(list(metrics["actual"]), abs=0.02)


def test_concordance_is_lifelines(results, truth):
    last = truth.query("status == 'Active'").groupby("employee")["year"].max()
    test = results["test_forecast"]
    end = last[test["id"]].to_numpy()
    expected = concordance_index(end - test["period"].astype(int), test["rmst"], end < 2024)
    assert results.summary["concordance"] == pytest.approx(expected, abs=1e-9)


def test_the_backtest_counts_who_really_stayed(results, truth):
    active = truth.query("status == 'Active'")
    then = active[active["employee"].isin(active.query("year == 2022")["employee"])]
    assert list(results["backtest"]["actual"]) == [(then["year"] == y).sum() for y in (2023, 2024)]


def test_the_backtest_knows_nothing_of_what_followed(run_job, tmp_path):
    frame = panel(400, 9)
    lost = frame["employee"].str[-1].isin(list("012")) & (frame["year"] > 2021)
    frames = [
        frame,
        frame[~(lost & frame["employee"].isin(frame.query("year < 2022")["employee"]))],
    ]
    calm, shocked = (
        run_job("survival", saved(each, tmp_path), **PANEL, model="cox") for each in frames
    )
    expected = [list(each["backtest"]["expected"]) for each in (calm, shocked)]
    assert expected[1] == pytest.approx(expected[0], rel=0.03)
    assert not shocked["backtest"]["held"].any()
    records = [each["track_record"].query("origin <= '2021'") for each in (calm, shocked)]
    assert list(records[1]["last_rate"]) == list(records[0]["last_rate"])


def test_held_out_people_shape_only_the_final_forecast(run_job, tmp_path):
    frame = timed().assign(held=np.arange(600) % 4 == 0)
    twisted = frame.copy()
    twisted.loc[frame["held"], "months"] *= 0.3
    twisted.loc[frame["held"] & (frame.index > 590), ["x", "team"]] = [9.0, "new"]
    one, other = (
        run_job("survival", saved(each, tmp_path), **DURATIONS, test_column="held")
        for each in (frame, twisted)
    )
    unchanged = [each["test_forecast"].query("row <= 590") for each in (one, other)]
    pd.testing.assert_frame_equal(*unchanged, check_exact=True)
    assert one.read("models.csv") == other.read("models.csv")
    rest = [each["forecast"].query("row % 4 > 0")["rmst"].mean() for each in (one, other)]
    assert rest[1] < rest[0]


def test_dates_give_true_forecasts_though_early_leavers_are_missing(run_job, tmp_path):
    frame = dated(4000)
    frame = frame[~(frame["gone"] < "2019-01-01")].reset_index(drop=True)
    results = run_job("survival", saved(frame, tmp_path), **DATES, model="cox")
    forecast = results["forecast"]
    assert set(forecast["row"]) == set(frame.index[frame["gone"].isna()])
    truth = np.exp(-0.12 * np.exp(frame["x"].to_numpy()[forecast["row"]]))
    assert forecast["stay_12"].mean() == pytest.approx(truth.mean(), abs=0.008)
    assert results.summary["observed_from"] == "2019-01-01"


def test_a_forecast_is_conditional_on_tenure(run_job, tmp_path):
    rng = np.random.default_rng(0)
    lasts = np.where(rng.random(2000) < 0.4, rng.uniform(0, 12, 2000), 999)
    watched = rng.uniform(0, 60, 2000)
    frame = pd.DataFrame({"months": np.minimum(lasts, watched), "exit": lasts < watched})
    results = run_job("survival", saved(frame, tmp_path), **DURATIONS, step=12, model="logistic")
    forecast = results["forecast"].join(frame, on="row")
    assert forecast.query("months < 1")["stay_1"].mean() == pytest.approx(0.61, abs=0.04)
    assert forecast.query("months > 13")["stay_1"].min() > 0.97
    assert results["test_forecast"]["stay_1"].mean() == pytest.approx(0.6, abs=0.04)


def test_row_order_does_not_matter(run_job, tmp_path):
    frame = panel(120, 6)
    one, other = (
        run_job("survival", saved(each, tmp_path), **PANEL, model="boosted")["forecast"]
        .set_index("id")
        .sort_index()[STAYS]
        for each in (frame, frame.sample(frac=1, random_state=0))
    )
    pd.testing.assert_frame_equal(one, other, check_exact=True)


def test_a_network_that_is_handed_back_goes_on_to_the_same_tables(run_job, tmp_path, monkeypatch):
    data, options = saved(panel(100, 5), tmp_path), {**PANEL, "preset": "paper"}
    straight = run_job("survival", data, **options)
    assert set(straight["losses"]["phase"]) == {1, 2}

    save, asked, stops = context.StoredContext.checkpoint, [], []

    def is_due(job):
        asked.append(job)
        return asked.count(job) == 3 and len(stops) < 4

    def save_and_stop(job, state):
        save(job, state)
        stops.append(job)
        raise context.HandedBack

    monkeypatch.setattr(context.StoredContext, "checkpoint_is_due", property(is_due))
    monkeypatch.setattr(context.StoredContext, "checkpoint", save_and_stop)
    assert tables_of(run_job("survival", data, **options)) == tables_of(straight)
    assert len(stops) == 4


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (timed(60).assign(exit=True), {**DURATIONS, "by": "team"}),
        (
            timed(90).assign(t=~timed(90)["exit"]).eval("t = t and index < 40"),
            {**DURATIONS, "test_column": "t"},
        ),
        (panel(40, 6)[["employee", "year"]], PANEL),
        (panel(150, 2), PANEL),
    ],
    ids=["all have left", "no held-out leaver", "no features", "two periods"],
)
def test_thin_data_give_tables_without_nan(run_job, tmp_path, frame, options):
    results = run_job("survival", saved(frame, tmp_path), **options)
    assert not any(table.isna().any().any() for table in results.values())
    assert " nan" not in " ".join(results.summary["headline"] + results.summary["trust"])


def test_a_fault_in_the_data_is_the_users(run_job, tmp_path):
    with pytest.raises(UserError, match="no column 'yeer'; did you mean 'year'"):
        run_job("survival", saved(panel(), tmp_path), id="employee", period="yeer")


def test_held_out_exits_in_a_panel_do_not_move_the_network(run_job, tmp_path):
    frame = panel(200, 6).assign(held=lambda rows: rows["employee"].str[-1] < "3")
    cut = frame[~(frame["held"] & (frame["year"] == 2024))]
    one, other = (
        run_job("survival", saved(each, tmp_path), **PANEL, test_column="held", model="network")
        for each in (frame, cut)
    )
    assert one.read("losses.csv") == other.read("losses.csv")
    forecasts = [each["test_forecast"].drop(columns="row") for each in (one, other)]
    pd.testing.assert_frame_equal(*forecasts, atol=1e-5)


def test_the_longest_tables_are_backtested_by_trees_alone(run_job, tmp_path, monkeypatch):
    monkeypatch.setattr("muster.workers.models.retention.fitting.study._LARGE", 100)
    results = run_job("survival", saved(panel(600), tmp_path), **PANEL)
    assert not {"network", "logistic"} & set(results["models"]["model"])
    assert results.summary["backtest_concordance"] > 0.6


def test_trees_whose_refit_stops_on_a_fold_forecast_much_the_same(run_job, monkeypatch):
    tuned = run_job("survival", timed(600), **DURATIONS, model="boosted")["forecast"]
    monkeypatch.setattr("muster.workers.models.retention.fitting.study._THINNED_ROWS", 100)
    stopped = run_job("survival", timed(600), **DURATIONS, model="boosted")["forecast"]
    assert 0.9 < tuned.set_index("row")["rmst"].corr(stopped.set_index("row")["rmst"]) < 1


def test_drivers_and_forecasts_are_the_same_however_units_share_them(run_job, monkeypatch):
    whole = run_job("survival", timed(600), **DURATIONS, model="boosted")
    for name in ("_LONG", "_PEOPLE", "_TEST_ROWS"):
        monkeypatch.setattr(f"muster.workers.kinds.survival.job.{name}", 64)
    shared = run_job("survival", timed(600), **DURATIONS, model="boosted")
    assert len(whole["drivers"]) > 1
    assert tables_of(shared) == tables_of(whole)


@pytest.mark.parametrize(("frame", "options"), [(timed, DURATIONS), (dated, DATES), (panel, PANEL)])
def test_files_are_the_same_when_units_share_the_writing(run_job, monkeypatch, frame, options):
    def run():
        return run_job("survival", frame(300), **options, model="logistic")

    whole = run()
    monkeypatch.setattr(archive, "_STRETCH_CELLS", 900)
    in_stretches = run()
    monkeypatch.setattr(execute, "_MANY_CELLS", 1)
    monkeypatch.setattr(archive, "_written", writing := Mock(wraps=archive._written))
    shared = run()
    assert writing.call_count > 2
    assert tables_of(shared) == tables_of(whole)
    assert shared.read("results.xlsx") == in_stretches.read("results.xlsx")
    assert shared["forecast"].equals(whole["forecast"])


def test_a_job_reads_dates_as_of_the_day_of_its_submission(run_job):
    frame = dated(300)
    frame["hired"] = frame["hired"].dt.strftime("%d %b %y")
    frame.loc[frame["gone"].isna().idxmax(), "gone"] = pd.Timestamp("2025-01-10")
    early, late = (
        run_job("survival", frame, **DATES, model="cox", today=day).summary
        for day in ("2025-01-05", None)
    )
    assert early["as_of"] <= "2024-12-31"
    assert (late["as_of"], late["spec"]["today"]) == ("2025-01-10", date.today().isoformat())
    with pytest.raises(UserError, match="ended by 1924"):  # 24 is too far ahead to be 2024
        run_job("survival", frame, **DATES, today="2003-01-01")


def test_an_included_protected_column_is_audited_and_named_in_the_headline(run_job, tmp_path):
    data = saved(panel(), tmp_path)
    results = run_job("survival", data, **PANEL, model="cox", include="gender")
    assert "gender" in results.summary["features"]
    assert set(results["impact"]["column"]) == {"gender"}
    assert "uses protected data" in results.summary["headline"][-1]


def test_networks_that_train_apart_recover_the_hazards(run_job, truth, tmp_path, monkeypatch):
    monkeypatch.setattr("muster.workers.models.retention.fitting.study._ROWS_FOR_PARTS", 100)
    monkeypatch.setattr("muster.workers.models.retention.fitting.study._FOLDS_UNDER", {})
    data = saved(truth.drop(columns="true_hazard"), tmp_path)
    results = run_job("survival", data, **WITH_EXITS, model="network", horizons=2)
    ensemble = read_model(results.read("model.safetensors")).hazards.ensemble
    assert len({member["weights"]["table"].tobytes() for member in ensemble.members}) == 3
    assert sum(ensemble.weights) == pytest.approx(1)
    forecast = results["forecast"]
    risk, hazard = 1 - forecast["stay_1"], truth["true_hazard"].to_numpy()[forecast["row"]]
    assert np.corrcoef(risk, hazard)[0, 1] > 0.8
    assert risk.mean() == pytest.approx(hazard.mean(), abs=0.02)
