"""The plan's stages: survival's training, then rates, the hires for any target, and the futures."""

from collections.abc import Callable, Iterator

from ....shared.specs.plan import PlanSpec
from ...kind import Prepared, Results, Stage, Unit
from ...models.hazards import ensemble
from ...models.retention.fitting import memory
from ...models.retention.fitting.stages import model_stages
from . import units
from .backtest import backtest
from .leavers import compare_leavers
from .preparation import PlanJob, PlanStudy, prepare_plan
from .simulator import AT_ONCE, compilers
from .states import list_states

_LIVES_A_UNIT, _FEWEST_FUTURES = 25_000_000, 128
_BYTES_A_ROW = 200  # of the records, to count their leavers
_BYTES_A_CELL = 32  # of people x (horizons + groups), or of futures x horizons x groups


def prepare(job: PlanJob) -> Prepared:
    return prepare_plan(job)


def warm_ups(spec: PlanSpec) -> list[Callable[[], object]]:
    # Moves are learnt by trees, whatever the model of exits.
    return [*ensemble.warm_ups(with_trees=True), *compilers()]


def stages(job: PlanJob) -> Iterator[Stage]:
    study, futures = job.prepared_as(PlanStudy), job.spec.futures
    people, groups = len(study.current_rows), len(study.labels)
    cells = people * (study.horizons + groups) + futures * study.horizons * groups
    need = memory.to_predict(study) + _BYTES_A_CELL * cells
    to_learn = memory.to_fit(study, "boosted", len(study.spells))
    yield from model_stages(job, at_once=[Unit(units.learn_habits, memory=to_learn)])

    rated = [each.name for each in study.scenarios if each.rated_as == each.name]
    starts = range(0, people, units.PEOPLE_A_UNIT)
    past = [Unit(backtest, {"back": back}, memory=to_learn) for back in study.plan.origins]
    rating = [
        Unit(units.rate_staff, {"scenario": name, "start": start}, memory=need)
        for name in rated
        for start in starts
    ]
    yield Stage("rates and backtest", [*past, Unit(units.learn_levels, memory=to_learn), *rating])
    settling = [Unit(units.settle, {"scenario": name}, memory=need) for name in rated]
    comparing = Unit(compare_leavers, memory=max(need, _BYTES_A_ROW * len(study.spells)))
    yield Stage("prospects", [*settling, Unit(units.draw, memory=need), comparing])

    size = max(_LIVES_A_UNIT // people, _FEWEST_FUTURES) // AT_ONCE * AT_ONCE

    def simulations(names: list[str], trial: int) -> list[Unit]:
        spans = [
            {"first": first, "stop": min(first + size, futures)}
            for first in range(0, futures, size)
        ]
        return [
            Unit(units.simulate, {"scenario": name, "trial": trial, **span}, memory=need)
            for name in names
            for span in spans
        ]

    if aimed := [each.name for each in study.scenarios if each.policy.has_target]:
        for trial in range(units.FINAL):
            yield Stage(f"trial {trial + 1}", simulations(aimed, trial))
            solving = [{"scenario": name, "trial": trial} for name in aimed]
            yield Stage(
                f"hires needed {trial + 1}",
                [Unit(units.solve, each, memory=need) for each in solving],
            )
    last = simulations([each.name for each in study.scenarios], units.FINAL)
    yield Stage("simulate", [Unit(list_states, memory=need), *last])


def finish(job: PlanJob) -> Results:
    from .assembly import assemble

    return assemble(job)
