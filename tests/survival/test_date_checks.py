"""Dates in an impossible order, ids that are reused, and names that are carried."""

import numpy as np
import pandas as pd

from muster.shared.table import table_from_frame
from muster.workers.people.carried import carried_columns
from tests.survival.cases import DATES, dated, histories, joined, questions_of


def test_swapped_columns_are_offered_back_even_after_a_wrong_answer():
    for more in ({}, {"early_ends": "rehired"}):
        (question,) = questions_of(histories, dated(), start="gone", end="hired", **more)
        assert [each.options for each in question.answers] == [{"start": "hired", "end": "gone"}]


def test_dates_swapped_in_a_few_rows_can_be_swapped_back():
    right = dated()
    frame, rows = right.copy(), right.dropna().index[:4]
    frame.loc[rows, ["hired", "gone"]] = right.loc[rows, ["gone", "hired"]].to_numpy()
    (question,) = questions_of(histories, frame, **DATES)
    found = histories(frame, **DATES, **question.answers[-1].options)
    assert np.array_equal(found.spells.time, histories(right, **DATES).spells.time)


def test_a_birth_after_the_exit_is_no_rehire_and_is_reported():
    frame = dated()
    frame["syntynyt"] = frame["hired"] - pd.Timedelta(days=11_000)
    assert not any("birth" in note for note in histories(frame, **DATES).notes)
    rows = frame.dropna().nsmallest(3, "gone").index
    frame.loc[rows, "syntynyt"] = frame.loc[rows, "gone"] + pd.Timedelta(days=100)
    assert "before the birth itself in 3 " in " ".join(histories(frame, **DATES).notes)


def test_counting_every_row_takes_reused_ids_for_different_people(tmp_path):
    frame = dated().sort_values("team")
    frame["employee_id"] = [f"E{number - (number % 10 == 1)}" for number in range(len(frame))]
    (question,) = questions_of(joined, tmp_path, frame, **DATES)
    _, found = joined(tmp_path, frame, **DATES, **question.answers[-1].options)
    assert len(np.unique(found.spells.person)) == len(frame)
    assert not any("seem to be of" in note for note in found.notes)


def test_ids_and_carried_columns_keep_each_spelling():
    names = ["Labbet", "LAbbet", "Labbet.", "labbet"] * 10
    ticks = ["Pay;Hours", "Pay", "Hours;Team", "Team;Pay"] * 10
    frame = pd.DataFrame({"id": names, "name": names, "worries": ticks})
    table = table_from_frame(frame, ids=["id"])
    assert table["id"].text().tolist() == names
    carried = carried_columns(table, ["name", "worries"], np.arange(40))
    assert carried == {"name": names, "worries": ticks}
    assert table["name"].take(np.array([2, -1])).written().tolist() == ["Labbet.", ""]
