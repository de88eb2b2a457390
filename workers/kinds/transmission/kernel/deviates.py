"""From the CPU's sums to bounds on the scores, in one pass of vector code."""

import numpy as np

from .bounds import EXPECTED, JOINT, SLOPE, VARIANCE, Bounds, Margins
from .compiling import compiled, greater, lesser
from .lanes import Int32s

_F = np.float32
_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127


@compiled
def fill_bounds(sums: Int32s, margins: Margins, bounds: Bounds) -> None:
    """`RoundedTables.bound` for each column of `sums`, with a logarithm that errs downwards."""
    unit, entropy, per_nat, slope_weight, scale, margin = margins
    joint, expected = sums[JOINT], sums[EXPECTED]
    variances, slopes = sums[lesser(VARIANCE, len(sums) - 1)], sums[lesser(SLOPE, len(sums) - 1)]
    for at in range(len(bounds)):
        excess = _F(np.int32(joint[at] - expected[at] + entropy)) * unit
        if per_nat:
            bounds[at] = excess * per_nat + margin
            continue
        slope = _F(slopes[at]) * unit
        variance = greater(_F(variances[at]) * unit - slope * slope * slope_weight, _F(1e-12))
        excess = greater(excess, _F(0))
        ratio = excess / variance
        # With 1 + ratio = m·2ⁿ, ln m is 2·artanh((m − 1) / (m + 1)), whose terms are all positive.
        exponent = _F(_F(1) + ratio).view(np.int32) >> _MANTISSA_BITS
        power = np.int32(exponent << _MANTISSA_BITS).view(_F)
        s = (ratio + (_F(1) - power)) / (ratio + (_F(1) + power))
        square = s * s
        series = _F(2 / 5) + square * (_F(2 / 7) + square * _F(2 / 9))
        log = s * (_F(2) + square * (_F(2 / 3) + square * series))
        log += _F(np.int32(exponent - _EXPONENT_BIAS)) * _F(np.log(2))
        bounds[at] = np.sqrt(_F(2) * greater(excess - variance * log, _F(0))) * scale + margin
