"""The client as a script or a notebook uses it: DataFrames in, and DataFrames out."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from muster.scheduler import Client, UserError
from muster.scheduler.bars import progress_bars
from muster.shared.work import Progress
from tests.harness import run_in_process

OPTIONS = {"id": "badge", "start": "hired", "end": "gone", "by": "team", "model": "cox"}
FORMULA = "=SUM(A1)"


def staff():
    rng = np.random.default_rng(0)
    team = rng.choice([FORMULA, "Finance", "Sales"], 240)
    hired = pd.Timestamp("2019-01-01") + pd.to_timedelta(rng.integers(1500, size=240), "D")
    gone = hired + pd.to_timedelta(rng.exponential(np.where(team == "Sales", 400, 1500)), "D")
    columns = {
        "team": pd.Categorical(team, ["Sales", "Finance", FORMULA, "Unused"]),
        "rating": pd.array(rng.choice(np.array([1, 2, 3, None]), 240), "Int64"),
        "hired": hired.tz_localize("Asia/Tokyo"),
        "gone": gone.normalize().where(gone < "2024-01-01"),
    }
    return pd.DataFrame(columns, pd.Index([f"{number:05}" for number in range(240)], name="badge"))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("client")


@pytest.fixture(scope="module")
def results(home):
    return run_in_process(home, "survival", staff(), **OPTIONS)


def test_ids_and_labels_come_back_as_they_went_in(results):
    current, forecast = staff().query("gone.isna()"), results["forecast"]
    assert forecast["id"].tolist() == current.index.tolist()
    assert forecast["team"].tolist() == current["team"].tolist()
    assert FORMULA in set(forecast["team"])
    assert f"'{FORMULA}".encode() in results.read("forecast.csv")


def test_a_frame_gives_the_tables_of_its_file(results, home, tmp_path):
    frame = staff()
    frame.assign(hired=frame["hired"].dt.date).to_csv(tmp_path / "staff.csv")
    from_file = run_in_process(home, "survival", tmp_path / "staff.csv", **OPTIONS)
    assert list(from_file) == list(results)
    for name in results:
        pd.testing.assert_frame_equal(results[name], from_file[name], check_exact=True)


def test_predict_takes_a_job_or_its_results(results, home):
    current = staff().query("gone.isna()").drop(columns="gone")
    for model in (results, Client(home=home).job(results.summary["id"])):
        again = run_in_process(
            home, "predict", current, model=model, as_of=results.summary["as_of"]
        )
        columns = ["id", "team", "rmst"]
        pd.testing.assert_frame_equal(again["forecast"][columns], results["forecast"][columns])


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (np.zeros((3, 3)), {}, "DataFrame or a path"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), {}, "two columns called 'a'"),
        (staff(), {"horizon": 3}, "did you mean 'horizons'"),
    ],
)
def test_a_wrong_call_stores_nothing(tmp_path, data, options, message):
    with pytest.raises(UserError, match=message):
        Client(home=tmp_path).submit("survival", data, **OPTIONS, **options)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_notebook_gets_bars_with_no_widgets(monkeypatch):
    drawn = []

    def draw(bars):
        drawn.append(bars._repr_mimebundle_(None, None)["text/plain"])

    ipython = SimpleNamespace(display=lambda bars, display_id: SimpleNamespace(update=draw))
    for name in ("ipykernel", "IPython.display"):
        monkeypatch.setitem(sys.modules, name, ipython)
    monkeypatch.setattr("rich.console._is_jupyter", lambda: True)
    monkeypatch.setattr("rich._console", None)
    with progress_bars(enabled=True) as show:
        show(Progress(2, 9, "train", 1, 8))
        show(None)
    assert ["train" in drawn[0], "1/8" in drawn[0], "8/8" in drawn[1]] == [True] * 3


SCRIPT = f"""
import sys
from muster.scheduler import Client
assert not {{"numpy", "pandas", "sklearn"}} & set(sys.modules)
import pandas as pd
print("started")
results = Client().run("survival", pd.read_parquet("staff.parquet"), **{OPTIONS!r})
results["forecast"].to_parquet("forecast.parquet")
"""


@pytest.mark.parametrize("workers", [0, 1], ids=["embedded", "cluster"])
def test_a_script_needs_no_main_guard(results, muster, workers):
    if workers:
        muster("up", "--workers", workers)
    staff().to_parquet(muster.folder / "staff.parquet")
    (muster.folder / "script.py").write_text(SCRIPT)
    done = subprocess.run(
        [sys.executable, "script.py"],
        cwd=muster.folder,
        env=muster.environment,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (0, "started\n"), done.stderr
    forecast = pd.read_parquet(muster.folder / "forecast.parquet")
    pd.testing.assert_frame_equal(forecast, results["forecast"], check_exact=True)
    assert len(muster.client().overview().workers) == workers
