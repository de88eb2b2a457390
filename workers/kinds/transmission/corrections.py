"""The validity, corrected for the criterion's reliability and for range: `validity.csv`."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from ...models.selection.audit import ImpactAudit
from ...stats.arrays import subsample
from ...stats.association import pearson
from ...stats.attenuation import disattenuated, thorndike_case_2, thorndike_case_3
from ...stats.binary import probit_fit
from ...stats.intervals import Z_90
from .applicants import ApplicantPool
from .cases import Cases, cases_of, each_once, log_odds
from .composites import terms_of
from .scores import score
from .study import TransmissionJob, TransmissionStudy
from .unseen import saved_fit, unseen

NONE, RELIABILITY, RANGE, BOTH = "none", "criterion reliability", "range restriction", "both"
_RESAMPLES = 200
_MOST_APPLICANTS = 50_000  # in a resample
_RIDGE = 1e-3
_NEARLY_ONE = 1 - 1e-9


@dataclass(frozen=True)
class Restriction:
    """What hiring narrowed: for each of some cases, and for each applicant."""

    cases: Cases
    hired: np.ndarray
    applicants: np.ndarray
    is_on_the_score: bool  # if not, it is a third variable


def correct_validity(job: TransmissionJob) -> pd.DataFrame:
    study = job.prepared_as(TransmissionStudy)
    found = unseen(job, study)
    cases = cases_of(study, found.places, found.predicted)[0]
    restriction = None
    if study.applicants is not None:
        places = found.places[each_once(study, found.places)]
        restriction = _restriction(job, study, study.applicants, cases, places)
    return validity_table(
        cases, job.spec.criterion_reliability, restriction, job.rng("corrections"), job.advance
    )


def audit_applicants(job: TransmissionJob) -> pd.DataFrame:
    study = job.prepared_as(TransmissionStudy)
    assert study.applicants is not None and study.applicants.answers is not None
    predicted = saved_fit(job).model.predict(study.applicants.answers)
    audit = ImpactAudit(study.target, job.spec.selection_ratio)
    return audit.table(study.applicants.protected, predicted)


def validity_table(
    cases: Cases,
    reliability: float | None,
    restriction: Restriction | None,
    rng: np.random.Generator,
    advance: Callable[[], None] = lambda: None,
) -> pd.DataFrame:
    """Correlations, the uncorrected one first. Yes/no outcomes count as 1 and 0."""
    plain = score(cases.predicted[:, None], cases.actual[:, None], "number")
    ends = [plain.value, plain.low, plain.high] if plain else [math.nan] * 3
    rows = [[NONE, *ends, math.nan, math.nan]]
    if reliability is not None:
        corrected = [disattenuated(each, reliability) for each in ends]
        rows.append([RELIABILITY, *corrected, reliability, math.nan])
    if restriction is not None and np.ptp(restriction.hired):
        ratio = restriction.applicants.std() / restriction.hired.std()
        for name, given in ((RANGE, 1.0), (BOTH, reliability)):
            if given is not None:
                figures = _with_interval(restriction, given, rng, advance)
                rows.append([name, *figures, given if name == BOTH else math.nan, ratio])
    columns = ["correction", "validity", "low", "high", "reliability", "spread_ratio"]
    return pd.DataFrame(rows, columns=pd.Index(columns))


def _with_interval(
    whole: Restriction, reliability: float, rng: np.random.Generator, advance: Callable[[], None]
) -> list[float]:
    """The interval is a bootstrap's of both samples, on Fisher's scale."""
    value = among_applicants(whole, reliability, rng)
    applicants = subsample(whole.applicants, _MOST_APPLICANTS, rng)
    again = []
    for _ in range(_RESAMPLES):
        advance()
        own, cases = rng.integers(len(whole.hired), size=len(whole.hired)), whole.cases
        cases = Cases(cases.predicted[own], cases.actual[own], cases.is_yes_no, {})
        drawn = rng.choice(applicants, len(applicants))
        sample = Restriction(cases, whole.hired[own], drawn, whole.is_on_the_score)
        again.append(among_applicants(sample, reliability, rng))
    centre, *others = np.arctanh(np.clip([value, *again], -_NEARLY_ONE, _NEARLY_ONE))
    half = Z_90 * float(np.std(others))
    return [value, math.tanh(centre - half), math.tanh(centre + half)]


def among_applicants(
    restriction: Restriction, reliability: float, rng: np.random.Generator
) -> float:
    """The reliability is that among the hired, so it is corrected for before the range is."""
    cases, hired = restriction.cases, restriction.hired
    if not (np.ptp(hired) and np.ptp(cases.actual) and np.ptp(cases.predicted)):
        return 0.0
    if cases.is_yes_no:
        return disattenuated(_point_biserial(restriction, rng), reliability)
    predicted, actual, standard = map(_standardised, (cases.predicted, cases.actual, hired))
    validity = disattenuated(pearson(predicted, actual), reliability)
    ratio = float(restriction.applicants.std() / hired.std())
    if restriction.is_on_the_score:
        return thorndike_case_2(validity, ratio) if ratio else 0.0
    with_criterion = disattenuated(pearson(standard, actual), reliability)
    return thorndike_case_3(validity, pearson(standard, predicted), with_criterion, ratio)


def _point_biserial(restriction: Restriction, rng: np.random.Generator) -> float:
    """Thorndike's formulas need a straight line and an even spread, which yes/no outcomes lack.

    So their premise is applied to a normal variable behind the outcome: a probit regression among
    the hired gives each applicant's chance.
    """
    cases, hired = restriction.cases, restriction.hired
    linear = _standardised(cases.linear)
    beyond = (restriction.applicants - hired.mean()) / hired.std()
    if restriction.is_on_the_score:
        terms, theirs, scores = [linear], [beyond], expit(restriction.applicants)
    else:
        standard = _standardised(hired)
        slope = pearson(standard, linear)
        likely = slope * beyond + rng.choice(linear - slope * standard, len(beyond))
        terms, theirs = [linear, standard], [likely, beyond]
        scores = expit(cases.linear.mean() + cases.linear.std() * likely)
    fit = probit_fit(np.column_stack([np.ones(len(cases)), *terms]), cases.actual)
    chance = ndtr(fit[0] + fit[1:] @ np.array(theirs))
    spread = scores.std() * math.sqrt(chance.mean() * (1 - chance.mean()))
    return float(np.mean((scores - scores.mean()) * chance) / spread) if spread else 0.0


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / values.std()


def _restriction(
    job: TransmissionJob,
    study: TransmissionStudy,
    applicants: ApplicantPool,
    cases: Cases,
    places: np.ndarray,
) -> Restriction:
    if (third := applicants.hired_on) is not None:
        known = ~np.isnan(third.hired[places])
        cases = Cases(cases.predicted[known], cases.actual[known], cases.is_yes_no, {})
        return Restriction(cases, third.hired[places][known], third.applicants, False)
    assert applicants.answers is not None and applicants.beyond is not None
    fitted, everyone = saved_fit(job), study.everyone
    hired, theirs = (fitted.model.predict(each)[:, 0] for each in (everyone, applicants.answers))
    if cases.is_yes_no:
        hired, theirs = log_odds(hired), log_odds(theirs)
    # A model reads a value below any that it saw as the lowest that it saw, which would hide the
    # very spread that hiring took away. So beyond that range the score goes on in a straight line.
    features = fitted.design.features
    rows = subsample(np.arange(len(everyone)), _MOST_APPLICANTS, job.rng("slopes"))
    sample = everyone.take(rows)
    blocks = [terms_of(study.codings[each], sample, each) for each in features]
    terms = np.vstack(blocks, dtype=float)
    terms -= terms.mean(axis=1, keepdims=True)
    products = terms @ terms.T + _RIDGE * len(rows) * np.eye(len(terms))
    slopes = np.linalg.solve(products, terms @ hired[rows])
    firsts = np.cumsum([0, *map(len, blocks[:-1])])
    theirs = theirs + applicants.beyond[:, features] @ slopes[firsts]
    return Restriction(cases, hired[places], theirs, True)
