"""What maps an observation to an action: a network, with or without memory, or a table."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from evergym.compiled.structs import Packed
from evergym.core.actions import cast_actions
from evergym.core.errors import EvergymError
from evergym.core.spaces import is_numeric
from evergym.policies.forward import PADDING, Head, Layout, find_cells

MAX_WEIGHTS, MAX_LAYERS = 4_000_000, 32
SHAPE = "hidden", "recurrent", "normalised", "biases", "edges", "lstm", "relu", "clipped", "samples"
_GATES = "input gate", "forget gate", "candidate", "output gate"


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
    if max(math.prod(space.shape or ()), np.max(columns[0])) > MAX_WEIGHTS:
        raise EvergymError(f"a network has at most {MAX_WEIGHTS:,} outputs")
    heads = np.zeros(math.prod(space.shape or ()), Head.dtype)
    heads["choices"], heads["low"], heads["high"] = (np.ravel(column) for column in columns)
    return heads


class Network:
    """The shape of a policy.

    Its weights are one vector: for each layer a matrix (inputs × outputs, by rows), then biases.
    In a recurrent network, a hidden layer's own last output follows its other inputs.

    With `edges`, rising numbers for each input, it is a table: they split the observations into
    cells, and the weights are a row of outputs for each cell, in C order.

    The hidden layer numbered `lstm` has memory alone. Its matrix takes its own last output too, and
    gives the input, forget, candidate and output gates in turn. Other hidden layers are tanh or
    `relu`. A bounded action goes through tanh, or is `clipped`. A network that `samples` draws each
    discrete action from the softmax of its outputs; otherwise it takes the largest.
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
        lstm: int | None = None,
        relu: bool = False,
        clipped: bool = False,
        samples: bool = False,
    ) -> None:
        self.observation_space, self.action_space = observation_space, action_space
        self.hidden, self.recurrent, self.normalised = tuple(hidden), recurrent, normalised
        self.biases, self.lstm, self.relu = biases, lstm, relu
        self.clipped, self.samples = clipped, samples
        if len(hidden) > MAX_LAYERS or not {recurrent, biases} <= {False, True}:
            raise EvergymError(
                f"a network has at most {MAX_LAYERS} layers; recurrent and biases are true or false"
            )
        if lstm is not None and (recurrent or lstm not in range(len(hidden))):
            raise EvergymError(f"lstm = {lstm} must be the one hidden layer with memory")
        self.edges = None if edges is None else tuple(tuple(map(float, own)) for own in edges)
        if not is_numeric(observation_space):
            raise EvergymError(
                f"a network cannot take {observation_space}: its size is not fixed; register the "
                "environment with a wrapper that turns its observations into numbers"
            )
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
        self.memories = [recurrent or lstm == layer for layer in range(len(hidden))]
        """For each hidden layer, whether it takes its own last output."""
        self.matrices = [
            (a + b * remembers + biases, b * (4 if layer == lstm else 1))
            for layer, ((a, b), remembers) in enumerate(
                zip(pairwise(sizes), [*self.memories, False], strict=True)
            )
        ]
        self.num_weights = sum(map(math.prod, self.matrices))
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
        # The units' values, room for one layer's new ones, then an LSTM's cell.
        cell = sum(sizes) + max(columns for _, columns in self.matrices) + PADDING
        self.memory_size = cell + (0 if lstm is None else hidden[lstm] + PADDING)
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
            lstm=-1 if lstm is None else lstm,
            relu=relu,
            clipped=clipped,
            samples=samples,
            cell=cell,
            is_table=self.edges is not None,
            edges=np.array([edge for own in self.edges or () for edge in own], np.float32),
            num_edges=np.array(self.grid, np.int64) - 1,
        )

    @property
    def shape(self) -> tuple[Any, ...]:
        """The constructor's arguments after the spaces."""
        return tuple(getattr(self, name) for name in SHAPE)

    @property
    def has_memory(self) -> bool:
        return any(self.memories)

    @property
    def grid(self) -> tuple[int, ...]:
        """A table's number of cells along each input."""
        return tuple(len(own) + 1 for own in self.edges or ())

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, (self.observation_space, self.action_space, *self.shape)

    def layers(self, weights: np.ndarray) -> list[np.ndarray]:
        """A view of each layer's weights as a matrix. With `biases`, they are its last row."""
        ends = np.cumsum([math.prod(shape) for shape in self.matrices])
        parts = np.split(weights, ends[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, self.matrices, strict=True)]

    def neutral_weights(self) -> np.ndarray:
        """Zeros, but that an action with only one bound starts within reach of that bound."""
        weights = np.zeros(self.num_weights, np.float32)
        space = self.action_space
        if self.biases and isinstance(space, spaces.Box):
            is_bounded = (space.bounded_below & space.bounded_above).ravel()
            nearest_to_zero = np.clip(0, space.low, space.high).ravel()
            self.layers(weights)[-1][-1] = np.where(is_bounded, 0, nearest_to_zero)
        return weights

    def cells(self, rows: np.ndarray) -> np.ndarray:
        """The cell of a table that each row of inputs falls in."""
        rows, cells = np.ascontiguousarray(rows, np.float32), np.empty(len(rows), np.int64)
        find_cells(self.layout.address, rows, cells)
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
        layer = 0
        while index >= (size := math.prod(self.matrices[layer])):
            layer, index = layer + 1, index - size
        (source, column), after = divmod(index, self.matrices[layer][1]), layers[layer + 1]
        own = [f"last {unit}" for unit in after] if [*self.memories, False][layer] else []
        gate = f" ({_GATES[column // len(after)]})" if layer == self.lstm else ""
        return f"{[*layers[layer], *own, 'bias'][source]} → {after[column % len(after)]}{gate}"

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
        return cast_actions(space, rows.copy()).reshape(len(rows), *space.shape or ())
