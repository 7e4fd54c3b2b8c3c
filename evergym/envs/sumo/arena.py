"""RoboSumo's MuJoCo model: a floor, a square mat with a rail round it, and two creatures."""

import functools

import mujoco

from evergym.core.game import PLAYERS
from evergym.envs.creatures.bodies import add_creature
from evergym.envs.creatures.physics import Integrator, empty_spec

# Lengths are in metres.
MAT_HEIGHT = 0.5
MAT_HALF_WIDTH = 2.3
RAIL_HALF_WIDTH = 2
NUM_RAILS = 4
_RAIL_RADIUS = 0.03
_FLOOR_HEIGHT = -0.025

_FRICTION = (1, 0.1, 0.1)


def sumo_spec(creatures: tuple[str, str], integrator: Integrator = "implicitfast") -> mujoco.MjSpec:
    """Return a new specification of the model, which the caller may edit.

    Args:
        creatures: Each player's species. The names of its parts begin "player_0/" or "player_1/".
        integrator: MuJoCo's integrator.
    """
    spec = empty_spec(integrator)
    _add_floor_and_mat(spec.worldbody)
    _add_rails(spec.worldbody)
    torsos = [
        add_creature(spec, species, prefix=f"{player}/")
        for player, species in zip(PLAYERS, creatures, strict=True)
    ]

    # MuJoCo computes the contact forces on bodies only if some sensor needs them.
    torsos[-1].add_site(name="sensor")
    spec.add_sensor(
        type=mujoco.mjtSensor.mjSENS_ACCELEROMETER,
        objtype=mujoco.mjtObj.mjOBJ_SITE,
        objname="sensor",
    )
    return spec


@functools.cache
def sumo_model(creatures: tuple[str, str], integrator: Integrator) -> mujoco.MjModel:
    """Return the compiled model, which all simulators of these creatures share."""
    return sumo_spec(creatures, integrator).compile()


def _add_floor_and_mat(world: mujoco.MjsBody) -> None:
    world.add_geom(
        type=mujoco.mjtGeom.mjGEOM_PLANE,
        size=(0, 0, 1),
        pos=(0, 0, _FLOOR_HEIGHT),
        friction=_FRICTION,
    )
    world.add_geom(
        type=mujoco.mjtGeom.mjGEOM_BOX,
        size=(MAT_HALF_WIDTH, MAT_HALF_WIDTH, MAT_HEIGHT / 2),
        pos=(0, 0, MAT_HEIGHT / 2),
        friction=_FRICTION,
    )


def _add_rails(world: mujoco.MjsBody) -> None:
    corners = [
        (x * RAIL_HALF_WIDTH, y * RAIL_HALF_WIDTH, MAT_HEIGHT)
        for x, y in [(1, 1), (-1, 1), (-1, -1), (1, -1)]
    ]
    for rail in range(NUM_RAILS):
        world.add_geom(
            name=f"rail_{rail}",
            type=mujoco.mjtGeom.mjGEOM_CYLINDER,
            fromto=(*corners[rail - 1], *corners[rail]),
            size=(_RAIL_RADIUS, 0, 0),
            friction=_FRICTION,
        )
