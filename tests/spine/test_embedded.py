"""The commands with no cluster, on the probe kind."""

import json
import signal
import sys

import psutil
import pytest

from tests.harness import eventually
from tests.probe import read_trace


def test_a_submitted_job_waits_to_be_driven(muster):
    submitted = muster("submit", "probe", "--units", 5, "--seed", 1)
    job = submitted.stdout.removesuffix("\n")
    assert f"muster wait {job}" in submitted.stderr
    assert muster.status(job)["state"] == "queued"
    assert "still queued" in muster("results", job, "--out", "out", status=1).stderr
    muster("wait", job[:5], PATH="")  # so with no Redis to be found
    assert "The sum is 15" in muster("results", "last", "--out", "out").stdout
    assert json.loads((muster.folder / "out/summary.json").read_text())["spec"]["seed"] == 1
    status = muster.status(job)
    assert (status["state"], status["units_done"], status["units_total"]) == ("done", 7, 7)
    assert status["cpu_seconds"] > 0
    assert status["peak_memory_bytes"] > 10e6
    stages = muster.client().store.job(job).work.stage_figures()
    assert [(each.name, each.units) for each in stages] == [
        ("prepare", 1),
        ("round 0", 5),
        ("report", 1),
    ]
    assert all(0 < each.longest_seconds <= each.cpu_seconds for each in stages)
    assert "already ended" in muster("cancel", job, status=2).stderr

    muster("delete", job)
    assert muster.status()["jobs"] == []
    assert [path.name for path in muster.home.rglob(f"*{job}*")] == [job]  # the empty tombstone


def test_a_retry_goes_on_from_the_finished_units(muster):
    broken, trace = muster.folder / "broken", muster.folder / "trace"
    broken.touch()
    options = ["--fault", "raise", "--fault-while", broken, "--trace", trace, "--seconds", 0.3]
    failed = muster("run", "probe", *options, "--out", "out", status=1)
    assert "RuntimeError: the probe was told to raise" in failed.stderr
    assert "Traceback" not in failed.stderr
    assert "Traceback" in muster("logs", "last").stdout
    kept = muster.status("last")["units_done"] - 1
    before = len(read_trace(trace))
    broken.unlink()
    muster("retry", "last")
    assert kept >= 1
    assert len(read_trace(trace)) - before <= 4 - kept
    assert muster.status("last")["state"] == "done"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("crash", "3 times"), ("overflow", "lack of memory"), ("hang", "no progress in 8 s")],
)
def test_a_unit_that_crashes_or_hangs_fails_its_job(muster, fault, cause):
    deadline = 8 if fault == "hang" else 600
    failed = muster(
        "run", "probe", "--fault", fault, "--deadline", deadline, "--out", "o", status=1
    )
    assert cause in failed.stderr


def test_units_take_turns_in_the_memory_that_there_is(muster):
    trace = muster.folder / "trace"
    muster.environment["MUSTER_MEMORY"] = "1.1GB"
    options = ["--units", 2, "--seconds", 0.5, "--trace", trace]
    muster("run", "probe", *options, "--stated-megabytes", 600, "--out", "out")
    first, second = read_trace(trace)
    assert second.time - first.time >= 0.5
    failed = muster("run", "probe", *options, "--stated-megabytes", 1200, "--out", "o", status=1)
    assert "needs 1.20 GB of memory" in failed.stderr
    assert len(read_trace(trace)) == 2


def test_a_scratch_folder_goes_even_when_its_owner_is_killed(muster):
    script = """if True:
        import time
        from muster.shared.scratch import scratch_folder
        with scratch_folder() as folder:
            (folder / "staff.csv").touch()
            time.sleep(600)
    """
    owner = muster.start_program([sys.executable, "-c", script], TMPDIR=str(muster.folder))
    (file,) = eventually(lambda: list(muster.folder.glob("muster-*/staff.csv")))
    owner.kill()
    eventually(lambda: not file.parent.exists())


@pytest.mark.skipif(sys.platform == "win32", reason="there Ctrl-C is no signal; see test_systems")
def test_ctrl_c_loses_nothing_and_says_how_to_go_on(muster):
    trace = muster.folder / "trace"
    options = ["--units", 2, "--steps", 12, "--seconds", 0.2]
    run = muster.start("run", "probe", *options, "--trace", trace, "--out", "out")
    eventually(lambda: (0, 0, 3) in [line[:3] for line in read_trace(trace)])
    assert muster.client().job("last").status().state == "running"
    pool = run.children()
    run.send_signal(signal.SIGINT)
    assert run.wait() == 130
    assert not psutil.wait_procs(pool, timeout=30)[1]
    job = muster.status("last")["id"]
    assert f"muster wait {job}" in run.log.read_text()

    muster("wait", job)
    assert [line[:3] for line in read_trace(trace)].count((0, 0, 0)) == 1
    resumed = muster("results", job, "--out", "out").stdout.splitlines()[0]
    assert resumed == muster("run", "probe", *options, "--out", "quiet").stdout.splitlines()[0]


def test_cancel_stops_a_run_in_another_process(muster):
    trace = muster.folder / "trace"
    run = muster.start("run", "probe", "--seconds", 600, "--trace", trace, "--out", "out")
    eventually(lambda: read_trace(trace))
    muster("cancel", "last")
    assert run.wait(60) == 1
    assert "was cancelled" in run.log.read_text()
    assert not psutil.pid_exists(read_trace(trace)[0].pid)


def test_damage_fails_the_job_and_a_retry_repairs_it(muster):
    muster("run", "probe", "--out", "first")
    (path,) = (muster.home / "store").glob("jobs/*/results")
    path.write_bytes(path.read_bytes()[:-20])
    assert "damaged" in muster("results", "last", "--out", "second", status=1).stderr
    muster("retry", "last")
    muster("results", "last", "--out", "second")
    first, second = (muster.folder / name / "values.csv" for name in ("first", "second"))
    assert first.read_bytes() == second.read_bytes()
