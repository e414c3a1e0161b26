"""Numba's compiler, with a cache wherever one can be written."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function, **options: Any) -> Function:
    """Callees must live in the caller's file: the cache does not notice changes elsewhere."""
    try:
        return cast(Function, numba.njit(cache=True, error_model="numpy", **options)(function))
    except RuntimeError:  # a read-only install with no cache folder: compile in each process instead
        return cast(Function, numba.njit(error_model="numpy", **options)(function))


def compiled_without_allocation(function: Function) -> Function:
    """For a loop that makes no arrays. Counting references to those it is given would take most of its time."""
    return compiled(function, _nrt=False, forceinline=True)
