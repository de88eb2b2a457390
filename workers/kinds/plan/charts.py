"""Past and planned headcount, for everyone and for the largest groups."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ....shared.specs.plan import BASE
from ...models.retention.calendar_model import CalendarAxis
from ...report import BLUE, COLOURS, GREY, Axis, LineChart, LinePanel, Trace
from ...report.wording import part_shown
from .grouping import TOTAL
from .preparation import PlanStudy

_MOST_PANELS, _FEWEST_PAST_STEPS = 9, 10
_FOR_SCENARIOS = [colour for colour in COLOURS if colour not in (BLUE, GREY)]


@dataclass(frozen=True)
class HeadcountCharts:
    plan: pd.DataFrame
    past: dict[str, np.ndarray]  # by group, up to today; NaN in a period that nobody has
    periods: list[str]  # of the past, and then of the plan

    @staticmethod
    def of(study: PlanStudy, plan: pd.DataFrame) -> "HeadcountCharts":
        roster, counts = study.roster, study.roster.sizes[None]
        dates = study.dates_back[: max(2 * study.horizons, _FEWEST_PAST_STEPS) + 1][::-1]
        if roster.shape != "durations":
            steps = np.arange(1 - len(dates), 1)
            counts = roster.headcount(CalendarAxis.of(study.histories).time_after(steps))
        counts = np.where([[bool(date)] for date in dates], counts, np.nan)
        past = dict(zip(study.labels, counts.T, strict=False)) | {TOTAL: counts.sum(axis=1)}
        ahead = [date or f"+{step}" for step, date in enumerate(study.dates, 1)]
        return HeadcountCharts(plan, past, [*dates, *ahead])

    def total(self) -> LineChart:
        traces = self._base(TOTAL, named=True)
        for place, name in enumerate(self.plan["scenario"].unique()[1:]):
            colour = _FOR_SCENARIOS[place % len(_FOR_SCENARIOS)]
            traces.append(Trace(*self._ahead(name, TOTAL, "closing"), name, colour, "dashes"))
        caption = "Headcount so far and as planned, with the base's 90% interval."
        return LineChart(caption, [self._panel(traces, "")])

    def groups(self) -> LineChart:
        labels = [label for label in self.past if label != TOTAL]
        largest = sorted(labels, key=lambda label: -self.past[label][-1])[:_MOST_PANELS]
        panels = [
            self._panel(self._base(each, named=False), each) for each in labels if each in largest
        ]
        caption = "The same, by group." + part_shown(len(panels), len(labels), "groups", "plan.csv")
        return LineChart(caption, panels)

    def _base(self, group: str, *, named: bool) -> list[Trace]:
        past, names = self.past[group], ("so far", BASE) if named else ("", "")
        low, high = (self._ahead(BASE, group, end)[1] for end in ("low", "high"))
        return [
            Trace(np.arange(len(past)), past, names[0], GREY),
            Trace(*self._ahead(BASE, group, "closing"), names[1], BLUE, low=low, high=high),
        ]

    def _ahead(self, scenario: str, group: str, column: str) -> tuple[np.ndarray, np.ndarray]:
        """From today on: the places on the axis, and the column's values."""
        rows = self.plan.loc[(self.plan["scenario"] == scenario) & (self.plan["group"] == group)]
        past = self.past[group]
        return np.arange(len(past) - 1, len(self.periods)), np.append(past[-1], rows[column])

    def _panel(self, traces: list[Trace], title: str) -> LinePanel:
        return LinePanel(traces, Axis(labels=self.periods), Axis("people", is_whole=True), title)
