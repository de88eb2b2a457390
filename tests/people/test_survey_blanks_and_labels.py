"""Tick boxes, skipped blocks, false ids and free text, as real surveys have them."""

import numpy as np
import pandas as pd
import pytest

from muster.shared.errors import UserError
from muster.shared.specs.base import PeopleSpec
from muster.shared.table import table_from_frame
from muster.workers.people.identity import identify
from muster.workers.people.impact import impact_table
from muster.workers.people.roles import assign_roles

ROWS = 600
QUICK = {"order": 2, "max_order": 2, "permutations": 19, "sizes": [4]}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def items(rng, count=6):
    return pd.DataFrame(rng.integers(1, 4, (ROWS, count))).add_prefix("q")


def audited(**columns):
    table = table_from_frame(pd.DataFrame(columns).assign(other=0.5))
    roles = assign_roles(table, PeopleSpec(data="data"), protect_age=True)
    return roles.protected_groups(table, np.arange(len(table)))


def sizes(groups):
    return dict(zip(groups.labels, np.bincount(groups.codes).tolist(), strict=True))


@pytest.mark.parametrize("tick", ["Yes", "x", 1, "Disability"])
def test_those_who_tick_a_box_are_compared_with_those_who_do_not(tick):
    groups = audited(Disability=[tick] * 20 + [None] * 80)
    impact = impact_table(groups, np.repeat([1, 0, 1, 0], [5, 15, 40, 40]))
    assert impact["impact_ratio"].tolist() == [0.5, 1]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("Male,Male,M,man,Cis male,F,Female,Female,woman,trans woman", [5, 4, 1]),
        ("Hombre,Hombre,Varón,H,Mujer,Mujer,M", [4, 2, 1]),
    ],
)
def test_synonyms_are_one_group(labels, expected):
    found = sizes(audited(gender=labels.split(","))["gender"])
    assert sorted(found.values(), reverse=True) == expected
    assert found[labels.split(",")[0]] == expected[0]


def test_more_names_of_protected_groups():
    names = ["Torres Strait", "South Sea", "NESB", "Māori", "First language", "Jahrgang"]
    for name in [*names, "Language spoken at home", "¿En qué año naciste?"]:
        assert list(audited(**{name: ["Yes", None] * 10})) == [name]
    for name in ["south_sea_sales", "first_programming_language", "sea"]:
        assert not audited(**{name: ["Yes", None] * 10})


def test_years_of_birth_are_told_from_other_years(rng):
    born, hired = rng.integers(1950, 1990, ROWS), rng.integers(1980, 2011, ROWS)
    groups = audited(Q1=hired, Q2=born, Q3=rng.integers(1500, 2500, ROWS))
    assert list(groups) == ["Q2"] and len(groups["Q2"].labels) == 5
    assert list(audited(Q2=born)) == ["Q2"]
    assert not audited(hire_year=hired) and not audited(Q1=hired + 12)


def head_count(frame, id=None):
    return len(set(identify(table_from_frame(frame), id).codes))


@pytest.mark.parametrize(("filler", "id"), [("b", None), ("0", "id"), ("unknown", "id")])
@pytest.mark.parametrize("filled", [90, 420])
def test_a_placeholder_is_no_ones_id(rng, filler, id, filled):
    ids = [filler] * filled + [f"e{row}" for row in range(ROWS - filled)]
    assert head_count(items(rng).assign(id=ids), id) == ROWS


def test_an_id_whose_rows_are_not_alike_names_people_only_if_given(rng):
    frame = items(rng).assign(id=rng.permutation(ROWS) // 20)
    assert (head_count(frame), head_count(frame, "id")) == (ROWS, 30)
    assert head_count(frame.assign(score=rng.normal(frame["id"], 9))) == 30


@pytest.mark.parametrize("blanks", [0, 250])
def test_the_same_comment_is_not_the_same_person(rng, blanks):
    comments = ["the people"] * 12 + [f"I like part {row}" for row in range(ROWS - 12 - blanks)]
    assert head_count(items(rng).assign(best=comments + [None] * blanks)) == ROWS


def test_a_model_holds_no_rare_label_and_reads_a_new_one_as_rare(run_job, rng, tmp_path):
    is_own = rng.random(ROWS) < 0.6
    stock = rng.choice(["course", "book"], ROWS)
    frame = items(rng, 2).assign(how=np.where(is_own, [f"zqx {n}" for n in range(ROWS)], stock))
    frame["skill"] = rng.normal(3.0 * is_own)
    trained = run_job("transmission", frame, target="skill", **QUICK)
    assert b"zqx" not in trained.read("model.safetensors")
    fresh = frame.assign(how=frame["how"].str.replace("zqx", "new"))
    scored = run_job("predict", fresh, model=trained.save(tmp_path).parent)["forecast"]
    assert scored["prediction"][is_own].mean() == pytest.approx(3, abs=0.3)


def exit_survey(rng, strays):
    """Those who were let go skip the reasons, and some of everyone skip it all."""
    resigned = rng.random(ROWS) < 0.5
    gave_up = rng.random(ROWS) < strays
    skipped = gave_up | (~resigned & (rng.random(ROWS) < 0.8))
    reasons, views = items(rng, 3).add_prefix("why_"), items(rng, 3)
    reasons.loc[skipped], views.loc[gave_up] = np.nan, np.nan
    return reasons.join(views).assign(resigned=resigned)


def test_a_skipped_block_that_nearly_settles_the_outcome_is_asked_about(run_job, rng):
    frame = exit_survey(rng, 0).astype({"resigned": int})
    frame.loc[frame.index[frame["why_q0"].isna()][:4], "resigned"] = 1
    with pytest.raises(UserError) as raised:
        run_job("transmission", frame, target="resigned", **QUICK)
    (question,) = raised.value.questions
    block = ["why_q0", "why_q1", "why_q2"]
    assert [each.options for each in question.answers] == [{"exclude": block}, {"include": block}]
    results = run_job("transmission", frame, target="resigned", exclude=block, **QUICK)
    assert not results["findings"]["supported"].any()


def test_a_block_that_only_some_outcomes_are_asked_is_left_out(run_job, rng):
    frame = items(rng).astype(float).assign(level=rng.choice(["alpha", "beta", "gamma"], ROWS))
    frame.loc[frame["level"] == "alpha", ["q0", "q1", "q2"]] = np.nan
    results = run_job("transmission", frame, target="level", **QUICK)
    assert set(results["features"]["feature"]) == {"q3", "q4", "q5"}


def test_shared_blanks_are_no_interaction_and_hide_none(run_job, rng):
    first, second = rng.random((2, ROWS)) < 0.3
    a, b = rng.integers(2, size=(2, ROWS))
    frame = items(rng).assign(a=a, b=b).astype(float)
    frame.loc[first, ["q0", "q1", "a", "b"]] = np.nan
    frame.loc[second, ["q2", "q3"]] = np.nan
    frame["y"] = rng.normal(2.0 * (first ^ second) + 2 * (a ^ b) * ~first, 0.5)
    findings = run_job("transmission", frame, target="y", **QUICK)["findings"]
    assert findings.query("order == 2")["features"].tolist() == ["a + b"]
