"""Decides what a column's cells are."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Protocol

import numpy as np

from ..errors import Answer
from ..questions import as_pattern
from ..text import command_line
from .bounds import place_bounds
from .cells import TextCells
from .codes import are_codes
from .dates import middle_of, parse_dates, with_middles
from .labels import MISSING_WORDS, YES_NO, fold, is_no_value
from .mixed_units import in_other_units
from .numbering import RowNumbers
from .numerals import parse_numbers
from .parsed import Parsed
from .periods import parse_periods
from .scales import MOST_STEPS, Scale, extend_scale, find_scale_among, states_no_value

Kind = Literal["number", "category", "yes/no", "date", "period", "empty"]

# Among a column's missing values, stands for all that cannot be read as its kind. No cell has it.
ALL_UNREAD = "\0all unread"

_SPELLINGS_OF_A_STEP = 4
# More different words than this among numbers or dates are not a form's fixed answers.
_MOST_WORDS = 1000
_SAMPLE = 200
_WHAT_TO_DO = "Unless you correct the file, what should be done?"
_NOUNS = {"number": "a number", "date": "a date", "period": "a period", "yes/no": "yes or no"}


def _parse_yes_no(texts: Sequence[str], name: str, now: int) -> Parsed:
    return Parsed({"": np.array([YES_NO.get(fold(text), np.nan) for text in texts], float)})


_PARSERS: dict[Kind, Callable[[Sequence[str], str, int], Parsed]] = {
    "number": lambda texts, name, now: parse_numbers(texts),
    "yes/no": _parse_yes_no,
    "date": parse_dates,
    "period": parse_periods,
}


@dataclass(frozen=True)
class Doubt:
    """What is unclear in a column, to follow its name. With answers it makes a question."""

    evidence: str
    asked: str = ""
    answers: Sequence[Answer] = ()
    # The option that settles it for the whole file, so that one question is enough.
    option: str | None = None
    # The first cell that is not of the column's kind, if that is the doubt.
    stray: str | None = None
    # The texts that cannot be read because of it.
    unread: np.ndarray | None = field(default=None, compare=False)

    @property
    def text(self) -> str:
        flags = " or ".join(command_line(answer.flags) for answer in self.answers)
        return f"{self.evidence}; give {flags}" if flags else self.evidence


@dataclass(frozen=True, eq=False)
class Reading:
    """A column's distinct texts as one kind. With `doubts`, the values are only the likeliest."""

    values: np.ndarray
    remarks: list[str] = field(default_factory=list)
    doubts: Sequence[Doubt] = ()
    unit: str = "day"


class Settler(Protocol):
    """Chooses between two ways of writing, such as the decimal marks."""

    wording: Mapping[str, str]

    def settle(self, column: "Interpreter", parsed: Parsed) -> tuple[str | None, Doubt | None]: ...


