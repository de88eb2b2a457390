"""The transmission job without its rival models and its report."""

from pathlib import Path
from typing import Any

from ...shared.specs.transmission import TransmissionSpec
from ..transmission import job as transmission
from ..transmission.modelling import fit_all, fit_rivals
from ..transmission.results import gather
from ..transmission.study import Study
from .memory import MemoryJob, run_stages, single_threaded


@single_threaded()
def fit(spec: TransmissionSpec, data: Path, *, threads: int) -> dict[str, Any]:
    job = MemoryJob(spec, {}, data)
    run_stages(transmission, job, threads=threads, skip={fit_all: [], fit_rivals: []})
    return {**job.preparation, "tables": gather(job, Study.of(job)).tables}
