"""A course, which is the ground that a walker meets in one episode, and queries of its shapes."""

from typing import Annotated

import numpy as np

from evergym.compiled.jit import inline
from evergym.compiled.simd import bitmask, load
from evergym.compiled.structs import Bits64, Double, Struct
from evergym.envs.walker.dimensions import MAX_BOXES, NUM_POINTS, SEGMENT

_SOIL_DEPTH = 10  # metres that the ground's polygon reaches below its lowest point


class SizeRange(Struct):
    """The smallest and the largest size of a kind of obstacle."""

    low: Double
    high: Double


class Course(Struct):
    """A line of points and some upright boxes, in metres.

    Edge i joins point i to point i + 1. Checkpoints hold the names and order of these fields.
    """

    x: Annotated[list[float], NUM_POINTS]
    y: Annotated[list[float], NUM_POINTS]
    left: Annotated[list[float], MAX_BOXES]
    right: Annotated[list[float], MAX_BOXES]
    bottom: Annotated[list[float], MAX_BOXES]
    top: Annotated[list[float], MAX_BOXES]
    num_boxes: int
    stream: Annotated[list[Bits64], 1]  # the state of the layout's random number generator

    # The obstacles that lie before the finish line, in segments.
    gaps: SizeRange
    stumps: SizeRange
    stairs: SizeRange
    most_steps: Double  # in one flight of stairs


@inline
def boxes_between(course: Course, left: float, right: float) -> int:
    """Return the boxes that reach into a span of x, as a bit mask."""
    lefts = load(course.left, 0, MAX_BOXES)
    rights = load(course.right, 0, MAX_BOXES)
    return bitmask((lefts <= right) & (rights >= left))


@inline
def edges_between(left: float, right: float) -> range:
    """Return the edges that may reach into a span of x.

    The range has an edge to spare, because a pit's last point is up to a segment early.
    """
    start = max(int(left * (1 / SEGMENT)) - 1, 0)
    stop = min(int(right * (1 / SEGMENT)) + 2, NUM_POINTS - 1)
    return range(start, stop)


def ground_line(course: np.ndarray) -> np.ndarray:
    """Return the (x, y) of each point of the ground, in metres."""
    return np.column_stack([course["x"], course["y"]])


def box_polygons(course: np.ndarray) -> np.ndarray:
    """Return each box's four corners, anticlockwise from the lower left, in metres."""
    count = course["num_boxes"]
    left, right, bottom, top = (course[side][:count] for side in ("left", "right", "bottom", "top"))
    corners = [(left, bottom), (right, bottom), (right, top), (left, top)]
    return np.stack([np.column_stack(corner) for corner in corners], axis=1)


def polygons(course: np.ndarray) -> list[np.ndarray]:
    """Return the ground and then each box, as closed polygons in metres."""
    x, y = course["x"], course["y"]
    floor = y.min() - _SOIL_DEPTH
    ground = np.column_stack([np.r_[x, x[-1], x[0]], np.r_[y, floor, floor]])
    return [ground, *box_polygons(course)]
