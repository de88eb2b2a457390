"""Puts the answers of a rating scale in order, and numbers them from 1."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping
from functools import lru_cache

import numpy as np

from . import scale_words as words

# The value of each folded label.
Scale = dict[str, float]

MOST_STEPS = 16
_FEWEST_STEPS = 3
_REMEMBERED = 256  # labels, each of which a column's reading looks at many times
# A scale may have a slip or two, in a few rows, beside this many steps.
_MOST_SLIPS, _SHARE_OF_SLIPS, _STEPS_BESIDE_SLIPS = 2, 0.03, 4
_NUMBER = r"(?P<number>-?[0-9]{1,2})"
_NUMBERED = [
    re.compile(rf"[(\[]?{_NUMBER}(?:[-–—=:.)\] ]+\(?(?P<words>[^\W\d_].*?)\)?)?"),
    re.compile(rf"(?P<words>[^\W\d_].*?) ?(?:[(\[]|[-–—=:] ){_NUMBER}[)\]]?"),
]
_LATIN_ACCENT = re.compile("(?<=[a-z])[\u0300-\u036f]+")


@lru_cache(_REMEMBERED)
def _plain(label: str) -> str:
    """As the lists of words spell it."""
    bare = _LATIN_ACCENT.sub("", unicodedata.normalize("NFD", label.casefold()))
    bare = re.sub("['’]", "", unicodedata.normalize("NFC", bare))
    return " ".join(re.findall(r"[^\W_]+", bare))


def _split_number(label: str) -> tuple[float, str] | None:
    for form in _NUMBERED:
        if found := form.fullmatch(label):
            return float(found["number"]), found["words"] or ""
    return None


@lru_cache(_REMEMBERED)
def is_no_answer(label: str) -> bool:
    """`Don't know`, `9 - Refused`, `Don't know / not applicable` and their like."""
    numbered = _split_number(label)
    text = numbered[1] if numbered else label
    parts = [_plain(part) for part in re.split(r" ?/ ?| or ", text)]
    if _plain(text) in words.NO_ANSWER or text.endswith("(n/a)"):
        return True
    return len(parts) > 1 and all(part in words.NO_ANSWER | words.UNSURE for part in parts)


def states_no_value(text: str) -> bool:
    """Whether a cell among numbers or dates says that there is none to give."""
    return _plain(text) in words.UNSURE or is_no_answer(text)


def find_scale_among(rows: Counter[str]) -> Scale | None:
    """As `find_scale`, given each label's rows, and leaving out a slip or two."""
    labels = sorted(rows, key=lambda label: (rows[label], label))
    for slips in range(_MOST_SLIPS + 1):
        are_rare = sum(rows[label] for label in labels[:slips]) <= _SHARE_OF_SLIPS * rows.total()
        if slips and not (are_rare and len(labels) - slips >= _STEPS_BESIDE_SLIPS):
            break
        if scale := find_scale(labels[slips:]):
            return scale if slips == 0 else _by_most_initials(labels) or scale
    return _by_most_initials(labels)


def _by_most_initials(labels: Collection[str]) -> Scale | None:
    """Four of SD, D, N, A and SA are that scale, however many rows have a further letter."""
    for ladder in words.INITIALS:
        steps = [label for label in labels if _plain(label) in ladder]
        unanswered = list(filter(is_no_answer, labels))
        slips = len(labels) - len(steps) - len(unanswered)
        if len(steps) >= _STEPS_BESIDE_SLIPS and slips <= _MOST_SLIPS:
            return find_scale([*steps, *unanswered])
    return None


def find_scale(labels: Collection[str]) -> Scale | None:
    """Values for folded labels that make a scale. One that is no answer gets NaN."""
    answers = [label for label in labels if not is_no_answer(label)]
    if not _FEWEST_STEPS <= len(answers) <= MOST_STEPS:
        return None
    sure = [label for label in answers if _plain(label) not in words.UNSURE]
    scale = _by_numbers(answers) or _by_words(answers) or _by_words(sure)
    if scale is None or len(set(scale.values())) < _FEWEST_STEPS:
        return None
    return {label: scale.get(label, math.nan) for label in labels}


def extend_scale(known: Mapping[str, float], labels: Collection[str]) -> Scale:
    """An earlier file's values, and for a step that it lacked, one between or beyond them."""
    scale = dict(known)
    for label in set(labels) - known.keys():
        if is_no_answer(label):
            scale[label] = math.nan
        elif joint := find_scale([*known, label]):
            places, values = np.array(sorted((joint[step], known[step]) for step in known)).T
            beyond = joint[label] - np.clip(joint[label], places[0], places[-1])
            direction = np.sign(values[-1] - values[0])
            scale[label] = float(np.interp(joint[label], places, values) + direction * beyond)
    return scale


