"""The training loop."""

import copy
from typing import Any

import numpy as np
import torch
from torch import nn

from .examples import Examples
from .progress import Checkpoints, Epoch, Trained
from .settings import Settings


class Training:
    def __init__(
        self,
        examples: Examples,
        training: np.ndarray,
        validation: np.ndarray,
        horizons: int,
        settings: Settings,
        seed: int,
        device: str,
    ) -> None:
        torch.manual_seed(seed)
        self.examples, self.settings, self.horizons = examples, settings, horizons
        self.spans = examples.spans(horizons)
        at_risk = self.spans[:, 0] < self.spans[:, 1]
        self.training, self.validation = (
            training[at_risk[training]],
            validation[at_risk[validation]],
        )
        self.offsets = np.cumsum([0, *examples.states], dtype=np.int64)
        inputs = len(examples.states) + examples.numbers.shape[1] + 1
        sizes = [inputs] + [settings.width] * len(settings.dropout)
        outputs = [settings.width * settings.pieces] * len(settings.dropout) + [horizons]
        self.net: Any = nn.Module()
        self.net.table = nn.Parameter(torch.zeros(int(self.offsets[-1])))
        self.net.norms = nn.ModuleList(nn.BatchNorm1d(size) for size in sizes)
        self.net.linears = nn.ModuleList(map(nn.Linear, sizes, outputs))
        self.net.linears[-1].bias.data.fill_(-2)
        self.rng = np.random.default_rng(seed)

    def loss(self, rows: np.ndarray) -> torch.Tensor:
        net, settings = self.net, self.settings
        embedded = net.table[torch.from_numpy(self.examples.codes[rows] + self.offsets[:-1])]
        numbers = torch.from_numpy(self.examples.numbers[rows]).float()
        x = torch.cat([embedded, numbers, torch.zeros(len(rows), 1)], 1)
        for norm, linear, share in zip(net.norms, net.linears, settings.dropout, strict=False):
            x = linear(norm(x)).view(len(x), settings.pieces, -1).amax(1)
            x = nn.functional.dropout(x, share, net.training)
        logits = net.linears[-1](net.norms[-1](x))
        first, end, leaves = torch.from_numpy(self.spans[rows]).T[..., None]
        horizon = torch.arange(self.horizons)
        terms = nn.functional.softplus(logits) - logits * (horizon == leaves)
        return (terms * ((first <= horizon) & (horizon < end))).sum(1).mean()

    def run(self, checkpoints: Checkpoints | None) -> Trained:
        net, settings = self.net, self.settings
        optimiser = torch.optim.Adam(net.parameters(), settings.learning_rate, amsgrad=True)
        losses, best, kept = [], np.inf, net.state_dict()
        for phase in (1, 2)[: 1 + settings.frozen_phase]:
            net.table.requires_grad_(phase == 1)
            waited = 0
            for _ in range(settings.max_epochs):
                net.train()
                steps, total = max(1, len(self.training) // settings.batch), 0.0
                for rows in np.array_split(self.rng.permutation(self.training), steps):
                    optimiser.zero_grad()
                    loss = self.loss(rows)
                    (loss + settings.embedding_penalty * net.table.square().sum()).backward()
                    optimiser.step()
                    total += loss.item() / steps
                net.eval()
                with torch.no_grad():
                    score = self.loss(self.validation).item() if len(self.validation) else None
                losses.append(Epoch(len(losses) + 1, phase, total, score))
                waited += 1
                if score is None or score < best:
                    best, kept, waited = score or 0, copy.deepcopy(net.state_dict()), 0
                if waited == settings.patience:
                    break
            net.load_state_dict(kept)
        layers = []
        for norm, linear in zip(net.norms, net.linears, strict=True):
            scale = norm.weight / (norm.running_var + norm.eps).sqrt()
            bias = linear(norm.bias - scale * norm.running_mean).detach().numpy()
            matrix = (linear.weight * scale).T.detach().numpy()
            layers.append({"matrix": matrix, "bias": bias, "pieces": settings.pieces})
        layers[-1]["pieces"] = 1
        table = net.table.detach().numpy()
        return Trained({"table": table, "offsets": self.offsets[:-1], "layers": layers}, losses)
