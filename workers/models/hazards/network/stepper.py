"""One step of training, the same on every device.

A step reads only tensors that keep their addresses and never waits for a value, so on a GPU it
is recorded once as a CUDA graph, and each batch is then one launch.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from .feed import Feed
from .model import MaxoutNetwork, Parameters, as_array, survival_loss
from .settings import BETAS, EPSILON, MOMENTS


class Stepper:
    """The parameters, their moving average and the optimiser, through one phase."""

    def __init__(
        self, model: MaxoutNetwork, feed: Feed, start: Parameters, *, batch: int, frozen: bool
    ) -> None:
        self._model, self._feed = model, feed
        self._learnt = ["hidden", "fine"]
        if not frozen and len(start["table"]):
            self._learnt.append("table")
        self.parameters = {name: tensor.clone() for name, tensor in start.items()}
        self.average = self.parameters
        if model.settings.averaged_steps > 1:
            self.average = {name: tensor.clone() for name, tensor in start.items()}
        self.loss = torch.zeros((), device=model.device)  # summed over steps
        self._rows = torch.zeros(batch, dtype=torch.int64, device=model.device)

        self._state = {"loss": self.loss, **self.parameters}
        if self.average is not self.parameters:
            self._state |= {f"{name} average": tensor for name, tensor in self.average.items()}
        for name in self._learnt:
            self._state |= {f"{name} {kind}": torch.zeros_like(start[name]) for kind in MOMENTS}
            self._state[f"{name} steps"] = torch.zeros_like(self.loss)

        self._run: Callable[[], None] = self._step
        if model.device != "cpu":
            self.record(_as_cuda_graph)

    def step(self, rows: Tensor) -> None:
        self._rows.copy_(rows)
        self._run()

    def record(self, recorder: Callable[[Callable[[], None]], Callable[[], None]]) -> None:
        """From now on replay what `recorder` makes of a step. Its trial steps are undone."""
        before = self.state()
        self._run = recorder(self._step)
        self.restore(before)

    def state(self) -> dict[str, np.ndarray]:
        return {name: as_array(tensor) for name, tensor in self._state.items()}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        for name, tensor in self._state.items():
            tensor.copy_(torch.tensor(state[name]))

    def gradients(self, rows: Tensor) -> Parameters:
        """Of the mean loss over these rows and the members, with the embeddings' penalty."""
        leaves = {name: self.parameters[name].detach().requires_grad_() for name in self._learnt}
        batch = self._feed.take(rows)
        logits = self._model.logits(self.parameters | leaves, batch, training=True)
        loss = survival_loss(logits, batch) / (len(logits) * len(rows))
        self.loss += loss.detach()
        found = dict(zip(leaves, torch.autograd.grad(loss, list(leaves.values())), strict=True))
        if "table" in found:
            found["table"].addcmul_(self._model.penalty, self.parameters["table"], value=2)
        return found

    def _step(self) -> None:
        settings, state = self._model.settings, self._state
        for name, gradient in self.gradients(self._rows).items():
            is_table = name == "table"
            # The function, unlike the class, does not import torch's compiler, which is slow.
            adam(
                params=[state[name]],
                grads=[gradient],
                exp_avgs=[state[f"{name} mean"]],
                exp_avg_sqs=[state[f"{name} square"]],
                max_exp_avg_sqs=[state[f"{name} peak"]],
                state_steps=[state[f"{name} steps"]],
                lr=settings.embedding_rate if is_table else settings.learning_rate,
                weight_decay=0.0 if is_table else settings.weight_decay,
                decoupled_weight_decay=True,
                beta1=BETAS[0],
                beta2=BETAS[1],
                eps=EPSILON,
                amsgrad=True,
                maximize=False,
                fused=True,
            )
        if self.average is not self.parameters:
            # At first the average follows closely, so that it soon forgets the random start.
            share = (3 / (state["hidden steps"] + 2)).clamp_(min=1 / settings.averaged_steps)
            for name, average in self.average.items():
                average.lerp_(state[name], share)


def _as_cuda_graph(step: Callable[[], None]) -> Callable[[], None]:
    """As in torch's notes on CUDA graphs: warm up on a side stream, then capture."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay
