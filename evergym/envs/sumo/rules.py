"""RoboSumo's rules: the shaping rewards of a step, when a player is out, and what a bout pays."""

import math

import numpy as np

from evergym.compiled.jit import inline, kernel
from evergym.core.simulator import STEP
from evergym.envs.creatures.bodies import X, Y, Z
from evergym.envs.creatures.physics import SUBSTEPS, TIMESTEP
from evergym.envs.sumo.arena import MAT_HEIGHT

REWARD_TERMS = ("reward_outcome", "reward_control", "reward_approach", "reward_push")
"""The terms that a reward is the sum of, by their names in `info`."""

OUTCOME_TERM, _CONTROL_TERM, _APPROACH_TERM, _PUSH_TERM = range(len(REWARD_TERMS))

PRIZE_SHARES = {"win": 1, "loss": -1, "draw": -0.5}
"""The multiple of the task's prize that each outcome pays."""

TASK_FIELDS = ("bout_steps", "prize", "shaping", "approach", "retreat")
TASK_RECORD = np.dtype([(name, float) for name in TASK_FIELDS])
"""The fields of a `SumoTask` that the rules read."""

# A player's status after a step.
STANDING, FELL, OFF_THE_MAT = range(3)

END_REASONS = {STANDING: "time", FELL: "fell", OFF_THE_MAT: "off the mat"}
"""Why a bout has ended, by the higher of the two players' statuses."""

OUT_OF_BOUNDS = 2.1  # m from the centre to the torso, along x or y
_MIN_TORSO_HEIGHT = 0.29  # m above the mat
_CONTROL_COST = 0.1
_PUSH_COST = 10
_MIN_DISTANCE = 1e-9


def bout_outcome(status: int, opponent_status: int) -> str:
    """Return a player's outcome of a bout that has ended. Both out, or neither, is a draw."""
    is_out = status != STANDING
    opponent_is_out = opponent_status != STANDING
    if is_out == opponent_is_out:
        return "draw"
    return "loss" if is_out else "win"


@kernel
def compute_rewards(
    orders: np.ndarray,
    qpos: np.ndarray,
    ctrl: np.ndarray,
    torso_addresses: tuple[int, int],
    motor_bounds: tuple[int, int, int],
    tasks: np.ndarray,
    steps: np.ndarray,
    previous_positions: np.ndarray,
    reward_terms: np.ndarray,
    rewards: np.ndarray,
    statuses: np.ndarray,
) -> bool:
    """Compute the shaping rewards and the players' statuses, for each lane that stepped.

    Args:
        orders: Each lane's order.
        qpos: MuJoCo's positions, by lane.
        ctrl: MuJoCo's controls, by lane.
        torso_addresses: Where each player's pose begins in `qpos`.
        motor_bounds: Where each player's controls begin in `ctrl`, and where the last one's end.
        tasks: Each lane's `TASK_RECORD`.
        steps: The number of steps so far in each lane's bout.
        previous_positions: The torsos' x and y a step ago, by [lane, player, axis]. It is updated.
        reward_terms: Receives the `REWARD_TERMS`, by [term, lane, player].
        rewards: Receives their sum, by [lane, player].
        statuses: Receives STANDING, FELL or OFF_THE_MAT, by [lane, player].

    Returns:
        Whether any bout has ended. The simulator then adds the reward for its outcome.
    """
    any_ended = False
    for lane in range(len(orders)):
        if orders[lane] != STEP:
            continue
        task = tasks[lane]
        shaping = task["shaping"]
        for player in range(2):
            pose = qpos[lane, torso_addresses[player] :]
            opponent_pose = qpos[lane, torso_addresses[1 - player] :]
            previous_position = previous_positions[lane, player]

            effort = 0.0
            for motor in range(motor_bounds[player], motor_bounds[player + 1]):
                effort += ctrl[lane, motor] ** 2
            control = -shaping * _CONTROL_COST * effort

            progress = _distance_moved_towards(opponent_pose, previous_position, pose)
            weight = task["approach"] if progress > 0 else task["retreat"]
            approach = shaping * weight * progress / (SUBSTEPS * TIMESTEP)

            opponent_from_centre = math.hypot(opponent_pose[X], opponent_pose[Y])
            push = -shaping * _PUSH_COST * math.exp(-opponent_from_centre)

            reward_terms[OUTCOME_TERM, lane, player] = 0
            reward_terms[_CONTROL_TERM, lane, player] = control
            reward_terms[_APPROACH_TERM, lane, player] = approach
            reward_terms[_PUSH_TERM, lane, player] = push
            rewards[lane, player] = control + approach + push

            previous_position[X] = pose[X]
            previous_position[Y] = pose[Y]
            status = _status(pose)
            statuses[lane, player] = status
            any_ended |= status != STANDING or steps[lane] >= task["bout_steps"]
    return any_ended


@inline
def _distance_moved_towards(target: np.ndarray, start: np.ndarray, end: np.ndarray) -> float:
    """Return the part of a horizontal move from `start` to `end` that is towards `target`."""
    to_target_x = target[X] - start[X]
    to_target_y = target[Y] - start[Y]
    distance = max(math.hypot(to_target_x, to_target_y), _MIN_DISTANCE)
    return ((end[X] - start[X]) * to_target_x + (end[Y] - start[Y]) * to_target_y) / distance


@inline
def _status(pose: np.ndarray) -> int:
    """Return the status of the player whose torso has this pose."""
    if max(abs(pose[X]), abs(pose[Y])) >= OUT_OF_BOUNDS:
        return OFF_THE_MAT
    if pose[Z] - MAT_HEIGHT < _MIN_TORSO_HEIGHT:
        return FELL
    return STANDING
