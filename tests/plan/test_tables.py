"""Tables of hires and targets as people write them, and the columns that answer them."""

from types import SimpleNamespace

import numpy as np
import pytest

from muster.shared.errors import UserError
from muster.shared.questions import asking
from muster.workers.kinds.plan.outcomes import Futures
from muster.workers.kinds.plan.schedule_files import for_records, read_schedules
from muster.workers.kinds.plan.schedules import EVERYONE, PlanFrame
from muster.workers.kinds.plan.tables import needed_columns, plan_columns
from muster.workers.models.moves.careers import is_being_founded
from tests.plan.test_options import spec_of

ENDS = ["2019-01-31", "2019-02-28", "2019-03-31", "2019-04-30"]
FRAME = PlanFrame(["grade"], ["A", "B"], None, "2018-12-31", ENDS, True)


@pytest.fixture
def read(tmp_path):
    def read(text, option="hires", frame=FRAME, **options):
        path = tmp_path / "t.csv"
        path.write_text(text.replace(" ", "\n"))
        job = SimpleNamespace(spec=spec_of(**{option: path}, **options), input=lambda name: path)
        with asking({}):
            found = read_schedules(job, frame)[option, path]
        return sorted(zip(found.group, found.first, found.last, found.count, strict=True))

    return read


def test_a_table_has_its_own_question_and_its_own_answer(read):
    text = "grade;period;hires A;01/02/2019;10 B;01/03/2019;4"
    with pytest.raises(UserError, match=r"In t\.csv") as raised:
        read(text, date_order="month-first")
    answer = {"per_file": ["t.csv:date_order=day-first"]}
    assert answer in [each.options for each in raised.value.questions[0].answers]
    assert read(text, date_order="month-first", **answer) == [(0, 1, 1, 10), (1, 2, 2, 4)]
    spec = spec_of(hires="t.csv", per_file=["t.csv:sheet=1", "*.csv:sheet=2", "x.csv:sheet=3"])
    assert for_records(spec).per_file == spec.per_file[1:]


@pytest.mark.parametrize("total", ["Total,2019-Q1,14", "Total,,14", ",Total,14", ",,14"])
def test_a_sum_of_hires_is_no_further_hires(read, total):
    text = f"grade,period,hires A,2019-01,10 B,2019-02,4 {total}"
    assert read(text) == [(0, 0, 0, 10), (1, 1, 1, 4)]


@pytest.mark.parametrize("option", ["hires", "target"])
def test_any_other_total_means_all(read, option):
    text = "grade,period,count A,2019-01,10 B,2019-02,4 Total,2019-04,14"
    assert read(text, option)[0] == (EVERYONE, 3, 3, 14)


def test_periods_may_run_across_the_columns(read):
    text = "grade,2019-01,2019-02,Total A,3,,3 B,1,2,3 Total,4,2,6"
    assert read(text) == [(0, 0, 0, 3), (1, 0, 0, 1), (1, 1, 1, 2)]
    with pytest.raises(UserError, match="one for each period"):
        read("grade,soon,later A,1,2")


def test_a_month_goes_to_the_period_that_lies_mostly_within_it(read):
    frame = PlanFrame(["grade"], ["A"], None, "2018-12-10", ["2019-01-10", "2019-02-10"], True)
    assert read("grade,period,hires A,2019-01,3", frame=frame) == [(0, 1, 1, 3)]
    assert read("grade,2018-12-01,2019-01-01 A,2,3", frame=frame) == [(0, 0, 0, 2), (0, 1, 1, 3)]


def test_an_unknown_group_is_told_how_to_be_new(read):
    with pytest.raises(UserError, match="--new-group 'SD=OLD'"):
        read("grade,period,hires SD,2019-01,3")


def test_an_intake_after_one_early_hire_founds_a_group():
    sizes = np.array([[0, 1, 20, 22, 25], [30, 30, 2, 30, 30], [0, 3, 4, 6, 9]]).T
    assert is_being_founded(sizes, 1).T.tolist() == [[0, 1, 0, 0, 0], [0] * 5, [0] * 5]


def test_the_chance_of_a_cut_is_that_of_coming_down_to_it():
    closing = np.array([[[25]]] * 99 + [[[20]]])
    futures = Futures({"hires": np.zeros((1, 1))}, closing, np.zeros(0))
    found = needed_columns(futures, np.array([[20, np.nan]]), np.array([26]), np.zeros((1, 1)))
    assert found["chance"].tolist() == [[0.01, 0.01]]


def test_the_interval_of_a_cost_holds_its_mean():
    cost = np.array([[[10.0]]] * 99 + [[[510]]])
    sums = dict.fromkeys(["hires", "moves_in", "moves_out", "exits", "payroll"], np.zeros((1, 1)))
    futures = Futures(sums | {"replacement_cost": cost.sum(axis=0)}, np.ones((100, 1, 1)), cost)
    found = plan_columns(futures, np.array([1]), [])
    assert [found[name][0, 0] for name in ("cost_low", "cost", "cost_high")] == [10, 15, 15]
