"""The revolute joint between two parts, with its motor and limits. For one lane or a block.

A joint has three constraints: the point constraint holds its two anchors together, the motor drives
its angle, and the limit bounds that angle. A limit state is -1 at the lower limit, 1 at the upper,
and 0 between.
"""

from typing import NamedTuple

import numpy as np

from evergym.compiled.jit import inline
from evergym.compiled.maths import HUGE, ONE, ZERO, cos_sin, dot, rotate
from evergym.compiled.simd import Real, Vec2, clamp, f32, fma, where
from evergym.envs.walker import body
from evergym.envs.walker.body import LOWER_LIMIT, PARENT, REFERENCE_ANGLE, UPPER_LIMIT
from evergym.envs.walker.fast.dynamics import DT, properties_of
from evergym.envs.walker.fast.geometry import LINEAR_SLOP
from evergym.envs.walker.state import JointImpulse, Motor, Pose, Velocity

_ANGULAR_SLOP = f32(np.radians(2))  # how far past its limit Box2D leaves a joint alone
_MAX_ANGULAR_CORRECTION = f32(np.radians(8))  # in one position iteration

# For each joint. An arm runs from a part's centre of mass to its anchor.
_PARENTS = list(PARENT)
_CHILDREN = list(range(1, body.NUM_PARTS))
_PARENT_ARM = f32(body.PARENT_ANCHOR - body.LOCAL_CENTRE[_PARENTS])
_CHILD_ARM = f32(body.CHILD_ANCHOR - body.LOCAL_CENTRE[_CHILDREN])
_MOTOR_MASS = f32(1 / (1 / body.INERTIA[_PARENTS] + 1 / body.INERTIA[_CHILDREN]))


class SymmetricMatrix(NamedTuple):
    """A symmetric 2×2 matrix."""

    xx: Real
    xy: Real
    yy: Real


class PointConstraint(NamedTuple):
    """The constraint that holds two anchors together, with its arms in the world's axes."""

    parent_arm: Vec2
    child_arm: Vec2
    effective_mass: SymmetricMatrix


class JointConstraint(NamedTuple):
    """What stays the same about a joint through the velocity iterations of one step.

    Box2D solves the point constraint and the limit as one 3×3 system. Here the point constraint is
    eliminated from it in advance, which leaves `limit_reaction` and `limit_mass`.
    """

    point: PointConstraint
    motor_speed: Real
    max_motor_impulse: Real
    limit_reaction: Vec2  # the point impulse falls by this much for each unit of the limit's
    limit_mass: Real
    min_limit_impulse: Real
    max_limit_impulse: Real


@inline
def _multiply(matrix: SymmetricMatrix, vector: Vec2) -> Vec2:
    x = fma(matrix.xx, vector.x, matrix.xy * vector.y)
    y = fma(matrix.xy, vector.x, matrix.yy * vector.y)
    return Vec2(x, y)


@inline
def _perpendicular(arm: Vec2) -> Vec2:
    """Return the velocity of an arm's end at unit angular velocity."""
    return Vec2(-arm.y, arm.x)


@inline
def _make_point_constraint(joint: int, parent_angle: Real, child_angle: Real) -> PointConstraint:
    parent = properties_of(PARENT[joint])
    child = properties_of(joint + 1)
    parent_arm = rotate(cos_sin(parent_angle), Vec2(_PARENT_ARM[joint, 0], _PARENT_ARM[joint, 1]))
    child_arm = rotate(cos_sin(child_angle), Vec2(_CHILD_ARM[joint, 0], _CHILD_ARM[joint, 1]))

    # K turns an impulse into a change of the anchors' relative velocity. The effective mass is its
    # inverse, in which K's off-diagonal entry appears negated.
    parent_response = parent_arm * parent.inverse_inertia
    child_response = child_arm * child.inverse_inertia
    inverse_mass = parent.inverse_mass + child.inverse_mass
    k_xx = fma(parent_arm.y, parent_response.y, fma(child_arm.y, child_response.y, inverse_mass))
    k_yy = fma(parent_arm.x, parent_response.x, fma(child_arm.x, child_response.x, inverse_mass))
    minus_k_xy = fma(parent_arm.x, parent_response.y, child_arm.x * child_response.y)
    inverse_determinant = ONE / fma(k_xx, k_yy, -(minus_k_xy * minus_k_xy))
    effective_mass = SymmetricMatrix(
        k_yy * inverse_determinant, minus_k_xy * inverse_determinant, k_xx * inverse_determinant
    )
    return PointConstraint(parent_arm, child_arm, effective_mass)


@inline
def _apply_impulse(
    joint: int,
    point: PointConstraint,
    impulse: Vec2,
    angular_impulse: Real,
    parent_velocity: Velocity,
    child_velocity: Velocity,
) -> tuple[Velocity, Velocity]:
    """Give the child an impulse at its anchor and an angular one, and the parent the opposites."""
    parent = properties_of(PARENT[joint])
    child = properties_of(joint + 1)
    parent_arm = point.parent_arm
    child_arm = point.child_arm
    parent_moment = fma(parent_arm.x, impulse.y, fma(-parent_arm.y, impulse.x, angular_impulse))
    child_moment = fma(child_arm.x, impulse.y, fma(-child_arm.y, impulse.x, angular_impulse))
    return (
        Velocity(
            fma(-parent.inverse_mass, impulse, parent_velocity.linear),
            fma(-parent.inverse_inertia, parent_moment, parent_velocity.angular),
        ),
        Velocity(
            fma(child.inverse_mass, impulse, child_velocity.linear),
            fma(child.inverse_inertia, child_moment, child_velocity.angular),
        ),
    )


