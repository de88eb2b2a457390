"""One true survey, exported with random quirks, gives the true result, or asks what does."""

import csv
import json

import numpy as np
import pandas as pd
import pytest

from muster.shared.errors import UserError

PEOPLE, ITEMS = 500, ["work", "pay", "lead", "growth", "tools", "team", "space", "pace"]
SCALES = [
    ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"],
    ["Never", "Rarely", "Sometimes", "Often", "Always"],
    ["1 - Poor", "2", "3", "4", "5 - Excellent"],
]
WORRIES = ["Commute", "Hours", "Parking", "Pension"]
OPTIONS = {"target": "rating", "order": 1, "max_order": 1, "permutations": 39, "sizes": [4]}
OPTIONS["cv_repeats"] = 0
TRUE_ANSWERS = {"missing_codes": "drop"}


def true_survey():
    """`work` and a worry about hours set the rating, and Black staff answer lower on `work`."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(1, 6, (PEOPLE, len(ITEMS))), columns=ITEMS)
    frame["race"] = rng.choice(["White", "Black", "Asian"], PEOPLE)
    frame.loc[frame["race"] == "Black", "work"] = (frame["work"] - 2).clip(lower=1)
    ticks = rng.random((PEOPLE, len(WORRIES))) < 0.45
    ticks[~ticks.any(axis=1), 0] = True
    frame[WORRIES] = ticks
    merit = 0.8 * frame["work"] - 1.6 * frame["Hours"] + rng.normal(0, 0.8, PEOPLE)
    frame["rating"] = 1 + np.digitize(merit, np.quantile(merit, [0.3, 0.7]))
    frame[ITEMS] = frame[ITEMS].astype("Int64").mask(rng.random((PEOPLE, len(ITEMS))) < 0.03)
    return frame


def in_words(column, words):
    return column.map(dict(enumerate(words, 1)))


def likert_words(frame, rng):
    frame[ITEMS] = frame[ITEMS].apply(in_words, words=SCALES[rng.integers(len(SCALES))])
    return frame


def code_for_no_answer(frame, rng):
    frame[ITEMS] = frame[ITEMS].fillna(int(rng.choice([-99, 99, 999])))
    return frame


def rating_in_words(frame, rng):
    return frame.assign(rating=in_words(frame["rating"], ["Below", "Meets", "Exceeds"]))


def multi_select(frame, rng):
    mark = rng.choice([", ", ";"])
    lists = [mark.join(np.compress(row, WORRIES)) for row in frame[WORRIES].to_numpy(bool)]
    return frame.drop(columns=WORRIES).assign(worries=lists)


def race_in_disguise(frame, rng):
    race = frame.pop("race")
    if rng.random() < 0.5:
        return frame.assign(Q7=race)
    return frame.assign(Black=1 * (race == "Black"), Asian=1 * (race == "Asian"))


def repeated_people(frame, rng):
    if name := rng.choice(["", "Teilnehmer", "id_student"]):
        frame.insert(0, str(name), 7000 + 3 * frame.index)
    frame = frame.loc[rng.permutation(np.repeat(frame.index, 3))]
    return frame.assign(wave=frame.groupby(level=0).cumcount() + 1)


def one_header(names):
    return [names]


def qualtrics_header(names):
    questions = [f"How is your {name}?" for name in names]
    return [names, questions, [json.dumps({"ImportId": name}) for name in names]]


def title_above(names):
    return [["Staff survey"], [], names]


QUIRKS = [rating_in_words, multi_select, race_in_disguise, repeated_people]


def export(path, rng):
    """Writes the file, and returns each row's person."""
    frame = true_survey()
    answers = [[], [likert_words], [code_for_no_answer]][rng.integers(3)]
    for quirk in [*answers, *(each for each in QUIRKS if rng.random() < 0.55)]:
        print(quirk.__name__)
        frame = quirk(frame, rng)
    header = [one_header, qualtrics_header, title_above][rng.integers(3)]
    with path.open("w", newline="", encoding=rng.choice(["utf-8", "utf-8-sig", "utf-16"])) as file:
        writer = csv.writer(file, delimiter=str(rng.choice([",", ";", "\t"])))
        writer.writerows([*header(list(frame)), *frame.to_numpy(object, na_value="")])
    return frame.index.to_numpy()


def run_with_true_answers(run_job, path):
    try:
        return run_job("transmission", path, **OPTIONS)
    except UserError as error:
        offered = [each.options for question in error.questions for each in question.answers]
        if TRUE_ANSWERS not in offered:
            raise
    return run_job("transmission", path, **OPTIONS, **TRUE_ANSWERS)


@pytest.mark.parametrize("seed", range(10))
def test_any_export_gives_the_true_result(run_job, tmp_path, seed):
    who = export(path := tmp_path / "survey.csv", np.random.default_rng(seed))
    results = run_with_true_answers(run_job, path)

    found = {name.removeprefix("worries: ") for name in results.summary["findings"]}
    assert found == {"work", "Hours"}
    assert 0.6 < results.summary["holdout_score"] < 0.88
    assert results.summary["rows_searched"] + results.summary["rows_held_out"] == len(who)
    held_out = results["holdout"]["row"]
    assert len(set(who[held_out]) & set(np.delete(who, held_out))) <= 2

    assert not {"race", "Q7", "Black", "Asian"} & set(results["features"]["feature"])
    impact = results["impact"].set_index("group")
    assert impact["column"].nunique() == 1 and impact.loc["Black", "impact_ratio"] < 0.65
    truth = true_survey()
    blank = results["effects"].query("feature == 'work' and level == '(missing)'")
    assert blank["n"].item() == truth["work"].isna().sum()
