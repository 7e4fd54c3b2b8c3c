"""The lidar: ten rays, fanned from straight down to nearly ahead. Each gives its nearest hit."""

import numpy as np

from evergym.compiled.jit import inline, routine
from evergym.compiled.maths import ONE, cross
from evergym.compiled.simd import Real, Vec2, broadcast, f32, first, load, minimum, where
from evergym.compiled.structs import data_pointer
from evergym.envs.walker.course import Course, boxes_between, edges_between

NUM_RAYS = 10
RANGE = f32(160 / 30)  # metres

_RAY_SPACING = 0.15  # radians
_WIDTH = 16  # all rays are cast at once, as one wide number; the last six are padding
_ANGLES = _RAY_SPACING * np.arange(_WIDTH)
RAY_X, RAY_Y = f32(RANGE * np.sin(_ANGLES)), f32(-RANGE * np.cos(_ANGLES))


@inline
def _clip_rays(fractions: Real, rays: Vec2, start: Vec2, end: Vec2) -> Real:
    """Shorten the rays that cross the line from `start` to `end`, given from the rays' origin."""
    # Lines that share a corner agree on its side, so no ray slips between them.
    start_side = cross(rays, start)
    end_side = cross(rays, end)
    hit_fractions = cross(start, end - start) / (end_side - start_side)
    hits = (start_side * end_side <= 0) & (hit_fractions >= 0)
    return where(hits, minimum(hit_fractions, fractions), fractions)


@routine
def cast_rays(course: Course, origin: Vec2) -> Real:
    """Return the fraction of its range that each ray travels, as one wide number."""
    rays = Vec2(load(data_pointer(RAY_X), 0, _WIDTH), load(data_pointer(RAY_Y), 0, _WIDTH))
    fractions = broadcast(ONE, rays.x)
    for edge in edges_between(origin.x, origin.x + RANGE):
        start = Vec2(course.x[edge], course.y[edge]) - origin
        end = Vec2(course.x[edge + 1], course.y[edge + 1]) - origin
        fractions = _clip_rays(fractions, rays, start, end)
    boxes = boxes_between(course, origin.x, origin.x + RANGE)
    while boxes:
        box = first(boxes)
        boxes &= boxes - 1  # clears that box's bit
        # The rays point down and ahead, so they meet only a box's left side and top.
        top_left = Vec2(course.left[box], course.top[box]) - origin
        bottom_left = Vec2(top_left.x, course.bottom[box] - origin.y)
        fractions = _clip_rays(fractions, rays, bottom_left, top_left)
        top_right = Vec2(course.right[box] - origin.x, top_left.y)
        fractions = _clip_rays(fractions, rays, top_left, top_right)
    return fractions
