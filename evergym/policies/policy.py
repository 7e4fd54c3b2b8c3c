"""A policy: a network with weights. It runs without torch, and loads without running any code."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from evergym.compiled.jit import kernel
from evergym.compiled.structs import data_pointer, view
from evergym.core import spaces
from evergym.core.errors import EvergymError
from evergym.core.seeding import unseeded_streams
from evergym.policies.action_scale import ActionScale
from evergym.policies.forward import PADDING, Layout, act
from evergym.policies.network import SHAPE, Network
from evergym.storage.arrays import pack, unpack
from evergym.storage.files import write_atomically
from evergym.storage.spaces import from_json, to_json

_MALFORMED = KeyError, TypeError, ValueError, AssertionError, AttributeError, OverflowError


@kernel
def act_on_rows(
    layout: int,
    parameters: np.ndarray,
    running: np.ndarray | None,
    seen: np.ndarray,
    memory: np.ndarray,
    actions: np.ndarray,
    stream: np.ndarray,
    sample: bool,
) -> None:
    """`parameters` has one row for all, or a row for each. Rows not `running` are left alone."""
    for row in range(len(seen)):
        if running is None or running[row]:
            own = data_pointer(parameters[row % len(parameters)])
            rows = data_pointer(seen[row]), data_pointer(memory[row]), data_pointer(actions[row])
            act(view(Layout, layout), own, *rows, data_pointer(stream), sample)


def pack_parameters(weights: np.ndarray, normaliser: np.ndarray | None) -> np.ndarray:
    """Weights, or each row of them, with the normaliser, as compiled code reads them."""
    rest = np.append(() if normaliser is None else normaliser, np.zeros(PADDING))
    rest = np.broadcast_to(rest, (*np.shape(weights)[:-1], len(rest)))
    return np.ascontiguousarray(np.concatenate([weights, rest], -1, dtype=np.float32))


def check_weights(weights: np.ndarray) -> None:
    """Refuse weights that hold NaN or an infinity, as those of a diverged learner do."""
    if not np.isfinite(weights).all():
        raise EvergymError(
            "the network's weights are not finite; in training, lower learning_rate or sigma"
        )


@dataclass(frozen=True, eq=False)
class Policy:
    network: Network
    weights: np.ndarray
    normaliser: np.ndarray | None = None
    """For a normalised network, two rows: each input's mean and standard deviation."""

    def __post_init__(self) -> None:
        network = self.network
        if np.shape(self.weights) != (network.num_weights,):
            raise EvergymError(
                f"the network has {network.num_weights} weights, not {np.shape(self.weights)}"
            )
        shape = None if self.normaliser is None else self.normaliser.shape
        if shape != ((2, network.num_inputs) if network.normalised else None):
            raise EvergymError("the observation normaliser does not fit the network")
        check_weights(self.weights)
        if self.normaliser is not None and not np.isfinite(self.normaliser).all():
            raise EvergymError("the observation normaliser's numbers are not finite")

    @cached_property
    def parameters(self) -> np.ndarray:
        return pack_parameters(self.weights, self.normaliser)

    @cached_property
    def _stream(self) -> np.ndarray:
        return unseeded_streams(1)

    def seed(self, seed: int) -> None:
        """Fix the actions that it samples: they are then those of a job with this seed."""
        self._stream[0] = ~seed % 2**64

    def predict(
        self,
        observation: Any,
        state: tuple[np.ndarray, ...] | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool | None = None,
    ) -> tuple[np.ndarray, tuple[np.ndarray, ...] | None]:
        """The action for one observation or a batch, as in Stable-Baselines3.

        A recurrent policy also returns its state: pass that back with the next observation.
        One that was trained by sampling discrete actions samples them, unless `deterministic`.
        """
        network = self.network
        seen, is_batch = spaces.flatten_observations(network.observation_space, observation)
        memory = np.zeros((len(seen), network.memory_size), np.float32)
        if network.has_memory and state is not None:
            memory[...] = state[0]
            if episode_start is not None:
                memory[np.asarray(episode_start, bool).reshape(len(seen))] = 0
        rows = np.empty((len(seen), network.num_actions), np.float32)
        sample = network.samples and not deterministic
        shared = self.parameters[None]
        act_on_rows(network.layout.address, shared, None, seen, memory, rows, self._stream, sample)
        actions = network.actions(rows)
        return actions if is_batch else actions[0], (memory,) if network.has_memory else None

    def greedy(self) -> Self:
        """The same policy, taking the likeliest of its discrete actions in place of a sample."""
        network = self.network
        shape: dict[str, Any] = dict(zip(SHAPE, network.shape, strict=True)) | {"samples": False}
        greedy = Network(network.observation_space, network.action_space, **shape)
        return type(self)(greedy, self.weights, self.normaliser)

    def fitted_to(self, network: Network) -> Self:
        """This policy as one of a learner's network, which has biases and clips its actions.

        The network may have more inputs, after the policy's, which start with no weight. A tanh on
        the policy's actions becomes the clip that has the same slope in the middle of their range.
        """
        source = self.network
        if source.recurrent or source.edges is not None:
            kind = "recurrent network without gates" if source.recurrent else "table"
            raise EvergymError(f"the policy is a {kind}, and the learner cannot train one")
        if source.lstm is None and network.lstm is not None:
            raise EvergymError("the learner has an LSTM, and the policy has none; try ppo")
        for name in "hidden", "lstm", "relu", "normalised":
            has, needs = getattr(source, name), getattr(network, name)
            if has != needs and not (name == "relu" and not source.hidden):
                raise EvergymError(
                    f"the policy has {name} = {has}, and the learner {needs}; leave out the "
                    "network's settings, such as --hidden and --relu, to take the policy's"
                )
        added_inputs = network.num_inputs - source.num_inputs
        layers = source.layers(self.weights)
        if not source.biases:
            layers = [np.pad(layer, [(0, 1), (0, 0)]) for layer in layers]
        layers[0] = np.insert(layers[0], [source.num_inputs] * added_inputs, 0, axis=0)
        weights = np.concatenate(layers, axis=None)
        if not source.clipped:
            weights = ActionScale(source.action_space).weights_to_env(network, weights)
        normaliser = self.normaliser
        if normaliser is not None:
            unscaled = np.repeat([[0], [1]], added_inputs, axis=1)
            normaliser = np.hstack([normaliser, unscaled], dtype=np.float32)
        return type(self)(network, weights, normaliser)

    def to_bytes(self, **notes: Any) -> bytes:
        network = self.network
        description = {
            "observation_space": to_json(network.observation_space),
            "action_space": to_json(network.action_space),
            **{name: getattr(network, name) for name in SHAPE},
        }
        return pack(
            {**notes, **description, "weights": self.weights, "normaliser": self.normaliser}
        )

    def save(self, path: str | Path) -> None:
        """Write a safetensors file whose header describes the network in JSON."""
        write_atomically(Path(path), self.to_bytes())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        saved = unpack(Path(path))
        try:
            shape = {name: saved[name] for name in SHAPE if name in saved}
            shape["normalised"] = saved["normaliser"] is not None
            seen, actions = (from_json(saved[f"{n}_space"]) for n in ("observation", "action"))
            network = Network(seen, actions, **shape)
            return cls(network, saved["weights"].astype(np.float32), saved["normaliser"])
        except _MALFORMED as error:
            raise EvergymError(f"{path} is not a sound policy file: {error}") from None
