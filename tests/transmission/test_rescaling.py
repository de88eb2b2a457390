"""Applicants who answered on another scale than the study's."""

import numpy as np
import pandas as pd
import pytest

from muster.shared.errors import UserError
from muster.shared.specs.parsing import parse_spec
from muster.shared.table import table_from_frame
from muster.workers.kinds.predict.rescaling import on_study_scales
from muster.workers.models.selection.coding import learn_coding

ITEMS = ["a", "b", "c", "d", "e"]


def survey(size, seed, top=5, lean=0.0):
    rng = np.random.default_rng(seed)
    feelings = rng.normal(lean, 0.7, (size, 1)) + rng.normal(0, 0.7, (size, 5))
    answers = (feelings * top / 5 + (1 + top) / 2).round().clip(1, top).astype(int)
    return pd.DataFrame(answers, columns=ITEMS).assign(years=rng.integers(0, 30, size))


def read(study, people, **options):
    table = table_from_frame(study)
    codings = [learn_coding(column, np.arange(len(study)), 8) for column in table.columns]
    spec = parse_spec("predict", {"data": "new.csv", "model": "job", **options})
    table, _ = on_study_scales(spec, codings, table_from_frame(people, like=table.record()))
    return pd.DataFrame({name: table[name].numbers() for name in study})


@pytest.mark.parametrize("lean", [-1, 0, 1])
@pytest.mark.parametrize(
    ("size", "items", "change"),
    [
        (200, ITEMS, lambda x: x + 1),
        (200, ITEMS, lambda x: x - 1),
        (200, ITEMS, lambda x: x - 3),
        (200, ITEMS, lambda x: 25 * (x - 1)),
        (200, ITEMS[:3], lambda x: 2 * x - 1),
        (2, ITEMS, lambda x: x + 10),
    ],
)
def test_another_scale_is_asked_about_and_an_answer_undoes_it(size, items, change, lean):
    study, people = survey(1000, 0, lean=lean), survey(size, 1, lean=lean)
    people.loc[0, ITEMS], people.loc[1, ITEMS] = 1, 5
    changed = people.assign(**change(people[items]))
    with pytest.raises(UserError) as raised:
        read(study, changed)
    readings = [read(study, changed, **each.options) for each in raised.value.questions[0].answers]
    assert any(np.allclose(each, people) for each in readings)


def test_a_shorter_scale_is_asked_about():
    with pytest.raises(UserError, match="1 to 5 as 1 to 7"):
        read(survey(1000, 0, top=7, lean=0.5), survey(200, 1, lean=0.5))


def test_strays_a_short_list_and_other_people_get_no_question():
    study, people = survey(1000, 0), survey(300, 1)
    strays = people.copy()
    strays.loc[:3, ITEMS] = 6
    best = people.loc[people[ITEMS].min(axis=1) >= 3]
    for each in (strays, best, people.head(1), survey(300, 2, lean=-1), survey(300, 2, lean=1.5)):
        assert np.array_equal(read(study, each), each)


def test_a_shifted_file_gets_the_same_passes_and_one_sentence_on_what_is_kept(run_job, tmp_path):
    study, people = survey(1000, 0, lean=1)[ITEMS], survey(100, 1, lean=1)[ITEMS]
    study["output"] = study.sum(axis=1) + np.random.default_rng(2).normal(size=1000)
    options = {"target": "output", "model": "key", "permutations": 0, "order": 1, "max_order": 1}
    model = run_job("transmission", study, **options).save(tmp_path).parent

    def predict(frame, **options):
        return run_job("predict", frame, model=model, cut=20, **options)

    with pytest.raises(UserError) as raised:
        predict(people + 1)
    shifted, *_, kept = raised.value.questions[0].answers
    right, columns = predict(people)["forecast"], ["prediction", "passes"]
    assert predict(people + 1, **shifted.options)["forecast"][columns].equals(right[columns])
    stretched = predict(2 * people, rescale=["*=2 to 10 as 1 to 5"])["forecast"]
    assert stretched[columns].equals(right[columns])
    page = predict(people + 1, **kept.options).save(tmp_path / "kept").read_text()
    assert page.count("the nearest that it knows") == 1
