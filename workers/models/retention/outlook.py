"""The forecast for current employees, as both `survival` and `predict` give it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ....shared.table import Groups
from ....shared.table.writing import frame_of
from ...histories import Histories, Spells
from ...histories.calendar import count_of
from ...histories.periods_ahead import dates_ahead, size_and_unit, steps_a_year
from ...people.groups import MISSING, SMALL_GROUPS, SMALLEST_GROUP
from ...people.impact import audited_groups
from ...people.label_order import in_reading_order
from ...report import BLUE, ORANGE, Axis, Block, Grid, LineChart, LinePanel, Section, Trace
from ...report.wording import counted, part_shown
from ...stats.association import midranks
from .forecaster import Forecast, RetentionForecaster
from .hazard_model import DECIMALS, retirement_words, rmst_of
from .headcount import headcount_table
from .issued import IssuedForecast
from .scheduled import known_horizons, unannounced_variance, with_scheduled_ends

HIGH_RISK, _MEDIUM_RISK = 0.2, 0.5  # the shares of people from the top, by rank
UNPROVEN = "unproven"  # everyone's band, where the model could not pick out leavers
_WORTH_SAYING = 1.05  # times the leavers
_GROUPS_SHOWN = 40
_NEARLY_WHOLE, _MONTHS_IN_DAYS, _DAYS_A_MONTH = 0.05, 6, 365.25 / 12
_POOLED_KINDS = ["other", "other reasons"]


def headline_horizon(step: str, horizons: int) -> int:
    """The horizon that sentences speak of: a year on, as nearly as the horizons allow."""
    return int(np.clip(round(steps_a_year(step) or 1), 1, horizons))


def _has_no_unit(histories: Histories) -> bool:
    return bool(histories.layout.duration) and not steps_a_year(histories.step)


def span_words(steps: float, histories: Histories) -> str:
    """A length of time, to follow `after` or `within`. Part of a step is in months or days."""
    if _has_no_unit(histories):
        size, _ = size_and_unit(histories.step)
        return f"a further {round(steps, 1) * size:g} in {histories.layout.duration}"
    a_year = steps_a_year(histories.step)
    if not a_year or (steps >= 1 and abs(steps - round(steps)) < _NEARLY_WHOLE):
        return count_of(round(steps) if a_year else round(steps, 1), histories.step)
    months = 12 * steps / a_year
    if months >= _MONTHS_IN_DAYS or (round(months) and abs(months - round(months)) < _NEARLY_WHOLE):
        return count_of(round(months), "month")
    return count_of(max(round(months * _DAYS_A_MONTH), 1), "day")


@dataclass(frozen=True)
class Outlook:
    histories: Histories
    current: Spells
    horizons: int
    risk: np.ndarray  # of each of `current`: the chance of a marked exit by the headline's horizon
    groups: dict[str, Groups]  # with the small ones pooled
    carried: list[str]  # their names in the forecast's table
    marked: list[str]  # the kinds of exit that `event` marks, if there are others too
    tables: dict[str, pd.DataFrame]
    leavers_on_top: float  # by the headline's horizon, if known ends replaced none of the usual
    retirement: list[str]  # a sentence, if the forecast has people retire at a set age

    @staticmethod
    def of(
        model: RetentionForecaster,
        histories: Histories,
        current: Spells,
        forecast: Forecast,
        by: dict[str, Groups],
        carried: dict[str, list[str]],
        rng: np.random.Generator,
    ) -> "Outlook":
        usual, known = forecast.stay, known_horizons(histories, current)
        forecast = with_scheduled_ends(forecast, histories, current)
        horizons, causes = forecast.stay.shape[1], model.causes
        headline = headline_horizon(histories.step, horizons)
        risk, marked = 1 - forecast.stay[:, headline - 1].astype(float), []
        if model.hazards.is_last_unmarked:
            risk, marked = forecast.leave_by_cause[:-1, :, headline - 1].sum(axis=0), causes[:-1]
        risk = risk.round(DECIMALS)
        pooled = {name: audited_groups(groups) for name, groups in by.items()}
        if len(current) < SMALLEST_GROUP:  # Even their pool would be too small to name.
            pooled = {}
        labels = {name: np.array([*g.labels, MISSING], object)[g.codes] for name, g in by.items()}
        labels |= {name: np.array(carried[name], object) for name in carried if name not in by}
        people = forecast_table(histories, current, forecast, risk, labels, causes)
        if model.is_unranked:
            people["risk_band"] = UNPROVEN
        error = model.error_at(histories)
        error = replace(error, drift=error.drift + unannounced_variance(usual, known))
        tables = {"headcount": headcount_table(forecast.stay, pooled, error, rng)}
        if causes:
            tables["exits"] = exits_table(forecast, causes)
        tables = {name: _dated(frame, histories) for name, frame in tables.items()}
        shown = [f"by_{name}" if f"by_{name}" in people else name for name in carried]
        for place, name in enumerate(shown, list(people.columns).index("row") + 1):
            people.insert(place, name, people.pop(name))  # A reader looks for a name first.
        tables = {"forecast": people} | tables
        on_top = float(np.where(known <= headline, 1, 1 - usual[:, headline - 1]).sum())
        rule = retirement_words(model.hazards, model.as_of)
        return Outlook(
            histories, current, horizons, risk, pooled, shown, marked, tables, on_top, rule
        )

    def issued(self, record: list[str]) -> IssuedForecast | None:
        if not len(self.current):
            return None
        marked = np.zeros(0)
        if self.marked:
            exits = self.tables["exits"]
            exits = exits.loc[exits["reason"].isin(self.marked)]
            marked = exits.groupby("horizon")["leavers"].sum().to_numpy()
        return IssuedForecast.of(
            self.histories,
            self.current,
            self.risk,
            known_horizons(self.histories, self.current),
            self.groups,
            self.tables["headcount"],
            marked,
            record,
        )

    @property
    def marked_words(self) -> str:
        """To follow `leavers` or `exits`, where `risk` is about only some of them."""
        return f" by {' or '.join(self.marked)}" if self.marked else ""

    @property
    def headline(self) -> int:
        return headline_horizon(self.histories.step, self.horizons)

    @property
    def total(self) -> pd.DataFrame:
        return self.tables["headcount"].iloc[: self.horizons]

    @property
    def figures(self) -> dict[str, Any]:
        sizes = {"current": len(self.tables["forecast"]), "horizons": self.horizons}
        return {**self.histories.facts, "step": self.histories.step, **sizes}

    def after(self, horizon: int) -> str:
        return span_words(horizon, self.histories)

    def answer(self) -> list[str]:
        people, when = len(self.tables["forecast"]), self.histories.now_label
        when = f" as of {when}" if when else ""
        if not people:
            return [f"Nobody in the file is still there{when}, so there is nobody to forecast."]
        near, far = self.total.iloc[self.headline - 1], self.total.iloc[-1]
        whom = "1 person" if people == 1 else f"{people:,} people"
        sentence = (
            f"Of the {whom} there{when}, expect {near.expected:,.0f} to be there still after "
            f"{self.after(self.headline)} (90% interval {near.low:,} to {near.high:,}), and "
            f"{near.leavers:,.0f} to have left ({near.leavers / people:.1%})."
        )
        if self.headline < self.horizons:
            sentence += (
                f" After {self.after(self.horizons)}, expect {far.expected:,.0f} "
                f"({far.low:,} to {far.high:,})."
            )
        if _has_no_unit(self.histories):
            sentence += (
                f" Time is counted as {self.histories.layout.duration} counts it: the file does "
                "not say whether that is in days, months or years."
            )
        return [
            sentence,
            *self._known_ends(),
            *self.retirement,
            *self._kinds(),
            *self._riskiest_group(),
        ]

    @property
    def known_ends(self) -> int:
        """People with a set end date by the headline's horizon."""
        return int((known_horizons(self.histories, self.current) <= self.headline).sum())

    def _known_ends(self) -> list[str]:
        if not (count := self.known_ends):
            return []
        sentence = (
            f"The forecast includes {counted(count, 'person', 'people')} whose end date is already "
            f"set within {self.after(self.headline)}."
        )
        leavers = self.total["leavers"].iloc[self.headline - 1]
        if self.leavers_on_top >= max(leavers + 1, _WORTH_SAYING * leavers):
            sentence += (
                " They are taken to be among the usual leavers. Were they on top of those, about "
                f"{self.leavers_on_top:,.0f} would leave in all."
            )
        return [sentence]

    def _kinds(self) -> list[str]:
        if "exits" not in self.tables:
            return []
        exits = self.tables["exits"]
        leavers = exits.loc[exits["horizon"] == self.headline].set_index("reason")["leavers"]
        total, sentences = f"{leavers.sum():,.0f} expected leavers", []
        if self.marked:
            leavers = leavers[self.marked]
            sentences.append(
                f"Of the {total}, {leavers.sum():,.0f} go as {self.histories.layout.event}, and "
                "the rest in other ways. Each person's risk and reasons are about the former."
            )
        if len(leavers) > 1:
            leavers = leavers.drop(_POOLED_KINDS, errors="ignore")
            sentences.append(
                f"The main kind of exit is {leavers.idxmax()}: {leavers.max():,.0f} of the {total}."
            )
        return sentences

    def _riskiest_group(self) -> list[str]:
        """Only one whose whole interval lies above everyone's share."""
        rows = self.tables["headcount"]
        rows = rows.loc[rows["horizon"] == self.headline]
        share = rows["leavers"] / rows["current"]
        stands_out = 1 - rows["high"] / rows["current"] > share.iloc[0]
        stands_out &= ~rows["group"].isin([SMALL_GROUPS, MISSING])
        if not stands_out.iloc[1:].any():
            return []
        top = rows.loc[share[stands_out].idxmax()]
        return [
            f"Expect a clearly higher share to leave where {top.by} is {top.group}: "
            f"{top.leavers / top.current:.1%}, or about {top.leavers:,.0f} of today's "
            f"{top.current:,} people."
        ]

    def section(self) -> Section:
        total, step = self.total, self.histories.step
        if not len(self.tables["forecast"]):
            return Section("What to expect", self.answer())
        caption = (
            "Today's people who are expected to remain, with a 90% interval that allows for "
            "chance and for error in the model. New hires are not counted. forecast.csv has "
            "each person's risk, rank and main reasons."
        )
        blocks: list[Block] = [headcount_chart(caption, total, step)]
        groups = self.tables["headcount"].iloc[self.horizons :]
        groups = groups.loc[groups["horizon"] == self.headline]
        for name, own in groups.groupby("by", sort=False):
            frame = own.nlargest(_GROUPS_SHOWN, "leavers").sort_index()
            frame = in_reading_order(frame, "group", "by")
            frame = frame.assign(rate=frame["leavers"] / frame["current"])
            frame = frame.loc[:, ["group", "current", "leavers", "rate", "expected", "low", "high"]]
            headings = {"group": str(name), "rate": "share leaving", "expected": "expected to stay"}
            formats = {"leavers": ",.1f", "share leaving": ".1%", "expected to stay": ",.1f"}
            title = f"By {name}, after {self.after(self.headline)}"
            caption = "Low and high bound the number who stay."
            caption += part_shown(
                len(frame), len(own), "groups, those with most leavers", "headcount.csv"
            )
            if name in {*frame.columns, "share leaving", "expected to stay"}:
                del headings["group"]
            blocks.append(Grid(frame.rename(columns=headings), caption, formats, title))
        if "exits" in self.tables:
            exits = self.tables["exits"]
            frame = pd.DataFrame({"kind of exit": exits["reason"].unique()})
            for horizon in sorted({self.headline, self.horizons}):
                leavers = exits.loc[exits["horizon"] == horizon, "leavers"].to_numpy()
                frame[f"within {self.after(horizon)}"] = leavers
            formats = dict.fromkeys(frame.columns, ",.1f")
            blocks.append(Grid(frame, "Expected leavers, by kind of exit.", formats))
        return Section("What to expect", blocks)


