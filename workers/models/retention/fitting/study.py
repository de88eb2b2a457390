"""What `prepare` works out, and every later unit reads."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .....shared.specs.survival import SurvivalSpec
from .....shared.table import Groups
from ....histories import Histories, Spells
from ...hazards import Features, HazardSample, ModelFamily, TimeGrid
from ...hazards.network import sized_to
from ..encoding import Encoder
from .causes import Causes
from .workforce import ReportInputs

HELD_OUT, FOLDS = -1, 5
_LARGE = 120_000  # training rows, past which more of them add little
_SMALL = 25_000  # rows, under which the slower families are tried too
_USUAL_WIDTH = 24  # columns; a wider row counts as more than one against those two
# More folds give a steadier blend and test, which matters less the more rows there are.
_FOLDS_UNDER = {10_000: FOLDS, _SMALL: 3, 50_000: 2}
_NETWORK_ROWS, _NETWORK_LEAVERS = 4000, 400
_BACKTEST_LEAVERS, _BACKTEST_PEOPLE = 20, 10
_ROWS_FOR_PARTS = 30_000  # with fewer, folds give units enough, and networks are quicker together
_MOST_PARTS = 3  # as accurate as four side by side, for no more work


@dataclass(frozen=True)
class TrainingPlan:
    families: list[ModelFamily]
    folds: int  # how many of the folds each take a turn as the validation people
    refits: bool  # whether the forecast's models are fitted again, on everyone
    backtest_steps: int  # how long before the end the backtest's records stop; 0 for no backtest

    @property
    def backtests_trees_alone(self) -> bool:
        """On the longest tables a second network would take as long as all other training."""
        return self.backtest_steps > 0 and not self.refits and "boosted" in self.families


@dataclass(frozen=True)
class SurvivalStudy:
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
        return self.sample_of(self.spells, self.features)

    def sample_of(self, spells: Spells, features: Features) -> HazardSample:
        exposure = self.grid.exposure(spells.time, spells.exited, spells.entry)
        return HazardSample(features, exposure, spells.person, self.grid.intervals)

    def informative(self, marked: np.ndarray) -> np.ndarray:
        """Those of the marked rows that have an outcome, as a panel's last period has not."""
        exposure = self.sample.exposure
        return np.flatnonzero(marked & (exposure.time > exposure.entry))

    @property
    def width(self) -> int:
        return self.features.numbers.shape[1] + len(self.features.states)

    def parts(self, family: ModelFamily, rows: int) -> int:
        """How many units share a fit on this many rows: each trains one network of an ensemble."""
        if family != "network" or rows < _ROWS_FOR_PARTS:
            return 1
        return min(sized_to(rows, self.width).members, _MOST_PARTS)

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
    spells, rows = histories.spells, len(known)
    work = rows * max(columns / _USUAL_WIDTH, 1)
    folds = next((count for limit, count in _FOLDS_UNDER.items() if work < limit), 1)
    families: list[ModelFamily]
    if spec.preset == "paper":
        families = ["paper"]
        folds = 1
    elif spec.model != "auto":
        families = [spec.model]
    else:
        families = ["boosted", "logistic"] if work < _LARGE else ["boosted"]
        if work < _SMALL:
            families.extend(("forest", "cox"))
        if rows >= _NETWORK_ROWS and known.leavers >= _NETWORK_LEAVERS:
            families.insert(0, "network")
    steps = min(horizons, int(histories.now + 1) // 3)
    if histories.layout.shape == "panel":  # The backtest cannot cross a period that nobody has.
        steps = min(steps, int(spells.reach[spells.origin + spells.reach == histories.now].max()))
    then = spells.as_known_at(histories.now - steps, panel=histories.layout.shape == "panel")
    if then.leavers < _BACKTEST_LEAVERS or then.current.sum() < _BACKTEST_PEOPLE:
        steps = 0
    return TrainingPlan(families, folds, refits=rows < _LARGE, backtest_steps=steps)
