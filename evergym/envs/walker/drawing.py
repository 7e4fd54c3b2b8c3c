"""Draws a walker and its course, for both engines. The camera follows the hull."""

import functools

import numpy as np

from evergym.envs.walker import body
from evergym.envs.walker.course import box_polygons, ground_line
from evergym.envs.walker.dimensions import FINISH, SEGMENT, START
from evergym.envs.walker.lidar import RAY_X, RAY_Y
from evergym.rendering.canvas import pixels, pygame

WIDTH, HEIGHT = 600, 400
_PIXELS_PER_METRE = 36
_HULL_ON_SCREEN = 170, 190

_HILL_DISTANCE = 4  # the hills pass this many times more slowly than the ground
_SEGMENTS_PER_MARK = 5
_FLAG_POSITIONS = START // 2, FINISH  # in segments
_POLE_HEIGHT = 64  # pixels
_PENNANT = np.array([(2, -64), (30, -54), (2, -44)])  # in pixels, from the foot of the pole

type _Colour = tuple[int, int, int]
_SKY_TOP = 190, 220, 240
_SKY_BOTTOM = 250, 244, 230
_HILLS = 205, 217, 222
_SOIL = 104, 138, 98
_TURF = 62, 96, 66
_BOX = 214, 196, 164
_BOX_EDGE = 132, 112, 82
_INK = 38, 44, 58
_RAY = 240, 170, 150
_RED = 214, 69, 65
_PART_COLOURS = {  # in the order of drawing, from back to front
    body.FIRST_THIGH: (70, 92, 128),
    body.FIRST_SHIN: (70, 92, 128),
    body.SECOND_THIGH: (112, 142, 190),
    body.SECOND_SHIN: (112, 142, 190),
    body.HULL: (240, 150, 50),
}


def draw(walker: np.ndarray, lidar: np.ndarray) -> np.ndarray:
    """Return a picture of a walker, as height × width × RGB.

    Args:
        walker: One `Walker` struct.
        lidar: The fraction of its range that each ray travelled.
    """
    parts = walker["parts"]
    course = walker["course"]
    camera = _to_world(parts, body.HULL, np.zeros(2))

    canvas = _sky().copy()
    _draw_hills(canvas, camera)
    _draw_flags(canvas, camera, course)
    _draw_ground(canvas, camera, course)
    _draw_boxes(canvas, camera, course)
    _draw_lidar(canvas, camera, lidar)
    for part_index, colour in _PART_COLOURS.items():
        vertices = _to_world(parts, part_index, body.VERTICES[part_index])
        _draw_polygon(canvas, _to_screen(vertices, camera), colour, _INK)
    return pixels(canvas)


def _to_world(parts: np.ndarray, part_index: int, points: np.ndarray) -> np.ndarray:
    """Return the world positions of points that are given from a part's origin."""
    centre, _ = parts[part_index]["pose"].item()
    cos, sin = parts[part_index]["rotation"].item()
    from_centre = points - body.LOCAL_CENTRE[part_index]
    return np.array(from_centre @ [[cos, sin], [-sin, cos]] + centre)


def _to_screen(points: np.ndarray, camera: np.ndarray) -> np.ndarray:
    """Return the pixels at which world positions appear, with the hull's origin at `camera`."""
    return np.array((points - camera) * (_PIXELS_PER_METRE, -_PIXELS_PER_METRE) + _HULL_ON_SCREEN)


@functools.cache
def _sky() -> pygame.Surface:
    gradient = np.linspace(_SKY_TOP, _SKY_BOTTOM, HEIGHT).astype(np.uint8)
    sky = pygame.Surface((WIDTH, HEIGHT), depth=32)
    pygame.surfarray.blit_array(sky, np.broadcast_to(gradient, (WIDTH, HEIGHT, 3)))
    return sky


def _draw_polygon(canvas: pygame.Surface, points: np.ndarray, fill: _Colour, edge: _Colour) -> None:
    pygame.draw.polygon(canvas, fill, points.tolist())
    pygame.draw.aalines(canvas, edge, True, points.tolist())


def _draw_hills(canvas: pygame.Surface, camera: np.ndarray) -> None:
    """Draw distant hills, which show motion even on flat ground. Their ridge is two sine waves."""
    camera_x, _ = camera
    screen_x = np.arange(0, WIDTH + 1, 10)
    hill_x = screen_x + camera_x * _PIXELS_PER_METRE / _HILL_DISTANCE
    screen_y = 205 + 22 * np.sin(hill_x / 70) + 12 * np.sin(hill_x / 31 + 1)
    ridge = np.column_stack([screen_x, screen_y]).tolist()
    pygame.draw.polygon(canvas, _HILLS, [*ridge, (WIDTH, HEIGHT), (0, HEIGHT)])


def _draw_flags(canvas: pygame.Surface, camera: np.ndarray, course: np.ndarray) -> None:
    for position in _FLAG_POSITIONS:
        x = position * SEGMENT
        y = np.interp(x, course["x"], course["y"])
        foot = _to_screen(np.array([x, y]), camera)
        top = foot - (0, _POLE_HEIGHT)
        pygame.draw.line(canvas, _INK, foot.tolist(), top.tolist(), width=2)
        _draw_polygon(canvas, foot + _PENNANT, _RED, _RED)


def _draw_ground(canvas: pygame.Surface, camera: np.ndarray, course: np.ndarray) -> None:
    """Draw the visible ground, with marks in the soil that show motion even where it is flat."""
    points = _to_screen(ground_line(course), camera)
    screen_x, screen_y = points.T
    margin = 2 * _PIXELS_PER_METRE
    visible = np.flatnonzero(abs(screen_x - WIDTH / 2) < WIDTH / 2 + margin)
    if len(visible) < 2:
        return
    surface = points[visible].tolist()
    left, right = screen_x[visible[[0, -1]]].tolist()
    bottom = max(HEIGHT, screen_y[visible].max())
    pygame.draw.polygon(canvas, _SOIL, [*surface, (right, bottom), (left, bottom)])
    pygame.draw.lines(canvas, _TURF, False, surface, width=3)
    marked = visible[visible % _SEGMENTS_PER_MARK == 0]
    for x, y in points[marked].tolist():
        pygame.draw.line(canvas, _TURF, (x, y + 10), (x, y + 20), width=2)


def _draw_boxes(canvas: pygame.Surface, camera: np.ndarray, course: np.ndarray) -> None:
    for corners in _to_screen(box_polygons(course), camera):
        screen_x, _ = corners.T
        if screen_x.max() > 0 and screen_x.min() < WIDTH:
            _draw_polygon(canvas, corners, _BOX, _BOX_EDGE)


def _draw_lidar(canvas: pygame.Surface, camera: np.ndarray, fractions: np.ndarray) -> None:
    rays = np.column_stack([RAY_X, RAY_Y])[: len(fractions)]
    ends = _to_screen(camera + rays * fractions[:, None], camera)
    for end, fraction in zip(ends.tolist(), fractions, strict=True):
        pygame.draw.aaline(canvas, _RAY, _HULL_ON_SCREEN, end)
        if fraction < 1:
            pygame.draw.circle(canvas, _RED, end, radius=2)
