"""Draws the track, the cart, its poles and the push."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from evergym.envs.cartpole.dynamics import ANGLE_LIMIT, TRACK_LIMIT
from evergym.rendering.canvas import font, pixels, pygame

WIDTH, HEIGHT = 600, 300
_SCALE = 108  # pixels to the metre
_RAIL, _HINGE = 252, 222  # heights on the screen
_CART = 64, 26
_PAPER, _INK, _FAINT, _RED = (250, 247, 240), (38, 44, 58), (214, 210, 200), (214, 69, 65)
_CART_PAINT, _POLE_PAINTS = (70, 92, 128), ((240, 150, 50), (64, 170, 130))


def _towards(origin: pygame.Vector2, angle: float, length: float) -> pygame.Vector2:
    return origin + length * pygame.Vector2(math.sin(angle), -math.cos(angle))


@functools.cache
def _track() -> pygame.Surface:
    canvas = pygame.Surface((WIDTH, HEIGHT), depth=32)
    canvas.fill(_PAPER)
    pygame.draw.line(canvas, _INK, (0, _RAIL), (WIDTH, _RAIL), 2)
    for metre in range(-2, 3):
        at = WIDTH / 2 + metre * _SCALE
        pygame.draw.line(canvas, _INK, (at, _RAIL), (at, _RAIL + 6))
        label = font(18).render(f"{metre} m", True, _INK)
        canvas.blit(label, label.get_rect(midtop=(at, _RAIL + 10)))
    for side in (-1, 1):
        at = WIDTH / 2 + side * (float(TRACK_LIMIT) * _SCALE + _CART[0] / 2 + 2)
        pygame.draw.line(canvas, _RED, (at, _RAIL - 30), (at, _RAIL), 4)
    return canvas


def draw(
    x: float, poles: Sequence[tuple[float, float]], push: float, seconds: float, failed: bool
) -> np.ndarray:
    """`poles` are each one's full length and angle, and `push` is from -1 to 1."""
    canvas = _track().copy()
    centre = WIDTH / 2 + min(max(float(x), -4), 4) * _SCALE
    body = pygame.Rect((0, 0), _CART).move_to(midtop=(centre, _HINGE - 3))
    # Poles too long for the picture are shortened alike.
    scale = min(_SCALE, (_HINGE - 30) / max(length for length, _ in poles))
    offsets = (-14, 14) if len(poles) > 1 else (0,)
    hinges = [pygame.Vector2(centre + offset, _HINGE) for offset in offsets]
    for side in (-1, 1):
        end = _towards(hinges[0], side * ANGLE_LIMIT, poles[0][0] * scale)
        pygame.draw.aaline(canvas, _FAINT, hinges[0], end)
        pygame.draw.aacircle(canvas, _INK, (centre + side * 20, _RAIL - 6), 6)
    pygame.draw.rect(canvas, _RED if failed else _CART_PAINT, body, border_radius=4)
    for hinge, (length, angle), paint in zip(hinges, poles, _POLE_PAINTS, strict=False):
        tip = _towards(hinge, angle, length * scale)
        across = _towards(pygame.Vector2(), angle + math.pi / 2, 2.5)
        corners = [hinge + across, tip + across, tip - across, hinge - across]
        pygame.draw.polygon(canvas, paint, corners)
        pygame.draw.aalines(canvas, _INK, True, corners)
        pygame.draw.aacircle(canvas, _PAPER, hinge, 2)
    if abs(push) > 0.01:
        side = 1 if push > 0 else -1
        tip = pygame.Vector2(centre - side * (_CART[0] / 2 + 3), body.centery)
        pygame.draw.line(canvas, _RED, tip - (side * 6, 0), tip - (side * 6 + 40 * push, 0), 3)
        pygame.draw.polygon(canvas, _RED, [tip, tip - (side * 8, 5), tip - (side * 8, -5)])
    canvas.blit(font(20).render(f"{seconds:.2f} s", True, _INK), (10, 8))
    return pixels(canvas)
