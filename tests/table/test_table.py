import json

import numpy as np
import pandas as pd
import pytest

from muster.shared.errors import UserError
from muster.shared.table import fold, serials, table_from_frame


def test_lookup_ignores_case_and_spaces(read):
    table = read(" Hire  Date ,q_1,q_2,Pay [EUR]\n2020-01-01,1,2,3\n")
    assert table["hire date"] is table["HIRE_DATE"]
    assert table.resolve(["q_2", "Q_*", "pay [eur]"]) == ["q_2", "q_1", "Pay [EUR]"]
    with pytest.raises(UserError, match="data has no column 'hire dat'; did you mean 'Hire Date'"):
        table["hire dat"]
    with pytest.raises(UserError, match=r"no column 'z\*'"):
        table.resolve(["z*"])


def test_spellings_merge_under_the_commonest_whatever_the_row_order(column):
    cells = ["finishing ", "Finishing", "finishing", "team 10", "Team 2", "team 2", ""]
    forward, backward = column(*cells).groups(), column(*cells[::-1]).groups()
    assert forward.labels == backward.labels == ["finishing", "Team 2", "team 10"]
    assert forward.codes.tolist() == backward.codes.tolist()[::-1] == [0, 0, 0, 2, 1, 1, -1]
    assert fold(" ＳＡＬＥＳ. ") == fold("sales")


def test_na_and_none_among_words_are_labels(column):
    found = column("EMEA", "NA", "None", "#N/A", "NULL", "#1")
    assert found.text().tolist() == ["EMEA", "NA", "None", "", "", "#1"]
    assert found.missing.sum() == 2


def test_ids_are_exact(column):
    assert column("1.10", "1.1", "a1", "A1", ids=["x"]).distinct == 4
    assert column("7.0", "8.0", ids=["x"]).text().tolist() == ["7", "8"]
    assert column("7", "N/A", ids=["x"]).missing.tolist() == [False, True]
    with pytest.raises(
        UserError, match=r"'1\.23E\+15' in row 3, an id that a spreadsheet has rounded"
    ):
        column("12", "1.23E+15", ids=["x"]).groups()


@pytest.mark.parametrize(
    "pair", ["Yes no", "Y N", "TRUE FALSE", "t f", "1 0", "1.0 0.0", "ja nein", "Sí No", "yes 0"]
)
def test_yes_and_no(column, pair):
    found = column(*pair.split(), "NA")
    assert found.flags().yes.tolist() == [True, False, False]
    assert found.flags().known.tolist() == [True, True, False]
    assert found.numbers()[:2].tolist() == [1, 0]


def test_a_sex_is_not_a_yes_or_no(column):
    assert column("F", "M").kind == column("F", "F").kind == "category"


def test_column_equals_value(read):
    table = read("Status,code,left,a=b\nActive,1,Y,1\nLeft ,2,N,0\nRetired,2.0,Y,1\n,,,0\n")
    assert table.flags("status=left").yes.tolist() == [False, True, False, False]
    assert table.flags("status = Left,Retired").yes.tolist() == [False, True, True, False]
    assert table.flags("code=2.0").yes.tolist() == [False, True, True, False]
    assert table.flags("left=true").yes.tolist() == table.flags("a=b").yes.tolist()
    assert not table.flags("status=Fired", must_occur=False).yes.any()
    with pytest.raises(UserError, match="never has the value 'Retierd'; did you mean 'Retired'"):
        table.flags("status=Retierd")
    with pytest.raises(UserError, match=r"not yes/no: it has '1', '2'; .* 'code=2'"):
        table.flags("code")


def test_describe(read):
    described = read("id,pay,left,hired\n1,5%,Y,2020-01-31\n2,NA,N,\n", ids=["id"]).describe()
    assert [list(column.values()) for column in json.loads(json.dumps(described))["columns"]] == [
        ["id", "id", 0, "2 ids"],
        ["pay", "number", 1, "percentages as fractions; NA as missing"],
        ["left", "yes/no", 0, ""],
        ["hired", "date", 1, ""],
    ]


def test_a_newer_file_is_read_like_the_first(read):
    first = read(
        "id;grade;hired;pay\n01;M1;25/12/2020;0,5\n02;2;01/01/2020;-99\n",
        ids=["id"],
        missing_values=["-99"],
    )
    record = json.loads(json.dumps(first.record()))
    newer = read("ID;Grade;hired;pay\n7;2;01/02/2021;1.234\n8;3;01/02/2021;-99\n", like=record)
    assert newer["id"].is_id
    assert newer["grade"].kind == "category"
    assert newer["hired"].text()[0] == "2021-02-01"
    assert newer["pay"].text().tolist() == ["1234", ""]


def test_a_newer_files_own_evidence_beats_the_record(read):
    record = read("hired,pay\n25/12/2020,1\n").record()
    assert (
        read("hired,pay\n12/25/2021,1\n01/02/2021,2\n", like=record)["hired"].text()[1]
        == "2021-01-02"
    )
    with pytest.raises(UserError, match="'high' in row 2, which is not a number"):
        read("hired,pay\n2021-01-01,high\n", like=record)["pay"].positions()


@pytest.mark.parametrize("forms", [["E{:06}"], ["{}", "a{}", "B-0{}"], ["{}", "x{}y", "N/A", " "]])
def test_many_ids_are_read_as_a_few_are(forms, monkeypatch):
    numbers = np.random.default_rng(0).integers(150, size=300)
    frame = pd.DataFrame({"id": [forms[n % len(forms)].format(n) for n in numbers]})
    plain = table_from_frame(frame, ids=["id"])["id"].groups()
    monkeypatch.setattr(serials, "MANY_TEXTS", 2)
    quick = table_from_frame(frame, ids=["id"])["id"].groups()
    assert (quick.labels, list(quick.codes)) == (plain.labels, list(plain.codes))


@pytest.mark.parametrize(
    "cells",
    [
        [3, -0.0, 2.5, 3],
        ["Agree", "Strongly agree", "Disagree", "agree"],
        ["yes", "no", "Y", "n"],
        ["2024-01-31", "2023-05-02", "2024-01-31", "2022-12-25"],
    ],
)
def test_the_texts_of_a_few_rows_are_those_of_the_whole_column(cells):
    column, rows = table_from_frame(pd.DataFrame({"q": cells}))["q"], np.array([3, 1, 2])
    assert column.texts_at(rows) == column.text()[rows].tolist()
