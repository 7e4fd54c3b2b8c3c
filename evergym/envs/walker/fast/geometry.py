"""The parts as polygons, and how far they are from the ground's shapes.

A part's vertices are held in one wide number, padded by repeating them.
"""

from typing import NamedTuple

import numpy as np

from evergym.compiled.jit import inline
from evergym.compiled.maths import HUGE, dot, rotate
from evergym.compiled.simd import (
    Vec2,
    broadcast,
    f32,
    first,
    load,
    max_element,
    min_element,
    minimum,
)
from evergym.compiled.structs import data_pointer
from evergym.envs.walker.body import LOCAL_CENTRE, VERTICES
from evergym.envs.walker.state import AABB, Shape, Transform

LINEAR_SLOP = f32(0.005)  # the overlap that Box2D leaves alone
POLYGON_RADIUS = f32(0.01)  # the thickness of a skin around every shape
TOTAL_RADIUS = f32(2 * POLYGON_RADIUS)  # two shapes touch when their cores are this close

_WIDTH = 8


def _pad(vectors_by_part: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return a table of x and one of y, with a row of `_WIDTH` for each part."""
    table = f32([np.resize(vectors, (_WIDTH, 2)) for vectors in vectors_by_part])
    return table[..., 0].copy(), table[..., 1].copy()


def _outward_normals(vertices: np.ndarray) -> np.ndarray:
    dx, dy = (np.roll(vertices, -1, axis=0) - vertices).T
    length = np.hypot(dx, dy)
    return np.column_stack([dy / length, -dx / length])


_VERTEX_X, _VERTEX_Y = _pad(
    [vertices - centre for vertices, centre in zip(VERTICES, LOCAL_CENTRE, strict=True)]
)
_NORMAL_X, _NORMAL_Y = _pad([_outward_normals(vertices) for vertices in VERTICES])

# For each part.
NUM_VERTICES = tuple(len(vertices) for vertices in VERTICES)
BOUNDING_RADIUS = np.hypot(_VERTEX_X, _VERTEX_Y).max(axis=1)  # about the centre of mass


class Polygon(NamedTuple):
    """A part's vertices and normals, as wide vectors."""

    vertices: Vec2
    normals: Vec2  # of the face from each vertex to the next


class MaxSeparation(NamedTuple):
    """For each of two shapes, the face that the other is farthest in front of, and how far."""

    ground_separation: float
    ground_face: int
    part_separation: float
    part_face: int


@inline
def local_polygon(part_index: int) -> Polygon:
    """Return a part's polygon, unrotated and about its centre of mass."""
    row = part_index * _WIDTH
    vertex_x = load(data_pointer(_VERTEX_X), row, _WIDTH)
    vertex_y = load(data_pointer(_VERTEX_Y), row, _WIDTH)
    normal_x = load(data_pointer(_NORMAL_X), row, _WIDTH)
    normal_y = load(data_pointer(_NORMAL_Y), row, _WIDTH)
    return Polygon(Vec2(vertex_x, vertex_y), Vec2(normal_x, normal_y))


@inline
def world_polygon(part_index: int, transform: Transform) -> Polygon:
    """Return a part's polygon where `transform` puts it in the world."""
    vertices, normals = local_polygon(part_index)
    return Polygon(
        rotate(transform.rotation, vertices) + transform.centre,
        rotate(transform.rotation, normals),
    )


@inline
def compute_aabb(part_index: int, transform: Transform) -> AABB:
    """Return the bounding box of a part and its skin."""
    x, y = world_polygon(part_index, transform).vertices
    low = Vec2(min_element(x), min_element(y)) - POLYGON_RADIUS
    high = Vec2(max_element(x), max_element(y)) + POLYGON_RADIUS
    return AABB(low, high)


@inline
def aabbs_overlap(a: AABB, b: AABB, margin: float) -> bool:
    """Return whether two bounding boxes come within `margin` of each other."""
    ahead = b.low - a.high
    behind = a.low - b.high
    return (ahead.x <= margin) & (ahead.y <= margin) & (behind.x <= margin) & (behind.y <= margin)


@inline
def find_max_separation(shape: Shape, polygon: Polygon) -> MaxSeparation:
    """Run the separating axis test on the faces of a ground shape and on those of a part."""
    ground_separation = -HUGE
    ground_face = 0
    part_separations = broadcast(HUGE, polygon.vertices.x)  # one for each of the part's faces
    for index in range(shape.count):  # of a corner, and of the face that starts there
        offsets = shape.corners[index] - polygon.vertices
        separation = -max_element(dot(offsets, shape.normals[index]))
        if separation > ground_separation:
            ground_separation = separation
            ground_face = index
        part_separations = minimum(part_separations, dot(offsets, polygon.normals))
    part_separation = max_element(part_separations)
    part_face = first(part_separations == part_separation)
    return MaxSeparation(ground_separation, ground_face, part_separation, part_face)
