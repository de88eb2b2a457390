"""From which sample size the network pays."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from .design import FACTORS
from .estimates import Estimates
from .selection import SIGNIFICANCE


def gains(estimates: Estimates, by: Sequence[str]) -> pd.DataFrame:
    """The network's gain in success ratio at each sample size, over OLS and the best regression.

    The best is the one with the highest mean, not each replication's luckiest. A gain is clear if
    a one-sided t test over replications gives p < .001; over the best, it must be clear of all.
    """
    regressions = estimates.design.regressions
    names = [f"gain_over_{model}" for model in regressions]
    by = [factor for factor in FACTORS if factor in ("form", "sample_size", *by)]
    columns = estimates.columns(by, names)
    means, errors = (
        np.column_stack([columns[name + end] for name in names]) for end in ("", "_se")
    )
    freedom = max(1, estimates.design.spec.replications - 1)
    # The rounding makes models that decide alike tie exactly, and the simplest is then the best.
    means = means.round(12)
    is_clear = (means > stdtrit(freedom, 1 - SIGNIFICANCE) * errors) & (errors > 1e-12)
    best = means.argmin(axis=1)
    rows, reach = np.arange(len(means)), stdtrit(freedom, 0.95)
    found = estimates.key_columns(by) | {"best_regression": np.take(regressions, best)}
    for rival, column, clear in (("ols", 0, is_clear[:, 0]), ("best", best, is_clear.all(axis=1))):
        mean, error, name = means[rows, column], errors[rows, column], f"gain_over_{rival}"
        found[name], found[f"{name}_se"] = mean, error
        found[f"{name}_low"], found[f"{name}_high"] = mean - reach * error, mean + reach * error
        found[f"clear_of_{rival}"] = clear
    return pd.DataFrame(found)


def pays_from(gains: pd.DataFrame) -> pd.DataFrame:
    """The smallest size at which the gain is clear, as it is at every larger size tried."""
    factors = list(gains.columns[: list(gains.columns).index("best_regression")])
    factors.remove("sample_size")
    case = gains.groupby(factors, sort=False, dropna=False).ngroup().to_numpy()
    rows = np.argsort(case, kind="stable").reshape(case.max() + 1, -1)  # case × size
    found = {name: gains[name].array.take(rows[:, 0]) for name in factors}
    size = gains["sample_size"].to_numpy()[rows]
    for rival in ("ols", "best"):
        is_clear = gains[f"clear_of_{rival}"].to_numpy()[rows]
        pays = size > size.max(axis=1, where=~is_clear, initial=0, keepdims=True)
        first = size.min(axis=1, where=pays, initial=size.max())
        found[f"pays_over_{rival}_from"] = pd.arrays.IntegerArray(first, ~pays.any(axis=1))
    return pd.DataFrame(found)
