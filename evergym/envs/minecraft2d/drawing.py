"""Draws what the player sees, beside a panel with the whole map, the clock and the levels."""

import functools

import numpy as np

from evergym.envs.minecraft2d.art import SPRITE_SIZE, SPRITES, SPRITES_WITH_PLAYER
from evergym.envs.minecraft2d.tiles import (
    COBBLESTONE,
    DIAMOND,
    IRON,
    ITEMS,
    LEVEL_OF_CRAFT,
    LOG,
    WATER,
)
from evergym.rendering.canvas import font, pixels, pygame

# Lengths are in pixels.
_WINDOW_SIZE = 432
_PANEL_WIDTH = 208
_MAP_SIZE = 192
_MARGIN = 8
_PANEL_LEFT = _WINDOW_SIZE + _MARGIN
_CLOCK_TEXT_TOP = _MAP_SIZE + 14
_CLOCK_BAR_TOP = _MAP_SIZE + 31
_CLOCK_BAR_HEIGHT = 6
_CHECKLIST_TOP = _MAP_SIZE + 46
_CHECKLIST_COLUMNS = (_MARGIN, 28, 156)
_LINE_HEIGHT = 17
_FONT_SIZE = 19

_BACKGROUND = "#1d212b"
_WHITE = "#f2f2f2"
_GREY = "#6d7482"
_GOLD = "#ffd60a"
_RED = "#e5484d"

# On the map, ground has the colour of its sprite's corner, and resources stand out.
_MAP_COLOURS = SPRITES[:, 0, 0].copy()
_MAP_COLOURS[LOG] = (31, 92, 46)
_MAP_COLOURS[COBBLESTONE] = (60, 63, 70)
_MAP_COLOURS[IRON] = (232, 168, 124)
_MAP_COLOURS[DIAMOND] = (125, 249, 255)


def draw(
    tiles: np.ndarray, position: tuple[int, int], view: int, level: int, time_left: int, clock: int
) -> np.ndarray:
    """Return a picture of one game.

    Args:
        tiles: The world's tiles, by row and column.
        position: The player's row and column.
        view: The number of cells across the window that the player sees.
        level: The player's level.
        time_left: The steps that are left to gain the next level.
        clock: The steps that are allowed for each level.
    """
    canvas = pygame.Surface((_WINDOW_SIZE + _PANEL_WIDTH, _WINDOW_SIZE), depth=32)
    canvas.blit(_draw_window(tiles, position, view), (0, 0))
    canvas.blit(_draw_checklist(level), (_WINDOW_SIZE, 0))
    canvas.blit(_draw_map(tiles, position, view), (_PANEL_LEFT, _MARGIN))

    label = font(_FONT_SIZE).render(f"{time_left} steps left", True, _WHITE)
    canvas.blit(label, (_PANEL_LEFT, _CLOCK_TEXT_TOP))
    for colour, width in ((_GREY, _MAP_SIZE), (_GOLD, _MAP_SIZE * time_left / clock)):
        pygame.draw.rect(canvas, colour, (_PANEL_LEFT, _CLOCK_BAR_TOP, width, _CLOCK_BAR_HEIGHT))
    return pixels(canvas)


def _draw_window(tiles: np.ndarray, position: tuple[int, int], view: int) -> pygame.Surface:
    y, x = position
    reach = view // 2
    window = np.pad(tiles, reach, constant_values=WATER)[y : y + view, x : x + view]
    sprites = SPRITES[window]
    sprites[reach, reach] = SPRITES_WITH_PLAYER[tiles[y, x]]
    side = view * SPRITE_SIZE
    return _scaled_surface(sprites.swapaxes(1, 2).reshape(side, side, 3), _WINDOW_SIZE)


def _draw_map(tiles: np.ndarray, position: tuple[int, int], view: int) -> pygame.Surface:
    """Return the whole world, with the player and the outline of its window."""
    y, x = position
    reach = view // 2
    cell_size = _MAP_SIZE / len(tiles)
    surface = _scaled_surface(_MAP_COLOURS[tiles], _MAP_SIZE)
    outline = ((x - reach) * cell_size, (y - reach) * cell_size, view * cell_size, view * cell_size)
    pygame.draw.rect(surface, _WHITE, outline, width=1)
    player = ((x + 0.5) * cell_size, (y + 0.5) * cell_size)
    pygame.draw.circle(surface, _RED, player, radius=max(2.5, cell_size / 3))
    return surface


@functools.cache
def _draw_checklist(player_level: int) -> pygame.Surface:
    """Return the panel, with a line for each level that says how to gain it."""
    panel = pygame.Surface((_PANEL_WIDTH, _WINDOW_SIZE), depth=32)
    panel.fill(_BACKGROUND)
    crafting_keys = {level: key for key, level in enumerate(LEVEL_OF_CRAFT.tolist(), start=1)}
    for level, item in enumerate(ITEMS, start=1):
        if level <= player_level:
            colour = _WHITE
        elif level == player_level + 1:
            colour = _GOLD
        else:
            colour = _GREY
        method = f"craft {crafting_keys[level]}" if level in crafting_keys else "find"
        top = _CHECKLIST_TOP + _LINE_HEIGHT * (level - 1)
        for text, left in zip((str(level), item, method), _CHECKLIST_COLUMNS, strict=True):
            panel.blit(font(_FONT_SIZE).render(text, True, colour), (left, top))
    return panel


def _scaled_surface(picture: np.ndarray, side: int) -> pygame.Surface:
    surface = pygame.surfarray.make_surface(picture.swapaxes(0, 1))  # pygame indexes by x, then y
    return pygame.transform.scale(surface, (side, side))
