"""A simulator whose lanes are simulations of one MuJoCo model."""

import ctypes
import os
import weakref
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import mujoco
import numpy as np
from gymnasium.vector.utils import create_empty_array
from mujoco.batch import Batch

from evergym.compiled.jit import bind_arguments, kernel
from evergym.core.errors import EvergymError
from evergym.core.seeding import next_generator, unseeded_streams
from evergym.core.simulator import HOLD, RESET, STEP, Simulator, lanes_with_order
from evergym.core.task import Task

Integrator = Literal["implicitfast", "rk4"]

TIMESTEP = 0.01  # s
SUBSTEPS = 5
LARGEST = mujoco.mjMAXVAL  # past this, MuJoCo takes a simulation to have diverged
_START_NOISE = 0.1
_TROUBLES = {
    mujoco.mjtWarning.mjWARN_BADQPOS: "a position",
    mujoco.mjtWarning.mjWARN_BADQVEL: "a velocity",
    mujoco.mjtWarning.mjWARN_BADQACC: "an acceleration",
}
_WARNINGS = slice(int(min(_TROUBLES, key=int)), int(max(_TROUBLES, key=int)) + 1)
_BATCH_REFERENCES = "batch", "views", "_kernels"


@kernel
def _control(
    orders: np.ndarray, actions: np.ndarray, strengths: np.ndarray, ctrl: np.ndarray
) -> int:
    """Returns how many lanes step."""
    count = 0
    for lane in range(len(orders)):
        if orders[lane] == STEP:
            count += 1
            for motor in range(ctrl.shape[1]):
                # Clipped first, or a large action would make up for a weak leg.
                action = min(max(actions[lane, motor], -1.0), 1.0)
                ctrl[lane, motor] = action * strengths[lane, motor]
    return count


@kernel
def _count_step(
    orders: np.ndarray,
    motion: np.ndarray,
    warnings: np.ndarray,
    steps: np.ndarray,
    max_steps: int,
    truncated: np.ndarray,
) -> bool:
    """Keep the clocks of the lanes that stepped. Returns whether all of them are sound."""
    sound = True
    for lane in range(len(orders)):
        if orders[lane] == STEP:
            steps[lane] += 1
            truncated[lane] = 0 < max_steps <= steps[lane]
            for index in range(warnings.shape[1]):
                sound &= warnings[lane, index] == 0
            for index in range(motion.shape[1]):
                sound &= abs(motion[lane, index]) < LARGEST
    return sound


class _Kernels(NamedTuple):
    control: Callable[[], int]
    count_step: Callable[[], bool]
    judge: Callable[[], bool]
    observers: Sequence[Callable[[], None]]


def new_spec(integrator: Integrator) -> mujoco.MjSpec:
    spec = mujoco.MjSpec()
    spec.option.timestep = TIMESTEP
    spec.option.integrator = getattr(mujoco.mjtIntegrator, f"mjINT_{integrator.upper()}")
    return spec


_with_threads: weakref.WeakSet[MujocoSimulator] = weakref.WeakSet()


def _abandon_inherited_batches() -> None:
    """In a forked child, make each threaded simulator build a new batch when it next needs one.

    A child has none of its parent's threads. It would wait for them for ever if it stepped the
    parent's batch, or freed it, so the batch gets a reference that is never given back.
    """
    for simulator in list(_with_threads):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(simulator.batch))
        simulator._release_batch()


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(after_in_child=_abandon_inherited_batches)


