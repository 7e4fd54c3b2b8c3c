"""The multi-layer perceptron that the bonuses and the meta-learner's model are made of."""

from itertools import pairwise

from torch import nn

from evergym.learning.sparse import SparseInputLinear


def mlp(*sizes: int, sparse: bool = False) -> nn.Sequential:
    """Build linear layers with ReLU between them.

    Args:
        *sizes: The number of inputs, then the number of units in each layer.
        sparse: Whether the first layer skips inputs that are zero, which suits observations.
    """
    first_layer = SparseInputLinear if sparse else nn.Linear
    layers: list[nn.Module] = [first_layer(sizes[0], sizes[1])]
    for num_inputs, num_outputs in pairwise(sizes[1:]):
        layers += [nn.ReLU(), nn.Linear(num_inputs, num_outputs)]
    return nn.Sequential(*layers)
