"""Gathers the stages' results into the job's tables."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from ....shared.table import Groups
from ...models.selection.audit import ImpactAudit
from ...models.selection.coding import Answers, cell_keys
from ...people.effects import effects_table, level_means
from ...people.groups import SMALLEST_GROUP, merge_small
from ...stats.association import entropy
from .evaluation import Scored, model_tables, score_methods
from .findings import Ranking, union
from .gains import HeldOutGain, confirm_interactions, confirm_order
from .kernel import measure
from .modelling import StagedProcedure
from .plan import ROWS_A_CELL
from .procedure import Fitted
from .scores import score
from .search import best_subsets
from .shuffles import permutation_maxima
from .sifting import sift_subsets
from .significance import FamilywiseTest, holm
from .study import TransmissionJob, TransmissionStudy
from .unseen import Unseen, repeats, saved_fit

ALPHA = 0.05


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
    supported = [each for each, holds in zip(found, findings["supported"], strict=True) if holds]
    tables = {"subsets": subsets, "findings": findings}

    saved = saved_fit(job) if len(study.held_out) else None
    selected = set(saved.design.features if saved else union(supported))
    if saved:
        ranked = StagedProcedure(job).ranking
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
    return Gathered(tables, found, saved)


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
