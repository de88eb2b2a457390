from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from ..entry_points import KIND_CODE
from .base import PeopleSpec, TableSpec
from .hints import FormHints

Shape = Literal["panel", "dates", "durations"]
ModelChoice = Literal["auto", "network", "boosted", "forest", "logistic", "cox"]


class RecordOptions(TableSpec):
    """The answers to questions about who has left, which `predict` takes too."""

    hints = FormHints(
        labels={
            "event": "Who has left",
            "present": "Who is still there",
            "undated_exits": "Leavers with no exit date",
            "old_ends": "Active, with a past exit date",
            "early_ends": "Exit dates before the hire",
            "later_ends": "Exit dates after the forecast's",
            "few_exits": "Exits that stop early",
            "as_of": "Forecast from",
            "repeats": "Repeated rows",
        },
        help={"event": "A yes/no column, or a status with the values that mean an exit."},
        marks="event present",
    )

    event: str | None = Field(
        None, description="What marks an exit: a yes/no column, or COLUMN=VALUE."
    )
    present: str | None = Field(
        None,
        description="What marks those still employed, as COLUMN=VALUE. Other labels of the "
        "event's column have gone, but are not counted as exits.",
    )
    rehire_date: str | None = Field(None, description="Column of the dates of rehires, or none.")
    undated_exits: Literal["left", "stayed"] | None = Field(
        None, description="What became of those whose status is a leaver's, but who have no end."
    )
    old_ends: Literal["rehired", "left", "stayed"] | None = Field(
        None,
        description="What became of those with an end that has passed, but also an active status "
        "or an open row with the same start.",
    )
    early_ends: Literal["rehired", "drop", "swap"] | None = Field(
        None,
        description="Whether an end before the start is a rehire's old one, a fault, or in the "
        "start's place.",
    )
    overlaps: Literal["merge", "latest"] | None = Field(
        None,
        description="Whether one person's overlapping spells end when all have, or with the one "
        "that starts last.",
    )
    later_ends: Literal["known", "hidden"] | None = Field(
        None,
        description="Whether ends after as_of were already fixed then, as by notice, and so go "
        "into the forecast. Default: known, unless the file has outlived as_of.",
    )
    few_exits: Literal["real", "unrecorded"] | None = Field(
        None,
        description="Where exits all but stop before as_of: whether so few left, or some are not "
        "yet recorded, so that the forecast is from where they stop.",
    )


