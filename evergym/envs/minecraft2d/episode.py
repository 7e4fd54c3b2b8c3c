"""The rules of the game, and what the player sees."""

from typing import Annotated

import numpy as np

from evergym.compiled.jit import inline
from evergym.compiled.maths import random_bits
from evergym.compiled.simulator import Lanes, count_step
from evergym.compiled.structs import Bits64, Struct, integers, local, offset_by, prefetch, view
from evergym.core.simulator import RESET
from evergym.envs.minecraft2d.state import Rules, World
from evergym.envs.minecraft2d.task import MAX_VIEW
from evergym.envs.minecraft2d.terrain import generate
from evergym.envs.minecraft2d.tiles import (
    CRAFTS,
    LAVA,
    LEVEL_OF,
    NUM_MOVES,
    TILES,
    TOP_LEVEL,
)

PLANES = len(TILES) - 1  # grass is the absence of all the others
STATUS = TOP_LEVEL + 2  # the level, one-hot, then the clock
_FOR_EVER = 2**62  # a task is accepted only once it has given a world


class _Stream(Struct):
    state: Annotated[list[Bits64], 1]


@inline
def _neighbour(world: World, move: int) -> int:
    stride = world.size + 2
    return world.place + (-stride, 1, stride, -1)[move]


@inline
def is_legal(world: World, action: int) -> bool:
    if action < NUM_MOVES:
        return LEVEL_OF[world.tiles[_neighbour(world, action)]] <= world.level + 1
    return CRAFTS[action - NUM_MOVES] == world.level + 1


@inline
def _act(world: World, action: int) -> bool:
    """Returns whether it gains a level."""
    if not is_legal(world, action):
        return False
    if action >= NUM_MOVES:
        return True
    world.place = _neighbour(world, action)
    return LEVEL_OF[world.tiles[world.place]] == world.level + 1


@inline
def read_row(world: World, y: int, left: int, width: int, tiles: list[int]) -> None:
    """By row and column of the world's tiles, which may lie outside it."""
    stride = world.size + 2
    row = offset_by(world.tiles, min(max(y, 0), stride - 1) * stride)  # the rim goes on for ever
    for x in range(width):
        tiles[x] = row[min(max(left + x, 0), stride - 1)]


@inline
def look_ahead(worlds: list[World], lane: int, stop: int, width: int) -> None:
    """Start to fetch the windows of the next lanes. A few hundred worlds outgrow the cache."""
    if lane + 4 < stop:
        prefetch(worlds[lane + 4], 0)
        world = worlds[lane + 2]
        for row in range(-(width // 2), width // 2 + 1):
            prefetch(world.tiles, world.place + row * (world.size + 2))


@inline
def _observe(world: World, width: int, seen: list[float]) -> None:
    area = width * width
    for index in range(PLANES * area + STATUS):
        seen[index] = 0
    (top, left), tiles = divmod(world.place, world.size + 2), integers(MAX_VIEW)
    for y in range(width):
        read_row(world, top + y - width // 2, left - width // 2, width, tiles)
        for x in range(width):
            tile = tiles[x]
            seen[max(tile - 1, 0) * area + y * width + x] = tile > 0
    seen[PLANES * area + world.level] = 1
    seen[PLANES * area + STATUS - 1] = world.time_left / world.clock


@inline
def step_lane(lanes: Lanes, lane: int) -> None:
    # The options are the same in every record, and only a reset reads the task.
    world, rules = view(World, lanes.states)[lane], view(Rules, lanes.task_records)[lane]
    count_step(lanes, lane)
    lanes.rewards[lane] = 0
    if lanes.orders[lane] == RESET:
        stream, drawn = local(_Stream, 1).state, random_bits(lanes.streams, lane)
        stream[0] = rules.layout_seed if rules.fixed else drawn
        generate(world, rules, stream, _FOR_EVER)
        world.level, world.time_left = 0, world.clock
    elif not lanes.terminated[lane]:
        world.time_left -= 1
        if _act(world, int(view(np.float32, lanes.actions)[lane])):
            world.level, world.time_left = world.level + 1, world.clock
            lanes.rewards[lane] = rules.rewarded >> world.level & 1
    lanes.success[lane] = world.level == TOP_LEVEL
    lanes.terminated[lane] = (
        lanes.success[lane] or world.time_left == 0 or world.tiles[world.place] == LAVA
    )
    lanes.levels[lane] = world.level
    size = PLANES * rules.window**2 + STATUS
    _observe(world, rules.window, offset_by(view(np.float32, lanes.observations), lane * size))
