"""Compares forms on validity and impact: chooses on the searched people, confirms on others."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...models.selection.audit import ScoreEnd, both_ends, taken_from
from ...people.groups import members_of
from ...people.impact import FOUR_FIFTHS, UNNAMED, audited_groups, can_lead, ratios_to
from ...stats.intervals import Z_90
from .cases import Cases, cases_of, each_once
from .scores import Score, score
from .study import TransmissionStudy

# Why a form was proposed:
AS_VALID, PASSING, UNPROTECTED = "as valid", "passing", "reads no group"
_EQUAL_WITHIN = {"number": 0.02, "yes/no": 0.01}  # of a correlation, and of an AUROC
_CHANCE = {"number": 0.0, "yes/no": 0.5}
_LEAST_KEPT = 0.5  # of the validity above chance; a form that predicts nothing is always fair
_LEAST_RISE = 0.03  # of an impact ratio, for which a form is worth choosing


@dataclass(frozen=True)
class TriedForm:
    family: str
    features: list[int]
    predicted: np.ndarray  # for each row of `study.everyone`


class _Sample:
    """Some of the study's people, among whom forms are compared."""

    def __init__(self, study: TransmissionStudy, places: np.ndarray, share: float) -> None:
        self.places, self._share, self._target = places, share, study.target
        self._once = each_once(study, places)
        self._cases: Cases = cases_of(study, places, np.zeros((len(places), 1)))[0]
        self._groups = [members_of(audited_groups(each)) for each in self._cases.protected.values()]

    def score(self, predicted: np.ndarray) -> Score | None:
        return score(predicted[self._once, None], self._cases.actual[:, None], self._target.form)

    def selected(self, predicted: np.ndarray, end: ScoreEnd) -> np.ndarray:
        return taken_from(end, predicted[self._once], self._share)

    def lowest_ratio(self, selected: np.ndarray) -> tuple[float, str]:
        """Of any named group, as `impact_table` has it, and that group."""
        pair = self._worst_pair(selected)
        return (pair.ratio, pair.name) if pair else (math.nan, "")

    def __len__(self) -> int:
        return len(self._once)

    def interval(self, selected: np.ndarray) -> tuple[float, float]:
        """Of the lowest ratio."""
        pair = self._worst_pair(selected)
        if pair is None:
            return math.nan, math.nan
        both = selected[pair.leaders], selected[pair.members]
        rates, sizes = np.array([(each.mean(), len(each)) for each in both]).T
        _, low, high = ratios_to(0, rates, sizes)
        return float(low[1]), float(high[1])

    def narrows(self, before: np.ndarray, after: np.ndarray) -> bool:
        """Whether the group that fared worst gains on its leader, by more than chance."""
        pair = self._worst_pair(before)
        if pair is None:
            return False
        own, lead = (after - before)[pair.members], (after - before)[pair.leaders]
        error = math.sqrt(own.var(ddof=1) / len(own) + lead.var(ddof=1) / len(lead))
        return bool(own.mean() - lead.mean() > Z_90 * error)

    def _worst_pair(self, selected: np.ndarray) -> "_Shortfall | None":
        pairs = []
        for column, members in zip(self._cases.protected, self._groups, strict=True):
            rates = {label: selected[own].mean() for label, own in members.items()}
            sizes = np.array([len(own) for own in members.values()])
            leaders = np.array(list(members), object)[can_lead(list(members), sizes)]
            lead = max(leaders, key=rates.__getitem__, default=None)
            if lead is None or not rates[lead]:
                continue
            pairs += [
                _Shortfall(
                    min(rates[label] / rates[lead], 1), f"{column} = {label}", own, members[lead]
                )
                for label, own in members.items()
                if label not in (lead, *UNNAMED)
            ]
        return min(pairs, key=lambda pair: pair.ratio, default=None)


@dataclass(frozen=True)
class _Shortfall:
    ratio: float
    name: str
    members: np.ndarray
    leaders: np.ndarray


