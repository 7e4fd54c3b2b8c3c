"""Scores a saved policy on fresh episodes."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np
from pydantic import Field

from evergym.core.environment import Environment
from evergym.core.errors import EvergymError
from evergym.core.seeding import draw_seeds
from evergym.core.settings import Seed, Settings
from evergym.core.task import Suite, Task
from evergym.evaluation.adaptation import (
    DEFAULT_REPEATS,
    StrategyChoice,
    choose_strategies,
    compare_strategies,
    greedy,
)
from evergym.evaluation.suites import find_suite
from evergym.policies.policy import Policy
from evergym.rollout.adaptation import drift_of
from evergym.rollout.jobs import Job, Scores, share_reaching
from evergym.rollout.rollout import Rollout
from evergym.runs.bundled import open_run
from evergym.runs.trainer import mean_return

_DEFAULT_EPISODES = 100


class EpisodeSeeds(Settings):
    """A user's number of episodes and seed, checked."""

    episodes: int = Field(ge=1, le=1_000_000)
    seed: Seed

    def seeds(self) -> list[int]:
        """Draw a seed for each episode."""
        return draw_seeds(np.random.default_rng(self.seed), self.episodes)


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
    """Score a run's policy on its own task, on another, or on a suite of tasks.

    Where the environment drifts, this compares the run's strategies instead. Each makes several
    passes through each held-out sequence.

    Args:
        run: A run folder, or an id, for the policy that comes with it.
        episodes: The number of episodes, 100 by default. In a suite whose tests have names, each
            test gets this many. Under a drift, it is the length of a pass.
        suite: The name of one of the family's suites, a POET run, or a file from `export_suite`.
        policy: The name of one of the run's policies.
        strategies: Under a drift, the names of some of the run's strategies, or a dict that adds
            your own.
        repeats: Under a drift, the number of passes through each sequence, 50 by default.
        tracking_rate: Under a drift, a learning rate for the "tracking" strategy in place of the
            run's.
        deterministic: Whether to take the likeliest actions. Otherwise, a policy or a strategy that
            sampled its actions in training does so here.
        seed: The seed of the episodes. The same seed gives the same episodes, on either engine.
        threads: The number of threads that step the environment.
        **changes: Changes to the environment: `env` (another id), `task`, single task fields,
            options such as `engine`, `wrap` and `max_episode_steps`.

    Returns:
        The setting of the test and its results, as JSON values.
    """
    saved_run = open_run(run)
    env = saved_run.environment(policy, held_out=True, **changes)
    setting = {
        "env": env.id,
        "policy": policy,
        "task": env.task.model_dump(mode="json", exclude_defaults=True),
        "options": dict(env.options),
    }

    asks_for_drift = any(value is not None for value in (strategies, repeats, tracking_rate))
    if drift_of(env) or asks_for_drift:
        if suite:
            raise EvergymError(
                "a suite fixes its tasks, so it cannot follow a drift; try --wrap none"
            )
        chosen = choose_strategies(saved_run.strategies(policy, env, tracking_rate), strategies)
        if deterministic:
            chosen = {name: greedy(strategy) for name, strategy in chosen.items()}
        if repeats is None:
            repeats = DEFAULT_REPEATS
        checked_seed = EpisodeSeeds(episodes=1, seed=seed).seed
        return setting | compare_strategies(env, chosen, repeats, episodes, checked_seed, threads)

    agent = saved_run.policy(policy)
    if deterministic:
        agent = agent.greedy()
    tests = None if suite is None else find_suite(suite, env.task)
    has_step_limit = changes.get("max_episode_steps") is not None
    if tests and (has_step_limit or (episodes is not None and not tests.names)):
        raise EvergymError("a suite sets its own episodes and their length")
    return setting | _score_policy(agent, env, tests, suite, episodes, seed, threads)


def _score_policy(
    policy: Policy,
    env: Environment,
    suite: Suite | None,
    suite_name: str | PathLike[str] | None,
    episodes: int | None,
    seed: int,
    threads: int | None,
) -> dict[str, Any]:
    """Play the environment's task or a suite's tasks, and summarise the episodes."""
    if suite and not suite.names:
        episodes = 1
    elif episodes is None:
        episodes = _DEFAULT_EPISODES
    jobs = _make_jobs(policy, suite.tasks if suite else [env.task], episodes, seed)
    rollout = Rollout(env, threads)
    scores = rollout.run(jobs, suite.max_steps if suite else None)

    results = {
        "episodes": len(jobs),
        **_statistics(scores.returns, scores.successes),
        "mean_length": float(scores.lengths.mean()),
    }
    if level_names := rollout.traits.level_names:
        results["mean_level"] = float(scores.levels.mean())
        results["level_error"] = _standard_error(scores.levels)
        results["best_level"] = int(scores.levels.max())
        results["share_reaching"] = share_reaching(scores.levels, level_names)
    if suite and suite.names:
        results["suite"] = str(suite_name)
        results |= _results_by_test(suite.names, scores)
    elif suite:
        successes = int(scores.successes.sum())
        results["suite"] = suite_name
        results["successes"] = successes
        results["needed"] = suite.needed
        results["passed"] = successes >= suite.needed
    results["returns"] = scores.returns.tolist()
    return results


def _make_jobs(policy: Policy, tasks: Sequence[Task], episodes: int, seed: int) -> list[Job]:
    """Make `episodes` jobs in a row for each task, every one with a seed of its own."""
    episodes = EpisodeSeeds(episodes=episodes, seed=seed).episodes
    seeds = EpisodeSeeds(episodes=episodes * len(tasks), seed=seed).seeds()
    episode_tasks = [task for task in tasks for _ in range(episodes)]
    return [Job(policy, task, seed) for task, seed in zip(episode_tasks, seeds, strict=True)]


def _results_by_test(names: Sequence[str], scores: Scores) -> dict[str, Any]:
    """Return the statistics of each named test, and the standard error of the mean of all."""
    returns = scores.returns.reshape(len(names), -1)
    successes = scores.successes.reshape(len(names), -1)
    tests = {name: _statistics(returns[row], successes[row]) for row, name in enumerate(names)}
    results: dict[str, Any] = {"tests": tests}
    errors = [statistics["standard_error"] for statistics in tests.values()]
    if None not in errors:
        # The tests are fixed and not drawn, so the differences between them are no error.
        results["standard_error"] = float(np.linalg.norm(errors) / len(errors))
    return results


def _standard_error(samples: np.ndarray) -> float | None:
    """Return the standard error of the samples' mean, or None for a single sample."""
    count = len(samples)
    return float(samples.std(ddof=1) / count**0.5) if count > 1 else None


def _statistics(returns: np.ndarray, successes: np.ndarray) -> dict[str, Any]:
    return {
        "mean": mean_return(returns),
        "standard_error": _standard_error(returns),
        "median": float(np.median(returns)),
        "success_rate": float(successes.mean()),
    }
