"""How a column was read, as one string of a saved model, so that a new file is read alike."""

import json
import math
from dataclasses import asdict, dataclass
from typing import Any, get_args

from ..errors import UserError
from .choices import Choices
from .kinds import Kind
from .scales import Scale


@dataclass(frozen=True)
class Treatment:
    """A bare kind, such as `category`, means the cells as they are written."""

    kind: Kind
    # A short scale of whole numbers, in which a code such as -99 can only mean no answer.
    is_rating: bool = False
    scale: Scale | None = None
    # For one option of a multi-select answer: that column, and choices that end with this one.
    option_of: tuple[str, Choices] | None = None
    ignores_units: bool = False
    joined_from: str | None = None  # the label of a table other than DATA
    is_dated: bool = False  # whether that table's rows each counted from a date
    has_partial_dates: bool = False

    def to_text(self) -> str:
        details: dict[str, Any] = {"rating": True} if self.is_rating else {}
        if self.ignores_units:
            details["ignore_units"] = True
        if self.has_partial_dates:
            details["partial_dates"] = True
        if self.joined_from:
            details |= {"joined_from": self.joined_from, "dated": self.is_dated}
        if self.scale:
            steps = sorted(self.scale.items())
            details["scale"] = {label: value for label, value in steps if not math.isnan(value)}
        if self.option_of:
            details |= {"column": self.option_of[0], "choices": asdict(self.option_of[1])}
        return f"{self.kind} {json.dumps(details)}" if details else self.kind

    @classmethod
    def from_text(cls, text: str) -> "Treatment":
        kind: Any
        kind, _, rest = text.partition(" ")
        try:
            return cls._from_details(kind, json.loads(rest or "{}"))
        except (ValueError, TypeError, KeyError, AttributeError):
            raise UserError(f"the model is damaged: it reads a column as {text[:60]!r}") from None

    @classmethod
    def _from_details(cls, kind: Kind, details: dict[str, Any]) -> "Treatment":
        scale = {str(label): float(value) for label, value in details.get("scale", {}).items()}
        option_of = None
        if "column" in details:
            option_of = str(details["column"]), Choices(**details["choices"])
        if kind not in get_args(Kind):
            raise ValueError(kind)
        joined_from = str(details["joined_from"]) if "joined_from" in details else None
        is_rating, ignores_units = "rating" in details, "ignore_units" in details
        is_dated, is_partial = bool(details.get("dated")), "partial_dates" in details
        return cls(
            kind,
            is_rating,
            scale or None,
            option_of,
            ignores_units,
            joined_from,
            is_dated,
            is_partial,
        )
