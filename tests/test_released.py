"""What a released version stored opens in this one, and gives the same forecasts.

The archive was written by the commit in its name, from generated data, and is never rewritten. It
has a store, and a model of each family with a new file and that file's forecast.
"""

import json
import tarfile
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from muster.scheduler import Client, UserError
from muster.shared.bundle import pack, unpack
from muster.shared.store.seal import unseal_json
from muster.shared.table import read_table
from muster.workers.models.files import read_model, write_model

SURVIVAL = ["logistic", "cox", "boosted", "forest", "network", "paper"]
TRANSMISSION = ["number", "labels", "reached"]


@pytest.fixture
def released(tmp_path):
    with tarfile.open(Path(__file__).with_name("released-abe6eeb.tar.xz")) as archive:
        # Debian 12's Python has no `filter` argument.
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(tmp_path)
    return tmp_path


def assert_same(found, expected):
    """Later versions may add columns."""
    pd.testing.assert_frame_equal(found[list(expected)], expected, rtol=1e-4, check_dtype=False)


@pytest.mark.parametrize("name", [*SURVIVAL, *TRANSMISSION])
def test_a_saved_model_gives_the_same_forecast(released, run_job, name):
    folder = released / "models" / name
    run_job("predict", folder / "new.csv", model=folder).save(released / "out")
    places = (released / "out", folder)
    assert_same(*(pd.read_csv(place / "forecast.csv") for place in places))
    if name in SURVIVAL:  # The totals, since later versions pool small groups.
        assert_same(*(pd.read_csv(each / "headcount.csv").query("by == 'all'") for each in places))


@pytest.mark.parametrize("name", [*SURVIVAL, *TRANSMISSION])
def test_a_model_is_written_back_with_the_same_content(released, name):
    file = (released / "models" / name / "model.safetensors").read_bytes()
    before, after = (
        unpack(unpack(each)["content"]) for each in (file, write_model(read_model(file)))
    )
    np.testing.assert_equal(after, before)


@pytest.mark.parametrize("name", TRANSMISSION)
def test_an_answers_effect_is_what_the_prediction_loses_without_it(released, name):
    folder = released / "models" / name
    model = read_model((folder / "model.safetensors").read_bytes())
    cases = model.read(read_table(folder / "new.csv", like=model.record), None)
    predicted, effects = model.predict(cases), model.explain(cases).effects
    for feature, coding in enumerate(model.codings):
        codes, values = cases.codes.copy(), cases.values.copy()
        codes[:, feature], values[:, feature] = len(coding.labels), 0
        lost = predicted - model.predict(replace(cases, codes=codes, values=values))
        expected = lost[np.arange(len(lost)), predicted.argmax(axis=1)]
        np.testing.assert_allclose(effects[:, feature], expected, atol=1e-4 * model.model.scale)
    assert effects.any()


def test_a_model_that_is_damaged_or_off_the_schema_is_refused(released):
    whole = (released / "models" / "cox" / "model.safetensors").read_bytes()
    saved = unpack(whole)
    content = unpack(saved["content"])
    del content["forecaster"]["ensemble"]["members"][0]["baseline"]
    partial = pack(saved | {"content": pack(content), "crc32": zlib.crc32(pack(content))})
    for file in (whole[:-9], whole[:-1] + b"x", b"", b"id,name\n1,2\n", partial):
        with pytest.raises(UserError, match="damaged"):
            read_model(file)
    with pytest.raises(UserError, match="newer version"):
        read_model(pack(saved | {"format": 99}))


def test_the_store_opens_and_its_waiting_job_finishes(released):
    client = Client(home=released / "home", store=released / "store")
    jobs = [client.job(entry.run.job) for entry in client.store.entries()]
    assert [job.status().state for job in jobs] == ["done", "done", "failed", "queued"]
    survival, contribution, refused, waiting = jobs
    assert contribution.results()["shares"]["payout"].sum() == pytest.approx(1000)
    assert survival.log()[0].message == "submitted as a survival job"
    with pytest.raises(UserError, match="no column 'weeks'"):
        refused.results()

    forecast = survival.results()["forecast"].filter(regex=r"^(id|row|rmst|stay_\d+)$")
    assert_same(waiting.wait(progress=False).results()["forecast"], forecast)
    data = client.store.job(survival.id).input("data")
    assert_same(client.run("predict", data, model=survival)["forecast"], forecast)


def test_a_job_is_still_stored_with_the_fields_of_format_1(released):
    def fields(store):
        paths = [*store.glob("jobs/*/record"), *store.glob("jobs/*/log/*")]
        paths += store.glob("ledger/*/*.end")
        return {json.dumps(sorted(unseal_json(path.read_bytes(), ""))) for path in paths}

    client = Client(home=released / "home")
    client.submit("simulation").cancel()
    assert fields(released / "home" / "store") == fields(released / "store")
