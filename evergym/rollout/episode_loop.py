"""The compiled loop of a rollout: score each lane's episode, and refill the lane when it ends."""

from typing import Annotated

import numpy as np

from evergym.compiled.jit import inline, kernel, routine
from evergym.compiled.maths import uniform
from evergym.compiled.simd import clamp, fma
from evergym.compiled.simulator import Lanes
from evergym.compiled.structs import (
    Address,
    Bits64,
    Byte,
    Double,
    Long,
    Struct,
    copy,
    offset_by,
    view,
)
from evergym.compiled.thread_pool import call_step, fetch_add
from evergym.core.simulator import HOLD, RESET, STEP
from evergym.policies.forward import Layout, act


class JobRecord(Struct):
    """A job, with its policy and task given by their places in tables."""

    policy: Long
    task: Long
    seed: Bits64
    noise: Long
    sigma: float
    explore: float


class Result(Struct):
    score: Double
    steps: Long
    level: Long
    success: Byte
    terminated: Byte
    stalled: Byte


class Queue(Struct):
    """What all threads share."""

    tickets: list[JobRecord]
    results: list[Result]
    num_jobs: Long
    taken: list[Long]  # one counter
    layout: Address
    policies: list[float]
    policy_size: Long
    noise: list[float]
    tasks: list[Byte]
    task_size: Long
    # For each job, the sum of its observations and then of their squares.
    sums: list[Double]
    keep_sums: Long
    # For each job, a row for each step and one for the end: reward, observation, action, hidden.
    traces: list[float]
    trace_rows: Long  # 0 to record nothing
    trace_width: Long
    # An episode stalls when its score has not risen by `stall_gain` in `stall_steps`.
    stall_steps: Long  # 0 for never
    stall_gain: Double


class Seat(Struct):
    """What one lane is working on."""

    job: Long
    result: Result
    record: Double  # the score at its last such rise, and the step
    record_step: Long
    parameters: list[float]
    explore: float
    stream: Annotated[list[Bits64], 1]  # for random actions


class Desk(Struct):
    """What one thread has to itself."""

    lanes: Address
    num_lanes: Long
    step: Address  # 0 where Python steps the simulator
    seats: list[Seat]
    policies: list[float]
    memory: list[float]
    memory_size: Long


@inline
def _refill(queue: Queue, desk: Desk, lane: int) -> int:
    """Start the next job in a lane, if there is one. Returns the lane's order."""
    job = fetch_add(queue.taken, 0, 1)
    if job >= queue.num_jobs:
        return HOLD
    lanes, seat, ticket = view(Lanes, desk.lanes), desk.seats[lane], queue.tickets[job]
    seat.job, seat.result.score, seat.result.steps = job, 0, 0
    seat.record, seat.record_step = 0, 0
    lanes.streams[lane] = ticket.seed
    seat.explore, seat.stream[0] = ticket.explore, ~ticket.seed
    task = offset_by(view(np.uint8, lanes.task_records), lane * queue.task_size)
    copy(task, offset_by(queue.tasks, ticket.task * queue.task_size), queue.task_size)
    seat.parameters = offset_by(queue.policies, ticket.policy * queue.policy_size)
    if ticket.sigma:
        parameters = offset_by(desk.policies, lane * queue.policy_size)
        copy(parameters, seat.parameters, queue.policy_size)
        seat.parameters = parameters
        noise, sigma = offset_by(queue.noise, ticket.noise), ticket.sigma
        for i in range(view(Layout, queue.layout).num_weights):
            parameters[i] = fma(sigma, noise[i], parameters[i])
    for i in range(desk.memory_size):
        desk.memory[lane * desk.memory_size + i] = 0
    return RESET


@routine
def _act_at_random(layout: Layout, stream: list[Bits64], action: list[float]) -> None:
    for index in range(layout.num_heads):
        head, draw = layout.heads[index], uniform(stream, 0)
        if head.choices:
            action[index] = head.low + int(draw * head.choices)
        elif head.high - head.low < np.inf:
            action[index] = head.low + draw * (head.high - head.low)
        else:
            action[index] = clamp(2 * draw - 1, head.low, head.high)


