"""Draws the Hexapod from the south, on squares a metre wide. Weaker legs are redder."""

import itertools
from collections.abc import Mapping

import mujoco
import numpy as np

from evergym.envs.creatures.drawing import HEIGHT, INK, MARGIN, WIDTH, Colour, Scene
from evergym.rendering.canvas import font, pixels, pygame

_BODY_COLOUR = (96, 132, 178)
_WEAK_COLOUR = (226, 48, 40)
_LIGHT_SQUARE_COLOUR = (226, 220, 204)
_DARK_SQUARE_COLOUR = (214, 207, 188)
_SHADOW_COLOUR = (178, 172, 158)

# These are in metres from the point on the ground under the torso.
_CAMERA = np.array([0.5, -3.6, 2.9])
_TARGET = np.array([0, 0, 0.5])
_SQUARES_IN_VIEW = np.array([(x, y, 0) for x, y in itertools.product(range(-8, 9), range(-3, 9))])

_SQUARE_CORNERS = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)])


def draw(
    model: mujoco.MjModel,
    data: mujoco.MjData,
    strengths: Mapping[str, float],
    seconds: float,
    distance: float,
) -> np.ndarray:
    """Return a picture of one Hexapod, from a camera that follows it.

    Args:
        model: The Hexapod's model.
        data: Its state, with the kinematics computed.
        strengths: Each leg's share of its full torque, by name.
        seconds: The time since the episode began.
        distance: How far east it has run, in metres.
    """
    under_torso = data.qpos[:3] * (1, 1, 0)
    scene = Scene(under_torso + _CAMERA, under_torso + _TARGET, _LIGHT_SQUARE_COLOUR)
    squares = _SQUARES_IN_VIEW + np.floor(under_torso)
    is_dark = squares.sum(axis=1) % 2 == 0
    scene.draw_polygons(squares[is_dark, None] + _SQUARE_CORNERS, _DARK_SQUARE_COLOUR)

    colours = {model.geom("torso").id: _BODY_COLOUR}
    for leg, strength in strengths.items():
        for part in ("thigh", "shin"):
            colours[model.geom(f"{leg}_{part}").id] = _leg_colour(strength)
    scene.draw_shadows(model, data, list(colours), height=0, colour=_SHADOW_COLOUR)
    scene.draw_solids(model, data, colours)

    picture = scene.finish()
    _draw_captions(picture, strengths, seconds, distance)
    return pixels(picture)


def _leg_colour(strength: float) -> Colour:
    colour = pygame.Color(_WEAK_COLOUR).lerp(_BODY_COLOUR, strength)
    return colour.r, colour.g, colour.b


def _draw_captions(
    picture: pygame.Surface, strengths: Mapping[str, float], seconds: float, distance: float
) -> None:
    typeface = font(20)
    picture.blit(typeface.render(f"{seconds:.1f} s", True, INK), (MARGIN, 8))
    label = typeface.render(f"{distance:.1f} m east", True, INK)
    picture.blit(label, label.get_rect(topright=(WIDTH - MARGIN, 8)))

    weak_legs = [
        f"{leg.replace('_', ' ')} {strength:.0%}"
        for leg, strength in strengths.items()
        if strength < 1
    ]
    label = typeface.render(", ".join(weak_legs), True, _WEAK_COLOUR, wraplength=WIDTH - 2 * MARGIN)
    picture.blit(label, label.get_rect(bottomleft=(MARGIN, HEIGHT - 6)))
