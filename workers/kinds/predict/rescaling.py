"""Ratings that a new file gives on another scale than the model's study did."""

import math
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from ....shared.errors import Answer, Question, UserError
from ....shared.questions import as_pattern, ask
from ....shared.specs.predict import Conversion, PredictSpec, parse_rescale
from ....shared.table import Table
from ....shared.table.missing_codes import FAR_CODES
from ...models.selection.coding import Coding
from ...models.selection.model import ScoredRows
from ...people.groups import taken
from ...report.wording import listed

Ends = tuple[float, float]

_WIDEST_RATING, _SLIDER = 10, (0, 100)
_MANY_ITEMS = 3
_STRAYS = 0.05  # of an item's answers; with more off the scale, they are no slips
_FEWEST_FOR_A_SLIP = 10  # people, among whom one alone shows nothing
_FEWEST_FOR_A_MEAN = 30
_NARROWEST_FOR_A_GAP, _HALF_STEP = 3, 0.5  # steps of a scale
_TAIL = 0.005  # of the answers at each end, as in a coding's span
_CLEAR = 3  # a log-likelihood ratio


@dataclass(frozen=True, eq=False)
class _Rating:
    coding: Coding
    answers: np.ndarray  # the file's, without blanks and codes for them

    @property
    def ends(self) -> Ends:
        return math.floor(self.coding.span[0]), math.ceil(self.coding.span[1])

    def is_near(self, scale: Ends) -> bool:
        """A span lacks an end that few in the study chose."""
        return np.abs(np.subtract(self.ends, scale)).max() <= max(1, (scale[1] - scale[0]) / 4)

    def departs_from(self, scale: Ends) -> bool:
        """Many answers are off the scale, some are and the mean follows, or its top is unused."""
        answers, (low, high) = self.answers, scale
        slips = max(_STRAYS * len(answers), 1) if len(answers) >= _FEWEST_FOR_A_SLIP else 0
        if np.count_nonzero((answers < low) | (answers > high)) > slips:
            return True
        if len(answers) < _FEWEST_FOR_A_MEAN:
            return False
        centre, (least, most) = self.coding.centre, _range_of(answers)
        drift = answers.clip(low, high).mean() - centre
        if (drift > _HALF_STEP and answers.max() > high) or (
            drift < -_HALF_STEP and answers.min() < low
        ):
            return True
        # A short list lacks low answers, so only an unused top shows a shorter scale.
        lacks_top = most + _HALF_STEP < min(centre + self.coding.scale, high)
        return lacks_top and least < most and high - low >= _NARROWEST_FOR_A_GAP

    def evidence_for(self, conversion: Conversion) -> float:
        """The log-likelihood ratio of the mean answer, converted against as written."""
        mean, coding = self.answers.mean(), self.coding
        written, converted = (np.array([mean, conversion(mean)]) - coding.centre) / coding.scale
        return len(self.answers) * (written**2 - converted**2) / 2


def on_study_scales(
    spec: PredictSpec, codings: list[Coding], table: Table
) -> tuple[Table, list[str]]:
    """The table with `rescale` applied, and what to say of that. Asks about the other ratings."""
    numeric = {
        table[each.name].name: each
        for each in codings
        if each.is_ordered and table[each.name].kind == "number" and not table[each.name].is_scale
    }
    conversions: dict[str, Conversion | None] = {}
    for pattern, conversion in map(parse_rescale, spec.rescale):
        if not (names := [name for name in table.resolve([pattern]) if name in numeric]):
            raise UserError(f"the model reads no numbers in {pattern!r}; leave it out of --rescale")
        conversions |= dict.fromkeys(names, conversion)
    ratings = [
        _Rating(coding, answers)
        for name, coding in numeric.items()
        if name not in conversions
        and (0 < coding.span[1] - coding.span[0] <= _WIDEST_RATING or coding.span == _SLIDER)
        and len(answers := _answers(table[name].numbers()))
    ]
    _ask_about_scales(ratings, len(numeric))

    numbers, alike = {}, dict[Conversion, list[str]]()
    for name, conversion in conversions.items():
        if conversion:
            own, (low, high) = table[name].numbers(), sorted(conversion.given)
            is_code = np.isin(own, FAR_CODES) & ((own < low) | (own > high))
            numbers[name] = np.where(is_code, own, conversion(own).round(6))
            alike.setdefault(conversion, []).append(name)
    notes = [f"Read {each} in {listed(names)}." for each, names in alike.items()]
    return table.with_numbers(numbers), notes


