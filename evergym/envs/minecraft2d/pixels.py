"""Observations as pictures: the window, over a strip that shows the level and the clock."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box

from evergym.core.compiled.jit import kernel
from evergym.core.compiled.memory import copy, elements, tail, view
from evergym.core.errors import EvergymError
from evergym.core.simulator import Wrapper
from evergym.envs.minecraft2d.art import SIDE, SPRITES, STANDING
from evergym.envs.minecraft2d.episode import tile_in_view
from evergym.envs.minecraft2d.simulator import MinecraftSimulator
from evergym.envs.minecraft2d.state import World
from evergym.envs.minecraft2d.tiles import TOP_LEVEL

_MAX_BYTES = 2**31
_BARS = np.array([[255, 214, 10], [255, 255, 255]], np.uint8)  # the level's, and the clock's


@kernel
def _paint(address: int, orders: np.ndarray, pictures: np.ndarray) -> None:
    pixels = pictures.shape[2]
    width = pixels // SIDE
    for lane in range(len(pictures)):
        if not orders[lane]:
            continue
        world, picture = view(World, address)[lane], elements(pictures[lane])
        top, left = divmod(world.place, world.size + 2)
        for y in range(width):
            for x in range(width):
                tile = tile_in_view(world, top + y - width // 2, left + x - width // 2)
                sprite = elements(STANDING[tile] if y == x == width // 2 else SPRITES[tile])
                for row in range(SIDE):
                    start = 3 * ((y * SIDE + row) * pixels + x * SIDE)
                    copy(tail(picture, start), tail(sprite, 3 * SIDE * row), 3 * SIDE)
        for row in range(SIDE):
            bar = row // (SIDE // 2)
            filled = pixels * (world.time_left / world.clock if bar else world.level / TOP_LEVEL)
            for x in range(pixels):
                share = min(max(filled - x, 0), 1)  # so that every step of the clock shows
                for channel in range(3):
                    pictures[lane, pixels + row, x, channel] = share * _BARS[bar, channel]


class Pixels(Wrapper):
    inner: MinecraftSimulator

    def __init__(self, inner: MinecraftSimulator) -> None:
        super().__init__(inner)
        shape = (inner.view + 1) * SIDE, inner.view * SIDE, 3
        if inner.num_lanes * np.prod(shape) > _MAX_BYTES:
            raise EvergymError(
                f"a batch of pictures holds at most {_MAX_BYTES:,} bytes; lower num_envs or view"
            )
        self.observation_space, self.observation_names = Box(0, 255, shape, np.uint8), None
        self.observations = np.zeros((inner.num_lanes, *shape), np.uint8)

    def advance(self, orders: np.ndarray, actions: np.ndarray | None) -> None:
        self.inner.advance(orders, actions)
        _paint(self.inner.states.ctypes.data, self.inner.orders, self.observations)

    def state(self) -> dict[str, Any] | None:
        return self.inner.state()

    def restore(self, state: dict[str, Any]) -> None:
        self.inner.restore(state)
        _paint(self.inner.states.ctypes.data, np.ones(self.num_lanes, np.uint8), self.observations)
