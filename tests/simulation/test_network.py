import dataclasses
import json
import os
import platform
import subprocess
import sys

import numpy as np
import pytest

from muster.shared.errors import UserError
from muster.workers.kinds.simulation import backpropagation, network
from muster.workers.kinds.simulation.network import PRESETS, TrainingSet
from tests.harness import ROOT

MIXED = dataclasses.replace(PRESETS["modern"], activation="sigmoid", learning_rate=0.2)


def lessons(count, training, *, predictors=1, hidden=3, cases=40, seed=0):
    rng = np.random.default_rng(seed)
    inputs = rng.normal(size=(count, predictors, cases))
    success = 1 - inputs[:, 0] ** 2 + rng.normal(size=(count, cases)) > 0
    weights = network.starting_weights([rng] * count, predictors, hidden, training)
    return TrainingSet(inputs, success[:, None], weights)


def order(cases=40):
    return network.presentation_order(np.random.default_rng(1), cases, 4000)


def torch_log_odds(weights, inputs, training):
    import torch

    hidden = (len(weights) - 1) // (len(inputs) + 2)
    first, second = weights[: -hidden - 1].reshape(hidden, -1), weights[-hidden - 1 :]
    nodes = getattr(torch, training.activation)(first[:, :-1] @ inputs + first[:, -1])
    return second[:-1] @ nodes + second[-1]


def torch_path(lesson, steps, training):
    """The float64 weights after each step, by autograd."""
    import torch

    weights = torch.tensor(lesson.weights[0], requires_grad=True)
    move, path = torch.zeros_like(weights), []
    for step, case in enumerate(order()[:steps]):
        log_odds = torch_log_odds(weights, torch.tensor(lesson.inputs[0, :, case]), training)
        outcome = torch.tensor(float(lesson.outcomes[0, 0, case]), dtype=torch.float64)
        if training.loss == "squared":
            loss = (torch.sigmoid(log_odds) - outcome) ** 2 / 2
        else:
            loss = torch.nn.functional.binary_cross_entropy_with_logits(log_odds, outcome)
        rate = training.learning_rate * (1 - step / steps * (training.schedule == "falling"))
        move = training.momentum * move - rate * torch.autograd.grad(loss, weights)[0]
        weights = (weights + move).detach().requires_grad_()
        path.append(weights.detach().numpy())
    return np.array(path)


@pytest.mark.parametrize("training", [*PRESETS.values(), MIXED], ids=[*PRESETS, "mixed"])
@pytest.mark.parametrize(("predictors", "hidden"), [(1, 3), (4, 5), (1, 1)])
def test_every_update_matches_float64_autograd(training, predictors, hidden, monkeypatch):
    lesson = lessons(1, training, predictors=predictors, hidden=hidden)
    scales = backpropagation.weight_scales(predictors, hidden, training.gain)
    present = backpropagation.presenter(
        predictors, hidden, training.gain, training.loss == "squared"
    )
    path = []

    def watched(cases, order, state, *others):
        present(cases, order, state, *others)
        path.append(state[0, : len(scales), 0] / scales)

    monkeypatch.setattr(network, "_WEIGHT_STEPS_PER_CALL", 1)
    monkeypatch.setattr(backpropagation, "presenter", lambda *_: watched)
    network.train(lesson, order(), 500, training)
    del path[0]  # the first step only feeds a case forward
    expected = torch_path(lesson, 500, training)
    assert np.abs(expected[-1] - lesson.weights).max() > 0.1
    np.testing.assert_allclose(path, expected, rtol=0, atol=1e-4)
    moves = [np.diff(each, axis=0) for each in (path, expected)]
    np.testing.assert_allclose(*moves, rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    "changes",
    [{"initial_weights": 10}, {"momentum": 0}, {"momentum": 1e-12}, {"momentum": 0.95}],
    ids=str,
)
def test_saturated_nodes_and_any_momentum_match_too(changes):
    training = dataclasses.replace(PRESETS["modern"], learning_rate=0.005, **changes)
    lesson = lessons(1, training)
    trained = network.train(lesson, order(), 300, training)[0, 0]
    np.testing.assert_allclose(trained, torch_path(lesson, 300, training)[-1], rtol=0, atol=1e-4)


@pytest.mark.parametrize("training", PRESETS.values(), ids=PRESETS)
def test_scores_are_the_networks_own(training):
    import torch

    inputs = lessons(2, training, predictors=3).inputs
    weights = np.random.default_rng(2).normal(size=(2, 3, 21))
    expected = [
        [
            [torch_log_odds(torch.tensor(own), torch.tensor(case), training) for case in sample.T]
            for own in networks
        ]
        for networks, sample in zip(weights, inputs, strict=True)
    ]
    np.testing.assert_allclose(network.log_odds(weights, inputs, training), expected, atol=1e-10)


def test_a_network_is_the_same_in_any_lane_and_across_calls(monkeypatch):
    training = PRESETS["period"]
    many = lessons(network.SIDE_BY_SIDE + 7, training)
    short = order()[:120]  # so that training goes round it
    together = network.train(many, short, 3000, training)
    monkeypatch.setattr(network, "_WEIGHT_STEPS_PER_CALL", 770)
    for index in (0, 17, network.SIDE_BY_SIDE - 1, network.SIDE_BY_SIDE + 6):
        one = TrainingSet(*(each[index : index + 1] for each in vars(many).values()))
        alone = network.train(one, np.tile(short, 25), 3000, training)
        assert alone.tobytes() == together[index].tobytes()


def test_each_pass_presents_each_case_once_in_a_new_order():
    passes = order(40).reshape(-1, 40)
    assert (np.sort(passes) == np.arange(40)).all()
    assert len(np.unique(passes, axis=0)) == len(passes)


def test_overflow_is_explained():
    training = dataclasses.replace(PRESETS["modern"], learning_rate=1e38)
    with pytest.raises(UserError, match="lower `learning_rate`"):
        network.train(lessons(1, training), order(), 1000, training)


def trained_sample():
    training = PRESETS["modern"]
    return network.train(lessons(5, training), order(), 2000, training).tolist()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it names x86 processors")
def test_a_processor_with_narrow_vectors_and_no_fused_multiply_agrees(tmp_path):
    code = "from tests.simulation.test_network import trained_sample; print(trained_sample())"
    lesser = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": tmp_path}
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | lesser, cwd=ROOT, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    np.testing.assert_allclose(json.loads(done.stdout), trained_sample(), rtol=0, atol=1e-4)
