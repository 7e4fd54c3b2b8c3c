"""What a step of RoboSumo gives each player: an observation, shaping rewards, and who is out."""

import math

import numpy as np

from evergym.compiled.jit import kernel
from evergym.core.simulator import HOLD, STEP
from evergym.envs.creatures.simulator import SUBSTEPS, TIMESTEP
from evergym.envs.sumo.arena import MAT_HEIGHT
from evergym.envs.sumo.senses import MAX_FORCE

TERMS = "reward_outcome", "reward_control", "reward_approach", "reward_push"
OUTCOME, _CONTROL, _APPROACH, _PUSH = range(len(TERMS))
RULES = np.dtype(
    [(name, float) for name in ("bout_steps", "prize", "shaping", "approach", "retreat")]
)
IN, FELL, OFF = range(3)

_LOWEST, FURTHEST = 0.29, 2.1  # of a torso that is still in
_CONTROL_COST, _PUSH_COST = 0.1, 10


@kernel
def observe(
    orders: np.ndarray,
    motion: np.ndarray,
    forces: np.ndarray,
    columns: np.ndarray,
    offsets: np.ndarray,
    observations: np.ndarray,
) -> None:
    for lane in range(len(orders)):
        if orders[lane] == HOLD:
            continue
        for index, column in enumerate(columns):
            if column < motion.shape[1]:
                observations[lane, index] = motion[lane, column] - offsets[index]
            else:
                force = forces[lane, column - motion.shape[1]]
                observations[lane, index] = min(abs(force), MAX_FORCE)


@kernel
def judge(
    orders: np.ndarray,
    qpos: np.ndarray,
    ctrl: np.ndarray,
    torsos: tuple[int, int],
    motors: tuple[int, int, int],
    rules: np.ndarray,
    steps: np.ndarray,
    places: np.ndarray,
    terms: np.ndarray,
    rewards: np.ndarray,
    standing: np.ndarray,
) -> bool:
    """`torsos` and `motors` are where each player's part of `qpos` and of `ctrl` begins.

    Returns whether any bout is over.
    """
    any_ended = False
    for lane in range(len(orders)):
        if orders[lane] != STEP:
            continue
        shaping = rules[lane]["shaping"]
        for player in range(2):
            own, other = qpos[lane, torsos[player] :], qpos[lane, torsos[1 - player] :]
            x, y = places[lane, player, 0], places[lane, player, 1]
            gap = max(math.hypot(other[0] - x, other[1] - y), 1e-9)
            moved = ((own[0] - x) * (other[0] - x) + (own[1] - y) * (other[1] - y)) / gap
            effort = 0.0
            for motor in range(motors[player], motors[player + 1]):
                effort += ctrl[lane, motor] ** 2
            control = -shaping * _CONTROL_COST * effort
            weight = rules[lane]["approach"] if moved > 0 else rules[lane]["retreat"]
            approach = shaping * weight * moved / (SUBSTEPS * TIMESTEP)
            push = -shaping * _PUSH_COST * math.exp(-math.hypot(other[0], other[1]))
            terms[OUTCOME, lane, player], terms[_CONTROL, lane, player] = 0, control
            terms[_APPROACH, lane, player], terms[_PUSH, lane, player] = approach, push
            rewards[lane, player] = control + approach + push
            places[lane, player, 0], places[lane, player, 1] = own[0], own[1]
            is_off, is_low = (
                max(abs(own[0]), abs(own[1])) >= FURTHEST,
                own[2] - MAT_HEIGHT < _LOWEST,
            )
            standing[lane, player] = OFF if is_off else FELL if is_low else IN
            any_ended |= is_off or is_low or steps[lane] >= rules[lane]["bout_steps"]
    return any_ended
