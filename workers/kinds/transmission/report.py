"""The report: what survives, how well it predicts, and how far to trust that."""

import pandas as pd

from ...people.impact import use_of_protected
from ...report import Report
from ...report.wording import counted, listed
from .model_report import how_it_was_scored, how_well, how_well_in_short
from .plan import subset_count
from .results import ALPHA, Gathered
from .sections import sections
from .study import TransmissionJob, TransmissionStudy
from .validation_report import ValidationReport

_SUSPECT_PERCENT, _SUSPECT_SCORE = 50, 5


def write_report(job: TransmissionJob, study: TransmissionStudy, gathered: Gathered) -> Report:
    spec = job.spec
    answer = [*_what_matters(study, gathered), *how_well_in_short(study, gathered)]
    statistics = how_well(study, gathered)
    answer += use_of_protected(study.protected_features)
    if gathered.models:
        validation = ValidationReport(study, spec, gathered.tables)
        answer += validation.answer()
        statistics += validation.statistics()
    if leaks := study.leaks:
        answer.append(f"Left out for giving the outcome away: {listed(leaks)}; see --include.")
    trust = _trust(study, gathered)
    title = f"What predicts {study.target.name}"
    return Report(title, answer, trust, sections(study, spec, gathered), statistics)


def _what_matters(study: TransmissionStudy, gathered: Gathered) -> list[str]:
    findings, subsets = gathered.tables["findings"], gathered.tables["subsets"]
    supported = findings.loc[findings["supported"]]
    alone = supported.loc[supported["order"] == 1, "features"].tolist()
    together = supported.loc[(supported["order"] > 1) & ~supported["additive"], "features"].tolist()
    maybe = findings.loc[(findings["order"] == 1) & ~findings["supported"], "features"].tolist()
    masking = [f"({each})" for each in supported.loc[supported["additive"], "features"]]
    untested = not study.plan.permutations or 1 / (1 + study.plan.permutations) > ALPHA
    sentences = []
    if untested:
        leads = findings.loc[findings["p_gain"].isna(), "features"].tolist()
        leads = leads or subsets.nlargest(1, "standardised")["features"].tolist()
        sentences.append(
            f"Strongest: {listed([f'({each})' if ' + ' in each else each for each in leads])}. "
            "With under 19 permutations, the search cannot tell that from luck."
        )
    if alone:
        verb = "matters" if len(alone) == 1 else "matter"
        also = f" So may {listed(maybe, 3)}, though that could be luck." if maybe else ""
        sentences.append(f"{counted(len(alone), 'feature')} {verb} alone: {listed(alone)}.{also}")
    if together:
        how = "is confirmed on held-out people" if gathered.models else "stands out"
        if len(together) > 1:
            how = how.replace("is ", "are ").replace("stands", "stand")
        named = listed([f"({each})" for each in together])
        sentences.append(
            f"{counted(len(together), 'interaction')} {how}: {named}. "
            "There, what one feature means depends on another."
        )
    if masking:
        sentences.append(
            f"The members of {listed(masking, 3)} hide each other: their effects add up, "
            "but they tell far more together than apart."
        )
    if not untested and not together and not masking:
        sentences.append(_no_interaction(subsets, findings, has_singles=bool(alone)))
    elif not untested and not alone:
        but = f", though {listed(maybe, 3)} may matter" if maybe else ""
        sentences.append(f"No feature clearly matters alone{but}.")
    return sentences


def _no_interaction(subsets: pd.DataFrame, findings: pd.DataFrame, *, has_singles: bool) -> str:
    doubtful = findings.loc[findings["p_familywise"] <= ALPHA]
    doubtful = doubtful.loc[doubtful["order"] > 1, "features"].tolist()
    if doubtful:
        return (
            f"{listed([f'({each})' for each in doubtful], 2)} looked like more than the sum of "
            "the parts in the search, but the held-out people do not confirm it."
        )
    if has_singles:
        return "No interaction between features stands out."
    best = subsets.sort_values(["p_familywise", "synergy"], ascending=[True, False]).iloc[0]
    if best["p_familywise"] <= ALPHA:
        return (
            f"{best['features']} survives the correction (p = {best['p_familywise']:.2g}), "
            "though no feature does alone, and it is not clearly an interaction."
        )
    return (
        "Nothing survives the correction for the size of the search. The best subset, "
        f"{best['features']}, has p = {best['p_familywise']:.2g}: shuffled data often do as well."
    )


def _trust(study: TransmissionStudy, gathered: Gathered) -> list[str]:
    plan, subsets = study.plan, gathered.tables["subsets"]
    search = (
        f"The search tried {counted(subset_count(study.data, plan.order), 'subset')} of up to "
        f"{counted(plan.order, 'feature')} on {study.searched.head_count:,} people"
    )
    if plan.max_order > plan.order:
        search += f", and grew the best to {plan.max_order}"
    trust = [f"{search}."]
    if plan.order < len(study.codings):
        trust[0] += f" It can miss an interaction of more than {plan.order}."
    if plan.permutations:
        is_whole = plan.tested_order == plan.max_order
        trust.append(
            f"The best of many looks good by luck, so the search was repeated on "
            f"{counted(plan.permutations, 'shuffle')} of the target. "
            + (
                "On pure noise, any subset at all would survive in one study of twenty."
                if is_whole
                else f"To stay in the work budget they stop at order {plan.tested_order}: larger "
                "subsets have no corrected p, and only held-out people can confirm them."
            )
        )
    if gathered.models:
        trust.append(how_it_was_scored(study))
    else:
        trust.append(
            "No one was held out, so there is no model and no second test of interactions."
        )
    singles = subsets.loc[subsets["order"] == 1]
    net = singles["percent_entropy"] * (1 - singles["null_mean"] / singles["transmission"])
    if suspects := singles.loc[
        (net > _SUSPECT_PERCENT) & (singles["standardised"] > _SUSPECT_SCORE), "features"
    ].tolist():
        trust.append(
            f"Over half of the target is told by {listed(suspects)}. Check that this was known "
            "before the outcome, and leave it out with --exclude if not."
        )
    if study.swamping_row:
        trust.append(
            f"One value, in {study.swamping_row}, makes most of the target's variance, so it "
            "governs the means and the models. If it is a slip or a code for no answer, correct it "
            "or list it in --missing-values."
        )
    if study.unfinished:
        trust.append(
            f"Of recent hires only the leavers have a known outcome, so {len(study.unfinished):,} "
            "who are still employed count as having reached the horizon. That takes recent hires "
            "to leave at the same tenures as earlier ones, though not at the same rate."
        )
    trust.append("These are associations among people with a known outcome, and not causes.")
    return trust
