import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from ..entry_points import KIND_CODE
from ..errors import UserError
from .base import Input, JoinOptions, ResultOf, locate
from .hints import FormHints
from .survival import RecordOptions

MODEL_FILE = "model.safetensors"
_ENDS = r"(-?\d+(?:\.\d+)?) to (-?\d+(?:\.\d+)?)"
_RESCALE = re.compile(rf"(.+)=\s*(?:keep|{_ENDS} as {_ENDS})\s*")


@dataclass(frozen=True)
class Conversion:
    """The straight line that takes the ends of a file's scale to those of the study's."""

    given: tuple[float, float]
    study: tuple[float, float]

    def __call__(self, numbers: Any) -> Any:
        (first, last), (low, high) = self.given, self.study
        return low + (numbers - first) * (high - low) / (last - first)

    def __str__(self) -> str:
        return "{:g} to {:g} as {:g} to {:g}".format(*self.given, *self.study)


def parse_rescale(entry: str) -> tuple[str, Conversion | None]:
    """A name or glob, and its conversion; None for `keep`."""
    if found := _RESCALE.fullmatch(entry):
        if found[2] is None:
            return found[1], None
        first, last, low, high = map(float, found.groups()[1:])
        if first != last and low != high:
            return found[1], Conversion((first, last), (low, high))
    raise ValueError(f"{entry!r} is not like 'COLUMN=0 to 4 as 1 to 5' or 'COLUMN=keep'")


class PredictSpec(RecordOptions, JoinOptions):
    """Apply a survival or transmission job's model to a new file.

    Example: muster run predict staff.csv --model out/survival --out out/forecast
    """

    kind = "predict"
    code = KIND_CODE[kind]
    hints = FormHints(
        title="What does my model say of a new file?",
        place=6,
        sections={
            "The model": {
                "model": "Model",
                "carry": "Names to show",
                "cut": "Pass mark",
            }
        },
        summary="Score new people with the model that an earlier job saved.",
        labels={
            "without": "Columns that the file lacks",
            "max_missing": "Most that may be blank",
            "rescale": "Answers on another scale",
        },
        help={
            "model": "An earlier job that saved one, or a dropped model.safetensors.",
            "carry": "Columns to put beside each person's result, such as name and manager.",
            "cut": "For a model of success: the prediction that a person needs to pass.",
        },
        columns="carry",
    )

    model: str = Field(
        description="A survival or transmission job, which is waited for if need be, "
        "or its results folder."
    )
    as_of: str | None = Field(
        None,
        description="The date of the forecast. Default: the file's latest hire or exit, "
        "and no earlier than the model's.",
    )
    repeats: Literal["first", "last", "sum", "keep"] | None = Field(
        None, description="As for survival. Default: as the model's job had it."
    )
    without: list[str] = Field(
        [],
        description="A survival model's columns that the file lacks; all get the usual value.",
    )
    carry: list[str] = Field(
        [],
        description="Copy these columns to forecast.csv, besides those that the model's job did.",
    )
    cut: float | None = Field(
        None,
        allow_inf_nan=False,
        description="A transmission model's pass mark, on the scale of `prediction`.",
    )
    lower_is_better: bool | None = Field(
        None,
        description="Whether those at or below the cut pass. Default: as the model's job had it.",
    )
    max_missing: float | None = Field(
        None,
        ge=0,
        le=1,
        description="Give no pass or fail to someone whose missing answers carry more than this "
        "share of the model's weight. At 1, even someone with no answers is scored. Default: 0.2.",
    )
    rescale: list[str] = Field(
        [],
        description="For answers on another scale than a transmission model's study had, "
        "'COLUMN=0 to 4 as 1 to 5'. COLUMN may be a glob, and COLUMN=keep takes them as they are.",
    )
    percentile_among: Literal["study", "file"] | None = Field(
        None,
        description="Rank each prediction among the people of the model's study, or of this file. "
        "Default: study.",
    )

    @field_validator("model", mode="before")
    @classmethod
    def _prefer_a_folder(cls, model: object, info: ValidationInfo) -> str:
        path = locate(Path(str(model)), info)
        return str(path if path.exists() or "/" in str(model) else model)

    @field_validator("rescale")
    @classmethod
    def _check_rescale(cls, entries: list[str]) -> list[str]:
        for entry in entries:
            parse_rescale(entry)
        return entries

    @field_validator("as_of", mode="before")
    @classmethod
    def _take_toml_dates(cls, as_of: object) -> str | None:
        return None if as_of is None else str(as_of)

    def inputs(self) -> dict[str, Input]:
        path = Path(self.model)
        if not path.is_absolute():
            return {**super().inputs(), "model": ResultOf(self.model, MODEL_FILE)}
        if path.is_dir() and not (path / MODEL_FILE).exists():
            if not (path / "summary.json").exists():
                raise UserError(f"{path} is not a job's results folder: it has no {MODEL_FILE}")
            raise UserError(
                f"the job in {path} saved no model: only survival and transmission jobs do, and "
                "neither does with too few rows or outcomes to hold some out, nor transmission "
                "with a holdout of 0"
            )
        return {**super().inputs(), "model": path if path.is_file() else path / MODEL_FILE}
