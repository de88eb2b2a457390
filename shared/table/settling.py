"""Settles how one column is read: by its cells, the rest of the file, or a question."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..errors import Answer, Question, UserError
from ..questions import as_pattern, ask
from .cells import NumberCells
from .conventions import Conventions
from .dates import dates_from_numbers, holds_numbered_dates
from .kinds import Doubt, Interpreter, Kind, Reading
from .labels import first_few, number_text
from .missing_codes import FAR_CODES, Suspects, find_suspects
from .numbering import RowNumbers
from .per_file import about_file
from .record import Treatment

# This many columns with stray cells share one question.
_FEWEST_ASKED_TOGETHER = 3
_MOST_LISTED = 12


@dataclass
class FileContext:
    """What a file's columns share."""

    conventions: Conventions
    row_numbers: RowNumbers
    day_shift: int
    missing_codes: str | None
    joined_file: str | None = None  # its label, if it is not DATA
    columns: list["SettledCells"] = field(default_factory=list)
    # By the option that answers it: the question of the first column that needed it.
    asked: dict[str, Question] = field(default_factory=dict)

    @cached_property
    def suspects(self) -> list[Suspects]:
        return [column.suspects for column in self.columns if column.suspects]

    @cached_property
    def stray_questions(self) -> dict[str, Question]:
        """By column, one question for all whose stray cells have the same remedies."""
        alike: dict[tuple[str, ...], dict[str, Doubt]] = {}
        for column in self.columns:
            if doubt := column.stray_doubt:
                remedies = tuple(answer.text for answer in doubt.answers)
                alike.setdefault(remedies, {})[column.name] = doubt
        questions: dict[str, Question] = {}
        for doubts in alike.values():
            if len(doubts) >= _FEWEST_ASKED_TOGETHER:
                questions |= dict.fromkeys(doubts, _joint_question(doubts))
        return questions


def _joint_question(doubts: dict[str, Doubt]) -> Question:
    answers = []
    for same in zip(*(doubt.answers for doubt in doubts.values()), strict=True):
        options: dict[str, list[str]] = {}
        for answer in same:
            options = answer.applied_to(options)
        answers.append(Answer(same[0].text, options))
    cells = [f"{(doubt.stray or '')[:30]!r} in {name[:60]!r}" for name, doubt in doubts.items()]
    name, first = next(iter(doubts.items()))
    evidence = f"{len(doubts)} columns have cells that cannot be read like their others"
    return Question(name, f"{evidence}: {first_few(cells, _MOST_LISTED)}. {first.asked}", answers)