@routine
def _trace(queue: Queue, desk: Desk, lane: int) -> None:
    lanes, layout, seat = view(Lanes, desk.lanes), view(Layout, queue.layout), desk.seats[lane]
    inputs, actions = layout.sizes[0], layout.num_heads
    row = offset_by(
        queue.traces, (seat.job * queue.trace_rows + seat.result.steps) * queue.trace_width
    )
    row[0] = lanes.rewards[lane]
    copy(offset_by(row, 1), offset_by(view(np.float32, lanes.observations), lane * inputs), inputs)
    copy(
        offset_by(row, 1 + inputs),
        offset_by(view(np.float32, lanes.actions), lane * actions),
        actions,
    )
    filled = 1 + inputs + actions
    hidden = offset_by(desk.memory, lane * desk.memory_size + inputs)
    copy(offset_by(row, filled), hidden, queue.trace_width - filled)


@inline
def _decide(queue: Queue, desk: Desk, lane: int) -> None:
    lanes, layout, seat = view(Lanes, desk.lanes), view(Layout, queue.layout), desk.seats[lane]
    inputs = layout.sizes[0]
    seen = offset_by(view(np.float32, lanes.observations), lane * inputs)
    action = offset_by(view(np.float32, lanes.actions), lane * layout.num_heads)
    act(
        layout,
        seat.parameters,
        seen,
        offset_by(desk.memory, lane * desk.memory_size),
        action,
        seat.stream,
        layout.samples != 0,
    )
    if seat.explore and uniform(seat.stream, 0) < seat.explore:
        _act_at_random(layout, seat.stream, action)
    if queue.keep_sums:
        sums = offset_by(queue.sums, seat.job * 2 * inputs)
        for i in range(inputs):
            sums[i] += seen[i]
            sums[inputs + i] += np.float64(seen[i]) ** 2
    if queue.trace_rows:
        _trace(queue, desk, lane)


@routine
def _observation_is_finite(queue: Queue, desk: Desk, lane: int) -> bool:
    inputs = view(Layout, queue.layout).sizes[0]
    observations = view(np.float32, view(Lanes, desk.lanes).observations)
    is_finite = True
    for i in range(inputs):
        is_finite &= abs(observations[lane * inputs + i]) < np.inf
    return is_finite


@inline
def _has_stalled(queue: Queue, seat: Seat) -> bool:
    if seat.result.score >= seat.record + queue.stall_gain:
        seat.record, seat.record_step = seat.result.score, seat.result.steps
    return 0 < queue.stall_steps <= seat.result.steps - seat.record_step


@kernel
def work(queue_address: int, desk_address: int, ticks: int) -> bool:
    """Give every lane its next order, and step; up to `ticks` times. False once all is done."""
    queue, desk = view(Queue, queue_address), view(Desk, desk_address)
    lanes = view(Lanes, desk.lanes)
    for _ in range(ticks):
        busy = False
        for lane in range(desk.num_lanes):
            seat, order = desk.seats[lane], int(lanes.orders[lane])
            if order == STEP:
                seat.result.score += lanes.rewards[lane]
                seat.result.steps += 1
                full = seat.result.steps + 1 == queue.trace_rows
                ended = lanes.terminated[lane] or lanes.truncated[lane] or full
                seat.result.stalled = not ended and _has_stalled(queue, seat)
                if ended or seat.result.stalled:
                    seat.result.success, seat.result.level = lanes.success[lane], lanes.levels[lane]
                    seat.result.terminated = lanes.terminated[lane]
                    if not _observation_is_finite(queue, desk, lane):
                        seat.result.score = np.nan
                    if queue.trace_rows:
                        _trace(queue, desk, lane)
                    copy(queue.results[seat.job], seat.result, 1)
                    order = HOLD
            if order != HOLD:
                _decide(queue, desk, lane)
                order = STEP
            elif queue.taken[0] < queue.num_jobs:
                order = _refill(queue, desk, lane)
            lanes.orders[lane] = order
            busy |= order != HOLD
        if not busy:
            return False
        if desk.step:
            call_step(desk.step, desk.lanes, 0, desk.num_lanes)
    return True
