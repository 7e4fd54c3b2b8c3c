"""What every constraint needs: masses, and the motion of a free part. For one lane or a block."""

from typing import NamedTuple

import numpy as np

from evergym.compiled.jit import inline
from evergym.compiled.maths import dot
from evergym.compiled.simd import Real, f32, fma, minimum, sqrt
from evergym.envs.walker import body
from evergym.envs.walker.state import Pose, Velocity

DT = f32(1 / body.FPS)

# The most that Box2D lets a body move in one step.
_MAX_TRANSLATION = f32(2)
_MAX_ROTATION = f32(np.pi / 2)

_INVERSE_MASS = f32(1 / body.MASS)
_INVERSE_INERTIA = f32(1 / body.INERTIA)
_FRICTION = f32(np.sqrt(np.array(body.FRICTION) * body.GROUND_FRICTION))  # Box2D's mixing rule


class PartProperties(NamedTuple):
    """The constants of a part that decide how it responds to an impulse."""

    inverse_mass: float
    inverse_inertia: float
    friction: float  # against the ground


@inline
def properties_of(part_index: int) -> PartProperties:
    """Return a part's inverse mass, inverse inertia and friction."""
    return PartProperties(
        _INVERSE_MASS[part_index], _INVERSE_INERTIA[part_index], _FRICTION[part_index]
    )


@inline
def integrate_position(pose: Pose, velocity: Velocity, dt: Real) -> tuple[Pose, Velocity]:
    """Move a part for `dt` seconds. Return its pose, and its velocity cut to Box2D's top speeds."""
    translation = sqrt(dot(velocity.linear, velocity.linear)) * dt
    rotation = abs(velocity.angular) * dt
    linear = velocity.linear * minimum(_MAX_TRANSLATION / translation, 1)
    angular = velocity.angular * minimum(_MAX_ROTATION / rotation, 1)
    moved = Pose(fma(dt, linear, pose.centre), fma(dt, angular, pose.angle))
    return moved, Velocity(linear, angular)
