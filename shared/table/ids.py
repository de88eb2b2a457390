"""Matches ids between files, one of which may have lost their zeros or changed their case."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from .serials import places_among

_WHOLE = re.compile(r"0*([0-9]+)(?:\.0+)?")


def loose_id(text: str) -> str:
    found = _WHOLE.fullmatch(text)
    return found[1] if found else text.casefold()


def match_ids(ids: Sequence[str], known: Sequence[str]) -> np.ndarray:
    """Each id's place in `known`, or -1. Both lists are of distinct ids.

    Ids that differ as written match only where no other id of either list is as near.
    """
    places = places_among(ids, known)
    if (places >= 0).all():
        return places
    own, theirs = list(map(loose_id, ids)), list(map(loose_id, known))
    counts = Counter(own) + Counter(theirs)
    place_of = {key: place for place, key in enumerate(theirs) if counts[key] == 2}
    for index in np.flatnonzero(places < 0).tolist():
        places[index] = place_of.get(own[index], -1)
    return places


def with_one_spelling(files: Sequence[Sequence[str]]) -> list[list[str]]:
    """Each file's texts, with 42 as 0042 if another file has that, and no file has both."""
    loose = {text: loose_id(text) for text in set().union(*files)}
    spellings = Counter(loose.values())
    varied = {text for text, key in loose.items() if spellings[key] > 1}
    apart: set[str] = set()
    for texts in files:
        counts = Counter(loose[text] for text in varied.intersection(texts))
        apart |= {key for key, count in counts.items() if count > 1}
    fullest = sorted(varied, key=lambda text: ("." not in text, len(text), text))
    best = {loose[text]: text for text in fullest if loose[text] not in apart}
    respelt = {text: best.get(loose[text], text) for text in varied}
    return [[respelt.get(text, text) for text in texts] for texts in files]
