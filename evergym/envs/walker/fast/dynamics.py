"""What every constraint needs: masses, and the motion of a free part. For one lane or a block."""

from typing import NamedTuple

import numpy as np

from evergym.compiled.jit import inline
from evergym.compiled.maths import dot
from evergym.compiled.simd import Real, f32, fma, minimum, sqrt
from evergym.envs.walker import body
from evergym.envs.walker.state import Pose, Velocity

DT = f32(1 / body.FPS)
_MAX_TRANSLATION, _MAX_ROTATION = f32(2), f32(np.pi / 2)  # in one step

_INVERSE_MASS, _INVERSE_INERTIA = f32(1 / body.MASS), f32(1 / body.INERTIA)
_FRICTION = f32(np.sqrt(np.array(body.FRICTION) * body.GROUND_FRICTION))


class Material(NamedTuple):
    inverse_mass: float
    inverse_inertia: float
    friction: float  # against the ground


@inline
def material(part: int) -> Material:
    return Material(_INVERSE_MASS[part], _INVERSE_INERTIA[part], _FRICTION[part])


@inline
def integrate(pose: Pose, velocity: Velocity, dt: Real) -> tuple[Pose, Velocity]:
    """Move a part for `dt` seconds, at no more than Box2D's top speeds."""
    distance, turn = sqrt(dot(velocity.linear, velocity.linear)) * dt, abs(velocity.angular) * dt
    linear = velocity.linear * minimum(_MAX_TRANSLATION / distance, 1)
    angular = velocity.angular * minimum(_MAX_ROTATION / turn, 1)
    return Pose(fma(dt, linear, pose.centre), fma(dt, angular, pose.angle)), Velocity(
        linear, angular
    )
