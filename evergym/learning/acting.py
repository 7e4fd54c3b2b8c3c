"""Runs an actor a step at a time in compiled code. Torch's overhead would dwarf so little work."""

import math
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from evergym.core.errors import EvergymError
from evergym.core.spaces import flatten_observations
from evergym.policies.network import Network
from evergym.policies.policy import act_on_rows, pack_parameters

_UNUSED_RNG_STATE = np.zeros(1, np.uint64)  # the compiled network samples nothing here


class CompiledActor:
    """Runs a network in each lane, and gives its raw outputs: logits, or the actions' means."""

    def __init__(self, actor: Network, num_lanes: int) -> None:
        unbounded = Box(-math.inf, math.inf, (actor.num_outputs,))
        self._network = Network(actor.observation_space, unbounded, *actor.shape)
        self._memory = np.zeros((num_lanes, self._network.memory_size), np.float32)
        self._outputs = np.zeros((num_lanes, actor.num_outputs), np.float32)

    def begin_episode(self, weights: np.ndarray, normaliser: np.ndarray | None) -> None:
        """Clear the memory, and take one row of weights for all lanes or a row for each."""
        self._parameters = pack_parameters(np.atleast_2d(weights), normaliser)
        self._memory[...] = 0

    def forward(self, observations: Any, running: np.ndarray) -> np.ndarray:
        """Return each lane's outputs, in an array that the next call overwrites.

        A lane that is not `running` keeps its memory and its last outputs.
        """
        inputs = flatten_observations(self._network.observation_space, observations)[0]
        if not len(inputs) == len(running) == len(self._memory):
            raise EvergymError(
                f"the strategy was reset for {len(self._memory)} lanes, not {len(inputs)}"
            )
        act_on_rows(
            self._network.layout.address,
            self._parameters,
            np.asarray(running, bool),
            inputs,
            self._memory,
            self._outputs,
            _UNUSED_RNG_STATE,
            False,
        )
        return self._outputs
