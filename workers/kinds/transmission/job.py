"""The transmission job: search, permute, grow, sift, model, report."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ....shared.specs.transmission import TransmissionSpec
from ...kind import FitResults, Results, Stage
from ...models.files import write_model
from ...models.selection.model import SelectionModel
from .preparation import prepare
from .report import write_report
from .results import ALPHA, Gathered, Scored, gather
from .schedule import job_stages
from .scores import interval, score_name
from .study import TransmissionJob, TransmissionStudy
from .validation import validation_tables

__all__ = ["finish", "fit_results", "prepare", "stages"]


def stages(job: TransmissionJob) -> Iterator[Stage]:
    return job_stages(job, job.prepared_as(TransmissionStudy))


def finish(job: TransmissionJob) -> Results:
    study = job.prepared_as(TransmissionStudy)
    gathered = gather(job, study)
    if gathered.models:
        gathered.tables.update(validation_tables(job, study))
    report = write_report(job, study, gathered)
    model = _saved_model(study, job.spec, gathered.models[0]) if gathered.models else None
    return Results(gathered.tables, report, _figures(study, gathered), model)


def _figures(study: TransmissionStudy, gathered: Gathered) -> dict[str, Any]:
    findings, features = gathered.tables["findings"], gathered.tables["features"]
    figures = {
        "target": study.target.name,
        "classes": study.target.classes,
        "rows_searched": len(study.searched),
        "rows_held_out": len(study.held_out),
        **vars(study.plan),
        "surviving_subsets": int((gathered.tables["subsets"]["p_familywise"] <= ALPHA).sum()),
        "findings": findings.loc[findings["supported"], "features"].tolist(),
        "selected": features.loc[features["selected"], "feature"].tolist(),
    }
    if gathered.models:
        figures["score"] = score_name(study.target.form)
        figures["holdout_score"] = gathered.models[0].score.value
    return figures


def fit_results(job: TransmissionJob) -> FitResults:
    return FitResults(gather(job, job.prepared_as(TransmissionStudy)).tables, {}, None)


def _saved_model(study: TransmissionStudy, spec: TransmissionSpec, scored: Scored) -> bytes:
    features, model = scored.fitted.design.features, scored.fitted.model
    codings = [study.codings[feature] for feature in features]
    kinds = {coding.name: study.record["kinds"][coding.name] for coding in codings}
    saved = SelectionModel(
        target=study.target,
        codings=codings,
        model=replace(model, encoder=model.encoder.among(features)),
        record={**study.record, "kinds": kinds, "ids": []},
        id=study.id,
        event=spec.event,
        by=list(study.by),
        protected=study.protected_columns or list(study.protected),
        selection_ratio=spec.selection_ratio,
        quality=f"On {study.held_out.head_count:,} people held out from its training, the model's "
        f"{score_name(study.target.form)} was {interval(scored.score)}.",
    )
    return write_model(saved)
