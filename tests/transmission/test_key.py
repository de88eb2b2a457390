"""The key, its solver, and `key.csv` worked out by hand."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import ElasticNet as SklearnElasticNet
from sklearn.linear_model import LogisticRegression

from muster.shared.table import table_from_frame
from muster.workers.models.selection.coding import CodedRows, learn_coding, read_answers
from muster.workers.models.selection.elastic_net import ElasticNet
from muster.workers.models.selection.fitting import Trainer
from muster.workers.models.selection.inputs import Architecture
from muster.workers.models.selection.network import Inputs, link
from muster.workers.models.selection.scorecard import key_table, list_answers

FORMS = ["number", "yes/no", "labels"]


def outcome_of(signal, form):
    if form == "number":
        return signal[:, None]
    if form == "yes/no":
        return 1.0 * (signal[:, None] > np.quantile(signal, 0.8))
    return np.eye(3)[np.digitize(signal, np.quantile(signal, [0.3, 0.7]))]


@pytest.mark.parametrize("form", FORMS)
def test_the_solver_agrees_with_scikit_learn(form):
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(300, 8)) + rng.normal(size=(300, 1))).astype(np.float32)
    signal = x[:, 0] - x[:, 1] / 2 + rng.normal(size=300)
    outcome, inputs = outcome_of(signal / signal.std(), form), Inputs(x, np.empty((0, 300), int), 1)
    variance = outcome.var(axis=0).mean()
    lasso, ridge = 0.04 * np.sqrt(variance), 0.04 * variance
    found = ElasticNet(inputs, outcome, form, l1_ratio=0.5).solve(0.08)
    penalty = {"l1_ratio": lasso / (lasso + ridge), "tol": 1e-6}
    if form == "number":
        expected = SklearnElasticNet(lasso + ridge, **penalty).fit(x, outcome).predict(x)
    else:
        model = LogisticRegression(C=1 / 300 / (lasso + ridge), solver="saga", **penalty)
        classes = outcome.argmax(axis=1) if form == "labels" else outcome[:, 0]
        expected = model.set_params(max_iter=2000).fit(x, classes).predict_proba(x)
        expected = expected[:, -outcome.shape[1] :]
    assert link(found.outputs(inputs), form).ravel() == pytest.approx(expected.ravel(), abs=0.01)
    assert not found.dense.all()


def fits(level, cell, listed):
    """Whether a line's level describes this cell. `listed` are its feature's own levels."""
    if pd.isna(cell):
        return level == "(missing)"
    if isinstance(cell, str):
        return level == (cell if cell in listed else "(other)")
    if edges := re.fullmatch(r"(?:over (\S+))?(?: and )?(?:up to (\S+))?", level):
        return float(edges[1] or "-inf") < cell <= float(edges[2] or "inf")
    return level == f"{cell:g}"


def by_hand(key, person):
    """The manual's rule, from the table alone."""
    total, listed = 0, key.groupby("feature")["level"].agg(set).to_dict()
    for line in key.itertuples():
        if line.feature == "(constant)":
            total += line.points
        elif line.level == "per unit":
            total += line.points * np.nan_to_num(
                np.clip(person[line.feature], line.at_least, line.at_most)
            )
        else:
            parts = zip(line.feature.split(" + "), line.level.split(" + "), strict=True)
            if all(fits(level, person[name], listed[name]) for name, level in parts):
                total += line.points
    return total


@pytest.mark.parametrize("form", FORMS)
def test_the_table_gives_the_models_scores_by_hand(form):
    rng, n = np.random.default_rng(1), 900
    frame = pd.DataFrame(
        {
            "scale": rng.integers(1, 8, n).astype(float),
            "test": rng.normal(500, 90, n).round(1),
            "commute": rng.uniform(0, 60, n).round(2),
            "years": rng.exponential(5, n).round(2),
            "source": rng.choice(
                ["web", "agency", "friend", "fair"], n, p=[0.4, 0.3, 0.297, 0.003]
            ),
            "shift": rng.choice(["day", "night"], n),
        }
    )
    signal = frame["scale"] / 3 + frame["test"] / 90 + (frame["commute"] / 20 - 1.5) ** 2
    signal += (frame["shift"] == "day") * (frame["years"] > 4) + (frame["source"] == "web")
    outcome = outcome_of((signal + rng.normal(0, 0.5, n)).to_numpy(), form)
    frame.loc[rng.random(n) < 0.1, ["test", "commute"]] = np.nan
    # The last rows are new applicants, with blanks, labels and numbers that training never saw.
    seen, new = np.arange(n - 40), np.arange(n - 40, n)
    frame.loc[new[:4], ["scale", "years", "shift"]] = np.nan
    frame.loc[new[4:8], ["source", "shift", "test"]] = ["radio", "split", 2000]
    table = table_from_frame(frame)
    codings = [learn_coding(column, seen, 4) for column in table.columns]
    answers = read_answers(table, codings)
    rows = CodedRows(answers.codes, answers.values, outcome.argmax(axis=1), outcome, np.arange(n))
    design = Architecture(list(range(6)), [[3, 5], [0, 4]])
    model = Trainer(codings, form, None).key(rows.take(seen), design, 0.01)

    listed = [list_answers(table[each.name], each, seen) for each in codings]
    key = key_table(model, codings, listed, list("abc"), rows.codes)
    levels = key.groupby("feature")["level"].unique()
    assert levels["scale"].tolist() == [*"1234567", "(missing)"]
    assert form != "number" or levels["test"].tolist() == ["per unit", "(missing)"]
    assert len(levels["commute"]) == 6, "a U shape needs points for its bands"
    keys = [own for _, own in key.groupby("class")] if form == "labels" else [key]
    people = frame.loc[new].to_dict("records")
    totals = np.array([[by_hand(each, person) for each in keys] for person in people])
    expected = {"number": totals, "yes/no": expit(totals), "labels": softmax(totals, axis=1)}[form]
    assert model.predict(rows.take(new)) == pytest.approx(expected, abs=1e-5)
