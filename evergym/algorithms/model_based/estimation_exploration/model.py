"""A simulator with no equations: a network predicts each step's change and reward."""

from typing import Annotated, Any, override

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

MAX_INPUTS = 64  # observations and actions together
MAX_UNITS = 256  # nonlinear hidden units
_LOW = 0
_HIGH = 1


class ObservationLimits(Struct):
    """The limits of one observation. Each field has a value for the low side, then the high."""

    clip: Annotated[list[float], 2]  # predictions are clipped to these
    termination: Annotated[list[float], 2]  # the episode ends beyond these
    terminal_reward: Annotated[list[float], 2]  # the reward of a step that ends it so


class Model(Struct):
    """A learned model of an environment: its network, and where its episodes start and end."""

    layout: Address  # of the network's `Layout`
    parameters: list[float]
    limits: list[ObservationLimits]
    num_observations: Long
    start_observations: list[float]  # a row for each recorded episode
    num_starts: Long
    lowest_reward: float  # predicted rewards are clipped to these two
    highest_reward: float


class ModelTask(Task):
    """The task of a `ModelSimulator`, which says what model a lane runs."""

    model: Any = None  # a packed `Model`; with None, a lane does nothing


class _TaskRecord(Struct):
    model: Address  # 0 for none


class _LaneState(Struct):
    """The model of a lane's episode, and room to run it. The observation is the whole state."""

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
        state = view(_LaneState, lanes.states)[lane]
        is_reset = lanes.orders[lane] == RESET
        if is_reset:
            state.model = view(_TaskRecord, lanes.task_records)[lane].model
        lanes.rewards[lane] = 0
        lanes.terminated[lane] = False
        if not state.model:
            continue
        model = view(Model, state.model)
        size = model.num_observations
        observation = offset_by(view(np.float32, lanes.observations), lane * size)

        # An episode starts where a random one of the recorded episodes did.
        if is_reset:
            episode = int(uniform(lanes.streams, lane) * model.num_starts)
            copy(observation, offset_by(model.start_observations, episode * size), size)
            continue

        # The network takes the observation and the action, and gives the changes and the reward.
        layout = view(Layout, model.layout)
        action_size = layout.sizes[0] - size
        action = offset_by(view(np.float32, lanes.actions), lane * action_size)
        copy(state.inputs, observation, size)
        copy(offset_by(state.inputs, size), action, action_size)
        act(
            layout,
            model.parameters,
            state.inputs,
            state.memory,
            state.outputs,
            lanes.streams,
            False,
        )
        lanes.rewards[lane] = clamp(state.outputs[size], model.lowest_reward, model.highest_reward)

        for index in range(size):
            limits = model.limits[index]
            value = observation[index] + state.outputs[index]
            observation[index] = clamp(value, limits.clip[_LOW], limits.clip[_HIGH])
            if value > limits.termination[_HIGH]:
                lanes.terminated[lane] = True
                lanes.rewards[lane] = limits.terminal_reward[_HIGH]
            elif value < limits.termination[_LOW]:
                lanes.terminated[lane] = True
                lanes.rewards[lane] = limits.terminal_reward[_LOW]


class ModelSimulator(CompiledSimulator):
    """Runs a learned `Model` in each lane, in the spaces of the environment that it models."""

    state_struct = _LaneState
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
        self.observation_space = observation_space
        self.action_space = action_space
        super().__init__(num_lanes, task, max_steps, num_threads)

    @override
    def encode(self, task: ModelTask) -> np.ndarray:
        address = 0 if task.model is None else task.model.address
        return np.array((address,), _TaskRecord.dtype)
