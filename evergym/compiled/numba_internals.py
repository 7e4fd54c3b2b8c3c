"""Everything that reaches past Numba's public API, so that a new Numba is checked in one place.

The public API has no way to:

- replace the disk cache, and Numba's own can run stale code (see `cache.py`);
- compile a function for linking only, which halves the time to compile the walker;
- get the address of a kernel's machine code, or the CPU that it is compiled for;
- find the implementations that `numba.extending.overload` has registered;
- give a type attributes by name or make it an iterator, as `struct_types.py` and `structs.py`
  do.

For this reason pyproject.toml allows one minor release of Numba.
"""

import pickle
from collections.abc import Callable
from typing import Any, Protocol

import numba
from numba.core import cgutils, serialize
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.imputils import RefType, iternext_impl
from numba.core.registry import cpu_target
from numba.core.sigutils import normalize_signature
from numba.core.typing.templates import AttributeTemplate, builtin_registry, infer_getattr

__all__ = ["AttributeTemplate", "RefType", "cgutils", "infer_getattr", "iternext_impl"]

# Compiled code allocates nothing, so it needs no reference counting.
_OPTIONS = {"error_model": "numpy", "nogil": True, "_nrt": False}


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


def link_only_dispatcher(function: Callable[..., Any], forceinline: bool) -> Any:
    """Wrap a function that only compiled code calls."""
    dispatcher = numba.njit(
        pipeline_class=_LinkOnlyCompiler,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        forceinline=forceinline,
        **_OPTIONS,
    )(function)
    dispatcher._insert = lambda *_: None  # there is no machine code for Python to call
    # Numba would compile a new copy for each constant argument, and for each counter's first value.
    resolve = dispatcher.get_call_template
    unliteral = numba.types.unliteral
    dispatcher.get_call_template = lambda args, kws: resolve(tuple(map(unliteral, args)), kws)
    return dispatcher


class Store(Protocol):
    """Keeps a kernel's machine code. `save` follows a `load` that gave None."""

    def load(self, argument_types: tuple[Any, ...]) -> bytes | None:
        """Return the kernel's machine code, or None if it must be compiled."""

    def save(self, argument_types: tuple[Any, ...], machine_code: bytes) -> None:
        """Keep newly compiled code."""


class _StoreAsCache(NullCache):
    def __init__(self, store: Store) -> None:
        self._store = store

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        # Numba's own method first loads all of its compiler, which finished code does not need.
        machine_code = self._store.load(normalize_signature(signature)[0])
        if machine_code is None:
            return None
        return CompileResult._rebuild(target_context, *pickle.loads(machine_code))

    def save_overload(self, signature: Any, result: Any) -> None:
        # Such code holds addresses that mean nothing in another process.
        if not result.library.has_dynamic_globals and not result.lifted:
            self._store.save(normalize_signature(signature)[0], serialize.dumps(result._reduce()))


def cached_dispatcher(function: Callable[..., Any], store: Store) -> Any:
    """Wrap a function that Python calls, and keep its machine code in `store`."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = _StoreAsCache(store)
    return dispatcher


def machine_code_address(dispatcher: Any, argument_types: tuple[Any, ...]) -> int:
    """Compile a kernel for these types, and return the address of its C entry point."""
    dispatcher.compile(argument_types)
    return int(numba.types.CompileResultWAP(dispatcher.overloads[argument_types]).address)


def target_cpu() -> tuple[str, str, str]:
    """Return LLVM's triple, CPU name and CPU features for the code that Numba compiles."""
    triple, name, features = cpu_target.target_context.codegen().magic_tuple()
    return triple, name, features


def registered_overloads() -> dict[int, list[Callable[..., Any]]]:
    """Return the `overload` definitions from outside Numba, by the `id` of what they implement."""
    overloads: dict[int, list[Callable[..., Any]]] = {}
    for function, function_type in builtin_registry.globals:
        for template in getattr(function_type, "templates", ()):
            definition = getattr(template, "_overload_func", None)
            # Those that Numba generates belong to no module.
            if definition and not (definition.__module__ or "numba.").startswith("numba."):
                overloads.setdefault(id(function), []).append(definition)
    return overloads
