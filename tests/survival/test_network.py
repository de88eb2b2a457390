"""The network as the survival job uses it: what it learns, when it stops and how it resumes."""

import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from muster.shared.bundle import pack, unpack
from muster.workers.models.hazards.network import PAPER, Examples, predict, sized_to, train
from muster.workers.models.hazards.network.epochs import calibrating_shifts
from muster.workers.models.hazards.network.ramps import Ramps

HORIZONS = 5
SMALL_PAPER = replace(PAPER, width=8, batch=8, patience=1, max_epochs=4, learning_rate=0.01)


def cohort(rows, seed=0):
    """Examples and their true hazards, with a threshold, an interaction and a fading effect."""
    rng = np.random.default_rng(seed)
    codes = rng.integers([3, 8], size=(rows, 2)).astype(np.uint8)
    x = rng.normal(size=(rows, 3)).astype(np.float32)
    risk = 0.7 * codes[:, 0] + (x[:, 0] > 0.5) + 0.5 * x[:, 1] * (-1.0) ** codes[:, 0] - 2.7
    hazards = 1 / (1 + np.exp(-risk[:, None] - x[:, 2:] * np.linspace(0.8, 0, HORIZONS)))
    served = np.c_[rng.random(hazards.shape) < hazards, np.ones(rows, bool)].argmax(axis=1)
    followed = rng.integers(1, HORIZONS + 1, rows)
    outcome = {"survived": np.minimum(served, followed), "exited": served < followed}
    return Examples(codes=codes, states=[4, 8], numbers=x, **outcome), hazards


