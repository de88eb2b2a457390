"""A folder of snapshots, as people keep them."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from muster.scheduler import Client
from muster.shared.errors import UserError
from muster.shared.specs.reading import ReadOptions
from muster.shared.specs.sources import TableSet
from muster.shared.store.parts import pack_tables
from muster.shared.table import read_table
from muster.shared.table.file_dates import date_files
from tests.survival.cases import questions_of

STAFF = pd.DataFrame({"id": [f"{n:05}" for n in range(1, 201)]})
STAFF["dept"] = np.random.default_rng(0).choice(list("abcd"), len(STAFF))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "rosters").mkdir()
    return tmp_path / "rosters"


def read(folder, **options):
    packed = folder.with_name("input")
    packed.write_bytes(b"".join(pack_tables(TableSet(folder, ()))))
    return read_table(packed, ReadOptions(**options), ids=["id"], named=["file_date"])


def dated(names, **options):
    found = date_files(names, ReadOptions(today=date(2025, 6, 1), **options))
    return [found[name].label for name in names]


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        ("staff_2024-01.csv|Staff Feb 2024 (1).xlsx|202403_v2.csv.gz", "2024-01 2024-02 2024-03"),
        ("hc20240131.csv|hc_2024.02.29 FINAL.csv", "2024-01-31 2024-02-29"),
        ("Bestand 31.01.2024.csv|Bestand 01.03.2024.csv", "2024-01-31 2024-03-01"),
        ("12-31-23.csv|01-31-24.csv|02-29-24.csv", "2023-12-31 2024-01-31 2024-02-29"),
        ("1 März 2024.csv|April 1st, 2024.csv", "2024-03-01 2024-04-01"),
        ("Jan24.csv|feb-24.csv|2024_3.csv|04-2024.csv", "2024-01 2024-02 2024-03 2024-04"),
        ("site12_2023Q4.csv|site12_Q1_2024.csv", "2023-Q4 2024-Q1"),
        ("FY23.xlsx|roster2024.csv", "2023 2024"),
        ("2023/12.csv|year=2024/month=01/part-0.parquet", "2023-12 2024-01"),
        ("2024-01_run_2025-01-04.csv|2024-02_run_2025-01-04.csv", "2024-01 2024-02"),
        ("x_2024-01-31T08-15-00.csv|x_20240229081500.csv", "2024-01-31 2024-02-29"),
        ("2024-01.csv|2024-02-29.csv", "2024-01 2024-02"),
        ("01-11-2023.csv|01-12-2023.csv|01-01-2024.csv", "2023-11-01 2023-12-01 2024-01-01"),
        ("2024年1月.csv|2024年2月.csv", "2024-01 2024-02"),
    ],
)
def test_dates_in_names(names, labels):
    assert dated(names.split("|")) == labels.split()


@pytest.mark.parametrize(
    ("names", "firsts"),
    [
        ("01-02-2024.csv|01-03-2024.csv|01-04-2024.csv", {"2024-02-01", "2024-01-02"}),
        ("2024-01-01_2024-01-31.csv|2024-02-01_2024-02-29.csv", {"2024-01-01", "2024-01-31"}),
        ("2022.csv|2023.csv|2024-05-17.csv", {"2022-01-01", "2022-12-31"}),
    ],
)
def test_names_that_read_two_ways_are_asked_about(names, firsts):
    (question,) = questions_of(dated, names.split("|"))
    assert {dated(names.split("|"), **each.options)[0] for each in question.answers} == firsts


def test_formats_spellings_and_habits_may_differ_from_file_to_file(folder):
    true = STAFF.assign(pay=1000 + np.arange(200), share=1.125, hired=pd.Timestamp("2020-03-04"))
    true.loc[0, ["hired", "share"]] = pd.Timestamp("2020-03-25"), 1.5
    german = true.assign(pay=[f"{pay:,}".replace(",", ".") for pay in true["pay"]])
    german.to_csv(folder / "2024-01.csv", sep=";", decimal=",", date_format="%d/%m/%Y", index=False)
    true.rename(columns={"id": "Number", "dept": "Unit"}).to_csv(
        folder / "2023-12.csv", date_format="%m/%d/%Y", index=False
    )
    true.astype({"id": int}).iloc[:, ::-1].rename(columns=str.upper).to_excel(
        folder / "2024-02.xlsx", index=False
    )
    true.assign(bonus=5).to_parquet(folder / "2024-03.parquet")
    for stray in ["~$2024-02.xlsx", ".~lock.2024-01.csv#", "Thumbs.db", "README.txt", ".DS_Store"]:
        (folder / stray).write_bytes(b"\0not a table")
    (folder / "2024-01 (1).csv").write_bytes((folder / "2024-01.csv").read_bytes())

    table = read(folder)
    assert table.names == ["id", "dept", "pay", "share", "hired", "bonus", "file_date"]
    for name in ("id", "dept"):
        assert list(table[name].text()) == list(true[name]) * 4
    for name in ("pay", "share"):
        assert list(table[name].numbers()) == list(true[name]) * 4
    assert list(table["hired"].dates()) == list(true["hired"].to_numpy("datetime64[D]")) * 4
    assert table["bonus"].missing.sum() == 600
    assert table["file_date"].periods().labels == ["2023-12", "2024-01", "2024-02", "2024-03"]
    assert table.name_rows([0, 401]) == "rows 2 of 2023-12.csv and 3 of 2024-02.xlsx"


@pytest.mark.parametrize(
    ("name", "frame", "rows"),
    [
        ("2024-03 corrected.csv", STAFF[1:], {599, 600, 799}),
        ("2024-04.csv", STAFF[:170], {600, 770}),
        ("2024-04.csv", STAFF[:0], {600}),
        ("leavers.csv", STAFF[:5], {600}),
    ],
)
def test_a_doubtful_file_is_asked_about(folder, name, frame, rows):
    for month in (1, 2, 3):
        STAFF.to_csv(folder / f"2024-0{month}.csv", index=False)
    frame.to_csv(folder / name, index=False)
    (question,) = questions_of(read, folder)
    assert {len(read(folder, **answer.options)) for answer in question.answers} == rows


def test_sites_and_listed_leavers_raise_no_question(folder):
    for month in range(1, 5):
        staff = STAFF[: 200 - 10 * month]
        for site in (0, 1):
            staff[site::2].to_csv(folder / f"{'ns'[site]} 2024-0{month}.csv", index=False)
    assert len(read(folder)) == 700


def test_a_folder_that_cannot_be_used_says_why(folder):
    with pytest.raises(UserError, match="has no CSV"):
        read(folder)
    STAFF.to_csv(folder / "a.csv", index=False)
    with pytest.raises(UserError, match="no file's name has a date"):
        read(folder)
    assert read(folder, per_file=["a.csv:date=2024-03"])["file_date"].text()[0] == "2024-03"
    with pytest.raises(UserError, match="does not read"):
        read(folder, per_file=["b.csv:use=no"])


def test_a_file_in_a_folder_may_be_named_with_a_backslash(tmp_path):
    for name in ("2023/staff.csv", "2024/staff.csv", "old/staff.csv"):
        (tmp_path / "all" / name).parent.mkdir(parents=True)
        STAFF.to_csv(tmp_path / "all" / name, index=False)
    assert len(read(tmp_path / "all", per_file=[r"old\staff.csv:use=no"])) == 2 * len(STAFF)


def test_the_client_takes_snapshots_as_a_dict_of_frames(tmp_path):
    keys = [pd.Timestamp("2024-01-31"), date(2024, 2, 29), "2024-03-31"]
    client = Client(home=tmp_path)
    job = client.submit("survival", dict.fromkeys(keys, STAFF), id="id", period="file_date")
    table = read_table(client.store.job(job.id).input("data"), ids=["id"])
    assert table["file_date"].periods().labels == ["2024-01-31", "2024-02-29", "2024-03-31"]
    assert list(table["id"].text()) == list(STAFF["id"]) * 3
