"""The egocentric observation: a smaller one, in the frame of the creature's own heading.

It is computed from the original observation alone, so it gives a player no more information.
"""

import math
from collections.abc import Callable

import numpy as np
from gymnasium.spaces import Box

from evergym.compiled.jit import bind_arguments, inline, kernel
from evergym.core.simulator import HOLD
from evergym.envs.creatures.bodies import (
    JOINTS,
    PARTS_PER_LEG,
    POSE_NAMES,
    VELOCITY_NAMES,
    Creature,
    X,
    Y,
    Z,
)
from evergym.envs.creatures.kernels import uprightness
from evergym.envs.creatures.physics import MAX_VALUE
from evergym.envs.sumo.observation import WRENCH_NAMES
from evergym.envs.sumo.rules import OUT_OF_BOUNDS

_POSE_SIZE = len(POSE_NAMES)
_VELOCITY_SIZE = len(VELOCITY_NAMES)
_WRENCH_SIZE = len(WRENCH_NAMES)
_FORCE_X, _FORCE_Y, _FORCE_Z = (WRENCH_NAMES.index(f"force_{axis}") for axis in "xyz")
_HINGES_PER_LEG = len(JOINTS)
_ENTRIES_PER_LEG = 2 * _HINGES_PER_LEG + 1  # each hinge's angle and speed, and a contact
_EPSILON = 1e-9

# The observation begins with these entries, which every creature has. The legs' follow.
_TORSO_NAMES = (
    "z",
    *("up_x", "up_y", "up_z"),  # the world's up, in the torso's frame
    *VELOCITY_NAMES,
    *("centre_x", "centre_y"),  # the vector to the centre of the mat
    *("edge_x", "edge_y"),  # the direction of the nearest edge
    "margin",  # the distance left before it is out of bounds
    "torso_contact",
    *("opponent_x", "opponent_y", "opponent_z", "opponent_distance"),
    *("opponent_bearing_x", "opponent_bearing_y"),
    *("opponent_up_z", "opponent_margin", "opponent_contact"),
)
_TORSO_RECORD = np.dtype([(name, np.float32) for name in _TORSO_NAMES])


def observation_names(creature: Creature) -> tuple[str, ...]:
    """Return the name of each entry that a creature observes."""
    speeds = [f"{hinge}_speed" for hinge in creature.hinge_names]
    contacts = [f"{leg.name}_contact" for leg in creature.legs]
    return (*_TORSO_NAMES, *creature.hinge_names, *speeds, *contacts)


def observation_space(creature: Creature) -> Box:
    """Return the space of a creature's observations."""
    return Box(-2 * MAX_VALUE, 2 * MAX_VALUE, (len(observation_names(creature)),))


def bind_observation_kernel(
    orders: np.ndarray, originals: np.ndarray, observations: np.ndarray
) -> Callable[[], None]:
    """Return a kernel that fills one player's `observations` from its original observations."""
    torso_entries = observations[:, : len(_TORSO_NAMES)].view(_TORSO_RECORD)
    leg_entries = observations[:, len(_TORSO_NAMES) :]
    return bind_arguments(_write_observations, orders, originals, torso_entries, leg_entries)


@kernel
def _write_observations(
    orders: np.ndarray, originals: np.ndarray, torso_entries: np.ndarray, leg_entries: np.ndarray
) -> None:
    num_legs = leg_entries.shape[1] // _ENTRIES_PER_LEG
    num_hinges = _HINGES_PER_LEG * num_legs
    for lane in range(len(orders)):
        if orders[lane] == HOLD:
            continue
        # Each of these views begins at one part of the original observation.
        pose = originals[lane]
        angles = pose[_POSE_SIZE:]
        velocity = angles[num_hinges:]
        speeds = velocity[_VELOCITY_SIZE:]
        wrenches = speeds[num_hinges:]
        opponent = pose[-_POSE_SIZE - _WRENCH_SIZE :]

        _observe_torsos(torso_entries[lane, 0], pose, velocity, wrenches, opponent)
        for hinge in range(num_hinges):
            leg_entries[lane, hinge] = angles[hinge]
            leg_entries[lane, num_hinges + hinge] = speeds[hinge]
        for leg in range(num_legs):
            start = _WRENCH_SIZE * (1 + PARTS_PER_LEG * leg)  # the torso's wrench comes first
            stop = start + _WRENCH_SIZE * PARTS_PER_LEG
            leg_entries[lane, 2 * num_hinges + leg] = _contact(wrenches[start:stop])


@inline
def _observe_torsos(
    entries: np.recarray,
    pose: np.ndarray,
    velocity: np.ndarray,
    wrenches: np.ndarray,
    opponent: np.ndarray,
) -> None:
    """Fill one lane's record of `_TORSO_NAMES`. `opponent` is a pose followed by a wrench."""
    x, y, z, qw, qx, qy, qz = pose[:_POSE_SIZE]
    # The turn about the vertical that is nearest to the torso's orientation, as a complex number.
    heading = complex(qw, qz) ** 2 / max(qw**2 + qz**2, _EPSILON)

    entries.z = z
    entries.up_x = 2 * (qx * qz - qw * qy)
    entries.up_y = 2 * (qy * qz + qw * qx)
    entries.up_z = uprightness(pose)
    entries.velocity_x, entries.velocity_y = _in_heading_frame(velocity[X], velocity[Y], heading)
    entries.velocity_z = velocity[Z]
    entries.spin_x, entries.spin_y, entries.spin_z = velocity[Z + 1 : _VELOCITY_SIZE]
    entries.torso_contact = _contact(wrenches[:_WRENCH_SIZE])

    entries.centre_x, entries.centre_y = _in_heading_frame(-x, -y, heading)
    is_nearer_x_edge = abs(x) > abs(y)
    edge_x = math.copysign(1.0 if is_nearer_x_edge else 0.0, x)
    edge_y = math.copysign(0.0 if is_nearer_x_edge else 1.0, y)
    entries.edge_x, entries.edge_y = _in_heading_frame(edge_x, edge_y, heading)
    entries.margin = _margin(pose)

    entries.opponent_x, entries.opponent_y = _in_heading_frame(
        opponent[X] - x, opponent[Y] - y, heading
    )
    entries.opponent_z = opponent[Z]
    distance = max(math.hypot(entries.opponent_x, entries.opponent_y), _EPSILON)
    entries.opponent_distance = distance
    entries.opponent_bearing_x = entries.opponent_x / distance
    entries.opponent_bearing_y = entries.opponent_y / distance
    entries.opponent_up_z = uprightness(opponent)
    entries.opponent_margin = _margin(opponent)
    entries.opponent_contact = _contact(opponent[_POSE_SIZE:])


@inline
def _in_heading_frame(x: float, y: float, heading: complex) -> tuple[float, float]:
    """Return a horizontal vector of the world, turned back by the heading."""
    turned = complex(x, y) * heading.conjugate()
    return turned.real, turned.imag


@inline
def _margin(pose: np.ndarray) -> float:
    """Return how far a torso is from being out of bounds."""
    return OUT_OF_BOUNDS - max(abs(pose[X]), abs(pose[Y]))


@inline
def _contact(wrenches: np.ndarray) -> float:
    """Return log(1 + the sum of these bodies' forces).

    The logarithm shrinks the impacts, which reach a hundred times a creature's weight.
    """
    total = 0.0
    for start in range(0, len(wrenches), _WRENCH_SIZE):
        total += (
            wrenches[start + _FORCE_X] + wrenches[start + _FORCE_Y] + wrenches[start + _FORCE_Z]
        )
    return math.log1p(total)
