"""The walker's parts and joints, in metres, kilograms, seconds and radians.

The figures are those of Gymnasium's BipedalWalker-v3. Parts are indexed hull, first thigh, first
shin, second thigh, second shin. Joint j joins part j + 1 to `PARENT[j]`.
"""

import numpy as np

from evergym.compiled.simd import f32

FPS = 50
GRAVITY = 10.0
VELOCITY_ITERATIONS, POSITION_ITERATIONS = 180, 60
GROUND_FRICTION = 2.5
MAX_TORQUE = 80.0
MAX_PUSH = 5.0  # newtons on the hull, for the first step

PARTS, JOINTS = 5, 4
HULL, FIRST_SHIN = 0, 2

_LEG = 34 / 30  # the length of a thigh, and of a shin
_HIP_DROP = 8 / 30  # from the hull's origin down to the hips


def _bar(width: float) -> np.ndarray:
    return np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (width / 2, _LEG / 2)


# Corners run anticlockwise, from the one that Box2D numbers first.
_HULL = np.array([(34, -8), (34, 1), (6, 9), (-30, 9), (-30, -8)]) / 30
OUTLINES = [_HULL, *[_bar(8 / 30), _bar(0.8 * 8 / 30)] * 2]
DENSITY = (5.0, 1.0, 1.0, 1.0, 1.0)
FRICTION = (0.1, 0.2, 0.2, 0.2, 0.2)

PARENT = (0, 1, 0, 3)
PARENT_ANCHOR = np.array([(0, -_HIP_DROP), (0, -_LEG / 2)] * 2)
CHILD_ANCHOR = np.array([(0, _LEG / 2)] * 4)
REFERENCE_ANGLE = f32([-0.05, 0, 0.05, 0])
LOWER_LIMIT = f32([-0.8, -1.6] * 2)
UPPER_LIMIT = f32([1.1, -0.1] * 2)
MOTOR_SPEED = f32([4, 6] * 2)

# Each part's origin at reset, above the pad. The legs are out of joint until the solver has run.
START_HEIGHT = np.array([2 * _LEG, *[1.5 * _LEG + _HIP_DROP, 0.5 * _LEG + _HIP_DROP] * 2])
START_ANGLE = f32([0, -0.05, -0.05, 0.05, 0.05])


def _mass_properties(corners: np.ndarray, density: float) -> tuple[float, float, float, float]:
    """Mass, centre of mass, and the moment of inertia about it."""
    a, b = corners, np.roll(corners, -1, axis=0)
    masses = density * (a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]) / 2
    mass = masses.sum()
    x, y = masses @ (a + b) / (3 * mass)
    inertia = masses @ (a * a + a * b + b * b).sum(axis=1) / 6 - mass * (x * x + y * y)
    return mass, round(x, 12), round(y, 12), inertia


_PROPERTIES = np.array(list(map(_mass_properties, OUTLINES, DENSITY, strict=True)))
MASS, CENTRE, INERTIA = (
    _PROPERTIES[:, 0].copy(),
    _PROPERTIES[:, 1:3].copy(),
    _PROPERTIES[:, 3].copy(),
)
