"""Checks every GPU path against the CPU's results, and times it. It needs no Redis.

A check that fails is printed and the rest go on, so one run tells all. The exit status is then 1.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import traceback
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from muster.shared.bundle import pack
from muster.shared.settings import usable_cores
from muster.shared.work import GpuPath
from muster.workers.kinds.transmission.kernel import Dataset, search_permuted
from muster.workers.kinds.transmission.kernel.cost import suits_gpu
from muster.workers.kinds.transmission.kernel.trial import check_tops, search_on
from muster.workers.models.hazards.network import (
    PAPER,
    Examples,
    Hyperparameters,
    Trained,
    predict,
    sized_to,
    train,
)
from muster.workers.models.hazards.network.operations import has_bfloat16
from muster.workers.runtime.proof import prove
from muster.workers.stats.concordance import concordance

from .measure import Row, print_table, timed
from .survival_panel import CATEGORICAL, NUMERIC, PERIODS, generate
from .survival_plain import HORIZONS, check_gradients

KEEP = 100
# Rows, features, their states, classes, order and permutations.
SEARCHES = {
    "The default search": (2000, 60, [5], 5, 3, 199),
    "Many rows": (20_840, 60, [5], 2, 3, 199),
    "Yes or no": (2000, 60, [2], 2, 3, 199),
    "Mixed states": (3000, 50, [2, 3, 6, 40], 3, 3, 4),
    "Pairs": (200_000, 300, [4], 2, 2, 16),
    "A high order": (2000, 24, [2, 3], 2, 6, 1),
    "The paper's search": (2048, 160, [4], 10, 4, 1),
    "Order 4, permuted": (2048, 100, [4], 4, 4, 64),
}
INTERPRETED_SEARCHES = {"A tiny search": (100, 8, [2, 3], 2, 3, 4)}


def trials(device: str) -> None:
    """What a GPU runs as it starts."""
    for path in GpuPath:
        if device == "cpu" and path is GpuPath.SEARCH:
            continue  # too long for the interpreter
        verdict, seconds, _ = timed(partial(prove, path, device))
        print(f"{verdict} (the trial took {seconds:.1f} s)")
        if verdict.fault:
            raise RuntimeError(verdict.fault)


def searches(device: str) -> None:
    shapes = INTERPRETED_SEARCHES if device == "cpu" else SEARCHES
    print_table([_search(device, name, *shape) for name, shape in shapes.items()])


def _search(
    device: str,
    name: str,
    rows: int,
    features: int,
    states: list[int],
    classes: int,
    order: int,
    permutations: int,
) -> Row:
    rng = np.random.default_rng(0)
    codes = rng.integers(0, rng.choice(states, features), (rows, features))
    targets = rng.permuted(np.tile(rng.integers(0, classes, rows), (permutations, 1)), axis=1)
    data = Dataset(codes, targets[0])
    keep = KEEP if permutations == 1 else 1  # as in a job
    search_permuted(data, targets[:1], 2, keep=1)  # compiles
    expected, theirs, _ = timed(partial(search_permuted, data, targets, order, keep=keep))
    on_device = partial(search_on, device, data, targets, order, keep)
    check_tops(on_device(), expected)
    ours = min(timed(on_device).seconds for _ in range(2))
    what = f"{name}: {rows:,} × {features}, order {order}, {permutations} target(s)"
    is_sent = suits_gpu(data, order, math.comb(features, order), permutations)
    aim = "160×" if is_sent else "left to the CPU"
    return Row(what, "One core", f"{theirs:.3f} s", f"{ours:.3f} s", theirs / ours, aim)


def training(device: str) -> None:
    """Gradients against plain autograd; whole fits against themselves, and against the CPU's."""
    panel = generate(1500 if device == "cpu" else 40_000)
    examples, rows = panel.examples, np.flatnonzero(panel.period < PERIODS - 1)
    for precision in ["float32", "bfloat16"][: 1 + has_bfloat16(device)]:
        check_gradients(examples, rows[:512], replace(PAPER, precision=precision), device)
    for settings in (PAPER, sized_to(len(rows), CATEGORICAL + NUMERIC)):
        fits = [_short_fit(examples, rows, settings, on) for on in ("cpu", device, device)]
        if pack(fits[1]) != pack(fits[2]):
            raise RuntimeError(f"two fits on {device} differ")
        risks = (predict(fit.weights, examples.codes, examples.numbers)[:, 0] for fit in fits[:2])
        agreement = np.corrcoef(*map(np.log, risks))[0, 1]
        print(
            f"Two fits are identical, and their log risks correlate {agreement:.3f} with the CPU's"
        )
        if not agreement > 0.85:  # Other dropout masks alone bring it down to about 0.95.
            raise RuntimeError(f"risks on {device} and the CPU differ")