def compare_forms(
    study: TransmissionStudy, forms: list[TriedForm], share: float
) -> pd.DataFrame | None:
    """The saved model comes first, and its searched rows are not read. Its key is second."""
    parts = np.split(np.arange(len(study.everyone)), [len(study.searched)])
    training, held_out = (_Sample(study, places, share) for places in parts)
    scores = [held_out.score(form.predicted[held_out.places]) for form in forms]
    trained = [training.score(form.predicted[training.places]) for form in forms[1:]]
    if not (all(scores) and all(trained)):
        return None
    scores, own = [each for each in scores if each], set(forms[0].features)
    table = pd.DataFrame(
        {
            "features": [study.name(form.features) for form in forms],
            "form": [form.family for form in forms],
            "size": [len(form.features) for form in forms],
            "dropped": [study.name(sorted(own - set(form.features))) for form in forms],
            "added": [study.name(sorted(set(form.features) - own)) for form in forms],
            "score": [each.value for each in scores],
            "low": [each.low for each in scores],
            "high": [each.high for each in scores],
            "training_score": [np.nan, *(each.value for each in trained if each)],
        }
    )
    ends, kind = both_ends(study.target), study.target.form
    # Judged against the saved model, but proposed against its key, whose training figures compare.
    losses = [scores[0].value - each.value for each in scores]
    for end in ends:
        selected = [held_out.selected(form.predicted[held_out.places], end) for form in forms]
        ratios, groups = zip(*map(held_out.lowest_ratio, selected), strict=True)
        seen = [
            training.lowest_ratio(training.selected(form.predicted[training.places], end))[0]
            for form in forms[1:]
        ]
        proposed = ["", *_proposed(table["training_score"].to_numpy()[1:], np.array(seen), kind)]
        if forms[1].features != forms[0].features:  # the saved model reads a protected column
            proposed[1] = UNPROTECTED
        confirmed = []
        for why, ratio, takes, loss in zip(proposed, ratios, selected, losses, strict=True):
            is_fairer = bool(why) and ratio > ratios[0] and held_out.narrows(selected[0], takes)
            if why == AS_VALID:
                confirmed.append(is_fairer and loss <= _EQUAL_WITHIN[kind])
            elif why == PASSING:
                confirmed.append(is_fairer and ratio >= FOUR_FIFTHS)
            else:
                confirmed.append(is_fairer)
        lows, highs = zip(*map(held_out.interval, selected), strict=True)
        figures = {
            "impact_ratio": ratios,
            "on_frontier": on_frontier(table["score"].to_numpy(), np.array(ratios)),
            "lowest_group": groups,
            "training_impact_ratio": [np.nan, *seen],
            "chosen": np.where(confirmed, proposed, ""),
            "confirmed": confirmed,
            "proposed": proposed,
            "impact_low": lows,
            "impact_high": highs,
        }
        table = table.join(pd.DataFrame(figures).add_suffix(end.suffix))
    first = ["features", "score", "impact_ratio", "on_frontier"]
    return table.loc[:, [*first, *table.columns.drop(first)]].assign(
        end=ends[0].name, n=len(held_out)
    )


def _proposed(scores: np.ndarray, ratios: np.ndarray, kind: str) -> list[str]:
    """From training figures, of which the first are the whole key's.

    One choice is the fairest form that is as valid. If that is short of four fifths, another is
    the most valid form that reaches them.
    """
    chosen = [""] * len(scores)
    is_fairer = ratios >= ratios[0] + _LEAST_RISE
    reached = ratios[0]
    if (is_as_valid := is_fairer & (scores >= scores[0] - _EQUAL_WITHIN[kind])).any():
        best = int(np.where(is_as_valid, ratios, -1).argmax())
        chosen[best], reached = AS_VALID, ratios[best]
    predicts = scores - _CHANCE[kind] >= _LEAST_KEPT * (scores[0] - _CHANCE[kind])
    if reached < FOUR_FIFTHS and (passes := predicts & (ratios >= FOUR_FIFTHS)).any():
        chosen[int(np.where(passes, scores, -1).argmax())] = PASSING
    return chosen


def on_frontier(scores: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    """Marks the forms that no other matches on both figures and betters on one."""
    ratios = np.nan_to_num(ratios)
    matches = np.greater_equal.outer(scores, scores) & np.greater_equal.outer(ratios, ratios)
    return np.logical_not((matches & ~matches.T).any(axis=0))
