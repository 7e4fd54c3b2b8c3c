"""A policy: a network with weights. It runs without torch, and loads without running any code."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from evergym.compiled.jit import kernel
from evergym.compiled.structs import data_pointer, view
from evergym.core.errors import EvergymError
from evergym.core.seeding import unseeded_streams
from evergym.core.spaces import flatten_observations
from evergym.policies.action_scale import ActionScale
from evergym.policies.forward import PADDING, Layout, act
from evergym.policies.network import ARCHITECTURE, Network
from evergym.storage.arrays import pack, unpack
from evergym.storage.files import write_atomically
from evergym.storage.spaces import space_from_json, space_to_json

# What building a policy can raise, if its file holds the wrong things.
_MALFORMED_FILE_ERRORS = (
    KeyError,
    TypeError,
    ValueError,
    AssertionError,
    AttributeError,
    OverflowError,
)


@kernel
def act_on_rows(
    layout_address: int,
    parameters: np.ndarray,
    running: np.ndarray | None,
    observations: np.ndarray,
    memory: np.ndarray,
    actions: np.ndarray,
    stream: np.ndarray,
    sample: bool,
) -> None:
    """Run the forward pass on a batch, which has a row for each agent.

    Args:
        layout_address: The address of the network's `Layout`.
        parameters: What `pack_parameters` gives: one row for all agents, or a row for each.
        running: Which rows to compute, or None for all. The others are left alone.
        observations: The flat observations.
        memory: The agents' memories, which are updated in place.
        actions: Where to write the flat actions.
        stream: The one random stream that all rows sample from.
        sample: Whether to sample discrete actions, rather than take the likeliest.
    """
    for row in range(len(observations)):
        if running is None or running[row]:
            act(
                view(Layout, layout_address),
                data_pointer(parameters[row % len(parameters)]),
                data_pointer(observations[row]),
                data_pointer(memory[row]),
                data_pointer(actions[row]),
                data_pointer(stream),
                sample,
            )


def pack_parameters(weights: np.ndarray, normaliser: np.ndarray | None) -> np.ndarray:
    """Join weights, a normaliser and padding into the float32 vector that compiled code reads.

    Args:
        weights: One vector of weights, or a row for each agent. The result then has a row for each.
        normaliser: The mean and standard deviation of each input, which all rows share, or None.
    """
    tail = np.zeros(PADDING)
    if normaliser is not None:
        tail = np.append(normaliser, tail)
    batch_shape = np.shape(weights)[:-1]
    tail = np.broadcast_to(tail, (*batch_shape, len(tail)))
    return np.ascontiguousarray(np.concatenate([weights, tail], axis=-1, dtype=np.float32))


def check_weights(weights: np.ndarray) -> None:
    """Refuse weights that hold NaN or an infinity, as those of a diverged learner do."""
    if not np.isfinite(weights).all():
        raise EvergymError(
            "the network's weights are not finite; in training, lower learning_rate or sigma"
        )


@dataclass(frozen=True, eq=False)
class Policy:
    """Maps observations to actions, with the `predict` method of a Stable-Baselines3 model.

    Args:
        network: The architecture.
        weights: A flat vector of `network.num_weights` numbers, in the order that `Network` gives.
        normaliser: For a `normalised` network, two rows: the mean of each input, and its standard
            deviation.
    """

    network: Network
    weights: np.ndarray
    normaliser: np.ndarray | None = None

    def __post_init__(self) -> None:
        network = self.network
        if np.shape(self.weights) != (network.num_weights,):
            raise EvergymError(
                f"the network has {network.num_weights} weights, not {np.shape(self.weights)}"
            )
        normaliser_shape = None if self.normaliser is None else self.normaliser.shape
        expected_shape = (2, network.num_inputs) if network.normalised else None
        if normaliser_shape != expected_shape:
            raise EvergymError("the observation normaliser does not fit the network")
        check_weights(self.weights)
        if self.normaliser is not None and not np.isfinite(self.normaliser).all():
            raise EvergymError("the observation normaliser's numbers are not finite")

    @cached_property
    def parameters(self) -> np.ndarray:
        """The weights and the normaliser in one vector, as the compiled forward pass reads them."""
        return pack_parameters(self.weights, self.normaliser)

    @cached_property
    def _stream(self) -> np.ndarray:
        return unseeded_streams(1)

    def seed(self, seed: int) -> None:
        """Seed the sampling of actions. They then equal those of a `Job` with this seed."""
        # The complement keeps this stream apart from that of an environment with the same seed.
        self._stream[0] = ~seed % 2**64

    def predict(
        self,
        observation: Any,
        state: tuple[np.ndarray, ...] | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool | None = None,
    ) -> tuple[np.ndarray, tuple[np.ndarray, ...] | None]:
        """Compute the action for one observation or for a batch, as in Stable-Baselines3.

        Args:
            observation: One observation, or a batch of them.
            state: The state that the last call returned, or None as episodes begin.
            episode_start: For each observation, whether it is the first of an episode. The memory
                of those that are is cleared.
            deterministic: Whether to take the likeliest discrete action. Otherwise, a policy that
                was trained by sampling its discrete actions samples them.

        Returns:
            The action or actions, and the state to pass with the next observation. A policy that
            has no memory gives None as its state.
        """
        network = self.network
        inputs, is_batch = flatten_observations(network.observation_space, observation)
        batch_size = len(inputs)
        memory = np.zeros((batch_size, network.memory_size), np.float32)
        if network.has_memory and state is not None:
            memory[...] = state[0]
            if episode_start is not None:
                memory[np.asarray(episode_start, bool).reshape(batch_size)] = 0
        flat_actions = np.empty((batch_size, network.num_actions), np.float32)
        sample = network.samples and not deterministic
        act_on_rows(
            network.layout.address,
            self.parameters[np.newaxis],
            None,
            inputs,
            memory,
            flat_actions,
            self._stream,
            sample,
        )
        actions = network.actions(flat_actions)
        next_state = (memory,) if network.has_memory else None
        if is_batch:
            return actions, next_state
        return actions[0], next_state

    def greedy(self) -> Self:
        """Return the same policy, but taking the likeliest discrete action in place of a sample."""
        architecture = _architecture_of(self.network)
        architecture["samples"] = False
        network = Network(self.network.observation_space, self.network.action_space, **architecture)
        return type(self)(network, self.weights, self.normaliser)

    def fitted_to(self, network: Network) -> Self:
        """Convert this policy to a gradient learner's network, so that training can start from it.

        A tanh on the policy's actions becomes the clip that has the same slope in the middle of
        their range. Raises `EvergymError` if the hidden layers differ.

        Args:
            network: The learner's network, which has biases and clips its actions. It may have
                more inputs, after the policy's. Those start with zero weights.
        """
        source = self.network
        _check_convertible(source, network)
        added_inputs = network.num_inputs - source.num_inputs

        layers = source.layers(self.weights)
        if not source.biases:
            one_row_below = [(0, 1), (0, 0)]
            layers = [np.pad(layer, one_row_below) for layer in layers]
        new_row_positions = [source.num_inputs] * added_inputs
        layers[0] = np.insert(layers[0], new_row_positions, 0, axis=0)
        weights = np.concatenate(layers, axis=None)
        if not source.clipped:
            weights = ActionScale(source.action_space).weights_to_env(network, weights)

        normaliser = self.normaliser
        if normaliser is not None:
            zero_mean_unit_std = np.repeat([[0], [1]], added_inputs, axis=1)
            normaliser = np.hstack([normaliser, zero_mean_unit_std], dtype=np.float32)
        return type(self)(network, weights, normaliser)

    def to_bytes(self, **notes: Any) -> bytes:
        """Return the contents of this policy's file.

        Args:
            **notes: Further JSON values to keep in the file's header, such as the policy's task.
        """
        return pack(
            {
                **notes,
                "observation_space": space_to_json(self.network.observation_space),
                "action_space": space_to_json(self.network.action_space),
                **_architecture_of(self.network),
                "weights": self.weights,
                "normaliser": self.normaliser,
            }
        )

    def save(self, path: str | Path) -> None:
        """Write a safetensors file whose header describes the network in JSON."""
        write_atomically(Path(path), self.to_bytes())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a file that `save` wrote. Raises `EvergymError` if it is damaged or inconsistent."""
        saved = unpack(Path(path))
        try:
            architecture = {name: saved[name] for name in ARCHITECTURE if name in saved}
            architecture["normalised"] = saved["normaliser"] is not None
            observation_space = space_from_json(saved["observation_space"])
            action_space = space_from_json(saved["action_space"])
            network = Network(observation_space, action_space, **architecture)
            return cls(network, np.asarray(saved["weights"], np.float32), saved["normaliser"])
        except _MALFORMED_FILE_ERRORS as error:
            raise EvergymError(f"{path} is not a sound policy file: {error}") from None


def _architecture_of(network: Network) -> dict[str, Any]:
    """Return a network's arguments other than the spaces, by name."""
    return {name: getattr(network, name) for name in ARCHITECTURE}


def _check_convertible(source: Network, target: Network) -> None:
    """Raise `EvergymError` unless a policy's network can become a learner's."""
    if source.recurrent or source.edges is not None:
        description = "recurrent network without gates" if source.recurrent else "table"
        raise EvergymError(f"the policy is a {description}, and the learner cannot train one")
    if source.lstm is None and target.lstm is not None:
        raise EvergymError("the learner has an LSTM, and the policy has none; try ppo")
    for name in "hidden", "lstm", "relu", "normalised":
        if name == "relu" and not source.hidden:
            continue  # a linear policy has no activation function
        source_value = getattr(source, name)
        target_value = getattr(target, name)
        if source_value != target_value:
            raise EvergymError(
                f"the policy has {name} = {source_value}, and the learner {target_value}; leave "
                "out the network's settings, such as --hidden and --relu, to take the policy's"
            )
