"""A model's own forecast, held against what a later file shows."""

import math
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from ....shared.table.writing import frame_of
from ...models.retention.forecaster import CurrentStaff, RetentionForecaster
from ...models.retention.hazard_model import DECIMALS
from ...models.retention.issued import IssuedForecast
from ...models.retention.outlook import HIGH_RISK, UNPROVEN, Outlook, band_of, rank_of, span_words
from ...people.groups import SMALLEST_GROUP, members_of
from ...people.impact import select
from ...people.label_order import in_reading_order
from ...report import Grid, Section
from ...report.wording import counted, listed, part_shown
from ...stats.intervals import Z_90
from .followed import Fates, fates_of

_OVERRUN = 0.5  # steps past its last horizon for which a forecast is carried on
_MOST_MISSING = 0.5  # of a group; with more, and more than could have left, the file leaves it out
_UNLUCKY = 0.05  # how often chance alone may single out any group
_GROUPS_SHOWN = 15
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Review:
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    answer: list[str] = field(default_factory=list)
    trust: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    figures: dict[str, Any] = field(default_factory=dict)


def review(
    model: RetentionForecaster, staff: CurrentStaff, outlook: Outlook, marks: np.ndarray | None
) -> Review:
    """`marks` are the file's rows that `event` marks, where the risks are of those exits alone."""
    issued = model.issued
    if issued is None:
        return Review(trust=["The model keeps no forecast of its own to review."])
    if (fates := fates_of(model, issued, staff)) is None:
        why = "this file is no later than the model's. If it is, give its date as --as-of"
        if model.layout.shape == "durations":
            why = "with durations that takes an id, and service that has grown since"
        return Review(
            trust=[f"The model's earlier forecast cannot be held against what happened: {why}."]
        )
    movers = _movers(issued, fates, outlook)
    tables = {} if movers is None else {"movers": movers}
    moved = [] if movers is None else _moved(movers)

    horizons = int(issued.headcount["horizon"].to_numpy().max())
    span = fates.elapsed if fates.elapsed <= horizons + _OVERRUN else float(horizons)
    words = span_words(span, staff.histories)
    has_left = fates.latest <= span + _ROUNDING
    if (~has_left & (fates.earliest < span)).any():
        why = (
            f"The model's own forecast is not reviewed: it ended after {words}, "
            "and this file does not show who had left by then. Add the leavers' rows, with dates."
        )
        return Review(tables, moved, [why])

    compared = _compared(issued, fates, has_left, span)
    is_outside = (compared["missing"] > _MOST_MISSING * compared["current"]) & (
        compared["missing"] > compared["high"]
    )
    is_whole = not is_outside.iloc[0]
    if is_whole:
        answer = [_verdict(compared.iloc[0], model, words), *_missing(compared, is_outside)]
    else:
        total, compared = compared.iloc[0], compared.loc[~is_outside]
        answer = [
            f"This file lacks {total.missing:,} of the {total.current:,} people whom the model "
            "forecast, so their total is not reviewed. If they have left, add their rows with the "
            "exit; if not, check that ids are written as they were."
        ]
    layout = staff.histories.layout
    if layout.start and not layout.as_of and (fates.earliest < fates.latest).any():
        answer.append(
            f"That takes this file to be from {staff.histories.now_label}, the latest date in it. "
            "If it was exported later, give that day as --as-of: more leavers were then due."
        )
    answer += _groups_astray(compared)
    figures: dict[str, Any] = {}
    if is_whole:
        total = compared.iloc[0]
        figures = {name: total[name].item() for name in ("expected", "low", "high", "actual")}
        ranked = has_left
        if len(issued.marked):
            is_told = has_left & (fates.exit_row >= 0) & (marks is not None)
            ranked = is_told if marks is None else is_told & marks[fates.exit_row]
            expected = _between_horizons(issued.marked, span)
            untold = int((has_left & ~is_told).sum())
            answer.append(_marked_count(outlook, expected, int(ranked.sum()), untold))
            if not untold:
                figures |= {"marked_expected": expected, "marked_actual": int(ranked.sum())}
        if found := _ranking(issued, ranked, max(outlook.headline, math.ceil(span)), outlook):
            figures["riskiest_fifth"], sentence = found
            answer.append(sentence)
    if "as_of" in issued.headcount:
        last = issued.headcount.iloc[horizons - 1]
        date = outlook.histories.facts["as_of"] if span == fates.elapsed else last["date"]
        compared = compared.assign(as_of=last["as_of"], date=date)
    tables["review"] = compared
    sections = [_section(compared)] if len(compared) else []
    return Review(tables, answer + moved, [], sections, {"review": figures} if figures else {})


