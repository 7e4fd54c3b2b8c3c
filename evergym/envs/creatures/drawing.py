"""Draws creatures in perspective, with pygame. It needs neither a display nor OpenGL."""

import functools
from collections.abc import Mapping

import mujoco
import numpy as np

from evergym.rendering.canvas import pygame

Colour = tuple[int, int, int]

WIDTH, HEIGHT = 480, 320
MARGIN = 10  # pixels between a caption and the side of the picture
INK = (38, 44, 58)
SKY = (232, 239, 245)

_SUPERSAMPLING = 2  # the scene is drawn this many times larger, then shrunk, to smooth its edges
_FOCAL_LENGTH = 1.25 * WIDTH * _SUPERSAMPLING  # pixels
_MIN_DEPTH = 0.2  # m
_LIGHT_DIRECTION = np.array([0.25, 0.3, -1])
_SHADOW_WIDTH = 0.8  # as a share of the solid's

# A solid is shaded with layers, each narrower, brighter and further up and left than the last.
_LAYER_WIDTHS = np.array([[1], [0.86], [0.62], [0.28]])  # as shares of the solid's
_LAYER_BRIGHTNESS = (0.55, 0.82, 1, 1.16)
_LAYER_SHIFT = (0.3, 0.5)  # left and up, as shares of the radius that the layer has lost


class Scene:
    """A picture in perspective. Whatever is drawn later lies on top.

    Args:
        camera: The camera's position in the world.
        target: The point that the camera looks at.
        background: The colour behind everything.
    """

    def __init__(self, camera: np.ndarray, target: np.ndarray, background: Colour = SKY) -> None:
        forward = pygame.Vector3(*(target - camera)).normalize()
        right = forward.cross((0, 0, 1)).normalize()
        down = forward.cross(right)
        self._camera = camera
        self._camera_axes = np.array([list(right), list(down), list(forward)])
        self._canvas = pygame.Surface((WIDTH * _SUPERSAMPLING, HEIGHT * _SUPERSAMPLING), depth=32)
        self._canvas.fill(background)

    def draw_polygons(self, corners: np.ndarray, colour: Colour) -> None:
        """Draw flat polygons, whose corners are indexed by [polygon, corner, axis]."""
        positions, _ = self._project(corners)
        overlaps = (positions.max(axis=1) >= 0) & (positions.min(axis=1) <= self._canvas.size)
        for polygon in positions[overlaps.all(axis=1)].tolist():
            pygame.draw.polygon(self._canvas, colour, polygon)

    def draw_shadows(
        self,
        model: mujoco.MjModel,
        data: mujoco.MjData,
        geoms: list[int],
        height: float,
        colour: Colour,
        surface_corners: np.ndarray | None = None,
    ) -> None:
        """Draw the shadows that geoms cast on a level surface.

        Args:
            model: The model that the geoms belong to.
            data: Its state, with the kinematics computed.
            geoms: The ids of spheres, capsules and cylinders.
            height: The height of the surface.
            colour: The colour of the shadows.
            surface_corners: The corners of the surface, or None if it has no end.
        """
        ends = _geom_ends(model, data, geoms)
        ends += (ends[..., 2:] - height) * _LIGHT_DIRECTION
        if surface_corners is not None:
            ends = ends.clip(surface_corners.min(axis=0), surface_corners.max(axis=0))
        positions, scales = self._project(ends)
        radii = _SHADOW_WIDTH * scales * model.geom_size[geoms, :1]
        for end_positions, end_radii in zip(positions.tolist(), radii.tolist(), strict=True):
            self._draw_capsule(end_positions, end_radii, colour)

    def draw_solids(
        self, model: mujoco.MjModel, data: mujoco.MjData, colours: Mapping[int, Colour]
    ) -> None:
        """Draw spheres, capsules and cylinders, from the back. `colours` is keyed by geom id."""
        geoms = list(colours)
        radii, half_lengths = model.geom_size[geoms, :2].T
        positions, scales = self._project(_geom_ends(model, data, geoms))

        # A sphere counts as nearer by half its radius, since capsules start inside it.
        is_sphere = half_lengths == 0
        depths = (_FOCAL_LENGTH / scales).mean(axis=1) - np.where(is_sphere, radii / 2, 0)

        # These are indexed by [solid, layer, end].
        full_radii = (scales * radii[:, None])[:, None]
        lost_radii = (1 - _LAYER_WIDTHS) * full_radii
        layer_radii = (_LAYER_WIDTHS * full_radii).tolist()
        layer_positions = (positions[:, None] - lost_radii[..., None] * _LAYER_SHIFT).tolist()

        for solid in np.argsort(-depths).tolist():
            for layer, shade in enumerate(_layer_shades(colours[geoms[solid]])):
                self._draw_capsule(layer_positions[solid][layer], layer_radii[solid][layer], shade)

    def finish(self) -> pygame.Surface:
        """Return the picture at its final size, ready for captions."""
        return pygame.transform.smoothscale(self._canvas, (WIDTH, HEIGHT))

    def _project(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each point's position on the canvas, and the number of pixels in a metre there."""
        in_camera_frame = (points - self._camera) @ self._camera_axes.T
        scales = _FOCAL_LENGTH / np.maximum(in_camera_frame[..., 2], _MIN_DEPTH)
        positions = in_camera_frame[..., :2] * scales[..., None] + self._canvas.get_rect().center
        return positions, scales

    def _draw_capsule(
        self, ends: list[list[float]], radii: list[float], colour: Colour | pygame.Color
    ) -> None:
        """Draw a circle at each end, and the quadrilateral that joins them."""
        start, end = map(pygame.Vector2, ends)
        start_radius, end_radius = radii
        pygame.draw.circle(self._canvas, colour, start, start_radius)
        if start != end:
            across = (end - start).normalize().rotate(90)
            corners = (
                start + across * start_radius,
                end + across * end_radius,
                end - across * end_radius,
                start - across * start_radius,
            )
            pygame.draw.circle(self._canvas, colour, end, end_radius)
            pygame.draw.polygon(self._canvas, colour, corners)


@functools.lru_cache(maxsize=256)
def _layer_shades(colour: Colour) -> list[pygame.Color]:
    """Return the colour of each layer of a solid."""
    return [
        pygame.Color([min(round(channel * brightness), 255) for channel in colour])
        for brightness in _LAYER_BRIGHTNESS
    ]


def _geom_ends(model: mujoco.MjModel, data: mujoco.MjData, geoms: list[int]) -> np.ndarray:
    """Return the ends of each geom's axis, indexed by [geom, end, axis]. A sphere's coincide."""
    z_axes = data.geom_xmat[geoms, 2::3]  # the last column of each flattened rotation matrix
    half_axes = z_axes * model.geom_size[geoms, 1:2]
    return np.asarray(data.geom_xpos[geoms, None] + np.stack([-half_axes, half_axes], axis=1))
