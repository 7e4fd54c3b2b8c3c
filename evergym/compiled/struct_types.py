"""Gives a struct a NumPy dtype and Numba types, and compiles access to its fields.

`structs.Struct` lists the hints that a field may have.
"""

import operator
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.extending import (
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    type_callable,
    typeof_impl,
)

from evergym.compiled.numba_internals import AttributeTemplate, cgutils, infer_getattr

BYTE_POINTER = ir.IntType(8).as_pointer()

_BUILTIN_DTYPES: dict[Any, Any] = {float: np.float32, int: np.int32}


class StructClass(type):
    """The metaclass of structs. It lets compiled code name a struct's class, as `view` needs."""

    dtype: np.dtype[np.void]
    hints: dict[str, Any]


def field_hints(cls: type) -> dict[str, Any]:
    """Return the type hints of a struct or a named tuple, by field."""
    return get_type_hints(cls, include_extras=True)


def _is_pointer(hint: Any) -> bool:
    """Return whether a hint is `list[T]`, the address of an array elsewhere."""
    return get_origin(hint) is list


def _is_inline_array(hint: Any) -> bool:
    """Return whether a hint is `Annotated[list[T], n]`, an array inside the struct."""
    return get_origin(hint) is Annotated and _is_pointer(get_args(hint)[0])


def _is_named_tuple(hint: Any) -> bool:
    return get_origin(hint) is None and issubclass(hint, tuple)


def record_dtype(hints: dict[str, Any]) -> np.dtype[np.void]:
    """Return the dtype of a record that has these fields, aligned as C would align them."""
    return np.dtype([(name, _dtype_of(hint)) for name, hint in hints.items()], align=True)


def _dtype_of(hint: Any) -> np.dtype[Any]:
    if _is_inline_array(hint):
        list_hint, length = get_args(hint)
        [item_hint] = get_args(list_hint)
        return np.dtype((_dtype_of(item_hint), (length,)))
    if _is_pointer(hint):
        return np.dtype(np.int64)
    if isinstance(hint, StructClass):
        return hint.dtype
    if _is_named_tuple(hint):
        return record_dtype(field_hints(hint))
    if hint in _BUILTIN_DTYPES:
        return np.dtype(_BUILTIN_DTYPES[hint])
    _, numpy_type = get_args(hint)  # an alias such as `Annotated[int, np.int64]`
    return np.dtype(numpy_type)


def numba_type_of(hint: Any, real_type: types.Type = types.float32) -> types.Type:
    """Return the type that compiled code gets when it reads a field.

    Args:
        hint: The field's type hint.
        real_type: The type to give a float32, also in a named tuple. It may be a wide number's.
    """
    if _is_inline_array(hint):
        list_hint, _ = get_args(hint)
        return numba_type_of(list_hint)
    if _is_pointer(hint):
        [item_hint] = get_args(hint)
        return pointer_type_to(numba_type_of(item_hint))
    if isinstance(hint, StructClass):
        return Ref(hint)
    if _is_named_tuple(hint):
        fields = [numba_type_of(field, real_type) for field in field_hints(hint).values()]
        return types.BaseTuple.from_types(fields, hint)
    dtype = _dtype_of(hint)
    return real_type if dtype == np.float32 else from_dtype(dtype)


def pointer_type_to(item_type: types.Type) -> types.Type:
    """Return the type of a pointer to some items. A reference to a struct is one already."""
    return item_type if isinstance(item_type, Ref) else types.CPointer(item_type)


class Ref(types.Type):
    """The Numba type of a reference to a struct. `ref[i]` is the i-th struct from there."""

    def __init__(self, struct: StructClass) -> None:
        self.struct = struct
        super().__init__(struct.__name__)

    @property
    def key(self) -> StructClass:
        """What Numba compares types by. The name would not do, as two structs may share one."""
        return self.struct


@register_model(Ref)
class _RefModel(models.PrimitiveModel):
    """Represents a reference as a plain address."""

    def __init__(self, manager: Any, ref: Ref) -> None:
        super().__init__(manager, ref, BYTE_POINTER)


@typeof_impl.register(StructClass)
def _type_of_struct_class(cls: StructClass, context: Any) -> Any:
    return types.TypeRef(Ref(cls))


@infer_getattr
class _FieldTypes(AttributeTemplate):
    """Gives the type of `ref.name`."""

    key = Ref

    def generic_resolve(self, ref: Ref, name: str) -> types.Type | None:
        if name not in ref.struct.hints:
            return None
        return numba_type_of(ref.struct.hints[name])


def _is_read_by_address(hint: Any) -> bool:
    """Return whether reading a field gives its address, as for an inner array or struct."""
    return _is_inline_array(hint) or isinstance(hint, StructClass)


def _field_address(context: Any, builder: Any, ref: Ref, base: Any, name: str) -> Any:
    """Emit the address of a field of the struct that lies at `base`."""
    hint = ref.struct.hints[name]
    offset = ref.struct.dtype.fields[name][1]  # type: ignore[index]
    value_type = context.get_value_type(numba_type_of(hint))
    pointer_type = value_type if _is_read_by_address(hint) else value_type.as_pointer()
    address = builder.gep(base, [cgutils.intp_t(offset)], inbounds=True)
    return builder.bitcast(address, pointer_type)


@lower_getattr_generic(Ref)
def _get_field(context: Any, builder: Any, ref: Ref, base: Any, name: str) -> Any:
    """Emit `ref.name`."""
    address = _field_address(context, builder, ref, base, name)
    if _is_read_by_address(ref.struct.hints[name]):
        return address
    return builder.load(address)


@lower_setattr_generic(Ref)
def _set_field(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    """Emit `ref.name = value`."""
    ref, value_type = signature.args
    base, value = values
    address = _field_address(context, builder, ref, base, name)
    field_type = numba_type_of(ref.struct.hints[name])
    builder.store(context.cast(builder, value, value_type, field_type), address)


@type_callable(operator.getitem)
def _type_of_item(context: Any) -> Any:
    """Give the type of `ref[index]`, which is another reference."""

    def typer(ref: types.Type, index: types.Type) -> types.Type | None:
        return ref if isinstance(ref, Ref) else None

    return typer


@lower_builtin(operator.getitem, Ref, types.Integer)
def _get_item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Emit `ref[index]`."""
    ref, index_type = signature.args
    base, index = values
    index = context.cast(builder, index, index_type, types.intp)
    struct_bytes = cgutils.intp_t(ref.struct.dtype.itemsize)
    return builder.gep(base, [builder.mul(index, struct_bytes)], inbounds=True)