@inline
def compute_limit_state(joint: int, parent_angle: Real, child_angle: Real) -> Real:
    """Return -1 if a joint is at its lower limit, 1 at its upper, and 0 between."""
    angle = child_angle - parent_angle - REFERENCE_ANGLE[joint]
    at_lower = angle <= LOWER_LIMIT[joint]
    at_upper = angle >= UPPER_LIMIT[joint]
    return where(at_lower, -ONE, where(at_upper, ONE, ZERO))


@inline
def make_constraint(
    joint: int, parent_angle: Real, child_angle: Real, motor: Motor, limit_state: Real
) -> JointConstraint:
    """Return a joint's velocity constraint, with its parts at these angles."""
    point = _make_point_constraint(joint, parent_angle, child_angle)
    parent_inverse_inertia = properties_of(PARENT[joint]).inverse_inertia
    child_inverse_inertia = properties_of(joint + 1).inverse_inertia
    # The entries of the 3×3 system by which the limit and the point constraint act on each other.
    coupling = _perpendicular(
        fma(parent_inverse_inertia, point.parent_arm, point.child_arm * child_inverse_inertia)
    )
    reaction = _multiply(point.effective_mass, coupling)
    return JointConstraint(
        point=point,
        motor_speed=motor.speed,
        max_motor_impulse=motor.max_torque * DT,
        limit_reaction=reaction,
        limit_mass=ONE / (parent_inverse_inertia + child_inverse_inertia - dot(coupling, reaction)),
        # A limit only pushes the joint back inside, and between the limits it does nothing.
        min_limit_impulse=where(limit_state > 0, -HUGE, ZERO),
        max_limit_impulse=where(limit_state < 0, HUGE, ZERO),
    )


@inline
def warm_start(
    joint: int,
    constraint: JointConstraint,
    impulse: JointImpulse,
    parent: Velocity,
    child: Velocity,
) -> tuple[Velocity, Velocity]:
    """Apply the last step's impulses, and return the parent's and the child's velocities."""
    angular_impulse = impulse.motor + impulse.limit
    return _apply_impulse(joint, constraint.point, impulse.point, angular_impulse, parent, child)


@inline
def solve_velocity(
    joint: int,
    constraint: JointConstraint,
    impulse: JointImpulse,
    parent: Velocity,
    child: Velocity,
) -> tuple[JointImpulse, Velocity, Velocity]:
    """Run one iteration: the motor, then the point constraint and the limit at once.

    Returns the accumulated impulses, and the parent's and the child's velocities.
    """
    speed_error = constraint.motor_speed + parent.angular - child.angular
    motor = fma(_MOTOR_MASS[joint], speed_error, impulse.motor)
    motor = clamp(motor, -constraint.max_motor_impulse, constraint.max_motor_impulse)
    motor_change = motor - impulse.motor
    parent_inverse_inertia = properties_of(PARENT[joint]).inverse_inertia
    parent = Velocity(parent.linear, fma(-parent_inverse_inertia, motor_change, parent.angular))
    child_inverse_inertia = properties_of(joint + 1).inverse_inertia
    child = Velocity(child.linear, fma(child_inverse_inertia, motor_change, child.angular))

    # The velocity of the parent's anchor, relative to the child's.
    point = constraint.point
    slip = fma(parent.angular, _perpendicular(point.parent_arm), parent.linear - child.linear)
    slip = fma(-child.angular, _perpendicular(point.child_arm), slip)

    # The relative angular velocity that will be left once the point constraint is met.
    reaction = constraint.limit_reaction
    spin = fma(-reaction.x, slip.x, fma(-reaction.y, slip.y, parent.angular - child.angular))
    limit = fma(constraint.limit_mass, spin, impulse.limit)
    limit = clamp(limit, constraint.min_limit_impulse, constraint.max_limit_impulse)
    limit_change = limit - impulse.limit

    point_change = fma(-limit_change, reaction, _multiply(point.effective_mass, slip))
    parent, child = _apply_impulse(joint, point, point_change, limit_change, parent, child)
    return JointImpulse(impulse.point + point_change, limit, motor), parent, child


@inline
def solve_position(
    joint: int, limit_state: Real, parent: Pose, child: Pose
) -> tuple[Pose, Pose, Real]:
    """Turn a joint back inside its limit, and bring its anchors together.

    Returns the parent's and the child's poses, and whether both errors were within their slop.
    """
    limit = where(limit_state < 0, LOWER_LIMIT[joint], UPPER_LIMIT[joint])
    angular_error = (child.angle - parent.angle - REFERENCE_ANGLE[joint] - limit) * limit_state
    correction = clamp(angular_error - _ANGULAR_SLOP, ZERO, _MAX_ANGULAR_CORRECTION)
    limit_impulse = correction * (limit_state * _MOTOR_MASS[joint])
    parent_angle = fma(properties_of(PARENT[joint]).inverse_inertia, limit_impulse, parent.angle)
    child_angle = fma(-properties_of(joint + 1).inverse_inertia, limit_impulse, child.angle)

    point = _make_point_constraint(joint, parent_angle, child_angle)
    linear_error = parent.centre - child.centre + (point.parent_arm - point.child_arm)
    # A position impulse moves a pose just as an impulse changes a velocity.
    moved_parent, moved_child = _apply_impulse(
        joint,
        point,
        _multiply(point.effective_mass, linear_error),
        ZERO,
        Velocity(parent.centre, parent_angle),
        Velocity(child.centre, child_angle),
    )
    anchors_meet = dot(linear_error, linear_error) <= LINEAR_SLOP * LINEAR_SLOP
    is_solved = anchors_meet & (angular_error <= _ANGULAR_SLOP)
    return (
        Pose(moved_parent.linear, moved_parent.angular),
        Pose(moved_child.linear, moved_child.angular),
        is_solved,
    )
