"""A `Network` in torch, as a function of its weights, so that each lane may have its own."""

import math
from collections.abc import Sequence

import torch
from gymnasium.spaces import Box
from torch import Tensor

from evergym.policies.network import Network


def critic_network(actor: Network, hidden: Sequence[int], lstm: int | None) -> Network:
    value = Box(-math.inf, math.inf, (1,))
    return Network(actor.observation_space, value, hidden, lstm=lstm, relu=actor.relu)


def first_weights(network: Network, last_gain: float) -> Tensor:
    """Orthogonal matrices and zero biases, as Stable-Baselines3 begins."""
    parts = []
    for layer, (rows, columns) in enumerate(network.matrices):
        gain = last_gain if layer == len(network.hidden) else 1 if layer == network.lstm else 2**0.5
        matrix = torch.nn.init.orthogonal_(torch.empty(rows - 1, columns), gain)
        parts += [matrix.flatten(), torch.zeros(columns)]
    return torch.cat(parts)


def memory_size(network: Network) -> int:
    """An LSTM's output and its cell."""
    return 0 if network.lstm is None else 2 * network.hidden[network.lstm]


def _lstm(gates: Tensor, recurrent: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    (output, cell), outputs, cells = memory.chunk(2, -1), [], []
    for own in gates.unflatten(-2, (memory.shape[-2], -1)).unbind(-2):
        enter, keep, candidate, show = (own + output @ recurrent).chunk(4, -1)
        cell = keep.sigmoid() * cell + enter.sigmoid() * _tanh(candidate)
        output = show.sigmoid() * _tanh(cell)
        outputs.append(output)
        cells.append(cell)
    return torch.stack(outputs, -2).flatten(-3, -2), torch.stack(cells, -2).flatten(-3, -2)


def _tanh(x: Tensor) -> Tensor:
    return (2 * x).sigmoid() * 2 - 1  # on a CPU, several times quicker than torch's own


def forward(
    network: Network, weights: Tensor, x: Tensor, memory: Tensor | None = None
) -> tuple[Tensor, tuple[Tensor, ...]]:
    """The last layer's outputs and, with an LSTM, its output and cell after each step.

    `x` is by [..., step, input], and `weights` by [..., weight]. The steps are cut into stretches
    of one length, and `memory` is by [..., stretch, entry]: what each of them begins with.
    """
    sizes = [size for rows, columns in network.matrices for size in ((rows - 1) * columns, columns)]
    parts, remembered = weights.split(sizes, -1), tuple[Tensor, ...]()
    for layer, (rows, columns) in enumerate(network.matrices):
        matrix, bias = parts[2 * layer].unflatten(-1, (rows - 1, columns)), parts[2 * layer + 1]
        if layer == network.lstm:
            assert memory is not None
            matrix, recurrent = matrix.split([x.shape[-1], columns // 4], -2)
            remembered = _lstm(x @ matrix + bias.unsqueeze(-2), recurrent, memory)
            x = remembered[0]
        else:
            x = x @ matrix + bias.unsqueeze(-2)
            if layer < len(network.hidden):
                x = x.relu() if network.relu else _tanh(x)
    return x, remembered
