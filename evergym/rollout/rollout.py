"""Scores lists of jobs, on this machine's threads or on a cluster."""

import uuid
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from evergym.compiled.simulator import CompiledSimulator
from evergym.compiled.structs import Packed
from evergym.core.environment import Environment
from evergym.core.errors import EvergymError
from evergym.core.limits import thread_count
from evergym.core.simulator import RESET
from evergym.core.task import Task
from evergym.core.traits import Traits
from evergym.policies.policy import Policy
from evergym.rollout.drivers import FUSED_LANES, compile_loop, run_from_python, run_fused
from evergym.rollout.episode_loop import EpisodeResult, JobQueue
from evergym.rollout.jobs import Episode, Job, JobBatch, Scores, Stall, noise_table
from evergym.rollout.workers import Workers, current_workers

_MAX_RECORDED = 2**28  # numbers in one call of `record`
_NO_STALL = Stall()


class _Options(NamedTuple):
    """How a batch of jobs is to be played."""

    max_steps: int | None
    sums_observations: bool
    stall: Stall


class _Results(NamedTuple):
    """What the compiled loop writes, with a row for each job."""

    episodes: np.ndarray
    observation_sums: np.ndarray

    def scores(self, shape: tuple[int, ...]) -> Scores:
        """Give the results as `Scores`, with the jobs arranged in this shape."""
        episodes = self.episodes.reshape(shape)
        sums = self.observation_sums
        return Scores(
            returns=episodes["episode_return"].copy(),
            lengths=episodes["length"].copy(),
            successes=episodes["success"] > 0,
            observation_sums=sums.reshape(*shape, *sums.shape[1:]),
            levels=episodes["level"].copy(),
            stalled=episodes["stalled"] > 0,
        )


