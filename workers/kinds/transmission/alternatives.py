"""Less discriminatory alternatives: other forms, their validity and their impact.

Forms are proposed, fitted and chosen on the searched people, and confirmed on the held-out ones.
No form reads a protected column, and all groups are scored alike.
"""

import math
from typing import Literal

import numpy as np
import pandas as pd

from ...kind import Unit
from ...people.groups import taken
from ...stats.arrays import subsample
from .cases import each_once
from .composites import Composite, Composites
from .frontier import TriedForm, compare_forms
from .sifting import sift_subsets
from .study import TransmissionJob, TransmissionStudy
from .unseen import fit_form, saved_fit, unseen

Family = Literal["shorter", "fairer"]
SAVED, SAME_ITEMS = "saved model", "same items"
_LENGTHS = (0.75, 0.5, 0.25, 0.125)  # of the shorter forms, as shares of the model's
_SINGLE_DROPS, _PATH_FORMS, _REFILLED_FORMS = 5, 5, 3
_MOST_SPARE, _MOST_PROPOSING_ROWS = 24, 20_000


def alternative_units(study: TransmissionStudy) -> list[Unit]:
    if study.target.form == "labels":
        return []
    width = sum(len(coding.labels) for coding in study.codings)
    rows = len(study.everyone)
    memory = 8 * width * (3 * min(rows, _MOST_PROPOSING_ROWS) + 3 * width + 2 * rows)
    return [
        Unit(try_forms, {"family": family}, for_report=True, memory=memory)
        for family in ("fairer", "shorter")
    ]


def try_forms(job: TransmissionJob, family: Family) -> list[TriedForm]:
    study, design = job.prepared_as(TransmissionStudy), saved_fit(job).design
    allowed = [
        each
        for each in job.result_of(sift_subsets).features
        if study.codings[each].name not in study.protected_columns
    ]
    own = sorted(set(design.features) & set(allowed))
    spare = [each for each in allowed if each not in own][:_MOST_SPARE]
    if not own:  # the model reads protected columns alone
        own, spare = sorted(spare), []
    if not own:
        return []
    once = each_once(study, np.arange(len(study.searched)))
    once = subsample(once, _MOST_PROPOSING_ROWS, job.rng("alternatives"))
    composites = Composites(
        study.codings,
        study.searched.take(once),
        [*own, *spare] if family == "fairer" else own,
        design.interactions,
        taken(study.protected, once).values(),
        job.advance,
    )
    if family == "fairer":
        forms = {each.features: family for each in _fairer(composites, own, spare)}
    else:
        sizes = {math.ceil(share * len(own)) for share in _LENGTHS} - {len(own)}
        forms = {each.features: family for each in composites.shortened(own, sizes)}
        forms = {tuple(own): SAME_ITEMS} | forms
    return [
        TriedForm(name, list(features), _predictions(job, study, list(features)))
        for features, name in forms.items()
    ]


def _predictions(job: TransmissionJob, study: TransmissionStudy, features: list[int]) -> np.ndarray:
    return fit_form(job, study, features, study.searched).predict(study.everyone)[:, 0]


def _fairer(composites: Composites, own: list[int], spare: list[int]) -> list[Composite]:
    """Without one feature, without more and more, and with others in their place."""
    whole, without, _ = composites.neighbours(own)
    singles = sorted(without.values(), key=lambda each: each.gap)[:_SINGLE_DROPS]
    path = composites.narrowed(own)
    if len(path) > _PATH_FORMS:
        gaps = np.array([each.gap for each in path])
        wanted = np.linspace(whole.gap, gaps.min(), _PATH_FORMS + 1)[1:]
        path = [path[place] for place in np.unique([abs(gaps - at).argmin() for at in wanted])]
    starts = [*singles[:1], *path[: _REFILLED_FORMS - 1]]
    if len(own) == 1:  # nothing can be dropped, so each of the next best is tried in its place
        singles = starts = [composites.neighbours([each])[0] for each in spare[:_SINGLE_DROPS]]
    refilled = [composites.refilled(each, spare, 2 * len(own)) for each in starts]
    return [*singles, *path, *refilled]


def alternatives_table(job: TransmissionJob, study: TransmissionStudy) -> pd.DataFrame | None:
    """`alternatives.csv`: the saved model, a key of the same items, and the other forms."""
    tried: dict[tuple[int, ...], TriedForm] = {}
    for family in ("shorter", "fairer"):
        for form in next(job.results_of(try_forms, family=family), []):
            tried.setdefault(tuple(form.features), form)
    if not tried:
        return None
    saved, found = np.full(len(study.everyone), np.nan), unseen(job, study)
    saved[found.places] = found.predicted[:, 0]
    forms = [TriedForm(SAVED, sorted(saved_fit(job).design.features), saved), *tried.values()]
    return compare_forms(study, forms, job.spec.selection_ratio)
