"""Which features a model reads, and how they become its inputs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from .coding import Answers, Coding, cell_keys
from .network import Inputs

HIDDEN, HIDDEN_FOR_ALL = 40, 90


@dataclass(frozen=True)
class Architecture:
    features: list[int]
    interactions: list[list[int]] = field(default_factory=list)
    hidden: int = HIDDEN  # of a network
    is_straight: bool = False  # of a key: each number gets a slope and no more


@dataclass(frozen=True)
class InputEncoder:
    """Each feature gives its value if it is ordered, and a centred indicator for each state."""

    ordered: np.ndarray  # features
    marked: np.ndarray  # the feature of each indicator
    states: np.ndarray  # and its state,
    shares: np.ndarray  # that state's share of the training rows,
    unknown: np.ndarray  # and the code for none of that feature's states, which reads as average
    interactions: list[list[int]]
    cells: list[np.ndarray]  # for each interaction, the keys of the cells seen in training

    @classmethod
    def learn(
        cls,
        codings: Sequence[Coding],
        design: Architecture,
        codes: np.ndarray,
        *,
        straight: Collection[int] = (),
    ) -> "InputEncoder":
        """An ordered feature among `straight` gets no indicator but that of its blank."""
        marks = []
        for feature in design.features:
            coding = codings[feature]
            count = len(coding.labels)
            is_straight = coding.is_ordered and feature in straight
            own = coding.dummy_states if is_straight else range(count)
            if own:
                shares = np.bincount(codes[:, feature], minlength=count) / len(codes)
                marks += [(feature, state, shares[state], count) for state in own]
        marked, states, shares, unknown = np.reshape(marks, (-1, 4)).T
        return cls(
            np.array([each for each in design.features if codings[each].is_ordered], int),
            marked.astype(int),
            states.astype(np.uint8),
            shares.astype(np.float32),
            unknown.astype(np.uint8),
            design.interactions,
            [np.unique(cell_keys(codes, subset)) for subset in design.interactions],
        )

    @property
    def owners(self) -> np.ndarray:
        """The feature behind each dense input."""
        return np.append(self.ordered, self.marked)

    def among(self, features: list[int]) -> "InputEncoder":
        """The same for answers that hold only these features, which are in rising order."""
        return replace(
            self,
            ordered=np.searchsorted(features, self.ordered),
            marked=np.searchsorted(features, self.marked),
            interactions=[np.searchsorted(features, each).tolist() for each in self.interactions],
        )

    def inputs(self, answers: Answers) -> Inputs:
        codes = answers.codes[:, self.marked]
        indicators = ((codes == self.states) - self.shares) * (codes != self.unknown)
        # The weight at place 0 is for cells that training never saw, so it stays 0.
        places, count = np.zeros((len(self.cells), len(codes)), np.intp), 1
        for row, subset, seen in zip(places, self.interactions, self.cells, strict=True):
            keys = cell_keys(answers.codes, subset)
            at = np.searchsorted(seen, keys).clip(max=len(seen) - 1)
            row[:] = np.where(seen[at] == keys, count + at, 0)
            count += len(seen)
        dense = np.hstack([answers.values[:, self.ordered], indicators])
        return Inputs(np.ascontiguousarray(dense), places, count)
