"""Ambiguous exports get all their questions at once, and every answer settles its question."""

import itertools

import numpy as np
import pandas as pd
import pytest

from muster.shared.errors import UserError
from muster.shared.questions import asking
from tests.survival.cases import (
    DATES,
    DURATIONS,
    PANEL,
    careers,
    panel,
    prepared,
    saved,
    with_exit_rows,
)


def questions(frame, options):
    try:
        with asking(options):
            prepared(frame, **options)
    except UserError as error:
        assert error.questions, error
        return error.questions
    return []


def with_twins(frame):
    return pd.concat([frame, frame.head(9).assign(commute_km=0.25)], ignore_index=True)


def noise(shape, size=300):
    """Twelve columns that say nothing of exits."""
    rng = np.random.default_rng(1)
    traits = pd.DataFrame(rng.normal(size=(size, 12)).round(1)).add_prefix("q")
    return careers(size)[list(shape.values())].join(traits)


def snapshots(**more):
    """Everyone three times, a month apart."""
    last = noise(DURATIONS).assign(**more).eval("months = months + 2")
    return pd.concat(
        [last.eval(f"months = months - {n}").assign(exit=False) for n in (2, 1)] + [last]
    )


IDS = np.arange(300) * 7 % 601
CUT_SHORT = panel().query("year < 2024 or index % 9 == 0")


@pytest.mark.parametrize(
    ("frame", "options", "about"),
    [
        (with_twins(with_exit_rows()), PANEL, ["status", "employee"]),
        (with_twins(CUT_SHORT), PANEL, ["employee", "year"]),
        (pd.concat([noise(DATES).assign(emp_id=IDS)] * 2), DATES, ["emp_id"]),
        (snapshots(emp_id=IDS), DURATIONS, ["emp_id"]),
        (snapshots(who=IDS), {**DURATIONS, "id": "who"}, ["who"]),
        (snapshots(), DURATIONS, ["repeats"]),
    ],
)
def test_any_answers_settle_all_questions(frame, options, about):
    asked = questions(frame, options)
    assert [question.about for question in asked] == about
    for answers in itertools.product(*(question.answers for question in asked)):
        answered = options
        for answer in answers:
            answered = answer.applied_to(answered)
        assert questions(frame, answered) == []


@pytest.mark.parametrize("more", [{}, {"id": "who"}])
def test_records_of_one_spell_count_once(more):
    frame = snapshots(who=IDS) if more else snapshots()
    spells = prepared(frame, **DURATIONS, repeats="last", **more).data.spells
    assert sorted(spells.row) == list(range(600, 900))


@pytest.mark.parametrize("shape", [DURATIONS, DATES], ids=["durations", "dates"])
@pytest.mark.parametrize("repeats", ["stop", "keep"])
def test_repeated_people_do_not_flatter_noise(run_job, tmp_path, shape, repeats):
    people = noise(shape, 400)
    frame = pd.concat([people] * 4).sample(frac=1, random_state=0)
    frame["mood"] = np.random.default_rng(2).integers(1, 6, len(frame))
    results = run_job("survival", saved(frame, tmp_path), **shape, model="forest", repeats=repeats)
    assert results.summary["concordance"] == pytest.approx(0.5, abs=0.08)
    assert results.summary["people"] == len(people)
    there = (~careers(400)["exit"]).sum()
    assert len(results["forecast"]) == there * (4 if repeats == "keep" else 1)


def test_predict_offers_only_the_options_that_it_has(run_job, tmp_path):
    run_job("survival", saved(panel(), tmp_path), **PANEL, model="cox").save(tmp_path / "out")
    model = str(tmp_path / "out")
    with pytest.raises(UserError) as refusal:
        run_job("predict", saved(with_twins(panel()), tmp_path), model=model)
    answer = refusal.value.questions[0].answers[0]
    run_job("predict", saved(with_twins(panel()), tmp_path), model=model, **answer.options)
    with pytest.raises(UserError) as refusal:
        run_job("predict", saved(CUT_SHORT, tmp_path), model=model)
    for answer in refusal.value.questions[0].answers:
        results = run_job("predict", saved(CUT_SHORT, tmp_path), model=model, **answer.options)
        assert results.summary["as_of"] == answer.options["as_of"]


@pytest.mark.parametrize("shape", [DURATIONS, DATES], ids=["durations", "dates"])
def test_kept_repeats_do_not_make_noise_look_like_a_leak(shape):
    assert not prepared(pd.concat([noise(shape)] * 6), **shape, repeats="keep").left_out
