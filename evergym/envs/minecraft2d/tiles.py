"""The kinds of tile, and the levels that they give."""

import numpy as np

TILES = "grass", "sand", "dirt", "stone", "water", "lava", "log", "cobblestone", "iron", "diamond"
GRASS, SAND, DIRT, STONE, WATER, LAVA, LOG, COBBLESTONE, IRON, DIAMOND = range(len(TILES))

ITEMS = (
    *("log", "plank", "stick", "wooden pickaxe", "cobblestone", "stone pickaxe"),
    *("iron ore", "iron ingot", "iron pickaxe", "diamond", "diamond pickaxe"),
)
TOP_LEVEL = len(ITEMS)

NEVER = 99
LEVEL_OF = np.array([0, 0, 0, 0, NEVER, 0, 1, 5, 7, 10])
"""The level that each tile gives. A tile is a wall until the player is one level short of it."""

MOVES = "up", "right", "down", "left"
NUM_MOVES = len(MOVES)
CRAFTS = np.array([level for level in range(1, TOP_LEVEL + 1) if level not in LEVEL_OF])
"""The level that each action after the moves gives."""

ACTIONS = (*MOVES, *(ITEMS[level - 1] for level in CRAFTS))
NUM_ACTIONS = len(ACTIONS)
