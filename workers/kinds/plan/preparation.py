"""From the records and the options to a study: survival's, with the groups and the scenarios."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from ....shared.errors import UserError
from ....shared.specs.plan import BASE, HiringOptions, PlanSpec, ScenarioOptions
from ....shared.table import Table
from ...histories import histories_of, read_export
from ...histories.calendar import count_of, day_label, day_of, days_back
from ...histories.joins import with_joins
from ...histories.periods_ahead import dates_ahead, steps_a_year
from ...kind import JobContext, Prepared
from ...models.retention.encoding import own_values
from ...models.retention.fitting.preparation import study_of
from ...models.retention.fitting.study import SurvivalStudy
from ...people.groups import SMALLEST_GROUP
from ...report.wording import counted
from .changes import Change, changed_values, parse_change, parse_conditions
from .grouping import grouping_notes, plan_groups, recorded_groups, with_new_groups
from .pay_paths import PayPaths, fit_pay_paths
from .policy import Policy, read_policy, scenario_options
from .roster import Donors, Roster
from .schedule_files import for_records, read_schedules
from .schedules import PlanFrame
from .wages import Wages, read_wages

PlanJob = JobContext[PlanSpec]
_MOST_CELLS = 30_000_000  # futures x horizons x groups


@dataclass(frozen=True)
class Scenario:
    name: str
    policy: Policy
    changes: list[Change]  # to modelled columns
    described: list[str]  # each change as the user wrote it, with the people it reaches
    # For today's people, and then the donors.
    fte: np.ndarray
    pay: np.ndarray

    @property
    def rated_as(self) -> str:
        """The scenario whose rates of leaving and moving this one has."""
        return self.name if self.changes else BASE


@dataclass(frozen=True)
class PlanStudy(SurvivalStudy):
    labels: list[str]  # of the groups
    group: np.ndarray  # of each row of the spells
    models_its_groups: bool  # not if any column that makes them is left out, or protected
    dates: list[str]  # of the horizons
    donors: Donors
    pay_paths: PayPaths | None
    pay_assumed: str  # blank where the plan gives no pay
    scenarios: list[Scenario]  # the base first

    @cached_property
    def roster(self) -> Roster:
        histories = self.histories
        return Roster(
            self.spells, self.group, len(self.labels), histories.now, histories.layout.shape
        )

    @cached_property
    def dates_back(self) -> list[str]:
        """Today's, and then each earlier step's; blank where the records have none."""
        histories = self.histories
        if histories.layout.shape != "dates":
            return histories.calendar[::-1] or ["today"]
        since, now = (day_of(histories.facts[key], "as-of") for key in ("observed_from", "as_of"))
        return [day_label(day) for day in days_back(now, since, histories.step)[::-1]]

    @property
    def a_year(self) -> float:
        """In steps. One that is no known length of time counts as a year."""
        return steps_a_year(self.histories.step) or 1.0

    def scenario(self, name: str) -> Scenario:
        return next(each for each in self.scenarios if each.name == name)


def prepare_plan(job: PlanJob) -> Prepared:
    spec = job.spec
    table = read_export(job.input(), for_records(spec), test_column=spec.test_column)
    job.advance()
    table, histories = with_joins(table, histories_of(table, spec, test_column=spec.test_column))
    names = table.resolve(spec.group_columns)
    for name in filter(None, [spec.fte, spec.pay]):
        table[name]  # refuses a slip before the slow work
    prepared = study_of(table, histories, spec.model_copy(update={"by": []}), job.rng)
    study = prepared.data
    if not isinstance(study, SurvivalStudy):
        raise UserError(
            f"no plan can be made, since {study.for_report.shortfall}; muster run survival "
            "still says what happened"
        )
    histories, steps, notes = study.histories, study.horizons, study.histories.notes
    if not study.spells.current.any():
        raise UserError("nobody in the file is still there; give an earlier --as-of")
    is_undated = histories.layout.shape == "durations"
    dates = [""] * steps if is_undated else dates_ahead(histories, steps)
    recorded = with_new_groups(recorded_groups(table, names, histories), spec.new_group)
    as_of = histories.facts.get("as_of", "")
    frame = PlanFrame(names, recorded.labels, spec.period, as_of, dates, histories.dated)
    schedules = read_schedules(job, frame)
    notes += frame.notes if schedules else []
    reopened = {code for each in schedules.values() for code in each.group[each.count > 0].tolist()}
    groups = plan_groups(recorded, {code for code in reopened if code >= 0}, names)
    notes += grouping_notes(recorded, groups)
    if (cells := spec.futures * steps * len(groups)) > _MOST_CELLS:
        raise UserError(
            f"futures × horizons × groups is {cells:,}, and the limit is {_MOST_CELLS:,}; give "
            f"--futures {_MOST_CELLS // (steps * len(groups))} or fewer"
        )

    group = groups.of_recorded[recorded.codes]
    codes = groups.of_recorded.tolist()
    like = {codes[new]: codes[old] for new, old in recorded.resembles.items()}
    roster = Roster(study.spells, group, len(groups), histories.now, histories.layout.shape, like)
    if spec.pay and len(roster.current) < SMALLEST_GROUP:
        raise UserError(
            f"with under {SMALLEST_GROUP} people, payroll would show their own pay; leave out --pay"
        )
    a_year = steps_a_year(histories.step) or 1.0
    donors = roster.donors(a_year, job.rng("donors"))
    wages = read_wages(table, spec, histories, roster)
    pay_paths = None
    if spec.pay:
        is_frozen = spec.pay_progression == "none"
        pay_paths = fit_pay_paths(roster, donors, wages.full_time_pay, a_year, is_frozen=is_frozen)
    editor = _Editor(table, spec, study, wages, np.append(roster.current, donors.rows), names)

    def policy_of(options: HiringOptions) -> Policy:
        return read_policy(options, schedules, recorded, groups, histories, steps)

    scenarios = [
        editor.scenario(name, options, policy_of(scenario_options(spec, options)))
        for name, options in _scenarios(spec, policy_of).items()
    ]
    plan = PlanStudy(
        **{field.name: getattr(study, field.name) for field in fields(study)},
        labels=groups.labels,
        group=group,
        models_its_groups=set(names) <= set(study.encoder.columns),
        dates=dates,
        donors=donors,
        pay_paths=pay_paths,
        pay_assumed=wages.assumed,
        scenarios=scenarios,
    )
    work = (
        f"Train {', '.join(study.plan.families)} on {len(study.spells):,} rows, and simulate "
        f"{spec.futures:,} futures of {len(roster.current):,} people in "
        f"{counted(len(groups), 'group')} for {count_of(steps, histories.step)}, in "
        f"{counted(len(scenarios), 'scenario')}."
    )
    return replace(prepared, data=plan, work=work, notes=notes)


def _scenarios(
    spec: PlanSpec, policy_of: Callable[[HiringOptions], Policy]
) -> dict[str, ScenarioOptions]:
    """A `hiring` that the tables leave no group to hold for is shown beside them instead."""
    scenarios = {BASE: ScenarioOptions.model_validate({})}
    hiring = spec.hiring or ("backfill" if spec.backfill_after is not None else "none")
    base = policy_of(spec)
    if hiring != "none" and not base.as_before.any() and (base.delays < 0).all():
        options = {"hiring": hiring, "backfill_after": spec.backfill_after}
        scenarios[hiring] = ScenarioOptions.model_validate(options)
    return scenarios | spec.scenarios


@dataclass(frozen=True)
class _Editor:
    """Applies a scenario's changes to `rows`: today's people, and then the donors."""

    table: Table
    spec: PlanSpec
    study: SurvivalStudy
    wages: Wages
    rows: np.ndarray
    group_columns: list[str]

    def scenario(self, name: str, options: ScenarioOptions, policy: Policy) -> Scenario:
        modelled: dict[str, np.ndarray] = {}
        costed = {"fte": self.wages.fte[self.rows], "pay": self.wages.pay[self.rows]}
        described = []
        for text in options.change:
            try:
                people = self._apply(text, options.where, modelled, costed)
            except UserError as error:
                message = f"scenario {name!r} cannot have {text[:80]!r}: {error}"
                raise UserError(message, questions=error.questions) from None
            where = f" where {' and '.join(options.where)}" if options.where else ""
            described.append(f"{text}{where}, for {people:,} of today's people")
        changes = [Change(column, values) for column, values in modelled.items()]
        return Scenario(name, policy, changes, described, *self.wages.of(self.rows, **costed))

    def _apply(
        self,
        text: str,
        where: list[str],
        modelled: dict[str, np.ndarray],
        costed: dict[str, np.ndarray],
    ) -> int:
        study, table = self.study, self.table
        change, conditions = parse_change(text, table)
        chosen = np.ones(len(self.rows), bool)
        for condition in [
            *conditions,
            *(c for each in where for c in parse_conditions(each, table)),
        ]:
            chosen &= condition.holds()[study.spells.row[self.rows]]
        name, people = change.column.name, int(chosen[: len(study.current_rows)].sum())
        # The difference in cost or exits would be a few people's own.
        if people < SMALLEST_GROUP:
            raise UserError(f"it reaches fewer than {SMALLEST_GROUP} of today's people; widen it")
        if name in self.group_columns:
            raise UserError(f"{name!r} makes the groups; plan their sizes with hires or target")

        source = next((each for each in study.encoder.sources if each.name == name), None)
        costs = [
            key for key in costed if (own := getattr(self.spec, key)) and table[own].name == name
        ]
        if source is None and not costs:
            raise UserError(
                f"the model does not use {name!r}, so nothing would change; "
                "--include can bring it back"
            )
        if source is not None:
            seen = own_values(source, study.features)
            values = modelled.get(name, seen[self.rows])
            modelled[name] = changed_values(change, source, seen, study.spells.row, values, chosen)
        for key in costs:
            costed[key] = np.where(chosen, change.applied(costed[key]), costed[key])
            if (costed[key] < 0).any():
                raise UserError(f"it makes {name!r} negative")
        return people
