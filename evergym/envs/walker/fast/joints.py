"""The hinge between two parts, with its motor and limits. For one lane or a block."""

from typing import NamedTuple

import numpy as np

from evergym.compiled.jit import inline
from evergym.compiled.maths import HUGE, ONE, ZERO, cos_sin, dot, rotate
from evergym.compiled.simd import Real, Vec2, clamp, f32, fma, where
from evergym.envs.walker import body
from evergym.envs.walker.body import LOWER_LIMIT, PARENT, REFERENCE_ANGLE, UPPER_LIMIT
from evergym.envs.walker.fast.dynamics import DT, material
from evergym.envs.walker.fast.geometry import SLOP
from evergym.envs.walker.state import JointImpulse, Motor, Pose, Velocity

_ANGULAR_SLOP, _MAX_CORRECTION = f32(np.radians([2, 8]))
_PARENT_ARM = f32(body.PARENT_ANCHOR - body.CENTRE[list(PARENT)])
_CHILD_ARM = f32(body.CHILD_ANCHOR - body.CENTRE[1:])
_MOTOR_MASS = f32(1 / (1 / body.INERTIA[list(PARENT)] + 1 / body.INERTIA[1:]))


class Symmetric(NamedTuple):
    xx: Real
    xy: Real
    yy: Real


class Pin(NamedTuple):
    """The constraint that holds two anchors together."""

    parent_arm: Vec2
    child_arm: Vec2
    mass: Symmetric


class JointConstraint(NamedTuple):
    pin: Pin
    motor_speed: Real
    max_motor_impulse: Real
    # Box2D solves the pin and the limit as one 3×3 system. Here the pin is eliminated from it.
    reaction: Vec2  # the pin's impulse falls by this much for each unit of the limit's
    limit_mass: Real
    least_limit_impulse: Real
    most_limit_impulse: Real


@inline
def _times(m: Symmetric, v: Vec2) -> Vec2:
    return Vec2(fma(m.xx, v.x, m.xy * v.y), fma(m.xy, v.x, m.yy * v.y))


@inline
def _across(arm: Vec2) -> Vec2:
    return Vec2(-arm.y, arm.x)


@inline
def _pin(joint: int, parent_angle: Real, child_angle: Real) -> Pin:
    parent, child = material(PARENT[joint]), material(joint + 1)
    a = rotate(cos_sin(parent_angle), Vec2(_PARENT_ARM[joint, 0], _PARENT_ARM[joint, 1]))
    b = rotate(cos_sin(child_angle), Vec2(_CHILD_ARM[joint, 0], _CHILD_ARM[joint, 1]))
    spin_a, spin_b = a * parent.inverse_inertia, b * child.inverse_inertia
    linear = parent.inverse_mass + child.inverse_mass
    xx = fma(a.y, spin_a.y, fma(b.y, spin_b.y, linear))
    yy = fma(a.x, spin_a.x, fma(b.x, spin_b.x, linear))
    xy = fma(a.x, spin_a.y, b.x * spin_b.y)
    scale = ONE / fma(xx, yy, -(xy * xy))
    return Pin(a, b, Symmetric(yy * scale, xy * scale, xx * scale))


@inline
def _apply(
    joint: int, pin: Pin, impulse: Vec2, torque: Real, a: Velocity, b: Velocity
) -> tuple[Velocity, Velocity]:
    """Give the child an impulse at the pin and an angular one, and the parent their opposites."""
    parent, child, ra, rb = (
        material(PARENT[joint]),
        material(joint + 1),
        pin.parent_arm,
        pin.child_arm,
    )
    turn_a = fma(ra.x, impulse.y, fma(-ra.y, impulse.x, torque))
    turn_b = fma(rb.x, impulse.y, fma(-rb.y, impulse.x, torque))
    return (
        Velocity(
            fma(-parent.inverse_mass, impulse, a.linear),
            fma(-parent.inverse_inertia, turn_a, a.angular),
        ),
        Velocity(
            fma(child.inverse_mass, impulse, b.linear),
            fma(child.inverse_inertia, turn_b, b.angular),
        ),
    )


