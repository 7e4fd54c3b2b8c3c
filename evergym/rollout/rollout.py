"""Scores a list of jobs. Every algorithm's episodes run here, and only here are they spread out."""

import functools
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
from evergym.policies.policy import Policy, check_weights
from evergym.rollout.drivers import FUSED_LANES, run_from_python, run_fused
from evergym.rollout.episode_loop import Desk, JobRecord, Queue, Result, work
from evergym.rollout.jobs import (
    Episode,
    Job,
    JobBatch,
    Scores,
    Stall,
    batch_of,
    noise_table,
    numbered,
    seed_array,
)
from evergym.rollout.workers import current_workers

_MAX_RECORDED = 2**28  # numbers in one call of `record`
_NEVER = Stall()


class _Order(NamedTuple):
    max_steps: int | None
    keep_sums: bool
    stall: Stall


def _scores_of(results: np.ndarray, sums: np.ndarray) -> Scores:
    returns, lengths, levels = (results[name].copy() for name in ("score", "steps", "level"))
    return Scores(returns, lengths, results["success"] > 0, sums, levels, results["stalled"] > 0)


class Rollout:
    """Results do not depend on the thread count, or on whether a cluster does the work.

    Where the environment drifts, a job's seed picks its episode of the drift too.
    `max_steps`, where a method takes it, replaces the environment's step limit.
    """

    def __init__(self, env: Environment, threads: int | None = None) -> None:
        self.env, self.threads = env, thread_count(threads)
        self.steps = 0
        """Environment steps taken so far."""
        with closing(env.simulator()) as probe:
            self.observation_space, self.action_space = probe.observation_space, probe.action_space
            self.traits: Traits = probe
            """What the environment says about itself, such as its observations' names."""
            self._fused = probe.step_address is not None
            # Compile now, so that no run is charged for it.
            probe.advance(np.array([RESET], np.uint8), None)
            nothing = Packed(Desk)
            work(nothing.address, nothing.address, 0)
        self._probe = probe  # closed, but it can still judge a task
        self._key = uuid.uuid4().bytes
        self._simulators: dict[int | None, list[CompiledSimulator]] = {}

    def check_task(self, task: Task) -> None:
        self._probe.check_task(task)

    def run(
        self, jobs: Sequence[Job], max_steps: int | None = None, stall: Stall = _NEVER
    ) -> Scores:
        if not jobs:
            return _scores_of(np.zeros(0, Result.dtype), np.zeros((0, 2, 0)))
        batch = batch_of(jobs, self.observation_space, self.action_space)
        return self._scores(batch, _Order(max_steps, batch.network.normalised, stall), (len(jobs),))

    def run_population(
        self,
        like: Policy,
        weights: np.ndarray,
        tasks: Sequence[Task],
        seeds: Sequence[int],
        max_steps: int | None = None,
        sums: bool = False,
    ) -> Scores:
        """Play each row of `weights`, in the place of a policy's own, on each task and its seed.

        The scores have a row for each row of weights, and a column for each task.
        """
        size = like.network.num_weights
        if weights.shape[1:] != (size,) or len(tasks) != len(seeds):
            raise EvergymError(f"give rows of {size} weights, and a seed for each task")
        check_weights(weights)
        like.network.check_fits(self.observation_space, self.action_space)
        parameters = np.empty((len(weights), len(like.parameters)), np.float32)
        parameters[:, :size], parameters[:, size:] = weights, like.parameters[size:]
        tickets = np.zeros((len(weights), len(tasks)), JobRecord.dtype)
        tickets["policy"], tickets["seed"] = np.arange(len(weights))[:, None], seed_array(seeds)
        distinct, tickets["task"] = numbered(tasks)
        batch = JobBatch(like.network, parameters, distinct, tickets.ravel())
        return self._scores(batch, _Order(max_steps, sums, _NEVER), tickets.shape)

    def record(self, jobs: Sequence[Job], max_steps: int | None = None) -> list[Episode]:
        if not jobs:
            return []
        batch, limit = (
            batch_of(jobs, self.observation_space, self.action_space),
            max_steps or self.env.max_steps,
        )
        network = batch.network
        widths = [
            1,
            network.num_inputs,
            network.num_actions,
            network.has_memory * sum(network.hidden),
        ]
        if not limit or len(jobs) * (limit + 1) * sum(widths) > _MAX_RECORDED:
            raise EvergymError(
                f"a recording holds at most {_MAX_RECORDED:,} numbers; "
                "lower max_episode_steps, or the number of episodes"
            )
        traces = np.zeros((len(jobs), limit + 1, sum(widths)), np.float32)
        results = self._play(
            batch, limit, traces=traces, trace_rows=limit + 1, trace_width=sum(widths)
        )
        self.steps += int(results["steps"].sum())
        episodes, (a, b, c, _) = [], np.cumsum(widths)
        for trace, (score, steps, _, success, terminated, _) in zip(
            traces, results.tolist(), strict=True
        ):
            rows = trace[: steps + 1].copy()
            columns = rows[:, a:b], rows[:-1, b:c], rows[1:, 0], rows[:-1, c:]
            episodes.append(Episode(*columns, score, bool(terminated), bool(success)))
        return episodes

    def _scores(self, batch: JobBatch, order: _Order, shape: tuple[int, ...]) -> Scores:
        if (workers := current_workers()) and (count := len(batch.tickets)):
            # Dealt like cards, so that each part has some of every policy and task.
            parts = min(workers.count, count)
            shared = self._key, self.env, batch._replace(tickets=batch.tickets[:0]), order
            hands = [batch.tickets[first::parts].copy() for first in range(parts)]
            places = np.argsort(np.argsort(np.arange(count) % parts, kind="stable"))
            done = zip(*workers.map(_play_part, shared, hands), strict=True)
            results, sums = (np.concatenate(column)[places] for column in done)
        else:
            results, sums = self._here(batch, order)
        self.steps += int(results["steps"].sum())
        return _scores_of(results.reshape(shape), sums.reshape(*shape, *sums.shape[1:]))

    def _here(self, batch: JobBatch, order: _Order) -> tuple[np.ndarray, np.ndarray]:
        max_steps, keep_sums, (steps, gain) = order
        sums = np.zeros((len(batch.tickets), 2, batch.network.num_inputs * keep_sums))
        outputs = {"sums": sums, "keep_sums": keep_sums, "stall_steps": steps, "stall_gain": gain}
        return self._play(batch, max_steps, **outputs), sums

    def _play(self, batch: JobBatch, max_steps: int | None, **outputs: Any) -> np.ndarray:
        network, count = batch.network, len(batch.tickets)
        env = replace(self.env, max_steps=max_steps) if max_steps else self.env
        results = np.zeros(count, Result.dtype)
        if not count:
            return results
        queue = functools.partial(
            Packed,
            Queue,
            tickets=batch.tickets,
            results=results,
            num_jobs=count,
            taken=np.zeros(1, np.int64),
            layout=network.layout,
            policies=batch.parameters,
            policy_size=batch.parameters.shape[1],
            noise=noise_table(network.num_weights) if batch.tickets["sigma"].any() else 0,
            **outputs,
        )
        if self._fused:
            threads = min(self.threads, count)
            simulators = self._simulators.setdefault(env.max_steps, [])
            while len(simulators) < threads:
                simulators.append(cast(CompiledSimulator, env.simulator(FUSED_LANES)))
            records = np.empty(len(batch.tasks), simulators[0].task_records.dtype)
            for place, task in enumerate(batch.tasks):
                records[place] = simulators[0].encode(task)
            run_fused(
                queue(tasks=records, task_size=records.itemsize), network, simulators[:threads]
            )
        else:
            # A new simulator each time: one that remembers earlier episodes would spoil a resume.
            with closing(
                env.simulator(min(count, self.traits.rollout_lanes), self.threads)
            ) as simulator:
                run_from_python(queue(), batch, simulator)
        if not np.isfinite(results["score"]).all():
            raise EvergymError(
                f"an episode's return is not finite: {env.id} gave a reward or an observation "
                "that is NaN or infinite"
            )
        return results


_WORKERS_OWN: dict[bytes, Rollout] = {}


def _play_part(shared: Any, tickets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What a worker does. It keeps its simulators from one call to the next."""
    key, env, batch, order = shared
    if key not in _WORKERS_OWN:
        _WORKERS_OWN.clear()
        _WORKERS_OWN[key] = Rollout(env, 1)
    return _WORKERS_OWN[key]._here(batch._replace(tickets=tickets), order)