def _marked_count(outlook: Outlook, expected: float, actual: int, untold: int) -> str:
    sentence = f"The model expected {expected:,.1f} exits{outlook.marked_words}"
    if not untold:
        return f"{sentence}, and there {'was' if actual == 1 else 'were'} {actual:,}."
    return (
        f"{sentence}. This file shows {actual:,}, but does not say how "
        f"{counted(untold, 'leaver', 'leavers')} went. Add their rows, with the kind of exit."
    )


def _ranking(
    issued: IssuedForecast, has_left: np.ndarray, horizon: int, outlook: Outlook
) -> tuple[float, str] | None:
    """The share of leavers in the riskiest fifth. An end that was already set is no foresight."""
    if not len(issued.risk):
        return None
    is_open = (issued.set_end == 0) | (issued.set_end > horizon)
    left = has_left[is_open]
    if left.sum() < SMALLEST_GROUP:
        return None
    share = float(select(issued.risk[is_open], HIGH_RISK)[left].mean())
    whom = f"Of those leavers{outlook.marked_words}"
    if not is_open.all():
        aside = counted(int((~is_open).sum()), "person", "people")
        whom = (
            f"Leaving aside the {aside} whose end date was already set, "
            f"{left.sum():,} left{outlook.marked_words}. Of those"
        )
    return share, f"{whom}, {share:.0%} were in the riskiest fifth; chance would give 20%."


def _compared(
    issued: IssuedForecast, fates: Fates, has_left: np.ndarray, span: float
) -> pd.DataFrame:
    """The total comes first."""
    members = {("all", "all"): np.arange(len(has_left))}
    for name, groups in issued.groups.items():
        members |= {(name, label): rows for label, rows in members_of(groups).items()}
    rows = []
    for _, forecast in issued.headcount.groupby(["by", "group"], sort=False):
        key = forecast["by"].iloc[0], forecast["group"].iloc[0]
        if (own := members.get(key)) is not None:
            counts = int(has_left[own].sum()), len(own), int(fates.is_missing[own].sum())
            rows.append((*key, *_forecast_at(forecast, span), *counts))
    frame = frame_of(rows, "by group expected low high actual current missing")
    return frame.assign(held=frame["actual"].between(frame["low"], frame["high"]))


def _forecast_at(forecast: pd.DataFrame, span: float) -> tuple[float, int, int]:
    """Between two horizons the expected count grows evenly, and so does its variance."""
    people = int(forecast["current"].iloc[0])
    leavers, lows, highs = forecast[["leavers", "low", "high"]].to_numpy().T
    expected = min(_between_horizons(leavers, span), people)
    below, above = (
        math.sqrt(_between_horizons((ends - leavers) ** 2, span)) for ends in (lows, highs)
    )
    low, high = math.floor(expected - below + _ROUNDING), math.ceil(expected + above - _ROUNDING)
    return round(expected, 6), max(low, 0), min(high, people)


def _between_horizons(values: np.ndarray, span: float) -> float:
    last = len(values)
    within = np.interp(span, np.arange(last + 1), np.append(0, values))
    return float(within * max(span / last, 1))


def _verdict(total: pd.Series, model: RetentionForecaster, span: str) -> str:
    when = f"as of {model.as_of}" if model.as_of else "in the model's file"
    sentence = (
        f"Of the {total.current:,} people there {when}, {total.actual:,} left within "
        f"{span}, where the model expected {total.expected:,.0f} "
        f"(90% interval {total.low:,} to {total.high:,})."
    )
    if total.held:
        return f"{sentence} That forecast held."
    way = "more" if total.actual > total.high else "fewer"
    return (
        f"{sentence} That forecast missed: {way} people left than it allowed for. The forecast "
        "above comes from the same model, so do not rely on it until you have run survival again "
        "on the newer records."
    )


