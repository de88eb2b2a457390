"""How the forecasts of held-out people fared."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ....shared.table import Groups
from ...models.retention.fitting.study import SurvivalStudy
from ...models.retention.followed import Followed
from ...models.retention.outlook import headline_horizon, stay_table
from ...people.groups import taken
from ...stats.concordance import Concordance
from . import accuracy


@dataclass(frozen=True)
class HeldOutForecast:
    stay: np.ndarray  # rows × horizons, from each row's time 0
    watched: np.ndarray  # likewise, from when each was first watched
    by_cause: np.ndarray  # causes × rows × horizons


@dataclass(frozen=True)
class HeldOutAccuracy:
    tables: dict[str, pd.DataFrame]
    judged_at: int  # the measured horizon that is nearest to the headline's
    concordance: Concordance | None
    ranking: Concordance | None  # the same, of the exits that `event` marks


def judge_held_out(study: SurvivalStudy, parts: list[HeldOutForecast]) -> HeldOutAccuracy:
    test, panel = study.spells.take(study.test_rows), study.is_panel
    stay = np.concatenate([part.stay for part in parts])
    watched = np.concatenate([part.watched for part in parts])
    by_cause = np.concatenate([part.by_cause for part in parts], axis=1)
    lasted = test.time - test.entry
    followed = Followed(watched, lasted, test.exited, test.reach, test.person, panel)
    metrics = accuracy.metrics_table(followed)
    measured = [int(horizon) for horizon in metrics["horizon"]]
    headline = headline_horizon(study.histories.step, study.horizons)
    judged_at = min(measured, key=lambda horizon: abs(horizon - headline), default=1)
    forecast = stay_table(study.histories, test, stay, with_period=panel)
    tables = {
        "test_forecast": forecast.sort_values("row", ignore_index=True),
        "metrics": metrics,
        "calibration": accuracy.calibration_table(followed, sorted({judged_at, *measured[-1:]})),
    }
    if audited := taken(study.by | study.protected, study.test_rows):
        tables["groups"] = accuracy.groups_table(followed, audited, judged_at)
    if study.causes:
        own = Groups(study.causes.codes[study.test_rows], study.causes.labels)
        tables["exit_metrics"] = accuracy.causes_table(followed, own, by_cause, measured)
    of_all = followed.concordance()
    return HeldOutAccuracy(tables, judged_at, of_all, _ranking(study, followed, by_cause, of_all))


def _ranking(
    study: SurvivalStudy, followed: Followed, by_cause: np.ndarray, of_all: Concordance | None
) -> Concordance | None:
    """With competing exits it is Wolbers's: one who left in another way never leaves in this."""
    if not (study.causes and study.causes.is_last_unmarked):
        return of_all
    is_marked = study.for_report.marked_exits(study.spells.take(study.test_rows))
    time = np.where(followed.exited & ~is_marked, followed.time.max(initial=0), followed.time)
    stay = 1 - by_cause[:-1].sum(axis=0)
    return replace(followed, stay=stay, time=time, exited=is_marked).concordance()
