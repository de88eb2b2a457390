"""Who is a person, by evidence."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from muster.shared.table import table_from_frame
from muster.workers.people.identity import identifier, identify


def answers(rng, people, items, loading=0.0):
    trait = rng.normal(size=(people, 1))
    latent = loading * trait + np.sqrt(1 - loading**2) * rng.normal(size=(people, items))
    return pd.DataFrame(1 + np.digitize(latent, [-1, -0.3, 0.3, 1])).add_prefix("q")


def found(frame):
    return identify(table_from_frame(frame.reset_index(drop=True)), None).codes


@pytest.mark.parametrize(("items", "loading"), [(6, 0), (12, 0.5), (40, 0.7)])
@pytest.mark.parametrize("differing", [0, 1, 2])
def test_people_are_found_though_some_columns_differ_every_time(items, loading, differing):
    rng = np.random.default_rng(items)
    who = rng.permutation(np.repeat(np.arange(120), rng.integers(1, 6, 120)))
    frame = answers(rng, 120, items, loading).loc[who]
    frame["response"] = np.arange(len(who))
    for name in ["shift", "room"][:differing]:
        frame[name] = rng.choice([f"{name} {number}" for number in range(4)], len(who))
    assert adjusted_rand_score(who, found(frame)) > 0.95


def test_people_are_found_though_any_answer_may_change():
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(100), 4)
    cells = answers(rng, 100, 20).to_numpy()[who]
    cells[np.arange(400), rng.integers(20, size=400)] = rng.integers(1, 6, 400)
    assert adjusted_rand_score(who, found(pd.DataFrame(cells).add_prefix("q"))) > 0.98


def test_an_id_of_any_name_ties_rows_that_differ_in_much():
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(100), 4)
    frame = answers(rng, 100, 12).loc[who]
    frame = frame.where(rng.random(frame.shape) < 0.8, rng.integers(1, 6, frame.shape))
    frame["Matrikel"] = rng.choice(10**5, 100, replace=False)[who]
    assert adjusted_rand_score(who, found(frame)) > 0.98


@pytest.mark.parametrize("people", [150, 3000])
@pytest.mark.parametrize("items", [4, 6, 9, 14, 30])
@pytest.mark.parametrize("loading", [0, 0.7, 0.9])
def test_those_who_answer_alike_stay_different_people(people, items, loading):
    rng = np.random.default_rng(items)
    frame = answers(rng, people, items, loading).astype(float)
    frame.iloc[: people // 8] = rng.integers(1, 6, (people // 8, 1)).repeat(items, axis=1)
    frame.iloc[-people // 10 :, 2:] = np.nan
    frame["team"] = rng.choice([*"abcde"], people)
    frame["team_name"] = "Team " + frame["team"]
    assert len(set(found(frame))) == people


@pytest.mark.parametrize(("again", "people"), [(20, 1020), (400, 1000)])
def test_an_id_that_was_given_stands_unless_many_rows_repeat(again, people):
    frame = answers(np.random.default_rng(0), 1000, 30)
    frame = pd.concat([frame, frame.head(again)], ignore_index=True).reset_index(names="key")
    assert len(set(found(frame))) == 1000
    assert len(set(identify(table_from_frame(frame), "key").codes)) == people


@pytest.mark.parametrize(
    ("name", "low", "high", "rows", "is_id"),
    [
        ("q", 10**5, 10**6, 12_000, True),  # 80 ties were due
        ("q", 2 * 10**8, 4 * 10**8, 300, True),
        ("uid", 10**3, 10**7, 300, True),
        ("Personalnummer", 10**3, 10**7, 300, True),
        ("q", 10**4, 10**5, 300, False),
        ("q", 10**7, 10**10, 300, False),
        ("salary", 2 * 10**8, 4 * 10**8, 300, False),
        ("rank", 1, 301, 300, False),
    ],
)
def test_numbers_that_never_repeat_are_ids_unless_measurements_might_not(
    name, low, high, rows, is_id
):
    numbers = low + np.random.default_rng(0).choice(high - low, rows, replace=False)
    assert bool(identifier(table_from_frame(pd.DataFrame({name: numbers}))[name])) is is_id
