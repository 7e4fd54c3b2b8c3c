"""The mat and two creatures on it, as one model."""

import functools

import mujoco

from evergym.core.game import PLAYERS
from evergym.envs.creatures.bodies import add_creature
from evergym.envs.creatures.simulator import Integrator, new_spec

MAT_HEIGHT, MAT_HALF_WIDTH = 0.5, 2.3
RAIL = 2  # m from the centre
_RAIL_RADIUS = 0.03
_FLOOR = -0.025
_SURFACE = {"friction": (1, 0.1, 0.1)}


def sumo_spec(creatures: tuple[str, str], integrator: Integrator = "implicitfast") -> mujoco.MjSpec:
    spec, kinds = new_spec(integrator), mujoco.mjtGeom
    world = spec.worldbody
    world.add_geom(type=kinds.mjGEOM_PLANE, size=(0, 0, 1), pos=(0, 0, _FLOOR), **_SURFACE)
    world.add_geom(
        type=kinds.mjGEOM_BOX,
        size=(MAT_HALF_WIDTH, MAT_HALF_WIDTH, MAT_HEIGHT / 2),
        pos=(0, 0, MAT_HEIGHT / 2),
        **_SURFACE,
    )
    corners = [(x * RAIL, y * RAIL, MAT_HEIGHT) for x, y in [(1, 1), (-1, 1), (-1, -1), (1, -1)]]
    for side, corner in enumerate(corners):
        world.add_geom(
            name=f"rail_{side}",
            type=kinds.mjGEOM_CYLINDER,
            fromto=(*corners[side - 1], *corner),
            size=(_RAIL_RADIUS, 0, 0),
            **_SURFACE,
        )
    for player, creature in zip(PLAYERS, creatures, strict=True):
        torso = add_creature(spec, creature, f"{player}/")
    # MuJoCo computes the forces on bodies only for a sensor that needs them.
    torso.add_site(name="sensor")
    spec.add_sensor(
        type=mujoco.mjtSensor.mjSENS_ACCELEROMETER,
        objtype=mujoco.mjtObj.mjOBJ_SITE,
        objname="sensor",
    )
    return spec


@functools.cache
def sumo_model(creatures: tuple[str, str], integrator: Integrator) -> mujoco.MjModel:
    return sumo_spec(creatures, integrator).compile()
