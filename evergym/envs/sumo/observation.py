"""RoboSumo's original observation.

A player observes its `qpos` and `qvel`, the wrench (contact torque and force) on each of its
bodies, and the pose of the opponent's torso and the wrench on it. Heights are measured from the
mat, and each entry of a wrench is an absolute value, clipped at `MAX_FORCE`.
"""

from typing import NamedTuple

import mujoco
import numpy as np
from gymnasium.spaces import Box

from evergym.compiled.jit import kernel
from evergym.core.simulator import HOLD
from evergym.envs.creatures.bodies import POSE_NAMES, VELOCITY_NAMES
from evergym.envs.creatures.physics import MAX_VALUE
from evergym.envs.sumo.arena import MAT_HEIGHT

MAX_FORCE = 100

WRENCH_NAMES = ("torque_x", "torque_y", "torque_z", "force_x", "force_y", "force_z")
"""A body's entries in MuJoCo's `cfrc_ext`."""


class PlayerLayout(NamedTuple):
    """Where a player's parts, and the numbers that it observes, lie in MuJoCo's arrays."""

    bodies: np.ndarray
    """The ids of its bodies, with the torso first."""

    torso_address: int
    """Where its torso's pose begins in `qpos`."""

    names: tuple[str, ...]
    """The name of each observed entry."""

    columns: np.ndarray
    """Where each entry comes from, in `qpos`, `qvel` and `cfrc_ext` laid side by side."""

    offsets: np.ndarray
    """What is subtracted from each entry."""


def find_layout(model: mujoco.MjModel, player: str, opponent: str) -> PlayerLayout:
    """Look up a player's parts and observed entries in the model, by their names."""
    torso_joint = model.joint(f"{player}/torso")
    opponent_joint = model.joint(f"{opponent}/torso")
    bodies = np.flatnonzero(model.body_rootid == model.jnt_bodyid[torso_joint.id])
    opponent_torso = model.jnt_bodyid[opponent_joint.id]
    hinge_ids = np.flatnonzero(np.isin(model.jnt_bodyid, bodies[1:]))
    hinges = [model.joint(hinge).name for hinge in hinge_ids]

    names: list[str] = []
    columns: list[int] = []

    def add_entries(first_column: int, entry_names: list[str]) -> None:
        names.extend(name.removeprefix(f"{player}/") for name in entry_names)
        columns.extend(range(first_column, first_column + len(entry_names)))

    qvel_start = model.nq
    wrenches_start = model.nq + model.nv
    add_entries(torso_joint.qposadr[0], [*POSE_NAMES, *hinges])
    speeds = [f"{hinge}_speed" for hinge in hinges]
    add_entries(qvel_start + torso_joint.dofadr[0], [*VELOCITY_NAMES, *speeds])
    for body in bodies:
        wrench = [f"{model.body(body).name}_{entry}" for entry in WRENCH_NAMES]
        add_entries(wrenches_start + len(WRENCH_NAMES) * body, wrench)
    add_entries(opponent_joint.qposadr[0], [f"opponent_{entry}" for entry in POSE_NAMES])
    wrench = [f"opponent_{entry}" for entry in WRENCH_NAMES]
    add_entries(wrenches_start + len(WRENCH_NAMES) * opponent_torso, wrench)

    return PlayerLayout(
        bodies=bodies,
        torso_address=int(torso_joint.qposadr[0]),
        names=tuple(names),
        columns=np.array(columns),
        offsets=np.where(np.isin(names, ["z", "opponent_z"]), MAT_HEIGHT, 0.0),
    )


def observation_space(layout: PlayerLayout) -> Box:
    """Return the space of a player's observations."""
    is_wrench = [name.endswith(WRENCH_NAMES) for name in layout.names]
    low = np.where(is_wrench, 0, -MAX_VALUE).astype(np.float32)
    high = np.where(is_wrench, MAX_FORCE, MAX_VALUE).astype(np.float32)
    return Box(low, high)


@kernel
def write_observations(
    orders: np.ndarray,
    qpos_qvel: np.ndarray,
    wrenches: np.ndarray,
    columns: np.ndarray,
    offsets: np.ndarray,
    observations: np.ndarray,
) -> None:
    """Write one player's observation for each lane that is not on hold.

    `columns` and `offsets` are its `PlayerLayout`'s. The other arrays have a row for each lane.
    """
    wrenches_start = qpos_qvel.shape[1]
    for lane in range(len(orders)):
        if orders[lane] == HOLD:
            continue
        for index, column in enumerate(columns):
            if column < wrenches_start:
                observations[lane, index] = qpos_qvel[lane, column] - offsets[index]
            else:
                force = wrenches[lane, column - wrenches_start]
                observations[lane, index] = min(abs(force), MAX_FORCE)
