"""The reward for a level, and the ways in which an episode ends."""

from evergym.compiled.jit import inline
from evergym.envs.minecraft2d.state import TaskRecord, World
from evergym.envs.minecraft2d.tiles import LAVA, TOP_LEVEL


@inline
def level_reward(task: TaskRecord, level: int) -> int:
    """Return the reward for gaining a level: 1, or 0 if the options leave that level out."""
    return (task.rewarded_levels >> level) & 1


@inline
def has_won(world: World) -> bool:
    """Return whether the player has crafted the last item."""
    return world.level == TOP_LEVEL


@inline
def has_lost(world: World) -> bool:
    """Return whether the clock has run out, or the player has walked into lava."""
    return world.time_left == 0 or world.tiles[world.place] == LAVA
