"""The step limit of an environment whose user has given none.

An id's registered limit suits its plain episodes. A trial joins several of them, and a task may set
its own length, as a bout's does. `gymnasium.make` and `make_vec` apply the registered limit
regardless, and tell an entry point neither whether the user chose it nor how to lift it. So two
functions here look at their call's variables, which is the only place that holds the answer.
"""

from types import FrameType

import gymnasium as gym
from gymnasium.envs import registration

from evergym.core.environment import Environment
from evergym.core.simulator import Simulator
from evergym.core.wrapper import Wrapper
from evergym.registry.wrapper_specs import trial_steps
from evergym.wrappers.trial import Trial

NO_LIMIT = -1


def uses_registered_limit(caller: FrameType, env_id: str) -> bool:
    """Whether `caller` is `gymnasium.make` or `make_vec`, and the user gave it no step limit."""
    if caller.f_globals is not vars(registration):
        return False
    variables = caller.f_locals
    if not all(name in variables for name in ("id", "env_spec", "kwargs")):
        return False
    # It is a parameter of `make`, and among the further keywords of `make_vec`.
    given = variables.get("max_episode_steps", variables["kwargs"].get("max_episode_steps"))
    if given is not None:
        return False
    if isinstance(spec := variables["id"], str):
        spec = gym.registry[variables["env_spec"].id]
    # The spec of an environment that was made before holds the limit that was settled then.
    is_settled = spec.kwargs.keys() & {"task", "wrap", "max_episode_steps"}
    return not is_settled and spec.max_episode_steps == gym.spec(env_id).max_episode_steps


def lift_registered_limit(caller: FrameType) -> None:
    """Keep this call of `gymnasium.make` from adding its `TimeLimit`."""
    caller.f_locals["max_episode_steps"] = NO_LIMIT


def default_limit(env: Environment) -> int | None:
    """The limit of each episode: none if its task ends it, or else the id's or a trial's."""
    registered = gym.spec(env.id).max_episode_steps
    if registered is None or env.task.episode_steps():
        return None
    return max(registered, trial_steps(env.wrap))


def longest_episode(simulator: Simulator, limit: int | None) -> int | None:
    """The most steps between two resets, where the innermost simulator's last `limit` at most."""
    if not isinstance(simulator, Wrapper):
        return limit
    steps = longest_episode(simulator.inner, limit)
    if isinstance(simulator, Trial):
        steps = min(filter(None, [steps, simulator.episode_steps]), default=None)
        return steps and steps * simulator.episodes
    # Another package's wrapper does not say how many episodes it joins.
    return steps if simulator.joins_episodes == simulator.inner.joins_episodes else None
