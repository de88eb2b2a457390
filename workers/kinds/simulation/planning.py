"""How large a validation study must be, by formula."""

from bisect import bisect_left
from collections.abc import Callable

import numpy as np
from scipy.special import chdtri, fdtri, ncfdtr, roots_sh_legendre

ALPHA = 0.05
LARGEST_SAMPLE = 10**7
_QUANTILES, _WEIGHTS = roots_sh_legendre(64)


def browne(squared_multiple: float, predictors: int, size: int) -> float:
    """The expected squared cross-validity of least squares weights (Browne, 1975)."""
    above = (size - predictors - 3) * squared_multiple**2 + squared_multiple
    return above / ((size - 2 * predictors - 2) * squared_multiple + predictors)


def size_for_validity(squared_multiple: float, predictors: int, validity: float) -> int | None:
    """The smallest sample whose least squares weights are expected to cross-validate so well."""
    return _smallest(
        lambda size: browne(squared_multiple, predictors, size) >= validity**2, predictors + 4
    )


def power_of(effect: float, tested: int, terms: int, size: int) -> float:
    """Of the F test of some of a regression's terms, whose effect is Cohen's f².

    A study samples its predictors, so the noncentrality is f² times a chi-squared variable, over
    which the power is averaged. That is exact for normal predictors (Gatsonis and Sampson, 1989).
    """
    freedom = size - terms - 1
    noncentrality = effect * chdtri(freedom + tested, _QUANTILES)
    misses = ncfdtr(tested, freedom, noncentrality, fdtri(tested, freedom, 1 - ALPHA))
    # With an enormous effect SciPy gives NaN, and the power is 1.
    return float(1 - _WEIGHTS @ np.nan_to_num(misses))


def size_for_power(effect: float, tested: int, terms: int, power: float) -> int | None:
    return _smallest(lambda size: power_of(effect, tested, terms, size) >= power, terms + 2)


def _smallest(is_enough: Callable[[int], bool], least: int) -> int | None:
    sizes = range(least, LARGEST_SAMPLE + 1)
    place = bisect_left(sizes, True, key=is_enough)
    return sizes[place] if place < len(sizes) else None
