"""Generates worlds, and keeps only those that can be solved."""

from typing import Annotated

import numpy as np

from evergym.compiled.jit import inline, routine
from evergym.compiled.maths import random_bits, tanh, uniform
from evergym.compiled.simd import Real, f32, fma, load, sqrt, store, where
from evergym.compiled.structs import (
    Bits64,
    Byte,
    Short,
    Struct,
    data_pointer,
    floats,
    local,
    offset_by,
)
from evergym.envs.minecraft2d import noise as fields
from evergym.envs.minecraft2d.noise import NUM_FIELDS, WIDTH, Field, noise, reach_row
from evergym.envs.minecraft2d.state import MAX_CELLS, Rules, World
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

_COLUMNS = f32(np.arange(MAX_SIZE))


class _Search(Struct):
    queue: Annotated[list[Short], MAX_CELLS]
    unvisited: Annotated[list[Byte], MAX_CELLS]


@inline
def _wild_tiles(rules: Rules, own: list[Field], y: int, x: int, luck: Real) -> Real:
    """The tiles of WIDTH cells. Each rule below overrides those before it."""
    across, down = load(data_pointer(_COLUMNS), x, WIDTH) - rules.size // 2, y - rules.size // 2
    distance = sqrt(fma(across, across, down * down))
    clearing = 0.5 + 0.5 * tanh(2 - 0.5 * distance + noise(own, fields.CLEARING, y, x))  # a sigmoid
    wet = (
        noise(own, fields.LAKES, y, x) + 0.15 * noise(own, fields.SHORES, y, x) + 0.1 - 2 * clearing
    )
    high = (noise(own, fields.RANGES, y, x) + 0.3 * noise(own, fields.CRAGS, y, x)) * (1 / 1.3)
    high = high - 4 * clearing - 0.3 * wet

    tile = where((noise(own, fields.WOODS, y, x) > 0) & (luck < rules.log_chance), LOG, GRASS)
    tile = where(wet > rules.water_above, WATER, tile)
    shore = abs(wet - rules.water_above) <= 0.05
    tile = where(shore & (noise(own, fields.BEACHES, y, x) > -0.2), SAND, tile)

    rock = where(
        (high > 0.3) & (noise(own, fields.LAVA_POOLS, y, x) > rules.lava_above), LAVA, STONE
    )
    # A cell has one random number: cobblestone takes its low end, and iron a share of the rest.
    cobbled = noise(own, fields.COBBLESTONE_VEINS, y, x) > 0
    taken = where(cobbled, rules.cobblestone_chance, 0)
    iron = (noise(own, fields.IRON_VEINS, y, x) > 0.4) & (
        luck < fma(1 - taken, rules.iron_chance, taken)
    )
    rock = where(luck < taken, COBBLESTONE, where(iron, IRON, rock))
    cave = (noise(own, fields.CAVES, y, x) > 0.15) & (high > 0.3)
    tunnel = (noise(own, fields.TUNNELS_DOWN, y, x) > 0.4) | (
        noise(own, fields.TUNNELS_ACROSS, y, x) > 0.4
    )
    tile = where(high > 0.15, where(cave | tunnel, DIRT, rock), tile)
    return where(clearing > 0.5, GRASS, tile)


@inline
def _random_cell(world: World, stream: list[Bits64]) -> int:
    y, x = divmod(int(uniform(stream, 0) * world.size**2), world.size)
    return (y + 1) * (world.size + 2) + x + 1


@inline
def _scatter(world: World, tile: int, onto: int, stream: list[Bits64]) -> bool:
    """Put a tile on a random cell of another kind, away from the player. False if none is found."""
    for _ in range(4 * world.size**2):
        cell = _random_cell(world, stream)
        if world.tiles[cell] == onto and cell != world.place:
            world.tiles[cell] = tile
            return True
    return False


@routine
def _lay_wild(world: World, rules: Rules, stream: list[Bits64]) -> bool:
    own, values, size = local(Field, NUM_FIELDS), floats(WIDTH), world.size
    for y in range(size):
        reach_row(own, y, size, stream)
        row = offset_by(world.tiles, (y + 1) * (size + 2) + 1)
        for x in range(0, size, WIDTH):
            for start in range(0, WIDTH, 4):
                bits = random_bits(stream, 0)
                for index in range(4):
                    values[start + index] = np.int32(
                        bits >> np.uint64(16 * index) & np.uint64(0xFFFF)
                    )
            store(values, 0, _wild_tiles(rules, own, y, x, load(values, 0, WIDTH) * 2.0**-16))
            for index in range(min(WIDTH, size - x)):
                row[x + index] = np.int32(values[index])
    world.place = (size // 2 + 1) * (size + 3)
    found = _scatter(world, DIAMOND, STONE, stream)
    if found and uniform(stream, 0) < 0.5:
        _scatter(world, DIAMOND, STONE, stream)
    return found


@inline
def _lay_meadow(world: World, stream: list[Bits64]) -> bool:
    for y in range(1, world.size + 1):
        for x in range(1, world.size + 1):
            world.tiles[y * (world.size + 2) + x] = GRASS
    world.place, placed = _random_cell(world, stream), True
    for tile in range(LOG, DIAMOND + 1):
        placed &= _scatter(world, tile, GRASS, stream)
    return placed


@routine
def _nearest(world: World, start: int, wanted: int) -> int:
    """The nearest tile of a kind that a player who needs it can reach within the clock, or 0."""
    search, stride = local(_Search, 1), world.size + 2
    for cell in range(stride * stride):
        tile = world.tiles[cell]
        search.unvisited[cell] = (tile < WATER) | (tile >= LOG) & (tile <= wanted)
    search.queue[0], search.unvisited[start], head, end = start, False, 0, 1
    for _ in range(min(world.clock, stride * stride)):
        for index in range(head, end):
            head = index + 1
            for step in (-stride, 1, stride, -1):
                cell = search.queue[index] + step
                if world.tiles[cell] == wanted:
                    return cell
                search.queue[end] = cell
                end += search.unvisited[cell]
                search.unvisited[cell] = False
    return 0


@routine
def generate(world: World, rules: Rules, stream: list[Bits64], tries: int) -> bool:
    """Lay a world that is solved by walking to the nearest resource of each kind in turn."""
    world.size, world.clock = rules.size, rules.clock
    for cell in range((world.size + 2) ** 2):
        world.tiles[cell] = WATER
    for _ in range(tries):
        laid = _lay_wild(world, rules, stream) if rules.wild else _lay_meadow(world, stream)
        place = world.place if laid else 0
        for wanted in range(LOG, DIAMOND + 1):
            place = _nearest(world, place, wanted) if place else 0
        if place:
            return True
    return False
