"""Each lane's opponent. They all act in one compiled call, whatever their policies."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, override

import numpy as np
from gymnasium.spaces import Box

from evergym.compiled.jit import bind_arguments, kernel
from evergym.compiled.maths import uniform
from evergym.compiled.structs import Address, Byte, Struct, data_pointer, offset_by, view
from evergym.core.game import PlayerView
from evergym.core.seeding import unseeded_streams
from evergym.core.simulator import STEP
from evergym.core.spaces import flatten_observations
from evergym.policies.forward import Layout, act
from evergym.policies.policy import Policy

SCRIPTED = "still", "random"
"""The opponents that need no policy. One takes zero actions, and the other uniform random ones."""


class _Opponent(Struct):
    """What compiled code needs to know about one lane's opponent."""

    layout: Address  # of its network, or 0 for a scripted opponent
    parameters: list[float]
    observation: list[float]
    is_random: Byte


@kernel
def _compute_actions(
    orders: np.ndarray,
    opponents_address: int,
    streams: np.ndarray,
    action_low: np.ndarray,
    action_range: np.ndarray,
    memories: np.ndarray,
    actions: np.ndarray,
) -> None:
    """Write the opponent's action into `actions`, for each lane that is to step."""
    for lane in range(len(orders)):
        if orders[lane] != STEP:
            continue
        opponent = view(_Opponent, opponents_address)[lane]
        stream = offset_by(data_pointer(streams), lane)
        action = data_pointer(actions[lane])
        if opponent.layout:
            layout = view(Layout, opponent.layout)
            memory = data_pointer(memories[lane])
            sample = False
            act(layout, opponent.parameters, opponent.observation, memory, action, stream, sample)
        elif opponent.is_random:
            for index in range(len(action_low)):
                action[index] = action_low[index] + uniform(stream, 0) * action_range[index]
        else:
            for index in range(len(action_low)):
                action[index] = 0


class Opponents:
    """Holds an opponent for each lane, and computes all of their actions at once.

    Compiled code finds each policy by its address, which is of no use in a copy. So after a copy
    or a pickle, each lane must be given its opponent again.

    Args:
        space: The opponents' action space, which must be bounded.
        num_lanes: The number of lanes.
    """

    def __init__(self, space: Box, num_lanes: int) -> None:
        self.action_space = space
        self.streams = unseeded_streams(num_lanes)
        self.memory = np.zeros((num_lanes, 0), np.float32)
        """Each lane's recurrent state, as wide as the widest policy so far has needed."""

        self._orders = np.zeros(num_lanes, np.uint8)
        self._actions = np.zeros((num_lanes, *space.shape), np.float32)
        self._structs = np.zeros(num_lanes, _Opponent.dtype)
        self._policies: list[Policy | None] = [None] * num_lanes  # keeps the addresses alive
        self._inputs: dict[int, np.ndarray] = {}  # by the `id` of a view's observations
        self._copied_inputs: list[tuple[PlayerView, np.ndarray]] = []

    def set_script(self, lane: int, name: str) -> None:
        """Give a lane one of the `SCRIPTED` opponents."""
        self._policies[lane] = None
        self._structs[lane] = 0, 0, 0, name == "random"

    def set_policy(self, lane: int, policy: Policy, player_view: PlayerView) -> None:
        """Make a policy a lane's opponent. It observes the game through `player_view`."""
        if policy is self._policies[lane]:
            return
        self.reserve_memory(policy.network.memory_size)
        self._policies[lane] = policy
        observation = self._network_inputs(player_view)[lane]
        self._structs[lane] = (
            policy.network.layout.address,
            policy.parameters.ctypes.data,
            observation.ctypes.data,
            False,
        )

    def reserve_memory(self, size: int) -> None:
        """Make each lane's `memory` at least this wide, and keep what it holds."""
        shortfall = size - self.memory.shape[1]
        if shortfall > 0:
            self.memory = np.pad(self.memory, [(0, 0), (0, shortfall)])
            vars(self).pop("_bound_kernel", None)  # it holds the old array

    def _network_inputs(self, player_view: PlayerView) -> np.ndarray:
        """Return the rows that networks read: the view's own, or a copy that `act` renews."""
        key = id(player_view.observations)
        if key not in self._inputs:
            inputs, _ = flatten_observations(player_view.space, player_view.observations)
            self._inputs[key] = inputs
            if inputs.base is not player_view.observations:
                self._copied_inputs.append((player_view, inputs))
        return self._inputs[key]

    @cached_property
    def _bound_kernel(self) -> Callable[[], None]:
        low = self.action_space.low.ravel()
        high = self.action_space.high.ravel()
        return bind_arguments(
            _compute_actions,
            self._orders,
            self._structs.ctypes.data,
            self.streams,
            low,
            high - low,
            self.memory,
            self._actions,
        )

    def act(self, orders: np.ndarray) -> np.ndarray:
        """Compute a new action for each lane that is to step. The next call reuses the array."""
        for player_view, inputs in self._copied_inputs:
            inputs[...], _ = flatten_observations(player_view.space, player_view.observations)
        self._orders[...] = orders
        self._bound_kernel()
        return self._actions

    @override
    def __getstate__(self) -> dict[str, Any]:
        """Leave out everything that depends on an address."""
        state = vars(self).copy()
        state.pop("_bound_kernel", None)
        state["_policies"] = [None] * len(self._policies)
        state["_inputs"] = {}
        state["_copied_inputs"] = []
        return state
