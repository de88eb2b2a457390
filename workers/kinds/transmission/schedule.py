"""Which units share a stage.

A stage lasts as long as its longest unit, and the model of all features needs a few long fits one
after another. So those go beside the longest steps of the other models, and the shuffles, which
nothing but the report waits for, keep the remaining workers busy meanwhile.
"""

from collections.abc import Iterator

from ...kind import Stage, Unit
from .modelling import all_features_steps, fold_units, gain_units, model_units, size_units
from .plan import search_memory
from .search import growth_stages, merge_units, search_units
from .shuffles import shuffle_units
from .sifting import peeling_steps, sift_subsets
from .study import TransmissionJob, TransmissionStudy
from .validation import validation_units

_SHUFFLES_DONE = (0.37, 0.59)  # their shares by the end of sifting, and of trying sizes


def job_stages(job: TransmissionJob, study: TransmissionStudy) -> Iterator[Stage]:
    has_models = len(study.held_out) > 0
    long_fits = all_features_steps(job, study) if has_models else iter([])
    peeling = peeling_steps(job, study)
    shuffle_parts, shuffles = shuffle_units(job, study)
    # The stage of sizes has the most work of its own, so it takes the fewest.
    first, second = (round(len(shuffles) * share) for share in _SHUFFLES_DONE)
    if not has_models:
        first = len(shuffles)

    merges, searches = merge_units(study), search_units(study) + next(peeling, [])
    # The long fits start beside the first stage that has long work of its own.
    starts_early = bool(shuffle_parts) or (bool(merges) and not shuffles)
    early = next(long_fits, []) if starts_early else []
    yield Stage("search", [*early, *shuffle_parts, *searches])
    if merges:
        yield Stage("merge", [*next(peeling, []), *merges])
    for stage in growth_stages(job, study):
        yield Stage(stage.name, [*next(peeling, []), *stage.units])
    for number, units in enumerate(peeling, 1):
        yield Stage(f"peel {number}", units)

    late = [] if starts_early else next(long_fits, [])
    sift = Unit(sift_subsets, memory=search_memory(study.data))
    yield Stage("sift", [*late, sift, *shuffles[:first]])
    if not has_models:
        return
    if folds := fold_units(job, study):
        yield Stage("folds", folds)
    yield Stage("sizes", [*next(long_fits, []), *shuffles[first:second], *size_units(job, study)])
    own = [*model_units(job, study), *shuffles[second:], *gain_units(study)]
    yield Stage("models", [*next(long_fits, []), *own])
    for number, units in enumerate(long_fits, 1):
        yield Stage(f"all features {number}", units)
    if units := validation_units(job, study):
        yield Stage("validation", units)
