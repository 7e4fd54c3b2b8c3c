"""The symbolic observation: a window of tiles around the player, its level and its clock.

The window is one-hot, with a plane for each tile but grass, which is the absence of the others. The
level follows, one-hot, and then the share of the clock that is left.
"""

from evergym.compiled.jit import inline
from evergym.compiled.structs import offset_by, prefetch, stack_ints
from evergym.envs.minecraft2d.state import World, row_stride
from evergym.envs.minecraft2d.task import MAX_VIEW
from evergym.envs.minecraft2d.tiles import GRASS, TILES, TOP_LEVEL

_NUM_PLANES = len(TILES) - 1
_NUM_LEVELS = TOP_LEVEL + 1  # with level 0

# How many lanes ahead to fetch a world's fields, and then the window that they locate.
_FIELDS_AHEAD = 4
_WINDOW_AHEAD = 2


def observation_names(view: int) -> tuple[str, ...]:
    """Return the name of each entry. A tile's name gives its row and column from the player."""
    offsets = range(-(view // 2), view // 2 + 1)
    window = [f"{tile}_{y:+}_{x:+}" for tile in TILES[1:] for y in offsets for x in offsets]
    levels = [f"level_{level}" for level in range(_NUM_LEVELS)]
    return (*window, *levels, "clock")


@inline
def observation_size(view: int) -> int:
    """Return the number of entries, for a window that is `view` cells across."""
    return _NUM_PLANES * view * view + _NUM_LEVELS + 1


@inline
def write_observation(world: World, view: int, observation: list[float]) -> None:
    """Write one lane's observation."""
    for index in range(observation_size(view)):
        observation[index] = 0

    area = view * view
    player_y, player_x = divmod(world.place, row_stride(world))
    tiles = stack_ints(MAX_VIEW)
    for y in range(view):
        read_row(world, player_y + y - view // 2, player_x - view // 2, view, tiles)
        for x in range(view):
            # Grass writes a 0 to the first plane, which is quicker than a branch.
            plane = max(tiles[x] - 1, 0)
            observation[plane * area + y * view + x] = tiles[x] > GRASS

    levels_start = _NUM_PLANES * area
    observation[levels_start + world.level] = 1
    observation[levels_start + _NUM_LEVELS] = world.time_left / world.clock


@inline
def read_row(world: World, y: int, left: int, width: int, tiles: list[int]) -> None:
    """Copy `width` tiles of row `y` into `tiles`, from column `left` on.

    Rows and columns count from the border, whose water goes on for ever outside the world.
    """
    stride = row_stride(world)
    row = offset_by(world.tiles, min(max(y, 0), stride - 1) * stride)
    for x in range(width):
        tiles[x] = row[min(max(left + x, 0), stride - 1)]


@inline
def prefetch_windows(worlds: list[World], lane: int, stop: int, view: int) -> None:
    """Start to fetch the windows of the next lanes. A few hundred worlds outgrow the cache."""
    if lane + _FIELDS_AHEAD < stop:
        prefetch(worlds[lane + _FIELDS_AHEAD], 0)
        world = worlds[lane + _WINDOW_AHEAD]
        for row in range(-(view // 2), view // 2 + 1):
            prefetch(world.tiles, world.place + row * row_stride(world))
