"""Fits each family of model, and finds its setting by cross-validation."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

import numpy as np

from ...people.target import Form
from .boosting import Booster, FittedTrees
from .coding import CodedRows, Coding
from .fitted import FittedNetwork, standardised
from .inputs import Architecture, InputEncoder
from .key import KEY_L1_RATIO, FittedKey, key_encoder, key_path
from .network import Problem, conjugate_gradient, link, losses

# Strong decay leaves a nearly linear network, and only weak decay lets it learn an interaction by
# itself. The loss can rise in between, so the two ranges are searched apart.
DecayRange = Literal["strong", "weak"]
DECAYS: dict[DecayRange, tuple[float, ...]] = {"strong": (0.7, 0.3), "weak": (0.12, 0.05, 0.02)}
_WORTH_WEAKENING = 0.99  # the most of the loss that a weaker decay may leave
# By decay and the fold's place: the totals for its validation rows.
NetworkTotals = Mapping[tuple[float, int], np.ndarray]

_FOLDS = 4
_ENOUGH_VALIDATION_ROWS = 1200
_PATIENCE = 2  # settings in a row that bring nothing
_LEAST_GAIN = 1e-4  # of the loss

T = TypeVar("T")


@dataclass(frozen=True)
class Fold:
    training: CodedRows
    validation: CodedRows


@dataclass(frozen=True)
class Tuned:
    setting: float  # a key's penalty, a network's decay, or rounds of boosting
    totals: np.ndarray  # for the folds' validation rows, end to end
    loss: float  # their mean


@dataclass(frozen=True)
class Trainer:
    """Where a method takes `designs`, each fold has its own."""

    codings: Sequence[Coding]
    form: Form
    rng: Callable[..., np.random.Generator]  # as `Job.rng`
    advance: Callable[[], None] = lambda: None
    _done: dict[tuple[int, str], tuple[object, Any]] = field(default_factory=dict, init=False)

    def folds(self, sample: CodedRows) -> list[Fold]:
        """Four-fold cross-validation by person, or as many of its folds as a large sample needs."""
        part = stratified_parts(sample, _FOLDS, self.rng("folds"))
        count = min(_FOLDS, math.ceil(_ENOUGH_VALIDATION_ROWS * _FOLDS / sample.head_count))
        return [Fold(sample.take(part != each), sample.take(part == each)) for each in range(count)]

    def key(
        self,
        sample: CodedRows,
        design: Architecture,
        penalty: float,
        l1_ratio: float = KEY_L1_RATIO,
    ) -> FittedKey:
        """At the first penalty of its path that is no stronger than this."""

        def fit() -> FittedKey:
            path = self._key_path(sample, design, l1_ratio)
            return next(key for each, key in path if each <= penalty)

        return self._once(fit, sample, "key", design, penalty, l1_ratio)

    def tune_key(
        self, folds: Sequence[Fold], designs: Sequence[Architecture], l1_ratio: float = KEY_L1_RATIO
    ) -> Tuned:
        def path(fold: Fold, design: Architecture) -> Iterator[tuple[float, np.ndarray]]:
            inputs = None
            for penalty, key in self._key_path(fold.training, design, l1_ratio):
                inputs = inputs or key.encoder.inputs(fold.validation)
                yield penalty, key.centre + key.scale * key.outputs(inputs)

        def tune() -> Tuned:
            return self._best_along(folds, map(path, folds, designs))

        return self._once(tune, folds, "tuned key", designs, l1_ratio)

    def trees(
        self, sample: CodedRows, design: Architecture, rounds: float, key: FittedKey | None = None
    ) -> FittedTrees:
        """A `key` to average with must be of the same rows and design."""
        fitted = self._booster(sample, design, rounds).fitted()
        return replace(fitted, key=key and key.coefficients)

    def predict_by_trees(
        self, sample: CodedRows, design: Architecture, rounds: float, others: CodedRows
    ) -> np.ndarray:
        """For trees that are not kept, which spares reading them out of LightGBM."""
        return link(self._booster(sample, design, rounds).totals(others), self.form)

    def tune_trees(self, folds: Sequence[Fold], designs: Sequence[Architecture]) -> Tuned:
        paths = [
            self._booster(fold.training, design).path(fold.validation)
            for fold, design in zip(folds, designs, strict=True)
        ]
        return self._best_along(folds, paths)

    def network(self, sample: CodedRows, design: Architecture, decay: float) -> FittedNetwork:
        encoder = InputEncoder.learn(self.codings, design, sample.codes)
        outcome, centre, scale = standardised(sample, self.form)
        problem = Problem(
            encoder.inputs(sample), outcome, self.form, hidden=design.hidden, decay=decay
        )
        flat = conjugate_gradient(problem, problem.start(self.rng("weights")), advance=self.advance)
        return FittedNetwork(self.form, encoder, centre, scale, problem.weights(flat))

    def network_totals(self, fold: Fold, design: Architecture, decay: float) -> np.ndarray:
        return self.network(fold.training, design, decay).totals(fold.validation)

    def tune_network(
        self,
        folds: Sequence[Fold],
        designs: Sequence[Architecture],
        within: DecayRange,
        fitted: NetworkTotals | None = None,
    ) -> Tuned:
        """Makes whichever fits are not among those already `fitted`."""
        totals = dict(fitted or {})
        while wanted := self.networks_wanted(folds, within, totals):
            for decay, place in wanted:
                totals[decay, place] = self.network_totals(folds[place], designs[place], decay)
        decay = self._decays_in_question(folds, within, totals)[0]
        return self.scored(folds, decay, np.vstack([totals[decay, n] for n in range(len(folds))]))

    def networks_wanted(
        self, folds: Sequence[Fold], within: DecayRange, totals: NetworkTotals
    ) -> list[tuple[float, int]]:
        """The decay and fold of each next fit, which may run side by side.

        The first fold picks the decay, and the others only score it.
        """
        decays = self._decays_in_question(folds, within, totals)
        places = range(len(folds) if len(decays) == 1 else 1)
        return [each for each in itertools.product(decays, places) if each not in totals]

    def scored(self, folds: Sequence[Fold], setting: float, totals: np.ndarray) -> Tuned:
        return Tuned(setting, totals, float(self.row_losses(folds, totals).mean()))

    def row_losses(self, folds: Sequence[Fold], totals: np.ndarray) -> np.ndarray:
        return losses(totals, np.vstack([fold.validation.outcome for fold in folds]), self.form)

    def _decays_in_question(
        self, folds: Sequence[Fold], within: DecayRange, totals: NetworkTotals
    ) -> list[float]:
        """The two that are next to be compared on the first fold, or the one that is picked."""
        share = _WORTH_WEAKENING if within == "weak" else 1
        for pair in itertools.pairwise(DECAYS[within]):
            if any((decay, 0) not in totals for decay in pair):
                return list(pair)
            before, after = (self.scored(folds[:1], decay, totals[decay, 0]) for decay in pair)
            if after.loss > share * before.loss:
                return [pair[0]]
        return [DECAYS[within][-1]]

    def _key_path(
        self, sample: CodedRows, design: Architecture, l1_ratio: float
    ) -> Iterator[tuple[float, FittedKey]]:
        return key_path(self._encoder(sample, design), self.form, sample, l1_ratio)

    def _encoder(self, sample: CodedRows, design: Architecture) -> InputEncoder:
        is_curved = self._once(dict[int, bool], sample, "curves")
        return self._once(
            lambda: key_encoder(self.codings, design, sample, is_curved), sample, "encoder", design
        )

    def _once(self, work: Callable[[], T], rows: object, *settings: object) -> T:
        """Candidates and rivals often come to the same fit. `rows` are kept, so their id holds."""
        name = id(rows), repr(settings)
        if name not in self._done:
            self._done[name] = rows, work()
        return self._done[name][1]

    def _booster(self, sample: CodedRows, design: Architecture, rounds: float = 0) -> Booster:
        booster = Booster(self._encoder(sample, design), self.form, sample, self.rng("trees"))
        for _ in range(round(rounds)):
            self.advance()
            booster.grow()
        return booster

    def _best_along(
        self, folds: Sequence[Fold], paths: Iterable[Iterator[tuple[float, np.ndarray]]]
    ) -> Tuned:
        """Follows the folds' paths in step, until their loss has stopped falling."""
        best, idle = None, 0
        outcome = np.vstack([fold.validation.outcome for fold in folds])
        for steps in zip(*paths, strict=True):
            self.advance()
            totals = np.concatenate([own for _, own in steps])
            here = Tuned(steps[0][0], totals, float(losses(totals, outcome, self.form).mean()))
            if best is None or here.loss < (1 - _LEAST_GAIN) * best.loss:
                best, idle = here, 0
            elif here.loss != best.loss:  # an equal one is the same model, standing in
                idle += 1
            if idle == _PATIENCE:
                break
        assert best is not None
        return best


def stratified_parts(sample: CodedRows, count: int, rng: np.random.Generator) -> np.ndarray:
    """Each row's part. A person's rows stay together, and each class is spread evenly."""
    people = np.arange(len(sample)) if sample.people is None else sample.people
    _, first, person = np.unique(people, return_index=True, return_inverse=True)
    order = np.lexsort((rng.random(len(first)), sample.classes[first]))
    return (np.argsort(order) % count)[person]
