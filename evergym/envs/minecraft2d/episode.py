"""The compiled step: it resets or steps each lane, as ordered, and writes the lane's results."""

from typing import Annotated

import numpy as np

from evergym.compiled.jit import inline, kernel
from evergym.compiled.maths import random_bits
from evergym.compiled.simulator import Lanes, count_step
from evergym.compiled.structs import Bits64, Struct, offset_by, stack_structs, view
from evergym.core.simulator import HOLD, RESET
from evergym.envs.minecraft2d.dynamics import apply_action
from evergym.envs.minecraft2d.observation import (
    observation_size,
    prefetch_windows,
    write_observation,
)
from evergym.envs.minecraft2d.rewards import has_lost, has_won, level_reward
from evergym.envs.minecraft2d.state import TaskRecord, World
from evergym.envs.minecraft2d.terrain import generate_world

_UNLIMITED_TRIES = 2**62  # safe, since a task is accepted only once it has given solvable worlds


class _RandomStream(Struct):
    state: Annotated[list[Bits64], 1]


@kernel
def step_lanes(address: int, start: int, stop: int) -> None:
    """Carry out the orders of the lanes from `start` up to `stop`, of the `Lanes` at `address`."""
    lanes = view(Lanes, address)
    worlds = view(World, lanes.states)
    window_width = view(TaskRecord, lanes.task_records).window_width
    for lane in range(start, stop):
        prefetch_windows(worlds, lane, stop, window_width)
        if lanes.orders[lane] != HOLD:
            _step_lane(lanes, lane)


@inline
def _step_lane(lanes: Lanes, lane: int) -> None:
    world = view(World, lanes.states)[lane]
    task = view(TaskRecord, lanes.task_records)[lane]
    count_step(lanes, lane)

    lanes.rewards[lane] = 0
    if lanes.orders[lane] == RESET:
        _initialise_episode(world, task, random_bits(lanes.streams, lane))
    elif not lanes.terminated[lane]:
        action = int(view(np.float32, lanes.actions)[lane])
        gained_level = apply_action(world, action)
        if gained_level:
            lanes.rewards[lane] = level_reward(task, world.level)

    lanes.success[lane] = has_won(world)
    lanes.terminated[lane] = has_won(world) or has_lost(world)
    lanes.levels[lane] = world.level
    observations = view(np.float32, lanes.observations)
    observation = offset_by(observations, lane * observation_size(task.window_width))
    write_observation(world, task.window_width, observation)


@inline
def _initialise_episode(world: World, task: TaskRecord, drawn_seed: Bits64) -> None:
    """Generate a world from the task's layout seed, or from `drawn_seed` if it has none."""
    stream = stack_structs(_RandomStream, 1).state
    stream[0] = task.layout_seed if task.has_fixed_layout else drawn_seed
    generate_world(world, task, stream, _UNLIMITED_TRIES)
    world.level = 0
    world.time_left = world.clock
