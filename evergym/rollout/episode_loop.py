"""The compiled episode loop: it plays a job in each lane, and starts the next when one ends.

All threads take their jobs from one `JobQueue`. Each has a `RolloutWorker`, which holds its
simulator's lanes and a `LaneState` for each of them. `run_steps` is the loop itself.
"""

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
    """A `Job` as compiled code reads it. Its policy and task are indices into the queue's."""

    policy: Long
    task: Long
    seed: Bits64
    noise: Long
    sigma: float
    explore: float


class EpisodeResult(Struct):
    """How an episode ended or, while it runs, its return and length so far."""

    episode_return: Double
    length: Long
    level: Long
    success: Byte
    terminated: Byte
    stalled: Byte


class JobQueue(Struct):
    """The jobs of one rollout and the places for their results, which all threads share."""

    jobs: list[JobRecord]
    results: list[EpisodeResult]
    num_jobs: Long
    next_job: list[Long]  # one counter, which threads raise atomically
    layout: Address  # the `Layout` of the network that all policies have
    policies: list[float]  # a row of `policy_size` parameters for each policy
    policy_size: Long
    noise: list[float]  # the table that perturbations are read from
    tasks: list[Byte]  # a record of `task_size` bytes for each task
    task_size: Long
    # For each job, the sum of its observations and then the sum of their squares.
    observation_sums: list[Double]
    sums_observations: Long
    # For each job, a row for each step and one for the end: reward, observation, action, hidden.
    recordings: list[float]
    recording_rows: Long  # 0 to record nothing
    recording_width: Long
    # An episode stalls when its return has not risen by `stall_gain` in `stall_steps`.
    stall_steps: Long  # 0 for never
    stall_gain: Double


class LaneState(Struct):
    """The episode that one lane is playing."""

    job: Long
    result: EpisodeResult
    return_at_last_gain: Double
    step_of_last_gain: Long
    parameters: list[float]  # those of the job's policy, after any perturbation
    explore: float
    action_stream: Annotated[list[Bits64], 1]  # the random stream for sampled and random actions


class RolloutWorker(Struct):
    """What one thread has to itself."""

    lanes: Address  # its simulator's `Lanes`
    num_lanes: Long
    step_function: Address  # the simulator's compiled step, or 0 where Python steps it
    lane_states: list[LaneState]
    perturbed_policies: list[float]  # a row of `policy_size` parameters for each lane
    memory: list[float]  # a row of `memory_size` network activations for each lane
    memory_size: Long


@inline
def _observation(queue: JobQueue, worker: RolloutWorker, lane: int) -> list[float]:
    num_inputs = view(Layout, queue.layout).sizes[0]
    observations = view(np.float32, view(Lanes, worker.lanes).observations)
    return offset_by(observations, lane * num_inputs)


@inline
def _action(queue: JobQueue, worker: RolloutWorker, lane: int) -> list[float]:
    num_actions = view(Layout, queue.layout).num_heads
    actions = view(np.float32, view(Lanes, worker.lanes).actions)
    return offset_by(actions, lane * num_actions)


@inline
def _load_policy(queue: JobQueue, worker: RolloutWorker, lane: int, job: JobRecord) -> None:
    """Point a lane at its job's policy, perturbed if the job asks, and clear its memory."""
    state = worker.lane_states[lane]
    state.parameters = offset_by(queue.policies, job.policy * queue.policy_size)
    if job.sigma:
        perturbed = offset_by(worker.perturbed_policies, lane * queue.policy_size)
        copy(perturbed, state.parameters, queue.policy_size)
        state.parameters = perturbed
        noise = offset_by(queue.noise, job.noise)
        sigma = job.sigma
        for i in range(view(Layout, queue.layout).num_weights):
            perturbed[i] = fma(sigma, noise[i], perturbed[i])
    for i in range(worker.memory_size):
        worker.memory[lane * worker.memory_size + i] = 0


@inline
def _start_next_job(queue: JobQueue, worker: RolloutWorker, lane: int) -> int:
    """Give a lane the next job, if one is left. Returns the lane's order: RESET, or HOLD."""
    index = fetch_add(queue.next_job, 0, 1)
    if index >= queue.num_jobs:
        return HOLD
    job = queue.jobs[index]
    state = worker.lane_states[lane]
    state.job = index
    state.result.episode_return = 0
    state.result.length = 0
    state.return_at_last_gain = 0
    state.step_of_last_gain = 0
    state.explore = job.explore
    state.action_stream[0] = ~job.seed  # apart from the world's stream, as in `Policy.seed`

    lanes = view(Lanes, worker.lanes)
    lanes.streams[lane] = job.seed
    lane_task = offset_by(view(np.uint8, lanes.task_records), lane * queue.task_size)
    copy(lane_task, offset_by(queue.tasks, job.task * queue.task_size), queue.task_size)
    _load_policy(queue, worker, lane, job)
    return RESET


