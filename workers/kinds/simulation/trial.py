"""Replications of one validity and sample size: draw, split, fit, select and count."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import product

import numpy as np

from . import network, regression, selection
from .design import Design
from .network import Backpropagation, TrainingSet
from .sampling import Draw, Population, SplitSample, Streams, count_of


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
        models = [*design.rivals, *["network"] * len(self._networks)]
        self._in_odds = np.isin(models, ["logistic", "network"])
        self._order = cache(lambda cases: network.presentation_order(streams("order"), cases))
        self.applicants = np.array([size - count_of(split, size) for split in self._spec.splits])
        self.selected = np.array(
            [
                [selection.selected_count(ratio, count) for ratio in self._spec.selection_ratios]
                for count in self.applicants.tolist()
            ]
        )

    def run(self, replications: Sequence[int]) -> Counts:
        counts = self._blank_counts(len(replications))
        draws = [
            self._population.draw(partial(self._streams, number), self._size)
            for number in replications
        ]
        places = list(product(range(len(replications)), range(len(self._forms))))
        for row, form in places:
            counts.validity[row, form] = _achieved_validity(draws[row][form])
        for split, share in enumerate(self._spec.splits):
            streams = [
                partial(self._streams, replications[row], self._forms[form], share)
                for row, form in places
            ]
            samples = [
                SplitSample.split(stream("split"), draws[row][form], self._size, share)
                for (row, form), stream in zip(places, streams, strict=True)
            ]
            weights = list(self._train(samples, streams))
            for index, place in enumerate(places):
                own = [trained[index] for trained in weights]
                self._judge(samples[index], own, counts, (*place, split))
                self._on_progress()
        return counts

    def _blank_counts(self, replications: int) -> Counts:
        design = self._design
        lead = (replications, *design.shape("form", "split", "base_rate"))
        models, ratios = len(design.rivals) + len(self._networks), self.selected.shape[1]
        return Counts(
            validity=np.zeros((*lead[:2], 2)),
            successes=np.zeros(lead),
            one_class=np.zeros(lead),
            correlation=np.zeros((*lead, models, 2)),
            accepted=np.zeros((*lead, models, ratios)),
            criterion=np.zeros((*lead, models, ratios)),
            alone=np.zeros((*lead, len(self._networks), ratios, 2)),
            groups=np.zeros((*lead, models, ratios, design.groups, 2)),
        )

    def _train(
        self, samples: list[SplitSample], streams: Sequence[Streams]
    ) -> Iterator[np.ndarray]:
        """For each of the design's networks, weights by sample and base rate."""
        training, develop = self._training, samples[0].develop
        inputs = [self._network_inputs(sample)[:, :develop] for sample in samples]
        outcomes = [sample.draw.success.take(sample.people[:develop], axis=1) for sample in samples]
        for hidden in self._spec.hidden:
            starts = [
                network.starting_weights(stream("weights", hidden), len(own), hidden, training)
                for stream, own in zip(streams, inputs, strict=True)
            ]
            lessons = [
                TrainingSet(own, success, start)
                for own, by_rate, start in zip(inputs, outcomes, starts, strict=True)
                for success in by_rate
            ]
            for iterations in self._spec.iterations:
                order = self._order(develop)
                trained = network.train(lessons, order, iterations, training, self._on_progress)
                yield trained.reshape(len(samples), -1, trained.shape[1])

    def _network_inputs(self, sample: SplitSample) -> np.ndarray:
        return network.scaled_inputs(sample.standard, sample.develop, self._training)

    def _scores(
        self, sample: SplitSample, success: np.ndarray, weights: list[np.ndarray]
    ) -> Iterator[np.ndarray]:
        """For each base rate, models × cases. Where development has one class, all cases tie."""
        standard, develop = sample.standard, sample.develop
        squares = standard[self._population.curved] ** 2
        squares -= squares[:, :develop].mean(axis=1, keepdims=True)
        curved = np.concatenate([standard, squares])
        design = regression.with_intercept(standard[:, :develop])
        seen = np.ascontiguousarray(success[:, :develop])
        lines = regression.least_squares(design, seen)
        curves = regression.least_squares(regression.with_intercept(curved[:, :develop]), seen)
        inputs, truth = self._network_inputs(sample), sample.draw.truth
        known = [] if truth is None else [truth[sample.people]]
        fits = [] if self._design.is_generated else [regression.ridge, regression.unit_weights]
        steadier = [regression.affine(fit(design[:-1], seen), standard) for fit in fits]
        for rate, successes in enumerate(seen.sum(axis=1).tolist()):
            if successes in (0, develop):
                blank = np.zeros(self._size)
                yield np.array(
                    [*[blank] * len(self._design.regressions), *known, *[blank] * len(weights)]
                )
                continue
            yield np.array(
                [
                    regression.affine(lines[rate : rate + 1], standard)[0],
                    regression.affine(regression.logistic(design, seen[rate])[None], standard)[0],
                    regression.affine(curves[rate : rate + 1], curved)[0],
                    *(scores[rate] for scores in steadier),
                    *known,
                    *(network.log_odds(each[rate], inputs, self._training) for each in weights),
                ]
            )

    def _judge(
        self, sample: SplitSample, weights: list[np.ndarray], counts: Counts, place: tuple[int, ...]
    ) -> None:
        develop, draw, rivals = sample.develop, sample.draw, len(self._design.rivals)
        success = draw.success.take(sample.people, axis=1).astype(float)
        criterion = draw.criterion[sample.people[develop:]]
        criterion -= criterion.mean()
        counts.successes[place] = success[:, develop:].sum(axis=1)
        counts.one_class[place] = success[:, :develop].sum(axis=1) % develop == 0
        for rate, scores in enumerate(self._scores(sample, success, weights)):
            cell, unseen = (*place, rate), success[rate, develop:]
            selected = selection.select(scores[:, develop:].copy(), self.selected[place[-1]])
            counts.accepted[cell] = selection.sums_over_selected(selected, unseen)
            counts.criterion[cell] = selection.sums_over_selected(selected, criterion)
            for index, own in enumerate(selected[rivals:]):
                alone = selection.right_alone(own, selected[0], unseen[: sample.different])
                counts.alone[(*cell, index)] = alone
            counts.correlation[cell] = selection.correlations(
                scores, success[rate], develop, self._in_odds
            )
            if draw.groups is not None:
                codes = draw.groups.take(sample.people[develop:], axis=1)
                selection.rates_by_group(selected, unseen, codes, counts.groups[cell])


def _achieved_validity(draw: Draw) -> tuple[float, float]:
    if draw.truth is None:
        return 0.0, 0.0
    correlation = partial(selection.correlation, draw.criterion)
    return correlation(draw.truth), correlation(draw.predictors[0])
