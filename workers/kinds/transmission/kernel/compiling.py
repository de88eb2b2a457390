"""How the search's functions are compiled. A first job waits for that, so it is kept short."""

import operator
from collections.abc import Callable
from typing import Any

from numba import typeof, types
from numba.extending import intrinsic

from .....shared.kernels import kernel

# The compiled functions allocate nothing, so they need not count references to arrays.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
_addresses: dict[Any, int] = {}


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    return kernel(function, **_OPTIONS)


def inner(function: Callable[..., Any]) -> Callable[..., Any]:
    """For one that only compiled code calls. Unpacking Python's arguments is slow to compile."""
    return kernel(function, no_cpython_wrapper=True, **_OPTIONS)


def address_of(function: Any, *arguments: Any) -> int:
    """Compile or load an inner function for `call_at`. It has one set of types, which these show.

    Numba compiles a function that is called by name again within its caller, and before it. One
    that is called by address is compiled once, by any process, and only if it is needed.
    """
    if function not in _addresses:
        function.compile(tuple(map(typeof, arguments)))
        (only,) = function.overloads.values()
        _addresses[function] = only.library.get_pointer_to_function(only.fndesc.llvm_func_name)
    return _addresses[function]


def _call_at(_: Any, address: Any, arguments: Any) -> Any:
    """Call a function that returns nothing. The tuple must have the types given to `address_of`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, kinds = context.call_conv, arguments.types
        pointer = convention.get_function_type(types.none, kinds).as_pointer()
        unpacked = [builder.extract_value(values[1], place) for place in range(len(kinds))]
        function = builder.inttoptr(values[0], pointer)
        status, _ = convention.call_function(builder, function, types.none, kinds, unpacked)
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)
        return context.get_dummy_value()

    return types.none(address, arguments), generate


def _choice(is_preferred: Callable[[Any, Any], Any]) -> Any:
    def typer(typing: Any, first: Any, second: Any) -> Any:
        kind = typing.unify_types(types.unliteral(first), types.unliteral(second))

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            compare = context.get_function(is_preferred, types.boolean(kind, kind))
            return builder.select(compare(builder, values[::-1]), values[1], values[0])

        return kind(kind, kind), generate

    return intrinsic(typer)


call_at: Any = intrinsic(_call_at)
# Numba's `min` and `max` are functions, compiled anew for each pair of types and each constant.
lesser, greater = _choice(operator.lt), _choice(operator.gt)
