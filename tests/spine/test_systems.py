"""What differs between Windows and Unix. `make test-windows` runs these under Wine."""

import shlex
import sys
import threading
import time

import psutil
import pytest

from muster.shared import system
from muster.shared.locks import discard, is_locked, locked, sign, suspended_holder, try_lock
from muster.shared.store import LogEntry, StoredJob
from muster.shared.store.objects import Directory
from muster.shared.system import when_free
from muster.shared.text import command_line
from tests.harness import eventually
from tests.probe import read_trace


def test_a_lock_has_one_holder_or_is_shared(tmp_path):
    path = tmp_path / "lock"
    assert not is_locked(path)
    with locked(path, shared=True), locked(path, shared=True):
        assert try_lock(path) is None
        assert not is_locked(path)  # or two that look at once would each see a holder
    lock = try_lock(path)
    sign(lock)
    assert is_locked(path)
    assert try_lock(path) is None
    assert suspended_holder(path) is None
    discard(lock)
    assert not path.exists()


@pytest.mark.parametrize("depth", [0, 5], ids=["short path", "past 260 characters"])
def test_an_object_is_written_once_and_byte_for_byte(tmp_path, depth):
    objects = Directory(tmp_path.joinpath(*["Personalübersicht 人事 " * 2 + "x" * 10] * depth, "s"))
    objects.create()
    assert objects.put("a/b/c", [b"\n\r\n\x1a\x00"])
    assert not objects.put("a/b/c", [b"other"])
    assert objects.get("a/b/c") == b"\n\r\n\x1a\x00"
    assert (objects.keys("a"), objects.size_below("a")) == (["b/c"], 5)
    objects.delete("a")
    assert not objects.exists("a/b/c")


def test_work_goes_though_its_results_are_in_use_or_open_for_a_moment(tmp_path):
    job, large = StoredJob(Directory(tmp_path), "a1"), bytes(2 << 20)
    job.work.checkpoint(1, 0, large)
    job.work.commit(1, 1, large)
    held = job.work.last_checkpoint(1, 0), job.work.result(1, 1)
    job.work.checkpoint(1, 0, b"later")
    scanned = job.objects.path(f"{job.work.folder}/units/1/1").open("rb")
    threading.Timer(0.1, scanned.close).start()
    job.erase()
    assert job.size() == 0
    assert held == (large, large)


def test_a_busy_file_is_waited_for_and_a_forbidden_one_is_not_for_ever(monkeypatch):
    def action():
        if refusals:
            raise refusals.pop()
        return "done"

    monkeypatch.setattr(system, "BUSY_SECONDS", 60)
    refusals = [PermissionError()] * 3
    assert when_free(action) == "done"
    monkeypatch.setattr(system, "BUSY_SECONDS", 0.05)
    refusals = [PermissionError()] * 100
    with pytest.raises(PermissionError):
        when_free(action)


def test_a_log_keeps_its_order_within_one_tick_of_the_clock(tmp_path, monkeypatch):
    job, now = StoredJob(Directory(tmp_path), "a1"), time.time_ns()
    monkeypatch.setattr(time, "time_ns", lambda: now)
    for letter in "abcdefgh":
        job.log(LogEntry(letter))
    assert "".join(entry.message for entry in job.log_entries()) == "abcdefgh"


def test_commands_are_quoted_for_the_shell(monkeypatch):
    words = ["--out", r"C:\hr\out", "pay > 5", "O'Neil", "$pay", "O'Neil's 5%", ""]
    monkeypatch.setattr(sys, "platform", "linux")
    assert shlex.split(command_line(words)) == words
    monkeypatch.setattr(sys, "platform", "win32")
    assert (
        command_line(words) == r'''--out C:\hr\out "pay > 5" "O'Neil" '$pay' 'O''Neil''s 5%' ""'''
    )


def test_a_killed_drivers_slots_stop_and_its_lock_is_free(muster):
    trace = muster.folder / "trace"
    options = ["--seconds", 600, "--slots", 1, "--trace", trace]
    run = muster.start("run", "probe", *options, "--out", "out")
    slot = psutil.Process(eventually(lambda: read_trace(trace))[0].pid)
    job = muster.client().job("last")
    assert job.status().state == "running"
    run.kill()
    eventually(lambda: not slot.is_running() or slot.status() == psutil.STATUS_ZOMBIE)
    eventually(lambda: job.status().state == "queued")
