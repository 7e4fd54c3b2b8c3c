"""A network's forward pass, compiled."""

import numpy as np

from evergym.compiled.jit import inline, kernel, routine
from evergym.compiled.maths import tanh, uniform
from evergym.compiled.simd import bits, broadcast, clamp, fma, load, maximum, store
from evergym.compiled.structs import (
    Bits64,
    Long,
    Struct,
    copy,
    data_pointer,
    offset_by,
    set_bits,
    view,
)

PADDING = 16  # outputs are computed this many at a time, so reads and writes run past the end
_MANY_INPUTS = 128  # from here on, a first layer skips its inputs that are zero
MAX_DEVIATIONS = 5  # where a normalised observation is clipped


class Head(Struct):
    """One entry of the action."""

    choices: int  # the outputs to take the largest of; 0 for a continuous entry
    low: float
    high: float


class Layout(Struct):
    sizes: list[Long]  # inputs, each hidden layer, outputs
    heads: list[Head]
    num_layers: Long
    num_heads: Long
    num_weights: Long
    num_units: Long
    recurrent: Long
    normalised: Long
    biases: Long
    is_table: Long
    lstm: Long  # the layer that is one, or -1
    relu: Long
    clipped: Long
    samples: Long
    cell: Long  # where in memory the LSTM's cell lies
    edges: list[float]  # of a table's cells, input after input
    num_edges: list[Long]


@inline
def _product(
    weights: list[float], x: list[float], inputs: int, y: list[float], outputs: int, biases: int
) -> None:
    for start in range(0, outputs, PADDING):
        # Two sums halve the chain of dependent operations.
        even = load(weights, inputs * outputs + start, PADDING)
        odd = broadcast(0, even)
        even = even if biases else odd
        for i in range(0, inputs - 1, 2):
            even = fma(x[i], load(weights, i * outputs + start, PADDING), even)
            odd = fma(x[i + 1], load(weights, (i + 1) * outputs + start, PADDING), odd)
        if inputs & 1:
            even = fma(x[inputs - 1], load(weights, (inputs - 1) * outputs + start, PADDING), even)
        store(y, start, even + odd)


@inline
def nonzero(x: list[float], start: int, stop: int) -> int:
    """A bit for each of up to PADDING numbers from `start` that is not zero."""
    if stop - start >= PADDING:
        return ~bits(load(x, start, PADDING) == 0) & (1 << PADDING) - 1
    found = 0
    for index in range(stop - start):
        found |= int(x[start + index] != 0) << index
    return found


@inline
def add_multiple(y: list[float], factor: float, row: list[float], size: int) -> None:
    for start in range(0, size, PADDING):
        store(y, start, fma(factor, load(row, start, PADDING), load(y, start, PADDING)))


@inline
def add_sparse_product(
    weights: list[float], x: list[float], inputs: int, y: list[float], outputs: int
) -> None:
    """For inputs that are mostly zero, such as a one-hot map."""
    for start in range(0, inputs, PADDING):
        for i in set_bits(nonzero(x, start, inputs)):
            add_multiple(y, x[start + i], offset_by(weights, (start + i) * outputs), outputs)


@inline
def _sigmoid(x: float) -> float:
    return fma(tanh(x * 0.5), 0.5, 0.5)


@routine
def _remember(gates: list[float], cell: list[float], size: int) -> None:
    """An LSTM's step. Its output takes the place of the first gate."""
    for start in range(0, size, PADDING):
        entering = _sigmoid(load(gates, start, PADDING)) * tanh(
            load(gates, 2 * size + start, PADDING)
        )
        store(
            cell,
            start,
            fma(_sigmoid(load(gates, size + start, PADDING)), load(cell, start, PADDING), entering),
        )
    for start in range(0, size, PADDING):
        store(
            gates,
            start,
            _sigmoid(load(gates, 3 * size + start, PADDING)) * tanh(load(cell, start, PADDING)),
        )


@routine
def _sample(outputs: list[float], best: int, choices: int, stream: list[Bits64]) -> int:
    total = 0.0
    for choice in range(choices):
        total += np.exp(np.float64(outputs[choice] - outputs[best]))
    left = uniform(stream, 0) * total
    for choice in range(choices):
        left -= np.exp(np.float64(outputs[choice] - outputs[best]))
        if left < 0:
            return choice
    return best


@inline
def _cell(layout: Layout, seen: list[float]) -> int:
    cell, edges = 0, layout.edges
    for i in range(layout.sizes[0]):
        cell *= layout.num_edges[i] + 1
        for edge in range(layout.num_edges[i]):
            cell += seen[i] >= edges[edge]
        edges = offset_by(edges, layout.num_edges[i])
    return cell


@kernel
def find_cells(layout: int, rows: np.ndarray, cells: np.ndarray) -> None:
    for row in range(len(rows)):
        cells[row] = _cell(view(Layout, layout), data_pointer(rows[row]))


@inline
def _decode(
    layout: Layout, outputs: list[float], action: list[float], stream: list[Bits64], sample: bool
) -> None:
    for index in range(layout.num_heads):
        head = layout.heads[index]
        if head.choices:
            best = 0
            for choice in range(1, head.choices):
                best = choice if outputs[choice] > outputs[best] else best
            action[index] = head.low + (
                _sample(outputs, best, head.choices, stream) if sample else best
            )
        else:
            half, value = (head.high - head.low) / 2, outputs[0]
            if half < np.inf and not layout.clipped:
                value = fma(tanh(value), half, head.low + half)
            action[index] = clamp(value, head.low, head.high)
        outputs = offset_by(outputs, max(head.choices, 1))


@inline
def act(
    layout: Layout,
    parameters: list[float],
    seen: list[float],
    memory: list[float],
    action: list[float],
    stream: list[Bits64],
    sample: bool,
) -> None:
    """`parameters` are a policy's, and `memory` is zero at the start of an episode."""
    if layout.is_table:
        _decode(
            layout,
            offset_by(parameters, _cell(layout, seen) * layout.sizes[1]),
            action,
            stream,
            sample,
        )
        return
    inputs = layout.sizes[0]
    if layout.normalised:
        mean, deviation = (
            offset_by(parameters, layout.num_weights),
            offset_by(parameters, layout.num_weights + inputs),
        )
        for i in range(inputs):
            memory[i] = clamp((seen[i] - mean[i]) / deviation[i], -MAX_DEVIATIONS, MAX_DEVIATIONS)
    else:
        copy(memory, seen, inputs)
    weights, x, fresh = parameters, memory, offset_by(memory, layout.num_units)
    for layer in range(layout.num_layers):
        size, units = layout.sizes[layer], layout.sizes[layer + 1]
        is_hidden, is_lstm = layer < layout.num_layers - 1, layer == layout.lstm
        inputs = size + units if is_lstm or (layout.recurrent and is_hidden) else size
        outputs = 4 * units if is_lstm else units
        if layer == 0 and size >= _MANY_INPUTS:
            _product(offset_by(weights, inputs * outputs), x, 0, fresh, outputs, layout.biases)
            add_sparse_product(weights, x, inputs, fresh, outputs)
        else:
            _product(weights, x, inputs, fresh, outputs, layout.biases)
        if is_lstm:
            _remember(fresh, offset_by(memory, layout.cell), units)
        elif is_hidden:
            for start in range(0, units, PADDING):
                total = load(fresh, start, PADDING)
                store(fresh, start, maximum(total, 0) if layout.relu else tanh(total))
        weights, x = offset_by(weights, (inputs + layout.biases) * outputs), offset_by(x, size)
        copy(x, fresh, units)
    _decode(layout, x, action, stream, sample)
