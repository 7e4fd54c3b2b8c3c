"""The two ways to run the compiled episode loop.

A compiled simulator is *fused* with the loop: each thread runs policy and physics together, without
the GIL. Any other simulator is stepped from Python, between one call of the loop and the next.
"""

import math
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from evergym.compiled.simulator import CompiledSimulator, Lanes
from evergym.compiled.structs import Packed
from evergym.core.simulator import HOLD, RESET, Simulator, lanes_with_order
from evergym.core.spaces import check_finite_observations, flatten_observations
from evergym.policies.network import Network
from evergym.rollout.episode_loop import LaneState, RolloutWorker, run_steps
from evergym.rollout.jobs import JobBatch

FUSED_LANES = 64  # for each thread: enough to fill blocks, with their weights still in its cache
_STEPS_BETWEEN_INTERRUPTS = 500  # Python can notice Ctrl-C only between calls of the loop


def compile_loop() -> None:
    """Compile the episode loop now, or load it from the cache, by running it for no steps."""
    empty = Packed(RolloutWorker)
    run_steps(empty.address, empty.address, 0)


def _make_worker(
    queue: Packed, network: Network, lanes: Packed, num_lanes: int, step_function: int
) -> Packed:
    return Packed(
        RolloutWorker,
        lanes=lanes,
        num_lanes=num_lanes,
        step_function=step_function,
        lane_states=np.zeros(num_lanes, LaneState.dtype),
        perturbed_policies=np.empty((num_lanes, queue.fields["policy_size"]), np.float32),
        memory=np.empty((num_lanes, network.memory_size), np.float32),
        memory_size=network.memory_size,
    )


def run_fused(queue: Packed, network: Network, simulators: list[CompiledSimulator]) -> None:
    """Play all of a `JobQueue`, with one thread for each simulator. The caller is one of them."""
    num_lanes = min(FUSED_LANES, math.ceil(queue.fields["num_jobs"] / len(simulators)))
    interrupted = threading.Event()

    def play_jobs(simulator: CompiledSimulator) -> None:
        simulator.orders[...] = HOLD
        step_function = simulator.step_address or 0
        worker = _make_worker(queue, network, simulator.lanes, num_lanes, step_function)
        while run_steps(queue.address, worker.address, _STEPS_BETWEEN_INTERRUPTS):
            if interrupted.is_set():
                return

    with ThreadPoolExecutor(len(simulators), "evergym") as pool:
        try:
            futures = [pool.submit(play_jobs, simulator) for simulator in simulators[1:]]
            play_jobs(simulators[0])
            for future in futures:
                future.result()
        finally:
            interrupted.set()


def run_from_python(queue: Packed, batch: JobBatch, simulator: Simulator) -> None:
    """Play all of a `JobQueue` in a simulator that has no compiled step.

    The loop reads and writes arrays of its own, which are copied from the simulator at each step.
    """
    network = batch.network
    num_lanes = simulator.num_lanes
    orders = np.zeros(num_lanes, np.uint8)
    seeds = np.zeros(num_lanes, np.uint64)
    actions = np.zeros((num_lanes, network.num_actions), np.float32)
    observations = np.zeros((num_lanes, network.num_inputs), np.float32)
    step_results = {
        "rewards": np.zeros(num_lanes),
        "levels": np.zeros(num_lanes, np.int64),
        "terminated": np.zeros(num_lanes, bool),
        "truncated": np.zeros(num_lanes, bool),
        "success": np.zeros(num_lanes, bool),
    }
    lanes = Packed(
        Lanes,
        orders=orders,
        streams=seeds,
        observations=observations,
        actions=actions,
        **step_results,
    )
    worker = _make_worker(queue, network, lanes, num_lanes, step_function=0)
    job_of_lane = worker.fields["lane_states"]["job"]

    while run_steps(queue.address, worker.address, 1):
        for lane in lanes_with_order(RESET, orders):
            job = batch.records[job_of_lane[lane]]
            seed = int(seeds[lane])
            simulator.set_task(lane, batch.tasks[job["task"]])
            simulator.seed(lane, seed)
            if simulator.drift:
                simulator.seek(lane, seed % simulator.drift.episodes)
        simulator.advance(orders, network.actions(actions))
        rows, _ = flatten_observations(simulator.observation_space, simulator.observations)
        observations[...] = rows
        check_finite_observations(observations)
        for name, array in step_results.items():
            array[...] = getattr(simulator, name)