class Rollout:
    """Plays whole episodes of fixed policies, many at a time.

    Results do not depend on the number of threads, or on whether a cluster does the work. Where
    the environment drifts, a job's seed picks its episode of the drift too.

    Args:
        env: The environment, as `evergym.environment` gives it.
        threads: How many threads play episodes. By default, there is one for each core.

    Attributes:
        steps: The number of environment steps taken so far.
        traits: What the environment says about itself, such as its observations' names.
    """

    def __init__(self, env: Environment, threads: int | None = None) -> None:
        self.env = env
        self.threads = thread_count(threads)
        self.steps = 0
        with closing(env.simulator()) as probe:
            self._is_compiled = probe.step_address is not None
            # Compile the simulator and the loop now, so that no run's time includes it.
            probe.advance(np.array([RESET], np.uint8), None)
            compile_loop()
        self.observation_space = probe.observation_space
        self.action_space = probe.action_space
        self.traits: Traits = probe
        self._probe = probe  # it is closed, but can still check a task
        self._id = uuid.uuid4().bytes
        self._simulators_by_limit: dict[int | None, list[CompiledSimulator]] = {}

    def check_task(self, task: Task) -> None:
        """Raise an `EvergymError` if the simulator cannot run this task."""
        self._probe.check_task(task)

    def run(
        self, jobs: Sequence[Job], max_steps: int | None = None, stall: Stall = _NO_STALL
    ) -> Scores:
        """Play one episode for each job.

        Args:
            jobs: The episodes to play. Their policies must have networks of the same shape.
            max_steps: A step limit that replaces the environment's.
            stall: A rule that ends episodes whose return has stopped rising.
        """
        if not jobs:
            return _Results(np.zeros(0, EpisodeResult.dtype), np.zeros((0, 2, 0))).scores((0,))
        batch = JobBatch.from_jobs(jobs, self.observation_space, self.action_space)
        options = _Options(max_steps, batch.network.normalised, stall)
        return self._play(batch, options).scores((len(jobs),))

    def run_population(
        self,
        like: Policy,
        weights: np.ndarray,
        tasks: Sequence[Task],
        seeds: Sequence[int],
        max_steps: int | None = None,
        sums: bool = False,
    ) -> Scores:
        """Play each member of a population on each task. This is quicker than a job for each.

        Args:
            like: A policy with the network and the normaliser that all members share.
            weights: A row of weights for each member.
            tasks: The tasks that each member plays.
            seeds: A seed for each task.
            max_steps: A step limit that replaces the environment's.
            sums: Whether to fill in the scores' `observation_sums`.

        Returns:
            Scores with a row for each member, and a column for each task.
        """
        batch = JobBatch.from_population(like, weights, tasks, seeds)
        like.network.check_fits(self.observation_space, self.action_space)
        options = _Options(max_steps, sums, _NO_STALL)
        return self._play(batch, options).scores((len(weights), len(tasks)))

    def record(self, jobs: Sequence[Job], max_steps: int | None = None) -> list[Episode]:
        """Play one episode for each job, on this machine, and keep every step.

        Args:
            jobs: The episodes to play. Their policies must have networks of the same shape.
            max_steps: A step limit that replaces the environment's.
        """
        if not jobs:
            return []
        batch = JobBatch.from_jobs(jobs, self.observation_space, self.action_space)
        network = batch.network
        num_hidden = sum(network.hidden) if network.has_memory else 0
        widths = [1, network.num_inputs, network.num_actions, num_hidden]
        limit = max_steps or self.env.max_steps
        if not limit or len(jobs) * (limit + 1) * sum(widths) > _MAX_RECORDED:
            raise EvergymError(
                f"a recording holds at most {_MAX_RECORDED:,} numbers; "
                "lower max_episode_steps, or the number of episodes"
            )
        recordings = np.zeros((len(jobs), limit + 1, sum(widths)), np.float32)
        results = self._run_loop(
            batch,
            limit,
            recordings=recordings,
            recording_rows=limit + 1,
            recording_width=sum(widths),
        )
        self.steps += int(results["length"].sum())
        return [
            _unpack_recording(recording, widths, result)
            for recording, result in zip(recordings, results, strict=True)
        ]

    def _play(self, batch: JobBatch, options: _Options) -> _Results:
        workers = current_workers()
        if workers and len(batch.records):
            results = self._play_on_cluster(workers, batch, options)
        else:
            results = self._play_locally(batch, options)
        self.steps += int(results.episodes["length"].sum())
        return results

    def _play_on_cluster(self, workers: Workers, batch: JobBatch, options: _Options) -> _Results:
        num_jobs = len(batch.records)
        num_parts = min(workers.count, num_jobs)
        # Each part takes every n-th job, so that all have some of every policy and task.
        parts = [batch.records[first::num_parts].copy() for first in range(num_parts)]
        shared = self._id, self.env, batch._replace(records=batch.records[:0]), options
        episodes, sums = zip(*workers.map(_play_part, shared, parts), strict=True)
        jobs_by_part = np.argsort(np.arange(num_jobs) % num_parts, kind="stable")
        job_order = np.argsort(jobs_by_part)
        return _Results(np.concatenate(episodes)[job_order], np.concatenate(sums)[job_order])

    def _play_locally(self, batch: JobBatch, options: _Options) -> _Results:
        num_sums = batch.network.num_inputs if options.sums_observations else 0
        sums = np.zeros((len(batch.records), 2, num_sums))
        episodes = self._run_loop(
            batch,
            options.max_steps,
            observation_sums=sums,
            sums_observations=options.sums_observations,
            stall_steps=options.stall.steps,
            stall_gain=options.stall.gain,
        )
        return _Results(episodes, sums)

    def _run_loop(self, batch: JobBatch, max_steps: int | None, **fields: Any) -> np.ndarray:
        """Give each job's `EpisodeResult`. `fields` are further ones of the `JobQueue`."""
        num_jobs = len(batch.records)
        results = np.zeros(num_jobs, EpisodeResult.dtype)
        if not num_jobs:
            return results
        env = replace(self.env, max_steps=max_steps) if max_steps else self.env
        is_perturbed = batch.records["sigma"].any()
        fields |= {
            "jobs": batch.records,
            "results": results,
            "num_jobs": num_jobs,
            "next_job": np.zeros(1, np.int64),
            "layout": batch.network.layout,
            "policies": batch.parameters,
            "policy_size": batch.parameters.shape[1],
            "noise": noise_table(batch.network.num_weights) if is_perturbed else 0,
        }
        if self._is_compiled:
            simulators = self._compiled_simulators(env, min(self.threads, num_jobs))
            tasks = np.empty(len(batch.tasks), simulators[0].task_records.dtype)
            for index, task in enumerate(batch.tasks):
                tasks[index] = simulators[0].encode(task)
            queue = Packed(JobQueue, tasks=tasks, task_size=tasks.itemsize, **fields)
            run_fused(queue, batch.network, simulators)
        else:
            # A new simulator each time: one that remembers earlier episodes would spoil a resume.
            num_lanes = min(num_jobs, self.traits.rollout_lanes)
            with closing(env.simulator(num_lanes, self.threads)) as simulator:
                run_from_python(Packed(JobQueue, **fields), batch, simulator)
        if not np.isfinite(results["episode_return"]).all():
            raise EvergymError(
                f"an episode's return is not finite: {env.id} gave a reward or an observation "
                "that is NaN or infinite"
            )
        return results

    def _compiled_simulators(self, env: Environment, count: int) -> list[CompiledSimulator]:
        """Give a simulator for each of `count` threads. They are kept from call to call."""
        simulators = self._simulators_by_limit.setdefault(env.max_steps, [])
        while len(simulators) < count:
            simulators.append(cast(CompiledSimulator, env.simulator(FUSED_LANES)))
        return simulators[:count]


def _unpack_recording(recording: np.ndarray, widths: Sequence[int], result: np.void) -> Episode:
    """Split the rows that the loop wrote into their columns, which have these widths."""
    rows = recording[: result["length"] + 1].copy()
    rewards, observations, actions, hidden = np.hsplit(rows, np.cumsum(widths[:-1]))
    return Episode(
        observations=observations,
        actions=actions[:-1],
        rewards=rewards[1:, 0],  # a row holds the reward of the step before it
        hidden=hidden[:-1],
        score=float(result["episode_return"]),
        terminated=bool(result["terminated"]),
        success=bool(result["success"]),
    )


_REMOTE_ROLLOUTS: dict[bytes, Rollout] = {}
"""In a cluster's worker: its copy of the driver's latest rollout, by that one's id."""


def _play_part(shared: Any, records: np.ndarray) -> _Results:
    """Play some of a batch's jobs in a cluster's worker, which keeps its simulators."""
    rollout_id, env, batch, options = shared
    if rollout_id not in _REMOTE_ROLLOUTS:
        _REMOTE_ROLLOUTS.clear()
        _REMOTE_ROLLOUTS[rollout_id] = Rollout(env, threads=1)
    return _REMOTE_ROLLOUTS[rollout_id]._play_locally(batch._replace(records=records), options)
