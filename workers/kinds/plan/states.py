"""Each person's chance to be in each group at each horizon, from the forward equations."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ....shared.specs.plan import BASE
from ...models.retention.hazard_model import DECIMALS
from ...models.retention.outlook import headline_horizon
from .preparation import PlanJob, PlanStudy
from .units import exit_factors, learn_habits, staff_ratings

_MOST_ROWS = 3_000_000


@dataclass(frozen=True)
class States:
    """One entry a row of states.csv."""

    person: np.ndarray  # a place among today's people
    step: np.ndarray
    group: np.ndarray
    chance: np.ndarray
    note: str  # on what is left out to bound its length

    def table(self, study: PlanStudy) -> pd.DataFrame:
        current = study.spells.take(study.current_rows)
        order = np.lexsort((self.group, self.step, current.row[self.person]))
        person = self.person[order]
        columns = {
            "id": study.histories.id_of(current)[person],
            "row": current.row[person],
            "horizon": self.step[order].astype(np.int64) + 1,
            "group": np.array(study.labels, object)[self.group[order]],
            "chance": self.chance[order],
        }
        for name, texts in study.for_report.carried.items():
            columns[f"carry_{name}" if name in columns else name] = np.array(texts, object)[person]
        return pd.DataFrame(columns)


def list_states(job: PlanJob) -> States:
    """A person's chances add up to their chance to be there still."""
    study, habits = job.prepared_as(PlanStudy), job.result_of(learn_habits)
    staff, last_step = staff_ratings(job, BASE)
    people, steps = len(last_step), np.arange(study.horizons)
    width, note = habits.groups if habits.moving else 1, ""
    if people * len(steps) * width > _MOST_ROWS:
        year = headline_horizon(study.histories.step, study.horizons)
        steps = np.unique([0, year - 1, study.horizons - 1])
        note = f"states.csv has only horizons {', '.join(map(str, steps + 1))}"
        if (most := max(_MOST_ROWS // (people * len(steps)), 1)) < width:
            width, note = most, f"{note}, and each person's {most} likeliest groups"
    parts = []
    factors = exit_factors(job), habits.move_factors(study.horizons)
    for some, step, each in staff.chain(habits.aftermath, *factors):
        job.advance()
        if step not in steps:
            continue
        chances = (each.chances * (step < last_step[some, None])).round(DECIMALS)
        is_listed = chances > 0
        if habits.moving and width < habits.groups:
            np.put_along_axis(is_listed, np.argsort(-chances, kind="stable")[:, width:], False, 1)
        is_listed[np.arange(len(chances)), staff.group[some]] = True
        person, group = np.nonzero(is_listed)
        parts.append((person + some.start, np.full(len(person), step), group, chances[is_listed]))
    person, step, group, chance = map(np.concatenate, zip(*parts, strict=True))
    return States(
        person.astype(np.int32), step.astype(np.int16), group.astype(np.int16), chance, note
    )
