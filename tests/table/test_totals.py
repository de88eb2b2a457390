import pytest

from muster.shared.errors import UserError

TEAMS = "team,sales\na,10\nb,20\nc,35\n"


def teams(table):
    return table["team"].text().tolist()


@pytest.mark.parametrize("row", ["Total,65", "TOTAL:,65", "Gesamt,65", "Average,21.67"])
def test_a_last_row_that_sums_up_the_others_is_dropped(read, row):
    assert teams(read(TEAMS + row)) == ["a", "b", "c"]


def test_a_last_total_that_is_no_sum_is_asked_about(read):
    with pytest.raises(UserError, match=r"(?s)Row 5 has 'Total' in column 'team'.*--total-rows"):
        read(TEAMS + "Total,12")
    assert teams(read(TEAMS + "Total,12", total_rows="drop")) == ["a", "b", "c"]
    assert teams(read(TEAMS + "Total,12", total_rows="keep")) == ["a", "b", "c", "Total"]


def test_a_department_called_total_stays(read):
    table = read("id,team,pay\n1,Total,10\n2,IT,20\n3,IT,25\n4,IT,5\n5,Total,30\n")
    assert len(table) == 5
    assert "Kept the rows with 'Total'" in table.describe()["notes"][-1]


def test_total_rewards_stays_even_with_a_gap_in_its_row(read):
    assert len(read("id,team,site,pay\n1,IT,x,10\n2,Ops,y,20\n3,Total Rewards,,25\n")) == 3


def test_a_rating_of_average_stays(read):
    assert len(read("id,rating,pay\n1,Good,10\n2,Poor,20\n3,Average,15\n")) == 3


def test_a_total_in_each_period_is_dropped(read):
    rows = ["2020-01,a,1,.5", "2020-01,b,2,.7", "2020-01,Total,3,.6"]
    rows += ["2020-02,a,4,.1", "2020-02,b,5,.3", "2020-02,Total,9,.2"]
    assert teams(read("\n".join(["month,team,sales,rate", *rows]))) == ["a", "b", "a", "b"]


def test_total_below_a_column_of_periods_is_dropped_whatever_it_holds(read):
    table = read("month,rate\nJan 2020,0.5\nFeb 2020,0.7\nTotal,0.55\n")
    assert table["month"].periods().labels == ["2020-01", "2020-02"]


def test_a_last_person_with_gaps_stays(read):
    people = "".join(f"E{n},a,{n},{n % 2}\n" for n in range(8))
    assert len(read("id,team,pay,left\n" + people + "E8,,,\n")) == 9
    assert len(read("id,team,pay,left\n" + people + ",,5,1\n")) == 9


def test_a_first_person_who_answered_nothing_stays(read):
    people = "".join(f"E{n},{n},{n % 3}\n" for n in range(8))
    assert len(read("id,q1,q2\nE9,NA,NA\n" + people)) == 9
    assert len(read("id,q1,q2\nE9,refused,refused\n" + people)) == 9


@pytest.mark.parametrize("last", ["YTD,33,6", "Confidential,,"])
def test_a_word_below_the_months_is_no_month(read, last):
    table = read(f"month,sales,cost\nJan 2023,10,1\nFeb 2023,11,2\nMar 2023,12,3\n{last}\n")
    assert table["sales"].numbers().tolist() == [10, 11, 12]


@pytest.mark.parametrize(
    ("side", "named", "width"),
    [
        ([",Sales Total,118", ",IT Total,235", ",Total,353"], [], 3),
        (["Sales Total,118", "IT Total,235"], [], 3),
        ([",team,count", ",a,20", ",b,20"], [], 3),
        ([",left,why", ",yes,pay", ",yes,hours"], ["left"], 5),
        (["left,why", "yes,pay", "yes,hours"], [], 5),
        ([",left,why", ",yes,pay", *[",,"] * 30, ",yes,hours"], [], 5),
    ],
)
def test_a_block_beside_the_table_is_no_data_but_sparse_columns_are(read, side, named, width):
    rows = ["id,team,pay", *(f"p{n},{'ab'[n % 2]},{100 + n}" for n in range(40))]
    side = side + ["," * side[0].count(",")] * (len(rows) - len(side))
    table = read("\n".join(map(",".join, zip(rows, side, strict=True))), named=named)
    assert len(table) == 40 and len([n for n in table.names if n != "column 4"]) == width
