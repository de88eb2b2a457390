"""Who is selected, by group."""

import numpy as np
import pandas as pd

from ...people.groups import MISSING, SMALL_GROUPS
from ...people.impact import FOUR_FIFTHS, SMALLEST_REFERENCE_SHARE
from .design import FACTORS
from .estimates import Estimates
from .sampling import Group


def group_table(estimates: Estimates, groups: list[Group]) -> pd.DataFrame:
    models = pd.DataFrame({"model": estimates.design.models})
    labels = pd.DataFrame(groups)
    table = estimates.keys(FACTORS).merge(models, how="cross").merge(labels, how="cross")
    rates = estimates.group_rates.reshape(-1, 2)
    errors = np.sqrt(estimates.group_variances.reshape(-1, 2))
    for index, name in enumerate(("selection_rate", "success_ratio")):
        table[name], table[f"{name}_se"] = rates[:, index], errors[:, index]
    case = [table.index // len(groups), table["by"]]
    rate, error = table["selection_rate"], table["selection_rate_se"]
    can_lead = _is_sizeable(table)
    highest = rate.where(can_lead & (rate > 0)).groupby(case).transform("max")
    leads = can_lead & (rate == highest)
    table["impact_ratio"] = rate / highest
    # Groups compete for the same places, so take the bound that holds for any correlation.
    bound = error + table["impact_ratio"] * error.where(leads).groupby(case).transform("max")
    table["impact_ratio_se"] = (bound / highest).mask(leads & error.notna(), 0.0)
    return table


def _is_sizeable(groups: pd.DataFrame) -> pd.Series:
    """Whether a group is named and holds 2% of the people, so that its rate can be compared."""
    return (groups["share"] >= SMALLEST_REFERENCE_SHARE) & ~groups["group"].isin(
        [MISSING, SMALL_GROUPS]
    )


def below_four_fifths(groups: pd.DataFrame) -> pd.DataFrame:
    return groups.loc[_is_sizeable(groups) & (groups["impact_ratio"] < FOUR_FIFTHS)]
