"""The validation study's units and tables. Its scores are of people whom the model did not see."""

from functools import partial

import pandas as pd

from ...kind import Unit
from ...models.selection.audit import both_ends, with_classes
from .alternatives import alternative_units, alternatives_table
from .cases import cases_of
from .corrections import audit_applicants, correct_validity
from .cuts import SELECTION_RATIOS, cuts_table, expectancy_table
from .fairness import fairness_table
from .plan import search_memory
from .proxies import find_proxies, proxies_table
from .study import TransmissionJob, TransmissionStudy
from .unseen import saved_fit, unseen


def validation_units(job: TransmissionJob, study: TransmissionStudy) -> list[Unit]:
    """None, where nothing is protected and no correction is asked for."""
    unit = partial(Unit, for_report=True, memory=search_memory(study.data))
    units = [unit(correct_validity)] if job.spec.corrects_validity else []
    if study.protected:
        units += [*alternative_units(study), unit(study_scores)]
        units += [unit(find_proxies, {"column": column}) for column in study.protected]
    if study.applicants is not None and study.applicants.protected:
        units.append(unit(audit_applicants))
    return units


def study_scores(job: TransmissionJob) -> dict[str, pd.DataFrame]:
    study = job.prepared_as(TransmissionStudy)
    found, target = unseen(job, study), study.target
    outputs = cases_of(study, found.places, found.predicted)
    ratios = sorted({*SELECTION_RATIOS, job.spec.selection_ratio})
    frames = {
        "expectancy": [expectancy_table(cases) for cases in outputs],
        "cuts": [cuts_table(cases, ratios, both_ends(target)) for cases in outputs],
    }
    if study.protected:
        frames["fairness"] = [fairness_table(cases) for cases in outputs]
    return {name: with_classes(target, each) for name, each in frames.items()}


def validation_tables(job: TransmissionJob, study: TransmissionStudy) -> dict[str, pd.DataFrame]:
    # With no groups to compare, the scores' own tables are too little work for a stage.
    tables = dict(job.result_of(study_scores)) if study.protected else study_scores(job)
    if study.protected:
        in_model = [study.codings[feature].name for feature in saved_fit(job).design.features]
        tables["proxies"] = proxies_table(list(job.results_of(find_proxies)), in_model)
    optional = {
        "alternatives": alternatives_table(job, study),
        "validity": next(job.results_of(correct_validity), None),
        "applicant_impact": next(job.results_of(audit_applicants), None),
    }
    return tables | {name: table for name, table in optional.items() if table is not None}
