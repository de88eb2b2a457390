from decimal import Decimal
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from ..entry_points import KIND_CODE
from .base import TableSpec
from .hints import FormHints
from .parsing import split_commas


class ContributionSpec(TableSpec):
    """Find each KPI's or unit's share of the level above it, and split a bonus pool.

    A wide table has a row for each period: give --target, or a tree. A long table has a row for
    each unit and period: give --levels as well.

    Example: muster run contribution kpis.csv --period month --target profit --out out/shares
    """

    kind = "contribution"
    code = KIND_CODE[kind]
    hints = FormHints(
        title="What drives our results, and who earned the bonus?",
        place=4,
        sections={
            "What to share out": {
                "target": "Result",
                "period": "Period",
                "kpis": "KPIs under it",
                "levels": "Units, from the top down",
                "lower_is_better": "Lower is better for",
                "pool": "Bonus pool",
            },
        },
        guidance={
            "What to share out": "With a row for each period, give the result and the period. "
            "With a row for each unit and period, give the units too."
        },
        labels={"weight": "Size of a unit", "higher_is_better": "Higher is better for"},
        columns="period year target kpis tree levels weight totals rates "
        "lower_is_better higher_is_better",
        money={"pool": 0},
    )

    period: str | None = Field(
        None, description="The column of dates or periods. Default: rows are in time order."
    )
    year: str | None = Field(
        None,
        description="The column of years, where `period` has only Jan, Q1 or P01. Default: found.",
    )
    last_period: str | None = Field(
        None, description="The period to pay. Later ones are left out. Default: the last."
    )
    target: str | None = Field(
        None, description="The KPI to share out. In a long table, each unit's own KPI."
    )
    kpis: list[str] = Field(
        [],
        description="The KPIs under the target. Default: all other numeric columns of a wide "
        "table, and none of a long one.",
    )
    tree: dict[str, list[str]] = Field(
        {},
        description="Each parent column's children, in place of target and kpis. A parent that "
        "is no column is its children's mean.",
    )
    levels: list[str] = Field(
        [], description="The unit columns of a long table, top down, such as department,team."
    )
    moves: Literal["same", "new"] | None = Field(
        None,
        description="Whether a label that turns up in another group is the same unit or a new "
        "one. Default: the same if it comes with no gap, and else ask.",
    )
    weight: str | None = Field(
        None, description="The column of a unit's size in a long table. Default: all alike."
    )
    totals: list[str] = Field(
        [], description="KPIs that grow with `weight`, such as sales. Default: as the data show."
    )
    rates: list[str] = Field(
        [], description="KPIs that do not, such as sales a head. Default: as the data show."
    )
    lower_is_better: list[str] = Field([], description="KPIs such as defects or cost.")
    higher_is_better: list[str] = Field(
        [], description="KPIs whose names suggest otherwise, such as defects_fixed."
    )
    copies: Literal["drop", "keep"] | None = Field(
        None,
        description="Whether to drop or keep a KPI that only restates the target. Default: drop "
        "it, or ask if it was named.",
    )
    half_life: float | None = Field(
        None,
        gt=0,
        description="A period this many periods back counts half. Default: a third of the history.",
    )
    pool: float | None = Field(
        None, ge=0, le=1e13, description="Money to share out for the last period."
    )
    goal: dict[str, str] | str | None = Field(
        None,
        description="What the last period is held against: a column or a number, for all or as "
        "NAME=VALUE for each KPI or unit. Default: an earlier mean, as `baseline` says.",
    )
    baseline: Literal["own", "peers"] | None = Field(
        None,
        description="Whose earlier mean stands in for a goal: a unit's own, or all its peers'. "
        "Default: its own only where its share already reflects that.",
    )
    odd_goals: Literal["replace", "keep"] | None = Field(
        None,
        description="Whether to replace or keep a goal that is far from its own history. "
        "Default: ask.",
    )
    floor: float = Field(
        0, ge=0, le=1, description="The least attainment that a result counts as; 1 is the goal."
    )
    cap: float = Field(1.5, ge=1, description="The most attainment that a result counts as.")
    resamples: int = Field(
        1000, ge=100, le=20_000, description="Bootstrap resamples behind each interval."
    )

    @field_validator("tree", mode="before")
    @classmethod
    def _take_commas(cls, tree: object) -> object:
        if not isinstance(tree, dict):
            return tree
        return {
            parent: split_commas(children) if isinstance(children, str) else children
            for parent, children in tree.items()
        }

    @field_validator("pool")
    @classmethod
    def _in_whole_cents(cls, pool: float | None) -> float | None:
        if pool is not None and Decimal(repr(pool)) * 100 % 1:
            raise ValueError("it must be a whole number of cents")
        return pool

    @model_validator(mode="after")
    def _of_one_shape(self) -> Self:
        if self.tree:
            if self.target or self.kpis or self.levels:
                raise ValueError(
                    "a `tree` names all its KPIs, so leave out `target`, `kpis` and `levels`"
                )
        elif not (self.target or (self.levels and self.kpis)):
            raise ValueError("contribution needs a `target`, the KPI to share out, or a `tree`")
        if self.year and not self.period:
            raise ValueError("`year` needs `period`, the column of months or other parts of a year")
        if (self.totals or self.rates) and not self.weight:
            raise ValueError(
                "`totals` and `rates` say how a KPI goes with `weight`, so they need it"
            )
        if self.weight and not self.levels:
            raise ValueError("`weight` is a unit's size in a long table, so it needs `levels`")
        return self

    @property
    def cents(self) -> int | None:
        return None if self.pool is None else int(Decimal(repr(self.pool)) * 100)