@inline
def stop_of(joint: int, parent_angle: Real, child_angle: Real) -> Real:
    """-1 at the lower limit, 1 at the upper, and 0 between."""
    angle = child_angle - parent_angle - REFERENCE_ANGLE[joint]
    return where(angle <= LOWER_LIMIT[joint], -ONE, where(angle >= UPPER_LIMIT[joint], ONE, ZERO))


@inline
def prepare(
    joint: int, parent_angle: Real, child_angle: Real, motor: Motor, stop: Real
) -> JointConstraint:
    pin = _pin(joint, parent_angle, child_angle)
    parent, child = material(PARENT[joint]).inverse_inertia, material(joint + 1).inverse_inertia
    coupling = _across(fma(parent, pin.parent_arm, pin.child_arm * child))
    reaction = _times(pin.mass, coupling)
    return JointConstraint(
        pin,
        motor.speed,
        motor.max_torque * DT,
        reaction,
        ONE / (parent + child - dot(coupling, reaction)),
        where(stop > 0, -HUGE, ZERO),
        where(stop < 0, HUGE, ZERO),
    )


@inline
def warm_start(
    joint: int, c: JointConstraint, impulse: JointImpulse, a: Velocity, b: Velocity
) -> tuple[Velocity, Velocity]:
    """Apply the last step's impulses."""
    return _apply(joint, c.pin, impulse.point, impulse.motor + impulse.limit, a, b)


@inline
def solve_velocity(
    joint: int, c: JointConstraint, impulse: JointImpulse, a: Velocity, b: Velocity
) -> tuple[JointImpulse, Velocity, Velocity]:
    """One iteration: the motor, then the pin and the limit at once."""
    wanted = fma(_MOTOR_MASS[joint], c.motor_speed + a.angular - b.angular, impulse.motor)
    motor = clamp(wanted, -c.max_motor_impulse, c.max_motor_impulse)
    kick = motor - impulse.motor
    a = Velocity(a.linear, fma(-material(PARENT[joint]).inverse_inertia, kick, a.angular))
    b = Velocity(b.linear, fma(material(joint + 1).inverse_inertia, kick, b.angular))

    slip = fma(a.angular, _across(c.pin.parent_arm), a.linear - b.linear)
    slip = fma(-b.angular, _across(c.pin.child_arm), slip)
    closing = fma(-c.reaction.x, slip.x, fma(-c.reaction.y, slip.y, a.angular - b.angular))
    limit = clamp(
        fma(c.limit_mass, closing, impulse.limit), c.least_limit_impulse, c.most_limit_impulse
    )
    torque = limit - impulse.limit
    point = fma(-torque, c.reaction, _times(c.pin.mass, slip))
    a, b = _apply(joint, c.pin, point, torque, a, b)
    return JointImpulse(impulse.point + point, limit, motor), a, b


@inline
def solve_position(joint: int, stop: Real, a: Pose, b: Pose) -> tuple[Pose, Pose, Real]:
    """Turn the joint back inside its limit, and close it. Also says whether it was good enough."""
    limit = where(stop < 0, LOWER_LIMIT[joint], UPPER_LIMIT[joint])
    excess = (b.angle - a.angle - REFERENCE_ANGLE[joint] - limit) * stop
    torque = clamp(excess - _ANGULAR_SLOP, ZERO, _MAX_CORRECTION) * (stop * _MOTOR_MASS[joint])
    parent_angle = fma(material(PARENT[joint]).inverse_inertia, torque, a.angle)
    child_angle = fma(-material(joint + 1).inverse_inertia, torque, b.angle)

    pin = _pin(joint, parent_angle, child_angle)
    apart = a.centre - b.centre + (pin.parent_arm - pin.child_arm)
    # A position impulse moves a pose just as an impulse changes a velocity.
    parent, child = Velocity(a.centre, parent_angle), Velocity(b.centre, child_angle)
    parent, child = _apply(joint, pin, _times(pin.mass, apart), ZERO, parent, child)
    settled = (dot(apart, apart) <= SLOP * SLOP) & (excess <= _ANGULAR_SLOP)
    return Pose(parent.linear, parent.angular), Pose(child.linear, child.angular), settled
