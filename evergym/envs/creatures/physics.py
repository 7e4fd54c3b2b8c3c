"""The settings of MuJoCo that every creature's world uses."""

from typing import Literal

import mujoco

Integrator = Literal["implicitfast", "rk4"]

TIMESTEP = 0.01  # s
SUBSTEPS = 5  # MuJoCo's steps for each action

MAX_VALUE = mujoco.mjMAXVAL
"""The magnitude past which MuJoCo takes a simulation to have diverged."""


def empty_spec(integrator: Integrator) -> mujoco.MjSpec:
    """Return the specification of an empty world, with the timestep and this integrator."""
    spec = mujoco.MjSpec()
    spec.option.timestep = TIMESTEP
    spec.option.integrator = getattr(mujoco.mjtIntegrator, f"mjINT_{integrator.upper()}")
    return spec
