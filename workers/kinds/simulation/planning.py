"""How large a validation study must be, by formula."""

from bisect import bisect_left
from collections.abc import Callable

from scipy.special import fdtri, ncfdtr

ALPHA = 0.05
LARGEST_SAMPLE = 10**7


def browne(squared_multiple: float, predictors: int, size: int) -> float:
    """The expected squared cross-validity of least squares weights (Browne, 1975)."""
    above = (size - predictors - 3) * squared_multiple**2 + squared_multiple
    return above / ((size - 2 * predictors - 2) * squared_multiple + predictors)


def size_for_validity(squared_multiple: float, predictors: int, validity: float) -> int | None:
    """The smallest sample whose least squares weights are expected to cross-validate so well."""
    return _smallest(
        lambda size: browne(squared_multiple, predictors, size) >= validity**2, predictors + 4
    )


def size_for_power(effect: float, tested: int, terms: int, power: float) -> int | None:
    """For the F test of some of a regression's terms, whose effect is Cohen's f²."""

    def is_enough(size: int) -> bool:
        freedom = size - terms - 1
        critical = fdtri(tested, freedom, 1 - ALPHA)
        # With an enormous effect SciPy gives NaN, and the power is 1.
        return not ncfdtr(tested, freedom, effect * size, critical) > 1 - power

    return _smallest(is_enough, terms + 2)


def _smallest(is_enough: Callable[[int], bool], least: int) -> int | None:
    sizes = range(least, LARGEST_SAMPLE + 1)
    place = bisect_left(sizes, True, key=is_enough)
    return sizes[place] if place < len(sizes) else None
