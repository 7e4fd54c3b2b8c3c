"""The contact constraint between a part and the static ground. For one lane or a block.

A missing point has no effective mass, so it takes no impulse and changes nothing. A lane's result
is therefore the same whether or not other lanes make the block solve that point.
"""

from typing import NamedTuple

from evergym.compiled.jit import inline, routine
from evergym.compiled.maths import HALF, ONE, ZERO, cos_sin, cross, dot, rotate
from evergym.compiled.simd import Real, Vec2, clamp, f32, fma, maximum, where
from evergym.envs.walker.fast.dynamics import PartProperties
from evergym.envs.walker.fast.geometry import LINEAR_SLOP, TOTAL_RADIUS
from evergym.envs.walker.state import (
    ContactImpulse,
    Manifold,
    PointImpulse,
    Pose,
    Transform,
    Velocity,
)

_MAX_LINEAR_CORRECTION = f32(0.2)  # metres, in one position iteration
_MAX_CONDITION_NUMBER = f32(1000)  # past this, two points act as one


class ConstraintRow(NamedTuple):
    """The constraint along one direction, the normal or the tangent, at one point."""

    lever: Real  # arm × direction: the angular entry of the Jacobian
    angular_response: Real  # the change of angular velocity from a unit impulse
    effective_mass: Real  # the impulse for a unit change of speed


class BlockMatrix(NamedTuple):
    """How two points' normal rows act on each other: K's off-diagonal entry, and K's inverse.

    K is the 2×2 matrix that turns the two normal impulses into changes of the two normal speeds.
    """

    k12: Real
    inverse11: Real
    inverse12: Real
    inverse22: Real


class ContactConstraint(NamedTuple):
    """What stays the same about a contact through the velocity iterations of one step."""

    normal: Vec2
    linear_response: Vec2  # the change of linear velocity from a unit impulse along the normal
    normal1: ConstraintRow
    tangent1: ConstraintRow
    normal2: ConstraintRow
    tangent2: ConstraintRow
    block: BlockMatrix


@inline
def _world_point(manifold: Manifold, point: Vec2, transform: Transform) -> tuple[Vec2, Vec2, Real]:
    """Place one of a manifold's points in the world.

    Returns the normal away from the ground, the arm from the part's centre of mass to the point,
    and the separation of the two shapes' cores there.
    """
    on_part = manifold.on_part > 0
    arm_to_part = rotate(transform.rotation, where(on_part, manifold.face, point))
    arm_to_ground = where(on_part, point, manifold.face) - transform.centre
    normal = where(on_part, -rotate(transform.rotation, manifold.normal), manifold.normal)
    arm = where(on_part, arm_to_ground, arm_to_part)
    return normal, arm, dot(arm_to_part - arm_to_ground, normal)


@inline
def _world_midpoint(manifold: Manifold, point: Vec2, transform: Transform) -> tuple[Vec2, Vec2]:
    """Return the normal, and the arm to halfway between the shapes, where impulses act."""
    normal, arm, separation = _world_point(manifold, point, transform)
    shift = separation * where(manifold.on_part > 0, HALF, -HALF)
    return normal, fma(shift, normal, arm)


@inline
def _make_row(lever: Real, has_point: Real, part: PartProperties) -> ConstraintRow:
    angular_response = lever * part.inverse_inertia
    effective_mass = ONE / fma(lever, angular_response, part.inverse_mass)
    return ConstraintRow(lever, angular_response, where(has_point, effective_mass, ZERO))


@routine
def make_constraint(
    manifold: Manifold, transform: Transform, part: PartProperties
) -> ContactConstraint:
    """Return the velocity constraint of a manifold, with the part at `transform`."""
    normal, arm1 = _world_midpoint(manifold, manifold.first, transform)
    _, arm2 = _world_midpoint(manifold, manifold.second, transform)
    has_first = manifold.count > 0
    lever1 = cross(arm1, normal)
    lever2 = cross(arm2, normal)

    k11 = fma(lever1, lever1 * part.inverse_inertia, part.inverse_mass)
    k12 = fma(lever1, lever2 * part.inverse_inertia, part.inverse_mass)
    k22 = fma(lever2, lever2 * part.inverse_inertia, part.inverse_mass)
    determinant = k11 * k22 - k12 * k12
    has_second = (manifold.count > 1) & (k11 * k11 < _MAX_CONDITION_NUMBER * determinant)
    inverse_determinant = where(has_second, ONE / determinant, ZERO)

    return ContactConstraint(
        normal=normal,
        linear_response=normal * part.inverse_mass,
        normal1=_make_row(lever1, has_first, part),
        tangent1=_make_row(-dot(arm1, normal), has_first, part),
        normal2=_make_row(lever2, has_second, part),
        tangent2=_make_row(-dot(arm2, normal), has_second, part),
        block=BlockMatrix(
            k12=k12,
            inverse11=k22 * inverse_determinant,
            inverse12=-k12 * inverse_determinant,
            inverse22=k11 * inverse_determinant,
        ),
    )


@inline
def _speed_along(velocity: Velocity, direction: Vec2, row: ConstraintRow) -> Real:
    """Return the speed of a row's point along the row's direction."""
    return fma(row.lever, velocity.angular, dot(direction, velocity.linear))


