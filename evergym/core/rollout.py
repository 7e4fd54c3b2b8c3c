"""Scores a list of jobs. Every algorithm's episodes run here, and only here are they spread out."""

import functools
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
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
_TICKS = 500  # steps between chances to notice an interrupt


@functools.lru_cache(4)
def noise_table(num_weights: int) -> np.ndarray:
    """Standard normal numbers, the same everywhere. A perturbation is named by its offset."""
    return np.random.default_rng(0).standard_normal(NOISE_OFFSETS + num_weights, np.float32)


class Job(NamedTuple):
    """One episode. The policy's weights are moved by `sigma` times the noise at offset `noise`."""

    policy: Policy
    task: Task
    seed: int
    noise: int = 0
    sigma: float = 0.0


class Scores(NamedTuple):
    """One entry for each job."""

    returns: np.ndarray
    lengths: np.ndarray
    successes: np.ndarray
    observation_sums: np.ndarray
    """For a normalised network: the sum of the job's observations, and of their squares."""


def _table(items: Sequence[Any]) -> tuple[list[Any], list[int]]:
    """The distinct objects, and each item's place among them."""
    distinct = {id(item): item for item in items}
    places = {key: place for place, key in enumerate(distinct)}
    return list(distinct.values()), [places[id(item)] for item in items]


class Rollout:
    """Results do not depend on the thread count. Simulators stepped from Python use one thread."""

    def __init__(self, env: Environment, threads: int | None = None) -> None:
        self.env, self.threads = env, thread_count(threads)
        self.steps = 0
        """Environment steps taken so far."""
        with closing(env.simulator()) as probe:
            self.observation_space, self.action_space = probe.observation_space, probe.action_space
            self._fused = probe.step_address is not None
            # Compile now, so that no run is charged for it.
            probe.advance(np.array([RESET], np.uint8), None)
            nothing = Packed(Desk)
            work(nothing.address, nothing.address, 0)
        self._simulators: list[CompiledSimulator] = []

    def run(self, jobs: Sequence[Job]) -> Scores:
        if not jobs:
            return Scores(np.zeros(0), np.zeros(0, int), np.zeros(0, bool), np.zeros((0, 2, 0)))
        policies, tickets = self._tickets(jobs)
        network = policies[0].network
        tasks, tickets["task"] = _table([job.task for job in jobs])
        results = np.zeros(len(jobs), Result.dtype)
        sums = np.zeros((len(jobs), 2, network.num_inputs * network.normalised))
        queue = functools.partial(
            Packed,
            Queue,
            tickets=tickets,
            results=results,
            num_jobs=len(jobs),
            taken=np.zeros(1, np.int64),
            layout=network.layout,
            policies=np.stack([policy.parameters for policy in policies]),
            policy_size=len(policies[0].parameters),
            noise=noise_table(network.num_weights) if tickets["sigma"].any() else 0,
            sums=sums,
            keep_sums=network.normalised,
        )
        if self._fused:
            threads = min(self.threads, len(jobs))
            while len(self._simulators) < threads:
                self._simulators.append(cast(CompiledSimulator, self.env.simulator(_FUSED_LANES)))
            records = np.stack([self._simulators[0].encode(task) for task in tasks])
            _run_fused(
                queue(tasks=records, task_size=records.itemsize),
                network,
                self._simulators[:threads],
            )
        else:
            # A new simulator each time: one that remembers earlier episodes would spoil a resume.
            with closing(self.env.simulator(min(len(jobs), _PYTHON_LANES))) as simulator:
                _run_from_python(queue(), network, simulator, jobs)
        self.steps += int(results["steps"].sum())
        if not np.isfinite(results["score"]).all():
            raise EvergymError(f"an episode of {self.env.id} gave a reward that is not finite")
        return Scores(
            results["score"].copy(), results["steps"].copy(), results["success"] > 0, sums
        )

    def _tickets(self, jobs: Sequence[Job]) -> tuple[list[Policy], np.ndarray]:
        tickets = np.zeros(len(jobs), Ticket.dtype)
        policies, tickets["policy"] = _table([job.policy for job in jobs])
        tickets["seed"] = np.array([int(job.seed) % 2**64 for job in jobs], np.uint64)
        tickets["noise"], tickets["sigma"] = (
            [job.noise for job in jobs],
            [job.sigma for job in jobs],
        )
        # Compiled code checks no index, so check here everything that it indexes by.
        if not 0 <= tickets["noise"].min() <= tickets["noise"].max() < NOISE_OFFSETS:
            raise EvergymError(f"a job's noise offset must be from 0 to {NOISE_OFFSETS - 1}")
        networks, _ = _table([policy.network for policy in policies])
        for network in networks:
            network.check_fits(self.observation_space, self.action_space)
        if len({(n.hidden, n.recurrent, n.normalised) for n in networks}) > 1:
            raise EvergymError("the policies of one rollout must have networks of the same shape")
        return policies, tickets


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


def _run_from_python(
    queue: Packed, network: Network, simulator: Simulator, jobs: Sequence[Job]
) -> None:
    count = simulator.num_lanes
    mirrored = {
        "rewards": np.zeros(count),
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
            simulator.set_task(lane, jobs[desk.fields["seats"]["job"][lane]].task)
            simulator.seed(lane, int(streams[lane]))
        simulator.advance(orders, network.actions(actions))
        seen[...] = features(simulator.observation_space, simulator.observations)[0]
        for name, array in mirrored.items():
            array[...] = getattr(simulator, name)
