"""Draws creatures in perspective, with pygame. It needs neither a display nor OpenGL."""

from collections.abc import Mapping, Sequence

import mujoco
import numpy as np

from evergym.core.canvas import pygame

Colour = tuple[int, int, int]

WIDTH, HEIGHT = 480, 320
INK, SKY = (38, 44, 58), (232, 239, 245)
_FINE = 2  # drawn this many times larger, then shrunk, to smooth the edges
_FOCAL = 1.25 * WIDTH * _FINE
_NEAR = 0.2  # m
_SUN = np.array([0.25, 0.3, -1])  # the way that light falls
# A solid is painted in these layers: its share of the radius, and its brightness.
_LAYERS = (1, 0.55), (0.86, 0.82), (0.62, 1), (0.28, 1.16)


def _toned(colour: Colour, brightness: float) -> list[int]:
    return [min(round(part * brightness), 255) for part in colour]


def _ends(model: mujoco.MjModel, data: mujoco.MjData, geoms: list[int]) -> np.ndarray:
    along = data.geom_xmat[geoms, 2::3] * model.geom_size[geoms, 1:2]
    return np.asarray(data.geom_xpos[geoms, None] + np.stack([-along, along], 1))


class Scene:
    """A picture from `eye`, towards `target`. What is drawn later lies on top."""

    def __init__(self, eye: np.ndarray, target: np.ndarray) -> None:
        ahead = (target - eye) / np.linalg.norm(target - eye)
        right = np.cross(ahead, (0, 0, 1))
        right /= np.linalg.norm(right)
        self.eye, self.axes = eye, np.array([right, np.cross(ahead, right), ahead])
        self.canvas = pygame.Surface((WIDTH * _FINE, HEIGHT * _FINE), depth=32)
        self.canvas.fill(SKY)

    def project(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point's place on the canvas, and the pixels in a metre there."""
        seen = (points - self.eye) @ self.axes.T
        scale = _FOCAL / np.maximum(seen[..., 2], _NEAR)
        return seen[..., :2] * scale[..., None] + self.canvas.get_rect().center, scale

    def faces(self, corners: np.ndarray, colour: Colour) -> None:
        """Flat polygons, by [polygon, corner, axis]."""
        for polygon in self.project(corners)[0].tolist():
            pygame.draw.polygon(self.canvas, colour, polygon)

    def _rod(self, ends: list[list[float]], radii: list[float], colour: Sequence[int]) -> None:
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
        for index in np.argsort(-depths).tolist():
            widths = scales[index] * radii[index]
            for share, brightness in _LAYERS:
                lit = places[index] - (1 - share) * widths[:, None] * (0.3, 0.5)
                self._rod(
                    lit.tolist(),
                    (share * widths).tolist(),
                    _toned(colours[geoms[index]], brightness),
                )

    def finish(self) -> pygame.Surface:
        """The picture at its final size, ready for captions."""
        return pygame.transform.smoothscale(self.canvas, (WIDTH, HEIGHT))