@inline
def _apply_impulse(
    velocity: Velocity, linear_response: Vec2, row: ConstraintRow, impulse: Real
) -> Velocity:
    return fma(impulse, Velocity(linear_response, row.angular_response), velocity)


@inline
def _tangent_of(normal: Vec2) -> Vec2:
    return Vec2(normal.y, -normal.x)


@inline
def warm_start(
    contact: ContactConstraint, stored: ContactImpulse, velocity: Velocity
) -> tuple[ContactImpulse, Velocity]:
    """Apply the last step's impulses. Return those that still count, and the new velocity."""
    point1 = stored.first
    point2 = where(contact.normal2.effective_mass > 0, stored.second, ZERO)
    normal_response = contact.linear_response
    velocity = _apply_impulse(velocity, normal_response, contact.normal1, point1.normal)
    tangent_response = _tangent_of(normal_response)
    velocity = _apply_impulse(velocity, tangent_response, contact.tangent1, point1.tangent)
    velocity = _apply_impulse(velocity, normal_response, contact.normal2, point2.normal)
    velocity = _apply_impulse(velocity, tangent_response, contact.tangent2, point2.tangent)
    return ContactImpulse(point1, point2), velocity


@inline
def solve_velocity(
    contact: ContactConstraint,
    impulse: ContactImpulse,
    velocity: Velocity,
    friction: float,
    has_two_points: bool,
) -> tuple[ContactImpulse, Velocity]:
    """Run one iteration: friction at each point, then both normal impulses at once.

    Each accumulated impulse is clamped, and only its change is applied to the velocity.

    Args:
        contact: The constraint.
        impulse: The impulses accumulated so far.
        velocity: The part's velocity.
        friction: The coefficient of friction.
        has_two_points: False to skip the second point, if no lane of the block has one.
    """
    tangent = _tangent_of(contact.normal)
    normal_response = contact.linear_response
    tangent_response = _tangent_of(normal_response)
    point1, point2 = impulse

    max_friction = point1.normal * friction
    sliding_speed = _speed_along(velocity, tangent, contact.tangent1)
    tangent1 = fma(-contact.tangent1.effective_mass, sliding_speed, point1.tangent)
    tangent1 = clamp(tangent1, -max_friction, max_friction)
    change = tangent1 - point1.tangent
    velocity = _apply_impulse(velocity, tangent_response, contact.tangent1, change)

    if has_two_points:
        max_friction = point2.normal * friction
        sliding_speed = _speed_along(velocity, tangent, contact.tangent2)
        tangent2 = fma(-contact.tangent2.effective_mass, sliding_speed, point2.tangent)
        tangent2 = clamp(tangent2, -max_friction, max_friction)
        change = tangent2 - point2.tangent
        velocity = _apply_impulse(velocity, tangent_response, contact.tangent2, change)

        # The block solver. The second point's impulse is the one from the 2×2 system or, if that
        # would make the first point pull, the one it needs alone. The first point's then follows.
        speed1 = _speed_along(velocity, contact.normal, contact.normal1)
        speed2 = _speed_along(velocity, contact.normal, contact.normal2)
        block = contact.block
        together1 = fma(-block.inverse11, speed1, fma(-block.inverse12, speed2, point1.normal))
        together2 = fma(-block.inverse12, speed1, fma(-block.inverse22, speed2, point2.normal))
        speed2_alone = fma(-block.k12, point1.normal, speed2)
        alone2 = fma(-contact.normal2.effective_mass, speed2_alone, point2.normal)
        normal2 = maximum(where(together1 >= 0, together2, alone2), ZERO)
        change = normal2 - point2.normal
        velocity = _apply_impulse(velocity, normal_response, contact.normal2, change)
        point2 = PointImpulse(normal2, tangent2)

    speed1 = _speed_along(velocity, contact.normal, contact.normal1)
    normal1 = maximum(fma(-contact.normal1.effective_mass, speed1, point1.normal), ZERO)
    velocity = _apply_impulse(velocity, normal_response, contact.normal1, normal1 - point1.normal)
    return ContactImpulse(PointImpulse(normal1, tangent1), point2), velocity


@inline
def solve_position(
    manifold: Manifold, is_second: bool, pose: Pose, part: PartProperties, baumgarte: float
) -> tuple[Pose, Real]:
    """Push one point out of the ground. Return the new pose, and the penetration before the push.

    Args:
        manifold: The contact's manifold.
        is_second: Whether to push its second point, and not its first.
        pose: The part's pose.
        part: The part's properties.
        baumgarte: The fraction of the penetration to correct.
    """
    point = manifold.second if is_second else manifold.first
    transform = Transform(pose.centre, cos_sin(pose.angle))
    normal, arm, separation = _world_point(manifold, point, transform)
    has_point = manifold.count > f32(is_second)
    penetration = where(has_point, TOTAL_RADIUS - separation, ZERO)

    lever = cross(arm, normal)
    angular_response = lever * part.inverse_inertia
    correction = clamp((penetration - LINEAR_SLOP) * baumgarte, ZERO, _MAX_LINEAR_CORRECTION)
    impulse = correction / fma(lever, angular_response, part.inverse_mass)
    response = Pose(normal * part.inverse_mass, angular_response)
    return fma(impulse, response, pose), penetration
