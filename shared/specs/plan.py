from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from ..entry_points import KIND_CODE
from ..errors import did_you_mean
from .base import Input, InputPath
from .hints import FormHints
from .survival import SurvivalSpec

BASE = "base"  # the scenario of the job's own options
MOST_PEOPLE = 5_000_000  # in a target, or hired in one future
LARGEST_MULTIPLE = 5  # A `replacement_cost` above this is an amount, and no multiple of pay.
_MOST_SCENARIOS = 20

Hiring = Literal["as-before", "none", "backfill"]
PayUnit = Literal["year", "month", "week", "day", "hour", "period", "hour-or-year"]


def _headcount_or_path(given: Any) -> Any:
    if not isinstance(given, str | int | float | Path) or isinstance(given, bool):
        raise ValueError("it must be a headcount, or the path of a table")
    try:
        count = float(str(given).replace("_", ""))
    except ValueError:
        return Path(str(given))
    if not 0 <= count <= MOST_PEOPLE or count % 1:
        raise ValueError(f"a headcount is a whole number from 0 to {MOST_PEOPLE:,}")
    return int(count)


def _listed(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


Target = Annotated[int | InputPath, BeforeValidator(_headcount_or_path)]
Texts = Annotated[list[str], BeforeValidator(_listed)]


class HiringOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    hiring: Hiring | None = Field(
        None,
        description="Hire as-before, with its season; none; or backfill each leaver. Default: "
        "as-before, but none beside hires, and backfill for durations.",
    )
    backfill_after: int | None = Field(
        None, ge=0, description="Periods from an exit to its replacement's start. Default: 0."
    )
    hires: InputPath | None = Field(None, description="A table of group, period and hires.")
    target: Target | None = Field(
        None,
        description="Hire to reach this total headcount by the last horizon, or to meet a table of "
        "group, period and headcount.",
    )

    @model_validator(mode="after")
    def _check_backfill(self) -> Self:
        if self.backfill_after is not None and self.hiring not in (None, "backfill"):
            raise ValueError(f"`backfill_after` is for backfill, and `hiring` is {self.hiring}")
        return self


class ScenarioOptions(HiringOptions):
    """A job file's `[scenarios.NAME]`."""

    change: Texts = Field([], description="Such as salary * 1.05, or overtime = No.")
    where: Texts = Field([], description="Whom it changes, such as grade = 3. Default: everyone.")


class PlanSpec(HiringOptions, SurvivalSpec):
    """Plan headcount by group and period, with hires, moves, exits and their cost.

    The table is any that survival takes. Moves between groups need a panel or a job history.
    A job file can add scenarios, each of which is shown against the base.

    Example: muster run plan staff.csv --id employee --period year --group grade --out out/plan
    """

    kind = "plan"
    code = KIND_CODE[kind]
    hints = FormHints(
        title="What will headcount be, and whom must we hire?",
        place=2,
        sections={
            "The forecast": {},
            "The plan": {
                "group": "Groups",
                "horizons": "Periods ahead",
                "hiring": "Hiring",
                "target": "Target headcount",
                "hires": "Planned hires",
                "pay": "Pay",
                "pay_rise": "Yearly pay rise",
                "replacement_cost": "Cost of an exit",
                "carry": "Names to show",
                "scenarios": "Scenarios",
            },
        },
        labels={
            "fte": "Share of full time",
            "full_time": "Full time is",
            "hours": "Hours a week",
        },
        help={"scenarios": "Other ways to hire, or changes to people, each shown beside the plan."},
        columns="group fte pay",
        money={"replacement_cost": LARGEST_MULTIPLE},
    )

    group: list[str] = Field([], description="Plan for each combination of these columns' values.")
    new_group: list[str] = Field(
        [],
        description="NEW=OLD: a group that the records lack, for a table of hires or targets to "
        "name. Its hires resemble those of the group OLD.",
    )
    fte: str | None = Field(None, description="Column of each person's share of full time.")
    full_time: float | None = Field(
        None, gt=0, description="The value of `fte` that means full time. Default: 1, or 100."
    )
    pay: str | None = Field(None, description="Column of pay.")
    pay_per: PayUnit | None = Field(
        None,
        description="What pay is for. hour-or-year takes the low values as hourly. Default: a "
        "year, unless the values or the name leave a doubt.",
    )
    pay_basis: Literal["full-time", "actual"] | None = Field(
        None,
        description="Whether pay is a full-time rate, to be multiplied by `fte`, or what the "
        "person gets. Default: as part-timers' pay shows.",
    )
    pay_progression: Literal["service", "none"] = Field(
        "service",
        description="Whether pay grows with service as the records show, net of the general rise. "
        "none freezes each person's pay until they move.",
    )
    pay_rise: float = Field(
        0, description="A general rise in all pay each year, such as 3% or 0.03."
    )
    hours: float = Field(40, gt=0, le=168, description="Hours in a full-time week, for hourly pay.")
    replacement_cost: float | None = Field(
        None,
        ge=0,
        description=f"What each exit costs: an amount or, up to {LARGEST_MULTIPLE}, a multiple of "
        "the leaver's yearly pay, such as 0.5 or 50%.",
    )
    futures: int = Field(2000, ge=20, le=100_000, description="How many futures to simulate.")
    scenarios: dict[str, ScenarioOptions] = Field(
        {},
        description="In a job file, each [scenarios.NAME] takes hiring, backfill_after, hires, "
        "target, change and where. As a flag it takes one change.",
    )
    by: list[str] = Field([], description="Another name for group.")
    carry: list[str] = Field(
        [], description="Copy these columns to states.csv, and never model them."
    )

    @field_validator("replacement_cost", mode="before")
    @classmethod
    def _take_percentages(cls, cost: Any) -> Any:
        if not (isinstance(cost, str) and cost.strip().endswith("%")):
            return cost
        try:
            multiple = float(cost.strip()[:-1]) / 100
        except ValueError:
            return cost
        if multiple > LARGEST_MULTIPLE:
            raise ValueError(f"the most is {LARGEST_MULTIPLE:.0%} of yearly pay")
        return multiple

    @field_validator("pay_rise", mode="before")
    @classmethod
    def _take_a_share(cls, given: Any) -> Any:
        text = str(given).strip()
        try:
            rise = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        except ValueError:
            raise ValueError("it must be a percentage or a share, such as 3% or 0.03") from None
        if not -1 < rise < 1:
            raise ValueError("write it as a percentage under 100%, such as 3%")
        return rise

    @model_validator(mode="before")
    @classmethod
    def _name_scenarios_faults(cls, options: Any) -> Any:
        given = options.get("scenarios") if isinstance(options, dict) else None
        if not isinstance(given, dict):
            return options
        scenarios = {
            name: {"change": each} if isinstance(each, str) else each
            for name, each in given.items()
        }
        known = list(ScenarioOptions.model_fields)
        for name, each in scenarios.items():
            for key in each if isinstance(each, dict) else []:
                if key not in known:
                    hint = did_you_mean(key, known) or f"; it takes {', '.join(known)}"
                    raise ValueError(f"scenario {name!r} has no option {key!r}{hint}")
        return options | {"scenarios": scenarios}

    @model_validator(mode="after")
    def _check_plan(self) -> Self:
        if self.group and self.by and self.group != self.by:
            raise ValueError("a plan has one set of groups; give --group, and leave out --by")
        needs = {"full_time": "fte", "pay_per": "pay", "pay_basis": "pay"}
        for option, needed in needs.items():
            if getattr(self, option) is not None and getattr(self, needed) is None:
                raise ValueError(f"--{option.replace('_', '-')} needs --{needed} too")
        if not self.pay and (self.pay_rise or self.pay_progression == "none"):
            raise ValueError("--pay-rise and --pay-progression need --pay too")
        if self.new_group and not self.group_columns:
            raise ValueError("--new-group needs --group too")
        if self.costs_a_multiple and not self.pay:
            raise ValueError(
                f"a --replacement-cost of up to {LARGEST_MULTIPLE} is a multiple of yearly pay; "
                "give --pay too, or an amount"
            )
        if len(self.scenarios) > _MOST_SCENARIOS:
            raise ValueError(f"a plan takes at most {_MOST_SCENARIOS} scenarios")
        for name, scenario in self.scenarios.items():
            if name.strip().casefold() in (BASE, ""):
                raise ValueError(f"a scenario cannot be called {name!r}; give it another name")
            if scenario.where and not scenario.change:
                raise ValueError(f"scenario {name!r} has a where, and needs a change too")
        return self

    @property
    def group_columns(self) -> list[str]:
        return self.group or self.by

    @property
    def costs_a_multiple(self) -> bool:
        return self.replacement_cost is not None and 0 < self.replacement_cost <= LARGEST_MULTIPLE

    @property
    def tables(self) -> dict[Path, str]:
        """Each table of hires or targets, with the name of its input."""
        given = [
            path
            for each in [self, *self.scenarios.values()]
            for path in (each.hires, each.target)
            if isinstance(path, Path)
        ]
        return {path: f"table-{number}" for number, path in enumerate(dict.fromkeys(given), 1)}

    def inputs(self) -> dict[str, Input]:
        return super().inputs() | {name: path for path, name in self.tables.items()}
