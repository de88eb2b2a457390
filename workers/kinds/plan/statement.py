"""The base plan as a finance team would paste it: whole numbers that add up across and down."""

from dataclasses import dataclass

import pandas as pd

from ...report import Grid
from .grouping import TOTAL
from .rounding import whole_groups, whole_periods, with_sum
from .tables import FLOWS

_MONEY = ["payroll", "replacement_cost"]
_HEADINGS = {"moves_in": "moves in", "moves_out": "moves out", "fte": "FTE"}
_HEADINGS |= {"replacement_cost": "exits' cost", "date": "period"}


@dataclass(frozen=True)
class HeadcountStatement:
    plan: pd.DataFrame  # the base's rows
    periods: pd.DataFrame  # the whole firm's, rounded
    has_moves: bool

    @staticmethod
    def of(plan: pd.DataFrame, *, has_moves: bool) -> "HeadcountStatement":
        periods = whole_periods(plan.loc[plan["group"] == TOTAL])
        for name in plan.columns.intersection(_MONEY):
            so_far = periods[name].cumsum().round()
            periods[name] = so_far - so_far.shift(fill_value=0)
        return HeadcountStatement(plan, periods, has_moves)

    def total(self, horizon: int) -> pd.Series:
        """From today to the horizon."""
        return _spanned(self.periods, horizon).iloc[0]

    def by_group(self, horizon: int, caption: str) -> Grid:
        total = _spanned(self.periods, horizon)
        groups = _spanned(self.plan.loc[self.plan["group"] != TOTAL], horizon)
        groups = whole_groups(groups, total.iloc[0])
        for name in groups.columns.intersection(_MONEY):
            groups[name] = with_sum(groups[name].to_numpy(), total[name].iloc[0])
        if "fte" in groups:
            tenths = round(10 * total["fte"].iloc[0])
            groups["fte"] = with_sum(10 * groups["fte"].to_numpy(), tenths) / 10
            total["fte"] = tenths / 10
        return self._grid(pd.concat([groups, total]), "group", caption, with_moves=self.has_moves)

    def by_period(self, caption: str) -> Grid:
        key = "date" if self.periods["date"].iloc[0] else "horizon"
        return self._grid(self.periods, key, caption, with_moves=False)

    def _grid(self, frame: pd.DataFrame, key: str, caption: str, *, with_moves: bool) -> Grid:
        flows = FLOWS if with_moves else ["hires", "exits"]
        amounts = [name for name in ["fte", *_MONEY] if name in frame]
        shown = frame.loc[:, [key, "opening", *flows, "closing", "low", "high", *amounts]]
        formats = {_HEADINGS.get(name, name): ",.0f" for name in _MONEY} | {
            _HEADINGS["fte"]: ",.1f"
        }
        return Grid(shown.rename(columns=_HEADINGS), caption, formats)


def _spanned(rows: pd.DataFrame, horizon: int) -> pd.DataFrame:
    """One row for each group, from today to the horizon."""
    ways = dict.fromkeys(["closing", "low", "high", "fte"], "last") | {"opening": "first"}
    ways |= dict.fromkeys([*FLOWS, *_MONEY], "sum")
    within = rows.loc[rows["horizon"] <= horizon].groupby("group", sort=False)
    return within.agg({name: way for name, way in ways.items() if name in rows}).reset_index()
