"""The installed command on Windows. `make test-windows` runs these under Wine."""

import json
import re
import subprocess
import sys
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import psutil
import pytest

from muster.shared.system import IS_WINDOWS
from tests.harness import eventually
from tests.probe import read_trace

pytestmark = pytest.mark.skipif(not IS_WINDOWS, reason="they are about Windows")


@pytest.mark.parametrize("kind", ["contribution", "simulation", "transmission", "survival", "plan"])
def test_an_example_gives_its_golden_tables_and_leaves_no_work(muster, kind):
    from tests.test_golden import differences, stored  # imports all the numerics

    folder = "Équipe Łódź 人事"
    muster("example", kind, "--out", folder)
    muster("run", f"{folder}\\job.toml", "--out", f"{folder}\\out")
    golden = stored("panel" if kind == "survival" else kind)
    tables = {file: text for file, text in golden.items() if not file.endswith("left_out.csv")}
    assert tables
    for file, expected in tables.items():
        found = (muster.folder / folder / "out" / file.partition("/")[2]).read_text("utf-8-sig")
        assert all(gap <= most for gap, most in differences(file, found, expected).values()), file
    assert not [*muster.home.glob("store/jobs/*/work"), *muster.home.glob("locks/*")]


def test_the_page_takes_a_file_to_its_report_and_leaves_no_copy(muster):
    server = muster.start("ui", "--no-browser", TMPDIR=str(muster.folder))
    url = urlsplit(eventually(lambda: re.search(r"http\S+", server.log.read_text()))[0])
    origin = f"http://{url.netloc}"
    headers = {"Origin": origin, "Authorization": f"Bearer {url.query.partition('=')[2]}"}

    def call(method, path, body=None):
        with urlopen(Request(origin + path, body, headers, method=method)) as reply:
            return reply.read().decode()

    rows = [f"{n * 7 % 31},{n * n % 17},{n * 7 % 31 + n * n % 17 + n % 3}" for n in range(40)]
    content = "\r\n".join(["calls,Łódź 人事,sales", *rows]).encode()
    used, unused = (json.loads(call("POST", "/new", b""))["draft"] for _ in range(2))
    for draft in (used, unused):
        call("PUT", f"/new/{draft}/files?name=con.csv&offset=0&size={len(content)}", content)
    call("POST", f"/new/{used}/contribution", b"data=_con.csv&target=sales&run=")
    job = muster.client().job("last")
    eventually(lambda: job.status().state.is_final)
    assert "Łódź 人事" in call("GET", f"/reports/{job.id}")
    call("POST", f"/jobs/{job.id}/delete", b"")
    assert not list(muster.home.glob("store/jobs/*"))
    (copy,) = muster.folder.glob("muster-*/*/files/*.csv")
    server.kill()
    eventually(lambda: not copy.exists())


def test_words_come_and_go_unchanged(muster):
    (muster.folder / "pay1.csv").touch()
    names = ["pay*", "Łódź 人事 ≥"]
    for name in names:
        muster.submit("probe", "--name", name)
    assert {job["name"] for job in muster.status()["jobs"]} == set(names)
    assert names[1] in muster("status").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["probe", "--out", r"Q:\out"], "cannot be reached"),
        (["probe", "--out", r"new\what?"], "cannot write results"),
        (["probe", "--out", 'a b" --seed 1'], "backslash before its closing quote"),
        (["survival", 'a b" --id id', "--out", "out"], "backslash before its closing quote"),
    ],
)
def test_a_path_that_windows_cannot_have_is_refused_before_any_work(muster, arguments, cause):
    assert cause in muster("run", *arguments, status=2).stderr
    assert not muster.status()["jobs"]
    assert "muster up" not in muster("status").stdout


def test_a_table_that_is_open_in_another_program_is_named_and_kept(muster):
    muster("run", "probe", "--out", "out")
    summary = muster.folder / "out" / "summary.json"
    before = json.loads(summary.read_bytes())["id"]
    with (muster.folder / "out" / "values.csv").open("rb"):
        refused = muster("run", "probe", "--seed", 1, "--out", "out", status=2)
    assert "values.csv; close" in refused.stderr
    assert json.loads(summary.read_bytes())["id"] == before
    muster("results", "last", "--out", "out")
    assert json.loads(summary.read_bytes())["id"] != before


def test_ctrl_c_stops_the_driver_and_blames_no_unit(muster):
    # Ctrl-C goes to all that share a console, so the command gets one of its own.
    script = """if True:
        import os, pathlib, signal, subprocess, sys, time, win32api
        win32api.SetConsoleCtrlHandler(None, False)
        run = subprocess.Popen(sys.argv[1:])
        signal.signal(signal.SIGINT, lambda *_: None)
        while not pathlib.Path("trace").exists() and run.poll() is None:
            time.sleep(0.1)
        os.kill(0, signal.CTRL_C_EVENT)
        sys.exit(run.wait())
    """
    command = [
        "-m",
        "muster.cli",
        "run",
        "probe",
        "--seconds",
        "600",
        "--trace",
        "trace",
        "--out",
        "out",
    ]
    done = subprocess.run(
        [sys.executable, "-c", script, sys.executable, *command],
        env=muster.environment,
        cwd=muster.folder,
        capture_output=True,
        creationflags=subprocess.CREATE_NO_WINDOW,
    )
    assert done.returncode == 130, done.stderr
    assert b"muster wait" in done.stderr
    assert b"Traceback" not in done.stderr
    assert not psutil.pid_exists(read_trace(muster.folder / "trace")[0].pid)
    assert muster.status("last")["state"] == "queued"


@pytest.mark.parametrize("command", ["up", "scheduler", "worker"])
def test_a_cluster_is_left_to_wsl(muster, command):
    assert "WSL" in muster(command, status=2).stderr
