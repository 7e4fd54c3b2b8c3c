"""Terrain from a compositional pattern-producing network (CPPN), as in Enhanced POET.

The network maps x to a height, and grows as it mutates (Wang et al. 2020).
"""

from typing import Annotated, Any, Literal, cast

import numpy as np
from pydantic import Field

MAX_NODES = 32
_MAX_MAGNITUDE = 100  # of a weight, and of a node's value, which squares could otherwise overflow
_ACTIVATIONS: dict[str, Any] = {
    "identity": np.positive,
    "sin": np.sin,
    "sigmoid": lambda x: (1 + np.tanh(x / 2)) / 2,
    "square": np.square,
    "tanh": np.tanh,
}

_PERTURB_PROBABILITY = 0.75  # for each weight
_ADD_PROBABILITY = 0.1
_DELETE_PROBABILITY = 0.075
_PERTURB_STD = 0.1
_NEW_INPUT_STD = 3  # of a new node's input weight and bias, so that it bends within the course
_DECIMALS = 4

_Activation = Literal["identity", "sin", "sigmoid", "square", "tanh"]
_Weight = Annotated[float, Field(ge=-_MAX_MAGNITUDE, le=_MAX_MAGNITUDE)]
Node = tuple[_Activation, int, _Weight, _Weight, _Weight]
"""A node is (activation, source, input weight, bias, output weight).

Its source is 0 for x, or n for the n-th node. The height is the sum of all nodes' values, each
multiplied by its output weight.
"""


def check_sources(nodes: tuple[Node, ...]) -> tuple[Node, ...]:
    """Return the nodes, or raise a ValueError if the network is not feed-forward."""
    for number, (_, source, *_) in enumerate(nodes, 1):
        if not 0 <= source < number:
            raise ValueError(f"node {number} must read 0, which is x, or an earlier node")
    return nodes


def evaluate(nodes: tuple[Node, ...], x: np.ndarray) -> np.ndarray:
    """Return the network's output, a height in metres, at each x."""
    values = [x]
    heights = np.zeros(len(x))
    for activation, source, input_weight, bias, output_weight in nodes:
        value = _ACTIVATIONS[activation](input_weight * values[source] + bias)
        value = value.clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE)
        values.append(value)
        heights += output_weight * value
    return heights


def mutate(nodes: tuple[Node, ...], rng: np.random.Generator) -> list[Node]:
    """Return a network with perturbed weights, which may also have lost or gained a node."""
    mutated = [_perturb_weights(node, rng) for node in nodes]
    if rng.random() < _DELETE_PROBABILITY and len(mutated) > 1:
        mutated = _without_node(mutated, number=int(rng.integers(len(mutated))) + 1)
    if not mutated or (rng.random() < _ADD_PROBABILITY and len(mutated) < MAX_NODES):
        mutated.append(_random_node(len(mutated), rng))
    return mutated


def _perturb_weights(node: Node, rng: np.random.Generator) -> Node:
    activation, source, *weights = node
    noise = rng.normal(0, _PERTURB_STD, len(weights))
    is_perturbed = rng.random(len(weights)) < _PERTURB_PROBABILITY
    perturbed = (np.array(weights) + noise * is_perturbed).clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE)
    input_weight, bias, output_weight = perturbed.round(_DECIMALS).tolist()
    return activation, source, input_weight, bias, output_weight


def _without_node(nodes: list[Node], number: int) -> list[Node]:
    """Delete a node, counted from 1. The nodes that read it now read its source."""
    _, deleted_source, *_ = nodes[number - 1]
    remaining = []
    for activation, source, input_weight, bias, output_weight in (
        nodes[: number - 1] + nodes[number:]
    ):
        if source == number:
            source = deleted_source
        elif source > number:
            source -= 1
        remaining.append((activation, source, input_weight, bias, output_weight))
    return remaining


def _random_node(num_earlier_nodes: int, rng: np.random.Generator) -> Node:
    weights = rng.normal(0, [_NEW_INPUT_STD, _NEW_INPUT_STD, _PERTURB_STD])
    input_weight, bias, output_weight = weights.round(_DECIMALS).tolist()
    activation = cast(_Activation, str(rng.choice(list(_ACTIVATIONS))))
    source = int(rng.integers(num_earlier_nodes + 1))
    return activation, source, input_weight, bias, output_weight
