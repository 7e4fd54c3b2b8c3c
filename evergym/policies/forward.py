"""A network's forward pass for one observation, compiled. `act` is the whole of it.

A `list[float]` here is a pointer to float32 values. `Network` describes the order of the weights.

An agent's `memory` is one buffer, which holds in turn:

1. the activations of every layer: the input, each hidden layer, then the output;
2. room for the pre-activations of the layer that is being computed;
3. the LSTM's cell state, if there is an LSTM.

A layer's input thus lies just before its own last output, so a recurrent layer reads both as one
vector, with no copy.
"""

import numpy as np

from evergym.compiled.jit import inline, kernel, routine
from evergym.compiled.maths import tanh, uniform
from evergym.compiled.simd import Real, bitmask, broadcast, clamp, fma, load, maximum, store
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

PADDING = 16
"""Outputs are computed this many at a time, so a buffer needs this much room past its end."""

MAX_DEVIATIONS = 5
"""A normalised observation is clipped at this many standard deviations."""

LSTM_GATES = 4
"""An LSTM layer's matrix has this many columns for each unit."""

NO_LSTM = -1

_MIN_SPARSE_INPUTS = 128  # with this many inputs, the first layer skips those that are zero
_FULL_MASK = (1 << PADDING) - 1


class Head(Struct):
    """Says how the network's outputs become one entry of the action."""

    choices: int  # the number of logits of a discrete entry; 0 for a continuous one
    low: float  # a continuous entry's lower bound, or a discrete entry's first value
    high: float  # a continuous entry's upper bound


class Layout(Struct):
    """Describes a `Network` to compiled code. Its flags are 0 or 1, and mean what they do there."""

    sizes: list[Long]  # the number of inputs, of units in each hidden layer, then of outputs
    heads: list[Head]
    num_layers: Long  # the hidden layers and the output layer
    num_heads: Long
    num_weights: Long
    num_activations: Long  # the sum of `sizes`
    recurrent: Long
    normalised: Long
    biases: Long
    is_table: Long
    lstm_layer: Long  # the index of the layer that is an LSTM, or NO_LSTM
    relu: Long
    clipped: Long
    samples: Long
    cell_state_offset: Long  # where the LSTM's cell state lies in an agent's memory
    edges: list[float]  # the edges of a table's cells, for one input after another
    num_edges: list[Long]  # for each input


@inline
def _linear(
    weights: list[float],
    x: list[float],
    num_inputs: int,
    y: list[float],
    num_outputs: int,
    has_bias: int,
) -> None:
    """Compute `y = x @ W + b`. `weights` holds W by rows, and then b if there is one."""
    for column in range(0, num_outputs, PADDING):
        # Summing the even and the odd rows apart halves the chain of dependent operations.
        bias = load(weights, num_inputs * num_outputs + column, PADDING)
        zeros = broadcast(0, bias)
        even_sum = bias if has_bias else zeros
        odd_sum = zeros
        for row in range(0, num_inputs - 1, 2):
            even_weights = load(weights, row * num_outputs + column, PADDING)
            even_sum = fma(x[row], even_weights, even_sum)
            odd_weights = load(weights, (row + 1) * num_outputs + column, PADDING)
            odd_sum = fma(x[row + 1], odd_weights, odd_sum)
        if num_inputs & 1:  # an odd count leaves one row over
            last_row = num_inputs - 1
            last_weights = load(weights, last_row * num_outputs + column, PADDING)
            even_sum = fma(x[last_row], last_weights, even_sum)
        store(y, column, even_sum + odd_sum)


@inline
def nonzero_mask(x: list[float], start: int, stop: int) -> int:
    """Return a mask whose bit i is set if `x[start + i]` is not zero.

    It covers PADDING entries, or fewer if `stop` comes first.
    """
    if stop - start >= PADDING:
        return ~bitmask(load(x, start, PADDING) == 0) & _FULL_MASK
    mask = 0
    for index in range(stop - start):
        mask |= int(x[start + index] != 0) << index
    return mask


