"""The top of the report, which is for a manager: the answer, and how far to rely on it."""

from dataclasses import dataclass, field

import pandas as pd

from ...models.retention.departure import ExpectedLeavers, departure_warning
from ...models.retention.fitting.study import SurvivalStudy
from ...models.retention.outlook import Outlook
from ...models.retention.recent_past import last_year
from ...people.groups import SMALL_GROUPS
from ...report.wording import counted, listed
from ...stats.concordance import Concordance
from .drivers import UNCLEAR
from .past import WhatHappened
from .track_record import Record, TrackRecord

Tables = dict[str, pd.DataFrame]

_DRIVERS_NAMED = 3
_FEW_LEAVERS = 50
_FEWEST_TO_SUSPECT, _SUSPECT_AUROC = 20, 0.95
_SHARE_BEYOND = 0.1  # of current people, whose forecast may outrun the longest service unremarked
_DO_NOT_RANK = "Do not rank people by these forecasts"


@dataclass(frozen=True)
class Evidence:
    concordance: Concordance | None
    backtest: Concordance | None
    people: int
    test_people: int
    test_leavers: int
    judged_at: int  # the horizon at which groups and bands are compared
    record: TrackRecord | None = None
    calendar_factor: float = 1.0  # on exit rates, up to the headline's horizon
    ranking: Concordance | None = None  # of held-out people, by the exits that `risk` is about
    contrary: dict[str, str] = field(default_factory=dict)  # `contrary_rates`

    @property
    def ranks_hold(self) -> bool:
        """By the track record if that can tell, and otherwise by held-out people."""
        if self.record and self.record.overall.ranks_hold is not None:
            return self.record.overall.ranks_hold
        return self.ranking is not None and self.ranking.low > 0.5


def answer(
    study: SurvivalStudy, outlook: Outlook, evidence: Evidence, past: WhatHappened, tables: Tables
) -> list[str]:
    forecast, *details = outlook.answer()
    return [
        forecast,
        *last_year(past.movements.recent, study.histories, outlook.headline),
        *_departure(outlook, evidence, past),
        *details,
        *study.histories.assumed,
        *accuracy_ahead(outlook, evidence, tables),
        *_main_drivers(outlook, evidence, tables["drivers"]),
        *_protected_in_use(study),
    ]


def _departure(outlook: Outlook, evidence: Evidence, past: WhatHappened) -> list[str]:
    if not (people := len(outlook.current)):
        return []
    steps = outlook.headline
    leavers = outlook.total["leavers"].iloc[steps - 1]
    ahead = ExpectedLeavers(steps, people, leavers, outlook.known_ends, evidence.calendar_factor)
    return departure_warning(ahead, past.movements.recent)


def accuracy_ahead(outlook: Outlook, evidence: Evidence, tables: Tables) -> list[str]:
    """How far to rely on the forecast. The saved model keeps these sentences for `predict`."""
    if (record := evidence.record) is None:
        why = "the records are too short, or have too few leavers"
        if outlook.histories.layout.shape == "durations":
            why = "lengths of service have no dates"
        untested = f"The number of leavers could not be tested on an earlier period, since {why}."
        return [untested, _ranking_of_held_out(evidence.ranking, outlook.marked_words)]
    overall = record.overall
    ranking = _ranking_of_held_out(evidence.ranking, outlook.marked_words)
    if overall.ranks_hold is not None:
        ranking = _ranking_ahead(overall, outlook.marked_words)
    return [
        _counting(overall, outlook.after(record.horizon).removeprefix("1 ")),
        *_counting_marked(record, outlook.marked_words),
        ranking,
        *_weak_groups(record, outlook),
    ]


def _counting(record: Record, span: str) -> str:
    miss, plain = _leavers(record.error), _leavers(record.last_rate_error)
    if record.origins == 1:
        sentence = (
            f"Tried on one earlier date with only what was known then, the forecast for the next "
            f"{span} was off by {miss} of the {record.actual:,} who left, and "
            f'"same rate as last year" by {plain}. Its interval '
            f"{'held' if record.held else 'did not hold'}."
        )
    else:
        sentence = (
            f"Tried on {record.origins} earlier dates with only what was known then, the forecast "
            f"for the next {span} was off by {miss} of about {record.actual / record.origins:,.0f} "
            f'leavers on average, and "same rate as last year" by {plain}. Its interval held '
            f"{record.held} of {record.origins} times."
        )
    if not record.counts_hold:
        sentence += " That is a bad record: do not rely on the number of leavers."
    return sentence


def _counting_marked(record: TrackRecord, marked: str) -> list[str]:
    if record.marked is None:
        return []
    expected, actual = record.marked
    return [
        f"Those tries expected {_leavers(expected)} exits{marked} in all, "
        f"and there were {actual:,}."
    ]


def _leavers(count: float) -> str:
    return f"{count:,.0f}" if count >= 10 else f"{count:.1f}"


