"""The pole-balancing equations in float64, as the literature writes them, for rows of states."""

import numpy as np

STANDARD = {"cart": 1.0, "poles": [(0.1, 0.5), (0.01, 0.05)], "hinge": 2e-6, "track": 5e-4}


def constants_of(task):
    poles = [(task.mass_1, task.half_length_1)]
    if hasattr(task, "mass_2"):
        poles.append((task.mass_2, task.half_length_2))
    friction = {"hinge": task.hinge_friction, "track": task.track_friction}
    return {"cart": task.cart_mass, "poles": poles, **friction}


def rates(state, force, cart, poles, hinge, track):
    (m, length), g = np.transpose(poles), 9.8
    angle, spin = state[..., 2::2], state[..., 3::2]
    sin, cos, q = np.sin(angle), np.cos(angle), hinge * spin / (m * length)
    pushes = m * length * spin**2 * sin + 0.75 * m * cos * (q - g * sin)
    inertia = cart + (m * (1 - 0.75 * cos**2)).sum(-1)
    result = np.empty_like(state)
    result[..., 0::2] = state[..., 1::2]
    result[..., 1] = (force - track * np.sign(state[..., 1]) + pushes.sum(-1)) / inertia
    result[..., 3::2] = 0.75 * (g * sin - result[..., 1:2] * cos - q) / length
    return result


def step(state, force, **constants):
    state, h, constants = np.array(state, float), 0.01, constants or STANDARD
    for _ in range(2):
        k1 = rates(state, force, **constants)
        k2 = rates(state + h / 2 * k1, force, **constants)
        k3 = rates(state + h / 2 * k2, force, **constants)
        k4 = rates(state + h * k3, force, **constants)
        state = state + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    return state


def failed(state):
    return (abs(state[..., 0]) > 2.4) | (abs(state[..., 2::2]) > np.radians(36)).any(-1)


def survivors(policy, starts, steps, stride=1):
    """Which starts a policy lasts from."""
    state, alive, memory = np.array(starts, float), np.ones(len(starts), bool), None
    for _ in range(steps):
        action, memory = policy.predict(state[:, ::stride], memory)
        state = np.where(alive[:, None], step(state, 10.0 * action[:, 0]), state)
        alive &= ~failed(state)
    return alive
