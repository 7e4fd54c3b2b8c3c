"""What maps an observation to an action: a tanh network, with or without memory, or a table."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from evergym.core.compiled.jit import inline, kernel, routine
from evergym.core.compiled.maths import tanh
from evergym.core.compiled.memory import Long, Packed, Struct, copy, elements, tail, view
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
    biases: Long
    is_table: Long
    edges: list[float]  # of a table's cells, input after input
    num_edges: list[Long]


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

    With `edges`, rising numbers for each input, it is a table: they split the observations into
    cells, and the weights are a row of outputs for each cell, in C order.
    """

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        hidden: Sequence[int],
        recurrent: bool = False,
        normalised: bool = False,
        biases: bool = True,
        edges: Sequence[Sequence[float]] | None = None,
    ) -> None:
        self.observation_space, self.action_space = observation_space, action_space
        self.hidden, self.recurrent, self.normalised = tuple(hidden), recurrent, normalised
        self.biases = biases
        self.edges = None if edges is None else tuple(tuple(map(float, own)) for own in edges)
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
        self.num_outputs = sizes[-1]
        self.num_weights = sum((a + biases) * b for a, b in pairwise(sizes))
        self.num_weights += recurrent * sum(size**2 for size in hidden)
        if self.edges is not None:
            if hidden or normalised or len(self.edges) != self.num_inputs:
                raise EvergymError(
                    f"a table has edges for each of its {self.num_inputs} inputs, and no layers"
                )
            if not all(a < b for own in self.edges for a, b in pairwise(own)):
                raise EvergymError("the edges of each input must rise")
            self.num_weights = math.prod(self.grid) * self.num_outputs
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
            biases=biases,
            is_table=self.edges is not None,
            edges=np.array([edge for own in self.edges or () for edge in own], np.float32),
            num_edges=np.array(self.grid, np.int64) - 1,
        )

    @property
    def shape(self) -> tuple[Any, ...]:
        """The constructor's arguments after the spaces."""
        return self.hidden, self.recurrent, self.normalised, self.biases, self.edges

    @property
    def grid(self) -> tuple[int, ...]:
        """A table's number of cells along each input."""
        return tuple(len(own) + 1 for own in self.edges or ())

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, (self.observation_space, self.action_space, *self.shape)

    def cells(self, rows: np.ndarray) -> np.ndarray:
        """The cell of a table that each row of inputs falls in."""
        rows, cells = np.ascontiguousarray(rows, np.float32), np.empty(len(rows), np.int64)
        _find_cells(self.layout.address, rows, cells)
        return cells

    def weight_name(self, index: int, input_names: Sequence[str] | None = None) -> str:
        """What a weight joins, such as "angle_1 → h1.0": unit 0 of the first hidden layer."""
        if self.edges is not None:
            return "cell {} → output {}".format(*divmod(index, self.num_outputs))
        layers = [
            list(input_names or [f"input {i}" for i in range(self.num_inputs)]),
            *([f"h{n}.{i}" for i in range(size)] for n, size in enumerate(self.hidden, 1)),
            [f"output {i}" for i in range(self.num_outputs)],
        ]
        for before, after in pairwise(layers):
            remembers = self.recurrent and after is not layers[-1]
            sources = (
                before + [f"last {unit}" for unit in after] * remembers + ["bias"] * self.biases
            )
            source, target = divmod(index, len(after))
            if source < len(sources):
                break
            index -= len(sources) * len(after)
        return f"{sources[source]} → {after[target]}"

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
    weights: list[float],
    x: list[float],
    inputs: int,
    y: list[float],
    outputs: int,
    biases: int,
    squash: bool,
) -> None:
    for start in range(0, outputs, PADDING):
        # Two sums halve the chain of dependent operations.
        even = load(weights, inputs * outputs + start, PADDING)
        odd = spread(0, even)
        even = even if biases else odd
        for i in range(0, inputs - 1, 2):
            even = fma(x[i], load(weights, i * outputs + start, PADDING), even)
            odd = fma(x[i + 1], load(weights, (i + 1) * outputs + start, PADDING), odd)
        if inputs & 1:
            even = fma(x[inputs - 1], load(weights, (inputs - 1) * outputs + start, PADDING), even)
        store(y, start, tanh(even + odd) if squash else even + odd)


@inline
def _cell(layout: Layout, seen: list[float]) -> int:
    cell, edges = 0, layout.edges
    for i in range(layout.sizes[0]):
        cell *= layout.num_edges[i] + 1
        for edge in range(layout.num_edges[i]):
            cell += seen[i] >= edges[edge]
        edges = tail(edges, layout.num_edges[i])
    return cell


@kernel
def _find_cells(layout: int, rows: np.ndarray, cells: np.ndarray) -> None:
    for row in range(len(rows)):
        cells[row] = _cell(view(Layout, layout), elements(rows[row]))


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
    if layout.is_table:
        _decode(layout, tail(parameters, _cell(layout, seen) * layout.sizes[1]), action)
        return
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
        _layer(weights, x, inputs, fresh, outputs, layout.biases, is_hidden)
        weights, x = tail(weights, (inputs + layout.biases) * outputs), tail(x, size)
        copy(x, fresh, outputs)
    _decode(layout, x, action)
