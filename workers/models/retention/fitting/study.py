"""What `prepare` works out, and every later unit reads."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, cast

import numpy as np

from .....shared.specs.survival import SurvivalSpec
from .....shared.table import Groups
from ....histories import Histories, Spells
from ....histories.periods_ahead import steps_a_year
from ....kind import JobContext
from ...hazards import Ageing, Features, HazardSample, Member, ModelFamily, TimeGrid, fit
from ..calendar_counts import offsets_of
from ..calendar_model import CalendarAxis
from ..encoding import Encoder
from .causes import Causes
from .mixing import NEXT_YEAR
from .origins import choose_origins
from .workforce import ReportInputs

SurvivalJob = JobContext[SurvivalSpec]

HELD_OUT, FOLDS = -1, 5
NETWORKS = ("network", "paper")
_LARGE = 120_000  # training rows, past which more of them add little
_SMALL = 25_000  # rows, under which the slower families are tried too
_USUAL_WIDTH = 24  # columns; a wider row counts as more than one against those two
# More folds give a steadier blend and test, which matters less the more rows there are.
_FOLDS_UNDER = {10_000: FOLDS, _SMALL: 3, 50_000: 2}
_NETWORK_ROWS, _NETWORK_LEAVERS = 4000, 400
_NETWORK_LEAVERS_A_COLUMN = 25  # with fewer it overfits, and adds nothing to the blend
_THINNED_ROWS = 60_000  # trees learn from a sample of so many
_ROWS_FOR_PARTS = 30_000  # with fewer, folds give units enough, and networks are quicker together
_PARTS = 3


@dataclass(frozen=True)
class TrainingPlan:
    families: list[str]  # each a `ModelFamily`, or `NEXT_YEAR`
    folds: int  # how many of the folds each take a turn as the validation people
    refits: bool  # whether the forecast's models are fitted again, on everyone
    origins: list[int]  # how many steps before the end each backtest's records stop, oldest first
    backtest_steps: int  # the origin of backtest.csv; 0 if there is none
    a_year: int  # in steps, within the horizons
    has_offsets: bool  # whether models train under the calendar's offsets
    trees_are_thinned: bool  # so that they would gain nothing from the rows of one more fold

    def refit_stops(self, family: str) -> bool:
        """Whether its refit stops on a fold of its own, and so need wait for no tuned value."""
        return family in NETWORKS or (family == "boosted" and self.trees_are_thinned)

    @property
    def record_horizon(self) -> int:
        """The horizon that every origin tries: a year, if the records are long enough."""
        return min(self.a_year, *self.origins)

    @property
    def backtest_families(self) -> list[str]:
        if self.backtests_trees_alone:
            return [family for family in self.families if family in ("boosted", NEXT_YEAR)]
        return self.families

    @property
    def backtests_trees_alone(self) -> bool:
        """On the longest tables a second network would take as long as all other training."""
        return self.backtest_steps > 0 and not self.refits and "boosted" in self.families


@dataclass(frozen=True)
class SurvivalStudy:
    is_shared: ClassVar = True  # no unit changes it, so a process decodes it once

    histories: Histories
    encoder: Encoder
    features: Features
    grid: TimeGrid
    horizons: int
    fold: np.ndarray  # each row's fold, or HELD_OUT
    fold_of_all: np.ndarray  # folds with nobody held out, for the refit and the backtest
    by: dict[str, Groups]
    protected: dict[str, Groups]
    protected_features: list[str]  # the protected columns that `include` has brought back
    causes: Causes | None  # of each row's exit
    reading: dict[str, Any]  # `Table.record`
    columns: list[str]  # those of the file's that vary
    plan: TrainingPlan
    past_factors: np.ndarray | None  # by period, from the training people: `PastPeriods.offsets`
    ageing: Ageing | None
    leaks: list[str]  # the columns that were left out for giving the outcome away
    for_report: ReportInputs

    @property
    def spells(self) -> Spells:
        return self.histories.spells

    @property
    def is_panel(self) -> bool:
        return self.histories.layout.shape == "panel"

    @cached_property
    def sample(self) -> HazardSample:
        spells, histories, offsets = self.spells, self.histories, None
        if self.past_factors is not None:
            axis = CalendarAxis.of(histories)
            offsets = offsets_of(self.past_factors, spells, self.grid, axis, histories.now)
        exposure = self.grid.exposure(spells.time, spells.exited, spells.entry)
        intervals = self.grid.intervals
        return HazardSample(self.features, exposure, spells.person, intervals, offsets, self.ageing)

    @property
    def near_intervals(self) -> int:
        """How many of the grid's first intervals the next year's forecasts draw on."""
        return self.plan.a_year if self.is_panel else self.grid.intervals

    def informative(self, marked: np.ndarray) -> np.ndarray:
        """Those of the marked rows that have an outcome, as a panel's last period has not."""
        exposure = self.sample.exposure
        return np.flatnonzero(marked & (exposure.time > exposure.entry))

    @property
    def width(self) -> int:
        return self.features.numbers.shape[1] + len(self.features.states)

    def parts(self, family: str, rows: int) -> int:
        """How many units share a fit on this many rows: each trains one network of an ensemble."""
        is_shared = family == "network" and rows >= _ROWS_FOR_PARTS and self.plan.refits
        return _PARTS if is_shared else 1

    @property
    def test_rows(self) -> np.ndarray:
        return np.flatnonzero((self.fold == HELD_OUT) & (self.spells.reach > 0))

    @property
    def current_rows(self) -> np.ndarray:
        return np.flatnonzero(self.spells.current)

    @property
    def ahead(self) -> np.ndarray:
        return np.arange(1.0, self.horizons + 1)


