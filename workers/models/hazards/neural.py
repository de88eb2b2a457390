"""Feeds the network: its numbers scaled on training rows, and its outcomes in whole intervals."""

from dataclasses import asdict
from typing import Any

import numpy as np

from . import network
from .sample import Features, HazardSample
from .scaling import fit_scaling, scale

Neural = dict[str, Any]


def fit_neural(
    sample: HazardSample,
    training: np.ndarray,
    validation: np.ndarray,
    *,
    paper: bool,
    alone: bool,
    rng: np.random.Generator,
    device: str,
    checkpoints: network.Checkpoints | None,
) -> Neural:
    features, exposure = sample.features, sample.exposure
    if paper:
        known = features.numbers[training]
        model: Neural = {"range": np.nan_to_num([np.fmin.reduce(known), np.fmax.reduce(known)])}
        settings = network.PAPER
    else:
        model = {"scaling": fit_scaling(features.numbers, training)}
        settings = network.sized_to(len(training), features.numbers.shape[1] + len(features.states))
    if alone:
        settings = network.as_part(settings, len(training))
    # Part of an interval counts as all or none of it, with that part as the chance.
    # Other rows draw nothing, or their count would change the network's seed.
    nudge = np.zeros(len(features))
    nudge[np.append(training, validation)] = rng.random(len(training) + len(validation))
    survived = np.where(
        exposure.exited, np.ceil(exposure.time) - 1, np.floor(exposure.time + nudge)
    )
    examples = network.Examples(
        codes=features.codes,
        states=features.states,
        numbers=_numbers(model, features),
        survived=survived.astype(np.int32),
        exited=exposure.exited,
        entered=np.minimum(np.floor(exposure.entry + nudge), survived).astype(np.int32),
        offsets=sample.offsets and sample.offsets.of_rows(np.arange(len(features))),
    )
    trained = network.train(
        examples,
        training=training,
        validation=validation,
        horizons=sample.intervals,
        settings=settings,
        seed=int(rng.integers(2**31)),
        device=device,
        checkpoints=checkpoints,
    )
    return {**model, "weights": trained.weights, "losses": [asdict(e) for e in trained.losses]}


def predict_neural(model: Neural, features: Features) -> np.ndarray:
    return network.predict(model["weights"], features.codes, _numbers(model, features))


def _numbers(model: Neural, features: Features) -> np.ndarray:
    if "scaling" in model:
        return scale(model["scaling"], features.numbers)
    low, high = model["range"]
    scaled = features.numbers - (low + high) / 2
    scaled /= np.where(high > low, high - low, 1)
    return np.nan_to_num(scaled, copy=False, nan=-1)
