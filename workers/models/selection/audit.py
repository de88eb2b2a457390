"""Adverse impact of choosing people by a model's predictions, from either end of them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ....shared.table import Groups
from ...kind import Grid, Section
from ...people.groups import MISSING, SMALL_GROUPS, taken
from ...people.impact import (
    ImpactVerdict,
    attribute_verdict,
    first_rows,
    judged_impact,
    select,
    shown_bound,
    shown_p,
    shown_ratio,
)
from ...people.label_order import in_reading_order
from ...report.wording import P_VALUE, listed, part_shown
from .model import CodedOutcome

REVERSED = "_reversed"
_FIGURES = ["selection_rate", "impact_ratio", "low", "high"]
_TESTS = ["p_value", "verdict"]
_MOST_ROWS, _MOST_NAMED = 200, 2
_HEADINGS = {
    "selection_rate": "selection rate",
    "impact_ratio": "impact ratio",
    "n": "people",
    "p_value": "exact p",
}
THE_RULE = (
    "That rule is the usual test of unfair selection. A group fails it when its chance of being "
    "taken is under 0.80 times that of the group taken most; its own figure is in brackets."
)
_FORMATS = {"selection rate": ".1%", "exact p": P_VALUE} | dict.fromkeys(
    ["impact ratio", "low", "high"], ".2f"
)


@dataclass(frozen=True)
class ScoreEnd:
    """The end of the predictions from which people are taken."""

    name: str  # highest or lowest
    suffix: str  # of its columns in the tables

    @property
    def sign(self) -> int:
        return 1 if self.name == "highest" else -1


def both_ends(target: CodedOutcome) -> tuple[ScoreEnd, ScoreEnd]:
    if target.lower_is_better and target.form != "labels":
        return ScoreEnd("lowest", ""), ScoreEnd("highest", REVERSED)
    return ScoreEnd("highest", ""), ScoreEnd("lowest", REVERSED)


def reported_ends(target: CodedOutcome) -> tuple[ScoreEnd, ...]:
    """Only the user knows which end is wanted, so unless they have said, both are reported."""
    ends = both_ends(target)
    return ends[:1] if target.is_direction_given or target.form == "labels" else ends


def predicted_name(target: CodedOutcome, label: str = "") -> str:
    """As in `the highest predicted ...`. `label` is the class, for a target of labels."""
    if target.form == "number":
        return target.name
    return f"chance of {target.name} = {label}" if label else f"chance of {target.name}"


def by_class(table: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """Each label with its rows, or for any other target the whole table."""
    if "class" not in table:
        return [("", table)]
    return [(str(label), rows) for label, rows in table.groupby("class", sort=False)]


def with_classes(target: CodedOutcome, frames: list[pd.DataFrame]) -> pd.DataFrame:
    """One table, from one for each of a model's outputs."""
    if target.form != "labels":
        return frames[0]
    named = zip(target.classes, frames, strict=True)
    return pd.concat([each.assign(**{"class": name}) for name, each in named], ignore_index=True)


def taken_from(end: ScoreEnd, predicted: np.ndarray, share: float) -> np.ndarray:
    """As `select`. Scores are rounded, so that the same answers tie anywhere in a product."""
    merit = (predicted - predicted.mean()) / (predicted.std() or 1)
    return select(np.round(end.sign * merit, 4), share)


def at_end(table: pd.DataFrame, end: ScoreEnd) -> pd.DataFrame:
    """The table with this end's figures under the plain names."""
    if not end.suffix:
        return table
    own = [name for name in table.columns if name.endswith(end.suffix)]
    return table.assign(**{name.removesuffix(end.suffix): table[name] for name in own})


