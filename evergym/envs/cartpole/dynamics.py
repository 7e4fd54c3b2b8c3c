"""Wieland's equations of motion, for one lane or a block. A single pole has an absent twin."""

import math
from typing import NamedTuple

from evergym.compiled.jit import inline
from evergym.compiled.maths import ZERO, cos_sin
from evergym.compiled.simd import Real, f32, fma, where

FPS = 50
MAX_FORCE, TRACK_LIMIT, ANGLE_LIMIT = f32([10, 2.4, math.radians(36)])
_GRAVITY = f32(9.8)
_SUBSTEPS = 2
_DT, _HALF_DT, _SIXTH_DT = f32([1 / (FPS * _SUBSTEPS * n) for n in (1, 2, 6)])


class State(NamedTuple):
    """Angles are from upright, positive towards +x."""

    x: Real
    velocity: Real
    angle_1: Real
    spin_1: Real
    angle_2: Real
    spin_2: Real


class Pole(NamedTuple):
    """For mass m and half length l. All are zero for an absent pole."""

    mass: Real  # 3m/4
    moment: Real  # m l
    drag: Real  # hinge friction / (m l)
    gain: Real  # 3 / (4 l)


class Cart(NamedTuple):
    mass: Real  # with its poles
    friction: Real


def pole_constants(mass: float, half_length: float, friction: float) -> Pole:
    moment = mass * half_length
    return Pole(0.75 * mass, moment, friction / moment, 0.75 / half_length)


@inline
def _pole_terms(pole: Pole, angle: Real, spin: Real) -> tuple[Real, Real, Real, Real]:
    """Its push on the cart, the mass that the cart does not feel, cos, and what tips it."""
    cos, sin = cos_sin(angle)
    tipping = fma(_GRAVITY, sin, -(pole.drag * spin))
    leverage = pole.mass * cos
    return fma(pole.moment * spin * spin, sin, -(leverage * tipping)), leverage * cos, cos, tipping


@inline
def _rates(state: State, force: Real, cart: Cart, first: Pole, second: Pole) -> State:
    push_1, unfelt_1, cos_1, tipping_1 = _pole_terms(first, state.angle_1, state.spin_1)
    push_2, unfelt_2, cos_2, tipping_2 = _pole_terms(second, state.angle_2, state.spin_2)
    moving = state.velocity
    friction = where(moving > ZERO, cart.friction, where(moving < ZERO, -cart.friction, ZERO))
    acceleration = (force - friction + push_1 + push_2) / (cart.mass - unfelt_1 - unfelt_2)
    return State(
        moving,
        acceleration,
        state.spin_1,
        first.gain * fma(-acceleration, cos_1, tipping_1),
        state.spin_2,
        second.gain * fma(-acceleration, cos_2, tipping_2),
    )


@inline
def advance(state: State, force: Real, cart: Cart, first: Pole, second: Pole) -> State:
    """One action: two steps of fourth-order Runge-Kutta."""
    for _ in range(_SUBSTEPS):
        k1 = _rates(state, force, cart, first, second)
        k2 = _rates(fma(_HALF_DT, k1, state), force, cart, first, second)
        k3 = _rates(fma(_HALF_DT, k2, state), force, cart, first, second)
        k4 = _rates(fma(_DT, k3, state), force, cart, first, second)
        state = fma(_SIXTH_DT, fma(1.0, k4, fma(2.0, k3, fma(2.0, k2, k1))), state)
    return state
