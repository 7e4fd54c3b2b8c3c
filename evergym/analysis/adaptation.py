"""Compares strategies under a drift: each episode's mean return, and its interval."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import stdtrit

from evergym.core.environment import Environment
from evergym.core.errors import unknown
from evergym.core.passes import drift_of, follow, needed_drift
from evergym.core.strategy import Strategy

Chosen = str | Sequence[str] | Mapping[str, Strategy] | None
"""The names of some of a run's strategies, or further strategies by name."""

REPEATS = 50


def choose(own: Mapping[str, Strategy], chosen: Chosen) -> dict[str, Strategy]:
    if chosen is None or isinstance(chosen, Mapping):
        return {**own, **(chosen or {})}
    names = [chosen] if isinstance(chosen, str) else chosen
    for name in names:
        if name not in own:
            raise unknown("strategy", name, own)
    return {name: own[name] for name in names}


def half_width(samples: np.ndarray) -> np.ndarray | None:
    """Of the 95% interval of the mean over [stratum, repeat]. The strata are fixed, not drawn."""
    strata, repeats = samples.shape[:2]
    if repeats == 1:
        return None
    variance = samples.var(axis=1, ddof=1).mean(axis=0) / (strata * repeats)
    return np.asarray(stdtrit(strata * (repeats - 1), 0.975) * np.sqrt(variance))


def curve(returns: np.ndarray) -> dict[str, Any]:
    width = half_width(returns)
    return {
        "mean": returns.mean(axis=(0, 1)).tolist(),
        "interval": None if width is None else width.tolist(),
        "returns": returns.tolist(),
    }


def compare(
    env: Environment,
    strategies: Mapping[str, Strategy],
    repeats: int = REPEATS,
    episodes: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> dict[str, Any]:
    """Every strategy meets the same tasks and starts."""
    return {
        "sequences": needed_drift(drift_of(env), "the adaptation protocol").sequences,
        "repeats": repeats,
        "strategies": {
            name: curve(follow(env, strategy, repeats, episodes, seed, threads))
            for name, strategy in strategies.items()
        },
    }
