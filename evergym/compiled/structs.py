"""Structs that NumPy and compiled code both read by name, and scratch memory on the stack."""

import operator
from typing import Annotated, Any, ClassVar, get_args, get_origin, get_type_hints

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    type_callable,
    typeof_impl,
)

from evergym.compiled.numba_internals import (
    AttributeTemplate,
    RefType,
    cgutils,
    infer_getattr,
    iternext_impl,
)
from evergym.compiled.simd import width_of

Double = Annotated[float, np.float64]
Long = Annotated[int, np.int64]
Short = Annotated[int, np.int16]
Byte = Annotated[int, np.uint8]
Bits64 = Annotated[Any, np.uint64]
Address = Long

_BYTES = ir.IntType(8).as_pointer()
_PLAIN: dict[Any, Any] = {float: np.float32, int: np.int32}


class _StructClass(type):
    """Lets compiled code name a struct's class, as `view` needs."""


class Struct(metaclass=_StructClass):
    """Declares a C struct, which compiled code handles by reference, like a C pointer.

    A field is a `float` (32 bits), an `int` (32 bits), one of the aliases above, a named tuple
    (read and written whole), a struct, `Annotated[list[T], n]` for an array in place, or `list[T]`
    for the address of an array elsewhere. Nothing checks an index.
    """

    dtype: ClassVar[np.dtype[np.void]]
    hints: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        cls.hints = {k: v for k, v in _hints(cls).items() if k not in Struct.__annotations__}
        cls.dtype = np.dtype([(name, _dtype(h)) for name, h in cls.hints.items()], align=True)


class Packed:
    """One struct, filled from Python. It holds each array's address, and keeps the array alive."""

    def __init__(self, struct: type[Struct], **fields: Any) -> None:
        self.fields = fields
        self._record = np.zeros((), struct.dtype)
        for name, value in fields.items():
            if isinstance(value, np.ndarray):
                value = value.ctypes.data
            self._record[name] = value.address if isinstance(value, Packed) else value
        self.address: int = self._record.ctypes.data


def _hints(cls: type) -> dict[str, Any]:
    return get_type_hints(cls, include_extras=True)


def _is_array(hint: Any) -> bool:
    return get_origin(hint) is Annotated and get_origin(get_args(hint)[0]) is list


def _is_subclass(hint: Any, base: type) -> bool:
    return get_origin(hint) is None and issubclass(hint, base)


def _dtype(hint: Any) -> np.dtype[Any]:
    if _is_array(hint):
        items, length = get_args(hint)
        return np.dtype((_dtype(get_args(items)[0]), (length,)))
    if get_origin(hint) is list:
        return np.dtype(np.int64)
    if _is_subclass(hint, Struct):
        return np.dtype(hint.dtype)
    if _is_subclass(hint, tuple):
        return np.dtype([(name, _dtype(h)) for name, h in _hints(hint).items()], align=True)
    return np.dtype(_PLAIN.get(hint) or get_args(hint)[1])


def _type(hint: Any, real: types.Type = types.float32) -> types.Type:
    if _is_array(hint):
        return _type(get_args(hint)[0])
    if get_origin(hint) is list:
        return _pointer_to(_type(get_args(hint)[0]))
    if _is_subclass(hint, Struct):
        return Ref(hint)
    if _is_subclass(hint, tuple):
        return types.BaseTuple.from_types([_type(h, real) for h in _hints(hint).values()], hint)
    return real if _dtype(hint) == np.float32 else from_dtype(_dtype(hint))


def _pointer_to(kind: types.Type) -> types.Type:
    return kind if isinstance(kind, Ref) else types.CPointer(kind)


class Ref(types.Type):
    """The Numba type of a reference to a struct. `ref[i]` is the i-th struct from there."""

    def __init__(self, struct: type[Struct]) -> None:
        self.struct = struct
        super().__init__(struct.__name__)

    @property
    def key(self) -> type[Struct]:
        return self.struct


@register_model(Ref)
class _RefModel(models.PrimitiveModel):
    def __init__(self, manager: Any, ref: Ref) -> None:
        super().__init__(manager, ref, _BYTES)


@typeof_impl.register(_StructClass)
def _typeof_struct_class(cls: type[Struct], _: Any) -> Any:
    return types.TypeRef(Ref(cls))


