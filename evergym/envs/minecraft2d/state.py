"""The structs that Python and the compiled step share: a task's record, and a lane's world.

A world's tiles are stored row by row, inside a border of water that is one cell wide. A *cell* is
an index into that array, so the border needs no special case, and a move adds a constant.
"""

from typing import Annotated

from evergym.compiled.jit import inline
from evergym.compiled.structs import Bits64, Byte, Struct
from evergym.envs.minecraft2d.task import MAX_SIZE

MAX_CELLS = (MAX_SIZE + 2) ** 2


class TaskRecord(Struct):
    """A lane's task, and the simulator's options, in the form that compiled code reads."""

    # Only a reset reads these, so a new task changes no running episode.
    size: int
    clock: int
    is_wild: int
    log_chance: float
    cobblestone_chance: float
    iron_chance: float
    water_threshold: float
    lava_threshold: float
    has_fixed_layout: int
    layout_seed: Bits64

    # These are the same in every lane's record.
    window_width: int  # the cells across the window that the player sees
    rewarded_levels: int  # a bit for each level


class World(Struct):
    """One lane's running episode. Checkpoints record these fields' names and order."""

    size: int  # the cells along a side, without the border
    clock: int  # the steps allowed for each level
    place: int  # the player's cell
    level: int
    time_left: int
    tiles: Annotated[list[Byte], MAX_CELLS]


@inline
def row_stride(world: World) -> int:
    """Return the number of cells in a row, with its border."""
    return world.size + 2


@inline
def cell_at(world: World, y: int, x: int) -> int:
    """Return the cell at a row and a column, which count from 0 inside the border."""
    return (y + 1) * row_stride(world) + x + 1


@inline
def move_offsets(world: World) -> tuple[int, int, int, int]:
    """Return what each of the `MOVES` adds to a cell."""
    stride = row_stride(world)
    return -stride, 1, stride, -1
