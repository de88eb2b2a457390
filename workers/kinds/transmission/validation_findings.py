"""What the validation study's tables say, in sentences."""

from typing import Any

import numpy as np
import pandas as pd

from ...models.selection.audit import ScoreEnd, at_end, by_class, predicted_name, reported_ends
from ...models.selection.model import CodedOutcome
from ...people.impact import (
    SIGNIFICANT,
    UNNAMED,
    ImpactVerdict,
    shown_ratio,
)
from ...report.wording import listed, rounded
from .corrections import BOTH, NONE, RANGE, RELIABILITY
from .fairness import OTHERS
from .frontier import AS_VALID, UNPROTECTED
from .scores import score_name
from .significance import holm

_MOST_NAMED = 3
_LEAST_SPREAD_RATIO = 0.9
_CORRECTED_FOR = {
    RELIABILITY: "the criterion's reliability",
    RANGE: "range restriction",
    BOTH: "both",
}


def outcome_text(value: float, target: CodedOutcome) -> str:
    return rounded(value) if target.form == "number" else f"{value:.1%}"


def group_names(rows: pd.DataFrame) -> pd.Series:
    return rows["column"] + " = " + rows["group"]


def judged_groups(cuts: pd.DataFrame) -> pd.DataFrame:
    """The rows of named groups that are compared with another."""
    return cuts.loc[cuts["verdict"] != ""]


def across_cuts(cuts: pd.DataFrame, target: CodedOutcome, *, only_clear: bool = False) -> list[str]:
    """For each end at which some cut fails, the group that fails at most of them.

    Of so many tests, one often fails by luck. `only_clear` applies Bonferroni's correction.
    """
    sentences = []
    for label, own in by_class(cuts):
        for end in reported_ends(target):
            rows = judged_groups(at_end(own, end))
            names = group_names(rows)
            fails = rows["verdict"] == ImpactVerdict.FAILS
            level = SIGNIFICANT / max(len(rows), 1)
            if not fails.any() or (only_clear and rows.loc[fails, "p_value"].min() >= level):
                continue
            name = names.loc[fails].value_counts().sort_index().idxmax()
            ratios = at_end(own, end).loc[group_names(own) == name, "impact_ratio"]
            low, high = shown_ratio([ratios.min(), ratios.max()])
            others = sorted(set(names[fails]) - {name})
            also = f" Some cuts also fail for {listed(others, _MOST_NAMED)}." if others else ""
            sentences.append(
                f"Among people whom the model did not see, {(fails & (names == name)).sum()} of "
                f"{len(ratios)} cuts that take the {end.name} predicted "
                f"{predicted_name(target, label)} would fail for {name}, whose impact ratio runs "
                f"from {low:.2f} to {high:.2f}.{also}"
            )
    return sentences


def unequal_lines(fairness: pd.DataFrame, target: CodedOutcome) -> list[str]:
    """The differences that survive Holm's correction for the number of groups and tests."""
    rows = fairness.loc[~fairness["group"].isin(UNNAMED) & (fairness["compared_with"] != OTHERS)]
    p_values = rows.loc[:, ["intercept_p", "slope_p"]].to_numpy(float, copy=True)
    is_tested = ~np.isnan(p_values)
    p_values[is_tested] = holm(p_values[is_tested])
    sentences = []
    for place in np.argsort(np.nan_to_num(p_values, nan=1).min(axis=1), kind="stable"):
        row, (by_level, by_slope) = rows.iloc[place], p_values[place] < SIGNIFICANT
        who, other = (f"{row['column']} = {row[each]}" for each in ("group", "compared_with"))
        what = predicted_name(target, row.get("class", ""))
        if by_level:
            is_over = row["gap"] < 0
            is_other = group_names(fairness) == other
            if "class" in fairness:
                is_other &= fairness["class"] == row["class"]
            own, theirs = (
                [outcome_text(each[name], target) for name in ("predicted", "actual")]
                for each in (row, fairness.loc[is_other].iloc[0])
            )
            sentences.append(
                f"The model {'over' if is_over else 'under'}predicts for {who}"
                f"{_whose_favour(target, is_over=is_over)}. It puts their {what} at {own[0]} on "
                f"average, and it is really {own[1]}. For {other} it says {theirs[0]}, and it is "
                f"really {theirs[1]}."
            )
        if by_slope:
            slope = (
                f"A higher score does not bring the same rise in {what} for {who} as for {other}."
            )
            sentences.append(f"{sentences.pop()} {slope}" if by_level else slope)
    return sentences


def _whose_favour(target: CodedOutcome, *, is_over: bool) -> str:
    if not target.is_direction_given or target.form == "labels":
        return ""
    return ", to their cost" if is_over == target.lower_is_better else ", in their favour"