@infer_getattr
class _Fields(AttributeTemplate):
    key = Ref

    def generic_resolve(self, ref: Ref, name: str) -> types.Type | None:
        return _type(ref.struct.hints[name]) if name in ref.struct.hints else None


def _field_pointer(context: Any, builder: Any, ref: Ref, base: Any, name: str) -> tuple[Any, bool]:
    """Where a field lies, and whether that address is itself the field's value."""
    hint, offset = ref.struct.hints[name], ref.struct.dtype.fields[name][1]  # type: ignore[index]
    value = context.get_value_type(_type(hint))
    in_place = _is_array(hint) or _is_subclass(hint, Struct)
    address = builder.gep(base, [cgutils.intp_t(offset)], inbounds=True)
    return builder.bitcast(address, value if in_place else value.as_pointer()), in_place


@lower_getattr_generic(Ref)
def _get_field(context: Any, builder: Any, ref: Ref, base: Any, name: str) -> Any:
    address, in_place = _field_pointer(context, builder, ref, base, name)
    return address if in_place else builder.load(address)


@lower_setattr_generic(Ref)
def _set_field(context: Any, builder: Any, sig: Any, values: Any, name: str) -> None:
    ref, kind = sig.args
    address, _ = _field_pointer(context, builder, ref, values[0], name)
    builder.store(context.cast(builder, values[1], kind, _type(ref.struct.hints[name])), address)


@type_callable(operator.getitem)
def _type_item(_: Any) -> Any:
    return lambda ref, index: ref if isinstance(ref, Ref) else None


@lower_builtin(operator.getitem, Ref, types.Integer)
def _item(context: Any, builder: Any, sig: Any, values: Any) -> Any:
    index = context.cast(builder, values[1], sig.args[1], types.intp)
    size = cgutils.intp_t(sig.args[0].struct.dtype.itemsize)
    return builder.gep(values[0], [builder.mul(index, size)], inbounds=True)


@intrinsic
def copy(_: Any, target: Any, source: Any, count: Any) -> Any:
    """Copy `count` items from one reference or pointer to another. They may overlap."""

    def codegen(context: Any, builder: Any, sig: Any, values: Any) -> None:
        is_struct = isinstance(target, Ref)
        size = target.struct.dtype.itemsize if is_struct else target.dtype.bitwidth // 8
        cgutils.raw_memmove(builder, *values, size)

    return types.none(target, target, types.int64), codegen


@intrinsic
def prefetch(_: Any, pointer: Any, offset: Any) -> Any:
    """Start to bring the memory `offset` bytes past a reference or pointer into the cache."""

    def codegen(context: Any, builder: Any, sig: Any, values: Any) -> None:
        address, word = builder.gep(builder.bitcast(values[0], _BYTES), values[1:]), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [_BYTES, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(2), word(1)])  # to read, into L2, as data

    return types.none(pointer, types.int64), codegen


@intrinsic
def view(_: Any, cls: Any, address: Any) -> Any:
    """The structs, named tuples or NumPy scalars of class `cls` that lie at `address`."""
    is_tuple = isinstance(cls, types.NamedTupleClass)
    pointer = _pointer_to(_type(cls.instance_class) if is_tuple else cls.instance_type)

    def codegen(context: Any, builder: Any, sig: Any, values: Any) -> Any:
        return builder.inttoptr(values[1], context.get_value_type(pointer))

    return pointer(cls, types.int64), codegen


@intrinsic
def offset_by(_: Any, pointer: Any, start: Any) -> Any:
    """`pointer[start:]`."""
    return pointer(pointer, types.int64), lambda _, builder, sig, args: builder.gep(
        args[0], args[1:]
    )


@intrinsic
def data_pointer(_: Any, array: Any) -> Any:
    """A pointer to a contiguous NumPy array's elements."""

    def codegen(context: Any, builder: Any, sig: Any, values: Any) -> Any:
        return context.make_array(array)(context, builder, values[0]).data

    return types.CPointer(array.dtype)(array), codegen


def _stack(kind: types.Type, length: Any, *kinds: types.Type) -> Any:
    def codegen(context: Any, builder: Any, sig: Any, values: Any) -> Any:
        with builder.goto_entry_block():
            return builder.alloca(context.get_value_type(kind), length.literal_value)

    return types.CPointer(kind)(*kinds), codegen


@intrinsic(prefer_literal=True)
def integers(_: Any, length: Any) -> Any:
    """Room on the stack for a constant number of integers."""
    return _stack(types.int64, length, length)


