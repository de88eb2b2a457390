"""A retention model on a newer file."""

from dataclasses import dataclass

import numpy as np

from ....shared.errors import UserError
from ....shared.questions import as_pattern
from ....shared.specs.predict import PredictSpec
from ....shared.table import Table
from ...kind import JobContext, Prepared, Results
from ...models.retention.forecaster import CurrentStaff, RetentionForecaster
from ...models.retention.outlook import Outlook
from ...models.saved import DriftCause
from ...people.carried import carried_columns
from ...report import Report
from ...report.wording import listed
from .review import review

_FOR_TRANSMISSION = ["cut", "lower_is_better", "max_missing", "percentile_among", "rescale"]


@dataclass(frozen=True)
class NewerFile:
    staff: CurrentStaff
    carried: dict[str, list[str]]
    marks: (
        np.ndarray | None
    )  # by row, whether `event` marks it, if the file and the model tell kinds


def prepare(job: JobContext[PredictSpec], model: RetentionForecaster, table: Table) -> Prepared:
    for name in _FOR_TRANSMISSION:
        if getattr(job.spec, name) not in (None, []):
            raise UserError(f"--{name.replace('_', '-')} is for transmission models; leave it out")
    staff = model.read(table, job.spec.as_of, job.spec)
    work = f"Forecast {len(staff.served):,} people."
    notes = staff.histories.notes
    if absent := [name for name in model.carry if name not in table]:
        notes.append(f"The file lacks {listed(absent)}, which the model's job carried through.")
    carry = [*(as_pattern(name) for name in model.carry if name in table), *job.spec.carry]
    carried = carried_columns(table, carry, staff.histories.spells.row)
    marks, event = None, job.spec.event or model.layout.event
    if model.hazards.is_last_unmarked and event and event == staff.histories.layout.event:
        marks = table.flags(event, must_occur=False).yes
    return Prepared(NewerFile(staff, carried, marks), work, table.describe([]), notes=notes)


def finish(job: JobContext[PredictSpec], model: RetentionForecaster) -> Results:
    newer = job.prepared_as(NewerFile)
    staff = newer.staff
    histories, forecast = staff.histories, model.forecast(staff, job.advance)
    outlook = Outlook.of(
        model, histories, histories.spells, forecast, staff.by, newer.carried, job.rng("headcount")
    )
    drifts = model.drift(staff)
    shifted = {each.column: each.size for each in drifts if each.cause is DriftCause.SHIFTED}
    unseen = {each.column: each.size for each in drifts if each.cause is DriftCause.NEW_LABELS}
    looking_back = review(model, staff, outlook, newer.marks)
    answer, trust = [*outlook.answer(), *looking_back.answer], [*looking_back.trust]
    if model.issued:
        answer += model.issued.record
    if changed := [each.column for each in drifts if each.cause is not DriftCause.NEW_LABELS]:
        answer.append(
            f"This file has drifted from the model's data in {listed(dict.fromkeys(changed))}. "
            "Check that those columns mean what they did, and train again if the people have "
            "changed."
        )
    else:
        trust.append("These people are much like the staff in the model's own data.")
    if model.concordance is not None and not model.issued:
        trust.append(
            f"Of two people whom it had not seen, the model told who would leave first "
            f"{model.concordance:.0%} of the time; a coin gets 50%."
        )
    if unseen:
        counts = listed([f"{name} ({count:,})" for name, count in unseen.items()])
        trust.append(
            f"In some columns, this many people have a value that the model saw rarely or never: "
            f"{counts}."
        )
    sections = [*looking_back.sections, outlook.section()]
    report = Report("Retention forecast", answer, [*trust, *histories.notes], sections)
    figures = outlook.figures | looking_back.figures | {"drift": shifted, "unseen": unseen}
    return Results(outlook.tables | looking_back.tables, report, figures)
