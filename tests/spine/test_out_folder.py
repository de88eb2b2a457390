import errno
import json
import os
import stat
from pathlib import Path

import pytest

from muster.scheduler import UserError
from muster.workers.kinds.contribution import example
from tests.python.people import staff


@pytest.fixture(scope="module")
def survival(run_job):
    return run_job("survival", staff(), duration="months", event="left", model="cox")


@pytest.fixture(scope="module")
def shares(run_job):
    return run_job("contribution", example.data(), period="month", target="sales", kpis="calls")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_another_kind_moves_aside_all_that_muster_wrote_and_nothing_else(
    survival, shares, tmp_path
):
    survival.save(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "drivers.csv").write_text("with my remarks")
    shares.save(tmp_path)
    assert set(contents(tmp_path)) == {*shares.files, "notes.txt", "drivers.csv"}
    assert set(contents(tmp_path / "earlier-survival")) == set(survival.files) - {"drivers.csv"}


def test_the_same_kind_replaces_its_files_and_no_other_kinds(survival, shares, tmp_path):
    for results in (survival, survival, shares, survival, shares):
        results.save(tmp_path)
    folders = {path.name for path in tmp_path.iterdir() if path.is_dir()}
    assert folders == {"earlier-survival", "earlier-survival-2", "earlier-contribution"}


@pytest.mark.parametrize("name", ["headcount.csv", "summary.json", "report.html"])
@pytest.mark.parametrize("was_musters", [False, True])
def test_someones_own_file_is_never_overwritten(survival, tmp_path, name, was_musters):
    if was_musters:
        survival.save(tmp_path)
    (tmp_path / name).write_text('{"files": ["headcount.csv"]}')
    before = contents(tmp_path)
    with pytest.raises(UserError, match="muster results"):
        survival.save(tmp_path)
    assert contents(tmp_path) == before


def test_a_folder_from_the_first_version_is_replaced(survival, shares, tmp_path):
    for name in set(survival.files) - {"results.xlsx"}:
        (tmp_path / name).write_bytes(survival.read(name))
    assert "files_sha256" not in json.loads((tmp_path / "summary.json").read_text())
    shares.save(tmp_path)
    assert set(contents(tmp_path)) == set(shares.files)


def test_predict_keeps_the_model_that_it_used_and_a_later_job_does_not(
    survival, shares, run_job, tmp_path
):
    survival.save(tmp_path)
    trained = contents(tmp_path)
    run_job("predict", staff(), model=tmp_path).save(tmp_path)
    assert contents(tmp_path / "earlier-survival") == trained
    assert contents(tmp_path)["model.safetensors"] == survival.read("model.safetensors")
    shares.save(tmp_path)
    assert "model.safetensors" not in contents(tmp_path)


@pytest.mark.parametrize(("call", "allowed"), [("fsync", 2), ("rename", 3), ("rename", 15)])
def test_a_full_disk_leaves_the_earlier_results_whole(
    survival, shares, tmp_path, monkeypatch, call, allowed
):
    survival.save(tmp_path)
    before, real, calls = contents(tmp_path), getattr(os, call), iter(range(99))

    def fail_once(*arguments):
        if next(calls) == allowed:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(*arguments)

    monkeypatch.setattr(os, call, fail_once)
    with pytest.raises(OSError, match="No space"):
        shares.save(tmp_path)
    assert contents(tmp_path) == before
    assert len(list(tmp_path.iterdir())) == len(before)


@pytest.mark.parametrize(
    ("made", "mode"),
    [(None, 0o600), (0o755, 0o600), (0o775, 0o600), (0o750, 0o640), (0o2775, 0o660)],
)
def test_results_are_private_unless_the_folder_is_a_groups(shares, tmp_path, made, mode):
    folder = tmp_path / "out"
    if made:
        folder.mkdir()
        folder.chmod(made)
    shares.save(folder)
    assert stat.S_IMODE(folder.stat().st_mode) == (made or 0o700)
    assert {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()} == {mode}


def test_a_file_that_is_held_open_loses_nothing(survival, shares, tmp_path, monkeypatch):
    survival.save(tmp_path)
    before, rename = contents(tmp_path), Path.rename

    def unless_held(source, target):
        if source == tmp_path / "results.xlsx":
            raise PermissionError
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", unless_held)
    with pytest.raises(UserError, match=r"results\.xlsx; close any program"):
        shares.save(tmp_path)
    assert contents(tmp_path) == before
