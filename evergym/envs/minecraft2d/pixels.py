"""Observations as pictures: the player's window, above bars for the level and the clock."""

from typing import Any, override

import numpy as np
from gymnasium.spaces import Box

from evergym.compiled.jit import inline, kernel
from evergym.compiled.structs import Byte, copy, data_pointer, offset_by, stack_ints, view
from evergym.core.errors import EvergymError
from evergym.core.simulator import HOLD, STEP
from evergym.core.wrapper import Wrapper
from evergym.envs.minecraft2d.art import SPRITE_SIZE, SPRITES, SPRITES_WITH_PLAYER
from evergym.envs.minecraft2d.observation import prefetch_windows, read_row
from evergym.envs.minecraft2d.simulator import MinecraftSimulator
from evergym.envs.minecraft2d.state import World, row_stride
from evergym.envs.minecraft2d.task import MAX_VIEW
from evergym.envs.minecraft2d.tiles import TOP_LEVEL

_MAX_BATCH_BYTES = 2**31
_CHANNELS = 3
_BAR_HEIGHT = SPRITE_SIZE // 2
_BAR_COLOURS = np.array([[255, 214, 10], [255, 255, 255]], np.uint8)  # the level's, and the clock's

# Every sprite, by [row, sprite, column, channel]. Those with the player follow the plain ones.
_SPRITE_ROWS = np.concatenate([SPRITES, SPRITES_WITH_PLAYER]).swapaxes(0, 1).copy()
_NUM_PLAIN_SPRITES = len(SPRITES)
_SPRITE_ROW_BYTES = _CHANNELS * SPRITE_SIZE


class PixelObservations(Wrapper):
    """Replaces a `MinecraftSimulator`'s symbolic observations with RGB pictures."""

    inner: MinecraftSimulator

    def __init__(self, inner: MinecraftSimulator) -> None:
        super().__init__(inner)
        width = inner.view * SPRITE_SIZE
        shape = (width + 2 * _BAR_HEIGHT, width, _CHANNELS)
        if inner.num_lanes * np.prod(shape) > _MAX_BATCH_BYTES:
            raise EvergymError(
                f"a batch of pictures holds at most {_MAX_BATCH_BYTES:,} bytes; "
                "lower num_envs or view"
            )
        self.observation_space = Box(0, 255, shape, np.uint8)
        self.observation_names = None
        self.observations = np.zeros((inner.num_lanes, *shape), np.uint8)

    @override
    def advance(self, orders: np.ndarray, actions: np.ndarray | None) -> None:
        self.inner.advance(orders, actions)
        _paint_pictures(self.inner.states.ctypes.data, self.inner.orders, self.observations)

    @override
    def restore(self, state: dict[str, Any]) -> None:
        """Restore the worlds, and paint the pictures from them, as they are not saved."""
        self.inner.restore(state)
        every_lane = np.full(self.num_lanes, STEP, np.uint8)
        _paint_pictures(self.inner.states.ctypes.data, every_lane, self.observations)


@kernel
def _paint_pictures(worlds_address: int, orders: np.ndarray, pictures: np.ndarray) -> None:
    """Paint the picture of each lane that is not on hold."""
    worlds = view(World, worlds_address)
    width = pictures.shape[2]
    cells_across = width // SPRITE_SIZE
    for lane in range(len(pictures)):
        prefetch_windows(worlds, lane, len(pictures), cells_across)
        if orders[lane] == HOLD:
            continue
        world = worlds[lane]
        picture = pictures[lane]
        _paint_window(world, cells_across, data_pointer(picture))
        for bar, share in enumerate((world.level / TOP_LEVEL, world.time_left / world.clock)):
            top = width + bar * _BAR_HEIGHT  # the window is square
            _paint_bar(share, _BAR_COLOURS[bar], width, data_pointer(picture[top]))


@inline
def _paint_window(world: World, cells_across: int, output: list[Byte]) -> None:
    """Paint the window in the order of its bytes, one row of one sprite at a time."""
    centre = cells_across // 2
    player_y, player_x = divmod(world.place, row_stride(world))
    sprites = stack_ints(MAX_VIEW)
    for y in range(cells_across):
        read_row(world, player_y + y - centre, player_x - centre, cells_across, sprites)
        if y == centre:
            sprites[centre] += _NUM_PLAIN_SPRITES
        for row in range(SPRITE_SIZE):
            sprite_rows = data_pointer(_SPRITE_ROWS[row])
            for x in range(cells_across):
                source = offset_by(sprite_rows, sprites[x] * _SPRITE_ROW_BYTES)
                copy(output, source, _SPRITE_ROW_BYTES)
                output = offset_by(output, _SPRITE_ROW_BYTES)


@inline
def _paint_bar(share: float, colour: np.ndarray, width: int, output: list[Byte]) -> None:
    """Paint a bar that is `width` pixels wide, with a share of it filled from the left."""
    filled = width * share
    whole_pixels = int(filled)
    red, green, blue = colour[0], colour[1], colour[2]
    for x in range(whole_pixels):
        output[_CHANNELS * x] = red
        output[_CHANNELS * x + 1] = green
        output[_CHANNELS * x + 2] = blue
    row_bytes = _CHANNELS * width
    for index in range(_CHANNELS * whole_pixels, row_bytes):
        output[index] = 0
    if whole_pixels < width:  # a dimmer pixel for the remainder, so that every step shows
        for channel in range(_CHANNELS):
            output[_CHANNELS * whole_pixels + channel] = (filled - whole_pixels) * colour[channel]
    for row in range(1, _BAR_HEIGHT):
        copy(offset_by(output, row * row_bytes), output, row_bytes)
