"""The base of the simulators whose lanes are simulations of one MuJoCo model."""

import ctypes
import os
import weakref
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, override

import mujoco
import numpy as np
from gymnasium.vector.utils import create_empty_array
from mujoco.batch import Batch

from evergym.compiled.jit import bind_arguments
from evergym.core.errors import EvergymError
from evergym.core.seeding import next_generator, unseeded_streams
from evergym.core.simulator import HOLD, RESET, STEP, Simulator, lanes_with_order
from evergym.core.task import Task
from evergym.envs.creatures import kernels
from evergym.envs.creatures.physics import MAX_VALUE, SUBSTEPS, TIMESTEP

_START_NOISE = 0.1

# MuJoCo's warnings of divergence, and what each is about. Their numbers are consecutive.
_DIVERGENCE_WARNINGS = {
    int(mujoco.mjtWarning.mjWARN_BADQPOS): "a position",
    int(mujoco.mjtWarning.mjWARN_BADQVEL): "a velocity",
    int(mujoco.mjtWarning.mjWARN_BADQACC): "an acceleration",
}
_FIRST_WARNING = min(_DIVERGENCE_WARNINGS)
_LAST_WARNING = max(_DIVERGENCE_WARNINGS)
_WARNING_COUNT = 1  # the entry of a warning's record that says how often it was raised

# The attributes that keep a batch, and so its threads, alive.
_BATCH_REFERENCES = ("batch", "batch_arrays", "_step_kernels")


class _StepKernels(NamedTuple):
    """The kernels of a step, in order. They are bound to their arrays once, to make calls cheap."""

    set_controls: Callable[[], int]
    count_and_check_steps: Callable[[], bool]
    compute_rewards: Callable[[], bool]
    write_observations: Sequence[Callable[[], None]]


