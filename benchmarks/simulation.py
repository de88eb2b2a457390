"""Times the selection simulation against a scalar compiled loop and scikit-learn.

    python -m benchmarks.simulation

All train the paper's 1-3-1 network, case by case, on 250 cases, and the best of three runs counts.
First they must reach the same weights. MLPRegressor's output is linear, so its weights are not
comparable; MLPClassifier is the same code with Muster's sigmoid output, and stands in for it there.
The scalar loop's figure for the whole job is its training alone, shared perfectly among the cores.
"""

import dataclasses
import math
import os
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor
from threadpoolctl import threadpool_limits

from muster.workers.kinds.simulation import network
from muster.workers.kinds.simulation.network import TrainingSet

from .measure import Row, least_cpu_seconds, print_table, run_python

CASES, HIDDEN, ITERATIONS = 250, 3, 100_000
NETWORKS = 4 * network.SIDE_BY_SIDE
DEFAULT_JOB_UPDATES = 360 * 100 * ITERATIONS
TRAINING = dataclasses.replace(network.PRESETS["modern"], schedule="constant")
RATE, MOMENTUM = TRAINING.learning_rate, TRAINING.momentum
PASSES = 8  # for scikit-learn


@njit(fastmath=True)
def scalar_loop(x: np.ndarray, y: np.ndarray, start: np.ndarray, order: np.ndarray) -> np.ndarray:
    weights, moves, nodes = start.copy(), np.zeros(len(start)), np.empty(HIDDEN)
    for case in order:
        total = weights[-1]
        for node in range(HIDDEN):
            net = weights[2 * node] * x[case] + weights[2 * node + 1]
            nodes[node] = 1 - 2 / (math.exp(2 * net) + 1)  # quicker than math.tanh
            total += weights[2 * HIDDEN + node] * nodes[node]
        error = RATE * (y[case] - 1 / (1 + math.exp(-total)))
        moves[-1] = MOMENTUM * moves[-1] + error
        for node in range(HIDDEN):
            blame = error * weights[2 * HIDDEN + node] * (1 - nodes[node] ** 2)
            moves[2 * node] = MOMENTUM * moves[2 * node] + blame * x[case]
            moves[2 * node + 1] = MOMENTUM * moves[2 * node + 1] + blame
            moves[2 * HIDDEN + node] = MOMENTUM * moves[2 * HIDDEN + node] + error * nodes[node]
        for index in range(len(weights)):
            weights[index] += moves[index]
    return weights


def scalar(lessons: TrainingSet, order: np.ndarray, count: int) -> list[np.ndarray]:
    each = zip(lessons.inputs[:count, 0], lessons.outcomes[:, 0], lessons.weights, strict=False)
    return [scalar_loop(x, y, weights, order) for x, y, weights in each]


def scikit_learn(kind: Any, lessons: TrainingSet) -> np.ndarray:
    """The first network's weights."""
    model = kind(
        hidden_layer_sizes=HIDDEN,
        activation="tanh",
        solver="sgd",
        alpha=0,
        batch_size=1,
        learning_rate_init=RATE,
        momentum=MOMENTUM,
        nesterovs_momentum=False,
        shuffle=False,
        max_iter=PASSES,
    )
    first, second = np.split(lessons.weights[0].copy(), [2 * HIDDEN])
    layers = iter([(first[None, ::2], first[1::2]), (second[:-1, None], second[-1:])])
    model._init_coef = lambda *_: next(layers)  # there is no public way to give starting weights
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(lessons.inputs[0].T, lessons.outcomes[0, 0].astype(int))
    return np.concatenate([first, second])


def job_seconds(folder: str, *options: str) -> float:
    """Wall time of `muster run simulation`, from start-up to the written report."""
    command = ["-m", "muster.cli", "run", "simulation", *options, "--out", Path(folder, "out")]
    return run_python(command, Path(folder)).seconds


def main() -> None:
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, NETWORKS, 1, CASES))
    weights = network.starting_weights([rng] * NETWORKS, 1, HIDDEN, TRAINING)
    lessons = TrainingSet(x, (x**2 + noise < 0.5).astype(float), weights)
    in_turn = np.tile(np.arange(CASES), PASSES)
    ours = network.train(lessons, in_turn, len(in_turn), TRAINING)[:, 0]
    np.testing.assert_allclose(scalar(lessons, in_turn, NETWORKS), ours, atol=1e-3)
    np.testing.assert_allclose(scikit_learn(MLPClassifier, lessons), ours[0], atol=1e-3)

    order = network.presentation_order(rng, CASES, ITERATIONS)[:ITERATIONS]
    muster = least_cpu_seconds(lambda: network.train(lessons, order, ITERATIONS, TRAINING))
    muster /= NETWORKS * ITERATIONS
    loop = least_cpu_seconds(lambda: scalar(lessons, order, 32))
    loop /= 32 * ITERATIONS
    online = least_cpu_seconds(lambda: scikit_learn(MLPRegressor, lessons)) / len(in_turn)
    with tempfile.TemporaryDirectory() as folder:
        job_seconds(folder, "--replications", "1")  # compiles
        single = job_seconds(folder, "--replications", "1", "--seed", "1")
        whole = job_seconds(folder)
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    looped = loop * DEFAULT_JOB_UPDATES / cores

    update = "One update of a 1-3-1 network, CPU time"
    rows = [
        Row(update, name, f"{peer * 1e9:,.0f} ns", f"{muster * 1e9:.2f} ns", peer / muster, "2×")
        for name, peer in (("scalar Numba loop", loop), ("scikit-learn MLPRegressor", online))
    ]
    job = Row(
        f"The default job on {cores} cores, end to end",
        "scalar Numba loop, training alone (extrapolated)",
        f"{looped:.0f} s",
        f"{whole:.1f} s",
        looped / whole,
        "10×, and 10 s on two cores",
    )
    once = Row("One replication of the paper, end to end", "", "", f"{single:.1f} s", None, "3 s")
    print_table([*rows, job, once])


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
