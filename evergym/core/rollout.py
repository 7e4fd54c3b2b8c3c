"""Scores a list of jobs. Every algorithm's episodes run here, and only here are they spread out."""

import functools
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, cast

import numpy as np

from evergym.core.compiled.memory import Packed
from evergym.core.compiled.simulator import CompiledSimulator
from evergym.core.desks import FUSED_LANES, run_from_python, run_fused
from evergym.core.environment import Environment, thread_count
from evergym.core.episodes import Desk, Queue, Result, Ticket, work
from evergym.core.errors import EvergymError
from evergym.core.jobs import (
    Batch,
    Episode,
    Job,
    Scores,
    batch_of,
    noise_table,
    numbered,
    seed_array,
)
from evergym.core.policy import Policy
from evergym.core.simulator import RESET
from evergym.core.task import Task

_MAX_RECORDED = 2**28  # numbers in one call of `record`


class Rollout:
    """Results do not depend on the thread count.

    Where the environment drifts, a job's seed picks its episode of the drift too.
    `max_steps`, where a method takes it, replaces the environment's step limit.
    """

    def __init__(self, env: Environment, threads: int | None = None) -> None:
        self.env, self.threads = env, thread_count(threads)
        self.steps = 0
        """Environment steps taken so far."""
        with closing(env.simulator()) as probe:
            self.observation_space, self.action_space = probe.observation_space, probe.action_space
            self.observation_names = probe.observation_names
            self.observation_scale = probe.observation_scale
            self.hides_state, self.preview_steps = probe.hides_state, probe.preview_steps
            self.level_names, self.drift = probe.level_names, probe.drift
            self.bundle, self._python_lanes = probe.bundle, probe.rollout_lanes
            self._fused = probe.step_address is not None
            # Compile now, so that no run is charged for it.
            probe.advance(np.array([RESET], np.uint8), None)
            nothing = Packed(Desk)
            work(nothing.address, nothing.address, 0)
        self._simulators: dict[int | None, list[CompiledSimulator]] = {}

    def run(self, jobs: Sequence[Job], max_steps: int | None = None) -> Scores:
        if not jobs:
            return Scores(
                np.zeros(0),
                np.zeros(0, int),
                np.zeros(0, bool),
                np.zeros((0, 2, 0)),
                np.zeros(0, int),
            )
        batch = batch_of(jobs, self.observation_space, self.action_space)
        return self._scores(batch, max_steps, batch.network.normalised, (len(jobs),))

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
        like.network.check_fits(self.observation_space, self.action_space)
        parameters = np.empty((len(weights), len(like.parameters)), np.float32)
        parameters[:, :size], parameters[:, size:] = weights, like.parameters[size:]
        tickets = np.zeros((len(weights), len(tasks)), Ticket.dtype)
        tickets["policy"], tickets["seed"] = np.arange(len(weights))[:, None], seed_array(seeds)
        distinct, tickets["task"] = numbered(tasks)
        batch = Batch(like.network, parameters, distinct, tickets.ravel())
        return self._scores(batch, max_steps, sums, tickets.shape)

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
        episodes, (a, b, c, _) = [], np.cumsum(widths)
        for trace, (score, steps, _, success, terminated) in zip(
            traces, results.tolist(), strict=True
        ):
            rows = trace[: steps + 1].copy()
            columns = rows[:, a:b], rows[:-1, b:c], rows[1:, 0], rows[:-1, c:]
            episodes.append(Episode(*columns, score, bool(terminated), bool(success)))
        return episodes

    def _scores(
        self, batch: Batch, max_steps: int | None, keep_sums: bool, shape: tuple[int, ...]
    ) -> Scores:
        sums = np.zeros((*shape, 2, batch.network.num_inputs * keep_sums))
        results = self._play(batch, max_steps, sums=sums, keep_sums=keep_sums).reshape(shape)
        return Scores(
            results["score"].copy(),
            results["steps"].copy(),
            results["success"] > 0,
            sums,
            results["level"].copy(),
        )

    def _play(self, batch: Batch, max_steps: int | None, **outputs: Any) -> np.ndarray:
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
            with closing(env.simulator(min(count, self._python_lanes), self.threads)) as simulator:
                run_from_python(queue(), batch, simulator)
        self.steps += int(results["steps"].sum())
        if not np.isfinite(results["score"]).all():
            raise EvergymError(f"an episode of {self.env.id} gave a reward that is not finite")
        return results
