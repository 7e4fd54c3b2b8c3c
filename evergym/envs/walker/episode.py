"""The rules of an episode, for both engines: start, motors, observation, reward and end."""

from typing import Annotated

import numpy as np

from evergym.compiled.jit import inline, routine
from evergym.compiled.maths import ZERO, cos_sin, rotate, uniform
from evergym.compiled.simd import Vec2, clamp, f32, pick
from evergym.compiled.simulator import Lanes, count_step
from evergym.compiled.structs import Struct, view
from evergym.core.simulator import RESET
from evergym.envs.walker import body
from evergym.envs.walker.body import FIRST_SHIN, FPS, HULL, JOINTS, PARENT, PARTS
from evergym.envs.walker.lidar import RAYS, scan
from evergym.envs.walker.state import Motor, Pose, Velocity, Walker
from evergym.envs.walker.task import FINISH, SEGMENT
from evergym.envs.walker.terrain import PAD_HEIGHT, START, Terrain, lay_out

SOLVED_RETURN = 230
FALL_REWARD = -100
_REWARD_PER_METRE, _COST_PER_RADIAN, _COST_PER_TORQUE = 130 / 30, 5, 0.00035

_CENTRE = f32(body.CENTRE)
_MAX_TORQUE = f32(body.MAX_TORQUE)
MAX_ANGLE, MAX_SPEED = f32(np.pi), f32(5)  # the bounds of the observation space


class Action(Struct):
    joints: Annotated[list[float], JOINTS]


class JointReading(Struct):
    angle: float
    speed: float


class LegReading(Struct):
    joints: Annotated[list[JointReading], 2]  # hip, knee
    on_ground: float


class Observation(Struct):
    angle: float
    angular_velocity: float
    velocity: Vec2
    legs: Annotated[list[LegReading], 2]
    lidar: Annotated[list[float], RAYS]


@inline
def origin(part: int, centre: Vec2, rotation: Vec2) -> Vec2:
    """Where a part's outline is drawn from. The hull's origin is not its centre of mass."""
    return centre - rotate(rotation, Vec2(_CENTRE[part, 0], _CENTRE[part, 1]))


@routine
def _start(lanes: Lanes, lane: int, walker: Walker) -> None:
    layout_seed = int(uniform(lanes.streams, lane) * 2**53)
    lay_out(walker.course, view(Terrain, lanes.task_records)[lane], layout_seed)
    push = body.MAX_PUSH * (2 * uniform(lanes.streams, lane) - 1)
    for index in range(PARTS):
        part, angle = walker.parts[index], body.START_ANGLE[index]
        x = f32(START * SEGMENT + _CENTRE[index, 0])
        y = f32(PAD_HEIGHT + body.START_HEIGHT[index] + _CENTRE[index, 1])
        speed = f32(push / FPS / body.MASS[HULL] if index == HULL else 0)
        part.pose, part.rotation = Pose(Vec2(x, y), angle), cos_sin(angle)
        part.velocity = Velocity(Vec2(speed, ZERO), ZERO)
    walker.fell, walker.total_reward = 0, 0


@routine
def before_physics(lanes: Lanes, lane: int) -> None:
    """Set the motors. A reset stands the walker on a new course, for one step with no torque."""
    walker, resetting = view(Walker, lanes.states)[lane], lanes.orders[lane] == RESET
    if resetting:
        _start(lanes, lane, walker)
    for joint in range(JOINTS):
        action = (
            ZERO if resetting else clamp(view(Action, lanes.actions)[lane].joints[joint], -1, 1)
        )
        speed = body.MOTOR_SPEED[joint] * np.sign(action)
        walker.joints[joint].motor = Motor(speed, _MAX_TORQUE * abs(action))


@routine
def _observe(walker: Walker, position: Vec2, seen: Observation) -> None:
    hull = walker.parts[HULL]
    seen.angle = clamp(hull.pose.angle, -MAX_ANGLE, MAX_ANGLE)
    seen.angular_velocity = clamp(0.04 * hull.velocity.angular, -MAX_SPEED, MAX_SPEED)
    scale = Vec2(f32(0.12), f32(0.08))
    seen.velocity = clamp(hull.velocity.linear * scale, -MAX_SPEED, MAX_SPEED)
    for joint in range(JOINTS):
        parent, child = walker.parts[PARENT[joint]], walker.parts[joint + 1]
        angle = child.pose.angle - parent.pose.angle - body.REFERENCE_ANGLE[joint]
        speed = (child.velocity.angular - parent.velocity.angular) / body.MOTOR_SPEED[joint]
        reading, is_knee = seen.legs[joint // 2].joints[joint % 2], joint % 2
        reading.angle = clamp(angle + is_knee, -MAX_ANGLE, MAX_ANGLE)
        reading.speed = clamp(speed, -MAX_SPEED, MAX_SPEED)
    for leg in range(2):
        seen.legs[leg].on_ground = walker.parts[FIRST_SHIN + 2 * leg].touching > 0
    fractions = scan(walker.course, position)
    for ray in range(RAYS):
        seen.lidar[ray] = pick(fractions, ray)


@routine
def after_physics(lanes: Lanes, lane: int) -> None:
    """Write a lane's observation, reward and flags."""
    walker = view(Walker, lanes.states)[lane]
    hull = walker.parts[HULL]
    position = origin(HULL, hull.pose.centre, hull.rotation)
    _observe(walker, position, view(Observation, lanes.observations)[lane])

    potential = _REWARD_PER_METRE * position.x - _COST_PER_RADIAN * abs(hull.pose.angle)
    reward, walker.potential = potential - walker.potential, potential
    for joint in range(JOINTS):
        reward -= _COST_PER_TORQUE * walker.joints[joint].motor.max_torque
    failed, arrived = walker.fell != 0 or position.x < 0, position.x > FINISH * SEGMENT
    if failed:
        reward = FALL_REWARD
    if lanes.orders[lane] == RESET:
        reward = 0
    walker.total_reward += reward
    lanes.rewards[lane], lanes.terminated[lane] = reward, failed or arrived
    lanes.success[lane] = arrived and walker.total_reward >= SOLVED_RETURN
    count_step(lanes, lane)
