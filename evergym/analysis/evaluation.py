"""Scores a saved policy on fresh episodes."""

import copy
from os import PathLike
from typing import Any

import numpy as np
from pydantic import Field

from evergym.analysis.adaptation import REPEATS, Chosen, choose, compare
from evergym.core.algorithm import draw_seeds
from evergym.core.errors import EvergymError
from evergym.core.jobs import Job, share_reaching
from evergym.core.passes import drift_of
from evergym.core.rollout import Rollout
from evergym.core.settings import Seed, Settings
from evergym.runs.saved import Run


class Episodes(Settings):
    episodes: int = Field(ge=1, le=1_000_000)
    seed: Seed

    def seeds(self) -> list[int]:
        return draw_seeds(np.random.default_rng(self.seed), self.episodes)


def evaluate(
    run: str | PathLike[str],
    episodes: int | None = None,
    *,
    suite: str | None = None,
    policy: str = "default",
    strategies: Chosen = None,
    repeats: int | None = None,
    tracking_rate: float | None = None,
    deterministic: bool = False,
    seed: int = 0,
    threads: int | None = None,
    **changes: Any,
) -> dict[str, Any]:
    """Score a run's policy on its own task, or on another, over `episodes` (100) or a `suite`.

    `changes` may be `env` (another id), `task`, single task fields, options such as `engine`,
    `wrap` and `max_episode_steps`. The same seed gives the same episodes, on either engine.

    Where the environment drifts, each of the run's strategies makes `repeats` (50) passes, of
    `episodes` each, through each held-out sequence. `strategies` names some of them, or is a dict
    that adds your own. They sample actions as in training, unless `deterministic`.
    """
    saved = Run(run)
    env = saved.environment(policy, held_out=True, **changes)
    about = {
        "env": env.id,
        "policy": policy,
        "task": env.task.model_dump(mode="json", exclude_defaults=True),
        "options": dict(env.options),
    }
    if drift_of(env) or deterministic or (strategies, repeats, tracking_rate) != (None, None, None):
        if suite:
            raise EvergymError(
                "a suite fixes its tasks, so it cannot follow a drift; try --wrap none"
            )
        chosen = choose(saved.strategies(policy, env, tracking_rate), strategies)
        seed, repeats = (
            Episodes(episodes=1, seed=seed).seed,
            REPEATS if repeats is None else repeats,
        )
        if deterministic:
            chosen = {name: copy.copy(own) for name, own in chosen.items()}
            for own in chosen.values():
                own.deterministic = True
        return about | compare(env, chosen, repeats, episodes, seed, threads)
    agent = saved.policy(policy)
    test = None if suite is None else env.task.suite(suite)
    if test and (episodes is not None or "max_episode_steps" in changes):
        raise EvergymError("a suite sets its own episodes and their length")
    count = len(test.tasks) if test else 100 if episodes is None else episodes
    seeds = Episodes(episodes=count, seed=seed).seeds()
    tasks = test.tasks if test else [env.task] * len(seeds)
    jobs = [Job(agent, task, seed) for task, seed in zip(tasks, seeds, strict=True)]
    rollout = Rollout(env, threads)
    scores = rollout.run(jobs, test.max_steps if test else None)
    returns, successes = scores.returns, int(scores.successes.sum())
    verdict: dict[str, Any] = {}
    if names := rollout.level_names:
        verdict = {
            "mean_level": float(scores.levels.mean()),
            "level_error": float(scores.levels.std(ddof=1) / count**0.5) if count > 1 else None,
            "best_level": int(scores.levels.max()),
            "share_reaching": share_reaching(scores.levels, names),
        }
    if test:
        passed = successes >= test.needed
        verdict |= {"suite": suite, "successes": successes, "needed": test.needed, "passed": passed}
    return {
        **about,
        "episodes": count,
        "mean": float(returns.mean()),
        "standard_error": float(returns.std(ddof=1) / count**0.5) if count > 1 else None,
        "median": float(np.median(returns)),
        "success_rate": float(scores.successes.mean()),
        "mean_length": float(scores.lengths.mean()),
        **verdict,
        "returns": returns.tolist(),
    }
