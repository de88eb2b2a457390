"""The transmission job: search, permute, grow, sift, model, report."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from ....shared.specs.transmission import TransmissionSpec
from ...kind import FitResults, Results, Stage
from ...models.files import write_model
from ...models.selection.coding import Answers
from ...models.selection.elastic_net import warm_up_descent
from ...models.selection.model import SelectionModel
from ...models.selection.norms import Norms
from .kernel import WARM_UPS
from .model_report import quality
from .preparation import prepare
from .report import write_report
from .results import Gathered, gather, gather_selection
from .schedule import job_stages
from .scores import score_name
from .study import TransmissionJob, TransmissionStudy
from .subset_tables import ALPHA
from .validation import validation_tables

__all__ = ["finish", "fit_results", "prepare", "stages", "warm_ups"]


def warm_ups(spec: TransmissionSpec) -> list[Callable[[], object]]:
    # `prepare` itself starts on the search's, from the first.
    return [warm_up_descent, *WARM_UPS] if spec.holdout else [*WARM_UPS]


def stages(job: TransmissionJob) -> Iterator[Stage]:
    return job_stages(job, job.prepared_as(TransmissionStudy))


def finish(job: TransmissionJob) -> Results:
    study = job.prepared_as(TransmissionStudy)
    gathered = gather(job, study)
    if gathered.models:
        gathered.tables.update(validation_tables(job, study))
    report = write_report(job, study, gathered)
    model = _saved_model(study, job.spec, gathered)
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
    if gathered.saved:
        figures["model"] = gathered.saved.family
        figures["cv_repeats"] = study.cv_repeats
        figures["score"] = score_name(study.target.form)
        figures["holdout_score"] = gathered.models[0].score.value
    return figures


def fit_results(job: TransmissionJob) -> FitResults:
    return FitResults(gather_selection(job, job.prepared_as(TransmissionStudy)).tables, {}, None)


def _saved_model(
    study: TransmissionStudy, spec: TransmissionSpec, gathered: Gathered
) -> bytes | None:
    fitted, unseen, everyone = gathered.saved, gathered.unseen, study.everyone
    if fitted is None or unseen is None:
        return None
    features = fitted.design.features
    model = replace(fitted.model, encoder=fitted.model.encoder.among(features))
    answers = Answers(everyone.codes[:, features], everyone.values[:, features])
    # Trees and networks spread the people whom they learnt from more widely than they do others.
    usual = model.predict(answers) if fitted.family == "key" else unseen.predicted
    codings = [study.codings[feature] for feature in features]
    kinds = {coding.name: study.record["kinds"][coding.name] for coding in codings}
    saved = SelectionModel(
        target=study.target,
        codings=codings,
        model=model,
        record={**study.record, "kinds": kinds, "ids": []},
        id=study.id,
        event=spec.event,
        by=list(study.by),
        protected=study.protected_columns or list(study.protected),
        selection_ratio=spec.selection_ratio,
        quality=quality(study, gathered.models[0].score),
        norms=Norms.of(model, answers, usual),
    )
    return write_model(saved)
