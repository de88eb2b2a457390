"""A year or a month that stands alone among full dates."""

import numpy as np
import pytest

from .test_questions import lines, questions_of

FULL = [f"2001-03-{day:02}" for day in range(1, 21)]
YEAR, MONTH = "1957-07-02", "1957-03-15"
MIDDLES = dict.fromkeys(["1957", "1957-00-00", "1957-??-??", "00.00.1957", "1957年"], YEAR)
MIDDLES |= dict.fromkeys(["1957-03", "3/1957", "März 1957", "1957-03-00", "1957年3月"], MONTH)


def days(column):
    return list(np.datetime_as_string(column.dates(), "D"))


def test_the_first_answer_reads_middles_and_is_remembered(read):
    content = lines("start\twho", [*FULL, *MIDDLES])
    [question] = questions_of(read, content)
    assert "in 10 of its 30 rows" in question.text
    table = read(content, **question.answers[0].options)
    assert days(table["start"]) == [*FULL, *MIDDLES.values()]
    assert days(read(content, **question.answers[1].options)["start"]) == FULL + ["NaT"] * 10
    assert days(read(lines("start\twho", [1957, 1957]), like=table.record())["start"]) == [YEAR] * 2


@pytest.mark.parametrize("word", ["soon", "1957-13", "1957-02-30"])
def test_one_answer_settles_other_strays_too(read, word):
    content = lines("start\twho", [*FULL, "1957", word])
    [question] = questions_of(read, content)
    assert days(read(content, **question.answers[0].options)["start"]) == [*FULL, YEAR, "NaT"]
