"""A query's rows become the input, nothing is written, and the password goes nowhere."""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from sqlalchemy import NullPool, create_engine

from muster.cli.questions import show_command
from muster.scheduler import Client
from muster.shared.errors import UserError
from muster.shared.specs.parsing import parse_spec
from muster.shared.specs.sources import Database, Query, TableSet
from muster.shared.store import queries
from muster.shared.store.parts import pack_tables
from muster.shared.table import read_table
from muster.shared.text import without_password
from tests.harness import free_port, run_in_process
from tests.survival.cases import DATES, dated

PASSWORD = "s3cr3t-Zq9"
STAFF = dated(300)


def _server_programs():
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    if not any(found):
        assert not os.environ.get("CI"), "PostgreSQL is not installed"
        pytest.skip("PostgreSQL is not installed")
    return Path(next(filter(None, found))).resolve().parent


@pytest.fixture(scope="module")
def postgres():
    """The URL of a server of the test's own. It refuses to run as root."""
    programs, port = _server_programs(), free_port()
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            for path in (folder, f"{folder}/password"):
                shutil.chown(path, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True)

        run("initdb", "-U", "hr", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "-N")
        settings = f"-p {port} -h 127.0.0.1 -k {folder} -F"
        run("pg_ctl", "-o", settings, "-l", "log", "-w", "start")
        try:
            url = f"postgresql+psycopg://hr:{PASSWORD}@127.0.0.1:{port}/postgres"
            with create_engine(url, poolclass=NullPool).begin() as connection:
                STAFF.to_sql("staff", connection, index=False)
                connection.exec_driver_sql("CREATE SEQUENCE counter")
            yield url.replace("+psycopg", "")
        finally:
            run("pg_ctl", "-m", "immediate", "-w", "stop")


@pytest.fixture
def sqlite(tmp_path):
    with closing(sqlite3.connect(tmp_path / "hr 100%.db")) as connection:
        STAFF.to_sql("staff", connection, index=False)
    return f"sqlite:///{tmp_path}/hr 100%25.db"


@pytest.fixture(params=["sqlite", "postgres"])
def url(request):
    return request.getfixturevalue(request.param)


def fetched(url, text, folder):
    chunks = pack_tables(TableSet(Query(Database(url), text), ()))
    (folder / "input").write_bytes(b"".join(chunks))
    return read_table(folder / "input")


def test_rows_arrive_in_batches_with_their_values(url, tmp_path, monkeypatch):
    monkeypatch.setattr(queries, "_BATCH_CELLS", 500)
    text = "SELECT *, '5%; :x' AS note FROM staff ORDER BY gone IS NOT NULL, hired, x; -- all"
    table = fetched(url, text, tmp_path)
    true = STAFF.assign(left=STAFF["gone"].notna()).sort_values(["left", "hired", "x"])
    np.testing.assert_array_equal(table["x"].numbers(), true["x"])
    np.testing.assert_array_equal(table["gone"].dates(), true["gone"].to_numpy("datetime64[D]"))
    assert set(table["note"].text()) == {"5%; :x"}


@pytest.mark.parametrize(
    "text",
    [
        "DELETE FROM staff",
        "SELECT 1; COMMIT; DELETE FROM staff",
        "WITH one AS (SELECT 1) DELETE FROM staff RETURNING x",
        "WITH gone AS (DELETE FROM staff RETURNING x) SELECT * FROM gone",
        "SELECT nextval('counter')",
        "SELECT * FROM staff WHERE x > 99",
        "SELECT * FROM nowhere",
    ],
)
def test_a_query_that_writes_or_gives_nothing_is_refused(url, text, tmp_path):
    with pytest.raises(UserError):
        fetched(url, text, tmp_path)
    assert len(fetched(url, "SELECT x FROM staff", tmp_path)) == len(STAFF)


def test_postgres_streams_and_its_types_are_read(postgres, tmp_path, monkeypatch):
    text = (
        "SELECT 1.234::numeric AS rate, true AS flag, gen_random_uuid() AS key, ARRAY[1] AS list, "
        "'{}'::json AS blob, interval '3 days' AS wait, 9007199254740993 AS id, 1 AS a, 2 AS a"
    )
    table = fetched(postgres, text, tmp_path)
    assert [table[name].text()[0] for name in ("rate", "flag", "wait")] == ["1.234", "Yes", "3"]
    assert len(table["key"].text()[0]) == 36
    assert len(table.names) == 9
    # The first batch is there before the server reaches the row that fails.
    monkeypatch.setattr(queries, "_BATCH_CELLS", 100)
    text = "SELECT 1 / (5000 - n) FROM generate_series(1, 5000) AS n"
    batches = queries.batches_of(Query(Database(postgres), text))
    assert next(batches)
    with pytest.raises(UserError, match="division by zero"):
        list(batches)


def test_no_file_of_a_job_has_the_password(postgres, tmp_path):
    client = Client(home=tmp_path)
    engine = create_engine(postgres.replace("ql:", "ql+psycopg:"))
    options = {"query": "SELECT * FROM staff", "model": "cox", **DATES}
    client.sweep(
        "survival", each={"data": [postgres, f"{postgres}?password={PASSWORD}"]}, **options
    )
    results = run_in_process(tmp_path, "survival", engine, **options)
    results.save(tmp_path / "out")
    assert len(results["forecast"]) == STAFF["gone"].isna().sum()
    assert "hr:***@127.0.0.1" in results.summary["spec"]["data"]
    for path in filter(Path.is_file, tmp_path.rglob("*")):
        assert PASSWORD.encode() not in path.read_bytes(), path


def test_no_message_has_the_password(postgres, muster, monkeypatch, capsys):
    options = {"query": "SELECT 1", **DATES}
    wrong = [
        {"data": postgres.replace("hr:", "other:")},
        {"data": postgres.replace("postgresql", "nosuch")},
        {"data": postgres.replace("@", "@x@")},
        {"data": f"{postgres.removesuffix('/postgres')}x/postgres"},
        {"data": postgres, "id": "x", "join": postgres},
        {"data": postgres, "query": None},
    ]
    for given in wrong:
        with pytest.raises(UserError) as refusal:
            Client(home=muster.home).submit("survival", **options | given)
        assert PASSWORD not in str(refusal.value)
    spec = parse_spec("survival", {"data": postgres, **options})
    assert PASSWORD not in f"{spec!r} {spec.model_dump()} {spec.model_dump_json()}"
    assert parse_spec("survival", spec.model_dump(exclude_unset=True)).data.url == postgres
    assert PASSWORD not in muster("run", "survival", "a.csv", postgres, status=2).stderr
    monkeypatch.setattr(sys, "argv", ["muster", "run", "survival", postgres])
    show_command([])
    assert "hr:***@" in capsys.readouterr().err


@pytest.mark.parametrize(
    "url",
    ["db://u:se/cr@t@h/d", "db://u:a?secr@h", "db://h/d?password=a@secr", "db:///?c=PWD%3Dsecr"],
)
def test_passwords_in_odd_places_are_hidden(url):
    assert "cr" not in without_password(url)