class HistorySpec(RecordOptions, PeopleSpec):
    """A job that starts from records of who was there when."""

    hints = FormHints(
        sections={
            "Who was there when": {
                "id": "Person",
                "period": "Period",
                "start": "Hire date",
                "end": "Exit date",
                "duration": "Length of service",
                "event": "Who has left",
                "reason": "Reason for leaving",
            },
        },
        guidance={
            "Who was there when": "Give the person and the period, if each person has a row for "
            "each month or year. Or give the hire and exit dates. Or give the length of service "
            "and who has left."
        },
        labels={
            "step": "Length of a period",
            "leave": "Longest absence",
            "window": "How far back leavers go",
            "observed_from": "Exits recorded from",
            "unlisted": "Groups dropped from the export",
        },
        help={
            "id": "The column that tells people apart, such as an employee number.",
            "period": "The month or year that each row is about.",
            "reason": "To forecast each kind of exit apart.",
        },
        columns="period start end duration reason",
    )

    id: str | None = Field(None, description="Column that tells people apart. A panel needs it.")
    period: str | None = Field(None, description="Column of a panel's periods, such as years.")
    start: str | None = Field(
        None, description="Column of hire dates, or of the dates from which rows hold."
    )
    end: str | None = Field(None, description="Column of exit dates; empty for those still there.")
    duration: str | None = Field(None, description="Column of lengths of service.")
    reason: str | None = Field(
        None, description="Column of the kind of exit, to forecast each as a competing risk."
    )
    step: str | None = Field(
        None,
        description="A period's length: for dates a week, month (default), quarter, year or the "
        "like of '6 months'; for durations a number (default: a round one that spans them). "
        "A panel needs it only if its snapshots are unevenly spaced.",
    )
    leave: str | None = Field(
        None,
        description="An absence shorter than this, such as '6 months', is no exit if the person "
        "comes back; none makes every absence one. Default: a year, in panels and job histories.",
    )
    window: str | None = Field(
        None,
        description="With durations, how far back leavers were recorded: '1 year', or a number in "
        "the durations' unit. Default: the file holds every leaver.",
    )
    as_of: str | None = Field(
        None,
        description="Date or period to forecast from. Default: the last period, or the latest "
        "hire or exit that is not in the future.",
    )
    observed_from: str | None = Field(
        None,
        description="Date or period from which exits were recorded. Default: the file's start, or "
        "its first exits if earlier ones are plainly missing.",
    )
    unlisted: list[str] = Field(
        [],
        description="Of the groups that all stop appearing in a panel at once, those that were "
        "only dropped from the export, as COLUMN=VALUE.",
    )
    repeats: Literal["stop", "first", "last", "sum", "keep"] = Field(
        "stop",
        description="For differing rows of one person and period: stop and ask, keep the first or "
        "last, or keep the last with the sum of each number that differs. With dates or durations, "
        "last counts a repeated spell once, and keep counts every row.",
    )

    @field_validator("as_of", "observed_from", "leave", "window", mode="before")
    @classmethod
    def _take_toml_dates(cls, moment: object) -> str | None:
        return None if moment is None else str(moment)

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        given = [self.period, self.start or self.end, self.duration]
        if sum(name is not None for name in given) != 1:
            raise ValueError(
                "say which one shape the data have: --id and --period for a row a person and "
                "period, --start and --end for dates, or --duration and --event"
            )
        needs = {"period": "id", "start": "end", "end": "start", "duration": "event"}
        if self.id and self.event:  # a job history, with one date and an action a row
            del needs["start"]
        for option, needed in needs.items():
            if getattr(self, option) is not None and getattr(self, needed) is None:
                raise ValueError(f"--{option} needs --{needed} too")
        if self.present and not self.event:
            raise ValueError("--present needs --event too")
        if self.window and not self.duration:
            raise ValueError("--window is for durations; with dates, give --observed-from")
        if self.id and self.repeats == "keep":
            raise ValueError("--repeats keep takes each row for a person; leave out --id")
        if self.duration and (self.as_of or self.observed_from):
            raise ValueError("durations have no calendar; leave out --as-of and --observed-from")
        return self

    @property
    def shape(self) -> Shape:
        return "panel" if self.period else "dates" if self.start else "durations"


class SurvivalSpec(HistorySpec):
    """Forecast each employee's chance of staying, and the headcount to expect.

    The table is a panel with one row a person and period (--id, --period), or has one row a person
    with dates (--start, --end) or with a length of service (--duration, --event). A job
    history has several rows an --id, with --start and either --end or --event.

    Example: muster run survival staff.csv --id employee --period year --out out/survival
    """

    kind = "survival"
    code = KIND_CODE[kind]
    hints = FormHints(
        title="Who is likely to leave, and how many?",
        place=1,
        sections={
            "The forecast": {
                "carry": "Names to show",
                "horizons": "Periods ahead",
                "by": "Break down by",
                "exclude": "Leave out",
                "protected": "Protected groups",
            },
        },
        labels={"max_features": "Most columns to use", "test_column": "Who is kept for testing"},
        help={
            "carry": "Columns to put beside each person's forecast, such as name and manager. "
            "They are never used to predict.",
            "protected": "Such as sex or ethnicity: checked for unequal results, and never used "
            "to predict.",
        },
        columns="carry",
        marks="test_column",
    )

    horizons: int | None = Field(
        None,
        ge=1,
        le=120,
        description="Periods to forecast. Default: 10, or 12 for months, within the data's reach.",
    )
    model: ModelChoice = Field(
        "auto", description="The model. auto blends those that do best on validation people."
    )
    preset: Literal["muster", "paper"] = Field(
        "muster",
        description="paper trains the network of Bishop et al. with their settings and encoding.",
    )
    max_features: int | None = Field(
        None,
        ge=1,
        description="Model at most this many columns, those that say most about exits. "
        "Default: 64 to 400; fewer for long tables and few leavers.",
    )
    test_column: str | None = Field(
        None,
        description="What marks the people to hold out: a yes/no column, or COLUMN=VALUE. "
        "Default: a quarter, at random.",
    )
    carry: list[str] = Field(
        [],
        description="Copy these columns, such as name and manager, to forecast.csv, and never "
        "model them.",
    )

    @model_validator(mode="after")
    def _check_preset(self) -> Self:
        if self.preset == "paper" and self.model not in ("auto", "network"):
            raise ValueError(f"the paper's preset is a network; leave out --model {self.model}")
        return self
