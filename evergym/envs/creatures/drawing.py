"""Draws creatures in perspective, with pygame. It needs neither a display nor OpenGL."""

import functools
from collections.abc import Mapping

import mujoco
import numpy as np

from evergym.rendering.canvas import pygame

Colour = tuple[int, int, int]

WIDTH, HEIGHT = 480, 320
INK, SKY = (38, 44, 58), (232, 239, 245)
_FINE = 2  # drawn this many times larger, then shrunk, to smooth the edges
_FOCAL = 1.25 * WIDTH * _FINE
_NEAR = 0.2  # m
_SUN = np.array([0.25, 0.3, -1])  # the way that light falls
# A solid is painted in these layers: its share of the radius, and its brightness.
_SHARES, _BRIGHTNESS = np.array([[1], [0.86], [0.62], [0.28]]), (0.55, 0.82, 1, 1.16)


@functools.lru_cache(256)
def _tones(colour: Colour) -> list[pygame.Color]:
    return [pygame.Color([min(round(part * own), 255) for part in colour]) for own in _BRIGHTNESS]


def _ends(model: mujoco.MjModel, data: mujoco.MjData, geoms: list[int]) -> np.ndarray:
    along = data.geom_xmat[geoms, 2::3] * model.geom_size[geoms, 1:2]
    return np.asarray(data.geom_xpos[geoms, None] + np.stack([-along, along], 1))


class Scene:
    """A picture from `eye`, towards `target`. What is drawn later lies on top."""

    def __init__(self, eye: np.ndarray, target: np.ndarray, background: Colour = SKY) -> None:
        ahead = pygame.Vector3(*(target - eye)).normalize()
        right = ahead.cross((0, 0, 1)).normalize()
        self.eye, self.axes = eye, np.array([[*right], [*ahead.cross(right)], [*ahead]])
        self.canvas = pygame.Surface((WIDTH * _FINE, HEIGHT * _FINE), depth=32)
        self.canvas.fill(background)

    def project(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point's place on the canvas, and the pixels in a metre there."""
        seen = (points - self.eye) @ self.axes.T
        scale = _FOCAL / np.maximum(seen[..., 2], _NEAR)
        return seen[..., :2] * scale[..., None] + self.canvas.get_rect().center, scale

    def faces(self, corners: np.ndarray, colour: Colour) -> None:
        """Flat polygons, by [polygon, corner, axis]."""
        places = self.project(corners)[0]
        shown = (places.max(axis=1) >= 0) & (places.min(axis=1) <= self.canvas.size)
        for polygon in places[shown.all(axis=1)].tolist():
            pygame.draw.polygon(self.canvas, colour, polygon)

    def _rod(
        self, ends: list[list[float]], radii: list[float], colour: Colour | pygame.Color
    ) -> None:
        a, b = map(pygame.Vector2, ends)
        pygame.draw.circle(self.canvas, colour, a, radii[0])
        if a != b:
            side = (b - a).normalize().rotate(90)
            corners = (
                a + side * radii[0],
                b + side * radii[1],
                b - side * radii[1],
                a - side * radii[0],
            )
            pygame.draw.circle(self.canvas, colour, b, radii[1])
            pygame.draw.polygon(self.canvas, colour, corners)

    def shadows(
        self,
        model: mujoco.MjModel,
        data: mujoco.MjData,
        geoms: list[int],
        height: float,
        colour: Colour,
        edge: np.ndarray | None = None,
    ) -> None:
        """On a level surface, which may end at the corners in `edge`."""
        ends = _ends(model, data, geoms)
        ends += (ends[..., 2:] - height) * _SUN
        if edge is not None:
            ends = ends.clip(edge.min(axis=0), edge.max(axis=0))
        places, scales = self.project(ends)
        widths = 0.8 * scales * model.geom_size[geoms, :1]
        for pair, radii in zip(places.tolist(), widths.tolist(), strict=True):
            self._rod(pair, radii, colour)

    def solids(
        self, model: mujoco.MjModel, data: mujoco.MjData, colours: Mapping[int, Colour]
    ) -> None:
        """The spheres, capsules and cylinders that have a colour."""
        geoms = list(colours)
        ends, (radii, halves) = _ends(model, data, geoms), model.geom_size[geoms, :2].T
        places, scales = self.project(ends)
        # From the back. A sphere counts as nearer by half its radius, since rods start inside it.
        depths = (_FOCAL / scales).mean(axis=1) - radii * (halves == 0) / 2
        widths = (scales * radii[:, None])[:, None]  # by [solid, layer, end]
        lit = (places[:, None] - ((1 - _SHARES) * widths)[..., None] * (0.3, 0.5)).tolist()
        sizes = (_SHARES * widths).tolist()
        for index in np.argsort(-depths).tolist():
            for layer in zip(lit[index], sizes[index], _tones(colours[geoms[index]]), strict=True):
                self._rod(*layer)

    def finish(self) -> pygame.Surface:
        """The picture at its final size, ready for captions."""
        return pygame.transform.smoothscale(self.canvas, (WIDTH, HEIGHT))
