"""The Ant, the Bug and the Spider of Al-Shedivat et al. (2018), built from their measurements.

A creature is a spherical torso with legs. Each leg has three parts: a mount that is fixed to the
torso, a thigh that turns at the hip, and a shin that turns at the ankle.
"""

from typing import NamedTuple

import mujoco

Vector = tuple[float, float, float]

TORSO_RADIUS = 0.25  # m
GEAR = 150  # N m of torque for an action of 1

PARTS_PER_LEG = 3
JOINTS = ("hip", "ankle")
"""The hinges of each leg, in the model's order. Each has a motor."""

POSE_NAMES = ("x", "y", "z", "orientation_w", "orientation_x", "orientation_y", "orientation_z")
"""A torso's entries in MuJoCo's `qpos`: a position and a quaternion."""

X, Y, Z, QUATERNION_W, QUATERNION_X, QUATERNION_Y, QUATERNION_Z = range(len(POSE_NAMES))

VELOCITY_NAMES = ("velocity_x", "velocity_y", "velocity_z", "spin_x", "spin_y", "spin_z")
"""A torso's entries in MuJoCo's `qvel`: its linear and its angular velocity."""


class Leg(NamedTuple):
    """The measurements of a leg. Each part's vector runs from its origin to the next part's."""

    name: str
    mount: Vector
    thigh: Vector
    shin: Vector
    ankle_axis: Vector
    ankle_range: tuple[float, float]  # degrees


class Creature(NamedTuple):
    """The measurements of a creature, in SI units but for its angles."""

    legs: tuple[Leg, ...]
    leg_radius: float
    hip_range: float  # degrees either way
    torso_density: float
    leg_density: float

    @property
    def hinge_names(self) -> tuple[str, ...]:
        """The names of the hinges and of their motors, in the model's order."""
        return tuple(f"{leg.name}_{joint}" for leg in self.legs for joint in JOINTS)


# The ranges of the left and the right ankles of the Ant and the Bug.
_LEFT = (30, 70)
_RIGHT = (-70, -30)

# Legs are named for a creature whose head points towards -y.
# fmt: off
CREATURES = {
    "ant": Creature((
        Leg("back_right", (-0.2, 0.2, 0), (-0.2, 0.2, 0), (-0.4, 0.4, 0), (1, 1, 0), _RIGHT),
        Leg("back_left", (0.2, 0.2, 0), (0.2, 0.2, 0), (0.4, 0.4, 0), (-1, 1, 0), _LEFT),
        Leg("front_right", (-0.2, -0.2, 0), (-0.2, -0.2, 0), (-0.4, -0.4, 0), (-1, 1, 0), _RIGHT),
        Leg("front_left", (0.2, -0.2, 0), (0.2, -0.2, 0), (0.4, -0.4, 0), (1, 1, 0), _LEFT),
    ), leg_radius=0.08, hip_range=30, torso_density=13, leg_density=13),
    "bug": Creature((
        Leg("back_left", (0.18, 0.215, 0), (0.18, 0.215, 0), (0.324, 0.387, 0),
            (-1, 1, 0), _LEFT),
        Leg("back_right", (-0.18, 0.215, 0), (-0.18, 0.215, 0), (-0.324, 0.387, 0),
            (1, 1, 0), _RIGHT),
        Leg("middle_right", (-0.2, 0, 0), (-0.275, 0, 0), (-0.55, 0, 0), (0, 1, 0), _RIGHT),
        Leg("middle_left", (0.2, 0, 0), (0.275, 0, 0), (0.55, 0, 0), (0, 1, 0), _LEFT),
        Leg("front_right", (-0.18, -0.215, 0), (-0.18, -0.215, 0), (-0.324, -0.387, 0),
            (-1, 1, 0), _RIGHT),
        Leg("front_left", (0.18, -0.215, 0), (0.18, -0.215, 0), (0.324, -0.387, 0),
            (1, 1, 0), _LEFT),
    ), leg_radius=0.08, hip_range=30, torso_density=10, leg_density=10),
    "spider": Creature((
        Leg("back_right", (-0.056, 0.209, 0.125), (-0.050, 0.188, 0.113), (-0.112, 0.418, -0.6),
            (0.97, 0.26, 0), (-35, 45)),
        Leg("back_left", (0.056, 0.209, 0.125), (0.050, 0.188, 0.113), (0.112, 0.418, -0.6),
            (-0.97, 0.26, 0), (-45, 35)),
        Leg("third_right", (-0.188, 0.108, 0.125), (-0.170, 0.097, 0.113), (-0.376, 0.216, -0.6),
            (0.50, 0.87, 0), (-35, 45)),
        Leg("third_left", (0.188, 0.108, 0.125), (0.170, 0.097, 0.113), (0.376, 0.216, -0.6),
            (-0.50, 0.87, 0), (-45, 35)),
        Leg("second_right", (-0.209, -0.056, 0.125), (-0.188, -0.050, 0.113),
            (-0.418, -0.112, -0.6), (-0.26, 0.97, 0), (-35, 45)),
        Leg("second_left", (0.209, -0.056, 0.125), (0.188, -0.050, 0.113),
            (0.418, -0.112, -0.6), (0.26, 0.97, 0), (-45, 35)),
        Leg("front_right", (-0.108, -0.188, 0.125), (-0.097, -0.170, 0.113),
            (-0.216, -0.376, -0.6), (-0.87, 0.50, 0), (-35, 45)),
        Leg("front_left", (0.108, -0.188, 0.125), (0.097, -0.170, 0.113),
            (0.216, -0.376, -0.6), (0.87, 0.50, 0), (-45, 35)),
    ), leg_radius=0.04, hip_range=20, torso_density=39, leg_density=5),
}
# fmt: on

