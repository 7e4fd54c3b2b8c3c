"""Compares strategies under a drift: each episode's mean return, and its interval."""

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
"""The names of some of a run's strategies, or further strategies by name."""

REPEATS = 50
_STAGES = 10  # a single round says little, so success rates are given for each tenth of a pass


def choose_strategies(own: Mapping[str, Strategy], chosen: StrategyChoice) -> dict[str, Strategy]:
    if chosen is None or isinstance(chosen, Mapping):
        return {**own, **(chosen or {})}
    names = [chosen] if isinstance(chosen, str) else chosen
    for name in names:
        if name not in own:
            raise unknown_name_error("strategy", name, own)
    return {name: own[name] for name in names}


def greedy(strategy: Strategy) -> Strategy:
    """Copy a strategy, and have the copy take its likeliest actions."""
    strategy = copy.copy(strategy)
    strategy.deterministic = True
    return strategy


def half_width(samples: np.ndarray) -> np.ndarray | None:
    """Of the 95% interval of the mean over [stratum, repeat]. The strata are fixed, not drawn."""
    strata, repeats = samples.shape[:2]
    if repeats == 1:
        return None
    variance = samples.var(axis=1, ddof=1).mean(axis=0) / (strata * repeats)
    return np.asarray(stdtrit(strata * (repeats - 1), 0.975) * np.sqrt(variance))


def estimate(samples: np.ndarray) -> dict[str, Any]:
    width = half_width(samples)
    return {
        "mean": samples.mean(axis=(0, 1)).tolist(),
        "interval": None if width is None else width.tolist(),
    }


def stages(rounds: int) -> list[np.ndarray]:
    return np.array_split(np.arange(rounds), min(rounds, _STAGES))


def _results(followed: AdaptationResults, size: int) -> dict[str, Any]:
    returns, successes = (own.reshape(*own.shape[:2], -1, size).mean(-1) for own in followed)
    mean_return(returns)  # it refuses returns that are not finite
    found = {**estimate(returns), "returns": returns.tolist()}
    if size > 1:
        rounds = successes.shape[-1]
        staged = np.stack([successes[..., own].mean(-1) for own in stages(rounds)], -1)
        last = successes[..., 3 * rounds // 4 :].mean(-1)
        found |= {"successes": successes.tolist(), "success_rate": estimate(staged)}
        found["last_quarter"] = estimate(last)
    return found


def compare_strategies(
    env: Environment,
    strategies: Mapping[str, Strategy],
    repeats: int = REPEATS,
    episodes: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> dict[str, Any]:
    """Every strategy meets the same tasks and starts. A round's result is its episodes' mean."""
    drift = require_drift(drift_of(env), "the adaptation protocol")
    rounds, rest = divmod(pass_length(drift, episodes), drift.round)
    if rest:
        raise EvergymError(f"{episodes} episodes are not whole rounds of {drift.round}")
    found: dict[str, Any] = {"sequences": drift.sequences, "repeats": repeats, "round": drift.round}
    if drift.round > 1:
        found["stages"] = [f"{own[0] + 1}–{own[-1] + 1}" for own in stages(rounds)]
    found["strategies"] = {
        name: _results(follow(env, strategy, repeats, episodes, seed, threads), drift.round)
        for name, strategy in strategies.items()
    }
    return found
