"""The time of impact of a moving part with a shape, by Box2D's bilateral advancement.

A time `t` is a fraction of the part's sweep, which runs from `Part.swept_from` to `Part.pose`.
"""

from typing import NamedTuple

from evergym.compiled.jit import inline, routine
from evergym.compiled.maths import HALF, HUGE, ONE, ZERO, cos_sin, dot, rotate, unrotate
from evergym.compiled.simd import (
    Real,
    Vec2,
    element_at,
    f32,
    first,
    fma,
    min_element,
    minimum,
    sqrt,
)
from evergym.envs.walker.fast.geometry import (
    BOUNDING_RADIUS,
    LINEAR_SLOP,
    aabbs_overlap,
    find_max_separation,
    local_polygon,
    world_polygon,
)
from evergym.envs.walker.state import Part, Pose, Shape, Transform

# An impact is the moment when two shapes' cores come within the target distance, give or take.
_TARGET = LINEAR_SLOP
_TOLERANCE = f32(LINEAR_SLOP / 4)
_MAX_TARGET = _TARGET + _TOLERANCE
_MIN_TARGET = _TARGET - _TOLERANCE
_ROUNDING_MARGIN = f32(1e-4)

# Box2D's limits on its three nested loops.
_MAX_AXES = 20
_MAX_PUSH_BACKS = 16
_MAX_ROOT_ITERATIONS = 50


class _SeparatingAxis(NamedTuple):
    """A plane between the two shapes, fixed to the part and in its frame, or to the ground."""

    on_part: bool
    normal: Vec2
    point: Vec2


class _Sample(NamedTuple):
    """One end of the root finder's bracket."""

    t: float
    separation: float


@inline
def pose_at(part: Part, t: float) -> Pose:
    """Return the part's pose at a fraction `t` of its sweep."""
    start, end = part.swept_from, part.pose
    return Pose(
        fma(t, end.centre - start.centre, start.centre),
        fma(t, end.angle - start.angle, start.angle),
    )


@inline
def _transform_at(part: Part, t: float) -> Transform:
    pose = pose_at(part, t)
    return Transform(pose.centre, cos_sin(pose.angle))


@inline
def _find_separating_axis(
    shape: Shape, part_index: int, transform: Transform
) -> tuple[float, _SeparatingAxis]:
    """Return the distance between the shapes, and the axis along which they are that far apart.

    The axis is the normal of a face of either shape, or the line between their closest vertices.
    """
    polygon = world_polygon(part_index, transform)
    ground_separation, ground_face, part_separation, part_face = find_max_separation(shape, polygon)
    distance = ground_separation
    axis = _SeparatingAxis(False, shape.normals[ground_face], shape.corners[ground_face])
    if part_separation > distance:
        vertices, normals = local_polygon(part_index)
        distance = part_separation
        axis = _SeparatingAxis(
            True, element_at(normals, part_face), element_at(vertices, part_face)
        )

    # Find the closest pair of a corner of the ground and a vertex of the part.
    min_squared_distance = HUGE
    corner = axis.point  # placeholders, until the first turn of the loop
    corner_to_vertex = axis.point
    for index in range(shape.count):
        offsets = polygon.vertices - shape.corners[index]
        squared_distances = dot(offsets, offsets)
        if min_element(squared_distances) < min_squared_distance:
            min_squared_distance = min_element(squared_distances)
            corner = shape.corners[index]
            corner_to_vertex = element_at(offsets, first(squared_distances == min_squared_distance))

    # Measure the separation of the whole shapes along the line between that pair.
    normal = corner_to_vertex * (ONE / sqrt(min_squared_distance))
    ground_extent = ZERO
    for index in range(shape.count):
        ground_extent = max(ground_extent, dot(shape.corners[index] - corner, normal))
    separation = min_element(dot(polygon.vertices - corner, normal)) - ground_extent
    if separation > distance:
        return separation, _SeparatingAxis(False, normal, corner)
    return distance, axis


