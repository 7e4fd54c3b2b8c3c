"""Memory for compiled code: structs that NumPy shares, pointers, and scratch room on the stack.

Compiled code allocates nothing on the heap, and checks no index. The functions here are Numba
intrinsics, which only compiled code can call; `simd.py` says how to read one.
"""

import math
from typing import Annotated, Any, ClassVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model

from evergym.compiled.numba_internals import RefType, cgutils, iternext_impl
from evergym.compiled.simd_types import BIT, is_named_tuple, width_of
from evergym.compiled.struct_types import (
    BYTE_POINTER,
    Ref,
    StructClass,
    field_hints,
    numba_type_of,
    pointer_type_to,
    record_dtype,
)

# The types that a struct's numbers can have, besides `float` and `int`.
Double = Annotated[float, np.float64]
Long = Annotated[int, np.int64]
Short = Annotated[int, np.int16]
Byte = Annotated[int, np.uint8]
Bits64 = Annotated[Any, np.uint64]
Address = Long


class Struct(metaclass=StructClass):
    """Declares a C struct, which compiled code handles by reference, like a C pointer.

    A subclass gives each field one of these type hints:

    - `float` or `int`, which have 32 bits, or one of the aliases above;
    - a named tuple, which is read and written whole;
    - another struct;
    - `Annotated[list[T], n]`, for an array inside the struct;
    - `list[T]`, for the address of an array elsewhere.
    """

    dtype: ClassVar[np.dtype[np.void]]
    """The struct's layout, for a NumPy array of them."""

    hints: ClassVar[dict[str, Any]]
    """The type hint of each field, in order."""

    def __init_subclass__(cls) -> None:
        cls.hints = {
            name: hint
            for name, hint in field_hints(cls).items()
            if name not in Struct.__annotations__
        }
        cls.dtype = record_dtype(cls.hints)


class Packed:
    """Fills one struct from Python, so that compiled code can `view` it at `address`.

    Args:
        struct: The struct's class.
        **fields: The value of each field. An array or another `Packed` is stored as its address,
            and is kept alive.
    """

    def __init__(self, struct: type[Struct], **fields: Any) -> None:
        self.fields = fields
        self._record = np.zeros((), struct.dtype)
        for name, value in fields.items():
            if isinstance(value, np.ndarray):
                self._record[name] = value.ctypes.data
            elif isinstance(value, Packed):
                self._record[name] = value.address
            else:
                self._record[name] = value
        self.address: int = self._record.ctypes.data


# Pointers


@intrinsic
def view(_: Any, cls: Any, address: Any) -> Any:
    """Return a pointer to the structs, named tuples or NumPy scalars that lie at an address.

    Args:
        cls: Their class.
        address: The address, as an integer.
    """
    if isinstance(cls, types.NamedTupleClass):
        item_type = numba_type_of(cls.instance_class)
    else:
        item_type = cls.instance_type
    pointer_type = pointer_type_to(item_type)

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        _, integer = values
        return builder.inttoptr(integer, context.get_value_type(pointer_type))

    return pointer_type(cls, types.int64), codegen


@intrinsic
def data_pointer(_: Any, array: Any) -> Any:
    """Return a pointer to the elements of a contiguous NumPy array."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        [array_value] = values
        return context.make_array(array)(context, builder, array_value).data

    return types.CPointer(array.dtype)(array), codegen


@intrinsic
def offset_by(_: Any, pointer: Any, start: Any) -> Any:
    """Return a pointer to `pointer[start]`, which serves as the slice `pointer[start:]`."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        base, offset = values
        return builder.gep(base, [offset])

    return pointer(pointer, types.int64), codegen


