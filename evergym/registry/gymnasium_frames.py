"""The only code that reads or writes the local variables of `gymnasium.make` and `make_vec`.

Both apply an id's registered step limit, even to a trial that joins several episodes, or to a task
that sets its own length. They tell an entry point neither whether the user chose that limit, nor
how to lift it. The frame of their call is the only place that holds the answer.
"""

import sys
from types import FrameType

import gymnasium as gym
from gymnasium.envs import registration

from evergym.registry.step_limits import NO_LIMIT


def caller_of_entry_point() -> FrameType:
    """Return the frame that called an entry point. The entry point itself must call this."""
    return sys._getframe(2)


def uses_registered_limit(caller: FrameType, env_id: str) -> bool:
    """Return whether `caller` is `gymnasium.make` or `make_vec`, and was given no step limit."""
    if caller.f_globals is not vars(registration):
        return False
    variables = caller.f_locals
    if not all(name in variables for name in ("id", "env_spec", "kwargs")):
        return False
    # It is a parameter of `make`, and among the further keywords of `make_vec`.
    given_limit = variables.get("max_episode_steps", variables["kwargs"].get("max_episode_steps"))
    if given_limit is not None:
        return False
    spec = variables["id"]  # the user gave an id or a spec
    if isinstance(spec, str):
        spec = gym.registry[variables["env_spec"].id]
    # The spec of an environment that was made before holds the limit that was settled then.
    if spec.kwargs.keys() & {"task", "wrap", "max_episode_steps"}:
        return False
    return bool(spec.max_episode_steps == gym.spec(env_id).max_episode_steps)


def lift_registered_limit(caller: FrameType) -> None:
    """Keep this call of `gymnasium.make` from adding its `TimeLimit`."""
    caller.f_locals["max_episode_steps"] = NO_LIMIT
