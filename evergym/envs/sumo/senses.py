"""What each player observes: which numbers of the simulation, and their names."""

from typing import NamedTuple

import mujoco
import numpy as np

from evergym.envs.creatures.bodies import MOTION, POSE
from evergym.envs.sumo.arena import MAT_HEIGHT

MAX_FORCE = 100
_WRENCH = tuple(f"{kind}_{axis}" for kind in ("torque", "force") for axis in "xyz")


class Senses(NamedTuple):
    bodies: np.ndarray
    torso: int
    """Where its position begins in `qpos`."""

    columns: np.ndarray
    """Of `qpos`, `qvel` and the bodies' clipped forces, side by side."""

    offsets: np.ndarray
    names: tuple[str, ...]

    @property
    def is_force(self) -> np.ndarray:
        return np.array([name.endswith(_WRENCH) for name in self.names])


def senses(model: mujoco.MjModel, player: str, opponent: str) -> Senses:
    torso, other = (model.joint(f"{name}/torso") for name in (player, opponent))
    bodies = np.flatnonzero(model.body_rootid == model.jnt_bodyid[torso.id])
    hinges = [model.joint(j).name for j in np.flatnonzero(np.isin(model.jnt_bodyid, bodies[1:]))]
    forces = model.nq + model.nv
    parts = [
        (torso.qposadr[0], [*POSE, *hinges]),
        (model.nq + torso.dofadr[0], [*MOTION, *(f"{hinge}_speed" for hinge in hinges)]),
        (
            forces + 6 * bodies[0],
            [f"{model.body(b).name}_{own}" for b in bodies for own in _WRENCH],
        ),
        (other.qposadr[0], [f"opponent_{own}" for own in POSE]),
        (forces + 6 * model.jnt_bodyid[other.id], [f"opponent_{own}" for own in _WRENCH]),
    ]
    names = tuple(name.removeprefix(f"{player}/") for _, own in parts for name in own)
    columns = np.concatenate([first + np.arange(len(own)) for first, own in parts])
    offsets = MAT_HEIGHT * np.isin(names, ["z", "opponent_z"])
    return Senses(bodies, int(torso.qposadr[0]), columns, offsets, names)
