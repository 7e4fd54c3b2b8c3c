"""Compares strategies under a drift: each episode's mean return, and its confidence interval."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import stdtrit

from evergym.core.environment import Environment
from evergym.core.errors import EvergymError, unknown_name_error
from evergym.core.strategy import Strategy
from evergym.rollout.adaptation import (
    AdaptationResults,
    drift_of,
    follow,
    pass_length,
    require_drift,
)
from evergym.runs.trainer import mean_return

StrategyChoice = str | Sequence[str] | Mapping[str, Strategy] | None
"""The names of some of a run's strategies, or further strategies by name. None is all the run's."""

DEFAULT_REPEATS = 50
_NUM_STAGES = 10  # a single round says little, so success rates are given for each tenth of a pass


def choose_strategies(
    available: Mapping[str, Strategy], chosen: StrategyChoice
) -> dict[str, Strategy]:
    """Return the available strategies that `chosen` names or, if it is a dict, all of both."""
    if chosen is None:
        return dict(available)
    if isinstance(chosen, Mapping):
        return {**available, **chosen}
    names = [chosen] if isinstance(chosen, str) else chosen
    for name in names:
        if name not in available:
            raise unknown_name_error("strategy", name, available)
    return {name: available[name] for name in names}


def greedy(strategy: Strategy) -> Strategy:
    """Copy a strategy, and have the copy take its likeliest actions."""
    strategy = copy.copy(strategy)
    strategy.deterministic = True
    return strategy


def half_width(samples: np.ndarray) -> np.ndarray | None:
    """Return half the width of the mean's 95% Student's t interval, or None with one repeat.

    The mean is over the first two axes, [stratum, repeat]. The strata are fixed and not drawn, so
    only the variance within each one counts.
    """
    strata, repeats = samples.shape[:2]
    if repeats == 1:
        return None
    variance_of_mean = samples.var(axis=1, ddof=1).mean(axis=0) / (strata * repeats)
    degrees_of_freedom = strata * (repeats - 1)
    return np.asarray(stdtrit(degrees_of_freedom, 0.975) * np.sqrt(variance_of_mean))


def mean_and_interval(samples: np.ndarray) -> dict[str, Any]:
    """Return the "mean" over [stratum, repeat], and its `half_width` as "interval", for JSON."""
    width = half_width(samples)
    return {
        "mean": samples.mean(axis=(0, 1)).tolist(),
        "interval": None if width is None else width.tolist(),
    }


def compare_strategies(
    env: Environment,
    strategies: Mapping[str, Strategy],
    repeats: int = DEFAULT_REPEATS,
    episodes: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> dict[str, Any]:
    """Take every strategy through the same tasks and starts of a drift, and summarise each.

    Args:
        env: An environment that drifts.
        strategies: The strategies, by name.
        repeats: The number of passes through each of the drift's sequences.
        episodes: The length of a pass. By default it is the drift's.
        seed: The seed of the tasks and starts.
        threads: The number of threads that step the environment.
    """
    drift = require_drift(drift_of(env), "the adaptation protocol")
    num_rounds, remainder = divmod(pass_length(drift, episodes), drift.round)
    if remainder:
        raise EvergymError(f"{episodes} episodes are not whole rounds of {drift.round}")

    comparison: dict[str, Any] = {
        "sequences": drift.sequences,
        "repeats": repeats,
        "round": drift.round,
    }
    if drift.round > 1:
        stages = _split_into_stages(num_rounds)
        comparison["stages"] = [f"{rounds[0] + 1}–{rounds[-1] + 1}" for rounds in stages]
    comparison["strategies"] = {}
    for name, strategy in strategies.items():
        results = follow(env, strategy, repeats, episodes, seed, threads)
        comparison["strategies"][name] = _summarise_passes(results, drift.round)
    return comparison


def _summarise_passes(results: AdaptationResults, episodes_per_round: int) -> dict[str, Any]:
    """Summarise the returns and, where a round has several episodes, the success rates."""
    returns = _mean_of_each_round(results.returns, episodes_per_round)
    mean_return(returns)  # it refuses returns that are not finite
    summary = {**mean_and_interval(returns), "returns": returns.tolist()}
    if episodes_per_round == 1:
        return summary

    successes = _mean_of_each_round(results.successes, episodes_per_round)
    num_rounds = successes.shape[-1]
    stage_rates = [successes[..., rounds].mean(-1) for rounds in _split_into_stages(num_rounds)]
    last_quarter_rates = successes[..., 3 * num_rounds // 4 :].mean(-1)
    summary["successes"] = successes.tolist()
    summary["success_rate"] = mean_and_interval(np.stack(stage_rates, -1))
    summary["last_quarter"] = mean_and_interval(last_quarter_rates)
    return summary


def _mean_of_each_round(values: np.ndarray, episodes_per_round: int) -> np.ndarray:
    """Turn values by [sequence, repeat, episode] into means by [sequence, repeat, round]."""
    sequences, repeats, _ = values.shape
    return np.asarray(values.reshape(sequences, repeats, -1, episodes_per_round).mean(-1))


def _split_into_stages(num_rounds: int) -> list[np.ndarray]:
    return np.array_split(np.arange(num_rounds), min(num_rounds, _NUM_STAGES))