class MujocoSimulator(Simulator):
    """Can be copied or forked in mid-episode.

    A lane that diverges ends, and keeps its last observation.
    """

    fps = 1 / (TIMESTEP * SUBSTEPS)
    rollout_lanes = 128

    def __init__(
        self,
        model: mujoco.MjModel,
        num_lanes: int,
        task: Task,
        max_steps: int | None,
        num_threads: int,
    ) -> None:
        super().__init__(num_lanes, task)
        self.model, self.max_steps = model, max_steps or 0
        self.num_threads = min(num_threads, num_lanes)
        self.streams = unseeded_streams(num_lanes)
        self.steps = np.zeros(num_lanes, np.int64)
        self.observations = create_empty_array(self.observation_space, num_lanes)
        self.reasons = np.full(num_lanes, "", object)
        """Why each lane's episode has ended by its rules, if it has."""
        self.orders = np.zeros(num_lanes, np.uint8)
        self.actions, self.strengths = (
            np.zeros((num_lanes, model.nu)),
            np.ones((num_lanes, model.nu)),
        )
        self.bind()
        self._default_state = self.batch.state[0].copy()

    def bind(self) -> None:
        """Make the batch, and take the views of it that are used at every step."""
        self.batch = Batch(self.model, self.num_lanes, self.num_threads)
        if self.num_threads > 1:
            _with_threads.add(self)
        self.views = {name: self.batch.bind(name) for name in ("qpos", "qvel", "ctrl")}
        self.views["motion"] = self.batch.state[:, 1 : 1 + self.model.nq + self.model.nv]
        self.views["warnings"] = self.batch.warning[:, _WARNINGS, 1]

    @cached_property
    def batch(self) -> Batch:
        """MuJoCo's simulations. After a copy, a fork or `close`, the first use builds them anew."""
        self._rebuild_batch()
        return self.batch

    @cached_property
    def views(self) -> dict[str, np.ndarray]:
        """Live arrays of the batch, by name."""
        self._rebuild_batch()
        return self.views

    def _rebuild_batch(self) -> None:
        self.bind()
        self.restored()
        self.batch.state[...] = self._saved_physics

    def _physics(self) -> np.ndarray:
        """Copy MuJoCo's state of every lane. A view would keep the batch and its threads alive."""
        physics: np.ndarray = self.batch.state if "batch" in vars(self) else self._saved_physics
        return physics.copy()

    def _release_batch(self) -> None:
        """Keep the lanes' state, and drop every reference to the batch, which ends its threads."""
        self._saved_physics = self._physics()
        _with_threads.discard(self)
        for name in _BATCH_REFERENCES:
            vars(self).pop(name, None)

    def close(self) -> None:
        if self.num_threads > 1:
            self._release_batch()
            self.num_threads = 1  # so that a later picture or step starts no threads

    @abstractmethod
    def start(self, lane: int, rng: np.random.Generator) -> None:
        """Set up a lane's episode from its task. The lane is in the model's default state."""

    def started(self, lanes: list[int]) -> None:
        """Called once all of these lanes have been through `start`."""

    def take(self, actions: np.ndarray) -> None:
        self.actions[...] = actions

    @abstractmethod
    def judge(self) -> Callable[[], bool]:
        """A bound kernel that scores each lane whose order is STEP, and says whether any ended."""

    @abstractmethod
    def decide(self, lanes: list[int]) -> None:
        """Of these lanes, some have ended: write their `reasons`, and what else `judge` left."""

    @abstractmethod
    def observers(self) -> Sequence[Callable[[], None]]:
        """Bound kernels that write the observations of each lane whose order is not HOLD."""

    @cached_property
    def _kernels(self) -> _Kernels:
        orders, views = self.orders, self.views
        clocks = self.steps, self.max_steps, self.truncated
        return _Kernels(
            bind_arguments(_control, orders, self.actions, self.strengths, views["ctrl"]),
            bind_arguments(_count_step, orders, views["motion"], views["warnings"], *clocks),
            self.judge(),
            self.observers(),
        )

    def clear(self, lane: int) -> None:
        """Undo what `judge` and `decide` write."""
        self.rewards[lane] = self.terminated[lane] = self.success[lane] = 0
        self.reasons[lane] = ""

    def arrays(self) -> dict[str, np.ndarray]:
        """Those that, with MuJoCo's own state, hold the running episodes."""
        names = "rewards", "terminated", "truncated", "success", "steps", "streams", "reasons"
        seen = self.observations
        own = seen if isinstance(seen, dict) else {"observations": seen}
        return {name: getattr(self, name) for name in names} | own

    def restored(self) -> None:
        """Called when `arrays` have come from a copy or a checkpoint."""

    def shake(self, lane: int, rng: np.random.Generator) -> None:
        """Add the noise of a start."""
        qpos = self.views["qpos"][lane]
        qpos += rng.uniform(-_START_NOISE, _START_NOISE, self.model.nq)
        mujoco.mj_normalizeQuat(self.model, qpos)
        self.views["qvel"][lane] = rng.normal(0, _START_NOISE, self.model.nv)

    def seed(self, lane: int, seed: int) -> None:
        self.streams[lane] = seed % 2**64

    def advance(self, orders: np.ndarray, actions: np.ndarray | None) -> None:
        control, count_step, judge, observers = self._kernels
        self.orders[...] = orders
        if actions is not None:
            self.take(actions)
        if stepping := control():
            self.batch.step(None if stepping == self.num_lanes else self.orders == STEP, SUBSTEPS)
            # MuJoCo checks a state before it steps, so the last one has not been checked.
            if not count_step():
                for lane in lanes_with_order(STEP, self.orders):
                    self._end_if_diverged(lane)
            if judge():
                self.decide(lanes_with_order(STEP, self.orders))
        if stepping < self.num_lanes and (lanes := lanes_with_order(RESET, self.orders)):
            self._reset(lanes)
        for observe in observers:
            observe()

    def _end_if_diverged(self, lane: int) -> None:
        counts = self.views["warnings"][lane]
        if not counts.any() and abs(self.views["motion"][lane]).max() < LARGEST:
            return
        what = list(_TROUBLES.values())[counts.argmax()] if counts.any() else "the state"
        self.clear(lane)
        self.reasons[lane] = f"diverged: {what} was not finite, or was over {LARGEST:.0e}"
        self.terminated[lane], self.orders[lane] = True, HOLD
        self.batch.reset([lane], stage=mujoco.mjtStage.mjSTAGE_NONE)

    def _reset(self, lanes: list[int]) -> None:
        for lane in lanes:
            self.batch.state[lane] = self._default_state
            self.clear(lane)
            self.truncated[lane] = self.steps[lane] = 0
            self.start(lane, next_generator(self.streams, lane))
        self.started(lanes)

    @cached_property
    def _posed(self) -> mujoco.MjData:
        return mujoco.MjData(self.model)

    def pose(self, lane: int) -> mujoco.MjData:
        """A lane's state, with every geom in its place, until the next call."""
        mujoco.mj_kinematics(self.model, self.batch.get_data(lane, self._posed))
        return self._posed

    def state(self) -> dict[str, Any] | None:
        arrays = self.arrays().items()
        plain = {name: own.tolist() if own.dtype == object else own for name, own in arrays}
        return {"physics": self._physics(), **plain}

    def restore(self, state: dict[str, Any]) -> None:
        if state["physics"].shape != self.batch.state.shape:
            raise EvergymError("the episodes were saved by a MuJoCo that laid them out otherwise")
        for name, array in self.arrays().items():
            array[...] = state[name]
        self.restored()
        self.batch.state[...] = state["physics"]

    def __getstate__(self) -> dict[str, Any]:
        left_out = *_BATCH_REFERENCES, "_posed"
        attributes = {name: value for name, value in vars(self).items() if name not in left_out}
        return attributes | {"_saved_physics": self._physics()}
