"""The decorators that every compiled function goes through.

Kernels allocate nothing: outputs and scratch space are passed in. That lets them compile without
reference counting, which is quicker to compile and keeps threads off each other's counters.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from stumpwise.runtime.compile_cache import CompileCache

# An unsigned index spares Numba's test for negative indices, which stops loops from vectorising.
U: Any = np.uint64

OPTIONS = {"error_model": "numpy", "_nrt": False}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It runs without the GIL, and is cached on disk."""
    compiled: Any = numba.njit(nogil=True, no_cfunc_wrapper=True, **OPTIONS)(function)
    compiled._cache = CompileCache(function)
    return compiled


def subroutine(function: Callable[..., Any]) -> Any:
    """Compile a function that only other compiled functions call."""
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a subroutine into each of its callers, where constant arguments specialise it."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return numba.njit(**options, **OPTIONS)(function)
