"""Scores a saved policy on fresh episodes."""

from os import PathLike
from typing import Any

import numpy as np
from pydantic import Field

from evergym.core.errors import EvergymError
from evergym.core.seeding import draw_seeds
from evergym.core.settings import Seed, Settings
from evergym.evaluation.adaptation import (
    REPEATS,
    StrategyChoice,
    choose_strategies,
    compare_strategies,
    greedy,
)
from evergym.evaluation.suites import find_suite
from evergym.rollout.adaptation import drift_of
from evergym.rollout.jobs import Job, share_reaching
from evergym.rollout.rollout import Rollout
from evergym.runs.bundled import open_run
from evergym.runs.trainer import mean_return


class EpisodeSeeds(Settings):
    episodes: int = Field(ge=1, le=1_000_000)
    seed: Seed

    def seeds(self) -> list[int]:
        return draw_seeds(np.random.default_rng(self.seed), self.episodes)


def _statistics(returns: np.ndarray, successes: np.ndarray) -> dict[str, Any]:
    count = len(returns)
    return {
        "mean": mean_return(returns),
        "standard_error": float(returns.std(ddof=1) / count**0.5) if count > 1 else None,
        "median": float(np.median(returns)),
        "success_rate": float(successes.mean()),
    }


def evaluate(
    run: str | PathLike[str],
    episodes: int | None = None,
    *,
    suite: str | PathLike[str] | None = None,
    policy: str = "default",
    strategies: StrategyChoice = None,
    repeats: int | None = None,
    tracking_rate: float | None = None,
    deterministic: bool = False,
    seed: int = 0,
    threads: int | None = None,
    **changes: Any,
) -> dict[str, Any]:
    """Score a run's policy on its own task, or on another, over `episodes` (100) or a `suite`.

    An id in place of a run scores the policy that comes with it.

    A suite is one of the family's, a POET run, or a file from `export_suite`. Where its tests have
    names, each gets `episodes`.

    `changes` may be `env` (another id), `task`, single task fields, options such as `engine`,
    `wrap` and `max_episode_steps`. The same seed gives the same episodes, on either engine.

    Where the environment drifts, each of the run's strategies makes `repeats` (50) passes, of
    `episodes` each, through each held-out sequence. `strategies` names some of them, or is a dict
    that adds your own.

    A policy or a strategy that sampled its actions in training does so here, unless
    `deterministic` asks for the likeliest ones.
    """
    saved = open_run(run)
    env = saved.environment(policy, held_out=True, **changes)
    about = {
        "env": env.id,
        "policy": policy,
        "task": env.task.model_dump(mode="json", exclude_defaults=True),
        "options": dict(env.options),
    }
    if drift_of(env) or (strategies, repeats, tracking_rate) != (None, None, None):
        if suite:
            raise EvergymError(
                "a suite fixes its tasks, so it cannot follow a drift; try --wrap none"
            )
        chosen = choose_strategies(saved.strategies(policy, env, tracking_rate), strategies)
        seed, repeats = (
            EpisodeSeeds(episodes=1, seed=seed).seed,
            REPEATS if repeats is None else repeats,
        )
        if deterministic:
            chosen = {name: greedy(strategy) for name, strategy in chosen.items()}
        return about | compare_strategies(env, chosen, repeats, episodes, seed, threads)
    agent = saved.policy(policy).greedy() if deterministic else saved.policy(policy)
    test, each = None if suite is None else find_suite(suite, env.task), 1
    has_limit = changes.get("max_episode_steps") is not None
    if test and (has_limit or (episodes is not None and not test.names)):
        raise EvergymError("a suite sets its own episodes and their length")
    if not test or test.names:
        each = EpisodeSeeds(episodes=100 if episodes is None else episodes, seed=seed).episodes
    distinct = test.tasks if test else [env.task]
    seeds = EpisodeSeeds(episodes=(count := each * len(distinct)), seed=seed).seeds()
    tasks = [task for task in distinct for _ in range(each)]
    jobs = [Job(agent, task, seed) for task, seed in zip(tasks, seeds, strict=True)]
    rollout = Rollout(env, threads)
    scores = rollout.run(jobs, test.max_steps if test else None)
    returns, successes = scores.returns, int(scores.successes.sum())
    verdict: dict[str, Any] = {}
    if names := rollout.traits.level_names:
        verdict = {
            "mean_level": float(scores.levels.mean()),
            "level_error": float(scores.levels.std(ddof=1) / count**0.5) if count > 1 else None,
            "best_level": int(scores.levels.max()),
            "share_reaching": share_reaching(scores.levels, names),
        }
    if test and test.names:
        rows = zip(
            test.names, returns.reshape(-1, each), scores.successes.reshape(-1, each), strict=True
        )
        verdict |= {"suite": str(suite), "tests": {name: _statistics(*own) for name, *own in rows}}
    elif test:
        passed = successes >= test.needed
        verdict |= {"suite": suite, "successes": successes, "needed": test.needed, "passed": passed}
    found = _statistics(returns, scores.successes)
    if errors := [own["standard_error"] for own in verdict.get("tests", {}).values() if each > 1]:
        found["standard_error"] = float(np.linalg.norm(errors) / len(errors))  # the tests are fixed
    return {
        **about,
        "episodes": count,
        **found,
        "mean_length": float(scores.lengths.mean()),
        **verdict,
        "returns": returns.tolist(),
    }
