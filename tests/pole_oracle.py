"""The pole-balancing equations in float64, as the literature writes them, for rows of states."""

import numpy as np

GRAVITY = 9.8
TIMESTEP = 0.01
STANDARD = {"cart": 1.0, "poles": [(0.1, 0.5), (0.01, 0.05)], "hinge": 2e-6, "track": 5e-4}


def constants_of(task):
    """Return a task's constants, in the form of `STANDARD`."""
    poles = [(task.mass_1, task.half_length_1)]
    if hasattr(task, "mass_2"):
        poles.append((task.mass_2, task.half_length_2))
    return {
        "cart": task.cart_mass,
        "poles": poles,
        "hinge": task.hinge_friction,
        "track": task.track_friction,
    }


def derivative(state, force, cart, poles, hinge, track):
    """Return the rate of change of each entry. `hinge` and `track` are the frictions."""
    mass, half_length = np.transpose(poles)
    velocity = state[..., 1]
    angle, spin = state[..., 2::2], state[..., 3::2]
    sin, cos = np.sin(angle), np.cos(angle)
    drag = hinge * spin / (mass * half_length)

    pole_forces = mass * half_length * spin**2 * sin + 0.75 * mass * cos * (drag - GRAVITY * sin)
    effective_mass = cart + (mass * (1 - 0.75 * cos**2)).sum(-1)
    acceleration = (force - track * np.sign(velocity) + pole_forces.sum(-1)) / effective_mass

    rates = np.empty_like(state)
    rates[..., 0::2] = state[..., 1::2]
    rates[..., 1] = acceleration
    rates[..., 3::2] = 0.75 * (GRAVITY * sin - acceleration[..., None] * cos - drag) / half_length
    return rates


def step(state, force, **constants):
    """Return the state after one action: two steps of fourth-order Runge-Kutta."""
    state = np.array(state, float)
    constants = constants or STANDARD
    for _ in range(2):
        k1 = derivative(state, force, **constants)
        k2 = derivative(state + TIMESTEP / 2 * k1, force, **constants)
        k3 = derivative(state + TIMESTEP / 2 * k2, force, **constants)
        k4 = derivative(state + TIMESTEP * k3, force, **constants)
        state = state + TIMESTEP / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    return state


def failed(state):
    """Return whether the cart has left the track, or a pole has fallen."""
    return (abs(state[..., 0]) > 2.4) | (abs(state[..., 2::2]) > np.radians(36)).any(-1)


def survivors(policy, starts, steps, stride=1):
    """Return which starts a policy lasts from. A `stride` of 2 hides the velocities."""
    state = np.array(starts, float)
    alive = np.ones(len(starts), bool)
    memory = None
    for _ in range(steps):
        action, memory = policy.predict(state[:, ::stride], memory)
        state = np.where(alive[:, None], step(state, 10.0 * action[:, 0]), state)
        alive &= ~failed(state)
    return alive
