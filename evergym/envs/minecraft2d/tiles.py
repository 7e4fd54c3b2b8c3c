"""The game's tables: the tiles, the items that mark its levels, and the actions."""

import numpy as np

# The order matters. Tiles before WATER can always be walked on, and those from LOG on are the
# resources, in the order in which the player needs them.
TILES = ("grass", "sand", "dirt", "stone", "water", "lava", "log", "cobblestone", "iron", "diamond")
GRASS, SAND, DIRT, STONE, WATER, LAVA, LOG, COBBLESTONE, IRON, DIAMOND = range(len(TILES))

ITEMS = (
    "log",
    "plank",
    "stick",
    "wooden pickaxe",
    "cobblestone",
    "stone pickaxe",
    "iron ore",
    "iron ingot",
    "iron pickaxe",
    "diamond",
    "diamond pickaxe",
)
"""The item that marks each level, from level 1. The player starts at level 0."""

TOP_LEVEL = len(ITEMS)

_UNREACHABLE_LEVEL = 99
_LEVELS = {LOG: 1, COBBLESTONE: 5, IRON: 7, DIAMOND: 10, WATER: _UNREACHABLE_LEVEL}
LEVEL_OF_TILE = np.array([_LEVELS.get(tile, 0) for tile in range(len(TILES))])
"""The level that each tile gives. A tile is a wall until the player is one level short of that."""

LEVEL_OF_CRAFT = np.array([n for n in range(1, TOP_LEVEL + 1) if n not in LEVEL_OF_TILE])
"""The level that each crafting action gives: one action for each level that no tile gives."""

MOVES = ("up", "right", "down", "left")
NUM_MOVES = len(MOVES)

ACTIONS = (*MOVES, *(ITEMS[level - 1] for level in LEVEL_OF_CRAFT))
NUM_ACTIONS = len(ACTIONS)
