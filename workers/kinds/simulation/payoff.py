"""From which sample size the network pays."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from .estimates import Estimates
from .selection import SIGNIFICANCE


def gains(estimates: Estimates, by: Sequence[str]) -> pd.DataFrame:
    """The network's gain in success ratio at each sample size, over OLS and the best regression.

    The best is the one with the highest mean, not each replication's luckiest. A gain is clear if
    a one-sided t test over replications gives p < .001; over the best, it must be clear of all.
    """
    regressions = estimates.design.regressions
    names = [f"gain_over_{model}" for model in regressions]
    table = estimates.table([*by, "sample_size"], names)
    means, errors = table[names].to_numpy(), table[[f"{name}_se" for name in names]].to_numpy()
    freedom = max(1, estimates.design.spec.replications - 1)
    # The rounding makes models that decide alike tie exactly, and the simplest is then the best.
    means = means.round(12)
    is_clear = (means > stdtrit(freedom, 1 - SIGNIFICANCE) * errors) & (errors > 1e-12)
    best = means.argmin(axis=1)
    rows, reach = np.arange(len(table)), stdtrit(freedom, 0.95)
    found = table.iloc[:, : -2 * len(names)].assign(best_regression=np.array(regressions)[best])
    for rival, column, clear in (("ols", 0, is_clear[:, 0]), ("best", best, is_clear.all(axis=1))):
        mean, error, name = means[rows, column], errors[rows, column], f"gain_over_{rival}"
        found[name], found[f"{name}_se"] = mean, error
        found[f"{name}_low"], found[f"{name}_high"] = mean - reach * error, mean + reach * error
        found[f"clear_of_{rival}"] = clear
    return found


def pays_from(gains: pd.DataFrame) -> pd.DataFrame:
    """The smallest size at which the gain is clear, as it is at every larger size tried."""
    factors = list(gains.columns[: list(gains.columns).index("best_regression")])
    factors.remove("sample_size")
    case = gains.groupby(factors, sort=False, dropna=False).ngroup()
    found = gains.loc[~case.duplicated(), factors].reset_index(drop=True)
    size = gains["sample_size"]
    for rival in ("ols", "best"):
        last_unclear = size.where(~gains[f"clear_of_{rival}"], 0).groupby(case).transform("max")
        first = size.where(size > last_unclear).groupby(case, sort=False).min()
        found[f"pays_over_{rival}_from"] = pd.array(first.to_numpy(), "Int64")
    return found
