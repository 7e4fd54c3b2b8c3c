"""The Ant, the Bug and the Spider of Al-Shedivat et al. (2018), built from their measurements."""

from typing import NamedTuple

import mujoco

Vector = tuple[float, float, float]

TORSO_RADIUS = 0.25
GEAR = 150

# The names of a torso's entries in `qpos`, and in `qvel`.
POSE = "x", "y", "z", *(f"orientation_{axis}" for axis in "wxyz")
MOTION = tuple(f"{kind}_{axis}" for kind in ("velocity", "spin") for axis in "xyz")


class Leg(NamedTuple):
    """Each part's vector runs from its own origin to the next part's."""

    name: str
    mount: Vector
    thigh: Vector
    shin: Vector
    ankle_axis: Vector
    ankle_range: tuple[float, float]  # degrees


class Creature(NamedTuple):
    legs: tuple[Leg, ...]
    leg_radius: float
    hip_range: float  # degrees either way
    torso_density: float
    leg_density: float


_DOWN, _UP = (30, 70), (-70, -30)

# Legs are named for a creature whose head points towards -y.
# fmt: off
CREATURES = {
    "ant": Creature((
        Leg("back_right", (-0.2, 0.2, 0), (-0.2, 0.2, 0), (-0.4, 0.4, 0), (1, 1, 0), _UP),
        Leg("back_left", (0.2, 0.2, 0), (0.2, 0.2, 0), (0.4, 0.4, 0), (-1, 1, 0), _DOWN),
        Leg("front_right", (-0.2, -0.2, 0), (-0.2, -0.2, 0), (-0.4, -0.4, 0), (-1, 1, 0), _UP),
        Leg("front_left", (0.2, -0.2, 0), (0.2, -0.2, 0), (0.4, -0.4, 0), (1, 1, 0), _DOWN),
    ), leg_radius=0.08, hip_range=30, torso_density=13, leg_density=13),
    "bug": Creature((
        Leg("back_left", (0.18, 0.215, 0), (0.18, 0.215, 0), (0.324, 0.387, 0),
            (-1, 1, 0), _DOWN),
        Leg("back_right", (-0.18, 0.215, 0), (-0.18, 0.215, 0), (-0.324, 0.387, 0),
            (1, 1, 0), _UP),
        Leg("middle_right", (-0.2, 0, 0), (-0.275, 0, 0), (-0.55, 0, 0), (0, 1, 0), _UP),
        Leg("middle_left", (0.2, 0, 0), (0.275, 0, 0), (0.55, 0, 0), (0, 1, 0), _DOWN),
        Leg("front_right", (-0.18, -0.215, 0), (-0.18, -0.215, 0), (-0.324, -0.387, 0),
            (-1, 1, 0), _UP),
        Leg("front_left", (0.18, -0.215, 0), (0.18, -0.215, 0), (0.324, -0.387, 0),
            (1, 1, 0), _DOWN),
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


def _add_leg(
    spec: mujoco.MjSpec, torso: mujoco.MjsBody, creature: Creature, leg: Leg, prefix: str
) -> None:
    hip = "hip", (0, 0, 1), (-creature.hip_range, creature.hip_range)
    hinges = {"thigh": hip, "shin": ("ankle", leg.ankle_axis, leg.ankle_range)}
    body, start = torso, (0, 0, 0)
    for part in "mount", "thigh", "shin":
        name, end = f"{prefix}{leg.name}_{part}", getattr(leg, part)
        body, start = body.add_body(name=name, pos=start), end
        body.add_geom(
            name=name,
            type=mujoco.mjtGeom.mjGEOM_CAPSULE,
            fromto=(0, 0, 0, *end),
            size=(creature.leg_radius, 0, 0),
            density=creature.leg_density,
            **_SURFACE,
        )
        if part in hinges:
            joint, axis, limits = hinges[part]
            name = f"{prefix}{leg.name}_{joint}"
            body.add_joint(name=name, axis=axis, range=limits, armature=1, damping=1)
            motor = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
            motor.gear[0], motor.ctrlrange = GEAR, (-1, 1)


def add_creature(spec: mujoco.MjSpec, kind: str, prefix: str = "") -> mujoco.MjsBody:
    """Returns its torso. Every name begins with `prefix`."""
    creature, name = CREATURES[kind], f"{prefix}torso"
    torso = spec.worldbody.add_body(name=name)
    torso.add_freejoint(name=name)
    torso.add_geom(name=name, size=(TORSO_RADIUS, 0, 0), density=creature.torso_density, **_SURFACE)
    for leg in creature.legs:
        _add_leg(spec, torso, creature, leg, prefix)
    return torso
