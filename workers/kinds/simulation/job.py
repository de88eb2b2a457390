"""The simulation as a job: a unit is a run of replications of one validity and sample size."""

from collections.abc import Iterator
from functools import partial

from ....shared.specs.simulation import SimulationSpec
from ...kind import JobContext, Prepared, Results, Stage, Unit
from . import study
from .design import Design
from .measures import Summary, summarise
from .sampling import ApplicantFile, Generated
from .trial import Trial
from .warm_ups import warm_ups

__all__ = ["finish", "prepare", "stages", "warm_ups"]


def prepare(job: JobContext[SimulationSpec]) -> Prepared:
    if job.spec.correlations is not None:
        from .battery_intake import read_battery

        return read_battery(job)
    if job.spec.data is None:
        return Prepared(None, Design(job.spec, job.spec.base_rates).describe())
    from .intake import read_applicants

    return read_applicants(job.input(), job.spec)


def stages(job: JobContext[SimulationSpec]) -> Iterator[Stage]:
    if job.spec.correlations is not None:
        yield Stage("replicate", study.units(job))
        return
    design = _design(job)
    units = [Unit(replicate, each, memory=design.memory(each["size"])) for each in design.units()]
    yield Stage("replicate", units)


def replicate(
    job: JobContext[SimulationSpec], validity: int, size: int, start: int, stop: int
) -> Summary:
    spec, design = job.spec, _design(job)
    if design.is_generated:
        level = spec.validities[validity]
        population = Generated(spec.forms, level, spec.base_rates, is_exact=spec.exact_validity)
        streams = partial(job.rng, level, size)
    else:
        population, streams = job.prepared_as(ApplicantFile).applicants, partial(job.rng, size)
    trial = Trial(design, population, size, streams, job.advance)
    return summarise(design, trial, size, range(start, stop))


def finish(job: JobContext[SimulationSpec]) -> Results:
    if job.spec.correlations is not None:
        from .study_report import study_results

        return study_results(job)
    from .conclusions import Conclusions
    from .estimates import Estimates
    from .report import make_report
    from .tables import make_tables

    estimates = Estimates(_design(job), job.results_of(replicate))
    own = None if job.spec.data is None else job.prepared_as(ApplicantFile)
    tables = make_tables(estimates, own.groups if own else [])
    conclusions = Conclusions(estimates, tables, own)
    return Results(tables, make_report(conclusions), conclusions.figures())


def _design(job: JobContext[SimulationSpec]) -> Design:
    if job.spec.data is None:
        return Design(job.spec, job.spec.base_rates)
    own = job.prepared_as(ApplicantFile)
    return Design(job.spec, own.base_rates, len(own.applicants.predictors), len(own.groups))
