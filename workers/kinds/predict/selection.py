"""A selection model on a file of applicants."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ....shared.errors import UserError
from ....shared.specs.base import TableSpec
from ....shared.specs.predict import PredictSpec
from ....shared.specs.survival import RecordOptions
from ....shared.table import Groups, Table
from ...kind import Grid, JobContext, Prepared, Results, Section
from ...models.saved import Drift, DriftCause
from ...models.selection.audit import THE_RULE, ImpactAudit
from ...models.selection.key import FittedKey
from ...models.selection.model import (
    UNFAMILIAR,
    CodedOutcome,
    ScoredRows,
    SelectionModel,
    prediction_columns,
)
from ...people.carried import carried_columns
from ...people.groups import SMALLEST_GROUP, head_counts, merge_small, taken
from ...people.impact import ImpactVerdict, first_rows, use_of_protected
from ...people.label_order import in_reading_order
from ...report import Report
from ...report.wording import counted, formatted, listed
from .decisions import Decisions, check_options, have_no_answers, without_codes
from .rescaling import at_nearest_points, on_study_scales

_FOR_SURVIVAL = [
    *(name for name in RecordOptions.model_fields if name not in TableSpec.model_fields),
    "repeats",
    "without",
]


@dataclass(frozen=True)
class FileToScore:
    cases: ScoredRows
    is_scored: np.ndarray
    conversions: list[str]  # of scales, in words


def prepare(job: JobContext[PredictSpec], model: SelectionModel, table: Table) -> Prepared:
    if given := [name for name in _FOR_SURVIVAL if getattr(job.spec, name)]:
        raise UserError(f"--{given[0].replace('_', '-')} is for survival models; leave it out")
    check_options(job.spec, model.target)
    converted, conversions = on_study_scales(job.spec, model.codings, table)
    cases = model.read(converted, job.spec.as_of)
    if conversions:
        cases = at_nearest_points(model.codings, cases, table, converted)
    cases = without_codes(job.spec, model, converted, cases)
    is_scored = ~have_no_answers(model, table, cases) | (job.spec.max_missing == 1)
    cases = replace(cases, carried=carried_columns(table, job.spec.carry, cases.rows))
    rows, features = int(is_scored.sum()), len(model.codings)
    work = f"{counted(rows, 'row')} to score from {counted(features, 'feature')}."
    shown = [coding.name for coding in model.codings] if cases.people is None else []
    applicants = FileToScore(cases, is_scored, conversions)
    return Prepared(applicants, work, table.describe(shown), notes=cases.notes)


def finish(job: JobContext[PredictSpec], model: SelectionModel) -> Results:
    applicants = job.prepared_as(FileToScore)
    cases, is_scored = applicants.cases, applicants.is_scored
    if (lower := job.spec.lower_is_better) is not None:
        directed = replace(model.target, lower_is_better=lower, is_direction_given=True)
        model = replace(model, target=directed)
    predicted, target = model.predict(cases), model.target
    ids = cases.rows if cases.ids is None else cases.ids
    predictions = pd.DataFrame(prediction_columns(target, predicted)).loc[is_scored]
    forecast = pd.DataFrame({"id": ids, "row": cases.rows}).join(predictions)
    explained = model.explain(cases)
    decisions = Decisions(job.spec, model, is_scored)
    added = decisions.columns(cases, predicted)
    if isinstance(model.model, FittedKey) and target.form != "labels":
        added["points"] = model.model.totals(cases)[:, 0]
    added["reasons"] = explained.reasons(raising=True)
    added["reasons_against"] = explained.reasons(raising=False)
    for name in {"percentile", "points", "reasons", "reasons_against"}.intersection(added):
        added[name] = added[name].where(is_scored)
    for name, labels in (cases.by_labels | cases.carried).items():
        forecast[f"by_{name}" if name in (*forecast, *added) else name] = labels
    forecast = forecast.join(added)
    tables, sections = {"forecast": forecast}, []
    answer = [f"Scored {counted(len(predictions), 'row')} for {target.name}."]
    scored = np.flatnonzero(is_scored)
    people = None if cases.people is None else cases.people[scored]
    count = len(scored if people is None else np.unique(people))
    is_a_group = count >= SMALLEST_GROUP  # any summary of fewer would give their own predictions
    if is_a_group:
        answer.append(_spread(predictions, target))
    answer += decisions.answer(added, is_a_group=is_a_group)
    answer += use_of_protected(model.protected_features)
    if is_a_group and cases.by and target.form != "labels":
        formats = {"mean prediction": ".1%"} if target.form == "yes/no" else {}
        means = _by(taken(cases.by, scored), people, predictions)
        sections.append(Section("By group", [Grid(means, formats=formats)]))
    if is_a_group and cases.protected:
        audit = ImpactAudit(target, model.selection_ratio, job.spec.cut)
        if audit.cut is None:
            impact = audit.table(taken(cases.protected, scored), predicted[scored], people)
        else:
            impact = _impact_of_passes(audit, cases, added.loc[:, "passes"])
        if len(impact):
            tables["impact"] = impact
            answer += audit.sentences(impact)
            if (impact["verdict"] == ImpactVerdict.FAILS).any():
                answer.append(THE_RULE)
            sections.append(audit.section(impact, model.protected_features))
        if audit.cut is not None and added["withheld"].to_numpy().any():
            answer.append("Adverse impact is among those who pass or fail, without the withheld.")
    trust = [f"{model.quality} That holds for people like them.", *decisions.trust()]
    trust += [*applicants.conversions, *_doubts(model.drift(cases))]
    report = Report(f"Predictions of {target.name}", answer, trust, sections)
    return Results(tables, report, {"rows_scored": len(scored)})


def _impact_of_passes(audit: ImpactAudit, cases: ScoredRows, passes: pd.Series) -> pd.DataFrame:
    """Each person counts by their first row that has a pass or a fail."""
    decided = np.flatnonzero(passes.notna())
    once = decided[first_rows(None if cases.people is None else cases.people[decided], decided)]
    if len(once) < SMALLEST_GROUP:
        return pd.DataFrame()
    return audit.table_of_passes(taken(cases.protected, once), passes.iloc[once].to_numpy(bool))


def _doubts(drifts: list[Drift]) -> Iterator[str]:
    """One sentence for each cause, starting with the columns that it touches most."""
    for cause, what in UNFAMILIAR.items():
        reading = "the nearest that it knows" if cause is DriftCause.OUT_OF_RANGE else "average"
        own = sorted((each for each in drifts if each.cause is cause), key=lambda each: -each.size)
        rows = {each.column: counted(int(each.size), "row") for each in own}
        if len(own) == 1:
            yield f"In {rows[own[0].column]}, {own[0].column} has {what}, read as {reading}."
        elif own:
            columns = listed(f"{name} ({count})" for name, count in rows.items())
            yield f"In some rows, {len(own):,} columns have {what}, read as {reading}: {columns}."


def _spread(forecast: pd.DataFrame, target: CodedOutcome) -> str:
    predictions = forecast["prediction"]
    if target.form == "labels":
        shares = predictions.value_counts(normalize=True).items()
        return f"Likeliest labels: {listed(f'{k} for {v:.0%}' for k, v in shares)}."
    form = ".0%" if target.form == "yes/no" else ",.4g"
    low, high, mean = (
        formatted(v, form) for v in (*predictions.quantile([0.1, 0.9]), predictions.mean())
    )
    return f"Predictions average {mean}; four in five lie between {low} and {high}."


def _by(by: dict[str, Groups], people: np.ndarray | None, forecast: pd.DataFrame) -> pd.DataFrame:
    frames = []
    for name, groups in by.items():
        groups = merge_small(groups, people)
        n = head_counts(groups.codes, len(groups.labels), people)
        totals = np.bincount(groups.codes, forecast["prediction"].to_numpy())
        mean = totals / np.bincount(groups.codes)
        columns = {"by": name, "group": groups.labels, "people": n, "mean prediction": mean}
        frames.append(pd.DataFrame(columns))
    return in_reading_order(pd.concat(frames, ignore_index=True), "group", "by")