@routine
def _draw_random_action(layout: Layout, stream: list[Bits64], action: list[float]) -> None:
    """Draw each entry uniformly from its range, or from -1 to 1 where that has no end."""
    for index in range(layout.num_heads):
        head = layout.heads[index]
        draw = uniform(stream, 0)
        if head.choices:
            action[index] = head.low + int(draw * head.choices)
        elif head.high - head.low < np.inf:
            action[index] = head.low + draw * (head.high - head.low)
        else:
            action[index] = clamp(2 * draw - 1, head.low, head.high)


@routine
def _record_step(queue: JobQueue, worker: RolloutWorker, lane: int) -> None:
    """Write a row of the job's recording: the last reward, then what the policy saw and did."""
    layout = view(Layout, queue.layout)
    num_inputs = layout.sizes[0]
    num_actions = layout.num_heads
    state = worker.lane_states[lane]
    row_index = state.job * queue.recording_rows + state.result.length
    row = offset_by(queue.recordings, row_index * queue.recording_width)
    row[0] = view(Lanes, worker.lanes).rewards[lane]
    copy(offset_by(row, 1), _observation(queue, worker, lane), num_inputs)
    copy(offset_by(row, 1 + num_inputs), _action(queue, worker, lane), num_actions)
    filled = 1 + num_inputs + num_actions
    hidden_units = offset_by(worker.memory, lane * worker.memory_size + num_inputs)
    copy(offset_by(row, filled), hidden_units, queue.recording_width - filled)


@inline
def _choose_action(queue: JobQueue, worker: RolloutWorker, lane: int) -> None:
    """Run the lane's policy on its observation, and leave the action for the simulator."""
    layout = view(Layout, queue.layout)
    state = worker.lane_states[lane]
    observation = _observation(queue, worker, lane)
    action = _action(queue, worker, lane)
    memory = offset_by(worker.memory, lane * worker.memory_size)
    samples = layout.samples != 0
    act(layout, state.parameters, observation, memory, action, state.action_stream, samples)
    if state.explore and uniform(state.action_stream, 0) < state.explore:
        _draw_random_action(layout, state.action_stream, action)
    if queue.sums_observations:
        num_inputs = layout.sizes[0]
        sums = offset_by(queue.observation_sums, state.job * 2 * num_inputs)
        for i in range(num_inputs):
            sums[i] += observation[i]
            sums[num_inputs + i] += np.float64(observation[i]) ** 2
    if queue.recording_rows:
        _record_step(queue, worker, lane)


@inline
def _has_stalled(queue: JobQueue, state: LaneState) -> bool:
    if state.result.episode_return >= state.return_at_last_gain + queue.stall_gain:
        state.return_at_last_gain = state.result.episode_return
        state.step_of_last_gain = state.result.length
    return 0 < queue.stall_steps <= state.result.length - state.step_of_last_gain


@inline
def _count_step(queue: JobQueue, worker: RolloutWorker, lane: int) -> bool:
    """Add a lane's last step to its episode. Returns whether the episode is over."""
    lanes = view(Lanes, worker.lanes)
    state = worker.lane_states[lane]
    state.result.episode_return += lanes.rewards[lane]
    state.result.length += 1
    recording_is_full = state.result.length + 1 == queue.recording_rows
    done = lanes.terminated[lane] or lanes.truncated[lane] or recording_is_full
    state.result.stalled = not done and _has_stalled(queue, state)
    return bool(done or state.result.stalled)


@routine
def _finish_job(queue: JobQueue, worker: RolloutWorker, lane: int) -> None:
    """Hand the result of a lane's episode to the queue."""
    lanes = view(Lanes, worker.lanes)
    state = worker.lane_states[lane]
    state.result.success = lanes.success[lane]
    state.result.level = lanes.levels[lane]
    state.result.terminated = lanes.terminated[lane]
    # A world that has diverged may go on paying finite rewards. `Rollout` refuses this return.
    observation = _observation(queue, worker, lane)
    for i in range(view(Layout, queue.layout).sizes[0]):
        if not abs(observation[i]) < np.inf:
            state.result.episode_return = np.nan
    if queue.recording_rows:
        _record_step(queue, worker, lane)
    copy(queue.results[state.job], state.result, 1)


@kernel
def run_steps(queue_address: int, worker_address: int, num_steps: int) -> bool:
    """Give each of a worker's lanes its next order and step them all, up to `num_steps` times.

    Where the worker has no compiled step, the caller steps the simulator after each call.
    Returns False once the worker has nothing left to do.
    """
    queue = view(JobQueue, queue_address)
    worker = view(RolloutWorker, worker_address)
    lanes = view(Lanes, worker.lanes)
    for _ in range(num_steps):
        is_busy = False
        for lane in range(worker.num_lanes):
            order = int(lanes.orders[lane])  # the one that the lane has just carried out
            if order == STEP and _count_step(queue, worker, lane):
                _finish_job(queue, worker, lane)
                order = HOLD
            if order != HOLD:
                _choose_action(queue, worker, lane)
                order = STEP
            elif queue.next_job[0] < queue.num_jobs:
                order = _start_next_job(queue, worker, lane)
            lanes.orders[lane] = order
            is_busy |= order != HOLD
        if not is_busy:
            return False
        if worker.step_function:
            call_step(worker.step_function, worker.lanes, 0, worker.num_lanes)
    return True
