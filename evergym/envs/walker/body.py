"""The walker's parts and joints, in metres, kilograms, seconds and radians.

The figures are those of Gymnasium's BipedalWalker-v3, which gives lengths in thirtieths of a metre.
Each part is one rigid body. Joint j joins part j + 1, its child, to part `PARENT[j]`, so the joints
are the first hip, the first knee, the second hip and the second knee.
"""

from typing import NamedTuple

import numpy as np

from evergym.compiled.simd import f32

FPS = 50
GRAVITY = 10.0
VELOCITY_ITERATIONS = 180
POSITION_ITERATIONS = 60
GROUND_FRICTION = 2.5
MAX_TORQUE = 80.0
MAX_PUSH = 5.0  # newtons on the hull, for the first step

NUM_PARTS = 5
NUM_JOINTS = 4
HULL, FIRST_THIGH, FIRST_SHIN, SECOND_THIGH, SECOND_SHIN = range(NUM_PARTS)

_LIMB_LENGTH = 34 / 30  # of a thigh, and of a shin
_HIP_DROP = 8 / 30  # from the hull's origin down to the hips


def _limb_vertices(width: float) -> np.ndarray:
    return np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (width / 2, _LIMB_LENGTH / 2)


# For each part. Vertices run anticlockwise, from the one that Box2D numbers first.
_HULL_VERTICES = np.array([(34, -8), (34, 1), (6, 9), (-30, 9), (-30, -8)]) / 30
_THIGH_VERTICES = _limb_vertices(8 / 30)
_SHIN_VERTICES = _limb_vertices(0.8 * 8 / 30)
VERTICES = [_HULL_VERTICES, _THIGH_VERTICES, _SHIN_VERTICES, _THIGH_VERTICES, _SHIN_VERTICES]
DENSITY = (5.0, 1.0, 1.0, 1.0, 1.0)
FRICTION = (0.1, 0.2, 0.2, 0.2, 0.2)

# Each part's origin at a reset, above the pad. The legs are out of joint until the solver has run.
_THIGH_HEIGHT = 1.5 * _LIMB_LENGTH + _HIP_DROP
_SHIN_HEIGHT = 0.5 * _LIMB_LENGTH + _HIP_DROP
START_HEIGHT = np.array(
    [2 * _LIMB_LENGTH, _THIGH_HEIGHT, _SHIN_HEIGHT, _THIGH_HEIGHT, _SHIN_HEIGHT]
)
START_ANGLE = f32([0, -0.05, -0.05, 0.05, 0.05])

# For each joint. An anchor is given from its part's origin.
_HIP_ANCHOR = (0, -_HIP_DROP)
_KNEE_ANCHOR = (0, -_LIMB_LENGTH / 2)
PARENT = (HULL, FIRST_THIGH, HULL, SECOND_THIGH)
PARENT_ANCHOR = np.array([_HIP_ANCHOR, _KNEE_ANCHOR, _HIP_ANCHOR, _KNEE_ANCHOR])
CHILD_ANCHOR = np.array([(0, _LIMB_LENGTH / 2)] * NUM_JOINTS)
REFERENCE_ANGLE = f32([-0.05, 0, 0.05, 0])
LOWER_LIMIT = f32([-0.8, -1.6, -0.8, -1.6])
UPPER_LIMIT = f32([1.1, -0.1, 1.1, -0.1])
MOTOR_SPEED = f32([4, 6, 4, 6])


class _MassData(NamedTuple):
    mass: float
    centre: tuple[float, float]  # of mass, from the part's origin
    inertia: float  # about the centre of mass


def _compute_mass_data(vertices: np.ndarray, density: float) -> _MassData:
    """Integrate over a polygon, as the triangles between its origin and each side from a to b."""
    a, b = vertices, np.roll(vertices, -1, axis=0)
    triangle_masses = density * (a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]) / 2
    mass = triangle_masses.sum()
    x, y = triangle_masses @ (a + b) / (3 * mass)
    inertia_about_origin = triangle_masses @ (a * a + a * b + b * b).sum(axis=1) / 6
    inertia = inertia_about_origin - mass * (x * x + y * y)
    return _MassData(mass, (round(x, 12), round(y, 12)), inertia)


_MASS_DATA = list(map(_compute_mass_data, VERTICES, DENSITY, strict=True))
MASS = np.array([part.mass for part in _MASS_DATA])
LOCAL_CENTRE = np.array([part.centre for part in _MASS_DATA])
INERTIA = np.array([part.inertia for part in _MASS_DATA])
