"""Lays out a course from a task. Sizes are in segments until they are written to the course."""

import math
from typing import Annotated

import numpy as np

from evergym.compiled.jit import inline, kernel, routine
from evergym.compiled.maths import HUGE, uniform
from evergym.compiled.simd import bits, load
from evergym.compiled.structs import Double, Long, Struct, view
from evergym.envs.walker.state import Course, Range
from evergym.envs.walker.task import FINISH, MAX_BOXES, POINTS, SEGMENT, START_PAD, WalkerTask

PAD_HEIGHT = 10 / 3  # metres
START = 10

_PIT_DEPTH, _TREAD = 4, 4
_THINNEST_BOX = 0.25  # a lower stump or step reaches into the ground, so that no box is a sliver


class Box(Struct):
    left: Double
    right: Double
    bottom: Double
    top: Double


class Terrain(Struct):
    """A `WalkerTask`, for compiled code."""

    roughness: Double
    gap: Range
    stump: Range
    stair_height: Range
    stair_steps: Range
    gymnasium_style: Long
    layout_seed: Long  # -1 for none
    is_given: Long
    num_boxes: Long
    profile: Annotated[list[Double], POINTS]
    boxes: Annotated[list[Box], MAX_BOXES]


def encode(task: WalkerTask) -> np.ndarray:
    terrain = np.zeros((), Terrain.dtype)
    for name in ("roughness", "gap", "stump", "stair_height", "stair_steps", "is_given"):
        terrain[name] = getattr(task, name)
    terrain["gymnasium_style"] = task.style == "gymnasium"
    terrain["layout_seed"] = -1 if task.layout_seed is None else task.layout_seed
    terrain["num_boxes"] = len(task.boxes)
    if task.is_given:
        terrain["boxes"][: len(task.boxes)] = list(task.boxes)
        heights = np.r_[np.zeros(START_PAD), task.heights()]
        terrain["profile"] = np.pad(heights, (0, POINTS - len(heights)), mode="edge")
    return terrain


@routine
def _add_point(course: Course, index: int, x: float, y: float) -> None:
    if index < POINTS:
        course.x[index], course.y[index] = x * SEGMENT, PAD_HEIGHT + y * SEGMENT


@routine
def _add_box(course: Course, left: float, right: float, bottom: float, top: float) -> None:
    box = course.num_boxes
    if box < MAX_BOXES and left < POINTS:
        course.left[box], course.right[box] = left * SEGMENT, right * SEGMENT
        course.bottom[box] = PAD_HEIGHT + bottom * SEGMENT
        course.top[box] = PAD_HEIGHT + top * SEGMENT
        course.num_boxes += 1


@routine
def _draw_size(course: Course, sizes: Range, whole: bool) -> float:
    if whole:
        return sizes.low + math.floor(uniform(course.stream, 0) * (sizes.high - sizes.low + 1))
    return sizes.low + uniform(course.stream, 0) * (sizes.high - sizes.low)


@routine
def _record(seen: Range, size: float, end: float) -> None:
    if end <= FINISH:
        seen.low, seen.high = min(seen.low, size) if seen.high else size, max(seen.high, size)


# Each obstacle starts at point `i` and height `y`, and returns the point and height after it.


@routine
def _pit(course: Course, i: int, y: float, gap: float) -> tuple[int, float]:
    x, floor, far_side = float(i), y - _PIT_DEPTH, i + math.ceil(gap) + 2
    _add_box(course, x, x + 1, floor, y)
    _add_box(course, x + 1 + gap, x + 2 + gap, floor, y)
    _add_point(course, i, x, y)
    for point in range(i + 1, far_side):
        _add_point(course, point, float(point), floor)
    _add_point(course, far_side, x + 2 + gap, y)
    _record(course.gaps, gap, x + 1 + gap)
    return far_side + 1, y


@routine
def _stump(course: Course, i: int, y: float, height: float, square: bool) -> tuple[int, float]:
    width = int(height) if square else 1
    _add_box(course, float(i), float(i + width), y + min(0, height - _THINNEST_BOX), y + height)
    for point in range(i, i + width):
        _add_point(course, point, float(point), y)
    _record(course.stumps, height, float(i + width))
    return i + width, y


