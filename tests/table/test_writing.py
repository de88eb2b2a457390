import csv
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from muster.shared.table.writing import number_texts, write_csv


def test_each_type():
    frame = pd.DataFrame(
        {
            "n": pd.array([-1, None], "Int64"),
            "x": [-0.5, np.nan],
            "ok": [True, False],
            "team": ['Köln, "Ost"', None],
            "day": pd.to_datetime(["2020-01-31", None]),
            "mixed": [True, 1],
        }
    )
    assert write_csv(frame).decode() == (
        'n,x,ok,team,day,mixed\n-1,-0.5,true,"Köln, ""Ost""",2020-01-31,true\n,,false,,,1\n'
    )


def test_numbers_read_back_exactly():
    random = np.random.default_rng(0)
    values = random.normal(size=70_000) * 10.0 ** random.integers(-300, 300, 70_000)
    lines = write_csv(pd.DataFrame({"x": values})).split()[1:]
    assert list(map(float, lines)) == values.tolist()


@pytest.mark.parametrize("odd", [0.0, -0.0, 5.0, 9.9999999, 10.0, 1e-6, 9e-7, 0.12345678, np.nan])
def test_rounded_chances_are_written_as_each_would_be_alone(odd):
    random = np.random.default_rng(0)
    values = [odd, *(round(x, n % 8) for n, x in enumerate(9 * random.random(3000) ** 2))]
    numbers = pa.array(values, from_pandas=True)
    assert number_texts(numbers).equals(numbers.cast(pa.string()))


@pytest.mark.parametrize("dtype", [object, "string"])
@pytest.mark.parametrize("blank", [None, ""])
def test_a_long_column_of_no_text(dtype, blank):
    frame = pd.DataFrame({"text": pd.Series([blank] * 300, dtype=dtype), "n": 1})
    assert write_csv(frame) == b"text,n\n" + b",1\n" * 300


def test_text_cannot_become_a_formula():
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "\r=1"]
    labels = [*formulas, "-3.5", "a-b", "x;=1"]
    frame = pd.DataFrame({"=h": labels, "c": pd.Categorical(labels), "o": [*labels[:-1], -1.0]})
    header, *rows = csv.reader(io.StringIO(write_csv(frame).decode(), newline=""))
    assert header[0] == "'=h"
    assert rows[:7] == [["'" + text] * 3 for text in formulas]
    assert rows[7:] == [["-3.5"] * 3, ["a-b"] * 3, ["x;=1", "x;=1", "-1"]]


def test_no_rows_and_a_row_of_nothing():
    assert write_csv(pd.DataFrame(columns=["a", "b"])) == b"a,b\n"
    assert write_csv(pd.DataFrame({"a": [np.nan, 1]})) == b'a\n""\n1\n'


def test_a_column_of_many_texts_is_written_as_each_would_be_alone():
    starts = ["", " ", "\u3000", "\x1c", "\t", "é", "7", '"', "a;", "a\n"]
    texts = [start + rest for start in starts for rest in ["", "=1", "-1", "-a,b", "＠x", "b"]]
    texts += [None, *(f"name {number}" for number in range(300))]
    frame = pd.DataFrame({"text": texts, "n": 1})
    alone = [write_csv(frame.iloc[[row]]).removeprefix(b"text,n\n") for row in range(len(texts))]
    assert write_csv(frame) == b"text,n\n" + b"".join(alone)
