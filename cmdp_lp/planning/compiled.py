"""Numba's compiler, with a cache wherever one can be written."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Callees must live in the caller's file: the cache does not notice changes elsewhere."""
    try:
        return cast(Function, numba.njit(cache=True, error_model="numpy")(function))
    except RuntimeError:  # a read-only install with no cache folder: compile in each process instead
        return cast(Function, numba.njit(error_model="numpy")(function))
