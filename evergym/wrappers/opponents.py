"""Each lane's opponent. They all act in one compiled call, whatever their policies."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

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


class _Seat(Struct):
    layout: Address  # 0 for a scripted opponent
    parameters: list[float]
    seen: list[float]
    is_random: Byte


@kernel
def _act(
    orders: np.ndarray,
    seats: int,
    streams: np.ndarray,
    low: np.ndarray,
    span: np.ndarray,
    memory: np.ndarray,
    actions: np.ndarray,
) -> None:
    for lane in range(len(orders)):
        if orders[lane] != STEP:
            continue
        seat, stream = view(_Seat, seats)[lane], offset_by(data_pointer(streams), lane)
        own, action = data_pointer(memory[lane]), data_pointer(actions[lane])
        if seat.layout:
            act(view(Layout, seat.layout), seat.parameters, seat.seen, own, action, stream, False)
            continue
        for index in range(len(low)):
            action[index] = low[index] + uniform(stream, 0) * span[index] if seat.is_random else 0


class Opponents:
    """Once copied, each lane must be seated again."""

    def __init__(self, space: Box, num_lanes: int) -> None:
        self.space, self.streams = space, unseeded_streams(num_lanes)
        self.memory = np.zeros((num_lanes, 0), np.float32)
        self._orders = np.zeros(num_lanes, np.uint8)
        self._actions = np.zeros((num_lanes, *space.shape), np.float32)
        self._seats = np.zeros(num_lanes, _Seat.dtype)
        self._policies: list[Policy | None] = [None] * num_lanes  # keeps the addresses alive
        self._rows: dict[int, np.ndarray] = {}
        self._flattened: list[tuple[PlayerView, np.ndarray]] = []

    def seat_script(self, lane: int, name: str) -> None:
        self._policies[lane], self._seats[lane] = None, (0, 0, 0, name == "random")

    def seat(self, lane: int, policy: Policy, seen: PlayerView) -> None:
        if policy is self._policies[lane]:
            return
        self.widen(policy.network.memory_size)
        self._policies[lane], row = policy, self._rows_of(seen)[lane]
        addresses = policy.network.layout.address, policy.parameters.ctypes.data, row.ctypes.data
        self._seats[lane] = *addresses, False

    def widen(self, size: int) -> None:
        if (lacking := size - self.memory.shape[1]) > 0:
            self.memory = np.pad(self.memory, [(0, 0), (0, lacking)])
            vars(self).pop("_call", None)

    def _rows_of(self, seen: PlayerView) -> np.ndarray:
        """Where networks read a view: in place, or from a flat copy that each step renews."""
        if (key := id(seen.observations)) not in self._rows:
            self._rows[key] = rows = flatten_observations(seen.space, seen.observations)[0]
            if rows.base is not seen.observations:
                self._flattened.append((seen, rows))
        return self._rows[key]

    @cached_property
    def _call(self) -> Callable[[], None]:
        low, high = self.space.low.ravel(), self.space.high.ravel()
        seated = self._orders, self._seats.ctypes.data, self.streams
        return bind_arguments(_act, *seated, low, high - low, self.memory, self._actions)

    def act(self, orders: np.ndarray) -> np.ndarray:
        """A live array, with a new action for each lane that is to step."""
        for seen, rows in self._flattened:
            rows[...] = flatten_observations(seen.space, seen.observations)[0]
        self._orders[...] = orders
        self._call()
        return self._actions

    def __getstate__(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name != "_call"}
        return own | {"_policies": [None] * len(self._seats), "_rows": {}, "_flattened": []}
