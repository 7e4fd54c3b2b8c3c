"""Numba decorators with the project's options, and a disk cache that sees every source file.

Arithmetic is strict (no `fastmath`), so a result is the same on every CPU and in every lane.
"""

import functools
import hashlib
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.types.misc import unliteral

# Compiled code allocates nothing, so it needs no reference counting.
_OPTIONS = {"error_model": "numpy", "nogil": True, "_nrt": False}
_INTERNAL = {**_OPTIONS, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


class _LinkOnlyLibrary(JITCodeLibrary):
    def finalize(self) -> None:
        for library in dict.fromkeys(self._linking_libraries):
            self._final_module.link_in(library._get_module_for_linking(), preserve=True)
        self._finalized = True


class _LinkOnlyCompiler(Compiler):
    """Leaves optimising and machine code to the kernel that links the function in.

    Numba would do both at every level of calls, which takes half of all compile time.
    """

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        context = self.state.targetctx
        self.state.library = _LinkOnlyLibrary(context.codegen(), function.__qualname__)
        self.state.flags.no_compile = True
        # Callers find a function by its entry point, which need not be callable.
        result = super().compile_extra(function)._replace(entry_point=object())
        context.insert_user_function(result.entry_point, result.fndesc, [result.library])
        return result


def _internal[F: Callable[..., Any]](function: F, **options: bool) -> F:
    dispatcher = numba.njit(pipeline_class=_LinkOnlyCompiler, **_INTERNAL, **options)(function)
    dispatcher._insert = lambda *_: None  # there is no machine code for Python to call
    # Numba would compile a new copy for each constant argument, and for each counter's first value.
    resolve = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, kws: resolve(tuple(map(unliteral, args)), kws)
    return cast(F, dispatcher)


def inline[F: Callable[..., Any]](function: F) -> F:
    """A small function, merged into its compiled callers. Python cannot call it."""
    return _internal(function, forceinline=True)


def routine[F: Callable[..., Any]](function: F) -> F:
    """A function for compiled callers. Python cannot call it."""
    # Numba would inherit `forceinline` from the caller, and the copies double the compile time.
    return _internal(function, forceinline=False)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """A function that Python calls. It runs without the GIL, and is cached on disk."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = _FolderCache(function)
    return cast(F, dispatcher)


def bound[R](function: Callable[..., R], *arguments: Any) -> Callable[[], R]:
    """A kernel with its arguments. Calls skip looking up their types, which takes microseconds."""
    compiled = function.compile(tuple(map(numba.typeof, arguments)))  # type: ignore[attr-defined]
    return functools.partial(compiled, *arguments)


@functools.cache
def _digest(folder: Path) -> bytes:
    return hashlib.sha256(b"".join(p.read_bytes() for p in sorted(folder.rglob("*.py")))).digest()


@functools.cache
def _announce() -> None:
    print("evergym: compiling for this CPU; later starts skip this.", file=sys.stderr, flush=True)


class _FolderCache(FunctionCache):
    """Numba's own cache misses edits to a callee in another file, and would run stale code."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = _digest(Path(inspect.getfile(function)).parent), _digest(Path(__file__).parents[1])
        self._cache_file = IndexDataCacheFile(self._cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # The base method first loads all of Numba's compiler, which finished code does not need.
        with self._guard_against_spurious_io_errors():
            if (compiled := self._load_overload(sig, target_context)) is not None:
                return compiled
        _announce()
        return None
