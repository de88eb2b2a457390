"""Whether a newer file's people look like those of the model's own data."""

from typing import Any

import numpy as np

from ..hazards import Features
from .encoding import FIRST_LABEL, Encoder, Source, own_values

_PLAIN_DRIFT = 0.25  # the usual bar for the population stability index

Profile = dict[str, dict[str, Any]]


def profile(encoder: Encoder, features: Features) -> Profile:
    """For each column, its quintiles or its codes, and how many people lie in each."""
    found = {}
    for source in encoder.sources:
        if source.form not in ("service", "date"):  # Those move on with time itself.
            values = own_values(source, features)
            known = np.sort(values[~np.isnan(values)])  # in which quantiles are found at once
            is_cut = source.code is None and known.size
            edges = np.quantile(known, np.arange(1, 5) / 5, method="lower") if is_cut else known[:0]
            edges = np.unique(edges)
            found[source.name] = {"edges": edges, "counts": _counts(source, edges, values)}
    return found


def drift(encoder: Encoder, before: Profile, features: Features) -> dict[str, float]:
    """The columns that have plainly drifted, most first, with their population stability index.

    The index is less what two samples of these sizes would show by chance.
    """
    drifted = {}
    for source in encoder.sources:
        if (old := before.get(source.name)) is None or not (old["counts"].any() and len(features)):
            continue
        counts = np.array(
            [old["counts"], _counts(source, old["edges"], own_values(source, features))]
        )
        counts = counts[:, counts.any(axis=0)]
        totals = counts.sum(axis=1, keepdims=True)
        # Both get the same small share, so that an empty band weighs alike whatever the sizes.
        shares = (counts / totals + 0.5 / totals.min()) / (1 + 0.5 * counts.shape[1] / totals.min())
        index = (shares[1] - shares[0]) @ np.log(shares[1] / shares[0])
        index -= (counts.shape[1] - 1) * min((1 / totals).sum(), 1)
        if index > _PLAIN_DRIFT + 4 / totals.min():
            drifted[source.name] = round(float(index), 3)
    return dict(sorted(drifted.items(), key=lambda item: -item[1]))


def usual_value(source: Source, before: Profile) -> float:
    """The commonest code, or about the median."""
    old = before.get(source.name)
    if old is not None and source.code is not None:
        return float(old["counts"].argmax())
    if old is None or not len(old["edges"]):
        return np.nan
    counts = np.cumsum(old["counts"][:-1])
    return float(old["edges"][min(np.searchsorted(counts, counts[-1] / 2), len(old["edges"]) - 1)])


def _counts(source: Source, edges: np.ndarray, values: np.ndarray) -> np.ndarray:
    if source.code is not None:
        return np.bincount(values, minlength=FIRST_LABEL + len(source.labels))
    within = [np.count_nonzero(values <= edge) for edge in [*edges, np.inf]]
    return np.diff(np.array([0, *within, len(values)]))
