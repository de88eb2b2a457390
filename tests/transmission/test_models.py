import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import rosen, rosen_der
from scipy.stats import pearsonr
from sklearn.metrics import roc_auc_score

from muster.shared.table import table_from_frame
from muster.workers.kinds.transmission import rivals
from muster.workers.kinds.transmission.scores import score
from muster.workers.models.selection.coding import CodedRows, learn_coding, read_answers
from muster.workers.models.selection.fitting import Trainer
from muster.workers.models.selection.inputs import Architecture
from muster.workers.models.selection.network import Inputs, Problem, conjugate_gradient


def coded(frame, outcome):
    table, rows = table_from_frame(frame), np.arange(len(frame))
    codings = [learn_coding(each, rows, 4) for each in table.columns]
    answers = read_answers(table, codings)
    return codings, CodedRows(answers.codes, answers.values, outcome, outcome[:, None], rows)


@pytest.mark.parametrize("form", ["number", "yes/no", "labels"])
def test_the_gradient_matches_finite_differences(form):
    rng = np.random.default_rng(0)
    inputs = Inputs(rng.normal(size=(30, 4)), rng.integers(5, size=(2, 30)), 5)
    outcome = np.eye(3)[rng.integers(3, size=30)][:, : 3 if form == "labels" else 1]
    problem = Problem(inputs, outcome, form, hidden=3, decay=0.2)
    place = rng.normal(0, 0.3, len(problem.start(rng)))
    steps = 1e-6 * np.eye(len(place))
    slopes = [(problem(place + step)[0] - problem(place - step)[0]) / 2e-6 for step in steps]
    assert problem(place)[1] == pytest.approx(slopes, abs=1e-5)


def test_conjugate_gradient_finds_the_floor_of_rosenbrocks_valley():
    found = conjugate_gradient(lambda x: (rosen(x), rosen_der(x)), np.array([-1.2, 1.0]))
    assert found == pytest.approx([1, 1], abs=1e-3)


def test_the_hidden_layer_learns_a_triple_with_no_effect_alone():
    rng = np.random.default_rng(0)
    bits = rng.integers(2, size=(900, 6))
    codings, rows = coded(pd.DataFrame(bits).add_prefix("q"), bits[:, :3].sum(axis=1) % 2.0)
    training, test = rows.take(np.arange(600)), rows.take(np.arange(600, 900))
    trainer, design = Trainer(codings, "yes/no", lambda _: rng), Architecture(list(range(6)))
    folds = trainer.folds(training)[:1]
    decay = trainer.tune_network(folds, [design], "weak").setting
    assert (
        roc_auc_score(test.classes, trainer.network(training, design, decay).predict(test)) > 0.99
    )


@pytest.mark.parametrize(
    ("errors", "rounds"),
    [
        ([1, 2, 0], [[(0.12, 0), (0.05, 0)], [(0.12, 1), (0.12, 2)]]),
        ([2, 1, 1], [[(0.12, 0), (0.05, 0)], [(0.02, 0)], [(0.05, 1), (0.05, 2)]]),
        ([2, 1, 0], [[(0.12, 0), (0.05, 0)], [(0.02, 0)], [(0.02, 1), (0.02, 2)]]),
    ],
)
def test_a_decay_is_weakened_while_that_pays_and_no_network_is_fitted_in_vain(errors, rounds):
    rng = np.random.default_rng(0)
    codings, rows = coded(pd.DataFrame({"q": rng.normal(size=40)}), np.zeros(40, int))
    trainer = Trainer(codings, "number", lambda _: rng)
    folds, error_at = trainer.folds(rows)[:3], dict(zip([0.12, 0.05, 0.02], errors, strict=True))
    totals = {}
    for wanted in rounds:
        assert trainer.networks_wanted(folds, "weak", totals) == wanted
        totals |= {each: np.full((10, 1), error_at[each[0]]) for each in wanted}
    assert not trainer.networks_wanted(folds, "weak", totals)
    assert trainer.tune_network(folds, [], "weak", totals).setting == rounds[-1][0][0]


@pytest.mark.parametrize("seed", range(3))
def test_the_rivals_choose_as_plain_least_squares_does(seed):
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(200, 7)) @ rng.normal(size=(7, 7))
    frame = pd.DataFrame(numbers).add_prefix("x").assign(team=rng.choice(list("abcd"), 200))
    outcome = numbers @ rng.normal(size=7) + 3 * (frame["team"] == "b") + rng.normal(0, 3, 200)
    codings, rows = coded(frame, outcome.to_numpy())
    blocks = [*rows.values.T[:7, :, None], pd.get_dummies(frame["team"]).to_numpy()[:, 1:]]

    def fit(features):
        design = np.hstack([np.ones((200, 1)), *(blocks[each] for each in features)])
        return np.linalg.lstsq(design, outcome)[1][0], design.shape[1]

    def cp(features):
        (left, width), (least, most) = fit(features), fit(range(8))
        return left / (least / (200 - most)) + 2 * width

    added, kept = set(), set(range(8))
    for _ in range(4):
        added = min((added | {each} for each in set(range(8)) - added), key=cp)
        kept = min((kept - {each} for each in kept), key=cp)
    regression = rivals.Regression(codings, rows)
    assert rivals.forward(regression, 4) == sorted(added)
    assert rivals.backward(regression, 4) == sorted(kept)
    best = min(itertools.combinations(range(8), 4), key=cp)
    assert rivals.genetic(regression, 4, rng) == list(best)


def test_scores_equal_scipys_and_scikit_learns():
    rng = np.random.default_rng(0)
    predicted = rng.integers(6, size=(200, 3)) / 1.0
    outcome = predicted[:, :1] + rng.normal(0, 3, (200, 1))
    labels = np.eye(3)[(predicted + rng.normal(size=(200, 3))).argmax(axis=1)]
    correlation = pearsonr(predicted[:, 0], outcome[:, 0]).statistic
    assert score(predicted, outcome, "number").value == pytest.approx(correlation)
    auroc = roc_auc_score(labels[:, 0], predicted[:, 0])
    assert score(predicted, labels[:, :1], "yes/no").value == pytest.approx(auroc)
    assert score(predicted, labels, "labels").value == pytest.approx(
        roc_auc_score(labels, predicted)
    )
    assert score(predicted, np.zeros((200, 1)), "yes/no") is None


@pytest.mark.parametrize("form", ["number", "yes/no"])
def test_intervals_cover_nine_times_in_ten(form):
    rng = np.random.default_rng(0)

    def scores(rows):
        first, second = rng.normal(size=(2, rows, 1))
        outcome = first + second / 2 + rng.normal(size=(rows, 1))
        outcome = np.exp(outcome / 3) if form == "number" else 1.0 * (outcome > 1)
        own = score(first, outcome, form)
        return own, own.less(score(second, outcome, form))

    truths = [each.value for each in scores(300_000)]
    covered = [
        [each.low <= truth <= each.high for each, truth in zip(scores(300), truths, strict=True)]
        for _ in range(500)
    ]
    assert np.mean(covered, axis=0) == pytest.approx([0.9, 0.9], abs=0.045)
