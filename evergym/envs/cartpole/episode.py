"""The compiled step: it resets or steps each lane, as ordered, and writes the lane's results.

Python calls only `step_lanes`, the `@kernel`. The `@inline` functions are merged into it.

The physics runs on a whole block at once, and what differs between lanes runs lane by lane. A set
of a block's lanes is a bit mask, with a bit for each slot, and `set_bits` iterates over its slots.
"""

import numpy as np

from evergym.compiled.jit import inline, kernel
from evergym.compiled.maths import ZERO, normal, random_bits
from evergym.compiled.simd import bitmask, clamp, fma, where
from evergym.compiled.simulator import BLOCK, Lanes, count_step
from evergym.compiled.structs import Byte, offset_by, set_bits, view
from evergym.core.simulator import RESET, STEP
from evergym.envs.cartpole.dynamics import MAX_FORCE, State, integrate
from evergym.envs.cartpole.observation import read_noisy_sensors, read_sensors, write_observation
from evergym.envs.cartpole.rewards import compute_gruau_reward, lanes_past_limits
from evergym.envs.cartpole.state import (
    NUM_POLES,
    STATE_SIZE,
    Block,
    TaskRecord,
    load_cart,
    load_column,
    load_pole,
    load_state,
    store_column,
    store_state,
)


@kernel
def step_lanes(address: int, start: int, stop: int) -> None:
    """Carry out the orders of the lanes from `start` up to `stop`.

    Args:
        address: The address of the simulator's `Lanes`, which points to all of its arrays.
        start: The first lane, a multiple of `BLOCK`. Each thread is given a range of lanes.
        stop: The lane after the last.
    """
    lanes = view(Lanes, address)
    for first_lane in range(start, stop, BLOCK):
        _step_block(lanes, first_lane, min(BLOCK, stop - first_lane))


@inline
def _step_block(lanes: Lanes, first_lane: int, num_lanes: int) -> None:
    """Carry out the orders of one block's lanes. A lane that is on hold does not change."""
    block = view(Block, lanes.states)[first_lane // BLOCK]
    options = view(TaskRecord, lanes.task_records)  # lane 0's record: all have the same options
    orders = offset_by(lanes.orders, first_lane)
    actions = offset_by(view(np.float32, lanes.actions), first_lane)

    stepping = _lanes_with_order(STEP, orders, num_lanes)
    resetting = _lanes_with_order(RESET, orders, num_lanes)
    active = stepping | resetting
    if not active:
        return

    for slot in range(num_lanes):
        block.action.of[slot] = actions[slot]
        block.stepping.of[slot] = orders[slot] == STEP
    failed = 0
    if stepping:
        next_state = _apply_actions(block, options)
        failed = lanes_past_limits(next_state) & stepping

    for slot in set_bits(resetting):
        _initialise_episode(lanes, first_lane + slot, block, slot)

    read_sensors(block)
    noisy = bitmask(load_column(block.sensor_noise) > ZERO)
    for slot in set_bits(noisy & active):
        read_noisy_sensors(block, slot, random_bits(lanes.streams, first_lane + slot))

    survived = stepping & ~failed
    stride = options.observation_stride
    observation_size = options.state_size // stride
    for slot in set_bits(active):
        lane = first_lane + slot
        has_failed = _contains(failed, slot)
        count_step(lanes, lane)
        lanes.rewards[lane] = _contains(survived, slot)
        lanes.terminated[lane] = has_failed
        lanes.success[lane] = lanes.steps[lane] - has_failed >= block.goal[slot]
        observation = offset_by(view(np.float32, lanes.observations), lane * observation_size)
        write_observation(block, slot, observation, observation_size, stride)

    if options.uses_gruau_reward:
        for slot in set_bits(stepping):
            lane = first_lane + slot
            has_failed = _contains(failed, slot)
            lanes.rewards[lane] = compute_gruau_reward(block, slot, lanes.steps[lane], has_failed)


@inline
def _apply_actions(block: Block, options: TaskRecord) -> State:
    """Push the carts of the lanes that step, and return the block's new state.

    Every lane is integrated, since that costs no more than one, and the others keep their state.
    """
    force = fma(load_column(block.action), options.force_per_action, options.force_at_zero)
    force = clamp(force, -MAX_FORCE, MAX_FORCE)

    state = load_state(block)
    pole_1 = load_pole(block.poles[0])
    pole_2 = load_pole(block.poles[1])
    integrated = integrate(state, force, load_cart(block), pole_1, pole_2)

    is_stepping = load_column(block.stepping) > ZERO
    next_state = where(is_stepping, integrated, state)
    store_column(block.applied, where(is_stepping, force, load_column(block.applied)))
    store_state(block, next_state)
    return next_state


@inline
def _initialise_episode(lanes: Lanes, lane: int, block: Block, slot: int) -> None:
    """Copy a lane's task into its slot, and put the lane in the task's starting state."""
    task = view(TaskRecord, lanes.task_records)[lane]
    block.cart_mass.of[slot] = task.cart.total_mass
    block.friction.of[slot] = task.cart.friction
    for index in range(NUM_POLES):
        pole = task.poles[index]
        columns = block.poles[index]
        columns.mass.of[slot] = pole.mass
        columns.moment.of[slot] = pole.moment
        columns.drag.of[slot] = pole.drag
        columns.gain.of[slot] = pole.gain
    block.sensor_noise.of[slot] = task.sensor_noise
    block.goal[slot] = task.goal

    for entry in range(STATE_SIZE):
        block.state[entry].of[slot] = task.start[entry]
    noise_bits = random_bits(lanes.streams, lane)  # every reset draws, with noise or without
    if task.start_noise:
        for entry in range(task.state_size):
            block.state[entry].of[slot] += task.start_noise * normal(noise_bits, entry)


@inline
def _lanes_with_order(order: int, orders: list[Byte], num_lanes: int) -> int:
    """Return a bit mask of the lanes that have this order."""
    mask = 0
    for slot in range(num_lanes):
        mask |= int(orders[slot] == order) << slot
    return mask


@inline
def _contains(mask: int, slot: int) -> int:
    """Return 1 if a bit mask contains this slot, and 0 if not."""
    return (mask >> slot) & 1
