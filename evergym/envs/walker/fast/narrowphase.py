"""The narrow phase: finds the contact manifold of a part and a shape of the ground.

The face with the greatest separation is the reference face. The other shape's face that opposes it
most is the incident face. That is clipped to the reference face's sides, and those of its two ends
that are near enough become the contact points.
"""

from typing import NamedTuple

from evergym.compiled.jit import inline, routine
from evergym.compiled.maths import HUGE, ZERO, dot, unrotate
from evergym.compiled.simd import Vec2, element_at, f32, first, fma, min_element, where
from evergym.envs.walker.body import HULL
from evergym.envs.walker.fast.geometry import (
    NUM_VERTICES,
    TOTAL_RADIUS,
    Polygon,
    aabbs_overlap,
    find_max_separation,
    local_polygon,
    world_polygon,
)
from evergym.envs.walker.state import (
    AABB,
    MAX_TOUCHING,
    Contact,
    ContactImpulse,
    Manifold,
    Part,
    PointImpulse,
    Shape,
    Transform,
    Walker,
)

_MAX_AABB_GAP = f32(0.02)  # no point can come from shapes whose AABBs are farther apart

# The part's face is the reference only if it is clearly the better, so the choice does not flicker.
_RELATIVE_TOLERANCE = 0.98
_ABSOLUTE_TOLERANCE = 0.001

# The four bytes of a contact id: the ground's feature, the part's, and whether each is a face.
_FEATURE_MASK = 0xFF
_PART_FEATURE_SHIFT = 8
_GROUND_IS_FACE = 1 << 16
_PART_IS_FACE = 1 << 24


class _ClipVertex(NamedTuple):
    position: Vec2
    id: int


class _ReferenceFace(NamedTuple):
    start_index: int  # of its first vertex, and so of the face itself
    end_index: int
    start: Vec2
    end: Vec2
    normal: Vec2


@inline
def _contact_id(ground_feature: int, part_feature: int, ground_is_face: bool) -> int:
    """Return Box2D's id of the point where a face of one shape meets a vertex of the other."""
    feature_types = _GROUND_IS_FACE if ground_is_face else _PART_IS_FACE
    return ground_feature | (part_feature << _PART_FEATURE_SHIFT) | feature_types


@inline
def _clip_segment(
    a: _ClipVertex, b: _ClipVertex, distance_a: float, distance_b: float, new_id: int
) -> tuple[bool, _ClipVertex, _ClipVertex]:
    """Clip a segment to what lies behind a line, given each end's distance in front of the line.

    Returns whether anything is left, and its ends. A new end comes last, and has the id `new_id`.
    """
    if distance_a * distance_b < 0:
        fraction = distance_a / (distance_a - distance_b)
        intersection = fma(fraction, b.position - a.position, a.position)
        kept = a if distance_a < 0 else b
        return True, kept, _ClipVertex(intersection, new_id)
    return (distance_a <= 0) & (distance_b <= 0), a, b


@inline
def _find_incident_face(shape: Shape, normal: Vec2) -> int:
    """Return the shape's face that opposes `normal` most. An edge always gives its first."""
    incident = 0
    min_alignment = HUGE
    for index in range(shape.count if shape.count > 2 else 1):
        alignment = dot(shape.normals[index], normal)
        if alignment < min_alignment:
            incident = index
            min_alignment = alignment
    return incident


@inline
def _reference_on_part(
    shape: Shape, polygon: Polygon, part_index: int, index: int
) -> tuple[_ReferenceFace, _ClipVertex, _ClipVertex]:
    """Return the part's face of this index, and the ends of the ground's incident face."""
    reference = _ReferenceFace(
        start_index=index,
        end_index=(index + 1) % NUM_VERTICES[part_index],
        start=element_at(polygon.vertices, index),
        end=element_at(polygon.vertices, index + 1),  # the padding repeats the first vertex
        normal=element_at(polygon.normals, index),
    )
    index_a = _find_incident_face(shape, reference.normal)
    index_b = (index_a + 1) & (shape.count - 1)  # the count is 2 or 4
    id_a = _contact_id(index_a, index, ground_is_face=False)
    id_b = _contact_id(index_b, index, ground_is_face=False)
    if shape.count == 2:  # Box2D gives both ends of an edge one id
        id_a = _contact_id(index, 0, ground_is_face=True)
        id_b = id_a
    a = _ClipVertex(shape.corners[index_a], id_a)
    b = _ClipVertex(shape.corners[index_b], id_b)
    return reference, a, b


