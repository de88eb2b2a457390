"""Operations on one number that let a kernel's loop be vectorised, and take no time to compile."""

import math
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_LOG_ODDS_LIMIT = 50.0
_PADE = (1, 1 / 2, 3 / 28, 1 / 84, 1 / 1680)
# Adding this rounds a number, and leaves in its last bits the exponent field of 2 to that power.
_ROUNDER, _FRACTION_BITS = 1.5 * 2**52 + 1023, 52


def _add(_: Any, total: Any, term: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(*arguments, flags=("reassoc",))

    return types.float64(types.float64, types.float64), emit


def _chance(_: Any, log_odds: Any) -> Any:
    """exp(-x) is a power of two times the (4, 4) Padé approximant of the rest, to 1e-11."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def fused(a: Any, b: Any, c: Any) -> Any:
            shape = ir.FunctionType(a.type, [a.type] * 3)
            fma = cgutils.get_or_insert_function(builder.module, shape, "llvm.fmuladd.f64")
            return builder.call(fma, [a, b, c])

        (x,) = arguments
        number = x.type
        for side, limit in ((">", -_LOG_ODDS_LIMIT), ("<", _LOG_ODDS_LIMIT)):
            x = builder.select(builder.fcmp_ordered(side, x, number(limit)), x, number(limit))
        rounded = fused(x, number(-1 / math.log(2)), number(_ROUNDER))
        rest = fused(builder.fsub(rounded, number(_ROUNDER)), number(math.log(2)), x)
        bits = builder.bitcast(rounded, ir.IntType(64))
        power = builder.bitcast(builder.shl(bits, bits.type(_FRACTION_BITS)), number)
        c0, c1, c2, c3, c4 = map(number, _PADE)
        square = builder.fmul(rest, rest)
        even = fused(fused(square, c4, c2), square, c0)
        odd = builder.fmul(fused(square, c3, c1), rest)
        against, toward = builder.fsub(even, odd), builder.fadd(even, odd)
        return builder.fdiv(toward, fused(against, power, toward))

    return types.float64(types.float64), emit


add: Any = intrinsic(_add)  # total + term, in a sum that the compiler may regroup
chance: Any = intrinsic(_chance)  # the sigmoid, without `exp`, which Numba cannot vectorise