@routine
def _stairs(
    course: Course, i: int, y: float, rise: float, steps: int, ramped: bool
) -> tuple[int, float]:
    for step in range(steps):
        left, near = float(i + _TREAD * step), y + step * rise
        top = near if ramped else max(near, near + rise)
        _add_box(course, left, left + _TREAD, top - max(abs(rise), _THINNEST_BOX), top)
    level, length = y, _TREAD * steps + (0 if ramped else 1)
    for k in range(length):
        if not ramped:  # the line changes level inside each box
            level = y + rise * (k // _TREAD if rise > 0 else -(-k // _TREAD))
        elif k > 0:
            level = y + rise * (k - np.sign(rise)) / _TREAD
        _add_point(course, i + k, float(i + k), level)
    climbed = min(steps, (FINISH - i) // _TREAD)
    if climbed > 0:
        _record(course.stairs, abs(rise), float(i))
        course.most_steps = max(course.most_steps, climbed)
    return i + length, level


@routine
def _obstacle(course: Course, terrain: Terrain, i: int, y: float) -> tuple[int, float]:
    gaps, stumps = int(terrain.gap.high > 0), int(terrain.stump.high > 0)
    kinds = gaps + stumps + int(terrain.stair_height.high > 0)
    if kinds == 0:
        return i, y
    kind, gymnasium = uniform(course.stream, 0) * kinds, terrain.gymnasium_style != 0
    if kind < gaps:
        return _pit(course, i, y, _draw_size(course, terrain.gap, gymnasium))
    if kind < gaps + stumps:
        return _stump(course, i, y, _draw_size(course, terrain.stump, gymnasium), gymnasium)
    rise = _draw_size(course, terrain.stair_height, gymnasium)
    steps = int(_draw_size(course, terrain.stair_steps, True))
    return _stairs(
        course, i, y, rise if uniform(course.stream, 0) < 0.5 else -rise, steps, gymnasium
    )


@routine
def _generate(course: Course, terrain: Terrain) -> None:
    i, y, slope = START_PAD, 0.0, 0.0
    while i < POINTS:
        i, y = _obstacle(course, terrain, i, y)
        length = 5 + int(5 * uniform(course.stream, 0))
        for k in range(length):
            if k > 0:  # a stretch opens with one level segment
                slope = 0.8 * slope - 0.01 * np.sign(y) + (2 * uniform(course.stream, 0) - 1) / 30
                y += terrain.roughness * slope / SEGMENT
            _add_point(course, i + k, float(i + k), y)
        i += length


@routine
def lay_out(course: Course, terrain: Terrain, seed: int) -> None:
    """Fill `course`. The seed counts only where the task has no layout seed."""
    course.stream[0] = seed if terrain.layout_seed < 0 else terrain.layout_seed
    course.num_boxes, course.most_steps = 0, 0
    for seen in (course.gaps, course.stumps, course.stairs):
        seen.low = seen.high = 0
    for box in range(MAX_BOXES):
        course.left[box], course.right[box] = HUGE, -HUGE
    for i in range(POINTS):
        _add_point(course, i, float(i), terrain.profile[i])
    for box in range(terrain.num_boxes):
        given = terrain.boxes[box]
        _add_box(course, given.left, given.right, given.bottom, given.top)
    if not terrain.is_given:
        _generate(course, terrain)


@kernel
def _lay_out(course: int, terrain: int) -> None:
    lay_out(view(Course, course), view(Terrain, terrain), 0)


def course_of(task: WalkerTask) -> np.ndarray:
    """The task's course. Without a layout seed, one example of its courses."""
    course, terrain = np.zeros((), Course.dtype), encode(task)
    _lay_out(course.ctypes.data, terrain.ctypes.data)
    return course


def polygons(course: np.ndarray) -> list[np.ndarray]:
    """The ground, then each box, in metres."""
    x, y = course["x"], course["y"]
    depth = y.min() - 10
    ground = np.column_stack([np.r_[x, x[-1], x[0]], np.r_[y, depth, depth]])
    sides = np.column_stack([course[side] for side in ("left", "right", "bottom", "top")])
    corners = np.array([(0, 2), (1, 2), (1, 3), (0, 3)])
    return [ground, *sides[: course["num_boxes"], corners]]


@inline
def boxes_between(course: Course, left: float, right: float) -> int:
    """The boxes that reach into a span of x, one to a bit."""
    return bits(
        (load(course.left, 0, MAX_BOXES) <= right) & (load(course.right, 0, MAX_BOXES) >= left)
    )


@inline
def edges_between(left: float, right: float) -> range:
    """The edges that may reach into a span of x. A pit's last point is up to a segment early."""
    return range(
        max(int(left * (1 / SEGMENT)) - 1, 0), min(int(right * (1 / SEGMENT)) + 2, POINTS - 1)
    )