@inline
def _reference_on_ground(
    shape: Shape, polygon: Polygon, part_index: int, index: int
) -> tuple[_ReferenceFace, _ClipVertex, _ClipVertex]:
    """Return the ground's face of this index, and the ends of the part's incident face."""
    end_index = (index + 1) & (shape.count - 1)  # the count is 2 or 4
    reference = _ReferenceFace(
        index, end_index, shape.corners[index], shape.corners[end_index], shape.normals[index]
    )
    alignments = dot(polygon.normals, reference.normal)
    index_a = first(alignments == min_element(alignments))
    index_b = (index_a + 1) % NUM_VERTICES[part_index]
    ground_feature = 0 if shape.count == 2 else index
    id_a = _contact_id(ground_feature, index_a, ground_is_face=True)
    id_b = _contact_id(ground_feature, index_b, ground_is_face=True)
    a = _ClipVertex(element_at(polygon.vertices, index_a), id_a)
    b = _ClipVertex(element_at(polygon.vertices, index_b), id_b)
    return reference, a, b


@routine
def _compute_manifold(contact: Contact, part_index: int, transform: Transform) -> None:
    """Write a contact's points, ids and manifold. If the shapes are apart, it stays as it is."""
    shape = contact.shape
    polygon = world_polygon(part_index, transform)
    ground_separation, ground_face, part_separation, part_face = find_max_separation(shape, polygon)
    if ground_separation > TOTAL_RADIUS or part_separation > TOTAL_RADIUS:
        return

    is_edge = shape.count == 2
    on_part = part_separation > _RELATIVE_TOLERANCE * ground_separation + _ABSOLUTE_TOLERANCE
    if on_part:
        reference, a, b = _reference_on_part(shape, polygon, part_index, part_face)
    else:
        reference, a, b = _reference_on_ground(shape, polygon, part_index, ground_face)

    # Clip the incident face, from a to b, to the plane at each side of the reference face.
    tangent = Vec2(-reference.normal.y, reference.normal.x)
    overhang = ZERO if is_edge else TOTAL_RADIUS
    side_planes = (
        (reference.start_index, reference.start, -tangent),
        (reference.end_index, reference.end, tangent),
    )
    for vertex_index, vertex, side_normal in side_planes:
        if on_part:
            new_id = _contact_id(a.id & _FEATURE_MASK, vertex_index, ground_is_face=True)
        else:
            part_feature = (a.id >> _PART_FEATURE_SHIFT) & _FEATURE_MASK
            new_id = _contact_id(vertex_index, part_feature, ground_is_face=False)
        distance_a = dot(a.position - vertex, side_normal)
        distance_b = dot(b.position - vertex, side_normal)
        overlaps, a, b = _clip_segment(a, b, distance_a - overhang, distance_b - overhang, new_id)
        if not overlaps:
            return

    a_touches = dot(a.position - reference.start, reference.normal) <= TOTAL_RADIUS
    b_touches = dot(b.position - reference.start, reference.normal) <= TOTAL_RADIUS
    contact.points = int(a_touches) + int(b_touches)
    if not a_touches:
        a = b
    contact.first_name = a.id
    contact.second_name = b.id

    # Whatever belongs to the part is stored in the part's frame.
    if on_part:
        normal = element_at(local_polygon(part_index).normals, reference.start_index)
        plane_point = element_at(local_polygon(part_index).vertices, reference.start_index)
        point1 = a.position
        point2 = b.position
    else:
        normal = reference.normal
        plane_point = reference.start
        point1 = unrotate(transform.rotation, a.position - transform.centre)
        point2 = unrotate(transform.rotation, b.position - transform.centre)
    contact.manifold = Manifold(
        f32(contact.points), f32(on_part), normal, plane_point, point1, point2
    )


@routine
def update_contact(
    walker: Walker, part_index: int, contact: Contact, transform: Transform, part_aabb: AABB
) -> None:
    """Find a contact's points anew, and mark the walker as fallen if they are on its hull.

    A point whose id was there before keeps its impulse, for warm starting.
    """
    old_count = contact.points
    old_id1 = contact.first_name
    old_id2 = contact.second_name
    contact.points = 0
    contact.ignored = 0
    if not aabbs_overlap(contact.shape.bounds, part_aabb, _MAX_AABB_GAP):
        return
    _compute_manifold(contact, part_index, transform)
    if contact.points:
        old = contact.impulse
        no_impulse = PointImpulse(ZERO, ZERO)
        # The old first point is matched last, so it wins where both have the same id.
        impulse1 = where(old_count > 1 and contact.first_name == old_id2, old.second, no_impulse)
        impulse2 = where(old_count > 1 and contact.second_name == old_id2, old.second, no_impulse)
        impulse1 = where(old_count > 0 and contact.first_name == old_id1, old.first, impulse1)
        impulse2 = where(old_count > 0 and contact.second_name == old_id1, old.first, impulse2)
        contact.impulse = ContactImpulse(impulse1, impulse2)
        walker.fell |= part_index == HULL


@inline
def list_touching_contacts(part: Part) -> None:
    """Fill `part.touched` and `part.touching` from the contacts that have points, newest first."""
    count = 0
    for contact_index in range(part.num_contacts - 1, -1, -1):
        if count < MAX_TOUCHING:
            # Every index is written, and only the touching are counted: this needs no branch.
            part.touched[count] = contact_index
            count += part.contacts[contact_index].points > 0
    part.touching = count