def _missing(compared: pd.DataFrame, is_outside: pd.Series) -> list[str]:
    """A group that has vanished may have closed, or may be in another file."""
    if not is_outside.any():
        return []
    return [
        f"That counts as leavers the {compared['missing'].iloc[0]:,} people with no row in this "
        f"file, among them most of {_named(compared.loc[is_outside])}. If the file leaves those "
        "out on purpose, go by the other groups in review.csv."
    ]


def _groups_astray(compared: pd.DataFrame) -> list[str]:
    """One interval in ten misses by chance, so among many groups a miss must be a wide one."""
    groups = compared.loc[compared["group"] != "all"]
    margin = NormalDist().inv_cdf(1 - _UNLUCKY / max(len(groups), 1)) / Z_90
    limit = groups["expected"] + margin * (groups["high"] - groups["expected"])
    if not len(astray := groups.loc[groups["actual"] > limit].nlargest(3, "actual")):
        return []
    counts = (
        f"{row.by} = {row.group} ({row.actual:,} against {row.expected:,.0f})"
        for row in astray.itertuples()
    )
    return [f"Far more people left than expected in {listed(counts)}."]


def _named(groups: pd.DataFrame) -> str:
    return listed(
        f"{by} = {group}" for by, group in zip(groups["by"], groups["group"], strict=True)
    )


def _section(compared: pd.DataFrame) -> Section:
    gap = (compared["actual"] - compared["expected"]).abs().sort_values(kind="stable")
    shown = compared.loc[gap.index].groupby("by").tail(_GROUPS_SHOWN).sort_index()
    shown = shown.loc[:, ["by", "group", "current", "expected", "low", "high", "actual", "held"]]
    headings = {"by": "column", "current": "there then", "actual": "left"}
    caption = (
        "Leavers since the model's own forecast, by the group they were in then. About one "
        "interval in ten misses by chance."
    ) + part_shown(len(shown), len(compared), "groups, those furthest off", "review.csv")
    shown = in_reading_order(shown, "group", "by")
    grid = Grid(shown.rename(columns=headings), caption, {"expected": ",.1f"})
    return Section("The earlier forecast against what happened", [grid])


def _movers(issued: IssuedForecast, fates: Fates, outlook: Outlook) -> pd.DataFrame | None:
    """Those in both forecasts, from the largest rise in risk to the largest fall."""
    if not len(issued.risk) or not (is_in_both := fates.place >= 0).any():
        return None
    before = issued.risk
    then = {"risk": before, "risk_rank": rank_of(before), "risk_band": band_of(before)}
    now = outlook.tables["forecast"]
    if (now["risk_band"] == UNPROVEN).any():
        then["risk_band"][:] = UNPROVEN
    kept = {"id", "row", *outlook.carried, *then, "as_of"}
    now = now.loc[:, [name for name in now if name in kept]]
    frame = now.set_index("row", drop=False).loc[outlook.current.row[fates.place[is_in_both]]]
    frame = frame.reset_index(drop=True)
    frame = frame.assign(**{f"{name}_before": each[is_in_both] for name, each in then.items()})
    frame["risk_change"] = (frame["risk"] - frame["risk_before"]).round(DECIMALS)
    return frame.sort_values(["risk_change", "row"], ascending=[False, True], ignore_index=True)


def _moved(movers: pd.DataFrame) -> list[str]:
    if len(movers) < SMALLEST_GROUP or (movers["risk_band"] == UNPROVEN).any():
        return []
    risen = int(((movers["risk_band"] == "high") & (movers["risk_band_before"] != "high")).sum())
    return [
        f"Since then {counted(risen, 'person has', 'people have')} moved into the riskiest fifth. "
        "movers.csv starts with those whose risk has risen most."
    ]
