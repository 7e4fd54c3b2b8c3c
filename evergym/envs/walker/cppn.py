"""Terrain from a small growing network that maps x to a height (Wang et al. 2020)."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

MAX_NODES = 32
_LARGEST = 100  # of a weight, and of a node's value, which squares could otherwise overflow
_ACTIVATIONS: dict[str, Any] = {
    "identity": np.positive,
    "sin": np.sin,
    "sigmoid": lambda x: (1 + np.tanh(x / 2)) / 2,
    "square": np.square,
    "tanh": np.tanh,
}
_JITTER, _JITTER_CHANCE, _ADD_CHANCE, _DELETE_CHANCE = 0.1, 0.75, 0.1, 0.075
_NEW_INPUT = 3  # the deviation of a new node's weight and bias, so that it bends within the course

_Weight = Annotated[float, Field(ge=-_LARGEST, le=_LARGEST)]
Node = tuple[
    Literal["identity", "sin", "sigmoid", "square", "tanh"], int, _Weight, _Weight, _Weight
]
"""Its activation; its source, which is 0 for x or n for the n-th node; the source's weight; its
bias; and its weight in the sum that is the height.
"""


def check(nodes: tuple[Node, ...]) -> tuple[Node, ...]:
    for number, (_, source, *_) in enumerate(nodes, 1):
        if not 0 <= source < number:
            raise ValueError(f"node {number} must read 0, which is x, or an earlier node")
    return nodes


def heights(nodes: tuple[Node, ...], x: np.ndarray) -> np.ndarray:
    values, total = [x], np.zeros(len(x))
    for activation, source, weight, bias, share in nodes:
        own = _ACTIVATIONS[activation](weight * values[source] + bias)
        values.append(own.clip(-_LARGEST, _LARGEST))
        total += share * values[-1]
    return total


def mutated(nodes: tuple[Node, ...], rng: np.random.Generator) -> list[list[Any]]:
    rows: list[list[Any]] = [list(node) for node in nodes]
    for row in rows:
        moved = row[2:] + rng.normal(0, _JITTER, 3) * (rng.random(3) < _JITTER_CHANCE)
        row[2:] = moved.clip(-_LARGEST, _LARGEST).round(4).tolist()
    if rng.random() < _DELETE_CHANCE and len(rows) > 1:
        gone = int(rng.integers(len(rows))) + 1
        source = rows.pop(gone - 1)[1]
        for row in rows:  # those that read it read its source
            row[1] = source if row[1] == gone else row[1] - (row[1] > gone)
    if not rows or (rng.random() < _ADD_CHANCE and len(rows) < MAX_NODES):
        weights = rng.normal(0, [_NEW_INPUT, _NEW_INPUT, _JITTER]).round(4).tolist()
        rows.append([str(rng.choice([*_ACTIVATIONS])), int(rng.integers(len(rows) + 1)), *weights])
    return rows