@inline
def add_multiple(y: list[float], factor: float, row: list[float], size: int) -> None:
    """Compute `y += factor * row`, for `size` entries rounded up to a multiple of PADDING."""
    for start in range(0, size, PADDING):
        store(y, start, fma(factor, load(row, start, PADDING), load(y, start, PADDING)))


@inline
def add_sparse_product(
    weights: list[float], x: list[float], num_inputs: int, y: list[float], num_outputs: int
) -> None:
    """Compute `y += x @ W`, skipping the zeros in x. A one-hot map is mostly zeros."""
    for start in range(0, num_inputs, PADDING):
        for offset in set_bits(nonzero_mask(x, start, num_inputs)):
            row = start + offset
            add_multiple(y, x[row], offset_by(weights, row * num_outputs), num_outputs)


@inline
def _sparse_linear(
    weights: list[float],
    x: list[float],
    num_inputs: int,
    y: list[float],
    num_outputs: int,
    has_bias: int,
) -> None:
    """Compute what `_linear` does, sooner if x is mostly zero."""
    bias = offset_by(weights, num_inputs * num_outputs)
    _linear(bias, x, 0, y, num_outputs, has_bias)  # with no inputs, this sets y to the bias
    add_sparse_product(weights, x, num_inputs, y, num_outputs)


@inline
def _sigmoid(x: Real) -> Real:
    return fma(tanh(x * 0.5), 0.5, 0.5)


@routine
def _lstm_step(gates: list[float], cell_state: list[float], num_units: int) -> None:
    """Update an LSTM's cell state, and write its hidden state over the start of `gates`.

    Args:
        gates: The pre-activations of the input, forget, candidate and output gates, in turn.
        cell_state: The cell state, which is updated in place.
        num_units: The size of each gate, and of the cell state.
    """
    for unit in range(0, num_units, PADDING):
        input_gate = _sigmoid(load(gates, unit, PADDING))
        candidate = tanh(load(gates, 2 * num_units + unit, PADDING))
        forget_gate = _sigmoid(load(gates, num_units + unit, PADDING))
        previous_cell = load(cell_state, unit, PADDING)
        store(cell_state, unit, fma(forget_gate, previous_cell, input_gate * candidate))
    for unit in range(0, num_units, PADDING):
        output_gate = _sigmoid(load(gates, 3 * num_units + unit, PADDING))
        store(gates, unit, output_gate * tanh(load(cell_state, unit, PADDING)))


@inline
def _activate(layout: Layout, values: list[float], num_units: int) -> None:
    """Apply ReLU or tanh to a layer's pre-activations, in place."""
    for unit in range(0, num_units, PADDING):
        pre_activations = load(values, unit, PADDING)
        activations = maximum(pre_activations, 0) if layout.relu else tanh(pre_activations)
        store(values, unit, activations)


@inline
def _write_inputs(
    layout: Layout, parameters: list[float], observation: list[float], inputs: list[float]
) -> None:
    """Copy an observation to the input layer, normalising it if the network does that."""
    num_inputs = layout.sizes[0]
    if layout.normalised:
        mean = offset_by(parameters, layout.num_weights)
        std = offset_by(parameters, layout.num_weights + num_inputs)
        for i in range(num_inputs):
            inputs[i] = clamp((observation[i] - mean[i]) / std[i], -MAX_DEVIATIONS, MAX_DEVIATIONS)
    else:
        copy(inputs, observation, num_inputs)


