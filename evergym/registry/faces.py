"""The entry points that give an id each of its faces."""

from typing import TYPE_CHECKING, Any

from gymnasium.vector import AutoresetMode
from pettingzoo import AECEnv
from pettingzoo.utils import parallel_to_aec

from evergym.core.errors import EvergymError, missing_extra
from evergym.registry.environments import environment, game
from evergym.wrappers.face import RENDER_MODES
from evergym.wrappers.parallel import ParallelGame
from evergym.wrappers.single import SingleEnv
from evergym.wrappers.vector import VectorEnv

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv


def make_env(env_id: str, render_mode: str | None = None, **arguments: Any) -> SingleEnv:
    # `gymnasium.make` keeps the step limit for its own TimeLimit.
    env = SingleEnv(environment(env_id, **{"max_episode_steps": -1, **arguments}), render_mode)
    if env.simulator.joins_episodes and not getattr(env.simulator, "episode_steps", None):
        raise EvergymError(
            "gymnasium.make would cut a whole trial at one episode's limit: pass it "
            "max_episode_steps=-1, and give the trial that limit, as in trial(steps=200)"
        )
    return env


make_env.metadata = {"render_modes": RENDER_MODES}  # type: ignore[attr-defined]


def make_vector_env(
    env_id: str,
    num_envs: int,
    num_threads: int | None = None,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    render_mode: str | None = None,
    **arguments: Any,
) -> VectorEnv:
    return VectorEnv(
        environment(env_id, **arguments), num_envs, num_threads, autoreset_mode, render_mode
    )


def make_parallel_env(
    env_id: str, max_cycles: int | None = None, render_mode: str | None = None, **arguments: Any
) -> ParallelGame:
    return ParallelGame(game(env_id, max_episode_steps=-1, **arguments), max_cycles, render_mode)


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
    return VectorEnv(game(env_id, **arguments), num_envs, num_threads, autoreset_mode, render_mode)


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
        from evergym.wrappers.sb3 import Monitor, SB3Env
    except ImportError:
        raise missing_extra("make_sb3_env", "sb3") from None
    venv = SB3Env(environment(env_id, **arguments), num_envs, num_threads, render_mode)
    if seed is not None:
        venv.seed(seed)
    return Monitor(venv)
