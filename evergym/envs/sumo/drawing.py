"""Draws the whole mat from above one side. Player 0 is blue, and player 1 is orange."""

from collections.abc import Sequence

import mujoco
import numpy as np

from evergym.core.game import PLAYERS
from evergym.envs.creatures.drawing import INK, MARGIN, WIDTH, Scene
from evergym.envs.sumo.arena import MAT_HALF_WIDTH, MAT_HEIGHT, NUM_RAILS, RAIL_HALF_WIDTH
from evergym.rendering.canvas import font, pixels, pygame

_PLAYER_COLOURS = ((96, 132, 178), (232, 140, 52))
_MAT_COLOUR = (226, 214, 180)
_MAT_SIDE_COLOUR = (176, 160, 124)
_RING_COLOUR = (238, 230, 204)
_SHADOW_COLOUR = (190, 180, 152)

_CAMERA = np.array([0, -6.4, 6.2])
_TARGET = np.array([0, -0.3, 0.6])


def _square_on_mat(half_width: float) -> np.ndarray:
    """Return the corners of a centred square at the mat's height, the two nearest first."""
    signs = [(-1, -1), (1, -1), (1, 1), (-1, 1)]
    return np.array([(x * half_width, y * half_width, MAT_HEIGHT) for x, y in signs])


_MAT_TOP = _square_on_mat(MAT_HALF_WIDTH)
_RING = _square_on_mat(RAIL_HALF_WIDTH)
_MAT_NEAR_SIDE = np.array(
    [
        (-MAT_HALF_WIDTH, -MAT_HALF_WIDTH, MAT_HEIGHT),
        (MAT_HALF_WIDTH, -MAT_HALF_WIDTH, MAT_HEIGHT),
        (MAT_HALF_WIDTH, -MAT_HALF_WIDTH, 0),
        (-MAT_HALF_WIDTH, -MAT_HALF_WIDTH, 0),
    ]
)


def draw(
    model: mujoco.MjModel, data: mujoco.MjData, captions: Sequence[str], seconds: float
) -> np.ndarray:
    """Return a picture of one bout.

    Args:
        model: The arena's model.
        data: Its state, with the kinematics computed.
        captions: A caption for each player.
        seconds: The time since the bout began.
    """
    scene = Scene(_CAMERA, _TARGET)
    scene.draw_polygons(_MAT_NEAR_SIDE[None], _MAT_SIDE_COLOUR)
    scene.draw_polygons(_MAT_TOP[None], _MAT_COLOUR)
    scene.draw_polygons(_RING[None], _RING_COLOUR)
    rails = [model.geom(f"rail_{rail}").id for rail in range(NUM_RAILS)]
    scene.draw_solids(model, data, dict.fromkeys(rails, _MAT_SIDE_COLOUR))

    colours = {}
    for player, colour in zip(PLAYERS, _PLAYER_COLOURS, strict=True):
        for geom in range(model.ngeom):
            if model.geom(geom).name.startswith(player):
                colours[geom] = colour
    scene.draw_shadows(model, data, list(colours), MAT_HEIGHT, _SHADOW_COLOUR, _MAT_TOP)
    scene.draw_solids(model, data, colours)

    picture = scene.finish()
    _draw_caption(picture, captions[0], _PLAYER_COLOURS[0], alignment=0)
    _draw_caption(picture, f"{seconds:.1f} s", INK, alignment=0.5)
    _draw_caption(picture, captions[1], _PLAYER_COLOURS[1], alignment=1)
    return pixels(picture)


def _draw_caption(
    picture: pygame.Surface, text: str, colour: tuple[int, int, int], alignment: float
) -> None:
    """Write along the top: at the left for an `alignment` of 0, and at the right for 1."""
    label = font(22).render(text, True, colour)
    spare_width = WIDTH - 2 * MARGIN - label.width
    picture.blit(label, (MARGIN + alignment * spare_width, 8))
