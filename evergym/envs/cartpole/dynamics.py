"""Wieland's equations of motion for poles on a cart, and their integration.

A `Real` is one float32, or a wide number that holds one for each lane of a block, so the same code
serves both. Wide numbers cannot branch: `where` chooses for each lane instead. `fma(a, b, c)` is
`a * b + c`, rounded once, and on a `State` it applies to each field.

The single cart-pole is the double one with an absent second pole, whose constants are all zero.
"""

from typing import NamedTuple

from evergym.compiled.jit import inline
from evergym.compiled.maths import ZERO, cos_sin
from evergym.compiled.simd import Real, f32, fma, where

FPS = 50  # actions a second

# Constants are float32, since a Python float would turn a float32's arithmetic into float64.
MAX_FORCE = f32(10)  # N
_GRAVITY = f32(9.8)  # m/s²

_SUBSTEPS = 2  # integration steps for each action
_DT = f32(1 / (FPS * _SUBSTEPS))  # s
_HALF_DT = f32(1 / (FPS * _SUBSTEPS * 2))
_SIXTH_DT = f32(1 / (FPS * _SUBSTEPS * 6))


class State(NamedTuple):
    """The cart's position and velocity, then each pole's angle and spin (angular velocity).

    Units are SI. Angles are from upright, positive towards +x.
    """

    x: Real
    velocity: Real
    angle_1: Real
    spin_1: Real
    angle_2: Real
    spin_2: Real


class Cart(NamedTuple):
    """The cart's constants."""

    total_mass: Real  # kg, with its poles
    friction: Real  # N, against the direction of motion


class Pole(NamedTuple):
    """The constants of a pole of mass m and half length l, in the form that the equations use."""

    mass: Real  # 3 m / 4
    moment: Real  # m l
    drag: Real  # hinge friction / (m l)
    gain: Real  # 3 / (4 l): the angular acceleration for 1 m/s² across the pole


def pole_constants(mass: float, half_length: float, hinge_friction: float) -> Pole:
    """Return a pole's constants. They are computed once for a task, not at every step."""
    moment = mass * half_length
    return Pole(
        mass=0.75 * mass,
        moment=moment,
        drag=hinge_friction / moment,
        gain=0.75 / half_length,
    )


def pole_length(gain: float) -> float:
    """Return the full length of the pole that has this `Pole.gain`, in metres."""
    return 1.5 / gain


class _PoleTerms(NamedTuple):
    """One pole's share of the equations, in a given state."""

    force: Real  # its effective force on the cart
    unfelt_mass: Real  # its mass less its effective mass: what the cart need not accelerate
    cos: Real  # of its angle
    tipping: Real  # the acceleration across it from gravity, less the hinge's friction


@inline
def _pole_terms(pole: Pole, angle: Real, spin: Real) -> _PoleTerms:
    cos, sin = cos_sin(angle)
    tipping = fma(_GRAVITY, sin, -(pole.drag * spin))
    leverage = pole.mass * cos
    centrifugal_force = pole.moment * spin * spin
    force = fma(centrifugal_force, sin, -(leverage * tipping))
    return _PoleTerms(force, leverage * cos, cos, tipping)


@inline
def _track_friction(cart: Cart, velocity: Real) -> Real:
    """Return the Coulomb friction, which has the velocity's sign and is zero at rest."""
    backward_or_still = where(velocity < ZERO, -cart.friction, ZERO)
    return where(velocity > ZERO, cart.friction, backward_or_still)


@inline
def _derivative(state: State, force: Real, cart: Cart, pole_1: Pole, pole_2: Pole) -> State:
    """Return the rate of change of each entry of the state."""
    terms_1 = _pole_terms(pole_1, state.angle_1, state.spin_1)
    terms_2 = _pole_terms(pole_2, state.angle_2, state.spin_2)
    net_force = force - _track_friction(cart, state.velocity) + terms_1.force + terms_2.force
    effective_mass = cart.total_mass - terms_1.unfelt_mass - terms_2.unfelt_mass
    acceleration = net_force / effective_mass
    return State(
        x=state.velocity,
        velocity=acceleration,
        angle_1=state.spin_1,
        spin_1=pole_1.gain * fma(-acceleration, terms_1.cos, terms_1.tipping),
        angle_2=state.spin_2,
        spin_2=pole_2.gain * fma(-acceleration, terms_2.cos, terms_2.tipping),
    )


@inline
def integrate(state: State, force: Real, cart: Cart, pole_1: Pole, pole_2: Pole) -> State:
    """Return the state after one action's time under a force, by fourth-order Runge-Kutta."""
    for _ in range(_SUBSTEPS):
        k1 = _derivative(state, force, cart, pole_1, pole_2)
        k2 = _derivative(fma(_HALF_DT, k1, state), force, cart, pole_1, pole_2)
        k3 = _derivative(fma(_HALF_DT, k2, state), force, cart, pole_1, pole_2)
        k4 = _derivative(fma(_DT, k3, state), force, cart, pole_1, pole_2)
        slopes = fma(1.0, k4, fma(2.0, k3, fma(2.0, k2, k1)))  # k1 + 2 k2 + 2 k3 + k4
        state = fma(_SIXTH_DT, slopes, state)
    return state
