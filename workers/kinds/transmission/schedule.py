"""Which units share a stage.

A stage lasts as long as its longest unit. So all the long work that waits for nothing shares the
first: the search, the shuffles, and the fits that need no search. The later stages are short.
"""

from collections.abc import Iterator

from ...kind import Stage, Unit
from .cross_validation import cross_validation_units
from .gains import gain_units
from .modelling import model_stages, unranked_units
from .plan import search_memory
from .search import growth_stages, merge_units, search_units
from .shuffles import shuffle_units
from .sifting import peeling_steps, sift_subsets
from .study import TransmissionJob, TransmissionStudy
from .subset_tables import subset_tables
from .validation import validation_units


def job_stages(job: TransmissionJob, study: TransmissionStudy) -> Iterator[Stage]:
    has_model_stages = len(study.held_out) > 0 and not study.cv_repeats
    fits = unranked_units(job, study) if has_model_stages else cross_validation_units(study)
    peeling = peeling_steps(job, study)
    shuffle_parts, shuffles = shuffle_units(job, study)
    merges, searches = merge_units(job, study), next(peeling, []) + search_units(study)
    # Shuffles that are searched in parts are finished in a later stage.
    first, later = (shuffle_parts, shuffles) if shuffle_parts else (shuffles, [])

    yield Stage("search", [*fits, *first, *searches])
    if merges:
        yield Stage("merge", [*next(peeling, []), *merges])
    for stage in growth_stages(job, study):
        yield Stage(stage.name, [*next(peeling, []), *stage.units])
    for number, units in enumerate(peeling, 1):
        yield Stage(f"peel {number}", units)

    sift = Unit(sift_subsets, memory=search_memory(study.data))
    yield Stage("sift", [sift, *later])
    if has_model_stages:
        tables = Unit(subset_tables, memory=search_memory(study.data))
        yield from model_stages(job, study, gain_units(study), [tables])
    elif len(study.held_out):
        yield Stage("confirm", gain_units(study))
    if len(study.held_out) and (units := validation_units(job, study)):
        yield Stage("validation", units)