def _dated(frame: pd.DataFrame, histories: Histories) -> pd.DataFrame:
    """With `as_of` and each horizon's `date`, where there is a calendar."""
    if "as_of" not in histories.facts:
        return frame
    dates = np.array(dates_ahead(histories, int(frame["horizon"].to_numpy().max())), object)
    return frame.assign(as_of=histories.facts["as_of"], date=dates[frame["horizon"] - 1])


def rank_of(risk: np.ndarray) -> np.ndarray:
    """1 is the highest risk, and equal risks share the first of their ranks."""
    _, place, counts = np.unique(-risk, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts + 1)[place]


def band_of(risk: np.ndarray) -> np.ndarray:
    """Equal risks share the band of their middle, so that one risk for all is high for nobody."""
    above = midranks(-risk) / max(len(risk), 1)
    bands = np.array(["high", "medium", "low"], object)
    return bands[np.searchsorted([HIGH_RISK, _MEDIUM_RISK], above)]


def stay_table(
    histories: Histories, spells: Spells, stay: np.ndarray, *, with_period: bool = False
) -> pd.DataFrame:
    columns = {"id": histories.id_of(spells)}
    if with_period:
        columns["period"] = np.array(histories.calendar, object)[spells.origin.astype(np.intp)]
    columns |= {"row": spells.row, "rmst": rmst_of(stay)}
    return pd.DataFrame(columns | {f"stay_{h}": each for h, each in enumerate(stay.T, 1)})


