"""The tables of subsets and of findings, which wait for no model."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from ...stats.association import entropy
from .findings import Ranking
from .gains import HeldOutGain, confirm_interactions, confirm_order
from .kernel import measure
from .plan import ROWS_A_CELL
from .search import best_subsets
from .shuffles import permutation_maxima
from .sifting import sift_subsets
from .significance import FamilywiseTest, holm
from .study import TransmissionJob, TransmissionStudy

ALPHA = 0.05


@dataclass(frozen=True)
class SubsetTables:
    subsets: pd.DataFrame
    findings: pd.DataFrame
    subset_of_finding: list[list[int]]


def subset_tables(job: TransmissionJob) -> SubsetTables:
    study = job.prepared_as(TransmissionStudy)
    plan, ranked = study.plan, job.result_of(sift_subsets)
    tops = [best_subsets(job, study, order) for order in range(1, plan.max_order + 1)]
    observed = np.array([top.scores[0] for top in tops[: plan.tested_order]])
    test = FamilywiseTest.of(observed, permutation_maxima(job, study)) if len(observed) else None

    subsets = pd.concat([describe(study, top.subsets, job.spec.rank_by, test) for top in tops])
    subsets.insert(1, "rank", subsets.index + 1)
    subsets = _with_gains(
        subsets, [gain for order in job.results_of(confirm_order) for gain in order]
    )
    findings = _findings(job, study, ranked, test, next(job.results_of(confirm_interactions), []))
    found = findings.pop("subset").tolist()
    return SubsetTables(subsets, findings, found)


def _with_gains(frame: pd.DataFrame, gains: list[HeldOutGain]) -> pd.DataFrame:
    """Add the held-out tests, which belong to the last rows: those of more than one feature."""
    untested = {"smaller": "", "gain": np.nan, "p_gain": np.nan}
    rows = [untested] * (len(frame) - len(gains)) + list(map(vars, gains))
    tests = pd.DataFrame(rows, columns=pd.Index(untested))
    return pd.concat([frame.reset_index(drop=True), tests], axis=1)


def _findings(
    job: TransmissionJob,
    study: TransmissionStudy,
    ranked: Ranking,
    test: FamilywiseTest | None,
    gains: list[HeldOutGain],
) -> pd.DataFrame:
    """The single features that stand out, and every subset that tells more than its parts."""
    singles = np.arange(len(study.codings))[:, None]
    batches = [singles, *(np.array([subset]) for subset in ranked.subsets)]
    frame = pd.concat([describe(study, batch, job.spec.rank_by, test) for batch in batches])
    frame = _with_gains(frame, gains)
    frame["subset"] = [*singles.tolist(), *ranked.subsets]
    frame["additive"] = [subset in ranked.additive for subset in frame["subset"]]
    is_tested = frame["p_gain"].notna()
    frame.loc[is_tested, "p_gain"] = holm(frame.loc[is_tested, "p_gain"].to_numpy())
    survives, confirmed = frame["p_familywise"] <= ALPHA, frame["p_gain"] <= ALPHA
    frame["supported"] = confirmed | (survives & ~is_tested)
    is_solid = np.array([subset in ranked.solid for subset in frame["subset"]])
    if study.searched.people is not None:  # the sift takes each row for a different person
        is_solid[:] = False
    frame = frame.loc[survives | is_solid | (frame["order"] > 1)]
    frame = frame.sort_values(["supported", "standardised"], ascending=False, kind="stable")
    columns = "order features transmission synergy standardised p_familywise smaller gain p_gain"
    return frame.loc[:, [*columns.split(), "additive", "supported", "subset"]].reset_index(
        drop=True
    )


def describe(
    study: TransmissionStudy, subsets: np.ndarray, rank_by: str, test: FamilywiseTest | None
) -> pd.DataFrame:
    """One row for each of `subsets`, which are of one order, measured on the searched rows."""
    data, order = study.data, subsets.shape[1]
    found = measure(data, subsets)
    members = measure(data, subsets.reshape(-1, 1))
    own = (members.transmission - members.null_mean).reshape(subsets.shape).sum(axis=1)
    cells = [math.prod(row) for row in data.states[subsets].tolist()]
    df = np.array([(each - 1) * (data.classes - 1) for each in cells], float)
    g = 2 * data.rows * math.log(2) * found.transmission
    is_full_enough = np.array(cells, float) * data.classes * ROWS_A_CELL <= data.rows
    if study.searched.people is not None:  # chi-square needs independent rows
        is_full_enough[:] = False
    is_tested = test is not None and order <= study.plan.tested_order
    return pd.DataFrame(
        {
            "order": order,
            "features": [study.name(subset) for subset in subsets],
            "transmission": found.transmission,
            "percent_entropy": 100 * found.transmission / entropy(data.target),
            "df": df.astype(np.int64) if df.max() < 2**53 else df,
            "g": g,
            "p_value": np.where(is_full_enough, chdtrc(df, g), np.nan),
            "p_familywise": test.p(order, getattr(found, rank_by))
            if test and is_tested
            else np.nan,
            "synergy": found.transmission - found.null_mean - own,
            "null_mean": found.null_mean,
            "standardised": found.standardised,
        }
    )