class MujocoSimulator(Simulator):
    """Steps a `mujoco.batch.Batch` that has a simulation for each lane.

    A subclass sets its spaces, calls this constructor, and gives the four abstract methods below.
    A lane that diverges ends, and keeps its last observation. The simulator can be copied or forked
    in mid-episode.

    Args:
        model: The model that every lane simulates.
        num_lanes: The number of simulations.
        task: The first task of every lane.
        max_steps: The step at which an episode is truncated, or None for no limit.
        num_threads: The most threads to step with.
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
        self.model = model
        self.max_steps = max_steps or 0
        self.num_threads = min(num_threads, num_lanes)
        self.streams = unseeded_streams(num_lanes)
        self.steps = np.zeros(num_lanes, np.int64)
        self.observations = create_empty_array(self.observation_space, num_lanes)
        self.orders = np.zeros(num_lanes, np.uint8)
        self.actions = np.zeros((num_lanes, model.nu))

        self.strengths = np.ones((num_lanes, model.nu))
        """The share of its full torque that each motor has."""

        self.reasons = np.full(num_lanes, "", object)
        """Why each lane's episode has ended by its rules, or "" if it has not."""

        self.build_batch()
        self._default_state = self.batch.state[0].copy()

    # What a subclass must give.

    @abstractmethod
    def initialise_episode(self, lane: int, rng: np.random.Generator) -> None:
        """Set up a lane's episode from its task. The lane is in the model's default state."""

    @abstractmethod
    def bind_observation_kernels(self) -> Sequence[Callable[[], None]]:
        """Return the kernels that write the observation of each lane whose order is not HOLD."""

    @abstractmethod
    def bind_reward_kernel(self) -> Callable[[], bool]:
        """Return the kernel that computes the reward of each lane whose order is STEP.

        The kernel returns whether any episode has ended. Only then is `end_episodes` called, so
        most steps run no Python for each lane.
        """

    @abstractmethod
    def end_episodes(self, lanes: list[int]) -> None:
        """Write the `reasons`, and any final results, of those of these lanes that have ended."""

    # What a subclass may extend.

    def set_actions(self, actions: np.ndarray) -> None:
        """Copy a batch of actions into `self.actions`, which has a column for each motor."""
        self.actions[...] = actions

    def clear_results(self, lane: int) -> None:
        """Erase what the reward kernel and `end_episodes` wrote for a lane."""
        self.rewards[lane] = 0
        self.terminated[lane] = False
        self.success[lane] = False
        self.reasons[lane] = ""

    def after_reset(self, lanes: list[int]) -> None:
        """Finish a reset, once all of these lanes have been through `initialise_episode`."""

    def episode_arrays(self) -> dict[str, np.ndarray]:
        """Return the arrays that, with MuJoCo's state, hold the episodes, by their saved names."""
        arrays = {
            "rewards": self.rewards,
            "terminated": self.terminated,
            "truncated": self.truncated,
            "success": self.success,
            "steps": self.steps,
            "streams": self.streams,
            "reasons": self.reasons,
        }
        if isinstance(self.observations, dict):
            return arrays | self.observations
        return arrays | {"observations": self.observations}

    def after_restore(self) -> None:
        """Bring the batch into line with `episode_arrays`, after a copy or a checkpoint."""

    def build_batch(self) -> None:
        """Make the batch, and take the views of it that every step uses."""
        self.batch = Batch(self.model, self.num_lanes, self.num_threads)
        if self.num_threads > 1:
            _threaded_simulators.add(self)
        self.batch_arrays = {name: self.batch.bind(name) for name in ("qpos", "qvel", "ctrl")}
        # MuJoCo's state begins with the time, and then has qpos and qvel side by side.
        self.batch_arrays["qpos_qvel"] = self.batch.state[:, 1 : 1 + self.model.nq + self.model.nv]
        warnings = self.batch.warning[:, _FIRST_WARNING : _LAST_WARNING + 1]
        self.batch_arrays["warnings"] = warnings[:, :, _WARNING_COUNT]

    # Stepping and resetting.

    @override
    def seed(self, lane: int, seed: int) -> None:
        self.streams[lane] = seed % 2**64

    @override
    def advance(self, orders: np.ndarray, actions: np.ndarray | None) -> None:
        set_controls, count_and_check_steps, compute_rewards, observers = self._step_kernels
        self.orders[...] = orders
        if actions is not None:
            self.set_actions(actions)

        num_stepping = set_controls()
        all_are_stepping = num_stepping == self.num_lanes
        if num_stepping:
            self.batch.step(None if all_are_stepping else self.orders == STEP, SUBSTEPS)
            all_stable = count_and_check_steps()
            if not all_stable:
                for lane in lanes_with_order(STEP, self.orders):
                    self._end_if_diverged(lane)
            any_ended = compute_rewards()
            if any_ended:
                self.end_episodes(lanes_with_order(STEP, self.orders))

        if not all_are_stepping:
            resetting = lanes_with_order(RESET, self.orders)
            if resetting:
                self._reset(resetting)

        for write_observations in observers:
            write_observations()

    @cached_property
    def _step_kernels(self) -> _StepKernels:
        arrays = self.batch_arrays
        set_controls = bind_arguments(
            kernels.set_controls, self.orders, self.actions, self.strengths, arrays["ctrl"]
        )
        count_and_check_steps = bind_arguments(
            kernels.count_and_check_steps,
            self.orders,
            arrays["qpos_qvel"],
            arrays["warnings"],
            self.steps,
            self.max_steps,
            self.truncated,
        )
        return _StepKernels(
            set_controls,
            count_and_check_steps,
            self.bind_reward_kernel(),
            self.bind_observation_kernels(),
        )

    def _end_if_diverged(self, lane: int) -> None:
        warning_counts = self.batch_arrays["warnings"][lane]
        if warning_counts.any():
            cause = _DIVERGENCE_WARNINGS[_FIRST_WARNING + int(warning_counts.argmax())]
        elif abs(self.batch_arrays["qpos_qvel"][lane]).max() < MAX_VALUE:
            return
        else:
            cause = "the state"
        self.clear_results(lane)
        self.reasons[lane] = f"diverged: {cause} was not finite, or was over {MAX_VALUE:.0e}"
        self.terminated[lane] = True
        self.orders[lane] = HOLD  # so that the rest of this step leaves its results alone
        self.batch.reset([lane], stage=mujoco.mjtStage.mjSTAGE_NONE)

    def _reset(self, lanes: list[int]) -> None:
        for lane in lanes:
            self.batch.state[lane] = self._default_state
            self.clear_results(lane)
            self.truncated[lane] = False
            self.steps[lane] = 0
            self.initialise_episode(lane, next_generator(self.streams, lane))
        self.after_reset(lanes)

    def perturb_start(self, lane: int, rng: np.random.Generator) -> None:
        """Add uniform noise to a lane's positions, and draw its velocities from a Gaussian."""
        qpos = self.batch_arrays["qpos"][lane]
        qpos += rng.uniform(-_START_NOISE, _START_NOISE, self.model.nq)
        mujoco.mj_normalizeQuat(self.model, qpos)
        self.batch_arrays["qvel"][lane] = rng.normal(0, _START_NOISE, self.model.nv)

    # Drawing.

    def compute_kinematics(self, lane: int) -> mujoco.MjData:
        """Return a lane's state with every geom in its place. The next call overwrites it."""
        mujoco.mj_kinematics(self.model, self.batch.get_data(lane, self._scratch_data))
        return self._scratch_data

    @cached_property
    def _scratch_data(self) -> mujoco.MjData:
        return mujoco.MjData(self.model)

    # Saving, copying and closing. A batch cannot be copied, and its threads live until it is freed,
    # so a copy, a fork and `close` keep only its state, and the next use builds a new one.

    @override
    def state(self) -> dict[str, Any] | None:
        state: dict[str, Any] = {"physics": self._copy_physics()}
        for name, array in self.episode_arrays().items():
            state[name] = array.tolist() if array.dtype == object else array
        return state

    @override
    def restore(self, state: dict[str, Any]) -> None:
        if state["physics"].shape != self.batch.state.shape:
            raise EvergymError("the episodes were saved by a MuJoCo that laid them out otherwise")
        for name, array in self.episode_arrays().items():
            array[...] = state[name]
        self.after_restore()
        self.batch.state[...] = state["physics"]

    @override
    def close(self) -> None:
        if self.num_threads > 1:
            self._release_batch()
            self.num_threads = 1  # so that a later picture or step starts no threads

    @override
    def __getstate__(self) -> dict[str, Any]:
        left_out = (*_BATCH_REFERENCES, "_scratch_data")
        attributes = {name: value for name, value in vars(self).items() if name not in left_out}
        return attributes | {"_saved_physics": self._copy_physics()}

    @cached_property
    def batch(self) -> Batch:
        """MuJoCo's simulations. This body runs only if the attribute is missing, to restore it."""
        self._rebuild_batch()
        return self.batch

    @cached_property
    def batch_arrays(self) -> dict[str, np.ndarray]:
        """Live views of the batch's arrays, by name. They are restored as `batch` is."""
        self._rebuild_batch()
        return self.batch_arrays

    def _rebuild_batch(self) -> None:
        self.build_batch()
        self.after_restore()
        self.batch.state[...] = self._saved_physics

    def _copy_physics(self) -> np.ndarray:
        """Copy MuJoCo's state of every lane. A view would keep the batch and its threads alive."""
        physics: np.ndarray = self.batch.state if "batch" in vars(self) else self._saved_physics
        return physics.copy()

    def _release_batch(self) -> None:
        """Keep the lanes' state, and drop every reference to the batch, which ends its threads."""
        self._saved_physics = self._copy_physics()
        _threaded_simulators.discard(self)
        for name in _BATCH_REFERENCES:
            vars(self).pop(name, None)


_threaded_simulators: weakref.WeakSet[MujocoSimulator] = weakref.WeakSet()


def _abandon_inherited_batches() -> None:
    """In a forked child, make each threaded simulator build a new batch when it next needs one.

    A child has none of its parent's threads. It would wait for them for ever if it stepped the
    parent's batch, or freed it, so the batch gets a reference that is never given back.
    """
    for simulator in list(_threaded_simulators):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(simulator.batch))
        simulator._release_batch()


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(after_in_child=_abandon_inherited_batches)
