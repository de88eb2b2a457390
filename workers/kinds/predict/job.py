"""Applies a saved model to a new file: the model reads and predicts, and this reports."""

from collections.abc import Iterator
from typing import Any

from ....shared.questions import as_pattern
from ....shared.specs.predict import PredictSpec
from ...kind import JobContext, Prepared, Results, Stage
from ...models.files import read_model
from . import retention, selection

PredictJob = JobContext[PredictSpec]
_BY_KIND: dict[str, Any] = {"survival": retention, "transmission": selection}


def prepare(job: PredictJob) -> Prepared:
    model = read_model(job.input("model").read_bytes())
    # What is carried is read as text, so that it keeps its spelling.
    carry = [*map(as_pattern, getattr(model, "carry", [])), *job.spec.carry]
    options = job.spec.model_copy(update={"carry": carry})
    table = model.read_table(job.input(), options, job.spec.data.name)
    return _BY_KIND[model.kind].prepare(job, model, table)


def stages(job: PredictJob) -> Iterator[Stage]:
    yield from ()


def finish(job: PredictJob) -> Results:
    model = read_model(job.input("model").read_bytes())
    return _BY_KIND[model.kind].finish(job, model)
