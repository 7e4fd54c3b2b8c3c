"""Wide numbers: several float32 values that compiled code treats as one, by SIMD instructions.

A function written with these operations serves a float32 (one lane) and a wide number (a block of
lanes, or a polygon's corners), and gives the same bits for both. LLVM maps a wide number onto the
registers that the CPU has. Every operation also applies field by field to named tuples, and
broadcasts a plain number over a wide one.

The functions here are Numba intrinsics. Compiled code calls them without their first parameter.
Their bodies run at compile time, on the types of the arguments, and return a signature with a
function that emits the code.
"""

import operator
from typing import Annotated, Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from evergym.compiled.numba_internals import cgutils
from evergym.compiled.simd_types import (
    BIT,
    INDEX,
    Emitter,
    Wide,
    define_operator,
    elementwise,
    is_named_tuple,
    llvm_function,
    shuffle,
)

Real = Annotated[Any, np.float32]
"""A float32, or a wide number. Beware that `float32 * 0.5` is a float64: name such constants."""

f32: Any = np.float32
"""Makes a float32, or an array of them."""

_FLOAT_BYTES = 4  # all the alignment that `load` and `store` may assume


class Vec2(NamedTuple):
    """A vector in the plane. In compiled code, `+`, `-` and `*` work field by field."""

    x: Real
    y: Real

    # These are for type checkers. Compiled code gets them from `_define_operators`.
    def __add__(self, other: Any) -> Vec2: ...  # type: ignore[empty-body]
    def __sub__(self, other: Any) -> Vec2: ...  # type: ignore[empty-body]
    def __mul__(self, other: Any) -> Vec2: ...  # type: ignore[empty-body]
    def __neg__(self) -> Vec2: ...  # type: ignore[empty-body]


def _comparison(symbol: str) -> Emitter:
    """Return the emitter of a comparison, such as "<". It is false if either side is NaN."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        return builder.fcmp_ordered(symbol, a, b)

    return emit


def _emit_minimum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _emit_maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _define_operators() -> None:
    """Make Python's operators work on wide numbers, and its arithmetic on `Vec2` too."""
    operators = [
        # The operator, the number of its operands, its emitter, and the type of its result.
        (operator.add, 2, ir.IRBuilder.fadd, types.float32),
        (operator.sub, 2, ir.IRBuilder.fsub, types.float32),
        (operator.mul, 2, ir.IRBuilder.fmul, types.float32),
        (operator.truediv, 2, ir.IRBuilder.fdiv, types.float32),
        (operator.neg, 1, ir.IRBuilder.fneg, types.float32),
        (abs, 1, llvm_function("fabs"), types.float32),
        (operator.lt, 2, _comparison("<"), types.boolean),
        (operator.le, 2, _comparison("<="), types.boolean),
        (operator.gt, 2, _comparison(">"), types.boolean),
        (operator.ge, 2, _comparison(">="), types.boolean),
        (operator.eq, 2, _comparison("=="), types.boolean),
        (operator.and_, 2, ir.IRBuilder.and_, types.boolean),
        (operator.or_, 2, ir.IRBuilder.or_, types.boolean),
    ]
    for function, arity, emit, element in operators:
        define_operator(function, arity, emit, element, Vec2)


