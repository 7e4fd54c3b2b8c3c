"""The broad phase: keeps each part's list of contacts, one for each nearby shape of the ground.

Box2D solves a part's contacts newest first, and the result depends on that order. So shapes join
and leave the list by its rule: when their fat AABBs begin and cease to overlap the part's. A fat
AABB is a bounding box with room to spare, which is renewed only when its shape leaves it.
"""

from evergym.compiled.jit import inline, routine
from evergym.compiled.maths import ONE, ZERO, dot
from evergym.compiled.simd import Vec2, f32, maximum, minimum, sqrt
from evergym.compiled.structs import copy, set_bits
from evergym.envs.walker.course import Course, boxes_between, edges_between
from evergym.envs.walker.dimensions import MAX_BOXES
from evergym.envs.walker.episode import part_origin
from evergym.envs.walker.fast.geometry import POLYGON_RADIUS, aabbs_overlap, compute_aabb
from evergym.envs.walker.state import AABB, MAX_CONTACTS, Part, Shape, Transform

_AABB_EXTENSION = f32(0.1)  # how far a fat AABB reaches past the tight one
_AABB_MULTIPLIER = 2  # it also reaches this many of the last displacement ahead
_QUERY_MARGIN = f32(_AABB_EXTENSION + POLYGON_RADIUS)  # from a ground shape to its fat AABB


@inline
def _set_shape(shape: Shape, shape_index: int, start: Vec2, end: Vec2) -> None:
    """Make a box from its lower left and upper right corners, or an edge from its ends."""
    shape.index = shape_index
    if shape_index < MAX_BOXES:
        shape.count = 4
        shape.corners[0] = Vec2(end.x, start.y)
        shape.normals[0] = Vec2(ONE, ZERO)
        shape.corners[1] = end
        shape.normals[1] = Vec2(ZERO, ONE)
        shape.corners[2] = Vec2(start.x, end.y)
        shape.normals[2] = Vec2(-ONE, ZERO)
        shape.corners[3] = start
        shape.normals[3] = Vec2(ZERO, -ONE)
    else:
        along = end - start
        downward_normal = Vec2(along.y, -along.x) * (ONE / sqrt(dot(along, along)))
        shape.count = 2
        shape.corners[0] = start
        shape.normals[0] = downward_normal
        shape.corners[1] = end
        shape.normals[1] = -downward_normal


@routine
def _add_contact_if_near(part: Part, shape_index: int, start: Vec2, end: Vec2) -> None:
    """Give a part a contact with a shape, if their fat AABBs overlap and it has none yet."""
    aabb = AABB(minimum(start, end) - POLYGON_RADIUS, maximum(start, end) + POLYGON_RADIUS)
    is_near = aabbs_overlap(aabb, part.loose_bounds, _AABB_EXTENSION)
    if not is_near or part.num_contacts == MAX_CONTACTS:
        return
    for contact_index in range(part.num_contacts):
        if part.contacts[contact_index].shape.index == shape_index:
            return
    contact = part.contacts[part.num_contacts]
    part.num_contacts += 1
    _set_shape(contact.shape, shape_index, start, end)
    contact.shape.bounds = aabb
    contact.points = 0
    contact.impacts = 0
    contact.ignored = 0


@routine
def _find_new_contacts(part: Part, course: Course) -> None:
    left = part.loose_bounds.low.x - _QUERY_MARGIN
    right = part.loose_bounds.high.x + _QUERY_MARGIN
    for box in set_bits(boxes_between(course, left, right)):
        lower_left = Vec2(course.left[box], course.bottom[box])
        upper_right = Vec2(course.right[box], course.top[box])
        _add_contact_if_near(part, box, lower_left, upper_right)
    for edge in edges_between(left, right):
        start = Vec2(course.x[edge], course.y[edge])
        end = Vec2(course.x[edge + 1], course.y[edge + 1])
        _add_contact_if_near(part, MAX_BOXES + edge, start, end)


@routine
def add_part(part: Part, part_index: int, course: Course) -> None:
    """Put a part into a new world, and find its first contacts."""
    part.bounds = compute_aabb(part_index, Transform(part.pose.centre, part.rotation))
    part.loose_bounds = AABB(part.bounds.low - _AABB_EXTENSION, part.bounds.high + _AABB_EXTENSION)
    part.num_contacts = 0
    _find_new_contacts(part, course)


@routine
def move_part(part: Part, part_index: int, start_aabb: AABB, course: Course) -> None:
    """Update the AABBs of a part that has moved, and find new contacts if it left its fat one.

    `start_aabb` is the part's bounding box at the start of its sweep.
    """
    part.bounds = compute_aabb(part_index, Transform(part.pose.centre, part.rotation))
    low = minimum(start_aabb.low, part.bounds.low)
    high = maximum(start_aabb.high, part.bounds.high)
    part.swept_bounds = AABB(low, high)

    clearance = minimum(low - part.loose_bounds.low, part.loose_bounds.high - high)
    if minimum(clearance.x, clearance.y) < 0:
        start = part_origin(part_index, part.swept_from.centre, part.swept_from_rotation)
        end = part_origin(part_index, part.pose.centre, part.rotation)
        predicted_motion = (end - start) * _AABB_MULTIPLIER
        part.loose_bounds = AABB(
            low - _AABB_EXTENSION + minimum(predicted_motion, ZERO),
            high + _AABB_EXTENSION + maximum(predicted_motion, ZERO),
        )
        _find_new_contacts(part, course)


@inline
def remove_distant_contacts(part: Part) -> None:
    """Remove the contacts whose fat AABBs no longer overlap, and keep the rest in order."""
    for index in range(part.num_contacts - 1, -1, -1):
        if not aabbs_overlap(part.contacts[index].shape.bounds, part.loose_bounds, _AABB_EXTENSION):
            part.num_contacts -= 1
            copy(part.contacts[index], part.contacts[index + 1], part.num_contacts - index)
