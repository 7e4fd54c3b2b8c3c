"""A view from the creature's own torso. It is computed from the original observation alone."""

import math
from collections.abc import Callable

import numpy as np

from evergym.compiled.jit import bind_arguments, inline, kernel
from evergym.core.simulator import HOLD
from evergym.envs.sumo.rules import FURTHEST

_POSE, _MOTION, _WRENCH = 7, 6, 6  # entries of a torso's qpos, its qvel, and a body's cfrc_ext
_OWN = (
    *("z", "up_x", "up_y", "up_z", "velocity_x", "velocity_y", "velocity_z"),
    *("spin_x", "spin_y", "spin_z", "centre_x", "centre_y", "edge_x", "edge_y", "margin"),
    *("torso_contact", "opponent_x", "opponent_y", "opponent_z", "opponent_distance"),
    *("opponent_bearing_x", "opponent_bearing_y", "opponent_up_z", "opponent_margin"),
    "opponent_contact",
)
_RECORD = np.dtype([(name, np.float32) for name in _OWN])


def names(legs: list[str]) -> tuple[str, ...]:
    hinges = [f"{leg}_{joint}" for leg in legs for joint in ("hip", "ankle")]
    speeds = [f"{hinge}_speed" for hinge in hinges]
    return *_OWN, *hinges, *speeds, *(f"{leg}_contact" for leg in legs)


@inline
def _contact(wrenches: np.ndarray) -> float:
    """The logarithm tames the blows, which are a hundred times a creature's weight."""
    total = 0.0
    for first in range(0, len(wrenches), _WRENCH):
        total += wrenches[first + 3] + wrenches[first + 4] + wrenches[first + 5]
    return math.log1p(total)


@inline
def _turned(x: float, y: float, heading: complex) -> tuple[float, float]:
    own = complex(x, y) * heading.conjugate()
    return own.real, own.imag


@inline
def _upright(pose: np.ndarray) -> float:
    return 1 - 2 * (pose[4] ** 2 + pose[5] ** 2)


@inline
def _margin(pose: np.ndarray) -> float:
    return FURTHEST - max(abs(pose[0]), abs(pose[1]))


@kernel
def _observe(
    orders: np.ndarray, originals: np.ndarray, torsos: np.ndarray, limbs: np.ndarray
) -> None:
    legs = limbs.shape[1] // 5
    hinges = 2 * legs
    for lane in range(len(orders)):
        if orders[lane] == HOLD:
            continue
        seen, own = originals[lane], torsos[lane, 0]
        angles, motion = seen[_POSE:], seen[_POSE + hinges :]
        speeds, wrenches = motion[_MOTION:], motion[_MOTION + hinges :]
        other = seen[-_POSE - _WRENCH :]
        x, y, own.z, qw, qx, qy, qz = seen[:_POSE]
        heading = complex(qw, qz) ** 2 / max(qw**2 + qz**2, 1e-9)
        own.up_x, own.up_y = 2 * (qx * qz - qw * qy), 2 * (qy * qz + qw * qx)
        own.up_z, own.opponent_up_z = _upright(seen), _upright(other)
        own.velocity_x, own.velocity_y = _turned(motion[0], motion[1], heading)
        own.velocity_z, own.spin_x, own.spin_y, own.spin_z = motion[2:_MOTION]
        own.centre_x, own.centre_y = _turned(-x, -y, heading)
        is_side = abs(x) > abs(y)
        edge = math.copysign(1.0, x) * is_side, math.copysign(1.0, y) * (not is_side)
        own.edge_x, own.edge_y = _turned(edge[0], edge[1], heading)
        own.margin, own.opponent_margin = _margin(seen), _margin(other)
        own.torso_contact = _contact(wrenches[:_WRENCH])
        own.opponent_z, own.opponent_contact = other[2], _contact(other[_POSE:])
        own.opponent_x, own.opponent_y = _turned(other[0] - x, other[1] - y, heading)
        own.opponent_distance = gap = max(math.hypot(own.opponent_x, own.opponent_y), 1e-9)
        own.opponent_bearing_x, own.opponent_bearing_y = own.opponent_x / gap, own.opponent_y / gap
        for hinge in range(hinges):
            limbs[lane, hinge], limbs[lane, hinges + hinge] = angles[hinge], speeds[hinge]
        for leg in range(legs):  # after the torso, each has three bodies
            parts = wrenches[_WRENCH * (1 + 3 * leg) : _WRENCH * (4 + 3 * leg)]
            limbs[lane, 2 * hinges + leg] = _contact(parts)


def observer(
    orders: np.ndarray, originals: np.ndarray, observations: np.ndarray
) -> Callable[[], None]:
    torsos, limbs = observations[:, : len(_OWN)], observations[:, len(_OWN) :]
    return bind_arguments(_observe, orders, originals, torsos.view(_RECORD), limbs)