_define_operators()


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Return `a * b + c`, rounded once: a fused multiply-add."""
    return elementwise(llvm_function("fma"), a, b, c)


@intrinsic
def where(_: Any, condition: Any, a: Any, b: Any) -> Any:
    """Return `a` where the condition holds and `b` elsewhere, as `np.where` does."""
    return elementwise(ir.IRBuilder.select, condition, a, b)


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    """Return the smaller of `a` and `b` in each element, or `b` if either is NaN."""
    return elementwise(_emit_minimum, a, b)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """Return the larger of `a` and `b` in each element, or `b` if either is NaN."""
    return elementwise(_emit_maximum, a, b)


@intrinsic
def clamp(_: Any, x: Any, low: Any, high: Any) -> Any:
    """Return `x` limited to the range from `low` to `high`. A NaN becomes `high`."""

    def emit(builder: Any, x: Any, low: Any, high: Any) -> Any:
        return _emit_maximum(builder, _emit_minimum(builder, x, high), low)

    return elementwise(emit, x, low, high)


@intrinsic
def sqrt(_: Any, x: Any) -> Any:
    """Return the square root of each element."""
    return elementwise(llvm_function("sqrt"), x)


@intrinsic
def rint(_: Any, x: Any) -> Any:
    """Round each element to the nearest whole number, with ties going to the even one."""
    return elementwise(llvm_function("rint"), x)


@intrinsic
def broadcast(_: Any, value: Any, like: Any) -> Any:
    """Return `value`, repeated to be as wide as `like`."""

    def emit(builder: Any, widened_value: Any, like: Any) -> Any:
        return widened_value

    return elementwise(emit, value, like)


def _reduction(combine: Emitter, wide: Wide) -> Any:
    """Return the signature and the code that combine a wide number's halves, down to one float."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        [vector] = values
        half = wide.width // 2
        while half:
            lower = shuffle(builder, vector, list(range(half)))
            upper = shuffle(builder, vector, list(range(half, 2 * half)))
            vector = combine(builder, lower, upper)
            half //= 2
        return builder.extract_element(vector, INDEX(0))

    return types.float32(wide), codegen


@intrinsic
def min_element(_: Any, wide: Any) -> Any:
    """Return the smallest element of a wide number."""
    return _reduction(_emit_minimum, wide)


@intrinsic
def max_element(_: Any, wide: Any) -> Any:
    """Return the largest element of a wide number."""
    return _reduction(_emit_maximum, wide)


def _emit_bitmask(builder: Any, booleans: Any) -> Any:
    """Emit an int64 that has one bit for each of some booleans."""
    width = booleans.type.count if isinstance(booleans.type, ir.VectorType) else 1
    return builder.zext(builder.bitcast(booleans, ir.IntType(width)), ir.IntType(64))


@intrinsic
def bitmask(_: Any, mask: Any) -> Any:
    """Return a comparison's results as the bits of an integer, which is nonzero if any is true."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        [booleans] = values
        return _emit_bitmask(builder, booleans)

    return types.int64(mask), codegen


@intrinsic
def first(_: Any, mask: Any) -> Any:
    """Return the index of a comparison's first true result, or of an integer's lowest set bit."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        [value] = values
        bitmask = _emit_bitmask(builder, value) if isinstance(mask, Wide) else value
        return builder.cttz(bitmask, BIT(0))  # counts the trailing zeros

    return types.int64(mask), codegen


@intrinsic
def element_at(_: Any, wide: Any, index: Any) -> Any:
    """Return one element of a wide number, or of a wide `Vec2`."""
    is_vec2 = is_named_tuple(wide)
    result_type = types.NamedUniTuple(types.float32, 2, Vec2) if is_vec2 else types.float32

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source, position = values
        if not is_vec2:
            return builder.extract_element(source, position)
        fields = cgutils.unpack_tuple(builder, source)
        elements = [builder.extract_element(field, position) for field in fields]
        return context.make_tuple(builder, result_type, elements)

    return result_type(wide, index), codegen


def _wide_pointer(context: Any, builder: Any, floats: Any, start: Any, wide: Wide) -> Any:
    """Emit the address of `floats[start]`, as a pointer to a wide number."""
    return builder.bitcast(builder.gep(floats, [start]), context.get_value_type(wide).as_pointer())


@intrinsic(prefer_literal=True)
def load(_: Any, floats: Any, start: Any, width: Any) -> Any:
    """Return `floats[start : start + width]` as a wide number. The width must be a constant."""
    wide = Wide(width.literal_value)

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, offset, _ = values
        source = _wide_pointer(context, builder, pointer, offset, wide)
        return builder.load(source, align=_FLOAT_BYTES)

    return wide(floats, types.int64, width), codegen


@intrinsic
def store(_: Any, floats: Any, start: Any, wide: Any) -> Any:
    """Write a wide number to `floats[start:]`."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer, offset, vector = values
        target = _wide_pointer(context, builder, pointer, offset, wide)
        builder.store(vector, target, align=_FLOAT_BYTES)

    return types.none(floats, types.int64, wide), codegen
