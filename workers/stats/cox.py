"""Cox's proportional hazards, by Newton's method on the partial likelihood with Efron's ties.

A row is at risk after its `entry` and up to its `time`, as in `life_tables`.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

_MOST_STEPS, _MOST_HALVINGS = 50, 30
_LEAST_GAIN = 1e-9  # in the log-likelihood
_RIDGE = 1e-8  # keeps the information invertible where a coefficient runs off to infinity
_LONGEST_STEP = 2.0  # in any coefficient
_HIGHEST_LOG_RISK = 300.0  # over the median; far beyond it, sums over risk sets would overflow


@dataclass(frozen=True)
class CoxFit:
    coefficients: np.ndarray
    standard_errors: np.ndarray  # huge where the likelihood has no maximum


def fit_cox(x: np.ndarray, entry: np.ndarray, time: np.ndarray, happened: np.ndarray) -> CoxFit:
    """`x` is rows × terms, each of about unit scale. Some row must have `happened`."""
    likelihood = _PartialLikelihood(x - x.mean(axis=0), entry, time, happened)
    beta = np.zeros(x.shape[1])
    value, score, information = likelihood.at(beta)
    for _ in range(_MOST_STEPS):
        step = np.linalg.solve(information, score)
        if step @ score < _LEAST_GAIN:
            break
        step /= max(np.abs(step).max() / _LONGEST_STEP, 1)
        for _ in range(_MOST_HALVINGS):
            tried = likelihood.at(beta + step)
            if tried[0] >= value:
                break
            step /= 2
        else:
            break
        beta = beta + step
        value, score, information = tried
    variances = np.diag(np.linalg.inv(information))
    return CoxFit(beta, np.sqrt(np.where(variances > 0, variances, np.inf)))


class _PartialLikelihood:
    def __init__(
        self, x: np.ndarray, entry: np.ndarray, time: np.ndarray, happened: np.ndarray
    ) -> None:
        self.x, self.events = x, np.flatnonzero(happened)
        times, self.moment, ties = np.unique(
            time[self.events], return_inverse=True, return_counts=True
        )
        first, after = (np.searchsorted(times, each, "right") for each in (entry, time))
        # Many rows are at risk at just the same moments, and are summed first.
        spans, self.span = np.unique(first * (len(times) + 1) + after, return_inverse=True)
        first, after = np.divmod(spans, len(times) + 1)
        self.alike = _incidence(self.span, np.arange(len(x)), (len(spans), len(x)))
        self.covers, self.paths = _segment_tree(first, after, len(times))
        self.tied = _incidence(self.moment, self.events, (len(times), len(x)))
        # Efron: the k-th of d tied events sees k / d of them gone already.
        place = np.argsort(np.argsort(self.moment, kind="stable"))
        self.gone = (place - (np.cumsum(ties) - ties)[self.moment]) / ties[self.moment]

    def at(self, beta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The log-likelihood, its gradient, and the information."""
        x, events = self.x, self.events
        log_risk = x @ beta
        log_risk -= np.median(log_risk)
        # Such a row outweighs its risk sets whatever the coefficients, so it is held constant.
        if (is_held := log_risk > _HIGHEST_LOG_RISK).any():
            x, log_risk[is_held] = np.where(is_held[:, None], 0, x), _HIGHEST_LOG_RISK
        risk = np.exp(log_risk).clip(min=np.finfo(float).tiny ** 0.25)
        total = np.maximum(self._at_risk(risk[:, None])[:, 0], risk[events] * (1 - self.gone))
        means = self._at_risk(risk[:, None] * x) / total[:, None]

        exposure = (self.covers.T @ (self.paths.T @ np.bincount(self.moment, 1 / total)))[self.span]
        exposure[events] -= np.bincount(self.moment, self.gone / total)[self.moment]
        information = (x.T * (risk * exposure)) @ x - means.T @ means
        return (
            float(log_risk[events].sum() - np.log(total).sum() - _RIDGE * beta @ beta / 2),
            x[events].sum(axis=0) - means.sum(axis=0) - _RIDGE * beta,
            information + _RIDGE * np.eye(len(beta)),
        )

    def _at_risk(self, values: np.ndarray) -> np.ndarray:
        """For each event, the sum of each column over its risk set."""
        sums, tied = self.paths @ (self.covers @ (self.alike @ values)), self.tied @ values
        return sums[self.moment] - self.gone[:, None] * tied[self.moment]


def _segment_tree(
    first: np.ndarray, after: np.ndarray, moments: int
) -> tuple[sparse.csc_array, sparse.csc_array]:
    """Nodes × the spans whose moments they cover, and moments × the nodes above them.

    A span runs from its `first` moment up to, but not with, its `after`. Running totals would
    take it off again, which wipes out the others' digits where risks span many powers of ten, as
    they do with a set age of retirement. A tree only adds.
    """
    low, high, nodes, rows = first + moments, after + moments, [], []
    levels = (2 * moments).bit_length()
    for _ in range(levels):
        for edge, node in ((low, low), (high, high - 1)):
            rows.append(np.flatnonzero((low < high) & (edge % 2 == 1)))
            nodes.append(node[rows[-1]])
        low, high = (low + 1) // 2, high // 2
    covers = _incidence(np.concatenate(nodes), np.concatenate(rows), (2 * moments, len(first)))
    above = np.arange(moments, 2 * moments)[:, None] >> np.arange(levels)
    return covers, _incidence(np.nonzero(above)[0], above[above > 0], (moments, 2 * moments))


def _incidence(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csc_array:
    return sparse.csc_array((np.ones(len(rows)), (rows, columns)), shape=shape)
