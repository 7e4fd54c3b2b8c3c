"""Scores a list of jobs. Every algorithm's episodes run here, and only here are they spread out."""

import functools
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from evergym.core.compiled.memory import Packed
from evergym.core.compiled.simulator import CompiledSimulator, Lanes
from evergym.core.environment import Environment, thread_count
from evergym.core.episodes import Desk, Queue, Result, Seat, Ticket, work
from evergym.core.errors import EvergymError
from evergym.core.network import Network
from evergym.core.policy import Policy
from evergym.core.simulator import HOLD, RESET, Simulator
from evergym.core.spaces import features
from evergym.core.task import Task

NOISE_OFFSETS = 2**20
_FUSED_LANES = (
    64  # for each thread: enough to fill blocks, with all their weights still in its cache
)
_PYTHON_LANES = 16
_MAX_RECORDED = 2**28  # numbers in one call of `record`
_TICKS = 500  # steps between chances to notice an interrupt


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


class _Batch(NamedTuple):
    """Jobs as arrays. Tickets name rows of `parameters`, and entries of `tasks`."""

    network: Network
    parameters: np.ndarray
    tasks: Sequence[Task]
    tickets: np.ndarray


def _seeds(seeds: Iterable[int]) -> np.ndarray:
    return np.array([int(seed) % 2**64 for seed in seeds], np.uint64)


def _table(items: Sequence[Any]) -> tuple[list[Any], list[int]]:
    """The distinct objects, and each item's place among them."""
    distinct = {id(item): item for item in items}
    places = {key: place for place, key in enumerate(distinct)}
    return list(distinct.values()), [places[id(item)] for item in items]


class Rollout:
    """Results do not depend on the thread count. Simulators stepped from Python use one thread.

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
            self.level_names = probe.level_names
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
        batch = self._batch(jobs)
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
        tickets["policy"], tickets["seed"] = np.arange(len(weights))[:, None], _seeds(seeds)
        distinct, tickets["task"] = _table(tasks)
        batch = _Batch(like.network, parameters, distinct, tickets.ravel())
        return self._scores(batch, max_steps, sums, tickets.shape)

    def record(self, jobs: Sequence[Job], max_steps: int | None = None) -> list[Episode]:
        if not jobs:
            return []
        batch, limit = self._batch(jobs), max_steps or self.env.max_steps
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
        self, batch: _Batch, max_steps: int | None, keep_sums: bool, shape: tuple[int, ...]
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

    def _play(self, batch: _Batch, max_steps: int | None, **outputs: Any) -> np.ndarray:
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
            threads, simulators = (
                min(self.threads, count),
                self._simulators.setdefault(env.max_steps, []),
            )
            while len(simulators) < threads:
                simulators.append(cast(CompiledSimulator, env.simulator(_FUSED_LANES)))
            records = np.empty(len(batch.tasks), simulators[0].task_records.dtype)
            for place, task in enumerate(batch.tasks):
                records[place] = simulators[0].encode(task)
            _run_fused(
                queue(tasks=records, task_size=records.itemsize), network, simulators[:threads]
            )
        else:
            # A new simulator each time: one that remembers earlier episodes would spoil a resume.
            with closing(env.simulator(min(count, _PYTHON_LANES))) as simulator:
                _run_from_python(queue(), batch, simulator)
        self.steps += int(results["steps"].sum())
        if not np.isfinite(results["score"]).all():
            raise EvergymError(f"an episode of {self.env.id} gave a reward that is not finite")
        return results

    def _batch(self, jobs: Sequence[Job]) -> _Batch:
        tickets = np.zeros(len(jobs), Ticket.dtype)
        own_policies, own_tasks, seeds, *numbers = zip(*jobs, strict=True)
        policies, tickets["policy"] = _table(own_policies)
        tasks, tickets["task"] = _table(own_tasks)
        tickets["seed"] = _seeds(seeds)
        tickets["noise"], tickets["sigma"], tickets["explore"] = numbers
        # Compiled code checks no index, so check here everything that it indexes by.
        if not 0 <= tickets["noise"].min() <= tickets["noise"].max() < NOISE_OFFSETS:
            raise EvergymError(f"a job's noise offset must be from 0 to {NOISE_OFFSETS - 1}")
        networks, _ = _table([policy.network for policy in policies])
        for network in networks:
            network.check_fits(self.observation_space, self.action_space)
        if len({network.shape for network in networks}) > 1:
            raise EvergymError("the policies of one rollout must have networks of the same shape")
        parameters = np.stack([policy.parameters for policy in policies])
        return _Batch(networks[0], parameters, tasks, tickets)


def _desk(queue: Packed, network: Network, lanes: Packed, num_lanes: int, step: int) -> Packed:
    return Packed(
        Desk,
        lanes=lanes,
        num_lanes=num_lanes,
        step=step,
        seats=np.zeros(num_lanes, Seat.dtype),
        policies=np.empty((num_lanes, queue.fields["policy_size"]), np.float32),
        memory=np.empty((num_lanes, network.memory_size), np.float32),
        memory_size=network.memory_size,
    )


def _run_fused(queue: Packed, network: Network, simulators: list[CompiledSimulator]) -> None:
    share = min(_FUSED_LANES, -(-queue.fields["num_jobs"] // len(simulators)))
    interrupted = threading.Event()

    def serve(simulator: CompiledSimulator) -> None:
        simulator.orders[...] = HOLD
        desk = _desk(queue, network, simulator.lanes, share, simulator.step_address or 0)
        while work(queue.address, desk.address, _TICKS) and not interrupted.is_set():
            pass

    with ThreadPoolExecutor(len(simulators), "evergym") as pool:
        try:
            helpers = [pool.submit(serve, simulator) for simulator in simulators[1:]]
            serve(simulators[0])
            for helper in helpers:
                helper.result()
        finally:
            interrupted.set()


def _run_from_python(queue: Packed, batch: _Batch, simulator: Simulator) -> None:
    network, count = batch.network, simulator.num_lanes
    mirrored = {
        "rewards": np.zeros(count),
        "levels": np.zeros(count, np.int64),
        **{name: np.zeros(count, bool) for name in ("terminated", "truncated", "success")},
    }
    orders = np.zeros(count, np.uint8)
    seen = np.zeros((count, network.num_inputs), np.float32)
    actions = np.zeros((count, network.num_actions), np.float32)
    streams = np.zeros(count, np.uint64)
    lanes = Packed(
        Lanes, orders=orders, streams=streams, observations=seen, actions=actions, **mirrored
    )
    desk = _desk(queue, network, lanes, count, 0)
    while work(queue.address, desk.address, 1):
        for lane in np.flatnonzero(orders == RESET).tolist():
            ticket = batch.tickets[desk.fields["seats"]["job"][lane]]
            simulator.set_task(lane, batch.tasks[ticket["task"]])
            simulator.seed(lane, int(streams[lane]))
        simulator.advance(orders, network.actions(actions))
        seen[...] = features(simulator.observation_space, simulator.observations)[0]
        for name, array in mirrored.items():
            array[...] = getattr(simulator, name)
