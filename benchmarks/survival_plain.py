"""The network as usually written in torch: the peer for speed, the reference for gradients."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from muster.workers.models.hazards.network import Examples, Hyperparameters
from muster.workers.models.hazards.network.feed import Feed
from muster.workers.models.hazards.network.layout import ParameterLayout
from muster.workers.models.hazards.network.model import MaxoutNetwork, Parameters
from muster.workers.models.hazards.network.ramps import Ramps
from muster.workers.models.hazards.network.stepper import Stepper

HORIZONS = 18  # the paper's
# Rounding changes which piece wins in some maxout units, and so where their gradients go.
_TOLERANCE = {"float32": 0.005, "bfloat16": 0.3}


class PlainNetwork(nn.Module):
    """An embedding for each category, then batch norm, maxout and dropout from stock parts."""

    def __init__(self, examples: Examples, horizons: int, settings: Hyperparameters) -> None:
        super().__init__()
        self.examples, self.horizons, self.settings = examples, horizons, settings
        layers = len(settings.dropout)
        inputs = [len(examples.states) + examples.numbers.shape[1]] + [settings.width] * layers
        outputs = [settings.width * settings.pieces] * layers + [horizons]
        self.embeddings = nn.ModuleList(nn.Embedding(int(count), 1) for count in examples.states)
        self.norms = nn.ModuleList(nn.BatchNorm1d(count) for count in inputs)
        self.linears = nn.ModuleList(map(nn.Linear, inputs, outputs))

    def forward(self, rows: np.ndarray) -> Tensor:
        codes = torch.from_numpy(self.examples.codes[rows].astype(np.int64))
        embedded = [embedding(codes[:, j]) for j, embedding in enumerate(self.embeddings)]
        x = torch.cat([*embedded, torch.from_numpy(self.examples.numbers[rows])], dim=1)
        for norm, linear, share in zip(
            self.norms, self.linears, self.settings.dropout, strict=False
        ):
            x = linear(norm(x)).view(len(rows), self.settings.pieces, -1).amax(dim=1)
            x = nn.functional.dropout(x, share, self.training)
        return self.linears[-1](self.norms[-1](x))

    def loss(self, rows: np.ndarray) -> Tensor:
        logits, horizon = self(rows), torch.arange(self.horizons)
        survived = torch.from_numpy(self.examples.survived[rows])[:, None]
        exited = torch.from_numpy(self.examples.exited[rows])[:, None]
        stays = nn.functional.logsigmoid(-logits) * (horizon < survived)
        leaves = nn.functional.logsigmoid(logits) * (exited & (horizon == survived))
        squares = sum(embedding.weight.square().sum() for embedding in self.embeddings)
        return self.settings.embedding_penalty * squares - (stays + leaves).sum(dim=1).mean()

    def flat(self, *, gradients: bool = False) -> Parameters:
        """The parameters or their gradients, laid out as Muster's. Its matrices are transposed."""
        groups = {
            "table": self.embeddings.parameters(),
            "hidden": self.linears[:-1].parameters(),
            "fine": [*self.linears[-1].parameters(), *self.norms.parameters()],
        }
        return {
            name: torch.cat([(p.grad if gradients else p.detach()).t().flatten() for p in group])
            for name, group in groups.items()
        }


def check_gradients(
    examples: Examples, rows: np.ndarray, settings: Hyperparameters, device: str
) -> None:
    """Raises unless Muster's gradients for one batch, without dropout, are plain autograd's."""
    settings = replace(settings, dropout=(0.0,) * len(settings.dropout))
    torch.manual_seed(0)
    plain = PlainNetwork(examples, HORIZONS, settings)
    for embedding in plain.embeddings:  # Small, so that the penalty does not drown the loss.
        nn.init.normal_(embedding.weight, std=0.01)
    plain.loss(rows).backward()
    expected = plain.flat(gradients=True)
    found = stepper_like(plain, len(rows), device).gradients(torch.tensor(rows, device=device))
    for name, gradient in expected.items():
        error = float((found[name].cpu() - gradient).norm() / gradient.norm())
        if not error < _TOLERANCE[settings.precision]:
            raise RuntimeError(f"the {settings.precision} gradient of {name} is {error:.2%} off")


def stepper_like(plain: PlainNetwork, batch: int, device: str) -> Stepper:
    """Muster's network, with the plain one's weights."""
    examples, horizons = plain.examples, plain.horizons
    ramps = Ramps.unchanged(examples.numbers.shape[1])
    layout = ParameterLayout(plain.settings, np.array(examples.states), ramps, np.zeros(horizons))
    model = MaxoutNetwork(layout, device)
    start = model.tensors(layout.initial(np.random.default_rng(0)))
    start |= {name: flat.to(device) for name, flat in plain.flat().items()}
    feed = Feed(examples, examples.spans(horizons), horizons, device)
    return Stepper(model, feed, start, batch=batch, frozen=False)