def _short_fit(
    examples: Examples, rows: np.ndarray, settings: Hyperparameters, device: str
) -> Trained:
    split = {"training": rows, "validation": rows[::8]}
    settings = replace(settings, max_epochs=2)
    return train(examples, **split, horizons=HORIZONS, settings=settings, seed=0, device=device)


def epochs(device: str) -> None:
    print_table(_timings(device, rows=8000 if device == "cpu" else 1_281_471))


def jobs(device: str) -> None:
    """A search through `muster run`, with the GPU and without. The tables must be the same."""
    # Some 60 s for however many cores there are, which is long enough for a GPU to be started.
    features, permutations = (8, 19) if device == "cpu" else (120, 120 * usable_cores())
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 4, (2700, features))).add_prefix("item_")
    frame["rating"] = (frame["item_0"] + frame["item_1"]) % 4 + rng.integers(0, 7, len(frame))
    options = ["--target", "rating", "--order", 4, "--max-order", 4, "--permutations", permutations]
    seconds, tables = {}, {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        frame.to_csv(folder / "data.csv", index=False)
        for switch in ("off", "auto"):
            muster = partial(_muster, folder, switch)
            run = partial(muster, "run", "transmission", "data.csv", *options, "--out", switch)
            seconds[switch] = timed(run).seconds
            tables[switch] = {f.name: f.read_bytes() for f in (folder / switch).glob("*.csv")}
        log = muster("logs", "last")
        stages = json.loads(muster("status", "last", "--json"))["stages"]
    what = f"A job: 2,700 × {features}, order 4, {permutations} permutations"
    figures = (f"{seconds[switch]:.1f} s" for switch in ("off", "auto"))
    ratio = seconds["off"] / seconds["auto"]
    print_table([Row(what, f"{usable_cores()} cores", *figures, ratio)])
    print(*(line for line in log.splitlines() if "GPU" in line), *stages, sep="\n")
    if not tables["off"] or tables["off"] != tables["auto"]:
        raise RuntimeError("the tables differ between the GPU and the CPU")
    if device == "cuda" and ("; passed" not in log or "failed on a GPU" in log):
        raise RuntimeError(f"the job did not keep to the GPU:\n{log}")


def _muster(folder: Path, switch: str, *arguments: object) -> str:
    own = {
        "MUSTER_HOME": str(folder),
        "MUSTER_STORE": "",
        "MUSTER_BROKER": "",
        "MUSTER_GPU": switch,
    }
    command = [sys.executable, "-m", "muster.cli", *map(str, arguments)]
    return subprocess.check_output(command, cwd=folder, env=os.environ | own, text=True)


def _timings(device: str, rows: int) -> list[Row]:
    """An epoch, with its validation, is what three more epochs add to a run of one."""
    panel = generate(rows)
    examples, informative = panel.examples, panel.period < PERIODS - 1
    validation = np.flatnonzero(informative & panel.is_held_out)
    split = {"training": np.flatnonzero(~panel.is_held_out), "validation": validation}
    seconds = []
    for epochs in (1, 1, 4):  # The very first run also pays for touching the data.
        settings = replace(PAPER, max_epochs=epochs, frozen_phase=False)
        trained, spent, _ = timed(
            partial(
                train,
                examples,
                **split,
                horizons=HORIZONS,
                settings=settings,
                seed=0,
                device=device,
            )
        )
        seconds.append(spent)
    scored = validation[:50_000]
    hazards = predict(trained.weights, examples.codes[scored], examples.numbers[scored])
    rmst = np.cumprod(1 - hazards, axis=1).sum(axis=1)
    c = concordance(examples.survived[scored], rmst, examples.exited[scored]).c
    name = "the CPU" if device == "cpu" else torch.cuda.get_device_name()
    epoch, target = (seconds[2] - seconds[1]) / 3, "" if device == "cpu" else "1 s"
    what = f"An epoch of the paper's network, {rows:,} rows, on {name}"
    return [
        Row(what, "", "", f"{epoch:.2f} s", None, target),
        Row("The first epoch, with loading and set-up", "", "", f"{seconds[1]:.2f} s", None),
        Row("Validation c after four epochs", "", "", f"{c:.3f}", None),
    ]


PARTS = {part.__name__: part for part in (trials, searches, training, epochs, jobs)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    arguments = parser.parse_args()
    if arguments.device == "cpu":
        os.environ["TRITON_INTERPRET"] = "1"
        print("The GPU paths on the CPU, small and interpreted. The times mean nothing.")
    elif torch.cuda.is_available():
        print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, {usable_cores()} cores")
    else:
        parser.error("torch finds no CUDA device; --device cpu runs the same code, smaller")
    torch.set_num_threads(1)
    failed = []
    for name in arguments.only:
        print(f"\n## {name}\n", flush=True)
        try:
            with threadpool_limits(1):
                PARTS[name](arguments.device)
        except Exception:
            traceback.print_exc()
            failed.append(name)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")
    print("\nEvery check passed.")


if __name__ == "__main__":
    main()