def forecast_table(
    histories: Histories,
    spells: Spells,
    forecast: Forecast,
    risk: np.ndarray,
    labels: dict[str, np.ndarray],
    causes: list[str],
) -> pd.DataFrame:
    """In the file's order. `leave_KIND` is the chance to have left that way by the last horizon."""
    frame = stay_table(histories, spells, forecast.stay)
    last: dict[str, np.ndarray] = {"risk": risk, "risk_rank": rank_of(risk)}
    last["risk_band"] = band_of(risk)
    last |= {
        f"leave_{label}": chances[:, -1].round(DECIMALS)
        for label, chances in zip(causes, forecast.leave_by_cause, strict=True)
    }
    last["reasons"] = np.array(forecast.reasons, object)
    last["reasons_to_stay"] = np.array(forecast.reasons_to_stay, object)
    if as_of := histories.facts.get("as_of"):
        last["as_of"] = np.full(len(frame), as_of, object)
    taken = {*frame.columns, *last}
    named = {f"by_{name}" if name in taken else name: each for name, each in labels.items()}
    order = np.argsort(spells.row)
    columns = {**frame, **named, **last}
    return pd.DataFrame({name: np.asarray(each)[order] for name, each in columns.items()})


def exits_table(forecast: Forecast, causes: list[str]) -> pd.DataFrame:
    rows = [
        (label, horizon, round(leavers, 6))
        for label, counts in zip(causes, forecast.leave_by_cause.sum(axis=1).tolist(), strict=True)
        for horizon, leavers in enumerate(counts, 1)
    ]
    return frame_of(rows, "reason horizon leavers")


def headcount_chart(caption: str, frame: pd.DataFrame, step: str) -> LineChart:
    """The forecast with its interval and, for a backtest, what followed."""
    start = frame["current"].iloc[0]
    times, ahead = horizon_axis(np.append(0, frame["horizon"]), step)
    low, high, expected = (np.append(start, frame[name]) for name in ("low", "high", "expected"))
    traces = [
        Trace(times, expected, "forecast" if "actual" in frame else "", BLUE, low=low, high=high)
    ]
    if "actual" in frame:
        traces.append(Trace(times[1:], frame["actual"], "actual", ORANGE, "dots"))
    return LineChart(caption, [LinePanel(traces, ahead, Axis("people still there", is_whole=True))])


def horizon_axis(horizons: np.ndarray, step: str) -> tuple[np.ndarray, Axis]:
    """The horizons in the step's unit, such as months for a step of six, and their axis."""
    twice, _, unit = count_of(2, step).partition(" ")
    size = float(twice) / 2
    return size * horizons, Axis(f"{unit} on", is_whole=size.is_integer())