def fit(examples, settings=None, **options):
    rows = np.arange(len(examples.codes))
    settings = settings or sized_to(len(rows) * 3 // 4, 5)
    usual = {"training": rows[rows % 4 > 0], "validation": rows[::4], "horizons": HORIZONS}
    return train(examples, settings=settings, **{**usual, "seed": 0, **options})


def hazards_of(trained, examples):
    return predict(unpack(pack(trained))["weights"], examples.codes, examples.numbers)


def loss_of(hazards, examples, rows):
    total = 0.0
    for row in rows:
        survived = examples.survived[row]
        total -= np.log(1 - hazards[row, :survived]).sum()
        total -= np.log(hazards[row, survived]) if examples.exited[row] else 0
    return total / len(rows)


def test_known_hazards_are_recovered_and_calibrated():
    trained = fit(cohort(12_000)[0])
    fresh, truth = cohort(5000, seed=1)
    found = hazards_of(trained, fresh)
    assert np.abs(found - truth).mean() < 0.3 * np.abs(truth - truth.mean(axis=0)).mean()
    assert found[:, :3].mean(axis=0) == pytest.approx(truth[:, :3].mean(axis=0), rel=0.06)
    for fifth in np.array_split(np.argsort(found[:, 0]), 5):
        assert found[fifth, 0].mean() == pytest.approx(truth[fifth, 0].mean(), abs=0.025)


def test_three_hundred_rows_beat_the_life_table():
    fresh, truth = cohort(2000, seed=1)
    found = hazards_of(fit(cohort(300)[0]), fresh)
    assert np.abs(found - truth).mean() < 0.75 * np.abs(truth - truth.mean(axis=0)).mean()


def test_delayed_entry_leaves_out_the_time_before_it():
    rng = np.random.default_rng(0)
    served, entered = rng.geometric(0.3, 8000) - 1, rng.integers(4, size=8000)
    served, entered = served[served >= entered], entered[served >= entered]
    nothing = np.empty((len(served), 0), np.uint8)
    examples = Examples(
        codes=nothing,
        states=[],
        numbers=nothing.astype(np.float32),
        survived=served,
        exited=served >= 0,
        entered=entered,
    )
    assert hazards_of(fit(examples), examples)[0] == pytest.approx(0.3, abs=0.04)


def test_the_papers_two_phases_end_on_patience_and_keep_the_best_epoch():
    examples, _ = cohort(300)
    settings = replace(SMALL_PAPER, batch=64, patience=4, max_epochs=200, precision="float32")
    first = fit(examples, replace(settings, frozen_phase=False))
    both = fit(examples, settings)
    assert np.argmin([epoch.validation for epoch in first.losses]) == len(first.losses) - 5
    assert both.losses[: len(first.losses)] == first.losses
    assert [epoch.phase for epoch in both.losses[len(first.losses) :]][:4] == [2] * 4
    assert [epoch.epoch for epoch in both.losses] == list(range(1, len(both.losses) + 1))
    best = min(epoch.validation for epoch in both.losses)
    assert loss_of(hazards_of(both, examples), examples, range(0, 300, 4)) == pytest.approx(
        best, 1e-4
    )


def test_the_second_phase_moves_all_but_the_embeddings():
    examples, _ = cohort(100)
    options = {"validation": np.empty(0, int)}
    first = fit(examples, replace(SMALL_PAPER, frozen_phase=False), **options)
    both = fit(examples, SMALL_PAPER, **options)
    assert [epoch.validation for epoch in both.losses] == [None] * 8
    assert first.weights["table"].any()
    assert np.array_equal(first.weights["table"], both.weights["table"])
    assert not np.array_equal(hazards_of(first, examples), hazards_of(both, examples))


def test_the_saved_weights_predict_what_was_validated():
    examples, _ = cohort(400)
    trained = fit(examples, replace(sized_to(300, 5), precision="float32", recalibrate=False))
    best = min(epoch.validation for epoch in trained.losses)
    assert loss_of(hazards_of(trained, examples), examples, range(0, 400, 4)) == pytest.approx(
        best, 1e-4
    )


class Killed(Exception):
    pass


class DyingJob:
    """Dies at every checkpoint, having saved it."""

    checkpoint_is_due = True
    saved = None

    def checkpoint(self, state):
        self.saved = pack(state)
        raise Killed

    def last_checkpoint(self):
        return self.saved and unpack(self.saved)


@pytest.mark.parametrize(
    "settings",
    [SMALL_PAPER, replace(sized_to(300, 5), batch=5, epoch_steps=40, max_epochs=4, patience=2)],
    ids=["paper", "sized"],
)
def test_a_run_killed_at_every_checkpoint_ends_bit_identical(settings):
    examples, _ = cohort(400)
    whole, job, deaths = fit(examples, settings), DyingJob(), 0
    while True:
        try:
            resumed = fit(examples, settings, checkpoints=job)
            break
        except Killed:
            deaths += 1
    assert deaths == 2 * len(whole.losses)  # One of each epoch's two was in its middle.
    assert pack(resumed) == pack(whole)
    assert pack(fit(examples, settings, seed=1)) != pack(whole)


def test_rows_outside_the_split_have_no_say():
    examples, _ = cohort(400)
    other, _ = cohort(400, seed=1)
    spliced = {
        name: np.concatenate([getattr(examples, name)[:300], getattr(other, name)[300:]])
        for name in ("codes", "numbers", "survived", "exited")
    }
    split = {"training": np.arange(200), "validation": np.arange(200, 300)}
    assert pack(fit(examples, **split)) == pack(fit(replace(examples, **spliced), **split))


@pytest.mark.parametrize("settings", [SMALL_PAPER, sized_to(30, 5)], ids=["paper", "sized"])
@pytest.mark.parametrize(
    "change",
    [
        lambda e: {"codes": e.codes[:, :0], "states": []},
        lambda e: {"numbers": e.numbers[:, :0]},
        lambda e: {"codes": e.codes[:, :0], "states": [], "numbers": 0 * e.numbers},
        lambda e: {"codes": e.codes[:, :0], "states": [], "numbers": e.numbers[:, :0]},
        lambda e: {"numbers": e.numbers.astype(np.float16)},
        lambda e: {"exited": e.exited & False},
        lambda e: {"exited": e.exited | True, "survived": 0 * e.survived},
        lambda e: {"exited": e.exited & False, "survived": np.eye(1, 40, 1, int)[0]},
    ],
    ids=[
        "no codes",
        "no numbers",
        "constant",
        "nothing",
        "float16",
        "none go",
        "all go",
        "one row",
    ],
)
def test_edge_cases_give_proper_hazards(settings, change):
    examples, _ = cohort(40)
    examples = replace(examples, **change(examples))
    hazards = hazards_of(fit(examples, settings, horizons=7), examples)
    assert hazards.shape == (40, 7)
    assert ((hazards > 0) & (hazards < 1)).all()


@pytest.mark.parametrize(("dtype", "shift"), [("u1", 200), ("u2", 40_000), ("u4", 70_000)])
def test_high_codes_are_read_unsigned_and_unseen_states_stay_neutral(dtype, shift):
    examples, _ = cohort(200)
    settings = replace(sized_to(150, 5), penalty_per_state=0.0, max_epochs=2)
    high = replace(examples, codes=examples.codes.astype(dtype) + shift, states=[shift + 8] * 2)
    trained = fit(high, settings)
    assert np.array_equal(hazards_of(trained, high), hazards_of(fit(examples, settings), examples))
    assert not trained.weights["table"][:shift].any()


def test_bad_examples_are_refused():
    examples, _ = cohort(40)
    with pytest.raises(ValueError, match="past its category"):
        fit(replace(examples, states=[2, 8]))
    with pytest.raises(ValueError, match="past its category"):
        predict(fit(examples).weights, examples.codes + 2, examples.numbers)
    with pytest.raises(ValueError, match="finite"):
        fit(replace(examples, numbers=examples.numbers * np.nan))
    with pytest.raises(ValueError, match="no training row is at risk"):
        fit(replace(examples, entered=np.full(40, HORIZONS)))


def test_mapped_codes_are_never_copied_whole(tmp_path):
    examples, _ = cohort(40_000)
    np.save(tmp_path / "codes.npy", np.tile(examples.codes.astype(np.uint16), 100))
    codes = np.load(tmp_path / "codes.npy", mmap_mode="r")
    examples = replace(examples, codes=codes, states=[4, 8] * 100)
    fit(cohort(40)[0])  # Imports are not counted.
    tracemalloc.start()
    trained = fit(examples, replace(SMALL_PAPER, batch=64, epoch_steps=2, validation_rows=64))
    predict(trained.weights, codes, examples.numbers)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < codes.nbytes / 2


def test_prediction_and_concordance_import_nothing_heavy(tmp_path):
    (tmp_path / "trained").write_bytes(pack(fit(cohort(40)[0])))
    script = """if True:
        import pathlib, sys, numpy as np
        from muster.shared.bundle import unpack
        from muster.workers.models.hazards import network
        from muster.workers.stats import concordance
        weights = unpack(pathlib.Path("trained").read_bytes())["weights"]
        print(network.predict(weights, np.zeros((2, 2), "u1"), np.zeros((2, 3), "f4")).shape)
        print({"torch", "numba", "scipy", "pandas"} & set(sys.modules))
    """
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed.splitlines() == ["(2, 5)", "set()"]


@pytest.mark.parametrize("rows", [0, 300, 20_000, 1_300_000, 10**8])
def test_sized_settings_bound_the_steps(rows):
    settings = sized_to(rows, 368)
    assert settings.max_epochs * settings.epoch_steps * (1 + settings.frozen_phase) <= 6000


def test_ramps_keep_missing_marks_and_rare_flags_and_ignore_outliers():
    x = np.linspace(-0.5, 0.5, 1000)
    columns = [np.where(np.arange(1000) % 20, x, -1), x == 0.5, 0 * x, np.append(x[:-1], 1e9)]
    ramps = Ramps.fitted(np.column_stack(columns), 4)
    assert np.bincount(ramps.columns).tolist() == [5, 1, 0, 4]
    inputs = ramps.apply(np.column_stack(columns))
    assert np.ptp(inputs, axis=0) == pytest.approx(2)
    assert inputs.mean(axis=0) == pytest.approx(0, abs=1e-5)


def test_calibrating_shifts_undo_a_known_bias():
    examples, truth = cohort(300_000)
    bias = np.array([-0.6, -0.5, -0.4, -0.3, -0.3])
    biased = 1 / (1 + (1 / truth - 1) * np.exp(-bias))
    assert calibrating_shifts(biased, examples.spans(HORIZONS)) == pytest.approx(-bias, abs=0.04)
