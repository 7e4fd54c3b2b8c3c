"""The time of impact of a moving part with a shape, by Box2D's bilateral advancement."""

from typing import NamedTuple

from evergym.compiled.jit import inline, routine
from evergym.compiled.maths import HALF, HUGE, ONE, ZERO, cos_sin, dot, rotate, unrotate
from evergym.compiled.simd import Real, Vec2, f32, first, fma, lowest, minimum, pick, sqrt
from evergym.envs.walker.fast.geometry import REACH, SLOP, outline, placed, separation, within
from evergym.envs.walker.state import Frame, Part, Pose, Shape

# An impact is the moment when two cores come within the target distance, give or take.
_TARGET, _TOLERANCE = SLOP, f32(SLOP / 4)
_NEAR, _TOO_NEAR = _TARGET + _TOLERANCE, _TARGET - _TOLERANCE
_ROUNDING = f32(1e-4)


class _Axis(NamedTuple):
    """A plane between the two shapes, fixed to the part or to the ground."""

    on_part: bool
    normal: Vec2
    point: Vec2


@inline
def pose_at(part: Part, t: float) -> Pose:
    """The part's pose at a share `t` of its sweep."""
    start, end = part.swept_from, part.pose
    return Pose(
        fma(t, end.centre - start.centre, start.centre),
        fma(t, end.angle - start.angle, start.angle),
    )


@inline
def _frame_at(part: Part, t: float) -> Frame:
    pose = pose_at(part, t)
    return Frame(pose.centre, cos_sin(pose.angle))


@inline
def _widest_axis(shape: Shape, index: int, frame: Frame) -> tuple[float, _Axis]:
    """The distance between the shapes, and its axis: a face's normal, or corner to corner."""
    polygon = placed(index, frame)
    gaps = separation(shape, polygon)
    distance = gaps.ground
    axis = _Axis(False, shape.normals[gaps.ground_face], shape.corners[gaps.ground_face])
    if gaps.part > distance:
        corners, normals = outline(index)
        distance = gaps.part
        axis = _Axis(True, pick(normals, gaps.part_face), pick(corners, gaps.part_face))

    least, corner, across = HUGE, axis.point, axis.point
    for k in range(shape.count):
        offsets = polygon.corners - shape.corners[k]
        squares = dot(offsets, offsets)
        if lowest(squares) < least:
            least, corner = lowest(squares), shape.corners[k]
            across = pick(offsets, first(squares == least))
    normal, front = across * (ONE / sqrt(least)), ZERO
    for k in range(shape.count):
        front = max(front, dot(shape.corners[k] - corner, normal))
    gap = lowest(dot(polygon.corners - corner, normal)) - front
    return (gap, _Axis(False, normal, corner)) if gap > distance else (distance, axis)


@inline
def _deepest(axis: _Axis, shape: Shape, index: int, frame: Frame) -> Vec2:
    """The other shape's corner that reaches farthest towards the axis's plane."""
    if not axis.on_part:
        corners = outline(index).corners
        heights = dot(corners, unrotate(frame.rotation, axis.normal))
        return pick(corners, first(heights == lowest(heights)))
    normal, best = rotate(frame.rotation, axis.normal), shape.corners[0]
    for k in range(1, shape.count):
        if dot(shape.corners[k] - best, normal) < 0:
            best = shape.corners[k]
    return best


@inline
def _gap(axis: _Axis, corner: Vec2, frame: Frame) -> Real:
    if axis.on_part:
        return dot(unrotate(frame.rotation, corner - frame.centre) - axis.point, axis.normal)
    return dot(frame.centre - axis.point + rotate(frame.rotation, corner), axis.normal)


@inline
def _crossing(
    axis: _Axis, corner: Vec2, part: Part, early: Vec2, late: Vec2
) -> tuple[float, Frame]:
    """When the corner reaches the target, between two (time, gap) pairs: bisection and secants."""
    for iteration in range(50):
        if iteration & 1:
            t = early.x + (_TARGET - early.y) * (late.x - early.x) / (late.y - early.y)
        else:
            t = HALF * (early.x + late.x)
        frame = _frame_at(part, t)
        gap = _gap(axis, corner, frame)
        if abs(gap - _TARGET) < _TOLERANCE:
            break
        early, late = (Vec2(t, gap), late) if gap > _TARGET else (early, Vec2(t, gap))
    return t, frame


@inline
def may_hit(shape: Shape, part: Part, index: int) -> bool:
    """False if the part stays clear of the shape for its whole sweep, as is usual."""
    turn = part.pose.angle - part.swept_from.angle
    bulge = turn * turn * REACH[index] * f32(1 / 8)  # how far a corner's arc leaves its chord
    if not within(shape.bounds, part.swept_bounds, bulge):
        return False
    before = placed(index, Frame(part.swept_from.centre, part.swept_from_rotation)).corners
    after = placed(index, Frame(part.pose.centre, part.rotation)).corners
    clearance = ZERO
    for face in range(shape.count):
        corner, normal = shape.corners[face], shape.normals[face]
        heights = minimum(dot(before - corner, normal), dot(after - corner, normal))
        clearance = max(clearance, lowest(heights))
    return clearance <= _NEAR + _ROUNDING + bulge


@routine
def time_of_impact(shape: Shape, part: Part, index: int) -> float:
    """The share of its sweep after which the part hits; 1 if it misses, or starts inside."""
    t1, frame1 = ZERO, Frame(part.swept_from.centre, part.swept_from_rotation)
    for _ in range(20):
        distance, axis = _widest_axis(shape, index, frame1)
        if distance < _NEAR:
            return t1 if distance > 0 else ONE
        t2, frame2 = ONE, Frame(part.pose.centre, part.rotation)
        for _ in range(16):  # pull t2 back until no corner is past the target
            corner = _deepest(axis, shape, index, frame2)
            gap2 = _gap(axis, corner, frame2)
            if gap2 > _NEAR:
                return ONE
            if gap2 > _TOO_NEAR:
                t1, frame1 = t2, frame2
                break
            gap1 = _gap(axis, corner, frame1)
            if gap1 <= _NEAR:
                return t1 if gap1 >= _TOO_NEAR else ONE
            t2, frame2 = _crossing(axis, corner, part, Vec2(t1, gap1), Vec2(t2, gap2))
    return ONE
