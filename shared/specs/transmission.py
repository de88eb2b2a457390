from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ..entry_points import KIND_CODE
from .base import Input, InputPath, PeopleSpec
from .hints import FormHints

HIGHEST_ORDER = 12


class TransmissionSpec(PeopleSpec):
    """Find which columns predict a target, alone or together, and test a model of them.

    Measures the information that each subset of features transmits about the target, corrects for
    the size of the search by permutation, and scores a model on rows that the search never saw.

    Example: muster run transmission applicants.csv --target tenure --out out/transmission
    """

    kind = "transmission"
    code = KIND_CODE[kind]
    hints = FormHints(
        title="Which answers predict success?",
        summary="Find which columns predict an outcome, and test a score made from them for "
        "accuracy and fairness.",
        place=3,
        sections={
            "What to predict": {
                "target": "Outcome",
                "lower_is_better": "Lower is better",
                "id": "Person",
                "exclude": "Leave out",
                "protected": "Protected groups",
                "by": "Break down by",
            },
        },
        labels={
            "order": "Columns searched together",
            "max_order": "Most columns together",
            "permutations": "Shuffles",
            "holdout": "Share kept for testing",
            "cv_repeats": "Cross-validations",
            "selection_ratio": "Share who are taken",
            "event": "Who has left",
            "applicants": "Table of all applicants",
        },
        help={"target": "What to predict, such as a rating, sales, or who stayed."},
        columns="groups hired_on",
        marks="target event",
    )

    target: str = Field(
        min_length=1, description="The column to predict, or COLUMN=VALUE for a yes/no outcome."
    )
    order: int | None = Field(
        None,
        ge=1,
        le=HIGHEST_ORDER,
        description="Search every subset of up to this many features. "
        "Default: the highest that fits the work budget.",
    )
    max_order: int | None = Field(
        None,
        ge=1,
        le=HIGHEST_ORDER,
        description="Grow the best subsets to this many features. Default: order + 2.",
    )
    cell_rule: bool = Field(
        False, description="Stop before the order at which a cell has under 5 rows on average."
    )
    keep: int = Field(100, ge=1, le=100_000, description="Subsets kept, and grown, at each order.")
    bins: int = Field(
        4, ge=2, le=250, description="A numeric feature with more values is cut into this many."
    )
    target_bins: int = Field(
        10, ge=2, le=250, description="A target with more values is cut into this many classes."
    )
    rank_by: Literal["standardised", "transmission"] = Field(
        "standardised",
        description="Rank by transmission against its mean and spread on noise, or by plain bits.",
    )
    permutations: int | None = Field(
        None,
        ge=0,
        le=100_000,
        description="Shuffles of the target behind p_familywise; 0 for none. "
        "Default: 199, over as many orders as the work budget allows.",
    )
    holdout: float = Field(
        0.2,
        ge=0,
        le=0.9,
        description="Share of people set aside for scoring; 0 searches all rows and fits no model.",
    )
    cv_repeats: int | None = Field(
        None,
        ge=0,
        le=100,
        description="Fit the model to everyone, and score it by this many five-fold "
        "cross-validations; 0 scores it on the hold-out. Default: 2 for under 1,000 people.",
    )
    model: Literal["auto", "network", "key", "boosted"] = Field(
        "auto",
        description="The paper's network, a key of points for each answer, or boosted trees. auto "
        "takes the simplest that cross-validation cannot tell from the best.",
    )
    sizes: list[Annotated[int, Field(ge=1)]] = Field(
        [], description="Numbers of features to try in the model. Default: up to 64, and all."
    )
    groups: dict[str, list[str]] = Field(
        {}, description="Named sets of features to model alone as well, as in biodata=bio_*."
    )
    event: str | None = Field(
        None,
        description="With a tenure as target: the yes/no column, or COLUMN=VALUE, for having left.",
    )
    horizon: float | None = Field(
        None, gt=0, description="Predict whether tenure reaches this, in the target's own units."
    )
    selection_ratio: float = Field(
        0.5, gt=0, lt=1, description="Share of people taken in the audit of impact."
    )
    lower_is_better: bool | None = Field(
        None,
        description="Whether those with the lowest predictions would be taken. "
        "Default: the audit reports both ends.",
    )
    applicants: InputPath | None = Field(
        None,
        description="A table of all applicants, hired or not, by which the validity is corrected "
        "for range restriction.",
    )
    hired_on: str | None = Field(
        None,
        description="With applicants: the number, in both tables, by which people were hired. "
        "Default: the model's own score.",
    )
    criterion_reliability: float | None = Field(
        None,
        gt=0,
        le=1,
        description="The target's reliability among those hired, for which the validity is "
        "corrected.",
    )
    id: str | None = Field(
        None, description="The column that names each person, whose rows are kept together."
    )

    def inputs(self) -> dict[str, Input]:
        others = {} if self.applicants is None else {"applicants": self.applicants}
        return {**super().inputs(), **others}

    @property
    def corrects_validity(self) -> bool:
        return self.applicants is not None or self.criterion_reliability is not None

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        if self.order and self.max_order and self.max_order < self.order:
            raise ValueError(
                f"`max_order` ({self.max_order}) cannot be below `order` ({self.order})"
            )
        if self.event and self.horizon is None:
            raise ValueError(
                "`event` needs a `horizon`: unfinished tenure tells only whether someone got "
                "that far"
            )
        if not self.holdout and (self.groups or self.sizes):
            raise ValueError("`groups` and `sizes` need a model, and `holdout` 0 fits none")
        if not self.holdout and (self.cv_repeats or self.model != "auto"):
            raise ValueError("`model` and `cv_repeats` need a model, and `holdout` 0 fits none")
        if self.hired_on and self.applicants is None:
            raise ValueError("`hired_on` needs `applicants`, among whom its spread is measured")
        if not self.holdout and self.corrects_validity:
            raise ValueError(
                "`applicants` and `criterion_reliability` correct a model's validity, and "
                "`holdout` 0 fits none"
            )
        if empty := [name for name, columns in self.groups.items() if not columns]:
            raise ValueError(f"the group {empty[0]!r} has no columns")
        return self
