"""Finds where a part touches a shape: one shape's nearest face, clipped to the other's."""

from typing import NamedTuple

from evergym.compiled.jit import inline, routine
from evergym.compiled.maths import HUGE, ZERO, dot, unrotate
from evergym.compiled.simd import Vec2, f32, first, fma, lowest, pick, where
from evergym.envs.walker.body import HULL
from evergym.envs.walker.fast.geometry import (
    NUM_CORNERS,
    TOUCH,
    outline,
    placed,
    separation,
    within,
)
from evergym.envs.walker.state import (
    MAX_TOUCHING,
    Bounds,
    Contact,
    ContactImpulse,
    Frame,
    Manifold,
    Part,
    PointImpulse,
    Shape,
    Walker,
)

_FAR = f32(0.02)  # between bounds; no point can come from shapes farther apart


class _Point(NamedTuple):
    position: Vec2
    name: int


@inline
def _name(ground_feature: int, part_feature: int, ground_is_face: bool) -> int:
    """Box2D's contact id: a face of one shape and a corner of the other, a byte for each number."""
    return ground_feature | part_feature << 8 | (1 << 16 if ground_is_face else 1 << 24)


@inline
def _clip(
    a: _Point, b: _Point, gap_a: float, gap_b: float, name: int
) -> tuple[bool, _Point, _Point]:
    """Keep what lies behind a line, given each end's gap in front of it. A cut point comes last."""
    if gap_a * gap_b < 0:
        cut = fma(gap_a / (gap_a - gap_b), b.position - a.position, a.position)
        return True, a if gap_a < 0 else b, _Point(cut, name)
    return (gap_a <= 0) & (gap_b <= 0), a, b


@inline
def _facing(shape: Shape, normal: Vec2) -> int:
    """The shape's face that looks most against `normal`. An edge always gives its first."""
    best, least = 0, HUGE
    for face in range(shape.count if shape.count > 2 else 1):
        if dot(shape.normals[face], normal) < least:
            best, least = face, dot(shape.normals[face], normal)
    return best


@routine
def _collide(contact: Contact, part: int, frame: Frame) -> None:
    shape, polygon = contact.shape, placed(part, frame)
    gaps = separation(shape, polygon)
    if gaps.ground > TOUCH or gaps.part > TOUCH:
        return

    # The reference face runs from `start` to `end`; the other shape's face from `a` to `b`.
    is_edge, on_part = shape.count == 2, gaps.part > 0.98 * gaps.ground + 0.001
    if on_part:
        face, after = gaps.part_face, (gaps.part_face + 1) % NUM_CORNERS[part]
        start, end = pick(polygon.corners, face), pick(polygon.corners, face + 1)
        normal = pick(polygon.normals, face)
        other = _facing(shape, normal)
        following = (other + 1) & (shape.count - 1)
        a = _Point(shape.corners[other], _name(other, face, False))
        b = _Point(shape.corners[following], _name(following, face, False))
        if is_edge:  # Box2D gives both ends one name
            a, b = (
                _Point(a.position, _name(face, 0, True)),
                _Point(b.position, _name(face, 0, True)),
            )
    else:
        face, after = gaps.ground_face, (gaps.ground_face + 1) & (shape.count - 1)
        start, end, normal = shape.corners[face], shape.corners[after], shape.normals[face]
        alignment = dot(polygon.normals, normal)
        other = first(alignment == lowest(alignment))
        following, feature = (other + 1) % NUM_CORNERS[part], 0 if is_edge else face
        a = _Point(pick(polygon.corners, other), _name(feature, other, True))
        b = _Point(pick(polygon.corners, following), _name(feature, following, True))

    tangent, overhang = Vec2(-normal.y, normal.x), ZERO if is_edge else TOUCH
    for corner, position, outward in ((face, start, -tangent), (after, end, tangent)):
        if on_part:
            name = _name(a.name & 255, corner, True)
        else:
            name = _name(corner, a.name >> 8 & 255, False)
        gap_a, gap_b = dot(a.position - position, outward), dot(b.position - position, outward)
        overlap, a, b = _clip(a, b, gap_a - overhang, gap_b - overhang, name)
        if not overlap:
            return

    a_touches = dot(a.position - start, normal) <= TOUCH
    contact.points = int(a_touches) + int(dot(b.position - start, normal) <= TOUCH)
    a = a if a_touches else b
    contact.first_name, contact.second_name = a.name, b.name
    one, two = a.position, b.position
    if on_part:
        normal, start = pick(outline(part).normals, face), pick(outline(part).corners, face)
    else:
        one = unrotate(frame.rotation, one - frame.centre)
        two = unrotate(frame.rotation, two - frame.centre)
    contact.manifold = Manifold(f32(contact.points), f32(on_part), normal, start, one, two)


@routine
def update(walker: Walker, part: int, contact: Contact, frame: Frame, bounds: Bounds) -> None:
    """Find a contact's points anew. Those that were there before keep their impulses."""
    points, first_name, second_name = contact.points, contact.first_name, contact.second_name
    contact.points = contact.ignored = 0
    if not within(contact.shape.bounds, bounds, _FAR):
        return
    _collide(contact, part, frame)
    if contact.points:
        old, none = contact.impulse, PointImpulse(ZERO, ZERO)
        one = where(points > 1 and contact.first_name == second_name, old.second, none)
        two = where(points > 1 and contact.second_name == second_name, old.second, none)
        contact.impulse = ContactImpulse(
            where(points > 0 and contact.first_name == first_name, old.first, one),
            where(points > 0 and contact.second_name == first_name, old.first, two),
        )
        walker.fell |= part == HULL


@inline
def list_touching(part: Part) -> None:
    touching = 0
    for k in range(part.num_contacts - 1, -1, -1):
        if touching < MAX_TOUCHING:
            part.touched[touching] = k
            touching += part.contacts[k].points > 0
    part.touching = touching
