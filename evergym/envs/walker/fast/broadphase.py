"""Keeps each part's list of nearby ground shapes.

Box2D solves a part's contacts newest first, and the result depends on that order. So shapes join
and leave the list by its rule: when their loose bounds begin and cease to overlap the part's.
"""

from evergym.compiled.jit import inline, routine
from evergym.compiled.maths import ONE, ZERO, dot
from evergym.compiled.simd import Vec2, f32, first, maximum, minimum, sqrt
from evergym.compiled.structs import copy
from evergym.envs.walker.episode import origin
from evergym.envs.walker.fast.geometry import SKIN, bounds_of, within
from evergym.envs.walker.state import MAX_CONTACTS, Bounds, Course, Frame, Part, Shape
from evergym.envs.walker.task import MAX_BOXES
from evergym.envs.walker.terrain import boxes_between, edges_between

_LOOSENESS = f32(0.1)
_MARGIN = f32(_LOOSENESS + SKIN)


@inline
def _make_shape(shape: Shape, index: int, start: Vec2, end: Vec2) -> None:
    """A box from its lower left and upper right corners, or an edge from its ends."""
    shape.index = index
    if index < MAX_BOXES:
        shape.count = 4
        shape.corners[0], shape.normals[0] = Vec2(end.x, start.y), Vec2(ONE, ZERO)
        shape.corners[1], shape.normals[1] = end, Vec2(ZERO, ONE)
        shape.corners[2], shape.normals[2] = Vec2(start.x, end.y), Vec2(-ONE, ZERO)
        shape.corners[3], shape.normals[3] = start, Vec2(ZERO, -ONE)
    else:
        along = end - start
        down = Vec2(along.y, -along.x) * (ONE / sqrt(dot(along, along)))
        shape.count = 2
        shape.corners[0], shape.normals[0] = start, down
        shape.corners[1], shape.normals[1] = end, -down


@routine
def _consider(part: Part, index: int, start: Vec2, end: Vec2) -> None:
    bounds = Bounds(minimum(start, end) - SKIN, maximum(start, end) + SKIN)
    if not within(bounds, part.loose_bounds, _LOOSENESS) or part.num_contacts == MAX_CONTACTS:
        return
    for known in range(part.num_contacts):
        if part.contacts[known].shape.index == index:
            return
    contact = part.contacts[part.num_contacts]
    part.num_contacts += 1
    _make_shape(contact.shape, index, start, end)
    contact.shape.bounds = bounds
    contact.points = contact.impacts = contact.ignored = 0


@routine
def _find_contacts(part: Part, course: Course) -> None:
    left, right = part.loose_bounds.low.x - _MARGIN, part.loose_bounds.high.x + _MARGIN
    boxes = boxes_between(course, left, right)
    while boxes:
        box = first(boxes)
        boxes &= boxes - 1
        low, high = (
            Vec2(course.left[box], course.bottom[box]),
            Vec2(course.right[box], course.top[box]),
        )
        _consider(part, box, low, high)
    for edge in edges_between(left, right):
        start, end = (
            Vec2(course.x[edge], course.y[edge]),
            Vec2(course.x[edge + 1], course.y[edge + 1]),
        )
        _consider(part, MAX_BOXES + edge, start, end)


@routine
def enter(part: Part, index: int, course: Course) -> None:
    """Put a part into a new world."""
    part.bounds = bounds_of(index, Frame(part.pose.centre, part.rotation))
    part.loose_bounds = Bounds(part.bounds.low - _LOOSENESS, part.bounds.high + _LOOSENESS)
    part.num_contacts = 0
    _find_contacts(part, course)


@routine
def follow(part: Part, index: int, before: Bounds, course: Course) -> None:
    """Catch up with a part that has moved on from `swept_from`, where its bounds were `before`."""
    part.bounds = bounds_of(index, Frame(part.pose.centre, part.rotation))
    low, high = minimum(before.low, part.bounds.low), maximum(before.high, part.bounds.high)
    part.swept_bounds = Bounds(low, high)
    spare = minimum(low - part.loose_bounds.low, part.loose_bounds.high - high)
    if minimum(spare.x, spare.y) < 0:
        start = origin(index, part.swept_from.centre, part.swept_from_rotation)
        ahead = (origin(index, part.pose.centre, part.rotation) - start) * 2
        part.loose_bounds = Bounds(
            low - _LOOSENESS + minimum(ahead, ZERO), high + _LOOSENESS + maximum(ahead, ZERO)
        )
        _find_contacts(part, course)


@inline
def drop_distant(part: Part) -> None:
    for k in range(part.num_contacts - 1, -1, -1):
        if not within(part.contacts[k].shape.bounds, part.loose_bounds, _LOOSENESS):
            part.num_contacts -= 1
            copy(part.contacts[k], part.contacts[k + 1], part.num_contacts - k)
