"""A simulator whose lanes are simulations of one MuJoCo model."""

from abc import abstractmethod
from typing import Any, Literal

import mujoco
import numpy as np
from gymnasium.vector.utils import create_empty_array
from mujoco.batch import Batch

from evergym.core.compiled.jit import kernel
from evergym.core.errors import EvergymError
from evergym.core.simulator import RESET, STEP, Simulator
from evergym.core.streams import next_generator, unseeded_streams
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


@kernel
def _count_step(
    lanes: np.ndarray,
    motion: np.ndarray,
    warnings: np.ndarray,
    steps: np.ndarray,
    max_steps: int,
    truncated: np.ndarray,
) -> bool:
    """Keep these lanes' clocks. Returns whether all of them are sound."""
    sound = True
    for lane in lanes:
        steps[lane] += 1
        truncated[lane] = 0 < max_steps <= steps[lane]
        for index in range(warnings.shape[1]):
            sound &= warnings[lane, index] == 0
        for index in range(motion.shape[1]):
            sound &= abs(motion[lane, index]) < LARGEST
    return sound


def new_spec(integrator: Integrator) -> mujoco.MjSpec:
    spec = mujoco.MjSpec()
    spec.option.timestep = TIMESTEP
    spec.option.integrator = getattr(mujoco.mjtIntegrator, f"mjINT_{integrator.upper()}")
    return spec


class MujocoSimulator(Simulator):
    """Can be copied in mid-episode. A lane that diverges ends, and keeps its last observation."""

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
        self._all, self._all_step = np.arange(num_lanes), bytes([STEP]) * num_lanes
        self.bind()

    def bind(self) -> None:
        """Make the batch, and take the views of it that are used at every step."""
        self.batch = Batch(self.model, self.num_lanes, self.num_threads)
        self.views = {name: self.batch.bind(name) for name in ("qpos", "qvel", "ctrl")}
        self.views["motion"] = self.batch.state[:, 1 : 1 + self.model.nq + self.model.nv]
        self.views["warnings"] = self.batch.warning[:, _WARNINGS, 1]

    @abstractmethod
    def start(self, lane: int, rng: np.random.Generator) -> None:
        """Set up a lane's episode from its task. The lane is in the model's default state."""

    @abstractmethod
    def control(self, actions: np.ndarray) -> None:
        """Write every lane's `ctrl`."""

    @abstractmethod
    def observe(self, lanes: np.ndarray) -> None:
        """Write these lanes' observations."""

    @abstractmethod
    def judge(self, lanes: np.ndarray) -> None:
        """After a step, write these lanes' rewards, `terminated`, `success` and `reasons`."""

    def clear(self, lanes: Any) -> None:
        """Undo what `judge` writes."""
        self.rewards[lanes] = self.terminated[lanes] = self.success[lanes] = 0
        self.reasons[lanes] = ""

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
        if actions is not None:
            self.control(actions)
        if orders.tobytes() == self._all_step:
            self.batch.step(None, SUBSTEPS)
            self._judge(self._all)
            return
        if len(lanes := np.flatnonzero(orders == STEP)):
            self.batch.step(lanes, SUBSTEPS)
            self._judge(lanes)
        if len(lanes := np.flatnonzero(orders == RESET)):
            self._reset(lanes)

    def _judge(self, lanes: np.ndarray) -> None:
        # MuJoCo checks a state before it steps, so the last one has not been checked.
        motion, warnings = self.views["motion"], self.views["warnings"]
        if not _count_step(lanes, motion, warnings, self.steps, self.max_steps, self.truncated):
            lanes = lanes[[self._holds(lane) for lane in lanes.tolist()]]
        self.judge(lanes)
        self.observe(lanes)

    def _holds(self, lane: int) -> bool:
        """End the lane's episode if it has diverged."""
        counts = self.views["warnings"][lane]
        if not counts.any() and abs(self.views["motion"][lane]).max() < LARGEST:
            return True
        what = list(_TROUBLES.values())[counts.argmax()] if counts.any() else "the state"
        self.clear(lane)
        self.reasons[lane] = f"diverged: {what} was not finite, or was over {LARGEST:.0e}"
        self.terminated[lane] = True
        self.batch.reset([lane], stage=mujoco.mjtStage.mjSTAGE_NONE)
        return False

    def _reset(self, lanes: np.ndarray) -> None:
        self.batch.reset(lanes, stage=mujoco.mjtStage.mjSTAGE_NONE)
        self.clear(lanes)
        self.truncated[lanes] = self.steps[lanes] = 0
        for lane in lanes.tolist():
            self.start(lane, next_generator(self.streams, lane))
        self.observe(lanes)

    def pose(self, lane: int) -> mujoco.MjData:
        """A lane's state, with every geom in its place."""
        data = self.batch.get_data(lane)
        mujoco.mj_kinematics(self.model, data)
        return data

    def state(self) -> dict[str, Any] | None:
        arrays = self.arrays().items()
        plain = {name: own.tolist() if own.dtype == object else own for name, own in arrays}
        return {"physics": self.batch.state, **plain}

    def restore(self, state: dict[str, Any]) -> None:
        if state["physics"].shape != self.batch.state.shape:
            raise EvergymError("the episodes were saved by a MuJoCo that laid them out otherwise")
        for name, array in self.arrays().items():
            array[...] = state[name]
        self.restored()
        self.batch.state[...] = state["physics"]

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "batch": self.batch.state.copy(), "views": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.bind()
        self.restored()
        self.batch.state[...] = state["batch"]
