"""Lays out a course from a task. Sizes are in segments until they are written to the course."""

import math
from typing import TYPE_CHECKING, Annotated

import numpy as np

from evergym.compiled.jit import kernel, routine
from evergym.compiled.maths import HUGE, uniform
from evergym.compiled.structs import Double, Long, Struct, view
from evergym.envs.walker.course import Course, SizeRange
from evergym.envs.walker.dimensions import (
    FINISH,
    MAX_BOXES,
    NUM_POINTS,
    PAD_HEIGHT,
    SEGMENT,
    START_PAD,
)

if TYPE_CHECKING:
    from evergym.envs.walker.task import WalkerTask

_PIT_DEPTH = 4
_TREAD = 4  # the width of a stair's step
_MIN_BOX_HEIGHT = 0.25  # a lower stump or step reaches into the ground, so that no box is a sliver

# A plain stretch is 5 to 9 segments long. Its slope is a random walk, as in Gymnasium.
_MIN_STRETCH = 5
_NUM_STRETCH_LENGTHS = 5
_SLOPE_DECAY = 0.8
_PULL_TO_PAD_HEIGHT = 0.01  # metres a segment
_PIXELS_PER_METRE = 30  # Gymnasium's scale; the slope's noise is up to one of its pixels

_NO_LAYOUT_SEED = -1


class Box(Struct):
    """An obstacle of a given course."""

    left: Double
    right: Double
    bottom: Double
    top: Double


class Terrain(Struct):
    """A `WalkerTask` in the form that compiled code reads."""

    roughness: Double
    gap: SizeRange
    stump: SizeRange
    stair_height: SizeRange
    stair_steps: SizeRange
    gymnasium_style: Long
    layout_seed: Long  # negative if the task has none
    is_given: Long
    num_boxes: Long
    profile: Annotated[list[Double], NUM_POINTS]  # with the start pad
    boxes: Annotated[list[Box], MAX_BOXES]


def encode(task: WalkerTask) -> np.ndarray:
    """Return a task as one `Terrain` struct."""
    terrain = np.zeros((), Terrain.dtype)
    for name in ("roughness", "gap", "stump", "stair_height", "stair_steps", "is_given"):
        terrain[name] = getattr(task, name)
    terrain["gymnasium_style"] = task.style == "gymnasium"
    terrain["layout_seed"] = _NO_LAYOUT_SEED if task.layout_seed is None else task.layout_seed
    terrain["num_boxes"] = len(task.boxes)
    if task.is_given:
        terrain["boxes"][: len(task.boxes)] = list(task.boxes)
        heights = np.r_[np.zeros(START_PAD), task.heights()]
        terrain["profile"] = np.pad(heights, (0, NUM_POINTS - len(heights)), mode="edge")
    return terrain


@routine
def _set_point(course: Course, point: int, x: float, y: float) -> None:
    """Place a point of the ground, unless it is past the end of the course."""
    if point < NUM_POINTS:
        course.x[point], course.y[point] = x * SEGMENT, PAD_HEIGHT + y * SEGMENT


@routine
def _add_box(course: Course, left: float, right: float, bottom: float, top: float) -> None:
    """Add a box, unless the course is full or the box is past its end."""
    box = course.num_boxes
    if box < MAX_BOXES and left < NUM_POINTS:
        course.left[box] = left * SEGMENT
        course.right[box] = right * SEGMENT
        course.bottom[box] = PAD_HEIGHT + bottom * SEGMENT
        course.top[box] = PAD_HEIGHT + top * SEGMENT
        course.num_boxes += 1


@routine
def _sample_size(course: Course, sizes: SizeRange, whole: bool) -> float:
    """Draw a size evenly from a range or, if `whole`, from the whole numbers in it."""
    if whole:
        return sizes.low + math.floor(uniform(course.stream, 0) * (sizes.high - sizes.low + 1))
    return sizes.low + uniform(course.stream, 0) * (sizes.high - sizes.low)


@routine
def _record_size(measured: SizeRange, size: float, end: float) -> None:
    """Widen a measured range to include an obstacle, if its far `end` is before the finish."""
    if end <= FINISH:
        measured.low = min(measured.low, size) if measured.high else size
        measured.high = max(measured.high, size)


# Each obstacle begins at point `start` and height `y`, and returns the point and height after it.


@routine
def _add_pit(course: Course, start: int, y: float, gap: float) -> tuple[int, float]:
    """Add an opening of width `gap`, between two walls that are each a segment thick."""
    x = float(start)
    floor = y - _PIT_DEPTH
    last_point = start + math.ceil(gap) + 2
    _add_box(course, x, x + 1, floor, y)
    _add_box(course, x + 1 + gap, x + 2 + gap, floor, y)
    _set_point(course, start, x, y)
    for point in range(start + 1, last_point):
        _set_point(course, point, float(point), floor)
    _set_point(course, last_point, x + 2 + gap, y)
    _record_size(course.gaps, gap, x + 1 + gap)
    return last_point + 1, y


