"""One step of training against plain torch, and under the rules of a CUDA graph."""

import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from benchmarks.survival_panel import generate
from benchmarks.survival_plain import HORIZONS, PlainNetwork, check_gradients, stepper_like
from muster.workers.models.hazards.network import PAPER, plain_learner, sized_to
from muster.workers.models.hazards.network.feed import Feed
from muster.workers.models.hazards.network.layout import ParameterLayout
from muster.workers.models.hazards.network.model import MaxoutNetwork
from muster.workers.models.hazards.network.operations import _LookUpInAnyOrder, dropout, maxout
from muster.workers.models.hazards.network.plain_learner import PlainLearner
from muster.workers.models.hazards.network.ramps import Ramps
from muster.workers.models.hazards.network.stepper import Stepper
from muster.workers.models.hazards.network.torch_learner import TorchLearner


@pytest.fixture(scope="module")
def examples():
    return generate(600).examples


def layout_of(examples, settings):
    ramps = Ramps.fitted(examples.numbers, 3) if settings.ramps else Ramps.unchanged(53)
    return ParameterLayout(settings, examples.states, ramps, np.full(HORIZONS, -2.0))


def stepper_on(device, examples, settings):
    layout = layout_of(examples, settings)
    model = MaxoutNetwork(layout, device)
    feed = Feed(examples, examples.spans(HORIZONS), HORIZONS, device)
    start = model.tensors(layout.initial(np.random.default_rng(0)))
    return Stepper(model, feed, start, batch=32, frozen=False)


@pytest.mark.parametrize("has_dropout", [False, True])
def test_numpy_takes_the_steps_that_torch_does(examples, has_dropout, monkeypatch):
    rng, rows = np.random.default_rng(0), len(examples.codes)
    offsets = rng.normal(size=(rows, HORIZONS)).astype(np.float32)
    entered = np.minimum(rng.integers(3, size=rows), examples.survived).astype(np.int32)
    examples = replace(examples, offsets=offsets, entered=entered)
    settings = replace(sized_to(500, 50), width=8, precision="float32", averaged_steps=3)
    if has_dropout:  # Torch is given the masks that NumPy drew.
        masks, draw = [], plain_learner._dropout_factors
        monkeypatch.setattr(
            plain_learner,
            "_dropout_factors",
            lambda *given: masks.append(draw(*given)) or masks[-1],
        )
        monkeypatch.setattr(
            "muster.workers.models.hazards.network.model.dropout",
            lambda x, share: x * torch.from_numpy(masks.pop(0)).mT if share else x,
        )
    else:
        settings = replace(settings, dropout=(0.0, 0.0), input_dropout=0.0)
    layout, spans = layout_of(examples, settings), examples.spans(HORIZONS)
    ours, torchs = (
        PlainLearner(layout, examples, spans),
        TorchLearner(layout, examples, spans, "cpu"),
    )
    start, held = layout.initial(rng), np.arange(400, rows)
    for learner in (ours, torchs):
        learner.begin(start, batch=64, frozen=False)
        learner.steps(np.arange(6 * 64).reshape(6, 64), seed=0)
    assert ours.take_loss() == pytest.approx(torchs.take_loss(), 1e-4)
    assert ours.validation_loss(held) == pytest.approx(torchs.validation_loss(held), 1e-4)
    for name in ("table", "hidden", "fine"):
        found, expected = ours.average()[name], torchs.average()[name]
        assert np.linalg.norm(found - expected) < 0.002 * np.linalg.norm(expected - start[name])


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_gradients_equal_plain_autograds(examples, precision):
    check_gradients(examples, np.arange(256), replace(PAPER, precision=precision), "cpu")


def test_steps_follow_torchs_amsgrad(examples):
    torch.manual_seed(0)
    settings = replace(PAPER, width=16, dropout=(0.0, 0.0, 0.0), precision="float32")
    plain = PlainNetwork(examples, HORIZONS, settings)
    optimiser = torch.optim.Adam(plain.parameters(), settings.learning_rate, amsgrad=True)
    stepper, start = stepper_like(plain, 64, "cpu"), plain.flat()
    for rows in np.arange(6 * 64).reshape(6, 64):
        optimiser.zero_grad()
        plain.loss(rows).backward()
        optimiser.step()
        stepper.step(torch.from_numpy(rows))
    for name, expected in plain.flat().items():
        moved = (expected - start[name]).norm()
        assert (stepper.parameters[name] - expected).norm() < 0.01 * moved
    peaks = [optimiser.state[weight]["max_exp_avg_sq"] for weight in plain.embeddings.parameters()]
    assert stepper.state()["table peak"] == pytest.approx(torch.cat(peaks).ravel().numpy(), 1e-3)


