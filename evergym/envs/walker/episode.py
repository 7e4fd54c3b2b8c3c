"""The rules of an episode, for both engines: its start, the motors, the reward and its end.

An engine steps a lane by calling `before_physics`, moving the parts, and calling `after_physics`.
"""

from typing import Annotated

import numpy as np

from evergym.compiled.jit import inline, routine
from evergym.compiled.maths import ZERO, cos_sin, rotate, uniform
from evergym.compiled.simd import Vec2, clamp, f32
from evergym.compiled.simulator import Lanes, count_step
from evergym.compiled.structs import Struct, view
from evergym.core.simulator import RESET
from evergym.envs.walker import body
from evergym.envs.walker.body import FPS, HULL, NUM_JOINTS, NUM_PARTS
from evergym.envs.walker.dimensions import FINISH, PAD_HEIGHT, SEGMENT, START
from evergym.envs.walker.observation import Observation, observe
from evergym.envs.walker.state import Motor, Pose, Velocity, Walker
from evergym.envs.walker.terrain import Terrain, lay_out

SOLVED_RETURN = 230  # the least with which reaching the finish counts as a success
FALL_REWARD = -100
_REWARD_PER_METRE = 130 / 30
_COST_PER_RADIAN = 5  # of the hull's tilt
_COST_PER_TORQUE = 0.00035  # for each newton-metre that a motor may use

_NUM_LAYOUT_SEEDS = 2**53  # one for each value that `uniform` can give
_LOCAL_CENTRE = f32(body.LOCAL_CENTRE)
_MAX_TORQUE = f32(body.MAX_TORQUE)


class Action(Struct):
    """One lane's row of actions. An entry's sign is a motor's direction, its size the torque."""

    joints: Annotated[list[float], NUM_JOINTS]


@inline
def part_origin(part_index: int, centre: Vec2, rotation: Vec2) -> Vec2:
    """Return the position of a part's origin. The hull's origin is not its centre of mass."""
    local_centre = Vec2(_LOCAL_CENTRE[part_index, 0], _LOCAL_CENTRE[part_index, 1])
    return centre - rotate(rotation, local_centre)


@routine
def _start_episode(lanes: Lanes, lane: int, walker: Walker) -> None:
    """Lay out a course, stand the walker on its start pad, and give the hull a random push."""
    layout_seed = int(uniform(lanes.streams, lane) * _NUM_LAYOUT_SEEDS)
    lay_out(walker.course, view(Terrain, lanes.task_records)[lane], layout_seed)
    push = body.MAX_PUSH * (2 * uniform(lanes.streams, lane) - 1)
    for part_index in range(NUM_PARTS):
        part = walker.parts[part_index]
        angle = body.START_ANGLE[part_index]
        x = f32(START * SEGMENT + _LOCAL_CENTRE[part_index, 0])
        y = f32(PAD_HEIGHT + body.START_HEIGHT[part_index] + _LOCAL_CENTRE[part_index, 1])
        speed = f32(push / FPS / body.MASS[HULL] if part_index == HULL else 0)
        part.pose = Pose(Vec2(x, y), angle)
        part.rotation = cos_sin(angle)
        part.velocity = Velocity(Vec2(speed, ZERO), ZERO)
    walker.fell = 0
    walker.total_reward = 0


@routine
def before_physics(lanes: Lanes, lane: int) -> None:
    """Set a lane's motors. A reset starts an episode, whose first step has no torque."""
    walker = view(Walker, lanes.states)[lane]
    is_reset = lanes.orders[lane] == RESET
    if is_reset:
        _start_episode(lanes, lane, walker)
    for joint in range(NUM_JOINTS):
        action = ZERO if is_reset else clamp(view(Action, lanes.actions)[lane].joints[joint], -1, 1)
        speed = body.MOTOR_SPEED[joint] * np.sign(action)
        walker.joints[joint].motor = Motor(speed, _MAX_TORQUE * abs(action))


@routine
def after_physics(lanes: Lanes, lane: int) -> None:
    """Write a lane's observation and reward, and whether its episode has ended."""
    walker = view(Walker, lanes.states)[lane]
    hull = walker.parts[HULL]
    position = part_origin(HULL, hull.pose.centre, hull.rotation)
    observe(walker, position, view(Observation, lanes.observations)[lane])

    potential = _REWARD_PER_METRE * position.x - _COST_PER_RADIAN * abs(hull.pose.angle)
    reward = potential - walker.potential
    walker.potential = potential
    for joint in range(NUM_JOINTS):
        reward -= _COST_PER_TORQUE * walker.joints[joint].motor.max_torque

    has_failed = walker.fell != 0 or position.x < 0
    has_finished = position.x > FINISH * SEGMENT
    if has_failed:
        reward = FALL_REWARD
    if lanes.orders[lane] == RESET:
        reward = 0
    walker.total_reward += reward

    terminated = has_failed or has_finished
    lanes.rewards[lane] = reward
    lanes.terminated[lane] = terminated
    lanes.success[lane] = has_finished and walker.total_reward >= SOLVED_RETURN
    count_step(lanes, lane)
