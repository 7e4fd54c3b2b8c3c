"""A tanh network, feed-forward or recurrent, that maps an observation to an action."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from evergym.core.compiled.jit import inline, routine
from evergym.core.compiled.maths import tanh
from evergym.core.compiled.memory import Long, Packed, Struct, copy, tail
from evergym.core.compiled.simd import clamp, fma, load, spread, store
from evergym.core.errors import EvergymError

MAX_WEIGHTS = 4_000_000
PADDING = 16  # outputs are computed this many at a time, so reads and writes run past the end
_MAX_DEVIATIONS = 5  # where a normalised observation is clipped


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


def _heads(space: Space[Any]) -> np.ndarray:
    columns: tuple[Any, Any, Any]
    if isinstance(space, spaces.Box):
        columns = 0, space.low, space.high
    elif isinstance(space, spaces.Discrete):
        columns = space.n, space.start, 0
    elif isinstance(space, spaces.MultiDiscrete):
        columns = space.nvec, space.start, 0
    elif isinstance(space, spaces.MultiBinary):
        columns = 2, 0, 0
    else:
        raise EvergymError(f"a network cannot act in a {type(space).__name__} space")
    heads = np.zeros(math.prod(space.shape or ()), Head.dtype)
    heads["choices"], heads["low"], heads["high"] = (np.ravel(column) for column in columns)
    return heads


class Network:
    """The shape of a policy.

    Its weights are one vector: for each layer a matrix (inputs × outputs, by rows), then biases.
    In a recurrent network, a hidden layer's own last output follows its other inputs.
    """

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        hidden: Sequence[int],
        recurrent: bool = False,
        normalised: bool = False,
    ) -> None:
        self.observation_space, self.action_space = observation_space, action_space
        self.hidden, self.recurrent, self.normalised = tuple(hidden), recurrent, normalised
        if not observation_space.is_np_flattenable:
            raise EvergymError(f"a network cannot take {observation_space}: its size is not fixed")
        if not all(isinstance(size, int) and size > 0 for size in hidden) or (
            recurrent and not hidden
        ):
            raise EvergymError(
                f"hidden = {self.hidden}: layers need units, and memory needs a layer"
            )
        heads = _heads(action_space)
        self.num_inputs, self.num_actions = spaces.flatdim(observation_space), len(heads)
        sizes = [self.num_inputs, *hidden, int(np.maximum(heads["choices"], 1).sum())]
        self.num_weights = sum((a + 1) * b for a, b in pairwise(sizes))
        self.num_weights += recurrent * sum(size**2 for size in hidden)
        if self.num_weights > MAX_WEIGHTS:
            raise EvergymError(
                f"the network has {self.num_weights:,} weights; the limit is {MAX_WEIGHTS:,}"
            )
        # The units' values, then room for one layer's new ones.
        self.memory_size = sum(sizes) + max(sizes[1:]) + PADDING
        self.layout = Packed(
            Layout,
            sizes=np.array(sizes, np.int64),
            heads=heads,
            num_layers=len(sizes) - 1,
            num_heads=len(heads),
            num_weights=self.num_weights,
            num_units=sum(sizes),
            recurrent=recurrent,
            normalised=normalised,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, (
            self.observation_space,
            self.action_space,
            self.hidden,
            self.recurrent,
            self.normalised,
        )

    def check_fits(self, observation_space: Space[Any], action_space: Space[Any]) -> None:
        for what, own, other in [
            ("observations", self.observation_space, observation_space),
            ("actions", self.action_space, action_space),
        ]:
            if (own.shape, spaces.flatdim(own)) != (other.shape, spaces.flatdim(other)):
                sizes = (
                    f"{spaces.flatdim(own)} numbers, and the environment's {spaces.flatdim(other)}"
                )
                raise EvergymError(f"the policy's {what} have {sizes}")

    def actions(self, rows: np.ndarray) -> np.ndarray:
        """Rows that `act` wrote, as a batch of the action space's values."""
        space = self.action_space
        if not np.issubdtype(space.dtype, np.floating):
            rows = np.rint(rows)
        return rows.astype(space.dtype).reshape(len(rows), *space.shape or ())


@inline
def _layer(
    weights: list[float], x: list[float], inputs: int, y: list[float], outputs: int, squash: bool
) -> None:
    for start in range(0, outputs, PADDING):
        # Two sums halve the chain of dependent operations.
        even = load(weights, inputs * outputs + start, PADDING)
        odd = spread(0, even)
        for i in range(0, inputs - 1, 2):
            even = fma(x[i], load(weights, i * outputs + start, PADDING), even)
            odd = fma(x[i + 1], load(weights, (i + 1) * outputs + start, PADDING), odd)
        if inputs & 1:
            even = fma(x[inputs - 1], load(weights, (inputs - 1) * outputs + start, PADDING), even)
        store(y, start, tanh(even + odd) if squash else even + odd)


@inline
def _decode(layout: Layout, outputs: list[float], action: list[float]) -> None:
    for index in range(layout.num_heads):
        head = layout.heads[index]
        if head.choices:
            best = 0
            for choice in range(1, head.choices):
                best = choice if outputs[choice] > outputs[best] else best
            action[index] = head.low + best
        else:
            half, value = (head.high - head.low) / 2, outputs[0]
            if half < np.inf:
                value = fma(tanh(value), half, head.low + half)
            action[index] = clamp(value, head.low, head.high)
        outputs = tail(outputs, max(head.choices, 1))


@routine
def act(
    layout: Layout,
    parameters: list[float],
    seen: list[float],
    memory: list[float],
    action: list[float],
) -> None:
    """`parameters` are a policy's, and `memory` is zero at the start of an episode."""
    inputs = layout.sizes[0]
    if layout.normalised:
        mean, deviation = (
            tail(parameters, layout.num_weights),
            tail(parameters, layout.num_weights + inputs),
        )
        for i in range(inputs):
            memory[i] = clamp((seen[i] - mean[i]) / deviation[i], -_MAX_DEVIATIONS, _MAX_DEVIATIONS)
    else:
        copy(memory, seen, inputs)
    weights, x, fresh = parameters, memory, tail(memory, layout.num_units)
    for layer in range(layout.num_layers):
        size, outputs, is_hidden = (
            layout.sizes[layer],
            layout.sizes[layer + 1],
            layer < layout.num_layers - 1,
        )
        inputs = size + outputs if layout.recurrent and is_hidden else size
        _layer(weights, x, inputs, fresh, outputs, is_hidden)
        weights, x = tail(weights, (inputs + 1) * outputs), tail(x, size)
        copy(x, fresh, outputs)
    _decode(layout, x, action)
