"""What goes into a rollout and what comes out of it."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium import Space

from evergym.core.errors import EvergymError
from evergym.core.task import Task
from evergym.policies.network import Network
from evergym.policies.policy import Policy, check_weights
from evergym.rollout.episode_loop import JobRecord

NOISE_OFFSETS = 2**20


@functools.lru_cache(4)
def noise_table(num_weights: int) -> np.ndarray:
    """Give the shared table of standard normal numbers (Salimans et al. 2017).

    It is the same in every process, so a perturbation of a policy is named by its offset alone.
    """
    return np.random.default_rng(0).standard_normal(NOISE_OFFSETS + num_weights, np.float32)


class Job(NamedTuple):
    """One episode for a `Rollout` to play.

    Args:
        policy: The policy that acts.
        task: The task that it acts in.
        seed: The seed of the episode, and of any actions that the policy samples.
        noise: An offset into the shared noise table, from 0 to 2²⁰ - 1.
        sigma: The policy's weights are moved by this many times the noise at that offset.
        explore: The probability that an action is replaced by a uniformly random one.
    """

    policy: Policy
    task: Task
    seed: int
    noise: int = 0
    sigma: float = 0.0
    explore: float = 0.0


class Stall(NamedTuple):
    """A rule that ends an episode once its return has not risen by `gain` in `steps`.

    With no steps, no episode stalls.
    """

    steps: int = 0
    gain: float = 0


class Scores(NamedTuple):
    """The results of a rollout. Each array has one entry for each job."""

    returns: np.ndarray
    lengths: np.ndarray
    successes: np.ndarray
    observation_sums: np.ndarray
    """For a normalised network: the sum of the job's observations, and that of their squares."""

    levels: np.ndarray
    """The level that the episode ended at, in an environment that has levels."""

    stalled: np.ndarray
    """Whether a `Stall` ended the episode."""


def share_reaching(levels: np.ndarray, names: Sequence[str]) -> dict[str, float]:
    """Give, for each named level from 1, the share of episodes that ended there or higher."""
    return {name: float((levels >= level).mean()) for level, name in enumerate(names, 1)}


class Episode(NamedTuple):
    """The recording of one episode. Each array has a row for each step."""

    observations: np.ndarray
    """They are flat, and have one more row for the observation that the episode ended with."""

    actions: np.ndarray
    rewards: np.ndarray
    hidden: np.ndarray
    """A recurrent policy's hidden units, once it has seen the step's observation."""

    score: float
    """The episode's return."""

    terminated: bool
    success: bool


class JobBatch(NamedTuple):
    """Jobs as the arrays that the compiled loop reads, with each policy and task held once."""

    network: Network
    parameters: np.ndarray
    """A row for each distinct policy."""

    tasks: Sequence[Task]
    """The distinct tasks."""

    records: np.ndarray
    """A `JobRecord` for each job, with indices into `parameters` and `tasks`."""

    @classmethod
    def from_jobs(
        cls, jobs: Sequence[Job], observation_space: Space[Any], action_space: Space[Any]
    ) -> Self:
        """Make the batch for one job or more, whose policies must fit these spaces."""
        job_policies, job_tasks, seeds, offsets, sigmas, explores = zip(*jobs, strict=True)
        records = np.zeros(len(jobs), JobRecord.dtype)
        policies, records["policy"] = _deduplicate(job_policies)
        tasks, records["task"] = _deduplicate(job_tasks)
        records["seed"] = _seed_array(seeds)
        records["noise"] = offsets
        records["sigma"] = sigmas
        records["explore"] = explores
        # Compiled code checks no index, so everything that it indexes by is checked here.
        if not 0 <= records["noise"].min() <= records["noise"].max() < NOISE_OFFSETS:
            raise EvergymError(f"a job's noise offset must be from 0 to {NOISE_OFFSETS - 1}")
        networks, _ = _deduplicate([policy.network for policy in policies])
        for network in networks:
            network.check_fits(observation_space, action_space)
        if len({network.shape for network in networks}) > 1:
            raise EvergymError("the policies of one rollout must have networks of the same shape")
        parameters = np.stack([policy.parameters for policy in policies])
        return cls(networks[0], parameters, tasks, records)

    @classmethod
    def from_population(
        cls, like: Policy, weights: np.ndarray, tasks: Sequence[Task], seeds: Sequence[int]
    ) -> Self:
        """Make the batch in which each row of `weights`, in turn, plays every task."""
        num_weights = like.network.num_weights
        if weights.shape[1:] != (num_weights,) or len(tasks) != len(seeds):
            raise EvergymError(f"give rows of {num_weights} weights, and a seed for each task")
        check_weights(weights)
        parameters = np.empty((len(weights), len(like.parameters)), np.float32)
        parameters[:, :num_weights] = weights
        parameters[:, num_weights:] = like.parameters[num_weights:]  # the normaliser
        records = np.zeros((len(weights), len(tasks)), JobRecord.dtype)
        records["policy"] = np.arange(len(weights))[:, None]
        records["seed"] = _seed_array(seeds)
        distinct_tasks, records["task"] = _deduplicate(tasks)
        return cls(like.network, parameters, distinct_tasks, records.ravel())


def _seed_array(seeds: Iterable[int]) -> np.ndarray:
    return np.array([int(seed) % 2**64 for seed in seeds], np.uint64)


def _deduplicate[T](items: Sequence[T]) -> tuple[list[T], list[int]]:
    """Give the distinct objects, by identity, and each item's index among them."""
    distinct = {id(item): item for item in items}
    indices = {identity: index for index, identity in enumerate(distinct)}
    return list(distinct.values()), [indices[id(item)] for item in items]
