"""One true matrix, written down in every way, must be read back as itself."""

import csv
import io
import random

import numpy as np
import pandas as pd
import pytest

from muster.shared.errors import UserError
from muster.shared.specs.parsing import parse_spec
from muster.shared.specs.reading import ReadOptions
from muster.workers.kinds.simulation.matrix_cells import rows_of_file, rows_of_text
from muster.workers.kinds.simulation.matrix_layout import read_layout

NAMES = ["Cognitive ability", "Integrität", "Interview", "Work sample", "GPA", "Job performance"]
WAYS = {
    "count": [2, 3, 4, 6],
    "shape": ["full", "lower", "upper"],
    "diagonal": ["1", "1.00", "—", "", "(.85)"],
    "trim": [False, True],  # leave out the row or column that has no correlation
    "labels": ["names", "1. names", "numbers, names", "none"],
    "header": ["names", "numbers", "(numbers)", "none"],
    "corner": ["", "Variable"],
    "separator": [",", ";", "\t", "|", " "],
    "comma": [False, True],
    "zero": [False, True],
    "stars": [False, True],
    "statistics": ["none", "columns", "rows"],
    "notes": [False, True],
    "ragged": [False, True],
}


def written(way, rng):
    count, names = way["count"], NAMES[: way["count"]]
    true = np.triu(rng.integers(-60, 61, (count, count)) / 100, 1)
    true = true + true.T

    def number(value, stars=""):
        text = f"{value:.2f}".replace("-", "−" if way["stars"] else "-")
        text = text if way["zero"] or abs(value) >= 1 else text.replace("0.", ".")
        return (text.replace(".", ",") if way["comma"] else text) + stars

    def cell(row, column):
        if row == column:
            return way["diagonal"].replace(".", ",") if way["comma"] else way["diagonal"]
        if way["shape"] == ("lower" if column > row else "upper"):
            return ""
        return number(true[row, column], "*" * int(rng.integers(3)) if way["stars"] else "")

    rows, columns = list(range(count)), list(range(count))
    if way["trim"] and way["shape"] != "full" and way["diagonal"] in ("", "—"):
        columns.pop(-1 if way["shape"] == "lower" else 0)
    lead = {"none": 0, "numbers, names": 2}.get(way["labels"], 1)
    extra = ["M", "SD"] if way["statistics"] == "columns" else []
    table = []
    if way["header"] != "none":
        form = {"names": "{1}", "numbers": "{0}", "(numbers)": "({0})"}[way["header"]]
        corner = ["", way["corner"]][2 - lead :]
        table.append([*corner, *extra, *(form.format(j + 1, names[j]) for j in columns)])
    for i in rows:
        label = {"names": [names[i]], "1. names": [f"{i + 1}. {names[i]}"], "none": []}
        label = label.get(way["labels"], [str(i + 1), names[i]])
        statistics = [number(3.2 + i), number(0.7 + i / 50)][: len(extra)]
        table.append([*label, *statistics, *(cell(i, j) for j in columns)])
    if way["statistics"] == "rows":
        for name, value in (("Mean", 3.2), ("SD", 0.7)):
            table.append([*["", name][2 - lead :], *[number(value)] * len(columns)])
    while way["ragged"] and any(row and not row[-1] for row in table):
        table = [row[:-1] if row and not row[-1] else row for row in table]
    if way["notes"]:
        table = [["Table 2. Means and correlations"], *table, ["Note. N = 212. * p < .05."]]
    if way["separator"] == " ":
        return "\n".join("  ".join(row) for row in table), true
    text = io.StringIO()
    csv.writer(text, delimiter=way["separator"]).writerows(table)
    return text.getvalue(), true


def is_legible(way):
    """Whether a person could read it."""
    if way["statistics"] == "columns" and way["header"] == "none":
        return False
    if way["count"] == 2 and (way["trim"] or way["labels"] == "none"):
        return False
    if way["labels"] == "none" and (way["statistics"] != "none" or way["trim"]):
        return False
    if way["separator"] == " " and way["trim"] and way["shape"] == "upper":
        return False
    if way["separator"] == " ":
        return way["header"] != "names" and not (way["shape"] == "full" and not way["diagonal"])
    return True


def assert_reads(rows, true, names=None):
    matrix = read_layout(rows)
    found = np.where(np.isnan(matrix.values), matrix.values.T, matrix.values)
    np.fill_diagonal(found, 0)
    np.testing.assert_allclose(found, true - np.diag(np.diag(true)))
    assert names is None or matrix.names == names
    return matrix


def ways(count):
    chance = random.Random(0)
    drawn = ({key: chance.choice(each) for key, each in WAYS.items()} for _ in range(count))
    return filter(is_legible, drawn)


def check(way, seed):
    text, true = written(way, np.random.default_rng(seed))
    names = None if way["labels"] == "none" else NAMES[: way["count"]]
    matrix = assert_reads(rows_of_text(text), true, names)
    stated = [0.85] * way["count"] if way["diagonal"] == "(.85)" else []
    assert list(matrix.reliabilities.values()) == stated


def test_every_way_of_writing_a_matrix_gives_the_matrix():
    for seed, way in enumerate(ways(500)):
        check(way, seed)


TRUE = np.array([[1, 0.3, -0.2], [0.3, 1, 0.4], [-0.2, 0.4, 1]])
FRAME = pd.DataFrame(TRUE, list("ABC"), list("ABC"))


