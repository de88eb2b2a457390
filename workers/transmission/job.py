"""The transmission job: search, grow, permute, sift, model, report."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..kind import Results, Stage
from ..report import Grid, Report, Section
from .preparation import prepare
from .search import best_subsets, permutation_maxima, search_stages
from .significance import FamilywiseTest
from .study import Study, TransmissionJob
from .subsets import describe

__all__ = ["finish", "prepare", "stages"]


def stages(job: TransmissionJob) -> Iterator[Stage]:
    yield from search_stages(job, Study.of(job))


def finish(job: TransmissionJob) -> Results:
    study = Study.of(job)
    plan = study.plan
    tops = [best_subsets(job, study, order) for order in range(1, plan.max_order + 1)]
    observed = np.array([top.scores[0] for top in tops[: plan.tested_order]])
    test = FamilywiseTest.of(observed, permutation_maxima(job, study)) if len(observed) else None
    subsets = pd.concat([describe(study, top.subsets, job.spec.rank_by, test) for top in tops])
    subsets.insert(1, "rank", subsets.index + 1)
    best = subsets.loc[0:0] if len(tops) == 1 else subsets.loc[subsets["rank"] == 1]
    answer = [f"Best of order {row['order']}: {row['features']}." for _, row in best.iterrows()]
    report = Report(study.target.name, answer, [], [Section("Best subsets", [Grid(best)])])
    return Results({"subsets": subsets}, report)
