"""The three decorators that compile a function with Numba: `kernel`, `routine` and `inline`.

Arithmetic is strict (no `fastmath`), so a result is the same on every CPU and in every lane.
"""

import functools
from collections.abc import Callable
from typing import Any, NoReturn, cast

import numba

from evergym.compiled.cache import KernelCache
from evergym.compiled.numba_internals import cached_dispatcher, link_only_dispatcher
from evergym.core.errors import EvergymError


def inline[F: Callable[..., Any]](function: F) -> F:
    """Compile a small function, to be merged into its compiled callers. Python cannot call it."""
    if numba.config.DISABLE_JIT:
        return cast(F, _Disabled())
    return cast(F, link_only_dispatcher(function, forceinline=True))


def routine[F: Callable[..., Any]](function: F) -> F:
    """Compile a function for compiled callers, who share one copy of it. Python cannot call it."""
    if numba.config.DISABLE_JIT:
        return cast(F, _Disabled())
    # Numba would inherit `forceinline` from the caller, and the copies double the compile time.
    return cast(F, link_only_dispatcher(function, forceinline=False))


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls. It runs without the GIL, and is cached on disk."""
    if numba.config.DISABLE_JIT:
        return cast(F, _Disabled())
    return cast(F, cached_dispatcher(function, KernelCache(function)))


def bind_arguments[R](function: Callable[..., R], *arguments: Any) -> Callable[[], R]:
    """Return a function that calls a kernel with these arguments.

    Each call then skips looking up the arguments' types, which takes microseconds.
    """
    argument_types = tuple(numba.typeof(argument) for argument in arguments)
    compiled = function.compile(argument_types)  # type: ignore[attr-defined]
    return functools.partial(compiled, *arguments)


class _Disabled:
    """Stands for a compiled function while Numba is turned off, so that modules still import.

    Python cannot run the function itself: structs and wide numbers exist only in machine code.
    """

    def __call__(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise EvergymError(
            "NUMBA_DISABLE_JIT is set, but evergym's environments and policies run only as "
            "compiled code: unset NUMBA_DISABLE_JIT"
        )

    compile = __call__
