"""Runs that differ only in their seed, and their interquartile means (Agarwal et al. 2021)."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from evergym.runs.saved import Run

_TRIMMED_SHARE = 0.25  # at each end, which leaves the middle half
_BOOTSTRAP_RESAMPLES = 2000
_BOOTSTRAP_BATCHES = 20  # so that the resamples of whole curves need little memory
_POOLED_CURVE_POINTS = 100


def seed_groups(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Group the runs that differ only in their seed, each group under a name that tells it apart.

    A seed counts once in a group, so a second run with the same seed starts another group.
    """
    distinct_runs = {run.path.resolve(): run for run in runs}.values()
    groups: dict[tuple[str, int], list[Run]] = defaultdict(list)
    seed_counts: Counter[tuple[str, int]] = Counter()
    for run in distinct_runs:
        settings = _fingerprint_without_seed(run)
        seed_counts[settings, run.config.seed] += 1
        occurrence = seed_counts[settings, run.config.seed]
        groups[settings, occurrence].append(run)

    candidates = [_candidate_names(members) for members in groups.values()]
    name_counts = Counter(name for names in candidates for name in set(names))
    named_groups = {}
    for names, members in zip(candidates, groups.values(), strict=True):
        unique_names = [name for name in names if name_counts[name] == 1]
        named_groups[unique_names[0] if unique_names else names[-1]] = members
    return named_groups


def _candidate_names(runs: Sequence[Run]) -> list[str]:
    """Return the names that a group could have, the plainest first."""
    algorithm = runs[0].config.algorithm
    env = runs[0].config.env.removeprefix("evergym/")
    folder = Path(os.path.commonpath([run.path.absolute() for run in runs]))
    return [algorithm, f"{algorithm} on {env}", folder.name, str(runs[0].path)]


def _fingerprint_without_seed(run: Run) -> str:
    """Return a run's settings, less its seed and the constants that `hide` drew from that seed."""
    config = run.config
    origin = config.origin.replace(module=None)
    return config.replace(seed=0, task=config.task | origin.constants, origin=origin).fingerprint()


def interquartile_mean(samples: ArrayLike) -> np.ndarray:
    """Return the mean of the middle half along the first axis, as [mean, low, high].

    `low` and `high` are the ends of its 95% interval, by the percentile bootstrap.
    """
    from scipy.stats import trim_mean  # slow to import, and a report of one run has no use for it

    values = np.asarray(samples, float)
    rng = np.random.default_rng(0)
    resamples = rng.integers(len(values), size=(_BOOTSTRAP_RESAMPLES, len(values)))
    resampled_means = [
        trim_mean(values[batch], _TRIMMED_SHARE, axis=1)
        for batch in np.array_split(resamples, _BOOTSTRAP_BATCHES)
    ]
    low, high = np.percentile(np.concatenate(resampled_means), [2.5, 97.5], axis=0)
    return np.array([trim_mean(values, _TRIMMED_SHARE), low, high])


def pool_curves(curves: Sequence[np.ndarray]) -> np.ndarray:
    """Pool each seed's (steps, value) points into rows of (steps, interquartile mean, low, high).

    The result ends where the shortest curve does. A single curve is returned as it is.
    """
    if len(curves) == 1:
        return curves[0]
    last_step = min(curve[-1, 0] for curve in curves)
    first_step = min(max(curve[0, 0] for curve in curves), last_step)
    steps = np.unique(np.linspace(first_step, last_step, _POOLED_CURVE_POINTS))
    values = [np.interp(steps, curve[:, 0], curve[:, 1]) for curve in curves]
    return np.column_stack([steps, *interquartile_mean(values)])
