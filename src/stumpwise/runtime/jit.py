"""The decorators that every compiled function goes through.

Kernels allocate nothing: outputs and scratch space are passed in. That lets them compile without
reference counting, which is quicker to compile and keeps threads off each other's counters.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core.types import unliteral

from stumpwise.runtime.compile_cache import CompileCache

# An unsigned index spares Numba's test for negative indices, which stops loops from vectorising.
U: Any = np.uint64

OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It runs without the GIL, and is cached on disk."""
    options: dict[str, Any] = OPTIONS | {"nogil": True, "no_cfunc_wrapper": True}
    compiled: Any = numba.njit(**options)(function)
    compiled._cache = CompileCache(function)
    return compiled


def subroutine(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that only other compiled functions call."""
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    compiled: Any = numba.njit(**options, **OPTIONS)(function)
    # Numba would compile it anew for each constant argument.
    resolve = compiled.get_call_template
    compiled.get_call_template = lambda args, kws: resolve(tuple(map(unliteral, args)), kws)
    return compiled


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a subroutine into each of its callers, where constant arguments specialise it."""
    return subroutine(function, forceinline=True)


def reordered(function: Callable[..., Any]) -> Any:
    """Compile a subroutine that meets no NaN, and whose sums or minima may run in any order."""
    return subroutine(function, fastmath={"nnan", "nsz", "reassoc"})
