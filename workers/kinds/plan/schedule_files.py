"""Each table of hires or targets is read by its own evidence, and its own `per_file` options."""

from ....shared.errors import UserError
from ....shared.specs.plan import PlanSpec
from ....shared.specs.reading import ReadOptions
from ....shared.table import read_table
from ....shared.table.per_file import PerFile, asking_about
from ...kind import JobContext
from .policy import ScheduleOf
from .schedules import PlanFrame, read_schedule


def for_records(spec: PlanSpec) -> PlanSpec:
    """Without the `per_file` entries that are for the plan's own tables alone."""
    tables = [path.name for path in spec.tables]
    records = [path.name for path in [spec.data, *spec.join]]
    kept = [each for each in spec.per_file if _is_for(each, records) or not _is_for(each, tables)]
    return spec.model_copy(update={"per_file": kept})


def read_schedules(job: JobContext[PlanSpec], frame: PlanFrame) -> ScheduleOf:
    spec, schedules = job.spec, {}
    for each in [spec, *spec.scenarios.values()]:
        for option, path in (("hires", each.hires), ("target", each.target)):
            if path not in spec.tables:
                continue
            own = [entry for entry in spec.per_file if _is_for(entry, [path.name])]
            # Here a row of totals has a meaning, which `read_schedule` gives it.
            options = {"today": spec.today, "per_file": own, "total_rows": "keep"}
            with asking_about(path.name):
                table = read_table(
                    job.input(spec.tables[path]),
                    ReadOptions.model_validate(options),
                    label=path.name,
                )
                schedules[option, path] = read_schedule(table, option, frame)
    return schedules


def _is_for(entry: str, files: list[str]) -> bool:
    per_file = PerFile(ReadOptions.model_validate({"per_file": [entry]}))
    try:
        per_file.check_names(files)
    except UserError:
        return False
    return True