@intrinsic(prefer_literal=True)
def floats(_: Any, length: Any) -> Any:
    """Room on the stack for a constant number of float32."""
    return _stack(types.float32, length, length)


@intrinsic(prefer_literal=True)
def local(_: Any, cls: Any, length: Any) -> Any:
    """Room on the stack for a constant number of structs."""
    words = -(-cls.instance_type.struct.dtype.itemsize * length.literal_value // 8)

    def codegen(context: Any, builder: Any, sig: Any, values: Any) -> Any:
        with builder.goto_entry_block():
            return builder.bitcast(builder.alloca(ir.IntType(64), words), _BYTES)

    return cls.instance_type(cls, length), codegen


@intrinsic(prefer_literal=True)
def slots(_: Any, cls: Any, length: Any, like: Any) -> Any:
    """Room on the stack for a constant number of named tuples, with fields as wide as `like`."""
    return _stack(_type(cls.instance_class, like), length, cls, length, like)


def _lane(builder: Any, kind: Any, slot: Any, lane: Any) -> Any:
    """Pointers to one lane of each number in a slot, nested as the slot is."""
    if not isinstance(kind, types.BaseNamedTuple):
        floats = builder.bitcast(slot, ir.FloatType().as_pointer())
        return builder.gep(floats, [lane]) if width_of(kind) > 1 else floats
    return [
        _lane(builder, field, cgutils.gep_inbounds(builder, slot, 0, i), lane)
        for i, field in enumerate(kind)
    ]


@intrinsic
def put(_: Any, pointer: Any, index: Any, lane: Any, value: Any) -> Any:
    """Write one lane of `pointer[index]`."""

    def write(builder: Any, target: Any, value: Any) -> None:
        if isinstance(target, list):
            for i, part in enumerate(target):
                write(builder, part, builder.extract_value(value, i))
        else:
            builder.store(value, target)

    def codegen(context: Any, builder: Any, sig: Any, values: Any) -> None:
        slot = builder.gep(values[0], [values[1]])
        write(builder, _lane(builder, pointer.dtype, slot, values[2]), values[3])

    return types.none(
        pointer, types.int64, types.int64, _type(pointer.dtype.instance_class)
    ), codegen


@intrinsic
def take(_: Any, pointer: Any, index: Any, lane: Any) -> Any:
    """Read one lane of `pointer[index]`."""
    result = _type(pointer.dtype.instance_class)

    def codegen(context: Any, builder: Any, sig: Any, values: Any) -> Any:
        def read(kind: Any, source: Any) -> Any:
            if not isinstance(source, list):
                return builder.load(source)
            return context.make_tuple(builder, kind, list(map(read, kind, source, strict=True)))

        slot = builder.gep(values[0], [values[1]])
        return read(result, _lane(builder, pointer.dtype, slot, values[2]))

    return result(pointer, types.int64, types.int64), codegen


@intrinsic
def clear(_: Any, pointer: Any, index: Any) -> Any:
    """Set every lane of `pointer[index]` to zero."""

    def codegen(context: Any, builder: Any, sig: Any, values: Any) -> None:
        slot = builder.gep(values[0], [values[1]])
        builder.store(context.get_constant_null(pointer.dtype), slot)

    return types.none(pointer, types.int64), codegen


class _SetBits(types.SimpleIteratorType):
    def __init__(self) -> None:
        super().__init__("set bits", types.int64)


@register_model(_SetBits)
class _SetBitsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _SetBits) -> None:
        super().__init__(manager, kind, ir.IntType(64).as_pointer())


@intrinsic
def set_bits(_: Any, mask: Any) -> Any:
    """Iterates over the positions of an integer's set bits, lowest first."""

    def codegen(context: Any, builder: Any, sig: Any, values: Any) -> Any:
        return cgutils.alloca_once_value(builder, values[0])

    return _SetBits()(types.int64), codegen


@lower_builtin("iternext", _SetBits)
@iternext_impl(RefType.UNTRACKED)
def _next_set_bit(context: Any, builder: Any, sig: Any, values: Any, result: Any) -> None:
    left = builder.load(values[0])
    result.set_valid(builder.icmp_signed("!=", left, left.type(0)))
    result.yield_(builder.cttz(left, ir.IntType(1)(0)))
    builder.store(builder.and_(left, builder.sub(left, left.type(1))), values[0])
