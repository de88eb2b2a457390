"""Names, sweeps, slots, figures, and jobs that wait for others."""

import csv
import json
from datetime import timedelta

import pytest

from muster.scheduler import Client, JobFailed, UserError
from tests.harness import eventually
from tests.probe import read_trace

TABLE = "first,second,passed\n" + "".join(
    f"{n % 2},{n % 3},{int(n % 2 or n % 7 == 0)}\n" for n in range(300)
)
QUICK = {"target": "passed", "order": 1, "max_order": 1, "permutations": 0}


@pytest.fixture
def client(tmp_path, monkeypatch):
    monkeypatch.setenv("MUSTER_KINDS", "probe=tests.probe:ProbeSpec")
    (tmp_path / "data.csv").write_text(TABLE)
    return Client(home=tmp_path / "home", slots=1)


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_status_gives_the_name_and_each_stages_figures(muster):
    trace = muster.folder / "trace"
    options = ["--name", "March [b]", "--units", 6, "--trace", trace, "--seconds", 0.05]
    muster("run", "probe", *options, "--slots", 1, "--out", "out")
    assert len({line.pid for line in read_trace(trace)}) == 1
    status = muster.status("March [b]")
    assert status["name"] == "March [b]"
    stages = status["stages"]
    assert [(each["name"], each["units"]) for each in stages][:2] == [
        ("prepare", 1),
        ("round 0", 6),
    ]
    assert 1 <= status["usable_workers"] <= 6
    total, longest = (
        sum(each[key] for each in stages) for key in ("cpu_seconds", "longest_seconds")
    )
    assert status["most_speedup"] == pytest.approx(total / longest)
    shown = muster("status", "last").stdout
    assert all(words in shown for words in ("March [b]", "round 0", "Longest unit", "can use"))
    assert all(words in muster("status").stdout for words in ("March [b]", "The store holds"))


def test_a_sweeps_name_points_to_its_jobs(client):
    job = client.submit("probe", name="weekly seed=1")
    with pytest.raises(UserError, match=rf"{job.id} \(weekly seed=1\)"):
        client.job("weekly")


def test_a_name_that_could_mean_two_jobs_finds_neither(client):
    first = client.submit("probe", name="weekly")
    assert client.job("weekly").id == first.id
    client.submit("probe", name="weekly")
    client.submit("probe", name=first.id[:4])
    for name in ("weekly", first.id[:4]):
        with pytest.raises(UserError, match="could be any of"):
            client.job(name)


def test_the_estimate_comes_before_the_long_stage_and_needs_no_numerics(muster):
    job = muster.submit("probe", "--units", 7, "--seconds", 600)
    wait = muster.start("wait", job, "--slots", 1)
    eventually(lambda: "round 0" in wait.log.read_text())
    assert "7 units.\n" in wait.log.read_text().partition("round 0")[0]
    second = muster.start("wait", job, PYTHONPROFILEIMPORTTIME="1")
    eventually(lambda: "7 units." in second.log.read_text())
    assert "numpy" not in second.log.read_text()
    muster("cancel", job)
    assert (wait.wait(60), second.wait(60)) == (1, 1)
    assert wait.log.read_text().count("7 units.") == 1


def test_a_sweep_ends_in_one_table(muster):
    each = ["--each", "seed=1,2", "--each", "units=2,3"]
    shown = muster("run", "probe", *each, "--slots", 1, "--out", "out").stdout
    rows = rows_of(muster.folder / "out/sweep.csv")
    found = [(row["seed"], row["units"], float(row["sum"])) for row in rows]
    assert found == [("1", "2", 3), ("1", "3", 6), ("2", "2", 5), ("2", "3", 9)]
    for row in rows:
        summary = json.loads((muster.folder / "out" / row["folder"] / "summary.json").read_text())
        assert summary["id"] == row["job"] and row["job"] in shown


def test_a_sweep_that_cannot_write_one_folder_writes_none(client, tmp_path):
    def saved(units):
        sweep = client.sweep("probe", each={"seed": [1, 2]}, units=units)
        return sweep.wait(progress=False).save(tmp_path / "out")

    table = saved(2)
    (table.parent / "seed=2/report.html").write_text("with my remarks")
    before = {path: path.read_bytes() for path in table.parent.rglob("*.*")}
    with pytest.raises(UserError, match="nothing was written"):
        saved(3)
    assert {path: path.read_bytes() for path in table.parent.rglob("*.*")} == before


@pytest.mark.parametrize("command", ["run probe --out out", "up"])
def test_too_little_memory_is_refused_before_anything_is_stored(muster, command):
    muster.environment["MUSTER_MEMORY"] = "100MB"
    assert "200MB or more" in muster(*command.split(), status=2).stderr
    assert not list(muster.home.glob("*"))


def test_a_submitted_sweep_goes_on_past_a_job_that_fails(muster):
    ids = muster.submit("probe", "--fault", "raise", "--each", "units=3,2", "--name", "n").split()
    assert [job["name"] for job in muster.status()["jobs"]] == ["n units=3", "n units=2"]
    muster("wait", *ids, "--slots", 1, status=1)
    muster("results", *ids, "--out", "out", status=1)
    rows = rows_of(muster.folder / "out/sweep.csv")
    found = [(row["units"], row["state"], row["sum"], row["folder"]) for row in rows]
    assert found == [("3", "failed", "", ""), ("2", "done", "1", "units=2")]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--each seed", "KEY=A,B"),
        ("--each sed=1,2", "did you mean 'seed'"),
        ("--each seed=1,x", "`seed` cannot be 'x'"),
        ("--each seed=1,2 --seed 3", "both"),
    ],
)
def test_a_wrong_sweep_stores_no_job(muster, words, message):
    assert message in muster("submit", "probe", *words.split(), status=2).stderr
    assert not list(muster.home.glob("store/jobs/*"))


def test_a_sweep_is_refused_past_its_limit(client):
    with pytest.raises(UserError, match="10,000 jobs"):
        client.sweep("probe", each={"seed": range(100), "units": range(100)})


def test_a_sweep_stores_its_data_once_and_outlives_a_sibling(client, tmp_path):
    sweep = client.sweep("transmission", tmp_path / "data.csv", each={"seed": [1, 2]}, **QUICK)
    files = [path for path in client.settings.home.rglob("*") if path.is_file()]
    assert [path.read_bytes() for path in files].count(TABLE.encode()) == 1
    sweep.jobs[0].delete()
    with pytest.raises(JobFailed, match="deleted"):
        sweep.wait(progress=False)
    table = sweep.table()
    assert table["state"].tolist() == ["deleted", "done"]
    assert table["holdout_score"][1] == sweep.jobs[1].results().summary["holdout_score"]


def test_predict_waits_for_its_model_and_fails_while_that_does(client, tmp_path):
    model = client.submit("transmission", tmp_path / "data.csv", **QUICK)
    job = client.submit("predict", tmp_path / "data.csv", model=model)
    assert model.id in job.status().waiting_for
    model.cancel()
    assert client.prune(timedelta(0)) == []
    with pytest.raises(JobFailed, match=f"was cancelled; to go on: muster retry {job.id}"):
        job.wait(progress=False)
    results = job.retry().wait(progress=False).results()
    assert len(results["forecast"]) == 300
    digest = client.store.job(client.submit("predict", tmp_path / "data.csv", model=model).id)
    assert results.summary["input_sha256"] == digest.record.input_hashes
