"""The base class of simulators whose state lies in structs and whose step is compiled."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, ClassVar, override

import numpy as np
from gymnasium.spaces import Box
from numba import types

from evergym.compiled.jit import bind_arguments, inline
from evergym.compiled.numba_internals import machine_code_address
from evergym.compiled.structs import Address, Bits64, Byte, Double, Long, Packed, Struct
from evergym.compiled.thread_pool import ThreadPool
from evergym.core.errors import EvergymError
from evergym.core.seeding import unseeded_streams
from evergym.core.simulator import RESET, Simulator
from evergym.core.task import Task

BLOCK = 32
"""The number of lanes that one core solves side by side."""

CHUNK = 128
"""The most lanes that a thread takes at once, if the simulator's `grain` is one block."""

# The arrays that make up the running episodes. Their names are keys of a checkpoint.
_SAVED_ARRAYS = "streams", "steps", "terminated", "truncated", "levels", "observations", "states"

# The attributes that hold addresses, which would be wrong in a copy.
_NOT_COPIED = "lanes", "step_address", "_thread_pool", "_step"


class Lanes(Struct):
    """Tells a compiled step where to find its inputs and leave its results, for every lane.

    Each field is the attribute of `CompiledSimulator` that has the same name.
    """

    orders: list[Byte]
    streams: list[Bits64]  # the state of each lane's random stream
    steps: list[Long]  # the steps taken in each lane's episode
    rewards: list[Double]
    terminated: list[Byte]
    truncated: list[Byte]
    success: list[Byte]
    levels: list[Long]
    actions: Address  # of a float32 row for each lane
    observations: Address  # of a float32 row for each lane
    task_records: Address  # of what `encode` gave for each lane's task
    states: Address  # of an array of the simulator's `state_struct`
    max_steps: Long  # 0 for no limit


@inline
def count_step(lanes: Lanes, lane: int) -> None:
    """Count a lane's steps, and truncate its episode at the limit.

    A step kernel calls this once for each lane that is not on hold.
    """
    lanes.steps[lane] = 0 if lanes.orders[lane] == RESET else lanes.steps[lane] + 1
    lanes.truncated[lane] = 0 < lanes.max_steps <= lanes.steps[lane]


class CompiledSimulator(Simulator):
    """Runs a compiled step on arrays that hold the whole state, so a copy is always complete.

    A subclass sets the spaces, `state_struct` and `step_kernel`, and implements `encode`. Its
    observations are float32 vectors, and its actions are converted to float32.

    Args:
        num_lanes: The number of lanes.
        task: The task that every lane starts with.
        max_steps: The step limit of an episode, or None for no limit.
        num_threads: The most threads to step the lanes on.
    """

    observation_space: Box

    state_struct: ClassVar[type[Struct]]
    """The struct that holds the state of `lanes_per_state` lanes."""

    lanes_per_state: ClassVar[int] = 1
    """Set this to BLOCK if one struct holds a block of lanes, side by side."""

    grain: ClassVar[int] = BLOCK
    """The fewest lanes that are worth a thread. It is a multiple of BLOCK."""

    step_kernel: ClassVar[Callable[[int, int, int], None]]
    """`step_kernel(address of Lanes, start, stop)` carries out the orders of those lanes."""

    def __init__(self, num_lanes: int, task: Task, max_steps: int | None, num_threads: int) -> None:
        super().__init__(num_lanes, task)
        self.max_steps = max_steps or 0
        self.num_threads = num_threads
        self.orders = np.zeros(num_lanes, np.uint8)
        self.streams = unseeded_streams(num_lanes)
        self.steps = np.zeros(num_lanes, np.int64)
        self.actions = np.zeros((num_lanes, *(self.action_space.shape or ())), np.float32)
        self.observations = np.zeros((num_lanes, *self.observation_space.shape), np.float32)
        self.task_records = np.repeat(self.encode(task), num_lanes)
        num_states = math.ceil(num_lanes / self.lanes_per_state)
        self.states = np.zeros(num_states, self.state_struct.dtype)
        self._pack_lanes()

    @abstractmethod
    def encode(self, task: Any) -> np.ndarray:
        """Return a task as the one struct that the compiled step reads at each reset."""

    def _pack_lanes(self) -> None:
        self.lanes = Packed(Lanes, **{name: getattr(self, name) for name in Lanes.hints})

    @cached_property
    @override
    def step_address(self) -> int | None:  # type: ignore[override]
        argument_types = types.int64, types.int64, types.int64
        return machine_code_address(type(self).step_kernel, argument_types)

    @cached_property
    def _thread_pool(self) -> ThreadPool | None:
        """The threads that share a step, or None if the caller does it alone."""
        threads = min(self.num_threads, math.ceil(self.num_lanes / self.grain))
        if threads == 1 or self.step_address is None:
            return None
        return ThreadPool(self.step_address, self.lanes, self._chunk_bounds(threads), threads)

    def _chunk_bounds(self, threads: int) -> list[int]:
        """Split the lanes evenly into chunks of whole blocks, with as many for each thread."""
        max_chunk_lanes = CHUNK * self.grain // BLOCK
        num_chunks = threads * math.ceil(self.num_lanes / (threads * max_chunk_lanes))
        num_blocks = math.ceil(self.num_lanes / BLOCK)
        first_blocks = [num_blocks * chunk // num_chunks for chunk in range(num_chunks + 1)]
        return [min(block * BLOCK, self.num_lanes) for block in first_blocks]

    @cached_property
    def _step(self) -> Callable[[], None]:
        """The function that carries out every lane's order."""
        if self._thread_pool:
            return self._thread_pool.run
        return bind_arguments(type(self).step_kernel, self.lanes.address, 0, self.num_lanes)

    @override
    def check_task(self, task: Task) -> None:
        self.encode(task)

    @override
    def set_task(self, lane: int, task: Task) -> None:
        self.task_records[lane] = self.encode(task)
        super().set_task(lane, task)

    @override
    def set_tasks(self, lanes: Sequence[int], task: Task) -> None:
        record = self.encode(task)
        if isinstance(lanes, range) and lanes.step == 1:  # a slice is many times quicker
            self.task_records[lanes.start : lanes.stop] = record
            self.tasks[lanes.start : lanes.stop] = [task] * len(lanes)
            return
        self.task_records[lanes] = record
        for lane in lanes:
            self.tasks[lane] = task

    @override
    def seed(self, lane: int, seed: int) -> None:
        self.streams[lane] = seed % 2**64

    @override
    def advance(self, orders: np.ndarray, actions: np.ndarray | None) -> None:
        self.orders[...] = orders
        if actions is not None:
            self.actions[...] = actions
        self._step()

    @override
    def state(self) -> dict[str, Any] | None:
        # safetensors has no structured dtypes, so the arrays are saved as bytes.
        arrays = {name: getattr(self, name).view(np.uint8) for name in _SAVED_ARRAYS}
        return {"layout": str(self.states.dtype), **arrays}

    @override
    def restore(self, state: dict[str, Any]) -> None:
        if state["layout"] != str(self.states.dtype):
            raise EvergymError("the episodes were saved by a version that laid them out otherwise")
        for name in _SAVED_ARRAYS:
            getattr(self, name).view(np.uint8)[...] = state[name]

    @override
    def close(self) -> None:
        # Forgetting the cached properties lets a later step make them again.
        self.__dict__.pop("_step", None)
        thread_pool = self.__dict__.pop("_thread_pool", None)
        if thread_pool:
            thread_pool.close()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name not in _NOT_COPIED}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._pack_lanes()