@dataclass(frozen=True)
class ImpactAudit:
    target: CodedOutcome
    share: float  # of the people, who are taken
    cut: float | None = None  # if there is one, those who pass it are taken instead

    def table(
        self, protected: dict[str, Groups], predicted: np.ndarray, people: np.ndarray | None = None
    ) -> pd.DataFrame:
        """`impact.csv`, from each person's first row. A target of labels has rows for each."""
        once = first_rows(people, np.arange(len(predicted)))
        groups, ends = taken(protected, once), both_ends(self.target)
        frames = [
            self._both_ways(groups, [taken_from(end, own, self.share) for end in ends])
            for own in predicted[once].T
        ]
        return with_classes(self.target, frames)

    def table_of_passes(self, protected: dict[str, Groups], passes: np.ndarray) -> pd.DataFrame:
        """`impact.csv` at a cut, from a row a person. The other end is those who fail."""
        return self._both_ways(protected, [passes.astype(float), (~passes).astype(float)])

    def _both_ways(self, groups: dict[str, Groups], selected: list[np.ndarray]) -> pd.DataFrame:
        first, other = (judged_impact(groups, each) for each in selected)
        frame = first.loc[:, ["column", "group", "n", *_FIGURES]]
        frame = frame.join(other.loc[:, _FIGURES].add_suffix(REVERSED))
        tests = first.loc[:, _TESTS].join(other.loc[:, _TESTS].add_suffix(REVERSED))
        return frame.assign(end=both_ends(self.target)[0].name).join(tests)

    def sentences(self, impact: pd.DataFrame) -> list[str]:
        """A verdict on every protected column, for each choice."""
        return [_verdicts(who, rows) for who, rows in self._choices(impact) if len(rows)]

    def section(self, impact: pd.DataFrame, used: list[str]) -> Section:
        """`used` are the protected columns that are features too."""
        unseen = f"Apart from {listed(used)}, the" if used else "The"
        text = (
            "The impact ratio is a group's selection rate over the highest group's, and low and "
            "high bound its 90% interval. A group fails the four-fifths rule if its ratio is below "
            "0.80 and an exact test puts the gap beyond chance (p below 0.05). It passes if its "
            "ratio is 0.80 or more and its low is 0.60 or more. Otherwise there are too few people "
            "to say. A gap that passes but has a small p may still count in law. "
            f"{unseen} model never saw these columns, but others can stand in for "
            "them. Groups of under five are merged."
        )
        if self.cut is None and len(reported_ends(self.target)) > 1:
            text += " Both ends are shown; --lower-is-better or --no-lower-is-better picks one."
        return Section("Adverse impact", [text, *self.grids(impact)])

    def grids(self, impact: pd.DataFrame) -> list[Grid]:
        grids = []
        for who, rows in self._choices(impact):
            shown = rows.loc[:, ["column", "group", "n", *_FIGURES, *_TESTS]]
            shown = in_reading_order(shown, "group", "column").head(_MOST_ROWS)
            for name in ("impact_ratio", "high"):
                shown[name] = shown_ratio(shown[name])
            shown["low"] = shown_bound(shown["low"])
            shown["p_value"] = shown_p(shown["p_value"])
            caption = part_shown(len(shown), len(rows), "groups", "the CSV file").strip()
            grids.append(Grid(shown.rename(columns=_HEADINGS), caption, _FORMATS, f"Taking {who}"))
        return grids

    def _choices(self, impact: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
        """Each choice to report: who is taken, and its rows."""
        if self.cut is not None:
            side = "below" if self.target.lower_is_better else "above"
            return [(f"those at or {side} the cut of {self.cut:g}", impact)]
        start = f"the {100 * self.share:.4g}% with the"
        return [
            (
                f"{start} {end.name} predicted {predicted_name(self.target, label)}",
                at_end(rows, end),
            )
            for label, rows in by_class(impact)
            for end in reported_ends(self.target)
        ]


def _verdicts(who: str, impact: pd.DataFrame) -> str:
    """A column with only one group has nothing to judge, however many people there are."""
    known = impact.loc[impact["group"] != MISSING]
    is_alone = ~known["column"].duplicated(keep=False) & ~known["group"].str.endswith(SMALL_GROUPS)
    alone, sentences = known.loc[is_alone], []
    if len(compared := impact.loc[~impact["column"].isin(alone["column"])]):
        sentences.append(_judged(who, compared))
    if len(alone):
        groups = listed(alone["column"] + " (" + alone["group"] + ")", len(alone))
        sentences.append(f"There is only one group, and so nothing to compare, for {groups}.")
    return " ".join(sentences)


def _judged(who: str, impact: pd.DataFrame) -> str:
    named: dict[ImpactVerdict, list[str]] = {verdict: [] for verdict in ImpactVerdict}
    for column, rows in impact.sort_values("impact_ratio").groupby("column", sort=False):
        verdict = attribute_verdict(rows)
        own = rows.loc[rows["verdict"] == verdict]
        if verdict is ImpactVerdict.PASSES or own.empty:
            named[verdict].append(str(column))
            continue
        ratios = zip(own["group"], shown_ratio(own["impact_ratio"]), strict=True)
        groups = [f"{group} ({ratio:.2f})" for group, ratio in ratios]
        named[verdict].append(f"{column} = {listed(groups, _MOST_NAMED)}")
    fails, passes, too_few = (
        listed(named[each], len(named[each]))
        for each in (ImpactVerdict.FAILS, ImpactVerdict.PASSES, ImpactVerdict.TOO_FEW)
    )
    doubt = f" There are too few to say for {too_few}." if too_few else ""
    if fails:
        also = f" It passes for {passes}." if passes else ""
        return f"Taking {who} would fail the four-fifths rule for {fails}.{also}{doubt}"
    if passes:
        return f"Taking {who} passes the four-fifths rule for {passes}.{doubt}"
    return f"Taking {who}, there are too few to say how the four-fifths rule falls for {too_few}."