def _by_numbers(labels: Collection[str]) -> Scale | None:
    """`1 - Never` to `5 - Always`. Numbers alone prove no order: `1 - Sales`, `2 - Legal`."""
    split = {label: parts for label in labels if (parts := _split_number(label))}
    numbers = sorted({number for number, _ in split.values()})
    worded = {text: number for number, text in split.values() if text}
    pairs = {(number, text) for number, text in split.values() if text}
    if len(split) < len(labels) or not worded or len(set(worded.values())) < len(pairs):
        return None
    ends = {numbers[0], numbers[-1]}
    anchors = {*ends, sum(ends) / 2}
    is_anchored = len(worded) < len(numbers) and ends <= set(worded.values()) <= anchors
    familiar = sum(_is_scale_word(_plain(text)) for text in worded)
    if is_anchored or familiar > len(worded) / 2 or _by_words(worded):
        return {label: number for label, (number, _) in split.items()}
    return None


def _is_scale_word(phrase: str) -> bool:
    return any(_rung(ladder, phrase) for ladder in words.LADDERS) or _is_middle(phrase)


def _by_words(labels: Collection[str]) -> Scale | None:
    phrases = {label: _plain(label) for label in labels}
    distinct = set(phrases.values())
    steps = _by_ladder(distinct) or _by_degree(distinct)
    return steps and {label: steps[phrase] for label, phrase in phrases.items()}


def _rung(ladder: Mapping[str, int], phrase: str) -> int:
    """From 1, or 0 where the ladder lacks it."""
    short = " ".join(word for word in phrase.split() if word not in words.YARDSTICKS)
    return ladder.get(phrase) or ladder.get(short, 0)


def _by_ladder(phrases: Collection[str]) -> Scale | None:
    # Single letters are as likely to be shifts or grades.
    has_pair = any(len(phrase) > 1 for phrase in phrases)
    for ladder in [*words.LADDERS, *(words.INITIALS if has_pair else [])]:
        rungs = {phrase: _rung(ladder, phrase) for phrase in phrases}
        # Two words on one rung are two steps whose order is not known.
        if all(rungs.values()) and len(set(rungs.values())) == len(rungs):
            return _numbered(rungs, set(rungs.values()))
    return None


def _is_middle(phrase: str) -> bool:
    tokens = phrase.split()
    if phrase in words.MIDDLE or not words.NEITHER.isdisjoint(tokens):
        return True
    return tokens.count("ne") == 2 or tokens.count("niet") == 2  # né ... né


def _by_degree(phrases: Collection[str]) -> Scale | None:
    """Degrees of any one quality and its opposite: `very unfair`, `neutral`, `somewhat fair`."""
    middles = [phrase for phrase in phrases if _is_middle(phrase)]
    middles = middles or [phrase for phrase in phrases if phrase in words.UNSURE]
    parts: dict[str, tuple[int, str]] = {}
    for phrase in set(phrases).difference(middles):
        tokens = [word for word in phrase.split() if word not in words.FILLERS]
        degree = words.DEGREES.get(words.DEGREE_WORDS.intersection(tokens))
        if degree is None:
            return None
        parts[phrase] = degree, " ".join(word for word in tokens if word not in words.DEGREE_WORDS)
    signs = _signs({quality for _, quality in parts.values()})
    if signs is None:
        return None
    ranks = {phrase: degree * signs[quality] for phrase, (degree, quality) in parts.items()}
    if len(set(ranks.values())) < len(ranks):
        return None
    steps = set(ranks.values())
    low, high = {-rank for rank in steps if rank < 0}, {rank for rank in steps if rank > 0}
    # A scale with two ends is symmetrical, even if no one chose some step.
    if (middles or -1 in signs.values()) and (low <= high or high <= low):
        steps |= {-rank for rank in steps}
    if middles:
        steps.add(0)
    return _numbered(ranks | dict.fromkeys(middles, 0), steps)


def _signs(qualities: set[str]) -> dict[str, int] | None:
    """1 for the quality and -1 for its opposite; None if there are others."""
    named = sorted(qualities - {""})  # `Not at all` needs no noun
    if len(named) < 2:
        is_low = bool(named) and qualities <= words.OPPOSITES.keys()
        return dict.fromkeys(qualities, -1 if is_low else 1)
    if len(qualities) == 2:
        for low, high in (named, named[::-1]):
            prefixed = low in [prefix + high for prefix in words.NEGATIVE_PREFIXES]
            if prefixed or words.OPPOSITES.get(low) == high:
                return {low: -1, high: 1}
    return None


def _numbered(ranks: Mapping[str, int], steps: set[int]) -> Scale:
    return {phrase: sorted(steps).index(rank) + 1.0 for phrase, rank in ranks.items()}
