"""An actor's outputs, a step at a time. For so little work, torch's calls cost most of the time."""

import math
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from evergym.core.errors import EvergymError
from evergym.core.spaces import flatten_observations
from evergym.policies.network import Network
from evergym.policies.policy import act_on_rows, pack_parameters

_NO_STREAM = np.zeros(1, np.uint64)


class Acting:
    """Runs a network in each lane, and gives its last layer's outputs as they are."""

    def __init__(self, actor: Network, num_lanes: int) -> None:
        unbounded = Box(-math.inf, math.inf, (actor.num_outputs,))
        self._network = Network(actor.observation_space, unbounded, *actor.shape)
        self._memory = np.zeros((num_lanes, self._network.memory_size), np.float32)
        self._outputs = np.zeros((num_lanes, actor.num_outputs), np.float32)

    def begin(self, weights: np.ndarray, normaliser: np.ndarray | None) -> None:
        """With a clear memory, and one row of weights for all lanes or a row for each."""
        self._parameters, self._memory[...] = pack_parameters(np.atleast_2d(weights), normaliser), 0

    def outputs(self, observations: Any, running: np.ndarray) -> np.ndarray:
        """A live array. A lane that is not running keeps its memory and its last outputs."""
        network = self._network
        seen = flatten_observations(network.observation_space, observations)[0]
        if not len(seen) == len(running) == len(self._memory):
            raise EvergymError(
                f"the strategy was reset for {len(self._memory)} lanes, not {len(seen)}"
            )
        rows = np.asarray(running, bool), seen, self._memory, self._outputs
        act_on_rows(network.layout.address, self._parameters, *rows, _NO_STREAM, False)
        return self._outputs
