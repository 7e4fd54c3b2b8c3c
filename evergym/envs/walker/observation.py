"""What a walker observes: the names, bounds and values of the 24 entries."""

from typing import Annotated

import numpy as np
from gymnasium.spaces import Box

from evergym.compiled.jit import routine
from evergym.compiled.simd import Vec2, clamp, element_at, f32
from evergym.compiled.structs import Struct
from evergym.envs.walker import body
from evergym.envs.walker.body import FIRST_SHIN, HULL, NUM_JOINTS, PARENT
from evergym.envs.walker.lidar import NUM_RAYS, cast_rays
from evergym.envs.walker.state import Walker

_NUM_LEGS = 2
_JOINTS_PER_LEG = 2  # and as many parts

# The bounds and scales are Gymnasium's. docs/walker.md has the units.
_MAX_ANGLE = f32(np.pi)
_MAX_SPEED = f32(5)
_ANGULAR_VELOCITY_SCALE = 0.04
_VELOCITY_X_SCALE = f32(0.12)
_VELOCITY_Y_SCALE = f32(0.08)


class JointReading(Struct):
    """The observation of one joint."""

    angle: float
    speed: float


class LegReading(Struct):
    """The observation of one leg."""

    joints: Annotated[list[JointReading], _JOINTS_PER_LEG]  # hip, knee
    foot_contact: float


class Observation(Struct):
    """One lane's row of observations, by name."""

    hull_angle: float
    hull_angular_velocity: float
    velocity: Vec2
    legs: Annotated[list[LegReading], _NUM_LEGS]
    lidar: Annotated[list[float], NUM_RAYS]


def _entry_bounds() -> dict[str, tuple[float, float]]:
    """Return each entry's name and bounds, in the order of `Observation`."""
    angle = -_MAX_ANGLE, _MAX_ANGLE
    speed = -_MAX_SPEED, _MAX_SPEED
    bounds = {
        "hull_angle": angle,
        "hull_angular_velocity": speed,
        "velocity_x": speed,
        "velocity_y": speed,
    }
    for leg in (1, 2):
        for joint in ("hip", "knee"):
            bounds[f"{joint}_angle_{leg}"] = angle
            bounds[f"{joint}_speed_{leg}"] = speed
        bounds[f"foot_contact_{leg}"] = 0, 5
    for ray in range(NUM_RAYS):
        bounds[f"lidar_{ray}"] = -1, 1
    return bounds


_BOUNDS = _entry_bounds()
OBSERVATION_NAMES = tuple(_BOUNDS)


def make_observation_space() -> Box:
    """Return the observation space, which equals that of Gymnasium's walker."""
    lows, highs = zip(*_BOUNDS.values(), strict=True)
    return Box(f32(lows), f32(highs))


@routine
def observe(walker: Walker, hull_position: Vec2, observation: Observation) -> None:
    """Fill `observation`, with each entry clipped to its bounds."""
    hull = walker.parts[HULL]
    observation.hull_angle = clamp(hull.pose.angle, -_MAX_ANGLE, _MAX_ANGLE)
    angular_velocity = _ANGULAR_VELOCITY_SCALE * hull.velocity.angular
    observation.hull_angular_velocity = clamp(angular_velocity, -_MAX_SPEED, _MAX_SPEED)
    velocity = hull.velocity.linear * Vec2(_VELOCITY_X_SCALE, _VELOCITY_Y_SCALE)
    observation.velocity = clamp(velocity, -_MAX_SPEED, _MAX_SPEED)

    for joint in range(NUM_JOINTS):
        parent = walker.parts[PARENT[joint]]
        child = walker.parts[joint + 1]
        angle = child.pose.angle - parent.pose.angle - body.REFERENCE_ANGLE[joint]
        speed = (child.velocity.angular - parent.velocity.angular) / body.MOTOR_SPEED[joint]
        is_knee = joint % _JOINTS_PER_LEG
        reading = observation.legs[joint // _JOINTS_PER_LEG].joints[is_knee]
        # Gymnasium adds 1 to a knee's angle.
        reading.angle = clamp(angle + is_knee, -_MAX_ANGLE, _MAX_ANGLE)
        reading.speed = clamp(speed, -_MAX_SPEED, _MAX_SPEED)

    for leg in range(_NUM_LEGS):
        shin = walker.parts[FIRST_SHIN + _JOINTS_PER_LEG * leg]
        observation.legs[leg].foot_contact = shin.touching > 0

    fractions = cast_rays(walker.course, hull_position)
    for ray in range(NUM_RAYS):
        observation.lidar[ray] = element_at(fractions, ray)
