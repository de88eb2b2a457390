"""How a matrix was taken, in sentences for the headline."""

import numpy as np

from ...report.wording import listed
from .assumptions import Assumptions
from .battery import Battery
from .matrix_layout import StatedMatrix

PROTECTED = "named for a protected attribute; include brings it back"
SCORES = {
    "observed": "of observed scores",
    "operational": "corrected for the criterion's unreliability alone",
    "true": "of true scores, corrected for all unreliability",
}
GROUPS = {"within-groups": "within each group", "overall": "among all applicants together"}


def omissions(matrix: StatedMatrix, left_out: dict[str, str], battery: Battery) -> list[str]:
    """What the file has and the study lacks, other than by features and exclude."""
    sentences = []
    if protected := [name for name, why in left_out.items() if why == PROTECTED]:
        sentences.append(
            f"Left out, as named for a protected attribute: {listed(protected, 20)}. "
            "Use `include` to bring a predictor back."
        )
    if matrix.differences and not battery.has_groups:
        sentences.append(
            "The group differences were not used; give `minority_share` to see impact."
        )
    if matrix.skipped:
        sentences.append(f"Passed over, as not correlations: {listed(matrix.skipped, 20)}.")
    return sentences


def how_taken(assumed: Assumptions, battery: Battery, *, is_reversed: bool) -> list[str]:
    criterion, names = assumed.names[-1], np.array(assumed.names)
    taken = f"The correlations were taken to be {SCORES[assumed.scores]}"
    if battery.has_groups:
        taken += f", {GROUPS['overall' if assumed.is_overall else 'within-groups']}"
    if criterion.isdecimal():
        criterion = f"variable {criterion}"
    end = "lower" if is_reversed else "higher"
    sentences = [f"{taken}. A {end} value of {criterion} was taken to be better."]
    if (assumed.attenuation < 1).any():
        sentences.append("They were attenuated once, to give the scores that a study observes.")
    elif (assumed.reliabilities[:-1] < 1).any():
        sentences.append("They already reflect the predictors' unreliability, so none was added.")
    if perfect := list(names[assumed.is_corrected & (assumed.reliabilities == 1)]):
        sentences.append(f"Taken as measured without error: {listed(perfect)}.")
    if battery.has_groups and np.isnan(assumed.differences[-1]):
        sentences.append(
            f"With no d given for {criterion}, one regression line fits both groups, which puts "
            f"it at {-battery.differences[-1] if is_reversed else battery.differences[-1]:z.2f}."
        )
    return sentences