_SURFACE = {"friction": (1, 0.5, 0.5), "margin": 0.01, "condim": 3}
_ORIGIN = (0, 0, 0)
_VERTICAL = (0, 0, 1)


def add_creature(spec: mujoco.MjSpec, species: str, prefix: str = "") -> mujoco.MjsBody:
    """Add a creature and its motors to a world, and return its torso.

    Args:
        spec: The world.
        species: A key of `CREATURES`.
        prefix: What the name of each of its bodies, geoms, joints and motors begins with.
    """
    creature = CREATURES[species]
    name = f"{prefix}torso"
    torso = spec.worldbody.add_body(name=name)
    torso.add_freejoint(name=name)
    torso.add_geom(name=name, size=(TORSO_RADIUS, 0, 0), density=creature.torso_density, **_SURFACE)

    hip_range = (-creature.hip_range, creature.hip_range)
    for leg in creature.legs:
        name = f"{prefix}{leg.name}"
        mount = _add_leg_part(torso, creature, f"{name}_mount", _ORIGIN, leg.mount)
        thigh = _add_leg_part(mount, creature, f"{name}_thigh", leg.mount, leg.thigh)
        _add_motorised_hinge(spec, thigh, f"{name}_hip", _VERTICAL, hip_range)
        shin = _add_leg_part(thigh, creature, f"{name}_shin", leg.thigh, leg.shin)
        _add_motorised_hinge(spec, shin, f"{name}_ankle", leg.ankle_axis, leg.ankle_range)
    return torso


def _add_leg_part(
    parent: mujoco.MjsBody, creature: Creature, name: str, position: Vector, vector: Vector
) -> mujoco.MjsBody:
    """Add a capsule that starts at `position` on its parent and runs along `vector`."""
    body = parent.add_body(name=name, pos=position)
    body.add_geom(
        name=name,
        type=mujoco.mjtGeom.mjGEOM_CAPSULE,
        fromto=(*_ORIGIN, *vector),
        size=(creature.leg_radius, 0, 0),
        density=creature.leg_density,
        **_SURFACE,
    )
    return body


def _add_motorised_hinge(
    spec: mujoco.MjSpec, body: mujoco.MjsBody, name: str, axis: Vector, limits: tuple[float, float]
) -> None:
    body.add_joint(name=name, axis=axis, range=limits, armature=1, damping=1)
    motor = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    motor.gear[0] = GEAR
    motor.ctrlrange = (-1, 1)
