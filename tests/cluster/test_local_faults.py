"""The local cluster with damaged files, a stepped clock, a full disk and a frozen scheduler."""

import json
import sys

import psutil
import pytest

from muster.scheduler.local import LocalCluster
from muster.scheduler.local.watchdog import Watchdog
from muster.shared.broker import Broker
from muster.shared.errors import StoreUnavailable, UserError
from muster.shared.settings import Settings
from tests.harness import Muster, eventually


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Muster(tmp_path_factory.mktemp("faults")) as muster:
        muster("up", "--workers", 2)
        yield muster


def local(muster):
    return LocalCluster(Settings.load(home=muster.home))


def process(muster, name):
    return psutil.Process(eventually(lambda: local(muster).read("pids", {}).get(name))[0])


def have_ended(processes):
    try:
        return not any(each.is_running() and each.status() != "zombie" for each in processes)
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("damage", [b"", b"\xff\x00", b"[1]"])
def test_damaged_files_leave_a_running_cluster_as_it_is(cluster, damage):
    worker = process(cluster, "worker-2")
    for name in ("workers", "pids", "address"):
        (cluster.home / "cluster" / name).write_bytes(damage)
    eventually(local(cluster).broker_url)
    assert "Dashboard: http" in cluster("up", "--workers", 2).stdout
    assert process(cluster, "worker-2") == worker


def test_up_does_not_pass_off_another_versions_cluster(cluster, monkeypatch):
    monkeypatch.setattr("muster.scheduler.local.VERSION", "99.0")
    for command in (local(cluster).up, local(cluster).scale):
        with pytest.raises(UserError, match=r"this is 99\.0; to replace it: muster down"):
            command(1)
    assert local(cluster).read("workers", 0) == 2


def test_up_and_scale_say_that_the_store_has_gone(cluster):
    marker = cluster.home / "store" / "format"
    away = marker.rename(marker.with_name("away"))
    try:
        for command in (local(cluster).up, local(cluster).scale):
            with pytest.raises(StoreUnavailable, match="is it mounted"):
                command(1)
    finally:
        away.rename(marker)
    assert local(cluster).read("workers", 0) == 2


def test_a_full_disk_and_a_dead_worker_leave_the_rest_running(cluster):
    folder = cluster.home / "cluster"
    victim, others = process(cluster, "worker-1"), process(cluster, "supervisor").children()
    others.remove(victim)
    (folder / ".pids").symlink_to("/dev/full")
    (folder / "worker-1.log").unlink()
    (folder / "worker-1.log").symlink_to(folder / "cannot/be/made")
    victim.kill()
    eventually(lambda: not victim.is_running())
    cluster("up", "--workers", 2)  # waits for the new worker
    assert process_id(folder, "worker-1") == victim.pid  # nothing could be written
    assert all(each.is_running() for each in others)
    (folder / ".pids").unlink()
    eventually(lambda: process_id(folder, "worker-1") != victim.pid)


def process_id(folder, name):
    return json.loads((folder / "pids").read_text()).get(name, [None])[0]


def test_a_frozen_scheduler_is_replaced(cluster):
    frozen = process(cluster, "scheduler")
    frozen.suspend()
    Broker(local(cluster).broker_url()).retire()  # as when its heartbeat has lapsed
    cluster("run", "probe", "--units", 2, "--out", "out")
    assert not frozen.is_running()
    assert "is replaced" in (cluster.home / "cluster/supervisor.log").read_text()


def test_a_scheduler_is_given_time_to_start_and_is_not_blamed_for_redis():
    watchdog = Watchdog()

    def frozen_at(pid, is_beating, seconds):
        return next((now for now in seconds if watchdog.is_frozen(pid, is_beating, now)), None)

    assert frozen_at(1, False, range(60)) is None
    assert frozen_at(1, True, range(60, 70)) is None
    assert frozen_at(1, None, range(70, 500)) is None
    assert frozen_at(1, False, range(500, 600)) == 510
    assert frozen_at(2, True, [600]) is None
    assert frozen_at(2, False, range(601, 700)) == 621


def test_up_and_down_go_on_after_a_step_of_the_clock(muster, monkeypatch):
    muster("up", "--workers", 1)
    supervisor = process(muster, "supervisor")
    family = [supervisor, *supervisor.children(recursive=True)]
    booted = psutil.boot_time()
    # Linux gives the time of boot, and so of each process's start, by the present clock.
    monkeypatch.setattr(psutil._psplatform, "boot_time", lambda: booted + 5)
    local(muster).up(1)
    assert local(muster).down()
    eventually(lambda: have_ended(family))


def test_down_finds_a_killed_supervisors_processes_and_no_others(muster):
    folder = muster.home / "cluster"
    folder.mkdir(parents=True)
    (folder / "pids").touch()
    muster("up", "--workers", 1)
    supervisor = process(muster, "supervisor")
    orphans = supervisor.children(recursive=True)
    looks_at_logs = f"import os, time; os.chdir({str(folder)!r}); time.sleep(600)"
    bystander = muster.start_program([sys.executable, "-c", looks_at_logs])
    eventually(lambda: bystander.cwd() == str(folder))
    supervisor.kill()
    eventually(lambda: not local(muster).is_up)
    (folder / "pids").write_text("")
    assert "The cluster is down" in muster("down").stdout
    eventually(lambda: have_ended(orphans))
    assert bystander.poll() is None