class SettledCells:
    """What a column's cells are, what is in doubt about them, and their values as each kind."""

    def __init__(
        self,
        name: str,
        source: Interpreter | NumberCells,
        context: FileContext,
        *,
        treatment: Treatment | None = None,
        is_id: bool = False,
        may_be_labels: bool = True,
        doubt: Doubt | None = None,
    ) -> None:
        self.name = name
        self.is_id = is_id
        self._source = source
        self._context = context
        self._given = treatment
        self._may_be_labels = may_be_labels
        self._doubts = [doubt] if doubt else []
        self._readings: dict[Kind, Reading] = {}

    @cached_property
    def kind(self) -> Kind:
        if self._given:
            return self._given.kind
        source = self._source
        if isinstance(source, NumberCells):
            kind = "empty" if source.blank().all() else "number"
        else:
            kind = source.kind
            if kind == "date" and np.isnan(source.parsed(kind).values).all():
                return "empty"
        if kind == "number" and holds_numbered_dates(self.name, self._written_numbers.values):
            return "date"
        return kind

    @property
    def is_scale(self) -> bool:
        """Whether its numbers stand for words, such as `Agree`, which `groups` and `text` give."""
        return (
            self.kind == "number"
            and isinstance(self._source, Interpreter)
            and bool(self._text.scale)
        )

    @property
    def option_of(self) -> str | None:
        """The multi-select answer that it was made from, if it was."""
        return self._given.option_of[0] if self._given and self._given.option_of else None

    @property
    def problem(self) -> str | None:
        """Why the column cannot be used as its kind until the user settles something."""
        doubts = self._doubts
        if not doubts and self.kind not in ("category", "empty"):
            doubts = self._reading(self.kind).doubts
        return f"column {self.name!r} {doubts[0].text}" if doubts else None

    @property
    def stray_doubt(self) -> Doubt | None:
        if self.kind in ("category", "empty"):
            return None
        return next((doubt for doubt in self._reading(self.kind).doubts if doubt.stray), None)

    @property
    def is_ordered(self) -> bool:
        """Whether it holds numbers, a scale, dates or periods, beyond doubt."""
        return self.kind in ("number", "date", "period") and not self.problem

    def name_row(self, row: int) -> str:
        """`row 5`, as the user's spreadsheet numbers the row at this position."""
        return self._context.row_numbers.name([row])

    def check(self) -> None:
        """Asks about the column's problem, or raises it if no option can settle it."""
        self._settle_own()
        if self.kind not in ("category", "empty"):
            self._values(self.kind)

    @cached_property
    def suspects(self) -> Suspects | None:
        """Its numbers that may be codes for no answer."""
        if self.kind != "number" or self.is_scale or self._context.missing_codes == "keep":
            return None
        rows = None if isinstance(self._source, NumberCells) else self._source.cells.counts
        return find_suspects(self._written_numbers.values, rows)

    def treatment(self) -> Treatment:
        if self._given:
            return self._given
        if self.is_scale:
            return Treatment("number", scale=self._text.scale)
        return Treatment(
            self.kind,
            is_rating=bool(self.suspects and self.suspects.is_rating),
            ignores_units=isinstance(self._source, Interpreter) and self._source.ignores_units,
            has_partial_dates=isinstance(self._source, Interpreter)
            and self._source.has_partial_dates,
        )

    @cached_property
    def missing_codes(self) -> Sequence[float]:
        """The codes that were taken as missing without being listed."""
        suspects, context = self.suspects, self._context
        if self._given or not suspects or not suspects.codes:
            return ()
        is_settled = context.missing_codes == "drop" or suspects.are_certain(context.suspects)
        return suspects.codes if is_settled else ()

    # Everything below works on the distinct cells; `_spread` takes a result to the rows.

    def _spread(self, by_cell: np.ndarray) -> np.ndarray:
        source = self._source
        return by_cell if isinstance(source, NumberCells) else by_cell.take(source.cells.codes)

    @property
    def _text(self) -> Interpreter:
        assert isinstance(self._source, Interpreter)
        return self._source

    @cached_property
    def _written_numbers(self) -> Reading:
        source = self._source
        return Reading(source.values) if isinstance(source, NumberCells) else self._read("number")

    def _read(self, kind: Kind) -> Reading:
        convention = self._context.conventions.of(kind)
        may_be_labels = self._may_be_labels and not self._given
        return self._text.read(kind, convention, may_be_labels=may_be_labels)

    def _reading(self, kind: Kind) -> Reading:
        if kind not in self._readings:
            source = self._source
            if kind == "number":
                reading = self._without_codes(self._written_numbers)
            elif kind == "date" and (isinstance(source, NumberCells) or source.kind == "number"):
                reading = self._numbers_as_dates(self._written_numbers)
            elif isinstance(source, NumberCells):
                reading = Reading(source.values)
            else:
                reading = self._read(kind)
            self._readings[kind] = reading
        return self._readings[kind]

    def _without_codes(self, numbers: Reading) -> Reading:
        values = numbers.values
        are_codes = np.isin(
            values, FAR_CODES if self._given and self._given.is_rating else self.missing_codes
        )
        if are_codes.any():
            codes = ", ".join(map(number_text, np.unique(values[are_codes]).tolist()))
            remarks = [*numbers.remarks, f"{codes} as missing"]
            return replace(numbers, values=np.where(are_codes, np.nan, values), remarks=remarks)
        if self._given or not self.suspects or not self.suspects.codes:
            return numbers
        rows = np.isin(self._spread(values), self.suspects.codes)
        doubt = self.suspects.doubt(self._context.row_numbers.name(rows))
        return replace(numbers, doubts=[*numbers.doubts, doubt])

    def _numbers_as_dates(self, numbers: Reading) -> Reading:
        parsed = dates_from_numbers(numbers.values.astype(float), self._context.day_shift)
        strays = self._spread(~parsed.understood & ~np.isnan(numbers.values))
        if not strays.any():
            return Reading(parsed.values, ["from numbers"], numbers.doubts)
        row = int(strays.argmax())
        number = number_text(float(self._spread(numbers.values)[row]))
        evidence = f"has {number!r} in {self._context.row_numbers.name([row])}, which is not a date"
        odd = np.unique(self._spread(numbers.values)[strays]).tolist()
        if len(odd) > _MOST_LISTED:
            doubt = Doubt(f"{evidence}; correct it, or use another column")
        else:
            entries = [f"{as_pattern(self.name)}={number_text(each)}" for each in odd]
            answer = Answer("Count such cells as missing", {"missing_values": entries})
            doubt = Doubt(evidence, "What should be done?", [answer])
        return Reading(parsed.values, doubts=[doubt])

    def _values(self, kind: Kind) -> np.ndarray:
        """Once its questions are asked, a column goes on as it is likeliest to be meant."""
        self._settle_own()
        reading = self._reading(kind)
        if reading.doubts:
            self._ask(reading.doubts)
            self._readings[kind] = replace(reading, doubts=())
        return reading.values

    def _settle_own(self) -> None:
        self._ask(self._doubts)
        self._doubts = []

    def _ask(self, doubts: Sequence[Doubt]) -> None:
        file = self._context.joined_file
        for doubt in doubts:
            if not doubt.answers:
                place = f"in {file}, " if file else ""
                raise UserError(f"{place}column {self.name!r} {doubt.text}")
        for doubt in doubts:
            text = f"Column {self.name!r} {doubt.evidence}. {doubt.asked}"
            question = Question(self.name, text, list(doubt.answers))
            if doubt is self.stray_doubt:
                question = self._context.stray_questions.get(self.name, question)
            if file:
                question = about_file(question, file)
            ask(
                self._context.asked.setdefault(doubt.option, question) if doubt.option else question
            )
