"""What an action does. A player gains each level by walking onto a resource, or by crafting."""

from evergym.compiled.jit import inline
from evergym.envs.minecraft2d.state import World, move_offsets
from evergym.envs.minecraft2d.tiles import LEVEL_OF_CRAFT, LEVEL_OF_TILE, NUM_MOVES


@inline
def is_legal(world: World, action: int) -> bool:
    """Return whether an action would do something: a move into no wall, or the next craft."""
    next_level = world.level + 1
    if action < NUM_MOVES:
        return LEVEL_OF_TILE[world.tiles[_destination(world, action)]] <= next_level
    return LEVEL_OF_CRAFT[action - NUM_MOVES] == next_level


@inline
def apply_action(world: World, action: int) -> bool:
    """Take one step of the game, and return whether it gained a level, which restarts the clock."""
    world.time_left -= 1
    if not is_legal(world, action):
        return False
    if action < NUM_MOVES:
        world.place = _destination(world, action)
        if LEVEL_OF_TILE[world.tiles[world.place]] != world.level + 1:
            return False
    world.level += 1
    world.time_left = world.clock
    return True


@inline
def _destination(world: World, move: int) -> int:
    return world.place + move_offsets(world)[move]