def fairness_summary(fairness: pd.DataFrame, target: CodedOutcome) -> list[str]:
    if found := unequal_lines(fairness, target):
        return found
    if fairness["intercept_p"].dropna().empty:
        return ["No two groups could be compared, so differential prediction is untested."]
    return [
        "No group's intercept or slope differs by more than chance explains. With groups of under "
        "a few hundred people, these tests miss all but large differences."
    ]


def better_forms(alternatives: pd.DataFrame, target: CodedOutcome, end: ScoreEnd) -> list[str]:
    """How the forms that the searched people chose fared among the held-out ones."""
    rows = at_end(alternatives, end)
    saved, chosen = rows.iloc[0], rows.loc[rows["proposed"] != ""]
    start = f"For taking the {end.name}, " if len(reported_ends(target)) > 1 else ""
    if chosen.empty:
        text = (
            f"no other form, of {len(rows) - 1} tried, has clearly less impact and as much "
            "validity, or reaches four fifths with half of that validity."
        )
        return [start + text if start else text.capitalize()]
    sentences = []
    for row in chosen.to_dict("records"):
        before, after = shown_ratio([saved["impact_ratio"], row["impact_ratio"]])
        if row["proposed"] == UNPROTECTED:
            verdict = "Unlike the saved model, it reads no column that is recognised as protected."
        elif not row["confirmed"]:
            hope = "as valid and fairer" if row["proposed"] == AS_VALID else "fair enough to pass"
            verdict = (
                f"It seemed {hope} among the searched people, but that is not confirmed, "
                "so it is not chosen."
            )
        elif row["proposed"] == AS_VALID:
            verdict = "That is less impact for much the same validity."
        else:
            verdict = "It is the most valid form that reaches four fifths."
        sentences.append(
            f"{start}{'a' if start else 'A'} form {_changes(row)} moves the lowest impact ratio "
            f"among {saved['n']:,} held-out people from {before:.2f} to {after:.2f}, and the "
            f"{score_name(target.form)} from {saved['score']:.2f} to {row['score']:.2f}. {verdict}"
        )
    return sentences


def two_ratios(
    alternatives: pd.DataFrame, impact: pd.DataFrame, end: ScoreEnd, everyone: int
) -> list[str]:
    """Why the saved model's ratio among the forms is not that of the verdict."""
    saved, impact = at_end(alternatives, end).iloc[0], at_end(impact, end)
    whole = impact.loc[group_names(impact) == saved["lowest_group"], "impact_ratio"].tolist()
    if np.isnan(saved["impact_ratio"]):
        return []
    own, low, high = shown_ratio(saved[["impact_ratio", "impact_low", "impact_high"]].tolist())
    text = (
        f"Among the {saved['n']:,} held-out people alone, the saved model's lowest ratio is "
        f"{own:.2f} (90% interval {low:.2f} to {high:.2f}), for {saved['lowest_group']}."
    )
    if whole:
        text += f" Among all {everyone:,} that group's is {shown_ratio(whole)[0]:.2f}."
    return [
        f"{text} The verdict rests on all of them, which is surer. Use the ratios below only to "
        "compare one form with another."
    ]


def _changes(form: dict[str, Any]) -> str:
    parts = [
        f"{word} {listed(form[column].split(' + '), _MOST_NAMED)}"
        for word, column in (("without", "dropped"), ("with", "added"))
        if form[column]
    ]
    return " and ".join(parts) or "of the same items"


def stand_ins(proxies: pd.DataFrame) -> list[str]:
    """Those that the model reads."""
    used = proxies.loc[proxies["stands_in"] & proxies["in_model"]]
    return [
        f"The model reads {listed(rows['feature'], _MOST_NAMED)}, which can stand in for {column} "
        f"(AUROC {'up to ' if len(rows) > 1 else ''}{rows['auroc'].max():.2f})."
        for column, rows in used.groupby("column", sort=False)
    ]


def corrected_validity(validity: pd.DataFrame) -> list[str]:
    figures = dict(zip(validity["correction"], validity["validity"], strict=True))
    plain = figures.pop(NONE)
    parts = [f"{value:.2f} for {_CORRECTED_FOR[name]}" for name, value in figures.items()]
    if not parts:
        return []
    text = (
        f"The correlation with the outcome is {plain:.2f} uncorrected. Corrected, it is "
        f"{listed(parts)}."
    )
    if abs(figures.get(RELIABILITY, 0.0)) == 1:
        text += " It would be over 1, so the reliability that you gave is too low for these data."
    if validity["spread_ratio"].min() < _LEAST_SPREAD_RATIO:
        text += " The applicants vary less than those hired: check that their table has them all."
    return [text]
