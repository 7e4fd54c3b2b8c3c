"""The architecture of a policy: a neural network, with or without memory, or a look-up table."""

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
from evergym.policies.forward import LSTM_GATES, NO_LSTM, PADDING, Head, Layout, find_cells

MAX_WEIGHTS = 4_000_000
MAX_LAYERS = 32

ARCHITECTURE = (
    "hidden",
    "recurrent",
    "normalised",
    "biases",
    "edges",
    "lstm",
    "relu",
    "clipped",
    "samples",
)
"""The names of `Network`'s arguments after the spaces, in order. They are keys of a policy file."""

_GATE_NAMES = "input gate", "forget gate", "candidate", "output gate"


class Network:
    """Describes the architecture of a policy. A `Policy` adds the weights.

    The weights are one flat vector. For each layer in turn, it holds a matrix of inputs × outputs,
    by rows, and then the biases. A layer with memory has rows for its own last output, after those
    for its other inputs. An LSTM's columns are its input, forget, candidate and output gates.

    A table's weights are a row of outputs for each cell, with the cells in C order.

    Args:
        observation_space: The space of one observation. Discrete entries become one-hot inputs.
        action_space: A Box, Discrete, MultiDiscrete or MultiBinary space.
        hidden: The number of units in each hidden layer. With none, the policy is linear.
        recurrent: Whether every hidden layer also takes its own last output, as in an Elman RNN.
        normalised: Whether observations are standardised and clipped, by the policy's normaliser.
        biases: Whether the layers have biases.
        edges: For a look-up table, a rising sequence of numbers for each input. They split the
            observations into cells. A table has no hidden layers.
        lstm: The index of the hidden layer that is an LSTM, if any. No other layer has memory.
        relu: Whether the hidden layers, other than an LSTM, use ReLU in place of tanh.
        clipped: Whether a bounded action is clipped to its bounds, rather than squashed by tanh.
        samples: Whether each discrete action is drawn from the softmax of its outputs. If not,
            the largest output is taken.

    Attributes:
        num_inputs: The length of a flat observation.
        num_outputs: The size of the last layer, which has a logit for each discrete choice.
        num_actions: The length of a flat action.
        num_weights: The length of the vector of weights.
        memories: For each hidden layer, whether it takes its own last output.
        matrices: For each layer, the rows and columns of its weights, counting biases as a row.
        memory_size: The number of floats that the forward pass needs for each agent.
        layout: This network, as the compiled forward pass reads it.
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
        self.observation_space = observation_space
        self.action_space = action_space
        self.hidden = tuple(hidden)
        self.recurrent = recurrent
        self.normalised = normalised
        self.biases = biases
        self.edges = None if edges is None else _as_float_tuples(edges)
        self.lstm = lstm
        self.relu = relu
        self.clipped = clipped
        self.samples = samples
        self._check_layers()

        self.num_inputs = _count_inputs(observation_space)
        heads = _action_heads(action_space)
        self.num_actions = len(heads)
        self.num_outputs = int(np.maximum(heads["choices"], 1).sum())
        self._check_table()

        self.memories = [recurrent or lstm == layer for layer in range(len(hidden))]
        self.matrices = [self._matrix_shape(layer) for layer in range(len(hidden) + 1)]
        self.num_weights = self._count_weights()
        self.memory_size = self._cell_state_offset()
        if lstm is not None:
            self.memory_size += hidden[lstm] + PADDING
        self.layout = self._pack_layout(heads)

    def _check_layers(self) -> None:
        flags_are_boolean = {self.recurrent, self.biases} <= {False, True}
        if len(self.hidden) > MAX_LAYERS or not flags_are_boolean:
            raise EvergymError(
                f"a network has at most {MAX_LAYERS} layers; recurrent and biases are true or false"
            )
        if self.lstm is not None and (self.recurrent or self.lstm not in range(len(self.hidden))):
            raise EvergymError(f"lstm = {self.lstm} must be the one hidden layer with memory")
        layers_have_units = all(isinstance(size, int) and size > 0 for size in self.hidden)
        if not layers_have_units or (self.recurrent and not self.hidden):
            raise EvergymError(
                f"hidden = {self.hidden}: layers need units, and memory needs a layer"
            )

    def _check_table(self) -> None:
        if self.edges is None:
            return
        if self.hidden or self.normalised or len(self.edges) != self.num_inputs:
            raise EvergymError(
                f"a table has edges for each of its {self.num_inputs} inputs, and no layers"
            )
        for input_edges in self.edges:
            if not all(lower < upper for lower, upper in pairwise(input_edges)):
                raise EvergymError("the edges of each input must rise")

    @property
    def _sizes(self) -> list[int]:
        """The number of inputs, of units in each hidden layer, then of outputs."""
        return [self.num_inputs, *self.hidden, self.num_outputs]

    def _is_recurrent(self, layer: int) -> bool:
        """Return whether a layer takes its own last output. The output layer never does."""
        return layer < len(self.hidden) and self.memories[layer]

    def _matrix_shape(self, layer: int) -> tuple[int, int]:
        num_rows = self._sizes[layer]
        num_units = self._sizes[layer + 1]
        if self._is_recurrent(layer):
            num_rows += num_units
        if self.biases:
            num_rows += 1
        num_columns = LSTM_GATES * num_units if layer == self.lstm else num_units
        return num_rows, num_columns

    def _count_weights(self) -> int:
        """Return the number of weights, or raise `EvergymError` if there are too many."""
        if self.edges is None:
            count = sum(rows * columns for rows, columns in self.matrices)
        else:
            count = math.prod(self.grid) * self.num_outputs
        if count > MAX_WEIGHTS:
            raise EvergymError(f"the network has {count:,} weights; the limit is {MAX_WEIGHTS:,}")
        return count

    def _cell_state_offset(self) -> int:
        """Return where an LSTM's cell state starts in memory, which `forward.py` describes."""
        most_pre_activations = max(columns for _, columns in self.matrices)
        return sum(self._sizes) + most_pre_activations + PADDING

    def _pack_layout(self, heads: np.ndarray) -> Packed:
        all_edges = [edge for input_edges in self.edges or () for edge in input_edges]
        return Packed(
            Layout,
            sizes=np.array(self._sizes, np.int64),
            heads=heads,
            num_layers=len(self.matrices),
            num_heads=len(heads),
            num_weights=self.num_weights,
            num_activations=sum(self._sizes),
            recurrent=self.recurrent,
            normalised=self.normalised,
            biases=self.biases,
            lstm_layer=NO_LSTM if self.lstm is None else self.lstm,
            relu=self.relu,
            clipped=self.clipped,
            samples=self.samples,
            cell_state_offset=self._cell_state_offset(),
            is_table=self.edges is not None,
            edges=np.array(all_edges, np.float32),
            num_edges=np.array(self.grid, np.int64) - 1,
        )

    @property
    def shape(self) -> tuple[Any, ...]:
        """The constructor's arguments after the spaces, in order."""
        return tuple(getattr(self, name) for name in ARCHITECTURE)

    @property
    def has_memory(self) -> bool:
        """Whether an action depends on the episode's earlier observations too."""
        return any(self.memories)

    @property
    def grid(self) -> tuple[int, ...]:
        """A table's number of cells along each input. It is empty for any other network."""
        return tuple(len(input_edges) + 1 for input_edges in self.edges or ())

    def __reduce__(self) -> tuple[Any, ...]:
        # `layout` holds addresses, so a copy is built anew.
        return Network, (self.observation_space, self.action_space, *self.shape)

    def layers(self, weights: np.ndarray) -> list[np.ndarray]:
        """Return a view of each layer's weights as a matrix. Any biases are its last row."""
        ends = np.cumsum([math.prod(shape) for shape in self.matrices])
        parts = np.split(weights, ends[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, self.matrices, strict=True)]

    def neutral_weights(self) -> np.ndarray:
        """Return the weights for a search to start from, which are nearly all zero.

        The exception is the bias of an action that has only one bound. It starts at the allowed
        value nearest to zero, since otherwise every small change might be clipped away.
        """
        weights = np.zeros(self.num_weights, np.float32)
        space = self.action_space
        has_biases = self.biases and self.edges is None
        if has_biases and isinstance(space, spaces.Box):
            is_bounded = (space.bounded_below & space.bounded_above).ravel()
            nearest_to_zero = np.clip(0, space.low, space.high).ravel()
            output_layer = self.layers(weights)[-1]
            output_layer[-1] = np.where(is_bounded, 0, nearest_to_zero)
        return weights

    def cells(self, rows: np.ndarray) -> np.ndarray:
        """Return the cell of a table that each of some flat observations falls in.

        Args:
            rows: A flat observation in each row.
        """
        observations = np.ascontiguousarray(rows, np.float32)
        cells = np.empty(len(rows), np.int64)
        find_cells(self.layout.address, observations, cells)
        return cells

    def weight_name(self, index: int, input_names: Sequence[str] | None = None) -> str:
        """Return what a weight joins, such as "angle_1 → h1.0": unit 0 of the first hidden layer.

        Args:
            index: The weight's position in the flat vector.
            input_names: A name for each input. By default, they are numbered.
        """
        if self.edges is not None:
            cell, output = divmod(index, self.num_outputs)
            return f"cell {cell} → output {output}"
        layer, row, column = self._locate_weight(index)
        unit_names = self._unit_names(input_names)
        targets = unit_names[layer + 1]
        sources = list(unit_names[layer])
        if self._is_recurrent(layer):
            sources += [f"last {unit}" for unit in targets]
        sources.append("bias")
        gate, unit = divmod(column, len(targets))
        name = f"{sources[row]} → {targets[unit]}"
        if layer == self.lstm:
            name += f" ({_GATE_NAMES[gate]})"
        return name

    def _locate_weight(self, index: int) -> tuple[int, int, int]:
        """Return the layer, the row and the column of a position in the flat vector."""
        layer = 0
        while index >= math.prod(self.matrices[layer]):
            index -= math.prod(self.matrices[layer])
            layer += 1
        _, num_columns = self.matrices[layer]
        row, column = divmod(index, num_columns)
        return layer, row, column

    def _unit_names(self, input_names: Sequence[str] | None) -> list[Sequence[str]]:
        """Return the names of the inputs, of each hidden layer's units, then of the outputs."""
        names = [input_names or [f"input {i}" for i in range(self.num_inputs)]]
        for number, size in enumerate(self.hidden, start=1):
            names.append([f"h{number}.{i}" for i in range(size)])
        names.append([f"output {i}" for i in range(self.num_outputs)])
        return names

    def check_fits(self, observation_space: Space[Any], action_space: Space[Any]) -> None:
        """Raise `EvergymError` unless an environment's spaces have the sizes of this network's."""
        _check_same_size("observations", self.observation_space, observation_space)
        _check_same_size("actions", self.action_space, action_space)

    def actions(self, rows: np.ndarray) -> np.ndarray:
        """Return a copy of flat actions, in the shape and the dtype of the action space.

        Args:
            rows: An action in each row, as the compiled forward pass writes it.
        """
        space = self.action_space
        return cast_actions(space, rows.copy()).reshape(len(rows), *(space.shape or ()))


