"""The entry points that give an id each of its faces."""

import sys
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
from evergym.registry import step_limits
from evergym.registry.environments import environment, game_environment, options_type, task_type
from evergym.registry.specs import json_arguments
from evergym.registry.step_limits import NO_LIMIT

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv


class UnknownOptionError(EvergymError, TypeError):
    """Also a `TypeError` in Python's own words, which TorchRL needs as it tries keywords."""


def _check_option_names(env_id: str, arguments: dict[str, Any]) -> None:
    if (options := options_type(env_id)) is None:
        return
    # `environment` has a message of its own for a task's field.
    others = {"task", "wrap", "max_episode_steps", *task_type(env_id).model_fields}
    for name in arguments:
        if name not in options.model_fields and name not in others:
            cause = unknown_name_error(options.noun, name, options.model_fields)
            raise UnknownOptionError(f"unexpected keyword argument {name!r}: {cause}")


def _resolve(
    resolver: Callable[..., Environment], env_id: str, arguments: dict[str, Any]
) -> Environment:
    """The environment, with a step limit that cuts nothing short unless the user gave it."""
    env = resolver(env_id, **arguments)
    if arguments.get("max_episode_steps") is not None:
        return env
    return replace(env, max_steps=step_limits.default_limit(env))


def make_env(env_id: str, render_mode: str | None = None, **arguments: Any) -> SingleEnv:
    _check_option_names(env_id, arguments)
    # `gymnasium.make` keeps the step limit for its own TimeLimit.
    env = environment(env_id, **{"max_episode_steps": NO_LIMIT, **arguments})
    single = SingleEnv(env, render_mode)
    is_trial = single.simulator.joins_episodes
    if is_trial:  # TimeLimit cannot see the episodes within it, so the simulator limits them
        single.close()
        env = _resolve(environment, env_id, arguments)
        single = SingleEnv(env, render_mode)
    single.spec_kwargs = json_arguments(env_id, arguments)
    caller = sys._getframe(1)
    task_steps = env.task.episode_steps()
    if (is_trial or task_steps) and step_limits.uses_registered_limit(caller, env_id):
        step_limits.lift_registered_limit(caller)
        single.spec_max_episode_steps = step_limits.longest_episode(
            single.simulator, task_steps or env.max_steps
        )
    return single


make_env.metadata = {"render_modes": RENDER_MODES}  # type: ignore[attr-defined]


def make_vector_env(
    env_id: str,
    num_envs: int,
    num_threads: int | None = None,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    render_mode: str | None = None,
    **arguments: Any,
) -> VectorEnv:
    _check_option_names(env_id, arguments)
    if step_limits.uses_registered_limit(sys._getframe(1), env_id):
        arguments["max_episode_steps"] = None
    env = _resolve(environment, env_id, arguments)
    envs = VectorEnv(env, num_envs, num_threads, autoreset_mode, render_mode)
    envs.spec_kwargs = json_arguments(env_id, arguments | {"autoreset_mode": autoreset_mode})
    episode_steps = env.max_steps or env.task.episode_steps()
    envs.spec_max_episode_steps = step_limits.longest_episode(envs.simulator, episode_steps)
    return envs


def make_parallel_env(
    env_id: str, max_cycles: int | None = None, render_mode: str | None = None, **arguments: Any
) -> ParallelGame:
    env = game_environment(env_id, **{"max_episode_steps": NO_LIMIT, **arguments})
    return ParallelGame(env, max_cycles, render_mode)


def make_aec_env(env_id: str, **arguments: Any) -> AECEnv[str, Any, Any]:
    return parallel_to_aec(make_parallel_env(env_id, **arguments))


def make_games(
    env_id: str,
    num_envs: int = 1,
    num_threads: int | None = None,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    render_mode: str | None = None,
    **arguments: Any,
) -> VectorEnv:
    """As `gymnasium.make_vec`, with both players of a game.

    Observations and actions are dicts by player, and rewards have a column for each.
    """
    env = _resolve(game_environment, env_id, arguments)
    return VectorEnv(env, num_envs, num_threads, autoreset_mode, render_mode)


def make_sb3_env(
    env_id: str,
    num_envs: int = 1,
    seed: int | None = None,
    num_threads: int | None = None,
    render_mode: str | None = "rgb_array",
    **arguments: Any,
) -> VecEnv:
    """A Stable-Baselines3 `VecEnv` that reports episode returns and lengths.

    Further arguments are those of `gymnasium.make_vec`, such as `task` and `max_episode_steps`.
    """
    try:
        from evergym.interfaces.sb3 import Monitor, SB3Env
    except ImportError:
        raise missing_extra_error("make_sb3_env", "sb3") from None
    venv = SB3Env(_resolve(environment, env_id, arguments), num_envs, num_threads, render_mode)
    if seed is not None:
        venv.seed(seed)
    return Monitor(venv)
