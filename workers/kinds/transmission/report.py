"""The report: what survives, how well it predicts, and how far to trust that."""

from dataclasses import dataclass

from ...people.impact import use_of_protected
from ...report import Report
from ...report.wording import counted, listed
from .model_report import how_it_was_scored, how_well, how_well_in_short, whom_it_was_tested_on
from .plan import subset_count
from .results import Gathered
from .sections import sections
from .study import TransmissionJob, TransmissionStudy
from .subset_tables import ALPHA
from .validation_report import ValidationReport

_SUSPECT_PERCENT, _SUSPECT_SCORE = 50, 5


def write_report(job: TransmissionJob, study: TransmissionStudy, gathered: Gathered) -> Report:
    spec, found = job.spec, Standouts.of(study, gathered)
    answer = [*_what_matters(study, gathered, found), *how_well_in_short(study, gathered)]
    statistics = [*_no_interaction(gathered, found), *how_well(study, gathered)]
    answer += use_of_protected(study.protected_features)
    if gathered.models:
        validation = ValidationReport(study, spec, gathered.tables)
        answer += validation.answer()
        statistics += validation.statistics()
    if leaks := study.leaks:
        answer.append(
            f"Left out for giving the outcome away: {listed(leaks)}. To use one anyway, name it "
            "in --include."
        )
    return Report(
        f"What predicts {study.target.name}",
        answer,
        _trust(study, gathered, found),
        sections(study, spec, gathered),
        statistics,
        method=_method(study, gathered),
    )


@dataclass(frozen=True)
class Standouts:
    """The names of subsets, by what the search says of them."""

    alone: list[str]
    maybe: list[str]  # single features that luck could explain
    together: list[str]
    masking: list[str]
    is_tested: bool  # whether there were shuffles enough for anything to be significant

    @classmethod
    def of(cls, study: TransmissionStudy, gathered: Gathered) -> "Standouts":
        rows = gathered.tables["findings"]
        names, holds, is_single = rows["features"], rows["supported"], rows["order"] == 1
        return cls(
            names[holds & is_single].tolist(),
            names[~holds & is_single].tolist(),
            names[holds & ~is_single & ~rows["additive"]].tolist(),
            names[holds & rows["additive"]].tolist(),
            1 / (1 + study.plan.permutations) <= ALPHA,
        )


def _bracketed(subsets: list[str], most: int = 5) -> str:
    return listed([f"({each})" if " + " in each else each for each in subsets], most)


def _what_matters(study: TransmissionStudy, gathered: Gathered, found: Standouts) -> list[str]:
    findings, subsets = gathered.tables["findings"], gathered.tables["subsets"]
    target, sentences = study.target.name, []
    if not found.is_tested:
        leads = findings.loc[findings["p_gain"].isna(), "features"].tolist()
        leads = leads or subsets.nlargest(1, "standardised")["features"].tolist()
        sentences.append(
            f"Strongest: {_bracketed(leads)}. That could be luck; to find out, set "
            "--permutations to 19 or more."
        )
    if found.alone:
        verb = "helps" if len(found.alone) == 1 else "each help"
        sentences.append(f"{listed(found.alone)} {verb} to predict {target}.")
        if found.maybe:
            sentences[-1] += f" So may {listed(found.maybe, 3)}, though that could be luck."
    if found.together:
        sentences.append(
            f"Some columns work together, so that what one says of {target} depends on another: "
            f"{_bracketed(found.together)}."
        )
        if gathered.models:
            sentences[-1] += " That held for people who were set aside to test it."
    if found.masking:
        sentences.append(
            f"Some columns hide each other, and tell far more together than apart: "
            f"{_bracketed(found.masking, 3)}."
        )
    if found.is_tested and not found.alone:
        but = f", though {listed(found.maybe, 3)} may" if found.maybe else ""
        sentences.append(f"No column clearly predicts {target} on its own{but}.")
    return sentences


def _no_interaction(gathered: Gathered, found: Standouts) -> list[str]:
    if not found.is_tested or found.together or found.masking:
        return []
    findings, subsets = gathered.tables["findings"], gathered.tables["subsets"]
    doubtful = findings.loc[(findings["p_familywise"] <= ALPHA) & (findings["order"] > 1)]
    if len(doubtful):
        return [
            f"{_bracketed(doubtful['features'].tolist(), 2)} looked like more than the sum of "
            "the parts in the search, but the held-out people do not confirm it."
        ]
    if found.alone:
        return ["No interaction between features stands out."]
    best = subsets.sort_values(["p_familywise", "synergy"], ascending=[True, False]).iloc[0]
    if best["p_familywise"] <= ALPHA:
        return [
            f"{best['features']} survives the correction (p = {best['p_familywise']:.2g}), "
            "though no feature does alone, and it is not clearly an interaction."
        ]
    return [
        "Nothing survives the correction for the size of the search. The best subset, "
        f"{best['features']}, has p = {best['p_familywise']:.2g}: shuffled data often do as well."
    ]


def _trust(study: TransmissionStudy, gathered: Gathered, found: Standouts) -> list[str]:
    subsets = gathered.tables["subsets"]
    trust = [whom_it_was_tested_on(study, gathered)]
    if found.is_tested:
        trust.append(
            "Among many columns some look good by luck, and that is allowed for. If none of them "
            "mattered, only about one study in twenty would say that any did."
        )
    if study.plan.order < len(study.codings):
        trust.append(
            f"A pattern that takes more than {counted(study.plan.order, 'column')} to see could "
            "have been missed."
        )
    singles = subsets.loc[subsets["order"] == 1]
    net = singles["percent_entropy"] * (1 - singles["null_mean"] / singles["transmission"])
    if suspects := singles.loc[
        (net > _SUSPECT_PERCENT) & (singles["standardised"] > _SUSPECT_SCORE), "features"
    ].tolist():
        trust.append(
            f"Over half of the outcome is told by {listed(suspects)}. Check that this was known "
            "before the outcome, and name it in --exclude if not."
        )
    if study.swamping_row:
        trust.append(
            f"One value, in {study.swamping_row}, is so far from the rest that it governs the "
            "averages and the model. If it is a slip or a code for no answer, correct it "
            "or list it in --missing-values."
        )
    if study.unfinished:
        trust.append(
            f"Of recent hires only the leavers have a known outcome, so {len(study.unfinished):,} "
            "who are still employed count as having stayed long enough. That takes recent hires "
            "to leave at the same tenures as earlier ones, though not at the same rate."
        )
    trust.append("This shows what goes together among these people, and not what causes what.")
    return trust


def _method(study: TransmissionStudy, gathered: Gathered) -> list[str]:
    plan = study.plan
    search = (
        f"The search tried {counted(subset_count(study.data, plan.order), 'subset')} of up to "
        f"{counted(plan.order, 'feature')} on {study.searched.head_count:,} people"
    )
    if plan.max_order > plan.order:
        search += f", and grew the best to {plan.max_order}"
    method = [f"{search}."]
    if plan.permutations:
        method.append(
            f"To correct for its size, it was repeated on {counted(plan.permutations, 'shuffle')} "
            "of the target."
        )
        if plan.tested_order != plan.max_order:
            method[-1] += (
                f" To stay in the work budget they stop at order {plan.tested_order}: larger "
                "subsets have no corrected p, and only held-out people can confirm them."
            )
    if gathered.models:
        method.append(how_it_was_scored(study))
    return method
