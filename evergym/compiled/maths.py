"""Plane geometry, polynomial sin, cos and tanh, and random numbers, for compiled code.

The C library's sin, cos and tanh differ between systems, and do not vectorise. These give the same
bits everywhere, and take wide numbers.
"""

from statistics import NormalDist

import numpy as np

from evergym.compiled.jit import inline
from evergym.compiled.simd import Real, Vec2, clamp, f32, fma, rint
from evergym.compiled.structs import Bits64

# A Python float in an expression would turn float32 arithmetic into float64.
ZERO = f32(0)
HALF = f32(0.5)
ONE = f32(1)
HUGE = f32(1e30)

_PI = f32(np.pi)
_PI_ROUNDING_ERROR = f32(np.pi - float(_PI))
_ONE_OVER_PI = f32(1 / np.pi)

# Minimax fits, as the coefficients of x², x⁴ and so on; each polynomial's constant term is 1.
# They are of cos(x) and sin(x) / x on [-π/2, π/2], and of tanh(x) / x, as a ratio, on [-9, 9].
_COS = -4.999999955e-01, 4.166664059e-02, -1.388840163e-03, 2.476178432e-05, -2.607522213e-07
_SIN = -1.666665705e-01, 8.333016063e-03, -1.980652584e-04, 2.599855927e-06
_TANH_NUMERATOR = 1.338030466e-01, 3.494742960e-03, 2.059582676e-05, 1.333769380e-08
_TANH_DENOMINATOR = 4.671362208e-01, 2.587373358e-02, 3.284279214e-04, 7.769310965e-07
_TANH_RANGE = 9.0

_BITS_PER_NORMAL = 10
_NUM_QUANTILES = 2**_BITS_PER_NORMAL


def _normal_quantiles() -> np.ndarray:
    """Return equally likely values of a normal variable, out to ±3.3, with a variance of 1."""
    probabilities = [(index + 0.5) / _NUM_QUANTILES for index in range(_NUM_QUANTILES)]
    quantiles = np.array([NormalDist().inv_cdf(probability) for probability in probabilities])
    return (quantiles / quantiles.std()).astype(np.float32)


_QUANTILES = _normal_quantiles()


@inline
def dot(a: Vec2, b: Vec2) -> Real:
    """Return the dot product of two vectors."""
    return fma(a.x, b.x, a.y * b.y)


@inline
def cross(a: Vec2, b: Vec2) -> Real:
    """Return the cross product of two vectors in the plane, which is a number."""
    return fma(a.x, b.y, -(a.y * b.x))


@inline
def rotate(rotation: Vec2, v: Vec2) -> Vec2:
    """Rotate a vector. `rotation` is the cosine and sine of the angle, as `cos_sin` gives them."""
    x = fma(rotation.x, v.x, -(rotation.y * v.y))
    y = fma(rotation.y, v.x, rotation.x * v.y)
    return Vec2(x, y)


@inline
def unrotate(rotation: Vec2, v: Vec2) -> Vec2:
    """Rotate a vector the opposite way to `rotate`."""
    return Vec2(dot(rotation, v), cross(rotation, v))


@inline
def _cubic(x: Real, c: tuple[float, ...]) -> Real:
    """Return c[0] + c[1] x + c[2] x² + c[3] x³, by Horner's rule."""
    return fma(fma(fma(x, c[3], c[2]), x, c[1]), x, c[0])


@inline
def cos_sin(angle: Real) -> Vec2:
    """Return the cosine and the sine of an angle in radians, each within 2e-7."""
    # Take whole half turns off the angle. Each one flips the sign of both results.
    half_turns = rint(angle * _ONE_OVER_PI)
    x = fma(half_turns, -_PI_ROUNDING_ERROR, fma(half_turns, -_PI, angle))
    parity = abs(fma(rint(half_turns * HALF), -2.0, half_turns))
    sign = fma(parity, -2.0, 1.0)
    x_squared = x * x
    cos = fma(fma(_cubic(x_squared, _COS[1:]), x_squared, _COS[0]), x_squared, 1.0)
    sin = fma(_cubic(x_squared, _SIN) * x_squared, x, x)
    return Vec2(cos * sign, sin * sign)


@inline
def tanh(x: Real) -> Real:
    """Return the hyperbolic tangent, within 4e-7."""
    x = clamp(x, -_TANH_RANGE, _TANH_RANGE)
    x_squared = x * x
    numerator = fma(_cubic(x_squared, _TANH_NUMERATOR), x_squared, 1.0)
    denominator = fma(_cubic(x_squared, _TANH_DENOMINATOR), x_squared, 1.0)
    return clamp(x * numerator / denominator, -1.0, 1.0)


@inline
def random_bits(streams: list[Bits64], index: int) -> Bits64:
    """Draw 64 bits from `streams[index]`, a SplitMix64 generator. Any integer is a good seed."""
    streams[index] += np.uint64(0x9E3779B97F4A7C15)
    z = streams[index]
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inline
def uniform(streams: list[Bits64], index: int) -> float:
    """Draw a float64 in [0, 1) from `streams[index]`."""
    top_53_bits = random_bits(streams, index) >> np.uint64(11)  # as many as a float64 holds
    return top_53_bits * 2.0**-53


@inline
def normal(bits: Bits64, which: int) -> float:
    """Return one of the six independent standard normal numbers that 64 random bits give.

    Args:
        bits: What `random_bits` gave.
        which: From 0 to 5.
    """
    quantile = (bits >> np.uint64(_BITS_PER_NORMAL * which)) & np.uint64(_NUM_QUANTILES - 1)
    return _QUANTILES[quantile]
