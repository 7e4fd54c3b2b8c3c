"""Finds everything that a kernel's machine code is made from, and hashes it.

Numba freezes a global's value into the code that reads it. So the search follows names from the
kernel's bytecode to their values, through callees, structs and modules of any package, and hashes
the values themselves. It does not matter which file a constant came from, or how it was computed.
"""

import hashlib
import sys
import types
import typing
import weakref
from annotationlib import Format
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.extending import is_jitted

from evergym.compiled.numba_internals import registered_overloads

# These are not searched: their versions stand for their contents.
_LIBRARIES = sys.stdlib_module_names | {"llvmlite", "numba", "numpy"}
_VERSIONS = sys.version, llvmlite.__version__, numba.__version__, np.__version__


def hash_of(value: object) -> str:
    """Return the SHA-256 of a value's `repr`."""
    return hashlib.sha256(repr(value).encode()).hexdigest()


def _hash_of_file(path: Path) -> str:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError:  # a function from a prompt or an archive has no file
        return ""


# This package teaches Numba operators and fields, which kernels use without naming them.
_COMPILER_SOURCES = [_hash_of_file(path) for path in sorted(Path(__file__).parent.glob("*.py"))]


def _is_from_library(module_name: str | None) -> bool:
    return (module_name or "").partition(".")[0] in _LIBRARIES


def _names_in(code: types.CodeType) -> list[str]:
    """Return the globals and attributes that code names, its nested functions included."""
    names = list(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            names += _names_in(constant)
    return list(dict.fromkeys(names))


class Fingerprint:
    """What a kernel is made from, for one tuple of argument types, at this moment."""

    def __init__(self, kernel: Callable[..., Any], argument_types: tuple[Any, ...]) -> None:
        self._overloads = registered_overloads()
        self._definitions: list[Any] = []  # functions, classes and instances, as they are reached
        self._positions: dict[int, int] = {}  # by `id`
        self._references: list[int] = []  # these tell apart definitions with the same name
        self._files: set[str] = set()

        closure = [cell.cell_contents for cell in kernel.__closure__ or ()]
        self.variant = hash_of(self._describe([kernel, closure, argument_types]))
        """Tells the kernel from others. An edit to its code or its constants leaves this alone."""

        self.functions: dict[Callable[..., Any], str] = {}
        """Each function that was reached, with a hash of its own code and constants."""

        hashes = []
        for definition in self._definitions:  # the list grows during the loop
            hashes.append(hash_of(self._contents(definition)))
            if isinstance(definition, types.FunctionType):
                self.functions[definition] = hashes[-1]
        sources = sorted(_hash_of_file(Path(file)) for file in self._files)

        self.digest = hash_of(
            [_VERSIONS, _COMPILER_SOURCES, self.variant, hashes, self._references, sources]
        )
        """Changes whenever the machine code could."""

    def _contents(self, definition: Any) -> Any:
        """Describe the inside of a function, a class or an instance."""
        if isinstance(definition, types.FunctionType):
            return self._function_contents(definition)
        attributes = {
            name: value
            for name, value in vars(definition).items()
            if not name.startswith(("__", "_abc_")) or name in ("__init__", "__call__")
        }
        if not isinstance(definition, type):
            return self._describe([type(definition), attributes])
        if file := getattr(sys.modules.get(definition.__module__), "__file__", None):
            self._files.add(file)
        if issubclass(definition, tuple):  # a named tuple's annotations give its layout in a struct
            attributes["field types"] = typing.get_type_hints(
                definition, include_extras=True, format=Format.FORWARDREF
            )
        return self._describe([definition.__bases__, attributes])

    def _function_contents(self, function: types.FunctionType) -> Any:
        self._files.add(function.__code__.co_filename)
        names = _names_in(function.__code__)
        values = {
            name: function.__globals__[name] for name in names if name in function.__globals__
        }
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            values[f"closure {name}"] = cell.cell_contents
        self._add_module_attributes(values, names)
        defaults = function.__defaults__, function.__kwdefaults__
        return self._describe([function.__code__, defaults, values])

    @staticmethod
    def _add_module_attributes(values: dict[str, Any], names: Iterable[str]) -> None:
        """Add to `values` whatever `module.name` could mean, for each module among them."""
        modules = [value for value in values.values() if isinstance(value, types.ModuleType)]
        for module in modules:  # the list grows during the loop
            for name in names:
                if name in vars(module):
                    value = vars(module)[name]
                    is_module = isinstance(value, types.ModuleType)
                    if is_module and _is_from_library(module.__name__):
                        continue  # whether a library has loaded a submodule varies
                    values[f"{module.__name__}.{name}"] = value
                    if is_module and value not in modules:
                        modules.append(value)

    def _refer_to(self, definition: Any) -> None:
        """Queue a definition to be searched, unless it has been already."""
        if id(definition) not in self._positions:
            self._positions[id(definition)] = len(self._definitions)
            self._definitions.append(definition)
        self._references.append(self._positions[id(definition)])

    def _describe(self, value: Any) -> Any:
        """Turn a value into plain data whose `repr` is the same in every process."""
        match value:
            case None | int() | float() | complex() | str() | bytes():
                return value
            case tuple() | list():
                return self._describe_callable(type(value)), [self._describe(v) for v in value]
            case dict():
                return [(self._describe(key), self._describe(item)) for key, item in value.items()]
            case set() | frozenset():
                return [self._describe(item) for item in sorted(value, key=repr)]
            case np.ndarray() | np.generic():
                contents = hashlib.sha256(value.tobytes()).hexdigest()
                return str(value.dtype), value.shape, value.strides, contents
            case types.CodeType():
                arguments = value.co_argcount, value.co_kwonlyargcount, value.co_varnames
                constants = self._describe(value.co_consts)
                return value.co_code, value.co_exceptiontable, value.co_names, arguments, constants
            case types.ModuleType():
                return value.__name__
            case numba.types.Type():
                return type(value).__name__, self._describe(value.key)
            case weakref.ref():
                return self._describe(value())
            case property():
                return self._describe(value.fget)
            case _ if origin := typing.get_origin(value):
                return self._describe([origin, typing.get_args(value)])
            case _ if hasattr(value, "__qualname__"):
                return self._describe_callable(value)
            case _ if hasattr(value, "__dict__") and not _is_from_library(type(value).__module__):
                self._refer_to(value)
                return type(value).__qualname__
            case _:
                return repr(value)

    def _describe_callable(self, value: Any) -> Any:
        module_name = getattr(value, "__module__", None)
        description = [module_name, value.__qualname__]
        if id(value) in self._overloads:
            description.append(self._describe(self._overloads[id(value)]))
        if _is_from_library(module_name):
            return description
        if isinstance(value, type | types.FunctionType):
            self._refer_to(value)
        elif hasattr(value, "__wrapped__"):  # a compiled function, or an intrinsic
            description.append(self._describe(value.__wrapped__))
        if is_jitted(value):
            description.append(self._describe([value.targetoptions, value.locals]))
        return description
