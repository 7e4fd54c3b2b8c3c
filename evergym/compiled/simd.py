"""Wide numbers: several float32 values that compiled code treats as one.

A function written with these operations serves a float32 (one lane) and a wide number (a block of
lanes, or a polygon's corners), and gives the same bits for both. LLVM maps a wide number onto the
registers that the CPU has. Every operation also applies field by field to named tuples, and
spreads a plain number over a wide one.
"""

import operator
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from evergym.compiled.numba_internals import cgutils

Real = Annotated[Any, np.float32]
"""A float32, or a wide number. Beware that `float32 * 0.5` is a float64: name such constants."""

f32: Any = np.float32
"""Makes a float32, or an array of them."""

_FLOAT, _BIT, _INDEX = ir.FloatType(), ir.IntType(1), ir.IntType(32)


class Vec2(NamedTuple):
    """A vector in the plane. `+`, `-` and `*` work field by field."""

    x: Real
    y: Real

    # Declared for type checkers; compiled code gets them from `_operator` below.
    def __add__(self, other: Any) -> Vec2: ...  # type: ignore[empty-body]
    def __sub__(self, other: Any) -> Vec2: ...  # type: ignore[empty-body]
    def __mul__(self, other: Any) -> Vec2: ...  # type: ignore[empty-body]
    def __neg__(self) -> Vec2: ...  # type: ignore[empty-body]


class Wide(types.Type):
    """The Numba type of `width` floats or, from a comparison, `width` booleans."""

    def __init__(self, width: int, element: types.Type = types.float32) -> None:
        self.width, self.element = width, element
        super().__init__(f"{element}x{width}")


@register_model(Wide)
class _WideModel(models.PrimitiveModel):
    def __init__(self, manager: Any, wide: Wide) -> None:
        element = _BIT if wide.element == types.boolean else _FLOAT
        super().__init__(manager, wide, ir.VectorType(element, wide.width))


def width_of(kind: types.Type) -> int:
    return kind.width if isinstance(kind, Wide) else 1


def _field(kind: types.Type, index: int) -> types.Type:
    return kind[index] if isinstance(kind, types.BaseNamedTuple) else kind


def _result(kinds: tuple[types.Type, ...], element: types.Type) -> types.Type:
    for kind in kinds:
        if isinstance(kind, types.BaseNamedTuple):
            fields = [
                _result(tuple(_field(k, i) for k in kinds), element) for i in range(len(kind))
            ]
            return types.BaseTuple.from_types(fields, kind.instance_class)
    width = max(map(width_of, kinds))
    return Wide(width, element) if width > 1 else element


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, len(order))(order))


def _apply(context: Any, builder: Any, emit: Any, result: Any, kinds: Any, values: Any) -> Any:
    if isinstance(result, types.BaseNamedTuple):
        fields = []
        for i, field in enumerate(result):
            parts = [
                builder.extract_value(value, i) if isinstance(kind, types.BaseNamedTuple) else value
                for kind, value in zip(kinds, values, strict=True)
            ]
            parts_kinds = [_field(kind, i) for kind in kinds]
            fields.append(_apply(context, builder, emit, field, parts_kinds, parts))
        return context.make_tuple(builder, result, fields)
    operands = []
    for kind, value in zip(kinds, values, strict=True):
        if isinstance(kind, types.Number):
            value = context.cast(builder, value, kind, types.float32)
        if isinstance(result, Wide) and not isinstance(kind, Wide):
            single = builder.insert_element(ir.VectorType(value.type, 1)(None), value, _INDEX(0))
            value = _shuffle(builder, single, [0] * result.width)
        operands.append(value)
    return emit(builder, *operands)


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, sig, values: _apply(
        context, builder, emit, sig.return_type, sig.args, values
    )


def _elementwise(emit: Callable[..., Any], *kinds: types.Type) -> Any:
    return _result(kinds, types.float32)(*kinds), _lowering(emit)


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *values: Any) -> Any:
        kind = values[0].type
        suffix = f"v{kind.count}f32" if isinstance(kind, ir.VectorType) else "f32"
        signature = ir.FunctionType(kind, [kind] * len(values))
        function = cgutils.get_or_insert_function(
            builder.module, signature, f"llvm.{name}.{suffix}"
        )
        return builder.call(function, values)

    return emit


def _extreme(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, a, b), a, b)


