import numpy as np
import pandas as pd
import pytest

from muster.shared.errors import UserError
from tests.survival.cases import (
    DATES,
    DURATIONS,
    PANEL,
    WITH_EXITS,
    dated,
    panel,
    saved,
    timed,
    with_exit_rows,
)

FRAME = with_exit_rows(300, 9)


@pytest.fixture(scope="module")
def trained(run_job, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    data = saved(FRAME.query("year < 2024"), folder)
    results = run_job("survival", data, **WITH_EXITS, by="department", reason="exit_reason")
    results.save(folder / "out")
    return results, folder / "out"


@pytest.fixture
def predict(run_job, trained, tmp_path):
    return lambda frame, **more: run_job(
        "predict", saved(frame, tmp_path), model=str(trained[1]), **more
    )


def people(results):
    return results["forecast"].drop(columns="row")


def test_the_models_own_file_gives_its_own_forecast(trained, predict):
    again = predict(FRAME.query("year < 2024"))
    assert again.read("forecast.csv") == trained[0].read("forecast.csv")
    assert again.summary["drift"] == {}
    pd.testing.assert_frame_equal(people(predict(FRAME, as_of="2023")), people(again))


def test_a_new_period_alone_gets_the_history_that_the_model_holds(predict):
    latest = FRAME.query("year == 2024")
    alone = predict(latest)
    assert set(alone["forecast"]["id"]) == set(latest.query("status == 'Active'")["employee"])
    pd.testing.assert_frame_equal(people(alone), people(predict(FRAME)))
    strangers = predict(latest.assign(employee=latest["employee"] + "x"))
    assert not strangers["forecast"]["rmst"].equals(alone["forecast"]["rmst"])
    assert "have no history" in strangers.summary["notes"][0]


def test_new_labels_and_drift_are_named(predict):
    latest = FRAME.query("year == 2024 and status == 'Active'").drop(
        columns=["status", "exit_reason"]
    )
    results = predict(latest.assign(department="Legal", age=latest["age"] + 20))
    assert set(results.summary["drift"]) == {"department", "age"}
    assert results.summary["unseen"] == {"department": len(latest)}
    assert results["forecast"]["stay_1"].between(0, 1).all()


def test_missing_columns_are_named(predict):
    with pytest.raises(UserError, match=r"lacks columns .*'age' and 'overtime'"):
        predict(FRAME.drop(columns=["age", "overtime"]))


def test_a_status_under_another_name_still_marks_the_leavers(predict):
    renamed = predict(FRAME.rename(columns={"status": "employment status"}))
    pd.testing.assert_frame_equal(people(renamed), people(predict(FRAME)))


def answered(predict, frame, choice=0):
    with pytest.raises(UserError) as refusal:
        predict(frame)
    (question,) = refusal.value.questions
    return predict(frame, **question.answers[choice].options)


def test_a_missing_column_can_be_done_without(predict):
    results = answered(predict, FRAME.query("year == 2024").drop(columns=["age", "overtime"]))
    assert len(results["forecast"]) == len(FRAME.query("year == 2024 and status == 'Active'"))


def test_labels_that_were_too_rare_to_keep_are_not_new(run_job, tmp_path):
    frame = FRAME.query("status == 'Active'").drop(columns=["status", "exit_reason"])
    person = pd.factorize(frame["employee"])[0]
    frame["appointment_status"] = np.where(person % 3, "Career", "Temporary")
    frame.loc[frame["year"].idxmax(), "appointment_status"] = "Exempt"
    trained = run_job("survival", frame, id="employee", period="year", model="logistic")
    trained.save(tmp_path / "out")
    again = run_job("predict", frame, model=tmp_path / "out")
    assert len(again["forecast"]) == len(trained["forecast"])


def test_leavers_in_words_that_are_new(predict):
    latest = FRAME.query("year == 2024").drop(columns="exit_reason")
    staff = set(latest.query("status == 'Active'")["employee"])
    assert set(predict(latest.replace("Left", "ausgetreten"))["forecast"]["id"]) == staff
    assert set(answered(predict, latest.replace("Left", "Slutat"))["forecast"]["id"]) == staff
    finnish = latest.replace({"Left": "eronnut", "Active": "töissä"})
    results = answered(predict, finnish.rename(columns={"status": "tila"}))
    assert set(results["forecast"]["id"]) == staff


def test_a_number_that_has_gained_a_word(predict):
    latest = FRAME.query("year == 2024")
    worded = predict(latest.assign(age="Age " + latest["age"].astype(str)))
    pd.testing.assert_frame_equal(people(worded), people(predict(latest)))


@pytest.mark.parametrize(("frame", "shape"), [(dated(), DATES), (timed(), DURATIONS)])
def test_one_row_a_person(run_job, tmp_path, frame, shape):
    results = run_job("survival", saved(frame, tmp_path), **shape, model="forest")
    results.save(tmp_path / "out")
    current = frame.loc[results["forecast"]["row"]].drop(columns=list(shape.values())[1])
    more = {"as_of": results.summary["as_of"]} if shape is DATES else {}
    again = run_job("predict", saved(current, tmp_path), model=str(tmp_path / "out"), **more)
    assert list(again["forecast"]["rmst"]) == list(results["forecast"]["rmst"])


def test_a_status_stands_in_for_ends_that_the_file_lacks(run_job, tmp_path):
    frame = dated().assign(tila=lambda rows: rows["gone"].isna().map({True: "K", False: "E"}))
    run_job("survival", saved(frame, tmp_path), **DATES, model="cox").save(tmp_path / "out")
    data, model = saved(frame.drop(columns="gone"), tmp_path), str(tmp_path / "out")
    with pytest.raises(UserError, match="--event tila=E --present tila=K"):
        run_job("predict", data, model=model)
    results = run_job("predict", data, model=model, event="tila=E", present="tila=K")
    assert len(results["forecast"]) == frame["gone"].isna().sum()


def test_a_team_with_no_recent_hire_is_forecast_from_the_models_date(run_job, tmp_path):
    frame = dated().rename_axis("id").reset_index()
    results = run_job("survival", saved(frame, tmp_path), **DATES, id="id", model="cox")
    results.save(tmp_path / "out")
    team = frame[frame["gone"].isna() & (frame["hired"] < "2020")]
    again = run_job("predict", saved(team, tmp_path), model=str(tmp_path / "out"))
    assert again.summary["as_of"] == results.summary["as_of"]


def test_a_new_status_and_ids_without_their_zeros(run_job, tmp_path):
    frame = panel().assign(status="Active")
    frame["employee"] = [f"{code + 1:06}" for code in frame["employee"].factorize()[0]]
    results = run_job("survival", saved(frame, tmp_path), **PANEL, model="cox")
    results.save(tmp_path / "out")
    latest = frame.query("year == 2024").astype({"employee": int}).reset_index(drop=True)
    latest.loc[:9, "status"] = "Terminated"
    again = run_job("predict", saved(latest, tmp_path), model=str(tmp_path / "out"))
    assert list(again["forecast"]["rmst"]) == pytest.approx(list(results["forecast"]["rmst"][10:]))
