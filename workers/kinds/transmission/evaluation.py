"""Each method's score on people whom it did not see, and the tables about the model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ....shared.errors import UserError
from ...models.selection.key import FittedKey
from ...models.selection.model import prediction_columns
from ...models.selection.scorecard import key_table
from .comparison import ON_ALL_FEATURES
from .cross_validation import FoldPredictions
from .procedure import Fitted
from .scores import Score, cross_validated, score
from .study import TransmissionStudy
from .unseen import Unseen

_SETTINGS = {"key": "penalty", "network": "decay", "boosted": "rounds"}


@dataclass(frozen=True)
class Scored:
    method: str
    features: int
    has_same_features: bool  # as the saved model; under cross-validation, in half the folds or more
    score: Score


def score_methods(
    study: TransmissionStudy, saved: Fitted, repeats: list[list[FoldPredictions]]
) -> list[Scored]:
    """Transmission's first."""
    folds, size, scored = (
        [fold for each in repeats for fold in each],
        len(saved.design.features),
        [],
    )
    for place, first in enumerate(folds[0].methods):
        scores = []
        for unseen in (Unseen.of(each, place) for each in repeats):
            rows = study.everyone.take(unseen.places)
            found = score(unseen.predicted, rows.outcome, study.target.form, rows.people)
            if found is None:
                raise UserError(
                    "the held-out people have too few of the target's common labels to score a "
                    "model; give --cv-repeats 2, or predict one label as COLUMN=VALUE"
                )
            scores.append(found)
        count = _feature_count(study, first.method, size)
        same = [fold.methods[place].features == fold.methods[0].features for fold in folds]
        is_same = count == size and (size == len(study.codings) or 2 * sum(same) >= len(same))
        found = cross_validated(scores, study.target.form) if study.cv_repeats else scores[0]
        scored.append(Scored(first.method, count, is_same, found))
    return scored


def model_tables(
    study: TransmissionStudy, saved: Fitted, scored: list[Scored], unseen: Unseen
) -> dict[str, pd.DataFrame]:
    candidates = pd.DataFrame(
        {
            "model": each.family,
            "features": each.size,
            "penalty": each.key_penalty,
            "decay": None,
            "rounds": None,
            _SETTINGS[each.family]: each.setting,
            "loss": each.loss,
            "standard_error": each.error,
            "chosen": each.is_chosen,
        }
        for each in saved.candidates
    ).astype(dict.fromkeys(_SETTINGS.values(), float))
    sizes = candidates.loc[candidates["model"] == saved.family, ["features", "decay", "loss"]]
    tables = {
        "models": _models(scored),
        "candidates": candidates,
        "sizes": sizes.reset_index(drop=True),
        "holdout": _holdout(study, unseen),
    }
    if isinstance(saved.model, FittedKey):
        tables["key"] = key_table(
            saved.model,
            study.codings,
            study.listed_answers,
            study.target.classes,
            study.everyone.codes,
        )
    return tables


def _feature_count(study: TransmissionStudy, method: str, size: int) -> int:
    """How many a method takes beside a saved model of this size. A fold's own may differ."""
    groups = {f"group: {name}": members for name, members in study.groups.items()}
    if method in groups:
        return min(size, len(groups[method]))
    return len(study.codings) if method in ON_ALL_FEATURES else size


def _models(scored: list[Scored]) -> pd.DataFrame:
    rows = []
    for each in scored:
        own = {"holdout_score": each.score.value, "low": each.score.low, "high": each.score.high}
        if each is not scored[0]:
            lead = scored[0].score.less(each.score)
            own |= {"lead": lead.value, "lead_low": lead.low, "lead_high": lead.high}
        rows.append({"method": each.method, "features": each.features, **own})
    return pd.DataFrame(rows).assign(same_features=[each.has_same_features for each in scored])


def _holdout(study: TransmissionStudy, unseen: Unseen) -> pd.DataFrame:
    rows, target = study.everyone.take(unseen.places), study.target
    actual = rows.outcome[:, 0]
    if target.form == "labels":
        actual = np.array([*target.classes, ""], object)[rows.classes]
    columns = {"row": rows.rows, "actual": actual, **prediction_columns(target, unseen.predicted)}
    if study.unfinished:
        columns["unfinished"] = np.isin(rows.rows, study.unfinished)
    return pd.DataFrame(columns).sort_values("row", ignore_index=True)
