"""Plane geometry, polynomial sin, cos and tanh, and random numbers, for compiled code.

The C library's functions differ between systems and do not vectorise; these do neither.
"""

from statistics import NormalDist

import numpy as np

from evergym.compiled.jit import inline
from evergym.compiled.simd import Real, Vec2, clamp, f32, fma, rint
from evergym.compiled.structs import Bits64

ZERO, HALF, ONE = f32(0), f32(0.5), f32(1)
HUGE = f32(1e30)

_PI = f32(np.pi)
_PI_REST = f32(np.pi - float(_PI))
_ONE_OVER_PI = f32(1 / np.pi)

# Minimax fits in powers of x², highest last: on [-π/2, π/2] for cos and sin, on [-9, 9] for tanh.
_COS = -4.999999955e-01, 4.166664059e-02, -1.388840163e-03, 2.476178432e-05, -2.607522213e-07
_SIN = -1.666665705e-01, 8.333016063e-03, -1.980652584e-04, 2.599855927e-06
_TANH_TOP = 1.338030466e-01, 3.494742960e-03, 2.059582676e-05, 1.333769380e-08
_TANH_BOTTOM = 4.671362208e-01, 2.587373358e-02, 3.284279214e-04, 7.769310965e-07

# 1,024 equally likely values of a normal number, out to ±3.3, scaled to a variance of 1.
_QUANTILES = np.array([NormalDist().inv_cdf((i + 0.5) / 1024) for i in range(1024)])
_QUANTILES = f32(_QUANTILES / _QUANTILES.std())


@inline
def dot(a: Vec2, b: Vec2) -> Real:
    return fma(a.x, b.x, a.y * b.y)


@inline
def cross(a: Vec2, b: Vec2) -> Real:
    return fma(a.x, b.y, -(a.y * b.x))


@inline
def rotate(rotation: Vec2, v: Vec2) -> Vec2:
    return Vec2(fma(rotation.x, v.x, -(rotation.y * v.y)), fma(rotation.y, v.x, rotation.x * v.y))


@inline
def unrotate(rotation: Vec2, v: Vec2) -> Vec2:
    return Vec2(dot(rotation, v), cross(rotation, v))


@inline
def _cubic(x: Real, c: tuple[float, ...]) -> Real:
    return fma(fma(fma(x, c[3], c[2]), x, c[1]), x, c[0])


@inline
def cos_sin(angle: Real) -> Vec2:
    """The rotation by `angle`. Each part is within 2e-7."""
    half_turns = rint(angle * _ONE_OVER_PI)
    x = fma(half_turns, -_PI_REST, fma(half_turns, -_PI, angle))
    sign = fma(abs(fma(rint(half_turns * HALF), -2.0, half_turns)), -2.0, 1.0)
    s = x * x
    cos = fma(fma(_cubic(s, _COS[1:]), s, _COS[0]), s, 1.0)
    sin = fma(_cubic(s, _SIN) * s, x, x)
    return Vec2(cos * sign, sin * sign)


@inline
def tanh(x: Real) -> Real:
    """Within 4e-7, by a rational function."""
    x = clamp(x, -9.0, 9.0)
    s = x * x
    top = fma(_cubic(s, _TANH_TOP), s, 1.0)
    bottom = fma(_cubic(s, _TANH_BOTTOM), s, 1.0)
    return clamp(x * top / bottom, -1.0, 1.0)


@inline
def random_bits(streams: list[Bits64], index: int) -> Bits64:
    """The next 64 bits of a SplitMix64 stream. Any integer is a good seed."""
    streams[index] += np.uint64(0x9E3779B97F4A7C15)
    z = streams[index]
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inline
def uniform(streams: list[Bits64], index: int) -> float:
    """The next number in [0, 1)."""
    return (random_bits(streams, index) >> np.uint64(11)) * 2.0**-53


@inline
def normal(bits: Bits64, which: int) -> float:
    """One of the six independent standard normal numbers that 64 random bits give."""
    return _QUANTILES[(bits >> np.uint64(10 * which)) & np.uint64(1023)]
