"""What every family of selection model offers once it is fitted."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ...people.target import Form
from .coding import Answers, CodedRows
from .inputs import InputEncoder
from .network import Inputs, Weights, link, outputs, outputs_without


@dataclass(frozen=True)
class Predictor(ABC):
    form: Form
    encoder: InputEncoder
    # Of a numeric outcome, which is learnt standardised. Otherwise 0 and 1.
    centre: float
    scale: float

    @abstractmethod
    def outputs(self, inputs: Inputs) -> np.ndarray:
        """Rows × outputs, before the link: a standardised number, log odds or softmax scores."""

    def outputs_without(
        self, inputs: Inputs, dropped: list[tuple[np.ndarray, np.ndarray]]
    ) -> Iterator[np.ndarray]:
        """`outputs` with some inputs and interactions at 0, for each pair of masks of those."""
        for columns, interactions in dropped:
            dense, cells = inputs.dense * ~columns, inputs.cells[~interactions]
            yield self.outputs(replace(inputs, dense=dense, cells=cells))

    def totals(self, answers: Answers) -> np.ndarray:
        """`outputs`, with a number in its own units. For a key these are the sums of points."""
        parts = [self.outputs(self.encoder.inputs(part)) for part in answers.batches()]
        return self.centre + self.scale * np.vstack(parts, dtype=float)

    def predict(self, answers: Answers) -> np.ndarray:
        """Rows × outputs: the number, the chance of yes, or the chance of each label."""
        return link(self.totals(answers), self.form)

    def effects(self, answers: Answers) -> np.ndarray:
        """Rows × features: what each answer adds, over an average one, to the prediction.

        For labels that is the chance of the likeliest.
        """
        owners, interactions = self.encoder.owners, self.encoder.interactions
        dropped = [
            (owners == feature, np.array([feature in each for each in interactions], bool))
            for feature in range(answers.codes.shape[1])
        ]
        parts = []
        for part in answers.batches():
            inputs = self.encoder.inputs(part)
            whole = link(self.outputs(inputs).astype(float), self.form)
            own = np.arange(len(whole)), whole.argmax(axis=1)
            without = self.outputs_without(inputs, dropped)
            parts.append([(whole - link(raw.astype(float), self.form))[own] for raw in without])
        return self.scale * np.hstack(parts).T


@dataclass(frozen=True)
class FittedNetwork(Predictor):
    weights: Weights

    def outputs(self, inputs: Inputs) -> np.ndarray:
        return outputs(self.weights, inputs)

    def outputs_without(
        self, inputs: Inputs, dropped: list[tuple[np.ndarray, np.ndarray]]
    ) -> Iterator[np.ndarray]:
        return outputs_without(self.weights, inputs, dropped)


def standardised(sample: CodedRows, form: Form) -> tuple[np.ndarray, float, float]:
    """The outcome as a model learns it, with its centre and scale."""
    if form != "number":
        return sample.outcome, 0.0, 1.0
    centre, scale = float(sample.outcome.mean()), float(sample.outcome.std()) or 1.0
    return (sample.outcome - centre) / scale, centre, scale
