"""Draws the Hexapod from the south, on squares a metre wide. Weaker legs are redder."""

import itertools
from collections.abc import Mapping

import mujoco
import numpy as np

from evergym.envs.creatures.drawing import HEIGHT, INK, WIDTH, Colour, Scene
from evergym.rendering.canvas import font, pixels, pygame

_BODY, _WEAK = (96, 132, 178), (226, 48, 40)
_GROUND, _SQUARE, _SHADOW = (226, 220, 204), (214, 207, 188), (178, 172, 158)
_EYE, _TARGET = np.array([(0.5, -3.6, 2.9), (0, 0, 0.5)])  # from the point under the torso
_SQUARES = np.array([(x, y, 0) for x, y in itertools.product(range(-8, 9), range(-3, 9))])
_CORNERS = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)])


def _paint(strength: float) -> Colour:
    return pygame.Color(_WEAK).lerp(_BODY, strength)[:3]  # type: ignore[return-value]


def draw(
    model: mujoco.MjModel,
    data: mujoco.MjData,
    strengths: Mapping[str, float],
    seconds: float,
    distance: float,
) -> np.ndarray:
    under = data.qpos[:3] * (1, 1, 0)
    scene = Scene(under + _EYE, under + _TARGET, _GROUND)
    squares = _SQUARES + np.floor(under)
    scene.faces(squares[squares.sum(axis=1) % 2 == 0, None] + _CORNERS, _SQUARE)
    colours = {model.geom("torso").id: _BODY} | {
        model.geom(f"{leg}_{part}").id: _paint(strength)
        for leg, strength in strengths.items()
        for part in ("thigh", "shin")
    }
    scene.shadows(model, data, list(colours), 0, _SHADOW)
    scene.solids(model, data, colours)
    picture, type_ = scene.finish(), font(20)
    picture.blit(type_.render(f"{seconds:.1f} s", True, INK), (10, 8))
    label = type_.render(f"{distance:.1f} m east", True, INK)
    picture.blit(label, label.get_rect(topright=(WIDTH - 10, 8)))
    weak = [f"{leg.replace('_', ' ')} {share:.0%}" for leg, share in strengths.items() if share < 1]
    label = type_.render(", ".join(weak), True, _WEAK, None, WIDTH - 20)
    picture.blit(label, label.get_rect(bottomleft=(10, HEIGHT - 6)))
    return pixels(picture)