@inline
def _run_layers(layout: Layout, weights: list[float], memory: list[float]) -> list[float]:
    """Compute each layer from the inputs in `memory`, and return the last layer's outputs."""
    x = memory
    y = offset_by(memory, layout.num_activations)
    for layer in range(layout.num_layers):
        input_size = layout.sizes[layer]
        num_units = layout.sizes[layer + 1]
        is_hidden = layer < layout.num_layers - 1
        is_lstm = layer == layout.lstm_layer
        num_rows = input_size
        if is_lstm or (layout.recurrent and is_hidden):
            num_rows += num_units  # the layer also takes its own last output
        num_columns = LSTM_GATES * num_units if is_lstm else num_units

        if layer == 0 and input_size >= _MIN_SPARSE_INPUTS:
            _sparse_linear(weights, x, num_rows, y, num_columns, layout.biases)
        else:
            _linear(weights, x, num_rows, y, num_columns, layout.biases)
        if is_lstm:
            _lstm_step(y, offset_by(memory, layout.cell_state_offset), num_units)
        elif is_hidden:
            _activate(layout, y, num_units)

        weights = offset_by(weights, (num_rows + layout.biases) * num_columns)
        x = offset_by(x, input_size)
        copy(x, y, num_units)
    return x


@inline
def _table_cell(layout: Layout, observation: list[float]) -> int:
    """Return the index, in C order, of the table's cell that an observation falls in."""
    cell = 0
    edges = layout.edges
    for i in range(layout.sizes[0]):
        cell *= layout.num_edges[i] + 1
        for edge in range(layout.num_edges[i]):
            cell += int(observation[i] >= edges[edge])
        edges = offset_by(edges, layout.num_edges[i])
    return cell


@kernel
def find_cells(layout_address: int, observations: np.ndarray, cells: np.ndarray) -> None:
    """Write to `cells` the table's cell for each row of `observations`."""
    for row in range(len(observations)):
        cells[row] = _table_cell(view(Layout, layout_address), data_pointer(observations[row]))


@inline
def _argmax(logits: list[float], num_choices: int) -> int:
    best = 0
    for choice in range(1, num_choices):
        best = choice if logits[choice] > logits[best] else best
    return best


@routine
def _sample_softmax(logits: list[float], best: int, num_choices: int, stream: list[Bits64]) -> int:
    """Draw a choice from the softmax of the logits, of which `best` is the largest."""
    total = 0.0
    for choice in range(num_choices):
        total += np.exp(np.float64(logits[choice] - logits[best]))
    remaining = uniform(stream, 0) * total
    for choice in range(num_choices):
        remaining -= np.exp(np.float64(logits[choice] - logits[best]))
        if remaining < 0:
            return choice
    return best  # rounding left some of the total over


@inline
def _outputs_to_action(
    layout: Layout, outputs: list[float], action: list[float], stream: list[Bits64], sample: bool
) -> None:
    """Turn the network's outputs into an action: logits into choices, and the rest into bounds."""
    for entry in range(layout.num_heads):
        head = layout.heads[entry]
        if head.choices:
            choice = _argmax(outputs, head.choices)
            if sample:
                choice = _sample_softmax(outputs, choice, head.choices, stream)
            action[entry] = head.low + choice
        else:
            value = outputs[0]
            radius = (head.high - head.low) / 2
            if radius < np.inf and not layout.clipped:
                value = fma(tanh(value), radius, head.low + radius)
            action[entry] = clamp(value, head.low, head.high)
        outputs = offset_by(outputs, max(head.choices, 1))


@inline
def act(
    layout: Layout,
    parameters: list[float],
    observation: list[float],
    memory: list[float],
    action: list[float],
    stream: list[Bits64],
    sample: bool,
) -> None:
    """Compute a policy's action for one observation.

    Args:
        layout: The policy's network.
        parameters: The policy's weights and normaliser, as in `Policy.parameters`.
        observation: The flat observation.
        memory: The agent's `Network.memory_size` floats, which are zero as an episode starts.
        action: Where to write the flat action.
        stream: The random stream that sampling draws from.
        sample: Whether to sample discrete actions, rather than take the likeliest.
    """
    if layout.is_table:
        num_outputs = layout.sizes[1]
        outputs = offset_by(parameters, _table_cell(layout, observation) * num_outputs)
    else:
        _write_inputs(layout, parameters, observation, memory)
        outputs = _run_layers(layout, parameters, memory)
    _outputs_to_action(layout, outputs, action, stream, sample)
