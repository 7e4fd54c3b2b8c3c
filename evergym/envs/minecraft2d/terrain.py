"""Generates worlds, and keeps only those that can be solved. The wild terrain follows Crafter's."""

import numpy as np

from evergym.compiled.jit import inline, routine
from evergym.compiled.maths import random_bits, tanh, uniform
from evergym.compiled.simd import Real, f32, fma, load, sqrt, store, where
from evergym.compiled.structs import Bits64, data_pointer, offset_by, stack_floats, stack_structs
from evergym.envs.minecraft2d import noise
from evergym.envs.minecraft2d.noise import CHUNK, NUM_FIELDS, NoiseField, noise_at, prepare_row
from evergym.envs.minecraft2d.solvability import is_solvable
from evergym.envs.minecraft2d.state import TaskRecord, World, cell_at, row_stride
from evergym.envs.minecraft2d.task import MAX_SIZE
from evergym.envs.minecraft2d.tiles import (
    COBBLESTONE,
    DIAMOND,
    DIRT,
    GRASS,
    IRON,
    LAVA,
    LOG,
    SAND,
    STONE,
    WATER,
)

WETNESS_BIAS = 0.1
"""What is added to the lakes' noise, before it is compared with the task's threshold."""

_MOUNTAIN_HEIGHT = 0.15
_DEEP_MOUNTAIN_HEIGHT = 0.3  # caves and lava lie only above this
_SHORE_HALF_WIDTH = 0.05  # in wetness
_SECOND_DIAMOND_CHANCE = 0.5
_TRIES_PER_CELL = 4  # to place one tile

_BITS_PER_DRAW = 16  # each cell's random number has this many
_DRAWS_PER_WORD = 64 // _BITS_PER_DRAW
_DRAW_MASK = 2**_BITS_PER_DRAW - 1
_DRAW_UNIT = 2.0**-_BITS_PER_DRAW

_COLUMN_NUMBERS = f32(np.arange(MAX_SIZE))


@routine
def generate_world(world: World, task: TaskRecord, stream: list[Bits64], max_tries: int) -> bool:
    """Generate worlds until one is solvable, and return whether one was within `max_tries`."""
    world.size = task.size
    world.clock = task.clock
    for cell in range(row_stride(world) ** 2):
        world.tiles[cell] = WATER
    for _ in range(max_tries):
        if task.is_wild:
            has_resources = _generate_wild(world, task, stream)
        else:
            has_resources = _generate_meadow(world, stream)
        if has_resources and is_solvable(world):
            return True
    return False


@inline
def _generate_meadow(world: World, stream: list[Bits64]) -> bool:
    """Lay grass, with the player and one of each resource on it. Return whether all were placed."""
    for y in range(world.size):
        for x in range(world.size):
            world.tiles[cell_at(world, y, x)] = GRASS
    world.place = _random_cell(world, stream)
    all_placed = True
    for resource in range(LOG, DIAMOND + 1):
        all_placed &= _place_at_random(world, resource, GRASS, stream)
    return all_placed


