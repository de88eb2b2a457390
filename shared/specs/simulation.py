import math
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from ..entry_points import KIND_CODE
from .base import DataSource, Input, PeopleSpec
from .hints import FormHints
from .matrices import MatrixOption, is_inline
from .reading import ReadOptions

MAX_CELLS = 50_000
LARGEST_D = 5
SMALLEST_PART = 2  # cases in a development or evaluation sample

Share = Annotated[float, Field(gt=0, lt=1)]

_FACTORS = (
    "forms",
    "validities",
    "sample_sizes",
    "splits",
    "base_rates",
    "selection_ratios",
    "hidden",
    "iterations",
)
_ONLY_GENERATED = ("forms", "validities")
_ONLY_WITH_DATA = (
    *("target", "lower_is_better", "id", "features", "exclude", "include", "by", "protected"),
    *ReadOptions.model_fields,
)
_ONLY_WITH_MATRIX = (
    *("triangle", "scores", "reliabilities", "matrix_is", "group_differences", "minority_share"),
    *("interactions", "nearest_possible", "validity_goal", "power", "beside"),
)
_ALSO_WITH_MATRIX = (
    *("target", "lower_is_better", "features", "exclude", "include"),
    *("sheet", "encoding", "separator", "today"),
)
_NOT_WITH_MATRIX = (
    *("data", "splits", "exact_validity", *_ONLY_GENERATED),
    *(name for name in _ONLY_WITH_DATA if name not in _ALSO_WITH_MATRIX),
)
_MATRIX_DEFAULTS = {
    "sample_sizes": [50, 100, 200, 400, 800, 1600, 3200],
    "base_rates": [0.5],
    "selection_ratios": [0.1, 0.25, 0.5, 0.75],
}


def share_of(share: float, count: int) -> int:
    """The nearest whole number to the share as written, a half rounding up: .29 of 50 is 15."""
    return math.floor(Fraction(str(share)) * count + Fraction(1, 2))


