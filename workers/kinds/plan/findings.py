"""The plan's tables, as the headline and the report look into them."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from ....shared.specs.plan import BASE, PlanSpec
from ...histories.calendar import count_of
from ...models.retention.outlook import headline_horizon
from .leavers import LeaversCompared
from .preparation import PlanStudy
from .prospects import Habits
from .statement import HeadcountStatement

ASSOCIATION = "an association, not an effect"


@dataclass(frozen=True)
class PlanFindings:
    spec: PlanSpec
    study: PlanStudy
    habits: Habits
    tables: dict[str, pd.DataFrame]
    states_note: str
    leavers: LeaversCompared
    leavers_tried: pd.DataFrame  # `LeaversTried` for each origin, oldest first

    @cached_property
    def statement(self) -> HeadcountStatement:
        return HeadcountStatement.of(self.rows("plan", BASE), has_moves=bool(self.habits.moving))

    @property
    def year(self) -> int:
        return headline_horizon(self.study.histories.step, self.study.horizons)

    def rows(self, table: str, scenario: str) -> pd.DataFrame:
        return self.tables[table].loc[self.tables[table]["scenario"] == scenario]

    def needed(self, scenario: str) -> tuple[pd.DataFrame, int]:
        """The rows up to the last horizon that has a stated target, and that horizon."""
        rows = self.rows("needed", scenario)
        last = int(rows.loc[rows["is_stated"], "horizon"].max())
        return rows.loc[rows["horizon"] <= last], last

    def checks(self, horizon: int) -> pd.DataFrame:
        """The backtest's rows at this horizon, or as near to it as each origin allows."""
        rows = self.tables["backtest"]
        reach = rows.groupby("origin")["horizon"].transform("max").clip(upper=horizon)
        return rows.loc[rows["horizon"] == reach]

    def span(self, horizon: int) -> str:
        return count_of(horizon, self.study.histories.step)

    def when(self, horizon: int) -> str:
        date = self.study.dates[horizon - 1]
        return f"after {self.span(horizon)}" + (f" ({date})" if date else "")
