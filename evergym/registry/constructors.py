"""Makes an id's interfaces. The registries of Gymnasium and PettingZoo name these functions."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from gymnasium.vector import AutoresetMode
from pettingzoo import AECEnv
from pettingzoo.utils import parallel_to_aec

from evergym.core.environment import Environment
from evergym.core.errors import EvergymError, missing_extra_error, unknown_name_error
from evergym.interfaces.base import RENDER_MODES
from evergym.interfaces.parallel import ParallelGame
from evergym.interfaces.single import SingleEnv
from evergym.interfaces.vector import VectorEnv
from evergym.registry import gymnasium_frames
from evergym.registry.environments import environment, game_environment, options_type, task_type
from evergym.registry.specs import json_arguments, longest_episode
from evergym.registry.step_limits import NO_LIMIT

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv


class UnknownOptionError(EvergymError, TypeError):
    """Says that an environment has no such option.

    It is also a `TypeError` in Python's own words, which TorchRL needs as it tries keywords.
    """


def make_env(env_id: str, render_mode: str | None = None, **arguments: Any) -> SingleEnv:
    """Make the environment that `gymnasium.make` returns, inside its wrappers.

    Further arguments are those of `evergym.environment`.
    """
    _check_option_names(env_id, arguments)
    # `gymnasium.make` keeps the step limit for its own TimeLimit.
    env = environment(env_id, **{"max_episode_steps": NO_LIMIT, **arguments})
    single_env = SingleEnv(env, render_mode)
    is_trial = single_env.simulator.joins_episodes
    if is_trial:  # TimeLimit cannot see the episodes within it, so the simulator limits them
        single_env.close()
        env = _interface_environment(environment, env_id, arguments)
        single_env = SingleEnv(env, render_mode)
    single_env.spec_kwargs = json_arguments(env_id, arguments)

    caller = gymnasium_frames.caller_of_entry_point()
    task_steps = env.task.episode_steps()
    ends_by_itself = is_trial or bool(task_steps)
    if ends_by_itself and gymnasium_frames.uses_registered_limit(caller, env_id):
        gymnasium_frames.lift_registered_limit(caller)
        episode_steps = task_steps or env.max_steps
        single_env.spec_max_episode_steps = longest_episode(single_env.simulator, episode_steps)
    return single_env


# `gymnasium.make` reads the render modes from the entry point, before it makes anything.
make_env.metadata = {"render_modes": RENDER_MODES}  # type: ignore[attr-defined]


def make_vector_env(
    env_id: str,
    num_envs: int,
    num_threads: int | None = None,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    render_mode: str | None = None,
    **arguments: Any,
) -> VectorEnv:
    """Make the vector environment that `gymnasium.make_vec` returns.

    Further arguments are those of `evergym.environment`.
    """
    _check_option_names(env_id, arguments)
    caller = gymnasium_frames.caller_of_entry_point()
    if gymnasium_frames.uses_registered_limit(caller, env_id):
        arguments["max_episode_steps"] = None  # `make_vec` put it there, and not the user
    env = _interface_environment(environment, env_id, arguments)
    envs = VectorEnv(env, num_envs, num_threads, autoreset_mode, render_mode)
    envs.spec_kwargs = json_arguments(env_id, arguments | {"autoreset_mode": autoreset_mode})
    episode_steps = env.max_steps or env.task.episode_steps()
    envs.spec_max_episode_steps = longest_episode(envs.simulator, episode_steps)
    return envs


def make_parallel_env(
    env_id: str, max_cycles: int | None = None, render_mode: str | None = None, **arguments: Any
) -> ParallelGame:
    """Make the game that `pettingzoo.make("parallel", ...)` returns."""
    env = game_environment(env_id, **{"max_episode_steps": NO_LIMIT, **arguments})
    return ParallelGame(env, max_cycles, render_mode)


def make_aec_env(env_id: str, **arguments: Any) -> AECEnv[str, Any, Any]:
    """Make the game that `pettingzoo.make("aec", ...)` returns, in which players act in turn."""
    return parallel_to_aec(make_parallel_env(env_id, **arguments))


def make_games(
    env_id: str,
    num_envs: int = 1,
    num_threads: int | None = None,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    render_mode: str | None = None,
    **arguments: Any,
) -> VectorEnv:
    """Make a Gymnasium vector environment in which you play both players of a game.

    Observations and actions are dicts by player, and rewards have a column for each.

    Args:
        env_id: The id of a game of two players, with or without "evergym/".
        num_envs: The number of games to step together.
        num_threads: The number of threads that step them. By default, every core has one.
        autoreset_mode: "NextStep", "SameStep" or "Disabled", as Gymnasium defines them.
        render_mode: "human", "rgb_array" or None.
        **arguments: `task`, `max_episode_steps` and the game's options, as for `environment`.
    """
    env = _interface_environment(game_environment, env_id, arguments)
    return VectorEnv(env, num_envs, num_threads, autoreset_mode, render_mode)


def make_sb3_env(
    env_id: str,
    num_envs: int = 1,
    seed: int | None = None,
    num_threads: int | None = None,
    render_mode: str | None = "rgb_array",
    **arguments: Any,
) -> VecEnv:
    """Make a Stable-Baselines3 `VecEnv` that reports episode returns and lengths.

    Args:
        env_id: Any Gymnasium id. Ours need no "evergym/".
        num_envs: The number of environments to step together.
        seed: The seed of the first reset. Environment i gets `seed + i`.
        num_threads: The number of threads that step them. By default, every core has one.
        render_mode: "human", "rgb_array" or None.
        **arguments: `task`, `max_episode_steps`, `wrap` and the environment's options, as for
            `environment`.
    """
    try:
        from evergym.interfaces.sb3 import Monitor, SB3Env
    except ImportError:
        raise missing_extra_error("make_sb3_env", "sb3") from None
    env = _interface_environment(environment, env_id, arguments)
    venv = SB3Env(env, num_envs, num_threads, render_mode)
    if seed is not None:
        venv.seed(seed)
    return Monitor(venv)


def _interface_environment(
    resolve: Callable[..., Environment], env_id: str, arguments: dict[str, Any]
) -> Environment:
    """Call `resolve`, and drop the default step limit where the task ends episodes itself.

    An interface can be given a longer task at any reset, which that limit would cut short.
    """
    env = resolve(env_id, **arguments)
    if arguments.get("max_episode_steps") is None and env.task.episode_steps():
        return replace(env, max_steps=None)
    return env


def _check_option_names(env_id: str, arguments: dict[str, Any]) -> None:
    """Raise an `UnknownOptionError` for a keyword that one of our environments does not take."""
    options_class = options_type(env_id)
    if options_class is None:
        return
    # A task's field is let through, since `environment` has a message of its own for that.
    other_names = {"task", "wrap", "max_episode_steps", *task_type(env_id).model_fields}
    for name in arguments:
        if name not in options_class.model_fields and name not in other_names:
            cause = unknown_name_error(options_class.noun, name, options_class.model_fields)
            raise UnknownOptionError(f"unexpected keyword argument {name!r}: {cause}")
