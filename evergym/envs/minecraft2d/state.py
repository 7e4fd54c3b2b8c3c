"""What a lane holds, as compiled code sees it."""

from typing import Annotated

from evergym.compiled.structs import Bits64, Byte, Struct
from evergym.envs.minecraft2d.task import MAX_SIZE

MAX_CELLS = (MAX_SIZE + 2) ** 2


class Rules(Struct):
    """A task and the options, as a reset reads them."""

    size: int
    clock: int
    wild: int
    log_chance: float
    cobblestone_chance: float
    iron_chance: float
    water_above: float
    lava_above: float
    fixed: int
    layout_seed: Bits64
    window: int
    rewarded: int  # a bit for each level


class World(Struct):
    size: int
    clock: int
    place: int  # the player's, in `tiles`
    level: int
    time_left: int
    # By rows of size + 2, with a rim of water.
    tiles: Annotated[list[Byte], MAX_CELLS]