class SimulationSpec(PeopleSpec):
    """Find out whether a neural network selects people better than regression.

    With no options, this is the study of Wilkins and Sands (1994): 1,440 cells, here replicated
    100 times. With DATA and --target, your own applicants are the population. With
    --correlations, it plans a validation study: validity, utility, impact and the sample needed.

    Example: muster run simulation --validities 0.3 --sample-sizes 200,2000 --out out/simulation
    """

    kind = "simulation"
    code = KIND_CODE[kind]
    hints = FormHints(
        title="Which selection method pays, and with how large a study?",
        summary="Compare ways to select people, and find how many people a study needs.",
        place=5,
        sections={
            "The population": {
                "correlations": "Correlation matrix",
                "target": "Outcome",
            },
            "The design": {
                "sample_sizes": "Sample sizes",
                "validities": "Validities",
                "base_rates": "Shares who would succeed",
                "selection_ratios": "Shares who are selected",
                "replications": "Replications",
            },
        },
        guidance={
            "The population": "Give a table of applicants or a correlation matrix, and its "
            "outcome. With neither, applicants are generated."
        },
        labels={"hidden": "Hidden nodes", "sd_y": "Worth of one SD", "cost": "Cost of a test"},
        help={
            "target": "What counts as success: numbers, yes/no, or some of a column's values.",
            "id": "The person, if some have several rows.",
        },
        marks="target",
        money={"sd_y": 0, "cost": 0},
    )

    data: DataSource | None = Field(  # pyright: ignore[reportIncompatibleVariableOverride]
        None, description="Your own applicants, as the population. Default: generated ones."
    )
    replications: int = Field(
        100, ge=1, le=100_000, description="How many times to run the whole design."
    )
    first_replication: int = Field(
        0, ge=0, le=10**9, description="Number of the first; with replications = 1, replays it."
    )
    forms: list[Literal["linear", "curvilinear"]] = Field(
        ["linear", "curvilinear"], description="How the criterion depends on the predictor."
    )
    validities: list[Annotated[float, Field(ge=0, lt=1)]] = Field(
        [0.05, 0.25, 0.5, 0.75, 0.9],
        description="Correlations of predictor and criterion. On the curve they set the noise.",
    )
    sample_sizes: list[Annotated[int, Field(ge=2 * SMALLEST_PART, le=500_000)]] = Field(
        [100, 500, 5000], description="Cases in the development and evaluation samples together."
    )
    splits: list[Share] = Field(
        [0.6, 0.5, 0.2], description="Shares of the sample that develop the models."
    )
    base_rates: list[Share] = Field(
        [0.05, 0.25, 0.5, 0.95], description="Shares of applicants who would succeed."
    )
    selection_ratios: list[Share] = Field(
        [0.05, 0.25, 0.75, 0.9], description="Shares of applicants who are selected."
    )
    hidden: list[Annotated[int, Field(ge=1, le=100)]] = Field(
        [3], description="Numbers of hidden nodes."
    )
    iterations: list[Annotated[int, Field(ge=1, le=100_000_000)]] = Field(
        [100_000], description="Numbers of cases presented in training."
    )
    exact_validity: bool = Field(
        True, description="Redraw a sample until its correlation is within .001 of the validity."
    )

    preset: Literal["modern", "period"] = Field(
        "modern", description="Training settings: ones that train well, or ones typical of 1994."
    )
    activation: Literal["tanh", "sigmoid"] | None = Field(
        None, description="The hidden nodes' function. Default: the preset's."
    )
    loss: Literal["cross-entropy", "squared"] | None = Field(
        None, description="The error that training reduces. Default: the preset's."
    )
    scaling: Literal["standard", "range"] | None = Field(
        None, description="Network inputs as z-scores, or from -1 to 1. Default: the preset's."
    )
    learning_rate: float | None = Field(
        None, gt=0, le=10, description="The rate at the first case. Default: the preset's."
    )
    schedule: Literal["falling", "constant"] | None = Field(
        None, description="Whether the rate falls evenly to zero. Default: the preset's."
    )
    momentum: float | None = Field(
        None, ge=0, lt=1, description="Share of each step kept in the next. Default: the preset's."
    )
    initial_weights: float | None = Field(
        None, gt=0, le=10, description="Weights start within ± this. Default: the preset's."
    )

    sd_y: float = Field(
        1, gt=0, le=1e12, description="Utility: a year's worth of one SD of the criterion."
    )
    tenure: float = Field(1, gt=0, le=1e3, description="Utility: years that a hire stays.")
    cost: float = Field(0, ge=0, le=1e12, description="Utility: cost of testing one applicant.")

    target: str | None = Field(
        None, description="The criterion. With DATA: numbers, yes/no or COLUMN=VALUE for success."
    )
    lower_is_better: bool | None = Field(
        None,
        description="Whether a low target, or no, is success. "
        "Default: only for a name such as Attrition. Asked if the name, or a matrix, leaves doubt.",
    )
    id: str | None = Field(
        None, description="With DATA, the person, if some have several rows. Default: an id column."
    )

    correlations: MatrixOption | None = Field(
        None,
        description="A correlation matrix of predictors and criterion, as the population: a text "
        "file or workbook, or the matrix itself.",
    )
    triangle: Literal["lower", "upper"] | None = Field(
        None, description="The half of the matrix to use, if the two differ."
    )
    beside: dict[str, Literal["group-differences", "reliabilities", "variable", "ignored"]] = Field(
        {},
        description="What a row or column beside the matrix holds, by its heading: "
        "group-differences, reliabilities, variable or ignored. Asked if it is not plain.",
    )
    scores: Literal["observed", "operational", "true"] | None = Field(
        None,
        description="What the matrix is corrected for: nothing (observed), the criterion's "
        "unreliability (operational) or all unreliability (true). Asked if there are "
        "reliabilities.",
    )
    reliabilities: dict[str, Annotated[float, Field(gt=0, le=1)]] = Field(
        {}, description="Each variable's reliability. Default: as in the matrix's file, else 1."
    )
    group_differences: dict[str, Annotated[float, Field(ge=-LARGEST_D, le=LARGEST_D)]] = Field(
        {},
        description="Each predictor's d, and the criterion's if known: the majority's observed "
        "mean less the minority's, in within-group SDs.",
    )
    minority_share: float | None = Field(
        None, ge=0.01, le=0.99, description="The minority's share of applicants."
    )
    matrix_is: Literal["within-groups", "overall"] | None = Field(
        None,
        description="Whether the correlations and reliabilities hold within each group, or among "
        "all applicants. Asked if groups differ.",
    )
    interactions: dict[str, Annotated[float, Field(gt=-1, lt=1)]] = Field(
        {}, description="Standardised weights of products of predictors, as in ability:drive=0.15."
    )
    nearest_possible: bool = Field(
        False, description="In place of an impossible matrix, use the nearest possible one."
    )
    validity_goal: Share = Field(
        0.95, description="The sample needed is that which gives this share of the best validity."
    )
    power: float = Field(
        0.8, ge=0.5, lt=1, description="The power wanted of a study's tests, at p < .05."
    )

    def inputs(self) -> dict[str, Input]:
        if self.correlations is not None and not is_inline(self.correlations):
            return {"correlations": Path(self.correlations)}
        return {} if self.data is None else super().inputs()

    def is_changed(self, option: str) -> bool:
        return getattr(self, option) != type(self).model_fields[option].default

    def unused_options(self) -> tuple[str, ...]:
        """Those that do not apply to this job's population."""
        if self.correlations is not None:
            return _NOT_WITH_MATRIX
        return (*_ONLY_WITH_MATRIX, *(_ONLY_WITH_DATA if self.data is None else _ONLY_GENERATED))

    @field_validator(*_FACTORS)
    @classmethod
    def _each_level_once(cls, levels: list[Any]) -> list[Any]:
        if not levels:
            raise ValueError("it needs at least one value")
        return list(dict.fromkeys(levels))

    @field_validator("scores", mode="before")
    @classmethod
    def _true_needs_no_quotes(cls, value: Any) -> Any:
        return "true" if value is True else value

    @model_validator(mode="before")
    @classmethod
    def _levels_for_a_matrix(cls, options: Any) -> Any:
        if isinstance(options, dict) and options.get("correlations") is not None:
            return _MATRIX_DEFAULTS | options
        return options

    @model_validator(mode="after")
    def _fits_its_population(self) -> Self:
        if self.correlations is not None:
            if stray := next(filter(self.is_changed, _NOT_WITH_MATRIX), None):
                raise ValueError(f"`{stray}` cannot go with `correlations`; leave one of them out")
            if len(self.hidden) > 1 or len(self.iterations) > 1:
                raise ValueError(
                    "with `correlations`, `hidden` and `iterations` take one value each; "
                    "compare several in a sweep"
                )
        elif stray := next(filter(self.is_changed, _ONLY_WITH_MATRIX), None):
            raise ValueError(f"`{stray}` is about a correlation matrix, so it needs `correlations`")
        elif self.data is None:
            if stray := next(filter(self.is_changed, _ONLY_WITH_DATA), None):
                raise ValueError(f"`{stray}` is about your own applicants, so it needs their table")
        elif self.target is None:
            raise ValueError("with a table, simulation needs a `target`: the column of success")
        elif stray := next(filter(self.is_changed, _ONLY_GENERATED), None):
            raise ValueError(f"`{stray}` is about generated applicants, so it takes no table")
        return self

    @model_validator(mode="after")
    def _can_be_drawn(self) -> Self:
        factors = [name for name in _FACTORS if name not in self.unused_options()]
        cells = math.prod(len(getattr(self, name)) for name in factors)
        if cells > MAX_CELLS:
            raise ValueError(f"the design has {cells:,} cells, and the limit is {MAX_CELLS:,}")
        if self.correlations is not None:
            return self
        size = min(self.sample_sizes)
        for split in self.splits:
            develop = share_of(split, size)
            if min(develop, size - develop) < SMALLEST_PART:
                raise ValueError(
                    f"a split of {split} leaves {develop} of {size} cases to develop and "
                    f"{size - develop} to evaluate; each needs at least {SMALLEST_PART}"
                )
        for rate in self.base_rates if self.data is None else ():
            if (successes := share_of(rate, size)) in (0, size):
                raise ValueError(
                    f"at a base rate of {rate}, nobody in a sample of {size} "
                    f"{'fails' if successes else 'succeeds'}; change `base_rates` or `sample_sizes`"
                )
        return self
