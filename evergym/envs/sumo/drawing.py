"""Draws the whole mat from above one side. Player 0 is blue, and player 1 is orange."""

from collections.abc import Sequence

import mujoco
import numpy as np

from evergym.core.game import PLAYERS
from evergym.envs.creatures.drawing import INK, WIDTH, Scene
from evergym.envs.sumo.arena import MAT_HALF_WIDTH, MAT_HEIGHT, RAIL
from evergym.rendering.canvas import font, pixels

_PAINTS = (96, 132, 178), (232, 140, 52)
_MAT, _SIDE, _RING, _SHADOW = (226, 214, 180), (176, 160, 124), (238, 230, 204), (190, 180, 152)
_EYE, _TARGET = np.array([(0, -6.4, 6.2), (0, -0.3, 0.6)])
_SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])


def draw(
    model: mujoco.MjModel, data: mujoco.MjData, captions: Sequence[str], seconds: float
) -> np.ndarray:
    scene, heights = Scene(_EYE, _TARGET), np.full(4, MAT_HEIGHT)
    top = np.c_[MAT_HALF_WIDTH * _SQUARE, heights]
    scene.faces(np.r_[top[:2], top[1::-1] * (1, 1, 0)][None], _SIDE)
    scene.faces(top[None], _MAT)
    scene.faces(np.c_[RAIL * _SQUARE, heights][None], _RING)
    scene.solids(model, data, {model.geom(f"rail_{n}").id: _SIDE for n in range(4)})
    colours = {
        geom: paint
        for player, paint in zip(PLAYERS, _PAINTS, strict=True)
        for geom in range(model.ngeom)
        if model.geom(geom).name.startswith(player)
    }
    scene.shadows(model, data, list(colours), MAT_HEIGHT, _SHADOW, top)
    scene.solids(model, data, colours)
    picture, type_ = scene.finish(), font(22)
    texts, inks = (captions[0], f"{seconds:.1f} s", captions[1]), (_PAINTS[0], INK, _PAINTS[1])
    for share, text, ink in zip((0, 0.5, 1), texts, inks, strict=True):
        label = type_.render(text, True, ink)
        picture.blit(label, (10 + share * (WIDTH - 20 - label.width), 8))
    return pixels(picture)
