"""The Hexapod's simulator: the Bug on a plane, with its head towards the east (+x)."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, override

import mujoco
import numpy as np
from gymnasium.spaces import Box

from evergym.compiled.jit import bind_arguments
from evergym.core.simulator import Simulator
from evergym.envs.creatures.bodies import CREATURES, JOINTS, POSE_NAMES, X, add_creature
from evergym.envs.creatures.physics import MAX_VALUE, Integrator, empty_spec
from evergym.envs.creatures.simulator import MujocoSimulator
from evergym.envs.hexapod.observation import TYPICAL_SIZES, observation_names, write_observations
from evergym.envs.hexapod.rewards import compute_rewards
from evergym.envs.hexapod.task import LEGS, SPLITS, HexapodTask
from evergym.wrappers.drift import Drift
from evergym.wrappers.schedules import Linear

FADE_EPISODES = 7

_START_HEIGHT = 0.7  # m; the feet are then just clear of the ground
_QUARTER_TURN = (1, 0, 0, 1)  # a quaternion, which MuJoCo normalises
_BUG = CREATURES["bug"]
_LEG_OF_MOTOR = [leg.name for leg in _BUG.legs for _ in JOINTS]
_HINGE_ANGLES = slice(len(POSE_NAMES), None)  # in `qpos`
_get_motor_strengths = operator.attrgetter(*_LEG_OF_MOTOR)  # from a task


def hexapod_spec(integrator: Integrator = "implicitfast") -> mujoco.MjSpec:
    """Return a new specification of the model, which the caller may edit."""
    spec = empty_spec(integrator)
    spec.compiler.fusestatic = True  # the same physics with six bodies fewer
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1))
    torso = add_creature(spec, "bug")
    torso.pos = (0, 0, _START_HEIGHT)
    torso.quat = _QUARTER_TURN
    return spec


@functools.cache
def _hexapod_model(integrator: Integrator) -> mujoco.MjModel:
    """Return the compiled model, which all simulators share."""
    return hexapod_spec(integrator).compile()


class HexapodSimulator(MujocoSimulator):
    """Simulates a batch of Hexapods. `position` and `integrator` are those of `HexapodOptions`."""

    action_names = _BUG.hinge_names

    def __init__(
        self,
        num_lanes: int,
        task: HexapodTask,
        max_steps: int | None,
        num_threads: int,
        position: bool,
        integrator: Integrator,
    ) -> None:
        names = observation_names(position)
        self.observation_names = names
        self.observation_scale = tuple(TYPICAL_SIZES[name] for name in names)
        self.observation_space = Box(-MAX_VALUE, MAX_VALUE, (len(names),))
        self.action_space = Box(-1, 1, (len(_BUG.hinge_names),))
        super().__init__(_hexapod_model(integrator), num_lanes, task, max_steps, num_threads)

        self.goals = np.zeros(num_lanes)
        self.previous_x = np.zeros(num_lanes)
        self.distances = np.zeros(num_lanes)
        hinge_ranges = self.model.jnt_range[1:]  # joint 0 is the torso's free joint
        self._start_angles = hinge_ranges.mean(axis=1)

    @property
    @override
    def infos(self) -> dict[str, np.ndarray]:
        return {"distance": self.distances, "reason": self.reasons}

    @override
    def initialise_episode(self, lane: int, rng: np.random.Generator) -> None:
        task: Any = self.tasks[lane]
        self.strengths[lane] = _get_motor_strengths(task)
        self.goals[lane] = task.goal

        qpos = self.batch_arrays["qpos"][lane]
        qpos[_HINGE_ANGLES] = self._start_angles
        self.perturb_start(lane, rng)
        self.previous_x[lane] = qpos[X]
        self.distances[lane] = 0

    @override
    def bind_observation_kernels(self) -> list[Callable[[], None]]:
        qpos_qvel = self.batch_arrays["qpos_qvel"]
        return [bind_arguments(write_observations, self.orders, qpos_qvel, self.observations)]

    @override
    def bind_reward_kernel(self) -> Callable[[], bool]:
        return bind_arguments(
            compute_rewards,
            self.orders,
            self.batch_arrays["qpos"],
            self.goals,
            self.previous_x,
            self.distances,
            self.rewards,
            self.success,
            self.terminated,
        )

    @override
    def end_episodes(self, lanes: list[int]) -> None:
        for lane in lanes:
            if self.terminated[lane]:
                self.reasons[lane] = "turned over"

    @override
    def episode_arrays(self) -> dict[str, np.ndarray]:
        return super().episode_arrays() | {
            "strengths": self.strengths,
            "goals": self.goals,
            "x": self.previous_x,
            "distances": self.distances,
        }

    @override
    def draw(self, lane: int) -> np.ndarray:
        from evergym.envs.hexapod import drawing  # loads pygame

        strengths = {leg: float(self.strengths[lane, _LEG_OF_MOTOR.index(leg)]) for leg in LEGS}
        data = self.compute_kinematics(lane)
        seconds = self.steps[lane] / self.fps
        return drawing.draw(self.model, data, strengths, seconds, self.distances[lane])


def make_nonstationary_hexapod(pairs: Sequence[str], **arguments: Any) -> Simulator:
    """Return a Hexapod on which one pair of legs fades to nothing, and then another.

    Args:
        pairs: The pairs to choose from: keys of `SPLITS`, or pairs such as "front_left+back_right".
        **arguments: The arguments of `HexapodSimulator`.
    """
    fades = {}  # by pair, so that a pair that is named twice counts once
    for name in pairs:
        for pair in SPLITS.get(name, [name]):
            fades[pair] = dict.fromkeys(pair.split("+"), Linear(1, 0, FADE_EPISODES))
    return Drift(HexapodSimulator(**arguments), *fades.values(), restart=True)