class Interpreter:
    """Reads the distinct texts of one column as each kind, when asked."""

    def __init__(
        self,
        name: str,
        cells: TextCells,
        missing_values: Sequence[str] = (),
        year: int = 2000,
        row_numbers: RowNumbers | None = None,
        *,
        scale: Scale | None = None,
        finds_scale: bool = True,
        places_bounds: bool = False,
        ignores_units: bool = False,
        has_partial_dates: bool = False,
    ) -> None:
        """The present `year` places two-digit years, so it bears on values but not on the kind."""
        self.name, self._year = name, year
        self.cells = cells
        self._row_numbers = row_numbers or RowNumbers()
        self._given_missing = {fold(word) for word in missing_values if word != ALL_UNREAD}
        self._drops_unread = ALL_UNREAD in missing_values
        self._given_scale, self._finds_scale = scale, finds_scale
        self._places_bounds, self.ignores_units = places_bounds, ignores_units
        self.has_partial_dates = has_partial_dates
        self._parsed: dict[Kind, Parsed] = {}

    @cached_property
    def blank(self) -> np.ndarray:
        """Which texts are missing even among labels."""
        texts = self.cells.texts
        blank = self.cells.where(is_no_value)
        if given := self._given_missing:
            blank |= [fold(text) in given for text in texts]
            blank |= np.isin(parse_numbers(texts).values, parse_numbers(list(given)).values)
        return blank

    @cached_property
    def absent(self) -> np.ndarray:
        """Which texts are missing among numbers, dates or yes/no."""
        words = self.cells.where(lambda t: not t[-1:].isdigit() and fold(t) in MISSING_WORDS)
        return self.blank | words

    @cached_property
    def scale(self) -> Scale | None:
        """Each folded label's value, if they are the words of a rating scale."""
        is_few = 2 < len(self.cells.texts) <= MOST_STEPS * _SPELLINGS_OF_A_STEP
        if not (self._given_scale or (self._finds_scale and is_few)):
            return None
        rows: Counter[str] = Counter()
        for index in np.flatnonzero(~self.absent):
            rows[fold(self.cells.texts[index])] += int(self.cells.counts[index])
        labels = sorted(rows, key=lambda label: (rows[label], label))
        if self._given_scale:
            return extend_scale(self._given_scale, labels[-MOST_STEPS * _SPELLINGS_OF_A_STEP :])
        if not any(char.isalpha() for label in labels for char in label):
            return None
        return find_scale_among(rows)

    def _parse_scale(self, scale: Scale) -> Parsed:
        labels = [fold(text) for text in self.cells.texts]
        values = np.where(self.absent, np.nan, [scale.get(label, np.nan) for label in labels])
        no_answer = np.isnan(values) & np.array([label in scale for label in labels])
        return Parsed({"": values}, placeholders=no_answer, remarks=["words of a scale, in order"])

    def parsed(self, kind: Kind) -> Parsed:
        if kind == "number" and kind not in self._parsed and self.scale:
            self._parsed[kind] = self._parse_scale(self.scale)
        if kind not in self._parsed:
            cells = zip(self.cells.texts, self.absent.tolist(), strict=True)
            texts = ["" if absent else text for text, absent in cells]
            if kind == "number" and self.ignores_units:
                bare = parse_numbers([text.replace("%", "").strip() for text in texts])
                parsed = replace(bare, fault=None, remarks=["units ignored"])
            else:
                parsed = _PARSERS[kind](texts, self.name, self._year)
            if kind == "date" and self.has_partial_dates:
                parsed = with_middles(parsed, texts)
            # Beside yes and no, "don't know" is a third answer.
            self._parsed[kind] = parsed if kind == "yes/no" else self._with_words(parsed, kind)
        return self._parsed[kind]

    def _with_words(self, parsed: Parsed, kind: Kind) -> Parsed:
        """Also reads what forms offer beside values: `Not stated`, `Less than 1 year`."""
        texts, known = self.cells.texts, parsed.values[~np.isnan(parsed.values)]
        words = np.flatnonzero(~(parsed.understood | self.absent))
        if not len(known) or not 0 < len(words) <= _MOST_WORDS:
            return parsed
        placeholders = parsed.understood & np.isnan(parsed.values)
        placeholders[words] = [states_no_value(texts[index]) for index in words]
        parsed = replace(parsed, placeholders=placeholders)
        if kind != "number" or not self._places_bounds or parsed.ambiguous.any():
            return parsed
        if not (places := place_bounds([texts[index] for index in words], known)):
            return parsed
        placed = np.array([places.get(text, np.nan) for text in texts])
        return replace(
            parsed,
            by_convention={way: np.fmax(v, placed) for way, v in parsed.by_convention.items()},
            remarks=[*parsed.remarks, "open ends placed just past their bounds"],
        )

    @cached_property
    def kind(self) -> Kind:
        """The kind that all cells have; failing that, one from which only a few stray."""
        present = [self.cells.texts[index] for index in np.flatnonzero(~self.absent)]
        if not present:
            # Two or more such words, like None and Unknown, are the labels themselves.
            words = {fold(self.cells.texts[index]) for index in np.flatnonzero(~self.blank)}
            return "category" if len(words) > 1 else "empty"
        if self.has_partial_dates:
            return "date"
        if self.scale:
            return "number"
        sample = present[:: len(present) // _SAMPLE + 1]
        kinds: list[Kind] = [
            kind
            for kind, parse in _PARSERS.items()
            if len(present) <= _SAMPLE
            or parse(sample, self.name, self._year).understood.mean() > 0.25
        ]
        for fits in (lambda kind: not self._strays(kind).any(), self._mostly):
            for kind in filter(fits, kinds):
                if kind == "number" and are_codes(present, self.cells.counts[~self.absent]):
                    return "category"
                # Alone, F is a sex and N a region.
                if kind == "yes/no" and len(set(map(fold, present))) == 1 and len(present[0]) == 1:
                    return "yes/no" if fold(present[0]) == "y" else "category"
                return kind
        return "category"

    def _strays(self, kind: Kind) -> np.ndarray:
        return ~(self.parsed(kind).understood | self.absent)

    def _mostly(self, kind: Kind) -> bool:
        """Whether the other words are slips in a column of this kind, not labels beside it."""
        understood, strays = ~np.isnan(self.parsed(kind).values), self._strays(kind)
        fitting, stray = self.cells.counts[understood].sum(), self.cells.counts[strays].sum()
        if kind == "yes/no":
            return False
        if kind != "number":
            return fitting > stray or understood.sum() > max(10, 5 * strays.sum())
        rare = fitting >= 4 and stray <= max(1, fitting / 100)
        # Measurements seldom repeat, so a short column of them is no scale of grades.
        measured = understood.sum() >= max(5, 0.8 * fitting, 2 * stray)
        return bool(rare or measured or understood.sum() > max(10, 3 * strays.sum()))

    def first(self, chosen: np.ndarray) -> str:
        """The first cell among the chosen texts, for a message."""
        row = int(chosen[self.cells.codes].argmax())
        return f"{self.cells.at(row)[:60]!r} in {self._row_numbers.name([row])}"

    def _stray_doubt(self, kind: Kind, strays: np.ndarray, *, may_be_labels: bool) -> Doubt:
        counts = self.cells.counts
        count = int(counts[strays].sum())
        noun = "a step of its scale" if kind == "number" and self.scale else _NOUNS[kind]
        evidence = f"has {self.first(strays)}, which is not {noun}"
        if count > 1:
            evidence += f" (nor are {count - 1:,} more)"
        if kind == "date" and (doubt := self._partial_doubt(strays, evidence)):
            return doubt
        if kind != self.kind and count >= counts[~strays & ~self.absent].sum():
            return Doubt(f"{evidence}; correct it, or use another column")
        answers = [self._as_missing("such cells")]
        if may_be_labels and kind == self.kind == "number":
            answers.append(self._as_labels)
        return Doubt(evidence, _WHAT_TO_DO, answers, stray=self.cells.texts[int(strays.argmax())])

    def _partial_doubt(self, strays: np.ndarray, evidence: str) -> Doubt | None:
        """For years or months among full dates."""
        texts, counts, is_partial = self.cells.texts, self.cells.counts, strays.copy()
        if np.isnan(self.parsed("date").values).all():
            return None
        is_partial[strays] = ~np.isnan([middle_of(texts[i]) for i in np.flatnonzero(strays)])
        if not is_partial.any():
            return None
        evidence += (
            f". Only a year or a month is given in {counts[is_partial].sum():,} of its "
            f"{counts.sum():,} rows"
        )
        missing = self._as_missing("such cells")
        cost = "which leaves out those with no start, and keeps on those with no end"
        text, options = (
            "Read a year or a month as its middle",
            {"partial_dates": [as_pattern(self.name)]},
        )
        if (strays & ~is_partial).any():
            text, options = f"{text}, and count the rest as missing", missing.applied_to(options)
        answers = [Answer(text, options), replace(missing, text=f"{missing.text}, {cost}")]
        return Doubt(evidence, _WHAT_TO_DO, answers, stray=texts[int(strays.argmax())])

    def _as_missing(self, cells: str) -> Answer:
        entry = f"{as_pattern(self.name)}=*"
        return Answer(f"Count {cells} as missing", {"missing_values": [entry]})

    @property
    def _as_labels(self) -> Answer:
        return Answer("Read as labels", {"categorical": [as_pattern(self.name)]})

    def _fault_doubt(self, kind: Kind, fault: str, *, may_be_labels: bool) -> Doubt:
        if kind != "number":
            answers = [self._as_labels] if may_be_labels and kind == self.kind else []
            return Doubt(fault, _WHAT_TO_DO, answers)
        others = in_other_units(self.cells, self.parsed(kind).values)
        count = int(self.cells.counts[others].sum())
        if not count:
            return Doubt(fault)
        answers = [
            Answer(
                "Take the numbers without their units", {"ignore_units": [as_pattern(self.name)]}
            ),
            self._as_missing(f"the {count:,} in rarer units"),
        ]
        return Doubt(fault, _WHAT_TO_DO, answers, unread=others)

    def read(self, kind: Kind, convention: Settler | None, *, may_be_labels: bool) -> Reading:
        parsed = self.parsed(kind)
        values, remarks, doubts = parsed.values, list(parsed.remarks), []
        if (strays := self._strays(kind)).any():
            doubt = self._stray_doubt(kind, strays, may_be_labels=may_be_labels)
            doubts.append(replace(doubt, unread=strays))
        if parsed.fault:
            doubts.append(self._fault_doubt(kind, parsed.fault, may_be_labels=may_be_labels))
        if convention is not None:
            choice, doubt = convention.settle(self, parsed)
            if doubt and doubt.unread is not None:
                answers = [self._as_missing("the cells that could be either")]
                doubt = replace(doubt, asked=_WHAT_TO_DO, answers=answers)
            doubts += [doubt] if doubt else []
            if choice is not None:
                values = parsed.by_convention[choice]
                remarks += [convention.wording[choice]] if choice != "point" else []
        masks = [doubt.unread for doubt in doubts if doubt.unread is not None]
        if masks and self._drops_unread:
            unread = np.any(masks, axis=0)
            values = np.where(unread, np.nan, values)
            remarks.append(f"{int(self.cells.counts[unread].sum()):,} unread as missing")
            doubts = [doubt for doubt in doubts if doubt.unread is None]
        standing_in = (
            self.absent if parsed.placeholders is None else self.absent | parsed.placeholders
        )
        words = sorted({self.cells.texts[index] for index in np.flatnonzero(standing_in)} - {""})
        if words:
            remarks.append(f"{', '.join(words[:4])} as missing")
        return Reading(values, remarks, doubts, parsed.unit)


def is_word(text: str) -> bool:
    """Whether a cell is neither a number, a date nor a mark for missing."""
    kind = Interpreter("", TextCells.of([text])).kind
    return kind in ("category", "yes/no") and not text.isdigit()
