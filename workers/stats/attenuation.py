"""Corrections of a validity for an unreliable criterion, and for restriction of range.

Correlations are among those who were selected. `spread_ratio` is the standard deviation among all
applicants over that among the selected, in the variable on which they were selected.
"""

import math


def disattenuated(validity: float, reliability: float) -> float:
    """Spearman's correction, held to the range of a correlation."""
    return min(max(validity / math.sqrt(reliability), -1.0), 1.0)


def thorndike_case_2(validity: float, spread_ratio: float) -> float:
    """Where people were selected on the predictor itself."""
    return validity * spread_ratio / math.sqrt(1 + validity**2 * (spread_ratio**2 - 1))


def thorndike_case_3(
    validity: float, with_predictor: float, with_criterion: float, spread_ratio: float
) -> float:
    """Where people were selected on a third variable, which has these two correlations."""
    excess = spread_ratio**2 - 1
    variances = (1 + with_predictor**2 * excess) * (1 + with_criterion**2 * excess)
    corrected = (validity + with_predictor * with_criterion * excess) / math.sqrt(variances)
    return min(max(corrected, -1.0), 1.0)
