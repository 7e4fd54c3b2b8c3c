"""The contact constraint between a part and the static ground. For one lane or a block.

A missing point has no mass, so it takes no impulse and changes nothing. A lane's result is
therefore the same whether or not other lanes make the block solve that point.
"""

from typing import NamedTuple

from evergym.compiled.jit import inline, routine
from evergym.compiled.maths import HALF, ONE, ZERO, cos_sin, cross, dot, rotate
from evergym.compiled.simd import Real, Vec2, clamp, f32, fma, maximum, where
from evergym.envs.walker.fast.dynamics import Material
from evergym.envs.walker.fast.geometry import SLOP, TOUCH
from evergym.envs.walker.state import (
    ContactImpulse,
    Frame,
    Manifold,
    PointImpulse,
    Pose,
    Velocity,
)

_MAX_CORRECTION = f32(0.2)
_MAX_CONDITION = f32(1000)  # past this, two points act as one


class Row(NamedTuple):
    """One direction at one point."""

    lever: Real  # speed along the direction, for each unit of angular velocity
    spin: Real  # angular velocity from a unit impulse
    mass: Real  # impulse for a unit change of speed


class Coupling(NamedTuple):
    """How the two normal rows act on each other: K's off-diagonal entry, and K's inverse."""

    k12: Real
    inverse11: Real
    inverse12: Real
    inverse22: Real


class ContactConstraint(NamedTuple):
    normal: Vec2
    shove: Vec2  # linear velocity from a unit impulse along the normal
    normal1: Row
    tangent1: Row
    normal2: Row
    tangent2: Row
    coupling: Coupling


@inline
def locate(manifold: Manifold, point: Vec2, frame: Frame) -> tuple[Vec2, Vec2, Real]:
    """The normal away from the ground, the arm from the part's centre to `point`, and the gap."""
    on_part = manifold.on_part > 0
    arm = rotate(frame.rotation, where(on_part, manifold.face, point))
    to_ground = where(on_part, point, manifold.face) - frame.centre
    normal = where(on_part, -rotate(frame.rotation, manifold.normal), manifold.normal)
    return normal, where(on_part, to_ground, arm), dot(arm - to_ground, normal)


@inline
def _row(lever: Real, present: Real, part: Material) -> Row:
    spin = lever * part.inverse_inertia
    return Row(lever, spin, where(present, ONE / fma(lever, spin, part.inverse_mass), ZERO))


@inline
def _midway(manifold: Manifold, point: Vec2, frame: Frame) -> tuple[Vec2, Vec2]:
    """The normal, and the arm to halfway across the gap, where impulses act."""
    normal, arm, gap = locate(manifold, point, frame)
    return normal, fma(gap * where(manifold.on_part > 0, HALF, -HALF), normal, arm)


@routine
def prepare(manifold: Manifold, frame: Frame, part: Material) -> ContactConstraint:
    normal, arm1 = _midway(manifold, manifold.first, frame)
    _, arm2 = _midway(manifold, manifold.second, frame)
    one, lever1, lever2 = manifold.count > 0, cross(arm1, normal), cross(arm2, normal)
    k11 = fma(lever1, lever1 * part.inverse_inertia, part.inverse_mass)
    k12 = fma(lever1, lever2 * part.inverse_inertia, part.inverse_mass)
    k22 = fma(lever2, lever2 * part.inverse_inertia, part.inverse_mass)
    determinant = k11 * k22 - k12 * k12
    two = (manifold.count > 1) & (k11 * k11 < _MAX_CONDITION * determinant)
    scale = where(two, ONE / determinant, ZERO)
    return ContactConstraint(
        normal,
        normal * part.inverse_mass,
        _row(lever1, one, part),
        _row(-dot(arm1, normal), one, part),
        _row(lever2, two, part),
        _row(-dot(arm2, normal), two, part),
        Coupling(k12, k22 * scale, -k12 * scale, k11 * scale),
    )


@inline
def _speed(v: Velocity, direction: Vec2, row: Row) -> Real:
    return fma(row.lever, v.angular, dot(direction, v.linear))


@inline
def _kick(v: Velocity, shove: Vec2, row: Row, impulse: Real) -> Velocity:
    return fma(impulse, Velocity(shove, row.spin), v)


@inline
def _along(normal: Vec2) -> Vec2:
    return Vec2(normal.y, -normal.x)


@inline
def warm_start(
    c: ContactConstraint, stored: ContactImpulse, v: Velocity
) -> tuple[ContactImpulse, Velocity]:
    """Apply the last step's impulses."""
    one, two = stored.first, where(c.normal2.mass > 0, stored.second, ZERO)
    v = _kick(_kick(v, c.shove, c.normal1, one.normal), _along(c.shove), c.tangent1, one.tangent)
    v = _kick(_kick(v, c.shove, c.normal2, two.normal), _along(c.shove), c.tangent2, two.tangent)
    return ContactImpulse(one, two), v


@inline
def solve_velocity(
    c: ContactConstraint, impulse: ContactImpulse, v: Velocity, friction: float, two_points: bool
) -> tuple[ContactImpulse, Velocity]:
    """One iteration: friction at each point, then both normal impulses at once."""
    tangent, drag, (one, two) = _along(c.normal), _along(c.shove), impulse
    grip = one.normal * friction
    tangent1 = clamp(
        fma(-c.tangent1.mass, _speed(v, tangent, c.tangent1), one.tangent), -grip, grip
    )
    v = _kick(v, drag, c.tangent1, tangent1 - one.tangent)
    if two_points:
        grip = two.normal * friction
        tangent2 = clamp(
            fma(-c.tangent2.mass, _speed(v, tangent, c.tangent2), two.tangent), -grip, grip
        )
        v = _kick(v, drag, c.tangent2, tangent2 - two.tangent)
        # The block solver. The second point's impulse is the one from the 2×2 system or, if that
        # would make the first point pull, the one it needs alone. The first point's then follows.
        speed1, speed2, k = (
            _speed(v, c.normal, c.normal1),
            _speed(v, c.normal, c.normal2),
            c.coupling,
        )
        both1 = fma(-k.inverse11, speed1, fma(-k.inverse12, speed2, one.normal))
        both2 = fma(-k.inverse12, speed1, fma(-k.inverse22, speed2, two.normal))
        alone = fma(-c.normal2.mass, fma(-k.k12, one.normal, speed2), two.normal)
        normal2 = maximum(where(both1 >= 0, both2, alone), ZERO)
        v = _kick(v, c.shove, c.normal2, normal2 - two.normal)
        two = PointImpulse(normal2, tangent2)
    normal1 = maximum(fma(-c.normal1.mass, _speed(v, c.normal, c.normal1), one.normal), ZERO)
    v = _kick(v, c.shove, c.normal1, normal1 - one.normal)
    return ContactImpulse(PointImpulse(normal1, tangent1), two), v


@inline
def solve_position(
    manifold: Manifold, second: bool, pose: Pose, part: Material, rate: float
) -> tuple[Pose, Real]:
    """Push one point out of the ground by a share of its depth. Also gives the depth before."""
    point = manifold.second if second else manifold.first
    normal, arm, gap = locate(manifold, point, Frame(pose.centre, cos_sin(pose.angle)))
    depth = where(manifold.count > f32(second), TOUCH - gap, ZERO)
    lever = cross(arm, normal)
    spin = lever * part.inverse_inertia
    impulse = clamp((depth - SLOP) * rate, ZERO, _MAX_CORRECTION) / fma(
        lever, spin, part.inverse_mass
    )
    return fma(impulse, Pose(normal * part.inverse_mass, spin), pose), depth
