"""How the inner loops are compiled: once, on first use, and free to run in threads."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function, counted: bool = True) -> Function:
    options: dict[str, Any] = {"error_model": "numpy", "_nrt": counted}
    return cast(Function, njit(function, cache=True, nogil=True, **options))


def uncounted(function: Function) -> Function:
    """For one that makes no array, and would spend its time counting references to others."""
    return compiled(function, counted=False)


def _count_bits(typing: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, values: builder.ctpop(values[0])


count_bits: Any = intrinsic(_count_bits)
