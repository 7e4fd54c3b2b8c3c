"""Scores a saved policy on fresh episodes."""

from os import PathLike
from typing import Any

import numpy as np
from pydantic import Field

from evergym.core.algorithm import draw_seeds
from evergym.core.rollout import Job, Rollout
from evergym.core.settings import Seed, Settings
from evergym.runs.saved import Run


class Episodes(Settings):
    episodes: int = Field(ge=1, le=1_000_000)
    seed: Seed

    def seeds(self) -> list[int]:
        return draw_seeds(np.random.default_rng(self.seed), self.episodes)


def evaluate(
    run: str | PathLike[str],
    episodes: int = 100,
    *,
    policy: str = "default",
    seed: int = 0,
    threads: int | None = None,
    **changes: Any,
) -> dict[str, Any]:
    """Score a run's policy on its own task, or on another.

    `changes` may be `env` (another id), `task`, single task fields, options such as `engine`, and
    `max_episode_steps`. The same seed gives the same episodes, on either engine.
    """
    saved, seeds = Run(run), Episodes(episodes=episodes, seed=seed).seeds()
    env, agent = saved.environment(policy, **changes), saved.policy(policy)
    scores = Rollout(env, threads).run([Job(agent, env.task, seed) for seed in seeds])
    count, returns = len(seeds), scores.returns
    return {
        "env": env.id,
        "policy": policy,
        "task": env.task.model_dump(mode="json", exclude_defaults=True),
        "options": dict(env.options),
        "episodes": count,
        "mean": float(returns.mean()),
        "standard_error": float(returns.std(ddof=1) / count**0.5) if count > 1 else None,
        "median": float(np.median(returns)),
        "success_rate": float(scores.successes.mean()),
        "mean_length": float(scores.lengths.mean()),
        "returns": returns.tolist(),
    }
