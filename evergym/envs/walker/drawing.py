"""Draws a walker and its course, for both engines. The camera follows the hull."""

import functools

import numpy as np

from evergym.envs.walker import body
from evergym.envs.walker.lidar import RAY_X, RAY_Y
from evergym.envs.walker.task import FINISH, SEGMENT
from evergym.envs.walker.terrain import START, polygons
from evergym.rendering.canvas import pixels, pygame

WIDTH, HEIGHT = 600, 400
_SCALE = 36  # pixels to the metre
_HULL_ON_SCREEN = 170, 190

_SKY_TOP, _SKY_BOTTOM, _HILLS = (190, 220, 240), (250, 244, 230), (205, 217, 222)
_SOIL, _TURF, _BOX, _BOX_EDGE = (104, 138, 98), (62, 96, 66), (214, 196, 164), (132, 112, 82)
_INK, _RAY, _FLAG = (38, 44, 58), (240, 170, 150), (214, 69, 65)
_PAINT = (240, 150, 50), (70, 92, 128), (70, 92, 128), (112, 142, 190), (112, 142, 190)


@functools.cache
def _sky() -> pygame.Surface:
    column = np.linspace(_SKY_TOP, _SKY_BOTTOM, HEIGHT).astype(np.uint8)
    sky = pygame.Surface((WIDTH, HEIGHT), depth=32)
    pygame.surfarray.blit_array(sky, np.broadcast_to(column, (WIDTH, HEIGHT, 3)))
    return sky


def _shape(
    canvas: pygame.Surface, points: np.ndarray, fill: tuple[int, ...], edge: tuple[int, ...]
) -> None:
    pygame.draw.polygon(canvas, fill, points.tolist())
    pygame.draw.aalines(canvas, edge, True, points.tolist())


def _placed(part: np.ndarray, index: int, points: np.ndarray) -> np.ndarray:
    (centre, _), (cos, sin) = part["pose"].item(), part["rotation"].item()
    return np.array((points - body.CENTRE[index]) @ [[cos, sin], [-sin, cos]] + centre)


def draw(state: np.ndarray, lidar: np.ndarray) -> np.ndarray:
    parts, course = state["parts"], state["course"]
    eye = _placed(parts[body.HULL], body.HULL, np.zeros(2))

    def on_screen(points: np.ndarray) -> np.ndarray:
        return np.array((points - eye) * (_SCALE, -_SCALE) + _HULL_ON_SCREEN)

    canvas = _sky().copy()
    # Distant hills and the marks in the soil show motion even on flat ground.
    across = np.arange(0, WIDTH + 1, 10)
    far = across + eye[0] * _SCALE / 4
    ridge = np.column_stack([across, 205 + 22 * np.sin(far / 70) + 12 * np.sin(far / 31 + 1)])
    pygame.draw.polygon(canvas, _HILLS, [*ridge.tolist(), (WIDTH, HEIGHT), (0, HEIGHT)])

    ground, *boxes = map(on_screen, polygons(course))
    line = ground[:-2]
    for index in (START // 2, FINISH):
        foot = on_screen(
            np.array([index * SEGMENT, np.interp(index * SEGMENT, course["x"], course["y"])])
        )
        pygame.draw.line(canvas, _INK, foot.tolist(), (foot - (0, 64)).tolist(), 2)
        _shape(canvas, foot + np.array([(2, -64), (30, -54), (2, -44)]), _FLAG, _FLAG)
    shown = np.flatnonzero(abs(line[:, 0] - WIDTH / 2) < WIDTH / 2 + 2 * _SCALE)
    if len(shown) > 1:
        top, floor = line[shown].tolist(), max(HEIGHT, line[shown, 1].max())
        pygame.draw.polygon(canvas, _SOIL, [*top, (top[-1][0], floor), (top[0][0], floor)])
        pygame.draw.lines(canvas, _TURF, False, top, 3)
        for x, y in line[shown[shown % 5 == 0]].tolist():
            pygame.draw.line(canvas, _TURF, (x, y + 10), (x, y + 20), 2)
    for box in boxes:
        if box[:, 0].max() > 0 and box[:, 0].min() < WIDTH:
            _shape(canvas, box, _BOX, _BOX_EDGE)

    hits = on_screen(eye + np.column_stack([RAY_X, RAY_Y])[: len(lidar)] * lidar[:, None])
    for hit, fraction in zip(hits.tolist(), lidar, strict=True):
        pygame.draw.aaline(canvas, _RAY, _HULL_ON_SCREEN, hit)
        if fraction < 1:
            pygame.draw.circle(canvas, _FLAG, hit, 2)
    for index in (1, 2, 3, 4, body.HULL):
        _shape(
            canvas,
            on_screen(_placed(parts[index], index, body.OUTLINES[index])),
            _PAINT[index],
            _INK,
        )
    return pixels(canvas)
