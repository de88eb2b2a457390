"""`muster up` and what goes with it: real Redis, real Celery workers."""

import os
import signal

import psutil
import pytest

from tests.harness import Muster, eventually
from tests.probe import read_trace


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Muster(tmp_path_factory.mktemp("a-long-name-for-a-folder-" * 4)) as muster:
        muster("up", "--workers", 2)
        yield muster


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "trace"


def test_the_cluster_and_the_local_pool_give_the_same_tables(cluster, muster, trace):
    options = ["--units", 30, "--rounds", 2, "--seconds", 0.05, "--gpu", "--out", "out"]
    cluster("run", "probe", *options, "--trace", trace)
    muster("run", "probe", *options)
    tables = [(each.folder / "out/values.csv").read_bytes() for each in (cluster, muster)]
    assert tables[0] == tables[1]
    workers = {worker["pid"] for worker in cluster.status()["workers"]}
    assert {start.worker_pid for start in read_trace(trace)} == workers


def test_scale_adds_a_worker_to_a_running_job_and_cancel_kills_its_units(cluster, trace):
    job = cluster.submit("probe", "--units", 10, "--seconds", 600, "--trace", trace)
    cluster("scale", 3)
    eventually(lambda: len(read_trace(trace)) == 3)
    expected = {"name": "cpu", "waiting": 7, "running": 3}
    eventually(lambda: cluster.status()["queues"][0] == expected)
    assert "round 0 0/10" in cluster("status").stdout
    cluster("cancel", job)
    eventually(lambda: not any(psutil.pid_exists(start.pid) for start in read_trace(trace)))
    assert cluster.status(job)["state"] == "cancelled"
    cluster("scale", 2)


def test_a_killed_workers_unit_goes_on_from_its_checkpoint(cluster, trace):
    job = cluster.submit("probe", "--units", 1, "--steps", 20, "--seconds", 0.2, "--trace", trace)
    eventually(lambda: len(read_trace(trace)) > 5)
    os.kill(read_trace(trace)[0].worker_pid, signal.SIGKILL)
    cluster("wait", job)
    assert len({start.worker_pid for start in read_trace(trace)}) == 2
    assert len(read_trace(trace)) <= 21
    assert cluster.status(job)["retries"] >= 1
    eventually(lambda: len(cluster.status()["workers"]) == 2)


def test_sigterm_hands_a_checkpointed_unit_to_another_worker(cluster, trace):
    job = cluster.submit("probe", "--units", 1, "--steps", 30, "--seconds", 0.2, "--trace", trace)
    drained = eventually(lambda: read_trace(trace))[0].worker_pid
    os.kill(drained, signal.SIGTERM)
    cluster("wait", job)
    assert read_trace(trace)[-1].worker_pid != drained
    assert [start.step for start in read_trace(trace)] == list(range(30))


def test_bad_units_fail_their_own_jobs_alone(cluster):
    faults = {"raise": "told to raise", "crash": "3 times"}
    bad = {fault: cluster.submit("probe", "--fault", fault) for fault in faults}
    cluster("run", "probe", "--units", 20, "--seconds", 0.1, "--out", "out")
    for fault, job in bad.items():
        assert faults[fault] in cluster("wait", job, status=1).stderr


def test_a_deleted_job_leaves_nothing_though_its_units_were_running(cluster, trace):
    job = cluster.submit("probe", "--steps", 10_000, "--seconds", 0.001, "--trace", trace)
    eventually(lambda: read_trace(trace))
    cluster("delete", job)
    eventually(lambda: cluster.status()["queues"][0]["running"] == 0)
    eventually(lambda: not (cluster.home / "store/jobs" / job).exists())


def test_a_client_with_another_store_is_refused(cluster, tmp_path):
    refused = cluster("submit", "probe", status=2, MUSTER_STORE=str(tmp_path / "other"))
    assert "another store" in refused.stderr


def test_down_ends_every_process_and_keeps_open_jobs(muster, trace):
    rivals = [muster.start("up", "--workers", 1) for _ in range(2)]
    assert [rival.wait(120) for rival in rivals] == [0, 0]
    job = muster.submit("probe", "--units", 8, "--seconds", 0.5, "--trace", trace)
    supervisor = psutil.Process(eventually(lambda: read_trace(trace))[0].worker_pid).parent()
    processes = supervisor.children(recursive=True)
    muster("down")
    eventually(lambda: not any(p.is_running() and p.status() != "zombie" for p in processes))
    muster("wait", job)
    assert "no local cluster is up" in muster("scale", 1, status=2).stderr


def test_up_says_what_it_needs(muster):
    assert "needs redis-server" in muster("up", status=2, PATH="").stderr
