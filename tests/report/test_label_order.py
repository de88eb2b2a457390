import pandas as pd
import pytest

from muster.shared.table.labels import fold, natural_key
from muster.workers.people.label_order import in_reading_order, reading_order


@pytest.mark.parametrize(
    "expected",
    [
        "Less than 5 years|From 5 to 10 years|From 11 to 15 years|Over 15 years|(missing)",
        "unter 2.000 €|2.000 bis 3.500 €|über 3.500 €",
        "<$9,500|$9,500-$50k|$50k+",
        "None at all|From 1 to 3 courses|7 or more|(other)|(missing)",
        "Strongly disagree|Disagree|Neutral|Agree|Strongly agree|Don't know",
        "January|February|April|December",
        "Close|Medium|Far",
        "Accounting|Sales|Team 2|Team 10",
    ],
)
def test_alphabetical_labels_are_put_in_order(expected):
    labels = expected.split("|")
    given = sorted((each for each in labels if each[0] != "("), key=lambda x: natural_key(fold(x)))
    given += [each for each in labels if each[0] == "("]
    assert [given[at] for at in reading_order(given)] == labels


@pytest.mark.parametrize(
    "given", ["under 40|40 or over", "-9 to -5|-4 to -1|0 to 3", "2019-03 to 2020-01|2020-02", "x"]
)
def test_an_order_that_was_chosen_is_kept(given):
    labels = given.split("|")
    assert reading_order(labels) == list(range(len(labels)))


def test_each_columns_rows_are_ordered_apart():
    frame = pd.DataFrame({"by": list("bbbaa"), "group": ["High", "Low", "Medium", "x", "y"]})
    assert list(in_reading_order(frame, "group", "by").index) == [1, 2, 0, 3, 4]
