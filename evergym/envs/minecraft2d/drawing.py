"""Draws what the player sees, beside the whole map, the levels and the clock."""

import functools

import numpy as np

from evergym.envs.minecraft2d.art import SIDE, SPRITES, STANDING
from evergym.envs.minecraft2d.tiles import CRAFTS, ITEMS, LOG, WATER
from evergym.rendering.canvas import font, pixels, pygame

_WINDOW, _PANEL, _MAP = 432, 208, 192  # pixels
_PAPER, _INK, _FAINT, _GOLD, _RED = "#1d212b", "#f2f2f2", "#6d7482", "#ffd60a", "#e5484d"
_MAP_COLOURS = SPRITES[:, 0, 0].copy()
_MAP_COLOURS[LOG:] = (31, 92, 46), (60, 63, 70), (232, 168, 124), (125, 249, 255)


def _surface(picture: np.ndarray, side: int) -> pygame.Surface:
    return pygame.transform.scale(
        pygame.surfarray.make_surface(picture.swapaxes(0, 1)), (side, side)
    )


@functools.cache
def _checklist(level: int) -> pygame.Surface:
    """The levels, with the key that crafts each."""
    canvas = pygame.Surface((_PANEL, _WINDOW), depth=32)
    canvas.fill(_PAPER)
    for index, item in enumerate(ITEMS):
        colour = _INK if index < level else _GOLD if index == level else _FAINT
        how = f"craft {list(CRAFTS).index(index + 1) + 1}" if index + 1 in CRAFTS else "find"
        for text, left in (f"{index + 1}", 8), (item, 28), (how, 156):
            canvas.blit(font(19).render(text, True, colour), (left, _MAP + 46 + 17 * index))
    return canvas


def draw(
    tiles: np.ndarray, place: tuple[int, int], view: int, level: int, time_left: int, clock: int
) -> np.ndarray:
    (y, x), half = place, view // 2
    near = np.pad(tiles, half, constant_values=WATER)[y : y + view, x : x + view]
    sprites = SPRITES[near]
    sprites[half, half] = STANDING[tiles[y, x]]
    canvas = pygame.Surface((_WINDOW + _PANEL, _WINDOW), depth=32)
    canvas.blit(_surface(sprites.swapaxes(1, 2).reshape(view * SIDE, -1, 3), _WINDOW), (0, 0))
    canvas.blit(_checklist(level), (_WINDOW, 0))

    chart, cell = _surface(_MAP_COLOURS[tiles], _MAP), _MAP / len(tiles)
    frame = (x - half) * cell, (y - half) * cell, view * cell, view * cell
    pygame.draw.rect(chart, _INK, frame, 1)
    pygame.draw.circle(chart, _RED, ((x + 0.5) * cell, (y + 0.5) * cell), max(2.5, cell / 3))
    canvas.blit(chart, (_WINDOW + 8, 8))
    canvas.blit(font(19).render(f"{time_left} steps left", True, _INK), (_WINDOW + 8, _MAP + 14))
    pygame.draw.rect(canvas, _FAINT, (_WINDOW + 8, _MAP + 31, _MAP, 6))
    pygame.draw.rect(canvas, _GOLD, (_WINDOW + 8, _MAP + 31, _MAP * time_left / clock, 6))
    return pixels(canvas)
