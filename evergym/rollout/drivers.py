"""Drives the compiled episode loop: on threads where the step is compiled too, else from Python."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from evergym.compiled.simulator import CompiledSimulator, Lanes
from evergym.compiled.structs import Packed
from evergym.core.simulator import HOLD, RESET, Simulator, lanes_with_order
from evergym.core.spaces import check_finite, flatten_observations
from evergym.policies.network import Network
from evergym.rollout.episode_loop import Desk, Seat, work
from evergym.rollout.jobs import JobBatch

FUSED_LANES = 64  # for each thread: enough to fill blocks, with their weights still in its cache
_TICKS = 500  # steps between chances to notice an interrupt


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


def run_fused(queue: Packed, network: Network, simulators: list[CompiledSimulator]) -> None:
    share = min(FUSED_LANES, -(-queue.fields["num_jobs"] // len(simulators)))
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


def run_from_python(queue: Packed, batch: JobBatch, simulator: Simulator) -> None:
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
        for lane in lanes_with_order(RESET, orders):
            ticket = batch.tickets[desk.fields["seats"]["job"][lane]]
            simulator.set_task(lane, batch.tasks[ticket["task"]])
            simulator.seed(lane, seed := int(streams[lane]))
            if simulator.drift:
                simulator.seek(lane, seed % simulator.drift.episodes)
        simulator.advance(orders, network.actions(actions))
        seen[...] = flatten_observations(simulator.observation_space, simulator.observations)[0]
        check_finite(seen)
        for name, array in mirrored.items():
            array[...] = getattr(simulator, name)
