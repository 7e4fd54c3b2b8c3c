"""The base of simulators whose state lies in structs and whose step is compiled."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, ClassVar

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

BLOCK = 32  # lanes that one core solves side by side
CHUNK = 128  # the most lanes that a thread takes at once, at the finest grain


class Lanes(Struct):
    """Where a compiled step finds its inputs and leaves its results, one for each lane."""

    orders: list[Byte]
    streams: list[Bits64]
    steps: list[Long]
    rewards: list[Double]
    terminated: list[Byte]
    truncated: list[Byte]
    success: list[Byte]
    levels: list[Long]
    actions: Address
    observations: Address
    task_records: Address
    states: Address
    max_steps: Long  # 0 for no limit


_RUNNING = "streams", "steps", "terminated", "truncated", "levels", "observations", "states"


@inline
def count_step(lanes: Lanes, lane: int) -> None:
    """Keep a lane's clock. A step calls this once for each lane that is not on hold."""
    lanes.steps[lane] = 0 if lanes.orders[lane] == RESET else lanes.steps[lane] + 1
    lanes.truncated[lane] = 0 < lanes.max_steps <= lanes.steps[lane]


class CompiledSimulator(Simulator):
    """Can be copied in mid-episode. Observations are float32 vectors; actions become float32."""

    observation_space: Box
    state_struct: ClassVar[type[Struct]]
    lanes_per_state: ClassVar[int] = 1
    """BLOCK where one struct holds a block of lanes, side by side."""

    grain: ClassVar[int] = BLOCK
    """The fewest lanes that are worth a thread: a multiple of BLOCK."""

    step_kernel: ClassVar[Callable[[int, int, int], None]]
    """`step_kernel(address of Lanes, start, stop)` carries out the orders of those lanes."""

    def __init__(self, num_lanes: int, task: Task, max_steps: int | None, num_threads: int) -> None:
        super().__init__(num_lanes, task)
        self.max_steps, self.num_threads = max_steps or 0, num_threads
        self.orders = np.zeros(num_lanes, np.uint8)
        self.streams = unseeded_streams(num_lanes)
        self.steps = np.zeros(num_lanes, np.int64)
        self.actions = np.zeros((num_lanes, *(self.action_space.shape or ())), np.float32)
        self.observations = np.zeros((num_lanes, *self.observation_space.shape), np.float32)
        self.task_records = np.repeat(self.encode(task), num_lanes)
        self.states = np.zeros(-(-num_lanes // self.lanes_per_state), self.state_struct.dtype)
        self._bind()

    @abstractmethod
    def encode(self, task: Any) -> np.ndarray:
        """A task as the one struct that the compiled step reads at each reset."""

    def _bind(self) -> None:
        self.lanes = Packed(Lanes, **{name: getattr(self, name) for name in Lanes.hints})

    @cached_property
    def step_address(self) -> int | None:  # type: ignore[override]
        return machine_code_address(type(self).step_kernel, (types.int64,) * 3)

    @cached_property
    def _crew(self) -> ThreadPool | None:
        blocks = -(-self.num_lanes // BLOCK)
        threads = min(self.num_threads, -(-self.num_lanes // self.grain))
        if threads == 1 or self.step_address is None:
            return None
        chunks = threads * -(-self.num_lanes // (threads * CHUNK * self.grain // BLOCK))
        bounds = [min(blocks * i // chunks * BLOCK, self.num_lanes) for i in range(chunks + 1)]
        return ThreadPool(self.step_address, self.lanes, bounds, threads)

    def check_task(self, task: Task) -> None:
        self.encode(task)

    def set_task(self, lane: int, task: Task) -> None:
        self.task_records[lane] = self.encode(task)
        super().set_task(lane, task)

    def set_tasks(self, lanes: Sequence[int], task: Task) -> None:
        record = self.encode(task)
        if isinstance(lanes, range) and lanes.step == 1:  # a slice is many times quicker
            self.task_records[lanes.start : lanes.stop] = record
            self.tasks[lanes.start : lanes.stop] = [task] * len(lanes)
            return
        self.task_records[lanes] = record
        for lane in lanes:
            self.tasks[lane] = task

    def seed(self, lane: int, seed: int) -> None:
        self.streams[lane] = seed % 2**64

    def advance(self, orders: np.ndarray, actions: np.ndarray | None) -> None:
        self.orders[...] = orders
        if actions is not None:
            self.actions[...] = actions
        self._step()

    @cached_property
    def _step(self) -> Callable[[], None]:
        if self._crew:
            return self._crew.run
        return bind_arguments(type(self).step_kernel, self.lanes.address, 0, self.num_lanes)

    def state(self) -> dict[str, Any] | None:
        arrays = {name: getattr(self, name).view(np.uint8) for name in _RUNNING}
        return {"layout": str(self.states.dtype), **arrays}

    def restore(self, state: dict[str, Any]) -> None:
        if state["layout"] != str(self.states.dtype):
            raise EvergymError("the episodes were saved by a version that laid them out otherwise")
        for name in _RUNNING:
            getattr(self, name).view(np.uint8)[...] = state[name]

    def close(self) -> None:
        self.__dict__.pop("_step", None)
        if crew := self.__dict__.pop("_crew", None):
            crew.close()

    def __getstate__(self) -> dict[str, Any]:
        addresses = "lanes", "step_address", "_crew", "_step"
        return {name: value for name, value in self.__dict__.items() if name not in addresses}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._bind()
