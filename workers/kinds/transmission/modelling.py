"""The procedure and its rivals as units, for a sample that is large enough to hold people out."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...kind import Stage, Unit
from ...models.selection.fitting import DecayRange, NetworkTotals, Tuned
from ...models.selection.inputs import HIDDEN_FOR_ALL
from .comparison import RIVALS, MethodPredictions, group
from .findings import Ranking
from .plan import search_memory
from .procedure import Fitted, ModelFamily, ModelTrial, Procedure, first_features
from .sifting import sift_subsets
from .study import TransmissionJob, TransmissionStudy


@dataclass(frozen=True)
class FoldNetwork:
    decay: float
    fold: int
    totals: np.ndarray  # for its validation rows


class StagedProcedure(Procedure):
    """Takes what earlier units have done from their results."""

    def __init__(self, job: TransmissionJob) -> None:
        super().__init__(job, job.prepared_as(TransmissionStudy))

    @cached_property
    def fold_rankings(self) -> list[Ranking]:
        return list(self.job.results_of(rank_in_fold))

    def tuned(self, trial: ModelTrial) -> Tuned:
        return next(self.job.results_of(run_trial, **vars(trial)), None) or super().tuned(trial)

    def _networks(self, trial: ModelTrial) -> NetworkTotals:
        fits = self.job.results_of(fit_network, size=trial.size)
        return {(each.decay, each.fold): each.totals for each in fits}

    def _sifted(self) -> Ranking:
        return self.job.result_of(sift_subsets)


def unranked_units(job: TransmissionJob, study: TransmissionStudy) -> list[Unit]:
    """Those that wait for nothing."""
    spec, memory = job.spec, fit_memory(study, len(study.codings))
    is_a_candidate = spec.model in ("auto", "boosted") and (
        not spec.sizes or max(spec.sizes) >= len(study.codings)
    )
    trees = vars(StagedProcedure(job).trees_on_all)
    return [
        Unit(run_trial, trees, memory=memory, for_report=not is_a_candidate),
        *(_rival_unit(name, memory) for name in ("all_features", "elastic_net", "unit_weights")),
    ]


def fold_units(job: TransmissionJob, study: TransmissionStudy) -> list[Unit]:
    count, memory = len(StagedProcedure(job).folds), fit_memory(study, 0)
    return [Unit(rank_in_fold, {"fold": fold}, memory=memory) for fold in range(count)]


def model_stages(
    job: TransmissionJob, study: TransmissionStudy, earlier: list[Unit], later: list[Unit]
) -> Iterator[Stage]:
    """Those after the sift. Other units run beside the candidates, and `later` beside the model."""
    procedure = StagedProcedure(job)
    folds, memory = range(len(procedure.folds)), fit_memory(study, 0)
    yield Stage("folds", [Unit(rank_in_fold, {"fold": fold}, memory=memory) for fold in folds])
    networks = _network_rounds(procedure)
    yield Stage("candidates", [*next(networks, []), *_trial_units(procedure), *earlier])
    for number, units in enumerate(networks, 1):
        yield Stage(f"networks {number}", units)
    yield Stage("models", [*_model_units(procedure), *later])


def _network_rounds(procedure: StagedProcedure) -> Iterator[list[Unit]]:
    """A unit for each fit, since networks are the slowest. Each round decides the next."""
    job, study = procedure.job, procedure.study
    totals = {trial: {} for trial in procedure.trials() if trial.decays}
    while wanted := [
        (trial, decay, fold)
        for trial in totals
        if trial.decays
        for decay, fold in procedure.trainer.networks_wanted(
            procedure.folds, trial.decays, totals[trial]
        )
    ]:
        yield [
            Unit(
                fit_network,
                {"size": trial.size, "decay": decay, "fold": fold},
                memory=fit_memory(study, trial.size),
            )
            for trial, decay, fold in wanted
        ]
        # Only this round's, since a later stage's planner replays it with more to be seen.
        for trial, decay, fold in wanted:
            found = job.result_of(fit_network, size=trial.size, decay=decay, fold=fold)
            totals[trial][decay, fold] = found.totals


def _trial_units(procedure: StagedProcedure) -> list[Unit]:
    study = procedure.study
    units = [
        Unit(run_trial, vars(trial), memory=fit_memory(study, trial.size))
        for trial in procedure.trials()
        if trial.family != "network" and trial != procedure.trees_on_all
    ]
    return [*units, _rival_unit("boosted", fit_memory(study, len(study.codings)))]


def _model_units(procedure: StagedProcedure) -> list[Unit]:
    study = procedure.study
    memory = fit_memory(study, max(trial.size for trial in procedure.trials()))
    return [
        _rival_unit("regressions", memory + regression_memory(study)),
        *(Unit(fit_group, {"name": name}, memory=memory, for_report=True) for name in study.groups),
        Unit(fit_own, memory=memory),
    ]


def rank_in_fold(job: TransmissionJob, fold: int) -> Ranking:
    procedure = StagedProcedure(job)
    return procedure.rank_in(procedure.folds[fold])


def run_trial(
    job: TransmissionJob, family: ModelFamily, size: int, decays: DecayRange | None
) -> Tuned:
    return StagedProcedure(job).tuned(ModelTrial(family, size, decays))


def fit_network(job: TransmissionJob, size: int, decay: float, fold: int) -> FoldNetwork:
    procedure = StagedProcedure(job)
    design = first_features(job.result_of(rank_in_fold, fold=fold), size)
    totals = procedure.trainer.network_totals(procedure.folds[fold], design, decay)
    return FoldNetwork(decay, fold, totals)


def fit_own(job: TransmissionJob) -> Fitted:
    return StagedProcedure(job).fit()


def fit_rival(job: TransmissionJob, name: str) -> list[MethodPredictions]:
    return RIVALS[name](StagedProcedure(job))


def fit_group(job: TransmissionJob, name: str) -> list[MethodPredictions]:
    return group(StagedProcedure(job), name)


def rivals_predictions(job: TransmissionJob) -> list[MethodPredictions]:
    results = [result for name in RIVALS for result in job.results_of(fit_rival, name=name)]
    return [each for result in [*results, *job.results_of(fit_group)] for each in result]


def _rival_unit(name: str, memory: int) -> Unit:
    return Unit(fit_rival, {"name": name}, memory=memory, for_report=True)


def fit_memory(study: TransmissionStudy, size: int) -> int:
    """Bytes for the folds' rows, and for the inputs and hidden units of the widest features."""
    widths = sorted((len(coding.labels) + 1 for coding in study.codings), reverse=True)
    each_row = 16 * (sum(widths[:size]) + HIDDEN_FOR_ALL) + 6 * len(widths)
    return search_memory(study.data) + len(study.searched) * each_row


def regression_memory(study: TransmissionStudy) -> int:
    width = sum(len(coding.dummy_states) + 1 for coding in study.codings)
    return width * (18 * len(study.searched) + 48 * width)
