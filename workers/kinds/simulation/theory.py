"""What theory expects of selecting from a bivariate normal population."""

import math
from functools import cache
from statistics import NormalDist

import numpy as np

_NORMAL = NormalDist()
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(96)


@cache
def taylor_russell(validity: float, base_rate: float, selection_ratio: float) -> float:
    """The share of the selected who succeed (Taylor and Russell, 1939), by Sheppard's integral."""
    h, k = _NORMAL.inv_cdf(base_rate), _NORMAL.inv_cdf(selection_ratio)
    half = math.asin(validity) / 2
    angles = half * (_NODES + 1)
    density = np.exp(-(h * h + k * k - 2 * h * k * np.sin(angles)) / (2 * np.cos(angles) ** 2))
    excess = half * float(_WEIGHTS @ density) / (2 * math.pi)
    return min(1.0, base_rate + excess / selection_ratio)


@cache
def criterion_gain(validity: float, selection_ratio: float) -> float:
    """The mean criterion of the selected, in standard deviations (Brogden, 1949)."""
    return validity * _NORMAL.pdf(_NORMAL.inv_cdf(selection_ratio)) / selection_ratio
