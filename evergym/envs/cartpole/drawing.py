"""Draws the track, the cart, its poles and the push. Lengths on the canvas are in pixels."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evergym.envs.cartpole.rewards import ANGLE_LIMIT, TRACK_LIMIT
from evergym.rendering.canvas import font, pixels, pygame

WIDTH, HEIGHT = 600, 300
_PIXELS_PER_METRE = 108
_RAIL_Y = 252
_HINGE_Y = 222
_TOP_MARGIN = 30
_CART_WIDTH, _CART_HEIGHT = 64, 26
_WHEEL_RADIUS = 6
_WHEEL_OFFSET = 20  # from the middle of the cart
_HINGE_OFFSET = 14  # from the middle of a cart with two poles
_POLE_HALF_WIDTH = 2.5
_ARROW_LENGTH = 40  # for the strongest push
_WEAKEST_PUSH_SHOWN = 0.01
_FURTHEST_X_SHOWN = 4  # m

_BACKGROUND = (250, 247, 240)
_INK = (38, 44, 58)
_GREY = (214, 210, 200)
_RED = (214, 69, 65)
_CART_COLOUR = (70, 92, 128)
_POLE_COLOURS = ((240, 150, 50), (64, 170, 130))


class PolePose(NamedTuple):
    """A pole as the picture needs it."""

    length: float  # m, from the hinge to the tip
    angle: float


def draw(
    x: float, poles: Sequence[PolePose], push: float, seconds: float, has_failed: bool
) -> np.ndarray:
    """Return a picture of one cart-pole.

    Args:
        x: The cart's position, in metres.
        poles: The one or two poles.
        push: The last force, from -1 to 1.
        seconds: The time since the episode began.
        has_failed: Whether to draw the cart red.
    """
    canvas = _draw_track().copy()
    shown_x = min(max(float(x), -_FURTHEST_X_SHOWN), _FURTHEST_X_SHOWN)
    centre = WIDTH / 2 + shown_x * _PIXELS_PER_METRE
    cart = pygame.Rect(0, 0, _CART_WIDTH, _CART_HEIGHT).move_to(midtop=(centre, _HINGE_Y - 3))

    # Poles that are too long for the picture are all shortened by the same factor.
    longest = max(pole.length for pole in poles)
    pole_scale = min(_PIXELS_PER_METRE, (_HINGE_Y - _TOP_MARGIN) / longest)
    offsets = (-_HINGE_OFFSET, _HINGE_OFFSET) if len(poles) > 1 else (0,)
    hinges = [pygame.Vector2(centre + offset, _HINGE_Y) for offset in offsets]

    for side in (-1, 1):
        limit = _point_at(hinges[0], side * ANGLE_LIMIT, poles[0].length * pole_scale)
        pygame.draw.aaline(canvas, _GREY, hinges[0], limit)
        wheel = (centre + side * _WHEEL_OFFSET, _RAIL_Y - _WHEEL_RADIUS)
        pygame.draw.aacircle(canvas, _INK, wheel, _WHEEL_RADIUS)
    pygame.draw.rect(canvas, _RED if has_failed else _CART_COLOUR, cart, border_radius=4)
    for hinge, pole, colour in zip(hinges, poles, _POLE_COLOURS, strict=False):
        _draw_pole(canvas, hinge, pole.angle, pole.length * pole_scale, colour)
    if abs(push) > _WEAKEST_PUSH_SHOWN:
        _draw_push(canvas, pygame.Vector2(centre, cart.centery), push)
    canvas.blit(font(20).render(f"{seconds:.2f} s", True, _INK), (10, 8))
    return pixels(canvas)


def _point_at(origin: pygame.Vector2, angle: float, distance: float) -> pygame.Vector2:
    """Return the point at a distance from `origin`, at an angle clockwise from straight up."""
    return origin + distance * pygame.Vector2(math.sin(angle), -math.cos(angle))


@functools.cache
def _draw_track() -> pygame.Surface:
    """Return the background: the rail, a mark at each metre, and the stops at the limits."""
    canvas = pygame.Surface((WIDTH, HEIGHT), depth=32)
    canvas.fill(_BACKGROUND)
    pygame.draw.line(canvas, _INK, (0, _RAIL_Y), (WIDTH, _RAIL_Y), width=2)
    for metres in range(-2, 3):
        mark_x = WIDTH / 2 + metres * _PIXELS_PER_METRE
        pygame.draw.line(canvas, _INK, (mark_x, _RAIL_Y), (mark_x, _RAIL_Y + 6))
        label = font(18).render(f"{metres} m", True, _INK)
        canvas.blit(label, label.get_rect(midtop=(mark_x, _RAIL_Y + 10)))
    for side in (-1, 1):
        stop_x = WIDTH / 2 + side * (float(TRACK_LIMIT) * _PIXELS_PER_METRE + _CART_WIDTH / 2 + 2)
        pygame.draw.line(canvas, _RED, (stop_x, _RAIL_Y - 30), (stop_x, _RAIL_Y), width=4)
    return canvas


def _draw_pole(
    canvas: pygame.Surface,
    hinge: pygame.Vector2,
    angle: float,
    length: float,
    colour: tuple[int, int, int],
) -> None:
    tip = _point_at(hinge, angle, length)
    across = _point_at(pygame.Vector2(), angle + math.pi / 2, _POLE_HALF_WIDTH)
    corners = [hinge + across, tip + across, tip - across, hinge - across]
    pygame.draw.polygon(canvas, colour, corners)
    pygame.draw.aalines(canvas, _INK, closed=True, points=corners)
    pygame.draw.aacircle(canvas, _BACKGROUND, hinge, 2)


def _draw_push(canvas: pygame.Surface, cart_centre: pygame.Vector2, push: float) -> None:
    """Draw an arrow against the side of the cart that is pushed."""
    direction = 1 if push > 0 else -1
    tip = cart_centre - (direction * (_CART_WIDTH / 2 + 3), 0)
    neck = tip - (direction * 6, 0)
    tail = tip - (direction * 6 + _ARROW_LENGTH * push, 0)
    pygame.draw.line(canvas, _RED, neck, tail, width=3)
    head = [tip, tip - (direction * 8, 5), tip - (direction * 8, -5)]
    pygame.draw.polygon(canvas, _RED, head)
