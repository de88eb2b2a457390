"""Gathers the stages' results into the job's tables."""

from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
import pandas as pd

from ....shared.table import Groups
from ...models.selection.audit import ImpactAudit
from ...models.selection.coding import Answers, cell_keys
from ...people.effects import effects_table, level_means
from ...people.groups import SMALLEST_GROUP, merge_small
from .evaluation import Scored, model_tables, score_methods
from .findings import union
from .modelling import StagedProcedure
from .procedure import Fitted
from .scores import score
from .sifting import sift_subsets
from .study import TransmissionJob, TransmissionStudy
from .subset_tables import subset_tables
from .unseen import Unseen, repeats, saved_fit


@dataclass(frozen=True)
class Gathered:
    tables: dict[str, pd.DataFrame]
    findings: list[list[int]]  # the subset on each row of `findings`
    saved: Fitted | None  # none with no hold-out
    models: list[Scored] = field(default_factory=list)  # transmission's first
    unseen: Unseen | None = None


def gather(job: TransmissionJob, study: TransmissionStudy) -> Gathered:
    """With the tables that rest on the report's units."""
    gathered = gather_selection(job, study)
    tables, saved, models, unseen = dict(gathered.tables), gathered.saved, [], None
    if saved is not None:
        predictions = repeats(job, study)
        models, unseen = score_methods(study, saved, predictions), Unseen.of(predictions[0])
        tables |= model_tables(study, saved, models, unseen)
    if saved is not None and study.protected:
        audit = ImpactAudit(study.target, job.spec.selection_ratio)
        # A model of few people partly repeats their outcomes, and so the gaps in those.
        predicted = saved.model.predict(study.everyone)
        if unseen is not None and study.cv_repeats:
            predicted = unseen.predicted
        tables["impact"] = audit.table(study.protected, predicted, study.everyone.people)
    if study.by and study.everyone.head_count >= SMALLEST_GROUP:
        tables["by"] = _by(study, unseen)
    return replace(gathered, tables=tables, models=models, unseen=unseen)


def gather_selection(job: TransmissionJob, study: TransmissionStudy) -> Gathered:
    """What was found and selected, which is all that an estimator needs."""
    found = next(job.results_of(subset_tables), None) or subset_tables(job)
    supported = list(compress(found.subset_of_finding, found.findings["supported"]))
    tables = {"subsets": found.subsets, "findings": found.findings}

    saved = saved_fit(job) if len(study.held_out) else None
    selected = set(saved.design.features if saved else union(supported))
    ranked = StagedProcedure(job).ranking if saved else job.result_of(sift_subsets)
    tables["features"] = pd.DataFrame(
        {
            "rank": np.arange(1, len(ranked.features) + 1),
            "feature": [study.codings[feature].name for feature in ranked.features],
            "selected": [feature in selected for feature in ranked.features],
        }
    )
    shown = selected | set(union(supported)) or ranked.features[:1]
    tables["effects"] = _effects(study, [[each] for each in ranked.features if each in shown])
    tables["cells"] = _effects(study, [each for each in supported if len(each) > 1])
    return Gathered(tables, found.subset_of_finding, saved)


def _effects(study: TransmissionStudy, subsets: list[list[int]]) -> pd.DataFrame:
    """The mean outcome in each cell of each subset, over all rows. Labels get a table a class."""
    everyone, target = study.everyone, study.target
    levels = {
        study.name(subset): merge_small(_cells(study, everyone, subset), everyone.people)
        for subset in subsets
        if everyone.head_count >= SMALLEST_GROUP
    }
    frames = [effects_table(levels, outcome, everyone.people) for outcome in everyone.outcome.T]
    if target.form == "labels":
        named = zip(target.classes, frames, strict=True)
        return pd.concat(
            [each.assign(**{"class": name}) for name, each in named], ignore_index=True
        )
    return frames[0]


def _cells(study: TransmissionStudy, answers: Answers, subset: list[int]) -> Groups:
    _, first, codes = np.unique(cell_keys(answers.codes, subset), True, True)
    labels = [[*study.codings[feature].labels, "(only held out)"] for feature in subset]
    names = [
        " + ".join(own[state] for own, state in zip(labels, states, strict=True))
        for states in answers.codes[first][:, subset].tolist()
    ]
    return Groups(codes, names)


def _by(study: TransmissionStudy, unseen: Unseen | None) -> pd.DataFrame:
    """Each group's mean outcome, and the model's score among its held-out people."""
    everyone, target = study.everyone, study.target
    frames = []
    for name, groups in study.by.items():
        groups = merge_small(groups, everyone.people)
        frame = level_means(groups, everyone.outcome[:, 0], everyone.people)
        frame = frame.rename(columns={"level": "group"})
        if target.form == "labels":
            frame = frame.drop(columns=["outcome", "low", "high"])
        frame.insert(0, "by", name)
        if unseen is not None:
            members = [groups.codes[unseen.places] == code for code in range(len(groups.labels))]
            scores = [_group_score(study, unseen, own) for own in members]
            frame = pd.concat([frame, pd.DataFrame(scores)], axis=1)
        frames.append(frame)
    return pd.concat(frames, ignore_index=True)


def _group_score(study: TransmissionStudy, unseen: Unseen, members: np.ndarray) -> dict[str, float]:
    rows = study.everyone.take(unseen.places[members])
    count, found = rows.head_count, None
    if count >= 10:
        found = score(unseen.predicted[members], rows.outcome, study.target.form, rows.people)
    figures = (found.value, found.low, found.high) if found else [np.nan] * 3
    names = ("holdout_score", "score_low", "score_high")
    return {"holdout_n": count, **dict(zip(names, figures, strict=True))}
