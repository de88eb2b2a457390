"""A retention model on a newer file."""

from ....shared.errors import UserError
from ....shared.specs.predict import PredictSpec
from ....shared.table import Table
from ...kind import JobContext, Prepared, Results
from ...models.retention.forecaster import CurrentStaff, RetentionForecaster
from ...models.retention.outlook import Outlook
from ...models.saved import DriftCause
from ...report import Report
from ...report.wording import listed

_FOR_TRANSMISSION = ["cut", "lower_is_better", "max_missing", "percentile_among"]


def prepare(job: JobContext[PredictSpec], model: RetentionForecaster, table: Table) -> Prepared:
    for name in _FOR_TRANSMISSION:
        if getattr(job.spec, name) is not None:
            raise UserError(f"--{name.replace('_', '-')} is for transmission models; leave it out")
    staff = model.read(table, job.spec.as_of, job.spec)
    work = f"Forecast {len(staff.served):,} people."
    return Prepared(staff, work, table.describe([]), notes=staff.histories.notes)


def finish(job: JobContext[PredictSpec], model: RetentionForecaster) -> Results:
    staff = job.prepared_as(CurrentStaff)
    histories, forecast = staff.histories, model.forecast(staff, job.advance)
    outlook = Outlook.of(
        histories,
        histories.spells,
        forecast,
        staff.by,
        model.causes,
        model.error,
        job.rng("headcount"),
    )
    drifts = model.drift(staff)
    shifted = {each.column: each.size for each in drifts if each.cause is DriftCause.SHIFTED}
    unseen = {each.column: each.size for each in drifts if each.cause is DriftCause.NEW_LABELS}
    answer, trust = outlook.answer(), []
    if changed := [each.column for each in drifts if each.cause is not DriftCause.NEW_LABELS]:
        answer.append(
            f"This file has drifted from the model's data in {listed(dict.fromkeys(changed))}. "
            "Check that those columns mean what they did, and train again if the people have "
            "changed."
        )
    else:
        trust.append("No column has drifted from the people who were current in the model's data.")
    if model.concordance is not None:
        trust.append(
            f"The model's concordance on its own held-out people was {model.concordance:.3f}; "
            "its own report has the evidence."
        )
    if unseen:
        counts = listed([f"{name} ({count:,})" for name, count in unseen.items()])
        trust.append(f"Some people have labels that the model saw rarely or never: {counts}.")
    report = Report("Retention forecast", answer, [*trust, *histories.notes], [outlook.section()])
    return Results(outlook.tables, report, {**outlook.figures, "drift": shifted, "unseen": unseen})
