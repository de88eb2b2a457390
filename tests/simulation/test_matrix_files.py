"""One true matrix, written down in every way, must be read back as itself."""

import csv
import io
import itertools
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


def layout(rows, **options):
    return read_layout(rows, parse_spec("simulation", {"correlations": "\n"} | options))


def assert_reads(rows, true, names=None, **options):
    matrix = layout(rows, **options)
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
        ",A,B,C\nA,1\nB,.3,1\nC,-.2,.4,1\nSchnitt,31,25,40\nSD,.3,.2,.1",
        ",2,5,7\n2. A,1\n5. B,.3,1\n7. C,-.2,.4,1",
        ",Ay,B,Cee\nA,1\nB,.3,1\nC,-.2,.4,1",
        ",A,Bee,Cee\nA,1,.3,-.2\nB,.3,1,.4\nC,-.2,.4,1",
        "   A  B\nA 1 .3\nB .3 1\nC -.2 .4\n   C\nA -.2\nB .4\nC 1",
        "> lowerMat(r)\n   A  B\nA 1\nB .3 1\nC -.2 .4\n   C\nC 1",
        "rownames,cov.A,cov.B,cov.C,center,n.obs\nA,1,.3,-.2,0,305\nB,.3,1,.4,0,305\n"
        "C,-.2,.4,1,0,305",
        "A B C\nA 1 .3 -.2\nB .3 1 .4\nC -.2 .4 1",
        '"A","B","C"\n"A",1,.3,-.2\n"B",.3,1,.4\n"C",-.2,.4,1',
        ",C,A,B\nA,-.2,1,.3\nB,.4,.3,1\nC,1,-.2,.4",
        "| | A | B | C |\n|---|---|---|---|\n| A | 1 | | |\n| B | .3 | 1 | |\n| C | -.2 | .4 | 1 |",
        ",1,2,3\nPredictors\n1. A,1\n2. B,.30 ** (212),1\nCriterion\n3. C,-.20a,.40†,1",
        'Variable,1,2\n1. A\n2. B,.30**\n,"[.1, .5]"\n3. C,-.20,.40\n,"[-.3, .0]","[.2, .6]"',
        ";Mittelwert;SD;1;2;3\n1 A;0,5;0,5;1\n2 B;0,1;0,3;,3;1\n3 C;0,9;0,3;-,2;,4;1",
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


STRAY = [0.72, 0.23, 0.43]


def with_stray(where, labels, header, shape, diagonal, trim):
    """TRUE, with a line that no vocabulary knows."""
    cells = TRUE.astype(str)
    np.fill_diagonal(cells, diagonal)
    if shape != "full":
        cells[np.triu_indices(3, 1) if shape == "lower" else np.tril_indices(3, -1)] = ""
    rows = [f"{i + 1}. {name}" if labels == "numbered" else name for i, name in enumerate("ABC")]
    frame = pd.DataFrame(cells, rows, list(header)).iloc[:, : 2 if trim else 3]
    if where == "below":
        frame.loc["Écart, B=W"] = STRAY
    else:
        frame.insert(0 if where == "left" else frame.shape[1], "Écart, B=W", STRAY)
    return rows_of_text(frame.to_csv(index_label="Variable"))


def stray_ways():
    for where, (labels, header), shape, diagonal, trim in itertools.product(
        ["left", "right", "below"],
        [("numbered", "123"), ("names", "ABC"), ("names", "123")],
        ["lower", "upper", "full"],
        ["1", "", "—"],
        [False, True],
    ):
        if (where, labels, header, shape, diagonal) == ("below", "names", "123", "upper", ""):
            continue  # C is then a bare name, like a subheading, and the halves disagree
        if not (trim and (shape != "lower" or where == "below")):
            yield where, labels, header, shape, diagonal, trim


def test_a_line_that_is_no_part_of_the_matrix_is_asked_about_and_each_answer_settles_it():
    for way in stray_ways():
        rows = with_stray(*way)
        with pytest.raises(UserError) as caught:
            layout(rows, target="C")
        (question,) = caught.value.questions
        differences, reliabilities, validities, predictor, ignored = (
            answer.applied_to({"target": "C"}) for answer in question.answers
        )
        stated = dict(zip("ABC", STRAY, strict=True))
        assert assert_reads(rows, TRUE, list("ABC"), **differences).differences == stated
        assert assert_reads(rows, TRUE, list("ABC"), **reliabilities).reliabilities == stated
        assert assert_reads(rows, TRUE, list("ABC"), **ignored).skipped == [question.about]
        for options in (validities, predictor):
            matrix = layout(rows, features=["C"], **options)
            frame = pd.DataFrame(matrix.values, matrix.names, matrix.names)
            assert frame.loc[question.about].dropna().to_dict() == stated


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (",A,B\nB,.3\nC,-.2,.4", {"beside": {"a": "variable"}}),
        (",A,B\nB,.3\nC,-.2,.4", {"target": "C", "features": ["A", "B"]}),
        (",B,C\nA,.3,-.2\nB,,.4", {"target": "C"}),
    ],
)
def test_an_option_can_say_that_a_column_with_no_row_is_a_variable(text, options):
    assert_reads(rows_of_text(text), TRUE, list("ABC"), **options)


def test_beside_must_name_a_line():
    with pytest.raises(UserError, match="no row or column beside the matrix; it has M"):
        layout(rows_of_text(",M,1\n1. A,3\n2. B,3,.3"), beside={"N": "ignored"})


def test_pandas_wraps_a_wide_matrix():
    names = [letter * 20 for letter in "ABC"]
    text = pd.DataFrame(TRUE, names, names).to_string(line_width=50)
    assert "\\" in text
    assert_reads(rows_of_text(text), TRUE, names)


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
        layout(rows_of_text(text))
