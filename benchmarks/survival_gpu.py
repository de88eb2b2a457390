"""Checks the network's training on a device, and times an epoch of the paper's panel there."""

import time
from dataclasses import replace

import numpy as np
import torch

from muster.workers.survival.concordance import concordance
from muster.workers.survival.network import PAPER, Examples, Settings, predict, sized_to, train
from muster.workers.survival.network.operations import has_bfloat16

from .survival_panel import PERIODS, generate
from .survival_plain import HORIZONS, check_gradients
from .table import Row, print_table


def run(device: str) -> None:
    """Raises if a check fails. On "cpu" the panels are small and the times mean little."""
    _check(device, rows=3000 if device == "cpu" else 40_000)
    print_table(_timings(device, rows=8000 if device == "cpu" else 1_281_471))


def _check(device: str, rows: int) -> None:
    """Gradients against plain autograd, and whole fits against the same fits on the CPU."""
    panel = generate(rows)
    examples, informative = panel.examples, panel.period < PERIODS - 1
    training = np.flatnonzero(informative & ~panel.is_held_out)
    validation = np.flatnonzero(informative & panel.is_held_out)
    for precision in ["float32", "bfloat16"][: 1 + has_bfloat16(device)]:
        check_gradients(examples, training[:512], replace(PAPER, precision=precision), device)
    for settings in (PAPER, sized_to(len(training), 368)):
        settings = replace(settings, max_epochs=2)
        expected = _fit(examples, training, validation, settings, "cpu")
        found = _fit(examples, training, validation, settings, device)
        if not abs(found / expected - 1) < 0.03:  # The devices draw different dropout masks.
            raise RuntimeError(f"the loss is {found:.4f} on {device}, {expected:.4f} on the CPU")


def _fit(
    examples: Examples,
    training: np.ndarray,
    validation: np.ndarray,
    settings: Settings,
    device: str,
) -> float:
    """The validation loss of the fitted weights, by NumPy's forward pass."""
    split = {"training": training, "validation": validation}
    trained = train(examples, **split, horizons=HORIZONS, settings=settings, seed=0, device=device)
    hazards = predict(trained.weights, examples.codes[validation], examples.numbers[validation])
    first, end, leaves = examples.spans(HORIZONS)[validation].T[..., None]
    horizon = np.arange(HORIZONS)
    chances = np.where(horizon == leaves, hazards, 1 - hazards)
    return -float(np.log(chances)[(first <= horizon) & (horizon < end)].sum()) / len(validation)


def _timings(device: str, rows: int) -> list[Row]:
    """An epoch, with its validation, is what three more epochs add to a run of one."""
    panel = generate(rows)
    examples, informative = panel.examples, panel.period < PERIODS - 1
    validation = np.flatnonzero(informative & panel.is_held_out)
    split = {"training": np.flatnonzero(~panel.is_held_out), "validation": validation}
    seconds = []
    for epochs in (1, 4):
        settings = replace(PAPER, max_epochs=epochs, frozen_phase=False)
        started = time.perf_counter()
        trained = train(
            examples, **split, horizons=HORIZONS, settings=settings, seed=0, device=device
        )
        seconds.append(time.perf_counter() - started)
    scored = validation[:50_000]
    hazards = predict(trained.weights, examples.codes[scored], examples.numbers[scored])
    rmst = np.cumprod(1 - hazards, axis=1).sum(axis=1)
    c = concordance(examples.survived[scored], rmst, examples.exited[scored]).c
    name = "the CPU" if device == "cpu" else torch.cuda.get_device_name()
    epoch, target = (seconds[1] - seconds[0]) / 3, "" if device == "cpu" else "1 s"
    what = f"An epoch of the paper's network, {rows:,} rows, on {name}"
    return [
        Row(what, "", "", f"{epoch:.2f} s", None, target),
        Row("The first epoch, with loading and set-up", "", "", f"{seconds[0]:.2f} s", None),
        Row("Validation c after four epochs", "", "", f"{c:.3f}", None),
    ]
