"""Replications of one validity and sample size: draw, split, fit, select and count."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from . import network, regression, selection
from .design import Design
from .logistic import logistic
from .network import Backpropagation, TrainingSet
from .regression import affine, with_intercept
from .sampling import Population, Streams, count_of
from .splitting import DrawBatch, SamplePart

_IN_LOG_ODDS = ("logistic", "network")
_STRAIGHT = ("ols", "ridge", "unit_weights")
_LARGEST_KEPT_BYTES = 30 * 2**20


@dataclass(frozen=True)
class Counts:
    """What happened. Leading axes are replication, form, split and, if it matters, base rate.

    `model` runs over the design's rivals and then its networks, by hidden nodes and iterations.
    """

    validity: np.ndarray  # … × (of the true function, of the predictor itself)
    successes: np.ndarray  # in the evaluation sample
    one_class: np.ndarray  # whether all of the development sample succeed, or all fail
    correlation: np.ndarray  # … × model × (development, evaluation)
    accepted: np.ndarray  # … × model × selection ratio: correct acceptances
    criterion: np.ndarray  # likewise: total criterion of the selected, above the applicants' mean
    alone: np.ndarray  # … × network × selection ratio × (only the network right, only OLS)
    groups: np.ndarray  # … × model × selection ratio × group × (selection rate, success ratio)


class Trial:
    def __init__(
        self,
        design: Design,
        population: Population,
        size: int,
        streams: Streams,
        on_progress: Callable[[], None] = lambda: None,
    ) -> None:
        """`streams` must already be particular to the population and the size."""
        self._design, self._spec = design, design.spec
        self._population, self._size, self._streams = population, size, streams
        self._on_progress = on_progress
        self._training = Backpropagation.of(design.spec)
        self._forms = design.levels["form"]
        self._networks = list(product(self._spec.hidden, self._spec.iterations))
        self.applicants = np.array([size - count_of(split, size) for split in self._spec.splits])
        self.selected = np.array(
            [
                [selection.selected_count(ratio, count) for ratio in self._spec.selection_ratios]
                for count in self.applicants.tolist()
            ]
        )

    def run(self, replications: Sequence[int]) -> Counts:
        # Once glibc has freed a block of this size, it keeps smaller ones for the next array.
        # Getting each one's pages from the system anew would take a fifth of the time.
        np.empty(_LARGEST_KEPT_BYTES, np.uint8)
        design, population = self._design, self._population
        draws = DrawBatch(
            [
                draw
                for number in replications
                for draw in population.draw(partial(self._streams, number), self._size)
            ]
        )
        samples = list(product(replications, self._forms))
        counts = self._blank_counts(len(samples))
        if draws.truth is not None:
            for index, values in enumerate((draws.truth, draws.predictors)):
                counts.validity[:, index] = selection.correlation(values, draws.criterion)[:, 0]
        at_once = design.judged_at_once(self._size)
        for split, share in enumerate(self._spec.splits):
            streams = [partial(self._streams, *sample, share) for sample in samples]
            seen, unseen = draws.split([stream("split") for stream in streams], self._size, share)
            weights = list(self._train(seen, streams))
            for first in range(0, len(samples), at_once):
                some = slice(first, first + at_once)
                own = [trained[some] for trained in weights]
                self._judge(seen[some], unseen[some], own, counts, (some, split))
                self._on_progress()
            del seen, unseen  # before the next split makes its own
        lead = (len(replications), len(self._forms))
        return Counts(*(each.reshape(*lead, *each.shape[1:]) for each in vars(counts).values()))

    def _blank_counts(self, samples: int) -> Counts:
        """With one axis for the replication and the form."""
        design = self._design
        lead = (samples, *design.shape("split", "base_rate"))
        models, ratios = len(design.rivals) + len(self._networks), self.selected.shape[1]
        return Counts(
            validity=np.zeros((samples, 2)),
            successes=np.zeros(lead),
            one_class=np.zeros(lead),
            correlation=np.zeros((*lead, models, 2)),
            accepted=np.zeros((*lead, models, ratios)),
            criterion=np.zeros((*lead, models, ratios)),
            alone=np.zeros((*lead, len(self._networks), ratios, 2)),
            groups=np.zeros((*lead, models, ratios, design.groups, 2)),
        )

    def _train(self, seen: SamplePart, streams: Sequence[Streams]) -> Iterator[np.ndarray]:
        """For each of the design's networks, weights by sample and base rate."""
        training, (_, predictors, cases) = self._training, seen.standard.shape
        inputs = network.scaled_inputs(seen.standard, seen.standard, training)
        order = network.presentation_order(
            self._streams("order"), cases, max(self._spec.iterations)
        )
        for hidden in self._spec.hidden:
            rngs = [stream("weights", hidden) for stream in streams]
            starts = network.starting_weights(rngs, predictors, hidden, training)
            lessons = TrainingSet(inputs, seen.success, starts)
            for iterations in self._spec.iterations:
                yield network.train(lessons, order, iterations, training, self._on_progress)

    def _fits(
        self,
        standard: list[np.ndarray],
        success: np.ndarray,
        weights: list[np.ndarray],
    ) -> Iterator[tuple[str, np.ndarray, list[np.ndarray]]]:
        """Each model that learns: its name, its coefficients, and both parts as it takes them."""
        design = with_intercept(standard[0])
        yield "ols", regression.least_squares(design, success), standard
        yield "logistic", logistic(design, success), standard
        squares = [np.square(part.compress(self._population.curved, axis=1)) for part in standard]
        mean = squares[0].mean(axis=2, keepdims=True)
        curved = [
            np.concatenate([part, square - mean], axis=1)
            for part, square in zip(standard, squares, strict=True)
        ]
        yield "quadratic", regression.least_squares(with_intercept(curved[0]), success), curved
        if not self._design.is_generated:
            yield "ridge", regression.ridge(standard[0], success), standard
            yield "unit_weights", regression.unit_weights(standard[0], success), standard
        inputs = [network.scaled_inputs(part, standard[0], self._training) for part in standard]
        for each in weights:
            yield "network", each, inputs

    def _judge(
        self,
        seen: SamplePart,
        unseen: SamplePart,
        weights: list[np.ndarray],
        counts: Counts,
        place: tuple[slice, int],
    ) -> None:
        design, wanted = self._design, self.selected[place[1]]
        success = [part.success.astype(float) for part in (seen, unseen)]
        criterion = unseen.criterion - unseen.criterion.mean(axis=2, keepdims=True)
        is_one_class = success[0].sum(axis=2) % success[0].shape[2] == 0
        counts.successes[place], counts.one_class[place] = success[1].sum(axis=2), is_one_class

        def count(model: int, selected: np.ndarray) -> None:
            cell = (*place, slice(None), model)
            counts.accepted[cell] = selection.sums_over_selected(selected, success[1])
            counts.criterion[cell] = selection.sums_over_selected(selected, criterion)
            if unseen.groups is not None:
                counts.groups[cell] = selection.rates_by_group(
                    selected, unseen.success, unseen.groups, design.groups
                )

        if unseen.truth is not None:
            count(design.rivals.index("ceiling"), selection.select(unseen.truth, wanted))
        ends = selection.ends_of(unseen.standard, wanted) if design.predictors == 1 else None
        by_ols, networks = None, 0
        for name, fit, parts in self._fits([seen.standard, unseen.standard], success[0], weights):
            fit = np.where(is_one_class[..., None], 0, fit)  # so that all cases tie
            is_network, cuts = name == "network", None
            score = partial(network.log_odds, training=self._training) if is_network else affine
            scores = [score(fit, part) for part in parts]
            model = len(design.rivals) + networks if is_network else design.rivals.index(name)
            for part, predicted in enumerate(scores):
                found = selection.correlation(predicted, success[part], name in _IN_LOG_ODDS)
                counts.correlation[(*place, slice(None), model, part)] = found
            if ends is not None and name == "logistic":  # its slope has the sign of OLS's
                for totals in (counts.accepted, counts.criterion, counts.groups):
                    totals[place][:, :, model] = totals[place][:, :, design.rivals.index("ols")]
                continue
            if ends is not None and name in _STRAIGHT:
                cuts = selection.cuts_of_lines(fit, ends)
            selected = selection.select(scores[1], wanted, cuts)
            count(model, selected)
            if by_ols is None:
                by_ols = selected
            if is_network:
                alone = selection.right_alone(selected, by_ols, unseen.success, unseen.different)
                counts.alone[(*place, slice(None), networks)] = alone
                networks += 1
