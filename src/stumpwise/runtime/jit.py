"""The decorators that every compiled function goes through.

Kernels allocate nothing: outputs and scratch space are passed in. That lets them compile without
reference counting, which is quicker to compile and keeps threads off each other's counters.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from numba.core import compiler, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.imputils import lower_builtin
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global

from stumpwise.runtime.collector import collector_paused
from stumpwise.runtime.compile_cache import CompileCache

# An unsigned index spares Numba's test for negative indices, which stops loops from vectorising.
U: Any = np.uint64

OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that Python calls. It runs without the GIL, and is cached on disk."""
    options |= OPTIONS | {"nogil": True, "no_cfunc_wrapper": True}
    compiled: Any = numba.njit(**options)(function)
    compiled._cache = CompileCache(function)
    compiled.compile = compiling()(compiled.compile)
    return compiled


def bookkeeping(function: Callable[..., Any]) -> Any:
    """Compile a kernel that has no long loop."""
    return kernel(function, pipeline_class=ShortLoopCompiler)


@contextmanager
def compiling() -> Iterator[None]:
    """Hold the compiler, and the garbage collector, which would take a fifth of the time."""
    with global_compiler_lock, collector_paused():
        yield


def subroutine(function: Callable[..., Any], **options: Any) -> Any:
    """Let compiled functions call this one, with positional arguments.

    Under `numba.njit` it would be optimised and turned into machine code by itself, and again in
    each caller, which doubles the time of the first fit. Here only the kernel at the top is.
    """

    options = {"nopython": True, "forceinline": False, "fastmath": False, **OPTIONS, **options}

    @cache
    def compiled_for(argument_types: tuple[Any, ...]) -> Any:
        flags: Any = compiler.Flags()
        cpu_target.options.parse_as_flags(flags, options)
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        typing, target = cpu_target.typing_context, cpu_target.target_context
        library = _LinkOnly(target.codegen(), function.__qualname__)
        return compiler.compile_extra(
            typing, target, function, argument_types, None, flags, {}, library
        )

    class Typing(AbstractTemplate):
        key = staticmethod(function)

        def generic(self, args: Any, _: Any) -> Any:
            return compiled_for(tuple(map(types.unliteral, args))).signature

    infer_global(function, types.Function(Typing))

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        compiled = compiled_for(tuple(signature.args))
        context.add_linking_libs([compiled.library])
        return context.call_internal(builder, compiled.fndesc, signature, args)

    return function


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a subroutine into each of its callers, where constant arguments specialise it."""
    return subroutine(function, forceinline=True)


def reordered(function: Callable[..., Any]) -> Any:
    """Compile a subroutine that meets no NaN, and whose sums or minima may run in any order."""
    return subroutine(function, forceinline=True, fastmath={"nnan", "nsz", "reassoc"})


class _LinkOnly(JITCodeLibrary):
    def _optimize_functions(self, _: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _ShortLoops(JITCodeLibrary):
    """Optimised once, without unrolling: most loops over a tree's nodes run only a few times."""

    def _optimize_functions(self, _: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_unrolling, tuning.loop_vectorization, tuning.loop_interleaving = (
            False,
            True,
            False,
        )
        passes = llvm.create_pass_builder(self._codegen._tm, tuning)
        passes.getModulePassManager().run(self._final_module, passes)


class ShortLoopCompiler(compiler.Compiler):
    def __init__(self, typing: Any, target: Any, _: Any, *rest: Any) -> None:
        library = _ShortLoops(target.codegen(), "stumpwise")
        library.enable_object_caching()
        super().__init__(typing, target, library, *rest)
