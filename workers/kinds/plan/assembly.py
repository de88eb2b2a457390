"""From the simulated futures to the job's tables and headline figures."""

import numpy as np
import pandas as pd

from ....shared.specs.plan import BASE
from ...kind import Results
from .backtest import backtest
from .findings import PlanFindings
from .leavers import compare_leavers
from .preparation import PlanJob, PlanStudy
from .report import write_report
from .states import list_states
from .tables import by_group_and_step, difference_columns, moves_table, needed_columns, plan_columns
from .units import FINAL, futures_of, learn_habits, solve


def assemble(job: PlanJob) -> Results:
    study, spec, habits = job.prepared_as(PlanStudy), job.spec, job.result_of(learn_habits)
    sizes, base = study.roster.sizes, futures_of(job, BASE)
    asked = {"fte": spec.fte, "payroll": spec.pay, "replacement_cost": spec.replacement_cost}
    amounts = [name for name, given in asked.items() if given is not None]
    parts: dict[str, list[pd.DataFrame]] = {"plan": [], "needed": [], "scenarios": []}

    def add(table: str, scenario: str, columns: dict[str, np.ndarray]) -> None:
        frame = by_group_and_step(study.labels, columns)
        frame.insert(0, "scenario", scenario)
        frame.insert(3, "date", np.array(study.dates, object)[frame["horizon"] - 1])
        parts[table].append(frame)

    for scenario in study.scenarios:
        name = scenario.name
        futures = base if name == BASE else futures_of(job, name)
        add("plan", name, plan_columns(futures, sizes, amounts))
        if scenario.policy.has_target:
            needed = job.result_of(solve, scenario=name, trial=FINAL - 1)
            more = needed.to_be_sure - needed.hires
            add("needed", name, needed_columns(futures, scenario.policy.target, sizes, more))
        if name != BASE:
            columns = difference_columns(futures, base)
            columns["is_association"] = np.full(columns["closing"].shape, bool(scenario.changes))
            add("scenarios", name, columns)

    states = job.result_of(list_states)
    tables = {name: pd.concat(each, ignore_index=True) for name, each in parts.items() if each}
    tables |= {"moves": moves_table(habits.moving, study.labels), "states": states.table(study)}
    if past := list(job.results_of(backtest)):
        tables["backtest"] = pd.concat([each.table for each in past], ignore_index=True)
    tried = pd.DataFrame([each.leavers for each in past if each.leavers])
    last = tables["plan"].iloc[study.horizons - 1]
    figures = {
        **study.histories.facts,
        "shape": study.histories.layout.shape,
        "step": study.histories.step,
        "horizons": study.horizons,
        "futures": spec.futures,
        "current": int(sizes.sum()),
        "closing": float(last["closing"]),
        "closing_low": int(last["low"]),
        "closing_high": int(last["high"]),
        "has_moves": habits.moving is not None,
        "scenarios": [each.name for each in study.scenarios],
        "features": study.encoder.columns,
    }
    leavers = job.result_of(compare_leavers)
    report = write_report(PlanFindings(spec, study, habits, tables, states.note, leavers, tried))
    return Results(tables, report, figures)