@intrinsic
def copy(_: Any, target: Any, source: Any, count: Any) -> Any:
    """Copy `count` items from one reference or pointer to another. They may overlap."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> None:
        if isinstance(target, Ref):
            item_bytes = target.struct.dtype.itemsize
        else:
            item_bytes = target.dtype.bitwidth // 8
        cgutils.raw_memmove(builder, *values, item_bytes)

    return types.none(target, target, types.int64), codegen


@intrinsic
def prefetch(_: Any, pointer: Any, offset: Any) -> Any:
    """Start to bring the memory `offset` bytes past a reference or pointer into the CPU's cache."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> None:
        base, offset_bytes = values
        address = builder.gep(builder.bitcast(base, BYTE_POINTER), [offset_bytes])
        int32 = ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [BYTE_POINTER, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        for_reading = int32(0)
        into_l2 = int32(2)
        as_data = int32(1)
        builder.call(function, [address, for_reading, into_l2, as_data])

    return types.none(pointer, types.int64), codegen


# Scratch arrays on the stack. Their lengths are constants, and they start with arbitrary contents.


def _stack_array(item_type: types.Type, length: Any, argument_types: list[types.Type]) -> Any:
    """Return the signature and the code of an intrinsic that makes room for `length` items."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        with builder.goto_entry_block():  # so that a loop does not grow the stack
            return builder.alloca(context.get_value_type(item_type), length.literal_value)

    return types.CPointer(item_type)(*argument_types), codegen


@intrinsic(prefer_literal=True)
def stack_ints(_: Any, length: Any) -> Any:
    """Return room on the stack for `length` int64 values."""
    return _stack_array(types.int64, length, [length])


@intrinsic(prefer_literal=True)
def stack_floats(_: Any, length: Any) -> Any:
    """Return room on the stack for `length` float32 values."""
    return _stack_array(types.float32, length, [length])


@intrinsic(prefer_literal=True)
def stack_structs(_: Any, cls: Any, length: Any) -> Any:
    """Return room on the stack for `length` structs of the class `cls`."""
    ref = cls.instance_type
    num_bytes = ref.struct.dtype.itemsize * length.literal_value
    num_words = math.ceil(num_bytes / 8)  # words of 8 bytes keep every field aligned

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        with builder.goto_entry_block():
            return builder.bitcast(builder.alloca(ir.IntType(64), num_words), BYTE_POINTER)

    return ref(cls, length), codegen


@intrinsic(prefer_literal=True)
def slots(_: Any, cls: Any, length: Any, like: Any) -> Any:
    """Return room on the stack for named tuples of wide numbers, to fill one lane at a time.

    `write_lane`, `read_lane` and `clear` work on these slots.

    Args:
        cls: The class of the named tuple.
        length: The number of slots.
        like: Any number that has the width that their fields should have.
    """
    slot_type = numba_type_of(cls.instance_class, like)
    return _stack_array(slot_type, length, [cls, length, like])


def _lane_pointers(builder: Any, slot_type: Any, slot: Any, lane: Any) -> Any:
    """Emit a pointer to one lane of each number in a slot, in lists that nest as its tuples do."""
    if is_named_tuple(slot_type):
        return [
            _lane_pointers(builder, field_type, cgutils.gep_inbounds(builder, slot, 0, index), lane)
            for index, field_type in enumerate(slot_type)
        ]
    first_lane = builder.bitcast(slot, ir.FloatType().as_pointer())
    if width_of(slot_type) == 1:
        return first_lane
    return builder.gep(first_lane, [lane])


def _store_fields(builder: Any, pointers: Any, value: Any) -> None:
    """Emit the writes of a named tuple's numbers, to what `_lane_pointers` gave."""
    if not isinstance(pointers, list):
        builder.store(value, pointers)
        return
    for index, field_pointers in enumerate(pointers):
        _store_fields(builder, field_pointers, builder.extract_value(value, index))


def _load_fields(context: Any, builder: Any, pointers: Any, value_type: Any) -> Any:
    """Emit the reads that build a named tuple, from what `_lane_pointers` gave."""
    if not isinstance(pointers, list):
        return builder.load(pointers)
    fields = [
        _load_fields(context, builder, field_pointers, field_type)
        for field_pointers, field_type in zip(pointers, value_type, strict=True)
    ]
    return context.make_tuple(builder, value_type, fields)


@intrinsic
def write_lane(_: Any, pointer: Any, index: Any, lane: Any, value: Any) -> Any:
    """Write a named tuple of float32 values to one lane of the slot `pointer[index]`."""
    slot_type = pointer.dtype
    value_type = numba_type_of(slot_type.instance_class)

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> None:
        base, slot_index, lane_index, new_value = values
        slot = builder.gep(base, [slot_index])
        _store_fields(builder, _lane_pointers(builder, slot_type, slot, lane_index), new_value)

    return types.none(pointer, types.int64, types.int64, value_type), codegen


@intrinsic
def read_lane(_: Any, pointer: Any, index: Any, lane: Any) -> Any:
    """Return one lane of the slot `pointer[index]`, as a named tuple of float32 values."""
    slot_type = pointer.dtype
    value_type = numba_type_of(slot_type.instance_class)

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        base, slot_index, lane_index = values
        slot = builder.gep(base, [slot_index])
        pointers = _lane_pointers(builder, slot_type, slot, lane_index)
        return _load_fields(context, builder, pointers, value_type)

    return value_type(pointer, types.int64, types.int64), codegen


@intrinsic
def clear(_: Any, pointer: Any, index: Any) -> Any:
    """Set every lane of the slot `pointer[index]` to zero."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> None:
        base, slot_index = values
        builder.store(context.get_constant_null(pointer.dtype), builder.gep(base, [slot_index]))

    return types.none(pointer, types.int64), codegen


# Iteration over the bits of a mask


class _SetBits(types.SimpleIteratorType):
    """The Numba type of what `set_bits` returns."""

    def __init__(self) -> None:
        super().__init__("set bits", types.int64)


@register_model(_SetBits)
class _SetBitsModel(models.PrimitiveModel):
    """Represents the iterator as a pointer to the bits that it has yet to yield."""

    def __init__(self, manager: Any, iterator_type: _SetBits) -> None:
        super().__init__(manager, iterator_type, ir.IntType(64).as_pointer())


@intrinsic
def set_bits(_: Any, mask: Any) -> Any:
    """Iterate over the positions of an integer's set bits, lowest first."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        [all_bits] = values
        return cgutils.alloca_once_value(builder, all_bits)

    return _SetBits()(types.int64), codegen


@lower_builtin("iternext", _SetBits)
@iternext_impl(RefType.UNTRACKED)
def _next_set_bit(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    [iterator] = values
    remaining = builder.load(iterator)
    result.set_valid(builder.icmp_signed("!=", remaining, remaining.type(0)))
    result.yield_(builder.cttz(remaining, BIT(0)))  # counts the trailing zeros
    without_lowest_bit = builder.and_(remaining, builder.sub(remaining, remaining.type(1)))
    builder.store(without_lowest_bit, iterator)