def at_nearest_points(
    codings: list[Coding], cases: ScoredRows, written: Table, converted: Table
) -> ScoredRows:
    """An answer that lands halfway between two states takes that nearer the study's mean.

    Reasons quote each answer as it was given.
    """
    codes = cases.codes.copy()
    for feature, coding in enumerate(codings):
        if (column := converted[coding.name]) is not written[coding.name]:
            nudged = np.nextafter(column.numbers(), coding.centre)
            codes[:, feature] = coding.codes(column.with_numbers(nudged))[cases.rows]
    given = taken({name: written[name].groups() for name in cases.numbers}, cases.rows)
    return replace(cases, codes=codes, numbers=given)


def _answers(numbers: np.ndarray) -> np.ndarray:
    return numbers[~np.isnan(numbers) & ~np.isin(numbers, FAR_CODES)]


def _range_of(answers: np.ndarray) -> Ends:
    low, high = np.quantile(answers, [_TAIL, 1 - _TAIL], method="nearest")
    return math.floor(low), math.ceil(high)


def _ask_about_scales(ratings: list[_Rating], features: int) -> None:
    """One question for each set of items that shared a scale, if many of them have left it."""
    unjudged = ratings
    while unjudged:
        commonest = Counter(each.ends for each in unjudged).most_common(1)[0][0]
        items = [each for each in unjudged if each.is_near(commonest)]
        unjudged = [each for each in unjudged if each not in items]
        study = min(each.ends[0] for each in items), max(each.ends[1] for each in items)
        moved = [each for each in items if each.departs_from(study)]
        if len(moved) < min(_MANY_ITEMS, features):
            continue
        found = _range_of(np.concatenate([each.answers for each in moved]))
        if not (conversions := _conversions(found, study, moved)):
            continue
        # Other items of the set go with those unless their means say no; narrower ones, if yes.
        likeliest = conversions[0]
        moved += [e for e in items if e not in moved and e.evidence_for(likeliest) > -_CLEAR]
        moved += [
            each
            for each in unjudged
            if study[0] <= each.ends[0] < each.ends[1] <= study[1]
            and each.evidence_for(likeliest) > _CLEAR
        ]
        unjudged = [each for each in unjudged if each not in moved]
        ask(_question([each for each in ratings if each in moved], found, conversions, features))


def _conversions(found: Ends, study: Ends, items: list[_Rating]) -> list[Conversion]:
    """The shifted and stretched scales that hold these answers, the likeliest first."""
    (least, most), (low, high) = found, study
    scales = [(most - (high - low), most), (least, least + high - low), (min(least, low), most)]
    if least <= 1 or most - least > high - low:
        scales.append((min(least, 1), most))
    conversions = [
        Conversion(scale, study)
        for scale in dict.fromkeys(scales)
        if scale != study and scale[0] <= least <= most <= scale[1] and scale[0] < scale[1]
    ]
    return sorted(conversions, key=lambda each: -sum(item.evidence_for(each) for item in items))


def _question(
    items: list[_Rating], found: Ends, conversions: list[Conversion], features: int
) -> Question:
    names = [each.coding.name for each in items]
    patterns = ["*"] if len(names) == features else list(map(as_pattern, names))
    low, high = conversions[0].study

    def answer(text: str, reading: object) -> Answer:
        return Answer(text, {"rescale": [f"{pattern}={reading}" for pattern in patterns]})

    answers = []
    for each in conversions:
        first, last = each.given
        how = "shifted" if last - first == high - low else "stretched or shrunk"
        answers.append(answer(f"{first:g} to {last:g}, {how} to fit the study's", each))
    # A column that is mostly far out of range is refused as it stands.
    if not any(each.coding.is_far_outside(each.answers).mean() > 0.5 for each in items):
        answers.append(answer("The study's own; take the answers as they are", "keep"))
    text = (
        f"Answers to {listed(map(repr, names))} run from {found[0]:g} to {found[1]:g}, but in the "
        f"model's study from {low:g} to {high:g}. What scale are they on?"
    )
    return Question("rescale", text, answers)
