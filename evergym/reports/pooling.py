"""Runs that differ only in their seed, and their interquartile means (Agarwal et al. 2021)."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from evergym.runs.saved import Run

_RESAMPLES, _POINTS = 2000, 100


def _names(runs: Sequence[Run]) -> list[str]:
    algorithm, env = runs[0].config.algorithm, runs[0].config.env.removeprefix("evergym/")
    folder = Path(os.path.commonpath([run.path.absolute() for run in runs]))
    return [algorithm, f"{algorithm} on {env}", folder.name, str(runs[0].path)]


def _without_seed(run: Run) -> str:
    """A run's settings, less its seed and the constants that `hide` drew from that seed."""
    config = run.config
    origin = config.origin.replace(module=None)
    return config.replace(seed=0, task=config.task | origin.constants, origin=origin).fingerprint()


def seed_groups(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Each has the plainest name that tells it apart. A seed counts once in a group."""
    found: dict[tuple[str, int], list[Run]] = {}
    repeats: Counter[tuple[str, int]] = Counter()
    for run in {run.path.resolve(): run for run in runs}.values():
        settings = _without_seed(run)
        repeats[settings, run.config.seed] += 1
        found.setdefault((settings, repeats[settings, run.config.seed]), []).append(run)
    choices = list(map(_names, found.values()))
    names = [name for own in choices for name in set(own)]
    return {
        next((name for name in options if names.count(name) == 1), options[-1]): own
        for options, own in zip(choices, found.values(), strict=True)
    }


def interquartile(samples: Any) -> np.ndarray:
    """Over the first axis: the mean of the middle half, and the ends of its 95% interval.

    The interval is the percentile bootstrap's.
    """
    from scipy.stats import trim_mean

    samples = np.asarray(samples, float)
    draws = np.random.default_rng(0).integers(len(samples), size=(_RESAMPLES, len(samples)))
    means = [trim_mean(samples[part], 0.25, axis=1) for part in np.array_split(draws, 20)]
    return np.array(
        [trim_mean(samples, 0.25), *np.percentile(np.concatenate(means), [2.5, 97.5], 0)]
    )


def pooled(curves: Sequence[np.ndarray]) -> np.ndarray:
    """From each seed's (steps, value) points: rows of steps and `interquartile`.

    They end where the shortest curve does.
    """
    if len(curves) == 1:
        return curves[0]
    last = min(own[-1, 0] for own in curves)
    first = min(max(own[0, 0] for own in curves), last)
    steps = np.unique(np.linspace(first, last, _POINTS))
    return np.column_stack([steps, *interquartile([np.interp(steps, *own.T) for own in curves])])