@routine
def _add_stump(
    course: Course, start: int, y: float, height: float, square: bool
) -> tuple[int, float]:
    """Add a stump, which is one segment wide unless it is square."""
    width = int(height) if square else 1
    end = start + width
    bottom = y + min(0, height - _MIN_BOX_HEIGHT)
    _add_box(course, float(start), float(end), bottom, y + height)
    for point in range(start, end):
        _set_point(course, point, float(point), y)
    _record_size(course.stumps, height, float(end))
    return end, y


@routine
def _add_stairs(
    course: Course, start: int, y: float, rise: float, num_steps: int, ramped: bool
) -> tuple[int, float]:
    """Add a flight of stairs, which goes down if `rise` is negative.

    If `ramped`, the ground's line slopes evenly along the flight, as in Gymnasium, and so covers
    the steps of an upward one. Otherwise the line changes level inside each step's box.
    """
    for step in range(num_steps):
        left = float(start + _TREAD * step)
        level_before = y + step * rise
        top = level_before if ramped else max(level_before, level_before + rise)
        _add_box(course, left, left + _TREAD, top - max(abs(rise), _MIN_BOX_HEIGHT), top)

    level = y
    length = _TREAD * num_steps + (0 if ramped else 1)
    for offset in range(length):
        if not ramped:
            # The line climbs at the end of a tread, and descends at its start.
            steps_taken = offset // _TREAD if rise > 0 else -(-offset // _TREAD)
            level = y + rise * steps_taken
        elif offset > 0:
            level = y + rise * (offset - np.sign(rise)) / _TREAD
        _set_point(course, start + offset, float(start + offset), level)

    steps_before_finish = min(num_steps, (FINISH - start) // _TREAD)
    if steps_before_finish > 0:
        _record_size(course.stairs, abs(rise), float(start))
        course.most_steps = max(course.most_steps, steps_before_finish)
    return start + length, level


@routine
def _add_obstacle(course: Course, terrain: Terrain, start: int, y: float) -> tuple[int, float]:
    """Add an obstacle, drawn evenly from the kinds that the terrain has, if it has any."""
    has_pits = int(terrain.gap.high > 0)
    has_stumps = int(terrain.stump.high > 0)
    has_stairs = int(terrain.stair_height.high > 0)
    num_kinds = has_pits + has_stumps + has_stairs
    if num_kinds == 0:
        return start, y

    choice = uniform(course.stream, 0) * num_kinds
    gymnasium_style = terrain.gymnasium_style != 0
    if choice < has_pits:
        gap = _sample_size(course, terrain.gap, whole=gymnasium_style)
        return _add_pit(course, start, y, gap)
    if choice < has_pits + has_stumps:
        height = _sample_size(course, terrain.stump, whole=gymnasium_style)
        return _add_stump(course, start, y, height, square=gymnasium_style)
    step_height = _sample_size(course, terrain.stair_height, whole=gymnasium_style)
    num_steps = int(_sample_size(course, terrain.stair_steps, whole=True))
    rise = step_height if uniform(course.stream, 0) < 0.5 else -step_height
    return _add_stairs(course, start, y, rise, num_steps, ramped=gymnasium_style)


@routine
def _generate(course: Course, terrain: Terrain) -> None:
    """Fill the course after the start pad with obstacles and plain stretches, in turn."""
    point = START_PAD
    y = 0.0
    slope = 0.0
    while point < NUM_POINTS:
        point, y = _add_obstacle(course, terrain, point, y)
        length = _MIN_STRETCH + int(_NUM_STRETCH_LENGTHS * uniform(course.stream, 0))
        for offset in range(length):
            if offset > 0:  # a stretch opens with one level segment
                slope = _SLOPE_DECAY * slope - _PULL_TO_PAD_HEIGHT * np.sign(y)
                slope += (2 * uniform(course.stream, 0) - 1) / _PIXELS_PER_METRE
                y += terrain.roughness * slope / SEGMENT
            _set_point(course, point + offset, float(point + offset), y)
        point += length


@routine
def lay_out(course: Course, terrain: Terrain, seed: int) -> None:
    """Overwrite `course` with a new one. `seed` counts only where the task has no layout seed."""
    course.stream[0] = seed if terrain.layout_seed < 0 else terrain.layout_seed
    course.num_boxes = 0
    course.most_steps = 0
    for measured in (course.gaps, course.stumps, course.stairs):
        measured.low = 0
        measured.high = 0
    for box in range(MAX_BOXES):  # an unused box is inside out, so that no query finds it
        course.left[box] = HUGE
        course.right[box] = -HUGE

    for point in range(NUM_POINTS):
        _set_point(course, point, float(point), terrain.profile[point])
    for box in range(terrain.num_boxes):
        given = terrain.boxes[box]
        _add_box(course, given.left, given.right, given.bottom, given.top)
    if not terrain.is_given:
        _generate(course, terrain)


@kernel
def _lay_out_example(course_address: int, terrain_address: int) -> None:
    lay_out(view(Course, course_address), view(Terrain, terrain_address), 0)


def course_of(task: WalkerTask) -> np.ndarray:
    """Return a task's course or, if it has no layout seed, one example of its courses."""
    course = np.zeros((), Course.dtype)
    terrain = encode(task)
    _lay_out_example(course.ctypes.data, terrain.ctypes.data)
    return course