def _compare(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


def _operator(op: Any, arity: int, emit: Any, element: types.Type = types.float32) -> None:
    def result(*kinds: types.Type) -> types.Type | None:
        ours = any(isinstance(k, Wide) or getattr(k, "instance_class", 0) is Vec2 for k in kinds)
        return _result(tuple(map(types.unliteral, kinds)), element) if ours else None

    type_callable(op)(lambda _: (lambda a: result(a)) if arity == 1 else lambda a, b: result(a, b))
    own = [Wide, types.BaseNamedTuple]
    signatures: list[tuple[Any, ...]]
    if arity == 1:
        signatures = [(a,) for a in own]
    else:
        pairs = [(a, b) for a in own for b in [*own, types.Number]]
        signatures = list({*pairs, *(pair[::-1] for pair in pairs)})
    for signature in signatures:
        if element == types.float32 or types.BaseNamedTuple not in signature:
            lower_builtin(op, *signature)(_lowering(emit))


for _op, _emit in [("add", ir.IRBuilder.fadd), ("sub", ir.IRBuilder.fsub)]:
    _operator(getattr(operator, _op), 2, _emit)
_operator(operator.mul, 2, ir.IRBuilder.fmul)
_operator(operator.truediv, 2, ir.IRBuilder.fdiv)
_operator(operator.neg, 1, ir.IRBuilder.fneg)
_operator(abs, 1, _llvm("fabs"))
for _op, _sign in [("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">="), ("eq", "==")]:
    _operator(getattr(operator, _op), 2, _compare(_sign), types.boolean)
_operator(operator.and_, 2, ir.IRBuilder.and_, types.boolean)
_operator(operator.or_, 2, ir.IRBuilder.or_, types.boolean)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once."""
    return _elementwise(_llvm("fma"), a, b, c)


@intrinsic
def where(_: Any, condition: Any, a: Any, b: Any) -> Any:
    return _elementwise(ir.IRBuilder.select, condition, a, b)


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    return _elementwise(_extreme("<"), a, b)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    return _elementwise(_extreme(">"), a, b)


@intrinsic
def clamp(_: Any, x: Any, low: Any, high: Any) -> Any:
    def emit(builder: Any, x: Any, low: Any, high: Any) -> Any:
        return _extreme(">")(builder, _extreme("<")(builder, x, high), low)

    return _elementwise(emit, x, low, high)


@intrinsic
def sqrt(_: Any, x: Any) -> Any:
    return _elementwise(_llvm("sqrt"), x)


@intrinsic
def rint(_: Any, x: Any) -> Any:
    return _elementwise(_llvm("rint"), x)


@intrinsic
def broadcast(_: Any, value: Any, like: Any) -> Any:
    """`value`, as wide as `like`."""
    return _elementwise(lambda builder, value, like: value, value, like)


def _reduction(sign: str, wide: Wide) -> Any:
    def codegen(context: Any, builder: Any, sig: Any, values: Any) -> Any:
        vector, half = values[0], wide.width // 2
        while half:
            halves = [_shuffle(builder, vector, list(range(i, i + half))) for i in (0, half)]
            vector, half = _extreme(sign)(builder, *halves), half // 2
        return builder.extract_element(vector, _INDEX(0))

    return types.float32(wide), codegen


@intrinsic
def lowest(_: Any, wide: Any) -> Any:
    return _reduction("<", wide)


@intrinsic
def highest(_: Any, wide: Any) -> Any:
    return _reduction(">", wide)


def _bits(builder: Any, mask: Any) -> Any:
    packed = builder.bitcast(mask, ir.IntType(getattr(mask.type, "count", 1)))
    return builder.zext(packed, ir.IntType(64))


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A comparison's results, one to a bit. Nonzero if any is true."""
    return types.int64(mask), lambda context, builder, sig, values: _bits(builder, values[0])


@intrinsic
def first(_: Any, mask: Any) -> Any:
    """The position of a comparison's first true result, or of an integer's lowest set bit."""

    def codegen(context: Any, builder: Any, sig: Any, values: Any) -> Any:
        packed = _bits(builder, values[0]) if isinstance(mask, Wide) else values[0]
        return builder.cttz(packed, _BIT(0))

    return types.int64(mask), codegen


@intrinsic
def pick(_: Any, wide: Any, index: Any) -> Any:
    """One element of a wide number, or of a wide Vec2."""
    is_vector = isinstance(wide, types.BaseNamedTuple)
    result = types.NamedUniTuple(types.float32, 2, Vec2) if is_vector else types.float32

    def codegen(context: Any, builder: Any, sig: Any, values: Any) -> Any:
        if not is_vector:
            return builder.extract_element(*values)
        parts = cgutils.unpack_tuple(builder, values[0])
        return context.make_tuple(
            builder, result, [builder.extract_element(p, values[1]) for p in parts]
        )

    return result(wide, index), codegen


def _vector_pointer(context: Any, builder: Any, floats: Any, start: Any, wide: Wide) -> Any:
    return builder.bitcast(builder.gep(floats, [start]), context.get_value_type(wide).as_pointer())


@intrinsic(prefer_literal=True)
def load(_: Any, floats: Any, start: Any, width: Any) -> Any:
    """`floats[start : start + width]` as a wide number. The width is a constant."""
    wide = Wide(width.literal_value)

    def codegen(context: Any, builder: Any, sig: Any, values: Any) -> Any:
        return builder.load(_vector_pointer(context, builder, values[0], values[1], wide), align=4)

    return wide(floats, types.int64, width), codegen


@intrinsic
def store(_: Any, floats: Any, start: Any, wide: Any) -> Any:
    """Write a wide number to `floats[start:]`."""

    def codegen(context: Any, builder: Any, sig: Any, values: Any) -> None:
        builder.store(
            values[2], _vector_pointer(context, builder, values[0], values[1], wide), align=4
        )

    return types.none(floats, types.int64, wide), codegen
