"""Ten rays, fanned from straight down to nearly ahead. Each gives its nearest hit."""

import numpy as np

from evergym.compiled.jit import inline, routine
from evergym.compiled.maths import ONE, cross
from evergym.compiled.simd import Real, Vec2, broadcast, f32, first, load, minimum, where
from evergym.compiled.structs import data_pointer
from evergym.envs.walker.state import Course
from evergym.envs.walker.terrain import boxes_between, edges_between

RAYS = 10
RANGE = f32(160 / 30)  # metres

_WIDTH = 16  # all rays are cast at once, as one wide number
_ANGLES = 0.15 * np.arange(_WIDTH)
RAY_X, RAY_Y = f32(RANGE * np.sin(_ANGLES)), f32(-RANGE * np.cos(_ANGLES))


@inline
def _nearer(nearest: Real, rays: Vec2, start: Vec2, end: Vec2) -> Real:
    """Shorten the rays that cross a line, given from the rays' origin."""
    # Lines that share a corner agree on its side, so no ray slips between them.
    start_side, end_side = cross(rays, start), cross(rays, end)
    fraction = cross(start, end - start) / (end_side - start_side)
    hit = (start_side * end_side <= 0) & (fraction >= 0)
    return where(hit, minimum(fraction, nearest), nearest)


@routine
def scan(course: Course, origin: Vec2) -> Real:
    """The share of its range that each ray travels."""
    rays = Vec2(load(data_pointer(RAY_X), 0, _WIDTH), load(data_pointer(RAY_Y), 0, _WIDTH))
    nearest = broadcast(ONE, rays.x)
    for edge in edges_between(origin.x, origin.x + RANGE):
        start = Vec2(course.x[edge], course.y[edge]) - origin
        end = Vec2(course.x[edge + 1], course.y[edge + 1]) - origin
        nearest = _nearer(nearest, rays, start, end)
    boxes = boxes_between(course, origin.x, origin.x + RANGE)
    while boxes:
        box = first(boxes)
        boxes &= boxes - 1
        # The rays point down and ahead, so they meet only a box's left side and top.
        corner = Vec2(course.left[box], course.top[box]) - origin
        nearest = _nearer(nearest, rays, Vec2(corner.x, course.bottom[box] - origin.y), corner)
        nearest = _nearer(nearest, rays, corner, Vec2(course.right[box] - origin.x, corner.y))
    return nearest