def plan_training(
    spec: SurvivalSpec, histories: Histories, known: Spells, columns: int, horizons: int
) -> TrainingPlan:
    rows, shape = len(known), histories.layout.shape
    a_year = int(np.clip(round(steps_a_year(histories.step) or 1), 1, horizons))
    work = rows * max(columns / _USUAL_WIDTH, 1)
    folds = next((count for limit, count in _FOLDS_UNDER.items() if work < limit), 1)
    families: list[str]
    if spec.preset == "paper":
        families = ["paper"]
        folds = 1
    elif spec.model != "auto":
        families = [spec.model]
    else:
        families = ["boosted", "logistic"] if work < _LARGE else ["boosted"]
        if work < _SMALL:
            families.extend(("forest", "cox"))
        enough = max(_NETWORK_LEAVERS, _NETWORK_LEAVERS_A_COLUMN * columns)
        if rows >= _NETWORK_ROWS and known.leavers >= enough:
            families.insert(0, "network")
        if shape == "panel" and a_year < horizons:
            families.append(NEXT_YEAR)
    origins = choose_origins(histories, horizons, a_year)
    return TrainingPlan(
        families,
        folds,
        refits=rows < _LARGE,
        origins=sorted(origins, reverse=True),
        backtest_steps=origins[0] if origins else 0,
        a_year=a_year,
        has_offsets=shape != "durations" and spec.preset != "paper",
        trees_are_thinned=rows >= _THINNED_ROWS,
    )


def fit_family(
    job: SurvivalJob,
    family: str,
    sample: HazardSample,
    training: np.ndarray,
    validation: np.ndarray,
    seed: np.random.Generator,
    *,
    tuned: float | None = None,
    alone: bool = False,
) -> Member:
    if family == NEXT_YEAR:
        near = min(job.prepared_as(SurvivalStudy).near_intervals, sample.intervals)
        family, sample = "boosted", replace(sample, intervals=near)
    family = cast(ModelFamily, family)
    return fit(family, sample, training, validation, seed=seed, tuned=tuned, host=job, alone=alone)
