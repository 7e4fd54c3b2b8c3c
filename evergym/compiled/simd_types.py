"""Teaches Numba the type of a wide number, and how to apply an operation to each of its elements.

`simd.py` defines its operations with these. An *emitter* is a function that takes an LLVM builder
and some operands of equal width, emits the instructions of one operation, and returns its result.
"""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from evergym.compiled.numba_internals import cgutils

type Emitter = Callable[..., Any]

BIT = ir.IntType(1)
INDEX = ir.IntType(32)


class Wide(types.Type):
    """The Numba type of `width` floats or, from a comparison, of `width` booleans."""

    def __init__(self, width: int, element: types.Type = types.float32) -> None:
        self.width = width
        self.element = element
        super().__init__(f"{element}x{width}")


@register_model(Wide)
class _WideModel(models.PrimitiveModel):
    """Represents a wide number as an LLVM vector."""

    def __init__(self, manager: Any, wide: Wide) -> None:
        element = BIT if wide.element == types.boolean else ir.FloatType()
        super().__init__(manager, wide, ir.VectorType(element, wide.width))


def width_of(numba_type: types.Type) -> int:
    """Return the number of elements in a wide type, or 1 for any other type."""
    return numba_type.width if isinstance(numba_type, Wide) else 1


def is_named_tuple(numba_type: types.Type) -> bool:
    """Return whether a Numba type is that of a named tuple, such as a `Vec2`."""
    return isinstance(numba_type, types.BaseNamedTuple)


def _field_types(operand_types: Sequence[types.Type], index: int) -> list[types.Type]:
    """Return the operands' types for one field. A plain operand serves for every field."""
    return [operand[index] if is_named_tuple(operand) else operand for operand in operand_types]


def _result_type(operand_types: Sequence[types.Type], element: types.Type) -> types.Type:
    """Return an operation's type: as wide as its widest operand, and a named tuple if any is."""
    for operand in operand_types:
        if is_named_tuple(operand):
            fields = [
                _result_type(_field_types(operand_types, index), element)
                for index in range(len(operand))
            ]
            return types.BaseTuple.from_types(fields, operand.instance_class)
    width = max(width_of(operand) for operand in operand_types)
    return Wide(width, element) if width > 1 else element


def shuffle(builder: Any, vector: Any, positions: list[int]) -> Any:
    """Emit a new vector, made of the elements of `vector` at these positions."""
    return builder.shuffle_vector(vector, vector, ir.VectorType(INDEX, len(positions))(positions))


def _repeat(builder: Any, scalar: Any, width: int) -> Any:
    """Emit a vector that has the same value in each of its elements."""
    undefined = ir.VectorType(scalar.type, 1)(None)
    return shuffle(builder, builder.insert_element(undefined, scalar, INDEX(0)), [0] * width)


def _emit_elementwise(
    context: Any, builder: Any, emit: Emitter, result_type: Any, operand_types: Any, values: Any
) -> Any:
    """Emit an operation, field by field, after giving each operand the result's width."""
    typed_values = list(zip(operand_types, values, strict=True))
    if is_named_tuple(result_type):
        fields = []
        for index, field_type in enumerate(result_type):
            field_values = [
                builder.extract_value(value, index) if is_named_tuple(value_type) else value
                for value_type, value in typed_values
            ]
            field_types = _field_types(operand_types, index)
            fields.append(
                _emit_elementwise(context, builder, emit, field_type, field_types, field_values)
            )
        return context.make_tuple(builder, result_type, fields)

    operands = []
    for value_type, value in typed_values:
        if isinstance(value_type, types.Number):
            value = context.cast(builder, value, value_type, types.float32)
        if isinstance(result_type, Wide) and not isinstance(value_type, Wide):
            value = _repeat(builder, value, result_type.width)
        operands.append(value)
    return emit(builder, *operands)


def _codegen_for(emit: Emitter) -> Callable[..., Any]:
    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _emit_elementwise(
            context, builder, emit, signature.return_type, signature.args, values
        )

    return codegen


def elementwise(emit: Emitter, *operand_types: types.Type) -> Any:
    """Return the signature and the code of an intrinsic that gives float32 for each element."""
    result_type = _result_type(operand_types, types.float32)
    return result_type(*operand_types), _codegen_for(emit)


def llvm_function(name: str) -> Emitter:
    """Return the emitter of one of LLVM's floating-point functions, such as "sqrt"."""

    def emit(builder: Any, *operands: Any) -> Any:
        value_type = operands[0].type
        suffix = f"v{value_type.count}f32" if isinstance(value_type, ir.VectorType) else "f32"
        function_type = ir.FunctionType(value_type, [value_type] * len(operands))
        function = cgutils.get_or_insert_function(
            builder.module, function_type, f"llvm.{name}.{suffix}"
        )
        return builder.call(function, operands)

    return emit


def define_operator(
    function: Any, arity: int, emit: Emitter, element: types.Type, tuple_class: type
) -> None:
    """Make a Python operator work on wide numbers, and on one class of named tuples.

    Args:
        function: The operator, such as `operator.add`.
        arity: The number of its operands, 1 or 2.
        emit: The emitter of the operation.
        element: The type of each element of the result: float32 or boolean.
        tuple_class: The named tuple to which the operator applies field by field, if its result
            is float32. For any other tuple, it keeps the meaning that it has in Python.
    """

    def infer_result(*operand_types: types.Type) -> types.Type | None:
        for operand in operand_types:
            if isinstance(operand, Wide) or getattr(operand, "instance_class", None) is tuple_class:
                return _result_type([types.unliteral(each) for each in operand_types], element)
        return None

    @type_callable(function)
    def make_typer(context: Any) -> Callable[..., Any]:
        # Numba reads the number of operands from the typer's signature.
        if arity == 1:
            return lambda a: infer_result(a)
        return lambda a, b: infer_result(a, b)

    classes = [Wide, types.BaseNamedTuple] if element == types.float32 else [Wide]
    for operand_classes in _operand_combinations(classes, arity):
        lower_builtin(function, *operand_classes)(_codegen_for(emit))


def _operand_combinations(classes: list[Any], arity: int) -> list[tuple[Any, ...]]:
    """Return the ways to take operands from `classes`. One of two may be a plain number."""
    if arity == 1:
        return [(operand,) for operand in classes]
    combinations: list[tuple[Any, ...]] = []
    for operand in classes:
        combinations += [(operand, other) for other in classes]
        combinations += [(operand, types.Number), (types.Number, operand)]
    return combinations