def _as_float_tuples(edges: Sequence[Sequence[float]]) -> tuple[tuple[float, ...], ...]:
    return tuple(tuple(map(float, input_edges)) for input_edges in edges)


def _count_inputs(observation_space: Space[Any]) -> int:
    """Return the length of a flat observation, or raise `EvergymError` if it has none."""
    if not is_numeric(observation_space):
        raise EvergymError(
            f"a network cannot take {observation_space}: its size is not fixed; register the "
            "environment with a wrapper that turns its observations into numbers"
        )
    return spaces.flatdim(observation_space)


def _action_heads(space: Space[Any]) -> np.ndarray:
    """Return a `Head` for each entry of an action."""
    fields: dict[str, Any]
    if isinstance(space, spaces.Box):
        fields = {"choices": 0, "low": space.low, "high": space.high}
    elif isinstance(space, spaces.Discrete):
        fields = {"choices": space.n, "low": space.start}
    elif isinstance(space, spaces.MultiDiscrete):
        fields = {"choices": space.nvec, "low": space.start}
    elif isinstance(space, spaces.MultiBinary):
        fields = {"choices": 2}
    else:
        raise EvergymError(f"a network cannot act in a {type(space).__name__} space")
    num_entries = math.prod(space.shape or ())
    if max(num_entries, np.max(fields["choices"])) > MAX_WEIGHTS:
        raise EvergymError(f"a network has at most {MAX_WEIGHTS:,} outputs")
    heads = np.zeros(num_entries, Head.dtype)
    for name, values in fields.items():
        heads[name] = np.ravel(values)
    return heads


def _check_same_size(what: str, policy_space: Space[Any], env_space: Space[Any]) -> None:
    policy_size = spaces.flatdim(policy_space)
    env_size = spaces.flatdim(env_space)
    if policy_space.shape != env_space.shape or policy_size != env_size:
        raise EvergymError(
            f"the policy's {what} have {policy_size} numbers, and the environment's {env_size}"
        )
