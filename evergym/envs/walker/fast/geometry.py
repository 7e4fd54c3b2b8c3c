"""The parts as polygons, and how far they are from the ground's shapes.

A part's corners are held in one wide number, padded by repeating them.
"""

from typing import NamedTuple

import numpy as np

from evergym.compiled.jit import inline
from evergym.compiled.maths import HUGE, dot, rotate
from evergym.compiled.simd import Vec2, broadcast, f32, first, highest, load, lowest, minimum
from evergym.compiled.structs import data_pointer
from evergym.envs.walker.body import CENTRE, OUTLINES
from evergym.envs.walker.state import Bounds, Frame, Shape

SLOP = f32(0.005)  # the overlap that Box2D leaves alone
SKIN = f32(0.01)  # a layer around every shape
TOUCH = f32(2 * SKIN)  # shapes touch when their cores are this close

_WIDTH = 8


def _padded(vectors: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    table = f32([np.resize(rows, (_WIDTH, 2)) for rows in vectors])
    return table[..., 0].copy(), table[..., 1].copy()


def _normals(corners: np.ndarray) -> np.ndarray:
    sides = np.roll(corners, -1, axis=0) - corners
    return np.array(sides[:, ::-1] * (1, -1) / np.hypot(*sides.T)[:, None])


_CORNER_X, _CORNER_Y = _padded([corners - CENTRE[i] for i, corners in enumerate(OUTLINES)])
_NORMAL_X, _NORMAL_Y = _padded([_normals(corners) for corners in OUTLINES])
NUM_CORNERS = tuple(len(corners) for corners in OUTLINES)
REACH = np.hypot(_CORNER_X, _CORNER_Y).max(axis=1)  # from the centre to the farthest corner


class Polygon(NamedTuple):
    corners: Vec2
    normals: Vec2  # of the face from each corner to the next


class Separation(NamedTuple):
    """The face of each shape that the other is farthest in front of, and how far."""

    ground: float
    ground_face: int
    part: float
    part_face: int


@inline
def outline(part: int) -> Polygon:
    """A part about its centre of mass."""
    row = part * _WIDTH
    return Polygon(
        Vec2(
            load(data_pointer(_CORNER_X), row, _WIDTH), load(data_pointer(_CORNER_Y), row, _WIDTH)
        ),
        Vec2(
            load(data_pointer(_NORMAL_X), row, _WIDTH), load(data_pointer(_NORMAL_Y), row, _WIDTH)
        ),
    )


@inline
def placed(part: int, frame: Frame) -> Polygon:
    corners, normals = outline(part)
    return Polygon(rotate(frame.rotation, corners) + frame.centre, rotate(frame.rotation, normals))


@inline
def bounds_of(part: int, frame: Frame) -> Bounds:
    x, y = placed(part, frame).corners
    return Bounds(Vec2(lowest(x), lowest(y)) - SKIN, Vec2(highest(x), highest(y)) + SKIN)


@inline
def within(a: Bounds, b: Bounds, margin: float) -> bool:
    """Whether two bounds come within `margin` of each other."""
    ahead, behind = b.low - a.high, a.low - b.high
    return (ahead.x <= margin) & (ahead.y <= margin) & (behind.x <= margin) & (behind.y <= margin)


@inline
def separation(shape: Shape, polygon: Polygon) -> Separation:
    ground, ground_face, gaps = -HUGE, 0, broadcast(HUGE, polygon.corners.x)
    for face in range(shape.count):
        offsets = shape.corners[face] - polygon.corners
        gap = -highest(dot(offsets, shape.normals[face]))
        if gap > ground:
            ground, ground_face = gap, face
        gaps = minimum(gaps, dot(offsets, polygon.normals))
    part = highest(gaps)
    return Separation(ground, ground_face, part, first(gaps == part))
