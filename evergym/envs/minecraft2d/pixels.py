"""Observations as pictures: the window, over a strip that shows the level and the clock."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box

from evergym.compiled.jit import inline, kernel
from evergym.compiled.structs import Byte, copy, data_pointer, integers, offset_by, view
from evergym.core.errors import EvergymError
from evergym.core.wrapper import Wrapper
from evergym.envs.minecraft2d.art import SIDE, SPRITES, STANDING
from evergym.envs.minecraft2d.episode import look_ahead, read_row
from evergym.envs.minecraft2d.simulator import MinecraftSimulator
from evergym.envs.minecraft2d.state import World
from evergym.envs.minecraft2d.task import MAX_VIEW
from evergym.envs.minecraft2d.tiles import TOP_LEVEL

_MAX_BYTES = 2**31
_BARS = np.array([[255, 214, 10], [255, 255, 255]], np.uint8)  # the level's, and the clock's
_LINE = 3 * SIDE  # bytes in one row of a sprite
_LINES = np.concatenate([SPRITES, STANDING]).swapaxes(0, 1).copy()  # by row, then sprite


@inline
def _paint_window(world: World, width: int, picture: list[Byte]) -> None:
    (top, left), tiles = divmod(world.place, world.size + 2), integers(MAX_VIEW)
    for y in range(width):
        read_row(world, top + y - width // 2, left - width // 2, width, tiles)
        tiles[width // 2] += len(SPRITES) * (y == width // 2)
        for row in range(SIDE):
            line = data_pointer(_LINES[row])
            for x in range(width):
                copy(picture, offset_by(line, tiles[x] * _LINE), _LINE)
                picture = offset_by(picture, _LINE)


@inline
def _paint_bar(share: float, colour: np.ndarray, pixels: int, bar: list[Byte]) -> None:
    filled = pixels * share
    whole = int(filled)
    for x in range(whole):
        bar[3 * x], bar[3 * x + 1], bar[3 * x + 2] = colour[0], colour[1], colour[2]
    for index in range(3 * whole, 3 * pixels):
        bar[index] = 0
    if whole < pixels:  # part of a pixel, so that every step of the clock shows
        for channel in range(3):
            bar[3 * whole + channel] = (filled - whole) * colour[channel]
    for row in range(1, SIDE // 2):
        copy(offset_by(bar, 3 * pixels * row), bar, 3 * pixels)


@kernel
def _paint(address: int, orders: np.ndarray, pictures: np.ndarray) -> None:
    worlds, pixels = view(World, address), pictures.shape[2]
    for lane in range(len(pictures)):
        look_ahead(worlds, lane, len(pictures), pixels // SIDE)
        if orders[lane]:
            world, picture = worlds[lane], pictures[lane]
            _paint_window(world, pixels // SIDE, data_pointer(picture))
            for bar, share in enumerate((world.level / TOP_LEVEL, world.time_left / world.clock)):
                _paint_bar(
                    share, _BARS[bar], pixels, data_pointer(picture[pixels + bar * SIDE // 2])
                )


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
