"""Checks that a world can be solved, by a breadth-first search for each resource in turn."""

from typing import Annotated

from evergym.compiled.jit import inline, routine
from evergym.compiled.structs import Byte, Short, Struct, stack_structs
from evergym.envs.minecraft2d.state import MAX_CELLS, World, move_offsets, row_stride
from evergym.envs.minecraft2d.tiles import DIAMOND, LOG, WATER

_NOWHERE = 0  # this cell is in the border, so no resource is ever there


class _Search(Struct):
    queue: Annotated[list[Short], MAX_CELLS]
    is_open: Annotated[list[Byte], MAX_CELLS]  # walkable, and not yet visited


@inline
def is_solvable(world: World) -> bool:
    """Return whether walking to the nearest of each resource in turn wins within the clock."""
    cell = world.place
    for resource in range(LOG, DIAMOND + 1):
        cell = _find_nearest(world, cell, resource)
        if cell == _NOWHERE:
            return False
    return True


@routine
def _find_nearest(world: World, start: int, resource: int) -> int:
    """Return the nearest cell with a resource, for a player who needs it next, or `_NOWHERE`."""
    search = stack_structs(_Search, 1)
    num_cells = row_stride(world) * row_stride(world)
    for cell in range(num_cells):
        tile = world.tiles[cell]
        is_ground = tile < WATER
        is_unlocked_resource = (tile >= LOG) & (tile <= resource)
        search.is_open[cell] = is_ground | is_unlocked_resource

    offsets = move_offsets(world)
    search.queue[0] = start
    search.is_open[start] = False
    frontier_start = 0
    queue_end = 1
    for _ in range(min(world.clock, num_cells)):  # each round goes one step further
        frontier_end = queue_end
        for index in range(frontier_start, frontier_end):
            for offset in offsets:
                cell = search.queue[index] + offset
                if world.tiles[cell] == resource:
                    return cell
                # Always write, and keep the entry only if the cell is open: a branch is slower.
                search.queue[queue_end] = cell
                queue_end += search.is_open[cell]
                search.is_open[cell] = False
        frontier_start = frontier_end
    return _NOWHERE
