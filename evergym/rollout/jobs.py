"""What goes into a rollout and what comes out, and jobs as the arrays that compiled code reads."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space

from evergym.core.errors import EvergymError
from evergym.core.task import Task
from evergym.policies.network import Network
from evergym.policies.policy import Policy
from evergym.rollout.episode_loop import JobRecord

NOISE_OFFSETS = 2**20


@functools.lru_cache(4)
def noise_table(num_weights: int) -> np.ndarray:
    """Standard normal numbers, the same everywhere. A perturbation is named by its offset."""
    return np.random.default_rng(0).standard_normal(NOISE_OFFSETS + num_weights, np.float32)


class Job(NamedTuple):
    """One episode.

    The policy's weights are moved by `sigma` times the noise at offset `noise`. Each action is
    replaced by a uniformly random one with probability `explore`.
    """

    policy: Policy
    task: Task
    seed: int
    noise: int = 0
    sigma: float = 0.0
    explore: float = 0.0


class Scores(NamedTuple):
    """One entry for each job."""

    returns: np.ndarray
    lengths: np.ndarray
    successes: np.ndarray
    observation_sums: np.ndarray
    """For a normalised network: the sum of the job's observations, and of their squares."""

    levels: np.ndarray
    stalled: np.ndarray


class Stall(NamedTuple):
    """Cuts an episode short once its return has not risen by `gain` in `steps`."""

    steps: int = 0
    gain: float = 0


def share_reaching(levels: np.ndarray, names: Sequence[str]) -> dict[str, float]:
    """For each named level, from 1: the share of episodes that ended there or higher."""
    return {name: float((levels >= n).mean()) for n, name in enumerate(names, 1)}


class Episode(NamedTuple):
    """A recording, with a row for each step. Observations are flat, and have the last one too."""

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    hidden: np.ndarray
    """A recurrent policy's hidden units, once it has seen the step's observation."""

    score: float
    terminated: bool
    success: bool


class JobBatch(NamedTuple):
    """Jobs as arrays. Tickets name rows of `parameters`, and entries of `tasks`."""

    network: Network
    parameters: np.ndarray
    tasks: Sequence[Task]
    tickets: np.ndarray


def seed_array(seeds: Iterable[int]) -> np.ndarray:
    return np.array([int(seed) % 2**64 for seed in seeds], np.uint64)


def numbered(items: Sequence[Any]) -> tuple[list[Any], list[int]]:
    """The distinct objects, and each item's place among them."""
    distinct = {id(item): item for item in items}
    places = {key: place for place, key in enumerate(distinct)}
    return list(distinct.values()), [places[id(item)] for item in items]


def batch_of(
    jobs: Sequence[Job], observation_space: Space[Any], action_space: Space[Any]
) -> JobBatch:
    tickets = np.zeros(len(jobs), JobRecord.dtype)
    own_policies, own_tasks, seeds, *numbers = zip(*jobs, strict=True)
    policies, tickets["policy"] = numbered(own_policies)
    tasks, tickets["task"] = numbered(own_tasks)
    tickets["seed"] = seed_array(seeds)
    tickets["noise"], tickets["sigma"], tickets["explore"] = numbers
    # Compiled code checks no index, so check here everything that it indexes by.
    if not 0 <= tickets["noise"].min() <= tickets["noise"].max() < NOISE_OFFSETS:
        raise EvergymError(f"a job's noise offset must be from 0 to {NOISE_OFFSETS - 1}")
    networks, _ = numbered([policy.network for policy in policies])
    for network in networks:
        network.check_fits(observation_space, action_space)
    if len({network.shape for network in networks}) > 1:
        raise EvergymError("the policies of one rollout must have networks of the same shape")
    parameters = np.stack([policy.parameters for policy in policies])
    return JobBatch(networks[0], parameters, tasks, tickets)