@pytest.mark.parametrize(
    "text",
    [
        ",A,B\nB,.3\nC,-.2,.4",
        ",A,B,C\nA,1\nB,.3,1\nC,-.2,.4,1\nSchnitt,3.1,2.5,4\nStreuung,.3,.2,.1",
        ",2,5,7\n2. A,1\n5. B,.3,1\n7. C,-.2,.4,1",
        ",B,C\nA,.3,-.2\nB,,.4",
        "A B C\nA 1 .3 -.2\nB .3 1 .4\nC -.2 .4 1",
        '"A","B","C"\n"A",1,.3,-.2\n"B",.3,1,.4\n"C",-.2,.4,1',
        ",C,A,B\nA,-.2,1,.3\nB,.4,.3,1\nC,1,-.2,.4",
        "| | A | B | C |\n|---|---|---|---|\n| A | 1 | | |\n| B | .3 | 1 | |\n| C | -.2 | .4 | 1 |",
        ",1,2,3\nPredictors\n1. A,1\n2. B,.30 ** (212),1\nCriterion\n3. C,-.20a,.40†,1",
        'Variable,1,2\n1. A\n2. B,.30**\n,"[.1, .5]"\n3. C,-.20,.40\n,"[-.3, .0]","[.2, .6]"',
        ";Mittel;Streuung;1;2;3\n1 A;0,5;0,5;1\n2 B;0,1;0,3;,3;1\n3 C;0,9;0,3;-,2;,4;1",
        "Correlations\n,,A,B,C\nA,Pearson Correlation,1,.300**,-.200*\n,Sig. (2-tailed),,.000,.04\n"
        ",N,99,99,99\nB,Pearson Correlation,.300**,1,.400**\n,Sig. (2-tailed),.000,,.000\n"
        ",N,99,99,99\nC,Pearson Correlation,-.200*,.400**,1\n,Sig. (2-tailed),.04,.000,\n"
        ",N,99,99,99\n**. Correlation is significant at the 0.01 level (2-tailed).",
    ],
)
def test_what_programs_and_journals_write(text):
    assert_reads(rows_of_text(text), TRUE, list("ABC"))


@pytest.mark.parametrize(
    "given",
    [
        FRAME,
        FRAME.reset_index(),
        FRAME.reset_index(drop=True),
        FRAME.where(np.tri(3, k=-1, dtype=bool)),
        FRAME.to_dict(),
        {"A": [], "B": [0.3], "C": [-0.2, 0.4]},
        {"A": {"B": 0.3, "C": -0.2}, "B": {"C": 0.4}},
        [["A", "B", "C"], *TRUE],
        pd.DataFrame(TRUE),
        TRUE,
        [[0.3], [-0.2, 0.4]],
    ],
)
def test_a_matrix_from_python_or_a_job_file(given):
    spec = parse_spec("simulation", {"correlations": given})
    assert not spec.inputs()
    assert_reads(rows_of_text(spec.correlations), TRUE)


def test_names_may_hold_numbers():
    names = ["360 feedback", "score 1", "2019"]
    spec = parse_spec("simulation", {"correlations": pd.DataFrame(TRUE, names, names)})
    assert_reads(rows_of_text(spec.correlations), TRUE, names)


def test_workbooks_and_other_encodings(tmp_path):
    options = ReadOptions()
    FRAME.mask(np.eye(3, dtype=bool), -0.85).to_excel(tmp_path / "m.xlsx", startrow=2, startcol=1)
    matrix = assert_reads(rows_of_file(tmp_path / "m.xlsx", options), TRUE, list("ABC"))
    assert matrix.reliabilities == dict.fromkeys("ABC", 0.85)  # as a spreadsheet takes (.85)
    for encoding in ("utf-16", "utf-8-sig", "cp1252"):
        frame = FRAME.rename(index={"A": "Größe"}, columns={"A": "Größe"})
        frame.to_csv(tmp_path / "m.csv", sep=";", decimal=",", encoding=encoding)
        assert_reads(rows_of_file(tmp_path / "m.csv", options), TRUE, ["Größe", "B", "C"])


def test_reliabilities_and_differences_beside_the_matrix():
    text = ",M,alpha,d,1,2\n1. A,3,.9,1.0\n2. B,3,.8,0,.3\n3. C,3,,,-.2,.4"
    matrix = assert_reads(rows_of_text(text), TRUE)
    assert (matrix.reliabilities, matrix.differences) == ({"A": 0.9, "B": 0.8}, {"A": 1, "B": 0})
    assert matrix.skipped == ["M"]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (",A,B,C\nA,1\nB,.3,1\nC,35,.2,1", "'35' for C with A"),
        (",A,B,C\nA,1\nB,.3,1\nC,.2O,.2,1", "'.2O' for C with A"),
        (",A,B,C\nA,1\nB,(.3),1\nC,.2,.2,1", "with a minus"),
        ("A,1\nB,.3,1\nA,.2,.2,1", "two of its variables"),
        ("a,b\n" + ".1,.2\n" * 9, "neither a square nor a triangle"),
        ("nothing\nhere", "no rows of correlations"),
        ("\n", "no rows of correlations"),
    ],
)
def test_what_is_no_matrix_is_refused(text, says):
    with pytest.raises(UserError, match=says):
        read_layout(rows_of_text(text))
