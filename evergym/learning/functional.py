"""A `Network` in torch as a function of its weights, so that each lane may have different ones.

The weights are one flat vector. It holds, for each layer, a matrix indexed by [input, output] and
then a bias. `Network.matrices` counts the bias as the matrix's last row.
"""

import math
from collections.abc import Sequence

import torch
from gymnasium.spaces import Box
from torch import Tensor

from evergym.policies.network import Network

_LSTM_GATES = 4


def critic_network(actor: Network, hidden: Sequence[int], lstm: int | None) -> Network:
    """Return the architecture of a value function with the actor's inputs and activation.

    Args:
        actor: The architecture of the policy.
        hidden: The number of units in each hidden layer.
        lstm: The index of the hidden layer that is an LSTM, or None.
    """
    value_space = Box(-math.inf, math.inf, (1,))
    return Network(actor.observation_space, value_space, hidden, lstm=lstm, relu=actor.relu)


def orthogonal_weights(network: Network, output_gain: float) -> Tensor:
    """Draw first weights as Stable-Baselines3 does: orthogonal matrices, and zero biases."""
    parts = []
    for layer, (rows, columns) in enumerate(network.matrices):
        if layer == len(network.hidden):
            gain = output_gain
        elif layer == network.lstm:
            gain = 1
        else:
            gain = math.sqrt(2)
        matrix = torch.nn.init.orthogonal_(torch.empty(rows - 1, columns), gain)
        parts += [matrix.flatten(), torch.zeros(columns)]
    return torch.cat(parts)


def memory_size(network: Network) -> int:
    """Return the number of entries in the LSTM's hidden state and cell together, or 0."""
    return 0 if network.lstm is None else 2 * network.hidden[network.lstm]


def forward(
    network: Network, weights: Tensor, x: Tensor, memory: Tensor | None = None
) -> tuple[Tensor, tuple[Tensor, ...]]:
    """Run a network over a sequence of inputs.

    Args:
        network: The architecture.
        weights: The flat weights, indexed by [..., weight].
        x: The inputs, indexed by [..., step, input].
        memory: The LSTM's hidden state and cell, indexed by [..., segment, entry]. The steps are
            cut into that many segments of one length, and each begins from its memory.

    Returns:
        The last layer's outputs, and the LSTM's hidden state and cell after each step. Without an
        LSTM, the second is an empty tuple.
    """
    sizes = []
    for rows, columns in network.matrices:
        sizes += [(rows - 1) * columns, columns]
    parts = weights.split(sizes, -1)
    lstm_states: tuple[Tensor, ...] = ()
    for layer, (rows, columns) in enumerate(network.matrices):
        matrix = parts[2 * layer].unflatten(-1, (rows - 1, columns))
        bias = parts[2 * layer + 1]
        if layer == network.lstm:
            assert memory is not None
            input_matrix, recurrent_matrix = matrix.split([x.shape[-1], columns // _LSTM_GATES], -2)
            x, cells = _run_lstm(x @ input_matrix + bias.unsqueeze(-2), recurrent_matrix, memory)
            lstm_states = (x, cells)
        else:
            x = x @ matrix + bias.unsqueeze(-2)
            if layer < len(network.hidden):
                x = x.relu() if network.relu else _tanh(x)
    return x, lstm_states


def _run_lstm(
    gate_inputs: Tensor, recurrent_matrix: Tensor, memory: Tensor
) -> tuple[Tensor, Tensor]:
    """Run all segments side by side. Return the hidden state and the cell after each step."""
    hidden, cell = memory.chunk(2, -1)
    num_segments = memory.shape[-2]
    hiddens = []
    cells = []
    for step_inputs in gate_inputs.unflatten(-2, (num_segments, -1)).unbind(-2):
        gates = step_inputs + hidden @ recurrent_matrix
        input_gate, forget_gate, candidate, output_gate = gates.chunk(_LSTM_GATES, -1)
        cell = forget_gate.sigmoid() * cell + input_gate.sigmoid() * _tanh(candidate)
        hidden = output_gate.sigmoid() * _tanh(cell)
        hiddens.append(hidden)
        cells.append(cell)
    return torch.stack(hiddens, -2).flatten(-3, -2), torch.stack(cells, -2).flatten(-3, -2)


def _tanh(x: Tensor) -> Tensor:
    return (2 * x).sigmoid() * 2 - 1  # on a CPU, several times quicker than torch.tanh