@inline
def _find_deepest_vertex(
    axis: _SeparatingAxis, shape: Shape, part_index: int, transform: Transform
) -> Vec2:
    """Return the other shape's vertex that reaches farthest towards the axis's plane.

    A vertex of the part is in the part's frame, and one of the ground in the world's.
    """
    if not axis.on_part:
        vertices = local_polygon(part_index).vertices
        heights = dot(vertices, unrotate(transform.rotation, axis.normal))
        return element_at(vertices, first(heights == min_element(heights)))
    normal = rotate(transform.rotation, axis.normal)
    deepest = shape.corners[0]
    for index in range(1, shape.count):
        if dot(shape.corners[index] - deepest, normal) < 0:
            deepest = shape.corners[index]
    return deepest


@inline
def _separation(axis: _SeparatingAxis, vertex: Vec2, transform: Transform) -> Real:
    """Return how far a vertex is in front of the axis's plane, with the part at `transform`."""
    if axis.on_part:
        local_vertex = unrotate(transform.rotation, vertex - transform.centre)
        return dot(local_vertex - axis.point, axis.normal)
    return dot(transform.centre - axis.point + rotate(transform.rotation, vertex), axis.normal)


@inline
def _find_root(
    axis: _SeparatingAxis, vertex: Vec2, part: Part, early: _Sample, late: _Sample
) -> tuple[float, Transform]:
    """Return when a vertex reaches the target separation, and the part's transform then.

    The time lies between `early` and `late`. Bisection and the secant rule take turns.
    """
    for iteration in range(_MAX_ROOT_ITERATIONS):
        if iteration & 1:
            shortfall = _TARGET - early.separation
            t = early.t + shortfall * (late.t - early.t) / (late.separation - early.separation)
        else:
            t = HALF * (early.t + late.t)
        transform = _transform_at(part, t)
        separation = _separation(axis, vertex, transform)
        if abs(separation - _TARGET) < _TOLERANCE:
            break
        if separation > _TARGET:
            early = _Sample(t, separation)
        else:
            late = _Sample(t, separation)
    return t, transform


@inline
def may_hit(shape: Shape, part: Part, part_index: int) -> bool:
    """Return False if the part surely stays clear of the shape for its whole sweep, as is usual."""
    angle = part.pose.angle - part.swept_from.angle
    # The sagitta is how far a vertex's arc can leave its chord.
    sagitta = angle * angle * BOUNDING_RADIUS[part_index] * f32(1 / 8)
    if not aabbs_overlap(shape.bounds, part.swept_bounds, sagitta):
        return False

    start = world_polygon(part_index, Transform(part.swept_from.centre, part.swept_from_rotation))
    end = world_polygon(part_index, Transform(part.pose.centre, part.rotation))
    clearance = ZERO
    for index in range(shape.count):
        corner = shape.corners[index]
        normal = shape.normals[index]
        start_heights = dot(start.vertices - corner, normal)
        end_heights = dot(end.vertices - corner, normal)
        clearance = max(clearance, min_element(minimum(start_heights, end_heights)))
    return clearance <= _MAX_TARGET + _ROUNDING_MARGIN + sagitta


@routine
def time_of_impact(shape: Shape, part: Part, part_index: int) -> float:
    """Return the fraction of its sweep after which a part hits; 1 if it misses, or starts inside.

    The part is clear of the shape until `t1`. Each turn finds a separating axis at `t1`, pushes
    `t2` back from the end of the sweep until no vertex is past the target on that axis, and
    advances `t1` to there.
    """
    t1 = ZERO
    transform1 = Transform(part.swept_from.centre, part.swept_from_rotation)
    for _ in range(_MAX_AXES):
        distance, axis = _find_separating_axis(shape, part_index, transform1)
        if distance < _MAX_TARGET:
            return t1 if distance > 0 else ONE

        t2 = ONE
        transform2 = Transform(part.pose.centre, part.rotation)
        for _ in range(_MAX_PUSH_BACKS):
            vertex = _find_deepest_vertex(axis, shape, part_index, transform2)
            separation2 = _separation(axis, vertex, transform2)
            if separation2 > _MAX_TARGET:  # still apart at the end
                return ONE
            if separation2 > _MIN_TARGET:
                t1 = t2
                transform1 = transform2
                break
            separation1 = _separation(axis, vertex, transform1)
            if separation1 <= _MAX_TARGET:  # already touching, or overlapping
                return t1 if separation1 >= _MIN_TARGET else ONE
            early = _Sample(t1, separation1)
            late = _Sample(t2, separation2)
            t2, transform2 = _find_root(axis, vertex, part, early, late)
    return ONE