def _ranking_ahead(record: Record, marked: str) -> str:
    if not record.ranks_hold or record.riskiest_fifth is None:
        return f"{_DO_NOT_RANK}: in those tries they did not clearly pick out leavers{marked}."
    return (
        f"In those tries, {record.riskiest_fifth:.0%} of the leavers{marked} were among the "
        "fifth of people with the highest risk; chance would give 20%."
    )


def _ranking_of_held_out(c: Concordance | None, marked: str) -> str:
    if c is None:
        return f"{_DO_NOT_RANK}: nobody who was held out to test them left{marked}."
    if c.low <= 0.5:
        return (
            f"{_DO_NOT_RANK}: of two people it had never seen, the model did not tell who leaves"
            f"{marked} first clearly better than a coin."
        )
    return (
        f"Of two people from the past whom it had never seen, the model picks the one who left"
        f"{marked} first {c.c:.0%} of the time; a coin gets 50%. The future may be harder."
    )


def _weak_groups(record: TrackRecord, outlook: Outlook) -> list[str]:
    """Those that have a forecast today, and whose own record is bad."""
    headcount, sentences = outlook.tables["headcount"], []
    forecast = set(zip(headcount["by"], headcount["group"], strict=True))
    groups = [each for each in record.groups if (each.by, each.group) in forecast]
    groups = [each for each in groups if each.group != SMALL_GROUPS]  # other people each time
    if missed := [each for each in groups if not each.counts_hold]:
        missed.sort(key=lambda each: -each.error)
        named = (
            f"{each.by} = {each.group} (off by {_leavers(each.error)}, where about "
            f"{each.actual / each.origins:,.0f} left)"
            for each in missed
        )
        sentences.append(f"Do not rely on the number of leavers for {listed(named, 3)}.")
    # Few groups have leavers enough to prove a ranking, so only those that a coin beats are named.
    unranked = [
        f"{each.by} = {each.group}"
        for each in groups
        if each.ranks_hold is False and each.auroc is not None and each.auroc <= 0.5
    ]
    if unranked and record.overall.ranks_hold:
        sentences.append(f"Do not rank people within {listed(unranked, 3)}: that has not worked.")
    return sentences


def named_drivers(drivers: pd.DataFrame) -> pd.DataFrame:
    """The first main ones that point some way."""
    is_named = drivers["main"].astype(bool) & (drivers["direction"] != UNCLEAR)
    return drivers.loc[is_named].head(_DRIVERS_NAMED)


def _main_drivers(outlook: Outlook, evidence: Evidence, drivers: pd.DataFrame) -> list[str]:
    main = named_drivers(drivers)
    if not evidence.ranks_hold or main.empty:
        return []
    ways = zip(main["feature"], main["direction"], strict=True)
    named = [f"{name} ({way})" for name, way in ways]
    leaving = f"exits{outlook.marked_words}" if outlook.marked else "leaving"
    contrary = [
        f"Taken by itself, {name} looks different: {evidence.contrary[name]}."
        for name in main["feature"]
        if name in evidence.contrary
    ]
    among = ", among people who are otherwise alike" if contrary else ""
    return [f"What goes most clearly with {leaving}{among}: {listed(named)}.", *contrary]


def _protected_in_use(study: SurvivalStudy) -> list[str]:
    if not study.protected_features:
        return []
    return [
        f"The model uses protected data, because --include asks for it: "
        f"{listed(study.protected_features)}. Acting on its forecasts of people may be unlawful."
    ]


def trust(study: SurvivalStudy, evidence: Evidence, tables: Tables) -> list[str]:
    sentence = (
        f"{evidence.test_people:,} of the {counted(evidence.people, 'person', 'people')} were set "
        f"aside to test the model; {evidence.test_leavers:,} of them left."
    )
    if evidence.test_leavers < _FEW_LEAVERS:
        sentence += " That is few, so the figures are rough."
    doubts = [sentence]
    metrics = tables["metrics"]
    if (
        len(metrics)
        and leavers_scored(metrics).iloc[0] >= _FEWEST_TO_SUSPECT
        and metrics["auroc"].iloc[0] > _SUSPECT_AUROC
    ):
        doubts.append(
            "The model tells the next period's leavers from the rest almost perfectly, which is "
            "rare. Check that the main drivers are known before someone leaves: part-year pay, for "
            "one, is not."
        )
    if leaks := study.leaks:
        doubts.append(
            f"Left out, because they give the answer away: {listed(leaks, 12)}. To use one "
            "anyway, name it in --include."
        )
    if not study.is_panel:
        doubts.append(
            "With one row a person, each column is taken to have been the same since the hire. A "
            "row for each year or month would show what was known at the time."
        )
        longest = study.spells.time.max()
        beyond = study.spells.current & (study.spells.time + study.horizons > longest)
        if beyond.sum() > _SHARE_BEYOND * study.spells.current.sum():
            doubts.append(
                f"For {int(beyond.sum()):,} people the forecast runs past the longest service "
                "in the file, where the last exit rate seen is carried on."
            )
    return [*doubts, *study.histories.notes]


def leavers_scored(metrics: pd.DataFrame) -> pd.Series:
    """By horizon, among the held-out people."""
    return ((1 - metrics["actual"]) * metrics["n"]).round()