def test_tied_pieces_share_the_gradient_as_in_amax():
    x = torch.randint(3, (2, 5, 12), generator=torch.manual_seed(0)).float().requires_grad_()
    upstream = torch.randn(2, 5, 3)
    expected = x.view(2, 5, 4, 3).amax(2)
    assert torch.equal(maxout(x, 4), expected)
    assert torch.equal(*(torch.autograd.grad(y, x, upstream)[0] for y in (maxout(x, 4), expected)))


def test_dropout_drops_its_share_in_every_byte_and_keeps_the_mean():
    torch.manual_seed(0)
    kept = dropout(torch.ones(20_001, 8), 0.25)
    assert (kept == 0).float().mean(0).tolist() == pytest.approx([0.25] * 8, abs=0.012)
    assert kept.unique().tolist() == pytest.approx([0, 4 / 3])


class Tape(TorchDispatchMode):
    """Like a CUDA graph, it replays recorded operations and runs none of the step's Python."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        assert operation is not torch.ops.aten._local_scalar_dense.default, "waits for a value"
        result = operation(*args, **kwargs or {})
        self.calls.append((operation, (args, kwargs or {}), result))
        return result

    def replay(self):
        fresh = {}
        for operation, arguments, result in self.calls:
            args, kwargs = tree_map_only(torch.Tensor, lambda t: fresh.get(id(t), t), arguments)
            with torch.no_grad():
                again = operation(*args, **kwargs)
            fresh.update(zip(map(id, tree_leaves(result)), tree_leaves(again), strict=True))


def taped(step):
    with Tape() as tape:
        step()
    return tape.replay


@pytest.mark.parametrize("settings", [PAPER, sized_to(500, 50)], ids=["paper", "sized"])
def test_a_recorded_step_replays_to_the_same_state(examples, settings):
    settings = replace(settings, width=16, precision="bfloat16")
    eager, replayed = (stepper_on("cpu", examples, settings) for _ in range(2))
    replayed.record(taped)
    for stepper in (eager, replayed):
        torch.manual_seed(0)
        for rows in torch.arange(128).view(4, 32):
            stepper.step(rows)
    np.testing.assert_equal(replayed.state(), eager.state())
    assert eager.state()["table steps"] == 4


@pytest.mark.parametrize("settings", [PAPER, sized_to(500, 50)], ids=["paper", "sized"])
def test_a_step_keeps_to_its_device_and_scatters_no_floats(examples, settings, monkeypatch):
    monkeypatch.setattr(Stepper, "record", lambda self, recorder: None)
    stepper = stepper_on("meta", examples, replace(settings, precision="bfloat16"))
    # Fake tensors refuse a mix of devices, which plain ones on "meta" often let pass.
    with FakeTensorMode(allow_non_fake_inputs=True), Tape() as tape:
        stepper.step(torch.zeros(32, dtype=torch.int64, device="meta"))
    tensors = [each for each in tree_leaves(tape.calls) if isinstance(each, torch.Tensor)]
    assert {tensor.device.type for tensor in tensors} == {"meta"}
    # A GPU does these with atomic additions, in any order.
    scatters = "index_add|index_put|scatter|put|embedding.*backward|index_select_backward"
    sums = [result for operation, _, result in tape.calls if re.search(scatters, str(operation))]
    assert [each.dtype for each in sums] == [torch.int64]


@pytest.mark.parametrize("scale", [0, 1e-30, 1, 1e30])
def test_a_gpus_embedding_gradient_is_right_in_any_order(scale):
    generator = torch.manual_seed(0)
    places = torch.randint(7, (5000,), dtype=torch.int32, generator=generator)
    upstream = torch.randn(5000).mul_(torch.randn(5000).exp()).mul_(scale)
    table = torch.zeros(8, requires_grad=True)
    first, second = (
        torch.autograd.grad(_LookUpInAnyOrder.apply(table, places[at]), table, upstream[at])[0]
        for at in (torch.arange(5000), torch.randperm(5000))
    )
    assert torch.equal(first, second)
    expected = np.bincount(places.numpy(), upstream.numpy(), 8)
    np.testing.assert_allclose(first, expected, rtol=1e-7)
