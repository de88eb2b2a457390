"""A planned validation study: fit each model to a sample, then select among new applicants."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ....shared.specs.simulation import SimulationSpec, share_of
from ...kind import JobContext, Unit
from ...report.wording import counted
from . import network, regression, selection
from .battery import Battery, BatteryDraw, StatedBattery
from .measures import utility
from .moments import Moments, merge
from .network import SIDE_BY_SIDE, Backpropagation, TrainingSet
from .sampling import Streams

SCORE_MEASURES = ("validity", "squared_validity", "development_validity", "d")
SELECTION_MEASURES = (
    *("utility", "success_ratio", "hit_rate"),
    *("minority_selection_rate", "majority_selection_rate"),
)

# New applicants in a replication: enough for the smaller group, and for the rarest outcome.
_FEWEST_APPLICANTS, _MOST_APPLICANTS = 5000, 100_000
_FEWEST_OF_A_KIND = 200
_BATCH_VALUES = 8_000_000
_MOST_UNITS_A_SIZE = 64


@dataclass(frozen=True)
class StudySummary:
    scores: Moments  # model × SCORE_MEASURES
    selections: Moments  # model × base rate × selection ratio × SELECTION_MEASURES


def models_of(battery: Battery) -> list[str]:
    moderated = ["moderated"] if len(battery.pairs) else []
    return ["unit_weights", "ols", "ridge", *moderated, "network", "ceiling"]


def applicant_count(battery: Battery, spec: SimulationSpec) -> int:
    shares = [*spec.selection_ratios, *spec.base_rates, battery.minority_share or 0.5]
    rarest = min(min(share, 1 - share) for share in shares)
    return min(max(_FEWEST_APPLICANTS, round(_FEWEST_OF_A_KIND / rarest)), _MOST_APPLICANTS)


def describe(battery: Battery, spec: SimulationSpec) -> str:
    return (
        f"{counted(len(spec.sample_sizes), 'sample size')} × "
        f"{counted(spec.replications, 'replication')}, each with "
        f"{len(models_of(battery))} models that select among "
        f"{applicant_count(battery, spec):,} new applicants."
    )


def units(job: JobContext[SimulationSpec]) -> list[Unit]:
    spec, battery = job.spec, job.prepared_as(StatedBattery).battery
    first, end = spec.first_replication, spec.first_replication + spec.replications
    step = SIDE_BY_SIDE * math.ceil(spec.replications / SIDE_BY_SIDE / _MOST_UNITS_A_SIZE)
    rows = battery.count + len(battery.pairs) + spec.hidden[0] + 2 * len(spec.selection_ratios)
    return [
        Unit(
            run_studies,
            {"size": size, "start": start, "stop": min(start + step, end)},
            memory=40 * (rows * applicant_count(battery, spec) + size * _batch(battery, size)[1]),
        )
        for size in sorted(spec.sample_sizes, reverse=True)
        for start in range(first, end, step)
    ]


def run_studies(job: JobContext[SimulationSpec], size: int, start: int, stop: int) -> StudySummary:
    battery = job.prepared_as(StatedBattery).battery
    study = PlannedStudy(battery, job.spec, size, partial(job.rng, "study"), job.advance)
    batch, scores, selections = _batch(battery, size)[0], None, None
    for first in range(start, stop, batch):
        by_score, by_selection = study.run(range(first, min(first + batch, stop)))
        scores = merge(scores, Moments.of(by_score))
        selections = merge(selections, Moments.of(by_selection))
    assert scores and selections
    return StudySummary(scores, selections)


def _batch(battery: Battery, size: int) -> tuple[int, int]:
    """How many replications to hold at once, and how many numbers a case then has in memory."""
    width = battery.count + 2
    count = max(1, min(SIDE_BY_SIDE, _BATCH_VALUES // (size * width)))
    return count, width * max(count, SIDE_BY_SIDE // 8)


class PlannedStudy:
    def __init__(
        self,
        battery: Battery,
        spec: SimulationSpec,
        size: int,
        streams: Streams,
        on_progress: Callable[[], None] = lambda: None,
    ) -> None:
        self._battery, self._spec, self._size = battery, spec, size
        self._streams, self._on_progress = streams, on_progress
        self._training = Backpropagation.of(spec)
        count = applicant_count(battery, spec)
        self._is_minority = np.arange(count) < share_of(battery.minority_share, count)
        self._lottery = streams("lottery").permutation(count)
        self._selected, self._succeed = (
            np.array([selection.selected_count(share, count) for share in shares])
            for shares in (spec.selection_ratios, spec.base_rates)
        )

    def run(self, replications: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """For each replication, the arrays whose moments a `StudySummary` holds."""
        samples = [self._sample(number) for number in replications]
        networks = self._train(samples, replications)
        by_score, by_selection = [], []
        for number, sample, weights in zip(replications, samples, networks, strict=True):
            # Every size meets the same applicants, so that sizes differ only by what they learn.
            new = self._battery.draw(self._streams("applicants", number), self._is_minority)
            seen, unseen = np.split(self._scores(sample, new, weights), [self._size], axis=1)
            unseen = np.ascontiguousarray(unseen)
            by_score.append(self._judge_scores(seen, sample, unseen, new))
            by_selection.append(self._judge_selections(unseen, new))
            self._on_progress()
        return np.array(by_score), np.array(by_selection)

    def _sample(self, number: int) -> BatteryDraw:
        rng = self._streams("sample", self._size, number)
        return self._battery.draw(rng, rng.random(self._size) < self._battery.minority_share)

    def _standard(self, values: np.ndarray) -> np.ndarray:
        """z-scores of the study's sample, whose cases come first."""
        seen = values[:, : self._size]
        return (values - seen.mean(axis=1, keepdims=True)) / seen.std(axis=1, keepdims=True)

    def _train(self, samples: list[BatteryDraw], replications: Sequence[int]) -> np.ndarray:
        training, size, count = self._training, self._size, self._battery.count
        standard = np.array([self._standard(sample.predictors) for sample in samples])
        # The output lies between 0 and 1, so it learns the criterion's percentile.
        ranks = np.array([sample.observed.argsort().argsort() for sample in samples])
        rngs = [self._streams("weights", size, number) for number in replications]
        starts = network.starting_weights(rngs, count, self._spec.hidden[0], training)
        inputs = network.scaled_inputs(standard, standard, training)
        lessons = TrainingSet(inputs, (ranks[:, None] + 0.5) / size, starts)
        iterations = self._spec.iterations[0]
        order = network.presentation_order(self._streams("order", size), size, iterations)
        return network.train(lessons, order, iterations, training, self._on_progress)

    def _scores(self, sample: BatteryDraw, new: BatteryDraw, weights: np.ndarray) -> np.ndarray:
        """Models × cases: the study's, and then the new applicants."""
        battery, size, outcome = self._battery, self._size, sample.observed[None, None]
        predictors = np.hstack([sample.predictors, new.predictors])
        standard = self._standard(predictors)[None]
        seen = standard[..., :size]

        def least_squares(terms: np.ndarray) -> np.ndarray:
            fit = regression.least_squares(regression.with_intercept(terms[..., :size]), outcome)
            return regression.affine(fit, terms)[0, 0]

        inputs = network.scaled_inputs(standard, seen, self._training)
        scores = {
            "unit_weights": battery.unit_weights @ predictors,
            "ols": least_squares(standard),
            "ridge": regression.affine(regression.ridge(seen, outcome), standard)[0, 0],
            "network": network.log_odds(weights[None], inputs, self._training)[0, 0],
            "ceiling": battery.expected_criterion(predictors),
        }
        if len(battery.pairs):
            products = battery.products(standard[0])[None]
            scores["moderated"] = least_squares(np.hstack([standard, products]))
        return np.array([scores[model] for model in models_of(battery)])

    def _judge_scores(
        self, seen: np.ndarray, sample: BatteryDraw, unseen: np.ndarray, new: BatteryDraw
    ) -> np.ndarray:
        # Measurement error is independent of every score, so its effect need not be sampled.
        attenuation = math.sqrt(1 - self._battery.criterion_error)
        validity = attenuation * selection.correlation(unseen[None], new.true[None, None])[0]
        apparent = selection.correlation(seen[None], sample.observed[None, None])[0]
        d = np.full(len(unseen), np.nan)
        if self._battery.has_groups:
            minority, majority = np.split(unseen, [self._is_minority.sum()], axis=1)
            share = self._is_minority.mean()
            spread = np.sqrt(share * minority.var(axis=1) + (1 - share) * majority.var(axis=1))
            gap = majority.mean(axis=1) - minority.mean(axis=1)
            d = np.divide(gap, spread, out=np.zeros(len(gap)), where=spread > 0)
        return np.column_stack([validity, validity**2, apparent, d])

    def _judge_selections(self, scores: np.ndarray, new: BatteryDraw) -> np.ndarray:
        count, places, succeed = len(new.true), self._selected, self._succeed
        # Ties go to the earlier case, so the groups must not stand one after the other.
        order = self._lottery
        chosen = selection.select(scores.take(order, axis=1)[None], places)
        criterion = (new.true[order] - new.true.mean()) / new.true.std()

        def total(values: np.ndarray) -> np.ndarray:
            return selection.sums_over_selected(chosen, values[None, None])[0]

        successes = selection.select(criterion[None, None], succeed)[0, 0]
        accepted = np.stack([total(success) for success in successes], axis=1)
        rejected = count - succeed[:, None] - (places - accepted)
        minority, hired = self._is_minority.sum(), total(self._is_minority[order])
        measures = [
            utility(self._spec, total(criterion) / places, places / count)[:, None],
            accepted / places,
            (accepted + rejected) / count,
            hired[:, None] / (minority or np.nan),
            (places - hired)[:, None] / (count - minority),
        ]
        return np.stack(np.broadcast_arrays(*measures), axis=-1)
