"""Which units share a stage.

A stage lasts as long as its longest unit. So the fits that need no search go beside the search, and
the shuffles, which nothing but the report waits for, keep idle workers busy in the later stages.
"""

from collections.abc import Iterator

from ...kind import Stage, Unit
from .cross_validation import cross_validation_units
from .gains import gain_units
from .modelling import fold_units, model_units, trial_units, unranked_units
from .plan import search_memory
from .search import growth_stages, merge_units, search_units
from .shuffles import shuffle_units
from .sifting import peeling_steps, sift_subsets
from .study import TransmissionJob, TransmissionStudy
from .validation import validation_units

_SHUFFLES_DONE = (0.37, 0.59)  # their shares by the end of sifting, and of trying the candidates


def job_stages(job: TransmissionJob, study: TransmissionStudy) -> Iterator[Stage]:
    has_model_stages = len(study.held_out) > 0 and not study.cv_repeats
    fits = unranked_units(job, study) if has_model_stages else cross_validation_units(study)
    peeling = peeling_steps(job, study)
    shuffle_parts, shuffles = shuffle_units(job, study)
    first, second = (round(len(shuffles) * share) for share in _SHUFFLES_DONE)
    if not has_model_stages:
        first = len(shuffles)

    merges, searches = merge_units(study), search_units(study) + next(peeling, [])
    # The fits go beside the first stage that has long work of its own.
    starts_early = bool(shuffle_parts) or (bool(merges) and not shuffles)
    early, late = (fits, []) if starts_early else ([], fits)
    yield Stage("search", [*early, *shuffle_parts, *searches])
    if merges:
        yield Stage("merge", [*next(peeling, []), *merges])
    for stage in growth_stages(job, study):
        yield Stage(stage.name, [*next(peeling, []), *stage.units])
    for number, units in enumerate(peeling, 1):
        yield Stage(f"peel {number}", units)

    sift = Unit(sift_subsets, memory=search_memory(study.data))
    yield Stage("sift", [*late, sift, *shuffles[:first]])
    if has_model_stages:
        yield Stage("folds", [*gain_units(study), *fold_units(job, study)])
        yield Stage("candidates", [*trial_units(job, study), *shuffles[first:second]])
        yield Stage("models", [*model_units(job, study), *shuffles[second:]])
    elif len(study.held_out):
        yield Stage("confirm", gain_units(study))
    if len(study.held_out) and (units := validation_units(job, study)):
        yield Stage("validation", units)
