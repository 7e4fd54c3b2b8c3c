"""A simulator with no equations: a network predicts each step's change and reward."""

from typing import Annotated, Any

import numpy as np
from gymnasium import Space

from evergym.compiled.jit import kernel
from evergym.compiled.maths import uniform
from evergym.compiled.simd import clamp
from evergym.compiled.simulator import CompiledSimulator, Lanes, count_step
from evergym.compiled.structs import Address, Long, Struct, copy, offset_by, view
from evergym.core.simulator import HOLD, RESET
from evergym.core.task import Task
from evergym.policies.forward import PADDING, Layout, act

MAX_INPUTS, MAX_UNITS = 64, 256  # observations and actions together; nonlinear units


class Entry(Struct):
    """What is known of one observation: for its low side, then its high one."""

    reach: Annotated[list[float], 2]  # predictions are clipped here
    wall: Annotated[list[float], 2]
    wall_reward: Annotated[list[float], 2]


class Model(Struct):
    layout: Address
    parameters: list[float]
    entries: list[Entry]
    num_entries: Long
    starts: list[float]
    num_starts: Long
    least_reward: float
    most_reward: float


class ModelTask(Task):
    packed: Any = None  # a Model


class _Record(Struct):
    model: Address


class _Scratch(Struct):
    model: Address
    inputs: Annotated[list[float], MAX_INPUTS]
    outputs: Annotated[list[float], MAX_INPUTS]
    memory: Annotated[list[float], 4 * MAX_INPUTS + 2 * MAX_UNITS + PADDING]


@kernel
def _step(address: int, start: int, stop: int) -> None:
    lanes = view(Lanes, address)
    for lane in range(start, stop):
        if lanes.orders[lane] == HOLD:
            continue
        count_step(lanes, lane)
        own, starting = view(_Scratch, lanes.states)[lane], lanes.orders[lane] == RESET
        if starting:
            own.model = view(_Record, lanes.task_records)[lane].model
        lanes.rewards[lane], lanes.terminated[lane] = 0, False
        if not own.model:
            continue
        model = view(Model, own.model)
        size, layout = model.num_entries, view(Layout, model.layout)
        seen = offset_by(view(np.float32, lanes.observations), lane * size)
        if starting:
            chosen = int(uniform(lanes.streams, lane) * model.num_starts)
            copy(seen, offset_by(model.starts, chosen * size), size)
            continue
        actions = layout.sizes[0] - size
        copy(own.inputs, seen, size)
        copy(
            offset_by(own.inputs, size),
            offset_by(view(np.float32, lanes.actions), lane * actions),
            actions,
        )
        act(layout, model.parameters, own.inputs, own.memory, own.outputs, lanes.streams, False)
        lanes.rewards[lane] = clamp(own.outputs[size], model.least_reward, model.most_reward)
        for index in range(size):
            entry, value = model.entries[index], seen[index] + own.outputs[index]
            seen[index] = clamp(value, entry.reach[0], entry.reach[1])
            if value < entry.wall[0] or value > entry.wall[1]:
                lanes.terminated[lane] = True
                lanes.rewards[lane] = entry.wall_reward[int(value > entry.wall[1])]


class ModelSimulator(CompiledSimulator):
    state_struct = _Scratch
    step_kernel = _step

    def __init__(
        self,
        num_lanes: int,
        task: ModelTask,
        max_steps: int | None,
        num_threads: int,
        observation_space: Any,
        action_space: Space[Any],
    ) -> None:
        self.observation_space, self.action_space = observation_space, action_space
        super().__init__(num_lanes, task, max_steps, num_threads)

    def encode(self, task: ModelTask) -> np.ndarray:
        return np.array((task.packed.address if task.packed else 0,), _Record.dtype)