@routine
def _generate_wild(world: World, task: TaskRecord, stream: list[Bits64]) -> bool:
    """Lay a landscape around the player, with one or two diamonds. Return whether it has any."""
    size = world.size
    fields = stack_structs(NoiseField, NUM_FIELDS)
    scratch = stack_floats(CHUNK)
    for y in range(size):
        prepare_row(fields, y, size, stream)
        row = offset_by(world.tiles, cell_at(world, y, 0))
        for x in range(0, size, CHUNK):
            draws = _draw_uniforms(stream, scratch)
            store(scratch, 0, _wild_tiles(task, fields, y, x, draws))
            for index in range(min(CHUNK, size - x)):
                row[x + index] = np.int32(scratch[index])

    world.place = cell_at(world, size // 2, size // 2)
    has_diamond = _place_at_random(world, DIAMOND, STONE, stream)
    if has_diamond and uniform(stream, 0) < _SECOND_DIAMOND_CHANCE:
        _place_at_random(world, DIAMOND, STONE, stream)
    return has_diamond


@inline
def _draw_uniforms(stream: list[Bits64], scratch: list[Real]) -> Real:
    """Return a random number in [0, 1) for each cell of a chunk."""
    for start in range(0, CHUNK, _DRAWS_PER_WORD):
        word = random_bits(stream, 0)
        for index in range(_DRAWS_PER_WORD):
            draw = (word >> np.uint64(_BITS_PER_DRAW * index)) & np.uint64(_DRAW_MASK)
            scratch[start + index] = np.int32(draw)
    return load(scratch, 0, CHUNK) * _DRAW_UNIT


@inline
def _wild_tiles(task: TaskRecord, fields: list[NoiseField], y: int, x: int, draws: Real) -> Real:
    """Return the tiles of the chunk of row `y` that begins at column `x`."""
    # The clearing around the player is a sigmoid of the distance, from 1 at the centre to 0.
    across = load(data_pointer(_COLUMN_NUMBERS), x, CHUNK) - task.size // 2
    down = y - task.size // 2
    distance = sqrt(fma(across, across, down * down))
    clearing = 0.5 + 0.5 * tanh(2 - 0.5 * distance + noise_at(fields, noise.CLEARING, y, x))

    # Wetness and height each have two octaves of noise, and sink towards the clearing.
    wetness = noise_at(fields, noise.LAKES, y, x) + 0.15 * noise_at(fields, noise.SHORES, y, x)
    wetness = wetness + WETNESS_BIAS - 2 * clearing
    height = noise_at(fields, noise.RANGES, y, x) + 0.3 * noise_at(fields, noise.CRAGS, y, x)
    height = height * (1 / 1.3) - 4 * clearing - 0.3 * wetness

    lowland = _lowland_tiles(task, fields, y, x, draws, wetness)
    mountain = _mountain_tiles(task, fields, y, x, draws, height)
    tiles = where(height > _MOUNTAIN_HEIGHT, mountain, lowland)
    return where(clearing > 0.5, GRASS, tiles)


@inline
def _lowland_tiles(
    task: TaskRecord, fields: list[NoiseField], y: int, x: int, draws: Real, wetness: Real
) -> Real:
    """Return a chunk of woods, lakes and beaches. Each `where` overrides those before it."""
    is_log = (noise_at(fields, noise.WOODS, y, x) > 0) & (draws < task.log_chance)
    is_shore = abs(wetness - task.water_threshold) <= _SHORE_HALF_WIDTH
    is_beach = is_shore & (noise_at(fields, noise.BEACHES, y, x) > -0.2)

    tiles = where(is_log, LOG, GRASS)
    tiles = where(wetness > task.water_threshold, WATER, tiles)
    return where(is_beach, SAND, tiles)


@inline
def _mountain_tiles(
    task: TaskRecord, fields: list[NoiseField], y: int, x: int, draws: Real, height: Real
) -> Real:
    """Return a chunk of stone, lava, ores and caves. Each `where` overrides those before it."""
    is_deep = height > _DEEP_MOUNTAIN_HEIGHT
    is_lava = is_deep & (noise_at(fields, noise.LAVA_POOLS, y, x) > task.lava_threshold)

    # A cell has one random number: cobblestone takes its low end, and iron a share of the rest.
    in_cobblestone_vein = noise_at(fields, noise.COBBLESTONE_VEINS, y, x) > 0
    cobblestone_limit = where(in_cobblestone_vein, task.cobblestone_chance, 0)
    in_iron_vein = noise_at(fields, noise.IRON_VEINS, y, x) > 0.4
    iron_limit = fma(1 - cobblestone_limit, task.iron_chance, cobblestone_limit)

    is_cave = is_deep & (noise_at(fields, noise.CAVES, y, x) > 0.15)
    is_tunnel_down = noise_at(fields, noise.TUNNELS_DOWN, y, x) > 0.4
    is_tunnel_across = noise_at(fields, noise.TUNNELS_ACROSS, y, x) > 0.4

    tiles = where(is_lava, LAVA, STONE)
    tiles = where(in_iron_vein & (draws < iron_limit), IRON, tiles)
    tiles = where(draws < cobblestone_limit, COBBLESTONE, tiles)
    return where(is_cave | is_tunnel_down | is_tunnel_across, DIRT, tiles)


@inline
def _random_cell(world: World, stream: list[Bits64]) -> int:
    y, x = divmod(int(uniform(stream, 0) * world.size**2), world.size)
    return cell_at(world, y, x)


@inline
def _place_at_random(world: World, tile: int, onto: int, stream: list[Bits64]) -> bool:
    """Replace a random `onto` tile, other than the player's, and return whether one was hit."""
    for _ in range(_TRIES_PER_CELL * world.size**2):
        cell = _random_cell(world, stream)
        if world.tiles[cell] == onto and cell != world.place:
            world.tiles[cell] = tile
            return True
    return False
