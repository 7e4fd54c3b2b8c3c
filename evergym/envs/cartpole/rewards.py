"""When an episode has failed, and Gruau's reward. The default reward is 1 for a step survived."""

import math

from evergym.compiled.jit import inline, routine
from evergym.compiled.simd import bitmask, f32
from evergym.envs.cartpole.dynamics import State
from evergym.envs.cartpole.state import ANGLE_1, GRUAU_WINDOW, SPIN_1, VELOCITY, Block, X
from evergym.envs.cartpole.task import GRUAU_STEPS

TRACK_LIMIT = f32(2.4)  # m from the centre
ANGLE_LIMIT = f32(math.radians(36))

# Gruau's fitness is 0.1 f1 + 0.9 f2. f1 is the share of GRUAU_STEPS that the policy survived, and
# f2 is 0.75 over the sum of |x| + |velocity| + |angle_1| + |spin_1| in the last GRUAU_WINDOW steps.
_SURVIVAL_WEIGHT = 0.1
_STEADINESS_WEIGHT = 0.9
_STEADINESS_SCALE = 0.75
_MIN_JIGGLE = 1e-9  # keeps f2 finite: a cart that starts at rest and upright never moves


@inline
def lanes_past_limits(state: State) -> int:
    """Return a bit mask of the lanes whose cart has left the track, or with a fallen pole."""
    upright = (abs(state.angle_1) <= ANGLE_LIMIT) & (abs(state.angle_2) <= ANGLE_LIMIT)
    on_track = abs(state.x) <= TRACK_LIMIT
    return ~bitmask(upright & on_track)


@routine
def compute_gruau_reward(block: Block, slot: int, step: int, has_failed: int) -> float:
    """Return one lane's reward for a step, so that an episode's return is Gruau's fitness.

    The term for survival is paid step by step. The term for steadiness is paid once, at the failure
    or at step `GRUAU_STEPS`, and only to a lane that has survived longer than the window.
    """
    if step > GRUAU_STEPS:
        return 0.0

    reward = 0.0
    if not has_failed:
        block.jiggles[step % GRUAU_WINDOW].of[slot] = (
            abs(block.state[X].of[slot])
            + abs(block.state[VELOCITY].of[slot])
            + abs(block.state[ANGLE_1].of[slot])
            + abs(block.state[SPIN_1].of[slot])
        )
        reward = _SURVIVAL_WEIGHT / GRUAU_STEPS

    steps_survived = step - has_failed
    if (has_failed or step == GRUAU_STEPS) and steps_survived > GRUAU_WINDOW:
        total_jiggle = 0.0
        for index in range(GRUAU_WINDOW):
            total_jiggle += block.jiggles[index].of[slot]
        reward += _STEADINESS_WEIGHT * _STEADINESS_SCALE / max(total_jiggle, _MIN_JIGGLE)
    return reward
